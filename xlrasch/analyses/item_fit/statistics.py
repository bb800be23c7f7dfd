"""Infit and outfit conditional on the raw score, with familywise critical values by parametric bootstrap."""

from dataclasses import dataclass

import numpy as np

from xlrasch.analyses.common.residuals import apply_wilson_hilferty
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan, iter_row_chunks
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit
from xlrasch.estimation.mml import MmlFit
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.common_scale import get_diagnostic_fit
from xlrasch.inference.p_values import compute_upper_critical_z
from xlrasch.inference.parametric_bootstrap import compute_familywise_critical_value, generate_replicates
from xlrasch.inference.posterior_residuals import compute_posterior_mean_squares
from xlrasch.model.conditional import compute_conditional_probabilities
from xlrasch.model.probabilities import compute_expectation

_ITEM_FIT_REPLICATE_COUNT = 199
# Familywise Type I error rates for high infit, high outfit and low infit.
_ITEM_FIT_SIGNIFICANCE_LEVELS = (0.015, 0.01, 0.01)
# Small samples produce ties with the critical value, which rounding error must not make significant.
_CRITICAL_VALUE_TOLERANCE = 1e-4
# Effect-size limits: with thousands of subjects, a negligible departure is statistically significant.
_MIN_UNDERFIT_MEAN_SQUARES = np.array([[1.05], [1.2]])  # infit, outfit
_MAX_OVERFIT_MEAN_SQUARE = 0.85
# Responses with conditional variance <= _MIN_CONDITIONAL_VARIANCE get weight 0 in infit and outfit.
_MIN_CONDITIONAL_VARIANCE = 1e-7
# z is NaN if parameter estimation leaves no more than this fraction of a statistic's variance.
_MIN_RESIDUAL_VARIANCE_FRACTION = 0.02
_MIN_CHUNK_STRATUM_COUNT = 4000
_MIN_CHUNK_SUBJECT_COUNT = 2000


@dataclass(frozen=True, eq=False)
class ConditionalItemFit:
    """`mean_squares` and `z` are (2, included items). Row 0 is infit and row 1 is outfit."""

    item_indices: IntArray  # of the included items, among all items
    mean_squares: FloatArray
    z: FloatArray
    upper_critical_values: FloatArray  # of infit z and outfit z
    lower_critical_value: float  # of infit z

    @property
    def underfit_mask(self) -> BoolArray:
        significant_mask = self.z > self.upper_critical_values[:, None]
        return np.any(significant_mask & (self.mean_squares >= _MIN_UNDERFIT_MEAN_SQUARES), axis=0)

    @property
    def overfit_mask(self) -> BoolArray:
        significant_mask = self.z[0] < self.lower_critical_value
        return significant_mask & (self.mean_squares[0] <= _MAX_OVERFIT_MEAN_SQUARE) & ~self.underfit_mask


class _MeanSquareCalculator:
    """Computes conditional mean squares for any responses of the subjects in `stratum_indices`.

    The effect of re-estimating the item parameters from those responses is approximated by subtracting each
    statistic's regression on the category counts.
    """

    def __init__(self, fit: CmlFit, stratum_indices: IntArray) -> None:
        statistics = fit.statistics
        self._item_model = item_model = statistics.item_model
        item_count = item_model.item_count
        category_scores = item_model.category_scores[:, None, None]
        unique_stratum_indices, self._stratum_indices, subject_counts = np.unique(
            stratum_indices, return_inverse=True, return_counts=True
        )
        stratum_count = len(unique_stratum_indices)
        self._conditional_means = np.empty((stratum_count, item_count), np.float32)
        self._conditional_precisions = np.empty((stratum_count, item_count), np.float32)
        self._expected_counts = np.zeros(fit.eta.shape)
        # Axis 0 is (infit, outfit). The covariances are between the numerators and the category counts.
        self._denominators, variances = np.zeros((2, 2, item_count))
        within_item_covariances = np.zeros((2, *fit.eta.shape))
        covariances = np.zeros((2, len(category_scores), item_count, item_count))
        for chunk in iter_row_chunks(stratum_count, fit.eta.size, _MIN_CHUNK_STRATUM_COUNT):
            frequencies = subject_counts[chunk].astype(float)
            row_indices = unique_stratum_indices[chunk]
            probabilities = compute_conditional_probabilities(
                fit.eta, statistics.observed_mask[row_indices], statistics.raw_scores[row_indices]
            )[1]
            mean = compute_expectation(probabilities)
            deviations = category_scores - mean
            weighted_deviations = probabilities * deviations
            variance = (weighted_deviations * deviations).sum(0)
            informative_mask = variance > _MIN_CONDITIONAL_VARIANCE
            precision = informative_mask / np.maximum(variance, _MIN_CONDITIONAL_VARIANCE)
            self._conditional_means[chunk] = mean
            self._conditional_precisions[chunk] = precision
            self._expected_counts += frequencies @ probabilities
            rest_variance = np.maximum(variance.sum(1, keepdims=True) - variance, _MIN_CONDITIONAL_VARIANCE)
            for statistic_index, weights in enumerate((informative_mask, precision)):
                centered_terms = weights * (deviations**2 - variance)
                self._denominators[statistic_index] += frequencies @ (weights * variance)
                variances[statistic_index] += frequencies @ (probabilities * centered_terms**2).sum(0)
                within_item_covariances[statistic_index] += frequencies @ (probabilities * centered_terms)
                # Hajek's (1964) approximation: given the raw score, the other items offset this item's
                # deviation in proportion to their variances.
                slopes = (weighted_deviations * centered_terms).sum(0) / rest_variance
                covariances[statistic_index] -= (slopes * frequencies[:, None]).T @ weighted_deviations
        item_indices = np.arange(item_count)
        covariances[:, :, item_indices, item_indices] = within_item_covariances
        parameter_covariances = np.vstack([item_model.project_gradient(matrix) for matrix in covariances])
        calibration_size = statistics.frequency_weights.sum()
        information = fit.approximate_information_matrix * subject_counts.sum() / calibration_size
        self._regression_coefficients = item_model.solve_constrained(information, parameter_covariances.T)
        explained_variances = np.vecdot(parameter_covariances, self._regression_coefficients.T).reshape(2, -1)
        residual_variances = variances - explained_variances
        valid_mask = residual_variances > _MIN_RESIDUAL_VARIANCE_FRACTION * variances
        self._mean_square_variances = divide_or_nan(
            np.where(valid_mask, residual_variances, np.nan), self._denominators**2
        )

    def compute_mean_squares(self, scores: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return mean squares and z as (replicates, 2, items). `scores` is (replicates, subjects, items)."""
        replicate_count, subject_count, item_count = scores.shape
        numerators = np.zeros((replicate_count, 2, item_count))
        category_counts = np.zeros((len(self._expected_counts), replicate_count, item_count))
        for chunk in iter_row_chunks(subject_count, item_count, _MIN_CHUNK_SUBJECT_COUNT):
            stratum_indices, chunk_scores = self._stratum_indices[chunk], scores[:, chunk]
            squared_residuals = (chunk_scores - self._conditional_means[stratum_indices]) ** 2
            precision = self._conditional_precisions[stratum_indices]
            for statistic_index, weights in enumerate((np.sign(precision), precision)):
                numerators[:, statistic_index] += np.einsum("sni,ni->si", squared_residuals, weights)
            for category in range(1, len(category_counts)):
                category_counts[category] += (chunk_scores == category).sum(1, dtype=np.int32)
        gradients = self._item_model.project_gradient(category_counts - self._expected_counts[:, None])
        corrections = (gradients @ self._regression_coefficients).reshape(numerators.shape)
        mean_squares = divide_or_nan(numerators - corrections, self._denominators)
        return mean_squares, apply_wilson_hilferty(mean_squares, self._mean_square_variances)


@cache_per_calibration
def compute_conditional_item_fit(calibration: Calibration, seed: int) -> ConditionalItemFit:
    sample, fit = get_diagnostic_fit(calibration)
    if isinstance(fit, MmlFit):
        return _compute_marginal_item_fit(sample, fit)
    calculator = _MeanSquareCalculator(fit, sample.stratum_indices)
    (mean_squares,), (z,) = calculator.compute_mean_squares(sample.extract_scores()[None])
    subject_indices, batches = generate_replicates(sample, fit, seed, _ITEM_FIT_REPLICATE_COUNT)
    # The replicates of a large sample contain only a subsample of the subjects.
    if len(subject_indices) != len(sample.stratum_indices):
        calculator = _MeanSquareCalculator(fit, sample.stratum_indices[subject_indices])
    null_z = np.nan_to_num(np.concatenate([calculator.compute_mean_squares(batch)[1] for batch in batches]))
    null_maxima = (null_z[:, 0].max(1), null_z[:, 1].max(1), -null_z[:, 0].min(1))
    high_infit_limit, high_outfit_limit, low_infit_limit = (
        compute_familywise_critical_value(maxima, significance_level) + _CRITICAL_VALUE_TOLERANCE
        for maxima, significance_level in zip(null_maxima, _ITEM_FIT_SIGNIFICANCE_LEVELS)
    )
    return ConditionalItemFit(
        item_indices=np.flatnonzero(sample.included_item_mask),
        mean_squares=mean_squares,
        z=z,
        upper_critical_values=np.array([high_infit_limit, high_outfit_limit]),
        lower_critical_value=-low_infit_limit,
    )


def _compute_marginal_item_fit(sample: EstimationSample, fit: MmlFit) -> ConditionalItemFit:
    """The rule that selected the items is unknown and cannot be simulated, so the limits are Bonferroni's."""
    mean_squares, z = compute_posterior_mean_squares(fit)
    item_count = sample.item_model.item_count
    *upper_limits, lower_limit = (
        compute_upper_critical_z(level / item_count) for level in _ITEM_FIT_SIGNIFICANCE_LEVELS
    )
    item_indices = np.flatnonzero(sample.included_item_mask)
    return ConditionalItemFit(item_indices, mean_squares, z, np.array(upper_limits), -lower_limit)
