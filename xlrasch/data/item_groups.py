"""The options' item lists and groups, matched to the items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray
from xlrasch.core.errors import RaschError, format_list
from xlrasch.core.item_patterns import ItemMatcher
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import ItemGroups
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import DROPPED_ITEM_REASON
from xlrasch.data.responses import Responses, select_labels

UNGROUPED = -1


class InputItems:
    """Matches an option's patterns to `data.items`. A pattern may also name a dropped item."""

    def __init__(
        self, data: CategoricalMatrix | Responses, option_name: str, includes_attributes: bool = False
    ) -> None:
        labels, self._retained_mask = _list_input_columns(data, includes_attributes)
        self._matcher = ItemMatcher(labels, option_name)

    def count_matches(self, *patterns: str) -> int:
        """Return the number of matching items, dropped ones included."""
        return len({index for pattern in patterns for index in self._matcher.match_union(pattern)})

    def match_union(self, *patterns: str) -> BoolArray:
        mask = np.zeros(len(self._retained_mask), bool)
        mask[[index for pattern in patterns for index in self._matcher.match_union(pattern)]] = True
        return mask[self._retained_mask]


def match_items(
    data: CategoricalMatrix | Responses,
    patterns: Sequence[str],
    option_name: str,
    includes_attributes: bool = False,
) -> BoolArray:
    """Return the mask of `data.items` that any of `patterns` selects."""
    if not patterns:
        return np.zeros(len(data.items), bool)
    if not (isinstance(data, Responses) and data.origins):
        return InputItems(data, option_name, includes_attributes).match_union(*patterns)
    # Other than by its own label, a testlet or a split item matches if one of its columns does.
    keys, pattern_keys = list(map(normalize_label, data.items)), set(map(normalize_label, patterns))
    source_patterns = [pattern for pattern in patterns if normalize_label(pattern) not in keys]
    source_mask = match_items(data.origins.source, source_patterns, option_name)
    members = data.origins.member_indices
    return np.array(
        [key in pattern_keys or source_mask[list(each)].any() for key, each in zip(keys, members)]
    )


def match_subscales(responses: Responses, entries: Sequence[str]) -> dict[str, BoolArray]:
    """Return the item mask of each scale in entries such as "Mood:mood*".

    Entries with one name accumulate.
    """
    masks: dict[str, BoolArray] = {}
    for name, _, pattern in (entry.partition(":") for entry in entries):
        masks[name.strip()] = masks.get(name.strip(), False) | match_items(responses, [pattern], "subscales")
    return masks


def match_item_groups(data: CategoricalMatrix | Responses, groups: ItemGroups) -> IntArray:
    """Return each item's index in `groups`, or UNGROUPED. A group may also name a dropped item."""
    if isinstance(data, Responses) and data.origins:
        source_groups = match_item_groups(data.origins.source, groups)
        first_members = [members[0] for members in data.origins.member_indices]
        return np.where(data.testlet_mask, UNGROUPED, source_groups[first_members])
    labels, retained_mask = _list_input_columns(data)
    matcher = ItemMatcher(labels, "threshold_groups")
    group_indices = np.full(len(labels), UNGROUPED)
    for group_index, entry in enumerate(groups):
        if isinstance(entry, str):
            member_indices = matcher.match_union(entry)
        else:
            member_indices = [index for pattern in entry for index in matcher.match_pattern(pattern)]
        if repeated_labels := [
            labels[index] for index in member_indices if group_indices[index] != UNGROUPED
        ]:
            raise RaschError(
                f"threshold_groups has {format_list(repeated_labels)} in more than one group.",
                "List each item once.",
                items=repeated_labels,
            )
        group_indices[member_indices] = group_index
    if (group_indices != UNGROUPED).sum() == len(groups) < len(labels):
        raise RaschError(
            "Every entry of threshold_groups has one item, so no thresholds are shared.",
            "Commas separate groups. Join the items of a group with +, as in Q1+Q2, Q3+Q4.",
        )
    return group_indices[retained_mask]


def _list_input_columns(
    data: CategoricalMatrix | Responses, includes_attributes: bool = False
) -> tuple[list[Any], BoolArray]:
    """Return the labels of the items and dropped items in input order, and the mask of `data.items`."""
    columns = [
        column
        for column in data.column_roles
        if includes_attributes or column.role == "item" or column.reason == DROPPED_ITEM_REASON
    ]
    labels = [column.heading for column in columns]
    retained_mask = np.array([column.role == "item" for column in columns], bool)
    if select_labels(labels, retained_mask) == list(data.items):
        return labels, retained_mask
    labels = [*data.items, *(data.subject_attributes if includes_attributes else ())]
    return labels, np.arange(len(labels)) < len(data.items)
