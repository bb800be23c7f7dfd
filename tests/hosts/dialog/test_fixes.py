"""The validation loop in the dialog: Apply, Undo, the runs, and restored options."""

import pytest

from studies.raters import simulate_ratings
from studies.validation import simulate_faulty_questionnaire
from tests.hosts.excel.fake_excel import Application, Book, Sheet
from tests.hosts.excel.helpers import connect_to_fake
from tests.support.synthetic_data import simulate_score_frame, to_cell_rows
from xlrasch.readers.files import read_sheet

ANSWERS = {1: "Calm", 2: "Tense", 3: "Angry", 4: "Furious"}


def wait_for_preview(driver):
    driver.wait_until(lambda: not driver.dialog.preview_timer_id)


def press_button(driver, button):
    assert not button.instate(["disabled"])
    button.invoke()
    driver.wait_until(lambda: driver.dialog.running_job is None)


@pytest.fixture
def data_path(tmp_path):
    simulate_faulty_questionnaire(1000, 0).replace(ANSWERS).to_csv(tmp_path / "data.csv", index_label="ID")
    return tmp_path / "data.csv"


def order_answers(driver):
    wait_for_preview(driver)
    pane = driver.dialog.preview_pane
    pane.column_table.select_rows(["Sex"])
    pane.buttons["Groups"].invoke()
    wait_for_preview(driver)
    pane.buttons["Order..."].invoke()
    window = pane.order_window
    for answer in reversed(ANSWERS.values()):
        window.listbox.selection_clear(0, "end")
        window.listbox.selection_set(window.listbox.get(0, "end").index(answer))
        for _ in ANSWERS:
            window.buttons["Up"].invoke()
    window.buttons["OK"].invoke()
    wait_for_preview(driver)


def test_raw_file_reaches_a_final_model_that_a_new_dialog_restores(open_dialog, data_path):
    driver = open_dialog(file=data_path)
    order_answers(driver)
    dialog, pane = driver.dialog, driver.dialog.findings_pane
    press_button(driver, dialog.analyze_button)
    while dialog.form.runs[-1].statistics[-1]:
        press_button(driver, pane.apply_button)
    fixes = [finding.fix for finding in dialog.form.applied_findings]
    assert {"testlets=Q5+Q6+Q7", "split=Q10:Sex"} < set(fixes)
    pane.select_row(len(pane.table.row_keys) - len(fixes) + fixes.index("split=Q10:Sex"))
    press_button(driver, pane.undo_button)
    assert "Apply adds: split=Q10:Sex" in pane.detail_label["text"]
    press_button(driver, pane.apply_button)
    dialog.rows["output"].set_value(str(first_path := data_path.with_name("final.xlsx")))
    press_button(driver, dialog.analyze_button)
    changes = [row[1] for row in read_sheet(first_path, "Runs").rows[3:]]
    assert changes[-2:] == ["no split=Q10:Sex", "split=Q10:Sex"] and len(changes) == len(fixes) + 3
    dialog.close()

    driver = open_dialog(file=data_path)
    wait_for_preview(driver)
    assert "restored" in driver.status and driver.dialog.rows["groups"].variable.get() == "Sex"
    driver.dialog.rows["output"].set_value(str(second_path := data_path.with_name("again.xlsx")))
    press_button(driver, driver.dialog.analyze_button)
    for name in ("Items", "Subjects", "Score table", "Options"):
        assert read_sheet(second_path, name).rows == read_sheet(first_path, name).rows
    driver.dialog.reset_options()
    assert driver.dialog.rows["more"].variable.get() == ""


def test_failed_fix_is_not_kept(open_dialog, data_path):
    driver = open_dialog(file=data_path)
    order_answers(driver)
    press_button(driver, driver.dialog.analyze_button)
    driver.dialog.rows["iterations"].set_value("1")
    press_button(driver, driver.dialog.findings_pane.apply_button)
    assert "iterations" in driver.field_errors and not driver.dialog.form.applied_findings


def test_options_are_restored_from_the_workbook_only_for_their_range(open_dialog):
    app = Application()
    sheet = Sheet(Book(app, "Scores.xlsx"), "Data", {})
    sheet.Range("A1").Value2 = to_cell_rows(simulate_score_frame())
    app.select_cells(sheet.Range("A1:I41"))
    driver = open_dialog(connect_to_fake(app))
    driver.dialog.rows["more"].set_value("drop_items=Q2")
    press_button(driver, driver.dialog.analyze_button)
    driver.dialog.close()
    for address, expected in (("A1:I41", "drop_items=Q2"), ("A1:H41", "")):
        app.select_cells(sheet.Range(address))
        driver = open_dialog(connect_to_fake(app))
        wait_for_preview(driver)
        assert driver.dialog.rows["more"].variable.get() == expected
        driver.dialog.close()


def test_repeated_subjects_propose_facets_and_the_report_has_raters(open_dialog, tmp_path):
    simulate_ratings(60, 4, 4, 0, severity=1.5).to_csv(tmp_path / "data.csv")
    driver = open_dialog(file=tmp_path / "data.csv")
    dialog = driver.dialog
    wait_for_preview(driver)
    assert "facets=Rater" in dialog.preview_pane.message_label["text"]
    dialog.rows["facets"].set_value("Rater")
    dialog.rows["output"].set_value(str(tmp_path / "report.xlsx"))
    wait_for_preview(driver)
    press_button(driver, dialog.analyze_button)
    assert "R1 is severe" in dialog.findings_pane.detail_label["text"]
    assert read_sheet(tmp_path / "report.xlsx", "Facets").rows[3][:2] == ["Rater", "R1"]
