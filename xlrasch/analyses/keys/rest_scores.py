"""Rest scores (scores on all other items) that are robust to reverse-scored items."""

import numpy as np

from xlrasch.analyses.common.total_scores import compute_z_scores
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibration import Calibration

MIN_REST_SCORE_RESPONSES = 10
_MAX_REST_SCORE_CELLS = 4_000_000
_MIN_SUBSAMPLE_SIZE = 2_000
_MAX_UNTESTED_REFLECTED_SHARE = 0.2
_MIN_MEDIAN_ITEM_REST_Z = 2.2  # reflection alone brings independent items to about 1.5


class RestScores:
    """Rest scores computed after reflecting the items that covary negatively with the majority.

    The argument `scores` is (subjects, items), and the attribute is its transpose.
    """

    def __init__(self, scores: IntArray) -> None:
        self.scores = np.ascontiguousarray(scores.T)
        self._observed_mask = self.scores != MISSING
        item_totals = np.maximum(self.scores, 0).sum(1)
        item_means = np.nan_to_num(divide_or_nan(item_totals, self._observed_mask.sum(1)))
        self._centered_scores = (self.scores - item_means[:, None]) * self._observed_mask
        self.item_signs = estimate_item_signs(self._centered_scores)
        self._signed_score_sums = self.item_signs @ self._centered_scores
        self._response_counts = self._observed_mask.sum(0)

    def has_common_factor(self) -> bool:
        """Return False if many items were reflected only because that fits chance correlations."""
        varying_mask = self._centered_scores.any(1)
        if (self.item_signs[varying_mask] < 0).sum() <= _MAX_UNTESTED_REFLECTED_SHARE * varying_mask.sum():
            return True
        z_values = []
        for item_index, sign in enumerate(self.item_signs):
            if varying_mask[item_index] and (item_sample := self.compute_for_item(item_index)):
                item_z = compute_z_scores(self._centered_scores[item_index, item_sample[0]])
                z_values.append(np.nan_to_num(sign * item_z @ item_sample[1] / np.sqrt(len(item_z))))
        return bool(z_values and np.median(z_values) > _MIN_MEDIAN_ITEM_REST_Z)

    def compute_for_item(
        self, item_index: int, additional_subject_mask: BoolArray | bool = False
    ) -> tuple[BoolArray, FloatArray] | None:
        """Return a subject mask and those subjects' standardized rest scores.

        The mask selects subjects who responded to the item, or are in `additional_subject_mask`, and who
        responded to another item. Returns None if they are too few or their rest scores are constant.
        """
        observed_mask = self._observed_mask[item_index]
        rest_counts = self._response_counts - observed_mask
        subject_mask = (observed_mask | additional_subject_mask) & (rest_counts > 0)
        signed_item_scores = self.item_signs[item_index] * self._centered_scores[item_index, subject_mask]
        rest_sums = self._signed_score_sums[subject_mask] - signed_item_scores
        rest_z = compute_z_scores((rest_sums / rest_counts[subject_mask]).round(8))
        if len(rest_z) < MIN_REST_SCORE_RESPONSES or np.isnan(rest_z[0]):
            return None
        return subject_mask, rest_z


def estimate_item_signs(centered_scores: FloatArray) -> FloatArray:
    """Return 1 or -1 per item, by greedily reflecting the item with the most negative item-rest covariance.

    Without reflection, several unreversed items would cancel the others in the rest score.
    """
    signs = np.ones(len(centered_scores))
    totals = centered_scores.sum(0)
    sums_of_squares = (centered_scores * centered_scores).sum(1)
    for _ in range(len(centered_scores)):
        item_rest_products = signs * (centered_scores @ totals) - sums_of_squares
        item_index = item_rest_products.argmin()
        if item_rest_products[item_index] > -1e-9:
            break
        totals -= 2 * signs[item_index] * centered_scores[item_index]
        signs[item_index] *= -1
    return signs if signs[sums_of_squares > 0].sum() >= 0 else -signs


def sample_subject_indices(calibration: Calibration, seed: int) -> IntArray:
    """Return the indices of all subjects, or of a sorted random subsample above _MAX_REST_SCORE_CELLS."""
    subject_count, item_count = calibration.responses.scores.shape
    max_sample_size = max(_MAX_REST_SCORE_CELLS // item_count, _MIN_SUBSAMPLE_SIZE)
    if subject_count <= max_sample_size:
        return np.arange(subject_count)
    return np.sort(np.random.default_rng(seed).choice(subject_count, max_sample_size, replace=False))
