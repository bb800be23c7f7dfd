"""Google Forms quizzes: each question has columns for its answer, "... [Score]" and "... [Feedback]"."""

import re
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.readers.formats.base import UNGRADED_ANSWER, HeadedTable, Question, QuizExport, is_timestamp
from xlrasch.readers.oriented_range import InputColumn

_FRACTION_PATTERN = re.compile(r"\s*(--|-?[\d.,]+)\s*/\s*([\d.,]+)\s*")


def _match_fraction(cell: Any) -> re.Match[str] | None:
    return _FRACTION_PATTERN.fullmatch(str(cell))


def parse_quiz(table: HeadedTable) -> QuizExport | None:
    questions = []
    for index, heading in enumerate(table.headings):
        if not (index and heading.endswith("]") and "[" in heading):
            continue
        label = str(table.columns[index].heading).rpartition("[")[0].strip()
        has_answers = table.headings[index - 1] == normalize_label(label)
        if heading.endswith("[score]") or (has_answers and table.is_column_of(index, _match_fraction)):
            questions.append(_parse_question(table, index, label, has_answers))
    if not questions:
        return None
    email_columns = table.find_email_columns(questions[0].column_indices[0])
    return QuizExport("Google Forms", table.row_indices, questions, identity_columns=email_columns)


def _parse_question(table: HeadedTable, index: int, label: str, has_answers: bool) -> Question:
    column = table.columns[index]
    matches = {cell: _match_fraction(cell) for cell in column.value_counts}
    points_by_cell = {
        cell: cell if not match else UNGRADED_ANSWER if match[1] == "--" else match[1]
        for cell, match in matches.items()
    }
    points = list(map(points_by_cell.get, column.cells))
    answers = table.columns[index - 1].cells if has_answers else None
    if answers is not None:  # an ungraded blank is an omitted answer
        points = [
            None if value is UNGRADED_ANSWER and is_blank(answer) else value
            for value, answer in zip(points, answers)
        ]
    next_heading = "".join(table.headings[index + 1 : index + 2])
    has_feedback = next_heading.rpartition("[")[0].strip() == normalize_label(label)
    column_indices = [index, *[index + 1] * has_feedback]
    has_points = any(not match or parse_number(match[2]) != 0 for match in matches.values())
    question = Question(label, points, column_indices, answers, has_points=has_points)
    # The answer to an ungraded question, such as a name or class, is a subject attribute.
    if has_answers and question.is_graded:
        column_indices.append(index - 1)
    return question


def check_response_sheet(columns: list[InputColumn]) -> None:
    """Raise RaschError for the spreadsheet linked to a quiz, whose answers are unscored even if numeric."""
    first_column = columns[0]
    is_timestamped = first_column.normalized_heading == "timestamp" or is_timestamp(
        first_column.data_rows[0][first_column.index]
    )
    if is_timestamped and any(_match_fraction(column.data_rows[0][column.index]) for column in columns[1:4]):
        raise RaschError(
            "This Google Forms response sheet has answers but no points.",
            "Set key=<answers>, add a row labelled KEY, or download the responses from the form as .csv.",
        )
