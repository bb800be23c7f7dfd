"""Row and column views of a sheet, with user-facing addresses for messages."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.cells import (
    Cell,
    Range,
    are_nonblank_strings,
    format_column_letters,
    is_blank,
    is_error,
    to_label,
)
from xlrasch.core.errors import truncate_text
from xlrasch.core.normalization import normalize_words
from xlrasch.data.answer_words import get_word_level, is_nonresponse_word
from xlrasch.data.scoring import parse_cell_number

_MISSING_CODES = frozenset((9, 99, 999, -9, -99))
_MAX_SAMPLED_ROWS = 1_000
_MAX_TEXT_SAMPLE_ROWS = 200
_MAX_PATTERN_LENGTH = 30


@dataclass(frozen=True)
class OrientedRange(Range):
    """Rows of equal length, one per subject. If `transposed`, they are the columns of the user's sheet."""

    transposed: bool = False

    def format_cell_address(self, row: int, column: int) -> str:
        if self.transposed:
            row, column = column, row
        return super().format_cell_address(row, column)

    def format_row_name(self, row: int) -> str:
        return self._format_row_or_column_name(row, is_sheet_column=self.transposed)

    def format_column_name(self, column: int) -> str:
        return self._format_row_or_column_name(column, is_sheet_column=not self.transposed)

    def _format_row_or_column_name(self, offset: int, is_sheet_column: bool) -> str:
        if not is_sheet_column:
            return f"row {offset + (self.origin[0] if self.origin else 1)}"
        return f"column {format_column_letters(self.origin[1] + offset) if self.origin else offset + 1}"

    @cached_property
    def first_nonblank_cells(self) -> dict[int, Any]:
        """The first nonblank cell of each nonblank row, by row index."""
        if (
            self.rows
            and self.rows[0]
            and are_nonblank_strings(first_column := list(map(itemgetter(0), self.rows)))
        ):
            return dict(enumerate(first_column))
        first_cells = (next(filterfalse(is_blank, row), None) for row in self.rows)
        return {row_index: cell for row_index, cell in enumerate(first_cells) if cell is not None}

    def format_row_names(self, row_indices: Sequence[int]) -> str:
        names = [
            f'{self.format_row_name(row)} ("{truncate_text(to_label(self.first_nonblank_cells[row]))}")'
            for row in row_indices[:6]
        ]
        return ", ".join(names) + (f" and {len(row_indices) - 6:,} more" if len(row_indices) > 6 else "")

    def build_columns(
        self, heading_index: int | None, row_indices: Sequence[int], headings: Sequence[Any] = ()
    ) -> list[InputColumn]:
        """The headings are the row `heading_index`, else `headings`, else blank."""
        headings = (
            (headings or [None] * len(self.rows[0])) if heading_index is None else self.rows[heading_index]
        )
        data_rows = [self.rows[row] for row in row_indices]
        return [InputColumn(index, to_label(heading), data_rows) for index, heading in enumerate(headings)]


class ScoreProfile(NamedTuple):
    values: FloatArray
    centered: FloatArray  # by row, with 0 for a missing value
    bounds: tuple[float, float]


@dataclass(frozen=True, eq=False)
class InputColumn:
    """A column whose cells are collected lazily, because the heading often determines its role."""

    index: int
    heading: Cell
    data_rows: Sequence[Sequence[Any]]

    @cached_property
    def cells(self) -> list[Any]:
        return list(map(itemgetter(self.index), self.data_rows))

    @cached_property
    def value_counts(self) -> dict[Any, int]:
        """The frequency of each nonblank value."""
        counts = Counter(self.cells)
        if are_nonblank_strings(counts):
            return counts
        return {cell: counts[cell] for cell in filter_nonblank_cells(counts)}

    @cached_property
    def numeric_value_counts(self) -> Counter[float]:
        """The frequency of each numeric value."""
        counts: Counter[float] = Counter()
        for cell, count in self.value_counts.items():
            if (value := parse_cell_number(cell)) is not None:
                counts[value] += count
        return counts

    @cached_property
    def nonblank_count(self) -> int:
        return sum(self.value_counts.values())

    @cached_property
    def normalized_heading(self) -> str:
        return normalize_words(self.heading)

    @cached_property
    def heading_stem(self) -> str:
        """The heading up to its first number, as 0: equal for Q1, Q2a and Q3 Area. Else empty."""
        match = re.match(r"\D*(?=\d)", self.normalized_heading)
        return f"{match[0]}0" if match else ""

    @cached_property
    def sampled_numbers(self) -> FloatArray:
        """The number or word level of evenly spaced rows, with NaN for any other cell."""
        cells = [row[self.index] for row in self.data_rows[:: -(-len(self.data_rows) // _MAX_SAMPLED_ROWS)]]
        numbers = {cell: parse_cell_number(cell) for cell in set(cells)}
        if self.has_scale_words:
            levels = {cell: get_word_level(cell) for cell in numbers}
            ranks = {level: rank for rank, level in enumerate(sorted({*levels.values()} - {None}), 1)}  # type: ignore[type-var]
            numbers = {cell: ranks.get(level) for cell, level in levels.items()}
        values = np.array(list(map(numbers.get, cells)), float)
        return np.where(np.abs(values) < 1e15, values, np.nan)

    @cached_property
    def profile(self) -> ScoreProfile:
        """The sampled numbers without common missing-data codes. The column must have a number."""
        numbers = self.sampled_numbers
        codes = set(numbers[~np.isnan(numbers)].tolist())
        highest = max(codes - _MISSING_CODES, default=np.inf)
        if highest < 7 or (highest < 60 and 9 not in codes):
            for code in codes & _MISSING_CODES:
                numbers = np.where(numbers == code, np.nan, numbers)
            codes -= _MISSING_CODES
        valid_mask = ~np.isnan(numbers)
        centered = np.where(valid_mask, numbers - numbers[valid_mask].mean(), 0)
        return ScoreProfile(numbers[valid_mask], centered, (min(codes), max(codes)))

    @cached_property
    def has_scale_words(self) -> bool:
        """Whether the cells are ticks and crosses, or the words of a known scale."""
        first_cell = next((row[self.index] for row in self.data_rows if not is_blank(row[self.index])), None)
        if parse_cell_number(first_cell) is not None or len(self.value_counts) > 20:
            return False
        word_count = sum(
            count for cell, count in self.value_counts.items() if get_word_level(cell) is not None
        )
        other_count = sum(
            count
            for cell, count in self.value_counts.items()
            if is_nonresponse_word(cell) or str(cell).lower() == "x"
        )
        return word_count > 0 and word_count + other_count >= 0.8 * self.nonblank_count

    @property
    def is_mostly_unique(self) -> bool:
        """Whether the number of distinct values exceeds 80% of the row count."""
        return len(self.value_counts) > 0.8 * len(self.data_rows)

    @cached_property
    def is_text(self) -> bool:
        if self.is_mostly_unique:
            cells = filter_nonblank_cells(self.cells[:: -(-len(self.cells) // _MAX_TEXT_SAMPLE_ROWS)])
            return len(extract_numbers(cells)) < len(cells) / 2
        return (
            bool(self.value_counts)
            and not self.numeric_value_counts
            and not any(map(is_error, self.value_counts))
        )

    @property
    def is_sequential(self) -> bool:
        """Whether the values are 1, 2, 3, ... or 0, 1, 2, ..."""
        if not self.is_mostly_unique:
            return False
        row_count = len(self.data_rows)
        return extract_numbers(self.cells) in (list(range(1, row_count + 1)), list(range(row_count)))


def filter_nonblank_cells(row: Iterable[Any]) -> list[Any]:
    return [cell for cell in row if not is_blank(cell)]


def extract_numbers(row: Sequence[Any]) -> list[float]:
    return [value for cell in row if (value := parse_cell_number(cell)) is not None]


def format_column_pattern(heading: Any) -> str:
    """Return option text that selects `heading`: itself, or a wildcard if it is long or has separators."""
    text = " ".join(str(heading).split())
    prefix = re.split(r'[,;="+*]|\.\.', text)[0][:_MAX_PATTERN_LENGTH]
    return text if prefix == text or not prefix else f"{prefix.rstrip()}*"
