"""Exclusion of extreme (zero and perfect) scores, and validation of the remaining sample."""

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray, compute_masked_sums, count_codes, find_nonzero_bounds
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.data.responses import Responses, select_labels
from xlrasch.data.score_strata import ScoreStrata, stratify_subjects
from xlrasch.estimation.anchoring import Anchors
from xlrasch.estimation.sample import EstimationSample, Status
from xlrasch.model.specification import ModelSpecification
from xlrasch.model.threshold_groups import ThresholdGroups


def screen_responses(
    responses: Responses,
    specification: ModelSpecification,
    method: str = "ucon",
    anchors: Anchors | None = None,
    strata: ScoreStrata | None = None,
) -> EstimationSample:
    """Exclude extreme subjects and items repeatedly until none remains.

    The method mml keeps extreme subjects, and penalized keeps all.
    """
    threshold_groups = specification.assign_threshold_groups(responses.items)
    strata = strata or stratify_subjects(responses)
    raw_scores = strata.raw_scores
    max_score = responses.max_score
    included_counts = responses.category_counts.copy()
    stratum_status = np.where(strata.response_counts > 0, Status.ESTIMATED, Status.NO_ANSWERS)
    item_status = np.where(included_counts.any(0), Status.ESTIMATED, Status.NO_ANSWERS)
    item_bounds = np.tile([0, max_score], (included_counts.shape[1], 1))
    min_scores = np.zeros(len(raw_scores))
    max_scores = strata.response_counts * float(max_score)
    while method != "penalized":
        perfect_mask = raw_scores >= max_scores
        extreme_mask = (stratum_status == Status.ESTIMATED) & ((raw_scores <= min_scores) | perfect_mask)
        if method == "mml":
            extreme_mask &= min_scores == max_scores
        # A stratum with only one possible score is classified by the midpoint of the full score range.
        above_midpoint_mask = 2 * raw_scores > strata.response_counts * max_score
        maximum_mask = np.where(min_scores == max_scores, above_midpoint_mask, perfect_mask)
        stratum_status[extreme_mask] = np.where(maximum_mask[extreme_mask], Status.MAXIMUM, Status.MINIMUM)
        included_counts -= count_codes(responses.scores[extreme_mask[strata.stratum_indices]], max_score + 1)
        previous_bounds = item_bounds
        item_bounds = _exclude_extreme_items(
            included_counts, responses.category_counts, item_status, threshold_groups, anchors
        )
        if (item_bounds == previous_bounds).all():
            break
        min_scores, max_scores = compute_masked_sums(strata.observed_mask, item_bounds).T
    return EstimationSample(
        responses=responses,
        strata=strata,
        specification=specification,
        threshold_groups=threshold_groups,
        stratum_status=stratum_status,
        item_status=item_status,
        included_category_counts=included_counts,
        constant_item_scores=np.where(item_status == Status.ESTIMATED, 0, item_bounds[:, 0]),
        anchors=anchors,
    )


def _exclude_extreme_items(
    included_counts: IntArray,
    all_counts: IntArray,
    item_status: IntArray,
    threshold_groups: ThresholdGroups,
    anchors: Anchors | None,
) -> IntArray:
    """Mark extreme items in `item_status`, and return the score bounds of an included subject, (items, 2).

    `included_counts` and `all_counts` are the category counts of the included subjects and of all subjects.
    A constant item is extreme unless its score is an inner category of its threshold group.
    """
    observed_mask = included_counts.any(0)
    observed_bounds = np.array(find_nonzero_bounds(included_counts > 0)) * observed_mask
    observed_min, observed_max = observed_bounds
    overall_min, overall_max = find_nonzero_bounds(all_counts > 0)
    ungrouped_minimum_mask = (observed_min == overall_min) & (
        (observed_min < overall_max) | (observed_min == 0)
    )
    grouped_mask = threshold_groups.grouped_mask
    fixed_mask = np.zeros_like(observed_mask)  # anchors with known thresholds are never extreme
    while True:
        included_mask = (item_status == Status.ESTIMATED) & observed_mask
        (scale_min, scale_max), known_scale_mask = _find_scale_bounds(
            observed_bounds, included_mask, threshold_groups, anchors
        )
        if anchors is not None:
            fixed_mask = anchors.anchored_mask & known_scale_mask
        minimum_mask = np.where(grouped_mask, observed_min <= scale_min, ungrouped_minimum_mask)
        inner_mask = grouped_mask & ~minimum_mask & (observed_max < scale_max)
        extreme_mask = included_mask & (observed_min == observed_max) & ~inner_mask & ~fixed_mask
        if not extreme_mask.any():
            break
        item_status[extreme_mask] = np.where(minimum_mask[extreme_mask], Status.MINIMUM, Status.MAXIMUM)
    unobserved_mask = (item_status == Status.ESTIMATED) & ~observed_mask & ~fixed_mask
    centered_scores = np.arange(len(all_counts)) - (len(all_counts) - 1) / 2
    above_midpoint_mask = centered_scores @ all_counts[:, unobserved_mask] > 0
    item_status[unobserved_mask] = np.where(above_midpoint_mask, Status.MAXIMUM, Status.MINIMUM)
    return np.where(included_mask | fixed_mask, [scale_min, scale_max], observed_bounds).T


def _find_scale_bounds(
    observed_bounds: IntArray,
    included_mask: BoolArray,
    threshold_groups: ThresholdGroups,
    anchors: Anchors | None,
) -> tuple[IntArray, BoolArray]:
    """Return each item's lowest and highest category, and whether they follow from its group or anchor."""
    bounds = observed_bounds.copy()
    known_scale_mask = np.zeros_like(included_mask)
    for member_mask in threshold_groups.iter_member_masks():
        if (included_member_mask := member_mask & included_mask).any():
            min_categories, max_categories = observed_bounds[:, included_member_mask]
            bounds[:, member_mask] = [[min_categories.min()], [max_categories.max()]]
            known_scale_mask[member_mask] = True
    if anchors is not None:
        fixed_bounds = find_nonzero_bounds(np.isfinite(anchors.cumulative_thresholds))
        bounds = np.where(anchors.fixed_threshold_mask, fixed_bounds, bounds)
        known_scale_mask |= anchors.fixed_threshold_mask
    return bounds, known_scale_mask


def check_sample_size(sample: EstimationSample) -> None:
    """Raise RaschError unless two items and two subjects (one subject with anchors) are included."""
    min_subject_count = 2 if sample.anchors is None else 1
    if (
        sample.included_subject_mask.sum() >= min_subject_count
        and sample.included_item_mask.sum() > 1
        and sample.responses.max_score
    ):
        return
    subject_count, item_count = sample.responses.scores.shape
    if min(subject_count, item_count) < 2:
        raise RaschError(
            f"The data has only one {'subject' if subject_count < 2 else 'item'}.",
            "Provide at least two subjects, in rows, and two items, in columns.",
        )
    raise RaschError(
        "Too few subjects or items remain after zero and perfect scores are excluded: the responses are "
        "constant or form a perfect Guttman pattern.",
        "Add subjects or items, or use method=penalized.",
    )


def check_anchor_compatibility(sample: EstimationSample) -> None:
    """Raise RaschError if no anchor is included, or if the anchors give an observed score probability 0."""
    responses = sample.responses
    if not sample.anchored_mask.any():
        raise RaschError(
            "Every anchor has constant responses and no thresholds, so none fixes the origin.",
            "Add the thresholds to anchors.",
        )
    categories, item_indices = np.nonzero((sample.category_counts > 0) & ~sample.item_model.category_mask)
    if len(item_indices):
        labels = select_labels(responses.items, sample.included_item_mask)
        code = categories[0] + responses.min_code
        raise RaschError(
            f"{truncate_text(labels[item_indices[0]])} has scores of {code}, for which the anchors have no "
            "threshold.",
            "Recode the data to the bank's codes, list the item in release, or omit the anchors' thresholds.",
            items=[labels[index] for index in np.unique(item_indices)],
        )
