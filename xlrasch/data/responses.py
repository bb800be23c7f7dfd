"""Scored responses, the input of every model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, count_codes
from xlrasch.core.errors import RaschError, build_unknown_name_error, format_list, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import ScoringOptions
from xlrasch.data.choices import ItemChoices
from xlrasch.data.item_selection import detect_item_selection
from xlrasch.data.read_report import CodeMapping, ColumnRole

MISSING = -1


class SplitGroup(NamedTuple):
    factor: str
    label: Any


class ItemOrigins(NamedTuple):
    """How testlets and splits derived the items. Each sequence has an entry for every item."""

    source: Responses  # before both
    member_indices: Sequence[Sequence[int]]  # in `source`
    unsplit: Responses  # with the testlets
    unsplit_indices: IntArray
    split_groups: Sequence[SplitGroup | None]


@dataclass(frozen=True, eq=False)
class Responses:
    """Scores of subjects by items. Score 0 corresponds to the user's code `min_code`."""

    scores: IntArray  # (subjects, items), MISSING where there is no response
    category_counts: IntArray  # (categories, items): the frequency of each score
    min_code: int
    subjects: Sequence[Any]
    items: Sequence[Any]
    item_ranges: IntArray  # (2, items): each item's lowest and highest possible code
    has_mixed_ranges: bool = False  # whether the items evidently have different ranges
    reversed_items: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()
    subject_attributes: Mapping[Any, Sequence[Any]] = field(default_factory=dict)  # non-item columns
    choices: tuple[ItemChoices | None, ...] = ()  # per item; empty if the data contains only scores
    column_roles: tuple[ColumnRole, ...] = ()
    code_mappings: tuple[CodeMapping, ...] = ()
    is_ranked: bool = False  # whether any item's marks were converted to consecutive scores
    mark_steps: FloatArray | None = None  # each item's marks per score point, if marks were divided by them
    # If marks were converted: by item label, the mark of each score code, and under None the maximum mark.
    marks_by_item: Mapping[Any, Mapping[int | None, float]] = field(default_factory=dict)
    dropped_subject_mask: BoolArray | None = None  # over the input subjects; None if none was dropped
    scoring_options: ScoringOptions = ScoringOptions()
    input_paths: tuple[Path, ...] = ()  # the data file and the anchor file
    weights: FloatArray | None = None  # (subjects,): sampling weights with a mean of 1
    input_ranges: FloatArray | None = None  # `item_ranges` before rescoring; NaN if not in the input's codes
    origins: ItemOrigins | None = None
    sheet_name: str | None = None  # as the user specified it

    @cached_property
    def item_selection_evidence(self) -> str | None:
        """Why item selection appears to have depended on the responses, or None if it does not."""
        if self.origins:
            return self.origins.source.item_selection_evidence
        is_complete = self.category_counts.sum() == self.scores.size
        return None if is_complete else detect_item_selection(self.scores)

    @property
    def max_score(self) -> int:
        return len(self.category_counts) - 1

    @property
    def unsplit(self) -> Responses:
        """The responses with one column for all versions of a split item."""
        return self.origins.unsplit if self.origins else self

    @property
    def testlet_mask(self) -> BoolArray:
        return np.array([len(self.get_member_indices(index)) > 1 for index in range(len(self.items))])

    def get_member_indices(self, item_index: int) -> Sequence[int]:
        return self.origins.member_indices[item_index] if self.origins else [item_index]

    def get_source_labels(self, *item_indices: int) -> list[Any]:
        """Return the labels of the input columns behind these items, which the scoring options name."""
        items = self.origins.source.items if self.origins else self.items
        members = {member for index in item_indices for member in self.get_member_indices(index)}
        return [items[index] for index in sorted(members)]

    def describe_item_ranges(self) -> str:
        """Return text such as "0 to 1 on Q1, Q2; 0 to 4 on Q3", for the three most frequent ranges."""
        labels_by_range = defaultdict(list)
        for label, bounds, is_answered in zip(self.items, self.item_ranges.T, self.category_counts.any(0)):
            if is_answered:
                labels_by_range["{} to {}".format(*bounds)].append(label)
        ranges = sorted(labels_by_range, key=lambda text: -len(labels_by_range[text]))
        descriptions = [f"{text} on {format_list(labels_by_range[text], 2)}" for text in ranges[:3]]
        return "; ".join([*descriptions, *(["others on the rest"] if len(ranges) > 3 else [])])

    def to_user_codes(self) -> FloatArray:
        """Return the scores in the user's coding, with NaN for missing responses."""
        return np.where(self.scores == MISSING, np.nan, self.scores + float(self.min_code))


def find_label_index(labels: Sequence[Any], kind: str, requested_label: str | None) -> int:
    """Return the index of the unique match of `requested_label`. `kind` is "subject" or "item"."""
    if requested_label is None:
        raise RaschError(f"No {kind} is given.", f"Set {kind}=<label>.")
    requested_key = normalize_label(requested_label)
    indices = [index for index, label in enumerate(labels) if normalize_label(label) == requested_key]
    if len(indices) > 1:
        raise RaschError(
            f'{len(indices)} {kind}s are labelled "{truncate_text(requested_label)}".',
            "Make the labels unique.",
        )
    if not indices:
        raise build_unknown_name_error(kind, requested_label, map(str, labels[:200]))
    return indices[0]


def get_labels_by_index(labels: Sequence[Any], indices: IntArray) -> list[Any]:
    take = getattr(labels, "take", None)  # element-wise access to a pandas Index is slow
    return take(indices).tolist() if take else [labels[index] for index in indices.tolist()]


def select_labels(labels: Sequence[Any], mask: BoolArray) -> list[Any]:
    """Return the labels where `mask` is True."""
    return get_labels_by_index(labels, np.flatnonzero(mask))


def subset_responses(responses: Responses, subject_mask: BoolArray | None, item_mask: BoolArray) -> Responses:
    """Return the responses in `subject_mask` (all if None) and `item_mask`, on the same score range."""
    if subject_mask is not None:
        attributes = responses.subject_attributes
        responses = replace(
            responses,
            scores=responses.scores[subject_mask],
            subjects=select_labels(responses.subjects, subject_mask),
            dropped_subject_mask=None,
            subject_attributes={
                name: select_labels(cells, subject_mask) for name, cells in attributes.items()
            },
            weights=None if responses.weights is None else responses.weights[subject_mask],
        )
    scores = responses.scores.compress(item_mask, axis=1)
    return replace(
        responses,
        scores=scores,
        category_counts=count_codes(scores, responses.max_score + 1),
        items=select_labels(responses.items, item_mask),
        item_ranges=responses.item_ranges[:, item_mask],
        choices=(),
        origins=None,
    )


def compute_item_totals(category_counts: IntArray) -> IntArray:
    """Return each item's sum of 0-based scores. `category_counts` has shape (categories, items)."""
    return np.arange(len(category_counts)) @ category_counts
