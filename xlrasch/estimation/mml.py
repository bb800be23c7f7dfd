"""Marginal maximum likelihood (MML) estimation, by Newton's method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlrasch.core.arrays import (
    FloatArray,
    IntArray,
    compute_masked_sums,
    count_codes,
    iter_row_chunks,
    limit_blas_threads,
)
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.responses import MISSING, subset_responses
from xlrasch.data.score_strata import stratify_subjects
from xlrasch.estimation.anchoring import Anchors
from xlrasch.estimation.estimates import (
    Estimates,
    compute_difficulty_standard_errors,
    compute_log_odds,
    compute_starting_parameters,
    estimate_logit_scale,
)
from xlrasch.estimation.marginal_likelihood import MarginalData, MarginalLikelihood
from xlrasch.estimation.newton import maximize_newton
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.sandwich import compute_sandwich_covariance
from xlrasch.model.item_model import ItemModel
from xlrasch.model.latent_design import LatentDesign
from xlrasch.model.posterior import PosteriorMeanEstimator
from xlrasch.model.probabilities import compute_moments

_MIN_CURVATURE = 1e-5
_NEGLIGIBLE_STEP_LOGITS = 1e-5
_LOGISTIC_VARIANCE = 2.89  # of the normal distribution closest to the logistic
_MIN_UNPENALIZED_SUBJECTS = 30  # without an extreme score
_DIVERGENT_SD = 10  # logits


@dataclass(frozen=True, eq=False)
class MmlFit:
    data: MarginalData
    likelihood: MarginalLikelihood
    all_parameters: FloatArray  # see marginal_likelihood
    information_matrix: FloatArray  # with the identification constraint
    log_likelihood: float
    iteration_count: int
    converged: bool

    @property
    def parameters(self) -> FloatArray:
        """The parameters of the item model."""
        return self.likelihood.get_item_parameters(self.all_parameters)

    @property
    def difficulties(self) -> FloatArray:
        return self.parameters[: self.data.item_model.item_count]

    @cached_property
    def eta(self) -> FloatArray:
        return self.data.item_model.compute_eta(self.parameters)

    @property
    def coefficient_slice(self) -> slice:
        return slice(self.likelihood.item_parameter_count, self.likelihood.log_sd_start)

    @property
    def coefficients(self) -> FloatArray:
        return self.all_parameters[self.coefficient_slice]

    @property
    def coefficient_covariance(self) -> FloatArray:
        return self.full_covariance[self.coefficient_slice, self.coefficient_slice]

    @property
    def standard_deviations(self) -> FloatArray:
        return np.exp(self.all_parameters[self.likelihood.log_sd_start :])

    @property
    def covariance(self) -> FloatArray:
        """The covariance matrix of `parameters`."""
        if count := self.likelihood.item_parameter_count:
            return self.full_covariance[:count, :count]
        return np.zeros((len(self.parameters),) * 2)

    approximate_covariance = covariance

    @cached_property
    def full_covariance(self) -> FloatArray:
        likelihood, parameters, responses = self.likelihood, self.all_parameters, self.data.responses
        with limit_blas_threads(len(parameters)):
            projection = likelihood.project_onto_constraint(np.eye(len(parameters)))
            covariance = np.linalg.solve(self.information_matrix, projection)
            if responses.weights is None:
                return covariance
            gradients = likelihood.compute_expected_gradients(parameters)
            item_model = self.data.item_model if likelihood.has_free_items else None
            return compute_sandwich_covariance(
                item_model,
                responses.scores,
                responses.weights,
                likelihood.case_indices,
                gradients,
                covariance,
            )


def extract_marginal_data(
    sample: EstimationSample, fixed_parameters: FloatArray | None = None
) -> MarginalData:
    """Return every subject's responses to the included items, with `fixed_parameters` held if given."""
    item_model, responses = sample.item_model, sample.responses
    if fixed_parameters is not None:
        item_model = replace(item_model, fixed_values=fixed_parameters, component_indices=None)
    if not sample.included_item_mask.all():
        responses = subset_responses(responses, None, sample.included_item_mask)
    # The model lacks an end category that only excluded subjects used.
    if responses.category_counts[~item_model.category_mask].any():
        scores = np.where(
            responses.scores == MISSING, MISSING, responses.scores.clip(*item_model.category_bounds)
        )
        responses = replace(
            responses, scores=scores, category_counts=count_codes(scores, responses.max_score + 1)
        )
    return MarginalData(
        item_model,
        responses,
        sample.strata if responses is sample.responses else stratify_subjects(responses),
    )


def maximize_marginal_likelihood(
    data: MarginalData, design: LatentDesign, options: EstimationOptions
) -> MmlFit:
    """Raise RaschError if the estimates diverge."""
    likelihood = MarginalLikelihood(data, design)
    with limit_blas_threads(likelihood.item_parameter_count):
        try:
            result = maximize_newton(
                likelihood,
                _compute_starting_values(data, likelihood),
                options,
                _MIN_CURVATURE,
                _NEGLIGIBLE_STEP_LOGITS,
            )
        except np.linalg.LinAlgError:
            raise _build_divergence_error(design) from None
    fit = MmlFit(
        data,
        likelihood,
        result.parameters,
        result.state.information_matrix,
        result.state.log_likelihood,
        result.iteration_count,
        result.converged,
    )
    has_stopped_early = fit.iteration_count < options.iterations
    if not fit.converged and (has_stopped_early or fit.standard_deviations.max() > _DIVERGENT_SD):
        raise _build_divergence_error(design)
    return fit


def _build_divergence_error(design: LatentDesign) -> RaschError:
    if design.term_names:
        return RaschError(
            "The latent regression has no finite estimate: "
            "a covariate picks out only zero or perfect scores.",
            "Merge its rare levels, or remove it from covariates.",
        )
    return RaschError(
        "The distribution of ability has no finite estimate: "
        "the responses are nearly a perfect Guttman pattern.",
        "Add subjects or items, or use method=penalized.",
    )


def _compute_starting_values(data: MarginalData, likelihood: MarginalLikelihood) -> FloatArray:
    item_model, _, strata = data
    design = likelihood.design
    parameters = compute_starting_parameters(item_model, likelihood.category_counts)
    item_values = np.column_stack([*item_model.category_bounds, parameters[: item_model.item_count]])
    min_scores, max_scores, difficulty_sums = compute_masked_sums(strata.observed_mask, item_values).T
    log_odds = compute_log_odds(strata.raw_scores - min_scores, max_scores - strata.raw_scores)
    abilities = difficulty_sums / np.maximum(strata.response_counts, 1) + log_odds * estimate_logit_scale(
        item_model
    )
    if item_model.fixed_values is None and len(item_model.category_scores) == 2:
        # As in PROX, the spread of the abilities attenuates the items' log odds.
        variance = float(np.cov(abilities, fweights=strata.subject_counts, ddof=0))
        parameters *= np.sqrt(1 + min(variance, _LOGISTIC_VARIANCE) / _LOGISTIC_VARIANCE)
    ability_sums, subject_counts = (
        np.bincount(design.row_indices, values, len(design.matrix))
        for values in (abilities[strata.stratum_indices], None)
    )
    products = (design.matrix.T * subject_counts) @ design.matrix
    coefficients = np.linalg.lstsq(products, ability_sums @ design.matrix)[0]
    log_sds = np.zeros(len(design.prior_precisions) - len(coefficients))
    return np.concatenate([parameters[: likelihood.item_parameter_count], coefficients, log_sds])


def build_default_design(data: MarginalData, anchors: Anchors | None = None) -> LatentDesign:
    """Return one distribution, or one for each set of items that has its own origin.

    In a small sample, the SD alone can collapse to 0, and every EAP measure with it.
    """
    group_indices: IntArray = np.zeros(len(data.responses.scores), np.intp)
    if (component_indices := data.item_model.component_indices) is not None:
        group_indices = component_indices[(data.responses.scores != MISSING).argmax(1)]
    small_group_mask = count_subjects(data, group_indices)[1] < _MIN_UNPENALIZED_SUBJECTS
    return LatentDesign.from_groups(group_indices, small_group_mask, anchors.bank.cohort if anchors else None)


def count_subjects(data: MarginalData, group_indices: IntArray) -> tuple[IntArray, IntArray]:
    """Return each group's number of subjects with a response, and of those without an extreme score."""
    strata = data.strata
    min_scores, max_scores = compute_masked_sums(
        strata.observed_mask, np.transpose(data.item_model.category_bounds)
    ).T
    masks = strata.response_counts > 0, (strata.raw_scores > min_scores) & (strata.raw_scores < max_scores)
    counts, nonextreme_counts = (
        np.bincount(group_indices, mask[strata.stratum_indices]).astype(int) for mask in masks
    )
    return counts, nonextreme_counts


def estimate_mml(sample: EstimationSample, options: EstimationOptions) -> Estimates:
    """With covariates, `sample` has a stratum for each row of their design."""
    data = extract_marginal_data(sample)
    design = build_default_design(data, sample.anchors).add_covariates(sample.responses, options.covariates)
    fit = maximize_marginal_likelihood(data, design, options)
    subject_means = (design.matrix @ fit.coefficients)[design.row_indices]
    residual_sd = float(fit.standard_deviations.mean())
    stratum_means = subject_means[sample.strata.representative_indices[sample.included_stratum_mask]]
    abilities, ability_se = PosteriorMeanEstimator(stratum_means, residual_sd)(
        fit.eta, sample.observed_mask, sample.raw_scores
    )
    mean = float(np.average(subject_means, weights=sample.responses.weights))
    explained_variance = np.average((subject_means - mean) ** 2, weights=sample.responses.weights)
    return Estimates(
        parameters=fit.parameters,
        difficulty_se=compute_difficulty_standard_errors(
            fit.covariance, _compute_item_information(data.item_model, sample, fit.eta, abilities)
        ),
        abilities=abilities,
        ability_se=ability_se,
        log_likelihood=fit.log_likelihood,
        iteration_count=fit.iteration_count,
        converged=fit.converged,
        ability_estimator=PosteriorMeanEstimator(mean, float(np.sqrt(residual_sd**2 + explained_variance))),
        covariance=fit.covariance,
    )


def _compute_item_information(
    item_model: ItemModel, sample: EstimationSample, eta: FloatArray, abilities: FloatArray
) -> FloatArray:
    """Return each item's information at `abilities`, which only an anchor's standard error uses."""
    information = np.zeros(item_model.item_count)
    if item_model.fixed_values is not None:
        for chunk in iter_row_chunks(len(abilities), eta.size):
            variances = compute_moments(abilities[chunk], eta).variance
            information += sample.frequency_weights[chunk] @ (variances * sample.observed_mask[chunk])
    return information
