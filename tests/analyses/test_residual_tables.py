"""Residual tables against R and their definitions, and detection of simulated local dependence."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch.analyses.local_dependence.findings import find_local_dependence_issues
from xlrasch.pipeline.options import resolve_options

MODELS_BY_SUFFIX = {"dich": "dichotomous", "pcm": "partial_credit", "rsm": "rating_scale"}
DICHOTOMOUS_DATASETS = ["mathexam", "pisa06_booklets", "verbal12", "verbal_dich"]
REFERENCE_CASES = [
    *((dataset, "dich") for dataset in DICHOTOMOUS_DATASETS),
    ("timss11_pcm", "pcm"),
    ("verbal_poly", "pcm"),
    ("verbal_poly", "rsm"),
]


def fit_reference_case(shared, case_name, **options):
    """Return the result for the data of `case_name`, and the expected values computed in R."""
    expected = json.loads((shared / "reference/expected" / f"{case_name}.json").read_text(encoding="utf-8"))
    return xlrasch.fit(shared / "reference/data" / expected["data"], **options), expected


def simulate_scores(second_dimension_sd=0.0):
    """Return dichotomous scores as (600, 12). Alternate items also load on a second dimension."""
    rng = np.random.default_rng(3)
    logits = rng.normal(size=(600, 1)) - np.linspace(-1, 1, 12)
    logits[:, ::2] += second_dimension_sd * rng.normal(size=(600, 1))
    return (rng.logistic(size=logits.shape) < logits).astype(float)


def list_dependence_findings(result):
    return list(find_local_dependence_issues(result.calibration, resolve_options(result.settings).analysis))


@pytest.mark.parametrize(("dataset", "model_suffix"), REFERENCE_CASES)
def test_q3_and_principal_components_match_r(shared, dataset, model_suffix):
    case_name = f"{dataset}.residuals_{model_suffix}"
    result, expected = fit_reference_case(shared, case_name, model=MODELS_BY_SUFFIX[model_suffix])
    pairs = result.table("q3")
    row_indices = [expected["label"].index(label) for label in pairs.index]
    column_indices = [expected["label"].index(label) for label in pairs.other_item]
    expected_q3 = np.array(expected["q3"], float)[row_indices, column_indices]
    assert_allclose(pairs.q3, expected_q3, atol=1e-5)
    assert_allclose(pairs.q3_star, expected_q3 - expected["q3_mean"], atol=1e-5)
    if expected.get("eigenvalues"):
        components = result.table("pca")
        assert_allclose(components.iloc[0], expected["eigenvalues"][:5], atol=1e-5)
        assert_allclose(components.iloc[3:, 0], expected["first_contrast_loadings"], atol=1e-5)


@pytest.mark.parametrize("dataset", [*DICHOTOMOUS_DATASETS, "timss11_pcm", "verbal_poly"])
def test_alpha_matches_psych(shared, dataset):
    result, expected = fit_reference_case(shared, f"{dataset}.classical")
    alpha = result.table("summary").loc["alpha"].iloc[0]
    assert alpha == pytest.approx(expected["alpha_pairwise"] or expected["alpha"], abs=1e-9)


def test_duplicated_item_is_detected():
    scores = simulate_scores()
    scores[:300, 5] = scores[:300, 4]
    scores[::7, 2] = np.nan
    result = xlrasch.fit(scores)
    assert [finding.where for finding in list_dependence_findings(result) if finding.where] == [5]
    assert result.table("q3").iloc[0][["other_item", "flag"]].tolist() == [6, "above limit"]


def test_second_dimension_is_detected():
    result = xlrasch.fit(simulate_scores(second_dimension_sd=2))
    assert any("two things" in finding.finding for finding in list_dependence_findings(result))
    signs = np.sign(result.table("pca").iloc[3:, 0].to_numpy())
    assert (signs[1:] == -signs[:-1]).all()


def test_residual_tables_match_definition():
    scores = simulate_scores()
    scores[::7, 2] = np.nan
    result = xlrasch.fit(scores + 1)
    abilities, difficulties = result.subjects.measure.to_numpy(), result.items.measure.to_numpy()
    probabilities = 1 / (1 + np.exp(difficulties - abilities[:, None]))
    raw_residuals = scores - probabilities
    z = raw_residuals / np.sqrt(probabilities * (1 - probabilities))
    z[result.subjects.status != "estimated"] = np.nan
    assert_allclose(result.table("residuals"), z)
    unexpected = result.table("unexpected")
    assert_allclose(unexpected.z.abs(), np.sort(abs(z[abs(z) > 2]))[::-1])
    subject_index = unexpected.index[0] - 1
    profile = result.table("profile", subject=subject_index + 1).sort_index()
    assert_allclose(profile.observed - profile.expected, raw_residuals[subject_index, profile.index - 1])
    group_means = result.table("group_residuals", groups=["a", "b"] * 300)
    assert_allclose(group_means.mean_z[group_means.group == "b"], np.nanmean(z[1::2], 0))


@pytest.mark.parametrize(
    "options", [{"method": "cmle"}, {"method": "prox"}, {"method": "penalized"}, {"abilities": "wle"}]
)
def test_fit_trend_and_item_tables_use_jml_solution(options):
    scores = simulate_score_frame("rating_scale", 60, 6, missing_rate=0.05)
    result, jml_result = xlrasch.fit(scores, **options), xlrasch.fit(scores)
    fit_table = result.table("fit")
    for statistic in ("infit", "outfit"):
        assert_allclose(fit_table.loc[statistic, scores.columns].astype(float), result.items[statistic])
        assert_allclose(fit_table.loc[scores.index, statistic].astype(float), result.subjects[statistic])
    assert_allclose(fit_table.loc[scores.index, scores.columns].mean(), result.items["outfit"])
    for table_name in ("item_trends", "subject_trends"):
        assert_allclose(result.table(table_name), jml_result.table(table_name), atol=1e-5)
