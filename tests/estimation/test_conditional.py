"""The ESFs against enumeration and a log-space recursion, and CML estimates against psychotools."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch.inference.cml_fits import get_cml_fit
from xlrasch.model.conditional import (
    compute_conditional_covariance,
    compute_conditional_probabilities,
    iter_esf_batches,
)
from xlrasch.model.simulation import ConditionalResponseSampler

REFERENCE_NAMES = [
    *(f"{name}.dich" for name in ("mathexam", "pisa06_booklets", "verbal12", "verbal_dich")),
    "timss11_pcm.pcm",
    "verbal_poly.pcm",
    "verbal_poly.rsm",
]
MODEL_BY_SUFFIX = {"dich": "dichotomous", "pcm": "partial_credit", "rsm": "rating_scale"}


def enumerate_patterns(eta, observed_mask, raw_score):
    """Return all response patterns with `raw_score`, as (patterns, categories, items), and their weights."""
    item_categories = [
        np.flatnonzero(np.isfinite(item_eta)) if is_observed else [-1]
        for item_eta, is_observed in zip(eta.T, observed_mask)
    ]
    patterns = np.array(list(itertools.product(*item_categories)))
    patterns = patterns[np.maximum(patterns, 0).sum(1) == raw_score]
    indicators = patterns[:, None] == np.arange(len(eta))[:, None]
    return indicators, np.exp(-np.where(indicators, eta, 0).sum((1, 2)))


def compute_indicator_covariance(indicators, weights):
    """Return the covariance matrix of the indicators of categories >= 1."""
    return np.cov(indicators[:, 1:].reshape(len(weights), -1).T, aweights=weights, ddof=0)


def generate_small_case(seed):
    """Return (eta, scores, raw_scores) for 12 subjects and 5 items. Odd seeds have missing data."""
    rng = np.random.default_rng(seed)
    eta = rng.normal(0, 2, (rng.integers(2, 5), 5))
    if len(eta) > 2:
        eta[1, 0] = np.inf
    item_categories = [np.flatnonzero(np.isfinite(item_eta)) for item_eta in eta.T]
    scores = np.array([[rng.choice(categories) for categories in item_categories] for _ in range(12)])
    scores[:, 2:][rng.random((12, 3)) < 0.3 * (seed % 2)] = -1
    return eta, scores, np.maximum(scores, 0).sum(1).astype(float)


@pytest.mark.parametrize("seed", range(12))
def test_esf_matches_enumeration(seed):
    eta, scores, raw_scores = generate_small_case(seed)
    log_esf, probabilities = compute_conditional_probabilities(eta, scores >= 0, raw_scores)
    frequency_weights = np.arange(1.0, 13)
    expected_covariance = 0
    for row_index in range(12):
        indicators, weights = enumerate_patterns(eta, scores[row_index] >= 0, raw_scores[row_index])
        assert log_esf[row_index] == pytest.approx(np.log(weights.sum()), abs=1e-8)
        assert_allclose(probabilities[:, row_index], np.average(indicators, 0, weights), atol=1e-8)
        expected_covariance += frequency_weights[row_index] * compute_indicator_covariance(
            indicators, weights
        )
    actual_covariance = compute_conditional_covariance(eta, scores >= 0, raw_scores, frequency_weights)
    assert_allclose(actual_covariance, expected_covariance, atol=1e-7)


@pytest.mark.parametrize("max_score", [1, 2])
def test_esf_with_sparse_data_matches_enumeration(max_score):
    rng = np.random.default_rng(max_score)
    eta = rng.normal(0, 1, (max_score + 1, 60))
    observed_mask = rng.random((30, 60)).argsort(1) < 3
    observed_mask[0, observed_mask[0].argmax()] = False
    raw_scores = rng.integers(1, max_score * observed_mask.sum(1)).astype(float)
    frequency_weights = np.arange(1.0, 31)
    expected_covariance = expected_counts = 0
    for row_index in range(30):
        indicators, weights = enumerate_patterns(eta, observed_mask[row_index], raw_scores[row_index])
        expected_covariance += frequency_weights[row_index] * compute_indicator_covariance(
            indicators, weights
        )
        expected_counts += frequency_weights[row_index] * np.average(indicators, 0, weights)
    actual_covariance = compute_conditional_covariance(eta, observed_mask, raw_scores, frequency_weights)
    assert_allclose(actual_covariance, expected_covariance, atol=1e-7)
    batch_counts = [
        esf.compute_expected_counts(frequency_weights[row_indices] * valid_mask).sum(0)
        for row_indices, valid_mask, esf in iter_esf_batches(eta, observed_mask, raw_scores)
    ]
    assert_allclose(sum(batch_counts), expected_counts, atol=1e-7)


@pytest.mark.parametrize(("item_count", "max_score"), [(1000, 1), (300, 4), (6, 60)])
def test_esf_is_accurate_for_many_items_or_categories(item_count, max_score):
    rng = np.random.default_rng(1)
    step_difficulties = rng.normal(0, 1.5, item_count) + np.linspace(-2, 2, max_score + 2)[1:-1, None]
    eta = np.vstack([np.zeros(item_count), step_difficulties.cumsum(0)])
    expected = np.r_[0, np.full(item_count * max_score, -np.inf)]
    for item_eta in eta.T:
        shifted = [
            np.r_[np.full(k, -np.inf), expected[: len(expected) - k]] - item_eta[k]
            for k in range(max_score + 1)
        ]
        expected = np.logaddexp.reduce(shifted)
    raw_scores = np.r_[1, 2, np.arange(3, item_count * max_score - 2, 23), item_count * max_score - 1]
    observed_mask = np.ones((len(raw_scores), item_count), bool)
    log_esf, probabilities = compute_conditional_probabilities(eta, observed_mask, raw_scores.astype(float))
    assert_allclose(log_esf, expected[raw_scores], atol=1e-7)
    assert_allclose(np.einsum("k,kri->r", np.arange(max_score + 1), probabilities), raw_scores, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_sampler_preserves_raw_scores_and_missing_data_and_matches_enumeration(seed):
    eta, scores, raw_scores = generate_small_case(seed)
    replicates = ConditionalResponseSampler(eta, scores).draw(20_000, np.random.default_rng(1))
    assert ((replicates < 0) == (scores < 0)).all()
    assert (np.maximum(replicates, 0).sum(2) == raw_scores).all()
    for row_index in range(12):
        indicators, weights = enumerate_patterns(eta, scores[row_index] >= 0, raw_scores[row_index])
        proportions = (replicates[:, row_index, None] == np.arange(len(eta))[:, None]).mean(0)
        assert_allclose(proportions, np.average(indicators, 0, weights), atol=0.015)


@pytest.mark.parametrize("reference", REFERENCE_NAMES)
def test_cml_matches_psychotools_erm_and_tam(shared, reference):
    name, suffix = reference.split(".")
    cmle, erm, score_table = (
        json.loads((shared / f"reference/expected/{name}.{method}_{suffix}.json").read_text())
        for method in ("cmle", "erm", "scoretable")
    )
    path = shared / f"reference/data/{name}.csv"
    result = xlrasch.fit(path, method="cmle", model=MODEL_BY_SUFFIX[suffix])
    assert result.loglik == pytest.approx(cmle["loglik"], abs=1e-6)
    assert_allclose(result.items.measure, cmle["items"]["location"], atol=1e-5)
    assert_allclose(result.items.se, cmle["items"]["location_se"], atol=1e-5)
    assert_allclose(result.items.measure, erm["items"]["location"], atol=1e-3)
    for actual, expected in zip(result.thresholds.to_numpy(), cmle["items"]["thresholds"], strict=True):
        assert_allclose(actual[: len(expected)], expected, atol=1e-5)
    expected_wle = [score_table["table"][key] for key in ("wle", "wle_se")]
    row_count = len(expected_wle[0])  # those of the complete test, which precede any other form's
    assert_allclose(result.table("scoretable")[["measure", "se"]][:row_count].T, expected_wle, atol=1e-5)
    if score_table.get("persons"):
        assert_allclose(result.subjects.measure, score_table["persons"]["wle"], atol=1e-5)
    ml_result = xlrasch.fit(path, method="cmle", model=MODEL_BY_SUFFIX[suffix], abilities="ml")
    assert_allclose(
        ml_result.table("scoretable").measure.iloc[1 : row_count - 1],
        score_table["table"]["ml"][1:-1],
        atol=1e-5,
    )
    assert_allclose(ml_result.subjects.measure[erm["persons"]["label"]], erm["persons"]["measure"], atol=2e-3)
    _, cml_fit = get_cml_fit(xlrasch.fit(path, model=MODEL_BY_SUFFIX[suffix]).calibration)
    assert_allclose(cml_fit.difficulties, cmle["items"]["location"], atol=1e-5)


def test_cml_for_two_items_matches_closed_form():
    result = xlrasch.fit(np.array([[1, 0]] * 30 + [[0, 1]] * 10 + [[1, 1]] * 5), method="cmle")
    assert_allclose(result.items.measure, np.array([-0.5, 0.5]) * np.log(3), atol=1e-8)
    assert_allclose(result.items.se, np.sqrt(1 / 30 + 1 / 10) / 2)


@pytest.mark.parametrize(
    "scores",
    [np.tril(np.ones((6, 5)), -1), simulate_score_frame("dichotomous", 25, 6, missing_rate=0.2).to_numpy()],
)
def test_penalized_fit_satisfies_score_equations_even_without_mle(scores):
    result = xlrasch.fit(scores, method="penalized")
    abilities = result.subjects.measure.to_numpy()
    difficulties = result.items.measure.to_numpy()
    residuals = scores - 1 / (1 + np.exp(difficulties - abilities[:, None]))
    assert_allclose(np.nansum(residuals, 1), abilities / 16, atol=1e-7)
    item_gradient = np.nansum(residuals, 0) + difficulties / 16
    # The common value is the Lagrange multiplier of the sum-to-zero constraint.
    assert_allclose(item_gradient, item_gradient.mean(), atol=1e-7)
    assert difficulties.mean() == pytest.approx(0)


def test_penalized_fit_of_disconnected_data_raises_error():
    booklet = np.array([[1, 0], [1, 1.0]])
    missing = np.full((2, 2), np.nan)
    with pytest.raises(xlrasch.RaschError, match="no responses link"):
        xlrasch.fit(np.block([[booklet, missing], [missing, booklet]]), method="penalized")


def test_nonconsecutive_scores_are_not_recoded():
    scores = simulate_score_frame("partial_credit", 400, 5, max_score=2).replace({1: 2, 2: 5})
    result = xlrasch.fit(scores, method="cmle", model="partial_credit")
    assert (result.subjects.score == scores.sum(axis=1)).all()
    eta = np.full((6, 5), np.inf)
    cumulative_thresholds = result.thresholds[["step_2", "step_5"]].to_numpy().T.cumsum(0)
    eta[0] = 0
    eta[[2, 5]] = cumulative_thresholds + np.outer([2, 5], result.items.measure)
    expected = 0
    for raw_score, subject_count in scores.sum(axis=1).value_counts().items():
        indicators, weights = enumerate_patterns(eta, np.ones(5, bool), raw_score)
        expected += subject_count * np.average(indicators, 0, weights)
    assert_allclose(expected[[2, 5]], [(scores == 2).sum(), (scores == 5).sum()], atol=1e-5)
