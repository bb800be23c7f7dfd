"""Parsers of option values from text, cells or Python objects. Each takes the option's name and value."""

import csv
import math
import re
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

from xlrasch.core.errors import RaschError, build_unknown_name_error, truncate_text
from xlrasch.core.normalization import format_label, normalize_code, normalize_label, parse_number

OptionParser = Callable[[str, Any], Any]
AnchorSource = str | tuple[tuple[Any, ...], ...]  # a file path, or rows of cells
ColumnSpecification = str | tuple[Any, ...]  # a column heading, or the column's cells

_MAX_FACTOR_COUNT = 8


def make_number_parser(
    minimum: float = -math.inf, maximum: float = math.inf, *, is_integer: bool = False
) -> OptionParser:
    def parse_bounded_number(name: str, value: object) -> float:
        number = None if isinstance(value, bool) else parse_number(value)
        if number is not None and math.isfinite(number) and minimum <= number <= maximum:
            if not is_integer:
                return number
            if number.is_integer():
                return int(number)
        bounds = f" from {minimum:,} to {maximum:,}" if maximum < math.inf else f" of {minimum:,} or more"
        requirement = ("a whole number" if is_integer else "a number") + (
            bounds if minimum > -math.inf else ""
        )
        raise RaschError(f'{name}="{truncate_text(value)}" is invalid.', f"It must be {requirement}.")

    return parse_bounded_number


def make_choice_parser(*choices: str) -> OptionParser:
    def parse_choice(name: str, value: object) -> str:
        text = normalize_identifier(value)
        if text not in choices:
            raise build_unknown_name_error(name, value, choices)
        return text

    return parse_choice


def parse_entries(name: str, value: Any) -> tuple[str, ...]:
    """Parse comma-separated text (with CSV quoting), a sequence, or a mapping as "key:value" entries."""
    if isinstance(value, str):
        try:
            value = next(csv.reader([" ".join(value.split())], skipinitialspace=True))
        except csv.Error:
            raise RaschError(f"{name} is too long.", "It must be a list of labels or codes.") from None
    elif hasattr(value, "items"):
        value = [f"{format_label(label)}:{_format_entry(entry)}" for label, entry in value.items()]
    return tuple(map(_format_entry, value if isinstance(value, Iterable) else [value]))


def _format_entry(value: Any) -> str:
    if isinstance(value, list | tuple | set | range) or getattr(value, "ndim", 0) == 1:
        return "/".join(map(_format_entry, value))
    return "" if value is None or value != value else format_label(value)


def parse_label(name: str, value: object) -> str:
    return format_label(value)


def parse_labels(name: str, value: object) -> tuple[str, ...]:
    return tuple(filter(None, parse_entries(name, value)))


def parse_item_groups(name: str, value: Any) -> tuple[str | tuple[str, ...], ...]:
    """Parse item groups: each is text such as Q1..Q3+Q7 or, in Python, a sequence of labels."""
    if isinstance(value, list | tuple):
        groups = (
            parse_labels(name, entry) if isinstance(entry, list | tuple) else _format_entry(entry)
            for entry in value
        )
        return tuple(filter(None, groups))
    return parse_labels(name, value)


def parse_codes(name: str, value: object) -> tuple[float | str, ...]:
    return tuple(map(normalize_code, parse_labels(name, value)))


def parse_anchor_source(name: str, value: Any) -> AnchorSource:
    """Return a path, or the cell rows of a range, a DataFrame or a mapping from label to values."""
    if isinstance(value, str | PathLike):
        return str(value).strip()
    if hasattr(value, "columns"):
        table = value.reset_index()
        value = [list(table.columns), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
    elif hasattr(value, "items"):
        value = [[item, *_flatten_cells(item_values)] for item, item_values in value.items()]
    if not isinstance(value, Iterable):
        raise RaschError(
            f'{name}="{truncate_text(value)}" is invalid.', "It must be a file path, or labels and measures."
        )
    return tuple(tuple(_flatten_cells(row)) for row in value)


def _flatten_cells(value: Any) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    return [cell for part in value for cell in _flatten_cells(part)]


def make_multiple_choice_parser(kind: str, choices: tuple[str, ...]) -> OptionParser:
    def parse_choices(name: str, value: object) -> tuple[str, ...]:
        parse_choice = make_choice_parser(*choices)
        return tuple(dict.fromkeys(parse_choice(kind, entry) for entry in parse_labels(name, value)))

    return parse_choices


def parse_recode_pairs(name: str, value: object) -> tuple[tuple[float | str, int | None], ...]:
    scores_by_code: dict[float | str, int | None] = {}
    for entry in parse_labels(name, value):
        code, colon, score = entry.replace("=", ":").rpartition(":")
        number = parse_number(score)
        is_missing = normalize_label(score) in ("", "missing")
        if not colon or not (is_missing or (number is not None and number.is_integer())):
            remedy = 'Use code:score with integer scores, as in "Never:0,Often:1,Unsure:missing".'
            raise RaschError(f'The recode entry "{truncate_text(entry)}" is invalid.', remedy)
        new_score = None if number is None else int(number)
        for each in _expand_code_range(code):
            if scores_by_code.setdefault(each, new_score) != new_score:
                raise RaschError(
                    f'recode gives the code "{truncate_text(format_label(each))}" two scores.',
                    "List each code once.",
                )
    return tuple(scores_by_code.items())


def _expand_code_range(text: str) -> list[float | str]:
    """Return the integers of a range such as 0..19, or else the single code in `text`."""
    if match := re.fullmatch(r"\s*(-?\d{1,3})\s*\.\.\s*(-?\d{1,3})\s*", text):
        first, last = sorted(map(int, match.groups()))
        return list(map(float, range(first, last + 1)))
    return [normalize_code(text)]


def split_item_entry(entry: str) -> tuple[str, str]:
    """Split an entry such as "Q1..Q5:4" into its item pattern, which may be empty, and its value."""
    pattern, _, value = entry.rpartition(":")
    return pattern.strip(), value.strip()


def parse_score_bound(name: str, value: object) -> int | tuple[str, ...]:
    """Parse one whole number for all items, or entries such as "Q1..Q5:4"."""
    parse_code = make_number_parser(is_integer=True)
    if not isinstance(value, Iterable) or parse_number(value) is not None:
        return parse_code(name, value)
    entries = [split_item_entry(entry) for entry in parse_labels(name, value)]
    codes = [parse_code(name, code) for _, code in entries]
    if sum(not pattern for pattern, _ in entries) > 1 or not entries:
        remedy = f"Give one number, or name the items, as in {name}=Q1..Q5:4, Q6:10."
        raise RaschError(f'{name}="{truncate_text(value)}" is invalid.', remedy)
    if not any(pattern for pattern, _ in entries):
        return codes[0]
    return tuple(f"{pattern}:{code}".removeprefix(":") for (pattern, _), code in zip(entries, codes))


def parse_rescore_entries(name: str, value: object) -> tuple[str, ...]:
    """Parse entries such as "Q2:0 1 1 2 3". The score "missing" makes a category missing data."""
    entries = []
    for entry in parse_labels(name, value):
        pattern, scores_text = split_item_entry(entry)
        words = [word or "missing" for word in re.split(r"\s*/\s*|\s+", scores_text.lower())]
        numbers = [parse_number(word) for word in words if word != "missing"]
        if not pattern or not all(n is not None and n.is_integer() and abs(n) < 1e6 for n in numbers):
            remedy = "Name the items, then a whole number for each code, with spaces: rescore=Q2:0 1 1 2 3."
            raise RaschError(f'The rescore entry "{truncate_text(entry)}" is invalid.', remedy)
        if len(set(numbers)) < 2:
            remedy = "Give a score for each code, with spaces, or list the item in drop_items."
            raise RaschError(f'The rescore entry "{truncate_text(entry)}" leaves only one score.', remedy)
        entries.append(f"{pattern}:{' '.join(words)}")
    return tuple(entries)


def parse_pass_mark(name: str, value: object) -> float | str:
    """Parse a raw score, or a percentage, which stays text. A spreadsheet passes 65% as 0.65."""
    text = value.strip() if isinstance(value, str) else ""
    if text.endswith("%"):
        return f"{make_number_parser(0, 100)(name, text[:-1]):.10g}%"
    number = make_number_parser(-1e9, 1e9)(name, value)
    return f"{100 * number:.10g}%" if 0 < number < 1 else number


def parse_grades(name: str, value: Any) -> tuple[str, ...]:
    """Parse entries such as "A:80%". In Python, a mapping may give each grade its boundary."""
    if hasattr(value, "items"):
        value = [f"{grade}:{boundary}" for grade, boundary in value.items()]
    entries = tuple(entry.replace("=", ":") for entry in parse_labels(name, value))
    remedy = "Give each grade its lowest score or percentage, as in grades=A:80%, B:65%, C:50%."
    if invalid_entries := [entry for entry in entries if not all(map(str.strip, entry.rpartition(":")))]:
        raise RaschError(f'The grades entry "{truncate_text(invalid_entries[0])}" is invalid.', remedy)
    boundaries = [parse_pass_mark(name, entry.rpartition(":")[2]) for entry in entries]
    if len({isinstance(boundary, str) for boundary in boundaries if boundary}) > 1:
        raise RaschError("grades mixes raw scores and percentages.", remedy)
    if min(len(set(boundaries)), len({entry.rpartition(":")[0].strip() for entry in entries})) < len(entries):
        raise RaschError("Two grades have the same boundary or name.", remedy)
    if any(not isinstance(boundary, str) and boundary < 0 for boundary in boundaries):
        raise RaschError("grades has a negative boundary.", remedy)
    return entries


def parse_column(name: str, value: Any) -> ColumnSpecification:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return format_label(value)
    heading = (
        getattr(value, "name", None)
        if getattr(value, "ndim", 1) == 1
        else next(iter(getattr(value, "columns", ())), None)
    )
    if hasattr(value, "isna"):
        value = value.astype(object).where(~value.isna(), None).to_numpy()
    cells = value.tolist() if hasattr(value, "tolist") else list(value)
    if all(isinstance(row, list | tuple) for row in cells):
        if len(cells) > 1 and any(len(row) != 1 for row in cells):
            raise RaschError(f"{name} has several columns.", "It must be one column.")
        cells = [cell for row in cells for cell in row]
    if len(cells) == 1:
        return format_label(cells[0])
    column = (_BooleanColumn if bool in map(type, cells) else CellColumn)(cells)
    column.heading = heading if isinstance(heading, str) else None
    return column


def parse_factors(name: str, value: Any) -> ColumnSpecification:
    """Parse one column, or several: a list of headings, a DataFrame or rows of cells."""
    if getattr(value, "ndim", 0) == 2 and hasattr(value, "isna") and value.shape[1] > 1:
        return Factors(parse_column(name, cells) for _, cells in value.items())
    if isinstance(value, list | tuple) or type(value).__name__ == "ndarray":
        rows = [
            row if isinstance(row, list | tuple) else [row]
            for row in getattr(value, "tolist", lambda: value)()
        ]
        if len(rows) > 1 and len(rows[0]) > 1 and len(set(map(len, rows))) == 1:
            return Factors(parse_column(name, cells) for cells in zip(*rows))
    column = parse_column(name, value)
    if 1 < len(column) <= _MAX_FACTOR_COUNT and len(
        {cell for cell in column if isinstance(cell, str)}
    ) == len(column):
        return column if isinstance(column, str) else Factors(column)  # unique strings are headings
    return column


def list_factor_columns(groups: ColumnSpecification | None) -> list[ColumnSpecification]:
    """Return the columns of the option groups. Text lists headings, unless the data has it as one."""
    if isinstance(groups, str):
        return list(parse_labels("groups", groups))
    return [] if groups is None else list(groups) if isinstance(groups, Factors) else [groups]


def parse_split_entries(name: str, value: Any) -> tuple[str, ...]:
    entries = parse_labels(name, value)
    if invalid_entries := [entry for entry in entries if not all(split_item_entry(entry))]:
        remedy = "Name the item and the column of its groups, as in split=Q4:Sex."
        raise RaschError(f'The split entry "{truncate_text(invalid_entries[0])}" is invalid.', remedy)
    return entries


def parse_subscale_entries(name: str, value: Any) -> tuple[str, ...]:
    """Parse entries such as "Mood:mood*". In Python, a mapping may give each scale a list of labels."""
    if hasattr(value, "items"):
        value = [f"{scale}:{'+'.join(parse_labels(name, items))}" for scale, items in value.items()]
    entries = parse_labels(name, value)
    if invalid_entries := [entry for entry in entries if not all(map(str.strip, entry.partition(":")))]:
        remedy = "Name each scale and its items, joined by +, as in subscales=Mood:Q1..Q5, Sleep:Q6+Q9."
        raise RaschError(f'The subscales entry "{truncate_text(invalid_entries[0])}" is invalid.', remedy)
    return entries


class Factors(tuple[ColumnSpecification, ...]):
    """Several columns, unlike a tuple of one column's cells."""


class CellColumn(tuple[Any, ...]):
    heading: str | None = None  # the name of a Series


class _BooleanColumn(CellColumn):
    """Cells with TRUE or FALSE. Their hash differs from that of 1 and 0, so caches keep the two apart."""

    def __hash__(self) -> int:
        return hash(tuple(map(repr, self)))


def parse_columns(name: str, value: Any) -> tuple[ColumnSpecification, ...]:
    """Parse headings (text or a list) or cells (rows, a flat column, a Series or a DataFrame)."""
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return parse_labels(name, value)
    if hasattr(value, "isna"):
        series = value.items() if value.ndim == 2 else [(value.name or "covariate", value)]
        return tuple((str(heading), *parse_column(name, cells)) for heading, cells in series)
    cells = value.tolist() if hasattr(value, "tolist") else list(value)
    rows = [row if isinstance(row, list | tuple) else [row] for row in cells]
    if len(set(map(len, rows))) > 1:
        raise RaschError(f"The rows of {name} differ in length.", "Pad short rows with blanks.")
    if len(rows) == 1:
        return parse_labels(name, rows[0][0] if len(rows[0]) == 1 else rows[0])
    columns = tuple(zip(*rows))
    if len(columns) == 1 and len({cell for cell in columns[0] if isinstance(cell, str)}) == len(rows):
        return parse_labels(name, columns[0])  # a column of unique strings is a list of headings
    return columns


def normalize_identifier(value: object) -> str:
    return re.sub(r"[\s-]+", "_", str(value).strip().lower())
