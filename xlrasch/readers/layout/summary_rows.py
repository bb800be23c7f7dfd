"""Rows among the subjects that are no subjects: sub-headings, maximum marks and summary statistics.

They are found by their position and values, which holds in any language. A label decides only whether full
marks on every item are a subject's.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.cells import is_blank, is_error
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.normalization import normalize_label, normalize_words
from xlrasch.data.answer_words import get_word_level, is_nonresponse_word
from xlrasch.data.scoring import parse_cell_number
from xlrasch.readers.layout.heading_patterns import MAXIMUM_LABEL_PATTERN
from xlrasch.readers.oriented_range import InputColumn, OrientedRange, format_column_pattern

_MAX_LEADING_ROWS = 4
_MAX_TRAILING_ROWS = 12
_MIN_BODY_ROWS = 5
_MAX_SHAPE_LENGTH = 60
_MAX_ENTRY_ERRORS = 2
_MAX_SAMPLE_ROWS = 200
_MIN_MATCHING_SHARE = 0.75  # of the score columns; the rest can be background data
_NUMBER_IN_TEXT_PATTERN = re.compile(r"\D{0,20}?(\d{1,3}(?:[.,]\d+)?)\D{0,20}")


@dataclass
class SpecialRows:
    text_indices: list[int] = field(default_factory=list)  # sub-headings or topics
    maximum_index: int | None = None
    summary_indices: list[int] = field(default_factory=list)

    @property
    def all_indices(self) -> set[int]:
        return {
            *self.text_indices,
            *self.summary_indices,
            *([] if self.maximum_index is None else [self.maximum_index]),
        }


def parse_maximum_mark(cell: Any) -> float | None:
    """Return the number in a cell such as 4, "/4" or "(4 marks)"."""
    if (number := parse_cell_number(cell)) is not None or not isinstance(cell, str):
        return number
    return parse_cell_number(match[1]) if (match := _NUMBER_IN_TEXT_PATTERN.fullmatch(cell)) else None


def find_special_rows(
    sheet: OrientedRange, row_indices: list[int], kept_labels: Sequence[str], upper_index: int = -1
) -> SpecialRows:
    """`kept_labels` name rows that the user confirmed as subjects. `upper_index` is above the headings."""
    special_rows = SpecialRows()
    margin = min(_MAX_LEADING_ROWS, (len(row_indices) - _MIN_BODY_ROWS) // 3)
    if margin < 0:
        return special_rows
    trailing_count = min(_MAX_TRAILING_ROWS, max((len(row_indices) - margin) // 3, 1))
    body_indices = row_indices[max(margin, 1) : len(row_indices) - trailing_count]
    # Each block of rows, such as a class, can end with its own means.
    has_gaps = row_indices[-1] - row_indices[0] >= len(row_indices)
    block_end_indices = [row for row, below in pairwise(body_indices) if below > row + 1] if has_gaps else []
    if len(block_end_indices) > min(len(body_indices) / _MIN_BODY_ROWS, _MAX_SAMPLE_ROWS):
        block_end_indices = []
    if block_end_indices:
        body_indices = sorted({*body_indices} - {*block_end_indices})
    body = _Body(sheet, body_indices, row_indices, kept_labels)
    special_rows.summary_indices += filter(body.is_statistic_row, block_end_indices)
    body.excluded_rows.update(special_rows.summary_indices)
    if upper_index >= 0 and body.has_maxima(upper_index):
        special_rows.maximum_index = upper_index
    for row in row_indices[: max(margin, 1)]:
        if special_rows.maximum_index is None and body.is_maximum_row(row):
            special_rows.maximum_index = row
        elif body.is_text_row(row):
            special_rows.text_indices.append(row)
        elif body.is_statistic_row(row):
            special_rows.summary_indices.append(row)
        else:
            break
        body.excluded_rows.add(row)
    trailing_indices = [row for row in row_indices[-trailing_count:] if row not in body.excluded_rows]
    statistic_indices = [
        row for row in trailing_indices if body.is_statistic_row(row) or body.is_text_row(row)
    ]
    body.excluded_rows.update(statistic_indices)
    # A maximum, minimum or median looks like a subject, and is known by its company or its label.
    for row in reversed(trailing_indices):
        if row in statistic_indices:
            continue
        is_among_statistics = bool(statistic_indices) and row > statistic_indices[0]
        is_suspect = body.is_label_unusual(row) or (is_among_statistics and not body.is_label_usual(row))
        # Alone, full marks or zeros under an odd name are more likely a subject's.
        is_suspect = is_suspect and (
            bool(statistic_indices)
            or body.has_blank_label(row)
            or bool(MAXIMUM_LABEL_PATTERN.search(normalize_words(sheet.first_nonblank_cells[row])))
        )
        if is_suspect and (
            body.has_order_statistic(row) or (is_among_statistics and body.is_label_unusual(row))
        ):
            statistic_indices = sorted([row, *statistic_indices])
            body.excluded_rows.add(row)
        elif not is_among_statistics:
            break
    special_rows.summary_indices += statistic_indices
    return special_rows


def _get_label_shape(cell: Any) -> str:
    """Return `cell` with each run of capitals as A, of other letters as a, and of digits as 0."""
    shape = ""
    for c in str(cell).strip().removesuffix(".0")[:_MAX_SHAPE_LENGTH]:
        kind = "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c
        if not shape.endswith(kind):
            shape += kind
    return shape


class _Body:
    """What the rows in the middle of the table, which are subjects, look like."""

    def __init__(
        self,
        sheet: OrientedRange,
        body_indices: list[int],
        row_indices: list[int],
        kept_labels: Sequence[str],
    ) -> None:
        self._sheet, self._row_indices = sheet, row_indices
        self._kept_labels = set(map(normalize_label, kept_labels))
        self.excluded_rows: set[int] = set()
        columns = sheet.build_columns(None, body_indices[:: -(-len(body_indices) // _MAX_SAMPLE_ROWS)])
        self._response_columns: list[InputColumn] = []
        self._label_columns: list[InputColumn] = []
        for column in columns:
            is_repetitive = len(column.value_counts) <= max(len(column.data_rows) * 0.7, 2)
            if column.value_counts and (is_repetitive or (column.index > 1 and not column.is_text)):
                self._response_columns.append(column)
            elif column.value_counts:
                self._label_columns.append(column)
        self.is_label_usual = cache(self._is_label_usual)

    @cached_property
    def _score_columns(self) -> list[InputColumn]:
        return [column for column in self._response_columns if column.numeric_value_counts]

    def _get_numbers(self, row: int) -> dict[InputColumn, float]:
        cells = self._sheet.rows[row]
        numbers = {column: parse_maximum_mark(cells[column.index]) for column in self._score_columns}
        return {column: number for column, number in numbers.items() if number is not None}

    def _is_majority(self, count: int, total: float) -> bool:
        return count >= max(2, _MIN_MATCHING_SHARE * total)

    def is_text_row(self, row: int) -> bool:
        """Return whether `row` has varied text where the subjects have numbers or other text."""
        if self.is_label_usual(row):
            return False
        cells = self._sheet.rows[row]
        filled_columns = [column for column in self._response_columns if not is_blank(cells[column.index])]
        texts = [
            cell
            for column in filled_columns
            if isinstance(cell := cells[column.index], str)
            and cell not in column.value_counts
            and parse_cell_number(cell) is None
            and not (is_error(cell) or is_nonresponse_word(cell) or get_word_level(cell) is not None)
            and (
                column.numeric_value_counts
                or len(cell) > 1 + max(len(str(each)) for each in column.value_counts)
                or self.is_label_unusual(row)
            )
        ]
        is_varied = len(set(texts)) > 1 or self.is_label_unusual(row)
        return is_varied and self._is_majority(len(texts), len(filled_columns))

    def is_statistic_row(self, row: int) -> bool:
        """Return whether most numbers in `row` are impossible as scores, like means, sums and percentages."""
        if self.is_label_usual(row):
            return False
        cells = self._sheet.rows[row]
        numbers = self._get_numbers(row)
        impossible_count = excess_count = 0
        for column, number in numbers.items():
            if number not in column.numeric_value_counts:
                step = 0.5 if any(value % 1 for value in column.numeric_value_counts) else 1
                excess_count += number > max(column.numeric_value_counts) and number not in (9, 99)
                is_far = number > 1.5 * max(column.numeric_value_counts) + 1
                impossible_count += bool(number % step or is_far or "%" in str(cells[column.index]))
        if excess_count >= max(2, len(numbers) / 3) and self.is_label_unusual(row):  # such as counts
            return True
        # A subject can have one missing-data code throughout.
        return 2 * impossible_count > max(len(numbers), 2) and (
            len(set(numbers.values())) > 1 or self.is_label_unusual(row)
        )

    def has_maxima(self, row: int) -> bool:
        numbers = self._get_numbers(row)
        if len(numbers) < max(2, len(self._score_columns) / 2):
            return False
        # Entry errors above the maxima must not turn their row into a subject.
        excess_count = sum(
            count
            for column, number in numbers.items()
            for value, count in column.numeric_value_counts.items()
            if value > number and value not in (9, 99)
        )
        if excess_count > min(_MAX_ENTRY_ERRORS, len(self._row_indices) // 10):
            return False
        # A total of each column is not a maximum mark.
        return not self._is_majority(
            sum(number > 3 * max(column.numeric_value_counts) + 1 for column, number in numbers.items()),
            len(numbers),
        )

    def is_maximum_row(self, row: int) -> bool:
        """Return whether `row` has the maxima, and is not a subject with full marks."""
        label = self._sheet.first_nonblank_cells[row]
        if self.is_label_usual(row) or not self.has_maxima(row):
            return False
        numbers = self._get_numbers(row)
        unreached_count = sum(
            number > np.nanmax(self._load_other_numbers(row, column), initial=0)
            for column, number in numbers.items()
        )
        has_text = any(parse_cell_number(self._sheet.rows[row][column.index]) is None for column in numbers)
        if (
            has_text
            or self.is_label_unusual(row)
            or unreached_count > 2
            or MAXIMUM_LABEL_PATTERN.search(normalize_words(label))
        ):
            return True
        if (
            len(set(numbers.values())) <= 2 or not self._label_columns
        ):  # a row of equal maxima is rarely written
            return False
        name = format_column_pattern(label)
        raise RaschError(
            f'"{truncate_text(label)}" in {self._sheet.format_row_name(row)} could be the maximum marks, '
            "or a subject with full marks.",
            f"Set drop_subjects={name} for maximum marks, or keep={name} for a subject.",
            subjects=[label],
        )

    def has_order_statistic(self, row: int) -> bool:
        numbers = self._get_numbers(row)
        others = {column: self._load_other_numbers(row, column) for column in numbers}
        others = {
            column: values[~np.isnan(values)]
            for column, values in others.items()
            if not np.isnan(values).all()
        }
        return self.has_maxima(row) or any(
            self._is_majority(
                sum(numbers[column] == compute(values) for column, values in others.items()),
                len(numbers) / _MIN_MATCHING_SHARE * 0.9,
            )
            for compute in (
                np.min,
                np.median,
                np.sum,
                len,
                lambda values: Counter(values.tolist()).most_common(1)[0][0],
            )
        )

    def _load_other_numbers(self, row: int, column: InputColumn) -> FloatArray:
        rows = self._sheet.rows
        cells = [
            rows[other][column.index]
            for other in self._row_indices
            if other != row and other not in self.excluded_rows
        ]
        numbers_by_cell = {cell: parse_cell_number(cell) for cell in set(cells)}
        return np.array(list(map(numbers_by_cell.get, cells)), float).clip(-1e15, 1e15)  # no sum overflows

    @cached_property
    def _label_shapes(self) -> dict[InputColumn, Counter[str]]:
        return {
            column: Counter(_get_label_shape(cell) for cell in column.cells if not is_blank(cell))
            for column in self._label_columns
        }

    def _is_label_usual(self, row: int) -> bool:
        """Return whether `row` has an ID like all the subjects', or the user confirmed it."""
        cells = self._sheet.rows[row]
        return normalize_label(self._sheet.first_nonblank_cells[row]) in self._kept_labels or any(
            "0" in (shape := _get_label_shape(cells[column.index]))
            and shapes[shape] > 0.9 * shapes.total()
            and (column.is_text or column.index == 0)
            for column, shapes in self._label_shapes.items()
        )

    def has_blank_label(self, row: int) -> bool:
        """Return whether `row` is blank in a column of labels that every subject has."""
        cells = self._sheet.rows[row]
        text_columns = [column for column in self._response_columns[:3] if column.is_text]
        return any(
            is_blank(cells[column.index]) and column.nonblank_count == len(column.data_rows)
            for column in (*self._label_columns, *(text_columns if self._score_columns else ()))
        )

    def is_label_unusual(self, row: int) -> bool:
        """Return whether `row` lacks a label, or is labelled like no subject."""
        if self.is_label_usual(row):
            return False
        # Names vary in shape, so a new shape counts only among uniform ones.
        return self.has_blank_label(row) or any(
            _get_label_shape(self._sheet.rows[row][column.index]) not in shapes
            and shapes.most_common(1)[0][1] > 0.85 * shapes.total()
            for column, shapes in self._label_shapes.items()
        )
