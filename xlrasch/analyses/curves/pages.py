"""Report pages of item characteristic curves and of the test information function."""

import numpy as np

from xlrasch.analyses.common.plotting import (
    CURVE_POINT_COUNT,
    HALF_WIDTH_CHART_SIZE,
    build_mean_score_axis,
    build_segment_coordinates,
    select_charted_items,
)
from xlrasch.analyses.curves.statistics import compute_empirical_item_curves, compute_test_information
from xlrasch.analyses.verdicts import select_items_to_chart
from xlrasch.core.arrays import IntArray
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import BLUE, COLOR_PALETTE, DARK_GRAY, RED, Axis, Chart, Page, Series
from xlrasch.data.subject_attributes import GroupAssignment
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import CRITICAL_Z_95
from xlrasch.model.probabilities import compute_moments


def _build_ability_axis(calibration: Calibration, tick_count: int) -> Axis:
    """Return an axis that covers all abilities and difficulties."""
    scale = calibration.scale
    measures = scale.transform_location(np.concatenate([calibration.abilities, calibration.difficulties]))
    return Axis.from_values(scale.format_axis_title("Ability"), measures, tick_count)


def build_item_curve_charts(
    calibration: Calibration, item_indices: IntArray, groups: GroupAssignment | None = None
) -> list[Chart]:
    """Return each item's expected curve, with the observed means of all subjects or of each of `groups`."""
    responses, scale = calibration.responses, calibration.scale
    x_axis = _build_ability_axis(calibration, tick_count=6)
    abilities = np.linspace(x_axis.minimum, x_axis.maximum, CURVE_POINT_COUNT)
    moments = compute_moments(scale.convert_to_logits(abilities), calibration.eta[:, item_indices])
    if groups is None:
        observed = [("Observed", RED, compute_empirical_item_curves(calibration))]
    else:
        observed = [
            (
                truncate_text(label, 16),
                color,
                compute_empirical_item_curves(calibration, groups.group_indices == index),
            )
            for (index, label), color in zip(enumerate(groups.labels), COLOR_PALETTE)
        ]
    charts = []
    for item_index, expected_scores in zip(item_indices.tolist(), moments.mean.T + responses.min_code):
        y_axis = build_mean_score_axis(responses, item_index)
        series = [Series("Expected", abilities, expected_scores, color=DARK_GRAY if groups else BLUE)]
        for name, color, curves in observed:
            x = scale.transform_location(curves.mean_abilities[:, item_index])
            y = curves.mean_scores[:, item_index] + responses.min_code
            half_widths = CRITICAL_Z_95 * curves.standard_errors[:, item_index]
            bounds = np.maximum(y - half_widths, y_axis.minimum), np.minimum(y + half_widths, y_axis.maximum)
            series.append(
                Series(
                    "95% interval", *build_segment_coordinates((x, x), bounds), "thin", color, in_legend=False
                )
            )
            series.append(Series(name, x, y, "points", color))
        size = HALF_WIDTH_CHART_SIZE if groups else (300, 210)
        charts.append(
            Chart(
                truncate_text(responses.items[item_index], 36),
                x_axis,
                y_axis,
                tuple(series),
                *size,
                bool(groups),
            )
        )
    return charts


def build_item_curve_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    item_mask = select_items_to_chart(calibration, options) & calibration.included_item_mask
    if not item_mask.any():
        return None
    item_indices, caption_suffix = select_charted_items(calibration, np.flatnonzero(item_mask))
    caption = (
        "The line is the score the model expects; dots are what groups of like ability scored, "
        "with 95% intervals."
    )
    return Page(
        "Item curves",
        caption + caption_suffix,
        charts=tuple(build_item_curve_charts(calibration, item_indices)),
    )


def build_information_page(calibration: Calibration) -> Page:
    scale = calibration.scale
    x_axis = _build_ability_axis(calibration, tick_count=8)
    abilities = np.linspace(x_axis.minimum, x_axis.maximum, 2 * CURVE_POINT_COUNT - 1)
    information = compute_test_information(calibration, scale.convert_to_logits(abilities))
    standard_errors = 1 / np.sqrt(information)
    # The large values in the tails would compress the rest of the y axis.
    standard_errors[standard_errors > max(2, 4 * float(standard_errors.min()))] = np.nan
    information_title = "Information" if scale.unit == 1 else "Information (per squared logit)"
    error_title = f"Standard error ({scale.unit_label})"
    charts = []
    for title, y_title, values, color in (
        ("Test information", information_title, information, BLUE),
        ("Standard error of a measure", error_title, scale.transform_distance(standard_errors), RED),
    ):
        y_axis = Axis.from_values(y_title, np.append(values, 0), 6)
        series = Series(y_title, abilities, values, "line", color)
        charts.append(Chart(title, x_axis, y_axis, (series,), *HALF_WIDTH_CHART_SIZE, has_legend=False))
    caption = "Where information is high, measures are precise. For a subject who answers every item."
    return Page("Information", caption, charts=tuple(charts))
