"""Sheets typed in any language, built from a known score matrix."""

import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import xlrasch
from studies.stray_codes import simulate_items
from xlrasch import RaschError

MAX_MARKS = [1, 2, 3, 2, 4, 1, 3, 2]
TOPICS = ["Murtoluvut", "Kulmat", "Ala", "Tilavuus", "Suhde", "Kaaviot", "Joukot", "Vektorit"]
NUMBERED = [f"T{number}" for number in range(1, 9)]
_rng = np.random.default_rng(16)
_abilities = _rng.normal(0, 1.3, 60)
MARKS = np.hstack([simulate_items(_rng, _abilities, 1, mark) for mark in MAX_MARKS]).astype(int)
RATINGS = simulate_items(_rng, _abilities, 8, 4).astype(int) + 1
NAMES = [f"Oppilas {index}" for index in range(60)]
FLAGS = _rng.integers(0, 2, 60)
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def build_rows(headings=NUMBERED, cells=MARKS, before=None, after=None, names=NAMES):
    columns = {"Nimi": names, **(before or {}), **dict(zip(headings, np.array(cells).T)), **(after or {})}
    return [list(columns), *map(list, zip(*columns.values()))]


@pytest.fixture
def score_rows(tmp_path):
    def score(rows, **options):
        pd.DataFrame(rows, dtype=object).to_csv(tmp_path / "data.csv", header=False, index=False)
        return xlrasch.score(tmp_path / "data.csv", **options)

    return score


@pytest.mark.parametrize("headings", [NUMBERED, TOPICS])
def test_derived_and_background_columns_are_excluded(score_rows, headings):
    totals = MARKS.sum(1)
    after = {"Yhteensä": totals, "Osuus": (totals / 0.18).round(1), "Arvosana": totals // 4}
    scores = score_rows(build_rows(headings, before={"Tuki": FLAGS}, after=after))
    assert list(scores.columns) == headings
    np.testing.assert_array_equal(scores, MARKS)


@pytest.mark.parametrize("position", [0, 1], ids=["above the headings", "below the headings"])
def test_maximum_marks_and_summary_rows_are_no_subjects(score_rows, position):
    rows = build_rows()
    rows.insert(position, ["Enintään", *MAX_MARKS])
    rows += [["Keskiarvo", *MARKS.mean(0).round(2)], ["Summa", *MARKS.sum(0)], ["Pienin", *MARKS.min(0)]]
    np.testing.assert_array_equal(score_rows(rows), MARKS)


def test_mark_above_the_maximum_row_names_its_cell(score_rows):
    rows = build_rows()
    rows.insert(1, ["Enintään", *MAX_MARKS])
    rows[5][2] = 3
    with pytest.raises(RaschError, match="C6"):
        score_rows(rows)


def test_numbers_under_a_merged_heading_are_headings(score_rows):
    rows = [["Nimi", "Tehtävä", *[None] * 7], [None, *range(1, 9)], *build_rows()[1:]]
    np.testing.assert_array_equal(score_rows(rows), MARKS)


def test_one_question_names_all_doubtful_columns_and_each_answer_works(score_rows):
    rows = build_rows(before={"Tuki": FLAGS, "Kieli": FLAGS[::-1]})
    with pytest.raises(RaschError, match=r"keep=Tuki,Kieli .* drop_items=Tuki,Kieli"):
        score_rows(rows)
    assert list(score_rows(rows, drop_items="Tuki,Kieli").columns) == NUMBERED
    assert list(score_rows(rows, keep="Tuki,Kieli").columns) == ["Tuki", "Kieli", *NUMBERED]
    assert list(score_rows(rows, items="T2..T5").columns) == NUMBERED[1:5]


def test_scale_words_are_scored_and_a_numeric_column_beside_them_is_excluded(score_rows):
    rows = build_rows(TOPICS, np.array(AGREEMENT)[RATINGS - 1], before={"Vuodet": RATINGS[::-1, 0]})
    np.testing.assert_array_equal(score_rows(rows), RATINGS)


def test_half_marks_ticks_and_absence_need_no_option(score_rows):
    np.testing.assert_array_equal(score_rows(build_rows(cells=MARKS / 2)), MARKS)
    rows = build_rows(cells=np.where(MARKS > 0, "\N{CHECK MARK}", "\N{BALLOT X}"))
    rows[9][1:] = ["poissa"] * 8
    expected = (MARKS > 0).astype(float)
    expected[8] = np.nan
    np.testing.assert_array_equal(score_rows(rows), expected)


def test_namesakes_stay_apart(score_rows):
    np.testing.assert_array_equal(score_rows(build_rows(names=[*NAMES[:-1], NAMES[0]])), MARKS)


def test_repeated_subjects_need_the_option_attempt(score_rows):
    rows = build_rows(names=NAMES[:30] * 2)
    with pytest.raises(RaschError, match="attempt=first"):
        score_rows(rows)
    first, last = MARKS[:30], MARKS[30:]
    best = np.where((first.sum(1) >= last.sum(1))[:, None], first, last)
    for attempt, expected in {"first": first, "last": last, "best": best}.items():
        np.testing.assert_array_equal(score_rows(rows, attempt=attempt).loc[NAMES[:30]], expected)
    assert len(score_rows(rows, attempt="all")) == 60


def test_long_format_equals_wide_format_in_a_file_a_dataframe_and_a_formula(score_rows):
    wide = pd.DataFrame(MARKS, pd.Index(NAMES, name="kuka"), NUMBERED)
    long = wide.reset_index().melt("kuka", var_name="mikä", value_name="tulos")
    rows = [list(long.columns), *long.to_numpy().tolist()]
    np.testing.assert_array_equal(score_rows(rows), MARKS)
    options = {"labels": "kuka", "item_column": "mikä", "score_column": "tulos"}
    np.testing.assert_array_equal(xlrasch.score(long, **options), MARKS)
    cells = xlrasch.call("RASCH_SCORE", rows, "labels=kuka; item_column=mikä; score_column=tulos")
    np.testing.assert_array_equal([row[1:] for row in cells[1:]], MARKS)


@pytest.mark.parametrize("seed", range(6))
def test_mutated_sheets_yield_scores_or_rasch_error(score_rows, seed):
    rng = random.Random(seed)
    values = [
        None,
        "",
        "x",
        "absent",
        "Agree",
        "Total",
        "Max",
        "KEY",
        0,
        -1,
        0.5,
        99,
        1e30,
        1e308,
        "/4",
        "3a",
    ]
    for _ in range(25):
        rows = build_rows(rng.choice([NUMBERED, TOPICS]), after={"Summa": MARKS.sum(1)})[: rng.randint(2, 40)]
        for _ in range(rng.randint(1, 4)):
            row_index, column_index, value = rng.randrange(len(rows)), rng.randrange(10), rng.choice(values)
            for row in rng.choice([rows, rows[1:], [rows[row_index]]]):
                row[column_index] = value
            if rng.random() < 0.3:
                rows.insert(rng.choice([0, 1, len(rows)]), rng.choices(values, k=10))
        with suppress(RaschError):
            assert 0 < len(score_rows(rows)) <= len(rows)


def test_means_below_each_block_of_rows_are_no_subjects(score_rows):
    rows = build_rows()
    for stop in (60, 40, 20):
        rows[stop + 1 : stop + 1] = [["Keskiarvo", *MARKS[stop - 20 : stop].mean(0).round(2)], [None] * 9]
    np.testing.assert_array_equal(score_rows(rows), MARKS)


def test_last_subject_with_full_marks_and_an_odd_name_is_kept(score_rows):
    np.testing.assert_array_equal(score_rows([*build_rows(), ["Aino", *MAX_MARKS]]), [*MARKS, MAX_MARKS])


def test_numbered_scale_labels_are_scored_by_their_numbers(score_rows):
    labels = np.array(["1 - Ei koskaan", "2", "3", "4", "5 - Aina"])
    np.testing.assert_array_equal(score_rows(build_rows(TOPICS, labels[RATINGS - 1])), RATINGS)


def test_advice_for_a_single_mark_gives_right_and_wrong(score_rows):
    rows = build_rows(cells=np.where(MARKS > 0, "x", ""))
    with pytest.raises(RaschError, match="recode=x:1; unanswered=wrong"):
        score_rows(rows)
    answered_mask = MARKS.any(1)
    scores = score_rows(rows, recode="x:1", unanswered="wrong")
    np.testing.assert_array_equal(scores[answered_mask], MARKS[answered_mask] > 0)


def test_spelling_word_that_is_also_an_attribute_stays_an_item(score_rows):
    words = ["because", "friend", "said", "people", "school", "would", "their", "water"]
    correct = (MARKS > 0).astype(int)
    scores = score_rows(build_rows(words, correct, after={"Oikein": correct.sum(1)}))
    np.testing.assert_array_equal(scores, correct)
