"""Canvas's Student Analysis report, of a classic quiz or of New Quizzes."""

import re

from xlrasch.core.cells import is_blank
from xlrasch.readers.formats.base import (
    NOT_ADMINISTERED,
    HeadedTable,
    Question,
    QuizExport,
    is_number,
    is_timestamp,
    mark_ungraded_answers,
    strip_markup,
)

_MIN_IDENTIFIED_TIME_INDEX = 4  # after the name, the ID, the section and its ID
_NEW_QUIZ_PERIOD = 5  # ItemID, ItemType, the question, EarnedPoints, Status


def parse_classic_quiz(table: HeadedTable) -> QuizExport | None:
    """A column headed "<id>: <question>" has the answers, and the next, headed by a number, the points."""
    questions = []
    for index, heading in enumerate(table.headings[:-1]):
        if (
            ":" in heading
            and re.match(r"\d+:( |$)", heading)
            and re.fullmatch(r"[\d.,]+", table.headings[index + 1])
        ):
            answers, text = table.columns[index].cells, strip_markup(table.columns[index].heading)
            points = [
                NOT_ADMINISTERED if is_blank(value) else value
                for value in mark_ungraded_answers(table.columns[index + 1].cells, answers)
            ]
            has_points = bool(table.headings[index + 1].strip("0.,"))
            questions.append(Question(text, points, [index + 1, index], answers, text, has_points=has_points))
    return _build_export(table, questions) if questions else None


def parse_new_quiz(table: HeadedTable) -> QuizExport | None:
    headings = table.headings

    def get_fixed_headings(index: int) -> list[str]:
        return [*headings[index : index + 2], *headings[index + 3 : index + _NEW_QUIZ_PERIOD]]

    first_index = next(
        (
            index
            for index in range(len(headings) - 2 * _NEW_QUIZ_PERIOD + 1)
            if headings[index] == headings[index + _NEW_QUIZ_PERIOD]
            and len({*get_fixed_headings(index)} - {""}) == 4
            and get_fixed_headings(index) == get_fixed_headings(index + _NEW_QUIZ_PERIOD)
            # A typed sheet can repeat the parts a to e, but has no column of item types.
            and table.is_column_of(index + 1, lambda cell: not is_number(cell) and len(str(cell)) > 2)
        ),
        None,
    )
    if first_index is None:
        return None
    questions = []
    for index in range(first_index, len(headings)):
        if get_fixed_headings(index) == get_fixed_headings(first_index):
            item_ids, _, answer_column, points_column, _ = table.columns[index : index + _NEW_QUIZ_PERIOD]
            points = mark_ungraded_answers(points_column.cells, answer_column.cells)
            points = [
                NOT_ADMINISTERED if is_blank(key) else value for key, value in zip(item_ids.cells, points)
            ]
            column_indices = [index + 3, index, index + 1, index + 2, index + 4]
            text = strip_markup(answer_column.heading)
            questions.append(Question(text, points, column_indices, answer_column.cells, text))
    return _build_export(table, questions)


def _build_export(table: HeadedTable, questions: list[Question]) -> QuizExport:
    """An anonymous quiz has no name and ID, and a report of the kept attempts has no attempt number."""
    attempt_index = min(questions[0].column_indices) - 1
    time_index = next((i for i in range(attempt_index + 1) if table.is_column_of(i, is_timestamp)), 0)
    is_identified = table.headings[:2] == ["name", "id"] or (
        time_index >= _MIN_IDENTIFIED_TIME_INDEX and table.is_column_of(1, is_number)
    )
    return QuizExport(
        "Canvas",
        table.row_indices,
        questions,
        label_columns=[0] * is_identified,
        identity_columns=[1] * is_identified,
        order_column=attempt_index if table.is_column_of(attempt_index, is_number) else None,
    )
