"""The marginal likelihood (Bock and Aitkin, 1981) and its derivatives.

The observed information is the complete-data information minus the posterior covariance of the complete-data
gradient (Louis, 1982). The parameters are those of the items, the design's coefficients, then each log(sd).
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, count_codes
from xlrasch.data.responses import Responses
from xlrasch.data.score_strata import ScoreStrata
from xlrasch.estimation.information_matrix import ItemInformationAccumulator
from xlrasch.estimation.newton import NewtonState
from xlrasch.model.item_model import ItemModel
from xlrasch.model.latent_design import LatentDesign
from xlrasch.model.posterior import AbilityGrid

# The penalty _SD_PENALTY / sd ** 2 keeps log(sd) finite where the scores vary no more than by chance.
_SD_PENALTY = 1e-6
# Far from the maximum, the observed information can be indefinite. A share of 0 gives an EM-like step.
_MISSING_INFORMATION_SHARES = (1, 0.9, 0.5, 0)
# The information matrix is reused while no parameter has changed by more than this.
_INFORMATION_REUSE_DISTANCE = 0.002


class MarginalData(NamedTuple):
    """Responses to exactly the items of `item_model`, with extreme scores included."""

    item_model: ItemModel
    responses: Responses
    strata: ScoreStrata


@dataclass(frozen=True)
class MarginalState(NewtonState):
    information_matrix: FloatArray  # with the identification constraint


class PosteriorChunk(NamedTuple):
    case_indices: IntArray
    indicators: FloatArray  # the observed mask
    means: FloatArray  # of the prior
    posterior: FloatArray  # (cases, nodes)
    log_likelihoods: FloatArray


class MarginalLikelihood:
    """A case is the subjects that share a stratum and a row of the design."""

    def __init__(self, data: MarginalData, design: LatentDesign) -> None:
        self.item_model, responses, strata = data
        self.design = design
        row_count = len(design.matrix)
        if row_count == 1:
            keys, self.case_indices = np.arange(len(strata.raw_scores)), strata.stratum_indices
        else:
            subject_keys = strata.stratum_indices * row_count + design.row_indices
            keys, self.case_indices = np.unique(subject_keys, return_inverse=True)
        self._stratum_indices, self._row_indices = np.divmod(keys, row_count)
        self._strata = strata
        self._weights = np.bincount(self.case_indices, responses.weights).astype(float)
        self.category_counts = responses.category_counts
        if responses.weights is not None:
            self.category_counts = count_codes(responses.scores, responses.max_score + 1, responses.weights)
        fixed_values = self.item_model.fixed_values
        self.has_free_items = fixed_values is None or bool(np.isnan(fixed_values).any())
        # Fixed items are no parameters at all, which saves their information matrix.
        self.item_parameter_count = self.item_model.parameter_count * self.has_free_items
        self.log_sd_start = self.item_parameter_count + design.matrix.shape[1]
        self._information_parameters: FloatArray | float = np.inf
        self._information: FloatArray = np.empty(0)

    def get_item_parameters(self, parameters: FloatArray) -> FloatArray:
        fixed_values = self.item_model.fixed_values
        return (
            parameters[: self.item_parameter_count]
            if fixed_values is None or self.has_free_items
            else fixed_values
        )

    def iter_posteriors(
        self, parameters: FloatArray, refinement: int = 1
    ) -> Iterator[tuple[int, AbilityGrid, Iterator[PosteriorChunk]]]:
        """Yield the index, the grid and the posteriors of each variance group."""
        eta = self.item_model.compute_eta(self.get_item_parameters(parameters))
        row_means = self.design.matrix @ parameters[self.item_parameter_count : self.log_sd_start]
        means, strata = row_means[self._row_indices], self._strata
        variance_indices = self.design.variance_indices[self._row_indices]

        def iter_chunks(grid: AbilityGrid, case_indices: IntArray) -> Iterator[PosteriorChunk]:
            for chunk in grid.iter_chunks(len(case_indices)):
                indices = case_indices[chunk]
                stratum_indices = self._stratum_indices[indices]
                indicators = strata.observed_mask[stratum_indices].astype(float)
                results = grid.compute_posterior(
                    indicators, strata.raw_scores[stratum_indices], means[indices]
                )
                yield PosteriorChunk(indices, indicators, means[indices], *results)

        for group_index, sd in enumerate(np.exp(parameters[self.log_sd_start :]).tolist()):
            if len(case_indices := np.flatnonzero(variance_indices == group_index)):
                max_count = int(strata.response_counts.max())
                grid = AbilityGrid.from_prior(eta, max_count, means[case_indices], sd, refinement)
                yield group_index, grid, iter_chunks(grid, case_indices)

    def compute_expected_gradients(self, parameters: FloatArray) -> FloatArray:
        """Return each case's gradient, (cases, parameters), without the items' sufficient statistics."""
        gradients = np.zeros((len(self._weights), len(parameters)))
        for group_index, grid, chunks in self.iter_posteriors(parameters):
            for chunk in chunks:
                indices = np.ix_(chunk.case_indices, self._get_parameter_indices(group_index))
                gradients[indices] = self._integrate_gradient(grid, chunk, chunk.posterior)
        return gradients

    def project_onto_constraint(self, values: FloatArray) -> FloatArray:
        if not (count := self.item_parameter_count):
            return values
        return np.concatenate([self.item_model.project_onto_constraint(values[:count]), values[count:]])

    def __call__(self, parameters: FloatArray) -> MarginalState:
        item_model, count = self.item_model, self.item_parameter_count
        eta = item_model.compute_eta(self.get_item_parameters(parameters))
        needs_information = (
            np.abs(parameters - self._information_parameters).max() > _INFORMATION_REUSE_DISTANCE
        )
        log_likelihood = -float(
            self.category_counts[item_model.category_mask] @ eta[item_model.category_mask]
        )
        gradient: FloatArray = np.zeros(len(parameters))
        expected_counts = np.zeros(eta.shape)
        accumulator = ItemInformationAccumulator(item_model)
        complete_information, missing_information = np.zeros((2, len(parameters), len(parameters)))
        for group_index, grid, chunks in self.iter_posteriors(parameters):
            indices = self._get_parameter_indices(group_index)
            response_counts = np.zeros(grid.log_normalizers.shape)
            group_missing_information = np.zeros((len(indices), len(indices)))
            for chunk in chunks:
                weights = self._weights[chunk.case_indices]
                log_likelihood += float(weights @ chunk.log_likelihoods)
                distribution_gradients = self._integrate_distribution_gradient(grid, chunk, chunk.posterior)
                gradient[indices[count:]] += weights @ distribution_gradients
                if count:
                    response_counts += (chunk.posterior.T * weights) @ chunk.indicators
                if needs_information:
                    complete_information[np.ix_(indices[count:], indices[count:])] += (
                        self._sum_distribution_information(grid, chunk, distribution_gradients)
                    )
                    for node_weights in grid.iter_polynomial_weights(chunk.posterior):
                        loadings = self._integrate_gradient(grid, chunk, node_weights)
                        loadings *= np.sqrt(weights)[:, None]
                        group_missing_information += loadings.T @ loadings
            expected_counts += (grid.probabilities * response_counts).sum(1)
            if needs_information:
                missing_information[np.ix_(indices, indices)] += group_missing_information
                accumulator.add_weighted_cells(grid.probabilities, response_counts)
        if count:
            gradient[:count] = item_model.project_gradient((expected_counts - self.category_counts)[:, None])[
                0
            ]
        precisions, values = self.design.prior_precisions, parameters[count:]
        sd_penalties = (
            _SD_PENALTY * np.exp(-2 * values) * (np.arange(count, len(parameters)) >= self.log_sd_start)
        )
        deviations = values - self.design.prior_means
        log_likelihood -= float(precisions @ deviations**2 / 2 + sd_penalties.sum())
        gradient[count:] += 2 * sd_penalties - precisions * deviations
        if needs_information:
            if count:
                complete_information[:count, :count] = accumulator.compute_matrix()
            complete_information[count:, count:] += np.diag(precisions + 4 * sd_penalties)
            self._information = self._combine_information(complete_information, missing_information)
            self._information_parameters = parameters
        gradient = self.project_onto_constraint(gradient)
        step = np.linalg.solve(self._information, gradient)
        return MarginalState(log_likelihood, step, float(gradient @ step), 0, self._information)

    def _get_parameter_indices(self, group_index: int) -> IntArray:
        return np.append(np.arange(self.log_sd_start), self.log_sd_start + group_index)

    def _integrate_gradient(
        self, grid: AbilityGrid, chunk: PosteriorChunk, node_weights: FloatArray
    ) -> FloatArray:
        """Sum the complete-data gradient over the nodes, for the parameters of one variance group."""
        distribution_part = self._integrate_distribution_gradient(grid, chunk, node_weights)
        if not self.has_free_items:
            return distribution_part
        item_part = self.item_model.collect_derivatives(
            node_weights @ grid.expected_scores * chunk.indicators,
            node_weights @ grid.probabilities[1:-1] * chunk.indicators,
        )
        return np.hstack([item_part, distribution_part])

    def _integrate_distribution_gradient(
        self, grid: AbilityGrid, chunk: PosteriorChunk, node_weights: FloatArray
    ) -> FloatArray:
        center = grid.abilities.mean()
        totals, sums, square_sums = (node_weights @ np.vander(grid.abilities - center, 3, increasing=True)).T
        means, variance = chunk.means - center, grid.sd**2
        deviations = sums - means * totals
        squared_deviations = square_sums - means * (sums + deviations)
        predictors = self.design.matrix[self._row_indices[chunk.case_indices]]
        return (
            np.column_stack([predictors * deviations[:, None], squared_deviations - variance * totals])
            / variance
        )

    def _sum_distribution_information(
        self, grid: AbilityGrid, chunk: PosteriorChunk, gradients: FloatArray
    ) -> FloatArray:
        weights = self._weights[chunk.case_indices]
        predictors = self.design.matrix[self._row_indices[chunk.case_indices]]
        information = np.empty((gradients.shape[1],) * 2)
        information[:-1, :-1] = (predictors.T * weights) @ predictors / grid.sd**2
        information[-1] = information[:, -1] = 2 * weights @ gradients
        information[-1, -1] += 2 * weights.sum()
        return information

    def _combine_information(
        self, complete_information: FloatArray, missing_information: FloatArray
    ) -> FloatArray:
        count = self.item_parameter_count
        for share in _MISSING_INFORMATION_SHARES:
            information = complete_information - share * missing_information
            if count:
                item_block = self.item_model.apply_identification_constraint(information[:count, :count])
                information = self.project_onto_constraint(self.project_onto_constraint(information).T)
                information[:count, :count] = item_block
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(information)
                return information
        # Far from a group's mean, even the complete information is indefinite.
        information[count:, count:] = np.diag(information.diagonal()[count:])
        return information
