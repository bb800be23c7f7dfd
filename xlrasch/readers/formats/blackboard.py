"""Blackboard's Download Results, by user (a row per attempt) or by question and user (a row per response)."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import (
    UNGRADED_ANSWER,
    HeadedTable,
    QuizExport,
    ResponseCollector,
    is_number,
    strip_markup,
)

_RESPONSE_WIDTH = 6  # Question ID, Question, Answer, Possible Points, Auto Score, Manual Score


class _ResponseColumns(NamedTuple):
    question: int
    answer: int
    auto_score: int
    manual_score: int


def parse_results(table: HeadedTable) -> QuizExport | None:
    first_index = _find_question_id_column(table)
    if first_index is None:
        return None
    is_long = not table.headings[first_index].endswith(" 1")
    indices_by_number: dict[str, list[int]] = defaultdict(list)
    for index, heading in enumerate(table.headings[first_index:], first_index):
        indices_by_number["" if is_long else heading.rpartition(" ")[2]].append(index)
    blocks = [indices for indices in indices_by_number.values() if len(indices) >= _RESPONSE_WIDTH]
    if not blocks:
        return None
    response_columns = [_locate_response_columns(table, indices) for indices in blocks]
    collector = ResponseCollector()
    # In the long layout, a subject's second row for one question number belongs to a second attempt.
    attempt_counts: Counter[tuple[Any, Any]] = Counter()
    for row_index in table.row_indices:
        row = table.sheet.rows[row_index]
        attempt_counts[row[0], row[first_index]] += 1
        attempt_key = (row[0], attempt_counts[row[0], row[first_index]]) if is_long else row_index
        for columns in response_columns:
            if not is_blank(row[columns.question]):
                answer = _parse_answer(row[columns.answer])
                score_index = (
                    columns.auto_score if is_blank(row[columns.manual_score]) else columns.manual_score
                )
                points = UNGRADED_ANSWER if answer and is_blank(row[score_index]) else row[score_index]
                collector.add_response(
                    attempt_key, row[columns.question], points, answer, (row_index, score_index)
                )
    column_indices = [response_columns[0].auto_score, *(index for indices in blocks for index in indices)]
    questions = collector.build_questions(column_indices)
    label_columns = table.find_columns("first name", "last name") or ([2, 1] if first_index >= 3 else [0])
    return QuizExport("Blackboard", collector.row_indices, questions, label_columns, identity_columns=[0])


def _find_question_id_column(table: HeadedTable) -> int | None:
    if table.find_columns("auto score", "auto score 1") and (
        index := table.find_column("question id", "question id 1")
    ):
        return index
    # In other languages, a cell under "Question ID" or "Question ID 1" repeats the heading with a number.
    first_row = table.get_row(0)
    for index, heading in enumerate(table.headings[1 : 1 - _RESPONSE_WIDTH], 1):
        if (
            isinstance(cell := first_row[index], str)
            and len(stem := heading.removesuffix(" 1")) > 5
            and re.fullmatch(rf"{re.escape(stem)} \d+", normalize_label(cell))
            # A typed sheet can have "Student 1" under "Student".
            and _is_question_id_column(table, index)
        ):
            return index
    return None


def _is_question_id_column(table: HeadedTable, index: int) -> bool:
    """A row per attempt numbers its headings. A row per response repeats the users and the IDs."""
    if table.headings[index].endswith(" 1"):
        return table.headings[index + 1].endswith(" 1")
    question_count = len(table.columns[index].value_counts)
    return (
        not table.columns[0].is_mostly_unique
        and 2 * question_count <= len(table.row_indices)
        and table.is_column_of(index + 1, lambda cell: not is_number(cell))
        and table.is_column_of(index + 3, is_number)
    )


def _locate_response_columns(table: HeadedTable, indices: list[int]) -> _ResponseColumns:
    """Use the English headings, between which newer versions add columns, or else the positions."""
    index_by_stem = {table.headings[index].rstrip("0123456789 "): index for index in indices}
    default_offsets = {"question": 1, "answer": 2, "auto score": 4, "manual score": 5}
    return _ResponseColumns(
        *(index_by_stem.get(stem, indices[offset]) for stem, offset in default_offsets.items())
    )


def _parse_answer(cell: Any) -> str | None:
    """An omitted answer is a word in angle brackets, which is removed like markup."""
    return None if is_blank(cell) else strip_markup(cell) or None
