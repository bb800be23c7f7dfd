"""Records of how the data was read: the role of each column and the score of each code."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

DROPPED_ITEM_REASON = "left out on request"


class ColumnRole(NamedTuple):
    heading: Any
    location: str  # such as "column C"; empty if unknown
    role: Literal["item", "label", "total", "other"]
    reason: str
    text: str = ""  # the question's full text or topic, if it is not the heading


class CodeMapping(NamedTuple):
    code: Any  # as entered; None for a blank
    score: int | None  # in the user's coding; None for a missing response
    cell_count: int
    items: tuple[Any, ...]


def merge_code_mappings(
    mappings: Iterable[tuple[Any, int | None, int, Sequence[Any]]],
) -> tuple[CodeMapping, ...]:
    """Merge `mappings` into one entry per (code, score), sorted by code."""
    cell_counts: dict[tuple[Any, int | None], int] = {}
    items: dict[tuple[Any, int | None], list[Any]] = {}
    for code, score, count, labels in mappings:
        if count:
            cell_counts[code, score] = cell_counts.get((code, score), 0) + count
            items.setdefault((code, score), []).extend(labels)
    sorted_pairs = sorted(
        cell_counts, key=lambda pair: (pair[0] is None, isinstance(pair[0], str), pair[0] or 0, str(pair[1]))
    )
    return tuple(
        CodeMapping(*pair, cell_counts[pair], tuple(dict.fromkeys(items[pair]))) for pair in sorted_pairs
    )
