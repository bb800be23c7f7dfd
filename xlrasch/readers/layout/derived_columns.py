"""Columns that are computed from the items: totals, subtotals, means, percentages, grades and ranks."""

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray

_MIN_ROWS = 10
_MIN_SUM_CORRELATION = 0.997  # allows for rounding
_EXACT_TOLERANCE = 1e-5
_MIN_RESIDUAL_DEGREES_OF_FREEDOM = 10
_MAX_RUN_COLUMNS = 1_000


def is_sum_of_columns(values: FloatArray, others: FloatArray) -> bool:
    """Return whether `values` is a linear function of the sum of some `others`, of shape (rows, columns).

    Blanks count as 0, or else the rows with any are ignored. A reversed item can enter with a negative sign.
    """
    row_mask = ~np.isnan(values)
    values, others = values[row_mask], others[row_mask, :_MAX_RUN_COLUMNS]
    if others.shape[1] < 2 or len(set(values.tolist())) < 3:
        return False
    if (np.abs(np.nansum(others, 1) - values) < 1e-9).mean() > 0.9:
        return True
    complete_mask = ~np.isnan(others).any(1)
    samples = [(values, np.nan_to_num(others))]
    if not complete_mask.all():
        samples.append((values[complete_mask], others[complete_mask]))
    return any(
        len(sample_values) >= _MIN_ROWS
        and sample_values.std() > 0
        and (
            _compute_run_correlations(sample_values, columns).max() > _MIN_SUM_CORRELATION
            or _fit_linear_combination(sample_values, columns, 1 - _MIN_SUM_CORRELATION) is not None
        )
        for sample_values, columns in samples
    )


def find_sum_terms(values: FloatArray, others: FloatArray) -> BoolArray:
    """Return the mask of the `others` that `values` is exactly computed from. It can be all False."""
    term_mask = np.zeros(others.shape[1], bool)
    row_mask = ~np.isnan(values)
    complete_mask = row_mask & ~np.isnan(others).any(1)
    for mask in (row_mask, complete_mask) if others.shape[1] <= _MAX_RUN_COLUMNS else ():
        if mask.sum() < _MIN_ROWS or not values[mask].std():
            continue
        totals, columns = values[mask], np.nan_to_num(others[mask])
        correlations = _compute_run_correlations(totals, columns)
        if correlations.max() > 1 - _EXACT_TOLERANCE:
            start, stop = np.unravel_index(correlations.argmax(), correlations.shape)
            term_mask[start:stop] = True
            break
        if (contributions := _fit_linear_combination(totals, columns, _EXACT_TOLERANCE)) is not None:
            term_mask = contributions > contributions.max() * 1e-3
            break
    return term_mask | (term_mask.any() & (np.nan_to_num(others).std(0) == 0))


def _compute_run_correlations(values: FloatArray, others: FloatArray) -> FloatArray:
    """Return at [start, stop] the correlation with the sum of these columns, from two cumulative sums."""
    cumulative_sums = np.pad((others - others.mean(0)).cumsum(1), ((0, 0), (1, 0)))
    products = (values - values.mean()) @ cumulative_sums
    gram = cumulative_sums.T @ cumulative_sums
    run_squares = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    correlations = (products - products[:, None]) / np.sqrt(
        np.maximum(run_squares, 1e-9) * values.var() * len(values)
    )
    return np.triu(correlations, 2)


def _fit_linear_combination(values: FloatArray, others: FloatArray, tolerance: float) -> FloatArray | None:
    """Return each column's contribution, or None if the residual variance ratio exceeds `tolerance`."""
    if len(values) < others.shape[1] + _MIN_RESIDUAL_DEGREES_OF_FREEDOM:
        return None
    centered_values, centered_others = values - values.mean(), others - others.mean(0)
    coefficients = np.linalg.lstsq(centered_others, centered_values)[0]
    residuals = centered_values - centered_others @ coefficients
    contributions = np.abs(coefficients) * centered_others.std(0)
    is_exact = residuals.var() < tolerance * values.var()
    return contributions if is_exact and (contributions > contributions.max() / 5).sum() > 1 else None


def is_function_of_total(values: FloatArray, totals: FloatArray) -> bool:
    """Return whether `values` rises or falls in step with `totals`, as a grade or a rank does."""
    row_mask: BoolArray = ~np.isnan(values)
    values, totals = values[row_mask], totals[row_mask]
    distinct_values, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    # Two values can follow the total by chance, unless both are frequent.
    if (
        len(values) < 1.5 * _MIN_ROWS
        or len(distinct_values) < 2
        or (len(values) - counts.max() < (4 if len(counts) > 2 else 12))
    ):
        return False
    minima, maxima = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
    np.minimum.at(minima, indices, totals)
    np.maximum.at(maxima, indices, totals)
    overlaps = (maxima[:-1] - minima[1:], maxima[1:] - minima[:-1])
    # Ranks can break ties between equal totals.
    return any(
        bool((overlap <= 0).all() if len(counts) > len(values) / 2 else (overlap < 0).all())
        for overlap in overlaps
    )
