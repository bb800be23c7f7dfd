"""Separation reliability of measures (Wright and Masters, 1982), and coefficient alpha (Cronbach, 1951)."""

from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import FloatArray, divide_or_nan, iter_row_chunks
from xlrasch.data.responses import MISSING, Responses
from xlrasch.estimation.calibration import Calibration

_MIN_CHUNK_ROW_COUNT = 1024


@dataclass(frozen=True)
class SeparationStatistics:
    mean: float
    standard_deviation: float  # population SD, as in Winsteps
    reliability: float
    separation: float

    @property
    def strata(self) -> float:
        return (4 * self.separation + 1) / 3


def compute_separation_statistics(
    measures: FloatArray,
    standard_errors: FloatArray,
    are_posterior_means: bool = False,
    weights: FloatArray | None = None,
) -> SeparationStatistics:
    """Error adds to the variance of other measures, but is already absent from that of posterior means."""
    mean = float(np.average(measures, weights=weights))
    observed_variance = float(np.average((measures - mean) ** 2, weights=weights))
    error_variance = float(np.average(standard_errors**2, weights=weights))
    true_variance = observed_variance if are_posterior_means else max(observed_variance - error_variance, 0)
    return SeparationStatistics(
        mean=mean,
        standard_deviation=observed_variance**0.5,
        reliability=true_variance / (true_variance + error_variance),
        separation=(true_variance / error_variance) ** 0.5,
    )


def compute_subject_reliability(calibration: Calibration) -> float:
    stratum_indices = calibration.strata.stratum_indices[calibration.sample.included_subject_mask]
    return compute_separation_statistics(
        calibration.abilities[stratum_indices],
        calibration.ability_se[stratum_indices],
        calibration.has_posterior_measures,
        calibration.sample.subject_weights,
    ).reliability


def compute_targeting(calibration: Calibration) -> float:
    """Return the mean ability less the mean difficulty, in logits."""
    sample = calibration.sample
    mean_ability = np.average(calibration.abilities[sample.included_stratum_mask], weights=sample.weight_sums)
    return float(mean_ability - calibration.difficulties[sample.included_item_mask].mean())


def compute_misfit_inflated_standard_errors(standard_errors: FloatArray, infit: FloatArray) -> FloatArray:
    """Return `standard_errors` multiplied by sqrt(infit) where infit > 1. Winsteps calls these "real"."""
    return standard_errors * np.sqrt(np.fmax(infit, 1))


def compute_item_covariances(responses: Responses) -> FloatArray:
    """Return the item covariance matrix under pairwise deletion. NaN for pairs with fewer than 2 subjects."""
    scores = responses.scores
    subject_count, item_count = scores.shape
    pair_counts, score_sums, product_sums = np.zeros((3, item_count, item_count))
    for chunk in iter_row_chunks(subject_count, item_count, _MIN_CHUNK_ROW_COUNT):
        # Sums of small integers are exact in single precision.
        indicators = (scores[chunk] != MISSING).astype(np.float32)
        observed_scores = scores[chunk] * indicators
        pair_counts += indicators.T @ indicators
        score_sums += observed_scores.T @ indicators
        product_sums += observed_scores.T @ observed_scores
    centered_product_sums = product_sums - divide_or_nan(score_sums * score_sums.T, pair_counts)
    return divide_or_nan(centered_product_sums, pair_counts - 1)


def compute_cronbach_alpha(responses: Responses) -> float:
    """Return alpha from the mean item variance and covariance. On complete 0/1 data it equals KR-20."""
    if responses.item_selection_evidence:  # the items' covariances reflect the selection rule
        return np.nan
    covariance_matrix = compute_item_covariances(responses.unsplit)
    valid_mask = ~np.isnan(covariance_matrix)
    variances = covariance_matrix.diagonal()[valid_mask.diagonal()]
    covariances = covariance_matrix[valid_mask & ~np.eye(len(valid_mask), dtype=bool)]
    if not len(covariances):
        return np.nan
    item_count, mean_covariance = len(variances), covariances.mean()
    denominator = variances.mean() + (item_count - 1) * mean_covariance
    return float(item_count * mean_covariance / denominator) if denominator > 1e-12 else np.nan
