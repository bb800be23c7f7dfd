"""Detection of miskeyed and unreversed items.

On a fixed design the tests use only rest scores, so they remain valid when the model does not fit.
"""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.quantile_bins import tabulate_by_quantile_bin
from xlrasch.analyses.common.total_scores import compute_z_scores
from xlrasch.analyses.distractors.statistics import ResponseOptions, get_response_options
from xlrasch.analyses.keys.miskey_likelihood import BinnedOptionCounts, compute_key_log_likelihood_ratios
from xlrasch.analyses.keys.rest_scores import MIN_REST_SCORE_RESPONSES, RestScores, sample_subject_indices
from xlrasch.core.arrays import FloatArray, IntArray, divide_or_nan
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.mml import MmlFit
from xlrasch.inference.consistent_fits import get_consistent_fit
from xlrasch.inference.posterior_residuals import (
    compute_posterior_mean_squares,
    compute_slope_log_likelihoods,
)

_MIN_CANDIDATE_INFIT_Z = 1.5
_MIN_MISKEY_CHECK_ITEMS = 3
_REST_SCORE_BIN_COUNT = 24
_MAX_ALTERNATIVE_KEYS = 12
_INTERCEPT_FITTING_ITERATIONS = 30
# Critical log-likelihood ratios for a test of up to 20 items. studies/miskey.py measures their error rates.
_MIN_ALTERNATIVE_KEY_LOG_RATIO = 4.0
_MIN_REVERSAL_LOG_RATIO = 5.0
_MIN_NEGATIVE_SLOPE_LOG_RATIO = 1.5
# In smaller samples the test-level curve is itself uncertain, so the critical values increase by the penalty.
_MISKEY_SMALL_SAMPLE_SIZE = 50
_SMALL_SAMPLE_LOG_RATIO_PENALTY = 0.75


class MiskeyedItem(NamedTuple):
    """An item whose scoring is inconsistent with the rest score."""

    item_index: int
    suggested_key_index: int | None  # the option that behaves as the key, or None if none is identified
    log_likelihood_ratio: float


def _compute_slope_log_likelihood_ratio(
    bin_means: FloatArray, counts: FloatArray, slopes: FloatArray
) -> float:
    """Return the log-likelihood ratio of a multinomial logit model with fixed `slopes` against independence.

    `counts` is (bins, options), and `slopes` has one element per option.
    """
    observed_option_mask = counts.any(0)
    counts = counts[:, observed_option_mask]
    logits = bin_means[:, None] * slopes[observed_option_mask]
    bin_totals, option_totals = counts.sum(1), counts.sum(0)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    # Iterative proportional fitting of the exponentiated intercepts.
    option_weights = option_totals
    for _ in range(_INTERCEPT_FITTING_ITERATIONS):
        option_weights = option_totals / ((bin_totals / (odds @ option_weights)) @ odds)
    probabilities = odds * option_weights / (odds @ option_weights)[:, None]
    null_probabilities = option_totals / bin_totals.sum()
    nonzero_mask = counts > 0
    return float(counts[nonzero_mask] @ np.log((probabilities / null_probabilities)[nonzero_mask]))


def _estimate_median_item_slope(rest_scores: RestScores) -> float:
    """Return the median slope of the items' adjacent-category log-odds on the standardized rest score.

    The result is 0 if the median is negative or fewer than _MIN_MISKEY_CHECK_ITEMS items have a slope.
    """
    slopes = []
    for item_index, sign in enumerate(rest_scores.item_signs):
        if (item_sample := rest_scores.compute_for_item(item_index)) is None:
            continue
        subject_mask, rest_z = item_sample
        scores = rest_scores.scores[item_index, subject_mask]
        if (standard_deviation := scores.std()) > 0:
            correlation = np.clip(sign * (compute_z_scores(scores.astype(float)) * rest_z).mean(), -0.9, 0.9)
            slopes.append(correlation / (standard_deviation * (1 - correlation * correlation)))
    return max(float(np.median(slopes)), 0) if len(slopes) >= _MIN_MISKEY_CHECK_ITEMS else 0


def _tabulate_key_candidates(
    options: ResponseOptions, selected_indices: IntArray, rest_z: FloatArray
) -> tuple[IntArray, BinnedOptionCounts] | None:
    """Return the indices of the most frequent distractors, and the binned counts of the key and of those.

    Returns None unless the item is multiple choice with a key, a selected distractor and enough responses.
    """
    option_counts = options.counts
    distractor_indices = np.flatnonzero(~options.key_mask & (option_counts > 0))
    if not (options.is_multiple_choice and options.key_mask.any() and len(distractor_indices)):
        return None
    frequency_order = np.argsort(-option_counts[distractor_indices], kind="stable")
    candidate_indices = distractor_indices[frequency_order][:_MAX_ALTERNATIVE_KEYS]
    # The appended element maps the index MISSING (-1) to MISSING.
    column_by_option = np.append(np.where(options.key_mask, 0, MISSING), MISSING)
    column_by_option[candidate_indices] = np.arange(len(candidate_indices)) + 1
    column_indices = column_by_option[selected_indices]
    included_mask = column_indices != MISSING
    if included_mask.sum() < MIN_REST_SCORE_RESPONSES:
        return None
    bin_means, counts = tabulate_by_quantile_bin(
        rest_z[included_mask],
        column_indices[included_mask],
        len(candidate_indices) + 1,
        _REST_SCORE_BIN_COUNT,
    )
    return candidate_indices, BinnedOptionCounts(bin_means, counts)


def _has_steeper_slope_than_key(binned_counts: BinnedOptionCounts, column_index: int, slope: float) -> bool:
    """Return whether the option in `column_index` increases with the rest score, and faster than the key.

    This rejects a distractor that is only frequent.
    """
    bin_means, counts = binned_counts
    mean_rest_scores = divide_or_nan(bin_means @ counts, counts.sum(0))
    # The comparison is False if no subject selected the key, whose mean is then NaN.
    if mean_rest_scores[0] >= mean_rest_scores[column_index]:
        return False
    binary_counts = np.c_[counts.sum(1) - counts[:, column_index], counts[:, column_index]]
    return _compute_slope_log_likelihood_ratio(bin_means, binary_counts, np.array([0, slope / 2])) > 0


def is_rating_item(calibration: Calibration, item_index: int) -> bool:
    """Return whether the item has more than two scores and no key, so that its remedy is reversal."""
    options = get_response_options(calibration, item_index)
    lowest, highest = calibration.responses.item_ranges[:, item_index].tolist()
    return not options.is_multiple_choice and highest - lowest > 1


def _compute_reversal_log_likelihood_ratio(
    scores: IntArray, rest_z: FloatArray, slope: float, must_fit_reversed: bool
) -> float:
    """Return the log-likelihood ratio of a negative slope on the rest score against `slope`.

    The result is 0 unless the ratio against a zero slope exceeds _MIN_NEGATIVE_SLOPE_LOG_RATIO. With
    `must_fit_reversed`, the item's slope must also be nearer to -`slope` / 2 than to -`slope` / 4.
    """
    if rest_z @ scores >= 0:
        return 0
    categories = np.arange(int(scores.max()) + 1)
    bin_means, counts = tabulate_by_quantile_bin(rest_z, scores, len(categories), _REST_SCORE_BIN_COUNT)
    # An incorrect key is one of several distractors, so its slope is smaller in magnitude than `slope`.
    log_ratios = [
        _compute_slope_log_likelihood_ratio(bin_means, counts, -fraction * slope * categories)
        for fraction in (0.25, 0.5, 1)
    ]
    if must_fit_reversed and log_ratios[0] > log_ratios[1]:
        return 0
    if (negative_log_ratio := max(log_ratios)) > _MIN_NEGATIVE_SLOPE_LOG_RATIO:
        return negative_log_ratio - _compute_slope_log_likelihood_ratio(bin_means, counts, slope * categories)
    return 0


def _detect_by_marginal_likelihood(calibration: Calibration) -> list[MiskeyedItem]:
    """An adaptive test makes rest scores covary negatively with the items, so it needs the model."""
    sample, fit = get_consistent_fit(calibration)
    assert isinstance(fit, MmlFit)
    penalty = np.log(max(sample.item_model.item_count / 20, 1))
    item_indices = np.flatnonzero(sample.included_item_mask).tolist()
    miskeyed_items = []
    for index in np.flatnonzero(compute_posterior_mean_squares(fit)[1][0] > _MIN_CANDIDATE_INFIT_Z).tolist():
        sound, flat, *reversed_values = compute_slope_log_likelihoods(
            fit, index, np.array([1, 0, -0.25, -0.5, -1])
        )
        log_ratio = float(max(reversed_values) - sound)
        if (
            log_ratio > _MIN_REVERSAL_LOG_RATIO + penalty
            and max(reversed_values) - flat > _MIN_NEGATIVE_SLOPE_LOG_RATIO
        ):
            miskeyed_items.append(MiskeyedItem(item_indices[index], None, log_ratio))
    return sorted(miskeyed_items, key=lambda item: -item.log_likelihood_ratio)


@cache_per_calibration
def detect_miskeyed_items(calibration: Calibration, seed: int) -> list[MiskeyedItem]:
    """Return the miskeyed and unreversed items in descending order of log-likelihood ratio."""
    if calibration.responses.item_selection_evidence:
        return _detect_by_marginal_likelihood(calibration)
    subject_indices = sample_subject_indices(calibration, seed)
    rest_scores = RestScores(calibration.responses.scores[subject_indices])
    if not (rest_scores.has_common_factor() and (slope := _estimate_median_item_slope(rest_scores))):
        return []
    item_count = len(rest_scores.item_signs)
    # Multiplicity correction for tests of more than 20 items.
    penalty = np.log(max(item_count / 20, 1))
    if len(subject_indices) < _MISKEY_SMALL_SAMPLE_SIZE:
        penalty += _SMALL_SAMPLE_LOG_RATIO_PENALTY

    miskeyed_items = {}
    candidates_by_item = {}
    for item_index in range(item_count):
        if (item_sample := rest_scores.compute_for_item(item_index)) is None:
            continue
        subject_mask, rest_z = item_sample
        scores = rest_scores.scores[item_index, subject_mask]
        is_rating = is_rating_item(calibration, item_index)
        reversal_log_ratio = _compute_reversal_log_likelihood_ratio(scores, rest_z, slope, is_rating)
        if reversal_log_ratio > _MIN_REVERSAL_LOG_RATIO + penalty:
            miskeyed_items[item_index] = MiskeyedItem(item_index, None, reversal_log_ratio)
        options = get_response_options(calibration, item_index)
        selected_indices = options.selected_indices[subject_indices[subject_mask]]
        if candidates := _tabulate_key_candidates(options, selected_indices, rest_z):
            candidates_by_item[item_index] = candidates

    item_counts = [binned_counts for _, binned_counts in candidates_by_item.values()]
    item_log_ratios = compute_key_log_likelihood_ratios(item_counts, slope)
    for item_index, log_ratios in zip(candidates_by_item, item_log_ratios):
        candidate_indices, binned_counts = candidates_by_item[item_index]
        column_index = int(log_ratios[1:].argmax()) + 1
        log_ratio = float(log_ratios[column_index])
        # For an item already detected as reversed, any evidence for an alternative key suffices.
        critical_value = 0 if item_index in miskeyed_items else _MIN_ALTERNATIVE_KEY_LOG_RATIO + penalty
        if log_ratio > critical_value and _has_steeper_slope_than_key(binned_counts, column_index, slope):
            suggested_key_index = int(candidate_indices[column_index - 1])
            miskeyed_items[item_index] = MiskeyedItem(item_index, suggested_key_index, log_ratio)
    return sorted(miskeyed_items.values(), key=lambda item: -item.log_likelihood_ratio)
