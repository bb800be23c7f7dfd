"""The raw data sheet of a Kahoot report: a row per response, with 0 or 1 under Correct and Incorrect."""

import re
from collections import defaultdict
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import parse_number
from xlrasch.readers.formats.base import HeadedTable, QuizExport, ResponseCollector, is_number

# The question's number and text, its options, its correct answers, the time allotted, the player, the answer
# and the verdict precede the column Correct.
_MIN_CORRECT_COLUMN_INDEX = 9


def parse_raw_report(table: HeadedTable) -> QuizExport | None:
    first_row = table.get_row(0)
    if (
        len(first_row) <= _MIN_CORRECT_COLUMN_INDEX + 1
        or not re.match(r"\d+\b", str(first_row[0]))
        or is_number(first_row[1])
    ):
        return None
    rows = table.sheet.rows
    # All players' rows for the first question come first.
    if list(table.get_row(1)[:2]) != list(first_row[:2]) and table.headings[:2] != [
        "question number",
        "question",
    ]:
        return None
    correct_index = next(
        (
            index
            for index in range(_MIN_CORRECT_COLUMN_INDEX, len(first_row) - 1)
            if {parse_number(first_row[index]), parse_number(first_row[index + 1])} <= {0, 1}
            and not is_number(first_row[index - 1])
            and is_number(first_row[index - 4])
            and _are_exclusive_flags(table, index)
        ),
        None,
    )
    if correct_index is None:
        return None
    key_index, player_index, answer_index = correct_index - 5, correct_index - 3, correct_index - 2
    # A poll has no correct answer. Neither has a slider in this sheet, but its verdicts differ.
    verdicts_by_question: dict[Any, set[float | None]] = defaultdict(set)
    for row in map(rows.__getitem__, table.row_indices):
        verdicts_by_question[row[0]].add(parse_number(row[correct_index]))
    collector = ResponseCollector()
    for row_index in table.row_indices:
        row = rows[row_index]
        has_key = not is_blank(row[key_index]) and row[key_index] != "-"
        if (has_key or {0, 1} <= verdicts_by_question[row[0]]) and not is_blank(row[player_index]):
            position = row_index, correct_index
            collector.add_response(row[player_index], row[1], row[correct_index], row[answer_index], position)
    other_indices = [index for index in range(len(first_row)) if index not in (correct_index, player_index)]
    questions = collector.build_questions([correct_index, *other_indices])
    return QuizExport("Kahoot", collector.row_indices, questions, label_columns=[player_index])


def _are_exclusive_flags(table: HeadedTable, index: int) -> bool:
    """Return whether no row has 1 in both the column `index` and the next, unlike two items' scores."""
    pairs = set(zip(table.columns[index].cells, table.columns[index + 1].cells))
    return all((parse_number(first) or 0) + (parse_number(second) or 0) <= 1 for first, second in pairs)
