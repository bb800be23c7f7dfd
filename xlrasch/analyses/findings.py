"""Collection and ordering of the findings of all analyses, without the symptoms of other findings.

Findings never alter the data.
"""

from collections.abc import Iterable
from typing import get_args

from xlrasch.analyses.common.finding import Finding, Severity
from xlrasch.analyses.definition import FindingSource
from xlrasch.analyses.keys.corrections import refit_with_corrected_scoring
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration, cache_per_calibration

_FINDING_HEADINGS = ("severity", "kind", "where", "finding", "next_step", "fix")
_SCORING_KINDS = ("miskey", "unreversed", "missing_code")
# With any of these, the absence of misfit does not show that the items are sound.
_KINDS_THAT_WEAKEN_ITEM_FIT = (
    *_SCORING_KINDS,
    *("small_sample", "low_reliability", "scale_differs", "dependence", "too_many_categories"),
    "nonuniform_dif",
)


@cache_per_calibration
def collect_findings(
    calibration: Calibration, options: AnalysisOptions, sources: tuple[FindingSource, ...]
) -> list[Finding]:
    """Return the causes of other findings first, then sort by severity and source rank."""
    findings = _run_sources(calibration, options, sources)
    if missing_key_findings := [finding for finding in findings if finding.kind == "missing_key"]:
        return missing_key_findings  # every other result treats option numbers as scores
    if corrected_calibration := refit_with_corrected_scoring(calibration, options.seed):
        remaining_keys = set(map(_identify_finding, _run_sources(corrected_calibration, options, sources)))
        findings = [
            finding
            for finding in findings
            if finding.kind in _SCORING_KINDS or _identify_finding(finding) in remaining_keys
        ]
    severities = get_args(Severity)
    return sorted(
        (finding for finding in findings if not _is_symptom(finding, findings)),
        key=lambda finding: (not finding.is_cause, severities.index(finding.severity)),
    )


def _run_sources(
    calibration: Calibration, options: AnalysisOptions, sources: Iterable[FindingSource]
) -> list[Finding]:
    """The sources that raise the same RaschError contribute one "not_checked" note."""
    findings: list[Finding] = []
    topics_by_error: dict[tuple[str, str], list[str]] = {}
    for source in sorted(sources, key=lambda source: source.rank):
        try:
            findings += source.find_issues(calibration, options)
        except RaschError as error:
            topics_by_error.setdefault((error.cause, error.remedy), []).append(source.topic)
    return findings + [
        Finding("note", "not_checked", None, f"Not checked: {', '.join(topics)}. {cause}", remedy)
        for (cause, remedy), topics in topics_by_error.items()
    ]


def _identify_finding(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.where, finding.other_items, finding.severity == "note"


def _is_symptom(finding: Finding, findings: list[Finding]) -> bool:
    """Return whether another of `findings` explains or contradicts `finding`."""

    def has_finding(*kinds: str) -> bool:
        return any(other.kind in kinds and other.severity != "note" for other in findings)

    match finding.kind, finding.severity:
        case "items_fit", _:
            return any(other.kind in _KINDS_THAT_WEAKEN_ITEM_FIT for other in findings)
        case "item_misfit", "note":
            # Mean squares average 1, so underfit of one item appears as overfit of the others.
            if finding.other_items:  # the underfit of a testlet
                return False
            return (
                has_finding("miskey", "unreversed", "item_misfit")
                or any(other.kind == "item_misfit" and other.other_items for other in findings)
                or any(
                    other.kind == "dependence" and finding.where in (other.where, *other.other_items)
                    for other in findings
                )
            )
        case "item_misfit", _:
            return any(
                other.kind in ("miskey", "unreversed", "nonuniform_dif") and other.where == finding.where
                for other in findings
            )
        case "dependence", _:
            miskeyed_labels = [other.where for other in findings if other.kind == "miskey"]
            labels = (finding.where, *finding.other_items)
            return any(finding.where is None or label in labels for label in miskeyed_labels)
        case "subject_misfit", _:
            # Erratic subjects can themselves be the apparent second dimension, so only clusters count.
            return has_finding(*_SCORING_KINDS, "low_reliability") or any(
                other.kind == "dependence" and other.is_cause for other in findings
            )
        case "disordered_thresholds", "note":
            return has_finding("item_misfit", "scale_differs", "low_reliability", "too_many_categories")
        case _:
            return False


def build_findings_table(
    calibration: Calibration, options: AnalysisOptions, sources: tuple[FindingSource, ...]
) -> Table:
    return tabulate_findings(collect_findings(calibration, options, sources))


def tabulate_findings(findings: Iterable[Finding]) -> Table:
    rows = [finding[: len(_FINDING_HEADINGS)] for finding in findings]
    return Table.from_rows("Findings", _FINDING_HEADINGS, rows)
