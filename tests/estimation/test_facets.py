"""The many-facet model against the ordinary fit, linear algebra and known raters."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import xlrasch
from studies.raters import list_rater_findings, simulate_ratings
from tests.support.synthetic_data import SEEDS, simulate_score_frame

ESSAYS_PATH = Path(xlrasch.__file__).parent / "examples/essays.csv"


@settings(max_examples=10)
@given(
    SEEDS,
    st.sampled_from([{"model": "rating_scale"}, {"model": "partial_credit"}, {"threshold_groups": "Q1..Q3"}]),
)
def test_single_rater_equals_ordinary_fit(seed, options):
    scores = simulate_score_frame("rating_scale", 150, 6, missing_rate=0.1, seed=seed) + 1
    result, expected = (
        xlrasch.fit(scores.assign(Rater="A"), facets="Rater", **options),
        xlrasch.fit(scores, **options),
    )
    columns = ["measure", "se", "infit", "outfit"]
    assert_allclose(result.items[columns], expected.items[columns], atol=1e-5)
    assert_allclose(result.subjects[columns], expected.subjects[columns], atol=1e-5)


def classify_design(subjects, raters, scores):
    """Classify ratings of 0 to 2 by the rank of the design, then by the definition of a finite maximum."""
    rows, items = np.indices(scores.shape).reshape(2, -1)
    design = np.hstack([np.eye(5)[subjects[rows]], -np.eye(4)[raters[rows]], -np.eye(2)[items]])
    if np.linalg.matrix_rank(design) < design.any(0).sum() - 2:
        return "disconnected"
    statistics = np.stack([np.c_[score * design, np.full(len(design), score == 1)] for score in range(3)])
    gains = (statistics[scores.ravel(), np.arange(len(design))] - statistics).reshape(-1, statistics.shape[2])
    solution = linprog(-gains.sum(0), -gains, np.zeros(len(gains)), bounds=(-1, 1))
    return "no finite" if -solution.fun > 1e-6 else "exists"


def test_errors_agree_with_rank_and_linear_program():
    rng, outcomes = np.random.default_rng(0), []
    while len(outcomes) < 250:
        subjects, raters = np.divmod(rng.choice(20, rng.integers(6, 10), replace=False), 4)
        scores = rng.choice(3, (len(subjects), 2), p=[0.42, 0.16, 0.42])
        data = pd.DataFrame(scores, subjects, ["A", "B"])
        means = [data.mean(), *(data.mean(axis=1).groupby(each).mean() for each in (subjects, raters))]
        if pd.concat(means).isin([0, 2]).any() or len(np.unique(scores)) < 3:
            continue  # extreme elements are excluded before the checks
        outcomes.append(classify_design(subjects, raters, scores))
        if outcomes[-1] == "exists":
            assert (
                xlrasch.fit(
                    data.assign(R=raters), facets="R", model="rating_scale", highest=2
                ).subjects.se.max()
                < 10
            )
        else:
            with pytest.raises(xlrasch.RaschError, match=outcomes[-1]):
                xlrasch.fit(data.assign(R=raters), facets="R", model="rating_scale", highest=2)
    assert min(map(outcomes.count, ("disconnected", "no finite", "exists"))) >= 5


def test_disconnected_panels_are_named_and_the_suggested_rating_connects_them():
    first, second = (
        simulate_ratings(20, 2, 4, 0),
        simulate_ratings(20, 2, 4, 1).replace({"R1": "R3", "R2": "R4"}),
    )
    data = pd.concat([first, second.add_prefix("T", axis=0)])
    with pytest.raises(xlrasch.RaschError, match=r"\(R1, R2\) \(R3, R4\).*S1 by R3"):
        xlrasch.fit(data, facets="Rater")
    assert (
        xlrasch.fit(pd.concat([data, first[:1].assign(Rater="R3")]), facets="Rater")
        .subjects.measure.notna()
        .all()
    )


def test_row_per_response_equals_row_per_rating(tmp_path):
    responses = pd.read_csv(ESSAYS_PATH).melt(["Student", "Rater"], var_name="Criterion", value_name="Score")
    responses[["Rater", "Student", "Criterion", "Score"]].to_csv(tmp_path / "long.csv", index=False)
    result = xlrasch.fit(tmp_path / "long.csv", facets="rater", item_column="Criterion", score_column="Score")
    pd.testing.assert_frame_equal(result.subjects, xlrasch.fit(ESSAYS_PATH, facets="Rater").subjects)
    with pytest.raises(xlrasch.RaschError, match="facets=Rater"):
        xlrasch.fit(ESSAYS_PATH)


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
def test_bank_reproduces_the_measures_of_a_part_of_the_subjects(tmp_path, model):
    data = simulate_ratings(100, 4, 4, 0, severity=1)
    result = xlrasch.fit(data, facets="Rater", model=model, origin=50, unit=10)
    xlrasch.report(result, tmp_path / "report.xlsx")
    for anchors in (xlrasch.bank(result), tmp_path / "report.xlsx"):
        anchored = xlrasch.fit(data[:6], facets="Rater", model=model, anchors=anchors)
        assert_allclose(anchored.subjects.measure, result.subjects.measure[:3], atol=1e-4)
    with pytest.raises(xlrasch.RaschError, match="facets"):
        xlrasch.fit(data.drop(columns="Rater"), anchors=tmp_path / "report.xlsx")


def test_each_kind_of_faulty_rater_is_found():
    data = simulate_ratings(300, 6, 4, 0, severity=1.2)
    assert list_rater_findings(data) == {("rater_severity", "R1")}
    data.loc[data.Rater == "R2", "C1":] = 2
    data.loc[data.Rater == "R3", "C2"] = (data.C2 - 1).clip(0)[data.Rater == "R3"].to_numpy()
    assert list_rater_findings(data) >= {("rater_misfit", "R2"), ("rater_bias", "R3")}


def test_extreme_rater_is_excluded_and_measured_afterwards():
    data = simulate_ratings(100, 4, 4, 0)
    expected = xlrasch.fit(data, facets="Rater")
    result = xlrasch.fit(
        pd.concat([data, data[:10:2].assign(Rater="R9", C1=4, C2=4, C3=4, C4=4)]), facets="Rater"
    )
    assert_allclose(result.subjects.measure, expected.subjects.measure, atol=1e-6)
    assert result.table("facets").set_index("element").measure.idxmin() == "R9"


def test_decisions_allow_for_raters_and_the_report_has_a_page_for_each(tmp_path):
    result = xlrasch.fit(ESSAYS_PATH, facets="Rater", pass_mark=8)
    data = pd.read_csv(ESSAYS_PATH, index_col=0)
    totals = data.drop(columns="Rater").sum(axis=1).groupby(level=0).mean()
    assert ((result.subjects.raw_decision == "meets") == (totals >= 8)).all()
    assert set(result.subjects.query("decision == 'meets' and raw_decision == 'below'").index) <= set(
        data.index[data.Rater == "R2"]
    )
    assert xlrasch.findings(result).finding.str.contains("depends on who rated").any()
    xlrasch.report(result, tmp_path / "report.xlsx")
    assert len(openpyxl.load_workbook(tmp_path / "report.xlsx")["Raters"].row_breaks.brk) == 4
    assert "R2 is severe" in result._repr_html_()


@pytest.mark.parametrize("options", [{"method": "cmle"}, {"abilities": "wle"}, {"grades": "A:50%"}, {}])
def test_invalid_analysis_says_so(options):
    with pytest.raises(xlrasch.RaschError, match="not valid with facets"):
        xlrasch.fit(ESSAYS_PATH, facets="Rater", **options).table("summary" if options else "q3")


def test_pass_mark_and_averages_are_in_the_marks_as_entered():
    data = simulate_ratings(60, 4, 4, 0)
    expected = xlrasch.fit(data, facets="Rater", pass_mark=9).subjects
    data.iloc[:, 1:] *= 2.5
    subjects = xlrasch.fit(data, facets="Rater", pass_mark=22.5).subjects
    assert subjects.decision.equals(expected.decision)
    assert_allclose(subjects.fair_average, 2.5 * expected.fair_average)
    assert_allclose(
        subjects.observed_average, data.iloc[:, 1:].mean(axis=1).groupby(level=0, sort=False).mean()
    )


def test_drifted_rater_is_released():
    bank = xlrasch.bank(xlrasch.fit(simulate_ratings(300, 5, 4, 0), facets="Rater"))
    result = xlrasch.fit(simulate_ratings(150, 5, 4, 1, severity=1.5), facets="Rater", anchors=bank)
    assert xlrasch.findings(result).query("kind == 'drift'")["where"].tolist() == ["R1"]
    assert result.table("facets").set_index("element").measure["R1"] == pytest.approx(1.5, abs=0.5)
    held = xlrasch.fit(
        simulate_ratings(150, 5, 4, 1, severity=1.5), facets="Rater", anchors=bank, release="none"
    )
    assert_allclose(
        held.table("facets").set_index("element").measure["R1"], bank.set_index("element").measure["R1"]
    )
    with pytest.raises(xlrasch.RaschError, match="facets does not name"):
        xlrasch.fit(
            simulate_ratings(50, 5, 4, 1).rename(columns={"Rater": "Judge"}), facets="Judge", anchors=bank
        )


def test_repeated_rating_is_an_error():
    data = simulate_ratings(20, 3, 4, 0)
    with pytest.raises(xlrasch.RaschError, match="S1 has 2 rows for R1"):
        xlrasch.fit(pd.concat([data, data[:1]]), facets="Rater")


def test_only_raters_far_from_the_median_are_severe_or_lenient(shared):
    result = xlrasch.fit(shared / "reference/facets/data/ratings2.csv", facets="rater")
    measures = result.table("facets").loc["rater"].set_index("element").measure
    findings = xlrasch.findings(result).query("kind == 'rater_severity'").set_index("where").finding
    differences = (measures - measures.median())[findings.index]
    assert set(findings.index) >= {measures.idxmin(), measures.idxmax()}
    assert differences.abs().min() > 0.4
    assert findings.str.contains("is severe").tolist() == (differences > 0).tolist()
