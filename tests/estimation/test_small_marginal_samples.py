"""Marginal estimation where the sample says little about the distribution."""

import numpy as np
import pytest

import xlrasch
from tests.support.synthetic_data import simulate_score_frame


@pytest.mark.parametrize("seed", range(3))
def test_eap_measures_of_a_small_homogeneous_class_follow_its_scores(seed):
    scores = simulate_score_frame(subject_count=12, item_count=15, ability_sd=0.1, seed=seed)
    subjects = xlrasch.fit(scores, method="mml").subjects
    assert np.ptp(subjects.measure) > 0.2
    assert subjects.groupby("score").measure.mean().is_monotonic_increasing
    assert subjects.se.min() > 0.1


def test_covariate_separates_subjects_with_equal_scores():
    scores = simulate_score_frame(subject_count=300, item_count=8)
    group = (scores.sum(axis=1) + np.random.default_rng(0).normal(size=300) > 4).astype(int)
    subjects = xlrasch.fit(scores.assign(Group=group), method="mml", covariates="Group").subjects
    means = subjects.measure[subjects.score == 4].groupby(group).mean()
    assert means[1] > means[0] + 0.1
