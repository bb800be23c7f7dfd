"""SurveyMonkey's individual responses: a row of questions above a row of their statements or options."""

from collections.abc import Hashable
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import HeadedTable, SurveyExport, is_number, is_timestamp

_MIN_SYSTEM_COLUMNS = 4  # the respondent's and the collector's ID, the start and the end


def parse_survey(table: HeadedTable) -> SurveyExport | None:
    statements = table.get_row(0)
    first_index = next((index for index, cell in enumerate(statements) if not is_blank(cell)), 0)
    if not (
        first_index >= _MIN_SYSTEM_COLUMNS
        and all(table.is_column_of(index, is_number) for index in (0, 1))
        and all(table.is_column_of(index, is_timestamp) for index in (2, 3))
    ):
        return None
    questions = table.sheet.rows[table.heading_index]
    headings: list[Any] = list(questions[:first_index])
    texts = [""] * first_index
    blocks: list[Hashable] = [None] * first_index
    system_columns = set(range(first_index))
    question_index = first_index
    for index in range(first_index, len(questions)):
        question_index = question_index if is_blank(questions[index]) else index
        # A question with one column has a fixed word, such as Response, in place of a statement.
        is_matrix = question_index != index or (index + 1 < len(questions) and is_blank(questions[index + 1]))
        # The free text of the option Other is neither an item nor a sign of a matrix.
        is_single_choice = normalize_label(statements[question_index]) == "response"
        is_matrix = is_matrix and not is_single_choice
        if question_index != index and (
            is_single_choice or normalize_label(statements[index]).startswith("other (")
        ):
            system_columns.add(index)
        headings.append(statements[index] if is_matrix or question_index != index else questions[index])
        texts.append(f"{questions[question_index]} {statements[index]}" if is_matrix else "")
        blocks.append(question_index if is_matrix else None)
    return SurveyExport("SurveyMonkey", table.row_indices[1:], system_columns, [0], headings, texts, blocks)
