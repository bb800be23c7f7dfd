"""Socrative's report: the answers, under a row of points. Only cell colors show which answers are correct."""

import re

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import HeadedTable, Question, QuizExport, is_number
from xlrasch.readers.oriented_range import filter_nonblank_cells

_MAX_FOOTER_ROWS = 4
_OMITTED_ANSWER = "-"


def parse_report(table: HeadedTable) -> QuizExport | None:
    headings = table.headings
    first_index = next((index + 1 for index, heading in enumerate(headings) if heading.endswith("(#)")), 0)
    if not (2 <= first_index < len(headings) and headings[first_index - 2].endswith("(%)")):
        return None
    first_row = table.get_row(0)
    has_points_row = is_blank(first_row[0]) and bool(
        re.fullmatch(r"[\d.,]+ \w+", str(first_row[first_index]))
    )
    # A typed sheet can have the same two totals, followed by scores.
    if not has_points_row and table.is_column_of(first_index, is_number):
        return None
    row_indices = table.row_indices[has_points_row:]
    # The class's summary can be followed by the report's date.
    for position in range(max(0, len(row_indices) - _MAX_FOOTER_ROWS), len(row_indices)):
        row = table.sheet.rows[row_indices[position]]
        cells = filter_nonblank_cells(row[first_index:])
        if normalize_label(row[0]) == "class scoring" or (len(cells) > 1 and all(map(_is_percentage, cells))):
            row_indices = row_indices[:position]
            break
    questions = []
    for column in table.sheet.build_columns(table.heading_index, row_indices)[first_index:]:
        if headings[column.index]:
            answers = [None if cell == _OMITTED_ANSWER else cell for cell in column.cells]
            text = str(column.heading)
            questions.append(Question(text, None, [column.index], answers, text))
    return QuizExport("Socrative", row_indices, questions) if questions and row_indices else None


def _is_percentage(cell: object) -> bool:
    return str(cell).endswith("%") or (isinstance(cell, int | float) and 0 <= cell <= 1)
