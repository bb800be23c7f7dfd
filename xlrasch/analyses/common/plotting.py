"""Item selection, axes, series and point labels shared by several charts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.analyses.common.residuals import compute_unconditional_fit_statistics
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import truncate_text
from xlrasch.core.pages import BLUE, Axis, Series
from xlrasch.core.table import Column
from xlrasch.data.responses import Responses
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration

CURVE_POINT_COUNT = 33
MAX_ITEM_CHARTS = 60
HALF_WIDTH_CHART_SIZE = (450, 280)  # (width, height) in pixels, for two charts per row
CHART_WIDTH_IN_CHARACTERS = 120  # approximate label characters across a full-width chart
MAX_POINT_LABEL_LENGTH = 18
_MAX_LABELED_ITEMS = 20


def select_charted_items(
    calibration: Calibration, candidate_indices: IntArray | None = None
) -> tuple[IntArray, str]:
    """Return the indices of the items to chart individually, and a caption suffix if any are omitted.

    `candidate_indices` defaults to the included items. If there are more than MAX_ITEM_CHARTS, those with
    the largest absolute infit z are selected.
    """
    if candidate_indices is None:
        candidate_indices = np.flatnonzero(calibration.included_item_mask)
    if len(candidate_indices) <= MAX_ITEM_CHARTS:
        return candidate_indices, ""
    _, item_fit = compute_unconditional_fit_statistics(get_jml_calibration(calibration))
    misfit_order = np.argsort(-np.abs(np.nan_to_num(item_fit.infit_z[candidate_indices])))
    caption_suffix = f" Shown: the {MAX_ITEM_CHARTS} items that fit least well."
    return np.sort(candidate_indices[misfit_order[:MAX_ITEM_CHARTS]]), caption_suffix


def build_mean_score_axis(responses: Responses, item_index: int | None = None) -> Axis:
    """Cover the range of one item, or of all."""
    lowest, highest = responses.min_code, responses.min_code + responses.max_score
    if item_index is not None and responses.has_mixed_ranges:
        lowest, highest = responses.item_ranges[:, item_index].clip(lowest, highest).tolist()
    highest = max(highest, lowest + 1)
    return Axis(
        "Mean score", lowest, highest, 0.25 if highest - lowest == 1 else math.ceil((highest - lowest) / 5)
    )


def build_segment_coordinates(
    x: tuple[Column, Column], y: tuple[Column, Column]
) -> tuple[FloatArray, FloatArray]:
    """Return the coordinates of NaN-separated line segments. `x` and `y` are each (starts, ends)."""
    separators = np.full(len(x[0]), np.nan)
    return np.column_stack([*x, separators]).ravel(), np.column_stack([*y, separators]).ravel()


def build_score_percentile_series(percentiles: FloatArray, y_axis: Axis, color: str = BLUE) -> Series:
    """Return vertical lines at `percentiles`, the 5th and 95th percentiles of the total score."""
    lower, upper = percentiles
    x = [lower, lower, np.nan, upper, upper]
    y = [*y_axis.bounds, np.nan, *y_axis.bounds]
    return Series("Middle 90%", x, y, "dashed", color)


def remove_overlapping_labels(
    labels: list[str | None], x: FloatArray, y: FloatArray, x_axis: Axis, y_axis: Axis
) -> list[str | None]:
    """Return `labels` with None for any that would overlap a higher point's label on a full-width chart."""
    x_range = x_axis.maximum - x_axis.minimum
    label_height = (y_axis.maximum - y_axis.minimum) / 22
    visible_indices: list[int] = []
    for index in np.argsort(-y).tolist():
        if not (label := labels[index]):
            continue
        label_width = x_range * len(label) / CHART_WIDTH_IN_CHARACTERS
        x_overlap_mask = np.abs(x[visible_indices] - x[index]) < label_width
        y_overlap_mask = np.abs(y[visible_indices] - y[index]) < label_height
        if not (x_overlap_mask & y_overlap_mask).any():
            visible_indices.append(index)
    return [label if index in visible_indices else None for index, label in enumerate(labels)]


def build_item_label_series(
    labels: Sequence[Any], flagged_mask: BoolArray, x: FloatArray, y: FloatArray, x_axis: Axis, y_axis: Axis
) -> Series:
    """Return a series that labels the flagged items, or all items if there are at most _MAX_LABELED_ITEMS."""
    labels_all_items = len(labels) <= _MAX_LABELED_ITEMS
    point_labels = [
        truncate_text(label, MAX_POINT_LABEL_LENGTH) if labels_all_items or is_flagged else None
        for label, is_flagged in zip(labels, flagged_mask)
    ]
    # The higher of two overlapping labels is retained, so an offset gives flagged items priority.
    priority_y = np.where(flagged_mask, y + (y_axis.maximum - y_axis.minimum) / 23, y)
    visible_labels = remove_overlapping_labels(point_labels, x, priority_y, x_axis, y_axis)
    return Series("Names", x, y, "none", labels=visible_labels, in_legend=False)
