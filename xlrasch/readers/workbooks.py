"""Reads the cells of workbook sheets with calamine."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import python_calamine as calamine

from xlrasch.core.errors import RaschError, build_unknown_name_error, format_list
from xlrasch.core.limits import MAX_SHEET_CELLS, MAX_UNCOMPRESSED_BYTES, SIZE_LIMIT_REMEDY, check_limit
from xlrasch.readers.sheet import FILE_FORMAT_REMEDY, WORKBOOK_SIGNATURES, Sheet, build_empty_input_error
from xlrasch.readers.sheet_dimensions import count_ods_range_cells, count_xlsx_range_cells

_KAHOOT_SHEET_PREFIX = "RawReportData"  # the only sheet of a Kahoot report with every response
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
# zipfile raises RuntimeError for an encrypted part or an unknown method, and ValueError for a bad offset.
_CORRUPT_FILE_ERRORS = (
    calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
)


@dataclass(frozen=True)
class _WorkbookReader:
    workbook: calamine.CalamineWorkbook
    package: zipfile.ZipFile | None

    def count_range_cells(self, name: str) -> int:
        """Return the size of the sheet's used range, or 0 if it is unknown without loading the sheet."""
        return count_xlsx_range_cells(self.package, name) if self.package else 0

    def load_sheet(self, name: str) -> calamine.CalamineSheet:
        _check_sheet_cell_count(f'The sheet "{name}"', self.count_range_cells(name))
        return self.workbook.get_sheet_by_name(name, load_merged_cells=False)

    def iter_visible_names(self) -> Iterator[str]:
        return (
            metadata.name
            for metadata in self.workbook.sheets_metadata
            if metadata.typ == calamine.SheetTypeEnum.WorkSheet
            and metadata.visible == calamine.SheetVisibleEnum.Visible
        )

    def has_content(self, name: str) -> bool:
        return self.count_range_cells(name) > 0 or self.load_sheet(name).start is not None


def read_workbook(name: str, content: bytes, requested_sheet: str | None) -> Sheet:
    with _open_workbook(name, content) as reader:
        if requested_sheet is not None:
            return _read_named_sheet(reader, requested_sheet)
        for sheet_name in reader.workbook.sheet_names:
            if sheet_name.replace(" ", "").startswith(_KAHOOT_SHEET_PREFIX):
                return _read_named_sheet(reader, sheet_name)
        return _read_first_sheet(name, reader)


def read_visible_sheets(name: str, content: bytes) -> dict[str, Sheet]:
    sheets, cell_count = {}, 0
    with _open_workbook(name, content) as reader:
        for sheet in map(reader.load_sheet, reader.iter_visible_names()):
            if sheet.start is not None:
                cell_count += sheet.height * sheet.width
                check_limit(f'The sheets of "{name}" span', cell_count, MAX_SHEET_CELLS, "cells")
                sheets[sheet.name] = _convert_sheet(sheet, ())
    if not sheets:
        raise build_empty_input_error(f'"{name}"')
    return sheets


@contextmanager
def _open_workbook(name: str, content: bytes) -> Iterator[_WorkbookReader]:
    """Convert the errors of opening the workbook and of reading its sheets to RaschError."""
    if not content.startswith(WORKBOOK_SIGNATURES):
        raise RaschError(f'"{name}" has a workbook extension but is not a workbook.', FILE_FORMAT_REMEDY)
    try:
        package = _open_package(name, content) if content.startswith(b"PK") else None
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            yield _WorkbookReader(workbook, package)
    except RaschError:
        raise
    except BaseException as error:
        # On some corrupt files calamine panics, raising a BaseException whose class cannot be imported.
        if not isinstance(error, _CORRUPT_FILE_ERRORS) and type(error).__name__ != "PanicException":
            raise
        # Given bytes, calamine reports an encrypted .xlsx as one of unknown format.
        if isinstance(error, calamine.PasswordError) or _ENCRYPTED_PART in content:
            raise RaschError(f'"{name}" is protected by a password.', "Save a copy without one.") from None
        if "Cell limit" in str(error):  # calamine's internal limit has no exception class
            raise RaschError(
                f'A sheet of "{name}" spans over {MAX_SHEET_CELLS:,} cells.', SIZE_LIMIT_REMEDY
            ) from None
        raise RaschError(
            f'"{name}" is corrupt, truncated or protected by a password.', FILE_FORMAT_REMEDY
        ) from None


def _open_package(name: str, content: bytes) -> zipfile.ZipFile:
    package = zipfile.ZipFile(io.BytesIO(content))
    uncompressed_size = sum(part.file_size for part in package.infolist())
    check_limit(f'"{name}" decompresses to', uncompressed_size, MAX_UNCOMPRESSED_BYTES, "bytes")
    _check_sheet_cell_count(f'A sheet of "{name}"', count_ods_range_cells(package))
    return package


def _check_sheet_cell_count(sheet_description: str, cell_count: int) -> None:
    check_limit(f"{sheet_description} spans", cell_count, MAX_SHEET_CELLS, "cells")


def _read_named_sheet(reader: _WorkbookReader, requested_sheet: str) -> Sheet:
    names = {name.casefold(): name for name in reader.workbook.sheet_names}
    name = names.get(str(requested_sheet).casefold())
    if name is None:
        raise build_unknown_name_error("sheet", requested_sheet, reader.workbook.sheet_names)
    sheet = reader.load_sheet(name)
    if sheet.start is None:
        raise build_empty_input_error(f'The sheet "{name}"')
    return _convert_sheet(sheet, ())


def _read_first_sheet(name: str, reader: _WorkbookReader) -> Sheet:
    visible_names = reader.iter_visible_names()
    first_sheet = next(
        (sheet for sheet in map(reader.load_sheet, visible_names) if sheet.start is not None), None
    )
    if first_sheet is None:
        raise build_empty_input_error(f'"{name}"')
    other_names = list(filter(reader.has_content, visible_names))
    note = (
        f'The sheet "{first_sheet.name}" was read, and not {format_list(other_names)}. '
        "The sheet option picks another, and sheet=* stacks those with the same headings."
    )
    return _convert_sheet(first_sheet, (note,) if other_names else ())


def _convert_sheet(sheet: calamine.CalamineSheet, notes: tuple[str, ...]) -> Sheet:
    _check_sheet_cell_count(f'The sheet "{sheet.name}"', sheet.height * sheet.width)
    rows = [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        if calamine.CellError in map(type, row)
        else row
        for row in sheet.to_python(preserve_errors=True)
    ]
    first_row, first_column = sheet.start or (0, 0)
    return Sheet(rows, (first_row + 1, first_column + 1), notes)
