"""Calibration: screening, existence checks, estimation, and measures for the excluded extreme scores."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray, count_codes, limit_blas_threads
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.responses import Responses, subset_responses
from xlrasch.data.score_strata import ScoreStrata, stratify_subjects
from xlrasch.estimation.anchoring import Anchors
from xlrasch.estimation.calibration import Calibration, cache_per_calibration, require_convergence
from xlrasch.estimation.cml import estimate_cml
from xlrasch.estimation.estimates import Estimates, count_subject_successes
from xlrasch.estimation.existence import check_connectivity, check_mle_existence
from xlrasch.estimation.extremes import estimate_adjusted_measures, estimate_extreme_measures
from xlrasch.estimation.jml import estimate_jml, estimate_penalized_jml
from xlrasch.estimation.mml import estimate_mml
from xlrasch.estimation.prox import estimate_prox
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.screening import check_anchor_compatibility, check_sample_size, screen_responses
from xlrasch.model.ability import ABILITY_ESTIMATORS, estimate_wle
from xlrasch.model.latent_design import LatentDesign
from xlrasch.model.model_selection import select_model
from xlrasch.model.specification import ModelSpecification

_ESTIMATORS = {
    "ucon": estimate_jml,
    "cmle": estimate_cml,
    "mml": estimate_mml,
    "prox": estimate_prox,
    "penalized": estimate_penalized_jml,
}
_REFIT_ITERATIONS = 200


def calibrate_responses(
    responses: Responses, options: EstimationOptions, scale: ReportingScale, anchors: Anchors | None = None
) -> Calibration:
    """Fit the model. The result may not have converged: see `require_convergence`."""
    specification = select_model(responses, options) if anchors is None else anchors.specification
    sample = build_estimation_sample(responses, specification, options, anchors)
    return _estimate_calibration(sample, options, scale)


def refit_by_method(calibration: Calibration, method: str, anchors: Anchors | None) -> Calibration:
    """Fit the same model to the same responses, without covariates.

    If anchors are dropped, each set of items that only they connected gets its own origin.
    """
    options = _get_refit_options(calibration, method)
    sample = build_estimation_sample(
        calibration.responses,
        calibration.specification,
        options,
        anchors,
        separates_components=anchors is None and calibration.sample.anchors is not None,
        strata=calibration.strata,
    )
    return require_convergence(_estimate_calibration(sample, options, calibration.scale))


def refit_items(calibration: Calibration, item_mask: BoolArray) -> Calibration:
    """Fit the items of `item_mask` alone, without anchors. Under model=auto, equal ranges give one scale."""
    responses = subset_responses(calibration.responses, None, item_mask)
    specification = calibration.specification
    if specification.is_inferred and not np.ptp(responses.item_ranges, axis=1).any():
        specification = select_model(replace(responses, has_mixed_ranges=False), calibration.options)
    sample = build_estimation_sample(responses, specification, calibration.options)
    return require_convergence(_estimate_calibration(sample, calibration.options, calibration.scale))


def refit_with_scores(calibration: Calibration, scores: IntArray) -> Calibration:
    """Fit the same model, with the same options and anchors, to other scores of the same shape and range."""
    responses, options, anchors = calibration.responses, calibration.options, calibration.sample.anchors
    counts = count_codes(scores, responses.max_score + 1)
    responses = replace(responses, scores=scores, category_counts=counts, choices=())
    sample = build_estimation_sample(responses, calibration.specification, options, anchors)
    return require_convergence(_estimate_calibration(sample, options, calibration.scale))


def build_estimation_sample(
    responses: Responses,
    specification: ModelSpecification,
    options: EstimationOptions,
    anchors: Anchors | None = None,
    *,
    separates_components: bool = False,
    strata: ScoreStrata | None = None,
) -> EstimationSample:
    """Return the screened sample. Raise RaschError if it has no finite estimates under `options.method`."""
    if options.covariates:
        design = LatentDesign.from_groups(np.zeros(len(responses.scores), np.intp))
        strata = stratify_subjects(
            responses, design.add_covariates(responses, options.covariates).row_indices
        )
    sample = screen_responses(responses, specification, options.method, anchors, strata)
    sample = replace(sample, separates_components=separates_components)
    check_sample_size(sample)
    if anchors is not None:
        check_anchor_compatibility(sample)
    with limit_blas_threads(sample.item_model.parameter_count):
        if options.method in ("mml", "penalized"):
            check_connectivity(sample)
        else:
            check_mle_existence(sample)
    return sample


def get_jml_calibration(calibration: Calibration) -> Calibration:
    """Return the uncorrected JML calibration of the same data, which the classic fit statistics require.

    If it does not exist, or the design distorts it, the items keep their penalized or marginal estimates.
    """
    options = calibration.options
    if options.method == "ucon" and options.subject_estimator == "ml":
        return calibration
    return _refit_by_jml(calibration)


def get_unanchored_jml_calibration(calibration: Calibration) -> Calibration:
    """Return the JML calibration without anchors, which has the same subjects and items as the CML fit."""
    if calibration.sample.anchors is not None:
        calibration = _refit_by_jml_without_anchors(calibration)
    return get_jml_calibration(calibration)


@cache_per_calibration
def _refit_by_jml_without_anchors(calibration: Calibration) -> Calibration:
    return refit_by_method(calibration, "ucon", None)


@cache_per_calibration
def _refit_by_jml(calibration: Calibration) -> Calibration:
    method = calibration.options.method
    if method not in ("mml", "penalized"):
        options = _get_refit_options(calibration, "ucon")
        return require_convergence(_estimate_calibration(calibration.sample, options, calibration.scale))
    if method == "penalized" or not calibration.responses.item_selection_evidence:
        with suppress(RaschError):
            return refit_by_method(calibration, "ucon", calibration.sample.anchors)
    return calibration if method == "penalized" else _measure_by_maximum_likelihood(calibration)


def _measure_by_maximum_likelihood(calibration: Calibration) -> Calibration:
    """Return `calibration` with ML abilities, and with extreme scores excluded from fit statistics."""
    sample = calibration.sample
    options = replace(calibration.options, abilities="ml")
    difficulty_se = calibration.difficulty_se[sample.included_item_mask]
    estimates = Estimates(calibration.parameters, difficulty_se, np.empty(0), np.empty(0), np.nan, 0, True)
    nonextreme_mask = sample.included_stratum_mask.copy()
    nonextreme_mask[sample.included_stratum_mask] = np.minimum(*count_subject_successes(sample)) > 0
    measured = _build_calibration(sample, estimates, options, calibration.scale)
    return replace(measured, included_stratum_mask=nonextreme_mask)


def _get_refit_options(calibration: Calibration, method: str) -> EstimationOptions:
    return replace(
        calibration.options, method=method, abilities=None, covariates=(), iterations=_REFIT_ITERATIONS
    )


def _estimate_calibration(
    sample: EstimationSample, options: EstimationOptions, scale: ReportingScale
) -> Calibration:
    with limit_blas_threads(sample.item_model.parameter_count):
        return _build_calibration(sample, _ESTIMATORS[options.method](sample, options), options, scale)


def _build_calibration(
    sample: EstimationSample, estimates: Estimates, options: EstimationOptions, scale: ReportingScale
) -> Calibration:
    estimator = ABILITY_ESTIMATORS.get(options.subject_estimator)
    if estimator and (options.method == "mml" or (estimator is estimate_wle and options.method != "cmle")):
        strata, mask = sample.strata, sample.included_stratum_mask
        abilities, ability_se = estimate_adjusted_measures(
            estimator,
            sample.item_model.compute_eta(estimates.parameters),
            sample.observed_mask,
            sample.raw_scores,
            strata.raw_scores[mask],
            strata.pattern_indices[mask],
        )
        estimates = replace(
            estimates, abilities=abilities, ability_se=ability_se, ability_estimator=estimator
        )
    stratum_estimates, item_estimates, cumulative_thresholds = estimate_extreme_measures(sample, estimates)
    return Calibration(
        responses=sample.responses,
        strata=sample.strata,
        abilities=stratum_estimates[0],
        difficulties=item_estimates[0],
        cumulative_thresholds=cumulative_thresholds,
        included_stratum_mask=sample.included_stratum_mask,
        included_item_mask=sample.included_item_mask,
        sample=sample,
        options=options,
        scale=scale,
        ability_se=stratum_estimates[1],
        difficulty_se=item_estimates[1],
        ability_estimator=estimates.ability_estimator,
        difficulty_estimator=estimates.difficulty_estimator,
        log_likelihood=estimates.log_likelihood,
        iteration_count=estimates.iteration_count,
        converged=estimates.converged,
        parameters=estimates.parameters,
        covariance=estimates.covariance,
    )
