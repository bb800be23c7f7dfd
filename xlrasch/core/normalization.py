"""Parsing and normalization of user-entered numbers, labels and codes."""

import re
from numbers import Real

# A comma before exactly 3 digits may be a thousands separator, so it is not parsed as a decimal comma.
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+|\d+,(?!\d{3}$)\d+|0,\d+)(e[+-]?\d+)?", re.IGNORECASE)
_WORD_PATTERN = re.compile(r"[^\W_]+|[%#]")
FORMULA_PREFIXES = ("=", "+", "-", "@")


def parse_number(value: object) -> float | None:
    """Convert a real number, or text with a decimal point or comma, to float. Otherwise return None."""
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        return float(text.replace(",", ".")) if _NUMBER_PATTERN.fullmatch(text) else None
    try:
        return float(value) if isinstance(value, (float, int, Real)) else None
    except OverflowError:  # an int can exceed the range of float
        return None


def format_label(value: object) -> str:
    """Format a label for display. Spreadsheets pass 7 as 7.0, which is formatted as "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def normalize_label(label: object) -> str:
    """Return the comparison key of `label`: case-folded, with whitespace collapsed.

    The apostrophe that keeps a formula as text in a CSV file is not part of the key.
    """
    text = format_label(label)
    if text.startswith("'") and text[1:].lstrip().startswith(FORMULA_PREFIXES):
        text = text[1:]
    return " ".join(text.casefold().split())


def normalize_words(cell: object) -> str:
    """Return the case-folded words of `cell`, separated by single spaces, and "" for a blank."""
    return "" if cell is None or cell != cell else " ".join(_WORD_PATTERN.findall(str(cell).casefold()))


def normalize_code(code: object) -> float | str:
    """Return the comparison key of `code`: equal for 9, 9.0 and "9", and for "Agree" and "agree "."""
    number = None if isinstance(code, bool) else parse_number(code)
    return normalize_label(code) if number is None else number
