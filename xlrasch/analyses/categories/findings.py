"""Findings on disordered thresholds, and on the rating scale model against the partial credit model."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from xlrasch.analyses.categories.thresholds import DisorderedThreshold, iter_disordered_thresholds
from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.fixes import format_rescore_fix
from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.core.arrays import BoolArray
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import Responses
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import MAX_USEFUL_CATEGORIES
from xlrasch.inference.common_scale import (
    CommonScaleTest,
    are_shared_thresholds_rejected,
    compare_items_with_partial_credit,
    compare_with_partial_credit,
)

_DISORDERED_THRESHOLD_CRITICAL_Z = 2.5
# A longer scale needs this median count per category (Linacre, 2002).
_MAX_SPARSE_CATEGORIES = 11
_MIN_CATEGORY_COUNT = 10
_SUGGESTED_CATEGORY_COUNT = 5
_COMMON_SCALE_SIGNIFICANCE_LEVEL = 0.01
# A smaller reduction in deviance per response changes the measures negligibly.
_MIN_DEVIANCE_REDUCTION_PER_RESPONSE = 0.01


def find_threshold_issues(calibration: Calibration) -> Iterator[Finding]:
    responses, scale = calibration.responses, calibration.scale
    if responses.max_score < 2:
        return
    fine_scale_labels = []
    testlet_mask = responses.testlet_mask
    for scale_label, item_mask in _iter_overly_fine_scales(calibration):
        fine_scale_labels.append(scale_label)
        if not testlet_mask[calibration.included_item_mask][item_mask].any():
            yield _build_category_count_finding(calibration, scale_label, item_mask)
    if len(fine_scale_labels) == len(calibration.sample.scale_labels):
        return
    nonsignificant_categories = []
    for threshold in sorted(iter_disordered_thresholds(calibration), key=lambda each: -each.z):
        # Dependence draws a testlet's thresholds together, so their order means nothing.
        if threshold.scale_label in fine_scale_labels or testlet_mask[threshold.item_mask].any():
            continue
        category_name = f"score {threshold.category + responses.min_code}"
        if threshold.scale_label is not None:
            category_name += f" of {truncate_text(threshold.scale_label)}"
        if threshold.z < _DISORDERED_THRESHOLD_CRITICAL_Z:
            nonsignificant_categories.append(category_name)
            continue
        yield Finding(
            "check",
            "disordered_thresholds",
            threshold.scale_label,
            f"At no level is {category_name} the likeliest answer: its thresholds are out of order by "
            f"{scale.transform_distance(threshold.magnitude):.1f} {scale.unit_label}.",
            "See whether people can tell it from its neighbours. If not, merge it with one and refit.",
            _format_merge_fix(responses, threshold),
        )
    if nonsignificant_categories:
        yield Finding(
            "note",
            "disordered_thresholds",
            None,
            f"Thresholds are slightly out of order at {format_list(nonsignificant_categories)}, "
            "but chance could explain it.",
            "Change nothing unless it recurs in another sample.",
        )


def _format_merge_fix(responses: Responses, threshold: DisorderedThreshold) -> str:
    """Merge the category with its less used neighbour."""
    ranges = np.unique(responses.item_ranges[:, threshold.item_mask], axis=1)
    if ranges.shape[1] > 1:
        return ""
    counts = responses.category_counts[:, threshold.item_mask].sum(1)
    upper_category = threshold.category + int(counts[threshold.category + 1] < counts[threshold.category - 1])
    codes = np.arange(ranges[0, 0], ranges[1, 0] + 1)
    scores = codes - (codes >= upper_category + responses.min_code)
    return format_rescore_fix(responses, threshold.item_mask, scores.tolist())


def _iter_overly_fine_scales(calibration: Calibration) -> Iterator[tuple[Any, BoolArray]]:
    """Yield the label and the mask of the included items of each scale that has too many categories."""
    sample = calibration.sample
    threshold_groups = sample.item_model.threshold_groups
    scale_counts = threshold_groups.sum_by_scale(sample.category_counts)
    labels = [None] if sample.specification.has_common_thresholds else sample.scale_labels
    for scale_index, (label, counts) in enumerate(zip(labels, scale_counts.T)):
        used_indices = np.flatnonzero(counts)
        counts = counts[used_indices[0] : used_indices[-1] + 1] if len(used_indices) else counts[:0]
        if len(counts) > MAX_USEFUL_CATEGORIES or (
            len(counts) > _MAX_SPARSE_CATEGORIES and np.median(counts) < _MIN_CATEGORY_COUNT
        ):
            yield label, threshold_groups.scale_indices == scale_index


def _build_category_count_finding(
    calibration: Calibration, scale_label: Any, item_mask: BoolArray
) -> Finding:
    responses = calibration.responses
    item_ranges = responses.item_ranges[:, calibration.included_item_mask][:, item_mask]
    lowest, highest = int(item_ranges.min()), int(item_ranges.max())
    fix = ""
    remedy = "Merge them into about five wider categories, in the data or with the option rescore."
    if not (responses.has_mixed_ranges or responses.is_ranked or responses.scoring_options.recode):
        bands = np.array_split(np.arange(lowest, highest + 1), _SUGGESTED_CATEGORY_COUNT)
        entries = ",".join(f"{band[0]}..{band[-1]}:{score}" for score, band in enumerate(bands))
        fix = f"recode={entries}"
        remedy = f"Merge them into wider categories, as with {fix}"
    subject = "The scale" if scale_label is None else truncate_text(scale_label, 60)
    return Finding(
        "check",
        "too_many_categories",
        scale_label,
        f"{subject} runs from {lowest} to {highest}: too many categories to estimate a threshold for each, "
        "so the thresholds are mostly noise.",
        remedy,
        fix,
    )


def find_model_selection_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    if not are_shared_thresholds_rejected(calibration):
        return
    test = compare_with_partial_credit(calibration)
    response_counts = calibration.sample.included_category_counts.sum(0)
    if not _is_substantial(test, int(response_counts.sum())):
        return
    # Own thresholds absorb part of an item's misfit, so the other items must differ too.
    item_fit = compute_conditional_item_fit(calibration, options.seed)
    item_mask = np.ones(len(response_counts), bool)
    item_mask[item_fit.item_indices] = ~item_fit.underfit_mask
    with suppress(RaschError):
        if not item_mask.all() and not _is_substantial(
            compare_items_with_partial_credit(calibration, item_mask), int(response_counts[item_mask].sum())
        ):
            return
    subject, remedy = "The items", "Fit again with model=partial_credit"
    if not calibration.specification.is_rating_scale:
        subject = "Items of one threshold group"
        remedy = "Correct threshold_groups, or replace it by model=partial_credit"
    yield Finding(
        "check",
        "scale_differs",
        None,
        f"{subject} use the answer scale differently (likelihood ratio {test.statistic:.1f}, df {test.df}).",
        f"{remedy}, which gives each item its own thresholds. The other findings allow for this.",
        "" if calibration.options.threshold_groups else "model=partial_credit",
        is_cause=True,
    )


def _is_substantial(test: CommonScaleTest, response_count: int) -> bool:
    min_reduction = _MIN_DEVIANCE_REDUCTION_PER_RESPONSE * response_count
    return test.p < _COMMON_SCALE_SIGNIFICANCE_LEVEL and test.statistic - test.df > min_reduction
