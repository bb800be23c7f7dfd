"""Rare responses in a category that a bank's sample never used."""

from dataclasses import replace

import numpy as np

from xlrasch.core.arrays import FloatArray, count_codes
from xlrasch.core.errors import format_count, truncate_text
from xlrasch.data.responses import MISSING, Responses

# More frequent ones indicate other coding than the bank's, which stays an error.
_MAX_UNSEEN_COUNT = 2
_MAX_UNSEEN_SHARE = 0.05


def replace_unseen_categories(
    responses: Responses, cumulative_thresholds: FloatArray
) -> tuple[Responses, dict[int, str]]:
    """Return `responses` without rare unseen categories, and a note for each subject index concerned.

    A code that other items have counts as the item's nearest category. A code next to the ends of the whole
    scale may also mean "no answer", so it counts as missing. NaN thresholds allow every category.
    """
    if responses.origins:
        responses = _replace_unseen_sums(responses, cumulative_thresholds)
    counts = responses.category_counts
    unseen_counts = counts * np.isinf(cumulative_thresholds)
    bank_categories = np.flatnonzero(np.isfinite(cumulative_thresholds).any(1))
    if not unseen_counts.any() or len(bank_categories) < 3:
        return responses, {}
    unseen_mask = np.vstack([unseen_counts > 0, np.zeros(counts.shape[1], bool)])  # the last row is MISSING
    subject_indices, item_indices = np.nonzero(
        np.take_along_axis(unseen_mask, responses.scores.astype(int), 0)
    )
    unseen_scores = responses.scores[subject_indices, item_indices].astype(int)
    distances = np.abs(unseen_scores - unseen_scores.clip(bank_categories[0], bank_categories[-1]))
    is_one_subject = len(responses.scores) > 2 and not np.ptp(subject_indices)
    if (
        distances.max() > 1
        or (unseen_counts.sum(0) > np.maximum(_MAX_UNSEEN_COUNT, _MAX_UNSEEN_SHARE * counts.sum(0))).any()
        or (
            len(unseen_scores) > max(_MAX_UNSEEN_COUNT, _MAX_UNSEEN_SHARE * counts.sum())
            and not is_one_subject
        )
    ):
        return responses, {}
    scores = responses.scores.copy()
    notes: dict[int, str] = {}
    for subject_index, item_index, score, distance in zip(
        subject_indices.tolist(), item_indices.tolist(), unseen_scores.tolist(), distances.tolist()
    ):
        categories = np.flatnonzero(np.isfinite(cumulative_thresholds[:, item_index]))
        nearest_score = int(categories[np.abs(categories - score).argmin()])
        scores[subject_index, item_index] = MISSING if distance else nearest_score
        treatment = "no answer" if distance else nearest_score + responses.min_code
        note = (
            f"The bank has no category {score + responses.min_code} for "
            f"{truncate_text(responses.items[item_index])}, so it counts as {treatment}."
        )
        notes[subject_index] = f"{notes[subject_index]} {note}" if subject_index in notes else note
    return replace(responses, scores=scores, category_counts=count_codes(scores, len(counts))), notes


def _replace_unseen_sums(responses: Responses, cumulative_thresholds: FloatArray) -> Responses:
    """Every sum of valid codes is valid, so a testlet's unseen category counts as the nearest one."""
    counts, scores, notes = responses.category_counts, responses.scores.copy(), [*responses.notes]
    unseen_counts = (counts * np.isinf(cumulative_thresholds)).sum(0) * responses.testlet_mask
    for index in np.flatnonzero(unseen_counts).tolist():
        categories = np.flatnonzero(np.isfinite(cumulative_thresholds[:, index]))
        nearest_scores = categories[np.abs(np.arange(len(counts))[:, None] - categories).argmin(1)]
        scores[:, index] = np.append(nearest_scores, MISSING)[scores[:, index]]
        notes.append(
            f"On {truncate_text(responses.items[index])}, the bank lacks the sum of "
            f"{format_count(int(unseen_counts[index]), 'subject')}, which counts as the nearest that it has."
        )
    return replace(
        responses, scores=scores, category_counts=count_codes(scores, len(counts)), notes=tuple(notes)
    )
