"""Reads the cells of a delimited text file, a workbook or a statistics file."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError
from xlrasch.core.limits import MAX_FILE_BYTES, MAX_LINES, MAX_SHEET_CELLS, check_limit
from xlrasch.core.normalization import parse_number
from xlrasch.readers.decoding import build_inapplicable_encoding_error, decode_text
from xlrasch.readers.sheet import (
    ALL_SHEETS,
    FILE_FORMAT_REMEDY,
    WORKBOOK_SIGNATURES,
    Sheet,
    build_empty_input_error,
)

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")
TABLE_SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES + STATISTICS_SUFFIXES

_SEPARATORS = "\t;,|"


def read_sheet(
    path: str | PathLike[str],
    sheet: str | None = None,
    encoding: str | None = None,
    item_patterns: Sequence[str] = (),
) -> Sheet:
    """Read a file, or `sheet` of a workbook (by default the first visible, nonempty sheet).

    The variables of a statistics file that match `item_patterns` keep their numeric codes.
    """
    file_path = Path(path)
    content, suffix = _read_table_bytes(file_path, sheet, encoding), file_path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        from xlrasch.readers.workbooks import read_workbook

        cells = read_workbook(file_path.name, content, sheet)
    elif suffix in STATISTICS_SUFFIXES:
        from xlrasch.readers.statistics_files import read_statistics_file

        cells = read_statistics_file(file_path.name, content, encoding, item_patterns)
    else:
        cells = _read_text(file_path.name, content, encoding)
    return replace(cells, path=file_path.resolve())


def read_all_sheets(path: Path, encoding: str | None = None) -> dict[str, Sheet]:
    """Return the visible, nonempty sheets of a workbook, by name."""
    from xlrasch.readers.workbooks import read_visible_sheets

    return read_visible_sheets(path.name, _read_table_bytes(path, ALL_SHEETS, encoding))


def _read_table_bytes(path: Path, sheet: str | None, encoding: str | None) -> bytes:
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES and path.is_file():
        raise RaschError(
            f'"{path.name}" has an unsupported file extension.',
            f"Save it as one of: {', '.join(TABLE_SUFFIXES)}.",
        )
    if not (content := read_file_bytes(path)):
        raise build_empty_input_error(f'"{path.name}"')
    if sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise build_inapplicable_sheet_error(path)
    if encoding is not None and suffix in WORKBOOK_SUFFIXES:
        raise build_inapplicable_encoding_error(f'"{path.name}" is a workbook')
    return content


def build_inapplicable_sheet_error(path: Path) -> RaschError:
    return RaschError(f'"{path.name}" is not a workbook, so it has no sheets.', "Omit the sheet name.")


def read_file_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise RaschError(f'"{path}" is a directory.', "Specify the file that contains the scores.")
        check_limit(f'"{path.name}" has', path.stat().st_size, MAX_FILE_BYTES, "bytes")
        return path.read_bytes()
    except FileNotFoundError:
        raise RaschError(f'There is no file "{path}".', "Check the file name and directory.") from None
    except OSError as error:
        raise RaschError(
            f'"{path}" cannot be read ({error.strerror}).',
            "Close it in other programs, and check that you have read permission.",
        ) from None


def _has_content(rows: list[list[Any]]) -> bool:
    return not all(is_blank(cell) for row in rows for cell in row)


def _read_text(file_name: str, content: bytes, encoding: str | None) -> Sheet:
    if content.startswith(WORKBOOK_SIGNATURES):
        raise RaschError(f'"{file_name}" has a text file extension but is a binary file.', FILE_FORMAT_REMEDY)
    text = decode_text(file_name, content, encoding)
    # Excel applies and hides a first line such as sep=; so that line has no row number.
    if declaration := re.match(r'"?sep=([^\s"]|\t)"?[,;\t]*(\r\n?|\n)', text, re.IGNORECASE):
        separator, text = declaration[1], text[declaration.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _count_well_formed_cells(text[:50_000], candidate))
    rows = _parse_delimited_rows(file_name, _split_lines(file_name, text, separator), separator)
    if not _has_content(rows):
        raise build_empty_input_error(f'"{file_name}"')
    if not text.endswith(("\n", "\r")):
        _check_last_row(file_name, rows)
    return Sheet(rows, (1, 1))


def _count_well_formed_cells(text: str, separator: str) -> int:
    """Score `separator` by the number of cells that are numeric or contain no other separator."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return sum(
        parse_number(cell) is not None or not any(other in cell for other in _SEPARATORS)
        for row in islice(rows, 100)
        if len(row) > 1
        for cell in row
    )


def _split_lines(file_name: str, text: str, separator: str) -> list[bytes]:
    """Return the lines with their endings. Limits are checked first by counting, without allocation."""
    line_break_count = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
    line_count = line_break_count + (not text.endswith(("\n", "\r")))
    check_limit(f'"{file_name}" has', line_count, MAX_LINES, "lines")
    check_limit(f'"{file_name}" has', line_count + text.count(separator), MAX_SHEET_CELLS, "cells")
    # str.splitlines would also split at a form feed or paragraph separator inside a cell.
    lines = text.encode().splitlines(keepends=True)
    max_cell_count = 1 + max(map(bytes.count, lines, repeat(separator.encode())), default=0)
    check_limit(f'A line of "{file_name}" has', max_cell_count, MAX_LINES, "cells")
    return lines


def _parse_delimited_rows(file_name: str, lines: list[bytes], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    # Without strict, an unclosed quotation mark would consume all later rows.
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows.extend(reader)
    except csv.Error as error:
        is_too_long = "field limit" in str(error)  # an unclosed quotation mark can also cause this
        length_problem = "a cell that is too long, or " if is_too_long else ""
        raise RaschError(
            f'Row {len(rows) + 1} of "{file_name}" has {length_problem}'
            "a quotation mark that does not close at the end of a cell.",
            "Correct that row, or export the file again if it was cut short.",
        ) from None
    return rows


def _check_last_row(file_name: str, rows: list[list[str]]) -> None:
    """Raise RaschError if the last row is truncated. Its lost responses would be read as blanks."""
    widths = {len(row) for row in rows[-50:-1] if len(row) > 1}
    if len(widths) == 1 and 1 < len(rows[-1]) < min(widths):
        raise RaschError(
            f'"{file_name}" is truncated in row {len(rows)}, after {len(rows[-1])} of {min(widths)} cells.',
            "Export or copy the file again. If the row is complete, end it with a line break.",
        )
