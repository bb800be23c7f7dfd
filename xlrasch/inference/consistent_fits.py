"""Fits whose item estimates are consistent, whatever the option method is.

They are conditional, or marginal where item selection depended on the responses.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.responses import Responses
from xlrasch.estimation.calibrate import build_estimation_sample, refit_by_method
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit, SufficientStatistics, maximize_conditional_likelihood
from xlrasch.estimation.marginal_likelihood import MarginalData
from xlrasch.estimation.mml import (
    MmlFit,
    build_default_design,
    extract_marginal_data,
    maximize_marginal_likelihood,
)
from xlrasch.estimation.sample import EstimationSample
from xlrasch.model.item_model import compute_locations
from xlrasch.model.latent_design import LatentDesign
from xlrasch.model.specification import ModelSpecification

type ConsistentFit = CmlFit | MmlFit

# Fixed, so that the user's precision and iterations options do not affect test statistics.
CML_OPTIONS = EstimationOptions(method="cmle", precision=1e-6, iterations=200)
MML_OPTIONS = EstimationOptions(method="mml", precision=1e-6, iterations=200)
_MAX_PARAMETERS_FOR_EXACT_COVARIANCE = 200


class ItemEstimates(NamedTuple):
    sample: EstimationSample
    parameters: FloatArray
    covariance: FloatArray

    @classmethod
    def from_calibration(cls, calibration: Calibration) -> ItemEstimates:
        """`calibration` is by cmle or mml."""
        assert calibration.covariance is not None
        return cls(calibration.sample, calibration.parameters, calibration.covariance)

    def compute_eta(self) -> FloatArray:
        """Return eta for all items, with NaN for the excluded ones."""
        return expand_eta(self.sample, self.parameters)


def expand_eta(sample: EstimationSample, parameters: FloatArray) -> FloatArray:
    eta = np.full(sample.included_category_counts.shape, np.nan)
    eta[:, sample.included_item_mask] = sample.item_model.compute_eta(parameters)
    return eta


def fit_cml_to_convergence(
    statistics: SufficientStatistics, initial_parameters: FloatArray | None = None
) -> CmlFit:
    return _require_convergence(
        maximize_conditional_likelihood(statistics, CML_OPTIONS, initial_parameters), "CML"
    )


def fit_mml_to_convergence(data: MarginalData, design: LatentDesign | None = None) -> MmlFit:
    fit = maximize_marginal_likelihood(data, design or build_default_design(data), MML_OPTIONS)
    return _require_convergence(fit, "MML")


def _require_convergence[Fit: (CmlFit, MmlFit)](fit: Fit, name: str) -> Fit:
    if not fit.converged:
        raise RaschError(
            f"The {name} estimates do not converge in {CML_OPTIONS.iterations} iterations.",
            "Merge rare categories, or add subjects.",
        )
    return fit


def refit_consistently(
    calibration: Calibration, responses: Responses, specification: ModelSpecification
) -> tuple[EstimationSample, ConsistentFit]:
    """Return the unanchored and unweighted fit of `responses`, a subset of those of `calibration`."""
    has_anchors = calibration.sample.anchors is not None
    if calibration.responses.item_selection_evidence:
        responses = replace(responses, weights=None)
        sample = build_estimation_sample(
            responses, specification, MML_OPTIONS, separates_components=has_anchors
        )
        return sample, fit_mml_to_convergence(extract_marginal_data(sample))
    sample = calibration.sample
    if (
        has_anchors
        or calibration.options.method in ("mml", "penalized")
        or responses is not calibration.responses
        or specification != calibration.specification
    ):
        sample = build_estimation_sample(
            responses,
            specification,
            CML_OPTIONS,
            separates_components=has_anchors,
            strata=calibration.strata if responses is calibration.responses else None,
        )
    return sample, fit_cml_to_convergence(SufficientStatistics.from_sample(sample))


@cache_per_calibration
def get_consistent_fit(calibration: Calibration) -> tuple[EstimationSample, ConsistentFit]:
    return refit_consistently(calibration, calibration.responses, calibration.specification)


def get_consistent_method(calibration: Calibration) -> str:
    is_marginal = calibration.options.method == "mml" or calibration.responses.item_selection_evidence
    return "mml" if is_marginal else "cmle"


@cache_per_calibration
def estimate_free_items(calibration: Calibration) -> ItemEstimates:
    """Return consistent estimates without anchors, with any sampling weights applied."""
    method = get_consistent_method(calibration)
    if calibration.options.method == method and calibration.sample.anchors is None:
        return ItemEstimates.from_calibration(calibration)
    if calibration.options.method == "mml" or calibration.responses.weights is not None:
        return ItemEstimates.from_calibration(refit_by_method(calibration, method, None))
    sample, fit = get_consistent_fit(calibration)
    is_small = len(fit.parameters) <= _MAX_PARAMETERS_FOR_EXACT_COVARIANCE
    return ItemEstimates(sample, fit.parameters, fit.covariance if is_small else fit.approximate_covariance)


@cache_per_calibration
def estimate_items_on_scale(calibration: Calibration) -> ItemEstimates:
    """Return consistent estimates on the origin of `calibration`, with consistent anchor values fixed."""
    anchors, method = calibration.sample.anchors, get_consistent_method(calibration)
    if anchors is not None and anchors.consistent is not None:
        if calibration.options.method != method:
            calibration = refit_by_method(calibration, method, anchors.consistent)
        return ItemEstimates.from_calibration(calibration)
    estimates = estimate_free_items(calibration)
    item_model = estimates.sample.item_model
    if item_model.component_indices is not None:
        raise RaschError("Only anchors estimated by ucon connect the forms.", "Rebuild the bank.")
    parameters = estimates.parameters.copy()
    parameters[: item_model.item_count] += compute_origin_shift(calibration, estimates.compute_eta())
    return estimates._replace(parameters=parameters)


def compute_origin_shift(calibration: Calibration, eta: FloatArray) -> float:
    """Return the shift that gives the items of an unanchored `eta` the origin of `calibration`."""
    differences = calibration.difficulties - compute_locations(
        eta, np.isfinite(calibration.cumulative_thresholds)
    )
    comparable_mask = np.isfinite(differences) & calibration.included_item_mask
    if (anchored_mask := comparable_mask & calibration.sample.anchored_mask).any():
        comparable_mask = anchored_mask
    return float(differences[comparable_mask].sum() / comparable_mask.sum().clip(1))
