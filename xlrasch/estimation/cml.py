"""Conditional maximum likelihood (CML) estimation (Andersen, 1972).

The raw score is sufficient for ability, so the likelihood conditional on it has only item parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, limit_blas_threads
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.estimation.estimates import (
    Estimates,
    compute_difficulty_standard_errors,
    compute_starting_parameters,
)
from xlrasch.estimation.information_matrix import ItemInformationAccumulator, compute_cross_information
from xlrasch.estimation.jml import estimate_jml
from xlrasch.estimation.newton import NewtonState, maximize_newton
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.sandwich import compute_weighted_covariance
from xlrasch.model.ability import ABILITY_ESTIMATORS
from xlrasch.model.conditional import (
    compute_conditional_covariance,
    compute_conditional_probabilities,
    iter_esf_batches,
)
from xlrasch.model.interaction import InteractionModel, iter_esf_batches_by_score
from xlrasch.model.item_model import ItemModel

# The iterations use the exact information matrix where the approximation is poor, and where it is cheap: with
# few steps in total, and either few items or complete data.
_MIN_ITEMS_FOR_APPROXIMATE_INFORMATION = 4
_MAX_ITEMS_FOR_EXACT_INFORMATION = 10
_MAX_STEPS_FOR_EXACT_INFORMATION = 150
_MIN_INFORMATION_EIGENVALUE = 1e-6
_INFORMATION_REUSE_DISTANCE = 0.02  # logits


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The input of the conditional likelihood. Counts and weights may be fractional."""

    item_model: ItemModel
    category_counts: FloatArray | IntArray  # (categories, items)
    observed_mask: BoolArray  # (rows, items)
    raw_scores: FloatArray  # (rows,)
    frequency_weights: FloatArray  # (rows,)
    # For an InteractionModel: the sum of item score * standardized raw score, for each item in `slope_mask`.
    slope_statistics: FloatArray | None = None

    @classmethod
    def from_sample(cls, sample: EstimationSample) -> SufficientStatistics:
        return cls(
            sample.item_model,
            sample.category_counts,
            sample.observed_mask,
            sample.raw_scores,
            sample.frequency_weights,
        )


@dataclass(frozen=True, eq=False)
class CmlFit:
    statistics: SufficientStatistics
    parameters: FloatArray
    log_likelihood: float
    iteration_count: int
    converged: bool
    approximate_information_matrix: FloatArray  # from the iterations; see `_ConditionalLikelihood`
    flat_penalty: FloatArray | float = 0.0  # part of both information matrices

    @property
    def difficulties(self) -> FloatArray:
        return self.parameters[: self.statistics.item_model.item_count]

    @cached_property
    def eta(self) -> FloatArray:
        return self.statistics.item_model.compute_eta(self.parameters)

    @cached_property
    def information_matrix(self) -> FloatArray:
        if isinstance(self.statistics.item_model, InteractionModel):
            return self.approximate_information_matrix  # always exact for this model
        return _compute_exact_information(self.statistics, self.eta) + self.flat_penalty

    @cached_property
    def covariance(self) -> FloatArray:
        """The covariance matrix of `parameters`: the constrained inverse of the exact information matrix."""
        with limit_blas_threads(len(self.parameters)):
            return self.statistics.item_model.solve_constrained(
                self.information_matrix, np.eye(len(self.parameters))
            )

    @cached_property
    def approximate_covariance(self) -> FloatArray:
        """`covariance` from the iterations' information matrix: exact for a small model, and cheap."""
        identity = np.eye(len(self.parameters))
        return self.statistics.item_model.solve_constrained(self.approximate_information_matrix, identity)


@dataclass(frozen=True)
class _CmlState(NewtonState):
    information_matrix: FloatArray


def maximize_conditional_likelihood(
    statistics: SufficientStatistics, options: EstimationOptions, initial_parameters: FloatArray | None = None
) -> CmlFit:
    """Return the CML fit. Raise RaschError if a parameter has no finite estimate."""
    item_model = statistics.item_model
    if initial_parameters is None:
        initial_parameters = compute_starting_parameters(item_model, statistics.category_counts)
    # Convergence is linear with an approximate information matrix, so it needs a smaller tolerance.
    options = replace(options, precision=options.precision / 4)
    try:
        with limit_blas_threads(item_model.parameter_count):
            flat_penalty = _find_flat_threshold_penalty(statistics, initial_parameters)
            likelihood = _ConditionalLikelihood(statistics, flat_penalty)
            result = maximize_newton(likelihood, initial_parameters, options, _MIN_INFORMATION_EIGENVALUE / 2)
            constrained = item_model.apply_identification_constraint(result.state.information_matrix)
            # Raises LinAlgError unless all eigenvalues exceed the minimum.
            np.linalg.cholesky(constrained - _MIN_INFORMATION_EIGENVALUE * np.eye(item_model.parameter_count))
    except np.linalg.LinAlgError:
        raise RaschError(
            "No finite conditional estimate: a category is too rare among subjects with equal raw scores to "
            "identify its threshold.",
            "Merge rare categories, add subjects, or use method=penalized.",
        ) from None
    return CmlFit(
        statistics,
        result.parameters,
        result.state.log_likelihood,
        result.iteration_count,
        result.converged,
        result.state.information_matrix,
        flat_penalty,
    )


def _has_skipped_categories(item_model: ItemModel) -> bool:
    min_categories, max_categories = item_model.category_bounds
    return bool((item_model.category_mask.sum(0) <= max_categories - min_categories).any())


def _find_flat_threshold_penalty(
    statistics: SufficientStatistics, parameters: FloatArray
) -> FloatArray | float:
    """Return the projection onto the threshold directions in which the likelihood is constant, or 0.

    On a short test scored 0, 2, 5, the raw score determines the number of 2s. Adding the projection to the
    information matrix holds those directions at their starting values.
    """
    item_model = statistics.item_model
    if (
        isinstance(item_model, InteractionModel)
        or item_model.category_mask[1:].size > _MAX_STEPS_FOR_EXACT_INFORMATION
        or not _has_skipped_categories(item_model)
    ):
        return 0.0
    information = _compute_exact_information(statistics, item_model.compute_eta(parameters))
    eigenvalues, eigenvectors = np.linalg.eigh(item_model.apply_identification_constraint(information))
    flat_directions = eigenvectors[:, eigenvalues < _MIN_INFORMATION_EIGENVALUE / 100]
    if np.abs(flat_directions[: item_model.item_count]).max(initial=0) > 1e-6:
        return 0.0  # a difficulty is not identified, which the caller reports
    return flat_directions @ flat_directions.T


def estimate_cml(sample: EstimationSample, options: EstimationOptions) -> Estimates:
    statistics = replace(
        SufficientStatistics.from_sample(sample),
        category_counts=sample.weighted_category_counts,
        frequency_weights=sample.weight_sums,
    )
    fit = maximize_conditional_likelihood(statistics, options)
    if np.any(fit.flat_penalty):
        # The thresholds that the conditional likelihood leaves open take their joint estimates.
        fit = maximize_conditional_likelihood(statistics, options, estimate_jml(sample, options).parameters)
    ability_estimator = ABILITY_ESTIMATORS[options.subject_estimator]
    abilities, ability_se = ability_estimator(fit.eta, sample.observed_mask, sample.raw_scores)
    covariance = fit.covariance
    if sample.subject_weights is not None:
        probabilities = compute_conditional_probabilities(fit.eta, sample.observed_mask, sample.raw_scores)[1]
        covariance = compute_weighted_covariance(sample, probabilities, covariance)
    item_information = fit.information_matrix.diagonal()[: sample.item_model.item_count]
    return Estimates(
        parameters=fit.parameters,
        difficulty_se=compute_difficulty_standard_errors(covariance, item_information),
        abilities=abilities,
        ability_se=ability_se,
        log_likelihood=fit.log_likelihood,
        iteration_count=fit.iteration_count,
        converged=fit.converged,
        ability_estimator=ability_estimator,
        covariance=covariance,
    )


def _compute_exact_information(statistics: SufficientStatistics, eta: FloatArray) -> FloatArray:
    covariance = compute_conditional_covariance(
        eta, statistics.observed_mask, statistics.raw_scores, statistics.frequency_weights
    )
    return statistics.item_model.project_covariance(covariance)


class _ConditionalLikelihood:
    """Evaluates the conditional log-likelihood and its Newton step.

    The information matrix dominates the cost and affects only the step, not the solution. Large models
    therefore approximate it, and reuse it while no parameter changes by over `_INFORMATION_REUSE_DISTANCE`.
    """

    def __init__(self, statistics: SufficientStatistics, flat_penalty: FloatArray | float = 0.0) -> None:
        item_model = statistics.item_model
        step_count = item_model.category_mask[1:].size
        self._statistics = statistics
        self._flat_penalty = flat_penalty
        self._is_exact = item_model.item_count < _MIN_ITEMS_FOR_APPROXIMATE_INFORMATION or (
            step_count <= _MAX_STEPS_FOR_EXACT_INFORMATION
            and (item_model.item_count <= _MAX_ITEMS_FOR_EXACT_INFORMATION or statistics.observed_mask.all())
        )
        self._cached_parameters: FloatArray = np.full(item_model.parameter_count, np.inf)
        self._cached_information: FloatArray = np.empty(0)

    def __call__(self, parameters: FloatArray) -> _CmlState:
        statistics = self._statistics
        item_model = statistics.item_model
        category_mask = item_model.category_mask
        eta = item_model.compute_eta(parameters)
        log_likelihood = -float(statistics.category_counts[category_mask] @ eta[category_mask])
        if isinstance(item_model, InteractionModel):
            return _evaluate_interaction_model(statistics, item_model, parameters, log_likelihood)
        needs_information = (
            self._is_exact or np.abs(parameters - self._cached_parameters).max() > _INFORMATION_REUSE_DISTANCE
        )
        expected_counts = np.zeros(eta.shape)
        approximation = _ApproximateInformation(item_model)
        exact_information: FloatArray | float = 0.0
        for row_indices, valid_mask, esf in iter_esf_batches(
            eta, statistics.observed_mask, statistics.raw_scores
        ):
            frequency_weights = statistics.frequency_weights[row_indices] * valid_mask
            log_likelihood -= np.vdot(frequency_weights, esf.log_esf)
            expected_counts += esf.compute_expected_counts(frequency_weights).sum(0)
            if self._is_exact:
                covariance = esf.sum_conditional_covariances(frequency_weights).sum(0)
                exact_information += item_model.project_covariance(covariance)
            elif needs_information:
                probabilities = esf.conditional_probabilities.reshape(len(eta), -1, item_model.item_count)
                approximation.add_rows(probabilities, frequency_weights.ravel())
        if needs_information:
            self._cached_parameters = parameters
            self._cached_information = exact_information + approximation.compute_matrix() + self._flat_penalty
        gradient = item_model.project_gradient((expected_counts - statistics.category_counts)[:, None])[0]
        return _build_cml_state(item_model, log_likelihood, gradient, self._cached_information)


class _ApproximateInformation:
    """Accumulates Hájek's (1964) approximation to the conditional covariance, applied to item scores.

    It is the covariance of independent items with the raw score partialled out.
    """

    def __init__(self, item_model: ItemModel) -> None:
        self._item_model = item_model
        self._item_information = ItemInformationAccumulator(item_model)
        self._raw_score_correction = np.zeros((item_model.parameter_count, item_model.parameter_count))

    def add_rows(self, probabilities: FloatArray, frequency_weights: FloatArray) -> None:
        _, variances, cross_information = compute_cross_information(self._item_model, probabilities)
        variance_sums = np.maximum(variances.sum(1), 1e-12)
        deflation_factors = np.maximum(1 - np.vecdot(variances, variances) / variance_sums**2, 0.5)
        inflated_weights = frequency_weights / deflation_factors
        self._item_information.add_rows(probabilities, inflated_weights)
        cross_information = cross_information * np.sqrt(inflated_weights / variance_sums)[:, None]
        self._raw_score_correction += cross_information.T @ cross_information

    def compute_matrix(self) -> FloatArray:
        return self._item_information.compute_matrix() - self._raw_score_correction


def _evaluate_interaction_model(
    statistics: SufficientStatistics,
    item_model: InteractionModel,
    parameters: FloatArray,
    log_likelihood: float,
) -> _CmlState:
    """Add the slope and ESF terms to the partial `log_likelihood`. Requires complete data."""
    assert statistics.slope_statistics is not None
    raw_scores = statistics.raw_scores
    frequency_weights = statistics.frequency_weights
    log_likelihood += float(statistics.slope_statistics @ parameters[item_model.slope_slice])
    expected_counts = np.empty((len(item_model.category_scores), len(raw_scores), item_model.item_count))
    information_matrix = np.zeros((item_model.parameter_count, item_model.parameter_count))
    eta = item_model.compute_eta_by_score(parameters, raw_scores)
    for chunk, esf in iter_esf_batches_by_score(eta, raw_scores):
        log_likelihood -= np.vdot(frequency_weights[chunk], esf.log_esf)
        expected_counts[:, chunk] = esf.conditional_probabilities[:, :, 0] * frequency_weights[chunk, None]
        covariances = esf.sum_conditional_covariances(frequency_weights[chunk, None])
        information_matrix += item_model.project_by_score(covariances, raw_scores[chunk])
    z_scores = item_model.standardize_raw_scores(raw_scores)
    expected_slope_statistics = item_model.category_scores @ (z_scores @ expected_counts)
    slope_gradient = statistics.slope_statistics - expected_slope_statistics[item_model.slope_mask]
    item_gradient = item_model.project_gradient(
        (expected_counts.sum(1) - statistics.category_counts)[:, None]
    )
    gradient = np.append(item_gradient, slope_gradient)
    return _build_cml_state(item_model, log_likelihood, gradient, information_matrix)


def _build_cml_state(
    item_model: ItemModel, log_likelihood: float, gradient: FloatArray, information_matrix: FloatArray
) -> _CmlState:
    step = item_model.solve_constrained(information_matrix, gradient)
    return _CmlState(
        log_likelihood=float(log_likelihood),
        step=step,
        squared_newton_decrement=float(gradient @ step),
        squared_residual_sum=0.0,
        information_matrix=information_matrix,
    )
