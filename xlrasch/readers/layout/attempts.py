"""Rows that belong to the same subject: attempts in an export, and repeated labels on a typed sheet."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.readers.layout.heading_patterns import IDENTIFIER_PATTERN
from xlrasch.readers.oriented_range import InputColumn, format_column_pattern

_TIME_FORMATS = ("%d %B %Y %I:%M %p", "%d %B %Y, %I:%M %p", "%B %d %Y %I:%M %p", "%d.%m.%Y %H:%M")
_MIN_REPEATED_SUBJECTS = 5  # fewer distinct labels are those of groups
_MAX_ROWS_PER_SUBJECT = 30
_MAX_NAMESAKE_SHARE = 0.5  # of the rows


def select_attempts(
    identities: Sequence[Hashable],
    order_cells: Sequence[Any],
    totals: Sequence[float],
    attempt: str,
    notes: list[str],
) -> list[int]:
    """Return the ascending indices of the attempts to analyse. An identity of None is never repeated."""
    indices_by_identity = defaultdict(list)
    for index, identity in enumerate(identities):
        indices_by_identity[("row", index) if identity is None else identity].append(index)
    if not (repeated_count := sum(len(indices) > 1 for indices in indices_by_identity.values())):
        return list(range(len(identities)))
    prefix = f"{format_count(repeated_count, 'subject')} made several attempts"
    if attempt == "all":
        notes.append(f"{prefix}, each of which counts as a subject.")
        return list(range(len(identities)))
    notes.append(f"{prefix}, of which the {attempt} is used. The option attempt selects another.")
    selected_indices = []
    for indices in indices_by_identity.values():
        if len(indices) > 1 and order_cells:
            order_values = {index: parse_order_value(order_cells[index]) for index in indices}
            if None not in order_values.values():
                indices.sort(key=lambda index: order_values[index] or 0)
        best_index = max(indices, key=totals.__getitem__) if attempt == "best" else None
        selected_indices.append(indices[-(attempt == "last")] if best_index is None else best_index)
    return sorted(selected_indices)


def parse_order_value(cell: Any) -> float | None:
    """Return an attempt's number or time as a number, or None if its format is unknown."""
    if (number := parse_number(cell)) is not None:
        return number
    text = " ".join(str(cell).split())
    for time_format in ("", *_TIME_FORMATS):
        with suppress(ValueError):
            time = (
                datetime.datetime.strptime(text, time_format)
                if time_format
                else datetime.datetime.fromisoformat(text)
            )
            return (time.replace(tzinfo=None) - datetime.datetime.min).total_seconds()
    return None


def list_identities(columns: Sequence[InputColumn]) -> list[Hashable]:
    """Return a key per row from the cells of `columns`, or None where all are blank."""
    return [
        None if all(map(is_blank, cells)) else tuple(map(normalize_label, cells))
        for cells in zip(*(column.cells for column in columns))
    ]


def has_repeated_subjects(columns: Sequence[InputColumn]) -> bool:
    """Return whether most subjects that `columns` name have several rows, unlike namesakes or groups."""
    if not columns or any(len(column.value_counts) > 0.75 * len(column.data_rows) for column in columns):
        return False
    counts = Counter(filter(None, list_identities(columns)))
    repeated_counts = [count for count in counts.values() if count > 1]
    if sum(repeated_counts) <= _MAX_NAMESAKE_SHARE * len(columns[0].data_rows) or len(counts) < 2:
        return False
    return bool(IDENTIFIER_PATTERN.fullmatch(columns[0].normalized_heading)) or (
        len(repeated_counts) >= _MIN_REPEATED_SUBJECTS
        and sum(repeated_counts) <= min(_MAX_ROWS_PER_SUBJECT, 2 * len(counts)) * len(repeated_counts)
    )


def is_balanced(column: InputColumn) -> bool:
    """Return whether nearly all values of `column` are equally frequent, as in a planned design."""
    return Counter(column.value_counts.values()).most_common(1)[0][1] >= 0.8 * len(column.value_counts)


def find_distinguishing_columns(
    identities: Sequence[Hashable], columns: Sequence[InputColumn]
) -> list[InputColumn]:
    """Return the columns with few values that tell each subject's rows apart, such as a rater."""
    return [
        column
        for column in columns
        if column.value_counts
        and not column.is_mostly_unique
        and len(set(zip(identities, column.cells))) >= 0.98 * len(identities)
    ]


def build_repeated_subject_error(
    label_column: InputColumn, other_columns: Sequence[InputColumn]
) -> RaschError:
    cause = (
        f"The subjects in {truncate_text(label_column.heading or 'the first column')} have several rows each"
    )
    remedy = "Set attempt=first, last or best to use one row each, or attempt=all to measure each row."
    if not other_columns:
        return RaschError(f"{cause}.", remedy)
    name = format_column_pattern(other_columns[0].heading)
    return RaschError(
        f"{cause}, one per {truncate_text(name)}.",
        f"If they are by several raters, set facets={name}. If they are repeated measurements, "
        f"set occasion={name}. {remedy}",
    )


def describe_namesakes(subjects: Sequence[Any]) -> list[str]:
    """Return a note if any labels are equal."""
    if len(set(subjects)) == len(subjects):
        return []
    labels = [label for label, count in Counter(subjects).items() if count > 1]
    return [
        f"Each row is a subject, although some share a label: {format_list(labels)}. "
        "The option attempt keeps one."
    ]
