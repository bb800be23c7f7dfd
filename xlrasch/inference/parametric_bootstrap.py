"""Parametric bootstrap from the CML estimates, conditional on raw scores and missing-data patterns."""

from collections.abc import Iterator

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.progress import report_progress
from xlrasch.estimation.cml import CmlFit
from xlrasch.estimation.sample import EstimationSample
from xlrasch.model.simulation import ConditionalResponseSampler

_MAX_REPLICATE_RESPONSES_PER_ITEM = 2000
_MAX_REPLICATE_BATCH_CELLS = 2_000_000


def generate_replicates(
    sample: EstimationSample, fit: CmlFit, seed: int, replicate_count: int
) -> tuple[IntArray, Iterator[IntArray]]:
    """Return the indices of the simulated rows of `sample.extract_scores()`, and batches of replicates.

    Each batch has shape (replicates, simulated rows, included items). Large samples are subsampled.
    """
    scores = sample.extract_scores()
    rng = np.random.default_rng(seed)
    row_indices = np.arange(len(scores))
    max_row_count = int(_MAX_REPLICATE_RESPONSES_PER_ITEM * scores.size / np.count_nonzero(scores >= 0))
    if max_row_count < len(row_indices):
        row_indices = np.sort(rng.choice(row_indices, max_row_count, replace=False))
    sampler = ConditionalResponseSampler(fit.eta, scores[row_indices])
    batch_size = max(1, _MAX_REPLICATE_BATCH_CELLS // (len(row_indices) * scores.shape[1]))

    def iter_batches() -> Iterator[IntArray]:
        for completed_count in range(0, replicate_count, batch_size):
            report_progress(completed_count / replicate_count, "Simulating data under the model")
            yield sampler.draw(min(batch_size, replicate_count - completed_count), rng)

    return row_indices, iter_batches()


def compute_familywise_critical_value(maxima: FloatArray, significance_level: float) -> float:
    """Return the Monte Carlo critical value from `maxima`, the maximum statistic of each replicate.

    Under the model, it is exceeded with probability at most `significance_level`.
    """
    rank = int(significance_level * (len(maxima) + 1) + 1e-9)
    return float(np.sort(maxima)[-rank]) if rank else np.inf
