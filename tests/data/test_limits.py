"""Oversized input raises RaschError within a memory limit, and docs/limits.md matches the constants."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch.core import limits
from xlrasch.readers.files import read_sheet

ROOT = Path(__file__).parents[2]
# Maps the first cell of each row in docs/limits.md to the constants in its second cell, in order.
DOCUMENTED_LIMITS = {
    "Subjects": "core.limits.MAX_SUBJECTS",
    "Items": "core.limits.MAX_ITEMS",
    "Subjects x items": "core.limits.MAX_CELLS",
    "Highest score minus lowest score": "core.limits.MAX_SCORE_RANGE",
    "Distinct numbers in the responses": "core.limits.MAX_DISTINCT_NUMBERS",
    "Distinct answers x items": "core.limits.MAX_FREQUENCY_CELLS",
    "Characters in an option": "core.limits.MAX_OPTION_CHARACTERS",
    "Rows of anchors": "core.limits.MAX_ANCHORS",
    "Bytes in a file": "core.limits.MAX_FILE_BYTES",
    "Bytes in a workbook, uncompressed": "core.limits.MAX_UNCOMPRESSED_BYTES",
    "Bytes in a text file of anchors": "core.limits.MAX_ANCHOR_BYTES",
    "Lines of a text file, rows of a range": "core.limits.MAX_LINES",
    "Columns": "core.limits.MAX_SHEET_COLUMNS",
    "Cells on a file's sheet": "core.limits.MAX_SHEET_CELLS",
    "Cells selected in Excel": "hosts.excel.application.MAX_RANGE_CELLS",
    "Any fit": "model.item_model.MAX_PARAMETERS estimation.existence._MAX_NODES",
    "Groups": "data.subject_attributes.MAX_GROUPS",
    "Mixtures": "analyses.mixtures.selection.MAX_MIXTURE_PARAMETERS",
    "Covariates": "data.covariates.MAX_COVARIATE_TERMS data.covariates.MAX_COVARIATE_LEVELS",
    "Interaction model": "analyses.interaction.fitting.MAX_INTERACTION_TOTAL_SCORE",
    "Residual correlations and components": (
        "analyses.local_dependence.residual_correlations._MAX_RESIDUAL_CORRELATION_ITEMS "
        "analyses.local_dependence.residual_correlations._MAX_DEPENDENCE_BOOTSTRAP_ITEMS"
    ),
    "Rating scale against partial credit": "inference.common_scale._MAX_COMMON_SCALE_THRESHOLDS",
    "Tests of item totals by score group": (
        "analyses.model_tests.group_totals._MAX_SCORE_GROUP_TEST_THRESHOLDS"
    ),
    "Test of item pairs by score group": "inference.fixed_margin_sampling.MAX_FIXED_MARGIN_ITEMS",
    "Martin-Löf's test": "analyses.model_tests.item_split._MAX_ITEM_SPLIT_PARAMETERS",
    "Exact tests": (
        "inference.fixed_margin_sampling.MAX_FIXED_MARGIN_ITEMS "
        "inference.fixed_margin_sampling.MAX_FIXED_MARGIN_CELLS"
    ),
    "Leunbach's test": "analyses.model_tests.leunbach._MAX_LEUNBACH_TABLE_CELLS",
    "Simulation": "worksheet.fixed_parameter_functions._MAX_SIMULATED_CELLS",
    "A table in the report": "analyses.common.table_pages.MAX_REPORT_TABLE_ROWS",
    "A matrix in the report": "analyses.matrices.MAX_MATRIX_CELLS",
    "A matrix of live formulas": "hosts.live_sheet.MAX_MATRIX_CELLS",
    "Charts of single items": "analyses.common.plotting.MAX_ITEM_CHARTS",
    "Unexpected answers": "analyses.residuals.MAX_UNEXPECTED_RESPONSES",
}


def get_constant(name):
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"xlrasch.{module}"), attribute)


def test_documented_limits_match_constants():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8").partition("## Unreadable files")[0]
    documented = {
        quantity: [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", maximum)]
        for quantity, maximum in re.findall(r"^\| ([^|]+) \| (\d[^|]*) \|", page, re.MULTILINE)
    }
    assert documented == {
        quantity: list(map(get_constant, names.split())) for quantity, names in DOCUMENTED_LIMITS.items()
    }
    core_limit_names = {
        f"core.limits.{name}" for name, value in vars(limits).items() if isinstance(value, int)
    }
    assert core_limit_names <= set(DOCUMENTED_LIMITS.values())


@pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_AS as on Linux")
def test_oversized_input_raises_error_within_memory_limit(tmp_path, monkeypatch):
    from tests.data.oversized import CASES

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    command = [sys.executable, "-m", "tests.data.oversized", tmp_path, *CASES]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout[-500:] + process.stderr[:2000]
    results = [json.loads(line) for line in process.stdout.splitlines()]
    assert {case for case, *_ in results} == set(CASES)
    for case, interface, message, _ in results:
        assert CASES[case][1] in message, (case, interface)


def test_cell_limit_ignores_formatting_and_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as workbook:
        scores, other = workbook.add_worksheet("Scores"), workbook.add_worksheet("Other")
        for sheet in (scores, other):
            sheet.write_row("A1", ["ID", 1])
        scores.write_blank("XFD1048576", None, workbook.add_format({"bold": True}))
        other.write("XFD1048576", 1)
    sheet = read_sheet(tmp_path / "far.xlsx")
    assert sheet.rows == [["ID", 1]]
    assert "not Other" in sheet.notes[0]
    with pytest.raises(xlrasch.RaschError, match=f'"Other" spans {16_384 * 1_048_576:,} cells'):
        read_sheet(tmp_path / "far.xlsx", "Other")


def test_key_supports_max_items():
    answers = np.random.default_rng(1).integers(1, 6, (12, limits.MAX_ITEMS))
    assert (xlrasch.score(answers, key=answers[0].tolist()).to_numpy() == (answers == answers[0])).all()


def test_keyed_free_text_exceeds_frequency_table_limit():
    answers = np.char.add("word ", np.arange(3 * limits.MAX_ITEMS).astype(str)).reshape(3, -1)
    with pytest.raises(xlrasch.RaschError, match="free text"):
        xlrasch.score(answers, key=answers[0].tolist())


def test_subjects_in_columns_can_exceed_worksheet_column_limit(tmp_path):
    data = simulate_score_frame("dichotomous", 17_000, 3)
    data.T.to_csv(tmp_path / "wide.csv", index_label="Item")
    assert (xlrasch.score(tmp_path / "wide.csv", items_in="rows").to_numpy() == data.to_numpy()).all()
