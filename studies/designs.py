"""Simulated test designs. Each returns 0/1 scores, with NaN for an item not given, and the difficulties."""

from collections.abc import Callable

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray

# (subject_count, rng, index of a miskeyed item or None) -> (scores, difficulties)
type Design = Callable[[int, np.random.Generator, int | None], tuple[FloatArray, FloatArray]]

_ADAPTIVE_TEST_LENGTH = 15
_ADAPTIVE_CANDIDATE_COUNT = 5  # the next item is drawn from this many nearest ones


def draw_complete_scores(
    abilities: FloatArray,
    difficulties: FloatArray,
    rng: np.random.Generator,
    miskeyed_index: int | None = None,
) -> FloatArray:
    logits = abilities[:, None] - difficulties
    scores = (logits > rng.logistic(size=logits.shape)).astype(float)
    if miskeyed_index is not None:
        scores[:, miskeyed_index] = 1 - scores[:, miskeyed_index]
    return scores


def _define_design(
    difficulties: FloatArray, select_items: Callable[[FloatArray, FloatArray, np.random.Generator], BoolArray]
) -> Design:
    """`select_items` takes the complete scores and the abilities, and returns the mask of the given items."""

    def simulate_design(
        subject_count: int, rng: np.random.Generator, miskeyed_index: int | None
    ) -> tuple[FloatArray, FloatArray]:
        abilities = rng.normal(0, 1.2, subject_count)
        scores = draw_complete_scores(abilities, difficulties, rng, miskeyed_index)
        return np.where(select_items(scores, abilities, rng), scores, np.nan), difficulties

    return simulate_design


def _select_adaptively(scores: FloatArray, _abilities: FloatArray, rng: np.random.Generator) -> BoolArray:
    difficulties, nodes = np.linspace(-3, 3, scores.shape[1]), np.linspace(-5, 5, 41)
    subject_indices, given_mask = np.arange(len(scores)), np.zeros(scores.shape, bool)
    posterior = np.tile(np.exp(-(nodes**2) / 2), (len(scores), 1))
    for _ in range(_ADAPTIVE_TEST_LENGTH):
        distances = np.abs((posterior @ nodes / posterior.sum(1))[:, None] - difficulties) + 99 * given_mask
        ranks = rng.integers(_ADAPTIVE_CANDIDATE_COUNT, size=len(scores))
        item_indices = distances.argsort(1)[subject_indices, ranks]
        given_mask[subject_indices, item_indices] = True
        signs = 2 * scores[subject_indices, item_indices, None] - 1
        posterior /= 1 + np.exp(-signs * (nodes - difficulties[item_indices, None]))
    return given_mask


def _select_second_module(hard_mask: BoolArray) -> BoolArray:
    return np.column_stack([np.ones_like(hard_mask), ~hard_mask, hard_mask]).repeat(8, 1)


def _stop_after_three_wrong(scores: FloatArray, *_: object) -> BoolArray:
    run_mask = (scores[:, :-2] + scores[:, 1:-1] + scores[:, 2:] == 0).cumsum(1) > 0
    return ~np.pad(run_mask, ((0, 0), (3, 0)))[:, :-1]


def _select_by_precise_prior(
    scores: FloatArray, abilities: FloatArray, rng: np.random.Generator
) -> BoolArray:
    targets = rng.normal(abilities, 0.3)[:, None] + rng.normal(0, 0.4, scores.shape)
    distances = np.abs(targets - np.linspace(-3, 3, scores.shape[1]))
    return distances.argsort(1).argsort(1) < _ADAPTIVE_TEST_LENGTH


def _stop_at_time_limit(scores: FloatArray, abilities: FloatArray, rng: np.random.Generator) -> BoolArray:
    return np.arange(scores.shape[1]) < rng.normal(17 + 1.5 * abilities, 4).clip(4)[:, None]


_MODULE_DIFFICULTIES = (np.linspace(-1, 1, 8) + np.array([[0], [-1], [1]])).ravel()

RESPONSE_DEPENDENT_DESIGNS = {
    "Adaptive, 15 of 60": _define_design(np.linspace(-3, 3, 60), _select_adaptively),
    "Two-stage routing": _define_design(
        _MODULE_DIFFICULTIES, lambda scores, *_: _select_second_module(scores[:, :8].sum(1) > 4)
    ),
    "Stop after three wrong": _define_design(np.linspace(-3, 3, 20), _stop_after_three_wrong),
}
OTHER_DESIGNS = {
    "Complete": _define_design(np.linspace(-2, 2, 20), lambda scores, *_: np.ones(scores.shape, bool)),
    "Missing at random": _define_design(
        np.linspace(-2, 2, 20), lambda scores, _, rng: rng.random(scores.shape) > 0.3
    ),
    "Speeded": _define_design(np.linspace(-2, 2, 20), _stop_at_time_limit),
    "Booklets by prior ability": _define_design(
        _MODULE_DIFFICULTIES, lambda _, abilities, rng: _select_second_module(rng.normal(abilities, 0.5) > 0)
    ),
    "Items by a precise prior measure": _define_design(np.linspace(-3, 3, 60), _select_by_precise_prior),
}
