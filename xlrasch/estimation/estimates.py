"""The result type of the estimation methods, and the starting values of the iterative ones."""

from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, compute_masked_sums
from xlrasch.estimation.sample import EstimationSample
from xlrasch.model.ability import AbilityEstimator, estimate_mle
from xlrasch.model.item_model import ItemModel


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates for the included strata and items of a sample."""

    parameters: FloatArray
    difficulty_se: FloatArray
    abilities: FloatArray
    ability_se: FloatArray
    log_likelihood: float
    iteration_count: int
    converged: bool
    ability_estimator: AbilityEstimator = estimate_mle
    difficulty_estimator: AbilityEstimator = estimate_mle
    covariance: FloatArray | None = None  # of `parameters`, from the consistent estimators


def count_subject_successes(sample: EstimationSample) -> tuple[FloatArray, FloatArray]:
    """Return each included stratum's success and failure counts: score - minimum and maximum - score."""
    category_bounds = np.column_stack(sample.item_model.category_bounds)
    min_scores, max_scores = compute_masked_sums(sample.observed_mask, category_bounds).T
    return sample.raw_scores - min_scores, max_scores - sample.raw_scores


def count_item_successes(
    item_model: ItemModel, category_counts: IntArray | FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each item's success and failure counts: total - minimum and maximum - total."""
    min_categories, max_categories = item_model.category_bounds
    item_totals = item_model.category_scores @ category_counts
    response_counts = category_counts.sum(0)
    return item_totals - min_categories * response_counts, max_categories * response_counts - item_totals


def compute_standard_errors(information: FloatArray) -> FloatArray:
    """Return information ** -0.5, or NaN where it is 0, as for an anchor with only extreme subjects."""
    return 1 / np.sqrt(np.where(information > 0, information, np.nan))


def compute_difficulty_standard_errors(covariance: FloatArray, item_information: FloatArray) -> FloatArray:
    """An anchor has variance 0, so its standard error is computed from its own information."""
    variances = covariance.diagonal()[: len(item_information)]
    return np.where(variances > 1e-20, np.sqrt(np.abs(variances)), compute_standard_errors(item_information))


def compute_log_odds(success_counts: FloatArray, failure_counts: FloatArray) -> FloatArray:
    return np.log(np.maximum(success_counts, 0.3) / np.maximum(failure_counts, 0.3))


def estimate_logit_scale(item_model: ItemModel) -> float:
    """Return the approximate change in measure per logit of the proportion score; 1 if dichotomous."""
    min_categories, max_categories = item_model.category_bounds
    return 3 / (float((max_categories - min_categories).mean()) + 2)


def compute_starting_parameters(item_model: ItemModel, category_counts: IntArray | FloatArray) -> FloatArray:
    """Return starting values, from the marginal counts, that satisfy the identification constraint."""
    success_counts, failure_counts = count_item_successes(item_model, category_counts)
    difficulties = compute_log_odds(failure_counts, success_counts) * estimate_logit_scale(item_model)
    # The cumulative thresholds are the negative log counts, detrended to be 0 at both end categories.
    negative_log_counts = -np.log(item_model.threshold_groups.pool(category_counts) + 0.5)
    min_categories, max_categories = item_model.category_bounds
    item_indices = np.arange(item_model.item_count)
    fractions = (item_model.category_scores[:, None] - min_categories) / (max_categories - min_categories)
    cumulative_thresholds = (
        negative_log_counts
        - negative_log_counts[min_categories, item_indices] * (1 - fractions)
        - negative_log_counts[max_categories, item_indices] * fractions
    )
    parameters = item_model.pack_parameters(difficulties, cumulative_thresholds)
    fixed_values = item_model.fixed_values
    if fixed_values is None:
        return item_model.project_onto_constraint(parameters)
    parameters[: item_model.item_count] += np.nanmean((fixed_values - parameters)[: item_model.item_count])
    return np.where(np.isnan(fixed_values), parameters, fixed_values)
