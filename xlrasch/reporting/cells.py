"""Formats and typed writes for a workbook's cells."""

import re
from typing import Any

from xlrasch.core.cells import Cell

HEADING_COLOR = "#1F3864"
LINE_HEIGHT_POINTS = 15
_MAX_ROW_HEIGHT_POINTS = 409
_MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits
_MAX_CELL_LENGTH = 32_767 // 2  # code points that always fit Excel's limit in UTF-16 code units
_SURROGATE_PATTERN = re.compile(r"[\ud800-\udfff]")
_NON_XML_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
# Readers decode _xHHHH_. XlsxWriter does not escape one whose last underscore starts another escape.
_OVERLAPPING_ESCAPE_PATTERN = re.compile(
    r"_x[0-9A-Fa-f]{4}(_x[0-9A-Fa-f]{4}_|[\x00-\x08\x0b-\x1f\ufffe\uffff])"
)


class CellFormatCache:
    """Returns one XlsxWriter format per distinct set of properties."""

    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}

    def __call__(self, **properties: Any) -> Any:
        key = tuple(sorted(properties.items()))
        if key not in self._formats:
            self._formats[key] = self._workbook.add_format({"valign": "top", **properties})
        return self._formats[key]


def replace_non_xml_characters(text: str) -> str:
    """Replace a control character with its Unicode control picture, and other non-XML ones with U+FFFD."""
    return _NON_XML_CHARACTER_PATTERN.sub(
        lambda match: chr(0x2400 + ord(match[0])) if match[0] < " " else "\N{REPLACEMENT CHARACTER}", text
    )


def write_text(sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any) -> None:
    """Write `text` as a string cell. The generic write() would turn =1+1 into a formula."""
    if not text.isascii():
        text = _SURROGATE_PATTERN.sub("\N{REPLACEMENT CHARACTER}", text)  # UTF-8 cannot encode them
    if "_x" in text and _OVERLAPPING_ESCAPE_PATTERN.search(text):
        # An escape cannot span rich text runs, so each underscore ends a run.
        runs = re.findall(r"[^_]*_|[^_]+", replace_non_xml_characters(text[:_MAX_CELL_LENGTH]))
        if len(runs) > 1:
            fragments = (fragment for run in runs for fragment in (cell_format, run))
            sheet.write_rich_string(row_index, column_index, *fragments, cell_format)
            return
    sheet.write_string(row_index, column_index, text, cell_format)


def write_cell(sheet: Any, row_index: int, column_index: int, cell: Cell, cell_format: Any) -> None:
    if cell is None:
        sheet.write_blank(row_index, column_index, None, cell_format)
    elif isinstance(cell, str):
        write_text(sheet, row_index, column_index, cell, cell_format)
    elif isinstance(cell, int) and abs(cell) > _MAX_EXACT_INTEGER:
        sheet.write_string(row_index, column_index, str(cell), cell_format)
    else:
        sheet.write_number(row_index, column_index, cell, cell_format)


def set_row_height(sheet: Any, row_index: int, line_count: int, padding_points: int) -> float:
    """Set the row's height to fit `line_count` lines of text, and return it."""
    height = min(LINE_HEIGHT_POINTS * line_count + padding_points, _MAX_ROW_HEIGHT_POINTS)
    sheet.set_row(row_index, height)
    return height
