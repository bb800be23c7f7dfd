"""Conversion between COM values and the arguments and results of worksheet functions."""

import subprocess
import sys

import pytest

from xlrasch.core.cells import Range, is_error
from xlrasch.hosts import evaluation
from xlrasch.hosts.excel import bridge


def to_hresult(number):
    return -2146828288 + number  # 0x800A0000, as in xlwings' table of cell errors


@pytest.fixture
def arguments(monkeypatch):
    """Records the arguments that the worksheet function receives."""
    recorded = []
    monkeypatch.setattr(evaluation, "call", lambda name, *values: recorded.extend(values) or [[1.0]])
    return recorded


def test_values_are_converted_to_ranges_with_origins(arguments):
    rows = ((1.0, None), ("a", True))
    values = [rows, 2.0, None, (1.0, 2.0), "text", None]
    bridge.evaluate_com_call("F", values, [(4, 2), (1, 9), (2, 9), None, None, None])
    assert arguments == [
        Range(rows, (4, 2)),
        Range(((2.0,),), (1, 9)),
        Range(((None,),), (2, 9)),
        Range(((1.0, 2.0),)),
        "text",
        None,
    ]


def test_only_error_hresults_are_converted_to_error_text(arguments):
    row = (to_hresult(2042), to_hresult(2007), to_hresult(2047), 5, float(to_hresult(2042)))
    bridge.evaluate_com_call("F", [(row,), to_hresult(2023)])
    (cells,) = arguments[0].rows
    assert cells[:2] == ["#N/A", "#DIV/0!"]
    assert is_error(cells[2])
    assert cells[3:] == [5, to_hresult(2042)]
    assert arguments[1] == "#REF!"


def test_packed_cells_are_decoded_in_column_major_order(arguments):
    codes = bytes([255, 0, 254, 255, 253, 255])
    escaped_values = ("Ann", 0.5, to_hresult(2042), None)
    packed_ranges = [(memoryview(codes), 2, escaped_values), (bytes([1, 254]), 1, (None,))]
    bridge.evaluate_com_call("F", packed_ranges, [(4, 2), (1, 1)])
    assert arguments == [Range([["Ann", None, 253], [0, 0.5, "#N/A"]], (4, 2)), Range([[1, None]], (1, 1))]
    assert type(arguments[0].rows[1][0]) is float


def test_first_formula_imports_no_unused_library():
    script = (
        "import sys; from xlrasch.hosts.excel.bridge import evaluate_com_call; "
        "rows = evaluate_com_call('RASCH_ITEM', [((1., 0., 1.), (0., 1., 0.), (1., 1., 0.)), False]); "
        "print(len(rows), *sys.modules)"
    )
    row_count, *module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert row_count == "3"
    unused_names = {"scipy", "pandas", "numpy.random", "chardet", "xlsxwriter", "xlrasch.analyses.findings"}
    assert not unused_names & set(module_names)


def test_results_are_converted_to_valid_cell_values(monkeypatch):
    monkeypatch.setattr(evaluation, "call", lambda name: [[None, 2**40, "x" * 300, " two  spaces"]])
    ((blank, long_id, long_text, text),) = bridge.evaluate_com_call("F", [])
    assert (blank, long_id, type(long_id), len(long_text), text) == ("", 2**40, float, 255, " two  spaces")


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [(KeyError("line\n" * 200), "please report it"), (MemoryError(), "out of memory")],
)
def test_unexpected_exception_returns_truncated_message(monkeypatch, error, expected_text):
    def raise_error(name):
        raise error

    monkeypatch.setattr(evaluation, "call", raise_error)
    ((sentinel, message),) = bridge.evaluate_com_call("F", [])
    assert sentinel == "#VALUE!"
    assert expected_text in message
    assert len(message) <= 255
