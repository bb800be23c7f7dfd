"""MCMC sampling of binary matrices with fixed margins and a fixed missing-data pattern."""

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray

# Size limits for the tests that sample such matrices.
MAX_FIXED_MARGIN_CELLS = 30_000
MAX_FIXED_MARGIN_ITEMS = 150


def sample_fixed_margin_matrices(
    scores: IntArray, chain_count: int, iteration_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return indicators of score 1, shape (1 + chain_count, items, subjects). Index 0 is the observed data.

    All chains start from one state that is itself sampled from the data, so their end states are
    exchangeable with the data at any mixing rate (Besag and Clifford, 1989).
    """
    observed = scores.T[None]
    common_state = run_curveball_mcmc(observed, iteration_count, rng)
    sampled = run_curveball_mcmc(common_state.repeat(chain_count, 0), iteration_count, rng)
    return (np.concatenate([observed, sampled]) == 1).astype(np.float32)


def run_curveball_mcmc(initial_states: IntArray, iteration_count: int, rng: np.random.Generator) -> IntArray:
    """Return the states, shape (chains, items, subjects), after `iteration_count` Curveball iterations.

    An iteration pairs the items at random. Within a pair, it permutes the responses of the subjects who
    scored 1 on one item and 0 on the other (Strona et al., 2014).
    """
    states = initial_states.copy()
    chain_count, item_count, subject_count = states.shape
    item_rows = states.reshape(-1, subject_count)
    pair_count = item_count // 2
    chain_offsets = np.arange(chain_count)[:, None] * item_count
    for _ in range(iteration_count):
        permutations = rng.random((chain_count, item_count)).argsort(1) + chain_offsets
        first_indices = permutations[:, :pair_count].ravel()
        second_indices = permutations[:, pair_count : 2 * pair_count].ravel()
        first_rows = item_rows[first_indices]
        second_rows = item_rows[second_indices]
        discordant_indices = np.flatnonzero(first_rows + second_rows == 1)
        # A key packs the pair (bits 40 and up), a random number (bits 1 to 39) and the response (bit 0),
        # so one sort permutes the responses within every pair.
        pair_bits = discordant_indices.astype(np.int64) // subject_count << 40
        random_bits = rng.integers(1 << 39, size=len(discordant_indices)) << 1
        permuted = np.sort(pair_bits | random_bits | first_rows.take(discordant_indices)) & 1
        first_rows.put(discordant_indices, permuted)
        second_rows.put(discordant_indices, 1 - permuted)
        item_rows[first_indices] = first_rows
        item_rows[second_indices] = second_rows
    return states
