"""Microsoft Forms. A quiz question has columns for its answer, "Points - ..." and "Feedback - ..."."""

import re
from collections import Counter

from xlrasch.readers.formats.base import (
    HeadedTable,
    Question,
    QuizExport,
    SurveyExport,
    is_email,
    is_number,
    is_timestamp,
    mark_ungraded_answers,
)

_FORMAT_NAME = "Microsoft Forms"
_EMAIL_COLUMN, _NAME_COLUMN = 3, 4  # after the ID, the start time and the completion time
_COMPARED_TEXT_LENGTH = 200  # Excel truncates a heading at 255 characters, prefix included
_MAX_PREFIX_LENGTH = 30
_SEPARATOR_PATTERN = re.compile("[-:\N{EN DASH}\N{EM DASH}\N{FULLWIDTH COLON}] ?")


def _find_prefix(heading: str, question_text: str) -> str:
    """Return the text before `question_text` in `heading`, such as "points - ", or ""."""
    # Excel appends a number to a repeated heading, which can affect only the answer's column.
    texts = question_text[:_COMPARED_TEXT_LENGTH], question_text.rstrip("0123456789")
    for match in _SEPARATOR_PATTERN.finditer(heading, 1, _MAX_PREFIX_LENGTH):
        if (suffix := heading[match.end() :][:_COMPARED_TEXT_LENGTH]) and suffix in texts:
            return heading[: match.end()]
    return ""


def _find_prefixed_columns(headings: list[str], answer_index: int) -> dict[str, int]:
    """Return the indices of a question's points and feedback, by prefix. Users delete the empty feedback."""
    index_by_prefix = {}
    for index, heading in enumerate(headings[answer_index + 1 : answer_index + 3], answer_index + 1):
        if not (prefix := _find_prefix(heading, headings[answer_index])):
            break
        index_by_prefix[prefix] = index
    return index_by_prefix


def parse_quiz(table: HeadedTable) -> QuizExport | None:
    prefixed_columns = {
        index: index_by_prefix
        for index in range(len(table.headings))
        if (index_by_prefix := _find_prefixed_columns(table.headings, index))
    }
    if not prefixed_columns:
        return None
    numeric_counts: Counter[str] = Counter()
    for index_by_prefix in prefixed_columns.values():
        for prefix, index in index_by_prefix.items():
            numeric_counts[prefix] += table.is_column_of(index, is_number)
    (points_prefix, points_count), *other_counts = numeric_counts.most_common()
    has_system_columns = _has_system_columns(table)
    # In a typed sheet, columns such as "Pre - Reading" and "Post - Reading" are both numeric.
    has_feedback = bool(other_counts) and 2 * other_counts[0][1] <= points_count
    if not (has_feedback or (has_system_columns and points_count > 1)):
        return None
    questions = []
    for index, index_by_prefix in prefixed_columns.items():
        if (points_index := index_by_prefix.pop(points_prefix, None)) is None:
            continue
        answers, text = table.columns[index].cells, str(table.columns[index].heading)
        points = mark_ungraded_answers(table.columns[points_index].cells, answers)
        question = Question(text, points, [points_index, *index_by_prefix.values()], answers, text)
        if question.is_graded:  # another answer, such as a name or class, is a subject attribute
            question.column_indices.append(index)
        questions.append(question)
    return QuizExport(
        _FORMAT_NAME,
        table.row_indices,
        questions,
        label_columns=_find_name_column(table) if has_system_columns else [],
        identity_columns=table.find_email_columns(min(prefixed_columns)),
        order_column=0 if has_system_columns else None,
    )


def parse_survey(table: HeadedTable) -> SurveyExport | None:
    if not _has_system_columns(table):
        return None
    system_columns = set(range(_NAME_COLUMN + 1))
    if table.is_column_of(_NAME_COLUMN + 1, is_timestamp):
        system_columns.add(_NAME_COLUMN + 1)
    return SurveyExport(_FORMAT_NAME, table.row_indices, system_columns, _find_name_column(table) or [0])


def _has_system_columns(table: HeadedTable) -> bool:
    return (
        len(table.headings) > _NAME_COLUMN
        and table.is_column_of(1, is_timestamp)
        and table.is_column_of(2, is_timestamp)
        and table.is_column_of(0, is_number)
        and not table.is_column_of(_NAME_COLUMN, is_number)
        and (table.is_column_of(_EMAIL_COLUMN, is_email) or _is_anonymous(table))
    )


def _is_anonymous(table: HeadedTable) -> bool:
    """An anonymous form has one word in place of the addresses."""
    words = [cell for cell in table.columns[_EMAIL_COLUMN].value_counts if not is_email(cell)]
    return len(words) == 1 and not is_number(words[0])


def _find_name_column(table: HeadedTable) -> list[int]:
    return [_NAME_COLUMN] if table.is_column_of(_NAME_COLUMN, lambda cell: not is_number(cell)) else []
