"""Invalid input raises RaschError with a cause, a location and a remedy, in text that fits a cell."""

import numpy as np
import pytest

import xlrasch
from tests.support.synthetic_data import simulate_score_frame, to_cell_rows
from xlrasch import call
from xlrasch.core.cells import Range

QUIZ = simulate_score_frame("dichotomous", 30, 6)
RATINGS = simulate_score_frame("rating_scale", 40, 6)
LABELED_INPUT_FUNCTIONS = [
    *("RASCH_SUBJ", "RASCH_ITEM", "RASCH_INIT", "PROX_SUBJ", "PROX_ITEM"),
    *("UCON", "UCONFIT", "UCON_SUBJ", "UCON_ITEM", "UCON_THRESH"),
    *("RASCH_ITEMSTATS", "RASCH_SUBJSTATS", "RASCH_SUMMARY", "RASCH_THRESH", "RASCH_CATEGORIES"),
    "RASCH_SCORETABLE",
]


def get_error_text(name, *arguments):
    """Return the message that a sheet shows beside #VALUE!."""
    with pytest.raises(xlrasch.RaschError) as raised:
        call(name, *arguments)
    assert raised.value.remedy
    assert len(raised.value.format_cell_text()) <= 255
    return raised.value.format_cell_text()


def build_range_with_c7(value, data=QUIZ, head=True):
    """Return `data` as a range that starts at A4, with `value` in cell C7."""
    rows = to_cell_rows(data, head)
    rows[3][2] = value
    return Range(rows, (4, 1))


def build_zero_measures(data):
    return [[label, 0.0] for label in data.index], [[label, 0.0] for label in data.columns]


@pytest.mark.parametrize(
    ("value", "expected_texts"),
    [
        ("absent", ["absent", "missing"]),
        (0.5, ["0.5", "scores=ranked"]),
        ("#N/A", ["#N/A"]),
        ("#DIV/0!", ["#DIV/0!"]),
        (-1, ["-1", "missing"]),
        (9, ["9", "missing"]),
        (2, ["2", "highest"]),
        (1e12, []),
        (float("inf"), []),
        ("x" * 1000, ["xxx"]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_invalid_cell_error_names_address_and_remedy(value, expected_texts):
    text = get_error_text("RASCH_ITEM", build_range_with_c7(value))
    assert all(expected_text in text for expected_text in ["C7", *expected_texts]), text


@pytest.mark.parametrize("value", ["illegible", 0.3, "#N/A"])
def test_every_function_rejects_invalid_cell(value):
    for name in LABELED_INPUT_FUNCTIONS:
        assert "C7" in get_error_text(name, build_range_with_c7(value)), name
    extra_arguments = {
        "RASCH": (),
        "RASCHFIT": (),
        "RASCH_EXP": build_zero_measures(QUIZ),
        "RASCH_FIT": build_zero_measures(QUIZ),
    }
    for name, arguments in (extra_arguments | {"PROXX_SUBJ": ([[2]],), "PROXX_ITEM": ([[2]],)}).items():
        assert "C7" in get_error_text(name, build_range_with_c7(value, head=False), *arguments), name


@pytest.mark.parametrize("code", [9, 99, 999, -9])
def test_missing_code_must_be_declared(code):
    assert "C7" in get_error_text("RASCH_ITEMSTATS", build_range_with_c7(code, RATINGS))
    declared_rows = call("RASCH_ITEMSTATS", build_range_with_c7(code, RATINGS), f"missing={code}")
    assert declared_rows == call("RASCH_ITEMSTATS", build_range_with_c7(None, RATINGS))


def test_empty_text_and_nan_are_missing():
    expected = call("RASCH_ITEM", build_range_with_c7(None))
    assert (
        call("RASCH_ITEM", build_range_with_c7(""))
        == call("RASCH_ITEM", build_range_with_c7(float("nan")))
        == expected
    )
    assert expected != call("RASCH_ITEM", build_range_with_c7(0))


@pytest.mark.parametrize(("value", "option"), [(5, "highest=4"), (0, "lowest=1")])
def test_code_outside_declared_range_raises_error(value, option):
    text = get_error_text("RASCH_ITEMSTATS", build_range_with_c7(value, RATINGS + 1), option)
    assert "C7" in text
    assert option.partition("=")[0] in text


def test_declared_range_allows_negative_codes_and_does_not_select_model():
    centered = xlrasch.fit(RATINGS - 2, lowest=-2)
    assert centered.items.measure.tolist() == pytest.approx(xlrasch.fit(RATINGS).items.measure.tolist())
    assert xlrasch.fit(QUIZ, highest=4).model == "dichotomous"


def test_dichotomous_model_rejects_ratings():
    assert "dichotomous" in get_error_text("RASCH_ITEMSTATS", to_cell_rows(RATINGS), "model=dichotomous")


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [[]],
        [[None]],
        [[None] * 4] * 5,
        [[1]],
        to_cell_rows(QUIZ)[:1],
        to_cell_rows(QUIZ)[:2],
        to_cell_rows(QUIZ[["Q1"]]),
    ],
    ids=["no rows", "no columns", "one blank", "blanks", "one cell", "headings", "one subject", "one item"],
)
def test_insufficient_data_raises_error(rows):
    for name in ["RASCH", "RASCHFIT", *LABELED_INPUT_FUNCTIONS]:
        assert get_error_text(name, rows), name


@pytest.mark.parametrize("data", [QUIZ, RATINGS], ids=["quiz", "ratings"])
def test_incorrect_head_argument_raises_error(data):
    assert "head" in get_error_text("RASCH_ITEM", to_cell_rows(data, has_labels=False))
    assert "head" in get_error_text("RASCH", to_cell_rows(data))


def test_numeric_headings_are_not_read_as_responses():
    numbered = QUIZ.set_axis(range(1, 31)).set_axis(range(1, 7), axis=1)
    assert [row[0] for row in call("RASCH_ITEM", to_cell_rows(numbered))] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", ["RASCH_EXP", "RASCH_FIT"])
def test_fixed_parameters_must_match_responses(name):
    rows, (subjects, items) = to_cell_rows(QUIZ, has_labels=False), build_zero_measures(QUIZ)
    assert all(
        expected_text in get_error_text(name, rows, subjects[1:], items)
        for expected_text in ("R2", "29", "30")
    )
    assert all(
        expected_text in get_error_text(name, rows, subjects, items[1:]) for expected_text in ("R3", "5", "6")
    )
    assert "R2" in get_error_text(name, rows, [row[1:] for row in subjects], items)
    assert "hard" in get_error_text(name, rows, subjects, [["Q1", "hard"], *items[1:]])
    assert "#N/A" in get_error_text(name, rows, [["S1", "#N/A"], *subjects[1:]], items)


@pytest.mark.parametrize("name", ["RASCH_EXP", "RASCH_FIT"])
def test_ratings_require_thresholds_for_every_code(name):
    arguments = (to_cell_rows(RATINGS, has_labels=False), *build_zero_measures(RATINGS))
    assert "R4" in get_error_text(name, *arguments)
    assert "3" in get_error_text(name, *arguments, [[0, 0], [1, -1], [2, 1]])


@pytest.mark.parametrize("name", ["RASCH", "RASCHFIT", "UCON", "UCONFIT"])
def test_matrices_show_last_iterate_without_convergence(name):
    rows = call(name, to_cell_rows(RATINGS), True, 1)
    assert rows[-2][-2:] == ["not converged", 1]
    assert rows[-1][-1] > 0.001
    assert np.isfinite(rows[-2][1:-2]).all()


def test_other_functions_raise_error_without_convergence():
    for name in ("RASCH_SUBJ", "RASCH_ITEM", "UCON_SUBJ", "UCON_ITEM", "UCON_THRESH"):
        assert "iter" in get_error_text(name, to_cell_rows(RATINGS), True, 1), name
    for name in (
        "RASCH_ITEMSTATS",
        "RASCH_SUBJSTATS",
        "RASCH_THRESH",
        "RASCH_CATEGORIES",
        "RASCH_SCORETABLE",
    ):
        assert "iter" in get_error_text(name, to_cell_rows(RATINGS), "iterations=1"), name
    with pytest.raises(xlrasch.RaschError, match="iter"):
        xlrasch.fit(RATINGS, iterations=1)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (("maybe",), "head"),
        ((True, 0), "iter"),
        ((True, 2.5), "iter"),
        ((True, "#REF!"), "iter"),
        ((True, 100, -1), "prec"),
        ((True, 100, 0.001, "modle=rating_scale"), "Did you mean model?"),
        ((True, 100, 0.001, "model=ratingscale"), "Did you mean rating_scale?"),
        ((True, 100, 0.001, "partial_credit"), "name=value"),
    ],
)
def test_invalid_argument_is_named_in_error(arguments, expected_text):
    assert expected_text in get_error_text("RASCH_ITEM", to_cell_rows(QUIZ), *arguments)


def test_invalid_call_raises_error():
    assert "RASCH_ITEM" in get_error_text("RASCH_ITEN", to_cell_rows(QUIZ))
    assert "R1" in get_error_text("RASCH_ITEM")
    assert "PROX_ITEM" in get_error_text("PROX_ITEM", to_cell_rows(QUIZ), True, 1, 2, 3)


def test_python_api_raises_same_errors(tmp_path):
    invalid_data = QUIZ.astype(object)
    invalid_data.loc["S4", "Q2"] = "absent"
    with pytest.raises(xlrasch.RaschError, match="absent") as raised:
        xlrasch.fit(invalid_data)
    assert (raised.value.subjects, raised.value.items) == (["S4"], ["Q2"])
    for data in (np.zeros(5), np.zeros((2, 2, 2)), np.empty((0, 4)), tmp_path / "nowhere.csv"):
        with pytest.raises(xlrasch.RaschError):
            xlrasch.fit(data)
    with pytest.raises(xlrasch.RaschError, match="Did you mean precision"):
        xlrasch.fit(QUIZ, precison=0.01)


@pytest.mark.parametrize(
    ("corrupt_data", "expected_text"),
    [
        (lambda data: data.assign(id=range(len(data))), "like an ID"),
        (lambda data: data.assign(total=data.sum(axis=1)), "sum of the other items"),
        (lambda data: data.T.assign(total=data.sum()).T, "sum of the others"),
        (lambda data: data.assign(name="x"), "holds no scores"),
    ],
)
def test_ids_and_totals_are_rejected_as_scores(corrupt_data, expected_text):
    with pytest.raises(xlrasch.RaschError, match=expected_text):
        xlrasch.fit(corrupt_data(simulate_score_frame("dichotomous", 30, 6)))


def test_fixed_parameters_are_accepted_after_screening_removes_categories():
    scores = [[None, 5, 5], [None, 3, 3], [None, 1, 3], [4, 3, 2], [4, 2, 3]]
    labeled_rows = [[None, "a", "b", "c"], *([f"s{number}", *row] for number, row in enumerate(scores))]
    parameters = [xlrasch.call(name, labeled_rows) for name in ("UCON_SUBJ", "UCON_ITEM", "UCON_THRESH")]
    assert xlrasch.call("RASCH_EXP", scores, *parameters)[3][2] == pytest.approx(
        xlrasch.call("UCON", labeled_rows)[3][2]
    )
