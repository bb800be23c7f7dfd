"""Patterns that select items: a label, a range such as Q1..Q10, or a wildcard such as mood*."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from xlrasch.core.errors import RaschError, build_unknown_name_error, truncate_text
from xlrasch.core.normalization import normalize_label

_MAX_LABEL_PARTS = 5


class ItemMatcher:
    """An exact label takes precedence over a pattern. Case and spacing are ignored."""

    def __init__(self, labels: Sequence[Any], option_name: str, kind: str = "item") -> None:
        self._labels, self._option_name, self._kind = labels, option_name, kind
        self._indices_by_label: dict[str, list[int]] = {}
        for index, label in enumerate(labels):
            self._indices_by_label.setdefault(normalize_label(label), []).append(index)

    def match_union(self, text: str) -> list[int]:
        """Return the indices of the items that match any pattern in `text`, such as Q1..Q3+Q7."""
        return [index for pattern in self._split_union(text) for index in self.match_pattern(pattern)]

    def match_leniently(self, patterns: Iterable[str]) -> set[int]:
        """Return the indices that `patterns` match, ignoring a pattern that matches nothing."""
        indices: set[int] = set()
        for pattern in patterns:
            with suppress(RaschError):
                indices.update(self.match_union(pattern))
        return indices

    def _split_union(self, text: str) -> list[str]:
        if "+" not in text or normalize_label(text) in self._indices_by_label:
            return [text]
        # A label may itself contain +, as in the range "1+1..9+9".
        is_range = all(normalize_label(end) in self._indices_by_label for end in text.split("..", 1))
        if is_range:
            return [text]
        patterns, parts = [], text.split("+")
        while parts:
            counts = range(min(len(parts), _MAX_LABEL_PARTS), 1, -1)
            part_count = next(
                (
                    count
                    for count in counts
                    if normalize_label("+".join(parts[:count])) in self._indices_by_label
                ),
                1,
            )
            patterns.append("+".join(parts[:part_count]))
            del parts[:part_count]
        return patterns

    def match_pattern(self, pattern: str) -> list[int]:
        key = normalize_label(pattern)
        if key in self._indices_by_label:
            return self._indices_by_label[key]
        if ".." in key:
            ends = re.split(r"\.{2,}", pattern, maxsplit=1)
            if not all(map(str.strip, ends)):
                raise RaschError(
                    f'The range "{truncate_text(pattern)}" in {self._option_name} lacks an end.',
                    "Name its first and last item, as in Q1..Q5.",
                )
            first, last = map(self._find_index, ends)
            return list(range(min(first, last), max(first, last) + 1))
        if "*" not in key:
            return [self._find_index(pattern)]
        glob = re.sub(r"[?\[]", r"[\g<0>]", key)  # only * is a wildcard
        indices = [
            i for label, each in self._indices_by_label.items() if fnmatchcase(label, glob) for i in each
        ]
        if not indices:
            raise RaschError(
                f'"{truncate_text(pattern)}" in {self._option_name} matches no {self._kind}.',
                "Correct the pattern.",
            )
        return indices

    def _find_index(self, label: str) -> int:
        if indices := self._indices_by_label.get(normalize_label(label)):
            return indices[0]
        error = build_unknown_name_error(self._kind, label.strip(), map(str, self._labels[:200]))
        remedy = error.remedy
        ends = [end.strip() for end in re.split(r"[-:\N{EN DASH}]| to ", label, maxsplit=1)]
        if len(ends) == 2 and all(normalize_label(end) in self._indices_by_label for end in ends):
            remedy = f"Write a range as {truncate_text(ends[0])}..{truncate_text(ends[1])}."
        raise RaschError(f"In {self._option_name}: {error.cause}", remedy)


def find_matching_labels(labels: Sequence[Any], patterns: Iterable[str]) -> set[str]:
    """Return the normalized `labels` that `patterns` match, ignoring a pattern that matches nothing."""
    if not (patterns := list(patterns)):
        return set()
    return {normalize_label(labels[index]) for index in ItemMatcher(labels, "").match_leniently(patterns)}
