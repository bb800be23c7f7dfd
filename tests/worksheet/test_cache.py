"""The calibration cache: formulas over one range share a fit, and the results are unchanged."""

import pytest

import xlrasch
from tests.support.synthetic_data import simulate_score_frame, to_cell_rows
from xlrasch.estimation import calibrate
from xlrasch.pipeline.calibration_cache import CALIBRATION_CACHE

ROWS = to_cell_rows(simulate_score_frame(subject_count=60, missing_rate=0.1))
GROUPS = [["AB"[number % 2]] for number in range(60)]
FORMULAS = [
    *[(name,) for name in ("RASCH_ITEM", "RASCH_SUBJ", "RASCH_ITEMSTATS", "RASCH_SUMMARY", "RASCH_READING")],
    ("RASCH", True),
    ("RASCH_PROFILE", "S3"),
    ("RASCH_PROFILE", "S4"),
    ("RASCH_CUT", 0.5),
    ("RASCH_GROUPRESIDUALS", GROUPS),
    ("RASCH_Q3", "seed=2"),
    ("RASCH_Q3", "seed=3"),
]


@pytest.fixture
def estimator_calls(monkeypatch):
    calls, estimate = [], calibrate._ESTIMATORS["ucon"]
    monkeypatch.setitem(
        calibrate._ESTIMATORS, "ucon", lambda *arguments: calls.append(1) or estimate(*arguments)
    )
    CALIBRATION_CACHE.clear()
    return calls


def call_uncached(name, *arguments):
    CALIBRATION_CACHE.clear()
    return xlrasch.call(name, *arguments)


def test_formulas_over_same_range_fit_once(estimator_calls):
    cached_results = [xlrasch.call(name, ROWS, *arguments) for name, *arguments in FORMULAS]
    assert len(estimator_calls) == 1
    assert cached_results == [call_uncached(name, ROWS, *arguments) for name, *arguments in FORMULAS]


def test_changed_label_updates_tables_and_notes_without_refit(estimator_calls):
    old_rows, new_rows = ([*ROWS, [name, *[1.0] * 8]] for name in ("Old", "New"))
    xlrasch.call("RASCH_SUMMARY", old_rows)
    assert "New" in str(xlrasch.call("RASCH_SUMMARY", new_rows))
    assert xlrasch.call("RASCH_SUBJ", new_rows)[-1][0] == "New"
    assert len(estimator_calls) == 1


def test_changed_score_or_option_causes_refit(estimator_calls):
    xlrasch.call("RASCH_ITEMSTATS", ROWS)
    xlrasch.call("RASCH_ITEMSTATS", [*ROWS[:-1], ["S60", *[0.0, 1.0] * 4]])
    xlrasch.call("RASCH_ITEMSTATS", ROWS, "precision=0.01")
    assert len(estimator_calls) == 3


def test_cache_key_includes_item_labels_and_anchor_file_content(tmp_path):
    bank_path = tmp_path / "bank.csv"
    swapped_rows = [["Subject", "Q2", "Q1", *ROWS[0][3:]], *ROWS[1:]]
    for rows, value in ((ROWS, 1.0), (swapped_rows, 1.0), (swapped_rows, 2.25)):
        if rows is ROWS or value != 1:
            bank_path.write_text(f"item,measure\nQ1,{value}\nQ3,0\n")
        items = xlrasch.call("RASCH_ITEM", rows, True, None, None, f"anchors={bank_path}")
        assert {row[0]: row[1] for row in items}["Q1"] == pytest.approx(value)


def test_oldest_calibration_is_evicted_at_capacity(estimator_calls, monkeypatch):
    monkeypatch.setattr(CALIBRATION_CACHE, "capacity", 1)
    for rows in (ROWS, ROWS[:-1], ROWS[:-1], ROWS):
        xlrasch.call("RASCH_ITEM", rows)
    assert (len(estimator_calls), len(CALIBRATION_CACHE)) == (3, 1)


def test_boolean_and_numeric_groups_keep_their_own_labels():
    cells = to_cell_rows(simulate_score_frame(subject_count=60))
    labels = [
        {str(label).upper() for label in xlrasch.call("RASCH_DIF", cells, [[first], [second]] * 30)[1][1:3]}
        for first, second in ((True, False), (1.0, 0.0))
    ]
    assert labels == [{"TRUE", "FALSE"}, {"1", "0"}]
