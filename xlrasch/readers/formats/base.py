"""What an export's parser receives and returns."""

import datetime
import html
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.limits import check_shape
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.data.answer_keys import ScoredAnswer
from xlrasch.readers.oriented_range import InputColumn, OrientedRange

UNGRADED_ANSWER = ScoredAnswer("not yet marked", None)
NOT_ADMINISTERED = ScoredAnswer("not given this question", None)

_RECOGNITION_ROW_COUNT = 20
_TIMESTAMP_PATTERN = re.compile(r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\.?[ T,]+\S* ?\d{1,2}[:.]\d\d")
_SERIAL_DATE_RANGE = (30_000, 80_000)  # a spreadsheet passes a date as days since 1900


@dataclass(frozen=True, eq=False)
class HeadedTable:
    """A candidate heading row and the nonblank rows below it."""

    sheet: OrientedRange
    heading_index: int
    row_indices: list[int]

    @cached_property
    def columns(self) -> list[InputColumn]:
        return self.sheet.build_columns(self.heading_index, self.row_indices)

    @cached_property
    def headings(self) -> list[str]:
        """In the form of `normalize_label`, with "" for a blank."""
        return [
            "" if is_blank(cell) else normalize_label(cell) for cell in self.sheet.rows[self.heading_index]
        ]

    def find_column(self, *names: str) -> int | None:
        return next((self.headings.index(name) for name in names if name in self.headings), None)

    def find_columns(self, *names: str) -> list[int]:
        return [self.headings.index(name) for name in names if name in self.headings]

    def get_row(self, offset: int) -> Sequence[Any]:
        """Return the row that is `offset` nonblank rows below the first, or a blank row."""
        if offset < len(self.row_indices):
            return self.sheet.rows[self.row_indices[offset]]
        return [None] * len(self.headings)

    def is_column_of(self, column_index: int, is_valid: Callable[[Any], object]) -> bool:
        """Return whether most of the column's first nonblank cells are valid."""
        if not 0 <= column_index < len(self.headings):
            return False
        cells = (self.sheet.rows[row][column_index] for row in self.row_indices[:_RECOGNITION_ROW_COUNT])
        results = [bool(is_valid(cell)) for cell in cells if not is_blank(cell)]
        return 2 * sum(results) > len(results)

    def find_email_columns(self, stop_index: int) -> list[int]:
        return [index for index in range(stop_index) if self.is_column_of(index, is_email)][:1]


@dataclass(frozen=True, eq=False)
class Question:
    """One question of a quiz. Each list has an entry per attempt."""

    label: str
    points: list[Any] | None  # None where there is no answer; None as a whole if the export has only answers
    column_indices: list[int]  # the source of the points first, then the question's other columns
    answers: list[Any] | None = None
    text: str = ""
    correct_answers: list[Any] = field(default_factory=list)  # as stated in the export
    has_points: bool = True
    # Each attempt's (row, column) in the sheet, if the question has no column of its own.
    cell_positions: list[tuple[int, int] | None] | None = None

    @property
    def is_graded(self) -> bool:
        if self.points is None:
            return True
        return self.has_points and any(parse_number(value) is not None for value in self.points)


@dataclass(frozen=True, eq=False)
class QuizExport:
    format_name: str
    row_indices: list[int]  # the sheet row of each attempt, or its first row
    questions: list[Question]
    label_columns: list[int] = field(default_factory=list)  # joined to name a subject; empty to detect them
    identity_columns: list[int] = field(default_factory=list)  # equal for the attempts of one subject
    order_column: int | None = None  # an attempt's number or time, if the row order is not decisive
    excluded_rows: frozenset[int] = frozenset()  # unfinished attempts and averages
    key_remedy: str = ""  # another way to get scores, if the export has only answers


@dataclass(frozen=True, eq=False)
class SurveyExport:
    """An export whose question columns are classified as in a typed sheet."""

    format_name: str
    row_indices: list[int]
    system_columns: set[int]
    label_columns: list[int] = field(default_factory=list)
    headings: Sequence[Any] | None = None  # None for those of the heading row
    texts: Sequence[Any] = ()
    blocks: Sequence[Hashable] = ()  # by column: equal within a matrix question, and otherwise None
    test_rows: frozenset[int] = frozenset()


class ResponseCollector:
    """Builds questions from records of one response each, in any order."""

    def __init__(self) -> None:
        self.row_indices: list[int] = []
        self._attempt_indices: dict[Hashable, int] = {}
        self._occurrence_counts: Counter[tuple[int, str]] = Counter()
        self._responses: dict[tuple[str, int], dict[int, tuple[Any, Any, tuple[int, int]]]] = {}

    def add_response(
        self, attempt_key: Hashable, question: Any, points: Any, answer: Any, position: tuple[int, int]
    ) -> None:
        """Questions are matched by their text, and equal texts by their order within an attempt."""
        attempt_index = self._attempt_indices.setdefault(attempt_key, len(self.row_indices))
        if attempt_index == len(self.row_indices):
            self.row_indices.append(position[0])
        text = str(question)
        self._occurrence_counts[attempt_index, text] += 1
        responses = self._responses.setdefault((text, self._occurrence_counts[attempt_index, text]), {})
        responses[attempt_index] = points, answer, position

    def build_questions(self, column_indices: list[int]) -> list[Question]:
        check_shape(len(self.row_indices), len(self._responses))
        absent_response = NOT_ADMINISTERED, None, None
        questions = []
        for (text, _), responses in self._responses.items():
            records = [responses.get(index, absent_response) for index in range(len(self.row_indices))]
            points, answers, positions = map(list, zip(*records))
            text = strip_markup(text)
            questions.append(Question(text, points, column_indices, answers, text, cell_positions=positions))
        return questions


def strip_markup(text: Any) -> str:
    return " ".join(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", str(text))).split())


def mark_ungraded_answers(points: Sequence[Any], answers: Sequence[Any]) -> list[Any]:
    """Return `points` with UNGRADED_ANSWER where there is an answer but no points."""
    return [
        UNGRADED_ANSWER if is_blank(value) and not is_blank(answer) else value
        for value, answer in zip(points, answers)
    ]


def is_number(cell: Any) -> bool:
    return parse_number(cell) is not None


def is_email(cell: Any) -> bool:
    return isinstance(cell, str) and "@" in cell


def is_timestamp(cell: Any) -> bool:
    if isinstance(cell, float):
        return _SERIAL_DATE_RANGE[0] < cell < _SERIAL_DATE_RANGE[1] and not cell.is_integer()
    return isinstance(cell, datetime.datetime) or bool(_TIMESTAMP_PATTERN.match(str(cell)))
