"""Fixes, stored options, run comparison and the statistics of a questionnaire validation."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import xlrasch
from studies.common import SimulationCondition, simulate_responses
from studies.validation import apply_fixes, draw_partial_credit_scores, simulate_faulty_questionnaire
from tests.support.synthetic_data import (
    create_score_frame,
    simulate_score_frame,
    to_cell_rows,
    to_table_frame,
)
from xlrasch.analyses.local_dependence.dimensionality import select_contrast_ends
from xlrasch.core.options.settings import split_options
from xlrasch.hosts.cli import main
from xlrasch.readers.files import read_sheet

DATA = simulate_faulty_questionnaire(1000, 0)
FINAL_OPTIONS = {"groups": "Sex", "testlets": "Q5..Q7", "split": "Q10:Sex", "rescore": "Q2:1 2 2 3"}


def list_issues(result):
    return xlrasch.findings(result).query("severity != 'note'")


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fixes_resolve_the_three_faults():
    outcome, fixes = apply_fixes(DATA)
    assert outcome == "clean" and {"testlets=Q5+Q6+Q7", "split=Q10:Sex"} < set(fixes)
    assert sum(fix.startswith("rescore=Q2:") for fix in fixes) == 1


@pytest.mark.parametrize("template", ["{}, or not", "a; {}", '"{}"', "{}+1", "{}: x*", "1..{}"])
def test_fix_names_items_whose_labels_contain_separators(template):
    data = DATA.rename(columns=lambda label: label if label == "Sex" else template.format(label))
    fix = list_issues(xlrasch.fit(data, groups="Sex", model="partial_credit")).fix.iloc[0]
    result = xlrasch.fit(data, groups="Sex", **dict(split_options(fix)))
    assert result.items.index[4] == "+".join(data.columns[4:7])
    assert_allclose(
        xlrasch.measure(data, xlrasch.bank(result), groups="Sex").measure, result.subjects.measure, atol=1e-4
    )


def test_key_fix_is_added_to_a_positional_key():
    rng = np.random.default_rng(0)
    answers = np.where(
        simulate_score_frame(subject_count=400).to_numpy(), "A", rng.choice([*"BCD"], (400, 8))
    )
    for key in ("AAAAABAA", "A,A,A,A,A,B,A,A"):
        fix = list_issues(xlrasch.fit(answers, key=key)).fix.iloc[0]
        assert fix == "key=6:A"
        assert_allclose(xlrasch.score(answers, key=f"{key},6:A"), answers == "A")


def test_stored_options_repeat_the_analysis(tmp_path):
    path, report_path = tmp_path / "data.csv", tmp_path / "report.xlsx"
    DATA.replace({"Q1": {4: 9}}).to_csv(path, index_label="ID")
    options = FINAL_OPTIONS | {
        "missing": 9,
        "drop_subjects": "3,4",
        "unit": 4.55,
        "precision": 1e-7,
        "abilities": "wle",
    }
    result = xlrasch.fit(path, **options)
    xlrasch.report(result, report_path)
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    expected = run_command("analyze", path, *flags, "--table", "subjects")
    assert run_command("analyze", path, "--options", report_path, "--table", "subjects") == expected
    assert (
        run_command("analyze", path, "--options", report_path, "--unit", 1, "--table", "subjects") != expected
    )
    scored = run_command(
        "analyze", path, "--options", report_path, "--testlets", "Q1+Q3", "--table", "scored"
    )
    assert "Q1+Q3" in scored
    assert "Q5+Q6+Q7" not in scored
    sheet = read_sheet(report_path, "Options").rows
    option_rows = [row[:2] for row in sheet[3 : 4 + len(options)]]
    assert f"A4:B{3 + len(option_rows)}" in sheet[1][0]
    items = to_table_frame(xlrasch.call("RASCH_ITEMSTATS", read_sheet(path).rows, option_rows))
    assert_allclose(items.measure, result.items.measure)
    assert "testlets=Q5..Q7" in run_command("compare", path, report_path)
    methods = " ".join(str(row[0]) for row in read_sheet(report_path, "Summary").rows)
    assert all(
        text in methods
        for text in ("Q5+Q6+Q7", "Q10 by Sex", "Q2:1 2 2 3", "missing: 9", "excludes 2 subjects")
    )


def test_option_given_as_cells_must_be_given_again(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index_label="ID")
    xlrasch.report(xlrasch.fit(DATA.drop(columns="Sex"), groups=DATA.Sex), tmp_path / "report.xlsx")
    arguments = [
        "analyze",
        str(tmp_path / "data.csv"),
        "--options",
        str(tmp_path / "report.xlsx"),
        "--table",
        "dif",
    ]
    assert "Give groups again" in CliRunner().invoke(main, arguments).output
    assert "Q10,M" in run_command(*arguments, "--groups", "Sex")


def test_runs_show_what_changed_and_what_improved():
    results = {
        "first": xlrasch.fit(DATA, groups="Sex", drop_items="Q1"),
        "final": xlrasch.fit(DATA, **FINAL_OPTIONS),
    }
    table = xlrasch.compare_runs(results)
    assert table.changes["final"] == "rescore=Q2:1 2 2 3; testlets=Q5..Q7; split=Q10:Sex; no drop_items=Q1"
    assert table["items"].tolist() == [11, 11] and table.dif_items.iloc[0] > table.dif_items.iloc[1] == 0
    assert table.largest_q3["first"] == xlrasch.q3(results["first"]).q3.max() > table.largest_q3["final"]
    assert table.reliability["final"] == pytest.approx(
        results["final"].table("summary").value["subject reliability"]
    )


def test_several_factors_share_one_correction():
    data = DATA.assign(**{"Age band": np.arange(1000) // 2 % 3})
    tables = [
        xlrasch.fit(data, groups="Sex, Age band").table("dif"),
        xlrasch.fit(data, groups=["Sex", "Age band"]).table("dif"),
        xlrasch.fit(data, items="Q*", groups=data[["Sex", "Age band"]]).table("dif"),
    ]
    single = xlrasch.fit(data, items="Q*", groups="Sex").table("dif")
    for table in tables:
        assert table.factor.tolist() == ["Sex"] * 12 + ["Age band"] * 24
        assert_allclose(table.corrected_p, np.minimum(36 * table.p, 1))
        assert table.contrast.iloc[9] == pytest.approx(single.contrast["Q10"], abs=0.05)


def test_nonuniform_dif_of_the_fault_file_is_found(shared):
    issues = list_issues(xlrasch.fit(shared / "faults/nonuniform_dif.csv", groups="Sex"))
    assert issues[["kind", "where"]].to_numpy().tolist() == [["nonuniform_dif", "Q8"]]


def test_misfit_in_both_groups_is_no_dif():
    groups = np.arange(3000) % 2
    slopes = np.where(np.arange(15) == 7, 0.4, 1)
    scores = simulate_responses(SimulationCondition(3000, 15), 0, slopes, 0.5 * groups[:, None])
    assert set(list_issues(xlrasch.fit(scores, groups=groups)).kind) == {"item_misfit"}


def test_threshold_dif_is_found_and_resolved_by_its_fix():
    rng = np.random.default_rng(1)
    steps = np.linspace(-1, 1, 10)[:, None] + [-1.5, -0.5, 0.5, 1.5]
    wide_steps = steps + np.outer(np.arange(10) == 4, [-0.9, -0.3, 0.3, 0.9])
    scores = np.vstack(
        [draw_partial_credit_scores(rng.normal(size=(600, 1)), each, rng) for each in (steps, wide_steps)]
    )
    data = create_score_frame(scores).assign(Sex=np.repeat(["F", "M"], 600))
    issue = list_issues(xlrasch.fit(data, groups="Sex")).query("kind == 'threshold_dif'").iloc[0]
    assert issue.fix == "split=Q5:Sex; model=partial_credit"
    assert list_issues(xlrasch.fit(data, groups="Sex", **dict(split_options(issue.fix)))).empty


@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_smith_test_equals_t_tests_on_anchored_measures(missing_rate):
    shifts = np.random.default_rng(0).normal(0, 0.5, (500, 1)) * (-1) ** np.arange(12)
    scores = create_score_frame(
        simulate_responses(SimulationCondition(500, 12, 4, missing_rate), 0, shifts=shifts)
    )
    result = xlrasch.fit(scores)
    first, second = (
        xlrasch.measure(
            scores.loc[result.subjects.status == "estimated", mask], xlrasch.bank(result), abilities="wle"
        )
        for mask in select_contrast_ends(xlrasch.pca(result).component_1[3:].to_numpy())
    )
    t = ((first.measure - second.measure) / np.hypot(first.se, second.se)).dropna()
    values = result.table("dimensionality").value
    assert values["t-tests"] == len(t) and values["significant t-tests"] == pytest.approx(
        (t.abs() > 1.96).sum(), abs=3
    )
    interval = stats.binomtest(values["significant t-tests"], len(t)).proportion_ci()
    assert_allclose(values[["lower 95% bound (%)", "upper 95% bound (%)"]].astype(float) / 100, interval)
    assert values["t-tests within limit"] == "no"
    residuals = (scores - result.table("expectation").iloc[:-2, :-2].astype(float))[
        result.subjects.status == "estimated"
    ]
    explained = 1 - np.nanmean(residuals**2) / np.nanvar(scores.loc[residuals.index])
    assert values["variance explained by measures (%)"] == pytest.approx(100 * explained)


def test_subscale_correlation_matches_two_dimensional_tam(shared):
    result = xlrasch.fit(
        shared / "reference/data/verbal_poly.csv", model="partial_credit", subscales="Want:*Want*, Do:*Do*"
    )
    table = result.table("subscales")
    assert table.Do["Want"] == pytest.approx(0.789, abs=0.01) and table["items"].tolist() == [12, 12]
    alone = xlrasch.fit(shared / "reference/data/verbal_poly.csv", model="partial_credit", items="*Do*")
    assert table.reliability["Do"] == pytest.approx(alone.table("summary").value["subject reliability"])
    assert_allclose(result.table("subscale_measures")["measure: Do"], alone.subjects.measure)


@pytest.mark.parametrize(
    "labels", [(1, 2), ("pre", "post"), ("Week 9", "Week 12"), ("2026-12-31", "2027-01-02")]
)
def test_change_is_the_later_less_the_earlier_measure_in_any_row_order(labels):
    scores = simulate_score_frame("rating_scale", 120, 8)
    subjects = xlrasch.fit(scores, origin=50, unit=10).subjects
    rows = [["ID", *scores.columns, "Time"]]
    rows += [
        [f"P{index % 60}", *row[1:], labels[index < 60]] for index, row in enumerate(to_cell_rows(scores)[1:])
    ]
    table = to_table_frame(xlrasch.call("RASCH_CHANGE", rows, "occasion=Time; origin=50; unit=10"))
    later, earlier = subjects[["measure", "se"]].to_numpy().reshape(2, 60, 2)
    assert_allclose(table.change, later[:, 0] - earlier[:, 0], atol=1e-6)
    assert_allclose(table.p, 2 * stats.norm.sf(table.change.abs() / np.hypot(later[:, 1], earlier[:, 1])))
    with pytest.raises(xlrasch.RaschError, match="occasion=Time"):
        xlrasch.call("RASCH_CHANGE", rows)


def test_item_that_changes_between_occasions_is_found():
    data = (
        DATA.drop(columns=["Q2", "Q5", "Q6"]).rename(columns={"Sex": "Time"}).set_axis(np.arange(1000) // 2)
    )
    assert (
        list_issues(xlrasch.fit(data, occasion="Time")).query("kind == 'dif'").fix.iloc[0] == "split=Q10:Time"
    )


def test_erratic_subjects_are_one_finding_and_floor_and_ceiling_are_counted():
    scores = simulate_score_frame("rating_scale", 400, 20, ability_sd=1.5)
    scores.iloc[:14] = np.random.default_rng(0).permuted(np.tile([0, 3], (14, 10)), axis=1)
    scores.iloc[14:30], scores.iloc[30:34] = 0, 3
    result = xlrasch.fit(scores)
    (fix,) = xlrasch.findings(result).query("kind == 'subject_misfit'").fix
    assert set(scores.index[:14]) <= set(fix.removeprefix("drop_subjects=").split(","))
    totals, summary = scores.sum(axis=1), result.table("summary").value
    assert [summary["floor (%)"], summary["ceiling (%)"]] == pytest.approx(
        [(totals == each).mean() * 100 for each in (0, 60)]
    )
