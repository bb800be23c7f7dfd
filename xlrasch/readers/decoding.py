"""The decoding of text files, by the option encoding or by detection."""

import codecs

from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.readers.sheet import FILE_FORMAT_REMEDY

# The encodings that spreadsheets write. With every encoding allowed, short files are often misdetected.
_DETECTED_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030"),
)
# Python's codecs that are not character sets.
_PSEUDO_ENCODINGS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")


def resolve_encoding(name: str) -> str:
    """Return the canonical name of the value of the option encoding."""
    try:
        "".encode(name)  # unlike lookup, this rejects binary codecs such as base64
        if (canonical_name := codecs.lookup(name).name) not in _PSEUDO_ENCODINGS:
            return canonical_name
    except LookupError, ValueError:
        pass
    raise RaschError(
        f'encoding="{truncate_text(name)}" is not a known encoding.',
        "Give a name such as utf-8, cp1250 or big5, or omit encoding to detect it.",
    )


def detect_encoding(file_name: str, content: bytes) -> str:
    import chardet

    detection = chardet.detect(content, include_encodings=_DETECTED_ENCODINGS, max_bytes=len(content) or 1)
    if detection["encoding"] is None:
        raise RaschError(f'"{file_name}" does not contain readable text.', FILE_FORMAT_REMEDY)
    return detection["encoding"]


def decode_text(file_name: str, content: bytes, encoding: str | None = None) -> str:
    """Decode `content` with the option `encoding`, or else the detected one. `file_name` is for errors."""
    if encoding is None:
        return content.decode(detect_encoding(file_name, content), errors="replace")
    codec_name = resolve_encoding(encoding)
    try:
        return content.decode(codec_name).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise RaschError(
            f'Line {line_number} of "{file_name}" has bytes that are invalid in encoding={codec_name}.',
            "Give the encoding that the file was saved in, or omit encoding to detect it.",
        ) from None


def build_inapplicable_encoding_error(reason: str) -> RaschError:
    return RaschError(f"encoding applies only to a text file, but {reason}.", "Omit encoding.")
