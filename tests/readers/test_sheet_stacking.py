"""The option sheet=*, and the default sheet of a Kahoot report."""

import random
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch import RaschError
from xlrasch.readers.files import read_sheet

SCORES = simulate_score_frame("dichotomous", 60, 5).to_numpy(int)
HEADINGS = ["Name", "Q1", "Q2", "Q3", "Q4", "Q5"]
ROWS = [[f"Student {index}", *scores] for index, scores in enumerate(SCORES.tolist())]
ANSWERS = [[name, *("BA"[score] for score in scores)] for name, *scores in ROWS]
KEY = ["KEY", *"AAAAA"]


@pytest.fixture
def write_sheets(tmp_path):
    def write_file(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "classes.xlsx")
        return tmp_path / "classes.xlsx"

    return write_file


def test_sample_workbook_gives_expected_scores(shared):
    expected = pd.read_csv(shared / "layouts" / "hand_class_per_sheet.scored.csv", index_col=0)
    scores = xlrasch.score(shared / "layouts" / "hand_class_per_sheet.xlsx", sheet="*")
    assert (list(scores.index), scores.values.tolist()) == (list(expected.index), expected.values.tolist())


def test_titles_totals_order_and_other_sheets_may_differ(write_sheets):
    path = write_sheets(
        Cover=[["Term test"]],
        Summary=[["Class", "Passed", "Failed"], ["A", 20, 10], ["B", 18, 12]],
        A=[["Class A"], HEADINGS, *ROWS[:30], ["Total", *SCORES[:30].sum(0).tolist()]],
        B=[[row[0], *row[:0:-1]] for row in (HEADINGS, *ROWS[30:])],
        Template=[HEADINGS],
        Hidden=[HEADINGS, *ROWS],
    )
    np.testing.assert_array_equal(xlrasch.score(path, sheet="*"), SCORES)
    result = xlrasch.fit(path, sheet="*", groups="sheet")
    assert all(text in " ".join(result.notes) for text in ("Cover, Summary, Template", "another order on B"))
    expected = xlrasch.fit(pd.DataFrame(SCORES, columns=HEADINGS[1:]), groups=["A"] * 30 + ["B"] * 30)
    pd.testing.assert_frame_equal(result.table("dif"), expected.table("dif").assign(factor="sheet"))


def test_repeated_key_counts_once(write_sheets):
    path = write_sheets(A=[HEADINGS, KEY, *ANSWERS[:30]], B=[HEADINGS, *ANSWERS[30:], KEY])
    np.testing.assert_array_equal(xlrasch.score(path, sheet="*"), SCORES)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["KEY", *"AABAA"], *ANSWERS[30:]], 'key of Q3 is A on the sheet "A", but B on "B"'),
        (ROWS[30:], 'key of Q1 is A on the sheet "A", but blank on "B"'),
        ([KEY, KEY, *ANSWERS[30:]], 'On the sheet "B": There is more than one key'),
    ],
)
def test_differing_keys_raise_error(write_sheets, rows, message):
    with pytest.raises(RaschError, match=message):
        xlrasch.score(write_sheets(A=[HEADINGS, KEY, *ANSWERS[:30]], B=[HEADINGS, *rows]), sheet="*")


def test_error_names_sheet_and_cell(write_sheets):
    headings, bad_row = ["Name", "Q5", "Q4", "Q3", "Q2", "Q1"], ["Student X", 1, "#REF!", 0, 1, 0]
    path = write_sheets(A=[HEADINGS, *ROWS[:30]], B=[["Class B"], headings, bad_row, *ROWS[30:]])
    with pytest.raises(RaschError, match=r'Cell C3 of the sheet "B" \(subject Student X, item Q4\)'):
        xlrasch.score(path, sheet="*")


def test_unlabelled_subjects_are_numbered_across_sheets(write_sheets):
    path = write_sheets(A=[HEADINGS[1:], *SCORES[:30].tolist()], B=[HEADINGS[1:], *SCORES[30:].tolist()])
    assert list(xlrasch.score(path, sheet="*").index) == list(range(1, 61))


def test_cell_limit_applies_to_sum_of_sheets(write_sheets, monkeypatch):
    monkeypatch.setattr("xlrasch.readers.workbooks.MAX_SHEET_CELLS", 300)
    with pytest.raises(RaschError, match="span 372 cells"):
        xlrasch.score(write_sheets(A=[HEADINGS, *ROWS[:30]], B=[HEADINGS, *ROWS[30:]]), sheet="*")


def test_mutated_sheets_give_result_or_rasch_error(write_sheets):
    rng = random.Random(1)
    for _ in range(60):
        sheets = {name: [list(row) for row in (HEADINGS, *ROWS[: rng.randrange(8)])] for name in "ABC"}
        for rows in sheets.values():
            cell = rng.choice([None, "Q1", "KEY", "sheet", "Total", 7, 0.5])
            rng.choice(rows[:3])[rng.randrange(6)] = cell
        with suppress(RaschError):
            xlrasch.score(write_sheets(**sheets), sheet="*")


def test_kahoot_report_defaults_to_raw_data(write_sheets):
    path = write_sheets(**{"Overview": [["Quiz"]], "RawReportData Data": [HEADINGS]})
    assert (read_sheet(path).rows, read_sheet(path).notes) == ([HEADINGS], ())
    assert read_sheet(path, "Overview").rows == [["Quiz"]]
