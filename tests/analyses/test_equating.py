"""Equating to a bank, against simulated shifts and the results of an unanchored fit."""

import numpy as np
import pytest

import xlrasch
from tests.support import synthetic_data

parametrize_method = pytest.mark.parametrize("method", ["ucon", "cmle"])
DATA = synthetic_data.simulate_score_frame(subject_count=1500, item_count=10, seed=1)


def build_shifted_bank(result, constant, **drift):
    """Return the bank of `result`, shifted by `constant`, with `drift` subtracted from the named items."""
    bank = result.table("bank")
    bank["measure"] += [constant - drift.get(item, 0) for item in bank.index]
    return bank


def get_drift_findings(result):
    return xlrasch.findings(result).query("kind == 'drift'")


@parametrize_method
@pytest.mark.parametrize("model", synthetic_data.MODELS)
def test_simulated_shift_and_drift_are_recovered(method, model):
    data = synthetic_data.simulate_score_frame(model, 1200, 8, missing_rate=0.1, seed=2)
    bank = build_shifted_bank(xlrasch.fit(data, method=method, model=model), 0.7, Q3=0.9)
    table = xlrasch.equate(xlrasch.fit(data, method=method, anchors=bank))
    assert table.link.tolist() == pytest.approx([0.7] * 8, abs=1e-3)
    assert table.displacement.tolist() == pytest.approx([0, 0, 0.9, 0, 0, 0, 0, 0], abs=1e-3)
    assert list(table.index[table.status != "stable"]) == ["Q3"]


def test_common_drift_of_large_minority_is_detected():
    drift = dict.fromkeys(["Q1", "Q2", "Q3", "Q4"], -0.6)
    table = xlrasch.equate(xlrasch.fit(DATA, anchors=build_shifted_bank(xlrasch.fit(DATA), 0, **drift)))
    assert list(table.index[table.status == "drifted"]) == list(drift)


def test_drift_finding_names_release_option():
    bank = build_shifted_bank(xlrasch.fit(DATA), 0, Q5=-1)
    (finding,) = get_drift_findings(xlrasch.fit(DATA, anchors=bank, release="none")).itertuples()
    assert finding.where == "Q5" and "1.00 logits easier" in finding.finding
    assert "release=Q5" in finding.next_step
    released = xlrasch.fit(DATA, anchors=bank, release="Q5")
    assert get_drift_findings(released).empty
    assert xlrasch.equate(released).status["Q5"] == "released"


def test_two_inconsistent_anchors_are_not_flagged_individually():
    result = xlrasch.fit(DATA, anchors=build_shifted_bank(xlrasch.fit(DATA), 0, Q1=2).iloc[:2])
    (finding,) = get_drift_findings(result).finding
    assert "no majority" in finding


def test_link_se_of_single_exact_anchor_equals_item_se():
    unanchored_items = xlrasch.fit(DATA, method="cmle").items
    row = xlrasch.equate(xlrasch.fit(DATA, method="cmle", anchors={"Q2": 1.0})).loc["Q2"]
    assert (row.link, row.link_se) == pytest.approx(
        (1 - unanchored_items.measure["Q2"], unanchored_items.se["Q2"]), abs=1e-4
    )
    assert np.isnan(row.se)


def test_anchor_with_perfect_score_is_not_comparable():
    table = xlrasch.equate(xlrasch.fit(DATA.assign(Q1=1), anchors=build_shifted_bank(xlrasch.fit(DATA), 0)))
    assert (table.status["Q1"], table.weight["Q1"]) == ("not comparable", 0)
    assert set(table.status[1:]) == {"stable"}


def test_unused_highest_category_causes_no_displacement():
    data = synthetic_data.simulate_score_frame("partial_credit", 3000, 7, seed=3)
    bank = xlrasch.fit(data, method="cmle").table("bank")
    new_data = data.assign(Q1=data.Q1.where(data.Q1 < 3))
    table = xlrasch.equate(xlrasch.fit(new_data, method="cmle", anchors=bank))
    assert abs(table.displacement["Q1"]) < 0.1


def test_origin_and_unit_rescale_table():
    bank = build_shifted_bank(xlrasch.fit(DATA), 0.4, Q2=1)
    logits, scaled = (
        xlrasch.equate(xlrasch.fit(DATA, anchors=bank, **scale)) for scale in ({}, {"origin": 50, "unit": 10})
    )
    location_columns = ["bank", "free", "linked"]
    distance_columns = ["displacement", "se", "link", "link_se", "link_lower"]
    assert np.allclose(scaled[location_columns], 50 + 10 * logits[location_columns])
    assert np.allclose(scaled[distance_columns], 10 * logits[distance_columns])


def test_formula_defaults_to_bank_method():
    bank = build_shifted_bank(xlrasch.fit(DATA, method="cmle"), 0.3).reset_index()
    arguments = synthetic_data.to_cell_rows(DATA), [list(bank.columns), *bank.to_numpy().tolist()]
    table = synthetic_data.to_table_frame(xlrasch.call("RASCH_EQUATE", *arguments))
    assert table.displacement.abs().max() < 1e-4
    with pytest.raises(xlrasch.RaschError, match="method=cmle"):
        xlrasch.call("RASCH_EQUATE", *arguments, "method=ucon")


def test_equating_without_anchors_raises_error():
    with pytest.raises(xlrasch.RaschError, match="anchors"):
        xlrasch.equate(xlrasch.fit(DATA))
