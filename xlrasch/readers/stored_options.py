"""Reads the options that a report stores on its Options sheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import format_label, normalize_label
from xlrasch.core.options.settings import STANDARD_OPTION_NAMES, Settings
from xlrasch.readers.files import WORKBOOK_SUFFIXES, read_sheet

OPTIONS_SHEET_NAME = "Options"
OPTION_HEADINGS = ("option", "value")
SOURCE_HEADINGS = ("source", "name")
CELLS_PLACEHOLDER = "(given as cells)"


class StoredOptions(NamedTuple):
    texts: dict[str, str]  # by option name
    source: dict[str, str]  # any of "file", "sheet" and "range"

    def apply_overrides(self, overrides: Settings) -> Settings:
        """Return the stored settings, with each option in `overrides` replaced."""
        replaced_names = {*overrides.specified}
        if replaced_names.intersection(STANDARD_OPTION_NAMES):
            replaced_names.update(STANDARD_OPTION_NAMES)
        texts = {name: text for name, text in self.texts.items() if name not in replaced_names}
        if cell_names := [name for name, text in texts.items() if text == CELLS_PLACEHOLDER]:
            raise RaschError(
                f"The report does not store {cell_names[0]}, which was given as cells.",
                f"Give {cell_names[0]} again.",
            )
        return Settings().with_options(texts).with_parsed_values(**overrides.specified).with_options({})


def parse_stored_options(rows: Iterable[Sequence[Any]]) -> StoredOptions | None:
    """Return None if `rows` have no table of options. Each table ends at a blank row."""
    tables: dict[tuple[str, ...], dict[str, str]] = {}
    table = None
    for row in rows:
        headings = tuple(map(normalize_label, row[:2]))
        if headings in (OPTION_HEADINGS, SOURCE_HEADINGS):
            table = tables[headings] = {}
        elif is_blank(row[0]):
            table = None
        elif table is not None and not is_blank(row[1]):
            table[headings[0]] = format_label(row[1])
    if OPTION_HEADINGS not in tables:
        return None
    return StoredOptions(tables[OPTION_HEADINGS], tables.get(SOURCE_HEADINGS, {}))


def read_stored_options(path: Path) -> StoredOptions:
    stored = None
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES or not path.is_file():
            stored = parse_stored_options(read_sheet(path, OPTIONS_SHEET_NAME).rows)
    except RaschError as error:
        if not error.cause.startswith("There is no sheet"):
            raise
    if stored is None:
        raise RaschError(
            f'"{path.name}" stores no options.', f"Give a report that has the sheet {OPTIONS_SHEET_NAME}."
        )
    return stored
