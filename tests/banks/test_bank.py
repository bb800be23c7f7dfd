"""Bank export and import, and measurement of new subjects with a bank."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import xlrasch
from tests.support import synthetic_data
from xlrasch import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.hosts.cli import main
from xlrasch.pipeline import load_bank

# Never regenerate this file: it represents the format 1 banks that users have saved.
FORMAT_1_BANK_PATH = Path(__file__).with_name("synthetic_format_1.xlsx")
EQUAL_DIFFICULTY_ANCHORS = {f"Q{number}": 1.0 for number in range(1, 5)}


def load_anchors(anchors, items=(), **options):
    return load_bank(Settings().with_options({"anchors": anchors, **options}), items)


def run_cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_saved_format_1_bank_is_read():
    bank = load_anchors(FORMAT_1_BANK_PATH)
    assert bank.labels == ["Essay", "007", "=1+1"]
    assert (bank.model, bank.method, bank.origin, bank.unit) == ("partial_credit", "cmle", 500, 100)
    assert bank.min_code == 1
    np.testing.assert_allclose(bank.difficulties, [0.25, -1.125, 0.875])
    np.testing.assert_allclose(bank.standard_errors, [0.1, 0.2, 0.15])
    expected = [[0, -1, 0.25, 0.75], [0, 0, np.nan, np.nan], [0, -0.5, np.nan, 0.5]]
    np.testing.assert_allclose(bank.thresholds.T, expected)


@pytest.mark.parametrize("method", ["ucon", "cmle"])
@pytest.mark.parametrize("model", synthetic_data.MODELS)
def test_every_bank_format_reproduces_subject_measures(model, method, tmp_path):
    data = (
        synthetic_data.simulate_score_frame(model, 120, 6, missing_rate=0.05).rename(columns={"Q1": "=Q 1"})
        + 1
    )
    result = xlrasch.fit(data, model=model, method=method, origin=50, unit=10, precision=1e-10)
    data.to_csv(tmp_path / "data.csv", index_label="Name")
    flags = (tmp_path / "data.csv", "--model", model, "--method", method, "--origin", 50, "--unit", 10)
    (tmp_path / "bank.csv").write_text(run_cli("analyze", *flags, "--table", "bank"))
    (tmp_path / "bank.anc").write_text(run_cli("winsteps-anchors", *flags))
    rows = xlrasch.call(
        "RASCH_BANK", synthetic_data.to_cell_rows(data), f"model={model};method={method};origin=50;unit=10"
    )
    expected = 50 + 10 * result.calibration.subject_abilities
    for bank in (xlrasch.bank(result), rows, tmp_path / "bank.csv", tmp_path / "bank.anc"):
        np.testing.assert_allclose(xlrasch.measure(data.iloc[:, ::-1], bank).measure, expected, atol=2e-3)
    for row in range(12):
        single_subject_rows = xlrasch.call(
            "RASCH_MEASURE", synthetic_data.to_cell_rows(data.iloc[[row]]), rows
        )
        assert single_subject_rows[1][1] == pytest.approx(expected[row], abs=2e-3)
    output = run_cli("measure", tmp_path / "data.csv", "--anchors", tmp_path / "bank.csv")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(output)).measure, expected, atol=2e-3)


def test_report_as_anchors_extends_bank(tmp_path):
    data = synthetic_data.simulate_score_frame("partial_credit", 200, 9)
    first_result = xlrasch.fit(
        data.iloc[:100, :6].assign(Easy=1.0), model="partial_credit", origin=500, unit=100
    )
    xlrasch.report(first_result, tmp_path / "last.xlsx")
    old_bank = xlrasch.bank(first_result)
    new_bank = xlrasch.bank(xlrasch.fit(data.iloc[100:, 3:], anchors=tmp_path / "last.xlsx"))
    assert sorted(new_bank.index) == list(data.columns)
    old_bank = old_bank.drop(columns=["cohort_mean", "cohort_se", "cohort_sd"])
    pd.testing.assert_frame_equal(new_bank.loc[old_bank.index, old_bank.columns], old_bank, atol=1e-9, rtol=0)


@pytest.mark.parametrize(("answers", "odds"), [([1, 1, 1, 0], 3), ([1] * 4, 3.7 / 0.3), ([0] * 4, 0.3 / 3.7)])
def test_single_subject_measure_with_equal_difficulties(answers, odds):
    subject_row = xlrasch.measure(
        synthetic_data.create_score_frame([[*answers, 1]]), EQUAL_DIFFICULTY_ANCHORS
    ).iloc[0]
    assert subject_row.measure == pytest.approx(1 + np.log(odds))
    assert subject_row.se == pytest.approx((1 + odds) / np.sqrt(4 * odds))
    assert "Q5" in subject_row.note
    wle_measure = xlrasch.measure(
        synthetic_data.create_score_frame([answers]), EQUAL_DIFFICULTY_ANCHORS, method="cmle"
    ).measure.iloc[0]
    assert wle_measure == pytest.approx(1 + np.log((sum(answers) + 0.5) / (4.5 - sum(answers))))


def test_reversal_uses_bank_code_range():
    bank = [["item", "measure", "step_2", "step_3", "step_4", "step_5"]]
    bank += [[label, 0, -2, -1, 1, 2] for label in ("Q1", "Q2")]
    subject_row = xlrasch.measure(synthetic_data.create_score_frame([[5, 5]]), bank, reverse="Q2").iloc[0]
    assert (subject_row.score, subject_row.measure) == (6, pytest.approx(0))


@pytest.mark.parametrize(
    ("answers", "bank", "options", "message"),
    [
        ([0, 2, 1, 1], EQUAL_DIFFICULTY_ANCHORS, {}, "Q2"),
        ([0, 1, 2, 2, 2], EQUAL_DIFFICULTY_ANCHORS, {}, "no thresholds"),
        ([3, 3], {"Q1": [0, -1, 1], "Q2": [0, -1, 1]}, {}, "option lowest"),
        ([2.5] * 4, EQUAL_DIFFICULTY_ANCHORS, {"scores": "ranked"}, "Too few different marks"),
        ([1, 0], {"Other": 1}, {}, "No anchor matches"),
    ],
)
def test_responses_incompatible_with_bank_raise_error(answers, bank, options, message):
    with pytest.raises(RaschError, match=message):
        xlrasch.measure(synthetic_data.create_score_frame([answers]), bank, **options)


def test_item_tables_are_valid_anchors():
    data = synthetic_data.simulate_score_frame()
    result = xlrasch.fit(data)
    for anchors in (result.items, xlrasch.call("RASCH_ITEM", synthetic_data.to_cell_rows(data))):
        bank = load_anchors(anchors)
        np.testing.assert_allclose(
            [bank.difficulties, bank.standard_errors], result.items[["measure", "se"]].T
        )
        assert np.isnan(bank.thresholds).all()


@pytest.mark.parametrize("heading", [[], [["Question", "b", "first", "second"]]])
def test_positional_anchors_use_specified_scale(heading):
    bank = load_anchors([*heading, ["Q1", 60, -5, 5], ["Q2", "45", None, None]], origin=50, unit=10)
    assert bank.difficulties.tolist() == [1, -0.5]
    np.testing.assert_allclose(bank.thresholds.T, [[0, -0.5, 0.5], [np.nan] * 3])


def test_winsteps_file_matches_items_by_entry_number_or_label(tmp_path):
    path = tmp_path / "anchors.txt"
    path.write_text(
        "; synthetic\nIAFILE=*\n1 1.5 1 200 ; Q9\n2-3 -.5\nItem 4 .25\n*\nSAFILE=*\n1 -1\n2 2\n*\n"
    )
    bank = load_anchors(path, ["A", "B", "C"])
    assert bank.labels == ["A", "B", "C", "Item 4"]
    assert (bank.difficulties + bank.thresholds[1:]).T.tolist() == [
        [0.5, 3.5],
        *[[-1.5, 1.5]] * 2,
        [-0.75, 2.25],
    ]
    path.write_text("2 1.5\n")
    result = xlrasch.fit(synthetic_data.simulate_score_frame(), anchors=path)
    assert result.items.measure["Q2"] == pytest.approx(1.5)
    with pytest.raises(RaschError, match="entry 2"):
        load_anchors(path, ["A"])


def test_winsteps_round_trip_preserves_unobserved_category(tmp_path):
    result = xlrasch.fit(
        synthetic_data.simulate_score_frame("rating_scale", 100).replace(2, 3), model="rating_scale"
    )
    (tmp_path / "gap.txt").write_text(xlrasch.winsteps_anchors(result))
    np.testing.assert_allclose(
        load_anchors(tmp_path / "gap.txt").thresholds[1:].T, result.thresholds, atol=1e-5
    )


HEADINGS = ["item", "measure", "model", "method", "origin", "unit", "format"]
ROW = ["Q1", 0, "dichotomous", "ucon", 0, 1, 1]


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([["Q1", 1], ["q1 ", 2]], "more than once"),
        ([["Q1", "hard"], ["Q2", 1]], 'Q1 has "hard" in row 1, column 2'),
        ([["Q1", 1], [None, 2]], "no label in row 2"),
        ({"Q1": 520}, "origin and unit"),
        ({"Q1": [2, 1, 3]}, "sum to 4"),
        ([HEADINGS, [*ROW[:-1], 3]], "newer xlrasch"),
        ([HEADINGS, ROW, ["Q2", 0, "dichotomous", "cmle", 0, 1, 1]], 'method is "cmle" in row 3'),
        ([HEADINGS], "no item"),
        ("nonexistent.txt", "no file"),
    ],
)
def test_invalid_anchors_raise_error(anchors, message):
    with pytest.raises(RaschError, match=message):
        load_anchors(anchors)


def test_formula_rereads_modified_anchor_file(tmp_path):
    path = tmp_path / "anchors.csv"
    cells = synthetic_data.to_cell_rows(synthetic_data.simulate_score_frame())
    for value in (1, 2.5):
        path.write_text(f"Q1,{value}\n")
        assert xlrasch.call("RASCH_ITEMSTATS", cells, f"anchors={path}")[1][1] == pytest.approx(value)


@pytest.mark.parametrize("answers", [[1, 0, 0, 0], [2, 0, 1, 1], [2, 2, 2, 2], [0, None, 2, 1]])
def test_single_subject_responses_are_not_classified_as_ids(answers):
    names = ["Walk", "Dress", "Wash", "Cook"]
    # Headings are needed to define the lowest code unless a response is 0.
    heading = [] if 0 in answers else [["item", "measure", "step_1", "step_2"]]
    bank = [*heading, *([name, 0, -1, 1] for name in names)]
    row = xlrasch.call("RASCH_MEASURE", [["Name", *names], ["Ann", *answers]], bank)[1]
    assert row[3:5] == [sum(filter(None, answers)), 4 - answers.count(None)]
