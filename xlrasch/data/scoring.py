"""Conversion of cell values to validated scores."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, count_codes
from xlrasch.core.cells import is_error
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.limits import (
    MAX_DISTINCT_NUMBERS,
    MAX_FREQUENCY_CELLS,
    build_distinct_number_limit_error,
    check_limit,
)
from xlrasch.core.normalization import normalize_code, normalize_label, parse_number
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.answer_keys import ScoredAnswer, apply_answer_key, resolve_answer_key
from xlrasch.data.categorical_matrix import ERROR_CELL_REMEDY, CategoricalMatrix, normalize_cell_value
from xlrasch.data.implied_scoring import add_implied_scoring
from xlrasch.data.item_groups import match_items
from xlrasch.data.long_format import pivot_long_matrix
from xlrasch.data.read_report import DROPPED_ITEM_REASON, merge_code_mappings
from xlrasch.data.responses import MISSING, Responses, select_labels
from xlrasch.data.score_lookup import score_values
from xlrasch.data.selection import exclude_matrix_items, exclude_matrix_subjects, match_labels
from xlrasch.data.stored_scoring import add_stored_scoring

_MAX_ABS_CELL_VALUE = 1e100  # keeps every sum of cell values finite
_BOOLEAN_SCORES = {"true": 1.0, "false": 0.0}


def score_matrix(matrix: CategoricalMatrix, options: ReadOptions, text_remedy: str = "") -> Responses:
    """Convert `matrix` to scores. `text_remedy` replaces the default remedy for a cell that contains text."""
    if matrix.long_format_columns:
        item_column, score_column = matrix.long_format_columns
        options = replace(options, item_column=item_column, score_column=score_column)
    if options.item_column or options.score_column:
        matrix = pivot_long_matrix(matrix, options)
    elif options.attempt and not matrix.column_roles:
        raise RaschError(
            "attempt has no effect on data that is taken as it is.",
            "Omit it, or remove the other attempts' rows.",
        )
    options = add_stored_scoring(matrix.items, options)
    dropped_mask = match_labels(matrix.subjects, options.drop_subjects, "subject")
    matrix = exclude_matrix_subjects(_select_requested_items(matrix, options), dropped_mask)
    matrix, options = add_implied_scoring(matrix, options)
    matrix, choices = apply_answer_key(matrix, matrix.answer_key or (), options)
    _check_distinct_number_count(matrix)
    numbers = parse_distinct_values(matrix, options, text_remedy)
    _check_frequency_table_size(matrix)
    value_counts = count_codes(matrix.codes, len(numbers))
    numbers[value_counts.sum(1) == 0] = np.nan
    scoring = score_values(matrix, numbers, value_counts, options)
    score_lookup, min_code, scores, category_counts = scoring.scored
    notes = [*scoring.mark_notes, *scoring.rescoring_notes]
    if missing_code_count := int(value_counts.sum() - category_counts.sum()):
        notes.append(f"{format_count(missing_code_count, 'cell')} with a missing code counted as no answer.")
    return Responses(
        scores=scores,
        category_counts=category_counts,
        min_code=min_code,
        subjects=matrix.subjects,
        items=matrix.items,
        item_ranges=scoring.ranges.bounds.clip(-1e15, 1e15).astype(int),
        has_mixed_ranges=scoring.ranges.are_mixed,
        reversed_items=tuple(select_labels(matrix.items, scoring.reversed_mask)),
        notes=(*matrix.notes, *notes),
        subject_attributes=matrix.subject_attributes,
        choices=choices,
        column_roles=matrix.column_roles,
        code_mappings=merge_code_mappings(_iter_code_mappings(matrix, score_lookup, value_counts, min_code)),
        is_ranked=bool(scoring.mark_notes),
        mark_steps=scoring.mark_steps,
        marks_by_item=dict(_iter_item_marks(matrix, numbers, score_lookup, value_counts, min_code))
        if scoring.mark_notes and not (options.reverse or options.changes_numeric_codes)
        else {},
        input_ranges=scoring.input_bounds,
        dropped_subject_mask=dropped_mask if dropped_mask.any() else None,
        scoring_options=options.get_scoring_options(),
    )


def _iter_item_marks(
    matrix: CategoricalMatrix,
    numbers: FloatArray,
    score_lookup: IntArray,
    value_counts: IntArray,
    min_code: int,
) -> Iterator[tuple[Any, dict[int | None, float]]]:
    lookup = np.broadcast_to(score_lookup[: len(numbers)], value_counts.shape)
    for index, label in enumerate(matrix.items):
        used_mask = (value_counts[:, index] > 0) & (lookup[:, index] != MISSING)
        codes = (lookup[used_mask, index].astype(int) + min_code).tolist()
        marks: dict[int | None, float] = dict(zip(codes, numbers[used_mask].tolist()))
        if matrix.max_marks is not None and (max_mark := parse_cell_number(matrix.max_marks[index])):
            marks[None] = max_mark
        yield label, marks


def _check_distinct_number_count(matrix: CategoricalMatrix) -> None:
    numbers = (value for value in matrix.values if parse_cell_number(value) is not None)
    if next(islice(numbers, MAX_DISTINCT_NUMBERS, None), None) is not None:
        raise build_distinct_number_limit_error()


def _check_frequency_table_size(matrix: CategoricalMatrix) -> None:
    remedy = "Exclude the items answered in free text with drop_items=<labels>, or score them first."
    cell_count = len(matrix.values) * len(matrix.items)
    check_limit(
        "The table of distinct answers by items has", cell_count, MAX_FREQUENCY_CELLS, "cells", remedy
    )


def _select_requested_items(matrix: CategoricalMatrix, options: ReadOptions) -> CategoricalMatrix:
    """Exclude subject attributes and dropped items, and set a key cell for each item."""
    for option, column in options.attribute_columns:
        if isinstance(column, str):
            column_mask = np.array(
                [normalize_label(label) == normalize_label(column) for label in matrix.items]
            )
            reason = {"covariates": "a covariate", "split": "the groups of a split"}.get(
                option, f"the {option}"
            )
            matrix = exclude_matrix_items(matrix, column_mask, reason)
    if options.items:
        matrix = exclude_matrix_items(
            matrix, ~match_items(matrix, options.items, "items"), DROPPED_ITEM_REASON
        )
    dropped_mask = match_items(matrix, options.drop_items, "drop_items", includes_attributes=True)
    if dropped_mask.any():
        note = f"Left out on request: {format_list(select_labels(matrix.items, dropped_mask), 12)}."
        matrix = replace(matrix, notes=(*matrix.notes, note))
        # A positional key may omit the dropped items.
        if len(options.key) == (~dropped_mask).sum():
            matrix = exclude_matrix_items(matrix, dropped_mask, DROPPED_ITEM_REASON)
            dropped_mask = dropped_mask[~dropped_mask]
    answers_by_index = resolve_answer_key(matrix, options.key)
    if answers_by_index and matrix.export_format and matrix.answer_matrix is None:
        raise RaschError(
            f"This {matrix.export_format} export contains points but no answers.", "Remove the option key."
        )
    key = [
        answers_by_index.get(item_index, None if matrix.answer_key is None else matrix.answer_key[item_index])
        for item_index in range(len(matrix.items))
    ]
    return exclude_matrix_items(replace(matrix, answer_key=key), dropped_mask, DROPPED_ITEM_REASON)


def _iter_code_mappings(
    matrix: CategoricalMatrix, score_lookup: IntArray, value_counts: IntArray, min_code: int
) -> Iterator[tuple[Any, int | None, int, list[Any]]]:
    items = list(matrix.items)
    for value, scores, counts in zip(matrix.values, score_lookup, value_counts):
        code = value.answer if isinstance(value, ScoredAnswer) else normalize_cell_value(value)
        code = code if code is None or isinstance(code, int | float) else str(code).strip()
        for score in set(scores.tolist()):
            item_mask = (scores == score) & (counts > 0)
            yield (
                code,
                None if score == MISSING else score + min_code,
                int(counts[item_mask].sum()),
                select_labels(items, item_mask),
            )
    blank_counts = len(matrix.codes) - value_counts.sum(0)
    yield None, None, int(blank_counts.sum()), select_labels(items, blank_counts > 0)


def parse_cell_number(value: object) -> float | None:
    """Return the numeric value of a cell, with TRUE as 1 and FALSE as 0, or None if it has none."""
    if type(value) is float:  # most cells of a spreadsheet
        return value
    if isinstance(value, str) and (score := _BOOLEAN_SCORES.get(value.strip().casefold())) is not None:
        return score
    return float(value) if isinstance(value, np.bool_) else parse_number(value)


def parse_distinct_values(
    matrix: CategoricalMatrix, options: ReadOptions, text_remedy: str = ""
) -> FloatArray:
    """Return the number for each of `matrix.values`, with NaN for a missing-data code."""
    numbers = np.full(len(matrix.values), np.nan)
    invalid_mask = np.zeros(len(matrix.values), bool)
    text_recodes = {code: score for code, score in options.recode if isinstance(code, str)}
    for index, value in enumerate(matrix.values):
        number, code = parse_cell_number(value), normalize_code(value)
        if isinstance(value, ScoredAnswer):
            numbers[index] = value.score
        elif code in options.missing:
            continue
        elif code in text_recodes:
            numbers[index] = text_recodes[code]
        elif number is None or not abs(number) < _MAX_ABS_CELL_VALUE:
            invalid_mask[index] = True
        else:
            numbers[index] = number
    if not invalid_mask.any():
        return numbers
    error_mask = np.array([is_error(value) for value in matrix.values]) & invalid_mask
    if error_mask.any():
        raise matrix.build_cell_error(error_mask, "an error", ERROR_CELL_REMEDY)
    if text_recodes:
        text_remedy = (
            'Set missing=<code> if it means "no answer", '
            "or give every answer a score with recode=<code>:<score>."
        )
    elif not text_remedy and len(numbers) == 1:
        mark = truncate_text(matrix.values[0], 20)
        text_remedy = f"If it marks a right answer, set recode={mark}:1; unanswered=wrong."
    elif not text_remedy and invalid_mask.sum() > max(2, len(numbers) / 2):
        answer = truncate_text(matrix.values[int(invalid_mask.argmax())], 20)
        text_remedy = f'Add a KEY row, set key=<answers>, or set recode="{answer}:1,...".'
    elif not text_remedy and np.append(invalid_mask, False)[matrix.codes].all(0).any():
        text_remedy = "That column holds no scores. Exclude it, or make it the label column."
    example = ",".join(truncate_text(value, 40) for value in select_labels(matrix.values, invalid_mask)[:4])
    remedy = text_remedy or f'Enter a score, or set missing={example} if it means "no answer".'
    raise matrix.build_cell_error(invalid_mask, "which is not a score", remedy)
