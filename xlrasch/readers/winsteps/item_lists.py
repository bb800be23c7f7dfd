"""References to items in Winsteps lists, and the threshold groups of ISGROUPS=."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.limits import ANCHOR_LIMIT_REMEDY, MAX_ANCHORS, check_limit
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.model.specification import PARTIAL_CREDIT, RATING_SCALE, ModelSpecification
from xlrasch.readers.winsteps.control_file import ControlFile, Record

ENTRY_RANGE_PATTERN = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
SINGLE_GROUP = ("code", "")

type GroupKey = tuple[str, str]  # ("code", ISGROUPS= code), or ("item", label key) for a group of one item


class ItemResolver:
    """Maps the entry numbers, ranges and labels of a file to item labels."""

    def __init__(
        self, items: Sequence[Any], has_dropped_items: bool = False, labels_in_comments: bool = False
    ) -> None:
        self.items = items
        self.comment_labels: dict[int, str] = {}  # by entry number
        self._labels_in_comments = labels_in_comments
        self._has_dropped_items = has_dropped_items
        self._keys = set(map(normalize_label, items))
        self._max_label_fields = max((len(key.split()) for key in self._keys), default=0)

    def split_record(self, record: Record, value_count: int) -> tuple[str, list[str]]:
        """The item reference, and the fields after it. A label can contain spaces and numbers."""
        fields = record.fields
        if ENTRY_RANGE_PATTERN.fullmatch(fields[0]) or fields[0].startswith('"'):
            return fields[0], fields[1:]
        is_number = [parse_number(token) is not None for token in fields]
        starts = [
            start
            for start in range(1, len(fields) - value_count + 1)
            if all(is_number[start : start + value_count])
        ]
        label_ends = [
            start
            for start in starts
            if start <= self._max_label_fields and normalize_label(" ".join(fields[:start])) in self._keys
        ]
        start = (label_ends or starts or [max(len(fields) - value_count, 1)])[-1]
        return " ".join(fields[:start]), fields[start:]

    def resolve_record(self, reference: str, record: Record) -> list[Any]:
        if not (self._labels_in_comments and record.comment):
            return self.resolve_reference(reference, record.location)
        if (entries := ENTRY_RANGE_PATTERN.fullmatch(reference)) and not entries[2]:
            self.comment_labels.setdefault(int(reference), record.comment)
        return [record.comment]

    def resolve_reference(self, reference: str, location: str) -> list[Any]:
        entries = ENTRY_RANGE_PATTERN.fullmatch(reference)
        if entries is None:
            return [reference.strip('"')]
        if self._has_dropped_items:
            raise RaschError(
                f"The anchors use entry numbers in {location}, and drop_items renumbers the items.",
                "Replace the entry numbers with item labels.",
            )
        first, last = int(entries[1]), int(entries[2] or entries[1])
        if not 1 <= first <= last <= len(self.items):
            raise RaschError(
                f"The item in {location} is entry {reference}, "
                f"but the items are numbered 1 to {len(self.items)}.",
                "Number the items in the order of this data, or give their labels.",
            )
        return [self.items[index] for index in range(first - 1, last)]


@dataclass(frozen=True)
class ItemGroups:
    """Which items share thresholds. `model` is None if the file does not specify it."""

    model: ModelSpecification | None = None
    codes: dict[str, str] = field(default_factory=dict)  # by label key

    def get_group(self, label_key: str) -> GroupKey:
        if self.model == RATING_SCALE:
            return SINGLE_GROUP
        code = self.codes.get(label_key, "0")
        return ("item", label_key) if code == "0" else ("code", code)


def read_groups(control: ControlFile, resolver: ItemResolver) -> ItemGroups:
    if "ISGROUPS" not in control.variables:
        has_example_item = control.variables.get("SAITEM", "").upper().startswith("Y")
        return ItemGroups(RATING_SCALE if has_example_item else None)
    value = "".join(control.variables["ISGROUPS"].upper().split())
    if value == "*":
        codes = read_code_list("ISGROUPS", control.lists["ISGROUPS"], resolver)
        if missing := [label for label in resolver.items if normalize_label(label) not in codes]:
            raise RaschError(
                f"ISGROUPS= assigns no group to {format_list(missing)}.",
                "List every item. Code 0 gives an item its own thresholds.",
                items=missing,
            )
    elif len(value) <= 1:
        return ItemGroups(PARTIAL_CREDIT if "0" in value else RATING_SCALE)
    elif resolver.comment_labels and max(resolver.comment_labels) <= len(value):
        codes = {normalize_label(label): value[entry - 1] for entry, label in resolver.comment_labels.items()}
    elif len(value) == len(resolver.items):
        labels = resolver.resolve_reference(f"1-{len(value)}", "ISGROUPS=")
        codes = dict(zip(map(normalize_label, labels), value, strict=True))
    else:
        raise RaschError(
            f"ISGROUPS={truncate_text(value)} has {len(value)} codes, "
            f"but the data has {len(resolver.items)} items.",
            "Give one code for each item, or list the items' labels and codes under ISGROUPS=*.",
        )
    distinct_codes = set(codes.values())
    is_single_group = len(distinct_codes) == 1 and distinct_codes != {"0"}
    return ItemGroups(RATING_SCALE if is_single_group else PARTIAL_CREDIT, codes)


def read_code_list(variable: str, records: list[Record], resolver: ItemResolver) -> dict[str, str]:
    """Return the code that the list of `variable` gives each item, by label key."""
    codes: dict[str, str] = {}
    item_count = 0
    for record in records:
        fields = record.fields
        code_index = (
            1 if ENTRY_RANGE_PATTERN.fullmatch(fields[0]) or fields[0].startswith('"') else len(fields) - 1
        )
        if len(fields) < 2:
            raise RaschError(f"{variable}= has no group code in {record.location}.", "Put it after the item.")
        code = fields[code_index].upper()
        labels = resolver.resolve_reference(" ".join(fields[:code_index]), record.location)
        item_count += len(labels)
        check_limit(f"{variable}= lists", item_count, MAX_ANCHORS, "items", ANCHOR_LIMIT_REMEDY)
        for label in labels:
            if codes.setdefault(normalize_label(label), code) != code:
                raise RaschError(
                    f"{variable}= assigns {truncate_text(label)} to a second group in {record.location}.",
                    "Keep one.",
                )
    return codes
