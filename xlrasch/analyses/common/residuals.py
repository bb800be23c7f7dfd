"""Expected scores, standardized residuals, and unconditional infit and outfit (Wright and Masters, 1982)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan, iter_row_chunks
from xlrasch.data.responses import MISSING
from xlrasch.data.subject_attributes import GroupAssignment
from xlrasch.estimation.calibration import Calibration, Measures, cache_per_calibration
from xlrasch.inference.p_values import compute_standard_deviation
from xlrasch.model.probabilities import Moments, compute_moments

# Prevents division by zero where a response has probability 1.
_MIN_RESPONSE_VARIANCE = 1e-100
_MAX_PRECOMPUTED_CELLS = 100_000


class MomentChunk(NamedTuple):
    """A chunk of subjects, and the model moments of the responses in their score strata."""

    subject_indices: IntArray
    stratum_slice: slice
    stratum_indices: IntArray  # per subject, relative to stratum_slice.start
    abilities: FloatArray  # (strata,), 0 where there is no estimate
    moments: Moments  # each (strata, items)
    included_mask: BoolArray  # (strata, items): observed, with both the stratum and the item included


def iter_moment_chunks(measures: Measures) -> Iterator[MomentChunk]:
    """Yield all subjects in stratum order, so that moments are computed per stratum and not per subject."""
    strata = measures.strata
    abilities = np.nan_to_num(measures.abilities)
    subject_count = len(strata.sorted_subject_indices)
    # With few subjects per stratum, the (categories, strata, items) arrays dominate a chunk's memory.
    row_width = measures.eta.size if 4 * len(abilities) > subject_count else measures.eta.shape[1]
    all_moments = None
    if len(abilities) * measures.eta.size <= _MAX_PRECOMPUTED_CELLS:
        all_moments = compute_moments(abilities, measures.eta)
    for chunk in iter_row_chunks(subject_count, row_width):
        subject_indices = strata.sorted_subject_indices[chunk]
        stratum_indices = strata.stratum_indices[subject_indices]
        stratum_slice = slice(stratum_indices[0], stratum_indices[-1] + 1)
        if all_moments is None:
            moments = compute_moments(abilities[stratum_slice], measures.eta)
        else:
            moments = Moments(*(moment[stratum_slice] for moment in all_moments))
        np.maximum(moments.variance, _MIN_RESPONSE_VARIANCE, out=moments.variance)
        included_mask = (
            strata.observed_mask[stratum_slice]
            & measures.included_stratum_mask[stratum_slice, None]
            & measures.included_item_mask
        )
        yield MomentChunk(
            subject_indices,
            stratum_slice,
            stratum_indices - stratum_slice.start,
            abilities[stratum_slice],
            moments,
            included_mask,
        )


@dataclass(frozen=True)
class FitStatistics:
    """Fit statistics of subjects or of items. NaN for those excluded from estimation."""

    infit: FloatArray
    outfit: FloatArray
    infit_z: FloatArray
    outfit_z: FloatArray
    standard_errors: FloatArray  # from the Fisher information of the included responses


@cache_per_calibration
def compute_unconditional_fit_statistics(measures: Measures) -> tuple[FitStatistics, FitStatistics]:
    """Return the fit statistics of the subjects and of the items."""
    scores, strata = measures.responses.scores, measures.strata
    subject_count, item_count = scores.shape
    ones = np.ones(item_count)
    # build_fit_statistics documents the rows of these arrays.
    subject_residual_sums = np.empty((2, subject_count))
    stratum_moment_sums = np.empty((4, len(strata.subject_counts)))
    item_residual_sums = np.zeros((2, item_count))
    item_moment_sums = np.zeros((4, item_count))
    for chunk in iter_moment_chunks(measures):
        mean, variance, _, fourth_moment = chunk.moments
        indicators = chunk.included_mask.astype(float)
        subject_counts = np.bincount(chunk.stratum_indices).astype(float)
        precision = indicators / variance
        variance = variance * indicators
        squared_residual_variance = fourth_moment * indicators - variance * variance
        kurtosis = fourth_moment * precision * precision
        for row, term in enumerate((indicators, variance, squared_residual_variance, kurtosis)):
            stratum_moment_sums[row, chunk.stratum_slice] = term @ ones
            item_moment_sums[row] += subject_counts @ term
        squared_residuals = mean.take(chunk.stratum_indices, 0)
        squared_residuals -= scores.take(chunk.subject_indices, 0)
        squared_residuals *= squared_residuals
        for row, weights in enumerate((indicators, precision)):
            term = weights.take(chunk.stratum_indices, 0)
            term *= squared_residuals
            subject_residual_sums[row, chunk.subject_indices] = term @ ones
            item_residual_sums[row] += np.ones(len(term)) @ term
    subject_fit = build_fit_statistics(subject_residual_sums, stratum_moment_sums, strata.stratum_indices)
    item_fit = build_fit_statistics(item_residual_sums, item_moment_sums, slice(None))
    return subject_fit, item_fit


def build_fit_statistics(
    residual_sums: FloatArray, moment_sums: FloatArray, moment_indices: IntArray | slice
) -> FitStatistics:
    """Return fit statistics from sums over the included responses.

    With variance W and fourth central moment C, the rows of `residual_sums` are the sums of (x - E)^2 and
    (x - E)^2 / W, and those of `moment_sums` are the sums of 1, W, C - W^2 and C / W^2. `moment_indices`
    gives the column of `moment_sums` for each column of `residual_sums`.
    """
    response_counts, information, squared_residual_variance, kurtosis = moment_sums
    infit = divide_or_nan(residual_sums[0], information[moment_indices])
    outfit = divide_or_nan(residual_sums[1], response_counts[moment_indices])
    infit_variance = divide_or_nan(squared_residual_variance, information**2)
    outfit_variance = divide_or_nan(kurtosis - response_counts, response_counts**2)
    return FitStatistics(
        infit,
        outfit,
        apply_wilson_hilferty(infit, infit_variance[moment_indices]),
        apply_wilson_hilferty(outfit, outfit_variance[moment_indices]),
        divide_or_nan(np.ones(1), np.sqrt(information))[moment_indices],
    )


def apply_wilson_hilferty(mean_square: FloatArray, variance: FloatArray) -> FloatArray:
    """Return z by the cube-root transformation (Wilson and Hilferty, 1931). NaN where `variance` is 0."""
    standard_deviation = np.sqrt(np.where(variance > 1e-12, variance, np.nan))
    return (np.cbrt(mean_square) - 1) * 3 / standard_deviation + standard_deviation / 3


def compute_expected_score_matrix(measures: Measures) -> FloatArray:
    """Return zero-based expected scores as (subjects, items). NaN where either measure is missing."""
    expected_scores = np.empty(measures.responses.scores.shape)
    for chunk in iter_moment_chunks(measures):
        expected_scores[chunk.subject_indices] = chunk.moments.mean[chunk.stratum_indices]
    expected_scores[np.isnan(measures.subject_abilities)] = np.nan
    expected_scores[:, np.isnan(measures.difficulties)] = np.nan
    return expected_scores


def compute_standardized_residuals(measures: Measures) -> FloatArray:
    """Return (x - E) / sqrt(W) as (subjects, items). NaN for missing and excluded responses."""
    scores = measures.responses.scores
    residuals = np.empty(scores.shape)
    for chunk in iter_moment_chunks(measures):
        standard_deviations = np.where(chunk.included_mask, np.sqrt(chunk.moments.variance), np.nan)
        raw_residuals = scores[chunk.subject_indices] - chunk.moments.mean[chunk.stratum_indices]
        residuals[chunk.subject_indices] = raw_residuals / standard_deviations[chunk.stratum_indices]
    return residuals


def sum_squared_row_residuals(calibration: Calibration) -> float:
    """Return the sum of the subjects' squared raw-score residuals, which is 0 at the JML solution."""
    scores = calibration.responses.scores
    included_subject_mask = calibration.sample.included_subject_mask
    included_mask = (scores != MISSING) & calibration.included_item_mask & included_subject_mask[:, None]
    row_residuals = np.where(included_mask, scores - compute_expected_score_matrix(calibration), 0).sum(1)
    return float(row_residuals @ row_residuals)


def compute_group_residual_means(
    residuals: FloatArray, groups: GroupAssignment
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the counts, means and standard errors of standardized `residuals`, each as (items, groups).

    The standard errors assume that a standardized residual has variance 1.
    """
    counts, sums = np.empty((2, residuals.shape[1], len(groups.labels)))
    for group_index in range(len(groups.labels)):
        group_residuals = residuals[groups.group_indices == group_index]
        counts[:, group_index] = np.isfinite(group_residuals).sum(0)
        sums[:, group_index] = np.nansum(group_residuals, 0)
    return counts.astype(int), divide_or_nan(sums, counts), 1 / compute_standard_deviation(counts)
