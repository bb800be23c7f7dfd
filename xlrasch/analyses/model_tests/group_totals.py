"""Tests of the item totals in score groups, with Monte Carlo p-values.

They are the statistic of Wright and Panchapakesan (1969), Q1 (van den Wollenberg, 1982) and T (Martin-Löf,
1973).
"""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.model_tests.result import GlobalTestResult, build_score_group_test_result
from xlrasch.analyses.model_tests.score_groups import ScoreGroups, build_indicator_matrix, build_score_groups
from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.estimation.calibrate import get_unanchored_jml_calibration
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.cml_fits import get_cml_fit
from xlrasch.inference.p_values import compute_chi_square_terms
from xlrasch.inference.parametric_bootstrap import generate_replicates
from xlrasch.model.conditional import compute_conditional_covariance
from xlrasch.model.probabilities import compute_moments

WRIGHT_PANCHAPAKESAN_TEST_NAME = "Wright-Panchapakesan"
Q1_TEST_NAME = "van den Wollenberg Q1"
MARTIN_LOEF_T_TEST_NAME = "Martin-Löf T"
_SCORE_GROUP_REPLICATE_COUNT = 199
_NORMAL_APPROXIMATION_REPLICATE_COUNT = 999
_MAX_SCORE_GROUP_TEST_THRESHOLDS = 1200
_MAX_SCORE_GROUP_BOOTSTRAP_SUBJECTS = 2000
_MAX_PATTERN_COVARIANCE_CELLS = 20_000_000


class ItemTotalResiduals(NamedTuple):
    """Observed minus expected item totals."""

    residuals: FloatArray  # (groups, 1 + replicates, items); index 0 is the observed data
    covariance: FloatArray  # (groups, items, items)


def _simulate_category_count_residuals(
    calibration: Calibration, seed: int, score_groups: ScoreGroups, covariances: FloatArray
) -> FloatArray:
    """Return simulated minus expected counts of scores >= 1, shape (groups, replicates, steps * items)."""
    sample = get_cml_fit(calibration)[0]
    (group_count, column_count, _) = covariances.shape
    pattern_count = len(np.unique(sample.strata.pattern_indices))
    if (
        len(score_groups.group_indices) > _MAX_SCORE_GROUP_BOOTSTRAP_SUBJECTS
        or pattern_count * column_count**2 > _MAX_PATTERN_COVARIANCE_CELLS
    ):
        # Use the normal approximation: the counts are large, and replicates would cover only a subsample.
        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        normal_draws = np.random.default_rng(seed).normal(
            size=(group_count, _NORMAL_APPROXIMATION_REPLICATE_COUNT, column_count)
        )
        return normal_draws * np.sqrt(np.maximum(eigenvalues, 0))[:, None] @ eigenvectors.mT
    indicator_matrix = build_indicator_matrix(score_groups.group_indices).astype(np.float32)
    categories = range(1, len(score_groups.expected_counts))
    counts = [
        np.concatenate(
            [indicator_matrix @ (batch == category).astype(np.float32) for category in categories], 2
        )
        for batch in generate_replicates(*get_cml_fit(calibration), seed, _SCORE_GROUP_REPLICATE_COUNT)[1]
    ]
    return (np.concatenate(counts) - np.hstack(list(score_groups.expected_counts[1:]))).transpose(1, 0, 2)


@cache_per_calibration
def _compute_item_total_residuals(calibration: Calibration, seed: int) -> ItemTotalResiduals:
    sample, fit = get_cml_fit(calibration)
    step_count, item_count = fit.eta[1:].shape
    if item_count < 3 or step_count * item_count > _MAX_SCORE_GROUP_TEST_THRESHOLDS:
        raise RaschError(
            f"The test requires at least 3 items and at most {_MAX_SCORE_GROUP_TEST_THRESHOLDS:,} "
            f"thresholds; there are {item_count:,} and {step_count * item_count:,}.",
            "Use another test.",
        )
    score_groups = build_score_groups(calibration)
    covariances = np.array(
        [
            compute_conditional_covariance(
                fit.eta,
                sample.observed_mask[stratum_mask],
                sample.raw_scores[stratum_mask],
                sample.frequency_weights[stratum_mask],
            )
            for stratum_mask in score_groups.stratum_weights > 0
        ]
    )
    count_residuals = _simulate_category_count_residuals(calibration, seed, score_groups, covariances)
    # The observed residuals are computed after fitting, so each replicate is refitted by one Newton step.
    basis_vectors = np.eye((step_count + 1) * item_count)[item_count:]
    unit_counts = basis_vectors.reshape(-1, step_count + 1, item_count).transpose(1, 0, 2)
    parameter_projection = sample.item_model.project_gradient(unit_counts)
    information = parameter_projection.T @ covariances.sum(0) @ parameter_projection
    inverse_information = _compute_covariance_pseudoinverse(information)
    eta_updates = count_residuals.sum(0) @ parameter_projection @ inverse_information @ parameter_projection.T
    total_projection = np.kron(np.arange(1.0, step_count + 1)[:, None], np.eye(item_count))
    cross_covariances = covariances @ total_projection
    simulated = count_residuals @ total_projection - eta_updates @ cross_covariances
    observed = (score_groups.observed_totals - score_groups.expected_totals)[:, None]
    return ItemTotalResiduals(
        np.concatenate([observed, simulated], 1), total_projection.T @ cross_covariances
    )


def _compute_covariance_pseudoinverse(covariance: FloatArray) -> FloatArray:
    return np.linalg.pinv(covariance, rtol=1e-9, hermitian=True)


def _sum_squared_standardized_residuals(residuals: FloatArray, variance: FloatArray) -> FloatArray:
    return compute_chi_square_terms(residuals, variance[:, None]).sum((0, 2))


def _build_item_total_test_result(
    test_name: str, statistics: FloatArray, residuals: FloatArray
) -> GlobalTestResult:
    group_count, _, item_count = residuals.shape
    return build_score_group_test_result(
        test_name, statistics, (group_count - 1) * (item_count - 1), group_count
    )


def run_wright_panchapakesan_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    residuals = _compute_item_total_residuals(calibration, options.seed).residuals
    score_groups = build_score_groups(calibration)
    sample = get_cml_fit(calibration)[0]
    jml_calibration = get_unanchored_jml_calibration(calibration)
    moments = compute_moments(
        jml_calibration.abilities[sample.included_stratum_mask],
        jml_calibration.eta[:, sample.included_item_mask],
    )
    mean, variance = (
        score_groups.stratum_weights @ (moment * sample.observed_mask) for moment in moments[:2]
    )
    # The bias of the JML estimates shifts the simulated and the observed residuals equally.
    jml_residuals = residuals + (score_groups.expected_totals - mean)[:, None]
    statistics = _sum_squared_standardized_residuals(jml_residuals, variance)
    return _build_item_total_test_result(WRIGHT_PANCHAPAKESAN_TEST_NAME, statistics, residuals)


def run_q1_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    residuals = _compute_item_total_residuals(calibration, options.seed).residuals
    variance = build_score_groups(calibration).variance
    statistics = (1 - 1 / residuals.shape[2]) * _sum_squared_standardized_residuals(residuals, variance)
    return _build_item_total_test_result(Q1_TEST_NAME, statistics, residuals)


def run_martin_loef_t_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    residuals, covariance = _compute_item_total_residuals(calibration, options.seed)
    statistics = (residuals @ _compute_covariance_pseudoinverse(covariance) * residuals).sum((0, 2))
    return _build_item_total_test_result(MARTIN_LOEF_T_TEST_NAME, statistics, residuals)
