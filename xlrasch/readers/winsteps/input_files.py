"""Reads a control file and the files that it names, which must be in its directory tree."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import MAX_FILE_BYTES, MAX_LINES, check_limit
from xlrasch.readers.decoding import decode_text, detect_encoding, resolve_encoding
from xlrasch.readers.files import read_file_bytes
from xlrasch.readers.sheet import WORKBOOK_SIGNATURES

_SIZE_REMEDY = "Remove the lines and files that the analysis does not need."


@dataclass(frozen=True)
class TextFile:
    name: str
    lines: list[str]
    encoding: str


class InputFiles:
    """The size limits apply to the sum over all files, because a control file can name any number."""

    def __init__(self, control_path: Path, encoding: str | None) -> None:
        self.paths: list[Path] = []
        self._directory = control_path.parent.resolve()
        self._encoding = encoding
        self._byte_count = self._line_count = 0

    def read_file(self, path: Path) -> TextFile:
        content = read_file_bytes(path)
        self.paths.append(path.resolve())
        self._byte_count += len(content)
        prefix = "The control file and the files that it names have"
        check_limit(prefix, self._byte_count, MAX_FILE_BYTES, "bytes", _SIZE_REMEDY)
        if content.startswith(WORKBOOK_SIGNATURES):
            raise RaschError(
                f'"{path.name}" is a workbook, but a control file can name only text files.',
                "Save it as text with fixed columns, or analyse the workbook itself.",
            )
        if self._encoding is None:
            encoding = detect_encoding(path.name, content)
            text = content.decode(encoding, errors="replace")
        else:
            encoding, text = resolve_encoding(self._encoding), decode_text(path.name, content, self._encoding)
        text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")  # DOS programs end a file with Ctrl+Z
        self._line_count += text.count("\n")
        check_limit(prefix, self._line_count, MAX_LINES, "lines", _SIZE_REMEDY)
        return TextFile(path.name, text.split("\n"), encoding)

    def read_named_files(self, variable: str, value: str) -> list[TextFile]:
        """Read the files of `variable`=`value`. Winsteps joins several names with +."""
        names = value.split("+") if "+" in value and not self._locate_file(variable, value) else [value]
        files = []
        for name in names:
            if (path := self._locate_file(variable, name)) is None:
                raise RaschError(
                    f'{variable}= names "{truncate_text(name, 60)}", which is not beside the control file.',
                    "Copy it there, or correct the name. Put a name with spaces in quotation marks.",
                )
            files.append(self.read_file(path))
        return files

    def _locate_file(self, variable: str, name: str) -> Path | None:
        name = name.strip().replace("\\", "/")
        if "\0" in name:
            return None
        path = Path(os.path.normpath(self._directory / name))
        has_foreign_drive = bool(PureWindowsPath(name).drive) and not Path(name).is_absolute()
        # Checked before any file system call, which on Windows would connect to a network path.
        if not has_foreign_drive and path.is_relative_to(self._directory):
            if (existing_path := self._match_case(path)) is None:
                return None
            if existing_path.resolve().is_relative_to(self._directory):
                return existing_path
        raise RaschError(
            f'{variable}= names "{truncate_text(name, 60)}", which is outside the control file\'s directory.',
            f"Copy it to that directory or a subdirectory, and give {variable}= its relative path.",
        )

    def _match_case(self, path: Path) -> Path | None:
        """Winsteps runs on Windows, so the case of a name need not be that of the file."""
        if path.is_file():
            return path
        try:
            matches = [each for each in path.parent.iterdir() if each.name.casefold() == path.name.casefold()]
        except OSError:
            return None
        return matches[0] if len(matches) == 1 and matches[0].is_file() else None
