"""Q3 (Yen, 1984) and principal components of the residuals, with parametric bootstrap critical values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.residuals import iter_moment_chunks
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan
from xlrasch.core.errors import RaschError
from xlrasch.estimation.calibrate import get_unanchored_jml_calibration
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit
from xlrasch.estimation.mml import MmlFit
from xlrasch.inference.common_scale import get_diagnostic_fit
from xlrasch.inference.p_values import compute_upper_critical_z
from xlrasch.inference.parametric_bootstrap import compute_familywise_critical_value, generate_replicates
from xlrasch.inference.posterior_residuals import compute_posterior_correlations

_MAX_RESIDUAL_CORRELATION_ITEMS = 1_000
_MAX_DEPENDENCE_BOOTSTRAP_ITEMS = 300
# Applies separately to the pairs and to the first component, for a combined level of 0.05.
_DEPENDENCE_SIGNIFICANCE_LEVEL = 0.025
# A pair with fewer subjects who answered both items has no critical value.
_MIN_PAIRWISE_SAMPLE_SIZE = 10


class ResidualCorrelations(NamedTuple):
    """Arrays cover the included items. An undefined correlation is NaN."""

    pairwise_counts: FloatArray  # (items, items): subjects who answered both
    q3: FloatArray  # (items, items)
    eigenvalues: FloatArray  # descending
    loadings: FloatArray  # (items, components)

    @property
    def mean_q3(self) -> float:
        pair_values = self.q3[np.triu_indices(len(self.q3), 1)]
        return float(np.nansum(pair_values) / max(int(np.isfinite(pair_values).sum()), 1))


class NullDistributionSummary(NamedTuple):
    """The means and critical values of statistics in data simulated under the model."""

    means: FloatArray
    critical_values: FloatArray


def _compute_residual_moments(calibration: Calibration) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return expected scores, 1 / SD and the mask of fitted responses, shape (subjects, included items)."""
    jml_calibration = get_unanchored_jml_calibration(calibration)
    item_mask = jml_calibration.included_item_mask
    item_count = int(item_mask.sum())
    shape = (len(jml_calibration.responses.scores), item_count)
    expected_scores = np.empty(shape)
    inverse_sds = np.empty(shape)
    fitted_mask = np.empty(shape, bool)
    for chunk in iter_moment_chunks(jml_calibration):
        subject_indices = chunk.subject_indices
        expected_scores[subject_indices] = chunk.moments.mean[:, item_mask][chunk.stratum_indices]
        inverse_sds[subject_indices] = (chunk.moments.variance[:, item_mask] ** -0.5)[chunk.stratum_indices]
        fitted_mask[subject_indices] = chunk.included_mask[:, item_mask][chunk.stratum_indices]
    return expected_scores, inverse_sds * fitted_mask, fitted_mask


def _compute_pairwise_correlations(
    residuals: FloatArray, indicators: FloatArray, pairwise_counts: FloatArray
) -> FloatArray:
    """Return Pearson correlations over pairwise complete observations.

    `residuals` has shape (..., subjects, items), with 0 where `indicators` is 0 (a missing response).
    """
    products = residuals.mT @ residuals
    if pairwise_counts.min() == pairwise_counts.max():
        sums = (np.ones(len(indicators), residuals.dtype) @ residuals)[..., None]
        square_sums = products.diagonal(0, -2, -1)[..., None]
    else:
        sums = residuals.mT @ indicators
        square_sums = (residuals * residuals).mT @ indicators
    means = sums / np.where(pairwise_counts > 2, pairwise_counts, np.nan)
    centered_squares = square_sums - sums * means
    # Residuals that are constant up to rounding error have no correlation.
    centered_squares = np.where(centered_squares > 1e-5 * square_sums, centered_squares, np.nan)
    return np.clip((products - means * sums.mT) / np.sqrt(centered_squares * centered_squares.mT), -1, 1)


def _fill_missing_correlations(correlations: FloatArray) -> FloatArray:
    return np.where(np.eye(correlations.shape[-1], dtype=bool), 1, np.nan_to_num(correlations))


def get_correlated_item_indices(calibration: Calibration) -> IntArray:
    """Return the indices in `Responses.items` of the items that `ResidualCorrelations` covers."""
    if calibration.responses.item_selection_evidence:
        item_indices = np.flatnonzero(get_diagnostic_fit(calibration)[0].included_item_mask)
    else:
        item_indices = np.flatnonzero(get_unanchored_jml_calibration(calibration).included_item_mask)
    if not 3 <= len(item_indices) <= _MAX_RESIDUAL_CORRELATION_ITEMS:
        raise RaschError(
            f"Residual correlations need 3 to {_MAX_RESIDUAL_CORRELATION_ITEMS:,} estimated items, "
            f"and there are {len(item_indices):,}.",
            "Select a number of items in that range.",
        )
    return item_indices


@cache_per_calibration
def _compute_marginal_q3(calibration: Calibration) -> tuple[ResidualCorrelations, NullDistributionSummary]:
    """Return Q3 averaged over the posterior, with Bonferroni's limits. The eigenvalues are NaN."""
    fit = get_diagnostic_fit(calibration)[1]
    assert isinstance(fit, MmlFit)
    counts, q3, null_sds = compute_posterior_correlations(fit)
    pair_indices = np.triu_indices(len(counts), 1)
    tested_mask = counts[pair_indices] >= _MIN_PAIRWISE_SAMPLE_SIZE
    critical_z = compute_upper_critical_z(_DEPENDENCE_SIGNIFICANCE_LEVEL / max(int(tested_mask.sum()), 1))
    means = np.where(tested_mask, 0, np.nan)
    null_summary = NullDistributionSummary(means, np.minimum(means + critical_z * null_sds[pair_indices], 1))
    return ResidualCorrelations(counts, q3, q3[0] * np.nan, q3 * np.nan), null_summary


@cache_per_calibration
def compute_residual_correlations(calibration: Calibration) -> ResidualCorrelations:
    item_indices = get_correlated_item_indices(calibration)
    if calibration.responses.item_selection_evidence:
        return _compute_marginal_q3(calibration)[0]
    expected_scores, inverse_sds, fitted_mask = _compute_residual_moments(calibration)
    indicators = fitted_mask.astype(float)
    pairwise_counts = indicators.T @ indicators
    scores = calibration.responses.scores[:, item_indices]
    residuals = (scores - expected_scores) * indicators
    correlations = _compute_pairwise_correlations(residuals * inverse_sds, indicators, pairwise_counts)
    eigenvalues, eigenvectors = np.linalg.eigh(_fill_missing_correlations(correlations))
    eigenvalues = eigenvalues[::-1]
    eigenvectors = eigenvectors[:, ::-1]
    # Orient each component so that its largest absolute loading is positive.
    signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(0), np.arange(len(eigenvalues))])
    loadings = eigenvectors * signs * np.sqrt(np.maximum(eigenvalues, 0))
    q3 = _compute_pairwise_correlations(residuals, indicators, pairwise_counts)
    return ResidualCorrelations(pairwise_counts, q3, eigenvalues, loadings)


@cache_per_calibration
def simulate_null_distribution(
    calibration: Calibration, seed: int
) -> tuple[NullDistributionSummary, NullDistributionSummary]:
    """Return the null distributions of Q3, in the order of `np.triu_indices`, and of the eigenvalues.

    The critical values are conservative if the replicates cover only a subsample of the subjects.
    """
    item_count = len(get_correlated_item_indices(calibration))
    if calibration.responses.item_selection_evidence:
        return _compute_marginal_q3(calibration)[1], NullDistributionSummary(
            *np.full((2, item_count), np.nan)
        )
    subject_count = len(calibration.responses.scores)
    replicate_count = 199 if subject_count * item_count <= 50_000 and item_count <= 100 else 79
    first_indices, second_indices = np.triu_indices(item_count, 1)
    q3_batches = []
    eigenvalue_batches = []
    for batch, q3, correlations in iter_replicate_correlations(calibration, seed, replicate_count):
        q3_batches.append(q3[:, first_indices, second_indices])
        eigenvalue_batches.append(np.linalg.eigvalsh(correlations)[:, ::-1])
        indicators = (batch[0] >= 0).astype(np.float32)
    pairwise_counts = indicators.T @ indicators
    eigenvalues = np.concatenate(eigenvalue_batches).astype(float)
    critical_values = np.array(
        [
            compute_familywise_critical_value(column, _DEPENDENCE_SIGNIFICANCE_LEVEL)
            for column in eigenvalues.T
        ]
    )
    tested_mask = pairwise_counts[first_indices, second_indices] >= _MIN_PAIRWISE_SAMPLE_SIZE
    q3_null = _compute_q3_critical_values(np.nan_to_num(np.concatenate(q3_batches)), tested_mask)
    return q3_null, NullDistributionSummary(eigenvalues.mean(0), critical_values)


def iter_replicate_correlations(
    calibration: Calibration, seed: int, replicate_count: int
) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
    """Yield batches of simulated scores, their Q3, and the correlations of their standardized residuals."""
    if (item_count := len(get_correlated_item_indices(calibration))) > _MAX_DEPENDENCE_BOOTSTRAP_ITEMS:
        raise RaschError(
            f"Critical values are simulated for at most {_MAX_DEPENDENCE_BOOTSTRAP_ITEMS} items, "
            f"and there are {item_count:,}.",
            "Analyse one form at a time.",
        )
    subject_indices, batches = _generate_diagnostic_replicates(calibration, seed, replicate_count)
    expected_scores, inverse_sds, indicators = (
        moment[subject_indices].astype(np.float32) for moment in _compute_residual_moments(calibration)
    )
    pairwise_counts = indicators.T @ indicators
    for batch in batches:
        residuals = batch - expected_scores
        residuals *= indicators
        q3 = _compute_pairwise_correlations(residuals, indicators, pairwise_counts)
        residuals *= inverse_sds
        correlations = _compute_pairwise_correlations(residuals, indicators, pairwise_counts)
        yield batch, q3, _fill_missing_correlations(correlations)


def _generate_diagnostic_replicates(
    calibration: Calibration, seed: int, replicate_count: int
) -> tuple[IntArray, Iterator[IntArray]]:
    """Return subject indices, and batches of their replicates on the items of the residual correlations.

    The residuals are those of the reported model, and the replicates come from a model that the data does
    not reject. Responses that only the latter excludes as extreme are the same in every replicate.
    """
    sample, fit = get_diagnostic_fit(calibration)
    assert isinstance(fit, CmlFit)
    row_indices, batches = generate_replicates(sample, fit, seed, replicate_count)
    subject_indices = np.flatnonzero(sample.included_subject_mask)[row_indices]
    reported_sample = get_unanchored_jml_calibration(calibration).sample
    if reported_sample.specification == sample.specification:
        return subject_indices, batches
    if len(row_indices) == len(sample.stratum_indices):
        fixed_mask = reported_sample.included_subject_mask & ~sample.included_subject_mask
        subject_indices = np.append(subject_indices, np.flatnonzero(fixed_mask))
    item_mask = reported_sample.included_item_mask
    observed_scores = calibration.responses.scores[subject_indices][:, item_mask]

    def add_fixed_responses(batch: IntArray) -> IntArray:
        replicates = np.repeat(observed_scores[None], len(batch), 0)
        replicates[:, : len(row_indices), sample.included_item_mask[item_mask]] = batch
        return replicates

    return subject_indices, map(add_fixed_responses, batches)


def _compute_q3_critical_values(simulated_q3: FloatArray, tested_mask: BoolArray) -> NullDistributionSummary:
    """Return familywise critical values: each pair's mean plus a common multiple of its SD."""
    means = simulated_q3.mean(0)
    sds = np.where(tested_mask, simulated_q3.std(0), np.nan)
    max_z = np.nan_to_num(divide_or_nan(simulated_q3 - means, sds)).max(1).astype(float)
    # The observed data is not part of `means` and `sds`, so convert each replicate's z to leave-one-out.
    replicate_count = len(simulated_q3)
    max_z *= np.sqrt(replicate_count / np.maximum(replicate_count - 1 - max_z**2, 1e-6))
    critical_z = compute_familywise_critical_value(max_z, _DEPENDENCE_SIGNIFICANCE_LEVEL)
    critical_values = means + critical_z * np.where(sds > 1e-4, sds, np.nan)
    return NullDistributionSummary(
        np.where(tested_mask, means, np.nan).astype(float), np.minimum(critical_values, 1.0).astype(float)
    )
