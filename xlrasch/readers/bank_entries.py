"""Parsed anchor entries, and their assembly into a Bank."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.limits import MAX_SCORE_RANGE
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.data.bank import Bank

_MAX_ABS_DIFFICULTY = 50  # logits
_MAX_ABS_THRESHOLD = 30  # beyond it, the information about a subject between two thresholds is rounding error


@dataclass(frozen=True)
class AnchorEntry:
    label: Any
    measure: float
    standard_error: float = math.nan
    thresholds: dict[int, float] = field(default_factory=dict)  # by code; 0 for the item's lowest code
    mark_step: float = 1


def parse_anchor_number(cell: Any, label: Any, location: str, is_integer: bool = False) -> float:
    number = None if isinstance(cell, bool) else parse_number(cell)
    if number is None or not abs(number) < 1e15 or (is_integer and not number.is_integer()):
        cell_text = truncate_text("" if cell is None else cell)
        raise RaschError(
            f'Anchor {truncate_text(label)} has "{cell_text}" in {location}.',
            f"Enter {'an integer' if is_integer else 'a number'}, or remove the item.",
            items=[label],
        )
    return number


def assemble_bank(
    entries: list[AnchorEntry],
    origin: float,
    unit: float,
    *,
    has_data_codes: bool,
    model: str | None = None,
    method: str | None = None,
) -> Bank:
    """Convert `entries` to a Bank in logits.

    `has_data_codes` means that the thresholds are keyed by the data's codes rather than by 0-based scores.
    """
    if not entries:
        raise RaschError(
            "The anchors list no item.", "Set anchors to a Bank sheet, or to labels and measures."
        )
    labels = [entry.label for entry in entries]
    label_counts = Counter(map(normalize_label, labels))
    duplicates_by_key = {
        normalize_label(label): label for label in labels if label_counts[normalize_label(label)] > 1
    }
    if duplicates := list(duplicates_by_key.values()):
        raise RaschError(
            f"The anchors list {format_list(duplicates)} more than once.",
            "Keep one row for each item.",
            items=duplicates,
        )
    codes = {code for entry in entries for code in entry.thresholds}
    min_code, max_code = min(codes, default=0), max(codes, default=1)
    if max_code - min_code > MAX_SCORE_RANGE:
        raise RaschError(
            f"The anchors' codes range from {min_code} to {max_code}; "
            f"the maximum difference is {MAX_SCORE_RANGE}.",
            "Correct the outlying code.",
        )
    difficulties = (np.array([entry.measure for entry in entries]) - origin) / unit
    thresholds = np.full((max_code - min_code + 1, len(entries)), np.nan)
    for item_index, entry in enumerate(entries):
        if len(entry.thresholds) > 1:
            item_codes = np.array(sorted(entry.thresholds))
            item_thresholds = np.array([entry.thresholds[code] for code in item_codes.tolist()]) / unit
            # Center the thresholds. Adding their mean to the difficulty preserves all probabilities.
            mean_threshold = item_thresholds.sum() / (item_codes[-1] - item_codes[0])
            thresholds[item_codes - min_code, item_index] = item_thresholds - mean_threshold * np.diff(
                item_codes, prepend=item_codes[0]
            )
            difficulties[item_index] += mean_threshold
    max_thresholds = np.abs(np.nan_to_num(thresholds)).max(0)
    out_of_range_mask = (np.abs(difficulties) > _MAX_ABS_DIFFICULTY) | (max_thresholds > _MAX_ABS_THRESHOLD)
    if out_of_range_mask.any():
        item_index = int(out_of_range_mask.argmax())
        location = f"is at {difficulties[item_index]:,.0f}"
        if abs(difficulties[item_index]) <= _MAX_ABS_DIFFICULTY:
            location = f"has a threshold at a distance of {max_thresholds[item_index]:,.0f}"
        raise RaschError(
            f"Anchor {truncate_text(labels[item_index])} {location} logits.",
            "Correct it, or set origin and unit to those of the anchors' scale.",
            items=[labels[item_index]],
        )
    standard_errors = np.array([entry.standard_error for entry in entries]) / unit
    data_min_code = min_code if has_data_codes and codes else None
    mark_steps = np.array([entry.mark_step for entry in entries], float)
    if not (mark_steps > 1e-6).all():
        raise RaschError(
            "The bank has a marks_per_score that is not positive.", "Enter the marks per score point."
        )
    return Bank(
        labels,
        difficulties,
        standard_errors,
        thresholds,
        data_min_code,
        model,
        method,
        origin,
        unit,
        mark_steps,
    )
