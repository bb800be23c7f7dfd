"""Blocks of the joint Fisher information matrix, from which JML and CML eliminate the abilities.

`probabilities` has shape (categories, rows, items), and is 0 for a missing response.
"""

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.model.item_model import ItemModel
from xlrasch.model.probabilities import compute_expectation


class ItemInformationAccumulator:
    """Sums over rows the information matrix of the item parameters, with the abilities fixed."""

    def __init__(self, item_model: ItemModel) -> None:
        step_count = len(item_model.category_scores) - 1
        self._item_model = item_model
        self._expected_counts = np.zeros(item_model.category_mask.shape)
        self._outer_product_sums = np.zeros((item_model.item_count, step_count, step_count))

    def add_rows(self, probabilities: FloatArray, frequency_weights: FloatArray) -> FloatArray:
        """Accumulate the rows, and return their expected category counts."""
        expected_counts = frequency_weights @ probabilities
        self._expected_counts += expected_counts
        if len(probabilities) == 2:
            self._outer_product_sums[:, 0, 0] += frequency_weights @ probabilities[1] ** 2
        else:
            self._add_outer_products(probabilities, frequency_weights)
        return expected_counts

    def add_weighted_cells(self, probabilities: FloatArray, cell_weights: FloatArray) -> None:
        """Accumulate rows whose weights, of shape (rows, items), differ by item."""
        self._expected_counts += (probabilities * cell_weights).sum(1)
        self._add_outer_products(probabilities, cell_weights.T[:, None])

    def _add_outer_products(self, probabilities: FloatArray, weights: FloatArray) -> None:
        weighted = np.multiply(probabilities[1:].transpose(2, 0, 1), np.sqrt(weights), order="C")
        self._outer_product_sums += weighted @ weighted.transpose(0, 2, 1)

    def compute_matrix(self) -> FloatArray:
        diagonal_matrices = self._expected_counts[1:].T[:, :, None] * np.eye(len(self._expected_counts) - 1)
        return self._item_model.project_item_blocks(diagonal_matrices - self._outer_product_sums)


def compute_cross_information(
    item_model: ItemModel, probabilities: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the means and variances of the item scores, and the cross information, (rows, parameters).

    The cross information is the covariance of a row's raw score with a parameter's sufficient statistic.
    """
    means = compute_expectation(probabilities)
    variances = compute_expectation(probabilities, 2) - means * means
    inner_covariances = probabilities[1:-1] * (item_model.category_scores[1:-1, None, None] - means)
    return means, variances, item_model.collect_derivatives(variances, inner_covariances)
