"""The tables of Q3 and of the residual principal components, with their critical values."""

import numpy as np

from xlrasch.analyses.common.table_columns import expand_to_full_length
from xlrasch.analyses.local_dependence.residual_correlations import (
    NullDistributionSummary,
    compute_residual_correlations,
    get_correlated_item_indices,
    simulate_null_distribution,
)
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.data.responses import get_labels_by_index
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import check_fixed_design

_MAX_REPORTED_COMPONENTS = 5


def _get_null_distribution_or_nan(
    calibration: Calibration, seed: int, distribution_index: int, statistic_count: int
) -> tuple[NullDistributionSummary, str | None]:
    """Return (summary, None), or a NaN summary and a note if the simulation raises RaschError.

    `distribution_index` is 0 for Q3 and 1 for the eigenvalues.
    """
    try:
        return simulate_null_distribution(calibration, seed)[distribution_index], None
    except RaschError as error:
        summary = NullDistributionSummary(np.full(statistic_count, np.nan), np.full(statistic_count, np.nan))
        return summary, f"no limit: {error.cause}"


def build_q3_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    """Return a row for each item pair: significant pairs first, then by descending Q3."""
    correlations = compute_residual_correlations(calibration)
    item_indices = get_correlated_item_indices(calibration)
    item_labels = calibration.responses.items
    first_indices, second_indices = np.triu_indices(len(item_indices), 1)
    q3 = correlations.q3[first_indices, second_indices]
    null_summary, note = _get_null_distribution_or_nan(calibration, options.seed, 0, len(q3))
    significant_mask = q3 > null_summary.critical_values
    sort_indices = np.lexsort((-q3, ~significant_mask))[: np.isfinite(q3).sum()]
    return Table.from_columns(
        "Item pairs",
        {
            "item": get_labels_by_index(item_labels, item_indices[first_indices[sort_indices]]),
            "other_item": get_labels_by_index(item_labels, item_indices[second_indices[sort_indices]]),
            "count": correlations.pairwise_counts[first_indices, second_indices][sort_indices].astype(int),
            "q3": q3[sort_indices],
            "q3_star": q3[sort_indices] - correlations.mean_q3,
            "expected": null_summary.means[sort_indices],
            "limit": null_summary.critical_values[sort_indices],
            "flag": [
                "above limit" if is_significant else note for is_significant in significant_mask[sort_indices]
            ],
        },
    )


def build_pca_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    """Return a column for each leading component: eigenvalue, null mean, critical value and loadings."""
    check_fixed_design(calibration)
    correlations = compute_residual_correlations(calibration)
    item_labels = calibration.responses.items
    null_summary, _ = _get_null_distribution_or_nan(
        calibration, options.seed, 1, len(correlations.eigenvalues)
    )
    item_indices = get_correlated_item_indices(calibration)
    loadings = expand_to_full_length(correlations.loadings.T, item_indices, len(item_labels)).T
    values = np.vstack([correlations.eigenvalues, *null_summary, loadings])[:, :_MAX_REPORTED_COMPONENTS]
    return Table.from_columns(
        "Residual components",
        {"item": ["eigenvalue", "expected", "limit", *item_labels]}
        | {f"component_{number}": column for number, column in enumerate(values.T, 1)},
    )
