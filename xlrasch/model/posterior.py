"""The posterior distribution of ability under a normal prior, by quadrature on an evenly spaced grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlrasch.core.arrays import FloatArray, IntArray, iter_row_chunks
from xlrasch.model.probabilities import compute_category_weights, compute_expectation, compute_probabilities

_MAX_NODE = 7  # standard deviations
_NODE_COUNT_RANGE = (31, 1_001)
_MIN_LOG_DENSITY = -200  # subnormal numbers are slow
_MIN_RESPONSES_FOR_QUADRATIC = 30  # their posterior is so narrow that a cubic term is negligible


@dataclass(frozen=True, eq=False)
class AbilityGrid:
    abilities: FloatArray  # (nodes,)
    probabilities: FloatArray  # (categories, nodes, items)
    log_normalizers: FloatArray  # (nodes, items)
    sd: float  # of the prior
    polynomial_degree: int

    @classmethod
    def from_prior(
        cls, eta: FloatArray, max_response_count: int, means: FloatArray, sd: float, refinement: int = 1
    ) -> AbilityGrid:
        """Space the nodes by less than the smallest posterior SD, at which the trapezoid rule is exact."""
        bounds = means.min() - _MAX_NODE * sd, means.max() + _MAX_NODE * sd
        probabilities = compute_probabilities(np.linspace(*bounds, _NODE_COUNT_RANGE[0]), eta)
        variances = compute_expectation(probabilities, 2) - compute_expectation(probabilities) ** 2
        max_information = np.sort(variances)[:, -max_response_count:].sum(1).max()
        # The second term resolves one item's curve, which can be much narrower than any posterior.
        density = max(np.sqrt(sd**-2 + max_information), 1.5)
        node_count = int(np.clip((bounds[1] - bounds[0]) * density, *_NODE_COUNT_RANGE)) * refinement
        abilities = np.linspace(*bounds, node_count)
        weights, log_scale = compute_category_weights(abilities, eta)
        normalizers = weights.sum(0)
        degree = 2 if max_response_count >= _MIN_RESPONSES_FOR_QUADRATIC else 3
        return cls(abilities, weights / normalizers, np.log(normalizers) + log_scale, sd, degree)

    @cached_property
    def expected_scores(self) -> FloatArray:
        return compute_expectation(self.probabilities)

    @cached_property
    def _node_terms(self) -> FloatArray:
        return np.vstack([-self.log_normalizers.T, self.abilities, -((self.abilities / self.sd) ** 2) / 2])

    @property
    def spacing(self) -> float:
        return float(self.abilities[1] - self.abilities[0])

    def iter_chunks(self, row_count: int) -> Iterator[slice]:
        return iter_row_chunks(row_count, max(self.log_normalizers.shape), 1024)

    def compute_posterior(
        self, indicators: FloatArray, raw_scores: FloatArray | IntArray, means: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the posterior, (rows, nodes), and each row's log marginal likelihood without its -eta terms.

        `indicators` is the observed mask as floats, and `means` has each row's prior mean.
        """
        precision = self.sd**-2
        row_terms = np.column_stack([indicators, raw_scores + means * precision, np.ones(len(means))])
        posterior = row_terms @ self._node_terms
        log_scales = posterior.max(1)
        posterior -= log_scales[:, None]
        np.exp(np.maximum(posterior, _MIN_LOG_DENSITY, out=posterior), out=posterior)
        totals = posterior @ np.ones(len(self.abilities))
        posterior /= totals[:, None]
        log_constants = np.log(self.spacing / self.sd / np.sqrt(2 * np.pi)) - precision / 2 * means**2
        return posterior, np.log(totals) + log_scales + log_constants

    def iter_polynomial_weights(self, posterior: FloatArray) -> Iterator[FloatArray]:
        """Yield `posterior` times the polynomials of degree 1, 2, ... that are orthonormal under its rows.

        A smooth function of ability is nearly their sum, so its coefficients give posterior covariances
        without a product for every node.
        """
        nodes = (self.abilities - self.abilities.mean()) / self.sd
        deviations = nodes - (posterior @ nodes)[:, None]
        polynomials, weights = [deviations], posterior * deviations
        norms = [np.maximum(np.vecdot(weights, deviations), 1e-30)]
        yield weights / np.sqrt(norms[0])[:, None]
        for _ in range(self.polynomial_degree - 1):  # the three-term recurrence
            polynomial = deviations * polynomials[-1]
            polynomial -= (np.vecdot(weights, polynomial) / norms[-1])[:, None] * polynomials[-1]
            if len(norms) == 1:
                polynomial -= norms[0][:, None]
            else:
                polynomial -= (norms[-1] / norms[-2])[:, None] * polynomials[-2]
            weights = posterior * polynomial
            polynomials.append(polynomial)
            norms.append(np.maximum(np.vecdot(weights, polynomial), 1e-30))
            yield weights / np.sqrt(norms[-1])[:, None]


@dataclass(frozen=True, eq=False)
class PosteriorMeanEstimator:
    """An AbilityEstimator of the expected a posteriori (EAP) measure, with the posterior SD as its error."""

    means: FloatArray | float  # of the prior: one for all rows, or one for each
    sd: float

    def __call__(
        self, eta: FloatArray, response_counts: NDArray[Any], raw_scores: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        means = np.broadcast_to(self.means, raw_scores.shape)
        grid = AbilityGrid.from_prior(eta, int(response_counts.sum(1).max()), means, self.sd)
        powers = grid.abilities[:, None] ** [1, 2]
        moments = np.empty((len(raw_scores), 2))
        for chunk in grid.iter_chunks(len(raw_scores)):
            posterior = grid.compute_posterior(response_counts[chunk], raw_scores[chunk], means[chunk])[0]
            moments[chunk] = posterior @ powers
        return moments[:, 0], np.sqrt(np.maximum(moments[:, 1] - moments[:, 0] ** 2, 1e-12))
