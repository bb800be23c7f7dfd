"""Each item's score range, and what depends on it: stray codes, marks, reversal, rescoring and the model."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import xlrasch
from studies.stray_codes import simulate_test
from tests.support.synthetic_data import SEEDS, create_score_frame, to_cell_rows

SCALES = st.sampled_from([(0, 1), (0, 2), (0, 4), (1, 4), (1, 5), (1, 7), (0, 6)])
BLOCKS = st.lists(st.tuples(st.integers(2, 4), SCALES), min_size=1, max_size=3).map(
    lambda blocks: [(count, *scale) for count, scale in blocks]
)


def simulate_frame(subject_count, blocks, seed=0, **options):
    """Each block is (item count, lowest code, highest code)."""
    return create_score_frame(simulate_test(subject_count, blocks, np.random.default_rng(seed), **options))


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def faults(shared):
    return shared / "faults"


def test_mistyped_end_code_is_named_and_either_remedy_works(faults):
    path = faults / "stray_end_code.csv"
    with pytest.raises(xlrasch.RaschError, match=r"Cell D5 .* contains 0.*missing=0.*lowest=0"):
        xlrasch.fit(path)
    assert xlrasch.fit(path, missing=0).subjects.measure.mean() == pytest.approx(0.05, abs=0.05)
    assert xlrasch.score(path, lowest=0).loc["S4", "Q3"] == 0


@pytest.mark.parametrize(
    ("blocks", "code", "remedy"),
    [
        ([(8, 1, 5)], 6, "highest=6"),
        ([(8, 1, 5)], 9, "highest=9"),
        ([(6, 0, 1), (1, 0, 10)], 9, "highest=Q2:9"),
        ([(6, 0, 1), (1, 0, 10)], 2, "highest=Q2:2"),
        ([(5, 1, 5), (3, 0, 1)], 0, "lowest=Q2:0"),
        ([(4, 1, 5), (4, 0, 10)], 9, "highest=Q2:9"),
    ],
)
def test_code_is_judged_on_its_own_scale(blocks, code, remedy):
    frame = simulate_frame(200, blocks)
    frame.loc["S7", "Q2"] = code
    with pytest.raises(xlrasch.RaschError, match=remedy) as caught:
        xlrasch.score(frame)
    assert (caught.value.subjects, caught.value.items) == (["S7"], ["Q2"])
    name, value = remedy.split("=")
    assert_array_equal(xlrasch.score(frame, **{name: value}), frame)


def test_rare_end_category_of_a_skewed_scale_is_accepted():
    frame = simulate_frame(200, [(8, 1, 5)], mean=-3.5, spread=2.5).clip(upper=4)
    frame.iloc[frame.sum(axis=1).argmax(), 0] = 5
    assert_array_equal(xlrasch.score(frame), frame)


def test_class_with_essay_is_fitted(faults):
    result = xlrasch.fit(faults / "class_with_essay.csv")
    assert result.model == "partial_credit"
    assert_array_equal(
        result.subjects.score, pd.read_csv(faults / "class_with_essay.csv", index_col=0).sum(axis=1)
    )


def test_items_are_reversed_on_their_own_range(faults):
    path = faults / "reverse_mixed_ranges.csv"
    expected = pd.read_csv(path, index_col=0)
    expected[["Q6", "Q7", "Q8"]] = 4 - expected[["Q6", "Q7", "Q8"]]
    result = xlrasch.fit(path, reverse="Q6..Q8")
    assert_array_equal(xlrasch.score(path, reverse="Q6,Q7,Q8"), expected)
    assert (result.model, result.table("scoretable").index[-1]) == ("partial_credit", 42)
    new_subjects = pd.read_csv(path, index_col=0)
    for index in range(10):
        measures = xlrasch.measure(new_subjects.iloc[[index]], xlrasch.bank(result), reverse="Q6..Q8")
        assert measures.measure.iloc[0] == pytest.approx(result.subjects.measure.iloc[index], abs=1e-4)


def test_reversal_does_not_guess_an_unused_lowest_code():
    frame = simulate_frame(30, [(5, 1, 5)]).clip(lower=2)
    with pytest.raises(xlrasch.RaschError, match="lowest=1"):
        xlrasch.score(frame, reverse="Q1")
    assert_array_equal(xlrasch.score(frame, reverse="Q1", lowest=1).Q1, 6 - frame.Q1)
    words = frame.replace({2: "b", 3: "c", 4: "d", 5: "e"})
    assert_array_equal(xlrasch.score(words, reverse="Q1", recode="a:1,b:2,c:3,d:4,e:5").Q1, 6 - frame.Q1)


def test_reversal_on_a_bank_asks_if_the_range_is_ambiguous():
    frame = simulate_frame(300, [(4, 1, 5), (1, 1, 4)])
    bank = xlrasch.bank(xlrasch.fit(frame, model="partial_credit"))
    subject = frame[frame.Q5 == 2].iloc[:1]
    raw_subject = subject.assign(Q5=3)
    with pytest.raises(xlrasch.RaschError, match="highest=Q5:"):
        xlrasch.measure(raw_subject, bank, reverse="Q5")
    measures = xlrasch.measure(raw_subject, bank, reverse="Q5", highest="Q5:4")
    assert_allclose(measures.measure, xlrasch.measure(subject, bank).measure)


def test_ranges_that_differ_at_the_lower_end_select_partial_credit(faults):
    result = xlrasch.fit(faults / "yes_no_and_ratings.csv", method="cmle")
    assert (result.model, result.loglik) == ("partial_credit", pytest.approx(-1384.6829, abs=1e-4))


@pytest.mark.parametrize("mark", [5, 2, 2.5])
def test_all_or_nothing_marks_give_the_dichotomous_result(faults, mark):
    scores = pd.read_csv(faults / "marks_0_or_5.csv", index_col=0) / 5
    expected = xlrasch.fit(scores)
    result = xlrasch.fit(scores * mark)
    assert result.model == "dichotomous"
    assert_allclose(result.items.measure, expected.items.measure)
    measures = xlrasch.measure(scores.iloc[:1] * mark, xlrasch.bank(result))
    assert_allclose(measures.measure, expected.subjects.measure.iloc[:1], atol=1e-4)


def test_weighted_items_and_rubric_steps_become_consecutive_scores():
    frame = simulate_frame(80, [(6, 0, 1), (2, 0, 2)])
    marks = frame * [1, 1, 2, 2, 3, 1, 5, 5]
    assert_array_equal(xlrasch.score(marks), frame)
    assert_array_equal(xlrasch.score(marks, scores="as_given", highest=10), marks)


def test_bank_with_a_skipped_category_keeps_its_codes():
    marks = 2 * simulate_frame(80, [(6, 0, 1)])
    result = xlrasch.fit(marks, scores="as_given")
    assert_allclose(xlrasch.measure(marks, xlrasch.bank(result)).measure, result.subjects.measure, atol=1e-4)


@pytest.mark.parametrize("recode", ["Q2:2:1,Q2:3:2,Q2:4:3", "2=1;3=2", "7:1"])
def test_recode_that_matches_no_cell_is_an_error(faults, recode):
    with pytest.raises(xlrasch.RaschError, match="No entry of recode matches a cell"):
        xlrasch.fit(faults / "recode_one_item.csv", recode=recode)


@pytest.mark.parametrize("rescore", ["Q2:0 1 1 2 3", {"Q2": [0, 1, 1, 2, 3]}])
def test_rescored_item_matches_psychotools(faults, rescore):
    result = xlrasch.fit(faults / "recode_one_item.csv", rescore=rescore, method="cmle")
    assert (result.model, result.loglik) == ("partial_credit", pytest.approx(-697.6321, abs=1e-4))


def test_rescore_follows_reversal_and_counts_unused_codes():
    frame = simulate_frame(40, [(4, 1, 5)])
    frame["Q1"] = frame.Q1.clip(upper=4)
    scored = xlrasch.score(frame, reverse="Q1", rescore="Q1..Q2:missing 0 0 1 2")
    new_scores = {1: np.nan, 2: 0, 3: 0, 4: 1, 5: 2}
    assert_array_equal(scored, frame.assign(Q1=(6 - frame.Q1).map(new_scores), Q2=frame.Q2.map(new_scores)))
    assert xlrasch.fit(frame, rescore="Q*:0 1 1 2 3").model == "rating_scale"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rescore": "Q1:0 1 2"}, "3 scores for Q1, whose codes are 1 to 5"),
        ({"rescore": "0 1 1 2 3"}, "Name the items"),
        ({"rescore": "Q1:0 1 1 2 3, Q*:0 0 1 1 2"}, "5 scores for Q1"),
        ({"highest": "Q2:4"}, "item Q2 contains 5, above the highest score, 4"),
        ({"highest": "Q9:4"}, 'no item "Q9"'),
        ({"highest": "4, 5"}, "name the items"),
        ({"highest": "Q2:1", "lowest": 1}, "For Q2, lowest=1 must be less"),
        ({"reverse": "Q1-Q3"}, r"Write a range as Q1\.\.Q3"),
        ({"release": "Q1"}, "without anchors"),
        ({"sheet": "Data"}, "not a workbook"),
        ({"recode": "1..3:0,3..5:1"}, 'code "3" two scores'),
        ({"groups": "Sex"}, 'no column "Sex"'),
        ({"subject": "nobody"}, "no subject"),
    ],
)
def test_invalid_or_ineffective_option_is_an_error(options, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.fit(simulate_frame(60, [(4, 1, 5)]), **options)


def test_declared_ranges_select_the_model():
    frame = simulate_frame(20, [(5, 0, 4)])
    frame["Q5"] = frame.Q5.clip(upper=3)
    assert xlrasch.fit(frame, highest="4, Q5:3").model == "partial_credit"
    assert xlrasch.fit(frame, highest="Q*:4").model == "rating_scale"


def test_patterns_work_in_every_item_list():
    frame = simulate_frame(60, [(6, 0, 1)])
    rows = to_cell_rows(frame)
    scored = xlrasch.call("RASCH_SCORE", rows, "drop_items=Q1..Q2; reverse=Q3; keep=Q*; reverse=Q5..Q6")
    expected = frame.assign(Q3=1 - frame.Q3, Q5=1 - frame.Q5, Q6=1 - frame.Q6).iloc[:, 2:]
    assert scored[1:] == to_cell_rows(expected)[1:]
    assert_array_equal(xlrasch.score(frame, key="Q1..Q3:0, Q4*:1").iloc[:, :3], 1 - frame.iloc[:, :3])
    anchored = xlrasch.fit(frame, anchors=xlrasch.bank(xlrasch.fit(frame)), release="Q2..Q5")
    assert anchored.items.status.tolist() == ["anchored", *["estimated"] * 4, "anchored"]


def test_conflicting_repeats_of_an_option_are_an_error():
    with pytest.raises(xlrasch.RaschError, match="method is given twice"):
        xlrasch.call(
            "RASCH_SUMMARY", to_cell_rows(simulate_frame(30, [(5, 0, 1)])), "method=cmle; Method=prox"
        )


def test_range_functions_read_items_in_rows():
    frame = simulate_frame(30, [(6, 0, 1)])
    transposed = xlrasch.call("RASCH_ITEM", to_cell_rows(frame.T), True, None, None, "items_in=rows")
    assert transposed == xlrasch.call("RASCH_ITEM", to_cell_rows(frame))


def test_one_scale_functions_reject_mixed_ranges(shared):
    rows = read_rows(shared / "reference/data/timss11_pcm.csv")
    for name in ("UCON_ITEM", "PROX_ITEM"):
        with pytest.raises(xlrasch.RaschError, match=r"0 to 1 on .*; 0 to 2 on"):
            xlrasch.call(name, rows)
    partial_credit_rows = xlrasch.call("UCON_ITEM", rows, True, 100, 1e-5, "model=partial_credit")
    assert partial_credit_rows == xlrasch.call("RASCH_ITEM", rows)
    assert xlrasch.call("UCON_ITEM", rows, True, 100, 1e-5, "highest=2") != partial_credit_rows


@pytest.mark.parametrize("item_count", [5, 8])
def test_numbered_heading_row_is_not_a_subject(item_count):
    rows = to_cell_rows(simulate_frame(40, [(item_count, 1, 5)]), has_labels=False)
    with pytest.raises(xlrasch.RaschError, match="head is FALSE"):
        xlrasch.call("RASCH", [list(range(1, item_count + 1)), *rows], False)


def assert_init_changes_no_difficulty(rows, options=None):
    before, after = (
        {label: measure for label, measure, _ in xlrasch.call("RASCH_ITEM", cells, True, 100, 1e-5, options)}
        for cells in (rows, xlrasch.call("RASCH_INIT", rows))
    )
    assert after == pytest.approx({label: before[label] for label in after}, abs=1e-6)
    return after


def test_init_keeps_the_model_and_its_output_is_accepted(faults):
    difficulties = assert_init_changes_no_difficulty(read_rows(faults / "init_changes_model.csv"))
    assert difficulties["Q5"] == pytest.approx(0.88, abs=0.005)
    assert_init_changes_no_difficulty(read_rows(faults / "init_output_rejected.csv"))


@settings(max_examples=150)
@given(st.integers(10, 60), BLOCKS, st.integers(0, 2), SEEDS)
def test_fit_after_init_equals_fit_before(subject_count, blocks, top_score, seed):
    blocks = [*blocks, (1, 0, top_score + 1)]
    rows = to_cell_rows(simulate_frame(subject_count, blocks, seed))
    try:
        xlrasch.call("RASCH_ITEM", rows)
    except xlrasch.RaschError:
        assume(False)
    # A top score that only one remaining subject has looks like a typing error, until highest confirms it.
    assert_init_changes_no_difficulty(rows, "highest=7")


@given(BLOCKS, SEEDS, st.data())
def test_reversing_twice_changes_nothing(blocks, seed, data):
    frame = simulate_frame(300, blocks, seed, spread=0.8)
    labels = data.draw(st.lists(st.sampled_from(list(frame)), min_size=1, unique=True))
    reversed_frame = xlrasch.score(frame, reverse=labels)
    bound_sums = pd.Series([low + high for count, low, high in blocks for _ in range(count)], frame.columns)
    assert_array_equal(reversed_frame[labels], bound_sums[labels] - frame[labels])
    assert_array_equal(xlrasch.score(reversed_frame, reverse=labels), frame)


@given(BLOCKS, SEEDS, st.sampled_from(["auto", "rating_scale"]))
def test_score_table_never_exceeds_the_possible_total(blocks, seed, model):
    try:
        result = xlrasch.fit(simulate_frame(150, blocks, seed), model=model)
    except xlrasch.RaschError:
        assume(False)
    scores = result.table("scoretable").index
    assert sum(count * low for count, low, _ in blocks) <= scores.min()
    assert scores.max() <= sum(count * high for count, _, high in blocks)


@pytest.mark.parametrize("weights", [[2] * 8, [1, 1, 2, 2, 5, 5, 3, 3]])
def test_bank_converts_new_marks_as_its_own_were(weights):
    marks = simulate_frame(200, [(6, 0, 1), (2, 0, 2)]) * weights
    result = xlrasch.fit(marks)
    bank = xlrasch.bank(result)
    for index in range(12):
        measures = xlrasch.measure(marks.iloc[[index]], bank)
        assert measures.measure.iloc[0] == pytest.approx(result.subjects.measure.iloc[index], abs=1e-4)
    assert_allclose(xlrasch.measure(marks / weights, bank).measure, result.subjects.measure, atol=1e-4)


@pytest.mark.parametrize(("mark", "typed_mark"), [(5, 4), (5, 1), (5, 50), (5, 10), (2, 1)])
def test_mistyped_mark_is_the_cell_named(mark, typed_mark):
    marks = mark * simulate_frame(80, [(10, 0, 1)])
    marks.loc["S3", "Q3"] = typed_mark
    with pytest.raises(xlrasch.RaschError) as caught:
        xlrasch.score(marks)
    assert (caught.value.subjects, caught.value.items) == (["S3"], ["Q3"])


@pytest.mark.parametrize(
    ("blocks", "code", "options"),
    [([(5, 1, 5), (5, 1, 7)], 6, {}), ([(20, 0, 1), (1, 0, 10)], 2, {"highest": 10})],
)
def test_code_of_a_longer_scale_is_stray_on_a_shorter_one(blocks, code, options):
    frame = simulate_frame(200, blocks)
    frame.loc["S3", "Q2"] = code
    with pytest.raises(xlrasch.RaschError, match=f"highest=Q2:{code}"):
        xlrasch.score(frame, **options)


def test_slider_that_lacks_the_top_codes_is_reversed_on_the_full_range():
    frame = simulate_frame(150, [(6, 0, 100)])
    frame["Q6"] = (0.7 * frame.Q6).round()
    assert_array_equal(xlrasch.score(frame, reverse="Q6", lowest=0, highest=100).Q6, 100 - frame.Q6)
    with pytest.raises(xlrasch.RaschError, match="ambiguous"):
        xlrasch.score(frame, reverse="Q6")
