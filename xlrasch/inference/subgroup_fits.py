"""Consistent difficulties of a subgroup of subjects, with the thresholds fixed at the pooled estimates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import MISSING, subset_responses
from xlrasch.data.score_strata import stratify_subjects
from xlrasch.estimation.calibration import Calibration
from xlrasch.estimation.cml import SufficientStatistics
from xlrasch.estimation.marginal_likelihood import MarginalData
from xlrasch.estimation.mml import MmlFit
from xlrasch.inference.cml_fits import check_single_component
from xlrasch.inference.common_scale import get_diagnostic_fit
from xlrasch.inference.consistent_fits import ConsistentFit, fit_cml_to_convergence, fit_mml_to_convergence
from xlrasch.model.item_model import ItemModel


class SubgroupFit(NamedTuple):
    """Arrays cover all items, with zeros outside `included_item_mask`."""

    included_item_mask: BoolArray
    difficulties: FloatArray
    covariance: FloatArray
    fit: ConsistentFit | None = None  # of the included items, as are `scores`
    scores: IntArray = np.empty((0, 0), int)
    stratum_indices: IntArray = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class _FixedThresholdItemModel(ItemModel):
    """An item model whose only parameters are the difficulties."""

    cumulative_thresholds: FloatArray

    @cached_property
    def parameter_indices(self) -> IntArray:
        return np.full(self.category_mask.shape, -1)

    def get_cumulative_thresholds(self, parameters: FloatArray) -> FloatArray:
        return self.cumulative_thresholds


def fit_subgroup(calibration: Calibration, subject_mask: BoolArray) -> SubgroupFit:
    """Fit the items that are estimable from the subjects in `subject_mask`. There may be none."""
    sample, pooled_fit = get_diagnostic_fit(calibration)
    check_single_component(sample)
    pooled_model = sample.item_model
    item_count = len(sample.included_item_mask)
    result = SubgroupFit(np.zeros(item_count, bool), np.zeros(item_count), np.zeros((item_count, item_count)))
    subject_mask = subject_mask & sample.included_subject_mask
    scores = sample.responses.scores[subject_mask].compress(sample.included_item_mask, axis=1)
    observed_mask = scores != MISSING
    above_min_mask = scores > pooled_model.category_bounds[0]
    below_max_mask = observed_mask & (scores < pooled_model.category_bounds[1])
    connected_mask = _find_largest_connected_item_set(above_min_mask, below_max_mask)
    if connected_mask.sum() < 2:
        return result
    item_mask = sample.included_item_mask.copy()
    item_mask[sample.included_item_mask] = connected_mask
    if not isinstance(pooled_fit, MmlFit):
        # Exclude subjects with an extreme score or a single response on the connected items.
        subject_mask[subject_mask.copy()] = (
            above_min_mask[:, connected_mask].any(1)
            & below_max_mask[:, connected_mask].any(1)
            & (observed_mask[:, connected_mask].sum(1) > 1)
        )
    responses = subset_responses(sample.responses, subject_mask, item_mask)
    strata = stratify_subjects(responses)
    item_model = _FixedThresholdItemModel(
        pooled_model.category_mask[:, connected_mask],
        pooled_model.threshold_groups.subset(connected_mask),
        pooled_model.get_cumulative_thresholds(pooled_fit.parameters)[:, connected_mask],
    )
    statistics = SufficientStatistics(
        item_model,
        responses.category_counts,
        strata.observed_mask,
        strata.raw_scores.astype(float),
        strata.subject_counts.astype(float),
    )
    try:
        fit: ConsistentFit = (
            fit_mml_to_convergence(MarginalData(item_model, responses, strata))
            if isinstance(pooled_fit, MmlFit)
            else fit_cml_to_convergence(statistics, pooled_fit.difficulties[connected_mask])
        )
    except RaschError:  # with an unused category, connected items can still lack finite estimates
        return result
    result.included_item_mask[item_mask] = True
    result.difficulties[item_mask] = fit.difficulties
    result.covariance[np.ix_(item_mask, item_mask)] = fit.covariance
    return result._replace(fit=fit, scores=responses.scores, stratum_indices=strata.stratum_indices)


def _find_largest_connected_item_set(above_min_mask: BoolArray, below_max_mask: BoolArray) -> BoolArray:
    """Return the mask of the largest strongly connected component of the item graph.

    There is an edge from i to j if a subject scored above the minimum on i and below the maximum on j.
    """
    from scipy.sparse.csgraph import connected_components

    adjacency_matrix = above_min_mask.T.astype(np.float32) @ below_max_mask.astype(np.float32) > 0
    component_labels = connected_components(adjacency_matrix, connection="strong")[1]
    return np.asarray(component_labels == np.bincount(component_labels).argmax())
