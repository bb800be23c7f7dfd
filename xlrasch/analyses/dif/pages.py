"""The DIF table, its plot, and item curves by group. They require the option groups or occasion."""

from dataclasses import replace

import numpy as np

from xlrasch.analyses.common.plotting import build_item_label_series, build_segment_coordinates
from xlrasch.analyses.curves.pages import build_item_curve_charts
from xlrasch.analyses.dif.contrasts import (
    MODERATE_DIF_LOGITS,
    UNIFORM_DIF_LEVEL,
    DifContrast,
    compute_dif_contrasts,
)
from xlrasch.analyses.dif.tables import build_dif_table
from xlrasch.analyses.verdicts import list_item_verdicts
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import BLUE, DARK_GRAY, GRAY, RED, Axis, Chart, Page, Series, TableBlock
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Table
from xlrasch.data.responses import get_labels_by_index
from xlrasch.data.subject_attributes import assign_groups, list_factors
from xlrasch.estimation.calibration import Calibration

_GROUP_CURVE_COUNT_RANGE = (2, 24)


def _format_moderate_dif_threshold(scale: ReportingScale) -> str:
    return f"{scale.transform_distance(MODERATE_DIF_LOGITS):g} {scale.unit_label}"


def build_dif_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.groups is None and options.occasion is None:
        return None
    table = build_dif_table(calibration, options)
    verdict_by_label = dict(zip(calibration.responses.items, list_item_verdicts(calibration, options)))
    verdicts = [verdict_by_label.get(label) for label in table.columns[0]]
    table = Table(
        table.title,
        (table.headings[0], "verdict", *table.headings[1:]),
        (table.columns[0], verdicts, *table.columns[1:]),
    )
    guide = (
        "A positive contrast is harder for the group than for equally able subjects of the reference. "
        f"Look into one beyond {_format_moderate_dif_threshold(calibration.scale)} "
        f"with a corrected p under {UNIFORM_DIF_LEVEL}."
    )
    return Page("DIF", guide, (TableBlock(table),), title=table.title)


def build_dif_plot_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.groups is None and options.occasion is None:
        return None
    charts = [
        _build_dif_chart(calibration, comparison)
        for comparison in compute_dif_contrasts(calibration, options.groups, options.occasion)
        if comparison.anchor_mask.any()
    ]
    guide = (
        "Items above 0 are harder for the group. Diamonds differ by more than chance, and enough to matter."
    )
    return Page("DIF plot", guide, charts=tuple(charts))


def build_group_curve_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    """Chart each item with DIF for its factor or, without any, the items with the smallest p-values."""
    if options.groups is None and options.occasion is None:
        return None
    comparisons = compute_dif_contrasts(calibration, options.groups, options.occasion)
    candidates = sorted(
        (not is_flagged, p, comparison.factor, item_index)
        for comparison in comparisons
        for item_index, (is_flagged, p) in enumerate(
            zip(comparison.any_dif_mask, np.fmin(comparison.p, comparison.nonuniform_p))
        )
        if np.isfinite(p)
    )
    flagged_count = sum(not is_unflagged for is_unflagged, *_ in candidates)
    selected = {
        candidate[2:] for candidate in candidates[: np.clip(flagged_count, *_GROUP_CURVE_COUNT_RANGE)]
    }
    charts = []
    for name, column in list_factors(calibration.responses, options.groups, options.occasion):
        if item_indices := sorted(index for factor, index in selected if factor == name):
            groups = assign_groups(calibration.responses, column)
            charts += [
                replace(chart, title=f"{chart.title} by {truncate_text(name, 16)}")
                for chart in build_item_curve_charts(calibration, np.array(item_indices), groups)
            ]
    guide = (
        "The items that differ most between groups. "
        "Dots are what subjects of like ability in each group scored."
    )
    return Page("Curves by group", guide, charts=tuple(charts))


def _build_dif_chart(calibration: Calibration, comparison: DifContrast) -> Chart:
    item_indices = np.flatnonzero(np.isfinite(comparison.contrast))
    scale = calibration.scale
    threshold = scale.transform_distance(MODERATE_DIF_LOGITS)
    x = item_indices + 1.0
    y = scale.transform_distance(comparison.contrast[item_indices])
    flagged_mask = comparison.flagged_mask[item_indices]
    lower, upper = (scale.transform_distance(bound[item_indices]) for bound in comparison.confidence_interval)
    x_axis = Axis.from_integer_range("Item number", 0, len(comparison.contrast) + 1, 21)
    y_axis = Axis.from_values(
        f"{scale.unit_label.capitalize()} harder for the group",
        [min(lower.min(), -2 * threshold), max(upper.max(), 2 * threshold)],
    )
    labels = get_labels_by_index(calibration.responses.items, item_indices)
    x_bounds = x_axis.bounds
    threshold_y = [threshold, threshold, np.nan, -threshold, -threshold]
    series = [
        Series("No difference", x_bounds, [0, 0], "thin", DARK_GRAY, in_legend=False),
        Series(
            _format_moderate_dif_threshold(scale),
            [*x_bounds, np.nan, *x_bounds],
            threshold_y,
            "dashed",
            DARK_GRAY,
        ),
        Series("95% interval", *build_segment_coordinates((x, x), (lower, upper)), "thin", GRAY),
        build_item_label_series(labels, flagged_mask, x, y, x_axis, y_axis),
    ]
    if not flagged_mask.all():
        series.append(Series("No DIF found", x[~flagged_mask], y[~flagged_mask], "points", BLUE))
    if flagged_mask.any():
        series.append(Series("DIF", x[flagged_mask], y[flagged_mask], "diamonds", RED))
    names = comparison.factor, comparison.focal_label, comparison.reference_label
    title = "{}: {} against {}".format(*map(truncate_text, names))
    return Chart(title, x_axis, y_axis, tuple(series))
