"""Testlets and split items: functions from Responses to Responses, applied in that order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.arrays import IntArray, count_codes
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.limits import MAX_SCORE_RANGE
from xlrasch.core.normalization import format_label, normalize_label
from xlrasch.core.options.parsers import ColumnSpecification, split_item_entry
from xlrasch.data.choices import ItemChoices
from xlrasch.data.item_groups import InputItems
from xlrasch.data.responses import MISSING, ItemOrigins, Responses, SplitGroup
from xlrasch.data.subject_attributes import GroupAssignment, find_factor


def transform_items(responses: Responses, groups: ColumnSpecification | None) -> Responses:
    """Apply the options testlets and split. A split may name a factor of `groups`."""
    options = responses.scoring_options
    if not (options.testlets or options.split):
        return responses
    member_indices = _list_testlet_members(responses)
    unsplit = _sum_testlets(responses, member_indices)
    factor_by_item = _match_split_entries(responses, member_indices, groups)
    unsplit_indices, split_groups, labels, columns, notes = [], [], [], [], []
    for index, label in enumerate(unsplit.items):
        scores = unsplit.scores[:, index]
        versions: list[tuple[Any, SplitGroup | None, IntArray]] = [(label, None, scores)]
        if index in factor_by_item:
            name, assignment = factor_by_item[index]
            versions = [
                (
                    f"{label} ({format_label(group)})",
                    SplitGroup(name, group),
                    np.where(assignment.group_indices == group_index, scores, MISSING),
                )
                for group_index, group in enumerate(assignment.labels)
            ]
            lost_count = int(((assignment.group_indices < 0) & (scores != MISSING)).sum())
            suffix = f" It counts as missing for {format_count(lost_count, 'subject')} without one."
            notes.append(
                f"Split by {truncate_text(name)}: {truncate_text(label)}.{suffix * bool(lost_count)}"
            )
        for version_label, group, version_scores in versions:
            unsplit_indices.append(index)
            labels.append(version_label)
            split_groups.append(group)
            columns.append(version_scores)
    item_members = tuple(member_indices[index] for index in unsplit_indices)
    transformed = _replace_items(
        unsplit, np.column_stack(columns), labels, [[index] for index in unsplit_indices]
    )
    origins = ItemOrigins(responses, item_members, unsplit, np.array(unsplit_indices), tuple(split_groups))
    return replace(transformed, origins=origins, notes=(*unsplit.notes, *notes))


def _list_testlet_members(responses: Responses) -> list[list[int]]:
    """Return the members of each item. A testlet takes the position of its first member."""
    items, testlets = InputItems(responses, "testlets"), list[set[int]]()
    for entry in responses.scoring_options.testlets:
        patterns = (entry,) if isinstance(entry, str) else entry
        if items.count_matches(*patterns) < 2:
            raise RaschError(
                f'The testlet "{truncate_text(patterns[0])}" has one item.',
                "Commas separate testlets. Join the items of one with +, as in Q1+Q2, Q3+Q4.",
            )
        members = set(np.flatnonzero(items.match_union(*patterns)).tolist())
        testlets = [other for other in testlets if not other <= members]  # a later entry may extend one
        if repeated_indices := sorted(members.intersection(set().union(*testlets))):
            labels = [responses.items[index] for index in repeated_indices]
            raise RaschError(
                f"testlets has {format_list(labels)} in more than one testlet.",
                "List each item once.",
                items=labels,
            )
        testlets.append(members)
    singles = set(range(len(responses.items))).difference(*testlets)
    return sorted([*map(sorted, filter(None, testlets)), *([index] for index in singles)])


def _sum_testlets(responses: Responses, member_indices: list[list[int]]) -> Responses:
    """A testlet's code is the sum of its members' codes, or missing if any of them is."""
    if len(member_indices) == len(responses.items):
        return responses
    labels = [
        "+".join(format_label(responses.items[index]) for index in members)
        if members[1:]
        else responses.items[members[0]]
        for members in member_indices
    ]
    ranges = np.column_stack([responses.item_ranges[:, members].sum(1) for members in member_indices])
    lowest_codes = [len(members) * responses.min_code for members in member_indices]
    min_code = min(lowest_codes)
    scores = np.empty((len(responses.scores), len(labels)), np.int8)
    notes = []
    for index, members in enumerate(member_indices):
        member_scores = responses.scores[:, members]
        observed_counts = (member_scores != MISSING).sum(1)
        sums = member_scores.sum(1, dtype=np.int64) + lowest_codes[index] - min_code
        sums[observed_counts < len(members)] = MISSING
        if sums.max() > MAX_SCORE_RANGE:
            raise RaschError(
                f"With the testlet {truncate_text(labels[index])}, the scores span {sums.max()} points; "
                f"the limit is {MAX_SCORE_RANGE}.",
                "Make it smaller, or rescore its items to start at 0.",
            )
        scores[:, index] = sums
        if members[1:]:
            lost_count = int(((observed_counts > 0) & (sums == MISSING)).sum())
            suffix = (
                f" It counts as missing for {format_count(lost_count, 'subject')} who left part of it blank."
            )
            notes.append(
                f"Summed into a testlet: {truncate_text(labels[index], 120)}.{suffix * bool(lost_count)}"
            )
    return replace(
        _replace_items(responses, scores, labels, member_indices),
        min_code=min_code,
        item_ranges=ranges,
        has_mixed_ranges=True,
        notes=(*responses.notes, *notes),
    )


def _replace_items(
    responses: Responses, scores: IntArray, labels: list[Any], member_indices: Sequence[Sequence[int]]
) -> Responses:
    """An item with one member keeps that member's range, options and marks."""
    first_indices = [members[0] for members in member_indices]
    single_mask = np.array([len(members) == 1 for members in member_indices])
    choices = tuple(
        _mask_choices(responses, members[0], scores[:, index]) if is_single else None
        for index, (members, is_single) in enumerate(zip(member_indices, single_mask))
        if responses.choices
    )
    mark_steps = responses.mark_steps
    return replace(
        responses,
        scores=scores,
        category_counts=count_codes(
            scores, max(int(scores.max()), responses.max_score * bool(single_mask.all())) + 1
        ),
        items=labels,
        item_ranges=responses.item_ranges[:, first_indices],
        choices=choices,
        mark_steps=None if mark_steps is None else np.where(single_mask, mark_steps[first_indices], 1),
    )


def _mask_choices(responses: Responses, item_index: int, scores: IntArray) -> ItemChoices | None:
    choices = responses.choices[item_index]
    return choices and replace(
        choices, option_indices=np.where(scores == MISSING, MISSING, choices.option_indices)
    )


def _match_split_entries(
    responses: Responses, member_indices: list[list[int]], groups: ColumnSpecification | None
) -> dict[int, tuple[str, GroupAssignment]]:
    """Return the factor of each split item. Naming a member of a testlet splits the testlet."""
    items, factor_by_item = InputItems(responses, "split"), dict[int, tuple[str, GroupAssignment]]()
    for pattern, heading in map(split_item_entry, responses.scoring_options.split):
        source_mask = items.match_union(pattern)
        factor = find_factor(responses, groups, heading)
        for index, members in enumerate(member_indices):
            if not source_mask[members].any():
                continue
            other = factor_by_item.setdefault(index, factor)
            if normalize_label(factor[0]) not in map(normalize_label, other[0].split(", ")):
                factor_by_item[index] = f"{other[0]}, {factor[0]}", other[1].cross_groups(factor[1])
    return factor_by_item
