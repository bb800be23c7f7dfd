"""Anchoring: matches the items of a bank to those of the data, and selects the parameters to fix."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.limits import MAX_SCORE_RANGE
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.bank import CONSISTENT_METHODS, Bank
from xlrasch.data.responses import MISSING, Responses, select_labels
from xlrasch.estimation.unseen_categories import replace_unseen_categories
from xlrasch.model.item_model import accumulate_thresholds
from xlrasch.model.model_selection import are_thresholds_equal, select_anchored_model
from xlrasch.model.specification import ModelSpecification

_MAX_SUBJECT_NOTES = 3


@dataclass(frozen=True, eq=False)
class Anchors:
    """The fixed item parameters. Each array has an entry for every item of the data."""

    bank: Bank
    specification: ModelSpecification  # consistent with the bank and the data
    bank_indices: IntArray  # -1 for an item that is not in the bank
    anchored_mask: BoolArray
    difficulties: FloatArray  # NaN where free
    cumulative_thresholds: FloatArray  # (categories, items); NaN where free
    drifted_mask: BoolArray  # released by the drift screening, not by the user
    consistent: Anchors | None = None  # the same anchors at their consistent estimates, if those are known

    @property
    def fixed_threshold_mask(self) -> BoolArray:
        return ~np.isnan(self.cumulative_thresholds[0])


def align_with_bank(responses: Responses, bank: Bank) -> tuple[Responses, IntArray, FloatArray]:
    """Return (responses, bank_indices, cumulative_thresholds).

    The score range of the responses is extended to cover the bank's. An item that is not in the bank has
    index -1, and unknown thresholds are NaN.
    """
    bank_indices = _find_bank_indices(responses, bank)
    matched_mask = bank_indices >= 0
    thresholds = bank.thresholds[:, bank_indices]
    known_threshold_mask = matched_mask & ((~np.isnan(thresholds)).sum(0) > 1)
    if known_threshold_mask.any():
        min_code = responses.min_code if bank.min_code is None else bank.min_code
        bank_bounds = replace(bank, min_code=min_code).get_code_bounds(responses.items)
        bounds = np.vstack([responses.item_ranges, bank_bounds])
        item_ranges = np.array([np.nanmin(bounds, 0), np.nanmax(bounds, 0)], int)
        responses = replace(responses, item_ranges=item_ranges)
        responses = extend_score_range(responses, min_code, min_code + len(thresholds) - 1)
        cumulative_thresholds = np.full(responses.category_counts.shape, np.inf)
        offset = min_code - responses.min_code
        cumulative_thresholds[offset : offset + len(thresholds)] = accumulate_thresholds(thresholds)
        cumulative_thresholds[:, ~known_threshold_mask] = np.nan
    else:
        # Without thresholds, only 0/1 data has a known score range.
        is_binary = responses.min_code + responses.max_score <= 1
        min_code, max_code = (0, 1) if is_binary else (responses.min_code, responses.min_code)
        responses = extend_score_range(responses, min_code, max_code)
        if is_binary and responses.max_score == 1:
            responses = replace(responses, item_ranges=np.tile([[0], [1]], len(responses.items)))
        cumulative_thresholds = np.full(responses.category_counts.shape, np.nan)
    if responses.max_score == 1:
        cumulative_thresholds[:, matched_mask & ~known_threshold_mask] = 0
    return responses, bank_indices, cumulative_thresholds


def _find_bank_indices(responses: Responses, bank: Bank) -> IntArray:
    bank_indices = bank.find_indices(responses.items)
    if (bank_indices < 0).all():
        raise RaschError(
            f"No anchor matches an item: the anchors are {format_list(bank.labels)}, and the items are "
            f"{format_list(responses.items)}.",
            "Use the same labels for the common items.",
            items=bank.labels,
        )
    if (duplicate_mask := np.bincount(bank_indices[bank_indices >= 0]) > 1).any():
        label = bank.labels[int(duplicate_mask.argmax())]
        raise RaschError(
            f'Several items match the anchor "{truncate_text(label)}".', "Make the item labels unique."
        )
    return bank_indices


def extend_score_range(responses: Responses, min_code: int, max_code: int) -> Responses:
    """Return `responses` with empty categories added to cover `min_code` to `max_code`."""
    data_max_code = responses.min_code + responses.max_score
    lower_padding = max(responses.min_code - min_code, 0)
    upper_padding = max(max_code - data_max_code, 0)
    if lower_padding + responses.max_score + upper_padding > MAX_SCORE_RANGE:
        raise RaschError(
            f"The bank's codes, {min_code} to {max_code}, and the data's, {responses.min_code} to "
            f"{data_max_code}, span more than {MAX_SCORE_RANGE} score points.",
            "Recode the data to the bank's codes.",
        )
    scores = responses.scores
    if lower_padding:
        scores = np.where(scores == MISSING, MISSING, scores + lower_padding)
    category_counts = np.pad(responses.category_counts, ((lower_padding, upper_padding), (0, 0)))
    return replace(
        responses, scores=scores, category_counts=category_counts, min_code=responses.min_code - lower_padding
    )


def build_anchors(
    responses: Responses,
    bank: Bank,
    options: EstimationOptions,
    released_mask: BoolArray,
    drifted_mask: BoolArray,
) -> tuple[Responses, Anchors]:
    """Return `responses` on the bank's codes, and the parameters to fix. Both masks mark free items."""
    if options.method not in ("ucon", *CONSISTENT_METHODS):
        action = "Rebuild the bank with" if bank.method else "Use"
        raise RaschError(
            f"method={options.method} cannot fix anchors.", f"{action} method=ucon, cmle or mml."
        )
    responses, bank_indices, _ = align_with_bank(responses, bank)
    if released_mask.any() and not (released_mask & (bank_indices >= 0)).any():
        raise RaschError("release names no anchor.", "List items that the anchors contain, or omit release.")
    released_mask = released_mask & (bank_indices >= 0)
    anchored_mask = (bank_indices >= 0) & ~released_mask & ~drifted_mask & responses.category_counts.any(0)
    if not anchored_mask.any():
        raise RaschError(
            "No anchor is left: each is listed in release or has no responses.",
            "Remove an item that has responses from release.",
        )
    anchors = _fix_parameters(responses, bank, options, anchored_mask, drifted_mask)
    if options.method in CONSISTENT_METHODS:
        anchors = replace(anchors, consistent=anchors)
    elif bank.corrected is not None:
        corrected_mask = anchored_mask & np.isfinite(bank.corrected.difficulties[bank_indices])
        if 2 * corrected_mask.sum() >= anchored_mask.sum():
            with suppress(RaschError):  # items from different calibrations may not share corrected thresholds
                consistent = _fix_parameters(responses, bank.corrected, options, corrected_mask, drifted_mask)
                anchors = replace(anchors, consistent=consistent)
    responses, subject_notes = replace_unseen_categories(responses, anchors.cumulative_thresholds)
    notes = [*responses.notes, *_describe_anchors(responses, anchors, released_mask)]
    for subject_index, note in list(subject_notes.items())[:_MAX_SUBJECT_NOTES]:
        notes.append(f"Subject {truncate_text(responses.subjects[subject_index])}: {note}")
    if len(subject_notes) > _MAX_SUBJECT_NOTES:
        notes.append(f"In all, {len(subject_notes):,} subjects used a category that the bank lacks.")
    return replace(responses, notes=tuple(notes)), anchors


def _fix_parameters(
    responses: Responses,
    bank: Bank,
    options: EstimationOptions,
    anchored_mask: BoolArray,
    drifted_mask: BoolArray,
) -> Anchors:
    _, bank_indices, cumulative_thresholds = align_with_bank(responses, bank)
    difficulties = np.where(anchored_mask, bank.difficulties[bank_indices], np.nan)
    cumulative_thresholds[:, ~anchored_mask] = np.nan
    fixed_indices = np.flatnonzero(~np.isnan(cumulative_thresholds[0]))
    # Center each item's thresholds, and add their mean to its difficulty.
    min_categories, max_categories = find_nonzero_bounds(np.isfinite(cumulative_thresholds[:, fixed_indices]))
    threshold_means = cumulative_thresholds[max_categories, fixed_indices] / (max_categories - min_categories)
    difficulties[fixed_indices] += threshold_means
    categories = np.arange(len(cumulative_thresholds))[:, None]
    cumulative_thresholds[:, fixed_indices] -= (categories - min_categories) * threshold_means

    specification = select_anchored_model(responses, options, bank, cumulative_thresholds[:, fixed_indices])
    for member_mask in specification.assign_threshold_groups(responses.items).iter_member_masks():
        fixed_thresholds = cumulative_thresholds[:, member_mask & ~np.isnan(cumulative_thresholds[0])]
        if not are_thresholds_equal(fixed_thresholds):
            labels = select_labels(responses.items, member_mask & anchored_mask)
            remedy_suffix = " and omit threshold_groups" if options.threshold_groups else ""
            raise RaschError(
                f"The anchors' thresholds differ among {format_list(labels)}, which share one scale.",
                f"Use model=partial_credit{remedy_suffix}.",
                items=labels,
            )
        if fixed_thresholds.size:
            cumulative_thresholds[:, member_mask] = fixed_thresholds[:, :1]
    return Anchors(
        bank, specification, bank_indices, anchored_mask, difficulties, cumulative_thresholds, drifted_mask
    )


def _describe_anchors(responses: Responses, anchors: Anchors, released_mask: BoolArray) -> list[str]:
    anchored_labels = select_labels(responses.items, anchors.anchored_mask)
    notes = [f"Anchored: {format_count(len(anchored_labels), 'item')}, {format_list(anchored_labels)}."]
    if released_labels := select_labels(responses.items, released_mask):
        notes.append(f"Released and re-estimated: {format_list(released_labels, 12)}.")
    if drifted_labels := select_labels(responses.items, anchors.drifted_mask):
        notes.append(
            f"Drifted, so released: {format_list(drifted_labels, 12)}. release=none holds every anchor."
        )
    unmatched_mask = ~np.isin(np.arange(len(anchors.bank.labels)), anchors.bank_indices)
    if unmatched_mask.any():
        unmatched_labels = select_labels(anchors.bank.labels, unmatched_mask)
        notes.append(f"Anchors that match no item: {format_list(unmatched_labels, 8)}.")
    return notes
