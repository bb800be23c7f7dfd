"""Subject attributes in fixed columns: @name= and DIF=."""

import re
from collections.abc import Sequence
from typing import Any

from xlrasch.core.limits import MAX_SHEET_CELLS, check_limit
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.winsteps.control_file import ControlFile
from xlrasch.readers.winsteps.data_records import DataRecord, RecordLayout, extract_field

# $S2W3 and $S2E4 count in the person label, and $C2W3 in the record. $S and the width are optional.
_FIELD_PATTERN = re.compile(r"\$?([SC]?)([1-9][0-9]{0,6})(?:([WE-])([0-9]{1,7}))?")


def read_subject_fields(
    control: ControlFile, records: list[DataRecord], layout: RecordLayout, item_labels: Sequence[Any]
) -> dict[str, list[str]]:
    """Return the cells of each field that is a column selection, or several joined by +."""
    definitions = {
        _build_field_name(name, item_labels): value
        for name, value in control.variables.items()
        if name.startswith("@")
    }
    if "DIF" in control.variables:
        definitions.setdefault(get_dif_field_name(control, item_labels), control.variables["DIF"])
    cell_count = len(records) * sum(value.count("+") + 1 for value in definitions.values())
    check_limit("The label fields have", cell_count, MAX_SHEET_CELLS, "cells", "Define fewer fields.")
    fields = {}
    for name, value in definitions.items():
        parts = [control.variables.get(part, part) for part in map(str.strip, value.upper().split("+"))]
        selections = [columns for part in parts if (columns := _parse_field(part, layout))]
        if len(selections) == len(parts):
            part_cells = zip(*(extract_field(records, columns) for columns in selections))
            fields[name] = [" ".join(cells) if all(cells) else "" for cells in part_cells]
    return fields


def get_dif_field_name(control: ControlFile, item_labels: Sequence[Any]) -> str:
    name = control.variables["DIF"].upper()
    return _build_field_name(
        name if name.startswith("@") and name in control.variables else "DIF", item_labels
    )


def _build_field_name(variable: str, item_labels: Sequence[Any]) -> str:
    """The option groups would exclude an item that has the same label."""
    name = variable.removeprefix("@")
    return f"@{name}" if normalize_label(name) in map(normalize_label, item_labels) else name


def _parse_field(value: str, layout: RecordLayout) -> slice | None:
    """Return the record's columns that a column selection such as $S1W1 denotes, or None if it is none."""
    if not (match := _FIELD_PATTERN.fullmatch(value.strip().upper())):
        return None
    start = int(match[2]) - 1
    stop = start + 1 if not match[3] else int(match[4]) + (start if match[3] == "W" else 0)
    offset = 0 if match[1] == "C" else layout.label_slice.start
    return slice(offset + start, offset + stop)
