"""The test of Leunbach (1976) that two tests measure the same trait, from their joint raw score table."""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.model_tests.result import GlobalTestResult
from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import find_label_index
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.p_values import compute_monte_carlo_p_value

LEUNBACH_TEST_NAME = "Leunbach"
_LEUNBACH_CHAIN_COUNT = 199
_MAX_LEUNBACH_TABLE_CELLS = 2601
_MAX_PROPORTIONAL_FITTING_ITERATIONS = 6000
_MIN_LEUNBACH_COMPLETE_CASES = 10
_MARKOV_MOVES_PER_CELL = 25
_MAX_MARKOV_MOVES = 8000
_CANDIDATES_PER_MARKOV_MOVE = 30
_ZERO_COUNT_OFFSET = 1e-200  # prevents division by 0 and log(0)
_MARKOV_MOVE_SIGNS = np.array([1, 1, 1, -1, -1, -1])[:, None]


class JointScoreCounts(NamedTuple):
    observed_counts: FloatArray  # indexed by [first raw score, second raw score], both from 0
    expected_counts: FloatArray
    split_index: int  # the item count of the first test


@cache_per_calibration
def compute_joint_score_counts(calibration: Calibration, item_label: str | None) -> JointScoreCounts:
    """Tabulate complete cases. The second test starts at `item_label`, or if it is None, at the midpoint."""
    responses = calibration.responses
    answered_mask = responses.category_counts.any(0)
    if item_label is None:
        split_index = int(np.flatnonzero(answered_mask)[answered_mask.sum() // 2])
    else:
        split_index = find_label_index(responses.items, "item", item_label)
    if not answered_mask[:split_index].any():
        raise RaschError(
            "The first test has no items, because the second starts at the first item.",
            "Set item= to the first item of the second test.",
        )
    scores = responses.scores[((responses.scores >= 0) == answered_mask).all(1)].clip(0)
    if len(scores) < _MIN_LEUNBACH_COMPLETE_CASES:
        raise RaschError(
            f"The test requires {_MIN_LEUNBACH_COMPLETE_CASES} subjects with complete responses; "
            f"found {len(scores)}.",
            "Select items that all subjects answered, and omit split.",
        )
    first_scores = scores[:, :split_index].sum(1)
    second_scores = scores[:, split_index:].sum(1)
    observed = np.zeros((first_scores.max() + 1, second_scores.max() + 1))
    if observed.size > _MAX_LEUNBACH_TABLE_CELLS:
        raise RaschError(
            f"The joint raw score table has {observed.size:,} cells; "
            f"the limit is {_MAX_LEUNBACH_TABLE_CELLS:,}.",
            "Use fewer items.",
        )
    np.add.at(observed, (first_scores, second_scores), 1)
    return JointScoreCounts(observed, _fit_power_series_model(observed), split_index)


def _fit_power_series_model(observed: FloatArray) -> FloatArray:
    """Return the expected counts a[r] b[s] c[r + s], fitted by iterative proportional fitting."""
    first_scores, second_scores = np.indices(observed.shape).reshape(2, -1)
    margins = [
        (margin_indices, np.bincount(margin_indices, observed.ravel()))
        for margin_indices in (first_scores, second_scores, first_scores + second_scores)
    ]
    fitted = np.ones(observed.size)
    row_totals = observed.sum(1)
    for _ in range(_MAX_PROPORTIONAL_FITTING_ITERATIONS):
        for margin_indices, counts in margins:
            fitted *= (counts / (np.bincount(margin_indices, fitted) + _ZERO_COUNT_OFFSET))[margin_indices]
        if (np.abs(np.bincount(first_scores, fitted) - row_totals) < 1e-3 * np.sqrt(row_totals + 1)).all():
            break
    return fitted.reshape(observed.shape)


def _sample_markov_moves(expected: FloatArray, rng: np.random.Generator) -> IntArray:
    """Return moves as flat cell indices, shape (moves, 6).

    Adding 1 to the first three cells and subtracting 1 from the last three preserves all three margins.
    """
    candidate_cells = np.argwhere(expected > 0.01)
    move_count = min(_MARKOV_MOVES_PER_CELL * len(candidate_cells), _MAX_MARKOV_MOVES)
    cell_pairs = rng.choice(candidate_cells, (2, _CANDIDATES_PER_MARKOV_MOVE * move_count))
    # r is the first raw score (row) and s the second (column).
    (r1, s1), (r2, s2) = cell_pairs.transpose(0, 2, 1)
    r3 = r2 + s2 - s1
    s3 = s1 + r1 - r2
    in_bounds_mask = (r3 >= 0) & (r3 < expected.shape[0]) & (s3 >= 0) & (s3 < expected.shape[1])
    cell_indices = np.c_[r1, r2, r3, r2, r3, r1] * expected.shape[1] + np.c_[s1, s2, s3, s3, s1, s2]
    cell_indices = cell_indices[in_bounds_mask & (r1 != r2) & (r2 != r3) & (r3 != r1)]
    # Moves on cells with small expected counts are rarely accepted, so they get a low sampling weight.
    weights = np.sqrt(np.minimum(expected.take(cell_indices), 1).prod(1))
    if not weights.any():
        raise RaschError(
            "The two tests have too few different raw scores to sample tables with the same margins.",
            "Add items or subjects.",
        )
    return rng.choice(cell_indices, move_count, p=weights / weights.sum())


def _run_metropolis_chains(
    tables: IntArray, moves: IntArray, expected: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Return `tables`, shape (cells, chains), after one Metropolis step for each of `moves`.

    Conditional on its margins, a table's probability is proportional to 1 / prod(count!).
    """
    from scipy.special import gammaln

    tables, chain_count = tables.copy(), tables.shape[1]
    # Index count + 1 holds log(count!). Both ends are infinite, so clipping rejects out-of-range counts.
    log_factorials = gammaln(np.r_[0 : tables[:, 0].sum() + 2, 0])
    step_sds = (1 / (expected.take(moves) + _ZERO_COUNT_OFFSET)).sum(1, keepdims=True) ** -0.5
    steps = rng.uniform(-1, 1, (len(moves), chain_count))
    steps = (np.sign(steps) + 4 * step_sds * steps).astype(int)
    for cell_indices, step, acceptance_threshold in zip(moves, steps, rng.standard_exponential(steps.shape)):
        counts = tables[cell_indices]
        change = _MARKOV_MOVE_SIGNS * step
        proposed_terms = log_factorials.take(counts + change + 1, mode="clip")
        negative_log_ratio = (proposed_terms - log_factorials.take(counts + 1)).sum(0)
        tables[cell_indices] = counts + change * (negative_log_ratio < acceptance_threshold)
    return tables


def sample_fixed_margin_score_tables(joint_counts: JointScoreCounts, rng: np.random.Generator) -> IntArray:
    """Return tables with the observed margins of both raw scores and their sum, shape (cells, chains).

    All chains start from one state, reached from the data by the same moves in reverse order. They are
    therefore exchangeable with the data at any mixing rate (Besag and Clifford, 1989).
    """
    moves = _sample_markov_moves(joint_counts.expected_counts, rng)
    observed, expected, _ = joint_counts
    common_state = _run_metropolis_chains(observed.reshape(-1, 1).astype(int), moves[::-1], expected, rng)
    return _run_metropolis_chains(common_state.repeat(_LEUNBACH_CHAIN_COUNT, 1), moves, expected, rng)


@cache_per_calibration
def run_leunbach_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    """Return the deviance and its Monte Carlo p-value. Tables with equal margins share expected counts."""
    joint_counts = compute_joint_score_counts(calibration, options.item)
    sampled_tables = sample_fixed_margin_score_tables(joint_counts, np.random.default_rng(options.seed))
    tables = np.c_[joint_counts.observed_counts.ravel(), sampled_tables]
    ratios = (tables + _ZERO_COUNT_OFFSET) / (
        joint_counts.expected_counts.reshape(-1, 1) + _ZERO_COUNT_OFFSET
    )
    deviances = 2 * (tables * np.log(ratios)).sum(0)
    split_label = calibration.responses.items[joint_counts.split_index]
    subject_count = int(joint_counts.observed_counts.sum())
    note = f"simulated p; second test from item {split_label}; {subject_count:,} subjects without blanks"
    p = float(compute_monte_carlo_p_value(deviances))
    return GlobalTestResult(LEUNBACH_TEST_NAME, float(deviances[0]), np.nan, p, note)
