"""An item bank: item parameters from an earlier calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.normalization import normalize_label

CONSISTENT_METHODS = ("cmle", "mml")


class Cohort(NamedTuple):
    """The normal distribution of ability in a bank's sample, on the scale of its consistent estimates."""

    mean: float
    se: float
    sd: float


@dataclass(frozen=True, eq=False)
class Bank:
    """Item parameters in logits, whatever the stored scale. Metadata that the source omits is None."""

    labels: list[Any]
    difficulties: FloatArray
    standard_errors: FloatArray  # NaN where unknown
    # (categories, items), starting at `min_code` and relative to the item's difficulty. 0 for an item's first
    # category and NaN for a category that it lacks. All NaN for an item with unknown thresholds.
    thresholds: FloatArray
    min_code: int | None = None
    model: str | None = None
    method: str | None = None
    origin: float = 0.0  # origin and unit of the stored scale
    unit: float = 1.0
    mark_steps: FloatArray | None = None  # each item's marks per score point; None if all are 1
    format_version: int | None = None  # None unless the source is a Bank table
    group_indices: IntArray | None = None  # each item's threshold group, or -1
    corrected: Bank | None = None  # the same items' consistent estimates, with NaN where there are none
    cohort: Cohort | None = None
    scoring: Sequence[str] = ()  # each item's option text; see stored_scoring

    @property
    def has_consistent_method(self) -> bool:
        return self.method in CONSISTENT_METHODS

    def find_indices(self, labels: Sequence[Any]) -> IntArray:
        """Return the index of each of `labels` in the bank, or -1."""
        index_by_label = {normalize_label(label): index for index, label in enumerate(self.labels)}
        return np.array([index_by_label.get(normalize_label(label), -1) for label in labels])

    def get_code_bounds(self, labels: Sequence[Any]) -> FloatArray:
        """Return the lowest and highest code of each of `labels`, as (2, labels), with NaN if unknown."""
        category_mask = ~np.isnan(self.thresholds)
        min_code = np.nan if self.min_code is None else self.min_code
        bounds = np.where(
            category_mask.sum(0) > 1, np.add(find_nonzero_bounds(category_mask), min_code), np.nan
        )
        return np.hstack([bounds, np.full((2, 1), np.nan)], dtype=float)[:, self.find_indices(labels)]

    def get_mark_steps(self, labels: Sequence[Any]) -> FloatArray:
        steps = np.ones(len(self.labels)) if self.mark_steps is None else self.mark_steps
        return np.append(steps, 1.0)[self.find_indices(labels)]

    def get_overall_code_bounds(self) -> FloatArray:
        """Return the lowest and highest code of any item, as (2, 1)."""
        return np.array([[0.0], [len(self.thresholds) - 1]]) + (self.min_code or 0)

    def mark_grouped_items(self, labels: Sequence[Any]) -> BoolArray:
        """Return which of `labels` share thresholds with another item. Format 1 stores no groups."""
        keys = [column.tobytes() for column in np.nan_to_num(self.thresholds, nan=np.inf).round(6).T + 0.0]
        counts = Counter(keys)
        return np.array([*(counts[key] > 1 for key in keys), False])[self.find_indices(labels)]
