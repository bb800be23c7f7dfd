"""The pages on parameter invariance across groups of subjects: the tests and the cross-plot."""

import numpy as np

from xlrasch.analyses.model_tests.group_fits import (
    ANDERSEN_TEST_NAME,
    FISCHER_SCHEIBLECHNER_TEST_NAME,
    SPLITTER_TEST_NAME,
    build_subject_split,
)
from xlrasch.analyses.model_tests.item_tests import compare_with_first_group
from xlrasch.analyses.model_tests.tables import build_global_test_table
from xlrasch.analyses.verdicts import find_flagged_items
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import BLUE, GRAY, RED, Axis, Chart, Page, Series, TableBlock
from xlrasch.data.responses import select_labels
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import SIGNIFICANCE_LEVEL

_MAX_CROSS_PLOT_LABELS = 12


def build_global_test_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    guide = (
        f"A p under {SIGNIFICANCE_LEVEL} says that the items' difficulties differ between the groups. "
        "RASCH_TESTS has more."
    )
    test_names = (ANDERSEN_TEST_NAME, FISCHER_SCHEIBLECHNER_TEST_NAME, SPLITTER_TEST_NAME)
    return Page("Tests", guide, (TableBlock(build_global_test_table(calibration, options, test_names)),))


def build_cross_plot_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    """Return Rasch's graphical model check: each group's difficulties against the first group's."""
    try:
        split = build_subject_split(calibration, options.groups)
        estimates = split.group_difficulties
    except RaschError:  # the Tests page reports the error
        return None
    item_labels = [
        truncate_text(label) for label in select_labels(calibration.responses.items, estimates.item_mask)
    ]
    scale = calibration.scale
    group_labels = [truncate_text(label) for label in split.group_assignment.labels]
    measures = scale.transform_location(estimates.difficulties)
    axis = Axis.from_values(
        "", [measures.min() - scale.transform_distance(0.2), measures.max() + scale.transform_distance(0.5)]
    )
    bounds = axis.bounds
    charts = []
    x_axis, *y_axes = (
        Axis(
            scale.format_axis_title(f"Difficulty: {group_label}"),
            axis.minimum,
            axis.maximum,
            axis.tick_interval,
        )
        for group_label in group_labels
    )
    z_scores, _ = compare_with_first_group(estimates)
    flagged_mask = find_flagged_items(calibration, options)[estimates.item_mask]
    x = measures[0]
    for group_label, y_axis, y, z in zip(group_labels[1:], y_axes, measures[1:], z_scores):
        labeled_mask = abs(z) >= np.sort(abs(z))[-_MAX_CROSS_PLOT_LABELS:][0]
        series = [
            Series("Equal difficulty", bounds, bounds, "dashed", GRAY),
            Series("No finding", x, np.where(flagged_mask, np.nan, y), "points", BLUE),
        ]
        if flagged_mask.any():
            labels = [
                item_labels[index] if labeled_mask[index] else None for index in np.flatnonzero(flagged_mask)
            ]
            series.append(Series("Has a finding", x[flagged_mask], y[flagged_mask], "diamonds", RED, labels))
        title = f"Difficulties: {group_label} against {group_labels[0]}"
        charts.append(Chart(title, x_axis, y_axis, tuple(series), 620, 560))
    guide = "Items that fit lie near the line. An item above it is harder for the group on the upright axis."
    return Page("Cross-plot", guide, charts=tuple(charts))
