"""Detection of designs in which the responses determined which items a subject was given.

Joint and conditional likelihood are biased on such designs, and marginal likelihood is not (Eggen and
Verhelst, 2011). Selection by prior ability has the opposite effect, so no test here may respond to it.
"""

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, count_codes

_MIN_SUBJECT_COUNT = 20
_MAX_SUBJECT_COUNT = 2_000  # a larger sample is thinned

# A stop rule: the last responses are nearly all at one end, unlike those of the subjects who continued.
_MIN_EXPECTED_EXCEPTIONS = 15
_MAX_EXCEPTION_RATIO = 0.1
_MAX_SHARE_OF_ONE_STOP = 0.6  # a larger share is the end of a booklet

# Routing: an item is given on one side of a cut score on a block of other items.
_MIN_BLOCK_OVERLAP = 0.85
_MAX_BLOCK_COUNT = 12
_MIN_ROUTING_LAMBDA = 0.75
_MAX_PRIOR_SELECTION_SLOPE = 1.5  # logits per score point; selection by prior ability is less abrupt
_MIN_ROUTING_LOG_RATIO = 6.0

# Adaptive selection: among subjects with similar items, the scores vary less than chance would make them.
_MIN_PATTERN_COUNT = 20
_MIN_PATTERN_EIGENVALUE = 0.15
_POWER_ITERATIONS = 30
_MIN_LOCATION_CORRELATION = 0.25
_CENTRAL_QUANTILES = (0.2, 0.8)  # beyond them, the item pool runs out
_MAX_DISPERSION = 0.85
_CRITICAL_DISPERSION_Z = -2.6


def detect_item_selection(scores: IntArray) -> str | None:
    """Return the evidence that item selection depended on `scores`, as a clause, or None if there is none."""
    scores = scores[:: -(-len(scores) // _MAX_SUBJECT_COUNT)]
    observed_mask = scores >= 0
    scores = scores[observed_mask.sum(1) > 1][:, observed_mask.any(0)]
    observed_mask = scores >= 0
    if len(scores) < _MIN_SUBJECT_COUNT or observed_mask.all():
        return None
    if _has_stop_rule(scores, observed_mask):
        return "the test stopped after certain answers"
    indicators = observed_mask.astype(np.float32)
    pair_counts = indicators.T @ indicators
    if _is_underdispersed(scores, indicators, pair_counts):
        return "subjects with similar items scored more alike than chance allows, as in an adaptive test"
    if _has_routing(scores, observed_mask, pair_counts):
        return "the score on some items decided which others were given"
    return None


def _has_stop_rule(scores: IntArray, observed_mask: BoolArray) -> bool:
    item_count = scores.shape[1]
    last_indices = item_count - 1 - observed_mask[:, ::-1].argmax(1)
    subject_indices = np.flatnonzero(last_indices < item_count - 1)
    stop_indices = last_indices[subject_indices]
    if np.bincount(stop_indices).max(initial=0) >= _MAX_SHARE_OF_ONE_STOP * len(stop_indices):
        return False
    continued_mask = observed_mask & (np.arange(item_count) < last_indices[:, None])
    for end_scores in (np.where(observed_mask, scores, scores.max()).min(0), scores.max(0)):
        exception_mask = scores != end_scores
        rates = (exception_mask & continued_mask).sum(0) / np.maximum(continued_mask.sum(0), 1)
        expected_count = rates[stop_indices].sum()
        if (
            expected_count >= _MIN_EXPECTED_EXCEPTIONS
            and exception_mask[subject_indices, stop_indices].sum() <= _MAX_EXCEPTION_RATIO * expected_count
        ):
            return True
    return False


def _has_routing(scores: IntArray, observed_mask: BoolArray, pair_counts: FloatArray) -> bool:
    """An item's block consists of the items that nearly all of its subjects took."""
    response_counts = pair_counts.diagonal()
    block_masks = (pair_counts >= _MIN_BLOCK_OVERLAP * response_counts[:, None])[np.argsort(-response_counts)]
    for block_mask in list({mask.tobytes(): mask for mask in block_masks}.values())[:_MAX_BLOCK_COUNT]:
        subject_mask = observed_mask[:, block_mask].all(1)
        if block_mask.all() or subject_mask.sum() < _MIN_SUBJECT_COUNT:
            continue
        block_scores = scores[:, block_mask][subject_mask].sum(1, dtype=np.intp)
        totals = np.bincount(block_scores)
        codes = np.where(observed_mask[subject_mask], block_scores[:, None], -1)
        given_counts = count_codes(codes, len(totals))
        if _has_cut_score(given_counts, totals) or _has_cut_score(given_counts[::-1], totals[::-1]):
            return True
    return False


def _has_cut_score(given_counts: IntArray, totals: IntArray) -> bool:
    """Return whether some item is given above a cut score. `given_counts` is (block scores, items)."""
    item_totals = given_counts.sum(0)
    omitted_counts = totals[:, None] - given_counts
    error_counts = given_counts.cumsum(0) + omitted_counts.sum(0) - omitted_counts.cumsum(0)
    # Goodman and Kruskal's lambda: the proportional reduction of the errors in predicting who had the item.
    baseline_counts = np.minimum(item_totals, totals.sum() - item_totals)
    lambdas = (baseline_counts - error_counts) / np.maximum(baseline_counts, 1)
    cut, item_index = np.unravel_index(lambdas.argmax(), lambdas.shape)
    # One or two items can separate distant groups nearly as well as a rule does.
    if lambdas[cut, item_index] < (_MIN_ROUTING_LAMBDA if np.count_nonzero(totals) > 3 else 1):
        return False
    given, omitted = given_counts[:, item_index], omitted_counts[:, item_index]
    distances = np.arange(len(totals)) - cut - 0.5
    lower_rate, upper_rate = (
        given[mask].sum() / totals[mask].sum() for mask in (distances < 0, distances > 0)
    )
    logits = _MAX_PRIOR_SELECTION_SLOPE * (distances - np.linspace(-1, 1, 9)[:, None])
    logistic_rates = (1 + np.tanh(logits / 2)) / 2
    step_rates = np.where(distances < 0, lower_rate, upper_rate)
    rates = np.vstack([step_rates, logistic_rates, upper_rate * logistic_rates]).clip(1e-3, 1 - 1e-3)
    log_likelihoods = np.log(rates) @ given + np.log1p(-rates) @ omitted
    return bool(log_likelihoods[0] - log_likelihoods[1:].max() > _MIN_ROUTING_LOG_RATIO)


def _is_underdispersed(scores: IntArray, indicators: FloatArray, pair_counts: FloatArray) -> bool:
    """Compare the variance between subjects, given the location of their items, with that within subjects."""
    locations, eigenvalue = _compute_pattern_locations(indicators, pair_counts)
    if eigenvalue < _MIN_PATTERN_EIGENVALUE or len(np.unique(locations.round(4))) < _MIN_PATTERN_COUNT:
        return False
    response_counts = indicators.sum(1)
    mean_scores = (scores * indicators).sum(1) / response_counts
    if not np.ptp(mean_scores) or abs(np.corrcoef(locations, mean_scores)[0, 1]) < _MIN_LOCATION_CORRELATION:
        return False
    minimum, maximum = np.quantile(locations, _CENTRAL_QUANTILES)
    central_mask = (locations >= minimum) & (locations <= maximum)
    scores, indicators, counts = scores[central_mask], indicators[central_mask], response_counts[central_mask]
    item_means = (scores * indicators).sum(0) / np.maximum(indicators.sum(0), 1)
    deviations = (scores - item_means) * indicators
    standardized_sums = deviations.sum(1) / np.sqrt(counts)
    within_variance = ((deviations**2).sum() - standardized_sums @ standardized_sums) / (counts - 1).sum()
    predictors = np.vander(locations[central_mask], 4) * np.sqrt(counts)[:, None]
    residuals = standardized_sums - predictors @ np.linalg.lstsq(predictors, standardized_sums)[0]
    df = len(residuals) - predictors.shape[1]
    dispersion = residuals @ residuals / df / max(within_variance, 1e-9)
    z = (np.cbrt(dispersion) - 1 + 2 / (9 * df)) * np.sqrt(9 * df / 2)
    return bool(dispersion < _MAX_DISPERSION and z < _CRITICAL_DISPERSION_Z)


def _compute_pattern_locations(indicators: FloatArray, pair_counts: FloatArray) -> tuple[FloatArray, float]:
    """Return the subjects' first correspondence analysis coordinates, which ignore the scores."""
    item_weights = pair_counts.sum(1) + 1e-9
    coordinates = np.linspace(0, 1, len(pair_counts), dtype=np.float32) ** 2
    eigenvalue = 0.0
    for _ in range(_POWER_ITERATIONS):
        coordinates = pair_counts @ coordinates / item_weights
        coordinates -= item_weights @ coordinates / item_weights.sum()
        eigenvalue = float(np.sqrt(item_weights @ coordinates**2 / item_weights.sum()))
        coordinates /= max(eigenvalue, 1e-9)
    return (indicators @ coordinates / indicators.sum(1)).astype(float), eigenvalue
