"""Short and degenerate tests: skipped categories, blank items and cascades of extreme scores."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xlrasch
from tests.support.synthetic_data import create_score_frame, simulate_score_frame


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
def test_cml_fits_a_test_whose_raw_score_determines_the_number_of_each_mark(model):
    """Given the raw score, a pattern of 3 items scored 0, 2, 5 is a permutation of the observed one."""
    scores = simulate_score_frame("rating_scale", 300, 3, max_score=2).replace({1: 2, 2: 5})
    result = xlrasch.fit(scores, method="cmle", model=model)
    thresholds = result.thresholds[["step_2", "step_5"]].to_numpy().cumsum(1)
    eta = np.zeros((3, 6))
    eta[:, [2, 5]] = thresholds + np.outer(result.items.measure, [2, 5])
    expected_totals = np.zeros(3)
    for pattern in scores.to_numpy(int):
        permutations = np.array(list(set(itertools.permutations(pattern))))
        weights = np.exp(-eta[np.arange(3), permutations].sum(1))
        expected_totals += weights @ permutations / weights.sum()
    assert_allclose(expected_totals, scores.sum(), atol=1e-3)
    assert np.isfinite(result.items.se).all()


def test_leunbach_test_ignores_a_blank_item():
    scores = simulate_score_frame(subject_count=200)
    expected = xlrasch.leunbach(xlrasch.fit(scores))
    assert xlrasch.leunbach(xlrasch.fit(scores.assign(Q9=np.nan))).equals(expected)


def test_score_made_extreme_by_a_cascade_is_not_called_perfect():
    scores = [
        [1, 1, 1, 1],
        [1, 1, 1, 0],
        [1, 0, 1, 0],
        [0, 1, 1, 0],
        [1, 1, 0, 0],
        [0, 0, 1, 0],
        [1, 0, 0, 0],
    ]
    notes = xlrasch.fit(create_score_frame(scores)).notes
    assert [note.rpartition(": ")[2] for note in notes if "zero or perfect" in note] == ["S1."]
    assert [note.rpartition(": ")[2] for note in notes if "everything that could" in note] == ["S2."]
