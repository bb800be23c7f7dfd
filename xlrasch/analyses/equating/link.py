"""The link from an unanchored fit to a bank, with screening for drift. Values are in logits."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from xlrasch.analyses.dif.contrasts import MODERATE_DIF_LOGITS
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError
from xlrasch.data.bank import Bank
from xlrasch.estimation.anchoring import align_with_bank
from xlrasch.estimation.calibrate import get_unanchored_jml_calibration
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.consistent_fits import ItemEstimates, estimate_free_items
from xlrasch.inference.p_values import (
    SIGNIFICANCE_LEVEL,
    apply_bonferroni_correction,
    compute_two_sided_p_value,
)
from xlrasch.inference.population_fits import fit_cohort
from xlrasch.model.item_model import compute_locations

_MAX_ANCHOR_SCREENING_ITERATIONS = 20  # convergence typically takes 2 or 3
_MAX_TAIL_Z = 4
# Centered difficulties that were rounded to two decimals have a mean within this distance of 0.
_BANK_CENTERING_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class EquatingLink:
    """The link of one connected set of items. Arrays cover those of them that are in the bank.

    An item that is not comparable has a NaN difficulty.
    """

    item_indices: IntArray  # into Responses.items
    bank_difficulties: FloatArray
    free_difficulties: FloatArray
    covariance: FloatArray  # of free_difficulties - bank_difficulties, by sampling
    released_mask: BoolArray  # by the user
    test_count: int  # of all links
    anchor_weights: FloatArray  # weights in the equating constant, summing to 1
    drift_variance: float = 0.0  # of the anchors' true displacements
    has_majority: bool = True

    @property
    def comparable_mask(self) -> BoolArray:
        return np.isfinite(self.free_difficulties - self.bank_difficulties)

    @property
    def constant(self) -> float:
        """The shift that transforms a measure of the unanchored fit to the bank's scale."""
        return float(self.anchor_weights @ np.nan_to_num(self.bank_difficulties - self.free_difficulties))

    @property
    def constant_se(self) -> float:
        weights = self.anchor_weights
        return float(
            np.sqrt(max(weights @ self.covariance @ weights, 0) + self.drift_variance * weights @ weights)
        )

    @property
    def displacement(self) -> FloatArray:
        return self.free_difficulties + self.constant - self.bank_difficulties

    @property
    def displacement_se(self) -> FloatArray:
        """The sampling error of `displacement`. NaN for an item that is the only anchor."""
        covariances = self.covariance @ self.anchor_weights
        variance = self.covariance.diagonal() - 2 * covariances + self.anchor_weights @ covariances
        return np.sqrt(
            np.where(self.comparable_mask & (self.anchor_weights < 1), variance.clip(1e-12), np.nan)
        )

    @property
    def corrected_p(self) -> FloatArray:
        return self.compute_corrected_p_values(self.displacement)

    @property
    def drifted_mask(self) -> BoolArray:
        """The anchors that the drift screening excluded."""
        return self.comparable_mask & ~self.released_mask & (self.anchor_weights == 0)

    def compute_corrected_p_values(self, displacements: FloatArray) -> FloatArray:
        p_values = compute_two_sided_p_value(displacements / self.displacement_se)
        return apply_bonferroni_correction(p_values, self.test_count)

    def with_anchors(self, anchor_mask: BoolArray) -> EquatingLink:
        """Return a copy with inverse-variance weights on the items in `anchor_mask`."""
        precision = anchor_mask / (self.covariance.diagonal().clip(1e-12) + self.drift_variance)
        return replace(self, anchor_weights=precision / precision.sum())

    def with_drift_variance(self) -> EquatingLink:
        """Add the anchors' scatter beyond sampling, by the method of DerSimonian and Laird (1986).

        A drifted anchor counts too if it is only the tail of that scatter.
        """
        anchor_mask = self.anchor_weights > 0
        if anchor_mask.sum() == 1:
            return self
        squares, variances = self.displacement**2, self.displacement_se**2

        def estimate_variance(mask: BoolArray) -> float:
            weights = self.with_anchors(mask).anchor_weights
            return max(float(weights @ np.nan_to_num(squares - variances) / (1 - weights @ weights)), 0)

        tail_mask = self.drifted_mask & (
            squares < _MAX_TAIL_Z**2 * (variances + estimate_variance(anchor_mask))
        )
        return replace(self, drift_variance=estimate_variance(anchor_mask | tail_mask)).with_anchors(
            anchor_mask
        )


@cache_per_calibration
def compute_equating_links(calibration: Calibration) -> list[EquatingLink]:
    """Return a link for each set of items that subjects connect. Usually there is one."""
    bank, estimates = _get_comparable_estimates(calibration)
    anchors, sample = calibration.sample.anchors, estimates.sample
    assert anchors is not None
    item_mask, item_model = sample.included_item_mask, sample.item_model
    # A difficulty depends on the categories in use, so it is corrected to the bank's by its thresholds.
    bank_thresholds = align_with_bank(sample.responses, bank)[2][:, item_mask]
    range_shifts = compute_locations(np.nan_to_num(bank_thresholds, posinf=np.inf), item_model.category_mask)
    free_difficulties = np.full(len(item_mask), np.nan)
    free_difficulties[item_mask] = estimates.parameters[: item_model.item_count] - range_shifts
    bank_difficulties = np.append(bank.difficulties, np.nan)[anchors.bank_indices]
    released_mask = ~anchors.anchored_mask & ~anchors.drifted_mask
    comparable_mask = np.isfinite(free_difficulties - bank_difficulties)
    component_indices = np.zeros(len(item_mask), int)
    if item_model.component_indices is not None:
        component_indices[item_mask] = item_model.component_indices
    links = []
    for component_index in range(component_indices.max() + 1):
        item_indices = np.flatnonzero((anchors.bank_indices >= 0) & (component_indices == component_index))
        if not (candidate_mask := (comparable_mask & ~released_mask)[item_indices]).any():
            raise RaschError(
                f"No anchor ({len(item_indices)} matched) can be compared with the bank: "
                "each is released, has "
                "a zero or perfect score, or uses other categories.",
                "Add anchors or subjects.",
            )
        sample_indices = (item_mask.cumsum() - 1)[item_indices]
        bank_covariance = _estimate_bank_covariance(bank, anchors.bank_indices[item_indices])
        link = EquatingLink(
            item_indices,
            bank_difficulties[item_indices],
            free_difficulties[item_indices],
            estimates.covariance[np.ix_(sample_indices, sample_indices)] + bank_covariance,
            released_mask[item_indices],
            int(comparable_mask.sum()),
            candidate_mask * 0.0,
        )
        links.append(_screen_drifted_anchors(link.with_anchors(candidate_mask)).with_drift_variance())
    return links


def find_drifted_anchors(calibration: Calibration) -> BoolArray:
    """Return a mask over all items. It is empty if the data is too sparse for an unanchored fit."""
    drifted_mask = np.zeros(len(calibration.difficulties), bool)
    with suppress(RaschError):  # the findings report the cause
        for link in compute_equating_links(calibration):
            drifted_mask[link.item_indices] = link.drifted_mask
    return drifted_mask


def estimate_cohort_change(calibration: Calibration) -> tuple[float, float]:
    """Return this cohort's mean less that of the bank's, and its SE. NaN if the bank has no cohort."""
    links = compute_equating_links(calibration)
    bank, estimates = _get_comparable_estimates(calibration)
    if bank.cohort is None:
        return np.nan, np.nan
    sample, parameters = estimates.sample, estimates.parameters.copy()
    component_indices = sample.item_model.component_indices
    if component_indices is None:
        component_indices = np.zeros(sample.item_model.item_count, int)
    parameters[: len(component_indices)] += np.array([link.constant for link in links])[component_indices]
    cohort = fit_cohort(estimates._replace(parameters=parameters))
    shares = np.bincount(component_indices[sample.observed_mask.argmax(1)], sample.weight_sums)
    link_errors = shares / shares.sum() * [link.constant_se for link in links]
    return cohort.mean - bank.cohort.mean, float(np.linalg.norm([cohort.se, bank.cohort.se, *link_errors]))


@cache_per_calibration
def _get_comparable_estimates(calibration: Calibration) -> tuple[Bank, ItemEstimates]:
    """Return consistent values from both calibrations, or JML values if the bank has only those."""
    anchors = calibration.sample.anchors
    if anchors is None:
        raise RaschError(
            "Equating requires a bank, but the option anchors is not set.", "Set anchors= to a bank."
        )
    if anchors.consistent is not None:
        return anchors.consistent.bank, estimate_free_items(calibration)
    bank = replace(anchors.bank, cohort=None)
    if calibration.responses.item_selection_evidence:
        return bank, estimate_free_items(calibration)
    free = get_unanchored_jml_calibration(calibration)
    variances = np.zeros(len(free.parameters))
    variances[: free.sample.item_model.item_count] = free.difficulty_se[free.included_item_mask] ** 2
    project = free.sample.item_model.project_onto_constraint
    return bank, ItemEstimates(free.sample, free.parameters, project(project(np.diag(variances)).T))


def _screen_drifted_anchors(initial_link: EquatingLink) -> EquatingLink:
    """Return the link without its drifted anchors, or with all of them if no majority is stable.

    The first iteration centers on the median displacement, which is robust to a drifting minority. Later
    iterations test each anchor against the stable set.
    """
    link, candidate_mask = initial_link, initial_link.anchor_weights > 0
    displacements: FloatArray = link.displacement - np.median(link.displacement[candidate_mask])
    for _ in range(_MAX_ANCHOR_SCREENING_ITERATIONS):
        significant_mask = link.compute_corrected_p_values(displacements) < SIGNIFICANCE_LEVEL
        stable_mask = candidate_mask & ~(significant_mask & (np.abs(displacements) >= MODERATE_DIF_LOGITS))
        if 2 * stable_mask.sum() <= candidate_mask.sum():
            return replace(initial_link, has_majority=False)
        link = initial_link.with_anchors(stable_mask)
        if np.array_equal(displacements, link.displacement, equal_nan=True):
            break
        displacements = link.displacement
    return link


def _estimate_bank_covariance(bank: Bank, bank_indices: IntArray) -> FloatArray:
    """Return the approximate covariance of the bank difficulties at `bank_indices`.

    A bank stores only standard errors. A centered bank gets the covariances that centering induces; any
    other bank gets a diagonal matrix.
    """
    variances = np.nan_to_num(bank.standard_errors) ** 2
    item_count = len(variances)
    if item_count < 3 or abs(np.nanmean(bank.difficulties)) > _BANK_CENTERING_TOLERANCE:
        return np.diag(variances[bank_indices])
    if bank.has_consistent_method:  # its standard errors already refer to centered difficulties
        variances = np.maximum(variances - variances.mean() / (item_count - 1), 0) / (1 - 2 / item_count)
    selected_variances = variances[bank_indices]
    centering_terms = variances.mean() - np.add.outer(selected_variances, selected_variances)
    return np.diag(selected_variances) + centering_terms / item_count
