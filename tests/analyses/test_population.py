"""The population table, against TAM and against a direct maximization of the marginal likelihood."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special

import xlrasch
from tests.support.synthetic_data import simulate_score_frame, to_cell_rows

GROUPS = np.repeat([0, 1], 150)


def simulate_groups(sd=1.2, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(GROUPS, sd)[:, None] - np.linspace(-1.5, 1.5, 6)
    scores = (logits > rng.logistic(size=logits.shape)).astype(float)
    scores[:, 2:][rng.random((len(GROUPS), 4)) < 0.1] = np.nan
    return pd.DataFrame(scores, columns=[f"Q{number}" for number in range(1, 7)])


def compute_deviance(scores, difficulties, means, sds):
    """Integrate each response pattern on a fine grid, without sufficient statistics."""
    nodes = np.linspace(-8, 8, 161)
    logits = (means[GROUPS, None] + sds[GROUPS, None] * nodes)[:, None] - difficulties[:, None]
    log_likelihoods = np.nansum(special.log_expit((2 * scores.to_numpy()[..., None] - 1) * logits), 1)
    return -2 * special.logsumexp(log_likelihoods + special.log_softmax(-(nodes**2) / 2), 1).sum()


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("mathexam.mml_dich", "auto"),
        ("pisa06_booklets.mml_dich", "auto"),
        ("timss11_pcm.mml_pcm", "auto"),
        ("verbal_poly.mml_pcm", "partial_credit"),
        ("verbal_poly.mml_rsm", "rating_scale"),
    ],
)
def test_fit_matches_tam(shared, name, model):
    expected = json.loads((shared / "reference/mml/expected" / f"{name}.json").read_text())
    result = xlrasch.fit(shared / expected["data"], model=model)
    row = result.table("population").loc["all"]
    distribution = expected["distribution"]
    assert_allclose([row["mean"], row["sd"] ** 2], distribution["mean"] + distribution["variance"], atol=1e-5)


@pytest.mark.parametrize("sd", [1.2, 8**0.5])
def test_group_estimates_and_standard_errors_match_direct_maximization(sd):
    scores = simulate_groups(sd)

    def compute_objective(x):
        return compute_deviance(scores, np.append(x[4:], -x[4:].sum()), x[:2], np.exp(x[2:4])) / 2

    x = optimize.minimize(compute_objective, np.zeros(9), method="L-BFGS-B", tol=1e-13).x
    steps = 1e-3 * np.eye(9)
    hessian = [
        [sum(s * t * compute_objective(x + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    standard_errors = np.sqrt(np.linalg.inv(np.array(hessian) / 4e-6).diagonal()[:2])
    table = xlrasch.fit(scores, groups=GROUPS.tolist()).table("population").iloc[1:]
    assert_allclose(table[["mean", "sd"]].T, [x[:2], np.exp(x[2:4])], atol=1e-3)
    assert_allclose(table["se"], standard_errors, rtol=5e-3)
    assert table["count"].tolist() == [150, 150]


def test_anchors_fix_the_scale_under_any_method():
    scores, difficulties = simulate_groups(), np.linspace(-1.5, 1.5, 6) + 3
    anchors = [[label, value] for label, value in zip(scores.columns[:4], difficulties.tolist())]

    def compute_objective(x):
        return compute_deviance(scores, np.r_[difficulties[:4], x[2:]], x[[0, 0]], np.exp(x[[1, 1]]))

    x = optimize.minimize(compute_objective, [3, 0, 3, 3], method="L-BFGS-B", tol=1e-13).x
    for method in ("ucon", "cmle"):
        row = xlrasch.fit(scores, anchors=anchors, method=method).table("population").loc["all"]
        assert_allclose(row[["mean", "sd"]], [x[0], np.exp(x[1])], atol=1e-3)


@given(st.sampled_from(["ucon", "cmle", "prox", "penalized"]), st.integers(-500, 500), st.integers(1, 100))
def test_table_is_independent_of_method_and_follows_the_reporting_scale(method, origin, unit):
    scores = simulate_groups()
    count, mean, se, sd = xlrasch.fit(scores).table("population").loc["all"]
    row = xlrasch.fit(scores, method=method, origin=origin, unit=unit).table("population").loc["all"]
    assert_allclose(row, [count, origin + unit * mean, unit * se, unit * sd], atol=1e-4 * unit)


def test_small_group_has_a_count_but_no_estimates():
    groups = ["a"] * 149 + [None] + ["b"] * 147 + ["c"] * 3
    table = xlrasch.fit(simulate_groups(), groups=groups).table("population")
    assert table["count"].to_dict() == {"all": 300, "a": 149, "b": 147, "c": 3}
    assert table.loc["c", ["mean", "se", "sd"]].isna().all()
    assert table.loc["b", "mean"] - table.loc["a", "mean"] == pytest.approx(1, abs=0.5)


def test_equal_abilities_give_a_small_sd():
    rng = np.random.default_rng(0)
    scores = (rng.random((2000, 20)) < np.linspace(0.2, 0.8, 20)).astype(float)
    assert 0 < xlrasch.fit(scores).table("population").loc["all", "sd"] < 0.2


def test_formula_equals_python_table():
    scores = simulate_score_frame("partial_credit", 120, 6)
    rows = xlrasch.call("RASCH_POPULATION", to_cell_rows(scores))
    assert rows[0] == ["group", "count", "mean", "se", "sd"]
    assert_allclose(rows[1][1:], xlrasch.fit(scores).table("population").loc["all"])


def test_one_blank_group_cell_hardly_changes_the_means_of_targeted_booklets():
    rng = np.random.default_rng(1)
    logits = rng.normal(2.5 * GROUPS - 1, 0.6)[:, None] - np.linspace(-2, 2, 20)
    scores = (logits > rng.logistic(size=logits.shape)).astype(float)
    scores[GROUPS == 0, 12:] = scores[GROUPS == 1, :8] = np.nan
    groups = GROUPS.tolist()
    complete = xlrasch.fit(scores, groups=groups).table("population")["mean"].iloc[1:]
    groups[5] = None
    assert_allclose(
        xlrasch.fit(scores, groups=groups).table("population")["mean"].iloc[1:], complete, atol=0.03
    )
    assert_allclose(complete, [-1, 1.5], atol=0.3)


def test_group_with_nearly_all_perfect_scores_has_no_estimates():
    scores = simulate_groups()
    scores.iloc[160:] = 1
    means = xlrasch.fit(scores, groups=GROUPS.tolist()).table("population")["mean"]
    assert means.isna().tolist() == [False, False, True]


@pytest.mark.parametrize("option", ["groups", "covariates"])
def test_plausible_values_recover_the_difference_and_the_variance(option):
    rng = np.random.default_rng(3)
    groups = np.arange(20_000) % 2
    abilities = rng.normal(0.8 * groups)
    logits = abilities[:, None] - np.linspace(-2, 2, 10)
    result = xlrasch.fit(
        (logits > rng.logistic(size=logits.shape)).astype(float), **{option: groups.tolist()}
    )
    values = result.table("plausible_values")
    assert list(values.columns) == [f"pv{number}" for number in range(1, 11)]
    assert values[1::2].mean().mean() - values[::2].mean().mean() == pytest.approx(0.8, abs=0.04)
    assert values.var().mean() == pytest.approx(1.16, abs=0.05)
    # A draw from the posterior is as close to the truth as to another draw.
    assert np.var(values.pv1 - abilities) == pytest.approx(np.var(values.pv1 - values.pv2), rel=0.05)


def test_plausible_values_follow_the_seed_and_are_blank_without_responses():
    scores = simulate_groups()
    scores.iloc[3] = np.nan
    result = xlrasch.fit(scores, groups=["a"] * 298 + ["b", None])
    first, repeated, other = (result.table("plausible_values", seed=seed) for seed in (5, 5, 6))
    assert first.equals(repeated) and not np.allclose(first, other, equal_nan=True)
    assert first.isna().any(axis=1).to_numpy().nonzero()[0].tolist() == [3] and first.abs().max().max() < 10


def test_latent_regression_is_in_the_covariates_units_and_keeps_subjects_with_blanks():
    rng = np.random.default_rng(4)
    income = rng.normal(40_000, 10_000, 5000)
    logits = rng.normal(income / 20_000 - 2, 0.8)[:, None] - np.linspace(-2, 2, 10)
    scores = pd.DataFrame((logits > rng.logistic(size=logits.shape)).astype(float)).add_prefix("Q")
    scores["income"] = np.where(rng.random(5000) < 0.05, np.nan, income)
    table = xlrasch.fit(scores, covariates="income").table("latent_regression")
    assert list(table.index) == ["intercept", "income", "income: (blank)"]
    assert (np.abs(table.coefficient - [-2, 1 / 20_000, 2]) < 3 * table.se).all()
    assert table.residual_sd.iloc[0] == pytest.approx(0.8, abs=0.06)
