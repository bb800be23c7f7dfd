"""Detection of sheets that do not have one row per subject: transposed ones, and long format."""

import re
from collections.abc import Hashable, Sequence

from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import normalize_words
from xlrasch.readers.layout.attempts import find_distinguishing_columns, list_identities
from xlrasch.readers.layout.heading_patterns import IDENTIFIER_PATTERN, ITEM_NOUN_PATTERN
from xlrasch.readers.oriented_range import InputColumn

_MAX_TRANSPOSED_ITEMS = 200
_MAX_LONG_FORMAT_COLUMNS = 12
_MIN_LONG_FORMAT_ROWS = 12
_MIN_LONG_FORMAT_ITEMS = 3


def check_orientation(label_column: InputColumn, item_columns: list[InputColumn]) -> None:
    """Raise RaschError if the row labels look like items and the headings like subjects."""
    row_count = len(label_column.data_rows)
    if row_count > _MAX_TRANSPOSED_ITEMS or len(item_columns) < 5:
        return
    if _are_item_labels([column.heading for column in item_columns]):
        return
    headings_are_numbered = sum(bool(column.heading_stem) for column in item_columns) > len(item_columns) / 2
    is_wide = len(item_columns) >= 2 * row_count and not headings_are_numbered
    if (
        _are_item_labels(label_column.cells)
        or ITEM_NOUN_PATTERN.fullmatch(label_column.normalized_heading)
        or (
            is_wide
            and not IDENTIFIER_PATTERN.fullmatch(label_column.normalized_heading)
            and not any(re.search(r"\d", str(cell)) for cell in label_column.cells)
        )
    ):
        raise RaschError(
            "The rows could be the items, with a column for each subject.",
            "Set items_in=rows if they are, or items_in=columns if each row is a subject.",
        )


def _are_item_labels(cells: Sequence[object]) -> bool:
    """Return whether most `cells` are like Q1, Item 2 or 3a."""
    matches = (re.fullmatch(r"(\D*?) ?\d+ ?([a-z]?)", normalize_words(cell)) for cell in cells)
    return sum(
        bool(match and (ITEM_NOUN_PATTERN.fullmatch(match[1]) or (match[2] and not match[1])))
        for match in matches
    ) > 0.7 * len(cells)


def find_long_format_columns(
    columns: list[InputColumn],
) -> tuple[InputColumn, InputColumn, list[InputColumn]] | None:
    """Return the columns of subjects and items, and those that vary with both, if each pair has one row."""
    if not 3 <= len(columns) <= _MAX_LONG_FORMAT_COLUMNS or len(columns[0].data_rows) < _MIN_LONG_FORMAT_ROWS:
        return None
    row_count = len(columns[0].data_rows)
    # A subject has at least three rows, so the first rows suffice to reject most sheets.
    if any(
        column.is_text and column.is_mostly_unique and column.index == columns[0].index
        for column in columns[:1]
    ):
        return None
    key_columns = sorted(
        (
            column
            for column in columns
            if _MIN_LONG_FORMAT_ITEMS <= len(column.value_counts) <= row_count / 2
            and column.nonblank_count == row_count
        ),
        key=lambda column: (
            not IDENTIFIER_PATTERN.fullmatch(column.normalized_heading),
            bool(ITEM_NOUN_PATTERN.fullmatch(column.normalized_heading)),
            -len(column.value_counts),
        ),
    )
    if not key_columns:
        return None
    subject_column, *other_columns = key_columns
    subject_keys = list_identities([subject_column])
    item_columns = find_distinguishing_columns(subject_keys, other_columns)
    if not item_columns:
        return None
    item_column = min(
        item_columns,
        key=lambda column: (
            not ITEM_NOUN_PATTERN.fullmatch(column.normalized_heading),
            len(column.value_counts),
        ),
    )
    varying_columns = [
        column
        for column in columns
        if not column.is_mostly_unique
        and not any(_is_determined_by(column, keys) for keys in (subject_keys, item_column.cells))
    ]
    return subject_column, item_column, varying_columns


def _is_determined_by(column: InputColumn, keys: Sequence[Hashable]) -> bool:
    return len(set(zip(keys, column.cells))) == len(set(keys))
