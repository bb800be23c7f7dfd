"""Reads a range without layout detection, with or without headings."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from xlrasch.core.cells import Range, is_blank, to_labels
from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix, encode_cells
from xlrasch.data.responses import Responses
from xlrasch.data.scoring import parse_cell_number, score_matrix
from xlrasch.data.selection import match_columns

_MISSING_LABELS_REMEDY = (
    "Select the heading row and the label column too, or set head to FALSE where the function has it."
)
_UNEXPECTED_LABELS_REMEDY = (
    "Set head to TRUE where the function has it, or select the scores without their headings."
)


def read_range(cells: Range, has_headings: bool, options: ReadOptions) -> Responses:
    """Score `cells`. With `has_headings`, the first row and column are labels."""
    if options.items_in == "rows":
        cells = Range(list(zip(*cells.rows)))
    matrix = build_labeled_matrix(cells) if has_headings else build_unlabeled_matrix(cells)
    if options.labels and not (has_headings and _are_labels_in_first_column(cells, options)):
        raise RaschError(
            "labels has no effect here: only the first column, under a heading, can name the subjects.",
            "Omit labels, or use a function that finds the table, such as RASCH_SUBJSTATS.",
        )
    match_columns(
        matrix.items, options.keep, "keep"
    )  # every column is an item, so only the names are checked
    return score_matrix(matrix, options) if has_headings else score_unlabeled_matrix(matrix, cells, options)


def _are_labels_in_first_column(cells: Range, options: ReadOptions) -> bool:
    return list(map(normalize_label, options.labels)) == [normalize_label(cells.rows[0][0])]


def score_unlabeled_matrix(matrix: CategoricalMatrix, cells: Range, options: ReadOptions) -> Responses:
    """Score `matrix`, which is the result of build_unlabeled_matrix(cells)."""
    text_remedy = _UNEXPECTED_LABELS_REMEDY if _has_text_headings(cells.rows, options) else ""
    return score_matrix(matrix, options, text_remedy)


def build_unlabeled_matrix(cells: Range) -> CategoricalMatrix:
    rows = cells.rows
    subjects, items = range(1, len(rows) + 1), range(1, len(rows[0]) + 1)
    if (
        min(len(subjects), len(items)) > 3
        and _is_numbered_from_one(rows[0][1:])
        and _is_numbered_from_one([row[0] for row in rows[1:]])
    ):
        raise RaschError(
            "The first row and column count 1, 2, 3, ... like headings.", _UNEXPECTED_LABELS_REMEDY
        )
    codes, values = encode_cells(rows, (len(subjects), len(items)))
    # A subject can answer 1, 2, 3, ... too, which is plausible if another subject did.
    if len(items) > 3 and _is_numbered_from_one(rows[0]) and not (codes[1:] == codes[0]).all(1).any():
        raise RaschError(
            "The first row counts 1, 2, 3, ... like headings, but head is FALSE.",
            "Select the scores without it, or add a label column and set head to TRUE. "
            "If it is a subject's scores, move it down a row.",
        )
    return CategoricalMatrix(
        codes, values, subjects, items, cells.format_cell_address if cells.origin else None
    )


def build_labeled_matrix(cells: Range) -> CategoricalMatrix:
    # Trim blank margins: a selection, such as whole columns, often extends beyond the table.
    first_row, stop_row = _find_nonblank_bounds(cells.rows)
    rows = cells.rows[first_row:stop_row]
    first_column, stop_column = _find_nonblank_bounds(_LazyColumnView(rows))
    if len(rows) < 2 or stop_column - first_column < 2:
        raise RaschError(
            "The range contains no responses, only headings.",
            "Select the heading row, the label column and the scores.",
        )
    response_rows = map(itemgetter(slice(first_column + 1, stop_column)), rows[1:])
    codes, values = encode_cells(response_rows, (len(rows) - 1, stop_column - first_column - 1))
    items, subjects = rows[0][first_column + 1 : stop_column], [row[first_column] for row in rows[1:]]
    scores = [number for number in map(parse_cell_number, values[:200]) if number is not None]
    for labels, axis_name in ((items, "row"), (subjects, "column")):
        if _are_response_values(labels, scores):
            raise RaschError(
                f"The first {axis_name} of the range looks like responses, not labels.",
                _MISSING_LABELS_REMEDY,
            )
    return CategoricalMatrix(
        codes,
        values,
        to_labels(subjects),
        to_labels(items),
        lambda row, column: cells.format_cell_address(first_row + 1 + row, first_column + 1 + column),
    )


class _LazyColumnView:
    """A column-wise view of `rows` that generates each column on access."""

    def __init__(self, rows: Sequence[Sequence[Any]]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows[0]) if len(self.rows) else 0

    def __getitem__(self, column: int) -> Any:
        return (row[column] for row in self.rows)


def _find_nonblank_bounds(lines: Sequence[Sequence[Any]] | _LazyColumnView) -> tuple[int, int]:
    """Return the slice bounds that exclude leading and trailing blank `lines`."""
    start, stop = 0, len(lines)
    while start < stop and all(map(is_blank, lines[start])):
        start += 1
    while start < stop and all(map(is_blank, lines[stop - 1])):
        stop -= 1
    return start, stop


def _are_response_values(labels: Sequence[Any], scores: list[float]) -> bool:
    """Return whether `labels` contain duplicates and are all numbers within the range of `scores`."""
    if not scores:
        return False
    minimum, maximum = min(*scores, 0), max(*scores, 1)
    numbers = []
    for label in labels:
        if not is_blank(label):
            number = parse_cell_number(label)
            if number is None or not minimum <= number <= maximum + 1:
                return False
            numbers.append(number)
    return len(set(numbers)) < len(numbers)


def _is_numbered_from_one(cells: Sequence[Any]) -> bool:
    return all(parse_cell_number(cell) == number for number, cell in enumerate(cells, 1))


def _has_text_headings(rows: Sequence[Sequence[Any]], options: ReadOptions) -> bool:
    """Return whether most of the first row or first column is text."""
    return any(
        np.mean([_is_text(cell, options) for cell in line]) > 0.5
        for line in (rows[0], [row[0] for row in rows[:50]])
    )


def _is_text(cell: Any, options: ReadOptions) -> bool:
    return (
        not is_blank(cell) and parse_cell_number(cell) is None and str(cell).casefold() not in options.missing
    )
