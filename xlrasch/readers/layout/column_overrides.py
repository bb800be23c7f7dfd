"""Column classifications that the options specify."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, Literal

from xlrasch.core.errors import RaschError
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.normalization import normalize_code, normalize_label
from xlrasch.core.options.parsers import split_item_entry
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.read_report import DROPPED_ITEM_REASON
from xlrasch.data.selection import match_columns, match_labels
from xlrasch.data.stored_scoring import list_stored_scoring
from xlrasch.readers.layout.heading_patterns import AMBIGUOUS_TOTAL_PATTERN
from xlrasch.readers.oriented_range import InputColumn

ColumnClassification = tuple[Literal["item", "label", "total", "other"], str]  # (role, reason)


class ColumnOverrides:
    def __init__(
        self, options: ReadOptions, columns: list[InputColumn], row_labels: Sequence[Any] = ()
    ) -> None:
        """The option keep can also confirm one of `row_labels` as a subject."""
        self._options = options
        headings = [column.heading for column in columns]
        item_patterns = (
            (options.score_column,) if options.item_column and options.score_column else options.items
        )
        self._listed_columns = set(
            compress(
                columns,
                match_columns(headings, item_patterns, "score_column" if options.item_column else "items"),
            )
        )
        self._included_columns = set(
            compress(columns, match_columns([*headings, *row_labels], options.keep, "keep"))
        )
        self.label_columns = list(compress(columns, match_labels(headings, options.labels, "column")))
        key_patterns = filter(None, (entry.rpartition(":")[0] for entry in options.key))
        self._keyed_headings = find_matching_labels(headings, key_patterns)
        self._dropped_headings = find_matching_labels(headings, options.drop_items)
        self._attribute_headings = {
            normalize_label(column)
            for _, column in (*options.attribute_columns, ("item_column", options.item_column))
            if isinstance(column, str)
        }
        stored = list_stored_scoring(options)
        self._attribute_headings |= {
            normalize_label(split_item_entry(entry)[1])
            for each in stored
            for entry in each.get_or_default("split")
        }
        stored_patterns = [entry for each in stored for entry in each.get_or_default("testlets")]
        stored_patterns += [
            split_item_entry(entry)[0] for each in stored for entry in each.get_or_default("split")
        ]
        self._transformed_headings = find_matching_labels(headings, stored_patterns)
        self.rated_identities: Sequence[Any] = ()  # under the option facets, each row's subject
        self.has_text_scoring = bool(options.key or options.recode)

    def get_classification(self, column: InputColumn) -> ColumnClassification | None:
        if column in self.label_columns:
            return "label", "named in the option labels"
        if self._listed_columns:
            return (
                ("item", "named in the options")
                if column in self._listed_columns
                else ("other", DROPPED_ITEM_REASON)
            )
        if column in self._included_columns:
            return "item", "named in the option keep"
        if normalize_label(column.heading) in self._keyed_headings:
            return "item", "named in the key"
        return None

    def is_excluded(self, column: InputColumn) -> bool:
        """Return whether scoring will exclude `column` from the items, so that ambiguity is irrelevant."""
        return normalize_label(column.heading) in self._dropped_headings or self.is_subject_attribute(column)

    def is_subject_attribute(self, column: InputColumn) -> bool:
        """Return whether the option groups or covariates names `column`."""
        return normalize_label(column.heading) in self._attribute_headings

    def is_rated(self, column: InputColumn) -> bool:
        """Return whether raters differ on `column`, as on a criterion and unlike on a subject attribute."""
        identities = self.rated_identities
        return len(set(zip(identities, column.cells))) > 1.1 * len(set(identities))

    def is_banked(self, column: InputColumn) -> bool:
        return normalize_label(column.heading) in self._bank_labels | self._transformed_headings

    @cached_property
    def _bank_labels(self) -> set[str]:
        # Anchors by entry number cannot be read before the items are known, and name no column.
        with suppress(RaschError):
            if self._options.load_bank:
                return set(map(normalize_label, self._options.load_bank(()).labels))
        return set()

    @cached_property
    def _key_answers(self) -> set[float | str]:
        """The answers in a positional key."""
        key = () if self._keyed_headings else self._options.key
        entries = key[0] if len(key) == 1 else key
        return {normalize_code(answer) for entry in entries for answer in (entry, *entry.split("/"))}

    def contains_answers(self, column: InputColumn, has_dominant_series: bool) -> bool:
        """Return whether the option key or recode applies to `column`."""
        if not self.has_text_scoring or AMBIGUOUS_TOTAL_PATTERN.fullmatch(column.normalized_heading):
            return False
        if column.is_mostly_unique and len(column.data_rows) >= 15:
            return False
        codes = set(map(normalize_code, column.value_counts))
        if any(code in codes for code, _ in self._options.recode if isinstance(code, str)):
            return True
        if not self._key_answers or has_dominant_series:
            return False
        return bool(codes & self._key_answers) or (column.is_text and not column.is_mostly_unique)
