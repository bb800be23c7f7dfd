"""The item labels and the fixed-width data records of a control file."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.limits import MAX_ITEMS, MAX_SHEET_CELLS, check_limit
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.winsteps.control_file import ControlFile, strip_comment
from xlrasch.readers.winsteps.input_files import InputFiles, TextFile
from xlrasch.readers.winsteps.variables import get_integer

_MAX_COLUMN = 1_000_000
_MAX_RESPONSE_WIDTH = 20
_END_LABELS_PATTERN = re.compile(r"\s*END\s*(NAMES|LABELS)\b", re.IGNORECASE)
_PADDING = "\0"  # follows a character once for each of its further bytes


@dataclass(frozen=True)
class RecordLayout:
    item_count: int
    width: int  # characters per response
    response_start: int  # 0-based, as is the slice
    label_slice: slice

    def split_responses(self, text: str) -> Sequence[str]:
        length = self.item_count * self.width
        responses = text[self.response_start : self.response_start + length].ljust(length)
        if self.width == 1:
            return responses
        return [responses[start : start + self.width] for start in range(0, length, self.width)]


@dataclass(frozen=True, slots=True)
class DataRecord:
    file_name: str
    line_number: int
    text: str


def read_record_layout(control: ControlFile) -> RecordLayout:
    item_count = get_integer(control, "NI", 1, MAX_ITEMS)
    response_start = get_integer(control, "ITEM1", 1, _MAX_COLUMN) - 1
    label_start = get_integer(control, "NAME1", 1, _MAX_COLUMN, 1) - 1
    default_length = response_start - label_start if label_start < response_start else _MAX_COLUMN
    label_length = get_integer(control, "NAMLEN", 0, _MAX_COLUMN, 0) or default_length
    width = get_integer(control, "XWIDE", 1, _MAX_RESPONSE_WIDTH, 1)
    return RecordLayout(item_count, width, response_start, slice(label_start, label_start + label_length))


def find_data_start(control: ControlFile, lines: list[str], label_start: int) -> tuple[list[str], int]:
    """Return the lines of item labels, which begin at `label_start`, and the index of the first record."""
    for index in range(label_start, len(lines)):
        if _END_LABELS_PATTERN.match(lines[index]):
            return lines[label_start:index], index + 1
    if control.variables.get("INUMB", "").upper().startswith(("Y", "1")):
        return [], label_start
    if "DATA" not in control.variables and any(map(strip_comment, lines[label_start:])):
        raise RaschError(
            "The control file has no END NAMES, so its item labels and its data cannot be told apart.",
            "Put the line END NAMES before the first data record.",
        )
    return lines[label_start:], len(lines)


def build_item_labels(control: ControlFile, lines: list[str], item_count: int, notes: list[str]) -> list[str]:
    """Return unique labels, by which the implied options refer to the items."""
    labels = [record.text for record in control.lists["ILFILE"]]
    if not labels:
        labels = [strip_comment(line) for line in lines if not line.lstrip().startswith(";")]
        if sum(map(bool, labels)) >= item_count:  # otherwise an empty line is an item without a label
            labels = list(filter(None, labels))
    if (label_count := sum(map(bool, labels))) not in (0, item_count):
        notes.append(f"The control file has {format_count(label_count, 'item label')}, but NI={item_count}.")
    labels = (labels + [""] * item_count)[:item_count]
    labels = [label or f"I{entry:04}" for entry, label in enumerate(labels, 1)]
    while len(counts := Counter(map(normalize_label, labels))) < item_count:
        labels = [
            f"{label} ({entry})" if counts[normalize_label(label)] > 1 else label
            for entry, label in enumerate(labels, 1)
        ]
    return labels


def read_data_records(
    control: ControlFile,
    control_text: TextFile,
    data_start: int,
    files: InputFiles,
    layout: RecordLayout,
    codes: Collection[str],
) -> list[DataRecord]:
    records = _extract_records(control_text, data_start, layout, codes)
    if "DATA" in control.variables:
        if records:
            raise RaschError(
                f"The control file has both DATA= and data of its own, from line {records[0].line_number}.",
                "Remove one of them, or move those lines to the data file.",
            )
        for file in files.read_named_files("DATA", control.variables["DATA"]):
            records += _extract_records(file, 0, layout, codes)
    if not records:
        raise RaschError(
            "The control file has no data.", "Name the data file in DATA=, or put the data after END NAMES."
        )
    remedy = "Check NI=, or analyse a subset."
    check_limit("The data has", len(records) * layout.item_count, MAX_SHEET_CELLS, "responses", remedy)
    return records


def _extract_records(
    file: TextFile, start: int, layout: RecordLayout, codes: Collection[str]
) -> list[DataRecord]:
    records = [
        DataRecord(file.name, line_number, line)
        for line_number, line in enumerate(file.lines[start:], start + 1)
        if line.strip() and not line.startswith(";")
    ]
    encoding = codecs.lookup(file.encoding).name.removesuffix("-sig")
    texts = [record.text for record in records if not record.text.isascii()]
    if not texts or encoding.startswith(("utf-16", "utf-32")):
        return records

    def pad_to_bytes(text: str) -> str:
        return "".join(each.ljust(len(each.encode(encoding, "replace")), _PADDING) for each in text)

    def count_valid_codes(text: str) -> int:
        return sum(response.strip() in codes for response in layout.split_responses(text))

    # A multibyte character shifts the responses, and programs align columns by bytes or by characters.
    if sum(count_valid_codes(pad_to_bytes(text)) - count_valid_codes(text) for text in texts[:1000]) <= 0:
        return records
    return [each if each.text.isascii() else replace(each, text=pad_to_bytes(each.text)) for each in records]


def extract_field(records: list[DataRecord], columns: slice) -> list[str]:
    return [record.text[columns].replace(_PADDING, "").strip() for record in records]
