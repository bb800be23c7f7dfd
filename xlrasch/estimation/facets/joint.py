"""Newton's method on the ratings. Each row is a response vector at the subject's measure less its facets'."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.responses import MISSING
from xlrasch.estimation.estimates import compute_log_odds, compute_starting_parameters, estimate_logit_scale
from xlrasch.estimation.facets.errors import build_disconnection_error, build_divergence_error
from xlrasch.estimation.facets.sample import FacetSample
from xlrasch.estimation.information_matrix import ItemInformationAccumulator, compute_cross_information
from xlrasch.estimation.newton import NewtonState, OptimizationResult, maximize_newton
from xlrasch.model.probabilities import compute_observed_probabilities

_MIN_CURVATURE = 1e-7  # the likelihood is this flat along a step only if no maximum is finite
_MIN_RELATIVE_EIGENVALUE = 1e-10
_RIDGE = 1e-12


@dataclass(frozen=True)
class FacetState(NewtonState):
    constrained_information: FloatArray  # of all parameters but the abilities, which are eliminated


def estimate_facets(sample: FacetSample, options: EstimationOptions) -> OptimizationResult[FacetState]:
    """Return converged estimates: the sample's parameters, then the included subjects' abilities."""
    evaluate_likelihood = partial(_evaluate_likelihood, sample)
    parameters = _compute_starting_values(sample)
    # The information has the rank of the design at any finite point.
    information = evaluate_likelihood(parameters).constrained_information
    eigenvalues = np.linalg.eigvalsh(information)
    if null_count := int((eigenvalues < _MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]).sum()):
        raise build_disconnection_error(sample, np.linalg.eigh(information)[1][:, :null_count])
    result = maximize_newton(evaluate_likelihood, parameters, options, _MIN_CURVATURE)
    if not result.converged and result.iteration_count == options.iterations:
        raise RaschError(
            f"The estimates have not converged after {format_count(options.iterations, 'iteration')}.",
            "Increase the option iterations.",
        )
    if not result.converged:
        raise build_divergence_error(sample, result.state.step)
    return result


def _compute_starting_values(sample: FacetSample) -> FloatArray:
    item_model, (subjects, elements) = sample.item_model, sample.indicators
    parameters = compute_starting_parameters(item_model, sample.category_counts)
    anchor_values = np.concatenate(
        [values[mask] for values, mask in zip(sample.anchor_values[1:], sample.element_masks[1:])]
    )
    observed_mask, (lowest, highest) = sample.scores != MISSING, item_model.category_bounds
    successes, failures = (
        subjects.T @ (each * observed_mask).sum(1)
        for each in (sample.scores - lowest, highest - sample.scores)
    )
    abilities = compute_log_odds(successes, failures) * estimate_logit_scale(item_model)
    severities = np.nan_to_num(anchor_values)
    abilities += parameters[: item_model.item_count].mean() + (elements @ severities).mean()
    return np.concatenate([parameters, severities, abilities])


def _evaluate_likelihood(sample: FacetSample, joint_parameters: FloatArray) -> FacetState:
    item_model, (subjects, elements), projection = sample.item_model, sample.indicators, sample.projection
    parameters, severities, abilities = np.split(
        joint_parameters, [item_model.parameter_count, len(projection)]
    )
    locations, eta = subjects @ abilities - elements @ severities, item_model.compute_eta(parameters)
    probabilities, log_normalizers = compute_observed_probabilities(locations, eta, sample.scores != MISSING)
    row_scores, category_mask = sample.scores.clip(0).sum(1), item_model.category_mask
    log_likelihood = (
        row_scores @ locations
        - sample.category_counts[category_mask] @ eta[category_mask]
        - log_normalizers.sum()
    )
    means, variances, item_cross = compute_cross_information(item_model, probabilities)
    residuals, row_information = row_scores - means.sum(1), variances.sum(1).clip(0)
    accumulator = ItemInformationAccumulator(item_model)
    expected_counts = accumulator.add_rows(probabilities, np.ones(len(locations)))
    item_gradient = item_model.project_gradient((expected_counts - sample.category_counts)[:, None])[0]
    gradient = np.concatenate([item_gradient, -(elements.T @ residuals)])

    # The Schur complement eliminates the abilities. The blocks of the facets stay sparse until then.
    weighted_elements = elements * row_information[:, None]
    subject_residuals, subject_information = subjects.T @ residuals, subjects.T @ row_information + _RIDGE
    subject_items, subject_elements = subjects.T @ item_cross, subjects.T @ weighted_elements
    scaled_items = subject_items / subject_information[:, None]
    item_block = accumulator.compute_matrix() - subject_items.T @ scaled_items
    mixed_block = elements.T @ item_cross - subject_elements.T @ scaled_items
    element_block = elements.T @ weighted_elements - subject_elements.T @ (
        subject_elements / subject_information[:, None]
    )
    information = np.block([[item_block, mixed_block.T], [mixed_block, element_block.toarray()]])
    ability_step = subject_residuals / subject_information
    reduced_gradient = gradient + np.concatenate(
        [subject_items.T @ ability_step, subject_elements.T @ ability_step]
    )
    constrained = projection @ information @ projection + (1 + _RIDGE) * np.eye(len(projection)) - projection
    step = projection @ np.linalg.solve(constrained, projection @ reduced_gradient)
    item_step, element_step = np.split(step, [len(parameters)])
    ability_step += (subject_items @ item_step + subject_elements @ element_step) / subject_information
    return FacetState(
        log_likelihood=float(log_likelihood),
        step=np.concatenate([step, ability_step]),
        squared_newton_decrement=float(gradient @ step + subject_residuals @ ability_step),
        squared_residual_sum=float(subject_residuals @ subject_residuals),
        constrained_information=constrained,
    )
