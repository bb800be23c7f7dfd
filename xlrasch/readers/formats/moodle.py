"""Moodle's quiz reports Grades and Responses. Both have a column such as Grade/10.00 before the questions."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.readers.formats.base import (
    UNGRADED_ANSWER,
    HeadedTable,
    Question,
    QuizExport,
    is_email,
    is_number,
    is_timestamp,
    strip_markup,
)
from xlrasch.readers.oriented_range import InputColumn, filter_nonblank_cells

_GRADE_HEADING_PATTERN = re.compile(r"[^\d/]{2,}/ ?\d+([.,]\d+)?")
_POINTS_HEADING_PATTERN = re.compile(r"([^\d/]{1,10}?)(\d+)[^\d/]{0,3}/ ?(\d+([.,]\d+)?)")
_NUMBERED_HEADING_PATTERN = re.compile(r"(\D+?) ?(\d+)")
_LOCALIZED_TIME_PATTERN = re.compile(r"\d{4}\D.*\d[:.h]\d\d")
_ROLES_BY_STEM = {"question": "text", "response": "answer", "right answer": "key"}
_OMITTED_ANSWER = "-"
_MIN_COLUMNS_BEFORE_GRADE = 4


def _find_grade_column(table: HeadedTable) -> int | None:
    for index, heading in enumerate(table.headings):
        match = "/" in heading and _GRADE_HEADING_PATTERN.fullmatch(heading)
        # A typed sheet can have Total/20, but neither decimals there nor the times of attempts.
        if match and (match[1] or _has_attempt_times(table, index)):
            return index
    return None


def _has_attempt_times(table: HeadedTable, grade_index: int) -> bool:
    """The start, the end and the duration precede the grade."""
    return grade_index >= _MIN_COLUMNS_BEFORE_GRADE and table.is_column_of(
        grade_index - 3, lambda cell: is_timestamp(cell) or _LOCALIZED_TIME_PATTERN.search(str(cell))
    )


def parse_grades(table: HeadedTable) -> QuizExport | None:
    grade_index = _find_grade_column(table)
    matches = {
        index: match
        for index, heading in enumerate(table.headings)
        if (heading.startswith("q. ") or (grade_index is not None and index > grade_index))
        and (match := _POINTS_HEADING_PATTERN.fullmatch(heading))
    }
    if not matches:
        return None
    # A subtotal such as "Part 1/5.00" has another prefix than the questions.
    [(question_prefix, _)] = Counter(match[1] for match in reversed(matches.values())).most_common(1)
    questions = []
    for index, match in matches.items():
        if match[1] == question_prefix:
            column = table.columns[index]
            # Any text but the dash says that the answer awaits grading.
            points_by_cell = {
                cell: cell if is_number(cell) else None if cell == _OMITTED_ANSWER else UNGRADED_ANSWER
                for cell in column.value_counts
            }
            points = list(map(points_by_cell.get, column.cells))
            questions.append(
                Question(f"Q{match[2]}", points, [index], has_points=parse_number(match[3]) != 0)
            )
    return _build_export(table, questions, grade_index)


def parse_responses(table: HeadedTable) -> QuizExport | None:
    grade_index = _find_grade_column(table)
    if grade_index is None and "right answer 1" not in table.headings:
        return None
    columns_by_number: dict[str, dict[str, InputColumn]] = defaultdict(dict)
    for index in range(0 if grade_index is None else grade_index + 1, len(table.headings)):
        if match := _NUMBERED_HEADING_PATTERN.fullmatch(table.headings[index]):
            columns_by_number[match[2]][match[1]] = table.columns[index]
    stems = list(columns_by_number.get("1", ()))
    is_english = "response" in stems
    if not (is_english or (0 < len(stems) <= 3 and grade_index and _has_attempt_times(table, grade_index))):
        return None
    roles = _ROLES_BY_STEM if is_english else _infer_roles(list(columns_by_number.values()), stems)
    questions = []
    for number, columns in columns_by_number.items():
        columns_by_role = {roles[stem]: column for stem, column in columns.items() if stem in roles}
        if "answer" in columns_by_role:
            questions.append(_parse_response_question(f"Q{number}", columns_by_role))
    if any(question.points is not None for question in questions):
        # A question whose column of right answers was deleted is not graded.
        blank_points = [None] * len(table.row_indices)
        questions = [replace(question, points=question.points or blank_points) for question in questions]
    return _build_export(table, questions, grade_index) if questions else None


def _infer_roles(columns_by_stem: list[dict[str, InputColumn]], stems: list[str]) -> dict[str, str]:
    """The optional columns of question text and right answer precede and follow the most varied one."""
    answer_index = max(
        range(len(stems)),
        key=lambda index: sum(
            len(each[stems[index]].value_counts) for each in columns_by_stem if stems[index] in each
        ),
    )
    answer_index = 1 if len(stems) == 3 else answer_index
    return dict(zip(stems, ("text", "answer", "key")[1 - answer_index :]))


def _parse_response_question(label: str, columns: dict[str, InputColumn]) -> Question:
    answers = [None if cell == _OMITTED_ANSWER else cell for cell in columns["answer"].cells]
    column_indices = [columns[role].index for role in ("answer", "key", "text") if role in columns]
    text = strip_markup(next(iter(columns["text"].value_counts), "")) if "text" in columns else ""
    if "key" not in columns:
        return Question(label, None, column_indices, answers, text)
    keys = [key for key in columns["key"].value_counts if key != _OMITTED_ANSWER]
    points: list[Any] = [
        int(normalize_label(answer) == normalize_label(key))
        for answer, key in zip(answers, columns["key"].cells)
    ]
    return Question(label, points, column_indices, answers, text, keys, has_points=bool(keys))


def _build_export(table: HeadedTable, questions: list[Question], grade_index: int | None) -> QuizExport:
    first_question_index = min(questions[0].column_indices)
    state_index = table.find_column("state", "status")
    if state_index is not None and "finished" in map(
        normalize_label, table.columns[state_index].value_counts
    ):
        unfinished_flags = [normalize_label(cell) != "finished" for cell in table.columns[state_index].cells]
    elif grade_index is not None:  # in other languages, an unfinished attempt is one without a grade
        grades = table.columns[grade_index].cells
        unfinished_flags = [cell == _OMITTED_ANSWER or is_blank(cell) for cell in grades]
    else:
        unfinished_flags = []
    label_columns = table.find_columns("first name", "last name", "surname")
    if not label_columns and all(
        table.is_column_of(index, lambda cell: not (is_number(cell) or is_email(cell))) for index in (0, 1)
    ):
        label_columns = [1, 0] if table.find_email_columns(first_question_index) else []
    start_index = table.find_column("started", "started on")
    if start_index is None and grade_index and _has_attempt_times(table, grade_index):
        start_index = grade_index - 3
    excluded_rows = {row for row, is_unfinished in zip(table.row_indices, unfinished_flags) if is_unfinished}
    if grade_index and grade_index > 2:
        # The averages of the group and of the course have only a caption before the grade.
        excluded_rows.update(
            row
            for row in table.row_indices[-2:]
            if len(filter_nonblank_cells(table.sheet.rows[row][:grade_index])) == 1
        )
    return QuizExport(
        "Moodle",
        table.row_indices,
        questions,
        label_columns,
        table.find_email_columns(first_question_index) or table.find_columns("id number", "username"),
        start_index,
        frozenset(excluded_rows),
        key_remedy="export the Grades report",
    )
