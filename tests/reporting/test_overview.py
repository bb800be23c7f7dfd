"""The first page, the choice of sheets, marks, feedback pages and figures."""

import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import xlrasch
from tests.support.synthetic_data import SEEDS, simulate_score_frame
from xlrasch.hosts.cli import main
from xlrasch.reporting.topics import CHART_PAGE_NAMES

EXAMPLE_DIRECTORY = Path(xlrasch.__file__).parent / "examples"
CLASS_TEST_PATH = EXAMPLE_DIRECTORY / "class-test.csv"


def write_workbook(tmp_path, data, **options):
    xlrasch.report(xlrasch.fit(data, **options), tmp_path / "report.xlsx", overwrite=True)
    return openpyxl.load_workbook(tmp_path / "report.xlsx")


def read_column(sheet, heading):
    headings, *rows = sheet.iter_rows(min_row=3, values_only=True)
    return {row[0]: row[headings.index(heading)] for row in rows}


def test_first_page_has_verdict_findings_links_and_map(tmp_path):
    book = write_workbook(tmp_path, CLASS_TEST_PATH)
    summary = book["Summary"]
    cells = summary["A"][: summary.row_breaks.brk[0].id]
    assert "not sound" in cells[2].value
    assert any("Q8 looks miskeyed" in str(cell.value) for cell in cells)
    assert [cell.hyperlink.location for cell in cells if cell.hyperlink] == [
        "Distractors!A1",
        "Dimensionality!A1",
    ]
    assert summary._charts[0].anchor.to.row <= len(cells)
    assert [cell.value for cell in book["Subjects"][3][1:5]] == ["Score", "Percent", "Rank", "Class"]
    assert read_column(book["Items"], "Verdict")["Q8"] == "check key"


def test_questionnaire_has_at_most_12_sheets_and_one_verdict_per_item(tmp_path):
    book = write_workbook(
        tmp_path, EXAMPLE_DIRECTORY / "wellbeing.csv", missing=9, reverse="Worried,Tired", groups="Sex"
    )
    assert len(book.sheetnames) <= 12
    assert "Distractors" not in book.sheetnames
    assert "questionnaire" in book["Summary"]["A3"].value
    verdicts = read_column(book["Items"], "Verdict")
    assert verdicts["Sociable"] == "DIF"
    for name in ("Item fit", "DIF"):
        assert verdicts.items() <= read_column(book[name], "Verdict").items()


@settings(max_examples=10)
@given(SEEDS, st.sampled_from([0, 0.2]))
def test_percent_rank_and_grade_match_pandas(seed, missing_rate):
    scores = simulate_score_frame("rating_scale", 60, 8, missing_rate=missing_rate, seed=seed) + 1
    result = xlrasch.fit(scores, lowest=1, highest=4, grades={"B": "50%", "A": "75%"})
    percentages = (100 * (scores - 1).mean(axis=1) / 3).round(9)
    assert_allclose(result.subjects.percent, percentages)
    assert_allclose(result.items.percent_correct, 100 * (scores - 1).mean() / 3)
    expected_grades = pd.cut(percentages, [0, 50, 75, 101], right=False, labels=["below B", "B", "A"])
    assert result.subjects.grade.tolist() == expected_grades.tolist()
    if not missing_rate:
        assert_allclose(result.subjects["rank"], scores.sum(axis=1).rank(method="min", ascending=False))


@pytest.mark.parametrize(
    ("grades", "message"),
    [
        ("A:80%,B:5", "mixes"),
        ("A", "invalid"),
        ("A:5,B:5", "same boundary"),
        ("A:80,B:60", "highest possible"),
    ],
)
def test_invalid_grades_are_an_error(grades, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.fit(simulate_score_frame()).table("subjects", grades=grades)


def test_feedback_page_holds_one_subject_and_only_missed_items(tmp_path):
    scores = simulate_score_frame(subject_count=12)
    sheet = write_workbook(tmp_path, scores, sections="feedback", subscales="First:Q1..Q4, Last:Q5..Q8")[
        "Feedback"
    ]
    pages = np.split(np.array(list(sheet.values), object), [each.id for each in sheet.row_breaks.brk])
    for (label, row), page in zip(scores.iterrows(), pages, strict=True):
        texts = list(map(str, page[:, 0]))
        assert set(texts) & set(scores.index) == {label}
        assert any(text.startswith(f"You scored {row.sum():g} out of 8") for text in texts)
        assert page[texts.index("First"), 2] == 25 * row.iloc[:4].sum()
        assert {text[2:] for text in texts if text[0] == "\N{BULLET}"} <= set(row.index[row == 0])


@pytest.mark.parametrize(
    ("model", "item_count", "label"), [("dichotomous", 200, "Q"), ("rating_scale", 25, "A long $text$ ")]
)
def test_wright_map_labels_do_not_overlap(model, item_count, label):
    scores = simulate_score_frame(model, 80, item_count).add_prefix(label)
    figure = xlrasch.plot_chart(xlrasch.fit(scores), "Wright map")
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 50
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_figures_are_written_once_and_names_are_checked(tmp_path):
    simulate_score_frame(item_count=4, subject_count=80).to_csv(tmp_path / "data.csv")
    arguments = ["analyze", str(tmp_path / "data.csv"), "--figures", str(tmp_path / "figures"), "-o"]
    with warnings.catch_warnings(action="error"):
        assert CliRunner().invoke(main, [*arguments, str(tmp_path / "1.xlsx")]).exit_code == 0
    assert {"wright_map.svg", "wright_map.png", "item_curves-04.png"} <= {
        path.name for path in (tmp_path / "figures").iterdir()
    }
    assert "--overwrite" in CliRunner().invoke(main, [*arguments, str(tmp_path / "2.xlsx")]).output
    with pytest.raises(xlrasch.RaschError, match="does not apply"):
        xlrasch.plot_chart(xlrasch.fit(tmp_path / "data.csv"), "dif_plot")
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in manual for name in CHART_PAGE_NAMES)


def test_notebook_summary_escapes_labels(tmp_path):
    (tmp_path / "data.csv").write_text(CLASS_TEST_PATH.read_text().replace("Q8", "<img>Q8"))
    html = xlrasch.fit(tmp_path / "data.csv")._repr_html_()
    assert "&lt;img&gt;Q8 looks miskeyed" in html
    assert "<img>" not in html


def test_examples_command_replaces_no_file(tmp_path):
    (tmp_path / "quiz.csv").write_text("mine")
    assert "Kept 1" in CliRunner().invoke(main, ["examples", str(tmp_path)]).output
    assert (tmp_path / "quiz.csv").read_text() == "mine"
    assert {"class-test.csv", "examples.xlsx"} <= {path.name for path in tmp_path.iterdir()}


def test_percent_and_grade_follow_uneven_marks_and_the_row_of_maxima(tmp_path):
    marks = simulate_score_frame(subject_count=60) * [5, 2.5, 1, 1, 1, 1, 1, 2]
    marks.iloc[::3, 2] = 0.5
    maxima = pd.DataFrame([[5, 2.5, 1, 1, 1, 1, 1, 4]], ["MAX"], marks.columns)
    pd.concat([maxima, marks]).to_csv(tmp_path / "marks.csv", index_label="Name")
    subjects, totals = xlrasch.fit(tmp_path / "marks.csv", grades="A:0.5").subjects, marks.sum(axis=1)
    assert_allclose(subjects.percent, 100 * totals / 16.5)
    assert_allclose(subjects["rank"], totals.rank(method="min", ascending=False))
    assert (subjects.grade == "A").tolist() == (totals >= 8.25).tolist()


@pytest.mark.parametrize("grades", ["A:75%", "A:6"])
def test_grade_that_depends_on_blanks_is_incomplete(grades):
    scores = simulate_score_frame()
    scores.iloc[:2] = [[1] * 2 + [np.nan] * 6, [1] * 7 + [np.nan]]
    assert xlrasch.fit(scores, grades=grades).subjects.grade.tolist()[:2] == ["incomplete", "A"]
