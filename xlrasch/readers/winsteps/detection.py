"""Recognises a Winsteps control file by its content, since it has no conventional suffix."""

import re
from pathlib import Path

from xlrasch.readers.sheet import WORKBOOK_SIGNATURES

_INSPECTED_BYTE_COUNT = 1_000_000
_LINE_START = rb"(?:\A(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?|[\r\n])[ \t]*"
_MARKER_PATTERN = re.compile(_LINE_START + rb"(?:&INST\b|&END[ \t]*(?:[;\r\n]|\Z))", re.IGNORECASE)
_ITEM_COUNT_PATTERN = re.compile(_LINE_START + rb"NI[ \t]*=[ \t]*\d", re.IGNORECASE)


def is_control_file(path: Path) -> bool:
    try:
        if not path.is_file():  # reading a pipe would consume it
            return False
        with path.open("rb") as file:
            head = file.read(_INSPECTED_BYTE_COUNT)
    except OSError:
        return False  # the table reader reports the error
    if b"=" not in head or head.startswith(WORKBOOK_SIGNATURES):
        return False
    head = head.replace(b"\0", b"")  # reduces UTF-16 to ASCII
    return bool(
        _MARKER_PATTERN.search(head) or (b"ITEM1" in head.upper() and _ITEM_COUNT_PATTERN.search(head))
    )
