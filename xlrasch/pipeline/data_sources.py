"""Opens the data for a host. A Winsteps control file also supplies options."""

from os import PathLike
from pathlib import Path
from typing import Any

from xlrasch.core.options.settings import Settings
from xlrasch.core.progress import report_progress
from xlrasch.readers.decoding import build_inapplicable_encoding_error
from xlrasch.readers.files import build_inapplicable_sheet_error
from xlrasch.readers.sources import DataFile, ResponseReader, TableFile, create_response_reader
from xlrasch.readers.winsteps.detection import is_control_file


def open_data(
    data: Any, sheet: str | None, settings: Settings, *, estimates_items: bool = True
) -> tuple[ResponseReader, Settings]:
    """Return the reader of `data`, and `settings` completed by the options that the data implies."""
    if isinstance(data, str | PathLike):
        return open_data_file(Path(data), sheet, settings, estimates_items=estimates_items)
    return create_response_reader(data, sheet), settings


def open_data_file(
    path: Path, sheet: str | None, settings: Settings, *, estimates_items: bool = True
) -> tuple[DataFile, Settings]:
    """Without `estimates_items`, a control file implies no model, because the bank determines it."""
    report_progress(0, "Reading the data")
    if not is_control_file(path):
        return TableFile(path, sheet), settings
    if sheet is not None:
        raise build_inapplicable_sheet_error(path)
    from xlrasch.readers.winsteps.data_file import open_control_file

    return open_control_file(path, settings, estimates_items)


def check_encoding_applies(read_responses: ResponseReader, settings: Settings) -> None:
    if settings.get_or_default("encoding") is not None and not isinstance(read_responses, DataFile):
        raise build_inapplicable_encoding_error("the data is not a file")
