"""Partition of the items into the sets that evidently share a score range."""

import numpy as np

from xlrasch.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    count_codes,
    find_nonzero_bounds,
    iter_row_chunks,
)
from xlrasch.data.responses import MISSING

MAX_SCALE_START = 1  # scales start at 0 or 1, so a higher minimum means that the first code went unused
MAX_ORDINARY_SCALE_STEPS = 12
_SCREENING_SAMPLE_SIZE = 500
_MAX_TILTING_ITERATIONS = 50


def infer_scale_indices(scores: IntArray, category_counts: IntArray, min_code: int) -> IntArray:
    """Return an index per item, equal for items that share a scale. `scores` are 0-based.

    The evidence excludes extreme scores, so that RASCH_INIT does not change the result.
    """
    single_scale_indices = np.zeros(scores.shape[1], int)
    if len(category_counts) < 3:
        return single_scale_indices
    # Adding subjects cannot make another subject extreme, so a sample that uses the full range is decisive.
    sample_scores = scores[:_SCREENING_SAMPLE_SIZE]
    counts = _count_nonextreme_scores(sample_scores, count_codes(sample_scores, len(category_counts)))
    if counts[[0, -1]].all():
        return single_scale_indices
    if len(sample_scores) < len(scores):
        counts = _count_nonextreme_scores(scores, category_counts)
    if counts.any(1).sum() < 3:
        counts = category_counts
    codes = np.arange(len(counts), dtype=float) + min_code
    informative_counts = counts * ((counts > 0).sum(0) > 1)
    return split_items_by_scale(codes, informative_counts, category_counts, np.log(100))


def _count_nonextreme_scores(scores: IntArray, category_counts: IntArray) -> IntArray:
    """Return the counts left by repeatedly excluding subjects who have every item's minimum or maximum."""
    while True:
        extreme_mask = np.zeros(len(scores), bool)
        for bounds in find_nonzero_bounds(category_counts > 0):
            for chunk in iter_row_chunks(*scores.shape):
                extreme_mask[chunk] |= ((scores[chunk] == bounds) | (scores[chunk] == MISSING)).all(1)
        if not extreme_mask.any():
            return category_counts
        category_counts = category_counts - count_codes(scores[extreme_mask], len(category_counts))
        scores = scores[~extreme_mask]


def split_items_by_scale(
    codes: FloatArray, counts: IntArray, all_counts: IntArray, critical_log_e_value: float
) -> IntArray:
    """Return a scale index per item. `counts` has shape (codes, items), and `codes` ascend.

    An item without `counts` joins the narrowest scale that contains its `all_counts`, else the widest.
    """
    counted_mask = counts.any(0)
    scales = _split_recursively(codes, counts, np.flatnonzero(counted_mask), critical_log_e_value)
    if len(scales) == 1:
        return np.zeros(len(counted_mask), int)
    scale_bounds = np.array([find_nonzero_bounds(counts[:, members].any(1)) for members in scales])
    widths = np.ptp(codes[scale_bounds], axis=1)[:, None]
    min_indices, max_indices = find_nonzero_bounds(all_counts > 0)
    contains_mask = (scale_bounds[:, :1] <= min_indices) & (scale_bounds[:, 1:] >= max_indices)
    scale_indices = np.where(contains_mask, widths - 2 * widths.max(), -widths / 2).argmin(0)
    for scale_index, members in enumerate(scales):
        scale_indices[members] = scale_index
    return scale_indices


def _split_recursively(
    codes: FloatArray, counts: IntArray, item_indices: IntArray, critical_log_e_value: float
) -> list[IntArray]:
    if len(item_indices) > 1:
        narrower_mask = _find_narrower_items(codes, counts[:, item_indices], critical_log_e_value)
        if narrower_mask.any():
            return [
                members
                for mask in (~narrower_mask, narrower_mask)
                for members in _split_recursively(codes, counts, item_indices[mask], critical_log_e_value)
            ]
    return [item_indices]


def _find_narrower_items(codes: FloatArray, counts: IntArray, critical_log_e_value: float) -> BoolArray:
    """Return the mask of the items that evidently lack one end of the others' range."""
    min_codes, max_codes = (codes[indices] for indices in find_nonzero_bounds(counts > 0))
    binary_mask = (min_codes >= 0) & (max_codes <= 1)
    # Right/wrong items beside a few longer ones are too common to need a test, which a class would not pass.
    if 0.5 <= binary_mask.mean() < 1 and max_codes.max() > 1:
        return binary_mask
    narrower_mask = _find_items_with_lower_maximum(codes, counts, max_codes, critical_log_e_value)
    if narrower_mask.any():
        return narrower_mask
    reflected_maxima = -np.minimum(min_codes, MAX_SCALE_START)
    return _find_items_with_lower_maximum(-codes[::-1], counts[::-1], reflected_maxima, critical_log_e_value)


def _find_items_with_lower_maximum(
    codes: FloatArray, counts: IntArray, max_codes: FloatArray, critical_log_e_value: float
) -> BoolArray:
    """Add items by descending maximum until their e-value is significant, and return the mask of the rest."""
    distinct_maxima = sorted(set(max_codes.tolist()), reverse=True)
    if len(distinct_maxima) > 1:
        used_mask = counts.any(1)
        log_e_values = _compute_log_e_values(codes[used_mask], counts[used_mask])
        # Responses to a long scale, such as a slider, are heaped, which the null distribution ignores.
        span = np.ptp(codes[used_mask])
        min_difference = span / 4 if span > MAX_ORDINARY_SCALE_STEPS else 0
        for max_code in distinct_maxima[1:]:
            if (
                distinct_maxima[0] - max_code >= min_difference
                and log_e_values[max_codes >= max_code].sum() > critical_log_e_value
            ):
                return max_codes <= max_code
    return np.zeros(len(max_codes), bool)


def _compute_log_e_values(codes: FloatArray, counts: IntArray) -> FloatArray:
    """Return each item's log e-value against the null hypothesis that all items can reach the highest code.

    Under it, P(product > c) <= 1 / c. An item's null distribution is the pooled distribution of the items
    that reach the highest code, exponentially tilted to the item's mean. Its e-value is p ** -0.5 divided by
    its null expectation, where p = P(maximum <= the item's observed maximum).
    """
    response_counts = counts.sum(0)
    positions = (codes - codes[0]) / (codes[-1] - codes[0])
    means = (positions @ counts / response_counts).clip(1e-6, 1 - 1e-6)
    probabilities = _compute_tilted_distributions(positions, counts[:, counts[-1] > 0].sum(1) + 0.5, means)
    with np.errstate(divide="ignore"):
        log_p_values = np.maximum(response_counts * np.log(np.minimum(probabilities.cumsum(0), 1)), -600)
    maximum_probabilities = np.diff(np.exp(log_p_values), axis=0, prepend=0)
    null_expectations = (maximum_probabilities * np.exp(-log_p_values / 2)).sum(0)
    observed_log_p_values = log_p_values[find_nonzero_bounds(counts > 0)[1], np.arange(len(means))]
    return -observed_log_p_values / 2 - np.log(null_expectations)


def _compute_tilted_distributions(
    positions: FloatArray, weights: FloatArray, means: FloatArray
) -> FloatArray:
    """Return the distributions proportional to weights * exp(t * positions) that have `means`."""
    tilts = np.zeros(len(means))
    max_step = float(len(positions))
    for _ in range(_MAX_TILTING_ITERATIONS):
        probabilities = weights[:, None] * np.exp(np.outer(positions, tilts) - np.maximum(tilts, 0))
        probabilities /= probabilities.sum(0)
        tilted_means = positions @ probabilities
        if np.abs(means - tilted_means).max() < 1e-4:
            break
        variances = np.maximum(positions**2 @ probabilities - tilted_means**2, 1e-12)
        tilts += ((means - tilted_means) / variances).clip(-max_step, max_step)
        max_step *= 0.9  # damps the oscillation that a bimodal distribution causes
    return probabilities
