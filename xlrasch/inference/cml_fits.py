"""Conditional maximum likelihood (CML) fits for the tests of the model, independent of the option method."""

from xlrasch.core.errors import RaschError
from xlrasch.data.responses import Responses
from xlrasch.estimation.calibrate import build_estimation_sample
from xlrasch.estimation.calibration import Calibration
from xlrasch.estimation.cml import CmlFit, SufficientStatistics
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.consistent_fits import CML_OPTIONS, fit_cml_to_convergence, get_consistent_fit
from xlrasch.model.specification import ModelSpecification

MAX_USEFUL_CATEGORIES = 31


def get_cml_fit(calibration: Calibration) -> tuple[EstimationSample, CmlFit]:
    """Return the unanchored estimation sample and the CML fit of its included subjects and items."""
    check_fixed_design(calibration)
    sample, fit = get_consistent_fit(calibration)
    check_single_component(sample)
    assert isinstance(fit, CmlFit)
    return sample, fit


def check_fixed_design(calibration: Calibration) -> None:
    """Raise RaschError if conditioning on the raw score and the items given is invalid."""
    if calibration.responses.item_selection_evidence:
        raise RaschError(
            "Analyses that condition on the raw score are invalid, "
            "as the items given depended on the responses.",
            "Use the findings, item fit, Q3 and DIF, which allow for that.",
        )


def check_single_component(sample: EstimationSample) -> None:
    if sample.item_model.component_indices is not None:
        raise RaschError(
            "Only the anchors connect the forms, so no test can span them.", "Analyse one form at a time."
        )


def check_category_count(responses: Responses) -> None:
    """Raise RaschError if a likelihood ratio test would compare thresholds that few responses support."""
    if (category_count := responses.category_counts.any(1).sum()) > MAX_USEFUL_CATEGORIES:
        raise RaschError(
            f"The scores have {category_count} categories; the limit is {MAX_USEFUL_CATEGORIES}.",
            "Merge categories with recode or rescore.",
        )


def refit_cml(responses: Responses, specification: ModelSpecification) -> tuple[EstimationSample, CmlFit]:
    """Screen `responses` and return the estimation sample and its CML fit.

    Raises RaschError if the screening fails or the estimates do not converge.
    """
    sample = build_estimation_sample(responses, specification, CML_OPTIONS)
    return sample, fit_cml_to_convergence(SufficientStatistics.from_sample(sample))
