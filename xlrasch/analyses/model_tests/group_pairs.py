"""Q2 (van den Wollenberg, 1982): 2 x 2 tables of item pairs in the low and the high score group."""

import numpy as np

from xlrasch.analyses.common.quantile_bins import assign_quantile_bins
from xlrasch.analyses.model_tests.result import GlobalTestResult, build_score_group_test_result
from xlrasch.analyses.model_tests.score_groups import build_score_groups
from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import subset_responses
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.cml_fits import get_cml_fit, refit_cml
from xlrasch.inference.fixed_margin_sampling import (
    MAX_FIXED_MARGIN_CELLS,
    MAX_FIXED_MARGIN_ITEMS,
    sample_fixed_margin_matrices,
)
from xlrasch.inference.p_values import compute_chi_square_terms
from xlrasch.model.conditional import compute_conditional_covariance, compute_conditional_probabilities

Q2_TEST_NAME = "van den Wollenberg Q2"
_Q2_CHAIN_COUNT = 99
_Q2_MCMC_ITERATIONS = 5
_MIN_Q2_ITEMS = 4


def _build_pair_contingency_tables(
    joint_counts: FloatArray, success_counts: FloatArray, pairwise_counts: FloatArray
) -> FloatArray:
    """Return the four cells of each item pair's table, concatenated on the last axis.

    Among the subjects who answered items i and j, element [i, j] of the arguments counts those who scored
    1 on both, those who scored 1 on i, and all of them.
    """
    first_indices, second_indices = np.triu_indices(len(pairwise_counts), 1)
    both_counts = joint_counts[..., first_indices, second_indices]
    first_counts = success_counts[..., first_indices, second_indices]
    second_counts = success_counts[..., second_indices, first_indices]
    neither_counts = (
        pairwise_counts[first_indices, second_indices] - first_counts - second_counts + both_counts
    )
    return np.concatenate(
        [both_counts, first_counts - both_counts, second_counts - both_counts, neither_counts], -1
    )


def _compute_q2_statistics(sample: EstimationSample, fit: CmlFit, rng: np.random.Generator) -> FloatArray:
    """Return one group's observed Q2, followed by Q2 of matrices sampled with the same margins.

    Equal margins imply equal CML estimates, so no refit is needed.
    """
    probabilities = compute_conditional_probabilities(fit.eta, sample.observed_mask, sample.raw_scores)[1][1]
    weighted_probabilities = probabilities.T * sample.frequency_weights
    scores = sample.extract_scores()
    covariance = compute_conditional_covariance(
        fit.eta, sample.observed_mask, sample.raw_scores, sample.frequency_weights
    )
    joint_counts = covariance + weighted_probabilities @ probabilities
    indicators = (scores.T >= 0).astype(np.float32)
    pairwise_counts = indicators @ indicators.T
    expected = _build_pair_contingency_tables(
        joint_counts, weighted_probabilities @ sample.observed_mask, pairwise_counts
    )
    matrices = sample_fixed_margin_matrices(scores, _Q2_CHAIN_COUNT, _Q2_MCMC_ITERATIONS, rng)
    counts = _build_pair_contingency_tables(matrices @ matrices.mT, matrices @ indicators.T, pairwise_counts)
    item_count = len(indicators)
    return compute_chi_square_terms(counts - expected, expected).sum(1) * (item_count - 3) / (item_count - 1)


@cache_per_calibration
def run_q2_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    """Return Q2 over two score groups, or over one merged group if either has too few estimable items."""
    if (max_score := calibration.responses.max_score) > 1:
        raise RaschError(
            f"Q2 needs items scored 0 or 1; the maximum score is {max_score}.",
            "Use Q3, or dichotomize the scores with recode=.",
        )
    sample = get_cml_fit(calibration)[0]
    rng = np.random.default_rng(options.seed)
    item_count = sample.item_model.item_count
    if not _MIN_Q2_ITEMS <= item_count <= MAX_FIXED_MARGIN_ITEMS:
        raise RaschError(
            f"Q2 requires {_MIN_Q2_ITEMS} to {MAX_FIXED_MARGIN_ITEMS} items, and there are {item_count:,}.",
            "Use Q3.",
        )
    score_groups = build_score_groups(calibration)
    bin_indices = assign_quantile_bins(score_groups.stratum_weights.sum(1), 2)
    # 0 for low scores, 1 for high scores and -1 for excluded subjects.
    group_indices = np.full(len(sample.included_subject_mask), -1)
    group_indices[sample.included_subject_mask] = bin_indices[score_groups.group_indices]
    excess_count = max(0, len(score_groups.group_indices) - MAX_FIXED_MARGIN_CELLS // item_count)
    group_indices[rng.choice(np.flatnonzero(group_indices >= 0), excess_count, replace=False)] = -1
    selected_mask = group_indices >= 0
    for group_masks in ((group_indices == 0, group_indices == 1), (selected_mask,)):
        try:
            fits = [
                refit_cml(
                    subset_responses(sample.responses, mask, sample.included_item_mask), sample.specification
                )
                for mask in group_masks
            ]
        except RaschError:
            continue
        item_counts = [group_sample.item_model.item_count for group_sample, _ in fits]
        if min(item_counts) >= _MIN_Q2_ITEMS:
            statistics = np.sum([_compute_q2_statistics(*group_fit, rng) for group_fit in fits], 0)
            df = sum(count * (count - 3) // 2 for count in item_counts)
            result = build_score_group_test_result(Q2_TEST_NAME, statistics, df, len(fits))
            sampling_note = f"; a random sample of {selected_mask.sum():,} subjects" if excess_count else ""
            return result._replace(note=result.note + sampling_note)
    raise RaschError(
        f"Q2 requires {_MIN_Q2_ITEMS} estimable items, and its sample of {selected_mask.sum():,} subjects "
        "has fewer.",
        "Use Q3.",
    )
