"""The report workbook, read back with openpyxl."""

import errno
import re
import zipfile
from itertools import takewhile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import xlrasch
from tests.support.report_pages import list_charts
from tests.support.synthetic_data import simulate_score_frame
from xlrasch import RaschError
from xlrasch.analyses import matrices
from xlrasch.core.options.settings import Settings
from xlrasch.pipeline import run_analysis
from xlrasch.pipeline.options import resolve_options
from xlrasch.reporting import contents, write_report

LABELS = ["=1+1", "{=A1}", "https://example.org", "007"]
TABLE_SHEETS = ["Items", "Subjects", "Categories", "Score table", "Expectation", "Fit"]
CHART_COUNTS = {"Summary": 1, "Item fit": 6, "Categories": 1, "Score table": 2}


@pytest.fixture(scope="module")
def calibration():
    scores = np.random.default_rng(3).integers(0, 3, (30, 4)).astype(float)
    scores[0], scores[1], scores[2, 1] = 2, np.nan, np.nan
    subjects = [*LABELS, *(f"S{number}" for number in range(26))]
    return xlrasch.fit(pd.DataFrame(scores, subjects, LABELS)).calibration


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.xlsx"


def test_sheets_match_tables_cell_by_cell(calibration, path):
    write_report(calibration, Settings(), path)
    workbook = openpyxl.load_workbook(path)
    for sheet in map(workbook.__getitem__, TABLE_SHEETS):
        table = run_analysis(sheet.title.lower().replace(" ", ""), calibration, Settings())
        title, _, headings, *rows = sheet.values
        assert title[0] == table.title
        assert sheet.freeze_panes == (None if sheet._charts else "B4")
        expected_rows = table.to_rows(include_headings=False)
        column_indices = range(len(expected_rows[0]))
        if sheet.title == "Items":
            assert headings[:6] == ("Item", "Percent", "Verdict", "Measure", "SE", "CMLE measure")
            column_indices = [0, 3, 4, *range(6, len(headings)), 1]
        if sheet._charts:  # a blank row separates the table from the next section
            rows = takewhile(lambda row: row[0] is not None, rows)
        for row, expected_row in zip(rows, expected_rows, strict=True):
            assert [row[index] for index in column_indices] == [
                pytest.approx(cell, rel=1e-14) if type(cell) is float else cell for cell in expected_row
            ]


def test_labels_are_string_cells(calibration, path):
    write_report(calibration, Settings(), path)
    workbook = openpyxl.load_workbook(path)
    assert [cell.value for cell in workbook["Items"]["A"][3:]] == LABELS
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    links = [(cell.value, cell.hyperlink.location, cell.hyperlink.target) for cell in cells if cell.hyperlink]
    assert links == [("Evidence: Item fit", "'Item fit'!A1", None)]


def test_large_matrices_are_omitted_with_note(calibration, path, monkeypatch):
    monkeypatch.setattr(matrices, "MAX_MATRIX_CELLS", 119)
    write_report(calibration, Settings(), path)
    workbook = openpyxl.load_workbook(path)
    assert not {"Expectation", "Fit"} & set(workbook.sheetnames)
    assert any("--table fit" in str(cell.value) for cell in workbook["Summary"]["A"])


def test_replacing_existing_file_requires_overwrite(calibration, path):
    path.write_text("existing")
    with pytest.raises(RaschError, match="exists already"):
        write_report(calibration, Settings(), path)
    assert path.read_text() == "existing"
    write_report(calibration, Settings(), path, overwrite=True)
    assert "Items" in openpyxl.load_workbook(path)


@pytest.mark.parametrize(
    ("method_name", "error", "expected_type"),
    [
        ("replace", PermissionError(errno.EACCES, "Permission denied"), RaschError),
        ("replace", KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_failed_save_leaves_directory_unchanged(
    calibration, path, monkeypatch, method_name, error, expected_type
):
    def raise_error(temporary_path, *_):
        temporary_path.touch()
        raise error

    path.write_text("existing")
    monkeypatch.setattr(Path, method_name, raise_error)
    with pytest.raises(expected_type):
        write_report(calibration, Settings(), path, overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "existing"


def test_charts_are_native_and_reference_their_own_sheet(calibration, path):
    write_report(calibration, Settings().with_options({"sections": "diagnostics"}), path)
    workbook = openpyxl.load_workbook(path)
    assert {name: len(workbook[name]._charts) for name in CHART_COUNTS} == CHART_COUNTS
    for sheet in workbook:
        for series in (series for chart in sheet._charts for series in chart.series):
            for reference in (series.xVal.numRef.f, series.yVal.numRef.f):
                assert reference.split("!")[0].strip("'") == sheet.title
    with zipfile.ZipFile(path) as package:
        charts = "".join(package.read(name).decode() for name in package.namelist() if "charts/chart" in name)
    assert all(
        re.fullmatch(r"'?[\w ]+'?![$A-Z0-9:]+", formula) for formula in re.findall("<c:f>(.*?)</c:f>", charts)
    )


def read_cached_values(source):
    return np.array([float(point.v) for point in source.numRef.numCache.pt])


def test_item_characteristic_curve_is_logistic_with_observed_means(path):
    data = simulate_score_frame("dichotomous", 600, 5)
    result = xlrasch.fit(data, sections="diagnostics")
    xlrasch.report(result, path)
    series = openpyxl.load_workbook(path)["Item fit"]._charts[2].series
    curve, _, points = series
    ability_grid, expected = read_cached_values(curve.xVal), read_cached_values(curve.yVal)
    abilities, observed = read_cached_values(points.xVal), read_cached_values(points.yVal)
    assert expected == pytest.approx(1 / (1 + np.exp(result.items.measure.iloc[2] - ability_grid)))
    estimated_mask = result.subjects.status == "estimated"
    mean_scores = data[estimated_mask].iloc[:, 2].groupby(result.subjects.measure[estimated_mask]).mean()
    assert abilities == pytest.approx(mean_scores.index.to_numpy())
    assert observed == pytest.approx(mean_scores.to_numpy())


def test_cutoff_sets_highlights_and_eliminate_adds_sheet(path):
    xlrasch.report(xlrasch.fit(simulate_score_frame("dichotomous", 40, 6), cutoff=1.7), path, eliminate=True)
    workbook = openpyxl.load_workbook(path)
    rules = {str(area.sqref): area.rules[0].formula[0] for area in workbook["Fit"].conditional_formatting}
    assert rules == {"B4:I43": "AND(ISNUMBER(B4),B4>1.7)", "B44:G45": "AND(ISNUMBER(B44),B44>1.7)"}
    assert "Without extremes" in workbook


def test_progress_is_monotonic_and_callback_can_cancel(calibration, path):
    fractions = []
    with xlrasch.watching(lambda fraction, _: fractions.append(fraction)):
        write_report(calibration, Settings(), path)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)

    def cancel_at_end(fraction, _):
        if fraction == 1:
            raise InterruptedError

    with pytest.raises(InterruptedError), xlrasch.watching(cancel_at_end):
        write_report(calibration, Settings(), path.with_name("other.xlsx"))
    assert list(path.parent.iterdir()) == [path]


def test_optional_sections_are_added_only_on_request(path):
    data = simulate_score_frame("dichotomous", 150, 6)
    optional_sheets = {"Mixtures", "Class membership", "Interaction model"}
    xlrasch.report(xlrasch.fit(data), path)
    assert not optional_sheets & set(openpyxl.load_workbook(path).sheetnames)
    result = xlrasch.fit(
        data.assign(age=range(150)), sections="mixture,interaction", classes=2, covariates="age"
    )
    xlrasch.report(result, path, overwrite=True)
    workbook = openpyxl.load_workbook(path)
    assert optional_sheets <= set(workbook.sheetnames)
    assert len(workbook["Mixtures"]._charts) == 3


def test_single_class_has_no_log_odds_table():
    for classes, table_count in ((1, 2), (2, 3)):
        result = xlrasch.fit(simulate_score_frame("dichotomous", 150, 6), sections="mixture", classes=classes)
        assert (
            sum(hasattr(block, "table") for block in plan_pages_by_name(result)["Mixtures"].blocks)
            == table_count
        )


def plan_pages_by_name(result):
    report = contents.plan_report(result.calibration, resolve_options(result.settings).analysis, False)
    return {page.name: page for page in report.pages}


def test_fit_map_contains_all_points_when_penalized_item_has_no_fit():
    data = simulate_score_frame("dichotomous", 200, 8, ability_sd=2)
    data["Q1"], data["Q2"] = 1, 1 - data["Q2"]
    result = xlrasch.fit(data, method="penalized", sections="diagnostics")
    charts = list_charts(plan_pages_by_name(result)["Item fit"], "Fit map")
    for chart, name in zip(charts, ("infit", "outfit"), strict=True):
        assert chart.y_axis.minimum <= result.items[name].min()
        assert 1.6 < result.items[name].max() <= chart.y_axis.maximum
        assert np.isfinite(chart.series[0].y).all()


@pytest.mark.parametrize(
    ("options", "expected_estimator"),
    [
        ({}, "maximum likelihood"),
        ({"method": "penalized"}, "penalized maximum likelihood"),
        ({"method": "penalized", "abilities": "wle"}, "Warm's weighted likelihood"),
    ],
)
def test_methods_paragraph_names_ability_estimator(options, expected_estimator):
    blocks = plan_pages_by_name(xlrasch.fit(simulate_score_frame(), **options))["Summary"].blocks
    text = " ".join(getattr(block, "text", "") for block in blocks)
    assert f"abilities are {expected_estimator} estimates" in text
    assert "come from the joint maximum likelihood solution" in text


def test_methods_paragraph_names_penalized_solution_when_jml_does_not_exist():
    result = xlrasch.fit(np.tri(6, 5, -1), method="penalized")
    assert "come from the penalized solution" in str(plan_pages_by_name(result)["Summary"].blocks)


def test_methods_paragraph_names_only_completed_analyses():
    phrases = ["Differential item", "Item fit was", "Local dependence was", "met the standard"]
    complete_pages = plan_pages_by_name(
        xlrasch.fit(simulate_score_frame(subject_count=120), groups=["A", "B"] * 60, cut=0)
    )
    assert all(phrase in str(complete_pages["Summary"].blocks) for phrase in phrases)
    partial_pages = plan_pages_by_name(
        xlrasch.fit(np.tri(6, 5, -1), method="penalized", groups=["A", "B"] * 3)
    )
    assert not any(phrase in str(partial_pages["Summary"].blocks) for phrase in phrases)


def test_methods_paragraph_reports_omitted_responses_scored_as_wrong():
    data = simulate_score_frame(subject_count=50, item_count=10)
    data.iloc[:5, 0] = np.nan
    summary = plan_pages_by_name(xlrasch.fit(data, unanswered="wrong"))["Summary"]
    assert "(1.0% of cells) were scored as wrong" in str(summary.blocks)
