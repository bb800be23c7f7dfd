"""Report pages: the distractor table, and plots of option proportions against the total score."""

import numpy as np

from xlrasch.analyses.common.plotting import (
    HALF_WIDTH_CHART_SIZE,
    MAX_ITEM_CHARTS,
    build_score_percentile_series,
    select_charted_items,
)
from xlrasch.analyses.common.quantile_bins import compute_score_percentiles
from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.analyses.common.total_scores import compute_total_scores
from xlrasch.analyses.distractors.statistics import (
    DistractorStatistics,
    compute_binned_option_proportions,
    compute_distractor_statistics,
)
from xlrasch.analyses.distractors.tables import build_distractor_table
from xlrasch.analyses.keys.miskeys import detect_miskeyed_items
from xlrasch.analyses.verdicts import select_items_to_chart
from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import COLOR_PALETTE, DARK_GRAY, GRAY, Axis, Chart, Page, Series
from xlrasch.estimation.calibration import Calibration

_OPTION_PROPORTION_AXIS = Axis("Share choosing", 0, 1, 0.25)


def build_distractor_plot_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    responses = calibration.responses
    has_answer_key = any(responses.choices)
    # For 0/1 scores, these plots would duplicate the item characteristic curves.
    if responses.max_score == 1 and not has_answer_key:
        return None
    observed_indices = np.flatnonzero(
        responses.category_counts.any(0) & select_items_to_chart(calibration, options)
    )
    if not len(observed_indices):
        return None
    item_indices, caption_suffix = select_charted_items(calibration, observed_indices)
    miskeyed_indices = [item.item_index for item in detect_miskeyed_items(calibration, options.seed)]
    charted_indices = list(dict.fromkeys([*miskeyed_indices, *item_indices.tolist()]))[:MAX_ITEM_CHARTS]
    curves = {index: compute_binned_option_proportions(calibration, index) for index in charted_indices}
    total_scores = compute_total_scores(calibration).prorated_totals
    percentiles = compute_score_percentiles(total_scores[np.isfinite(total_scores)])
    x_values = [percentiles - 0.5, percentiles + 0.5, *(bin_means for bin_means, _ in curves.values())]
    x_axis = Axis.from_values("Total score", np.concatenate(x_values))
    item_statistics = compute_distractor_statistics(calibration)
    charts = []
    for item_index, (bin_means, proportions) in curves.items():
        series = _build_option_series(item_statistics[item_index], bin_means, proportions, has_answer_key)
        series.append(build_score_percentile_series(percentiles, _OPTION_PROPORTION_AXIS, DARK_GRAY))
        title = truncate_text(responses.items[item_index], 36)
        if item_index in miskeyed_indices:
            title += ": check its scoring"
        charts.append(Chart(title, x_axis, _OPTION_PROPORTION_AXIS, tuple(series), *HALF_WIDTH_CHART_SIZE))
    caption = (
        "The thick line is the key, or the top score. It should rise, and wrong options should fall. "
        "The middle 90% of the totals lie between the dashed uprights."
    )
    return Page("Distractor plots", caption + caption_suffix, charts=tuple(charts))


def _build_option_series(
    statistics: DistractorStatistics, bin_means: FloatArray, proportions: FloatArray, has_answer_key: bool
) -> list[Series]:
    """Return series for the key and the most frequent options, one per color, and for any omissions."""
    priority_order = np.lexsort((-statistics.counts[:-1], ~statistics.key_mask[:-1]))
    option_indices = np.sort(priority_order[: len(COLOR_PALETTE)])
    series = []
    for option_index, color in zip(option_indices.tolist(), COLOR_PALETTE):
        is_key = statistics.key_mask[option_index]
        name = truncate_text(statistics.labels[option_index], 16)
        if is_key and has_answer_key:
            name += " (key)"
        series.append(
            Series(name, bin_means, proportions[:, option_index], "thick" if is_key else "line", color)
        )
    if statistics.counts[-1]:
        series.append(Series(statistics.labels[-1], bin_means, proportions[:, -1], "dashed", GRAY))
    return series


def build_distractor_page(calibration: Calibration) -> Page:
    caption = "The key's option-rest correlation should be positive, the others' negative."
    return build_table_page("distractors", build_distractor_table(calibration), caption)
