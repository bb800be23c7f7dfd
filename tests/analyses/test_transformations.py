"""Testlets, splits and rescoring, against the same data transformed with pandas."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import xlrasch
from tests.support.synthetic_data import SEEDS, simulate_score_frame, to_table_frame

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference_results"
OPTIONS = {"reverse": "Q3", "rescore": "Q2:1 2 2 3", "testlets": "Q5+Q6+Q8", "split": "Q4:Sex"}


def simulate_questionnaire(seed=0, subject_count=300, missing_rate=0.03):
    scores = simulate_score_frame("rating_scale", subject_count, 8, missing_rate=missing_rate, seed=seed) + 1
    return scores.assign(Q3=5 - scores.Q3, Sex=np.where(np.arange(subject_count) % 3, "F", "M"))


def transform_with_pandas(data):
    columns = {
        "Q1": data.Q1,
        "Q2": data.Q2.map({1: 1, 2: 2, 3: 2, 4: 3}),
        "Q3": 5 - data.Q3,
        "Q4 (F)": data.Q4.where(data.Sex == "F"),
        "Q4 (M)": data.Q4.where(data.Sex == "M"),
        "Q5+Q6+Q8": data.Q5 + data.Q6 + data.Q8,
        "Q7": data.Q7,
    }
    return pd.DataFrame(columns)


def to_rows(frame):
    frame = frame.reset_index(names="ID")
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


@settings(max_examples=10)
@given(SEEDS, st.sampled_from(["ucon", "cmle", "mml"]))
def test_fit_equals_that_of_transformed_data(seed, method):
    data = simulate_questionnaire(seed)
    result = xlrasch.fit(data, method=method, **OPTIONS)
    expected = xlrasch.fit(
        transform_with_pandas(data), method=method, model="partial_credit", lowest=1, highest=12
    )
    pd.testing.assert_frame_equal(
        xlrasch.score(data, **OPTIONS), transform_with_pandas(data), check_names=False
    )
    # The testlet's range is 3 to 12, but lowest=1 makes that of the precomputed sum 1 to 12.
    expected_items = expected.items.copy()
    expected_items.loc["Q5+Q6+Q8", "percent_correct"] = 100 * ((data.Q5 + data.Q6 + data.Q8).mean() - 3) / 9
    pd.testing.assert_frame_equal(result.items, expected_items, atol=1e-6)
    assert_allclose(result.subjects.measure, expected.subjects.measure, atol=1e-6)


@pytest.mark.parametrize("option", ["rescore=Q2:0 1 1 2", "testlets=Q1+Q2, Q4+Q5", "split=Q3:Group"])
def test_conditional_likelihood_matches_psychotools(option):
    expected = json.loads((REFERENCE_DIRECTORY / "transformations.json").read_text())
    data = pd.read_csv(REFERENCE_DIRECTORY / "transformations.csv")
    name, value = option.split("=")
    options = {name: value} | ({"rescore": "Q*:0 0 1 1"} if name == "split" else {})
    result = xlrasch.fit(data, method="cmle", items="Q*", **options)
    assert result.loglik == pytest.approx(expected[name], abs=1e-5)


@pytest.mark.parametrize("method", ["ucon", "cmle"])
def test_bank_scores_raw_responses(method, tmp_path):
    data = simulate_questionnaire(missing_rate=0)
    result = xlrasch.fit(data, method=method, **OPTIONS)
    xlrasch.report(result, tmp_path / "report.xlsx")
    for bank in (xlrasch.bank(result), tmp_path / "report.xlsx"):
        for subjects, options in ((slice(None), {}), (slice(1), {}), (slice(1, 4), OPTIONS)):
            measures = xlrasch.measure(data[subjects], bank, **options).measure
            assert_allclose(measures, result.subjects.measure[subjects], atol=1e-4)
    assert_allclose(xlrasch.fit(data, anchors=bank).subjects.measure, result.subjects.measure, atol=1e-4)
    rows = xlrasch.call("RASCH_MEASURE", to_rows(data[:2]), to_rows(xlrasch.bank(result)))
    assert_allclose(to_table_frame(rows).measure, result.subjects.measure[:2], atol=1e-4)


def test_bank_leaves_out_an_incomplete_testlet_and_rejects_a_stray_code():
    data = simulate_questionnaire(missing_rate=0)
    bank = xlrasch.bank(xlrasch.fit(data, **OPTIONS))
    table = xlrasch.measure(data.drop(columns=["Q2", "Q8"]), bank)
    assert "Q5, Q6" in table.note.iloc[0] and set(table["count"]) == {4}
    with pytest.raises(xlrasch.RaschError, match="9"):
        xlrasch.measure(data[:1].assign(Q6=9), bank)


def test_split_item_gives_each_group_its_score_table():
    data = simulate_questionnaire(missing_rate=0.2)
    result = xlrasch.fit(data, reverse="Q3", split="Q4:Sex")
    table = result.table("scoretable")
    assert list(table.form.unique()) == ["Sex F", "Sex M"]
    for sex in "FM":
        subjects = result.subjects[(data.Sex == sex) & data.notna().all(axis=1)]
        assert_allclose(
            table[table.form == f"Sex {sex}"].measure[subjects.score], subjects.measure, atol=1e-4
        )
    assert (table.measure_0_100.min(), table.measure_0_100.max()) == (0, 100)
    summaries = (
        each.table("summary").value for each in (result, xlrasch.fit(data, reverse="Q3", groups="Sex"))
    )
    assert len({(summary["blanks"], summary["alpha"]) for summary in summaries}) == 1


def test_mantel_test_after_a_split_equals_that_without_the_item():
    data = simulate_questionnaire(missing_rate=0)
    split, dropped = (
        xlrasch.fit(data, reverse="Q3", groups="Sex", **options).table("dif")
        for options in ({"split": "Q4:Sex"}, {"drop_items": "Q4"})
    )
    assert_allclose(split.mantel_chisq[dropped.index], dropped.mantel_chisq)
    assert split.note["Q4 (F)"] == "It is split by Sex."


def test_split_may_name_a_series_in_another_order():
    data = simulate_questionnaire()
    result = xlrasch.fit(data.drop(columns="Sex"), groups=data.Sex[::-1], **OPTIONS)
    assert result.loglik == pytest.approx(xlrasch.fit(data, **OPTIONS).loglik)


def test_later_entries_build_on_earlier_ones():
    data = simulate_questionnaire().assign(Age=np.arange(300) // 150)
    options = {
        "testlets": "Q5+Q6, Q5..Q7",
        "rescore": "Q1:1 2 2 3, Q1:0 0 1",
        "split": "Q6:Sex, Q5+Q6+Q7:Age",
    }
    scores = xlrasch.score(data, **options)
    assert scores.columns[4:8].tolist() == [f"Q5+Q6+Q7 ({sex}, {age})" for sex in "FM" for age in (0, 1)]
    assert_allclose(scores.Q1, data.Q1 // 4)


def test_testlet_has_its_own_thresholds_beside_a_rating_scale():
    data = simulate_questionnaire().drop(columns="Sex")
    for options in ({"model": "rating_scale"}, {"threshold_groups": "Q1..Q8"}):
        thresholds = xlrasch.fit(data, reverse="Q3", testlets="Q5+Q6", **options).thresholds
        assert len(thresholds.drop("Q5+Q6").round(9).drop_duplicates()) == 1
        assert thresholds.loc["Q5+Q6"].notna().sum() == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"testlets": "Q1, Q2"}, "Join the items"),
        ({"testlets": "Q1+Q2, Q2+Q4"}, "Q2 in more than one"),
        ({"split": "Q4"}, "split=Q4:Sex"),
        ({"split": "Q4:Gender"}, "Gender"),
        ({"subscales": "Q1..Q4"}, "Name each scale"),
    ],
)
def test_invalid_transformation_names_its_remedy(options, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.fit(simulate_questionnaire(), groups="Sex", **options)


def test_unobserved_sums_of_a_testlet_are_scored_and_listed():
    scores = simulate_score_frame("rating_scale", 60, 10).set_axis([f"Q{n}" for n in range(10)], axis=1)
    scores = scores[scores.iloc[:, :6].sum(axis=1).between(4, 13)]
    result = xlrasch.fit(scores, testlets="Q0..Q5")
    table = result.table("scoretable")
    assert table.index.tolist() == list(range(31))
    assert table.measure.is_monotonic_increasing
    new = pd.DataFrame([[3] * 6 + [0] * 4, [3] * 10], columns=scores.columns)
    measures = xlrasch.measure(new, xlrasch.bank(result))
    assert measures.score.tolist() == [18, 30]
    assert_allclose(measures.measure, table.measure[[18, 30]])
    assert xlrasch.fit(pd.concat([scores, new]), anchors=xlrasch.bank(result)).subjects.measure.notna().all()


def test_testlet_has_its_own_thresholds_beside_rating_scale_anchors():
    scores = simulate_score_frame("rating_scale", 300, 8).set_axis([f"Q{n}" for n in range(8)], axis=1)
    bank = xlrasch.bank(xlrasch.fit(scores + 1))
    result = xlrasch.fit(scores + 1, anchors=bank, testlets="Q0+Q1", release="none")
    assert_allclose(result.items.measure.iloc[1:], bank.measure.iloc[2:])


@pytest.mark.parametrize(
    "labels",
    [
        ("15/01/2024", "03/02/2024"),
        ("1/15/2024", "2/3/2024"),
        ("Baseline", "Week 12"),
        ("6 weeks", "3 months"),
        ("x", "a"),
    ],
)
def test_occasions_are_ordered_although_the_first_row_is_a_later_one(labels):
    scores = simulate_score_frame("rating_scale", 81, 8).set_axis([99, *np.arange(80) // 2])
    scores.insert(0, "Time", [labels[1], *labels * 40])
    change = xlrasch.fit(scores, occasion="Time").table("change")
    assert set(change.last_occasion.dropna()) == {labels[1]}
