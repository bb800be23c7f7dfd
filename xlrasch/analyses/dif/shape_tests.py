"""Tests of DIF in an item's slope (non-uniform DIF) and in its thresholds, conditional on the raw score.

Each group's departure from its own fit is estimated by one Newton step, and the groups are compared by a Wald
test. Misfit that the groups share therefore cancels.
"""

from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, iter_row_chunks
from xlrasch.estimation.cml import CmlFit
from xlrasch.inference.subgroup_fits import SubgroupFit
from xlrasch.model.ability import estimate_wle
from xlrasch.model.conditional import compute_conditional_probabilities
from xlrasch.model.probabilities import compute_expectation

_MIN_INFORMATION = 2.0  # with less, a step is far from normally distributed
_MIN_CATEGORY_COUNT = 5  # expected; a threshold test has a degree of freedom for each beyond two
_MAX_POLYNOMIAL_DEGREE = 3
_MIN_CHUNK_STRATUM_COUNT = 4_000


class ItemShapes(NamedTuple):
    """One group's statistics for all items, with no information where there is no estimate."""

    slopes: FloatArray  # the discrimination, less 1
    slope_information: FloatArray
    polynomial_scores: FloatArray  # (items, degrees): of the powers of the item score, from 1
    polynomial_information: FloatArray  # (items, degrees, degrees)
    category_counts: FloatArray  # the number of well-used categories


def estimate_item_shapes(subgroup: SubgroupFit) -> ItemShapes:
    item_count, degree = len(subgroup.included_item_mask), _MAX_POLYNOMIAL_DEGREE
    shapes = ItemShapes(
        *(np.zeros((item_count, *shape)) for shape in ((), (), (degree,), (degree, degree), ()))
    )
    if not isinstance(fit := subgroup.fit, CmlFit):
        return shapes
    statistics, item_mask = fit.statistics, subgroup.included_item_mask
    abilities = estimate_wle(fit.eta, statistics.observed_mask, statistics.raw_scores)[0]
    categories = statistics.item_model.category_scores
    # (categories, items, degrees), from -1 to 1 over each item's range.
    min_categories, max_categories = statistics.item_model.category_bounds
    positions = (2 * categories[:, None] - min_categories - max_categories) / (
        max_categories - min_categories
    )
    powers = (positions * statistics.item_model.category_mask)[..., None] ** np.arange(1, degree + 1)
    expected_counts = np.zeros(fit.eta.shape)
    variance_moments, mean_products = (
        np.zeros((3, len(fit.difficulties))),
        np.zeros((len(fit.difficulties), degree, degree)),
    )
    slope_scores = abilities[subgroup.stratum_indices] @ np.maximum(subgroup.scores, 0)
    for chunk in iter_row_chunks(len(abilities), fit.eta.size, _MIN_CHUNK_STRATUM_COUNT):
        weights = statistics.frequency_weights[chunk]
        probabilities = compute_conditional_probabilities(
            fit.eta, statistics.observed_mask[chunk], statistics.raw_scores[chunk]
        )[1]
        means = compute_expectation(probabilities)
        slope_scores -= (weights * abilities[chunk]) @ means
        variance_moments += (weights * abilities[chunk] ** np.arange(3)[:, None]) @ (
            compute_expectation(probabilities, 2) - means**2
        )
        expected_counts += weights @ probabilities
        if len(categories) > 2:
            power_means = probabilities.transpose(2, 1, 0) @ powers.transpose(
                1, 0, 2
            )  # (items, strata, degrees)
            mean_products += power_means.mT * weights @ power_means
    slope_information = variance_moments[2] - variance_moments[1] ** 2 / np.maximum(
        variance_moments[0], 1e-12
    )
    shapes.slope_information[item_mask] = slope_information
    shapes.slopes[item_mask] = slope_scores / np.maximum(slope_information, 1e-12)
    shapes.polynomial_scores[item_mask] = np.einsum(
        "ki,kid->id", statistics.category_counts - expected_counts, powers
    )
    shapes.polynomial_information[item_mask] = (
        np.einsum("ki,kid,kie->ide", expected_counts, powers, powers) - mean_products
    )
    shapes.category_counts[item_mask] = (expected_counts >= _MIN_CATEGORY_COUNT).sum(0)
    return shapes


def compare_slopes(focal: ItemShapes, reference: ItemShapes) -> tuple[FloatArray, FloatArray]:
    """Return the focal less the reference slope, and its z. NaN where either has too little information."""
    information = np.array([focal.slope_information, reference.slope_information])
    valid_mask: BoolArray = (information >= _MIN_INFORMATION).all(0)
    differences = np.where(valid_mask, focal.slopes - reference.slopes, np.nan)
    return differences, differences / np.sqrt((1 / information.clip(_MIN_INFORMATION)).sum(0))


def compare_thresholds(focal: ItemShapes, reference: ItemShapes) -> tuple[FloatArray, FloatArray]:
    """Return the largest difference in a category's log-weight beyond that of the difficulty, and its p."""
    from scipy.special import chdtrc

    sizes, p_values = np.full((2, len(focal.slopes)), np.nan)
    degrees = (
        np.minimum(focal.category_counts, reference.category_counts).clip(max=_MAX_POLYNOMIAL_DEGREE + 1) - 1
    )
    for degree in range(2, _MAX_POLYNOMIAL_DEGREE + 1):
        mask = degrees == degree
        covariances = [
            np.linalg.pinv(each.polynomial_information[mask, :degree, :degree]) for each in (focal, reference)
        ]
        steps = [
            np.matvec(covariance, each.polynomial_scores[mask, :degree])
            for covariance, each in zip(covariances, (focal, reference))
        ]
        differences = (steps[0] - steps[1])[:, 1:]
        precisions = np.linalg.pinv((covariances[0] + covariances[1])[:, 1:, 1:])
        p_values[mask] = chdtrc(degree - 1, np.vecdot(differences, np.matvec(precisions, differences)))
        positions = np.linspace(-1, 1, 9)
        deviations = np.array([positions**2 - 1, positions**3 - positions])[: degree - 1]  # 0 at both ends
        sizes[mask] = np.abs(differences @ deviations).max(1)
    return sizes, p_values
