"""Conversion of marks, such as 0 and 2.5, to consecutive scores."""

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import format_list
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_ranges import DeclaredRanges
from xlrasch.data.stray_codes import COMMON_MISSING_CODES, tabulate_codes

# With fewer, consecutive codes can be evenly spaced by chance.
_MIN_SPACED_RESPONSES = 15
_MIN_SPACED_CODE_COUNT = 3
_MIN_LONG_SCALE_MARKS = 5
_MAX_IRREGULAR_MARKS = 5
_MAX_STRAY_MARK_SHARE = 0.02


def rank_item_values(numbers: FloatArray, value_counts: IntArray) -> FloatArray:
    """Return each value's dense rank within each item, of shape (values, items)."""
    ranks = np.full(value_counts.shape, np.nan)
    for item_index, used_mask in enumerate(_mark_used_values(numbers, value_counts).T):
        item_values, item_ranks = np.unique(numbers[used_mask], return_inverse=True)
        # An item whose only value is above the overall minimum scores 1.
        min_rank = int(len(item_values) == 1 and item_values[0] > np.nanmin(numbers))
        ranks[used_mask, item_index] = item_ranks + min_rank
    return ranks


def find_mark_steps(
    matrix: CategoricalMatrix, numbers: FloatArray, value_counts: IntArray, declared: DeclaredRanges
) -> FloatArray | None:
    """Return each item's marks per score point: 5 for marks 0, 5, 10, and 1 for ordinary scores.

    The result is None if all are 1.
    Items with the same top mark are judged together, so an item that skips a category of its scale keeps it.
    """
    steps: FloatArray = np.ones(len(matrix.items))
    codes = sorted(set(numbers[~np.isnan(numbers)].tolist()))
    if codes in ([0, 1], [1, 2]) and (declared.bank_mark_steps == 1).all():
        return None
    marks, counts = tabulate_codes(numbers[:, None], value_counts)
    if not np.isnan(bank_maxima := declared.bank_bounds[1]).all():
        steps = _find_bank_steps(marks, counts, declared)
    # On a bank of 0/1 scores, even one subject's all-or-nothing marks are unambiguous.
    if (
        (steps == 1).all()
        and (bank_maxima == 1).all()
        and codes[:-1] == [0]
        and codes[-1] not in COMMON_MISSING_CODES
    ):
        return None if codes[-1] == 1 else steps * codes[-1]
    frequent_mask = counts >= _MIN_SPACED_CODE_COUNT
    frequent_mask |= (counts > 0) & (frequent_mask.sum(0) < 2)
    top_marks = np.where(frequent_mask, marks[:, None], 0).max(0)
    undecided_mask = (steps == 1) & ~(bank_maxima >= top_marks) & counts.any(0)
    item_masks = [top_marks == mark for mark in set(top_marks.tolist()) - {0, 1}]
    for item_mask in ([counts.any(0)] if undecided_mask[counts.any(0)].all() else []) + item_masks:
        item_mask = item_mask & undecided_mask
        step = _find_common_step(marks, counts[:, item_mask].sum(1))
        # Beside other long scales that use every mark, a marker merely preferred the even ones.
        long_scale_mask = ((counts > 0).sum(0) >= _MIN_LONG_SCALE_MARKS) & (steps == 1)
        is_preference = (long_scale_mask & ~item_mask).any() and (long_scale_mask & item_mask).any()
        if step != 1 and not (is_preference and step == 2):
            _check_marks(matrix, numbers, marks, counts, item_mask, step)
            steps[item_mask] = step
            undecided_mask &= ~item_mask
    # Beside items marked 0, 2, 5, an item marked 0, 2 must keep its weight too.
    other_marks = marks[counts[:, steps == 1].any(1)]
    is_irregular = 2 < len(other_marks) <= _MAX_IRREGULAR_MARKS and other_marks[0] == 0 and other_marks[1] > 1
    return None if (steps == 1).all() or (is_irregular and np.isnan(bank_maxima).all()) else steps


def _find_bank_steps(marks: FloatArray, counts: IntArray, declared: DeclaredRanges) -> FloatArray:
    """Return the bank's steps, unless the data contains scores instead of marks."""
    steps = declared.bank_mark_steps
    quotients = marks[:, None] / steps
    scored_counts = counts[(np.abs(quotients - quotients.round()) > 1e-9) & (steps != 1)]
    if scored_counts.sum() > _MAX_STRAY_MARK_SHARE * counts[:, steps != 1].sum() and marks[-1] <= np.nanmax(
        declared.bank_bounds
    ):
        return np.ones(len(steps))
    return steps.copy()


def _find_common_step(marks: FloatArray, totals: IntArray) -> float:
    """Return the spacing of the frequent marks if they are its consecutive multiples, and otherwise 1."""
    frequent_mask = totals >= _MIN_SPACED_CODE_COUNT
    frequent_marks = marks[frequent_mask]
    if (
        len(frequent_marks) < 2
        or totals.sum() < _MIN_SPACED_RESPONSES
        or frequent_marks[-1] in COMMON_MISSING_CODES
    ):
        return 1
    step = float(np.diff(frequent_marks).min())
    multiples = marks / step
    off_step_mask = (np.abs(multiples - multiples.round()) > 1e-9) & (totals > 0)
    is_consecutive = np.allclose(np.diff(frequent_marks), step) or len(frequent_marks) > _MAX_IRREGULAR_MARKS
    starts_scale = frequent_marks[0] == 0 or (len(frequent_marks) > 2 and frequent_marks[0] > 0)
    # Other marks are entry errors only if they are very rare, and the frequent ones are not.
    are_errors = totals[off_step_mask].sum() <= _MAX_STRAY_MARK_SHARE * min(
        totals.sum(), 5 * totals[frequent_mask].min()
    )
    return (
        step
        if is_consecutive and starts_scale and are_errors and not (off_step_mask & frequent_mask).any()
        else 1
    )


def _check_marks(
    matrix: CategoricalMatrix,
    numbers: FloatArray,
    marks: FloatArray,
    counts: IntArray,
    item_mask: BoolArray,
    step: float,
) -> None:
    """Raise RaschError for a value off the marks' steps, or rare and far above them."""
    totals = counts[:, item_mask].sum(1)
    frequent_marks = marks[totals >= _MIN_SPACED_CODE_COUNT]
    multiples = numbers / step
    # A rare third mark is more likely an entry error than a rare top mark of a longer scale is.
    max_mark = frequent_marks[-1] + step * (len(frequent_marks) - 2)
    invalid_mask = (np.abs(multiples - multiples.round()) > 1e-9) | (numbers > max_mark)
    if (invalid_mask := invalid_mask & np.isin(numbers, marks[totals > 0])).any():
        raise matrix.build_cell_error(
            invalid_mask[:, None] & item_mask,
            f"but the other marks are {format_list([f'{mark:g}' for mark in frequent_marks], 4)}",
            "Correct it, or set scores=ranked if it is a mark.",
        )


def _mark_used_values(numbers: FloatArray, value_counts: IntArray) -> BoolArray:
    return (value_counts > 0) & ~np.isnan(numbers)[:, None]


def describe_converted_marks(
    matrix: CategoricalMatrix, numbers: FloatArray, scores: FloatArray, value_counts: IntArray
) -> list[str]:
    """Return a note for each distinct conversion of `numbers` to `scores`."""
    if scores.shape[1] < len(matrix.items):
        return []
    items_by_change: dict[str, list[object]] = {}
    for label, used_mask, item_scores in zip(
        matrix.items, _mark_used_values(numbers, value_counts).T, scores.T
    ):
        pairs = sorted(set(zip(numbers[used_mask].tolist(), item_scores[used_mask].tolist())))
        if any(mark != score for mark, score in pairs):
            marks_text, scores_text = (format_list([f"{each:g}" for each in side], 6) for side in zip(*pairs))
            items_by_change.setdefault(f"{marks_text} became scores {scores_text}", []).append(label)
    return [f"Marks {change} on {format_list(items)}." for change, items in items_by_change.items()]
