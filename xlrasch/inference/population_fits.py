"""Marginal fits of the ability distribution on the scale of a calibration, whatever its method is."""

from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, compute_masked_sums
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.data.bank import Cohort
from xlrasch.data.subject_attributes import build_group_assignment
from xlrasch.estimation.calibrate import build_estimation_sample
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.mml import MmlFit, build_default_design, count_subjects, extract_marginal_data
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.consistent_fits import (
    MML_OPTIONS,
    ItemEstimates,
    compute_origin_shift,
    estimate_items_on_scale,
    expand_eta,
    fit_mml_to_convergence,
    get_consistent_method,
)
from xlrasch.model.latent_design import LatentDesign

MIN_GROUP_SIZE = 5  # of subjects without an extreme score
MIN_NONEXTREME_SHARE = 0.25  # with fewer, the estimates extrapolate from one tail of the distribution
# The correlation of ability with the mean difficulty of a subject's items, beyond which forms were targeted.
_MIN_TARGETING_CORRELATION = 0.1
_MIN_TARGETING_Z = 3.5


class PopulationFit(NamedTuple):
    """The first coefficients are those of `labels`. One more group has any subjects without a label."""

    fit: MmlFit
    origin_shift: float  # from the fit's origin to the calibration's
    labels: list[Any]
    subject_counts: IntArray
    estimable_mask: BoolArray


@cache_per_calibration
def fit_population(
    calibration: Calibration,
    groups: ColumnSpecification | None = None,
    covariates: tuple[ColumnSpecification, ...] = (),
) -> PopulationFit:
    """Fit a normal distribution to each group, with `covariates` as further predictors of the mean."""
    responses = calibration.responses
    labels, group_indices = ["all"], np.zeros(len(responses.scores), np.intp)
    if groups is not None:
        assignment = build_group_assignment(responses, groups)
        labels = assignment.labels
        group_indices = np.where(assignment.group_indices < 0, len(labels), assignment.group_indices)
    sample = _get_marginal_sample(calibration)
    data = extract_marginal_data(sample)
    counts, nonextreme_counts = count_subjects(data, group_indices)
    estimable_mask = nonextreme_counts >= np.maximum(MIN_GROUP_SIZE, MIN_NONEXTREME_SHARE * counts)
    design = LatentDesign.from_groups(group_indices, ~estimable_mask)
    design = design.add_covariates(responses, covariates, skips_redundant=groups is not None)
    if _are_forms_targeted(calibration, design):
        # One distribution across targeted forms would bias the items, so they keep conditional estimates.
        sample, parameters, _ = estimate_items_on_scale(calibration)
        data = extract_marginal_data(sample, parameters)
    fit = fit_mml_to_convergence(data, design)
    is_anchored = calibration.sample.anchors is not None
    shift = 0.0 if is_anchored else compute_origin_shift(calibration, expand_eta(sample, fit.parameters))
    return PopulationFit(fit, shift, labels, counts[: len(labels)], estimable_mask[: len(labels)])


def fit_cohort(estimates: ItemEstimates) -> Cohort:
    """Return the distribution of all subjects, with the items fixed."""
    data = extract_marginal_data(estimates.sample, estimates.parameters)
    fit = fit_mml_to_convergence(data, build_default_design(data, estimates.sample.anchors))
    standard_error = np.sqrt(fit.coefficient_covariance[0, 0])
    return Cohort(float(fit.coefficients[0]), float(standard_error), float(fit.standard_deviations[0]))


def _get_marginal_sample(calibration: Calibration) -> EstimationSample:
    if calibration.options.method == "mml":
        return calibration.sample
    anchors = calibration.sample.anchors
    return build_estimation_sample(
        calibration.responses,
        calibration.specification,
        MML_OPTIONS,
        anchors and (anchors.consistent or anchors),
        strata=calibration.strata,
    )


def _are_forms_targeted(calibration: Calibration, design: LatentDesign) -> bool:
    """Return whether ability predicts the difficulty of a subject's items, beyond what `design` explains."""
    strata = calibration.strata
    if get_consistent_method(calibration) == "mml" or not np.ptp(strata.pattern_indices):
        return False
    difficulties = np.nan_to_num(calibration.difficulties)
    mean_difficulties = compute_masked_sums(strata.observed_mask, difficulties) / strata.response_counts.clip(
        1
    )
    values = np.column_stack([calibration.abilities, mean_difficulties])[strata.stratum_indices]
    measured_mask = np.isfinite(values[:, 0])
    values, row_indices = values[measured_mask], design.row_indices[measured_mask]
    counts, *sums = (np.bincount(row_indices, weights, len(design.matrix)) for weights in (None, *values.T))
    slopes = np.linalg.lstsq(
        (design.matrix.T * counts) @ design.matrix, design.matrix.T @ np.transpose(sums)
    )[0]
    residuals: FloatArray = values - (design.matrix @ slopes)[row_indices]
    products = residuals.T @ residuals
    correlation = abs(products[0, 1]) / np.sqrt(products[0, 0] * products[1, 1] + 1e-6)
    return bool(correlation > max(_MIN_TARGETING_CORRELATION, _MIN_TARGETING_Z / np.sqrt(len(values))))
