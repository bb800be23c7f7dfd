"""Rendering of a TableBlock: headings, column widths, number formats and highlights."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from xlsxwriter.utility import xl_range, xl_rowcol_to_cell

from xlrasch.core.cells import Cell
from xlrasch.core.pages import TableBlock
from xlrasch.core.table import convert_column_to_cells
from xlrasch.reporting.cells import (
    HEADING_COLOR,
    LINE_HEIGHT_POINTS,
    CellFormatCache,
    set_row_height,
    write_cell,
)

_MAX_LABEL_COLUMN_WIDTH = 42  # in characters; longer text wraps
_MAX_TEXT_COLUMN_WIDTH = 62
_P_VALUE_FORMAT = '[<0.001]"<0.001";0.000'
_INTEGER_HEADINGS = ("Percent", "Percent correct", "Rank")
# Q3 could be taken for question 3.
_HEADING_REPLACEMENTS = {"q3": "residual_correlation", "q3_star": "less_the_mean"}
_HEADING_STYLE = {
    "bold": True,
    "font_color": "white",
    "bg_color": HEADING_COLOR,
    "text_wrap": True,
    "valign": "bottom",
}
_HEADING_CAPITALIZATIONS = {
    word.lower(): word for word in ("SE", "SD", "df", "p", "z", "AIC", "BIC", "CMLE", "UCON", "ETS")
}


class WorksheetColumn:
    def __init__(self, heading: Cell, cells: list[Cell]) -> None:
        self.heading, self.cells = heading, cells
        types = set(map(type, cells))
        self.has_numbers = not types.isdisjoint((int, float))
        self.max_text_length = max(len(cell) for cell in cells if type(cell) is str) if str in types else 0

    def compute_width(self, is_label_column: bool) -> float:
        """Return the width in characters."""
        heading = str(self.heading)
        max_word_length = max(map(len, heading.split()), default=0)
        numbers = [cell for cell in self.cells[:2000] if isinstance(cell, int | float)]
        integer_length = max(len(str(round(bound(numbers)))) for bound in (min, max)) if numbers else 0
        return 2.5 + max(
            6,
            min(self.max_text_length, _MAX_LABEL_COLUMN_WIDTH if is_label_column else _MAX_TEXT_COLUMN_WIDTH),
            min(max(max_word_length, len(heading) / 3), 20),
            integer_length + (0 if is_label_column else len(".00")),
        )


def build_worksheet_columns(table_block: TableBlock) -> list[WorksheetColumn]:
    headings = convert_column_to_cells(table_block.table.headings)
    captions = headings if table_block.has_user_headings else map(_format_column_heading, headings)
    return list(map(WorksheetColumn, captions, map(convert_column_to_cells, table_block.table.columns)))


def _format_column_heading(heading: Cell) -> str:
    heading = _HEADING_REPLACEMENTS.get(str(heading), heading)
    first_word, *other_words = str(heading).split("_")
    first_word = _HEADING_CAPITALIZATIONS.get(first_word, first_word[:1].upper() + first_word[1:])
    return " ".join([first_word, *(_HEADING_CAPITALIZATIONS.get(word, word) for word in other_words)])


def write_table_block(
    sheet: Any,
    header_row_index: int,
    table_block: TableBlock,
    columns: list[WorksheetColumn],
    widths: Sequence[float],
    formats: CellFormatCache,
    report_page_progress: Callable[[], None],
) -> list[float]:
    """Return the height of each row."""
    line_counts = [1] * (len(table_block.table) + 1)  # per row, including the heading row
    for column_index, (column, width) in enumerate(zip(columns, widths)):
        report_page_progress()
        heading = str(column.heading)
        needs_wrapping = column.max_text_length > width - 2
        is_text = column_index == 0 or column.max_text_length > 16 or not column.has_numbers
        alignment = {"align": "left" if is_text else "right", "indent": int(is_text and column_index > 0)}
        heading_format = formats(**_HEADING_STYLE, **alignment)
        write_cell(sheet, header_row_index, column_index, column.heading, heading_format)
        if len(heading) > width - 1.5:
            line_counts[0] = max(line_counts[0], min(math.ceil(len(heading) / (width - 2.5)), 5))
        is_p_value = not table_block.has_user_headings and "p" in heading.split()
        float_code = "General" if column_index == 0 else _P_VALUE_FORMAT if is_p_value else "0.00"
        if heading in _INTEGER_HEADINGS and not table_block.has_user_headings:
            float_code = "0"
        default_format, float_format = (
            formats(num_format=code, text_wrap=needs_wrapping, bottom=1, bottom_color="#E3E3E3", **alignment)
            for code in ("0", float_code)
        )
        for row_index, cell in enumerate(column.cells, header_row_index + 1):
            if type(cell) is float:
                sheet.write_number(row_index, column_index, cell, float_format)
            else:
                write_cell(sheet, row_index, column_index, cell, default_format)
        if needs_wrapping:
            cell_line_counts = (
                math.ceil(len(cell) / (width - 1)) if type(cell) is str else 1 for cell in column.cells
            )
            line_counts[1:] = map(max, line_counts[1:], cell_line_counts)
    _highlight_cells_above_cutoff(sheet, header_row_index + 1, table_block, formats)
    return [
        set_row_height(sheet, row_index, line_count, padding_points=3)
        if line_count > 1 or row_index == header_row_index
        else LINE_HEIGHT_POINTS
        for row_index, line_count in enumerate(line_counts, header_row_index)
    ]


def _highlight_cells_above_cutoff(
    sheet: Any, row_offset: int, table_block: TableBlock, formats: CellFormatCache
) -> None:
    for first_row, first_column, last_row, last_column in table_block.highlight_ranges:
        first_cell = xl_rowcol_to_cell(row_offset + first_row, first_column)
        sheet.conditional_format(
            xl_range(row_offset + first_row, first_column, row_offset + last_row, last_column),
            {
                "type": "formula",
                "criteria": f"=AND(ISNUMBER({first_cell}),{first_cell}>{table_block.highlight_cutoff!r})",
                "format": formats(bold=True, bg_color="#FCE3B0"),
            },
        )
