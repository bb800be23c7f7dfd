"""Residual statistics averaged over each subject's posterior, for designs that adapt to the responses.

Given ability, a residual has mean 0 however earlier responses selected its item. The posterior mean of a sum
of residuals therefore has mean 0 too, which is not so for residuals at a point estimate or a raw score.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, divide_or_nan
from xlrasch.estimation.mml import MmlFit
from xlrasch.model.posterior import AbilityGrid

_MIN_VARIANCE = 1e-3  # bounds an outfit term at a node far from the item
_MAX_SLOPE_SUBJECTS = 2_000
_INTERCEPT_ITERATIONS = 25


class SubjectPosteriors(NamedTuple):
    grid: AbilityGrid
    scores: IntArray  # (subjects, items)
    posterior: FloatArray  # (subjects, nodes)

    @property
    def deviations(self) -> FloatArray:
        """Each category's score less the expected score, of shape (categories, nodes, items)."""
        return np.arange(len(self.grid.probabilities))[:, None, None] - self.grid.expected_scores

    @property
    def variances(self) -> FloatArray:
        return (self.grid.probabilities * self.deviations**2).sum(0)

    def integrate(self, values: FloatArray, node_weights: FloatArray | None = None) -> FloatArray:
        """Return the posterior mean of `values` in each observed cell, and 0 elsewhere.

        `values` has shape (nodes, items), or (categories, nodes, items) if it depends on the score.
        """
        node_weights = self.posterior if node_weights is None else node_weights
        if values.ndim == 2:
            return node_weights @ values * (self.scores >= 0)
        means = np.take_along_axis(node_weights @ values, np.maximum(self.scores, 0)[None].astype(np.intp), 0)
        return means[0] * (self.scores >= 0)


def iter_subject_posteriors(fit: MmlFit) -> Iterator[SubjectPosteriors]:
    likelihood, responses, strata = fit.likelihood, fit.data.responses, fit.data.strata
    means = (likelihood.design.matrix @ fit.coefficients)[likelihood.design.row_indices]
    variance_indices = likelihood.design.variance_indices[likelihood.design.row_indices]
    for group_index, grid, _ in likelihood.iter_posteriors(fit.all_parameters):
        subject_indices = np.flatnonzero(variance_indices == group_index)
        for chunk in grid.iter_chunks(len(subject_indices)):
            indices = subject_indices[chunk]
            scores, raw_scores = responses.scores[indices], strata.raw_scores[strata.stratum_indices[indices]]
            yield SubjectPosteriors(
                grid, scores, grid.compute_posterior(1.0 * (scores >= 0), raw_scores, means[indices])[0]
            )


def compute_posterior_mean_squares(fit: MmlFit) -> tuple[FloatArray, FloatArray]:
    """Return the mean squares and their z, each of shape (2, items): infit, then outfit."""
    sums = np.zeros((2, 5, fit.data.item_model.item_count))
    residual_squares = np.full(sums.shape[2], 1e-12)
    for chunk in iter_subject_posteriors(fit):
        deviations, variances = chunk.deviations, chunk.variances
        residuals = chunk.integrate(deviations)
        residual_squares += (residuals**2).sum(0)
        for statistic_sums, weights in zip(
            sums, (np.ones_like(variances), 1 / np.maximum(variances, _MIN_VARIANCE))
        ):
            terms = weights * (deviations**2 - variances)
            excesses = chunk.integrate(terms)
            model_variances = chunk.integrate((chunk.grid.probabilities * terms**2).sum(0))
            cells = (
                chunk.integrate(weights * variances),
                excesses,
                excesses**2,
                excesses * residuals,
                model_variances,
            )
            statistic_sums += [values.sum(0) for values in cells]
    denominators, excesses, squares, products, model_variances = sums.transpose(1, 0, 2)
    # The empirical variance, less what the difficulty absorbs, is too small if no rare response occurred.
    variances = squares - products**2 / residual_squares
    variances = np.where(excesses > 0, variances, np.maximum(variances, model_variances))
    z = divide_or_nan(excesses, np.sqrt(np.maximum(variances, model_variances / 4)))
    return 1 + divide_or_nan(excesses, denominators), z


def compute_posterior_correlations(fit: MmlFit) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the pairwise counts, the residual correlations and their null SDs, each (items, items)."""
    item_count = fit.data.item_model.item_count
    counts, products, product_squares, variance_products, square_sums = np.zeros((5, item_count, item_count))
    for chunk in iter_subject_posteriors(fit):
        deviations, indicators = chunk.deviations, 1.0 * (chunk.scores >= 0)
        residuals, variances = chunk.integrate(deviations), chunk.integrate(chunk.variances)
        counts += indicators.T @ indicators
        products += residuals.T @ residuals
        for node_weights in chunk.grid.iter_polynomial_weights(chunk.posterior):
            loadings = chunk.integrate(deviations[0], node_weights)
            products += loadings.T @ loadings
        product_squares += (residuals**2).T @ residuals**2
        variance_products += variances.T @ variances
        square_sums += variances.T @ indicators
    scales = np.sqrt(np.where(counts > 2, square_sums * square_sums.T, np.nan))
    return (
        counts,
        np.clip(products / scales, -1, 1),
        np.sqrt(np.maximum(product_squares, variance_products)) / scales,
    )


def compute_slope_log_likelihoods(fit: MmlFit, item_index: int, slopes: FloatArray) -> FloatArray:
    """Return the marginal log-likelihood, up to a constant, with the item's slope at each of `slopes`.

    The item's intercepts are estimated again, and all other parameters are fixed.
    """
    scores = fit.data.responses.scores
    scores = scores[scores[:, item_index] >= 0][:_MAX_SLOPE_SUBJECTS]
    categories, item_scores, counts = np.unique(
        scores[:, item_index], return_inverse=True, return_counts=True
    )
    scores[:, item_index] = -1
    means = np.full(len(scores), fit.coefficients.mean())
    grid = next(fit.likelihood.iter_posteriors(fit.all_parameters))[1]
    rest_posterior = grid.compute_posterior(1.0 * (scores >= 0), np.maximum(scores, 0).sum(1), means)[0]
    odds = np.exp(
        np.clip(slopes[:, None, None] * np.outer(categories - categories.mean(), grid.abilities), -50, 50)
    )
    for _ in range(_INTERCEPT_ITERATIONS):
        probabilities = odds / odds.sum(1, keepdims=True)  # (slopes, categories, nodes)
        joint = rest_posterior * probabilities[:, item_scores]
        likelihoods = joint.sum(2)
        node_counts = (1 / likelihoods)[:, None] @ joint
        odds = probabilities * (counts / np.vecdot(node_counts, probabilities))[..., None]
    return np.log(likelihoods).sum(1)
