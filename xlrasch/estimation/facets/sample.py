"""The ratings that remain after extreme elements are excluded, and the parameters that anchors fix."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, count_codes, find_nonzero_bounds
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.data.facets import ITEM_FACET_NAME, Facet, FacetBank
from xlrasch.data.responses import MISSING, Responses, select_labels
from xlrasch.estimation.anchoring import extend_score_range
from xlrasch.model.item_model import ItemModel, accumulate_thresholds
from xlrasch.model.model_selection import are_thresholds_equal
from xlrasch.model.specification import ModelSpecification

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class FacetSample:
    """The parameter vector has the item model's, then the included elements of each facet but subjects."""

    responses: Responses
    facets: list[Facet]  # the subjects first
    specification: ModelSpecification
    element_masks: list[BoolArray]  # the included elements of each facet
    item_mask: BoolArray
    row_mask: BoolArray
    item_model: ItemModel  # of the included items
    anchor_values: list[FloatArray]  # of each facet's elements; NaN where free

    @cached_property
    def scores(self) -> IntArray:
        return self.responses.scores[self.row_mask][:, self.item_mask]

    @cached_property
    def category_counts(self) -> IntArray:
        return count_codes(self.scores, self.responses.max_score + 1)

    @cached_property
    def indicators(self) -> tuple[csr_array, csr_array]:
        """Return the (rows, elements) indicator matrices of the subjects, and of all other facets."""
        from scipy.sparse import csr_array, hstack

        row_count = len(self.scores)
        subjects, *others = (
            csr_array(
                (
                    np.ones(row_count),
                    (mask.cumsum() - 1)[facet.indices[self.row_mask]],
                    np.arange(row_count + 1),
                ),
                shape=(row_count, int(mask.sum())),
            )
            for facet, mask in zip(self.facets, self.element_masks)
        )
        return subjects, hstack(others, "csr")

    @cached_property
    def parameter_slices(self) -> list[slice]:
        """The parameters of each facet but subjects."""
        bounds = np.cumsum(
            [self.item_model.parameter_count, *(mask.sum() for mask in self.element_masks[1:])]
        )
        return list(map(slice, bounds[:-1].tolist(), bounds[1:].tolist()))

    @cached_property
    def projection(self) -> FloatArray:
        """Projects onto the directions that hold the anchors, and the mean of each facet without any."""
        count = self.item_model.parameter_count
        projection = np.eye(self.parameter_slices[-1].stop)
        projection[:count, :count] = self.item_model.project_onto_constraint(np.eye(count))
        for selection, values, mask in zip(
            self.parameter_slices, self.anchor_values[1:], self.element_masks[1:]
        ):
            anchored_mask = ~np.isnan(values[mask])
            projection[selection, selection] -= (
                np.diag(anchored_mask) if anchored_mask.any() else 1 / mask.sum()
            )
        return projection


def build_facet_sample(
    responses: Responses, facets: list[Facet], specification: ModelSpecification, bank: FacetBank
) -> FacetSample:
    """Exclude elements and items with only lowest or only highest scores, until none is left."""
    item_keys = list(map(normalize_label, responses.items))
    if codes := [code for key in item_keys for code in bank.thresholds.get(key, ())]:
        responses = extend_score_range(responses, min(codes), max(codes))
    anchor_values = [
        _get_anchor_values(bank, facet.name * bool(index), facet.labels) for index, facet in enumerate(facets)
    ]
    fixed_difficulties = _get_anchor_values(bank, ITEM_FACET_NAME, item_keys)
    if bank.measures and np.isnan(np.concatenate([fixed_difficulties, *anchor_values])).all():
        raise RaschError(
            "No anchor matches an element of the data.", "Use the same headings and labels as in the bank."
        )
    groups = specification.assign_threshold_groups(responses.items)
    fixed_thresholds = _build_anchored_thresholds(bank, responses, specification)
    scores, observed_mask = responses.scores, responses.scores != MISSING
    while True:
        counts = count_codes(np.where(observed_mask, scores, MISSING), responses.max_score + 1)
        category_mask = np.where(
            np.isnan(fixed_thresholds), groups.pool(counts) > 0, np.isfinite(fixed_thresholds)
        )
        lowest, highest = find_nonzero_bounds(category_mask)
        sides = [observed_mask & (scores > lowest), observed_mask & (scores < highest)]
        item_mask = (sides[0].any(0) & sides[1].any(0)) | (
            ~np.isnan(fixed_difficulties + fixed_thresholds[0]) & counts.any(0)
        )
        side_counts = [side.sum(1) for side in sides]
        element_masks = [
            (np.minimum(*map(facet.sum_by_element, side_counts)) > 0)
            | (~np.isnan(values) & (facet.sum_by_element(sum(side_counts)) > 0))
            for facet, values in zip(facets, anchor_values)
        ]
        row_mask = np.all([mask[facet.indices] for facet, mask in zip(facets, element_masks)], axis=0)
        remaining_mask = observed_mask & row_mask[:, None] & item_mask
        if (remaining_mask == observed_mask).all():
            break
        observed_mask = remaining_mask
    if not observed_mask.any():
        raise RaschError(
            "No ratings remain after subjects and raters with only lowest or only highest "
            "scores are excluded.",
            "Give each subject several ratings, by raters who also rate others.",
        )
    if len(unseen := np.argwhere((counts > 0) & ~category_mask)):
        raise RaschError(
            f"{truncate_text(responses.items[int(unseen[0, 1])])} has scores of "
            f"{unseen[0, 0] + responses.min_code}, for which the anchors have no threshold.",
            "Recode the data to the bank's codes, or delete the bank's step columns.",
        )
    item_model = ItemModel.from_counts(groups.subset(item_mask), counts[:, item_mask])
    if not np.isnan(fixed_difficulties[item_mask]).all():
        item_model = item_model.fix_parameters(fixed_difficulties[item_mask], fixed_thresholds[:, item_mask])
    row_mask &= observed_mask.any(1)
    return FacetSample(
        responses, facets, specification, element_masks, item_mask, row_mask, item_model, anchor_values
    )


def _get_anchor_values(bank: FacetBank, facet_name: str, labels: list[str]) -> FloatArray:
    if not (bank.measures and facet_name):
        return np.full(len(labels), np.nan)
    return np.array(
        [bank.measures.get((normalize_label(facet_name), normalize_label(label)), np.nan) for label in labels]
    )


def _build_anchored_thresholds(
    bank: FacetBank, responses: Responses, specification: ModelSpecification
) -> FloatArray:
    """Return cumulative thresholds, with NaN where free. A group's items share those of its anchors."""
    thresholds = np.full(responses.category_counts.shape, np.nan)
    for index, label in enumerate(responses.items):
        if steps := bank.thresholds.get(normalize_label(label)):
            codes = range(responses.min_code, responses.min_code + len(thresholds))
            thresholds[:, index] = accumulate_thresholds(
                np.array([steps.get(code, np.nan) for code in codes])
            )
    for member_mask in specification.assign_threshold_groups(responses.items).iter_member_masks():
        anchored_mask = member_mask & ~np.isnan(thresholds[0])
        if not are_thresholds_equal(thresholds[:, anchored_mask]):
            labels = format_list(select_labels(responses.items, anchored_mask))
            raise RaschError(
                f"The anchors' thresholds differ among {labels}, which share one scale.",
                "Use model=partial_credit.",
            )
        if anchored_mask.any():
            thresholds[:, member_mask] = thresholds[:, [anchored_mask.argmax()]]
    return thresholds
