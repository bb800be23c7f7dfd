"""The latent regression of ability on covariates (Adams, Wilson and Wu, 1997)."""

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import compute_two_sided_p_value
from xlrasch.inference.population_fits import MIN_GROUP_SIZE, MIN_NONEXTREME_SHARE, fit_population


def build_latent_regression_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    population = fit_population(calibration, None, options.mixture.covariates)
    if not population.estimable_mask.all():
        raise RaschError(
            f"A latent regression needs {MIN_GROUP_SIZE} scores, and {MIN_NONEXTREME_SHARE:.0%} of all, "
            "that are neither zero nor perfect.",
            "Add subjects or items.",
        )
    fit, scale = population.fit, calibration.scale
    design = fit.likelihood.design
    # The fit is on standardized covariates.
    transformation = np.diag(np.r_[1, np.ones(len(design.term_names)) / design.term_sds])
    transformation[0, 1:] = -design.term_means / design.term_sds
    coefficients = scale.transform_distance(transformation @ fit.coefficients)
    coefficients[0] += scale.transform_distance(population.origin_shift)
    variances = np.vecdot(transformation @ fit.coefficient_covariance, transformation)
    standard_errors = scale.transform_distance(np.sqrt(variances))
    columns = {
        "term": ["intercept", *design.term_names],
        "coefficient": coefficients + scale.origin * (np.arange(len(coefficients)) == 0),
        "se": standard_errors,
        "p": compute_two_sided_p_value(coefficients / standard_errors),
        "residual_sd": scale.transform_distance(fit.standard_deviations).repeat(len(coefficients)),
    }
    return Table.from_columns("Latent regression", columns)


def build_latent_regression_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if not calibration.options.covariates:
        return None
    caption = "The change in ability for one unit of each covariate, free of measurement error."
    return build_table_page("latent_regression", build_latent_regression_table(calibration, options), caption)
