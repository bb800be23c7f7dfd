"""The Sheet type, and errors common to text files and workbooks."""

from dataclasses import dataclass
from pathlib import Path

from xlrasch.core.cells import Range
from xlrasch.core.errors import RaschError

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ALL_SHEETS = "*"  # the value of sheet that stacks sheets; no sheet name can contain it
FILE_FORMAT_REMEDY = "Open it in your spreadsheet program and save it again as .xlsx or .csv."


@dataclass(frozen=True)
class Sheet(Range):
    """Cells read from a file. `notes` tell the user which sheet was selected."""

    notes: tuple[str, ...] = ()
    path: Path | None = None  # resolved when read, since the working directory can change
    column_texts: tuple[str, ...] = ()  # the variable labels of a statistics file, one per column


def build_empty_input_error(source_name: str) -> RaschError:
    return RaschError(
        f"{source_name} is empty.", "It needs a row for each subject and a column for each item."
    )
