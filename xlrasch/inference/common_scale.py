"""The likelihood ratio test of shared thresholds, and the fit that the diagnostics rest on."""

from contextlib import suppress
from typing import NamedTuple

from xlrasch.core.arrays import BoolArray
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import subset_responses
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.cml_fits import check_category_count
from xlrasch.inference.consistent_fits import ConsistentFit, get_consistent_fit, refit_consistently
from xlrasch.model.specification import PARTIAL_CREDIT, RATING_SCALE

_MAX_COMMON_SCALE_THRESHOLDS = 1_000
# Liberal, because the partial credit model is valid either way.
_DIAGNOSTIC_SIGNIFICANCE_LEVEL = 0.05


class CommonScaleTest(NamedTuple):
    statistic: float
    df: int
    p: float
    partial_credit_fit: tuple[EstimationSample, ConsistentFit]


@cache_per_calibration
def compare_with_partial_credit(calibration: Calibration) -> CommonScaleTest:
    """Test the threshold groups of `calibration`, or if it has none, the rating scale model."""
    responses = calibration.responses
    threshold_count = responses.max_score * len(responses.items)
    if threshold_count > _MAX_COMMON_SCALE_THRESHOLDS:
        raise RaschError(
            f"The items have {threshold_count:,} thresholds; the limit is {_MAX_COMMON_SCALE_THRESHOLDS:,}.",
            "Test a subset of the items.",
        )
    if responses.category_counts.any(1).sum() < 3:
        raise RaschError("With two categories, the two models are identical.")
    check_category_count(responses)
    null_model = calibration.specification if calibration.specification.has_rating_scales else RATING_SCALE
    null_fit, partial_credit_fit = (
        get_consistent_fit(calibration)
        if model == calibration.specification
        else refit_consistently(calibration, responses, model)
        for model in (null_model, PARTIAL_CREDIT)
    )
    return _compare_fits(*null_fit, partial_credit_fit)


def compare_items_with_partial_credit(calibration: Calibration, item_mask: BoolArray) -> CommonScaleTest:
    """Test the shared thresholds of `calibration` on the items of `item_mask` only."""
    responses = calibration.responses
    responses = subset_responses(responses, None, item_mask)
    return _compare_fits(
        *refit_consistently(calibration, responses, calibration.specification),
        refit_consistently(calibration, responses, PARTIAL_CREDIT),
    )


def _compare_fits(
    sample: EstimationSample,
    null_fit: ConsistentFit,
    partial_credit_fit: tuple[EstimationSample, ConsistentFit],
) -> CommonScaleTest:
    from scipy.special import chdtrc

    # An item's unobserved category counts as a parameter, with its estimate on the boundary.
    threshold_counts = (sample.item_model.parameter_indices[1:-1] >= 0).sum(0)
    scale_threshold_counts = threshold_counts[sample.item_model.threshold_groups.first_item_indices]
    df = int(threshold_counts.sum() - scale_threshold_counts.sum())
    if not df:
        raise RaschError("Only two categories remain after excluding extreme scores; the test requires 3.")
    statistic = max(2 * (partial_credit_fit[1].log_likelihood - null_fit.log_likelihood), 0)
    return CommonScaleTest(statistic, df, float(chdtrc(df, statistic)), partial_credit_fit)


def are_shared_thresholds_rejected(calibration: Calibration) -> bool:
    if calibration.specification.has_rating_scales:
        with suppress(RaschError):  # the table of tests reports the cause
            return compare_with_partial_credit(calibration).p < _DIAGNOSTIC_SIGNIFICANCE_LEVEL
    return False


def get_diagnostic_fit(calibration: Calibration) -> tuple[EstimationSample, ConsistentFit]:
    """Return the consistent fit, under partial credit if the data rejects the model's shared thresholds.

    Under a rejected rating scale model, unequal thresholds would appear as misfit, DIF and dependence.
    """
    if are_shared_thresholds_rejected(calibration):
        return compare_with_partial_credit(calibration).partial_credit_fit
    return get_consistent_fit(calibration)
