"""Marginal and weighted estimation, against TAM, psychotools and direct computation."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import xlrasch
from tests.support.synthetic_data import MODELS, SEEDS, simulate_score_frame, to_cell_rows, to_table_frame

REFERENCE_NAMES = [
    *("mathexam.mml_dich", "pisa06_booklets.mml_dich", "verbal_poly.mml_pcm", "verbal_poly.mml_rsm"),
    *("timss11_pcm.mml_pcm", "timss11_pcm.mml_pcm_regression", "timss11_pcm.mml_pcm_weighted"),
    *(
        "pisa06_booklets.mml_dich_weighted",
        "pisa06_booklets.cmle_dich_weighted",
        "timss11_pcm.cmle_pcm_weighted",
    ),
]
parametrize_weighted_method = pytest.mark.parametrize("method", ["ucon", "cmle", "mml"])


def fit_reference(shared, name):
    expected = json.loads((shared / "reference/mml/expected" / f"{name}.json").read_text())
    method, model, *extra = name.split(".")[1].split("_")
    options = {"method": method, "model": {"pcm": "partial_credit", "rsm": "rating_scale"}.get(model, "auto")}
    if extra:
        columns = pd.read_csv(shared / "reference" / expected["extra_input"], index_col=0)
        options |= {"weights": columns.weight} if extra == ["weighted"] else {"covariates": columns}
    return xlrasch.fit(shared / expected["data"], **options), expected


@pytest.mark.parametrize("name", REFERENCE_NAMES)
def test_fit_matches_reference(shared, name):
    result, expected = fit_reference(shared, name)
    tolerances = expected["suggested_tolerance"]
    assert_allclose(result.items.measure, expected["items"]["location"], atol=tolerances["measures"], rtol=0)
    for row, thresholds in zip(result.thresholds.to_numpy(), expected["items"].get("thresholds", ())):
        assert_allclose(row[: np.size(thresholds)], thresholds, atol=tolerances["measures"], rtol=0)
    if "loglik" in expected:
        assert result.loglik == pytest.approx(expected["loglik"], abs=tolerances["loglik"])
        return
    assert -2 * result.loglik == pytest.approx(float(expected["deviance"]), abs=tolerances["deviance"])
    subjects = expected["first_20_subjects"]
    assert_allclose(result.subjects.measure[:20], subjects["eap"], atol=tolerances["eap"], rtol=0)
    assert_allclose(result.subjects.se[:20], subjects["posterior_sd"], atol=tolerances["eap"], rtol=0)
    reliability = result.table("summary").value["subject reliability"]
    assert reliability == pytest.approx(expected["eap_reliability"][0], abs=1e-4)
    if "DERIVED_se" in expected:
        assert_allclose(result.items.se, expected["DERIVED_se"]["location"], rtol=2e-3)
    if "mean" in (distribution := expected["distribution"]):
        row = result.table("population").loc["all"]
        assert_allclose([row["mean"], row.sd**2], distribution["mean"] + distribution["variance"], atol=1e-5)


def test_latent_regression_matches_tam(shared):
    result, expected = fit_reference(shared, "timss11_pcm.mml_pcm_regression")
    table, distribution = result.table("latent_regression"), expected["distribution"]
    assert list(table.index) == ["intercept", *distribution["regressor"]]
    assert_allclose(table.coefficient, distribution["intercept"] + distribution["coefficient"], atol=1e-5)
    assert_allclose(table.se[1:], expected["DERIVED_se"]["coefficient"], rtol=2e-3)
    assert table.residual_sd.iloc[0] ** 2 == pytest.approx(distribution["residual_variance"][0], abs=1e-5)


def test_estimates_solve_the_likelihood_equations_at_a_variance_of_8():
    scores = simulate_score_frame(subject_count=800, item_count=12, ability_sd=8**0.5, missing_rate=0.1)
    result = xlrasch.fit(scores, method="mml")
    _, mean, _, sd = result.table("population").loc["all"]
    nodes = np.linspace(-10, 10, 2001)
    logits = (mean + sd * nodes)[:, None] - result.items.measure.to_numpy()
    log_joint = np.nansum(special.log_expit((2 * scores.to_numpy()[:, None] - 1) * logits), 2) - nodes**2 / 2
    posterior = special.softmax(log_joint, 1)
    assert sd**2 == pytest.approx(8, rel=0.2)
    assert_allclose(np.nanmean(scores - posterior @ special.expit(logits), 0), 0, atol=1e-6)
    assert_allclose(posterior.mean(0) @ np.c_[nodes, nodes**2], [0, 1], atol=1e-6)
    assert_allclose(result.subjects.measure, mean + sd * posterior @ nodes, atol=1e-5)


@settings(max_examples=12)
@given(st.sampled_from(["ucon", "cmle", "mml"]), st.sampled_from(MODELS), SEEDS)
def test_integer_weights_equal_repeated_subjects(method, model, seed):
    scores = simulate_score_frame(model, 150, 6, missing_rate=0.05, seed=seed)
    weights = np.random.default_rng(seed).integers(1, 4, len(scores))
    weighted = xlrasch.fit(scores, weights=(10 * weights).tolist(), method=method, model=model)
    repeated = xlrasch.fit(scores.to_numpy().repeat(weights, 0), method=method, model=model)
    assert_allclose(weighted.items.measure, repeated.items.measure, atol=1e-4)
    assert_allclose(*(each.table("population")[["mean", "sd"]] for each in (weighted, repeated)), atol=1e-4)


@parametrize_weighted_method
def test_sandwich_standard_errors_match_the_jackknife(method):
    scores = simulate_score_frame(subject_count=120, item_count=5, seed=4).to_numpy()
    weights = np.random.default_rng(4).lognormal(0, 0.5, len(scores))

    def fit_without(index):
        mask = np.arange(len(scores)) != index
        return xlrasch.fit(scores[mask], weights=weights[mask], method=method)

    estimates = [fit_without(index).calibration.difficulties for index in range(len(scores))]
    assert_allclose(fit_without(-1).items.se, np.std(estimates, 0) * (len(scores) - 1) ** 0.5, rtol=0.08)


def test_weight_column_is_no_item_in_any_interface(shared):
    path = shared / "faults/weights.csv"
    measures = xlrasch.fit(path, weights="weight", method="cmle").items.measure
    assert_allclose(measures[:3], [-1.368, -0.771, -0.465], atol=5e-4)
    rows = to_cell_rows(pd.read_csv(path, index_col=0))
    item_rows = xlrasch.call("RASCH_ITEM", rows, True, None, None, "weights=weight; method=cmle")
    assert_allclose([row[1] for row in item_rows], measures)


def test_formula_cache_tells_weights_and_covariates_apart():
    scores = simulate_score_frame(subject_count=80)
    for options in ("weights=x", "method=mml; covariates=x"):
        tables = [
            to_table_frame(xlrasch.call("RASCH_SUBJSTATS", to_cell_rows(scores.assign(x=values)), options))
            for values in (scores.sum(axis=1) % 3 + 1.5, np.arange(80) + 10.0)
        ]
        assert not np.allclose(tables[0].measure, tables[1].measure, atol=1e-3)


@pytest.mark.parametrize("value", [0, -1, None, "heavy"])
def test_invalid_weight_names_the_subject(value):
    with pytest.raises(xlrasch.RaschError, match="weight of subject S3"):
        xlrasch.fit(simulate_score_frame(), weights=[1, 2, value, *[1] * 37])


def test_analyses_without_weights_say_so():
    scores, weights = simulate_score_frame(subject_count=100), [1, 2] * 50
    result = xlrasch.fit(scores, weights=weights)
    for name in ("item_fit", "tests", "mixtures", "q3"):
        with pytest.raises(xlrasch.RaschError, match="cannot use sampling weights"):
            result.table(name)
    assert any("findings are unweighted" in note for note in result.notes)
    with pytest.raises(xlrasch.RaschError, match="prox cannot use sampling weights"):
        xlrasch.fit(scores, weights=weights, method="prox")


@pytest.mark.parametrize("model", MODELS)
def test_anchoring_at_shifted_estimates_shifts_the_measures(model):
    scores = simulate_score_frame(model, 300, 8, missing_rate=0.1)
    free = xlrasch.fit(scores, method="mml", model=model)
    bank = free.table("bank").iloc[:4]
    anchored = xlrasch.fit(scores, anchors=bank.assign(measure=bank.measure + 2), model=model)
    assert_allclose(anchored.subjects.measure, free.subjects.measure + 2, atol=1e-4)
    assert_allclose(anchored.items.measure, free.items.measure + 2, atol=1e-4)
    assert_allclose(xlrasch.measure(scores, free.table("bank")).measure, free.subjects.measure, atol=1e-4)


@pytest.mark.parametrize("abilities", ["ml", "wle", "eap"])
def test_score_table_gives_the_subjects_measures(abilities):
    result = xlrasch.fit(
        simulate_score_frame(subject_count=200, item_count=5), method="mml", abilities=abilities
    )
    assert_allclose(result.table("scoretable").measure[result.subjects.score], result.subjects.measure)
    assert result.subjects.score.isin([0, 5]).any() and result.subjects.measure.abs().max() < 5


def test_unsupported_combinations_name_their_remedy():
    scores = simulate_score_frame(subject_count=100).assign(x=np.arange(100.0), y=np.arange(100.0) * 2)
    with pytest.raises(xlrasch.RaschError, match="Give method=mml"):
        xlrasch.fit(scores, items="Q*", abilities="eap")
    with pytest.raises(xlrasch.RaschError, match="covariate y is a linear function"):
        xlrasch.fit(scores, method="mml", covariates="x,y")
    with pytest.raises(xlrasch.RaschError, match="abilities=wle"):
        xlrasch.fit(scores, items="Q*", method="mml", covariates="x").table("scoretable")


def test_guttman_pattern_has_no_estimate():
    with pytest.raises(xlrasch.RaschError, match="no finite estimate"):
        xlrasch.fit(np.tri(6, 5, -1).repeat(8, 0), method="mml")
