"""Finds the options that an earlier report stored for the dialog's data, and converts them for its fields."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import OPTIONAL_REPORT_SECTIONS
from xlrasch.hosts.dialog.fields import Field, FieldValues, format_choice
from xlrasch.hosts.dialog.spreadsheet import Spreadsheet
from xlrasch.readers.stored_options import (
    OPTIONS_SHEET_NAME,
    StoredOptions,
    parse_stored_options,
    read_stored_options,
)

_MAX_SEARCHED_REPORTS = 20
_MAX_SEARCHED_BYTES = 5_000_000  # per file, unless it is named after the data
_STORED_CELLS = "A1:B80"


def find_options_for_file(path: Path, sheet: str) -> StoredOptions | None:
    """Search the newest workbooks in the directory of `path`."""
    with suppress(OSError):
        candidates = [(each.stat(), each) for each in path.parent.glob("*.xlsx") if each.name != path.name]
        for status, candidate in sorted(candidates, key=lambda pair: -pair[0].st_mtime)[
            :_MAX_SEARCHED_REPORTS
        ]:
            if status.st_size <= _MAX_SEARCHED_BYTES or candidate.name.startswith(f"{path.stem}-rasch"):
                with suppress(RaschError):
                    stored = read_stored_options(candidate)
                    if (stored.source.get("file"), stored.source.get("sheet", "")) == (
                        path.resolve().name,
                        sheet,
                    ):
                        return stored
    return None


def find_options_for_range(spreadsheet: Spreadsheet, address: str) -> StoredOptions | None:
    """Return those of the last report in the workbook on the range at `address`."""
    key = normalize_label(address)
    matches = [
        each
        for each in _iter_workbook_options(spreadsheet)
        if normalize_label(each.source.get("range")) == key
    ]
    return matches[-1] if matches else None


def _iter_workbook_options(spreadsheet: Spreadsheet) -> Iterator[StoredOptions]:
    """Spreadsheets number the copies of a sheet. Earlier copies may have been deleted."""
    for number in range(1, _MAX_SEARCHED_REPORTS + 1):
        name = OPTIONS_SHEET_NAME + f" ({number})" * (number > 1)
        with suppress(RaschError):
            if stored := parse_stored_options(spreadsheet.read_range(f"'{name}'!{_STORED_CELLS}").rows):
                yield stored


def convert_to_field_values(stored: StoredOptions, fields: Mapping[str, Field]) -> FieldValues:
    """An option without a field goes to More options."""
    values: FieldValues = {}
    extra_options = []
    for name, text in stored.texts.items():
        if name == "sections":
            values |= {
                section: not {section, "all"}.isdisjoint(text.split(","))
                for section in OPTIONAL_REPORT_SECTIONS
            }
        elif name in fields:
            values[name] = format_choice(text) if fields[name].choices else text
        else:
            extra_options.append(f"{name}={text}")
    return values | {"more": "; ".join(extra_options)}
