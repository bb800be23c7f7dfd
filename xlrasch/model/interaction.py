"""The interaction model (Haberman, 2007), in which an item's difficulty is linear in the raw score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, find_nonzero_bounds
from xlrasch.model.conditional import compute_conditional_covariance
from xlrasch.model.elementary_symmetric import ElementarySymmetricFunctions
from xlrasch.model.item_model import ItemModel

_MAX_CHUNK_COVARIANCE_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class RankDeficientItemModel(ItemModel):
    """An item model that also fixes the threshold directions that change no conditional probability.

    For example, with a few items scored 0, 2 and 5, the raw score determines the number of 2s, so their
    frequency is not identified. No slope or regression coefficient depends on these directions.
    """

    null_space_basis: FloatArray  # (threshold parameters, nullity)

    @classmethod
    def from_raw_scores(cls, item_model: ItemModel, raw_scores: FloatArray) -> RankDeficientItemModel:
        """Find the null space of the threshold information of complete rows with these `raw_scores`."""
        item_count = item_model.item_count
        null_space_basis = np.zeros((item_model.parameter_count - item_count, 0))
        if len(null_space_basis) and not item_model.category_mask.all():
            eta = item_model.compute_eta(np.zeros(item_model.parameter_count))
            observed_mask = np.ones((len(raw_scores), item_count), bool)
            covariance = compute_conditional_covariance(
                eta, observed_mask, raw_scores, np.ones(len(raw_scores))
            )
            information_matrix = item_model.project_covariance(covariance)
            eigenvalues, eigenvectors = np.linalg.eigh(information_matrix[item_count:, item_count:])
            null_space_basis = eigenvectors[:, eigenvalues < 1e-9]
        return RankDeficientItemModel(item_model.category_mask, item_model.threshold_groups, null_space_basis)

    def apply_identification_constraint(self, information_matrix: FloatArray) -> FloatArray:
        constrained = super().apply_identification_constraint(information_matrix)
        threshold_slice = slice(self.item_count, self.item_count + len(self.null_space_basis))
        constrained[threshold_slice, threshold_slice] += self.null_space_basis @ self.null_space_basis.T
        return constrained


@dataclass(frozen=True, eq=False)
class InteractionModel(RankDeficientItemModel):
    """The parameter vector ends with a slope for each item in `slope_mask`. The slopes sum to 0."""

    slope_mask: BoolArray
    # Raw scores are standardized so that slopes are in logits, like the other parameters.
    raw_score_mean: float
    raw_score_sd: float

    @cached_property
    def parameter_count(self) -> int:
        return self.item_count + len(self.null_space_basis) + int(self.slope_mask.sum())

    @property
    def slope_slice(self) -> slice:
        return slice(self.item_count + len(self.null_space_basis), self.parameter_count)

    def standardize_raw_scores(self, raw_scores: FloatArray) -> FloatArray:
        return (raw_scores - self.raw_score_mean) / self.raw_score_sd

    def compute_eta_by_score(self, parameters: FloatArray, raw_scores: FloatArray) -> FloatArray:
        """Return eta at each raw score, of shape (scores, categories, items)."""
        slopes = np.zeros(self.item_count)
        slopes[self.slope_mask] = parameters[self.slope_slice]
        z_scores = self.standardize_raw_scores(raw_scores)
        return self.compute_eta(parameters) - z_scores[:, None, None] * np.outer(self.category_scores, slopes)

    def project_by_score(self, covariances: FloatArray, raw_scores: FloatArray) -> FloatArray:
        """Return the information matrix, slopes included, from one covariance matrix per raw score."""
        z_score_powers = self.standardize_raw_scores(raw_scores) ** np.arange(3)[:, None]
        constant, linear, quadratic = map(
            self.project_covariance, np.tensordot(z_score_powers, covariances, 1)
        )
        item_indices = np.flatnonzero(self.slope_mask)
        upper_blocks = [constant, -linear[:, item_indices]]
        lower_blocks = [-linear[item_indices], quadratic[np.ix_(item_indices, item_indices)]]
        return np.block([upper_blocks, lower_blocks])

    def project_onto_constraint(self, values: FloatArray) -> FloatArray:
        projected = super().project_onto_constraint(values)
        projected[self.slope_slice] -= values[self.slope_slice].mean(0)
        return projected

    def apply_identification_constraint(self, information_matrix: FloatArray) -> FloatArray:
        constrained = super().apply_identification_constraint(information_matrix)
        mean_information = information_matrix.diagonal()[self.slope_slice].mean()
        constrained[self.slope_slice, self.slope_slice] += mean_information / self.slope_mask.sum()
        return constrained


def iter_esf_batches_by_score(
    eta: FloatArray, raw_scores: FloatArray
) -> Iterator[tuple[slice, ElementarySymmetricFunctions]]:
    """Yield (row slice, esf) for complete rows, one row per batch. `eta` is (rows, categories, items)."""
    tilting_abilities = _solve_tilting_abilities(eta, raw_scores)
    rows_per_chunk = max(1, _MAX_CHUNK_COVARIANCE_CELLS // eta[0, 1:].size ** 2)
    observed_mask = np.ones((len(raw_scores), 1, eta.shape[2]), bool)
    for start in range(0, len(raw_scores), rows_per_chunk):
        chunk = slice(start, start + rows_per_chunk)
        esf = ElementarySymmetricFunctions(
            eta[chunk], tilting_abilities[chunk], observed_mask[chunk], raw_scores[chunk, None]
        )
        yield chunk, esf


def _solve_tilting_abilities(eta: FloatArray, raw_scores: FloatArray) -> FloatArray:
    """Return, by bisection, the approximate ability at which each row's expected score is its raw score."""
    category_scores = np.arange(eta.shape[1])
    category_mask = np.isfinite(eta)
    min_categories, max_categories = find_nonzero_bounds(category_mask[0])
    target_scores = np.clip(raw_scores, min_categories.sum() + 0.3, max_categories.sum() - 0.3)
    abilities = np.zeros(len(raw_scores))
    step = np.ptp(eta[category_mask]) + np.log(eta[0].size) + 2
    while (step := step / 2) > 0.05 / len(category_scores):
        log_weights = np.outer(abilities, category_scores)[:, :, None] - eta
        weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
        expected_scores = (category_scores @ weights / weights.sum(1)).sum(1)
        abilities += step * np.sign(target_scores - expected_scores)
    return abilities
