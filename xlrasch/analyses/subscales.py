"""Each subscale fitted on its own, and the correlations between the abilities that they measure."""

from itertools import combinations

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.analyses.summary.reliability import compute_subject_reliability
from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Column, Table
from xlrasch.data.item_groups import match_subscales
from xlrasch.estimation.calibrate import refit_items
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.population_fits import fit_population
from xlrasch.model.posterior import AbilityGrid

_MAX_CORRELATION_SUBJECTS = 5_000
_MAX_CORRELATION = 0.995
_GRID_REFINEMENT = 2


@cache_per_calibration
def fit_subscales(
    calibration: Calibration, entries: tuple[str, ...]
) -> dict[str, tuple[BoolArray, Calibration]]:
    if not entries:
        raise RaschError("No subscales are given.", "Name them, as in subscales=Mood:Q1..Q5, Sleep:Q6..Q10.")
    fits = {}
    for name, item_mask in match_subscales(calibration.responses, entries).items():
        try:
            fits[name] = item_mask, refit_items(calibration, item_mask)
        except RaschError as error:
            raise RaschError(f"In the subscale {truncate_text(name)}: {error.cause}", error.remedy) from None
    return fits


def _compute_standardized_likelihoods(calibration: Calibration) -> tuple[FloatArray, FloatArray]:
    """Return nodes as z-scores of the marginal fit, and a sample of subjects' likelihoods at them."""
    fit = fit_population(calibration).fit
    strata, mean, sd = fit.data.strata, fit.coefficients[:1], float(fit.standard_deviations[0])
    grid = AbilityGrid.from_prior(fit.eta, int(strata.response_counts.max()), mean, sd, _GRID_REFINEMENT)
    indices = strata.stratum_indices[:: -(-len(strata.stratum_indices) // _MAX_CORRELATION_SUBJECTS)]
    log_likelihoods = np.outer(strata.raw_scores[indices], grid.abilities)
    log_likelihoods -= strata.observed_mask[indices] @ grid.log_normalizers.T
    return (grid.abilities - mean) / sd, np.exp(
        (log_likelihoods - log_likelihoods.max(1)[:, None]).clip(-100)
    )


def _estimate_latent_correlation(
    first: tuple[FloatArray, FloatArray], second: tuple[FloatArray, FloatArray]
) -> float:
    """Maximize the likelihood of a bivariate normal distribution with both margins fixed."""
    from scipy.optimize import minimize_scalar

    (x, first_likelihoods), (y, second_likelihoods) = first, second

    def compute_deviance(correlation: float) -> float:
        exponents = (2 * correlation * np.outer(x, y) - np.add.outer(x**2, y**2)) / (2 - 2 * correlation**2)
        prior = np.exp(exponents.clip(-200))
        return -2 * float(
            np.log(np.vecdot(first_likelihoods @ prior, second_likelihoods) / prior.sum()).sum()
        )

    return float(minimize_scalar(compute_deviance, bounds=(-_MAX_CORRELATION, _MAX_CORRELATION)).x)


def build_subscale_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    fits = fit_subscales(calibration, options.subscales)
    masks, calibrations = zip(*fits.values())
    likelihoods = list(map(_compute_standardized_likelihoods, calibrations))
    answered_masks = [each.strata.response_counts[each.strata.stratum_indices] > 0 for each in calibrations]
    correlations = np.eye(len(fits))
    for first, second in combinations(range(len(fits)), 2):
        # Shared items correlate the errors too.
        is_valid = (answered_masks[first] & answered_masks[second]).any() and not (
            masks[first] & masks[second]
        ).any()
        correlation = (
            _estimate_latent_correlation(likelihoods[first], likelihoods[second]) if is_valid else np.nan
        )
        correlations[first, second] = correlations[second, first] = correlation
    columns = (
        [*fits],
        [int(mask.sum()) for mask in masks],
        list(map(compute_subject_reliability, calibrations)),
    )
    return Table("Subscales", ("subscale", "items", "reliability", *fits), (*columns, *correlations))


def build_subscale_measure_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    columns: dict[str, Column] = {"subject": calibration.responses.subjects}
    for name, (_, fit) in fit_subscales(calibration, options.subscales).items():
        columns[f"measure: {name}"] = fit.scale.transform_location(fit.subject_abilities)
        columns[f"se: {name}"] = fit.scale.transform_distance(fit.ability_se[fit.strata.stratum_indices])
    return Table.from_columns("Subscale measures", columns)


def build_subscale_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if not options.subscales:
        return None
    caption = (
        "Each scale is fitted on its own. The correlations are free of measurement error: "
        "from about 0.9, two "
        "scales measure much the same thing."
    )
    return build_table_page("subscales", build_subscale_table(calibration, options), caption)
