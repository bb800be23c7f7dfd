"""The parameterization of the rating scale (Andrich, 1978) and partial credit (Masters, 1982) models.

Category k of item i has the log-weight k * ability - eta[k, i], where
eta[k, i] = k * difficulties[i] + cumulative_thresholds[k, i]. The cumulative threshold is 0 at an item's
lowest and highest category, and infinite for a category with probability 0. The parameter vector has the
difficulties, then the cumulative thresholds of each scale's inner categories.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.errors import RaschError
from xlrasch.model.threshold_groups import ThresholdGroups

MAX_PARAMETERS = 5_000


@dataclass(frozen=True, eq=False)
class ItemModel:
    category_mask: BoolArray  # (categories, items), False for a category with probability 0
    threshold_groups: ThresholdGroups
    # (parameters,): the anchored values, and NaN for free parameters. None without anchors.
    fixed_values: FloatArray | None = field(default=None, kw_only=True)
    # (items,): without anchors, the sets of items that each have their own origin. None for a single set.
    component_indices: IntArray | None = field(default=None, kw_only=True)

    @classmethod
    def from_counts(cls, threshold_groups: ThresholdGroups, category_counts: IntArray) -> ItemModel:
        """Return the model in which a category that is unobserved on an item's scale has probability 0."""
        category_mask = threshold_groups.pool(category_counts) > 0
        # A scale with one observed category, which only a penalty can estimate, gets an adjacent one.
        for item_index in np.flatnonzero(category_mask.sum(0) == 1):
            category = int(category_mask[:, item_index].argmax())
            category_mask[category - 1 if category else 1, item_index] = True
        item_model = cls(category_mask, threshold_groups)
        if item_model.parameter_count > MAX_PARAMETERS:
            raise RaschError(
                f"The model has {item_model.parameter_count:,} parameters; the limit is {MAX_PARAMETERS:,}.",
                "Use model=rating_scale, fewer categories or fewer items.",
            )
        return item_model

    def fix_parameters(self, difficulties: FloatArray, cumulative_thresholds: FloatArray) -> ItemModel:
        """Return a copy with the values that are not NaN fixed. Fixed thresholds define their categories."""
        free_mask = np.isnan(cumulative_thresholds)
        category_mask = np.where(free_mask, self.category_mask, np.isfinite(cumulative_thresholds))
        item_model = replace(self, category_mask=category_mask)
        return replace(
            item_model, fixed_values=item_model.pack_parameters(difficulties, cumulative_thresholds)
        )

    @property
    def item_count(self) -> int:
        return self.category_mask.shape[1]

    @cached_property
    def category_scores(self) -> FloatArray:
        return np.arange(len(self.category_mask), dtype=float)

    @cached_property
    def category_bounds(self) -> tuple[IntArray, IntArray]:
        """Each item's lowest and highest category."""
        return find_nonzero_bounds(self.category_mask)

    @cached_property
    def parameter_indices(self) -> IntArray:
        """The parameter index of each cumulative threshold, of shape (categories, items); -1 if constant."""
        min_categories, max_categories = self.category_bounds
        categories = self.category_scores[:, None]
        inner_mask = self.category_mask & (categories > min_categories) & (categories < max_categories)
        scale_inner_mask = inner_mask[:, self.threshold_groups.first_item_indices]
        scale_ordinals = scale_inner_mask.cumsum().reshape(scale_inner_mask.shape)
        item_ordinals = scale_ordinals[:, self.threshold_groups.scale_indices]
        return np.where(inner_mask, self.item_count + item_ordinals - 1, -1)

    @cached_property
    def parameter_count(self) -> int:
        return max(self.item_count, int(self.parameter_indices.max()) + 1)

    def get_cumulative_thresholds(self, parameters: FloatArray) -> FloatArray:
        """Return an array of shape (..., categories, items) for `parameters` of shape (..., parameters)."""
        finite_values = np.where(self.parameter_indices < 0, 0, parameters[..., self.parameter_indices])
        return np.where(self.category_mask, finite_values, np.inf)

    def compute_eta(self, parameters: FloatArray) -> FloatArray:
        difficulties = parameters[..., None, : self.item_count]
        return compute_eta(difficulties, self.get_cumulative_thresholds(parameters))

    def pack_parameters(self, difficulties: FloatArray, cumulative_thresholds: FloatArray) -> FloatArray:
        """Return the parameter vector with these values."""
        parameters = np.zeros(self.parameter_count)
        parameters[: self.item_count] = difficulties
        inner_mask = self.parameter_indices >= 0
        parameters[self.parameter_indices[inner_mask]] = cumulative_thresholds[inner_mask]
        return parameters

    def collect_derivatives(
        self, difficulty_derivatives: FloatArray, inner_category_derivatives: FloatArray
    ) -> FloatArray:
        """Combine shapes (rows, items) and (categories - 2, rows, items) into (rows, parameters)."""
        if self.parameter_count == self.item_count:
            return difficulty_derivatives
        parameter_mask = self.parameter_indices[1:-1, self.threshold_groups.first_item_indices] >= 0
        scale_derivatives = self.threshold_groups.sum_by_scale(inner_category_derivatives)
        return np.hstack([difficulty_derivatives, scale_derivatives.transpose(1, 0, 2)[:, parameter_mask]])

    def project_gradient(self, eta_gradient: FloatArray) -> FloatArray:
        """Transform a gradient with respect to eta, (categories, rows, items), to (rows, parameters)."""
        difficulty_gradient = np.tensordot(self.category_scores, eta_gradient, 1)
        return self.collect_derivatives(difficulty_gradient, eta_gradient[1:-1])

    def project_item_blocks(self, item_hessians: FloatArray) -> FloatArray:
        """Transform the diagonal blocks of a Hessian in eta, (items, steps, steps), to (parameters,) * 2."""
        jacobian = np.column_stack([self.category_scores[1:], np.eye(len(self.category_scores) - 1)[:, :-1]])
        indices = np.vstack([np.arange(self.item_count), self.parameter_indices[1:-1]]).T
        # Index -1 accumulates in an extra row and column, which are discarded.
        hessian = np.zeros((self.parameter_count + 1, self.parameter_count + 1))
        np.add.at(hessian, (indices[:, :, None], indices[:, None, :]), jacobian.T @ item_hessians @ jacobian)
        return hessian[:-1, :-1]

    def project_covariance(self, covariance: FloatArray) -> FloatArray:
        """Transform a Hessian in the eta of categories >= 1, (steps * items,) * 2, to (parameters,) * 2."""
        for _ in range(2):  # the columns, then the rows
            eta_derivatives = covariance.reshape(len(covariance), -1, self.item_count).transpose(1, 0, 2)
            difficulty_derivatives = np.tensordot(self.category_scores[1:], eta_derivatives, 1)
            covariance = self.collect_derivatives(difficulty_derivatives, eta_derivatives[:-1]).T
        return covariance

    @cached_property
    def _component_selections(self) -> list[slice | IntArray]:
        if (indices := self.component_indices) is None:
            return [slice(self.item_count)]
        return [np.flatnonzero(indices == component_index) for component_index in range(indices.max() + 1)]

    def project_onto_constraint(self, values: FloatArray) -> FloatArray:
        """Project axis 0 of `values` onto the directions that preserve the identification constraint."""
        projected = values.copy()
        if self.fixed_values is None:
            for selection in self._component_selections:
                projected[selection] -= values[selection].mean(0)
        else:
            projected[~np.isnan(self.fixed_values)] = 0
        return projected

    def apply_identification_constraint(self, information_matrix: FloatArray) -> FloatArray:
        """Return `information_matrix` made nonsingular by the identification constraint.

        Anchored parameters are fixed. Without anchors, the item difficulties sum to 0.
        """
        constrained = self.project_onto_constraint(self.project_onto_constraint(information_matrix).T)
        if self.fixed_values is None:
            mean_information = information_matrix.diagonal()[: self.item_count].mean()
            indices = self.component_indices
            same_component = 1 if indices is None else indices[:, None] == indices
            constrained[: self.item_count, : self.item_count] += (
                same_component * mean_information / self.item_count
            )
        else:
            constrained[np.diag_indices(self.parameter_count)] += ~np.isnan(self.fixed_values)
        return constrained

    def solve_constrained(self, information_matrix: FloatArray, gradient: FloatArray) -> FloatArray:
        """Return the constrained Newton step, or the covariance matrix if `gradient` is the identity."""
        constrained = self.apply_identification_constraint(information_matrix)
        return np.linalg.solve(constrained, self.project_onto_constraint(gradient))


def compute_andrich_steps(cumulative_thresholds: FloatArray) -> FloatArray:
    """Return the Andrich threshold between each (category, item) and the previous possible category.

    It is 0 for an item's lowest category, and NaN for a category with probability 0.
    """
    category_mask = np.isfinite(cumulative_thresholds)
    categories = np.arange(len(cumulative_thresholds))[:, None]
    last_valid_indices = np.maximum.accumulate(np.where(category_mask, categories, 0))
    forward_filled = np.take_along_axis(
        np.where(category_mask, cumulative_thresholds, 0), last_valid_indices, 0
    )
    return np.where(category_mask, np.diff(forward_filled, axis=0, prepend=0), np.nan)


def accumulate_thresholds(thresholds: FloatArray) -> FloatArray:
    """Return the cumulative thresholds: the inverse of `compute_andrich_steps`."""
    return np.where(np.isnan(thresholds), np.inf, np.nancumsum(thresholds, axis=0))


def compute_locations(eta: FloatArray, category_mask: BoolArray) -> FloatArray:
    """Return each item's mean step between the ends of `category_mask`, or NaN if `eta` lacks an end.

    A difficulty is the mean of the steps in use, so two fits are comparable only over equal categories.
    """
    min_categories, max_categories = find_nonzero_bounds(category_mask)
    ends = np.take_along_axis(
        np.where(np.isinf(eta), np.nan, eta), np.array([min_categories, max_categories]), 0
    )
    return (ends[1] - ends[0]) / (max_categories - min_categories)


def compute_eta(difficulties: FloatArray, cumulative_thresholds: FloatArray) -> FloatArray:
    return np.arange(cumulative_thresholds.shape[-2])[:, None] * difficulties + cumulative_thresholds
