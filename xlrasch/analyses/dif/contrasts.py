"""Differential item functioning (DIF): Wald tests of CML difficulties, and Mantel-Haenszel tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from xlrasch.analyses.dif.shape_tests import compare_slopes, compare_thresholds, estimate_item_shapes
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.data.responses import MISSING
from xlrasch.data.score_strata import compute_pattern_indices
from xlrasch.data.subject_attributes import GroupAssignment, assign_groups, list_factors
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.p_values import (
    CRITICAL_Z_95,
    SIGNIFICANCE_LEVEL,
    apply_bonferroni_correction,
    compute_critical_z,
    compute_two_sided_p_value,
)
from xlrasch.inference.subgroup_fits import fit_subgroup

# The lower bounds of the ETS classes B and C.
MODERATE_DIF_LOGITS = 0.43
LARGE_DIF_LOGITS = 0.64
_MIN_SLOPE_DIFFERENCE = 0.3
# The three kinds of finding share a familywise level of 0.05.
UNIFORM_DIF_LEVEL = 0.035
_NONUNIFORM_LEVEL = 0.01
_THRESHOLD_LEVEL = 0.005
SMALL_GROUP_REMEDY = "Merge small groups, or add subjects."


@dataclass(frozen=True, eq=False)
class DifContrast:
    """Focal minus reference difficulty for each item, in logits. Positive is harder for the focal group."""

    factor: str
    focal_label: Any
    reference_label: Any
    contrast: FloatArray
    standard_errors: FloatArray
    p: FloatArray
    anchor_mask: BoolArray
    focal_mask: BoolArray  # (subjects,), as is reference_mask
    reference_mask: BoolArray
    notes: list[str | None]
    slope_differences: FloatArray
    nonuniform_p: FloatArray
    threshold_differences: FloatArray
    threshold_p: FloatArray
    test_count: int  # of each kind, over all items, groups and factors

    @property
    def corrected_p(self) -> FloatArray:
        return apply_bonferroni_correction(self.p, self.test_count)

    @property
    def nonuniform_mask(self) -> BoolArray:
        significant_mask = self.nonuniform_p * self.test_count < _NONUNIFORM_LEVEL
        return significant_mask & (abs(self.slope_differences) >= _MIN_SLOPE_DIFFERENCE)

    @property
    def threshold_mask(self) -> BoolArray:
        significant_mask = self.threshold_p * self.test_count < _THRESHOLD_LEVEL
        return significant_mask & (self.threshold_differences >= MODERATE_DIF_LOGITS)

    @property
    def any_dif_mask(self) -> BoolArray:
        return self.flagged_mask | self.nonuniform_mask | self.threshold_mask

    @property
    def confidence_interval(self) -> tuple[FloatArray, FloatArray]:
        half_width = CRITICAL_Z_95 * self.standard_errors
        return self.contrast - half_width, self.contrast + half_width

    @property
    def flagged_mask(self) -> BoolArray:
        return (self.corrected_p < UNIFORM_DIF_LEVEL) & (abs(self.contrast) >= MODERATE_DIF_LOGITS)

    @property
    def ets_classes(self) -> list[str | None]:
        """The ETS class of each item (A negligible, B moderate, C large), or None if it has a note."""
        from scipy.special import ndtr

        magnitudes = abs(self.contrast)
        moderate_mask = (magnitudes >= MODERATE_DIF_LOGITS) & (self.p < SIGNIFICANCE_LEVEL)
        one_sided_p = ndtr((MODERATE_DIF_LOGITS - magnitudes) / self.standard_errors)
        large_mask = moderate_mask & (magnitudes >= LARGE_DIF_LOGITS) & (one_sided_p < SIGNIFICANCE_LEVEL)
        class_indices = 1 * moderate_mask + large_mask
        return [None if note else "ABC"[index] for note, index in zip(self.notes, class_indices)]


@cache_per_calibration
def compute_dif_contrasts(
    calibration: Calibration, groups: ColumnSpecification | None, occasion: ColumnSpecification | None = None
) -> list[DifContrast]:
    """Return a contrast for each focal group of each factor. A factor's reference is its largest group.

    A group that cannot be compared has no anchors and a note on every item. Raises RaschError if that
    holds for all groups.
    """
    responses = calibration.responses
    if not (factors := list_factors(responses, groups, occasion)):
        raise RaschError("No groups are given.", "Set groups=<heading>, or pass the column's cells.")
    assignments = {name: assign_groups(responses, column) for name, column in factors}
    contrast_count = sum(len(assignment.labels) - 1 for assignment in assignments.values())
    contrasts = [
        contrast
        for name, assignment in assignments.items()
        for contrast in _iter_factor_contrasts(calibration, name, assignment, contrast_count)
    ]
    if not any(comparison.anchor_mask.any() for comparison in contrasts):
        raise RaschError(str(contrasts[0].notes[0]), SMALL_GROUP_REMEDY)
    return contrasts


def _iter_factor_contrasts(
    calibration: Calibration, factor: str, assignment: GroupAssignment, contrast_count: int
) -> Iterator[DifContrast]:
    group_masks = [assignment.group_indices == index for index in range(len(assignment.labels))]
    # A small reference group would inflate the standard errors of every contrast.
    reference_index = int(np.argmax([mask.sum() for mask in group_masks]))
    reference_label, reference_mask = assignment.labels[reference_index], group_masks[reference_index]
    reference_fit = fit_subgroup(calibration, reference_mask)
    reference_shapes = estimate_item_shapes(reference_fit)
    item_count, origins = len(reference_fit.included_item_mask), calibration.responses.origins
    for group_index, (focal_label, focal_mask) in enumerate(zip(assignment.labels, group_masks)):
        if group_index == reference_index:
            continue
        focal_fit = fit_subgroup(calibration, focal_mask)
        comparable_mask = focal_fit.included_item_mask & reference_fit.included_item_mask
        test_count = int(comparable_mask.sum()) * contrast_count
        notes: list[str | None] = [None] * item_count
        if focal_mask.sum() > 1 and comparable_mask.sum() > 1:
            differences = focal_fit.difficulties - reference_fit.difficulties
            covariance = focal_fit.covariance + reference_fit.covariance
            contrast, standard_errors, anchor_mask = _purify_anchor_set(
                differences, covariance, comparable_mask, test_count
            )
            for item_index in np.flatnonzero(~comparable_mask).tolist():
                label = truncate_text(
                    focal_label if reference_fit.included_item_mask[item_index] else reference_label
                )
                notes[item_index] = f'Group "{label}" never varies on it, or too little to place it.'
                if origins and (split_group := origins.split_groups[item_index]):
                    notes[item_index] = f"It is split by {truncate_text(split_group.factor)}."
        else:
            contrast = standard_errors = np.full(item_count, np.nan)
            anchor_mask = np.zeros(item_count, bool)
            label = truncate_text(focal_label if reference_fit.included_item_mask.any() else reference_label)
            cause = "only one subject" if focal_mask.sum() == 1 else "too few varied answers on shared items"
            notes = [f'Group "{label}" has {cause}.'] * item_count
        focal_shapes = estimate_item_shapes(focal_fit)
        slope_differences, slope_z = compare_slopes(focal_shapes, reference_shapes)
        yield DifContrast(
            factor,
            focal_label,
            reference_label,
            contrast,
            standard_errors,
            compute_two_sided_p_value(contrast / standard_errors),
            anchor_mask,
            focal_mask,
            reference_mask,
            notes,
            slope_differences,
            compute_two_sided_p_value(slope_z),
            *compare_thresholds(focal_shapes, reference_shapes),
            test_count,
        )


def _purify_anchor_set(
    differences: FloatArray, covariance: FloatArray, comparable_mask: BoolArray, test_count: int
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return the contrasts, their standard errors and the anchor mask after iterative anchor purification.

    A contrast is an item's difficulty difference minus the precision-weighted mean over the other anchors.
    The anchor with the largest significant |z| is removed, as long as a majority remains.
    """
    anchor_mask = comparable_mask.copy()
    variances = np.where(comparable_mask, covariance.diagonal(), np.nan)
    while True:
        weights = np.where(anchor_mask, 1 / variances, 0)
        weights /= weights.sum()
        anchor_covariances = covariance @ weights
        # Dividing by 1 - weight excludes each item from its own anchor set.
        contrast = np.where(comparable_mask, differences - weights @ differences, np.nan) / (1 - weights)
        standard_errors = np.sqrt(variances - 2 * anchor_covariances + weights @ anchor_covariances) / (
            1 - weights
        )
        z = np.where(anchor_mask, abs(contrast) / standard_errors, 0)
        is_minimal_majority = anchor_mask.sum() <= comparable_mask.sum() // 2 + 1
        if z.max() <= compute_critical_z(test_count) or is_minimal_majority:
            return contrast, standard_errors, anchor_mask
        anchor_mask[z.argmax()] = False


def compute_mantel_statistics(
    scores: IntArray, focal_mask: BoolArray, stratum_keys: IntArray
) -> tuple[float, float]:
    """Return the chi-square of Mantel (1963), without continuity correction, and the common odds ratio.

    The odds ratio (Mantel and Haenszel, 1959) is NaN unless `scores` is dichotomous.
    """
    stratum_indices = np.unique(stratum_keys, return_inverse=True)[1]
    values = scores.astype(float)
    counts = np.bincount(stratum_indices, np.ones(len(values)))
    focal_counts = np.bincount(stratum_indices, 1.0 * focal_mask)
    sums = np.bincount(stratum_indices, values)
    square_sums = np.bincount(stratum_indices, values * values)
    focal_sums = np.bincount(stratum_indices, values * focal_mask)
    reference_counts = counts - focal_counts
    reference_sums = sums - focal_sums
    variance_numerators = focal_counts * reference_counts * (counts * square_sums - sums**2)
    variance = (variance_numerators / (counts * counts * np.maximum(counts - 1, 1))).sum()
    if not variance > 0:
        return np.nan, np.nan
    odds_numerator = (reference_sums * (focal_counts - focal_sums) / counts).sum()
    odds_denominator = (focal_sums * (reference_counts - reference_sums) / counts).sum()
    odds_ratio = odds_numerator / odds_denominator if values.max() == 1 and odds_denominator > 0 else np.nan
    return float((focal_sums - focal_counts * sums / counts).sum() ** 2 / variance), float(odds_ratio)


def run_mantel_tests(calibration: Calibration, comparison: DifContrast) -> FloatArray:
    """Return the chi-squares and odds ratios, shape (2, items).

    Subjects are matched on their missing-data pattern and on their raw score over the anchors, the
    untested items and the studied item. That is invalid if item selection depended on the responses.
    """
    if calibration.responses.item_selection_evidence:
        return np.full((2, len(comparison.contrast)), np.nan)
    subject_mask = comparison.focal_mask | comparison.reference_mask
    scores = calibration.responses.scores[subject_mask]
    focal_mask = comparison.focal_mask[subject_mask]
    # An item that only one group took, such as a split one, would leave no stratum with both groups.
    shared_mask = (scores[focal_mask] != MISSING).any(0) & (scores[~focal_mask] != MISSING).any(0)
    pattern_indices = compute_pattern_indices((scores != MISSING) & shared_mask)
    matching_mask = shared_mask & (comparison.anchor_mask | np.isnan(comparison.contrast))
    base_keys = pattern_indices * (scores.shape[1] * calibration.responses.max_score + 1)
    base_keys = base_keys + np.maximum(scores[:, matching_mask], 0).sum(1, dtype=np.int64)
    results = []
    for item_scores, is_matching_item in zip(scores.T, matching_mask):
        observed_mask = item_scores != MISSING
        stratum_keys = base_keys if is_matching_item else base_keys + item_scores
        results.append(
            compute_mantel_statistics(
                item_scores[observed_mask], focal_mask[observed_mask], stratum_keys[observed_mask]
            )
        )
    return np.array(results).T
