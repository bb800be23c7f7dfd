"""Model selection from the options, the data and the anchors."""

from collections import Counter
from dataclasses import replace

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.bank import Bank
from xlrasch.data.item_groups import UNGROUPED, match_item_groups
from xlrasch.data.responses import Responses, select_labels
from xlrasch.model.specification import DICHOTOMOUS, PARTIAL_CREDIT, RATING_SCALE, ModelSpecification

_AUTOMATIC = "auto"
_THRESHOLD_TOLERANCE = 0.02  # logits; allows for thresholds rounded to two decimals


def select_model(responses: Responses, options: EstimationOptions) -> ModelSpecification:
    """Return the model that `options` specify, or under model=auto the one that the data supports."""
    if options.threshold_groups:
        return _build_grouped_specification(responses, options)
    if options.model != _AUTOMATIC:
        if responses.origins and (testlet_mask := responses.testlet_mask).any():
            return _exclude_testlets_from_common_scale(responses, options.model, testlet_mask)
        return ModelSpecification(options.model)
    if responses.max_score <= 1:
        return replace(DICHOTOMOUS, is_inferred=True)
    return replace(PARTIAL_CREDIT if responses.has_mixed_ranges else RATING_SCALE, is_inferred=True)


def _exclude_testlets_from_common_scale(
    responses: Responses, model: str, testlet_mask: BoolArray
) -> ModelSpecification:
    labels = select_labels(responses.items, ~testlet_mask)
    if model != RATING_SCALE.name or len(labels) < 2:
        return PARTIAL_CREDIT
    return ModelSpecification.from_groups(dict.fromkeys(map(normalize_label, labels), 0))


def select_anchored_model(
    responses: Responses, options: EstimationOptions, bank: Bank, fixed_thresholds: FloatArray
) -> ModelSpecification:
    """Return what `select_model` does, adjusted under model=auto to be consistent with the anchors.

    `fixed_thresholds` has the anchors' cumulative thresholds, of shape (categories, anchors).
    """
    specification = select_model(responses, options)
    if not specification.is_inferred:
        return specification
    if bank.group_indices is not None and (bank.group_indices != UNGROUPED).any():
        group_indices = np.append(bank.group_indices, UNGROUPED)[bank.find_indices(responses.items)].tolist()
        member_counts = Counter(group_indices)
        if group_index_by_label := {
            normalize_label(label): group_index
            for label, group_index in zip(responses.items, group_indices)
            if group_index != UNGROUPED and member_counts[group_index] > 1
        }:
            return ModelSpecification.from_groups(group_index_by_label)
    if responses.origins and (testlet_mask := responses.testlet_mask).any():
        model = bank.model if bank.model and are_thresholds_equal(fixed_thresholds) else PARTIAL_CREDIT.name
        return _exclude_testlets_from_common_scale(responses, model, testlet_mask)
    # Anchors that lack a category which other items use cannot share a scale with them.
    lacks_category = (
        bank.model != RATING_SCALE.name
        and fixed_thresholds.size
        and (responses.category_counts.any(1) & np.isinf(fixed_thresholds[:, 0])).any()
    )
    if responses.max_score > 1 and (
        bank.model == PARTIAL_CREDIT.name or lacks_category or not are_thresholds_equal(fixed_thresholds)
    ):
        return replace(PARTIAL_CREDIT, is_inferred=True)
    return replace(RATING_SCALE, is_inferred=True) if bank.model == RATING_SCALE.name else specification


def are_thresholds_equal(cumulative_thresholds: FloatArray) -> bool:
    return np.allclose(cumulative_thresholds, cumulative_thresholds[:, :1], atol=_THRESHOLD_TOLERANCE)


def _build_grouped_specification(responses: Responses, options: EstimationOptions) -> ModelSpecification:
    if ModelSpecification(options.model).has_common_thresholds:
        raise RaschError(
            f"model={options.model} gives all items one scale, which conflicts with threshold_groups.",
            "Omit model or threshold_groups.",
        )
    group_indices = match_item_groups(responses, options.threshold_groups)
    if len(options.threshold_groups) == 1 and (group_indices != UNGROUPED).all():
        return RATING_SCALE
    member_counts = Counter(group_indices.tolist())
    group_index_by_label: dict[str, int] = {}
    for label, group_index in zip(responses.items, group_indices.tolist()):
        group_index = group_index if member_counts[group_index] > 1 else UNGROUPED
        if group_index_by_label.setdefault(normalize_label(label), group_index) != group_index:
            raise RaschError(
                f'Items labelled "{truncate_text(label)}" are in different threshold_groups.',
                "Make the item labels unique.",
            )
    if set(group_index_by_label.values()) == {UNGROUPED}:
        return PARTIAL_CREDIT
    return ModelSpecification.from_groups(group_index_by_label)
