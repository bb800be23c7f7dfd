"""Critical values, p-values and standardization of test statistics."""

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray

SIGNIFICANCE_LEVEL = 0.05
_ZERO_VARIANCE_TOLERANCE = 1e-9  # a variance up to this value is rounding error
_STATISTIC_TIE_TOLERANCE = 1e-6


def compute_upper_critical_z(tail_probability: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail_probability)


def compute_critical_z(test_count: int = 1) -> float:
    """Return the two-sided Bonferroni critical value for `test_count` tests at `SIGNIFICANCE_LEVEL`."""
    return compute_upper_critical_z(SIGNIFICANCE_LEVEL / 2 / test_count)


CRITICAL_Z_95 = compute_critical_z()


def compute_standard_deviation(variance: FloatArray | IntArray) -> FloatArray:
    """Return the square root of `variance`, with NaN where it is numerically zero."""
    return np.sqrt(np.where(variance > _ZERO_VARIANCE_TOLERANCE, variance, np.nan))


def compute_chi_square_terms(residuals: FloatArray, variance: FloatArray) -> FloatArray:
    """Return residuals**2 / variance, with 0 where `variance` is numerically zero."""
    return residuals**2 / np.where(variance > _ZERO_VARIANCE_TOLERANCE, variance, np.inf)


def compute_two_sided_p_value(z: FloatArray) -> FloatArray:
    from scipy.special import ndtr  # deferred to reduce the latency of the first formula

    return 2 * ndtr(-np.abs(z))


def apply_bonferroni_correction(p_values: FloatArray, test_count: int) -> FloatArray:
    return np.minimum(p_values * test_count, 1)


def compute_monte_carlo_p_value(statistics: FloatArray) -> FloatArray:
    """Return the proportion of rows >= row 0, which is the observed statistic. Ties are included."""
    return (statistics >= statistics[0] - _STATISTIC_TIE_TOLERANCE).mean(0)


def format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
