"""The RASCH and UCON functions: layout, captions, and agreement with the Real Statistics formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xlrasch
from tests.support import reference_implementation
from tests.support.reference_implementation import remove_extreme_scores
from tests.support.synthetic_data import (
    create_score_frame,
    simulate_score_frame,
    to_cell_rows,
    to_float_array,
)
from xlrasch import call

QUIZ = remove_extreme_scores(simulate_score_frame("dichotomous", 24, 7), "dichotomous")
RATINGS = remove_extreme_scores(simulate_score_frame("rating_scale", 40, 5, missing_rate=0.1), "rating_scale")
MARKS = remove_extreme_scores(
    simulate_score_frame("partial_credit", 150, 6, missing_rate=0.05), "partial_credit"
)
EXPECTATION_CAPTIONS = (["ability", "s.e."], ["difficulty", "s.e."])
FIT_CAPTIONS = (["outfit", "infit"], ["outfit", "infit"])


def split_matrix(rows):
    """Return a matrix's body, its last two columns (transposed) and its last two rows."""
    return (
        to_float_array([row[1:-2] for row in rows[1:-2]]),
        to_float_array([row[-2:] for row in rows[1:-2]]).T,
        to_float_array([row[1:-2] for row in rows[-2:]]),
    )


def get_corner_cells(rows):
    return [row[-2:] for row in rows[-2:]]


def assert_matrix_layout(rows, subjects, items, captions):
    assert {len(row) for row in rows} == {len(items) + 3}
    assert rows[0][1:] == [*items, *captions[0]]
    assert [row[0] for row in rows[1:]] == [*subjects, *captions[1]]


def assert_same_numbers(rows, other_rows, tolerance=1e-9):
    for part, other in zip(split_matrix(rows), split_matrix(other_rows)):
        assert_allclose(part, other, atol=tolerance)


def label_values(labels, values):
    return [[label, float(value)] for label, value in zip(labels, values)]


@pytest.mark.parametrize(
    ("name", "data", "captions"),
    [
        ("RASCH", QUIZ, EXPECTATION_CAPTIONS),
        ("RASCHFIT", QUIZ, FIT_CAPTIONS),
        ("UCON", RATINGS, EXPECTATION_CAPTIONS),
        ("UCONFIT", RATINGS, FIT_CAPTIONS),
    ],
)
def test_matrix_layout(name, data, captions):
    rows = call(name, to_cell_rows(data), True)
    assert_matrix_layout(rows, data.index, data.columns, captions)
    (first_caption, iterations), (second_caption, residual) = get_corner_cells(rows)
    assert (first_caption, second_caption) == ("iterations", "residual")
    assert 1 <= iterations <= 11
    assert 0 <= residual < (0.00001 if name.startswith("RASCH") else 0.001)

    unlabeled_rows = call(name, to_cell_rows(data, has_labels=False), False)
    assert_matrix_layout(unlabeled_rows, range(1, len(data) + 1), range(1, data.shape[1] + 1), captions)
    assert_same_numbers(unlabeled_rows, rows)


@pytest.mark.parametrize(
    ("name", "head"),
    [("RASCH", False), ("RASCHFIT", False), ("RASCH_SUBJ", True), ("RASCH_ITEM", True)]
    + [(f"UCON{suffix}", True) for suffix in ("", "FIT", "_SUBJ", "_ITEM", "_THRESH")],
)
def test_omitted_arguments_use_defaults(name, head):
    rows = to_cell_rows(QUIZ, head)
    explicit_result = call(name, rows, head, 100, 0.001 if name.startswith("UCON") else 0.00001, "")
    assert call(name, rows) == call(name, rows, None, None, None, None) == explicit_result


@pytest.mark.parametrize(
    ("family", "data", "model"),
    [
        ("RASCH", QUIZ, "dichotomous"),
        ("RASCH", RATINGS, "rating_scale"),
        ("RASCH", MARKS, "partial_credit"),
        ("UCON", RATINGS, "rating_scale"),
        ("UCON", MARKS, "rating_scale"),
    ],
)
def test_functions_of_a_family_report_same_fit(family, data, model):
    result = xlrasch.fit(data, model=model, precision=0)
    arguments = (to_cell_rows(data), True, 100, 0, "highest=3" if data is MARKS else None)
    expected, subject_margin, item_margin = split_matrix(call(family, *arguments))
    squared_residuals, subject_fit, item_fit = split_matrix(call(f"{family}FIT", *arguments))
    for suffix, table, margin, fit in [
        ("SUBJ", result.subjects, subject_margin, subject_fit),
        ("ITEM", result.items, item_margin, item_fit),
    ]:
        rows = call(f"{family}_{suffix}", *arguments)
        assert [row[0] for row in rows] == list(table.index)
        assert_allclose(to_float_array([row[1:] for row in rows]), table[["measure", "se"]], atol=1e-9)
        assert_allclose(margin.T, table[["measure", "se"]], atol=1e-9)
        assert_allclose(fit.T, table[["outfit", "infit"]], atol=1e-9)

    # A blank response has an expected value and an empty fit cell.
    mean, variance, *_ = reference_implementation.compute_moments(
        result.subjects.measure, reference_implementation.get_step_difficulties(result)
    )
    assert_allclose(expected, mean, atol=1e-9)
    assert_allclose(squared_residuals, (data - mean) ** 2 / variance, atol=1e-8)


def test_fixed_parameters_match_real_statistics_formulas():
    """The values are not estimates, so any estimating or centring would show."""
    scores = QUIZ.to_numpy()
    abilities, difficulties = np.linspace(-1.3, 2.2, len(QUIZ)), np.linspace(1.9, -0.4, QUIZ.shape[1])
    arguments = (
        to_cell_rows(QUIZ, has_labels=False),
        label_values(QUIZ.index, abilities),
        label_values(QUIZ.columns, difficulties),
    )
    odds = np.exp(abilities[:, None] - difficulties)
    probabilities = odds / (1 + odds)
    variance = probabilities * (1 - probabilities)
    squared_residuals = (scores - probabilities) ** 2

    rows = call("RASCH_EXP", *arguments)
    assert_matrix_layout(rows, QUIZ.index, QUIZ.columns, EXPECTATION_CAPTIONS)
    assert get_corner_cells(rows) == [[None, None], [None, None]]
    body, subject_margin, item_margin = split_matrix(rows)
    assert_allclose(body, probabilities)
    assert_allclose(subject_margin, [abilities, 1 / np.sqrt(variance.sum(axis=1))])
    assert_allclose(item_margin, [difficulties, 1 / np.sqrt(variance.sum(axis=0))])

    rows = call("RASCH_FIT", *arguments)
    assert_matrix_layout(rows, QUIZ.index, QUIZ.columns, FIT_CAPTIONS)
    assert get_corner_cells(rows) == [[None, None], [None, None]]
    body, subject_margin, item_margin = split_matrix(rows)
    assert_allclose(body, squared_residuals / variance)
    for margin, axis in ((subject_margin, 1), (item_margin, 0)):
        assert_allclose(
            margin,
            [(squared_residuals / variance).mean(axis), squared_residuals.sum(axis) / variance.sum(axis)],
        )


def test_fixed_parameter_statistics_use_only_observed_cells():
    arguments = ([[1, None], [0, 1]], [["Ann", 0], ["Ben", 0]], [["Q1", 0], ["Q2", 0]])
    assert call("RASCH_EXP", *arguments)[1] == pytest.approx(["Ann", 0.5, 0.5, 0, 2])
    assert call("RASCH_FIT", *arguments)[1] == pytest.approx(["Ann", 1, None, 1, 1])


@pytest.mark.parametrize(
    ("data", "thresholds"),
    [
        (QUIZ, None),
        (RATINGS, "UCON_THRESH"),
        (RATINGS + 1, "UCON_THRESH"),
        (RATINGS + 200, "UCON_THRESH"),
        (RATINGS + (RATINGS > 1), "UCON_THRESH"),
        (RATINGS + 1, "RASCH_THRESH"),
        (RATINGS + (RATINGS > 1), "RASCH_THRESH"),
        (MARKS, "RASCH_THRESH"),
    ],
    ids=["0-1", "0-3", "1-4", "200-203", "no 2", "1-4 by item", "no 2 by item", "partial credit"],
)
def test_estimates_as_fixed_parameters_reproduce_matrices(data, thresholds):
    rows = to_cell_rows(data)
    arguments = [to_cell_rows(data, has_labels=False), call("RASCH_SUBJ", rows), call("RASCH_ITEM", rows)]
    if thresholds:
        arguments.append(call(thresholds, rows))
    assert_same_numbers(call("RASCH_EXP", *arguments), call("RASCH", rows, True), 1e-4)
    assert_same_numbers(call("RASCH_FIT", *arguments), call("RASCHFIT", rows, True), 1e-3)


def test_fixed_thresholds_define_categories_absent_from_data():
    thresholds = [[1, 0], [2, -1.0], [3, 0.2], [4, 0.8]]
    rows = call("RASCH_EXP", [[2, 3], [3, 3]], [["A", 0.5], ["B", -1]], [["X", 0.3], ["Y", 0]], thresholds)
    mean, *_ = reference_implementation.compute_moments(
        [0.5, -1], np.array([[0.3], [0]]) + np.array([-1, 0.2, 0.8])
    )
    assert_allclose(split_matrix(rows)[0], 1 + mean)


def test_ucon_thresh_lists_categories_by_user_code():
    rows = call("UCON_THRESH", to_cell_rows(RATINGS + 1), True, 100, 0)
    thresholds = xlrasch.fit(RATINGS, precision=0).thresholds.iloc[0]
    assert_allclose(to_float_array(rows), np.column_stack([[1, 2, 3, 4], [0, *thresholds]]), atol=1e-9)


def test_unused_category_threshold_is_labeled_unused():
    rows = call("UCON_THRESH", to_cell_rows(RATINGS + (RATINGS > 1)))
    assert [row[0] for row in rows] == [0, 1, 2, 3, 4]
    assert [row[1] == "unused" for row in rows] == [False, False, True, False, False]


def test_options_accept_text_or_two_column_range():
    coded_rows = to_cell_rows(RATINGS.fillna(9))
    expected = call("RASCH_ITEM", to_cell_rows(RATINGS), True, None, None, "model=partial_credit")
    assert expected != call("RASCH_ITEM", to_cell_rows(RATINGS))
    for options in ("model=partial_credit; missing=9,99", [["model", "partial_credit"], ["missing", 9]]):
        assert call("RASCH_ITEM", coded_rows, True, None, None, options) == expected


def test_extreme_scores_keep_rows_with_empty_fit_cells():
    data = QUIZ.copy()
    data.loc["perfect"] = 1
    assert call("RASCHFIT", to_cell_rows(data), True)[-3] == ["perfect"] + [None] * (data.shape[1] + 2)
    *other_rows, (label, ability, se) = call("RASCH_SUBJ", to_cell_rows(data))
    assert label == "perfect"
    assert max(row[1] for row in other_rows) < ability < 10
    assert se > max(row[2] for row in other_rows)


# As in Real Statistics' example: Q10 and S9 score nothing; without them Q3 and S1 are perfect and Q9 is zero.
NESTED_EXTREME_SCORES = create_score_frame(
    [
        [2, 2, 2, 2, 2, 2, 2, 2, 2, 0],
        [2, 1, 2, 2, 1, 2, 0, 1, 0, 0],
        [1, 2, 2, 0, 2, 1, 1, 0, 0, 0],
        [2, 0, 2, 1, 1, np.nan, 2, 1, 0, 0],
        [0, 1, 2, 2, 0, 1, 0, 2, np.nan, 0],
        [1, 1, 2, 0, 2, 0, 1, 0, 0, 0],
        [2, 0, 2, 1, 0, 1, 0, 0, 0, 0],
        [1, 0, 2, 0, 1, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)


def test_rasch_init_removes_extreme_scores_iteratively():
    remaining_scores = NESTED_EXTREME_SCORES.drop(index=["S1", "S9"], columns=["Q3", "Q9", "Q10"])
    assert call("RASCH_INIT", to_cell_rows(NESTED_EXTREME_SCORES)) == to_cell_rows(remaining_scores)
    assert call("RASCH_INIT", to_cell_rows(NESTED_EXTREME_SCORES + 1)) == to_cell_rows(remaining_scores + 1)
    assert call("RASCH_INIT", to_cell_rows(remaining_scores)) == to_cell_rows(remaining_scores)


@pytest.mark.parametrize("name", ["RASCH_SUBJ", "RASCH_ITEM"])
def test_rasch_init_does_not_change_remaining_measures(name):
    direct_values = {label: values for label, *values in call(name, to_cell_rows(NESTED_EXTREME_SCORES))}
    for label, *values in call(name, call("RASCH_INIT", to_cell_rows(NESTED_EXTREME_SCORES))):
        assert values == pytest.approx(direct_values[label], abs=1e-9)


def test_labels_are_returned_verbatim():
    data = QUIZ.set_axis(["=1+1", "Größe", "007", 2024, "a b", "Q", "Q"], axis=1)
    assert [row[0] for row in call("RASCH_ITEM", to_cell_rows(data))] == list(data.columns)
