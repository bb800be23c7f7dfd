"""Excel automation and the live sheet, tested against a fake of the object model."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from types import SimpleNamespace

import pytest

import xlrasch
from tests.hosts.excel.fake_excel import (
    VALUE_ERROR,
    XL_CSV,
    XL_CSV_UTF8,
    XL_EXCEL8,
    XL_R1C1,
    XL_UNICODE_TEXT,
    Book,
    Sheet,
)
from tests.hosts.excel.helpers import capture_state, connect_to_fake
from tests.support.sample_calls import LABELED_SCORES, assert_same_cells
from tests.support.vba.python_host import ComError
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.hosts import live_sheet
from xlrasch.hosts.dialog.fields import DESTINATION_FILE
from xlrasch.hosts.dialog.form import Form
from xlrasch.hosts.dialog.spreadsheet import LiveSheet
from xlrasch.hosts.excel import application
from xlrasch.hosts.excel.com import ComConnection

DATA_ADDRESS = "'Ann''s data'!B3:H33"
LIVE_SHEET = LiveSheet(DATA_ADDRESS, True, Settings())


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.xlsx"
    xlrasch.report(xlrasch.fit([row[1:] for row in LABELED_SCORES[1:]], sections="diagnostics"), path)
    return path


def get_result(sheet, function):
    (cells,) = (formula.cells for formula in sheet.formulas if f"{function}(" in formula.text)
    return [list(row) for row in cells.Value2]


def assert_item_table_matches_python(sheet):
    assert_same_cells(get_result(sheet, "RASCH_ITEM"), xlrasch.call("RASCH_ITEM", LABELED_SCORES))


def deliver_live_sheet(app, report_path, request=LIVE_SHEET, new_workbook=False):
    connect_to_fake(app).deliver_report(report_path, request, new_workbook=new_workbook)
    return app.ActiveWorkbook.Sheets("Live")


@pytest.mark.parametrize("is_protected", [False, True])
def test_single_cell_selection_expands_to_region(app, is_protected):
    app.ActiveWorkbook.ActiveSheet.ProtectContents = is_protected
    assert connect_to_fake(app).get_selection() == DATA_ADDRESS


@pytest.mark.parametrize("address", [DATA_ADDRESS, "B3:H33", "=$B$3:$H$33", "B3:H1048576", "B3:XFD33"])
def test_read_range_trims_blanks_and_converts_error_cells(app, address):
    app.ActiveWorkbook.ActiveSheet.values |= {
        (4, 3): -2146826246,
        (90, 20): None,
    }  # #N/A, and a formatted blank
    expected = [list(row) for row in LABELED_SCORES]
    expected[1][1] = "#N/A"
    cells = connect_to_fake(app).read_range(address)
    assert ([list(row) for row in cells.rows], cells.origin) == (expected, (3, 2))


@pytest.mark.parametrize("address", ["", "Missing!A1:B2", "scores", "A1:B2,D1:E2", "a!b!c", "A1:ZZ900000"])
def test_invalid_address_raises_error(app, address):
    with pytest.raises(RaschError, match=r"not a rectangular range|10,000,000 cells"):
        connect_to_fake(app).read_range(address)


def test_delivery_adds_sheets_and_preserves_existing_ones(app, report_path):
    excel = connect_to_fake(app)
    workbook = app.ActiveWorkbook
    initial_state = deepcopy([sheet.values for sheet in workbook.Sheets])
    excel.deliver_report(report_path, LIVE_SHEET, new_workbook=False)
    excel.deliver_report(report_path, LIVE_SHEET, new_workbook=False)
    assert [sheet.values for sheet in workbook.Sheets[:2]] == initial_state
    assert {"Items (2)", "Items (3)", "Live", "Live (2)"} < {sheet.Name for sheet in workbook.Sheets}
    assert workbook.ActiveSheet.Name == "Summary (2)"
    assert list(app.Workbooks) == [workbook]
    assert app.Interactive is True
    assert [path.name for path in excel.list_workbook_paths()] == ["Class 4.xlsx"]


@pytest.mark.parametrize("new_workbook", [False, True])
def test_failure_at_any_step_is_rolled_back(app, report_path, new_workbook):
    initial_state = capture_state(app)
    for app.failing_step in range(1, 99):
        app.step_count = 0
        try:
            connect_to_fake(app).deliver_report(report_path, LIVE_SHEET, new_workbook=new_workbook)
        except RaschError as error:
            assert "Out of memory" in str(error)
            app.ActiveWorkbook.Saved = True  # a rollback cannot know whether the user has edited a cell
            assert capture_state(app) == initial_state
        else:
            break
    assert app.failing_step == app.step_count + 1 > 7


def test_rollback_preserves_concurrently_renamed_sheet(app, report_path, monkeypatch):
    workbook = app.ActiveWorkbook

    def rename_sheet_and_fail(_):
        workbook.Sheets("Items").Name = "Notes"
        raise ComError("Out of memory.")

    monkeypatch.setattr(Sheet, "Calculate", rename_sheet_and_fail)
    with pytest.raises(RaschError, match="Out of memory"):
        deliver_live_sheet(app, report_path)
    assert [sheet.Name for sheet in workbook.Sheets] == ["Notes", "Ann's data"]


def test_protected_workbook_raises_error_unless_output_is_new_workbook(app, report_path):
    app.ActiveWorkbook.ProtectStructure = True
    app.ActiveWorkbook.Name = "A long name " * 11 + ".xlsx"
    initial_state = capture_state(app)
    with pytest.raises(RaschError, match=r"xlsx is protected.*new workbook"):
        deliver_live_sheet(app, report_path)
    assert capture_state(app) == initial_state
    sheet = deliver_live_sheet(app, report_path, new_workbook=True)
    assert capture_state(app)[0][0] == initial_state[0][0]
    assert_item_table_matches_python(sheet)


@pytest.mark.parametrize("file_format", [XL_CSV, XL_CSV_UTF8, XL_UNICODE_TEXT, XL_EXCEL8])
def test_unsupported_file_format_falls_back_to_new_workbook(app, report_path, file_format):
    workbook = Book(app, "quiz.data", r"C:\Class", file_format)
    data_sheet = Sheet(workbook, "quiz", {})
    data_sheet.Range("A1").Value2 = LABELED_SCORES
    request = LiveSheet("quiz!A1:G31", True, Settings())
    notice = connect_to_fake(app).deliver_report(report_path, request, new_workbook=False)
    assert workbook.list_saved_sheets() == [data_sheet]
    assert workbook.Saved
    assert "new workbook" in notice
    assert_item_table_matches_python(app.ActiveWorkbook.Sheets("Live"))


@pytest.mark.parametrize(("setting", "value"), [("list_separator", ";"), ("ReferenceStyle", XL_R1C1)])
def test_live_sheet_is_independent_of_formula_syntax(app, report_path, setting, value):
    setattr(app, setting, value)
    assert_item_table_matches_python(deliver_live_sheet(app, report_path))
    assert getattr(app, setting) == value


def test_no_application_setting_is_assigned_over_com(app, report_path):
    """Excel would keep such a change after the dialog's process is killed."""
    app.failing_step = 5
    with pytest.raises(RaschError):
        deliver_live_sheet(app, report_path)
    deliver_live_sheet(app, report_path)
    assert app.external_assignments == []


@pytest.mark.parametrize("step", [1, 2, 20])
def test_delivery_retries_while_excel_is_busy(app, report_path, step):
    app.busy_after_step = step
    sheet = deliver_live_sheet(app, report_path)
    assert app.busy_until
    assert_item_table_matches_python(sheet)


def test_busy_timeout_error_mentions_cell_editing(app):
    excel = connect_to_fake(app)
    app.busy_until = math.inf
    with pytest.raises(RaschError, match=r"rejected by callee.*cell is being edited"):
        excel.read_range(DATA_ADDRESS)


def test_every_call_runs_on_connection_thread(app, report_path):
    def get_application():
        app.required_thread = threading.get_ident()
        return app

    excel = application.Excel(ComConnection(get_application))
    assert excel.get_selection() == DATA_ADDRESS
    with ThreadPoolExecutor(1) as executor:
        executor.submit(excel.deliver_report, report_path, LIVE_SHEET, new_workbook=False).result()
    app.required_thread = None
    assert app.ActiveWorkbook.ActiveSheet.Name == "Summary"


def test_protected_view_raises_error(app):
    excel = connect_to_fake(app)
    app.active_protected_view = SimpleNamespace()
    with pytest.raises(RaschError, match="Enable Editing"):
        excel.get_selection()


@pytest.mark.parametrize("location", ["local", "OneDrive", "Protected View"])
def test_report_cannot_overwrite_open_workbook(app, tmp_path, location):
    path = tmp_path / "Term 1.xlsx"
    path.write_bytes(b"scores")
    form = Form(connect_to_fake(app))
    values = form.get_initial_values() | {"destination": DESTINATION_FILE, "output": str(path)}
    assert form.validate_fields(values) == {}
    if location == "Protected View":
        app.ProtectedViewWindows.append(SimpleNamespace(SourcePath=str(tmp_path), SourceName=path.name))
    else:
        Book(app, path.name, str(tmp_path) if location == "local" else "https://example.test/me/Documents")
    with pytest.raises(RaschError, match="would replace your data"):
        form.deliver_report(b"report", values, overwrite=True)
    assert path.read_bytes() == b"scores"


@pytest.mark.parametrize("function", ["RASCH", "RASCHFIT", "RASCH_ITEM", "RASCH_SUBJ"])
@pytest.mark.parametrize("has_headings", [True, False])
def test_each_live_table_exactly_fills_its_range(app, report_path, function, has_headings):
    settings = Settings(abilities="wle", missing=(9.0, "na"))
    request = LiveSheet(DATA_ADDRESS if has_headings else "C4:H33", has_headings, settings)
    rows = LABELED_SCORES if has_headings else [row[1:] for row in LABELED_SCORES[1:]]
    expected = xlrasch.call(function, rows, has_headings, None, None, "abilities=wle")
    assert_same_cells(get_result(deliver_live_sheet(app, report_path, request), function), expected)


def test_live_formulas_depend_on_settings_and_responses(app, report_path):
    sheet = deliver_live_sheet(app, report_path)

    def set_option(name, value):
        (row,) = (row for (row, column), text in sheet.values.items() if (column, text) == (1, name))
        sheet.values[row, 2] = value
        sheet.Calculate()
        return get_result(sheet, "RASCH")

    assert set_option("iterations", 1.0)[-2][-2:] == ["not converged", 1]
    iteration_count = set_option("iterations", 100.0)[-2][-1]
    assert set_option("precision", 10.0)[-2][-1] < iteration_count
    app.ActiveWorkbook.Sheets("Ann's data").values[4, 3] = 2.0
    error, message, *_ = set_option("highest", 1.0)[0]
    assert (error, "C4" in message) == (VALUE_ERROR, True)


def test_live_sheet_for_detected_table_uses_iterations_cell(app, report_path):
    request = LiveSheet(DATA_ADDRESS, True, Settings(iterations=1), detected_shape=(30, 6))
    sheet = deliver_live_sheet(app, report_path, request)
    assert "not converged after 1 iteration" in get_result(sheet, "RASCH_ITEMSTATS")[0][1]


def test_live_sheet_omits_matrices_for_large_data(tmp_path):
    path = tmp_path / "live.xlsx"
    formulas = live_sheet.write_live_sheet(path, LIVE_SHEET, "D!$A$1:$AE$5001", (5001, 31), "addin!")
    function_names = [text.split("(")[0] for text in formulas.values()]
    assert function_names == ["=addin!RASCH_ITEM", "=addin!RASCH_SUBJ", "=IF", "=IF"]
