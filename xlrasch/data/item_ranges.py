"""Each item's score range: from the options, else a bank, else the items that share its scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.parsers import split_item_entry
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_groups import UNGROUPED, InputItems, match_item_groups
from xlrasch.data.scale_inference import MAX_SCALE_START, infer_scale_indices

BOUND_NAMES = ("lowest", "highest")


@dataclass(frozen=True, eq=False)
class DeclaredRanges:
    """Bounds in the user's codes, of shape (2, items), lowest first, with NaN where there is none."""

    item_bounds: FloatArray  # specified by item
    overall_bounds: FloatArray  # (2, 1): specified as one number, which some items need not reach
    bank_bounds: FloatArray  # of the bank's categories, which are scores after any recoding
    bank_mark_steps: FloatArray  # (items,): the marks per score point in the bank's data

    @cached_property
    def specified_bounds(self) -> FloatArray:
        return np.where(np.isnan(self.item_bounds), self.overall_bounds, self.item_bounds)

    @cached_property
    def validated_mask(self) -> BoolArray:
        """Where a bound, and not the distribution of the codes, decides whether a code is valid."""
        return ~np.isnan(self.specified_bounds) | ~np.isnan(self.bank_bounds)


@dataclass(frozen=True, eq=False)
class ItemRanges:
    bounds: FloatArray  # (2, items): the lowest and highest code
    are_mixed: bool  # whether the items evidently have different ranges


def declare_ranges(matrix: CategoricalMatrix, options: ReadOptions) -> DeclaredRanges:
    item_bounds, bank_bounds = np.full((2, 2, len(matrix.items)), np.nan)
    overall_bounds = np.full((2, 1), np.nan)
    for bound_index, name in enumerate(BOUND_NAMES):
        if not isinstance(value := getattr(options, name), tuple):
            overall_bounds[bound_index], value = value, ()
        if not (value := (*options.stored_bounds[bound_index], *value)):
            continue
        items = InputItems(matrix, name)
        # A number without an item applies to all others, and a later entry overrides an earlier one.
        for pattern, code in sorted(map(split_item_entry, value), key=lambda entry: bool(entry[0])):
            item_bounds[bound_index, items.match_union(pattern) if pattern else slice(None)] = float(code)
    if matrix.max_marks:
        max_marks = np.array(matrix.max_marks, float)
        # A keyed item scores 0 or 1, whatever its weight.
        max_marks[[not is_blank(key) for key in matrix.answer_key or [None] * len(max_marks)]] = np.nan
        item_bounds[1] = np.where(np.isnan(item_bounds[1]) & (max_marks > 0), max_marks, item_bounds[1])
    mark_steps = np.ones(len(matrix.items))
    if options.load_bank:
        bank = options.load_bank(matrix.items)
        bank_bounds, mark_steps = bank.get_code_bounds(matrix.items), bank.get_mark_steps(matrix.items)
    declared = DeclaredRanges(item_bounds, overall_bounds, bank_bounds, mark_steps)
    if (invalid_mask := np.greater_equal(*declared.specified_bounds)).any():
        lowest, highest = declared.specified_bounds[:, invalid_mask.argmax()]
        raise RaschError(
            f"For {truncate_text(matrix.items[int(invalid_mask.argmax())])}, "
            f"lowest={lowest:g} must be less than highest={highest:g}.",
            "Correct one of them.",
        )
    return declared


def infer_item_ranges(
    matrix: CategoricalMatrix, scores: IntArray, counts: IntArray, min_code: int, options: ReadOptions
) -> ItemRanges:
    """Return the codes in use on each item's scale. A threshold group is a scale."""
    scale_indices = infer_scale_indices(scores, counts, min_code)
    are_mixed = bool(scale_indices.any())
    if options.threshold_groups:
        group_indices = match_item_groups(matrix, options.threshold_groups)
        scale_indices = np.where(group_indices == UNGROUPED, scale_indices, -1 - group_indices)
    bounds = np.empty((2, len(scale_indices)))
    for scale_index in set(scale_indices.tolist()):
        member_mask = scale_indices == scale_index
        bounds[:, member_mask] = find_nonzero_bounds(counts[:, member_mask].any(1, keepdims=True))
    return ItemRanges(bounds + min_code, are_mixed)


def apply_item_bounds(ranges: ItemRanges, item_bounds: FloatArray, observed_mask: BoolArray) -> ItemRanges:
    """Return `ranges` with the `item_bounds` that are not NaN."""
    if np.isnan(item_bounds).all():
        return ranges
    return build_exact_ranges(np.where(np.isnan(item_bounds), ranges.bounds, item_bounds), observed_mask)


def build_exact_ranges(bounds: FloatArray, observed_mask: BoolArray) -> ItemRanges:
    """Return ranges that are mixed if they differ among the items in `observed_mask`."""
    observed_bounds = bounds[:, observed_mask]
    return ItemRanges(bounds, bool((observed_bounds != observed_bounds[:, :1]).any()))


def apply_declared_bounds(ranges: ItemRanges, declared: DeclaredRanges) -> ItemRanges:
    """Return `ranges` with the overall bounds. Unused first codes belong to an item's range."""
    bounds = extend_to_overall_bounds(ranges.bounds, declared.overall_bounds)
    bounds[0, (bounds[0] > MAX_SCALE_START) & np.isnan(declared.item_bounds[0])] = bounds[0].min()
    return ItemRanges(bounds, ranges.are_mixed)


def extend_to_overall_bounds(bounds: FloatArray, overall_bounds: FloatArray) -> FloatArray:
    """Return `bounds` with `overall_bounds` applied to the items that reach the furthest at each end."""
    furthest_mask = bounds == np.array([[bounds[0].min()], [bounds[1].max()]])
    return np.where(furthest_mask & ~np.isnan(overall_bounds), overall_bounds, bounds)
