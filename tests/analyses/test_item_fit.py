"""Conditional item fit against enumeration of response patterns, and the findings derived from it."""

import itertools

import numpy as np
import openpyxl
import pytest

import xlrasch
from studies.common import SimulationCondition, simulate_responses
from xlrasch.inference import parametric_bootstrap


@pytest.mark.parametrize("max_score", [1, 2])
def test_mean_squares_match_enumeration(max_score):
    scores = simulate_responses(SimulationCondition(150, 5, max_score), 1)
    result = xlrasch.fit(scores, method="cmle", precision=1e-9)
    step_difficulties = result.items.measure.to_numpy()[:, None] + result.thresholds.to_numpy()
    eta = np.pad(step_difficulties.cumsum(1), ((0, 0), (1, 0)))
    patterns = np.array(list(itertools.product(range(max_score + 1), repeat=5)))
    weights = np.exp(-eta[np.arange(5), patterns].sum(1))
    included_scores = scores[result.subjects.status == "estimated"]
    probabilities = weights * (patterns.sum(1) == included_scores.sum(1)[:, None])
    probabilities /= probabilities.sum(1, keepdims=True)
    mean = probabilities @ patterns
    variance = probabilities @ patterns**2 - mean**2
    squared_residuals = (included_scores - mean) ** 2
    expected_infit = squared_residuals.sum(0) / variance.sum(0)
    expected_outfit = (squared_residuals / variance).mean(0)
    table = xlrasch.item_fit(result)
    assert table.conditional_infit.to_numpy() == pytest.approx(expected_infit, abs=1e-4)
    assert table.conditional_outfit.to_numpy() == pytest.approx(expected_outfit, abs=1e-4)


def test_infit_z_has_unit_variance_under_model():
    z = [
        xlrasch.item_fit(xlrasch.fit(simulate_responses(SimulationCondition(300, 8), seed))).infit_z
        for seed in range(40)
    ]
    assert np.std(z) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    "condition",
    [SimulationCondition(1000, 20), SimulationCondition(500, 10, 4, 0.1), SimulationCondition(6000, 10)],
    ids=str,
)
def test_low_discrimination_item_is_first_in_findings_and_report(condition, tmp_path):
    slopes = np.where(np.arange(condition.item_count) == 5, 0.4, 1)
    result = xlrasch.fit(simulate_responses(condition, 1, slopes))
    findings = xlrasch.findings(result)
    assert list(findings.columns) == ["severity", "kind", "where", "finding", "next_step", "fix"]
    underfit_mask = (findings.kind == "item_misfit") & (findings.severity != "note")
    assert findings[underfit_mask]["where"].tolist() == [6]
    xlrasch.report(result, tmp_path / "report.xlsx")
    texts = [cell.value for cell in openpyxl.load_workbook(tmp_path / "report.xlsx")["Summary"]["A"]]
    first_finding, link = texts[texts.index("What to do") + 1 :][:2]
    assert findings.finding[0] in first_finding
    assert link == "Evidence: Item fit"


def test_small_sample_is_reported():
    result = xlrasch.fit(simulate_responses(SimulationCondition(30, 10), 1))
    assert "small_sample" in set(xlrasch.findings(result).kind)


def test_item_table_runs_no_bootstrap(monkeypatch):
    monkeypatch.delattr(parametric_bootstrap, "ConditionalResponseSampler")
    assert len(xlrasch.fit(simulate_responses(SimulationCondition(100, 10), 1), method="cmle").items) == 10
