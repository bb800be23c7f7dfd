"""The scoring that a bank stores with each item, so that it applies to new raw responses too.

It is option text that names only the item's own columns, and so is valid on a form without other items.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.errors import RaschError
from xlrasch.core.item_patterns import ItemMatcher, find_matching_labels
from xlrasch.core.normalization import format_label, normalize_label
from xlrasch.core.options.formatting import format_option
from xlrasch.core.options.parsers import split_item_entry
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.item_groups import InputItems
from xlrasch.data.responses import Responses

STORED_OPTION_NAMES = ("reverse", "rescore", "lowest", "highest", "testlets", "split")


def format_item_scoring(responses: Responses) -> list[str]:
    """Return each item's option text, which is empty if the item is a column's codes as given."""
    origins = responses.origins
    source = origins.source if origins else responses
    items = InputItems(source, "rescore")
    rescorings = [
        (items.match_union(pattern), scores)
        for pattern, scores in map(split_item_entry, source.scoring_options.rescore)
    ]
    reversed_labels = set(source.reversed_items)

    def iter_options(item_index: int) -> Iterator[str]:
        members = responses.get_member_indices(item_index)
        labels = [format_label(source.items[index]) for index in members]
        for index, label in zip(members, labels):
            entries = [f"{label}:{scores}" for mask, scores in rescorings if mask[index]]
            is_reversed = source.items[index] in reversed_labels
            yield from [format_option("reverse", label)] * is_reversed
            yield from [format_option("rescore", *entries)] * bool(entries)
            if (is_reversed or entries or members[1:]) and source.input_ranges is not None:
                for name, bound in zip(("lowest", "highest"), source.input_ranges[:, index].tolist()):
                    yield from [format_option(name, f"{label}:{bound:.0f}")] * bool(np.isfinite(bound))
        if members[1:]:
            yield format_option("testlets", "+".join(labels))
        if origins and (group := origins.split_groups[item_index]):
            yield format_option("split", *(f"{labels[0]}:{name}" for name in group.factor.split(", ")))

    return ["; ".join(iter_options(index)) for index in range(len(responses.items))]


def list_stored_scoring(options: ReadOptions) -> list[Settings]:
    """Return the distinct scorings of the bank's items."""
    # Anchors by entry number cannot be read before the items are known, and store no scoring.
    with suppress(RaschError):
        if options.load_bank:
            return [
                Settings().add_options(text) for text in dict.fromkeys(options.load_bank(()).scoring) if text
            ]
    return []


def add_stored_scoring(items: Sequence[Any], options: ReadOptions) -> ReadOptions:
    """Add the scoring of the banked items whose columns are all in `items`.

    The user's options take precedence.
    """
    if not (scorings := list_stored_scoring(options)):
        return options
    present_labels = set(map(normalize_label, items)) - find_matching_labels(items, options.drop_items)
    if options.items:
        present_labels &= find_matching_labels(items, options.items)
    matcher = ItemMatcher(items, "")
    patterns_by_name = {
        "rescore": [split_item_entry(entry)[0] for entry in options.rescore],
        "testlets": [entry if isinstance(entry, str) else "+".join(entry) for entry in options.testlets],
    }
    overridden_labels = {
        name: find_matching_labels(items, patterns) for name, patterns in patterns_by_name.items()
    }
    entries: dict[str, list[Any]] = {name: [] for name in STORED_OPTION_NAMES}
    for scoring in scorings:
        for name, values in scoring.specified.items():
            for entry in values:
                pattern = entry if name in ("reverse", "testlets") else split_item_entry(entry)[0]
                labels = {normalize_label(items[index]) for index in matcher.match_leniently([pattern])}
                if labels and labels <= present_labels and labels.isdisjoint(overridden_labels.get(name, ())):
                    entries[name].append(entry)
    return replace(
        options,
        reverse=(*options.reverse, *entries["reverse"]),
        rescore=(*options.rescore, *entries["rescore"]),
        testlets=(*options.testlets, *entries["testlets"]),
        split=(*options.split, *entries["split"]),
        stored_bounds=(tuple(entries["lowest"]), tuple(entries["highest"])),
    )
