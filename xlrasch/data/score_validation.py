"""Checks that numeric values are valid scores."""

import re

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import MAX_SCORE_RANGE
from xlrasch.core.normalization import format_label, normalize_code
from xlrasch.core.options.stages import ReadOptions, ScoringOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_ranges import DeclaredRanges


def check_ids_and_totals(matrix: CategoricalMatrix, numbers: FloatArray, value_counts: IntArray) -> None:
    """Raise RaschError if an item is an ID or total column, or the last subject is a total row."""
    subject_count, item_count = matrix.codes.shape
    if subject_count < 8 or item_count < 4:
        return
    number_by_code = np.append(np.nan_to_num(numbers), 0)
    item_totals = number_by_code[:-1] @ value_counts
    item_maxima = np.where(value_counts > 0, number_by_code[:-1, None], 0).max(0)
    item_index = int(item_maxima.argmax())
    label = truncate_text(matrix.items[item_index])
    if (
        value_counts[:, item_index].max() == 1
        and item_maxima[item_index] > 2 * np.median(item_maxima)
        and value_counts[:, item_index].sum() == subject_count
    ):
        remedy = "Exclude it, or make it the label column."
        raise RaschError(f"Item {label} differs for every subject, like an ID.", remedy, items=[label])
    if item_totals[item_index] and 2 * item_totals[item_index] == item_totals.sum():
        cells = number_by_code[matrix.codes[:1000]]
        if (2 * cells[:, item_index] == cells.sum(1)).all():
            raise RaschError(f"Item {label} is the sum of the other items.", "Exclude it.", items=[label])
    if item_totals.any() and (2 * number_by_code[matrix.codes[-1]] == item_totals).all():
        subject = matrix.subjects[subject_count - 1]
        raise RaschError(
            f"Subject {truncate_text(subject)} is the sum of the others.", "Exclude it.", subjects=[subject]
        )


def check_score_bounds(
    matrix: CategoricalMatrix, numbers: FloatArray, value_counts: IntArray, declared: DeclaredRanges
) -> None:
    """Raise RaschError for a value outside the options lowest and highest."""
    if np.isnan(bounds := declared.specified_bounds).all():
        return
    remedy = 'Correct the cell or the bound, or set missing=<code> if it means "no answer".'
    for problem, item_bounds, invalid_mask in (
        ("above the highest score", bounds[1], numbers[:, None] > bounds[1]),
        ("below the lowest score", bounds[0], numbers[:, None] < bounds[0]),
    ):
        if (invalid_item_mask := (invalid_mask & (value_counts > 0)).any(0)).any():
            # Cells are reported for one bound at a time, so that the message is true of each.
            bound = item_bounds[invalid_item_mask][0]
            raise matrix.build_cell_error(
                invalid_mask & (item_bounds == bound), f"{problem}, {bound:g}", remedy
            )


def check_integer_codes(
    matrix: CategoricalMatrix, numbers: FloatArray, value_counts: IntArray, declared: DeclaredRanges
) -> None:
    """`numbers` has shape (values, items) or (values, 1)."""
    if (fractional_mask := numbers % 1 > 0).any() and (fractional_mask & (value_counts > 0)).any():
        raise matrix.build_cell_error(
            fractional_mask,
            "not a whole number",
            "Correct it, or set scores=ranked to convert each item's values to 0, 1, ...",
        )
    if (numbers < 0).any():
        negative_mask = (numbers < 0) & (value_counts > 0) & ~declared.validated_mask[0]
        if negative_codes := sorted(
            set(np.broadcast_to(numbers, negative_mask.shape)[negative_mask].tolist())
        ):
            codes = [f"{code:g}" for code in negative_codes]
            remedy = f'Set missing={",".join(codes)} if it means "no answer", '
            remedy += f"or lowest={codes[0]} if it is a score."
            raise matrix.build_cell_error(negative_mask, "a negative code", remedy)


def check_recode_entries(matrix: CategoricalMatrix, numeric_codes: FloatArray, options: ReadOptions) -> None:
    """Raise RaschError if the option recode changes nothing. `numeric_codes` are those that it applies to."""
    used_codes = {*map(normalize_code, matrix.values), *numeric_codes.ravel().tolist()}
    unmatched_codes = [code for code, _ in options.recode if code not in used_codes]
    item_codes = [code for code in unmatched_codes if isinstance(code, str) and re.search(r":\s*\d+$", code)]
    # A few new subjects need not use the codes that the bank's sample did.
    if not item_codes and (len(unmatched_codes) < len(options.recode) or options.load_bank):
        return
    remedy = "Write each entry as code:score, with commas between entries and the codes as in the data."
    if item_codes:
        remedy = (
            "recode applies to all items. For one item, give a score for each code: rescore=Q2:0 1 1 2 3."
        )
    shown_code = truncate_text(format_label((item_codes or unmatched_codes)[0]))
    cause = "No entry of recode matches a cell"
    if len(unmatched_codes) < len(options.recode):
        cause = "An entry of recode matches no cell"
    raise RaschError(f'{cause}: there is no code "{shown_code}".', remedy)


def check_max_score(
    matrix: CategoricalMatrix, scores: FloatArray, min_code: int, options: ScoringOptions
) -> None:
    if options.requires_two_categories and (scores > 1).any():
        raise matrix.build_cell_error(
            scores > 1,
            f"but the dichotomous model allows only {min_code} and {min_code + 1}",
            "Correct it, or set missing=<code> or model=auto.",
        )
    if (scores > MAX_SCORE_RANGE).any():
        raise matrix.build_cell_error(
            scores > MAX_SCORE_RANGE,
            f"more than {MAX_SCORE_RANGE} above the lowest score",
            "Correct it, set missing=<code>, or recode the scores into fewer categories.",
        )
