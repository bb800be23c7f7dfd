"""Fit, fair averages, rater agreement and bias, as Linacre's Facets defines them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from xlrasch.analyses.common.residuals import FitStatistics, build_fit_statistics
from xlrasch.analyses.measures.marks import build_mark_table
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.facets import ITEM_FACET_NAME, Facet, find_rater_index
from xlrasch.data.responses import MISSING
from xlrasch.data.subject_attributes import assign_groups, list_factors
from xlrasch.estimation.facets.calibration import FacetCalibration, solve_offsets
from xlrasch.model.item_model import compute_eta
from xlrasch.model.probabilities import compute_probabilities

_BIAS_SCORE_ADJUSTMENT = 0.5


class ElementStatistics(NamedTuple):
    """Of one facet, or of the items. Counts and scores cover the ratings that the measure rests on."""

    name: str
    labels: list[Any]
    measures: FloatArray
    standard_errors: FloatArray
    fit: FitStatistics
    counts: IntArray
    scores: FloatArray  # in the user's codes
    included_mask: BoolArray

    @property
    def observed_averages(self) -> FloatArray:
        return divide_or_nan(self.scores, self.counts)


def _get_mark_table(calibration: FacetCalibration) -> FloatArray:
    """Averages and pass marks are in the marks as entered, which may have been converted to scores."""
    return build_mark_table(calibration.responses)[0][:, calibration.sample.item_mask]


def _get_observed_marks(calibration: FacetCalibration) -> FloatArray:
    return np.take_along_axis(_get_mark_table(calibration), calibration.scores.astype(int), 0)


def _compute_expected_marks(
    calibration: FacetCalibration, locations: FloatArray, eta: FloatArray
) -> FloatArray:
    marks: FloatArray = (compute_probabilities(locations, eta) * _get_mark_table(calibration)[:, None]).sum(0)
    return marks


def _compute_fit_terms(calibration: FacetCalibration) -> FloatArray:
    """Return the (6, rows, items) terms that `build_fit_statistics` takes the sums of."""
    mean, variance, _, fourth_moment = calibration.moments
    variance, squares = variance.clip(1e-100), (calibration.scores - mean) ** 2
    terms = [
        squares,
        squares / variance,
        np.ones(mean.shape),
        variance,
        fourth_moment - variance**2,
        fourth_moment / variance**2,
    ]
    return np.multiply(terms, calibration.included_mask)


def compute_facet_statistics(calibration: FacetCalibration, index: int) -> ElementStatistics:
    sample = calibration.sample
    facet, included_mask = sample.facets[index], sample.element_masks[index]
    sums = np.array([facet.sum_by_element(row) for row in _compute_fit_terms(calibration).sum(2)])
    row_mask = sample.row_mask | (~included_mask[facet.indices] & ~np.isnan(calibration.locations))
    cell_mask = (calibration.scores != MISSING) & row_mask[:, None]
    counts, scores, information = (
        facet.sum_by_element((values * cell_mask).sum(1))
        for values in (
            1,
            _get_observed_marks(calibration),
            calibration.moments.variance,
        )
    )
    return ElementStatistics(
        facet.name,
        facet.labels,
        calibration.measures[index],
        np.sqrt(divide_or_nan(np.ones(1), information)),
        build_fit_statistics(sums[:2], sums[2:], slice(None)),
        counts.astype(int),
        scores,
        included_mask,
    )


def compute_item_statistics(calibration: FacetCalibration) -> ElementStatistics:
    responses, item_mask = calibration.responses, calibration.sample.item_mask
    sums = np.zeros((7, len(item_mask)))
    sums[:6, item_mask] = _compute_fit_terms(calibration).sum(1)
    sums[6, item_mask] = (_get_observed_marks(calibration) * calibration.included_mask).sum(0)
    fit = build_fit_statistics(sums[:2], sums[2:6], slice(None))
    scores = sums[6]
    return ElementStatistics(
        ITEM_FACET_NAME,
        list(responses.items),
        calibration.difficulties,
        fit.standard_errors,
        fit,
        sums[2].astype(int),
        scores,
        item_mask,
    )


def compute_typical_locations(calibration: FacetCalibration, index: int | None) -> FloatArray:
    """Return each element's location with all other facets at their means. None gives all at their means."""
    masks = calibration.sample.element_masks
    means = [values[mask].mean() for values, mask in zip(calibration.measures, masks)]
    center = means[0] - sum(means[1:])
    if index is None:
        return np.array([center])
    locations: FloatArray = center + (calibration.measures[index] - means[index]) * (-1 if index else 1)
    return locations


def compute_mean_scores(calibration: FacetCalibration, locations: FloatArray, eta: FloatArray) -> FloatArray:
    means = _compute_expected_marks(calibration, np.nan_to_num(locations), eta).mean(1)
    return np.where(np.isnan(locations), np.nan, means)


def compute_fair_averages(calibration: FacetCalibration, index: int) -> FloatArray:
    """On one scale the criterion is at its mean too. Otherwise this is the mean over the criteria."""
    eta = calibration.eta
    if calibration.specification.has_common_thresholds:
        eta = compute_eta(
            np.nanmean(calibration.difficulties, keepdims=True), calibration.cumulative_thresholds[:, :1]
        )
    return compute_mean_scores(calibration, compute_typical_locations(calibration, index), eta)


def compute_item_fair_averages(calibration: FacetCalibration) -> FloatArray:
    averages = calibration.difficulties.copy()
    averages[calibration.sample.item_mask] = _compute_expected_marks(
        calibration, compute_typical_locations(calibration, None), calibration.eta
    )[0]
    return averages


def compute_agreement(calibration: FacetCalibration) -> tuple[float, float, float]:
    """Return the pairs of raters under equal conditions, and those that agree and are expected to."""
    facets, mask = calibration.sample.facets, calibration.included_mask
    rater_index = find_rater_index(facets)
    keys = np.zeros(len(mask), np.intp)
    for facet in (*facets[:rater_index], *facets[rater_index + 1 :]):
        keys = np.unique(keys * len(facet.labels) + facet.indices, return_inverse=True)[1]
    rater_keys = np.unique(
        keys * len(facets[rater_index].labels) + facets[rater_index].indices, return_inverse=True
    )[1]

    def sum_pair_products(values: FloatArray | BoolArray) -> float:
        # The squares of a rater's own sums remove the pairs within one rater.
        columns = np.moveaxis(values * mask, -1, 0).reshape(-1, len(mask))
        return (
            sum(
                float((np.bincount(keys, each) ** 2).sum() - (np.bincount(rater_keys, each) ** 2).sum())
                for each in columns
            )
            / 2
        )

    probabilities = compute_probabilities(np.nan_to_num(calibration.locations), calibration.eta)
    indicators = calibration.scores == np.arange(len(probabilities))[:, None, None]
    return sum_pair_products(mask), sum_pair_products(indicators), sum_pair_products(probabilities)


class Bias(NamedTuple):
    """A positive size is a higher score than expected."""

    element: Any
    other_element: Any
    size: float
    se: float
    other_facet: str
    response_count: int
    mean_residual: float


def iter_biases(calibration: FacetCalibration, options: AnalysisOptions) -> Iterator[Bias]:
    """Yield each rater's interaction with each criterion, other facet and group."""
    sample, responses = calibration.sample, calibration.responses
    raters = sample.facets[find_rater_index(sample.facets)]
    item_indices = np.flatnonzero(sample.item_mask).tolist()
    for column, item_index in enumerate(item_indices if item_indices[1:] else ()):
        item = Facet(ITEM_FACET_NAME, [responses.items[item_index]], np.zeros(len(raters.indices), np.intp))
        yield from _iter_cell_biases(calibration, raters, item, slice(column, column + 1))
    others = [facet for facet in sample.facets[1:] if facet is not raters]
    for name, heading in list_factors(responses, options.groups):
        groups = assign_groups(responses, heading)
        others.append(Facet(name, list(groups.labels), groups.group_indices))
    for other in others:
        yield from _iter_cell_biases(calibration, raters, other, slice(None))


def _iter_cell_biases(
    calibration: FacetCalibration, raters: Facet, other: Facet, columns: slice
) -> Iterator[Bias]:
    mask = calibration.included_mask[:, columns]
    if not (row_mask := mask.any(1) & (other.indices >= 0)).any():
        return
    keys, indices = np.unique(
        (raters.indices * len(other.labels) + other.indices)[row_mask], return_inverse=True
    )
    scores = calibration.scores[row_mask, columns]
    sizes, errors, _ = solve_offsets(
        calibration.locations[row_mask], calibration.eta[:, columns], scores, indices, _BIAS_SCORE_ADJUSTMENT
    )
    counts = np.bincount(indices, mask[row_mask].sum(1))
    residuals = (
        np.bincount(indices, ((scores - calibration.moments.mean[row_mask, columns]) * mask[row_mask]).sum(1))
        / counts
    )
    for key, size, error, count, residual in zip(keys.tolist(), sizes, errors, counts, residuals):
        rater_index, other_index = divmod(key, len(other.labels))
        yield Bias(
            raters.labels[rater_index],
            other.labels[other_index],
            size,
            error,
            other.name,
            int(count),
            residual,
        )


def compute_decisions(
    calibration: FacetCalibration, options: AnalysisOptions
) -> tuple[BoolArray, BoolArray] | None:
    """Return who meets the standard with typical raters, and who does by the scores as given."""
    if options.cut is None and options.pass_mark is None:
        return None
    responses, item_mask = calibration.responses, calibration.sample.item_mask
    marks, bounds = build_mark_table(responses)
    subjects, eta = compute_facet_statistics(calibration, 0), calibration.eta
    fair_scores = compute_mean_scores(calibration, compute_typical_locations(calibration, 0), eta)
    lowest, highest = bounds[:, item_mask].mean(1)
    if options.cut is not None:
        offset = np.nanmean(compute_typical_locations(calibration, 0) - subjects.measures, keepdims=True)
        standard = compute_mean_scores(
            calibration, offset + calibration.scale.convert_to_logits(options.cut), eta
        )[0]
    elif isinstance(options.pass_mark, str):
        standard = lowest + float(options.pass_mark[:-1]) / 100 * (highest - lowest)
    else:
        counts = responses.category_counts
        excluded_total = np.nansum(divide_or_nan((marks * counts).sum(0), counts.sum(0))[~item_mask])
        standard = ((options.pass_mark or 0) - excluded_total) / eta.shape[1]
        if not lowest < standard <= highest:
            raise RaschError(
                "pass_mark={:g} does not divide one rater's totals, which run from {:g} to {:g}.".format(
                    options.pass_mark or 0, *bounds.sum(1)
                ),
                "Give one rater's total over all criteria, or a percentage such as 60%.",
            )
    return fair_scores >= standard - 1e-6, subjects.observed_averages >= standard - 1e-6
