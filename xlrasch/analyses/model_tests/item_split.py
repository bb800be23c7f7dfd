"""The likelihood ratio test of unidimensionality across two item sets (Martin-Löf, 1973)."""

import numpy as np

from xlrasch.analyses.model_tests.result import GlobalTestResult
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, count_codes
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import find_label_index, subset_responses
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit
from xlrasch.inference.cml_fits import get_cml_fit, refit_cml
from xlrasch.inference.p_values import compute_monte_carlo_p_value
from xlrasch.inference.parametric_bootstrap import generate_replicates
from xlrasch.model.conditional import compute_conditional_covariance, compute_conditional_probabilities

ITEM_SPLIT_TEST_NAME = "Martin-Löf item split"
_ITEM_SPLIT_REPLICATE_COUNT = 199
_MIN_ITEM_SPLIT_COMPLETE_CASES = 20
_MAX_ITEM_SPLIT_PARAMETERS = 400


@cache_per_calibration
def run_item_split_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    """Return the test with a parametric bootstrap p-value.

    The second set starts at `options.item`, or if that is None, has the items with totals above the
    median.
    """
    sample, fit = get_cml_fit(calibration)
    responses = calibration.responses
    included_mask = sample.included_item_mask
    item_model = sample.item_model
    if item_model.parameter_count > _MAX_ITEM_SPLIT_PARAMETERS:
        raise RaschError(
            f"The model has {item_model.parameter_count:,} parameters; "
            f"the limit is {_MAX_ITEM_SPLIT_PARAMETERS}.",
            "Test a subset of the items.",
        )
    complete_mask = np.all(responses.scores[:, included_mask] >= 0, axis=1)
    _check_complete_case_count(complete_mask & sample.included_subject_mask)
    scores = responses.scores[complete_mask]
    if (item_label := options.item) is None:
        totals = scores.sum(0)
        second_mask = totals > np.median(totals[included_mask])
        note = "easier against harder items"
    else:
        second_mask = np.arange(len(included_mask)) >= find_label_index(responses.items, "item", item_label)
        note = f"the items before {truncate_text(item_label)} against the rest"
    set_masks = included_mask & ~second_mask, included_mask & second_mask
    if (min_item_count := min(mask.sum() for mask in set_masks)) < 2:
        raise RaschError(
            f"Each item set requires at least 2 items, and one has {min_item_count}.",
            "Set item= to the first item of the second set.",
        )
    joint_log_likelihood, *set_log_likelihoods = (
        refit_cml(subset_responses(responses, complete_mask, mask), sample.specification)[1].log_likelihood
        for mask in (included_mask, *set_masks)
    )
    first_scores, second_scores = (scores[:, mask].sum(1) for mask in set_masks)
    saturated_log_likelihood = _compute_saturated_log_likelihood(first_scores, second_scores)
    statistic = 2 * (saturated_log_likelihood + sum(set_log_likelihoods) - joint_log_likelihood)
    score_ranges = item_model.category_bounds[1] - item_model.category_bounds[0]
    included_second_mask = second_mask[included_mask]
    df = score_ranges[included_second_mask].sum() * score_ranges[~included_second_mask].sum() - 1
    # A threshold group that spans both sets has its thresholds estimated twice.
    first_indices, second_indices = (
        item_model.parameter_indices[:, mask[included_mask]] for mask in set_masks
    )
    df += np.count_nonzero(np.intersect1d(first_indices, second_indices) >= 0)
    p = _bootstrap_item_split_p_value(calibration, options.seed, fit, included_second_mask)
    return GlobalTestResult(ITEM_SPLIT_TEST_NAME, statistic, int(df), p, f"{note}; simulated p")


def _check_complete_case_count(complete_mask: BoolArray) -> None:
    if complete_mask.sum() < _MIN_ITEM_SPLIT_COMPLETE_CASES:
        raise RaschError(
            f"The test requires {_MIN_ITEM_SPLIT_COMPLETE_CASES} subjects with complete responses and a "
            f"non-extreme score; found {complete_mask.sum()}.",
            "Add subjects, or select items that all subjects answered.",
        )


def _compute_saturated_log_likelihood(first_scores: IntArray, second_scores: IntArray) -> float:
    """Return the saturated log-likelihood of the two raw scores, conditional on their sum."""
    from scipy.special import xlogy

    cell_counts = np.bincount(first_scores * (second_scores.max() + 1) + second_scores)
    total_counts = np.bincount(first_scores + second_scores)
    return float(xlogy(cell_counts, cell_counts).sum() - xlogy(total_counts, total_counts).sum())


def _bootstrap_item_split_p_value(
    calibration: Calibration, seed: int, fit: CmlFit, second_mask: BoolArray
) -> float:
    """Return the parametric bootstrap p-value. The table is sparse, so chi-square would rarely reject."""
    row_indices, batches = generate_replicates(*get_cml_fit(calibration), seed, _ITEM_SPLIT_REPLICATE_COUNT)
    observed = get_cml_fit(calibration)[0].extract_scores()[row_indices]
    complete_mask = np.all(observed >= 0, axis=1)
    _check_complete_case_count(complete_mask)
    data_sets = [
        observed[complete_mask],
        *(replicate[complete_mask] for batch in batches for replicate in batch),
    ]
    category_counts = np.stack([count_codes(scores, len(fit.eta)) for scores in data_sets], 1)
    first_scores, second_scores = (
        np.array([scores[:, item_mask].sum(1) for scores in data_sets])
        for item_mask in (~second_mask, second_mask)
    )
    log_ratios = (
        np.array([_compute_saturated_log_likelihood(*pair) for pair in zip(first_scores, second_scores)])
        + _compute_one_step_log_likelihood(fit, ~second_mask, first_scores, category_counts)
        + _compute_one_step_log_likelihood(fit, second_mask, second_scores, category_counts)
        - _compute_one_step_log_likelihood(
            fit, np.ones_like(second_mask), first_scores + second_scores, category_counts
        )
    )
    return float(compute_monte_carlo_p_value(log_ratios))


def _compute_one_step_log_likelihood(
    fit: CmlFit, item_mask: BoolArray, raw_scores: IntArray, category_counts: IntArray
) -> FloatArray:
    """Return each data set's log-likelihood on `item_mask` after one Newton step, approximating a refit.

    The log weights of the response patterns are omitted, because they cancel in the likelihood ratio.
    """
    item_model = fit.statistics.item_model
    score_counts = count_codes(raw_scores.T, int(raw_scores.max()) + 1)
    totals = np.flatnonzero(score_counts.any(1))
    frequency_weights = score_counts[totals].T.astype(float)
    observed_mask = np.tile(item_mask, (len(totals), 1))
    log_esf, probabilities = compute_conditional_probabilities(fit.eta, observed_mask, totals.astype(float))
    gradient = item_model.project_gradient(frequency_weights @ probabilities - category_counts * item_mask)
    information = item_model.project_covariance(
        compute_conditional_covariance(
            fit.eta, observed_mask, totals.astype(float), frequency_weights.mean(0)
        )
    )
    step = gradient @ np.linalg.pinv(information, 1e-9, hermitian=True)
    return np.vecdot(gradient, step) / 2 - frequency_weights @ log_esf
