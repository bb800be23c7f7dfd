"""The options reverse, recode (of numbers) and rescore, which map each item's codes to new ones."""

from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.normalization import parse_number
from xlrasch.core.options.parsers import split_item_entry
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_groups import UNGROUPED, InputItems, match_item_groups
from xlrasch.data.item_ranges import BOUND_NAMES, DeclaredRanges, extend_to_overall_bounds
from xlrasch.data.responses import select_labels
from xlrasch.data.scale_inference import MAX_ORDINARY_SCALE_STEPS, MAX_SCALE_START


class ItemCodes(NamedTuple):
    """The code of each distinct cell value, and the items' ranges."""

    codes: FloatArray  # (values, items), NaN for a missing response or a value that the item lacks
    bounds: FloatArray  # (2, items)

    @property
    def observed_bounds(self) -> FloatArray:
        return np.array([np.fmin.reduce(self.codes), np.fmax.reduce(self.codes)])


def recode_numbers(
    numbers: FloatArray, recodes: dict[float, int | None], exempt_mask: BoolArray | bool = False
) -> FloatArray:
    recoded = numbers.copy()
    for code, score in recodes.items():
        recoded[(numbers == code) & np.logical_not(exempt_mask)] = np.nan if score is None else score
    return recoded


def recode_bounds(bounds: FloatArray, recodes: dict[float, int | None]) -> FloatArray:
    """Return the bounds of the recoded ranges. `bounds` has shape (2, items), and NaN is retained."""
    if not recodes:
        return bounds
    # A new extreme comes from a recoded code, or from the first unchanged code from either end.
    offsets = np.arange(len(recodes) + 1)[:, None]
    listed_codes = np.broadcast_to(np.array([*recodes])[:, None], (len(recodes), bounds.shape[1]))
    candidates = np.vstack([bounds[0] + offsets, bounds[1] - offsets, listed_codes])
    candidates[(candidates < bounds[0]) | (candidates > bounds[1])] = np.nan
    recoded_bounds = ItemCodes(recode_numbers(candidates, recodes), bounds).observed_bounds
    return np.where(np.isnan(bounds) | np.isnan(recoded_bounds), bounds, recoded_bounds)


def reverse_items(
    matrix: CategoricalMatrix,
    item_codes: ItemCodes,
    reversed_mask: BoolArray,
    declared: DeclaredRanges,
    options: ReadOptions,
) -> tuple[ItemCodes, list[str]]:
    """Return the codes with each item of `reversed_mask` as lowest + highest - x, and the notes."""
    _check_overall_bounds_against_groups(matrix, item_codes.bounds, reversed_mask, declared, options)
    bounds = extend_to_overall_bounds(item_codes.bounds, declared.overall_bounds)
    # The end of a long scale is often unused, so the options, or else the other items, give it.
    long_mask = np.ptp(bounds, axis=0) > MAX_ORDINARY_SCALE_STEPS
    if long_mask.any():
        widest_bounds = np.array([[bounds[0, long_mask].min()], [bounds[1, long_mask].max()]])
        is_shorter_mask = (
            reversed_mask & long_mask & (bounds[1] < widest_bounds[1]) & ~declared.validated_mask[1]
        )
        if is_shorter_mask.any():
            detail = f"it ends at {bounds[1, is_shorter_mask][0]:g}, and others at {widest_bounds[1, 0]:g}"
            raise _build_ambiguous_range_error(matrix, is_shorter_mask, "highest", detail)
        bounds = np.where(long_mask & reversed_mask, widest_bounds, bounds)
    if reversed_mask.any() and not options.changes_numeric_codes and not np.isnan(declared.bank_bounds).all():
        bank_bounds = _find_bank_scale_bounds(matrix, item_codes, reversed_mask, declared, options)
        bounds = np.where(np.isnan(bank_bounds), bounds, bank_bounds)
    bounds = np.where(np.isnan(declared.item_bounds), bounds, declared.item_bounds)
    undeclared_mask = reversed_mask & ~declared.validated_mask[0] & (bounds[0] > MAX_SCALE_START)
    if undeclared_mask.any():
        labels = select_labels(matrix.items, undeclared_mask)
        raise RaschError(
            f"reverse needs the lowest code of {format_list(labels)}, and no answer on that scale is below "
            f"{bounds[0, undeclared_mask][0]:g}.",
            "Give the scale's first code, such as lowest=0 or lowest=1.",
            items=labels,
        )
    notes = []
    for lowest, highest in dict.fromkeys(map(tuple, bounds[:, reversed_mask].T.tolist())):
        labels = select_labels(matrix.items, reversed_mask & (bounds[0] == lowest) & (bounds[1] == highest))
        notes.append(f"Reversed: {format_list(labels, 12)}, on the range {lowest:g} to {highest:g}.")
    codes = np.where(reversed_mask, bounds.sum(0) - item_codes.codes, item_codes.codes)
    return ItemCodes(codes, bounds), notes


def _check_overall_bounds_against_groups(
    matrix: CategoricalMatrix,
    bounds: FloatArray,
    reversed_mask: BoolArray,
    declared: DeclaredRanges,
    options: ReadOptions,
) -> None:
    """Raise RaschError if one bound is specified for threshold groups whose codes end differently."""
    if not options.threshold_groups:
        return
    grouped_mask = match_item_groups(matrix, options.threshold_groups) != UNGROUPED
    extended_bounds = extend_to_overall_bounds(bounds, declared.overall_bounds)
    for name, item_bounds, (overall_bound,) in zip(BOUND_NAMES, extended_bounds, declared.overall_bounds):
        if (ambiguous_mask := reversed_mask & grouped_mask & (abs(item_bounds - overall_bound) > 0)).any():
            detail = (
                f"{name}={overall_bound:g}, but its threshold group has {item_bounds[ambiguous_mask][0]:g}"
            )
            raise _build_ambiguous_range_error(matrix, ambiguous_mask, name, detail)


def _find_bank_scale_bounds(
    matrix: CategoricalMatrix,
    item_codes: ItemCodes,
    reversed_mask: BoolArray,
    declared: DeclaredRanges,
    options: ReadOptions,
) -> FloatArray:
    """Return the range on which each banked item was reversed, or NaN if the bank does not tell.

    A bank lists the categories that its sample used, so one that lacks an end may still be on the full scale.
    """
    assert options.load_bank
    bank = options.load_bank(matrix.items)
    own_bounds = declared.bank_bounds
    full_bounds = np.where(np.isnan(own_bounds), np.nan, bank.get_overall_code_bounds())
    full_bounds = np.where(np.isnan(declared.overall_bounds), full_bounds, declared.overall_bounds)
    # Equal thresholds show a shared scale, except that those of two categories are always equal.
    grouped_mask = bank.mark_grouped_items(matrix.items)
    grouped_mask &= (np.ptp(own_bounds, axis=0) > 1) | (own_bounds[0] <= MAX_SCALE_START)
    narrow_bounds = own_bounds.copy()
    narrow_bounds[0] = np.where(
        (own_bounds[0] > MAX_SCALE_START) & ~grouped_mask, full_bounds[0], own_bounds[0]
    )
    fits_full_mask, fits_narrow_mask = (
        ~((codes < own_bounds[0]) | (codes > own_bounds[1])).any(0)
        for codes in (bounds.sum(0) - item_codes.codes for bounds in (full_bounds, narrow_bounds))
    )
    missing_code_counts = np.abs(full_bounds - narrow_bounds).sum(0)
    is_narrow_mask = np.where(
        fits_full_mask == fits_narrow_mask,
        (missing_code_counts > 1) | grouped_mask,
        fits_narrow_mask,
    )
    ambiguous_mask = reversed_mask & fits_full_mask & fits_narrow_mask & ~is_narrow_mask
    for name, full, narrow, specified in zip(BOUND_NAMES, full_bounds, narrow_bounds, declared.item_bounds):
        if (mask := ambiguous_mask & (abs(full - narrow) > 0) & np.isnan(specified)).any():
            detail = (
                f"its {name} code in the bank is {narrow[mask][0]:g}, and other items have {full[mask][0]:g}"
            )
            raise _build_ambiguous_range_error(matrix, mask, name, detail)
    return np.where(is_narrow_mask, narrow_bounds, full_bounds)


def _build_ambiguous_range_error(
    matrix: CategoricalMatrix, item_mask: BoolArray, bound_name: str, detail: str
) -> RaschError:
    labels = select_labels(matrix.items, item_mask)
    return RaschError(
        f"The range for reversing {format_list(labels)} is ambiguous: {detail}.",
        f"Give each item's own, as in {bound_name}={truncate_text(labels[0])}:<code>.",
        items=labels,
    )


def rescore_items(
    matrix: CategoricalMatrix, item_codes: ItemCodes, declared: DeclaredRanges, options: ReadOptions
) -> tuple[ItemCodes, list[str], FloatArray]:
    """Return the codes with the entries of rescore applied in turn, the notes, and the ranges before them."""
    items = InputItems(matrix, "rescore")
    codes, bounds = item_codes.codes.copy(), item_codes.bounds.copy()
    input_bounds, rescored_mask = bounds.copy(), np.zeros(len(matrix.items), bool)
    notes = []
    for pattern, scores_text in map(split_item_entry, options.rescore):
        new_scores = np.array([parse_number(score) for score in scores_text.split()], float)
        item_mask = items.match_union(pattern)
        observed_bounds = ItemCodes(codes, bounds).observed_bounds
        specified_bounds = np.where(rescored_mask, np.nan, declared.specified_bounds)
        for index in np.flatnonzero(item_mask & ~np.isnan(observed_bounds[0])).tolist():
            first_code = _find_first_rescored_code(
                matrix.items[index],
                len(new_scores),
                bounds[:, index],
                observed_bounds[:, index],
                specified_bounds[:, index],
            )
            if not rescored_mask[index]:
                input_bounds[:, index] = first_code, first_code + len(new_scores) - 1
            used_mask = ~np.isnan(codes[:, index])
            codes[used_mask, index] = new_scores[(codes[used_mask, index] - first_code).astype(int)]
        rescored_mask |= item_mask
        bounds[:, item_mask] = [[np.nanmin(new_scores)], [np.nanmax(new_scores)]]
        if labels := select_labels(matrix.items, item_mask):
            notes.append(f"Rescored as {truncate_text(scores_text, 60)}: {format_list(labels, 12)}.")
    return ItemCodes(codes, bounds), notes, input_bounds


def _find_first_rescored_code(
    label: object, score_count: int, bounds: FloatArray, observed_bounds: FloatArray, specified: FloatArray
) -> float:
    """Return the code that the first of `score_count` new scores replaces."""
    candidate_bounds = (
        bounds,
        (bounds[0], observed_bounds[1]),
        np.where(np.isnan(specified), bounds, specified),
    )
    for lowest, highest in candidate_bounds:
        if (
            highest - lowest + 1 == score_count
            and lowest <= observed_bounds[0] <= observed_bounds[1] <= highest
        ):
            return float(lowest)
    short_label = truncate_text(label)
    raise RaschError(
        f"rescore has {format_count(score_count, 'score')} for {short_label}, "
        f"whose codes are {bounds[0]:g} to {bounds[1]:g}.",
        f"Give one for each code, or give its range with lowest and highest, as {short_label}:<code>.",
        items=[label],
    )
