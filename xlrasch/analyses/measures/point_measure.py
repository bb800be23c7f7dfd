"""Point-measure correlations: each item's scores against the subjects' abilities."""

import numpy as np

from xlrasch.analyses.common.residuals import iter_moment_chunks
from xlrasch.core.arrays import FloatArray
from xlrasch.estimation.calibration import Measures, cache_per_calibration
from xlrasch.inference.p_values import compute_standard_deviation


@cache_per_calibration
def compute_point_measure_correlations(measures: Measures) -> tuple[FloatArray, FloatArray]:
    """Return each item's observed and model-expected correlation. Subjects with extreme scores count."""
    responses = measures.responses
    item_count = len(responses.items)
    ability_sums = np.zeros((3, item_count))
    expected_sums = np.zeros((3, item_count))
    product_sums = np.zeros(item_count)
    for chunk in iter_moment_chunks(measures):
        mean, variance = chunk.moments.mean, chunk.moments.variance
        weighted_powers = np.bincount(chunk.stratum_indices) * chunk.abilities ** np.arange(3)[:, None]
        indicators = measures.strata.observed_mask[chunk.stratum_slice].astype(float)
        ability_sums += weighted_powers @ indicators
        expected_sums[:2] += weighted_powers[:2] @ (mean * indicators)
        expected_sums[2] += weighted_powers[0] @ ((mean * mean + variance) * indicators)
        # A missing response is -1, which the indicators' sums cancel.
        scores = responses.scores.take(chunk.subject_indices, 0).astype(float)
        product_sums += chunk.abilities[chunk.stratum_indices] @ scores + weighted_powers[1] @ (
            1 - indicators
        )
    category_scores, counts = np.arange(responses.max_score + 1), responses.category_counts
    observed_sums = np.array([category_scores @ counts, product_sums, category_scores**2 @ counts])
    observed = _compute_correlation_from_sums(ability_sums, observed_sums)
    expected = _compute_correlation_from_sums(ability_sums, expected_sums)
    return observed, np.where(np.isnan(observed), np.nan, expected)


def _compute_correlation_from_sums(ability_sums: FloatArray, score_sums: FloatArray) -> FloatArray:
    """Return Pearson's r of ability a and score x from the sums of (1, a, a^2) and of (x, a x, x^2)."""
    count, sum_a, sum_aa = ability_sums
    sum_x, sum_ax, sum_xx = score_sums
    variance_product = (count * sum_aa - sum_a**2) * (count * sum_xx - sum_x**2)
    return (count * sum_ax - sum_a * sum_x) / compute_standard_deviation(variance_product)
