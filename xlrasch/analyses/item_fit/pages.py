"""Report pages: the conditional item fit table, and the map of unconditional fit against difficulty."""

from contextlib import suppress

import numpy as np

from xlrasch.analyses.common.plotting import MAX_POINT_LABEL_LENGTH, remove_overlapping_labels
from xlrasch.analyses.common.residuals import compute_unconditional_fit_statistics
from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.analyses.item_fit.item_trait import compute_item_trait_statistics
from xlrasch.analyses.item_fit.tables import build_item_fit_table
from xlrasch.analyses.verdicts import list_item_verdicts
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import BLUE, DARK_GRAY, GRAY, ORANGE, Axis, Chart, Page, Series
from xlrasch.core.table import Table
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.common_scale import are_shared_thresholds_rejected
from xlrasch.inference.p_values import format_p_value

# In a longer test, only the _MAX_FIT_MAP_LABELS largest mean squares above the cutoff are labeled.
_MAX_FULLY_LABELED_ITEMS = 15
_MAX_FIT_MAP_LABELS = 8


def build_fit_map_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    scale, cutoff = calibration.scale, options.cutoff
    jml_calibration = get_jml_calibration(calibration)
    _, fit = compute_unconditional_fit_statistics(jml_calibration)
    # A penalized calibration also includes extreme items, which have no fit statistics.
    item_indices = np.flatnonzero(jml_calibration.included_item_mask)
    labels_all_items = len(item_indices) <= _MAX_FULLY_LABELED_ITEMS
    difficulties = scale.transform_location(calibration.difficulties[item_indices])
    min_x = difficulties.min() - scale.transform_distance(0.2)
    max_x = difficulties.max() + scale.transform_distance(0.6)
    x_axis = Axis.from_values(scale.format_axis_title("Difficulty"), [min_x, max_x])
    charts = []
    for statistic_name, mean_squares, color in (
        ("Infit", fit.infit[item_indices], BLUE),
        ("Outfit", fit.outfit[item_indices], ORANGE),
    ):
        largest_indices = set(np.argsort(-mean_squares)[:_MAX_FIT_MAP_LABELS].tolist())
        labels = [
            truncate_text(calibration.responses.items[item_index], MAX_POINT_LABEL_LENGTH)
            if labels_all_items or (point_index in largest_indices and mean_squares[point_index] > cutoff)
            else None
            for point_index, item_index in enumerate(item_indices.tolist())
        ]
        min_y = min(0.6, mean_squares.min())
        max_y = max(1.4, cutoff, float(mean_squares.max())) + 0.05
        y_axis = Axis.from_values(f"{statistic_name} mean square", [min_y, max_y])
        visible_labels = remove_overlapping_labels(labels, difficulties, mean_squares, x_axis, y_axis)
        series = (
            Series("Items", difficulties, mean_squares, "points", color, visible_labels),
            Series("Expected", x_axis.bounds, [1, 1], "thin", GRAY),
            Series(f"Cutoff {cutoff:g}", x_axis.bounds, [cutoff, cutoff], "dashed", DARK_GRAY),
        )
        charts.append(Chart(f"{statistic_name} against difficulty", x_axis, y_axis, series, height=380))
    caption = "Above 1, answers are less predictable than the model expects; below 1, more."
    return Page("Fit map", caption, charts=tuple(charts))


def build_item_fit_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    caption = (
        "Fit given each raw score. A misfit needs a z beyond its limit and a mean square that matters. "
        "Overfit does little harm, and counts as ok."
    )
    if calibration.responses.item_selection_evidence:
        caption = (
            "Fit averaged over each subject's posterior, since the items given depended on the responses."
        )
    if are_shared_thresholds_rejected(calibration):
        caption += " Each item has its own thresholds here, because the data rejects shared ones."
    with suppress(RaschError):
        chi_square, df, p = compute_item_trait_statistics(calibration).total
        caption += f" Item-trait chi-square of all items: {chi_square:.1f}, df {df}, {format_p_value(p)}."
    table = build_item_fit_table(calibration, options)
    columns = dict(zip(table.headings, table.columns)) | {"verdict": list_item_verdicts(calibration, options)}
    return build_table_page("item_fit", Table.from_columns(table.title, columns), caption)
