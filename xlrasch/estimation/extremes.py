"""Finite measures for extreme (zero and perfect) scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.data.responses import compute_item_totals
from xlrasch.data.score_strata import compute_pattern_indices
from xlrasch.estimation.estimates import Estimates
from xlrasch.estimation.sample import EstimationSample, Status
from xlrasch.model.ability import AbilityEstimator, compute_score_bounds, estimate_map, estimate_wle
from xlrasch.model.item_model import compute_eta
from xlrasch.model.posterior import PosteriorMeanEstimator

EXTREME_SCORE_ADJUSTMENT = 0.3  # score points, as in Winsteps


def estimate_adjusted_measures(
    estimator: AbilityEstimator,
    eta: FloatArray,
    response_counts: NDArray[Any],
    raw_scores: FloatArray,
    total_scores: IntArray,
    pattern_indices: IntArray,
) -> tuple[FloatArray, FloatArray]:
    """Return measures and standard errors for `raw_scores`, which may be at or beyond their bounds.

    `total_scores` also count the excluded columns. Extreme scores with the same bound and missing-data
    pattern are ranked by them, least extreme first, and adjusted by EXTREME_SCORE_ADJUSTMENT / (1 + rank), so
    that the measure increases with the total score. WLE, MAP and EAP are finite at a bound, so their
    adjustments are offset to start from 0.
    """
    min_scores, max_scores = compute_score_bounds(eta, response_counts)
    signs = (raw_scores >= max_scores).astype(int) - (raw_scores <= min_scores)
    # Each key encodes (pattern, sign, signed total score) in mixed radix.
    radix = 2 * int(total_scores.max(initial=0)) + 1
    keys = (pattern_indices * 3 + signs + 1) * radix + signs * total_scores + radix // 2
    unique_keys, key_indices = np.unique(keys, return_inverse=True)
    first_key_indices = np.searchsorted(unique_keys, unique_keys // radix * radix)
    ranks = (np.arange(len(unique_keys)) - first_key_indices)[key_indices]
    is_finite = estimator in (estimate_wle, estimate_map) or isinstance(estimator, PosteriorMeanEstimator)
    offset = EXTREME_SCORE_ADJUSTMENT * is_finite
    adjustments = EXTREME_SCORE_ADJUSTMENT / (1 + ranks) - offset
    return estimator(eta, response_counts, np.clip(raw_scores, min_scores, max_scores) - signs * adjustments)


def estimate_extreme_measures(
    sample: EstimationSample, estimates: Estimates
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Extend `estimates` to all strata and items.

    Returns (measures, standard errors) of shapes (2, strata) and (2, items), and the cumulative thresholds.
    The first pass uses the included strata and items. Later passes use the extremes measured before them.
    """
    strata = sample.strata
    responses = sample.responses
    stratum_estimates = np.full((2, len(strata.subject_counts)), np.nan)
    item_estimates = np.full((2, len(sample.item_status)), np.nan)
    abilities = stratum_estimates[0]  # a view, as is `difficulties`
    difficulties = item_estimates[0]
    included_difficulties = estimates.parameters[: sample.item_model.item_count]
    stratum_estimates[:, sample.included_stratum_mask] = estimates.abilities, estimates.ability_se
    item_estimates[:, sample.included_item_mask] = included_difficulties, estimates.difficulty_se
    cumulative_thresholds = _extend_cumulative_thresholds(sample, estimates.parameters)
    item_totals = compute_item_totals(responses.category_counts)
    while True:
        measured_stratum_mask = ~np.isnan(abilities)
        measured_item_mask = ~np.isnan(difficulties)
        # Select the unmeasured strata and items that have a response in common with a measured one.
        stratum_indices = np.flatnonzero(~measured_stratum_mask)
        stratum_indices = stratum_indices[(strata.observed_mask[stratum_indices] & measured_item_mask).any(1)]
        item_indices = np.flatnonzero(~measured_item_mask)
        item_indices = item_indices[strata.observed_mask[:, item_indices][measured_stratum_mask].any(0)]
        if not len(stratum_indices) and not len(item_indices):
            return stratum_estimates, item_estimates, cumulative_thresholds
        if len(stratum_indices):
            # All subjects of an extreme stratum have identical responses.
            scores = responses.scores[strata.representative_indices[stratum_indices]][:, measured_item_mask]
            stratum_estimates[:, stratum_indices] = estimate_adjusted_measures(
                estimates.ability_estimator,
                compute_eta(difficulties[measured_item_mask], cumulative_thresholds[:, measured_item_mask]),
                scores >= 0,
                np.maximum(scores, 0).sum(1, dtype=float),
                strata.raw_scores[stratum_indices],
                strata.pattern_indices[stratum_indices],
            )
        for indices in _split_by_scale(item_indices, cumulative_thresholds):
            item_estimates[:, indices] = _measure_items(
                sample,
                estimates.difficulty_estimator,
                indices,
                measured_stratum_mask,
                abilities,
                cumulative_thresholds[:, indices],
                item_totals[indices],
            )


def _split_by_scale(item_indices: IntArray, cumulative_thresholds: FloatArray) -> Iterable[IntArray]:
    """Partition `item_indices` into sets with equal thresholds, counted from each item's lowest category."""
    min_categories, max_categories = find_nonzero_bounds(np.isfinite(cumulative_thresholds))
    indices_by_scale: dict[bytes, list[int]] = {}
    for index in item_indices.tolist():
        key = cumulative_thresholds[min_categories[index] : max_categories[index] + 1, index].tobytes()
        indices_by_scale.setdefault(key, []).append(index)
    return map(np.array, indices_by_scale.values())


def _measure_items(
    sample: EstimationSample,
    estimator: AbilityEstimator,
    item_indices: IntArray,
    measured_stratum_mask: BoolArray,
    abilities: FloatArray,
    cumulative_thresholds: FloatArray,
    item_totals: IntArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the difficulties and standard errors of items that have equal thresholds.

    This is ability estimation on the transposed data, with the signs of all measures reversed.
    """
    strata = sample.strata
    min_categories, max_categories = find_nonzero_bounds(np.isfinite(cumulative_thresholds))
    common_thresholds = cumulative_thresholds[min_categories[0] : max_categories[0] + 1, :1]
    scores = sample.responses.scores[:, item_indices][strata.representative_indices[measured_stratum_mask]]
    response_counts = ((scores >= 0) * strata.subject_counts[measured_stratum_mask, None]).T
    easiness, standard_errors = estimate_adjusted_measures(
        estimator,
        compute_eta(-abilities[measured_stratum_mask], common_thresholds),
        response_counts,
        np.vecdot(response_counts, (scores - min_categories).T).astype(float),
        item_totals,
        compute_pattern_indices(strata.observed_mask[:, item_indices].T),
    )
    return -easiness, standard_errors


def _extend_cumulative_thresholds(sample: EstimationSample, parameters: FloatArray) -> FloatArray:
    """Return the cumulative thresholds of all items.

    An excluded item gets those of its threshold group, if a member is included. Otherwise it gets one step:
    the one that all included subjects passed, or failed.
    """
    included_thresholds = sample.item_model.get_cumulative_thresholds(parameters)
    category_count = len(included_thresholds)
    min_categories, max_categories = find_nonzero_bounds(sample.responses.category_counts > 0)
    observed_mask = sample.included_category_counts.any(0)
    constant_scores = np.where(observed_mask, sample.constant_item_scores, max_categories)
    lower_categories = np.where(sample.item_status == Status.MAXIMUM, constant_scores - 1, min_categories)
    lower_categories = np.clip(lower_categories, 0, category_count - 2)
    categories = np.arange(category_count)[:, None]
    category_mask = (categories == lower_categories) | (categories == lower_categories + 1)
    cumulative_thresholds = np.where(category_mask, 0.0, np.inf)
    cumulative_thresholds[:, sample.included_item_mask] = included_thresholds
    for member_mask in sample.threshold_groups.iter_member_masks():
        if (included_member_mask := member_mask & sample.included_item_mask).any():
            cumulative_thresholds[:, member_mask] = cumulative_thresholds[:, [included_member_mask.argmax()]]
    return cumulative_thresholds
