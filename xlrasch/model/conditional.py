"""Probabilities and covariances conditional on the raw score, for any pattern of missing data.

Rows are batched by tilting ability; see `elementary_symmetric`. `eta` has shape (categories, items),
`observed_mask` (rows, items) and `raw_scores` (rows,).
"""

from collections.abc import Iterator

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, iter_row_chunks, limit_blas_threads
from xlrasch.model.elementary_symmetric import ElementarySymmetricFunctions
from xlrasch.model.probabilities import compute_category_weights, compute_expectation

_MAX_ROWS_PER_BATCH = 400
_MAX_CHUNK_CELLS = 150_000
_MAX_TILT_SPACING = 1.5  # logits
_MAX_TILT_STANDARD_ERRORS = 5
_MAX_TILT_REFINEMENTS = 20


def iter_esf_batches(
    eta: FloatArray, observed_mask: BoolArray, raw_scores: FloatArray
) -> Iterator[tuple[IntArray, BoolArray, ElementarySymmetricFunctions]]:
    """Yield (row_indices, valid_mask, esf) until all rows are covered.

    Both arrays have shape (batches, rows). `valid_mask` is False where a batch is padded with its first row.
    """
    tilting_abilities, tilt_indices = _assign_tilting_abilities(eta, observed_mask, raw_scores)
    sorted_row_indices = np.argsort(tilt_indices, kind="stable")
    row_counts = np.bincount(tilt_indices, minlength=len(tilting_abilities))
    batch_size = min(-(-len(raw_scores) // int(np.count_nonzero(row_counts))), _MAX_ROWS_PER_BATCH)
    batch_tilt_indices = np.repeat(np.arange(len(tilting_abilities)), -(-row_counts // batch_size))
    # Ranks and offsets count from 0 among the batches and rows that share a tilting ability.
    batch_ranks = np.arange(len(batch_tilt_indices)) - np.searchsorted(batch_tilt_indices, batch_tilt_indices)
    row_offsets = batch_ranks[:, None] * batch_size + np.arange(batch_size)
    valid_mask = row_offsets < row_counts[batch_tilt_indices, None]
    start_indices = (row_counts.cumsum() - row_counts)[batch_tilt_indices, None]
    batch_row_indices = sorted_row_indices[
        start_indices + np.where(valid_mask, row_offsets, row_offsets[:, :1])
    ]
    batches_per_chunk = max(1, _MAX_CHUNK_CELLS // (eta.size * max(batch_size, 30)))
    for start in range(0, len(batch_row_indices), batches_per_chunk):
        chunk = slice(start, start + batches_per_chunk)
        row_indices = batch_row_indices[chunk]
        yield (
            row_indices,
            valid_mask[chunk],
            ElementarySymmetricFunctions(
                np.broadcast_to(eta, (len(row_indices), *eta.shape)),
                tilting_abilities[batch_tilt_indices[chunk]],
                observed_mask[row_indices],
                raw_scores[row_indices],
            ),
        )


def _assign_tilting_abilities(
    eta: FloatArray, observed_mask: BoolArray, raw_scores: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Return abilities at most five standard errors apart, and for each row the index of the likeliest."""
    categories = np.arange(len(eta))
    # The abilities at which two categories of an item are equally probable.
    with np.errstate(invalid="ignore"):
        intersections = (eta[:, None] - eta) / (categories[:, None] - categories)[:, :, None]
    intersections = intersections[np.isfinite(intersections)]
    margin = np.log(eta.size) + 1
    min_ability = intersections.min() - margin
    max_ability = intersections.max() + margin
    abilities = np.arange(min_ability, max_ability + _MAX_TILT_SPACING, _MAX_TILT_SPACING)
    response_share = observed_mask.sum(1).max() / eta.shape[1]
    for _ in range(_MAX_TILT_REFINEMENTS):
        weights, log_scale = compute_category_weights(abilities, eta)
        weight_sums = weights.sum(0)
        expected_scores = (compute_expectation(weights) / weight_sums).sum(1) * response_share
        # The rise in the expected score integrates the information, so a narrow peak cannot be missed.
        standard_error_counts = np.sqrt(np.abs(np.diff(abilities) * np.diff(expected_scores)))
        if standard_error_counts.max() <= _MAX_TILT_STANDARD_ERRORS:
            break
        positions = np.r_[0, np.ceil(standard_error_counts / _MAX_TILT_STANDARD_ERRORS).clip(1).cumsum()]
        previous_abilities = abilities
        abilities = np.interp(np.arange(positions[-1] + 1), positions, abilities)
    else:
        abilities = previous_abilities
    log_normalizers = (np.log(weight_sums) + log_scale).T
    tilt_indices = np.empty(len(raw_scores), np.intp)
    for chunk in iter_row_chunks(*observed_mask.shape):
        row_log_normalizers = observed_mask[chunk].astype(float) @ log_normalizers
        tilt_indices[chunk] = (row_log_normalizers - np.outer(raw_scores[chunk], abilities)).argmin(1)
    return abilities, tilt_indices


def compute_conditional_probabilities(
    eta: FloatArray, observed_mask: BoolArray, raw_scores: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's log ESF, and the conditional probabilities, of shape (categories, rows, items)."""
    log_esf = np.empty(len(raw_scores))
    probabilities = np.empty((len(eta), *observed_mask.shape))
    for row_indices, _, esf in iter_esf_batches(eta, observed_mask, raw_scores):
        log_esf[row_indices] = esf.log_esf
        probabilities[:, row_indices] = esf.conditional_probabilities
    return log_esf, probabilities


def compute_conditional_covariance(
    eta: FloatArray, observed_mask: BoolArray, raw_scores: FloatArray, frequency_weights: FloatArray
) -> FloatArray:
    """Return the conditional covariance of the counts of categories >= 1, of shape (steps * items,) * 2."""
    covariance = np.zeros((eta[1:].size, eta[1:].size))
    with limit_blas_threads(len(covariance)):
        for row_indices, valid_mask, esf in iter_esf_batches(eta, observed_mask, raw_scores):
            covariance += esf.sum_conditional_covariances(frequency_weights[row_indices] * valid_mask).sum(0)
    return covariance
