"""The real window under Xvfb, from typed settings to the report."""

import errno
import io
import threading
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from tests.hosts.dialog.conftest import TIMEOUT_SECONDS
from tests.support import synthetic_data
from xlrasch.core.cells import Range
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.hosts.cli import main
from xlrasch.hosts.dialog import job
from xlrasch.hosts.dialog.spreadsheet import LiveSheet
from xlrasch.pipeline.options import resolve_options

SCORES = synthetic_data.simulate_score_frame("rating_scale", 40, 6)


@pytest.fixture
def input_path(tmp_path):
    SCORES.to_csv(tmp_path / "scale.csv", index_label="Subject")
    return tmp_path / "scale.csv"


@pytest.fixture
def report_path(input_path):
    return input_path.with_name("scale-rasch.xlsx")


@pytest.fixture
def overwrite_responses(display, monkeypatch):
    """The queue of responses to the overwrite confirmation."""
    overwrite_responses = []
    monkeypatch.setattr("tkinter.messagebox.askyesno", lambda *_, **__: overwrite_responses.pop(0))
    return overwrite_responses


class FakeSpreadsheet:
    """Records deliveries, and asserts that they do not run on the window's thread."""

    def __init__(self, file=Path("Book1")):
        self.selection = "Data!B2:H42"
        self.path = file
        self.is_protected = False
        self.deliveries = []
        self.ranges = {
            "Data!B2:H42": Range(synthetic_data.to_cell_rows(SCORES), (2, 2)),
            "Data!C3:H42": Range(synthetic_data.to_cell_rows(SCORES, has_labels=False), (3, 3)),
        }

    def get_selection(self):
        return self.selection

    def list_workbook_paths(self):
        return [self.path]

    def read_range(self, address):
        if address not in self.ranges:
            raise RaschError(f"There is no range {address}.")
        return self.ranges[address]

    def deliver_report(self, report_path, live, *, new_workbook):
        assert threading.current_thread() is not threading.main_thread()
        if self.is_protected and not new_workbook:
            raise RaschError("The workbook is protected.")
        self.deliveries.append((io.BytesIO(report_path.read_bytes()), live, new_workbook))


def read_statistics(report_path):
    rows = openpyxl.load_workbook(report_path)["Statistics"].iter_rows(values_only=True)
    return {str(row[0]).lower(): row[1] for row in rows}


def read_data_shape(report_path):
    """Return the numbers of subjects and items that the Summary sheet states."""
    rows = openpyxl.load_workbook(report_path)["Summary"].values
    [text] = (row[1] for row in rows if row[0] == "Respondents, items")
    return tuple(map(int, text.split(", ")))


def read_directory(path):
    return {entry.name: entry.read_bytes() for entry in path.parent.iterdir()}


def test_enter_writes_report_beside_input(open_dialog, input_path, report_path):
    driver = open_dialog(file=input_path)
    driver.analyze()
    assert str(report_path) in driver.status
    assert read_data_shape(report_path) == SCORES.shape


def test_iterations_limit_estimation(open_dialog, input_path, report_path):
    driver = open_dialog(file=input_path)
    driver.dialog.rows["diagnostics"].set_value(True)
    driver.type_text("i", "1")
    driver.analyze()
    assert "not converged after 1 iteration." in driver.field_errors["iterations"]
    assert not report_path.exists()
    driver.type_text("i", "50")
    driver.analyze()
    assert not driver.field_errors
    assert 1 < read_statistics(report_path)["iterations"] <= 50


def test_smaller_precision_increases_iterations_and_likelihood(open_dialog, input_path):
    driver = open_dialog(file=input_path)
    driver.dialog.rows["diagnostics"].set_value(True)
    results = []
    for precision in ("0.5", "0.000000001"):
        report_path = input_path.with_name(f"{precision}.xlsx")
        driver.dialog.rows["output"].set_value(str(report_path))
        driver.type_text("p", precision)
        driver.analyze()
        results.append(read_statistics(report_path))
    coarse, fine = results
    assert coarse["iterations"] < fine["iterations"]
    assert coarse["log-likelihood"] < fine["log-likelihood"]


def test_score_above_highest_is_rejected(open_dialog):
    spreadsheet = FakeSpreadsheet()
    spreadsheet.ranges[spreadsheet.selection].rows[3][2] = 4
    driver = open_dialog(spreadsheet)
    driver.dialog.rows["diagnostics"].set_value(True)
    driver.type_text("g", "3")
    driver.analyze()
    assert "D5" in driver.status
    assert not spreadsheet.deliveries
    driver.type_text("g", "4")
    driver.analyze()
    assert read_statistics(spreadsheet.deliveries[0][0])["highest score"] == 4


def test_field_values_reach_report_and_live_sheet(open_dialog):
    spreadsheet = FakeSpreadsheet()
    driver = open_dialog(spreadsheet)
    spreadsheet.selection = "Data!C3:H42"
    driver.press_keys("Alt-u", "Alt-h")
    inputs = {"i": "60", "p": "0,001", "g": "3", "c": "1.5", "o": "abilities=wle; missing=9"}
    for access_key, text in inputs.items():
        driver.type_text(access_key, text)
    driver.dialog.rows["model"].set_value("Partial credit")
    driver.analyze()
    [(content, live, new_workbook)] = spreadsheet.deliveries
    expected_settings = Settings(
        model="partial_credit",
        iterations=60,
        precision=0.001,
        highest=3,
        cutoff=1.5,
        abilities="wle",
        missing=(9,),
    )
    assert (replace(live, settings=expected_settings), new_workbook) == (
        LiveSheet("Data!C3:H42", False, expected_settings),
        False,
    )
    assert resolve_options(live.settings) == resolve_options(expected_settings)
    assert not driver.is_closed and "in the spreadsheet" in driver.status
    assert read_data_shape(content) == SCORES.shape
    assert "partial" in openpyxl.load_workbook(content)["Summary"]["A2"].value.lower()


def test_eliminate_adds_sheet_without_extreme_scores(open_dialog):
    spreadsheet = FakeSpreadsheet()
    spreadsheet.ranges[spreadsheet.selection].rows[1] = ["Perfect", *[3] * 6]
    for keys in ([], ["Alt-e"]):
        driver = open_dialog(spreadsheet)
        driver.press_keys(*keys)
        driver.analyze()
    default_workbook, extended_workbook = (
        openpyxl.load_workbook(content) for content, *_ in spreadsheet.deliveries
    )
    [added_name] = set(extended_workbook.sheetnames) - set(default_workbook.sheetnames)
    labels = {cell.value for cell in extended_workbook[added_name]["A"]}
    expected_labels = {
        row[0] for row in spreadsheet.ranges[spreadsheet.selection].rows[1:] if 0 < sum(row[1:]) < 18
    }
    assert labels & {"Perfect", *SCORES.index} == expected_labels


def test_field_is_validated_on_focus_out_and_error_clears_on_edit(open_dialog, input_path, report_path):
    driver = open_dialog(file=input_path)
    driver.type_text("i", "ten")
    assert not driver.field_errors
    driver.press_keys("Tab")
    assert "whole number" in driver.field_errors["iterations"]
    invalid_row, next_control = driver.dialog.rows["iterations"], driver.dialog.rows["precision"].controls[0]
    assert (
        invalid_row.error_label.winfo_rooty() + invalid_row.error_label.winfo_height()
        <= next_control.winfo_rooty()
    )
    driver.analyze()
    assert driver.root.focus_get() is invalid_row.controls[0]
    assert not report_path.exists()
    driver.type_text("i", "10")
    assert not driver.field_errors


def test_only_iterations_precision_and_cutoff_persist(open_dialog, input_path):
    driver = open_dialog(file=input_path)
    for access_key, text in {"i": "60", "p": "0.001", "g": "3", "c": "1.5", "o": "missing=9"}.items():
        driver.type_text(access_key, text)
    driver.press_keys("Alt-e")
    driver.analyze()
    driver.press_keys("Escape")
    assert driver.is_closed
    dialog = open_dialog().dialog
    changed_values = {
        name: value
        for name, value in dialog.get_values().items()
        if value != dialog.form.fields[name].default
    }
    assert changed_values == {"iterations": "60", "precision": "0.001", "cutoff": "1.5"}


def test_overwrite_requires_confirmation(open_dialog, input_path, report_path, overwrite_responses):
    driver = open_dialog(file=input_path)
    report_path.write_bytes(b"existing")
    overwrite_responses += [False, True]
    driver.analyze()
    assert report_path.read_bytes() == b"existing"
    driver.analyze()
    assert read_data_shape(report_path) == SCORES.shape
    assert not overwrite_responses


@pytest.mark.parametrize("in_spreadsheet", [False, True])
def test_input_is_never_overwritten(open_dialog, tmp_path, overwrite_responses, in_spreadsheet):
    input_path, alias = tmp_path / "scale.xlsx", tmp_path / "alias.xlsx"
    SCORES.to_excel(input_path, index_label="Subject")
    alias.symlink_to(input_path)
    original_files = read_directory(input_path)
    driver = open_dialog(FakeSpreadsheet(input_path)) if in_spreadsheet else open_dialog(file=input_path)
    if in_spreadsheet:
        driver.dialog.rows["destination"].controls[2].invoke()
    overwrite_responses.append(True)
    for name in (input_path, input_path.with_suffix(""), alias):
        driver.dialog.rows["output"].set_value(str(name))
        driver.analyze()
        assert "would replace your data" in driver.field_errors["output"]
    assert read_directory(input_path) == original_files


def test_locked_output_is_reported_and_unchanged(
    open_dialog, input_path, report_path, overwrite_responses, monkeypatch
):
    driver = open_dialog(file=input_path)
    report_path.write_bytes(b"open in Excel")
    original_files, original_function = read_directory(input_path), Path.open

    def open_locked_file(path, mode="r", *args, **options):
        if path == report_path and mode != "rb":
            raise PermissionError(errno.EACCES, "Permission denied")  # as Windows does
        return original_function(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", open_locked_file)
    overwrite_responses.append(True)
    driver.analyze()
    assert report_path.name in driver.field_errors["output"]
    assert "Close it if it is open in Excel" in driver.field_errors["output"]
    assert read_directory(input_path) == original_files


class JobBreakpoint:
    """Blocks the analysis thread after the function `function_name` of the job module returns."""

    def __init__(self, monkeypatch, function_name):
        self.thread, self.resume_event, original_function = (
            None,
            threading.Event(),
            getattr(job, function_name),
        )

        def run_and_wait(*args, **options):
            result = original_function(*args, **options)
            self.thread = threading.current_thread()
            self.resume_event.wait(TIMEOUT_SECONDS)
            return result

        monkeypatch.setattr(job, function_name, run_and_wait)

    def finish_job(self):
        self.resume_event.set()
        self.thread.join()


@pytest.mark.parametrize("function_name", ["fit_model", "write_report"])
def test_cancel_returns_immediately_and_changes_no_file(
    open_dialog, input_path, report_path, overwrite_responses, monkeypatch, function_name
):
    driver, job_breakpoint = open_dialog(file=input_path), JobBreakpoint(monkeypatch, function_name)
    report_path.write_bytes(b"existing")
    original_files = read_directory(input_path)
    overwrite_responses += [True, True]
    driver.press_keys("Return")
    driver.wait_until(lambda: job_breakpoint.thread and driver.dialog.progress_bar["value"] > 0)
    driver.press_keys("Escape")
    assert "Cancelled" in driver.status
    job_breakpoint.finish_job()
    driver.root.update()
    assert read_directory(input_path) == original_files
    driver.analyze()
    assert read_data_shape(report_path) == SCORES.shape


def test_file_created_during_analysis_is_not_overwritten(open_dialog, input_path, report_path, monkeypatch):
    driver, job_breakpoint = open_dialog(file=input_path), JobBreakpoint(monkeypatch, "fit_model")
    driver.press_keys("Return")
    driver.wait_until(lambda: job_breakpoint.thread)
    report_path.write_bytes(b"existing")
    job_breakpoint.finish_job()
    driver.wait_until(lambda: driver.field_errors)
    assert report_path.read_bytes() == b"existing"


def test_unexpected_exception_is_shown_and_changes_no_file(open_dialog, input_path, monkeypatch):
    def raise_memory_error(*_, **__):
        raise MemoryError

    monkeypatch.setattr(job, "write_report", raise_memory_error)
    driver, original_files = open_dialog(file=input_path), read_directory(input_path)
    driver.analyze()
    assert "MemoryError" in driver.status
    assert read_directory(input_path) == original_files


def test_analysis_can_be_retried_after_spreadsheet_error(open_dialog):
    spreadsheet = FakeSpreadsheet()
    spreadsheet.is_protected = True
    driver = open_dialog(spreadsheet)
    driver.type_text("r", "nowhere")
    driver.analyze()
    assert driver.field_errors == {"range": "There is no range nowhere."}
    driver.press_keys("Alt-u")
    driver.analyze()
    assert (driver.status, spreadsheet.deliveries) == ("The workbook is protected.", [])
    driver.press_keys("Alt-l", "Alt-n", "Tab", "space")
    driver.analyze()
    assert [delivery[1:] for delivery in spreadsheet.deliveries] == [(None, True)]


def test_window_stays_open_during_delivery_and_shows_notice(open_dialog, monkeypatch):
    spreadsheet, delivery_allowed, notices = FakeSpreadsheet(), threading.Event(), []
    spreadsheet.deliver_report = lambda *_, **__: (
        delivery_allowed.wait(TIMEOUT_SECONDS) and "The report is in a new workbook."
    )
    monkeypatch.setattr("tkinter.messagebox.showinfo", lambda _, text, **__: notices.append(text))
    driver = open_dialog(spreadsheet)
    driver.press_keys("Return")
    driver.wait_until(lambda: "Delivering" in driver.status)
    driver.dialog.cancel()
    driver.dialog.close()
    assert not driver.is_closed
    delivery_allowed.set()
    driver.wait_until(lambda: driver.dialog.running_job is None)
    assert notices == ["The report is in a new workbook."]


def test_dialog_command_opens_file(display, input_path, report_path, monkeypatch):
    def press_enter(root):
        root.update()
        root.event_generate("<Return>")
        timeout = root.after(1000 * TIMEOUT_SECONDS, root.quit)
        while not report_path.exists() and timeout in root.tk.call("after", "info"):
            root.tk.dooneevent()
        root.after_cancel(timeout)
        root.destroy()

    monkeypatch.setattr("tkinter.Tk.mainloop", press_enter)
    assert CliRunner().invoke(main, ["dialog", str(input_path)]).exit_code == 0
    assert read_data_shape(report_path) == SCORES.shape


def test_dialog_command_without_display_suggests_analyze(display, monkeypatch):
    monkeypatch.setenv("DISPLAY", "")
    result = CliRunner().invoke(main, ["dialog"])
    assert result.exit_code == 1
    assert "xlrasch analyze" in result.stderr
