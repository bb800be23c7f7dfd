"""The command-line interface."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch.analyses.registry import TABLES
from xlrasch.core.options.settings import OPTIONS
from xlrasch.hosts.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copy(files("xlrasch") / "examples" / "quiz.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


def run_analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *arguments], catch_exceptions=False)


def read_table_output(*arguments):
    result = run_analyze(*arguments)
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode())))


def list_files():
    return sorted(path.name for path in Path().iterdir())


def replace_in_input(old, new):
    path = Path("quiz.csv")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")


def test_analyze_prints_summary_and_writes_report():
    result = run_analyze("quiz.csv")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert ["subjects", "40"] in lines
    assert ["items", "15"] in lines
    assert lines[-1] == ["Report:", "quiz-rasch.xlsx"]
    assert openpyxl.load_workbook("quiz-rasch.xlsx")["Items"]["A4"].value == "Q1"


def test_existing_default_report_name_is_numbered():
    Path("quiz-rasch.xlsx").write_text("existing")
    assert "quiz-rasch-2.xlsx" in run_analyze("quiz.csv").stdout
    assert Path("quiz-rasch.xlsx").read_text() == "existing"


def test_replacing_named_report_requires_overwrite():
    Path("out.xlsx").write_text("existing")
    assert "--overwrite" in run_analyze("quiz.csv", "-o", "out.xlsx").stderr
    assert Path("out.xlsx").read_text() == "existing"
    assert run_analyze("quiz.csv", "-o", "out.xlsx", "--overwrite").exit_code == 0
    assert "Items" in openpyxl.load_workbook("out.xlsx")


@pytest.fixture
def workbook_path():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Term test"])
    sheet = workbook.create_sheet("Scores")
    for row in csv.reader(Path("quiz.csv").read_text().splitlines()):
        sheet.append([int(cell) if cell.isdigit() else cell for cell in row])
    workbook.save("book.xlsx")
    return Path("book.xlsx")


def test_input_is_never_overwritten(workbook_path):
    original_content = workbook_path.read_bytes()
    result = run_analyze("book.xlsx", "--sheet", "Scores", "-o", str(workbook_path.resolve()), "--overwrite")
    assert "would replace your data" in result.stderr
    assert workbook_path.read_bytes() == original_content


def test_workbook_and_csv_give_same_table(workbook_path):
    assert read_table_output("book.xlsx", "--sheet", "Scores", "--table", "items") == read_table_output(
        "quiz.csv", "--table", "items"
    )


def test_table_has_raw_scores_and_full_precision():
    rows = read_table_output("quiz.csv", "--table", "items")
    input_rows = list(csv.DictReader(Path("quiz.csv").read_text().splitlines()))
    totals = [sum(int(row[f"Q{number}"]) for row in input_rows) for number in range(1, 16)]
    assert [float(row["score"]) for row in rows] == totals
    assert [float(row["measure"]) for row in rows] == list(xlrasch.fit("quiz.csv").items["measure"])


@pytest.mark.parametrize(
    "name", sorted(TABLES.keys() - {"change", "facets", "facet_summary", "facet_bias"})
)  # these need other data
def test_every_table_prints_and_writes_no_file(name, tmp_path_factory):
    anchor_path = tmp_path_factory.mktemp("bank") / "anchors.csv"
    anchor_path.write_text("item,measure\nQ1,-1.5\nQ4,-0.5\nQ7,0\nQ12,1\n")
    anchor_flags = ("--anchors", str(anchor_path)) if name == "equate" else ()
    table_flags = ("--groups", "Q5", "--subject", "S01", "--item", "Q8", "--cut", "0.5", "--classes", "2")
    scale_flags = ("--subscales", "A:Q1..Q4, B:Q6..Q12")
    assert read_table_output("quiz.csv", "--table", name, *table_flags, *scale_flags, *anchor_flags)
    assert list_files() == ["quiz.csv"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [("=1+1", "'=1+1"), ("@A1", "'@A1"), ("-1", "-1"), ("007", "007"), ("Zoë 王", "Zoë 王")],
)
def test_csv_output_escapes_formulas(label, expected):
    replace_in_input("S01", label)
    first_row = read_table_output("quiz.csv", "--table", "subjects")[0]
    assert next(iter(first_row.values())) == expected


def test_flags_reach_analysis():
    replace_in_input("S01,1,1", "S01,9,NA")
    rows = read_table_output("quiz.csv", "--table", "subjects", "--missing", "9", "--missing", "NA,99")
    assert [float(row["count"]) for row in rows[:2]] == [13, 15]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "There is no file"),
        (["quiz.csv", "--table", "itmes"], "Did you mean items?"),
        (["quiz.csv", "--model", "partial"], "Did you mean partial_credit?"),
        (["quiz.csv", "--iterations", "0"], "whole number"),
        (["quiz.csv", "-o", "quiz.csv", "--overwrite"], "ends in .xlsx"),
        (["quiz.csv", "-o", "nowhere/out.xlsx"], "There is no directory"),
        (["quiz.csv", "-o", "out.xlsx", "--table", "items"], "either --table or -o"),
    ],
)
def test_invalid_arguments_exit_with_status_1(arguments, message):
    result = run_analyze(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert list_files() == ["quiz.csv"]


def test_invalid_cell_error_has_sheet_address():
    replace_in_input("Student", "Term test\n\nStudent")
    replace_in_input("S01,1", "S01,#REF!")
    assert "B4" in run_analyze("quiz.csv").stderr


def test_help_lists_every_option_without_importing_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "xlrasch", "analyze", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"--{name.replace('_', '-')}" in result.stdout for name in OPTIONS)
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_summary_prints_under_cp1252():
    replace_in_input("Student", "王\nStudent")
    command = [sys.executable, "-m", "xlrasch", "analyze", "quiz.csv"]
    result = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0, result.stderr
    assert b"Report:" in result.stdout


def test_version():
    assert CliRunner().invoke(main, ["--version"]).stdout == f"xlrasch {xlrasch.__version__}\n"


def test_manual_lists_every_flag_and_table():
    docs_directory = Path(__file__).parents[2] / "docs"
    manual = (docs_directory / "command-line.md").read_text(encoding="utf-8")
    function_reference = (docs_directory / "functions.md").read_text(encoding="utf-8")
    assert "functions.md#tables" in manual
    assert [name for name in TABLES if f"| `{name}` |" not in function_reference] == []
    command_flags = [
        parameter.opts[-1]
        for parameter in main.commands["analyze"].params[1:]
        if parameter.name not in OPTIONS
    ]
    assert [name for name in command_flags if name not in manual] == []


# read_sheet blocks until the test has seen the progress bar, so the test does not depend on timing.
BLOCKING_SCRIPT = """
import sys
from xlrasch.hosts.cli import main
from xlrasch.readers import sources
read_sheet = sources.read_sheet
sources.read_sheet = lambda *arguments: (sys.stdin.readline(), read_sheet(*arguments))[1]
main()
"""
SHORT_COMMAND_SCRIPT = """
import sys
from xlrasch.hosts.cli import status
status._DISPLAY_DELAY_SECONDS = 600
with status.show_progress_bar():
    pass
print("rich" in sys.modules)
"""
ERASE_PREVIOUS_LINE = b"\x1b[1A\x1b[2K"
HIDE_CURSOR, SHOW_CURSOR = b"\x1b[?25l", b"\x1b[?25h"
requires_pseudo_terminal = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def run_on_terminal(script, arguments=(), awaited_text=b""):
    """Return stdout and the terminal's output. stdin is written once `awaited_text` has appeared."""
    reader_fd, terminal_fd = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal_fd,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "80"},
    ) as process:
        os.close(terminal_fd)
        terminal_output = b""
        while awaited_text not in terminal_output:
            terminal_output += os.read(reader_fd, 1000)
        stdout = process.communicate(b"\n")[0]
    with suppress(OSError):  # Linux raises EIO once the terminal is closed
        while chunk := os.read(reader_fd, 1000):
            terminal_output += chunk
    os.close(reader_fd)
    assert process.returncode == 0
    return stdout, terminal_output


@requires_pseudo_terminal
@pytest.mark.parametrize(
    "command", ["analyze", "analyze --table items", "winsteps-anchors", "measure --anchors bank.csv"]
)
def test_long_command_shows_and_erases_progress_bar(command):
    Path("bank.csv").write_bytes(run_analyze("quiz.csv", "--table", "bank").stdout_bytes)
    description = b"Reading the data"
    stdout, terminal_output = run_on_terminal(BLOCKING_SCRIPT, [*command.split(), "quiz.csv"], description)
    assert stdout and description not in stdout
    _, separator, trailing_output = terminal_output.rpartition(ERASE_PREVIOUS_LINE)
    assert separator and b"\x1b" not in trailing_output
    assert HIDE_CURSOR not in terminal_output.partition(description)[0].rpartition(SHOW_CURSOR)[2]


@requires_pseudo_terminal
def test_short_command_shows_no_progress_bar_and_does_not_import_rich():
    assert run_on_terminal(SHORT_COMMAND_SCRIPT) == (b"False\n", b"")


def test_item_table_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "xlrasch", "analyze", "quiz.csv", "--table", "items"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "numpy" in result.stderr
    assert not re.search(r"pandas|scipy\.special|xlsxwriter|\brich\b", result.stderr)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_table_written_to_a_full_disk_gives_a_message():
    command = [
        sys.executable,
        "-m",
        "xlrasch",
        "analyze",
        str(files("xlrasch.examples") / "quiz.csv"),
        "--table",
        "items",
    ]
    with Path("/dev/full").open("wb") as output:
        process = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1
    assert process.stderr.startswith("Error: The output cannot be written (No space left")
    assert "Traceback" not in process.stderr and "Exception" not in process.stderr


def test_bank_with_a_formula_label_matches_when_read_back(tmp_path):
    data_path, bank_path = tmp_path / "scores.csv", tmp_path / "bank.csv"
    simulate_score_frame().rename(columns={"Q1": "=1+1"}).astype(int).to_csv(data_path)
    bank_path.write_text(CliRunner().invoke(main, ["analyze", str(data_path), "--table", "bank"]).stdout)
    assert "'=1+1" in bank_path.read_text()
    assert set(xlrasch.fit(data_path, anchors=bank_path).items.status) == {"anchored"}
