"""The preview and its corrections in the real window, on the example files."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import xlrasch
from tests.hosts.excel.fake_excel import Application, Book, Sheet
from tests.hosts.excel.helpers import connect_to_fake
from tests.hosts.excel.test_application import get_result
from tests.support.synthetic_data import simulate_score_frame, to_cell_rows
from xlrasch.core.options.settings import OPTIONS, Settings
from xlrasch.hosts.dialog.corrections import ROLE_EXCLUDED, ROLE_ITEM, ROLE_LABELS, Corrections
from xlrasch.hosts.dialog.form import Form
from xlrasch.hosts.dialog.job import RunningJob
from xlrasch.hosts.dialog.spreadsheet import LiveSheet
from xlrasch.hosts.live_sheet import format_absolute_address, write_live_sheet
from xlrasch.pipeline import load_responses
from xlrasch.pipeline.options import resolve_options

EXAMPLE_DIRECTORY = Path(xlrasch.__file__).parent / "examples"
SCORE_BY_CODE = {"Never": 1, "Rarely": 2, "Sometimes": 3, "Often": 4, "Always": 5}


def read_example_rows(name):
    return list(csv.reader((EXAMPLE_DIRECTORY / name).read_text().splitlines()))


def wait_for_preview(driver):
    driver.wait_until(lambda: not driver.dialog.preview_timer_id)
    return driver.dialog.preview_pane


def get_table_rows(table):
    return [table.tree.item(row, "values") for row in table.tree.get_children()]


def apply_correction(driver, table_name, keys, button, score=""):
    pane = wait_for_preview(driver)
    getattr(pane, table_name).select_rows(keys)
    pane.score_entry.insert(0, score)
    pane.buttons[button].invoke()
    return wait_for_preview(driver)


def load_dialog_responses(driver):
    job = driver.dialog.form.create_job(driver.dialog.get_values())
    return load_responses(job.read_responses, job.settings)


def test_corrections_make_invalid_questionnaire_analyzable(open_dialog, tmp_path, preferences_path):
    driver = open_dialog(file=Path(shutil.copy(EXAMPLE_DIRECTORY / "wellbeing.csv", tmp_path)))
    cells = [row[2:] for row in read_example_rows("wellbeing.csv")[1:]]
    pane = wait_for_preview(driver)
    assert pane.message_label["style"] == "Error.TLabel"
    assert {code: int(count) for code, count, _ in get_table_rows(pane.code_table)} == Counter(
        np.ravel(cells)
    )
    for code, score in SCORE_BY_CODE.items():
        apply_correction(driver, "code_table", [code], "Recode as", str(score))
    apply_correction(driver, "code_table", ["9"], "Missing")
    apply_correction(driver, "column_table", ["Worried", "Tired"], "Reverse")
    apply_correction(driver, "column_table", ["Sex"], "Groups")
    roles = {heading: role for heading, role, _ in pane.column_table.rows}
    visible_texts = [text for listbox in pane.column_table.lists for text in listbox.get(0, "end")]
    assert {"ID: labels", "Sex: groups", "Calm", "Tired: reversed item"} <= set(visible_texts)
    assert all(listbox.yview() == (0, 1) for listbox in pane.column_table.lists)
    assert [roles[heading] for heading in ("ID", "Sex", "Calm", "Tired")] == [
        "labels", "groups", "item", "reversed item",
    ]  # fmt: skip
    expected = np.array([[SCORE_BY_CODE.get(cell, np.nan) for cell in row] for row in cells])
    expected[:, [2, 6]] = 6 - expected[:, [2, 6]]
    np.testing.assert_array_equal(load_dialog_responses(driver).to_user_codes(), expected)
    assert driver.root.winfo_width() <= 1366 - 20
    assert driver.root.winfo_height() <= 768 - 80  # a title bar and a task bar
    driver.analyze()
    assert "DIF" in openpyxl.load_workbook(tmp_path / "wellbeing-rasch.xlsx").sheetnames
    assert "Tired" not in preferences_path.read_text()


def test_corrections_are_cleared_by_undo_or_file_change(open_dialog):
    driver = open_dialog(file=EXAMPLE_DIRECTORY / "class-test.csv")
    driver.dialog.rows["key"].set_value("Q8:C")
    assert (
        "90 subjects and 14 items"
        in apply_correction(driver, "column_table", ["Q1"], "Left out").message_label["text"]
    )
    expected_scores = [row[9].upper() == "C" for row in read_example_rows("class-test.csv")[4:]]
    assert load_dialog_responses(driver).scores[:, 6].tolist() == expected_scores
    assert (
        "15 items" in apply_correction(driver, "column_table", [], "Undo corrections").message_label["text"]
    )
    apply_correction(driver, "column_table", ["Q1"], "Left out")
    driver.dialog.rows["key"].set_value("")
    driver.dialog.rows["file"].set_value(str(EXAMPLE_DIRECTORY / "quiz.csv"))
    assert load_dialog_responses(driver).items[0] == "Q1"


def test_invalid_correction_shows_error(open_dialog):
    driver = open_dialog(file=EXAMPLE_DIRECTORY / "quiz.csv")
    for correction, expected_text in (
        (("column_table", [], "Reverse"), "No column is selected"),
        (("column_table", ["Q1", "Q2"], "Labels"), "one column"),
        (("code_table", ["1"], "Recode as", "1.5"), "whole number"),
    ):
        apply_correction(driver, *correction)
        assert expected_text in driver.status
    settings = driver.dialog.form.corrections.apply_to_settings(Settings())
    assert resolve_options(settings) == resolve_options(Settings())


def test_corrections_extend_and_override_specified_options():
    corrections = Corrections()
    corrections.assign_role(["Q1"], ROLE_ITEM)
    corrections.assign_role(["Ready, steady?"], ROLE_EXCLUDED)
    corrections.assign_role(["ID"], ROLE_LABELS)
    corrections.assign_role(["Name"], ROLE_LABELS)
    corrections.recode(["9"], "4")
    corrections.recode(["Unsure"], None)
    specified_settings = Settings().with_options(
        {"drop_items": "q1,Q2", "missing": "9,99", "recode": "unsure:2,no:0"}
    )
    assert corrections.apply_to_settings(specified_settings) == Settings(
        keep=("Q1",),
        labels=("Name",),
        drop_items=("Q2", "Ready, steady?"),
        reverse=(),
        missing=(99, "unsure"),
        recode=(("no", 0), (9, 4)),
    )


def test_settings_round_trip_through_live_sheet_cells(tmp_path):
    settings = Settings(
        key=("A", "", 'Say "no", twice'),
        recode=(("now, then", 2), (3.0, None)),
        missing=(9.0,),
        groups="=1+1",
    )
    write_live_sheet(tmp_path / "live.xlsx", LiveSheet("", True, settings), "D!A1:D9", (9, 4))
    sheet = openpyxl.load_workbook(tmp_path / "live.xlsx", data_only=True).active
    parsed_settings = Settings().with_options({row[0]: row[1] for row in list(sheet.values)[3:13]})
    assert resolve_options(parsed_settings) == resolve_options(settings)


@pytest.mark.parametrize("extra_options", ["", "drop_items=Q2; drop_subjects=0003"])
def test_live_sheet_matches_report_for_detected_layout(extra_options):
    rows = [
        [cell or None for cell in row] + [None] * (17 - len(row))
        for row in read_example_rows("class-test.csv")
    ]
    app = Application()
    sheet = Sheet(Book(app, "Class.xlsx"), "Data", {})
    sheet.Range("A1").Value2 = rows
    app.select_cells(sheet.Range("A1:Q94"))
    form = Form(connect_to_fake(app))
    values = form.get_initial_values() | {"key": "Q8:C", "more": extra_options}
    form.deliver_report(
        RunningJob(form.create_job(values)).result_future.result().report, values, overwrite=False
    )
    options = dict(pair.split("=") for pair in extra_options.split("; ") if pair)
    result = xlrasch.fit(EXAMPLE_DIRECTORY / "class-test.csv", key="Q8:C", **options)
    for function, table in (("RASCH_ITEMSTATS", result.items), ("RASCH_SUBJSTATS", result.subjects)):
        live = get_result(app.ActiveWorkbook.Sheets("Live"), function)
        assert live[0][1] == "measure"
        assert [row[1] for row in live[1:]] == pytest.approx(table["measure"].tolist())


def deliver_to_fake_excel(open_dialog, scores, **field_values):
    """Run the dialog on `scores`, and return the workbook with the report and the live sheet."""
    app = Application()
    sheet = Sheet(Book(app, "Scores.xlsx"), "Data", {})
    sheet.Range("A1").Value2 = to_cell_rows(scores)
    app.select_cells(sheet.Range(format_absolute_address(1, 1, len(scores) + 1, scores.shape[1] + 1)))
    driver = open_dialog(connect_to_fake(app))
    for name, text in field_values.items():
        driver.dialog.rows[name].set_value(text)
    driver.analyze()
    assert "in the spreadsheet" in driver.status, (driver.status, driver.field_errors)
    return app.ActiveWorkbook


def get_live_options(workbook):
    rows = workbook.Sheets("Live").Range("A4:B11").Value2
    return {name: value for name, value in rows if name in OPTIONS}


def assert_item_measures_match(workbook, expected):
    live_measures = [row[1] for row in get_result(workbook.Sheets("Live"), "RASCH_ITEM")]
    headings, *rows = workbook.Sheets("Items").Range(f"A3:F{len(expected) + 3}").Value2
    report_measures = [row[headings.index("Measure")] for row in rows]
    assert live_measures == pytest.approx(expected.tolist())
    assert report_measures == pytest.approx(expected.tolist())


def test_default_method_adopts_cmle_from_bank_in_report_and_live_sheet(open_dialog, tmp_path):
    bank_path = tmp_path / "bank.csv"
    xlrasch.bank(xlrasch.fit(simulate_score_frame("dichotomous", 80, 4), method="cmle")).to_csv(bank_path)
    scores = simulate_score_frame("dichotomous", 60, 6, seed=1)
    workbook = deliver_to_fake_excel(open_dialog, scores, anchors=str(bank_path))
    assert get_live_options(workbook)["method"] == "auto"
    assert_item_measures_match(workbook, xlrasch.fit(scores, anchors=bank_path, method="cmle").items.measure)


def test_threshold_groups_reach_report_and_live_sheet(open_dialog):
    scores, groups = simulate_score_frame("rating_scale", 80, 6), "Q1..Q3, Q4+Q5"
    workbook = deliver_to_fake_excel(open_dialog, scores, more=f"threshold_groups={groups}")
    live_settings = Settings().with_options(get_live_options(workbook))
    assert live_settings.specified["threshold_groups"] == ("Q1..Q3", "Q4+Q5")
    expected = xlrasch.fit(scores, threshold_groups=groups).items.measure
    assert not np.allclose(expected, xlrasch.fit(scores).items.measure)
    assert_item_measures_match(workbook, expected)


def test_one_click_answers_the_question_about_doubtful_columns(open_dialog, tmp_path):
    scores = simulate_score_frame("dichotomous", 80, 8).set_axis([f"Q{n}" for n in range(1, 9)], axis=1)
    flags = np.random.default_rng(0).integers(0, 2, (2, 80))
    scores.assign(Tuki=flags[0], Kieli=flags[1]).to_csv(tmp_path / "marks.csv", index_label="ID")
    driver = open_dialog(file=tmp_path / "marks.csv")
    pane = wait_for_preview(driver)
    assert pane.column_table.get_selection() == ["Tuki", "Kieli"]
    pane.buttons["Left out"].invoke()
    assert wait_for_preview(driver).message_label["text"].startswith("80 subjects and 8 items")
