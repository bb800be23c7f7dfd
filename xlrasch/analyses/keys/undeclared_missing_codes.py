"""Detection of a minimum or maximum code that denotes missing data, such as 9 for "no answer"."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.analyses.keys.rest_scores import RestScores, sample_subject_indices
from xlrasch.core.arrays import BoolArray, IntArray
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibrate import refit_with_scores
from xlrasch.estimation.calibration import Calibration, cache_per_calibration

_MIN_OBSERVED_CATEGORY_COUNT = 4
_MIN_MISSING_CODE_Z = 3.0
_MIN_MISSING_CODE_DIFFERENCE = 0.2  # in standard deviations of the rest score
_MAX_FITTING_INFIT = 1.05
_MIN_HETEROGENEITY_Z = 2.0


class _Disorder(NamedTuple):
    """How far the mean rest score at an extreme score lies inward of that at the adjacent score."""

    size: float
    precision: float

    @property
    def is_significant(self) -> bool:
        return (
            self.size > _MIN_MISSING_CODE_DIFFERENCE and self.size * self.precision**0.5 > _MIN_MISSING_CODE_Z
        )


@cache_per_calibration
def detect_undeclared_missing_scores(calibration: Calibration, seed: int) -> list[int]:
    """Return each extreme score whose mean rest score is less extreme than that of the adjacent score."""
    categories = np.flatnonzero(calibration.responses.category_counts.any(1)).tolist()
    # Ranks are not the user's codes, so the option missing cannot name them.
    if len(categories) < _MIN_OBSERVED_CATEGORY_COUNT or calibration.responses.is_ranked:
        return []
    if calibration.responses.item_selection_evidence:  # rest scores do not order the subjects
        return []
    scores = calibration.responses.scores[sample_subject_indices(calibration, seed)]
    # On an item with a shorter range, the code has another meaning.
    item_ranges = calibration.responses.item_ranges
    item_mask = np.ptp(item_ranges, axis=0) >= _MIN_OBSERVED_CATEGORY_COUNT - 1
    if calibration.responses.testlet_mask.any():  # the highest code is a sum, not an answer
        return []
    missing_scores = []
    for extreme_score, adjacent_score in (categories[:2], categories[:-3:-1]):
        measure_disorder = partial(_compute_disorder, scores, extreme_score, adjacent_score)
        if (
            measure_disorder(item_mask).is_significant
            and RestScores(np.where(scores == extreme_score, MISSING, scores)).has_common_factor()
            and not _is_valid_on_fitting_items(calibration, seed, item_mask, measure_disorder)
            and measure_disorder(
                item_mask & ~_find_misfit_without(calibration, extreme_score, seed)
            ).is_significant
        ):
            missing_scores.append(extreme_score)
    return missing_scores


def _is_valid_on_fitting_items(
    calibration: Calibration,
    seed: int,
    item_mask: BoolArray,
    measure_disorder: Callable[[BoolArray], _Disorder],
) -> bool:
    """Return whether the disorder is confined to noisy items. A missing-data code would affect every item."""
    noisy_mask = np.zeros_like(item_mask)
    with suppress(RaschError):
        fit = compute_conditional_item_fit(calibration, seed)
        noisy_mask[fit.item_indices] = fit.mean_squares[0] > _MAX_FITTING_INFIT
    noisy, fitting = measure_disorder(item_mask & noisy_mask), measure_disorder(item_mask & ~noisy_mask)
    if not (noisy.precision and fitting.precision) or fitting.size > 0:
        return False
    return bool(
        noisy.size - fitting.size
        > _MIN_HETEROGENEITY_Z * np.sqrt(1 / noisy.precision + 1 / fitting.precision)
    )


def _find_misfit_without(calibration: Calibration, score: int, seed: int) -> BoolArray:
    """Return the mask of the items that still underfit when `score` is treated as missing."""
    scores = calibration.responses.scores
    item_mask = np.zeros(scores.shape[1], bool)
    with suppress(RaschError):
        refitted = refit_with_scores(calibration, np.where(scores == score, MISSING, scores))
        fit = compute_conditional_item_fit(refitted, seed)
        item_mask[fit.item_indices] = fit.underfit_mask
    return item_mask


def _compute_disorder(
    scores: IntArray, extreme_score: int, adjacent_score: int, item_mask: BoolArray
) -> _Disorder:
    """Pool the differences within the items of `item_mask`, with inverse-variance weights."""
    # If extreme_score counted in the rest score, a subject who omits many items would appear extreme.
    rest_scores = RestScores(np.where(scores == extreme_score, MISSING, scores))
    weighted_sum, total_weight = 0.0, 0.0
    for item_index in np.flatnonzero(item_mask).tolist():
        item_scores = scores[:, item_index]
        item_sample = rest_scores.compute_for_item(item_index, item_scores == extreme_score)
        if item_sample is None:
            continue
        subject_mask, rest_z = item_sample
        extreme_z = rest_z[item_scores[subject_mask] == extreme_score]
        adjacent_z = rest_z[item_scores[subject_mask] == adjacent_score]
        if len(extreme_z) and len(adjacent_z):
            weight = 1 / (1 / len(extreme_z) + 1 / len(adjacent_z))
            weighted_sum += (
                weight * rest_scores.item_signs[item_index] * (extreme_z.mean() - adjacent_z.mean())
            )
            total_weight += weight
    difference = weighted_sum / total_weight if total_weight else 0
    return _Disorder(float(np.sign(adjacent_score - extreme_score) * difference), total_weight)
