"""The table of conditional item fit."""

from contextlib import suppress

import numpy as np

from xlrasch.analyses.common.table_columns import expand_to_full_length
from xlrasch.analyses.item_fit.item_trait import compute_item_trait_statistics
from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.analyses.model_tests.residual_trends import compute_residual_trends
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration

_ITEM_FIT_HEADINGS = (
    *("item", "conditional_infit", "conditional_outfit", "infit_z", "outfit_z"),
    *("lowest_infit_z", "highest_infit_z", "highest_outfit_z", "verdict"),
    *("fit_residual", "chi_square", "df", "p"),
)


def build_item_fit_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    fit = compute_conditional_item_fit(calibration, options.seed)
    labels = calibration.responses.items
    critical_values = np.array([[fit.lower_critical_value, *fit.upper_critical_values]]).T
    statistics = np.vstack([fit.mean_squares, fit.z, critical_values.repeat(len(fit.item_indices), 1)])
    numeric_columns = expand_to_full_length(statistics, fit.item_indices, len(labels))
    classifications = np.full(len(labels), "extreme", object)
    classifications[fit.item_indices] = np.where(
        fit.underfit_mask, "underfit", np.where(fit.overfit_mask, "overfit", "fits")
    )
    item_trait_columns = np.full((3, len(labels)), np.nan)
    with suppress(RaschError):  # the table of tests reports the cause
        item_trait_columns[:] = compute_item_trait_statistics(calibration).by_item
    fit_residuals = compute_residual_trends(calibration)[1].fit_residual
    return Table(
        "Item fit",
        _ITEM_FIT_HEADINGS,
        (labels, *numeric_columns, classifications, fit_residuals, *item_trait_columns),
    )
