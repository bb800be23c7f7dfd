"""Designs in which the responses select the items, against the true values of simulated data."""

import numpy as np
import pytest

import xlrasch
from studies.designs import OTHER_DESIGNS, RESPONSE_DEPENDENT_DESIGNS
from tests.support.synthetic_data import create_score_frame, to_cell_rows
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.reporting.contents import plan_report

parametrize_design = pytest.mark.parametrize("name", RESPONSE_DEPENDENT_DESIGNS)
MODULE_DIFFICULTIES = np.concatenate([np.linspace(low, low + 2, 8) for low in (-1, -2, 0)])


def simulate_design(name, subject_count=1000, miskeyed_index=None, seed=0):
    design = (RESPONSE_DEPENDENT_DESIGNS | OTHER_DESIGNS)[name]
    scores, difficulties = design(subject_count, np.random.default_rng(seed), miskeyed_index)
    return create_score_frame(scores), difficulties


def compute_slope(result, difficulties):
    mask = result.items["count"].to_numpy() >= 30
    return np.polyfit(difficulties[mask], result.items.measure[mask], 1)[0]


def list_issues(result):
    return xlrasch.findings(result).query("severity != 'note' or kind == 'not_checked'")


@pytest.mark.parametrize(
    ("name", "difficulties"),
    [
        ("adaptive", np.linspace(-3, 3, 55)),
        ("two_stage_routing", MODULE_DIFFICULTIES),
        ("stop_after_three_wrong", np.linspace(-3, 3, 20)),
    ],
)
def test_fault_file_has_the_true_scale_and_no_finding(shared, name, difficulties):
    result = xlrasch.fit(shared / "faults" / f"{name}.csv")
    assert compute_slope(result, difficulties) == pytest.approx(1, abs=0.1)
    assert list_issues(result).empty
    assert any("depended on the responses" in note and "method is mml" in note for note in result.notes)


def test_routed_test_anchored_at_true_values_has_no_drift(shared):
    anchors = {f"Q{number}": value for number, value in enumerate(MODULE_DIFFICULTIES, 1)}
    for method in ("auto", "ucon"):
        result = xlrasch.fit(shared / "faults/two_stage_routing.csv", anchors=anchors, method=method)
        assert set(xlrasch.equate(result).status) == {"stable"}


@pytest.mark.parametrize("path", ["faults/targeted_booklets.csv", "reference/data/pisa06_booklets.csv"])
def test_booklets_keep_ucon(shared, path):
    assert xlrasch.fit(shared / path).table("summary").value["method"] == "ucon"


@pytest.mark.parametrize("name", OTHER_DESIGNS)
@pytest.mark.parametrize("subject_count", [100, 3000])
def test_other_designs_keep_ucon(name, subject_count):
    assert xlrasch.fit(simulate_design(name, subject_count)[0]).calibration.options.method == "ucon"


@parametrize_design
def test_detection_ignores_scattered_omissions_and_subject_order(name):
    scores, difficulties = simulate_design(name)
    scores = scores.mask(np.random.default_rng(1).random(scores.shape) < 0.02)
    result = xlrasch.fit(scores.loc[scores.sum(axis=1).sort_values().index])
    assert compute_slope(result, difficulties) == pytest.approx(1, abs=0.1)


@parametrize_design
def test_miskey_is_the_only_problem(name):
    index = 28 if name.startswith("Adaptive") else 7
    problems = xlrasch.findings(xlrasch.fit(simulate_design(name, miskeyed_index=index)[0])).query(
        "severity == 'problem'"
    )
    assert problems[["kind", "where"]].to_numpy().tolist() == [["miskey", f"Q{index + 1}"]]


def test_dependent_pair_and_dif_are_found_in_a_routed_test():
    scores, _ = simulate_design("Two-stage routing", 2000)
    rng = np.random.default_rng(2)
    groups = rng.integers(2, size=len(scores))
    scores["Q12"] = scores.Q12.mask(rng.random(len(scores)) < 0.5, scores.Q11)
    scores["Q20"] *= np.where(groups, rng.random(len(scores)) < 0.6, 1)
    issues = list_issues(xlrasch.fit(scores, groups=groups.tolist()))
    assert {("dependence", "Q11"), ("dif", "Q20")} <= set(zip(issues.kind, issues["where"]))


def test_real_statistics_functions_keep_ucon_and_conditional_tests_are_refused():
    scores, difficulties = simulate_design("Two-stage routing")
    measures = [row[1] for row in xlrasch.call("RASCH_ITEM", to_cell_rows(scores))]
    ucon_result = xlrasch.fit(scores, method="ucon")
    assert measures == pytest.approx(ucon_result.items.measure.tolist())
    assert np.polyfit(difficulties, measures, 1)[0] > 1.2
    assert any("but not by method=mml" in note for note in ucon_result.notes)
    for name in ("tests", "pca", "mixtures", "interaction", "subject_fit"):
        with pytest.raises(xlrasch.RaschError, match="depended on the responses"):
            xlrasch.fit(scores).table(name)


@parametrize_design
def test_report_explains_the_method(name):
    report = plan_report(xlrasch.fit(simulate_design(name, 300)[0]).calibration, AnalysisOptions(), True)
    text = " ".join(getattr(block, "text", "") for block in report.pages[0].blocks)
    assert "marginal maximum likelihood" in text and "So the method is mml" in text


@pytest.mark.parametrize("name", ["Booklets by prior ability", "Items by a precise prior measure"])
def test_population_of_targeted_forms_has_the_true_sd(name):
    assert xlrasch.fit(simulate_design(name, 4000)[0]).table("population").sd["all"] == pytest.approx(
        1.2, abs=0.07
    )
