"""Classification at a cut score, with posterior probabilities and expected classification accuracy."""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.cut_scores.standard import resolve_standard
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, iter_row_chunks
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.model.ability import compute_score_bounds
from xlrasch.model.probabilities import compute_category_weights

_ABILITY_GRID_MARGIN = 5  # logits beyond the minimum and maximum ability
_MIN_ABILITY_GRID_POINTS = 100
_MAX_ABILITY_GRID_POINTS = 600
_MAX_PRIOR_SAMPLE_SIZE = 5_000  # subjects used to estimate the prior's mean and variance
_MAX_PRIOR_EM_ITERATIONS = 500
_PRIOR_EM_TOLERANCE = 1e-6
_MIN_LOG_DENSITY = -300
_MIN_CHUNK_ROW_COUNT = 1024


class CutScoreDecisions(NamedTuple):
    """One element per score stratum. The probability is NaN for strata without a measure."""

    meets_cut_mask: BoolArray
    probability_above_cut: FloatArray


class ClassificationAccuracy(NamedTuple):
    """Observed subject counts, and expected proportions of the measured subjects."""

    measured_count: int
    meets_cut_count: int
    true_above_proportion: float
    false_positive_proportion: float
    false_negative_proportion: float


@cache_per_calibration
def compute_cut_score_decisions(calibration: Calibration, options: AnalysisOptions) -> CutScoreDecisions:
    """Return the decisions, with posterior probabilities under an empirical Bayes normal prior.

    A measure and its standard error alone would ignore regression to the mean, and bias the accuracy.
    """
    standard = resolve_standard(calibration, options)
    cut_logits = standard.logits
    measured_indices = np.flatnonzero(np.isfinite(calibration.abilities))
    ability_grid = _build_ability_grid(calibration, cut_logits)
    log_prior = _estimate_normal_log_prior(calibration, options.seed, measured_indices, ability_grid)
    probabilities = np.full(len(calibration.abilities), np.nan)
    for chunk in iter_row_chunks(len(measured_indices), len(ability_grid), _MIN_CHUNK_ROW_COUNT):
        stratum_indices = measured_indices[chunk]
        log_likelihood = _compute_grid_log_likelihood(calibration, stratum_indices, ability_grid)
        posterior = _compute_max_normalized_exp(log_likelihood + log_prior)
        mass_above = posterior @ (ability_grid > cut_logits)
        mass_below = posterior @ (ability_grid < cut_logits)
        probabilities[stratum_indices] = mass_above / (mass_above + mass_below)
    return CutScoreDecisions(standard.is_met_by(calibration.abilities), probabilities)


def compute_classification_accuracy(
    calibration: Calibration, options: AnalysisOptions
) -> ClassificationAccuracy:
    decisions = compute_cut_score_decisions(calibration, options)
    measured_mask = np.isfinite(decisions.probability_above_cut)
    meets_cut_mask = decisions.meets_cut_mask[measured_mask]
    probability_above = decisions.probability_above_cut[measured_mask]
    subject_counts = calibration.strata.subject_counts[measured_mask]
    false_positives = (1 - probability_above) * meets_cut_mask
    false_negatives = probability_above * ~meets_cut_mask
    proportions = np.average([probability_above, false_positives, false_negatives], 1, subject_counts)
    return ClassificationAccuracy(
        int(subject_counts.sum()), int(subject_counts @ meets_cut_mask), *proportions
    )


def _build_ability_grid(calibration: Calibration, cut_logits: float) -> FloatArray:
    """Return the midpoints of equal intervals that cover the abilities, with `cut_logits` on a boundary."""
    minimum = np.nanmin(calibration.abilities) - _ABILITY_GRID_MARGIN
    maximum = np.nanmax(calibration.abilities) + _ABILITY_GRID_MARGIN
    min_step = (maximum - minimum) / _MAX_ABILITY_GRID_POINTS
    max_step = (maximum - minimum) / _MIN_ABILITY_GRID_POINTS
    step = np.clip(np.nanmin(calibration.ability_se) / 8, min_step, max_step)
    return np.arange(minimum + (cut_logits - minimum) % step + step / 2, maximum, step)


def _compute_grid_log_likelihood(
    calibration: Calibration, stratum_indices: IntArray, ability_grid: FloatArray
) -> FloatArray:
    """Return the included items' log-likelihood as (strata, abilities), up to a constant per stratum."""
    eta = calibration.eta[:, calibration.included_item_mask]
    subject_indices = calibration.strata.representative_indices[stratum_indices]
    scores = calibration.responses.scores[subject_indices][:, calibration.included_item_mask]
    observed_mask = scores >= 0
    raw_scores = np.clip(np.maximum(scores, 0).sum(1, dtype=float), *compute_score_bounds(eta, observed_mask))
    category_weights, log_scale = compute_category_weights(ability_grid, eta)
    log_normalizers = np.log(category_weights.sum(0)) + log_scale
    return np.outer(raw_scores, ability_grid) - observed_mask @ log_normalizers.T


def _compute_max_normalized_exp(log_values: FloatArray) -> FloatArray:
    """Return exp(`log_values`), scaled to a maximum of 1 along the last axis."""
    return np.exp(log_values - log_values.max(-1, keepdims=True))


def _estimate_normal_log_prior(
    calibration: Calibration, seed: int, stratum_indices: IntArray, ability_grid: FloatArray
) -> FloatArray:
    """Return the unnormalized log density on `ability_grid` of a normal ability distribution fitted by EM."""
    subject_counts = calibration.strata.subject_counts[stratum_indices]
    if len(stratum_indices) > _MAX_PRIOR_SAMPLE_SIZE:
        rng = np.random.default_rng(seed)
        proportions = subject_counts / subject_counts.sum()
        sampled_indices = rng.choice(stratum_indices, _MAX_PRIOR_SAMPLE_SIZE, p=proportions)
        stratum_indices, subject_counts = np.unique(sampled_indices, return_counts=True)
    log_likelihood = _compute_grid_log_likelihood(calibration, stratum_indices, ability_grid)
    # The floor avoids subnormal numbers, which slow the products several times.
    likelihood = np.exp(np.maximum(log_likelihood - log_likelihood.max(1, keepdims=True), _MIN_LOG_DENSITY))
    sample_size = subject_counts.sum()
    mean = np.average(calibration.abilities[stratum_indices], weights=subject_counts)
    variance = 4.0
    for _ in range(_MAX_PRIOR_EM_ITERATIONS):
        prior = np.exp(np.maximum(-((ability_grid - mean) ** 2) / (2 * variance), _MIN_LOG_DENSITY))
        expected_counts = prior * ((subject_counts / (likelihood @ prior)) @ likelihood)
        previous_estimates = np.array([mean, variance])
        mean = expected_counts @ ability_grid / sample_size
        # One pseudo-observation 1 logit from the mean keeps a small sample's variance from converging to 0.
        variance = (expected_counts @ (ability_grid - mean) ** 2 + 1) / (sample_size + 1)
        if np.abs(previous_estimates - np.array([mean, variance])).max() < _PRIOR_EM_TOLERANCE:
            break
    return -((ability_grid - mean) ** 2) / (2 * variance)
