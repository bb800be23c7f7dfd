"""Cut score tables against simulated true abilities and observed raw scores."""

import numpy as np
import pytest

import xlrasch
from tests.support import synthetic_data
from tests.support.reference_implementation import compute_probabilities


@pytest.mark.parametrize(("max_score", "missing_rate", "cut"), [(1, 0, 0.5), (1, 0.4, -1), (3, 0.2, 1)])
def test_probabilities_and_accuracy_match_true_abilities(max_score, missing_rate, cut):
    rng = np.random.default_rng(max_score)
    abilities = rng.normal(0.3, 1.2, 20_000)
    step_difficulties = np.linspace(-1.5, 1.5, 16)[:, None] + np.linspace(-1, 1, max_score + 2)[1:-1]
    cumulative_probabilities = compute_probabilities(abilities, step_difficulties).cumsum(2)
    scores = (rng.random((20_000, 16, 1)) > cumulative_probabilities).sum(2).astype(float)
    scores[rng.random(scores.shape) < missing_rate] = np.nan
    result = xlrasch.fit(scores, method="cmle", cut=cut)
    statistics, decisions = xlrasch.cut_score(result)["value"], xlrasch.decisions(result)
    meets_mask = (decisions["decision"] == "meets").to_numpy()
    above_mask = abilities > cut
    # The Monte Carlo standard error of the true proportions is about 0.0025.
    assert statistics["expected accuracy"] == pytest.approx(np.mean(meets_mask == above_mask), abs=0.008)
    assert statistics["expected false passes"] == pytest.approx(np.mean(meets_mask & ~above_mask), abs=0.008)
    assert statistics["expected false fails"] == pytest.approx(np.mean(~meets_mask & above_mask), abs=0.008)
    probabilities = decisions["chance_above"]
    for lower_bound in (0, 0.25, 0.5, 0.75):
        bin_mask = probabilities.between(lower_bound, lower_bound + 0.25).to_numpy()
        assert probabilities[bin_mask].mean() == pytest.approx(above_mask[bin_mask].mean(), abs=0.04)


@pytest.mark.parametrize("method", ["ucon", "cmle", "prox", "penalized"])
@pytest.mark.parametrize("model", synthetic_data.MODELS)
def test_required_raw_score_determines_decisions(model, method):
    result = xlrasch.fit(synthetic_data.simulate_score_frame(model, 120) + 1, model=model, method=method)
    # A measure equal to the cut meets it.
    cut = result.subjects["measure"].sort_values().iloc[70]
    required_score = xlrasch.cut_score(result, cut)["value"]["raw score needed"]
    decisions = xlrasch.decisions(result, cut)
    assert required_score == decisions["score"][decisions["measure"] == cut].iloc[0]
    assert ((decisions["decision"] == "meets") == (decisions["score"] >= required_score)).all()
    assert (np.diff(decisions.sort_values("score")["chance_above"]) > -1e-12).all()


def test_missing_responses_add_note_and_empty_row_has_no_decision():
    scores = synthetic_data.simulate_score_frame(missing_rate=0.1)
    scores.iloc[0] = np.nan
    result = xlrasch.fit(scores, cut=0)
    statistics = xlrasch.cut_score(result)["value"]
    assert xlrasch.decisions(result).loc["S1", ["decision", "chance_above"]].isna().all()
    assert statistics["subjects measured"] == 39
    assert f"For {scores.iloc[1:].isna().any(axis=1).sum()} subjects with blanks" in statistics["note"]


@pytest.mark.parametrize(("cut", "note_prefix", "expected_proportion"), [(550, "No", 0), (-550, "Every", 1)])
def test_out_of_range_cut_adds_note(cut, note_prefix, expected_proportion):
    cells = synthetic_data.to_cell_rows(synthetic_data.simulate_score_frame())
    statistics = synthetic_data.to_table_frame(xlrasch.call("RASCH_CUT", cells, cut))["value"]
    assert statistics["note"].startswith(f"{note_prefix} raw score meets")
    assert statistics["share meeting the cut"] == expected_proportion
    assert statistics["expected share truly above"] == expected_proportion


def test_missing_cut_raises_error():
    with pytest.raises(xlrasch.RaschError, match="cut or pass_mark is required"):
        xlrasch.decisions(xlrasch.fit(synthetic_data.simulate_score_frame()))


@pytest.mark.parametrize(
    "standard", [{"cut": 0.72}, {"pass_mark": 13}, {"pass_mark": "65%"}, {"pass_mark": 0.61}]
)
def test_displayed_measure_and_pass_mark_require_the_same_score(shared, standard):
    result = xlrasch.fit(shared / "faults/pass_mark.csv", method="cmle", cut=5)
    table = xlrasch.cut_score(result, **standard).value
    assert (table["raw score needed"], table["subjects meeting the cut"]) == (13, 69)
    decisions = xlrasch.decisions(result, **standard)
    assert ((decisions.decision == "meets") == (decisions.score >= 13)).all()


@pytest.mark.parametrize(
    ("options", "message"), [({"pass_mark": 13, "cut": 0}, "Omit one"), ({"pass_mark": 65}, "from 0 to 20")]
)
def test_invalid_pass_mark_raises_error(shared, options, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.cut_score(xlrasch.fit(shared / "faults/pass_mark.csv", **options))


def test_each_booklet_has_a_score_table_that_reproduces_its_subjects(shared):
    result = xlrasch.fit(shared / "reference/data/pisa06_booklets.csv")
    table = result.table("scoretable")
    assert table.form.nunique() == 3
    assert table.subjects.sum() > 0.9 * len(result.subjects)
    for (score, measure), subject_count in table.groupby(["score", "measure"]).subjects.sum().items():
        matches = (result.subjects.score == score) & np.isclose(result.subjects.measure, measure, atol=1e-5)
        assert matches.sum() >= subject_count
    cut_table = xlrasch.cut_score(result, 0.5).value
    assert [cut_table[f"raw score needed on form {form}"] for form in table.form.unique()] == [
        table.index[(table.form == form) & (table.measure >= 0.5)].min() for form in table.form.unique()
    ]
    with pytest.raises(xlrasch.RaschError, match="3 forms"):
        xlrasch.cut_score(result, pass_mark=10)
