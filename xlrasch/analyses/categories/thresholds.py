"""Andrich (1978) and Thurstone thresholds, category intersections, and tests for disordered thresholds.

Arrays are (categories, items). Thresholds are in logits relative to the item difficulty.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, divide_or_nan, find_nonzero_bounds
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.consistent_fits import get_consistent_fit
from xlrasch.model.item_model import compute_andrich_steps

# Bisection for the Thurstone thresholds starts from -_BISECTION_BOUND to _BISECTION_BOUND logits.
_BISECTION_BOUND = 60.0
_BISECTION_ITERATIONS = 45


class DisorderedThreshold(NamedTuple):
    """A category that is modal at no ability, because its lower threshold exceeds its upper threshold."""

    scale_label: Any  # None if all items have common thresholds
    category: int
    magnitude: float  # lower minus upper threshold, in logits
    z: float
    item_mask: BoolArray  # of the scale's items, among all items


def iter_disordered_thresholds(calibration: Calibration) -> Iterator[DisorderedThreshold]:
    """Yield each disordered pair of adjacent consistent thresholds, with the Wald z of their difference."""
    sample, fit = get_consistent_fit(calibration)
    item_model = sample.item_model
    parameter_count = item_model.parameter_count
    if parameter_count == item_model.item_count:
        return
    labels = [None] if sample.specification.has_common_thresholds else sample.scale_labels
    covariance = fit.approximate_covariance
    item_indices = np.flatnonzero(sample.included_item_mask)
    scale_indices = sample.threshold_groups.scale_indices
    for item_index, label in zip(item_model.threshold_groups.first_item_indices.tolist(), labels):
        categories = np.flatnonzero(item_model.category_mask[:, item_index]).tolist()
        for (lower, category), (_, upper) in pairwise(pairwise(categories)):
            lower_weight, upper_weight = 1 / (category - lower), 1 / (upper - category)
            parameter_indices = item_model.parameter_indices[[lower, category, upper], item_index]
            # The extra element absorbs the end categories, whose cumulative thresholds are not parameters.
            padded_contrast = np.zeros(parameter_count + 1)
            padded_contrast[parameter_indices] = -lower_weight, lower_weight + upper_weight, -upper_weight
            contrast = padded_contrast[:-1]
            if (magnitude := float(contrast @ fit.parameters)) > 0:
                standard_error = np.sqrt(contrast @ covariance @ contrast)
                item_mask = scale_indices == scale_indices[item_indices[item_index]]
                yield DisorderedThreshold(
                    label, category, magnitude, float(magnitude / standard_error), item_mask
                )


def mask_lowest_category(thresholds: FloatArray) -> FloatArray:
    """Return `thresholds` with NaN at each item's minimum category, which has no threshold."""
    min_categories, _ = find_nonzero_bounds(~np.isnan(thresholds))
    return np.where(np.arange(len(thresholds))[:, None] == min_categories, np.nan, thresholds)


def compute_andrich_thresholds(cumulative_thresholds: FloatArray) -> FloatArray:
    """Return the threshold into each category. Across unused categories, it is a sum of steps."""
    return mask_lowest_category(compute_andrich_steps(cumulative_thresholds))


def compute_category_intersections(cumulative_thresholds: FloatArray) -> FloatArray:
    """Return the locations at which each category and the next lower used category are equally probable."""
    categories = np.arange(len(cumulative_thresholds))[:, None]
    step_counts = compute_andrich_steps(np.where(np.isfinite(cumulative_thresholds), categories, np.inf))
    return divide_or_nan(compute_andrich_thresholds(cumulative_thresholds), step_counts)


def compute_thurstone_thresholds(cumulative_thresholds: FloatArray) -> FloatArray:
    """Return the locations at which P(score >= category) = 0.5, by bisection."""
    categories = np.arange(len(cumulative_thresholds))
    upper_tail_mask = (categories[:, None] >= categories)[:, :, None]
    lower_bounds = np.full(cumulative_thresholds.shape, -_BISECTION_BOUND)
    upper_bounds = np.full(cumulative_thresholds.shape, _BISECTION_BOUND)
    for _ in range(_BISECTION_ITERATIONS):
        midpoints = (lower_bounds + upper_bounds) / 2
        log_weights = categories[:, None, None] * midpoints - cumulative_thresholds[:, None, :]
        weights = np.exp(log_weights - log_weights.max(0))
        above_half_mask = 2 * (weights * upper_tail_mask).sum(0) > weights.sum(0)
        lower_bounds = np.where(above_half_mask, lower_bounds, midpoints)
        upper_bounds = np.where(above_half_mask, midpoints, upper_bounds)
    category_mask = np.isfinite(cumulative_thresholds)
    min_categories, _ = find_nonzero_bounds(category_mask)
    return np.where(category_mask & (categories[:, None] > min_categories), midpoints, np.nan)
