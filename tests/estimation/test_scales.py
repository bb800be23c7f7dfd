"""Disordered thresholds, and the rating scale model against partial credit."""

import json

import numpy as np
import pytest

import xlrasch
from xlrasch.analyses.categories.findings import find_model_selection_issues, find_threshold_issues
from xlrasch.analyses.categories.thresholds import iter_disordered_thresholds
from xlrasch.analyses.model_tests.common_scale import run_common_scale_test
from xlrasch.core.options.stages import AnalysisOptions


def simulate_scores(thresholds):
    """Return one-based scores of 600 subjects on 8 items. `thresholds` broadcasts to (items, steps)."""
    rng = np.random.default_rng(2)
    step_logits = rng.normal(size=(600, 1, 1)) - np.linspace(-1, 1, 8)[:, None] - thresholds
    log_weights = np.pad(step_logits.cumsum(2), ((0, 0), (0, 0), (1, 0)))
    return (log_weights + rng.gumbel(size=log_weights.shape)).argmax(2) + 1


def test_ordered_common_thresholds_give_no_findings():
    calibration = xlrasch.fit(simulate_scores(np.array([-1.5, 0, 1.5]))).calibration
    assert not [
        *find_threshold_issues(calibration),
        *find_model_selection_issues(calibration, AnalysisOptions()),
    ]


def test_finding_names_item_with_rare_middle_category():
    thresholds = np.tile([-1.5, 0, 1.5], (8, 1))
    thresholds[3] = 0.5, -1.5, 1
    scores = simulate_scores(thresholds)
    (finding,) = find_threshold_issues(xlrasch.fit(scores, model="partial_credit").calibration)
    assert (finding.severity, finding.where) == ("check", 4)
    assert "score 2 of 4" in finding.finding
    findings = find_model_selection_issues(xlrasch.fit(scores).calibration, AnalysisOptions())
    assert [finding.kind for finding in findings] == ["scale_differs"]


def test_likelihood_ratio_and_disordered_thresholds_match_psychotools(shared):
    rsm, pcm, timss = (
        json.loads((shared / f"reference/expected/{name}.json").read_text())
        for name in ("verbal_poly.cmle_rsm", "verbal_poly.cmle_pcm", "timss11_pcm.cmle_pcm")
    )
    calibration = xlrasch.fit(shared / "reference/data/verbal_poly.csv").calibration
    _, statistic, degrees_of_freedom, *_ = run_common_scale_test(calibration)
    assert statistic == pytest.approx(2 * (pcm["loglik"] - rsm["loglik"]), abs=1e-5)
    assert degrees_of_freedom == pcm["df"] - rsm["df"]
    calibration = xlrasch.fit(shared / "reference/data/timss11_pcm.csv").calibration
    actual = {
        disorder.scale_label: disorder.magnitude for disorder in iter_disordered_thresholds(calibration)
    }
    expected = {
        label: thresholds[0] - thresholds[-1]
        for label, thresholds in zip(calibration.responses.items, timss["items"]["thresholds"], strict=True)
        if thresholds[0] > thresholds[-1]
    }
    assert actual == pytest.approx(expected, abs=1e-5)
