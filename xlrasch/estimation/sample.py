"""The estimation sample: the strata and items that remain after extreme scores are excluded."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, compute_masked_sums, count_codes
from xlrasch.data.responses import Responses, select_labels
from xlrasch.data.score_strata import ScoreStrata, find_item_components
from xlrasch.estimation.anchoring import Anchors
from xlrasch.model.item_model import ItemModel
from xlrasch.model.specification import ModelSpecification
from xlrasch.model.threshold_groups import ThresholdGroups


class Status(IntEnum):
    """The estimation status of a subject or item. MINIMUM and MAXIMUM denote extreme scores."""

    ESTIMATED = 0
    MINIMUM = 1
    MAXIMUM = 2
    NO_ANSWERS = 3
    ANCHORED = 4  # only in tables; during estimation an anchor is ESTIMATED, with fixed parameters

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, eq=False)
class EstimationSample:
    """The responses, with a status for each stratum and item.

    The fields, `anchored_mask` and the `included_*` masks cover all the data. The other properties cover only
    the included strata and items.
    """

    responses: Responses
    strata: ScoreStrata
    specification: ModelSpecification
    threshold_groups: ThresholdGroups  # of all items
    stratum_status: IntArray
    item_status: IntArray
    included_category_counts: IntArray  # (categories, all items), of the included subjects
    # (all items,): the score that all included subjects share on an excluded item; 0 for an included item.
    constant_item_scores: IntArray
    anchors: Anchors | None = None
    separates_components: bool = False  # whether item sets without common subjects each get their own origin

    @cached_property
    def anchored_mask(self) -> BoolArray:
        return self.included_item_mask & (self.anchors is not None and self.anchors.anchored_mask)

    @cached_property
    def included_stratum_mask(self) -> BoolArray:
        return self.stratum_status == Status.ESTIMATED

    @cached_property
    def included_item_mask(self) -> BoolArray:
        return self.item_status == Status.ESTIMATED

    @cached_property
    def included_subject_mask(self) -> BoolArray:
        return self.included_stratum_mask[self.strata.stratum_indices]

    @cached_property
    def category_counts(self) -> IntArray:
        return self.included_category_counts[:, self.included_item_mask]

    @cached_property
    def item_model(self) -> ItemModel:
        item_mask = self.included_item_mask
        item_model = ItemModel.from_counts(self.threshold_groups.subset(item_mask), self.category_counts)
        if (
            self.separates_components
            and (component_indices := find_item_components(self.observed_mask)).any()
        ):
            return replace(item_model, component_indices=component_indices)
        if self.anchors is None:
            return item_model
        return item_model.fix_parameters(
            self.anchors.difficulties[item_mask], self.anchors.cumulative_thresholds[:, item_mask]
        )

    @cached_property
    def observed_mask(self) -> BoolArray:
        return self.strata.observed_mask[self.included_stratum_mask].compress(self.included_item_mask, axis=1)

    @cached_property
    def frequency_weights(self) -> FloatArray:
        return self.strata.subject_counts[self.included_stratum_mask].astype(float)

    @cached_property
    def subject_weights(self) -> FloatArray | None:
        weights = self.responses.weights
        return None if weights is None else weights[self.included_subject_mask]

    @cached_property
    def weight_sums(self) -> FloatArray:
        """`frequency_weights`, with any sampling weights applied."""
        weights = self.subject_weights
        return self.frequency_weights if weights is None else np.bincount(self.stratum_indices, weights)

    @cached_property
    def weighted_category_counts(self) -> IntArray | FloatArray:
        if self.subject_weights is None:
            return self.category_counts
        return count_codes(self.extract_scores(), len(self.category_counts), self.subject_weights)

    @cached_property
    def raw_scores(self) -> FloatArray:
        raw_scores = self.strata.raw_scores.astype(float)
        if self.constant_item_scores.any():
            raw_scores -= compute_masked_sums(self.strata.observed_mask, self.constant_item_scores)
        return raw_scores[self.included_stratum_mask]

    @cached_property
    def stratum_indices(self) -> IntArray:
        """For each included subject, the index of its stratum among the included strata."""
        return (self.included_stratum_mask.cumsum() - 1)[
            self.strata.stratum_indices[self.included_subject_mask]
        ]

    @cached_property
    def scale_labels(self) -> list[Any]:
        """For each scale of `item_model`: its item's label, a group's labels as in Q1+Q2, or "all"."""
        if self.specification.has_common_thresholds:
            return ["all"]
        threshold_groups = self.item_model.threshold_groups
        labels = select_labels(self.responses.items, self.included_item_mask)
        return [
            "+".join(map(str, select_labels(labels, threshold_groups.representative_indices == index)))
            if threshold_groups.grouped_mask[index]
            else labels[index]
            for index in threshold_groups.first_item_indices.tolist()
        ]

    def extract_scores(self) -> IntArray:
        """Return the included subjects' scores on the included items."""
        return self.responses.scores[self.included_subject_mask].compress(self.included_item_mask, axis=1)
