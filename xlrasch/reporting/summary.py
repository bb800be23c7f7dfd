"""The Summary sheet: a first page that stands alone, then all findings, statistics, notes and methods."""

from collections.abc import Iterator, Sequence
from typing import Any

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.measures.wright_map import build_wright_map_page
from xlrasch.analyses.summary.tables import build_summary_table
from xlrasch.analyses.verdicts import list_findings
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Heading, Page, PageBlock, PageBreak, Paragraph, TableBlock
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration
from xlrasch.reporting.methods import iter_methods_sentences
from xlrasch.reporting.overview import (
    MAX_GROUP_COUNT,
    build_key_figures,
    build_verdict,
    describe_group,
    describe_instrument,
    group_findings,
)
from xlrasch.reporting.topics import SHEET_NAME_BY_FINDING_KIND

_MAX_LISTED_FINDINGS = 60
_STATISTIC_DESCRIPTIONS = {
    "subject mean": "Average of the subjects' measures {scale}{extremes}",
    "subject sd": "How widely those measures spread, in {units}",
    "population mean": "Average ability with every score included: report this one",
    "population sd": "Spread of ability, without measurement error",
    "targeting": "Above {unit:g} the test is easy for this group; below -{unit:g}, hard",
    "subject separation": "True spread of abilities over their error; 2 or more is good",
    "subject strata": "Levels of ability that the test tells apart",
    "item reliability": "0.9 or more: enough subjects to fix the items' order",
    "alpha": "Cronbach's reliability of a raw score on all the items",
}


def build_summary_page(
    calibration: Calibration,
    options: AnalysisOptions,
    pages: Sequence[Page],
    section_pages: Sequence[Page],
    omissions: Sequence[str],
) -> Page:
    statistics: dict[Any, Any] = dict(zip(*build_summary_table(calibration).columns))
    scale = calibration.scale
    scale_phrase = "in logits" if scale.is_logits else "on the reported scale"
    extremes_phrase = (
        "" if calibration.sample.included_subject_mask.all() else ", without zero and perfect scores"
    )
    rows = [
        (
            name.capitalize().replace(" sd", " SD"),
            statistics[name],
            description.format(
                scale=scale_phrase, extremes=extremes_phrase, units=scale.unit_label, unit=scale.unit
            ),
        )
        for name, description in _STATISTIC_DESCRIPTIONS.items()
    ]
    page_names = [page.name for page in pages]
    notes = [*calibration.notes, *omissions]
    findings = list_findings(calibration, options)
    groups = group_findings(findings)
    evidence_names = [SHEET_NAME_BY_FINDING_KIND.get(group[0].kind, "") for group in groups]
    wright_map = build_wright_map_page(calibration)
    is_complete = len(findings) == len(groups) <= MAX_GROUP_COUNT
    blocks: tuple[PageBlock, ...] = (
        build_verdict(describe_instrument(calibration), findings, statistics["subject reliability"]),
        TableBlock(build_key_figures(calibration, statistics)),
        *([Heading("What to do")] if findings else []),
        *(
            describe_group(group, name * (name in page_names))
            for group, name in zip(groups[:MAX_GROUP_COUNT], evidence_names)
        ),
        *wright_map.section_blocks,
        PageBreak(),
        *(() if is_complete else iter_finding_blocks(findings)),
        Heading("More figures"),
        TableBlock(Table.from_rows("", ("statistic", "value", "meaning"), rows)),
        *(block for page in section_pages for block in page.section_blocks),
        *([Heading("Notes")] if notes else []),
        *map(Paragraph, notes),
        Heading("Methods"),
        Paragraph(" ".join(iter_methods_sentences(calibration, options, statistics, page_names))),
        Heading("In this report"),
        Paragraph(
            ", ".join(page_names)
            + "."
            + " The option sections=diagnostics adds more." * (not options.sections)
        ),
    )
    return Page("Summary", f"Fitted with {calibration.specification.description}.", blocks)


def iter_finding_blocks(findings: Sequence[Finding]) -> Iterator[PageBlock]:
    """Each piece of advice is stated once."""
    yield Heading("All findings")
    stated_steps = set()
    for finding in findings[:_MAX_LISTED_FINDINGS]:
        advice = f" {finding.next_step}" * (finding.next_step not in stated_steps)
        stated_steps.add(finding.next_step)
        yield Paragraph(
            f"{finding.severity.upper()}: {finding.finding}{advice}"
            + f" Option: {finding.fix}" * bool(finding.fix)
        )
    if (omitted_count := len(findings) - _MAX_LISTED_FINDINGS) > 0:
        yield Paragraph(f"RASCH_FINDINGS and --table findings list {omitted_count} more findings.")
