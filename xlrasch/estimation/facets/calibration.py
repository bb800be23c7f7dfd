"""A fitted many-facet model, with measures for the excluded extreme elements."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.errors import format_count, format_list, truncate_text
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.facets import ITEM_FACET_NAME, Facet
from xlrasch.data.responses import MISSING, Responses, select_labels
from xlrasch.estimation.extremes import EXTREME_SCORE_ADJUSTMENT
from xlrasch.estimation.facets.joint import estimate_facets
from xlrasch.estimation.facets.sample import FacetSample
from xlrasch.model.item_model import compute_eta
from xlrasch.model.probabilities import Moments, compute_moments
from xlrasch.model.specification import ModelSpecification

_MAX_OFFSET_ITERATIONS = 100
_OFFSET_TOLERANCE = 1e-9
# The subjects' measures absorb part of a drift, so the displacement understates it.
_MIN_DISPLACEMENT, _MIN_DISPLACEMENT_Z = 0.25, 3.0


@dataclass(frozen=True, eq=False)
class FacetCalibration:
    sample: FacetSample
    options: EstimationOptions
    scale: ReportingScale
    measures: list[FloatArray]  # of each facet: abilities, then severities. NaN without a usable rating
    difficulties: FloatArray  # NaN for an excluded item
    cumulative_thresholds: FloatArray  # of the included items
    constrained_information: FloatArray
    log_likelihood: float
    iteration_count: int
    drifted_labels: tuple[Any, ...] = ()  # of the anchors that were released for it

    @property
    def responses(self) -> Responses:
        return self.sample.responses

    @property
    def specification(self) -> ModelSpecification:
        return self.sample.specification

    @cached_property
    def eta(self) -> FloatArray:
        return compute_eta(self.difficulties[self.sample.item_mask], self.cumulative_thresholds)

    @cached_property
    def locations(self) -> FloatArray:
        return compute_row_locations(self.sample.facets, self.measures)

    @cached_property
    def moments(self) -> Moments:
        """Of all rows and the included items. A row without a location is taken to be at 0."""
        return compute_moments(np.nan_to_num(self.locations), self.eta)

    @cached_property
    def scores(self) -> IntArray:
        return self.responses.scores[:, self.sample.item_mask]

    @cached_property
    def included_mask(self) -> BoolArray:
        return (self.scores != MISSING) & self.sample.row_mask[:, None]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        sample, notes = self.sample, [*self.responses.notes]
        names_and_labels = [(facet.name, facet.labels) for facet in sample.facets] + [
            (ITEM_FACET_NAME, self.responses.items)
        ]
        for (name, labels), mask in zip(names_and_labels, [*sample.element_masks, sample.item_mask]):
            if excluded := select_labels(labels, ~mask):
                notes.append(
                    "Left out of estimation, for having no scores or only the lowest or highest: "
                    f"{truncate_text(name)} "
                    f"{format_list(excluded)}."
                )
        anchored_count = sum(int(np.isfinite(values).sum()) for values in sample.anchor_values)
        if (fixed_values := sample.item_model.fixed_values) is not None:
            anchored_count += int(np.isfinite(fixed_values[: sample.item_model.item_count]).sum())
        if anchored_count:
            notes.append(
                f"Anchored: {format_count(anchored_count, 'element')}. "
                "A facet without anchors is centred on 0."
            )
        return tuple(notes)


def compute_row_locations(facets: list[Facet], measures: list[FloatArray]) -> FloatArray:
    abilities, *severities = (values[facet.indices] for facet, values in zip(facets, measures))
    return np.subtract(abilities, sum(severities))


def calibrate_facets(
    sample: FacetSample, options: EstimationOptions, scale: ReportingScale
) -> FacetCalibration:
    result, item_model = estimate_facets(sample, options), sample.item_model
    measures = [np.full(len(mask), np.nan) for mask in sample.element_masks]
    selections = [slice(len(sample.projection), None), *sample.parameter_slices]
    for values, mask, selection in zip(measures, sample.element_masks, selections):
        values[mask] = result.parameters[selection]
    difficulties = np.full(len(sample.item_mask), np.nan)
    difficulties[sample.item_mask] = result.parameters[: item_model.item_count]
    _measure_extreme_elements(sample, measures, item_model.compute_eta(result.parameters))
    return FacetCalibration(
        sample,
        options,
        scale,
        measures,
        difficulties,
        item_model.get_cumulative_thresholds(result.parameters),
        result.state.constrained_information,
        result.state.log_likelihood,
        result.iteration_count,
    )


def find_drifted_anchor(calibration: FacetCalibration) -> tuple[str, Any] | None:
    """Return the facet and label of the most displaced anchor. Of two anchors, neither is to blame."""
    sample, candidates = calibration.sample, []
    for facet, values, mask in zip(sample.facets, sample.anchor_values, sample.element_masks):
        if (np.isfinite(values) & mask).sum() > 2:
            row_mask = sample.row_mask & np.isfinite(values)[facet.indices]
            element_indices, indices = np.unique(facet.indices[row_mask], return_inverse=True)
            offsets, errors, _ = solve_offsets(
                calibration.locations[row_mask],
                calibration.eta,
                calibration.scores[row_mask],
                indices,
                EXTREME_SCORE_ADJUSTMENT,
            )
            candidates += [
                (abs(offset) / error, facet.name, facet.labels[index])
                for index, offset, error in zip(element_indices.tolist(), offsets, errors)
                if abs(offset) >= max(_MIN_DISPLACEMENT, _MIN_DISPLACEMENT_Z * error)
            ]
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _measure_extreme_elements(sample: FacetSample, measures: list[FloatArray], eta: FloatArray) -> None:
    """Fill in `measures` from the rows whose other elements have one, until no more can be."""
    scores = sample.responses.scores[:, sample.item_mask]
    has_progress = True
    while has_progress:
        has_progress = False
        for index, (facet, values) in enumerate(zip(sample.facets, measures)):
            locations = compute_row_locations(
                sample.facets, [*measures[:index], np.zeros(len(values)), *measures[index + 1 :]]
            )
            row_mask = np.isnan(values)[facet.indices] & ~np.isnan(locations) & (scores != MISSING).any(1)
            if row_mask.any():
                element_indices, indices = np.unique(facet.indices[row_mask], return_inverse=True)
                offsets, _, _ = solve_offsets(
                    locations[row_mask], eta, scores[row_mask], indices, EXTREME_SCORE_ADJUSTMENT
                )
                values[element_indices] = -offsets if index else offsets
                has_progress = True


def solve_offsets(
    locations: FloatArray, eta: FloatArray, scores: IntArray, group_indices: IntArray, adjustment: float
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return the shift of each group of rows that makes its expected score the observed one.

    The standard errors and the mask of extreme scores, which are moved inward by `adjustment`, follow.
    """
    observed_mask = scores != MISSING

    def sum_by_group(values: FloatArray | IntArray) -> FloatArray:
        return np.bincount(group_indices, (values * observed_mask).sum(1)).astype(float)

    lowest, highest = map(sum_by_group, find_nonzero_bounds(np.isfinite(eta)))
    totals = sum_by_group(scores)
    targets = totals.clip(lowest + adjustment, highest - adjustment)
    offsets, limits, steps = np.zeros(len(totals)), np.ones(len(totals)), np.zeros(len(totals))
    for _ in range(_MAX_OFFSET_ITERATIONS):
        moments = compute_moments(locations + offsets[group_indices], eta)
        information = sum_by_group(moments.variance) + 1e-12
        full_steps = (targets - sum_by_group(moments.mean)) / information
        limits[full_steps * steps < 0] *= 0.7  # damps oscillation around the root
        steps = full_steps.clip(-limits, limits)
        offsets += steps
        if np.abs(steps).max() < _OFFSET_TOLERANCE:
            break
    return offsets, information**-0.5, targets != totals
