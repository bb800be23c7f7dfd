"""The findings name causes and not their symptoms, and their advice improves the fit."""

import numpy as np
import pandas as pd
import pytest

import xlrasch
from studies.common import SimulationCondition, simulate_responses
from studies.miskey import simulate_quiz
from studies.stray_codes import simulate_test
from tests.support.synthetic_data import create_score_frame
from xlrasch.estimation import cml


def list_findings(data, **options):
    """Return (kind, where) of each finding."""
    findings = xlrasch.findings(xlrasch.fit(data, **options))
    return [
        (kind, None if pd.isna(where) else where) for kind, where in zip(findings.kind, findings["where"])
    ]


def simulate_ratings(seed, subject_count=300, **options):
    return create_score_frame(
        simulate_responses(SimulationCondition(subject_count, 8, 4), seed, **options) + 1
    )


def test_unequal_thresholds_are_not_reported_as_other_faults(shared):
    path = shared / "faults/partial_credit_two_groups.csv"
    assert list_findings(path, groups="Group") == [("scale_differs", None)]
    automatic, partial_credit = (xlrasch.fit(path, model=model) for model in ("auto", "partial_credit"))
    assert automatic.model == "rating_scale"
    # The item-trait statistics, which follow the flag, describe the fitted model.
    pd.testing.assert_frame_equal(
        *(xlrasch.item_fit(each).iloc[:, :8] for each in (automatic, partial_credit))
    )
    pd.testing.assert_frame_equal(xlrasch.dif(automatic, "Group"), xlrasch.dif(partial_credit, "Group"))
    assert xlrasch.q3(automatic).flag.isna().all()


def test_noisy_items_do_not_discredit_a_valid_category(shared):
    findings = list_findings(shared / "faults/low_category_on_noisy_items.csv")
    assert findings == [("item_misfit", "Q3"), ("item_misfit", "Q6")]


def test_missing_code_is_reported_without_its_symptoms():
    frame = simulate_ratings(1).mask(np.random.default_rng(1).random((300, 8)) < 0.08, 6)
    assert list_findings(frame) == [("missing_code", None)]


def test_uncorrelated_items_are_misfit_and_not_reversed(shared):
    findings = list_findings(shared / "reference/winsteps/liking_for_science.csv")
    assert {("item_misfit", "Watch a rat"), ("item_misfit", "Find bottles and cans")} <= set(findings)
    assert "unreversed" not in dict(findings)


def test_unreversed_items_hide_their_symptoms_but_not_other_faults():
    frame = simulate_ratings(2)
    frame[["Q2", "Q5"]] = 6 - frame[["Q2", "Q5"]]
    assert set(list_findings(frame)) == {("unreversed", "Q2"), ("unreversed", "Q5")}
    frame["Q4"] = frame.Q3.where(frame.index.str.len() > 2, frame.Q4)
    assert list_findings(frame)[2] == ("dependence", "Q3")


def test_duplicated_item_outranks_mild_misfit():
    frame = simulate_ratings(3, slopes=np.array([1, 1, 1, 1, 1, 0.7, 1, 1]))
    frame["Q4"] = frame.Q3.where(frame.index.str.len() > 2, frame.Q4)
    first = xlrasch.findings(xlrasch.fit(frame)).iloc[0]
    assert (first.severity, first.kind, first["where"]) == ("problem", "dependence", "Q3")


def test_test_without_reliability_is_a_problem(shared):
    findings = xlrasch.findings(xlrasch.fit(shared / "faults/no_reliability.csv"))
    assert findings[["severity", "kind"]].to_numpy().tolist() == [["problem", "low_reliability"]]


def test_option_numbers_ask_for_a_key(shared):
    path = shared / "faults/options_without_key.csv"
    assert list_findings(path) == [("missing_key", None)]
    result = xlrasch.fit(path, key="1,4,3,3,3,4,4,3,4,4", method="cmle")
    assert result.loglik == pytest.approx(-424.6458, abs=1e-4)
    assert "missing_key" not in set(xlrasch.findings(result).kind)


@pytest.mark.parametrize("seed", range(4))
def test_option_numbers_are_told_from_ratings(seed):
    answers, _ = simulate_quiz(100, seed)
    assert list_findings(answers.map("ABCD".index) + 1) == [("missing_key", None)]
    assert "missing_key" not in dict(list_findings(simulate_ratings(seed, 60)))


def test_sliders_get_advice_that_can_be_followed(shared):
    path = shared / "faults/sliders.csv"
    finding = xlrasch.findings(xlrasch.fit(path)).iloc[0]
    assert finding.kind == "too_many_categories"
    recode = finding.next_step.partition("recode=")[2]
    assert xlrasch.score(path, recode=recode).stack().nunique() == 5
    assert "too_many_categories" not in dict(list_findings(path, recode=recode))


def test_diverging_conditional_fit_stops_early_and_is_not_repeated(shared, monkeypatch, tmp_path):
    evaluations = []
    evaluate = cml._ConditionalLikelihood.__call__

    def count_evaluation(likelihood, parameters):
        evaluations.append(parameters)
        return evaluate(likelihood, parameters)

    monkeypatch.setattr(cml._ConditionalLikelihood, "__call__", count_evaluation)
    result = xlrasch.fit(shared / "faults/cmle_fails_slowly.csv")
    assert xlrasch.findings(result).kind.tolist().count("not_checked") == 1
    evaluation_count = len(evaluations)
    with pytest.raises(xlrasch.RaschError, match="No finite conditional estimate"):
        xlrasch.item_fit(result)
    assert len(evaluations) == evaluation_count < 25


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("subject_count", "blocks", "mean"),
    [
        (40, [(3, 0, 100)], 0),
        (25, [(10, 0, 1), (2, 0, 20)], 0),
        (60, [(2, 0, 1)], 0),
        (60, [(2, 1, 5)], 0),
        (8, [(10, 0, 1)], 0),
        (8, [(6, 1, 7)], 0),
        (80, [(6, 0, 3)], -3.5),
    ],
)
def test_odd_shapes_end_in_a_report_or_an_error(subject_count, blocks, mean, seed, tmp_path):
    scores = simulate_test(subject_count, blocks, np.random.default_rng(seed), mean)
    try:
        result = xlrasch.fit(scores)
    except xlrasch.RaschError as error:
        assert error.remedy
        return
    xlrasch.report(result, tmp_path / "report.xlsx")
    findings = xlrasch.findings(result)
    assert (findings.finding.str.len() <= 255).all()
    assert np.isfinite(result.subjects.measure).all()


@pytest.mark.parametrize("seed", range(8))
def test_random_answers_are_not_blamed_on_the_scoring(seed):
    kinds = dict(list_findings(np.random.default_rng(seed).integers(1, 6, (150, 20))))
    assert "low_reliability" in kinds
    assert not kinds.keys() & {"unreversed", "missing_code", "missing_key"}
