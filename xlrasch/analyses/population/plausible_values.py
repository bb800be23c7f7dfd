"""Plausible values (Mislevy, 1991): draws from each subject's posterior, given the groups and covariates."""

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.options.parsers import Factors
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.progress import report_progress
from xlrasch.core.table import Table
from xlrasch.data.subject_attributes import list_factors
from xlrasch.estimation.calibration import Calibration
from xlrasch.estimation.mml import MmlFit
from xlrasch.inference.population_fits import fit_population

_PLAUSIBLE_VALUE_COUNT = 10
# A draw is uniform within a node's interval, which adds 1 / 12 of its squared width to the variance.
_GRID_REFINEMENT = 4
_MAX_LOG_SD_SHIFT = 1.0  # an SD near 0 has an unbounded standard error on the log scale


def build_plausible_value_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    factors = list_factors(calibration.responses, options.groups, options.occasion)
    groups = Factors(factor.column for factor in factors) or None
    fit, origin_shift, *_ = fit_population(calibration, groups, options.mixture.covariates)
    rng = np.random.default_rng(options.seed)
    unanswered_mask = (fit.data.strata.response_counts == 0)[fit.data.strata.stratum_indices]
    columns = {}
    for index, parameters in enumerate(_draw_parameters(fit, rng)):
        report_progress(index / _PLAUSIBLE_VALUE_COUNT, "Drawing plausible values")
        abilities = np.where(unanswered_mask, np.nan, _draw_abilities(fit, parameters, rng))
        columns[f"pv{index + 1}"] = calibration.scale.transform_location(abilities + origin_shift)
    return Table.from_columns("Plausible values", {"subject": calibration.responses.subjects, **columns})


def _draw_parameters(fit: MmlFit, rng: np.random.Generator) -> FloatArray:
    """Draw the distribution's parameters too, so that the variance between the values includes their error.

    The draws come in antithetic pairs, so that their mean is the estimate.
    """
    start = fit.coefficient_slice.start
    covariance = fit.full_covariance[start:, start:]
    deviations = rng.multivariate_normal(
        np.zeros(len(covariance)),
        covariance,
        _PLAUSIBLE_VALUE_COUNT // 2,
        check_valid="ignore",
        method="eigh",
    )
    log_sd_deviations = deviations[:, len(fit.coefficients) :]
    log_sd_deviations.clip(-_MAX_LOG_SD_SHIFT, _MAX_LOG_SD_SHIFT, out=log_sd_deviations)
    return fit.all_parameters + np.pad(np.vstack([deviations, -deviations]), ((0, 0), (start, 0)))


def _draw_abilities(fit: MmlFit, parameters: FloatArray, rng: np.random.Generator) -> FloatArray:
    case_indices = fit.likelihood.case_indices
    sorted_subject_indices = np.argsort(case_indices, kind="stable")
    subject_counts = np.bincount(case_indices)
    start_indices = subject_counts.cumsum() - subject_counts
    uniforms, jitters = rng.random((2, len(case_indices)))
    abilities = np.empty(len(case_indices))
    for _, grid, chunks in fit.likelihood.iter_posteriors(parameters, _GRID_REFINEMENT):
        for chunk in chunks:
            counts = subject_counts[chunk.case_indices]
            row_indices = np.arange(len(counts)).repeat(counts)
            offsets = (start_indices[chunk.case_indices] - counts.cumsum() + counts)[row_indices]
            subject_indices = sorted_subject_indices[offsets + np.arange(len(row_indices))]
            # Each row sums to 1, so one cumulative sum holds the distribution functions of all rows.
            positions = np.searchsorted(chunk.posterior.cumsum(), row_indices + uniforms[subject_indices])
            node_count = len(grid.abilities)
            node_indices = (positions - row_indices * node_count).clip(0, node_count - 1)
            abilities[subject_indices] = (
                grid.abilities[node_indices] + (jitters[subject_indices] - 0.5) * grid.spacing
            )
    return abilities
