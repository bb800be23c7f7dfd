"""Joint maximum likelihood (JML) estimation, or UCON (Wright and Panchapakesan, 1969).

Each iteration is a full Newton step, with the abilities eliminated through the Schur complement.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xlrasch.core.arrays import FloatArray, compute_masked_sums, iter_row_chunks
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.estimation.estimates import (
    Estimates,
    compute_difficulty_standard_errors,
    compute_log_odds,
    compute_standard_errors,
    compute_starting_parameters,
    count_subject_successes,
    estimate_logit_scale,
)
from xlrasch.estimation.information_matrix import ItemInformationAccumulator, compute_cross_information
from xlrasch.estimation.newton import NewtonState, maximize_newton
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.sandwich import compute_weighted_covariance
from xlrasch.model.ability import PRIOR_PRECISION, estimate_map
from xlrasch.model.probabilities import compute_observed_probabilities


@dataclass(frozen=True)
class _JmlState(NewtonState):
    stratum_information: FloatArray
    item_information: FloatArray
    profile_information: FloatArray  # of the item parameters, with the abilities eliminated


def estimate_jml(
    sample: EstimationSample, options: EstimationOptions, prior_precision: float = 0.0
) -> Estimates:
    item_model = sample.item_model
    parameters = compute_starting_parameters(item_model, sample.weighted_category_counts)
    difficulties = parameters[: item_model.item_count]
    difficulty_sums, response_counts = compute_masked_sums(
        sample.observed_mask, np.c_[difficulties, np.ones(item_model.item_count)]
    ).T
    log_odds = compute_log_odds(*count_subject_successes(sample))
    abilities = difficulty_sums / response_counts + log_odds * estimate_logit_scale(item_model)
    evaluate_likelihood = partial(_evaluate_joint_likelihood, sample, prior_precision)
    result = maximize_newton(evaluate_likelihood, np.concatenate([parameters, abilities]), options)
    parameters, abilities = np.split(result.parameters, [item_model.parameter_count])
    difficulty_se = compute_standard_errors(result.state.item_information)
    if sample.subject_weights is not None:
        probabilities = compute_observed_probabilities(
            abilities, item_model.compute_eta(parameters), sample.observed_mask
        )[0]
        model_covariance = item_model.solve_constrained(
            result.state.profile_information, np.eye(len(parameters))
        )
        covariance = compute_weighted_covariance(sample, probabilities, model_covariance)
        difficulty_se = compute_difficulty_standard_errors(covariance, result.state.item_information)
    return Estimates(
        parameters=parameters,
        difficulty_se=difficulty_se,
        abilities=abilities,
        ability_se=1 / np.sqrt(result.state.stratum_information),
        log_likelihood=result.state.log_likelihood,
        iteration_count=result.iteration_count,
        converged=result.converged,
    )


def estimate_penalized_jml(sample: EstimationSample, options: EstimationOptions) -> Estimates:
    """Return JML estimates with a weak ridge penalty, which makes all of them finite."""
    estimates = estimate_jml(sample, options, PRIOR_PRECISION)
    log_likelihood = compute_joint_log_likelihood(sample, estimates.parameters, estimates.abilities)
    return replace(estimates, log_likelihood=log_likelihood, ability_estimator=estimate_map)


def compute_joint_log_likelihood(
    sample: EstimationSample, parameters: FloatArray, abilities: FloatArray
) -> float:
    """Return the unpenalized joint log-likelihood at any parameter values."""
    # The evaluation also solves for a Newton step, so it needs the penalty to keep that system nonsingular.
    state = _evaluate_joint_likelihood(sample, PRIOR_PRECISION, np.concatenate([parameters, abilities]))
    squared_norm = float(sample.weight_sums @ abilities**2 + parameters @ parameters)
    return state.log_likelihood + PRIOR_PRECISION / 2 * squared_norm


def _evaluate_joint_likelihood(
    sample: EstimationSample, prior_precision: float, joint_parameters: FloatArray
) -> _JmlState:
    """Evaluate at `joint_parameters`: the item parameters, then one ability per included stratum."""
    item_model = sample.item_model
    weight_sums = sample.weight_sums
    stratum_count = len(weight_sums)
    parameters = joint_parameters[: item_model.parameter_count]
    abilities = joint_parameters[item_model.parameter_count :]
    eta = item_model.compute_eta(parameters)
    log_likelihood = (
        weight_sums @ (sample.raw_scores * abilities)
        - sample.weighted_category_counts[item_model.category_mask] @ eta[item_model.category_mask]
    )
    log_likelihood -= prior_precision / 2 * (weight_sums @ abilities**2 + parameters @ parameters)
    expected_counts = np.zeros(eta.shape)
    accumulator = ItemInformationAccumulator(item_model)
    ones = np.ones(item_model.item_count)
    residuals = sample.raw_scores - prior_precision * abilities
    stratum_information = np.full(stratum_count, prior_precision + 1e-12)
    cross_information = np.empty((stratum_count, item_model.parameter_count))
    for chunk in iter_row_chunks(stratum_count, eta.size):
        probabilities, log_normalizers = compute_observed_probabilities(
            abilities[chunk], eta, sample.observed_mask[chunk]
        )
        log_likelihood -= weight_sums[chunk] @ log_normalizers
        means, variances, cross_information[chunk] = compute_cross_information(item_model, probabilities)
        residuals[chunk] -= means @ ones
        stratum_information[chunk] += np.maximum(variances @ ones, 0)
        expected_counts += accumulator.add_rows(probabilities, weight_sums[chunk])
    item_information_matrix = accumulator.compute_matrix() + prior_precision * np.eye(len(parameters))
    gradient = item_model.project_gradient((expected_counts - sample.weighted_category_counts)[:, None])[0]
    gradient = gradient - prior_precision * parameters

    row_scales = np.sqrt(weight_sums / stratum_information)
    cross_information *= row_scales[:, None]
    schur_complement = item_information_matrix - cross_information.T @ cross_information
    reduced_gradient = gradient + (residuals * row_scales) @ cross_information
    item_step = item_model.solve_constrained(schur_complement, reduced_gradient)
    ability_step = (residuals + cross_information @ item_step / row_scales) / stratum_information
    return _JmlState(
        log_likelihood=float(log_likelihood),
        step=np.concatenate([item_step, ability_step]),
        squared_newton_decrement=float(gradient @ item_step + (weight_sums * residuals) @ ability_step),
        squared_residual_sum=float(weight_sums @ residuals**2),
        stratum_information=stratum_information,
        item_information=item_information_matrix.diagonal()[: item_model.item_count].copy(),
        profile_information=schur_complement,
    )
