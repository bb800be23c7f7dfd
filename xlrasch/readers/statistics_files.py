"""Reads SPSS and Stata files as a heading row followed by the cases."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.limits import MAX_SHEET_CELLS, MAX_SHEET_COLUMNS, MAX_SUBJECTS, check_limit
from xlrasch.core.normalization import normalize_label
from xlrasch.readers import readstat_worker
from xlrasch.readers.decoding import resolve_encoding
from xlrasch.readers.sheet import Sheet, build_empty_input_error
from xlrasch.readers.value_labels import Variable, find_background_variables

_SIZE_REMEDY = "Save a copy with only the cases and variables that the analysis needs."
_TIMEOUT_SECONDS = 600
_ORIGIN = (0, 1)  # the headings are row 0, so that a cell's row number is its case number


def read_statistics_file(
    name: str, content: bytes, encoding: str | None, item_patterns: Sequence[str]
) -> Sheet:
    """Declared missing values are blank. Background variables, except `item_patterns`, hold value labels."""
    parsed = _parse_file(name, content, encoding)
    columns = parsed["columns"]
    _check_dimensions(name, max([parsed["case_count"], *map(len, columns.values())]), len(columns))
    variables = [
        Variable(
            heading or "",
            [None if is_blank(cell) else cell for cell in cells],
            parsed["value_labels"].get(heading, {}),
            parsed["measurement_levels"].get(heading) == "nominal",
        )
        for heading, cells in columns.items()
    ]
    if not variables or not variables[0].cells:
        raise build_empty_input_error(f'"{name}"')
    headings = [variable.name for variable in variables]
    item_keys = find_matching_labels(headings, item_patterns)
    text_names = [
        heading
        for heading in find_background_variables(variables)
        if normalize_label(heading) not in item_keys
    ]
    cell_columns = (
        map(variable.value_labels.get, variable.cells) if variable.name in text_names else variable.cells
        for variable in variables
    )
    note = (
        f"Read as background variables, by their value labels: {format_list(text_names, 12)}. "
        "keep=<name> makes one an item."
    )
    return Sheet(
        [headings, *map(list, zip(*cell_columns))],
        _ORIGIN,
        (note,) if text_names else (),
        column_texts=tuple(parsed["variable_labels"].get(heading) or "" for heading in headings),
    )


def _check_dimensions(name: str, case_count: int, variable_count: int) -> None:
    check_limit(f'"{name}" has', case_count, MAX_SUBJECTS, "cases", _SIZE_REMEDY)
    check_limit(f'"{name}" has', variable_count, MAX_SHEET_COLUMNS, "variables", _SIZE_REMEDY)
    check_limit(f'"{name}" has', case_count * variable_count, MAX_SHEET_CELLS, "cells", _SIZE_REMEDY)


def _parse_file(name: str, content: bytes, encoding: str | None) -> dict[str, Any]:
    is_stata = Path(name).suffix.lower() == ".dta"
    iconv_name = encoding and resolve_encoding(encoding).replace("mac-roman", "macintosh")
    arguments = (content, is_stata, iconv_name, MAX_SUBJECTS, MAX_SHEET_CELLS)
    try:
        process = subprocess.run(
            [sys.executable, "-P", readstat_worker.__file__],
            input=pickle.dumps(arguments),
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        parsed = pickle.loads(process.stdout)
    except subprocess.SubprocessError:
        parsed = {"error": "the parser failed"}
    if (error := parsed.get("error")) is None:
        return parsed
    program = "Stata" if is_stata else "SPSS"
    if any(term in error for term in ("encoding", "character set", "decode")):
        raise RaschError(
            f'The text in "{name}" cannot be decoded.',
            f"Give its encoding, as in encoding=cp1252, or save it from {program} as Unicode.",
        )
    raise RaschError(
        f'"{name}" is corrupt, truncated or not in {program} format ({truncate_text(error, 60)}).',
        f"Save it again from {program}, without a password, or export it as .csv.",
    )
