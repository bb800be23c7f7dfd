"""DIF contrasts against simulated effects, a directly computed likelihood and R's Mantel-Haenszel test."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import chdtrc

import xlrasch
from xlrasch.analyses.dif.contrasts import compute_mantel_statistics

GROUPS = ["a"] * 500 + ["b"] * 500


def simulate_dichotomous_scores(dif_logits):
    rng = np.random.default_rng(1)
    logits = rng.normal(size=(1000, 1)) - np.linspace(-1, 1, 10)
    logits[500:] += 0.5 - dif_logits * (np.arange(10) == 3)
    return 1.0 * (rng.logistic(size=logits.shape) < logits)


def test_dif_item_does_not_affect_other_items():
    table = xlrasch.dif(xlrasch.fit(simulate_dichotomous_scores(2)), GROUPS)
    assert np.flatnonzero(table.corrected_p < 0.05).tolist() == [3]
    assert table.contrast.iloc[3] == pytest.approx(2, abs=0.5)


def test_item_constant_in_one_group_does_not_prevent_other_contrasts():
    data = simulate_dichotomous_scores(0)
    data[500:, 0] = 1
    table = xlrasch.dif(xlrasch.fit(data), GROUPS)
    assert "never varies" in table.note.iloc[0]
    assert table.contrast.iloc[1:].notna().all()


@pytest.mark.parametrize(
    ("groups", "expected_text"), [(["a"] * 999 + ["c"], "only one"), (GROUPS[5:], "995 cells")]
)
def test_invalid_groups_raise_error(groups, expected_text):
    with pytest.raises(xlrasch.RaschError, match=expected_text):
        xlrasch.dif(xlrasch.fit(simulate_dichotomous_scores(0)), groups)


def simulate_rating_scores(group_sizes, dif_logits=0.0, missing_rate=0.0):
    """Return scores from 1 to 5 on 8 items, and group labels. Item 4 is harder for the last group."""
    rng = np.random.default_rng(2)
    group_labels = np.repeat(np.arange(len(group_sizes)), group_sizes)
    differences = rng.normal(size=(len(group_labels), 1)) - np.linspace(-1, 1, 8)
    differences[group_labels == group_labels[-1], 3] -= dif_logits
    logits = differences[..., None] * np.arange(5) - np.cumsum([0, -1.5, -0.5, 0.5, 1.5])
    scores = (logits + rng.gumbel(size=logits.shape)).argmax(2) + 1.0
    return np.where(rng.random(scores.shape) < missing_rate, np.nan, scores), group_labels


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
@pytest.mark.parametrize("missing_rate", [0, 0.2])
def test_polytomous_dif_is_recovered_with_three_groups(model, missing_rate):
    data, group_labels = simulate_rating_scores((500, 400, 400), 0.8, missing_rate)
    table = xlrasch.dif(xlrasch.fit(data, model=model), group_labels)
    assert np.flatnonzero(table.corrected_p < 0.01).tolist() == [11]
    assert table.contrast.iloc[11] == pytest.approx(0.8, abs=0.25)


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
@pytest.mark.parametrize("unused_category", [1, 3, 5])
def test_small_group_with_unused_category_has_contrasts(model, unused_category):
    data, group_labels = simulate_rating_scores((100, 12))
    data[100:][data[100:] == unused_category] = 2 if unused_category == 1 else 4
    assert xlrasch.dif(xlrasch.fit(data, model=model), group_labels).contrast.notna().all()


def test_two_polytomous_items_match_grid_search():
    data, group_labels = simulate_rating_scores((150, 100), 0.8)
    data = data[:, 2:4]
    result = xlrasch.fit(data, model="rating_scale", method="cmle")
    cumulative_thresholds = np.cumsum([0, *result.thresholds.iloc[0, -4:]])
    candidate_differences = np.linspace(-3, 3, 6001)
    estimates = []
    for group_scores in (data[group_labels == 0], data[group_labels == 1]):
        log_likelihood = 0
        for x, y in group_scores.astype(int) - 1:
            log_weights = {
                k: -k * candidate_differences - cumulative_thresholds[k] - cumulative_thresholds[x + y - k]
                for k in range(5)
                if 0 <= x + y - k < 5
            }
            log_likelihood += log_weights[y] - np.logaddexp.reduce(list(log_weights.values()))
        estimates.append(candidate_differences[log_likelihood.argmax()])
    assert xlrasch.dif(result, group_labels).contrast.iloc[1] == pytest.approx(
        estimates[1] - estimates[0], abs=0.002
    )


@pytest.mark.parametrize(("group_size", "expected_text"), [(1, "only one subject"), (3, "too few varied")])
def test_inestimable_group_does_not_prevent_other_contrasts(group_size, expected_text):
    data = simulate_dichotomous_scores(2)
    data[:group_size] = 1
    result = xlrasch.fit(data, groups=["0"] * group_size + GROUPS[group_size:])
    table = result.table("dif")
    assert table[table.group == 0].note.str.contains(expected_text).all()
    assert table[table.group == "a"].contrast.iloc[3] == pytest.approx(-2, abs=0.5)
    assert expected_text in xlrasch.findings(result).to_csv()


def test_report_has_dif_pages_only_with_groups(tmp_path):
    for options, expected_sheets in (
        ({}, []),
        ({"groups": GROUPS[:120] + GROUPS[-80:]}, ["DIF"]),
    ):
        xlrasch.report(
            xlrasch.fit(simulate_dichotomous_scores(2)[380:580], **options),
            tmp_path / "r.xlsx",
            overwrite=True,
        )
        workbook = openpyxl.load_workbook(tmp_path / "r.xlsx")
        assert [name for name in workbook.sheetnames if "DIF" in name] == expected_sheets
    assert "DIF plot" in [cell.value for cell in workbook["DIF"]["A"]]
    assert workbook["DIF"]._charts


@pytest.mark.parametrize("name", ["mathexam", "verbal12", "verbal_dich", "timss11_pcm"])
def test_mantel_haenszel_matches_r(shared, name):
    reference_directory = shared / "reference"
    covariates = pd.read_csv(reference_directory / f"data/{name}.covariates.csv", dtype=str)
    reference = json.loads((reference_directory / f"expected/{name}.mh.json").read_text())
    for split, expected in reference["splits"].items():
        data = pd.read_csv(reference_directory / f"data/{name}.csv")[expected["label"]].dropna()
        group_labels = covariates[split][data.index]
        subject_mask = group_labels.isin([expected["reference"], expected["focal"]])
        scores = data[subject_mask].to_numpy(int)
        focal_mask = (group_labels[subject_mask] == expected["focal"]).to_numpy()
        chi_squares, odds_ratios = np.array(
            [compute_mantel_statistics(column, focal_mask, scores.sum(1)) for column in scores.T]
        ).T
        dichotomous_mask = scores.max(0) == 1  # for other items, R tests general association
        expected_chi_squares = np.array(expected.get("chisq") or expected["general_association_chisq"])
        assert dichotomous_mask.any()
        if "odds_ratio" in expected:
            assert odds_ratios == pytest.approx(expected["odds_ratio"], abs=1e-8)
        else:  # these files hold only R's default, which applies a continuity correction of 0.5
            means = pd.DataFrame(scores).groupby(scores.sum(1)).transform("mean").to_numpy()
            differences = abs((scores - means)[focal_mask].sum(0))
            chi_squares *= np.where(differences >= 0.5, 1 - 0.5 / differences, 1) ** 2
        assert chi_squares[dichotomous_mask] == pytest.approx(
            expected_chi_squares[dichotomous_mask], abs=1e-8
        )
        assert chdtrc(1, chi_squares[dichotomous_mask]) == pytest.approx(
            np.array(expected["p"])[dichotomous_mask], abs=1e-8
        )
