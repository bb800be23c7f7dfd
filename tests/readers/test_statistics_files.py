"""SPSS and Stata files. The Stata files are written by pandas, which does not share the reader's code."""

import random
from contextlib import suppress

import numpy as np
import pyreadstat
import pytest

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch import RaschError
from xlrasch.readers.files import read_sheet

NAMES = ["calm", "rested", "happy", "active", "alert"]
SCORES = (
    simulate_score_frame("rating_scale", 60, 5, max_score=2).set_axis(NAMES, axis=1).reset_index(drop=True)
)
SCALE_LABELS = {0: "Never", 1: "Sometimes", 2: "Often"}
VALUE_LABELS = {"kjonn": {1: "Kvinne", 2: "Mann"}, **dict.fromkeys(NAMES, SCALE_LABELS)}
FRAME = SCORES.assign(kjonn=[1, 2] * 30, name=[f"P{row}" for row in range(60)])


@pytest.fixture(params=["sav", "zsav", "dta"])
def path(request, tmp_path):
    """A file in which the first response is a declared missing value."""
    path, frame, texts = (
        tmp_path / f"survey.{request.param}",
        FRAME.astype({"calm": float}),
        {"calm": "I felt calm"},
    )
    frame.loc[0, "calm"] = np.nan if request.param == "dta" else 9
    if request.param == "dta":
        frame.to_stata(path, write_index=False, version=118, value_labels=VALUE_LABELS, variable_labels=texts)
    else:
        pyreadstat.write_sav(
            frame,
            path,
            column_labels=texts,
            variable_value_labels=VALUE_LABELS,
            missing_ranges={"calm": [{"lo": 7, "hi": 9}]},
            compress=request.param == "zsav",
        )
    return path


def test_reference_file_matches_conditional_likelihood(shared):
    result = xlrasch.fit(shared / "faults" / "statistics_file.sav", method="cmle")
    assert (len(result.subjects), len(result.items)) == (80, 6)
    assert result.loglik == pytest.approx(-394.5023, abs=1e-4)


def test_missing_values_and_labels_are_applied(path):
    expected = SCORES.to_numpy(float, copy=True)
    expected[0, 0] = np.nan
    np.testing.assert_array_equal(xlrasch.score(path), expected)
    sheet = read_sheet(path)
    assert [row[5] for row in sheet.rows[:3]] == ["kjonn", "Kvinne", "Mann"]
    assert sheet.column_texts == ("I felt calm", *[""] * 6)
    assert "Kvinne" in xlrasch.fit(path, groups="kjonn").table("dif").to_string()


def test_keep_retains_numeric_codes(path):
    assert xlrasch.score(path, keep="kjonn").kjonn.tolist() == FRAME.kjonn.tolist()


@pytest.mark.parametrize("own_label_count", [1, 5])
def test_items_with_own_value_labels_stay_items(tmp_path, own_label_count):
    labels = dict.fromkeys(NAMES, SCALE_LABELS)
    labels |= {name: {code: f"{name} {code}" for code in range(3)} for name in NAMES[:own_label_count]}
    pyreadstat.write_sav(SCORES, tmp_path / "a.sav", variable_value_labels=labels)
    np.testing.assert_array_equal(xlrasch.score(tmp_path / "a.sav"), SCORES)


def test_extended_missing_value_of_stata_is_blank(tmp_path):
    frame = SCORES.astype(object)
    frame.loc[1, "calm"] = "a"
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values={"calm": ["a"]})
    assert np.argwhere(xlrasch.score(tmp_path / "a.dta").isna()).tolist() == [[1, 0]]


def test_cell_address_has_case_number(path):
    case_index, item_index = np.argwhere(xlrasch.score(path).to_numpy() == 2)[0]
    with pytest.raises(RaschError, match=f"Cell {'ABCDE'[item_index]}{case_index + 1} "):
        xlrasch.score(path, highest=1)


def test_cell_limit_applies(path, monkeypatch):
    monkeypatch.setattr("xlrasch.readers.statistics_files.MAX_SHEET_CELLS", 400)
    with pytest.raises(RaschError, match="420 cells; the limit is 400"):
        read_sheet(path)


def test_truncated_file_never_loses_cases(path):
    content = path.read_bytes()
    for size in (100, len(content) // 2, len(content) - 200):
        path.write_bytes(content[:size])
        with suppress(RaschError):
            assert len(read_sheet(path).rows) == 61


def test_parser_crash_raises_error(path, tmp_path, monkeypatch):
    (script := tmp_path / "crash.py").write_text("import os; os._exit(139)")
    monkeypatch.setattr("xlrasch.readers.readstat_worker.__file__", str(script))
    with pytest.raises(RaschError, match="is corrupt"):
        read_sheet(path)


def test_mutated_file_gives_result_or_rasch_error(path):
    content, rng = path.read_bytes(), random.Random(1)
    for _ in range(10):
        mutated = bytearray(content)
        for _ in range(3):
            mutated[rng.randrange(len(content))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(mutated)
        with suppress(RaschError):
            xlrasch.score(path)
