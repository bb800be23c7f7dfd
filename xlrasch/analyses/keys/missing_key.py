"""Detection of multiple-choice option numbers that were analysed as scores."""

import numpy as np

from xlrasch.analyses.keys.rest_scores import (
    MIN_REST_SCORE_RESPONSES,
    estimate_item_signs,
    sample_subject_indices,
)
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibration import Calibration

_MIN_OPTION_COUNT = 3
_MAX_OPTION_COUNT = 6
_MIN_KEYED_ITEMS = 5
_MAX_SHARE_OF_ONE_KEY = 0.75  # agreement on one category throughout is a response style, not a key
_MIN_CONSISTENCY_Z = 4.0
_MIN_CONSISTENCY_RATIO = 1.25
_KEY_REFINEMENT_COUNT = 3


def is_key_missing(calibration: Calibration, seed: int) -> bool:
    """Return whether some key gives more consistent scores than the codes do as ratings.

    The key is inferred from one half of the subjects and evaluated on the other, and so are the ratings'
    directions, so that neither gains from chance.
    """
    responses = calibration.responses
    option_count = responses.max_score + 1
    if (
        not _MIN_OPTION_COUNT <= option_count <= _MAX_OPTION_COUNT
        or len(responses.items) < _MIN_KEYED_ITEMS
        or len(responses.scores) < MIN_REST_SCORE_RESPONSES
        or responses.choices
        or responses.origins
        or responses.item_selection_evidence
        or responses.is_ranked
        or responses.scoring_options.recode
    ):
        return False
    scores = responses.scores[sample_subject_indices(calibration, seed)]
    modal_key = responses.category_counts.argmax(0)
    rated_sums, keyed_sums, modal_sums = np.zeros((3, 3))
    for training, held_out in ((scores[::2], scores[1::2]), (scores[1::2], scores[::2])):
        observed_mask = held_out != MISSING
        signs = estimate_item_signs(_center_columns(training, training != MISSING).T)
        rated_sums += _sum_products(signs * _center_columns(held_out, observed_mask))
        modal_sums += _sum_products(_center_columns(held_out == modal_key, observed_mask))
        key = _refine_key(training, modal_key, option_count)
        keyed_sums += _sum_products(_center_columns(held_out == key, observed_mask))
    best_sums = max(keyed_sums, modal_sums, key=_compute_consistency)
    key = _refine_key(scores, modal_key, option_count) if best_sums is keyed_sums else modal_key
    inner_key_count = ((key > 0) & (key < option_count - 1)).sum()
    return bool(
        np.bincount(key).max() <= _MAX_SHARE_OF_ONE_KEY * len(key)
        and inner_key_count
        and best_sums[0] > _MIN_CONSISTENCY_Z * np.sqrt(best_sums[2])
        and _compute_consistency(best_sums) > _MIN_CONSISTENCY_RATIO * _compute_consistency(rated_sums)
    )


def _center_columns(values: IntArray | BoolArray, observed_mask: BoolArray) -> FloatArray:
    means = (values * observed_mask).sum(0) / np.maximum(observed_mask.sum(0), 1)
    return (values - means) * observed_mask


def _sum_products(centered: FloatArray) -> FloatArray:
    """Return the sum of the cross-products between items, the sum of squares, and the former's variance."""
    squares = (centered**2).sum(1)
    cross_products = centered.sum(1) ** 2 - squares
    null_variance = 2 * (squares**2 - (centered**4).sum(1)).sum()
    return np.array([cross_products.sum(), squares.sum(), null_variance])


def _compute_consistency(sums: FloatArray) -> float:
    """Return (item count - 1) times the mean inter-item correlation."""
    return float(sums[0] / max(sums[1], 1e-12))


def _refine_key(scores: IntArray, key: IntArray, option_count: int) -> IntArray:
    """Repeatedly give each item the option that covaries most with the rest score under the current key."""
    observed_mask = scores != MISSING
    for _ in range(_KEY_REFINEMENT_COUNT):
        centered = _center_columns(scores == key, observed_mask)
        rest_scores = centered.sum(1, keepdims=True) - centered
        key = np.argmax([((scores == option) * rest_scores).sum(0) for option in range(option_count)], 0)
    return key
