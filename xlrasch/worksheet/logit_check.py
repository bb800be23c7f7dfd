"""The check that given measures are in logits, from how steeply the responses follow them."""

from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibration import Measures

_MAX_CHECKED_CELLS = 20_000
# Dispersion is the mean squared standardized raw score residual at the best unit. It is 0 for measures
# estimated from these responses, 1 for true values, and larger for other values, which may be deliberate.
_EXACT_SOLUTION_DISPERSION = 1e-3
_MAX_ESTIMATE_DISPERSION = 0.3
_MAX_TRUE_VALUE_DISPERSION = 1.5
_MIN_DEVIANCE = 15  # on 1 degree of freedom, p = 0.0001
_MAX_LOGIT_SD = 8.0  # of ability - difficulty
_SLOPE_TOLERANCE = 1e-4
_MAX_SLOPE_ITERATIONS = 60


class _SlopeFit(NamedTuple):
    slope: float
    deviance: float  # against a slope of 1
    is_positive: bool  # significantly
    dispersion: float


def check_logit_scale(measures: Measures, is_unit_confirmed: bool) -> None:
    """Raise RaschError if the responses show that `measures` are a multiple of logits."""
    if is_unit_confirmed:
        return
    scores, log_weights = _select_responses(measures)
    if len(scores) < 3:
        return
    fit = _estimate_slope(scores, log_weights)
    ratio = max(fit.slope, 1 / fit.slope)
    is_significant = fit.deviance > _MIN_DEVIANCE
    spread = np.hypot(np.nanstd(measures.abilities), np.nanstd(measures.difficulties))
    if (
        (fit.dispersion < _EXACT_SOLUTION_DISPERSION and ratio > 1.05 and 0.002 < fit.slope < 10)
        or (fit.dispersion < _MAX_ESTIMATE_DISPERSION and ratio > 1.4 and is_significant)
        or (
            fit.dispersion < _MAX_TRUE_VALUE_DISPERSION
            and 1.7 < ratio < 1e3
            and is_significant
            and fit.is_positive
        )
        or (spread > _MAX_LOGIT_SD and fit.slope < 0.25 and is_significant)
    ):
        unit = measures.scale.unit
        raise RaschError(
            f"R2 and R3 are not in {'logits' if unit == 1 else 'the given unit'}: the responses in R1 "
            f"follow them as if 1 logit were {unit / fit.slope:.3g}.",
            'Give their scale as options, such as "origin=50; unit=10", or confirm logits with "unit=1".',
        )


def _select_responses(measures: Measures) -> tuple[IntArray, FloatArray]:
    """Return non-extreme subjects' scores and the log-weights, of shape (categories, subjects, items)."""
    subject_count, item_count = measures.responses.scores.shape
    rows = slice(None, None, -(-subject_count * item_count // _MAX_CHECKED_CELLS))
    scores = measures.responses.scores[rows]
    abilities = np.nan_to_num(measures.subject_abilities[rows])
    categories = np.arange(len(measures.eta))[:, None, None]
    log_weights = categories * abilities[:, None] - measures.eta[:, None]
    observed_log_weights = np.take_along_axis(log_weights, scores[None].clip(0), 0)[0]
    scores = np.where(np.isfinite(observed_log_weights), scores, MISSING)
    # The measures of extreme scores are adjusted, so they do not satisfy the likelihood equations.
    while True:
        observed_mask = scores != MISSING
        minima = np.where(observed_mask, scores, len(categories)).min(0, initial=len(categories))
        maxima = scores.max(0, initial=MISSING)
        scores = np.where(minima < maxima, scores, MISSING)
        row_mask = (scores > minima).any(1) & ((scores < maxima) & (scores != MISSING)).any(1)
        if row_mask.all():
            return scores, log_weights
        scores, log_weights = scores[row_mask], log_weights[:, row_mask]


def _estimate_slope(scores: IntArray, log_weights: FloatArray) -> _SlopeFit:
    """Return the maximum likelihood multiplier of `log_weights`."""
    observed_mask, possible_mask = scores != MISSING, np.isfinite(log_weights)
    # Relative to the observed category, whose log-weight is then 0 at any slope.
    finite_weights = np.where(possible_mask, log_weights, 0)
    differences = (
        finite_weights - np.take_along_axis(finite_weights, scores[None].clip(0), 0)
    ) * observed_mask
    slope, log_likelihoods = 1.0, []
    for _ in range(_MAX_SLOPE_ITERATIONS):
        exponents = np.where(possible_mask, slope * differences, -np.inf)
        maxima = exponents.max(0)
        weights = np.exp(exponents - maxima)
        probabilities = weights / weights.sum(0)
        log_likelihoods.append(-((np.log(weights.sum(0)) + maxima) * observed_mask).sum())
        means = (probabilities * differences).sum(0)
        information = ((probabilities * differences**2).sum(0) - means**2).sum()
        step = np.clip(-means.sum() / max(information, 1e-12), -slope / 2, slope)
        if abs(step) < _SLOPE_TOLERANCE * slope or not 1e-4 < slope < 1e3:
            break
        slope += float(step)
    categories = np.arange(len(probabilities))
    expected_scores = np.tensordot(categories, probabilities, 1)
    variances = ((np.tensordot(categories**2, probabilities, 1) - expected_scores**2) * observed_mask).sum(1)
    residuals = ((scores - expected_scores) * observed_mask).sum(1)
    return _SlopeFit(
        slope=slope,
        deviance=2 * float(log_likelihoods[-1] - log_likelihoods[0]),
        is_positive=bool(slope**2 * information > _MIN_DEVIANCE),
        dispersion=float((residuals**2).sum() / max(variances.sum(), 1e-12)),
    )
