"""Brightspace's attempt details: a row for each option of each question, repeating the question's score."""

from itertools import groupby
from operator import itemgetter

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import (
    UNGRADED_ANSWER,
    HeadedTable,
    QuizExport,
    ResponseCollector,
    is_number,
)

# Each column's English heading, and its position from the end, which holds in other languages.
_COLUMN_OFFSETS = {
    "attempt #": -14,
    "section #": -11,
    "q #": -10,
    "q title": -8,
    "q text": -7,
    "answer": -4,
    "answer match": -3,
    "score": -2,
}


def parse_attempt_details(table: HeadedTable) -> QuizExport | None:
    headings, width = table.headings, len(table.headings)
    if set(_COLUMN_OFFSETS) <= set(headings):
        indices = [headings.index(name) for name in _COLUMN_OFFSETS]
    elif (
        width > 15
        and all(
            headings[offset].endswith("#") or headings[offset].startswith("n") for offset in (-14, -11, -10)
        )
        and headings[-6].endswith("?")
    ):
        indices = [width + offset for offset in _COLUMN_OFFSETS.values()]
    else:
        return None
    attempt, section, number, title, text, answer, match, score = indices
    if not table.is_column_of(score, is_number):
        return None
    rows = table.sheet.rows
    get_attempt_key = itemgetter(*range(attempt + 1))
    row_indices_by_response: dict[object, list[int]] = {}
    for key, group in groupby(
        table.row_indices, lambda i: (get_attempt_key(rows[i]), rows[i][section], rows[i][number])
    ):
        row_indices_by_response.setdefault(key, []).extend(group)
    collector = ResponseCollector()
    for row_indices in row_indices_by_response.values():
        row = rows[row_indices[0]]
        if is_blank(row[number]):
            continue
        chosen_options = [
            str(rows[i][answer]) for i in row_indices if normalize_label(rows[i][match]) == "checked"
        ]
        question = next(
            (row[index] for index in (text, title) if not is_blank(row[index])), f"Q{row[number]}"
        )
        points = UNGRADED_ANSWER if is_blank(row[score]) else row[score]
        collector.add_response(
            get_attempt_key(row),
            question,
            points,
            " + ".join(chosen_options) or None,
            (row_indices[0], score),
        )
    return QuizExport(
        "Brightspace",
        collector.row_indices,
        collector.build_questions([score, *range(section, score), *range(score + 1, width)]),
        label_columns=[attempt - 2, attempt - 1] if attempt >= 2 else [],
        identity_columns=list(range(attempt)),
        order_column=attempt,
    )
