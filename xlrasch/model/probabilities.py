"""Category probabilities and score moments, conditional on ability."""

from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray

_MAX_SAFE_EXPONENT = 600


def compute_category_weights(abilities: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray | float]:
    """Return (weights, log_scale), where weights = exp(k * ability - eta - log_scale).

    `weights` has shape (categories, subjects, items). `log_scale` prevents overflow.
    """
    ability_terms = np.arange(len(eta))[:, None] * abilities
    exponent_bound = np.abs(ability_terms[-1]).max(initial=0) + np.abs(eta[np.isfinite(eta)]).max(initial=0)
    if exponent_bound < _MAX_SAFE_EXPONENT:
        # An outer product avoids one exp per cell.
        return np.exp(ability_terms)[:, :, None] * np.exp(-eta)[:, None, :], 0.0
    log_weights = ability_terms[:, :, None] - eta[:, None, :]
    log_scale = log_weights.max(0)
    return np.exp(log_weights - log_scale), log_scale


def compute_probabilities(abilities: FloatArray, eta: FloatArray) -> FloatArray:
    """Return the category probabilities, of shape (categories, subjects, items)."""
    probabilities = compute_category_weights(abilities, eta)[0]
    probabilities /= _sum_categories(probabilities)
    return probabilities


def compute_observed_probabilities(
    abilities: FloatArray, eta: FloatArray, observed_mask: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities, with 0 for a missing response, and each row's sum of log normalizers."""
    probabilities, log_scale = compute_category_weights(abilities, eta)
    indicators, normalizers = observed_mask.astype(float), _sum_categories(probabilities)
    probabilities *= indicators / normalizers
    # One logarithm per row is several times faster than one per cell.
    with np.errstate(over="ignore", divide="ignore"):
        log_normalizers = np.log((normalizers * indicators + ~observed_mask).prod(1))
    if np.ndim(log_scale) or not (np.abs(log_normalizers) < _MAX_SAFE_EXPONENT).all():
        log_normalizers = np.vecdot(indicators, np.log(normalizers) + log_scale)
    return probabilities, log_normalizers


def _sum_categories(values: FloatArray) -> FloatArray:
    return values[0] + values[1] if len(values) == 2 else values.sum(0)


def compute_expectation(probabilities: FloatArray, power: int = 1) -> FloatArray:
    """Return E[score ** power], where axis 0 of `probabilities` is the score."""
    if len(probabilities) == 2 and power:
        return probabilities[1]
    score_powers = np.arange(len(probabilities), dtype=float) ** power
    return (score_powers @ probabilities.reshape(len(probabilities), -1)).reshape(probabilities.shape[1:])


class Moments(NamedTuple):
    """The mean and central moments of the item scores, each of shape (subjects, items)."""

    mean: FloatArray
    variance: FloatArray
    third_moment: FloatArray
    fourth_moment: FloatArray


def compute_moments(abilities: FloatArray, eta: FloatArray) -> Moments:
    terms = compute_probabilities(abilities, eta)
    mean = compute_expectation(terms)
    if len(eta) == 2:
        variance = terms[0] * mean
        return Moments(mean, variance, variance * (terms[0] - mean), variance * (1 - 3 * variance))
    deviations = np.arange(len(eta))[:, None, None] - mean
    terms *= deviations
    central_moments = []
    for _ in range(3):
        terms *= deviations
        central_moments.append(terms.sum(0))
    return Moments(mean, *central_moments)
