"""Tests of parameter invariance across groups of subjects that are fitted separately.

They are the likelihood ratio test of Andersen (1973), the Wald test of Fischer and Scheiblechner (1970)
and the splitter item technique of Molenaar (1983).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlrasch.analyses.model_tests.result import GlobalTestResult
from xlrasch.core.arrays import BoolArray, FloatArray, count_codes, divide_or_nan
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import Responses, find_label_index, select_labels, subset_responses
from xlrasch.data.subject_attributes import GroupAssignment, build_group_assignment
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.screening import screen_responses
from xlrasch.inference.cml_fits import check_category_count, get_cml_fit, refit_cml
from xlrasch.model.specification import ModelSpecification

ANDERSEN_TEST_NAME = "Andersen LR"
FISCHER_SCHEIBLECHNER_TEST_NAME = "Fischer-Scheiblechner H"
SPLITTER_TEST_NAME = "Molenaar's splitter"
_SUBJECT_SPLIT_REMEDY = "Add subjects, or merge groups or rare categories."
_MIN_SPLIT_GROUP_SIZE = 10


class GroupDifficulties(NamedTuple):
    """Each group's centered difficulties for the items that are estimable in all groups."""

    item_mask: BoolArray
    difficulties: FloatArray  # (groups, included items)
    covariance: FloatArray  # (groups, included items, included items)

    @property
    def variance(self) -> FloatArray:
        return self.covariance.diagonal(axis1=1, axis2=2)


@dataclass(frozen=True, eq=False)
class SubjectSplit:
    """A partition of the subjects, and the candidate items on which its groups are compared."""

    responses: Responses
    specification: ModelSpecification
    group_assignment: GroupAssignment
    candidate_item_mask: BoolArray
    description: str

    @cached_property
    def _group_masks(self) -> list[BoolArray]:
        assignment = self.group_assignment
        masks = [assignment.group_indices == index for index in range(len(assignment.labels))]
        for label, subject_mask in zip(assignment.labels, masks):
            if subject_mask.sum() < _MIN_SPLIT_GROUP_SIZE:
                raise RaschError(
                    f'Group "{truncate_text(label)}" has fewer than {_MIN_SPLIT_GROUP_SIZE} subjects '
                    f"({subject_mask.sum()}).",
                    _SUBJECT_SPLIT_REMEDY,
                )
        return masks

    @cached_property
    def included_item_mask(self) -> BoolArray:
        """The candidate items whose categories are all observed in every group, as in eRm."""
        scores = self.responses.scores
        category_count = self.responses.max_score + 1
        category_mask = np.array(
            [count_codes(scores[mask], category_count) > 0 for mask in self._group_masks]
        )
        varying_mask = self.candidate_item_mask & np.all(category_mask.sum(1) > 1, axis=0)
        complete_mask = varying_mask & np.all(category_mask == category_mask.any(0), axis=(0, 1))
        # Shared thresholds are estimable without that rule, so drop it if it excludes over 10% of the items.
        if self.specification.has_rating_scales and complete_mask.sum() < 0.9 * varying_mask.sum():
            return varying_mask
        return complete_mask

    def _subset_responses(self, subject_mask: BoolArray, item_mask: BoolArray) -> Responses:
        if item_mask.sum() < 2:
            raise RaschError(
                f"The test requires 2 items with all categories observed in every group; "
                f"found {item_mask.sum()}.",
                _SUBJECT_SPLIT_REMEDY,
            )
        return subset_responses(self.responses, subject_mask, item_mask)

    def _fit_groups(self, item_mask: BoolArray) -> list[tuple[EstimationSample, CmlFit]]:
        check_category_count(self.responses)
        fits = []
        group_responses = [self._subset_responses(mask, item_mask) for mask in self._group_masks]
        for label, responses in zip(self.group_assignment.labels, group_responses):
            try:
                fits.append(refit_cml(responses, self.specification))
            except RaschError as error:
                raise RaschError(
                    f'Group "{truncate_text(label)}" has no finite estimates.', _SUBJECT_SPLIT_REMEDY
                ) from error
        return fits

    @cached_property
    def _group_fits(self) -> list[tuple[EstimationSample, CmlFit]]:
        return self._fit_groups(self.included_item_mask)

    def run_likelihood_ratio_test(self, test_name: str) -> GlobalTestResult:
        separate_log_likelihood = sum(fit.log_likelihood for _, fit in self._group_fits)
        assigned_mask = self.group_assignment.group_indices >= 0
        pooled_responses = self._subset_responses(assigned_mask, self.included_item_mask)
        sample, pooled_fit = refit_cml(pooled_responses, self.specification)
        df = (len(self._group_fits) - 1) * (sample.item_model.parameter_count - 1)
        statistic = max(2 * (separate_log_likelihood - pooled_fit.log_likelihood), 0)
        return self.build_test_result(test_name, statistic, df, self.included_item_mask)

    @cached_property
    def group_difficulties(self) -> GroupDifficulties:
        """The estimates for Wald tests, which exclude items with an infinite estimate in any group.

        The likelihood ratio test can include such items, because the likelihood has a finite limit.
        """
        item_mask = self.included_item_mask.copy()
        samples = [sample for sample, _ in self._group_fits]
        while not (estimable_mask := _find_commonly_estimable_items(samples)).all():
            item_mask[item_mask] = estimable_mask
            samples = [
                screen_responses(self._subset_responses(subject_mask, item_mask), self.specification)
                for subject_mask in self._group_masks
            ]
        is_unchanged = (item_mask == self.included_item_mask).all()
        fits = [fit for _, fit in (self._group_fits if is_unchanged else self._fit_groups(item_mask))]
        item_count = item_mask.sum()
        difficulties = np.array([fit.difficulties - fit.difficulties.mean() for fit in fits])
        covariance = np.array([fit.covariance[:item_count, :item_count] for fit in fits])
        return GroupDifficulties(item_mask, difficulties, covariance)

    def build_test_result(
        self, test_name: str, statistic: float, df: int, item_mask: BoolArray
    ) -> GlobalTestResult:
        from scipy.special import chdtrc

        excluded_labels = select_labels(self.responses.items, self.candidate_item_mask & ~item_mask)
        note = self.description + (f"; without {format_list(excluded_labels)}" if excluded_labels else "")
        return GlobalTestResult(test_name, statistic, df, float(chdtrc(df, statistic)), note)


def _find_commonly_estimable_items(samples: list[EstimationSample]) -> BoolArray:
    """Return the mask of items that are estimable, with the same categories, in all `samples`."""
    included_mask = np.all([sample.included_item_mask for sample in samples], axis=0)
    category_mask = np.array([sample.included_category_counts > 0 for sample in samples])
    category_mask = samples[0].threshold_groups.pool(category_mask) > 0
    return included_mask & np.all(category_mask == category_mask[0], axis=(0, 1))


@cache_per_calibration
def build_subject_split(calibration: Calibration, group_column: ColumnSpecification | None) -> SubjectSplit:
    """Split by `group_column`, or if it is None, at the median of the mean score per response."""
    responses = calibration.responses
    item_mask = get_cml_fit(calibration)[0].included_item_mask
    if group_column is not None:
        assignment = build_group_assignment(responses, group_column)
        description = f"groups {format_list(assignment.labels)}"
    else:
        strata = calibration.strata
        mean_scores = divide_or_nan(strata.raw_scores, strata.response_counts)[strata.stratum_indices]
        group_indices = np.where(np.isnan(mean_scores), -1, mean_scores > np.nanmedian(mean_scores))
        assignment = GroupAssignment(["low scores", "high scores"], group_indices)
        description = "split at the median score"
    return SubjectSplit(responses, calibration.specification, assignment, item_mask, description)


@cache_per_calibration
def build_splitter_item_split(calibration: Calibration, item_label: str | None) -> SubjectSplit:
    """Split by the score on `item_label`, or if it is None, on the item with the most balanced split."""
    responses = calibration.responses
    cumulative_counts = responses.category_counts.cumsum(0)
    minority_counts = np.minimum(cumulative_counts, cumulative_counts[-1] - cumulative_counts)
    if item_label is None:
        item_index = int(minority_counts.max(0).argmax())
    else:
        item_index = find_label_index(responses.items, "item", item_label)
    cut_score = int(minority_counts[:, item_index].argmax())
    cut_code = cut_score + responses.min_code
    scores = responses.scores[:, item_index]
    label = truncate_text(responses.items[item_index])
    group_indices = np.where(scores < 0, -1, scores > cut_score)
    assignment = GroupAssignment([f"{label} up to {cut_code}", f"{label} above {cut_code}"], group_indices)
    item_mask = get_cml_fit(calibration)[0].included_item_mask & (
        np.arange(len(responses.items)) != item_index
    )
    return SubjectSplit(responses, calibration.specification, assignment, item_mask, f"split on item {label}")


def run_andersen_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    return build_subject_split(calibration, options.groups).run_likelihood_ratio_test(ANDERSEN_TEST_NAME)


def run_splitter_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    return build_splitter_item_split(calibration, options.item).run_likelihood_ratio_test(SPLITTER_TEST_NAME)


def run_fischer_scheiblechner_test(calibration: Calibration, options: AnalysisOptions) -> GlobalTestResult:
    """Return the Wald statistic H over all items, using the full covariance of the centered estimates."""
    split = build_subject_split(calibration, options.groups)
    item_mask, difficulties, covariance = split.group_difficulties
    # Centering makes the first item's difficulty redundant.
    difficulties = difficulties[:, 1:, None]
    precisions = np.linalg.inv(covariance[:, 1:, 1:])
    deviations = difficulties - np.linalg.solve(precisions.sum(0), (precisions @ difficulties).sum(0))
    statistic = float(np.vdot(deviations, precisions @ deviations))
    return split.build_test_result(FISCHER_SCHEIBLECHNER_TEST_NAME, statistic, deviations[1:].size, item_mask)
