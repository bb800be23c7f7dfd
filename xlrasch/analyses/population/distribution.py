"""The mean and SD of ability, overall and by group, by marginal likelihood with extreme scores included."""

from typing import Any

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.options.parsers import ColumnSpecification, Factors
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Table
from xlrasch.data.subject_attributes import list_factors
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.population_fits import MIN_GROUP_SIZE, MIN_NONEXTREME_SHARE, fit_population


def list_population_rows(
    calibration: Calibration, groups: ColumnSpecification | None
) -> list[tuple[Any, ...]]:
    """Return the label, count, mean, SE and SD of each group, in reporting units."""
    fit, origin_shift, labels, counts, estimable_mask = fit_population(calibration, groups)
    scale = calibration.scale
    estimates = np.array(
        [
            scale.transform_location(fit.coefficients + origin_shift),
            scale.transform_distance(np.sqrt(fit.coefficient_covariance.diagonal())),
            scale.transform_distance(fit.standard_deviations),
        ]
    )
    return list(
        zip(labels, counts.tolist(), *np.where(estimable_mask, estimates[:, : len(labels)], np.nan).tolist())
    )


def build_population_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    rows = list_population_rows(calibration, None)
    factors = list_factors(calibration.responses, options.groups, options.occasion)
    for name, column in factors:
        rows += [
            (f"{name}: {label}" if factors[1:] else label, *values)
            for label, *values in list_population_rows(calibration, Factors([column]))
        ]
    return Table.from_rows("Population", ("group", "count", "mean", "se", "sd"), rows)


def build_population_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.groups is None and options.occasion is None:
        return None
    caption = (
        "Each group's ability, with zero and perfect scores included and measurement error removed from SD. "
        f"Other scores must number {MIN_GROUP_SIZE} and make up {MIN_NONEXTREME_SHARE:.0%} of a group."
    )
    return build_table_page("population", build_population_table(calibration, options), caption)
