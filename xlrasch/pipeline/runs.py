"""The comparison of several fits of one data set."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xlrasch.analyses import verdicts
from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.facets.findings import collect_facet_findings
from xlrasch.analyses.facets.tables import build_facet_summary_table
from xlrasch.analyses.item_fit.item_trait import compute_item_trait_statistics
from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.analyses.local_dependence.dimensionality import run_smith_test
from xlrasch.analyses.local_dependence.residual_correlations import compute_residual_correlations
from xlrasch.analyses.summary.reliability import compute_subject_reliability, compute_targeting
from xlrasch.core.errors import RaschError
from xlrasch.core.options.formatting import format_option_value, format_settings
from xlrasch.core.options.settings import Settings
from xlrasch.core.table import Table
from xlrasch.estimation.facets.calibration import FacetCalibration
from xlrasch.pipeline import Fit
from xlrasch.pipeline.options import resolve_options

_DIF_KINDS = ("dif", "nonuniform_dif", "threshold_dif")
_STATISTIC_HEADINGS = (
    *("items", "chi_square", "df", "p", "misfitting_items", "largest_q3"),
    *("t_tests_percent", "t_tests_limit", "dif_items", "reliability", "targeting", "open_findings"),
)


class RunSummary(NamedTuple):
    """Holds no calibration, so that many runs take little memory."""

    settings: Settings
    statistics: tuple[Any, ...]


def list_findings(calibration: Fit, settings: Settings) -> list[Finding]:
    if isinstance(calibration, FacetCalibration):
        return collect_facet_findings(calibration, resolve_options(settings).analysis)
    return verdicts.list_findings(calibration, resolve_options(settings).analysis)


def summarize_run(calibration: Fit, settings: Settings) -> RunSummary:
    """A statistic that does not apply is blank."""
    options = resolve_options(settings).analysis
    findings = [each for each in list_findings(calibration, settings) if each.severity != "note"]
    if isinstance(calibration, FacetCalibration):
        reliability = build_facet_summary_table(calibration, options).get_column("reliability")[0]
        values = {
            "items": len(calibration.responses.items),
            "reliability": reliability,
            "open_findings": len(findings),
        }
        return RunSummary(settings, tuple(values.get(heading, np.nan) for heading in _STATISTIC_HEADINGS))

    def compute_or_blank(compute: Callable[[], tuple[Any, ...]], count: int = 1) -> tuple[Any, ...]:
        try:
            return compute()
        except RaschError:
            return (np.nan,) * count

    def compute_largest_q3() -> tuple[float]:
        q3 = compute_residual_correlations(calibration).q3
        return (float(np.fmax.reduce(q3[np.triu_indices(len(q3), 1)])),)

    def compute_smith_percentages() -> tuple[float, float]:
        test = run_smith_test(calibration, options.seed)
        return 100 * test.significant_count / (test.subject_count or np.nan), 100 * test.limit

    has_factors = options.groups is not None or options.occasion is not None
    statistics = (
        len(calibration.responses.items),
        *compute_or_blank(lambda: compute_item_trait_statistics(calibration).total, 3),
        *compute_or_blank(
            lambda: (int(compute_conditional_item_fit(calibration, options.seed).underfit_mask.sum()),)
        ),
        *compute_or_blank(compute_largest_q3),
        *compute_or_blank(compute_smith_percentages, 2),
        len({finding.where for finding in findings if finding.kind in _DIF_KINDS}) if has_factors else np.nan,
        compute_subject_reliability(calibration),
        calibration.scale.transform_distance(compute_targeting(calibration)),
        len(findings),
    )
    return RunSummary(settings, statistics)


def describe_changes(previous: Settings, current: Settings) -> str:
    """Return the options that `current` adds or changes, then those that it lacks."""
    return "; ".join(
        [*_list_differences(current, previous, ""), *_list_differences(previous, current, "no ")]
    )


def _list_differences(settings: Settings, other: Settings, prefix: str) -> list[str]:
    differences, other_texts = [], format_settings(other)
    for name, text in format_settings(settings).items():
        value, other_value = settings.specified[name], other.specified.get(name)
        if name in other_texts and (value == other_value or (prefix and not isinstance(value, tuple))):
            continue
        if text is not None and isinstance(value, tuple) and isinstance(other_value, tuple):
            text = format_option_value(
                name, type(value)(entry for entry in value if entry not in other_value)
            )
        if text != "":
            differences.append(f"{prefix}{name}={'(cells)' if text is None else text}")
    return differences


def build_run_table(runs: Mapping[Any, RunSummary]) -> Table:
    previous_settings = [Settings(), *(run.settings for run in runs.values())]
    rows = [
        (name, describe_changes(previous, run.settings), *run.statistics)
        for (name, run), previous in zip(runs.items(), previous_settings)
    ]
    return Table.from_rows("Runs", ("run", "changes", *_STATISTIC_HEADINGS), rows)
