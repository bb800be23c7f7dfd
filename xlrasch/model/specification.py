"""The model specification, independent of any sample. Only this package interprets a model's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xlrasch.core.normalization import normalize_label
from xlrasch.data.item_groups import UNGROUPED
from xlrasch.model.threshold_groups import ThresholdGroups

_GROUPED_MODEL_NAME = "grouped_rating_scale"
_DESCRIPTIONS = {
    "dichotomous": "the dichotomous Rasch model",
    "rating_scale": "Andrich's rating scale model",
    "partial_credit": "Masters' partial credit model",
    _GROUPED_MODEL_NAME: "the grouped rating scale model",
}


@dataclass(frozen=True)
class ModelSpecification:
    name: str
    # Keyed by normalized label, so that the groups apply to any subset of the items.
    group_index_by_label: Mapping[str, int] = field(default_factory=dict)
    is_inferred: bool = field(default=False, compare=False)  # selected by model=auto

    @classmethod
    def from_groups(cls, group_index_by_label: Mapping[str, int]) -> ModelSpecification:
        return cls(_GROUPED_MODEL_NAME, group_index_by_label)

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.name]

    @property
    def is_dichotomous(self) -> bool:
        return self.name == "dichotomous"

    @property
    def has_common_thresholds(self) -> bool:
        return self.name in ("dichotomous", "rating_scale")

    @property
    def is_rating_scale(self) -> bool:
        return self.has_common_thresholds and not self.is_dichotomous

    @property
    def has_rating_scales(self) -> bool:
        """Whether any polytomous items share thresholds."""
        return self.is_rating_scale or bool(self.group_index_by_label)

    @property
    def bank_model_name(self) -> str:
        """The name in a Bank, which stores a grouped model as partial credit with each item's group."""
        return self.name if self.has_common_thresholds else PARTIAL_CREDIT.name

    def assign_threshold_groups(self, items: Sequence[Any]) -> ThresholdGroups:
        if not self.group_index_by_label:
            return ThresholdGroups(np.full(len(items), 0 if self.has_common_thresholds else UNGROUPED))
        group_indices = [self.group_index_by_label.get(normalize_label(label), UNGROUPED) for label in items]
        return ThresholdGroups(np.array(group_indices, int))


DICHOTOMOUS = ModelSpecification("dichotomous")
RATING_SCALE = ModelSpecification("rating_scale")
PARTIAL_CREDIT = ModelSpecification("partial_credit")
