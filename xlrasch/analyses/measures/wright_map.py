"""The Wright map: the ability histogram and the item locations on a common vertical axis."""

from collections import defaultdict
from itertools import cycle
from typing import Any

import numpy as np

from xlrasch.analyses.categories.thresholds import compute_category_intersections
from xlrasch.analyses.common.plotting import build_segment_coordinates
from xlrasch.analyses.common.wording import get_subject_noun
from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.errors import truncate_text
from xlrasch.core.normalization import format_label
from xlrasch.core.pages import BLUE, COLOR_PALETTE, DARK_GRAY, RED, Axis, Chart, Page, Series
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.responses import select_labels
from xlrasch.estimation.calibration import Calibration

# x is in pixels, with the histogram left of 0 and the items right of it.
_HISTOGRAM_WIDTH, _LABEL_AREA_WIDTH, _LABEL_OFFSET = 200, 620, 14
_CHARACTER_WIDTH, _MARKER_WIDTH = 7.5, 20
_CHART_HEIGHT = 480
_BIN_COUNT = 24  # each is one line of text high
_MAX_LABEL_LENGTH = 12
_MAX_THRESHOLD_COUNT = 160  # beyond this, each item is one point
_MAX_KEY_ITEMS = 60
_MAX_KEY_LENGTH = 800


def build_wright_map_page(calibration: Calibration) -> Page:
    responses, scale = calibration.responses, calibration.scale
    item_indices, suffixes, locations = _list_item_points(calibration)
    noun = get_subject_noun(responses)
    y_axis, edges, bars = _build_histogram(calibration.subject_abilities, locations, scale, noun)
    centers, bin_indices = (edges[1:] + edges[:-1]) / 2, np.digitize(locations, edges) - 1

    names = [format_label(label) for label in responses.items]
    labels = [names[index] + suffix for index, suffix in zip(item_indices, suffixes)]
    key = ""
    largest_bin_count = np.bincount(bin_indices).max()
    is_crowded = largest_bin_count > _count_label_slots(labels) and max(map(len, names)) > 5
    if max(map(len, names)) > _MAX_LABEL_LENGTH or is_crowded:
        labels = [f"{index + 1}{suffix}" for index, suffix in zip(item_indices, suffixes)]
        key = "Items are numbered in the order of the Items sheet."
        if len(names) <= _MAX_KEY_ITEMS:
            length = max(_MAX_KEY_LENGTH // len(names), 24)
            key = "; ".join(
                f"{number} = {truncate_text(name, length)}" for number, name in enumerate(names, 1)
            )
    label_x, label_bin_indices, visible_labels = _arrange_labels(labels, bin_indices, locations)
    point_name = "Thresholds, as item.score" if any(suffixes) else "Items"
    series = (
        bars,
        Series("Scale", [0, 0], y_axis.bounds, "thin", DARK_GRAY, in_legend=False),
        Series(point_name, label_x, centers[label_bin_indices], "ticks", RED, visible_labels),
    )
    used_width = max(label_x) + _LABEL_AREA_WIDTH / _count_label_slots(labels)
    x_axis = Axis.from_hidden_range(-_HISTOGRAM_WIDTH, max(used_width, _HISTOGRAM_WIDTH))
    chart = Chart(
        f"{noun.capitalize()}s and items on one scale", x_axis, y_axis, series, height=_CHART_HEIGHT, key=key
    )
    caption = (
        "High scorers and low-scoring items are at the top. "
        f"The measures are best where items lie beside the {noun}s."
    )
    return Page("Wright map", caption, charts=(chart,))


def build_facet_map(
    abilities: FloatArray, columns: list[tuple[str, list[Any], FloatArray]], scale: ReportingScale
) -> Chart:
    """Each of `columns` is a facet's name, labels and measures in logits."""
    y_axis, edges, bars = _build_histogram(
        abilities, scale.transform_location(np.concatenate([each[2] for each in columns])), scale, "subject"
    )
    series, start, total_weight = [bars], 0.0, sum(len(each[1]) ** 0.5 for each in columns)
    for (name, labels, measures), color in zip(columns, cycle(COLOR_PALETTE[1:])):
        width, mask = _LABEL_AREA_WIDTH * len(labels) ** 0.5 / total_weight, ~np.isnan(measures)
        locations = scale.transform_location(measures[mask])
        texts = [truncate_text(label, _MAX_LABEL_LENGTH) for label in select_labels(labels, mask)]
        x, bin_indices, texts = _arrange_labels(texts, np.digitize(locations, edges) - 1, locations, width)
        y = ((edges[1:] + edges[:-1]) / 2)[bin_indices]
        series.append(Series("Border", [start, start], y_axis.bounds, "thin", DARK_GRAY, in_legend=False))
        series.append(Series(truncate_text(name), np.add(x, start), y, "ticks", color, texts))
        start += width
    x_axis = Axis.from_hidden_range(-_HISTOGRAM_WIDTH, _LABEL_AREA_WIDTH)
    return Chart(
        "Able subjects, severe raters and hard criteria are at the top",
        x_axis,
        y_axis,
        tuple(series),
        height=_CHART_HEIGHT,
    )


def _build_histogram(
    abilities: FloatArray, locations: FloatArray, scale: ReportingScale, noun: str
) -> tuple[Axis, FloatArray, Series]:
    """Return the axis, the bins' edges and the bars. `abilities` are in logits, and `locations` reported."""
    abilities = scale.transform_location(abilities[~np.isnan(abilities)])
    measures, margin = np.concatenate([abilities, locations]), scale.transform_distance(0.1)
    y_axis = Axis.from_values(
        scale.format_axis_title("Measure"), [np.nanmin(measures) - margin, np.nanmax(measures) + margin], 12
    )
    edges = np.linspace(y_axis.minimum, y_axis.maximum, _BIN_COUNT + 1)
    counts = np.histogram(abilities, edges)[0]
    y = ((edges[1:] + edges[:-1]) / 2)[counts > 0]
    bars = build_segment_coordinates(
        (0 * y, -counts[counts > 0] / counts.max() * (_HISTOGRAM_WIDTH - 10)), (y, y)
    )
    return y_axis, edges, Series(f"{noun.capitalize()}s (longest bar: {counts.max():,})", *bars, "bar", BLUE)


def _list_item_points(calibration: Calibration) -> tuple[list[int], list[str], FloatArray]:
    """Return the item index, label suffix and reported location of each threshold, or of each item."""
    scale, measured_indices = calibration.scale, np.flatnonzero(~np.isnan(calibration.difficulties))
    difficulties = scale.transform_location(calibration.difficulties[measured_indices])
    cumulative_thresholds = calibration.cumulative_thresholds[:, measured_indices]
    thresholds = difficulties + scale.transform_distance(
        compute_category_intersections(cumulative_thresholds)
    )
    threshold_mask = np.isfinite(thresholds)
    if threshold_mask.sum() > _MAX_THRESHOLD_COUNT:
        return measured_indices.tolist(), [""] * len(difficulties), difficulties
    rows, columns = np.nonzero(threshold_mask)
    first_code = calibration.responses.min_code + len(cumulative_thresholds) - len(thresholds)
    polytomous_mask = threshold_mask.sum(0) > 1
    suffixes = [
        f".{row + first_code}" if polytomous_mask[column] else "" for row, column in zip(rows, columns)
    ]
    return measured_indices[columns].tolist(), suffixes, thresholds[rows, columns]


def _count_label_slots(labels: list[str], width: float = _LABEL_AREA_WIDTH) -> int:
    # East Asian characters are twice as wide.
    length = max(len(label) + sum(character > "\u2e7f" for character in label) for label in labels)
    return max(int((width - _LABEL_OFFSET) // (length * _CHARACTER_WIDTH + _MARKER_WIDTH)), 1)


def _arrange_labels(
    labels: list[str], bin_indices: IntArray, locations: FloatArray, width: float = _LABEL_AREA_WIDTH
) -> tuple[list[float], list[int], list[str]]:
    """Return the x, bin index and text of labels in a grid. The last slot of a full bin counts the rest."""
    slot_count = _count_label_slots(labels, width)
    labels_by_bin = defaultdict(list)
    for index in np.argsort(locations, kind="stable").tolist():
        labels_by_bin[int(bin_indices[index])].append(labels[index])
    x, point_bin_indices, texts = [], [], []
    for bin_index, bin_labels in labels_by_bin.items():
        if len(bin_labels) > slot_count:
            bin_labels[slot_count - 1 :] = [f"+{len(bin_labels) - slot_count + 1}"]
        slot_width = (width - _LABEL_OFFSET) / slot_count
        x += [_LABEL_OFFSET + slot * slot_width for slot in range(len(bin_labels))]
        point_bin_indices += [bin_index] * len(bin_labels)
        texts += bin_labels
    return x, point_bin_indices, texts
