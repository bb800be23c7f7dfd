"""Notes for the user on exclusions, score ranges and the estimation method."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray, compute_masked_sums, find_nonzero_bounds
from xlrasch.core.errors import format_count, format_list
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.responses import get_labels_by_index, select_labels
from xlrasch.estimation.sample import EstimationSample, Status

_MAX_LISTED_LABELS = 3


def iter_calibration_notes(
    sample: EstimationSample,
    options: EstimationOptions,
    measured_stratum_mask: BoolArray,
    measured_item_mask: BoolArray,
) -> Iterator[str]:
    responses = sample.responses
    stratum_indices = sample.strata.stratum_indices
    yield from responses.notes
    yield from _iter_scale_notes(sample)
    yield from _iter_exclusion_notes(
        "subject",
        responses.subjects,
        sample.stratum_status[stratum_indices],
        measured_stratum_mask[stratum_indices],
        _mark_zero_and_perfect_strata(sample)[stratum_indices],
    )
    constant_item_mask = (responses.category_counts > 0).sum(0) == 1
    yield from _iter_exclusion_notes(
        "item", responses.items, sample.item_status, measured_item_mask, constant_item_mask
    )
    yield from _iter_design_notes(sample, options)
    if options.method == "penalized":
        yield (
            "Measures are shrunk toward zero by a normal prior with an SD of 4 logits. Where the data does "
            "not bound a measure, the prior does."
        )
    if options.method == "prox" and not sample.observed_mask.all():
        yield "PROX ignores which items a subject left blank. UCON accounts for missing-data patterns."


def _iter_design_notes(sample: EstimationSample, options: EstimationOptions) -> Iterator[str]:
    if evidence := sample.responses.item_selection_evidence:
        consequence = "So the method is mml, which allows for that"
        if options.method != "mml":
            consequence = f"That stretches any item estimated by {options.method}, but not by method=mml"
            if sample.anchors is not None and sample.anchors.bank.method:
                consequence = "The subjects' measures are valid, but to add items, make the bank again by mml"
        yield f"The items given depended on the responses: {evidence}. {consequence}."
    if sample.responses.weights is not None:
        yield (
            "Sampling weights apply to the item estimates, their sandwich standard errors, "
            "and the means, SDs "
            "and reliabilities of ability. Counts, alpha, fit statistics and findings are unweighted."
        )


def _mark_zero_and_perfect_strata(sample: EstimationSample) -> BoolArray:
    """Return the mask of the excluded strata whose raw score is a bound of the items that they answered."""
    responses, strata = sample.responses, sample.strata
    mask = ~sample.included_stratum_mask
    bounds = compute_masked_sums(strata.observed_mask[mask], (responses.item_ranges - responses.min_code).T)
    mask[mask] = (strata.raw_scores[mask, None] == bounds).any(1)
    return mask


def _iter_exclusion_notes(
    noun: str, labels: Sequence[Any], status: IntArray, measured_mask: BoolArray, at_bound_mask: BoolArray
) -> Iterator[str]:
    """`at_bound_mask` tells a zero or perfect score from one that other exclusions made extreme."""
    extreme_mask = (status == Status.MINIMUM) | (status == Status.MAXIMUM)
    treatment = "measured afterwards and excluded from fit"
    cascade = "with the same score from every estimated subject"
    if noun == "subject":
        cascade = "with the highest or lowest score on everything that could be estimated"
    mask_by_description = {
        f"with a zero or perfect score, {treatment}": extreme_mask & measured_mask & at_bound_mask,
        f"{cascade}, {treatment}": extreme_mask & measured_mask & ~at_bound_mask,
        "with an extreme score and no link to the rest, so not measured": extreme_mask & ~measured_mask,
        "with no answers, so not measured": status == Status.NO_ANSWERS,
    }
    for description, mask in mask_by_description.items():
        if len(indices := np.flatnonzero(mask)):
            label_list = format_list(get_labels_by_index(labels, indices[:_MAX_LISTED_LABELS]))
            unlisted_count = len(indices) - _MAX_LISTED_LABELS
            suffix = f" and {unlisted_count:,} more" if unlisted_count > 0 else ""
            yield f"{format_count(len(indices), noun)} {description}: {label_list}{suffix}."


def _iter_scale_notes(sample: EstimationSample) -> Iterator[str]:
    responses = sample.responses
    item_model = sample.item_model
    specification = sample.specification
    if specification.is_inferred and sample.anchors is None and not specification.has_common_thresholds:
        yield (
            f"The items' score ranges differ ({responses.describe_item_ranges()}), "
            "so each item has its own thresholds (partial credit model)."
        )

    used_mask = np.any(item_model.category_mask, axis=1)
    min_category, max_category = (int(bound) for bound in find_nonzero_bounds(used_mask))
    min_code = responses.min_code + min_category
    max_code = responses.min_code + max_category
    scoring = responses.scoring_options
    differs_from_options = any(
        isinstance(bound, int) and bound != code
        for bound, code in ((scoring.lowest, min_code), (scoring.highest, max_code))
    )
    is_range_reduced = min_category > 0 or max_category < responses.max_score
    has_testlets = responses.origins is not None and responses.testlet_mask.any()
    if (responses.min_code or is_range_reduced or differs_from_options) and not has_testlets:
        reason = " once zero and perfect scores are excluded" if is_range_reduced else ""
        yield f"The scale runs from {min_code} to {max_code}, the lowest and highest codes in use{reason}."
    if unused_codes := (np.flatnonzero(~used_mask[min_category:max_category]) + min_code).tolist():
        yield f"Category {format_list(unused_codes, 6)} is unused. It is retained with probability zero."

    min_categories, max_categories = item_model.category_bounds
    categories = item_model.category_scores[:, None]
    inner_mask = (categories > min_categories) & (categories < max_categories)
    null_category_item_mask = np.any(~item_model.category_mask & used_mask[:, None] & inner_mask, axis=0)
    if null_category_item_mask.any():
        included_labels = select_labels(responses.items, sample.included_item_mask)
        label_list = format_list(select_labels(included_labels, null_category_item_mask))
        yield f"A middle category is unused on {label_list}. It is retained with probability zero."
