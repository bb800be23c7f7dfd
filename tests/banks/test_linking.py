"""Linking with default options and Bank format 2, against the true values of simulated cohorts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xlrasch
from studies.designs import draw_complete_scores
from tests.support.synthetic_data import MODELS, simulate_score_frame

DIFFICULTIES = pd.Series(np.tile(np.linspace(-1.5, 1.5, 5), 4), [f"Q{number}" for number in range(1, 21)])
FORMAT_1_COLUMNS = ["measure", "se", "lowest", "highest", "model", "method", "origin", "unit", "format"]


def simulate_cohort(items, mean, seed, subject_count=20_000, **drift):
    rng = np.random.default_rng(seed)
    difficulties = DIFFICULTIES.add(pd.Series(drift, dtype=float), fill_value=0)[DIFFICULTIES.index].iloc[
        items
    ]
    scores = draw_complete_scores(rng.normal(mean, 1, subject_count), difficulties.to_numpy(), rng)
    return pd.DataFrame(scores, columns=difficulties.index)


@pytest.fixture(scope="module")
def bank():
    return xlrasch.bank(xlrasch.fit(simulate_cohort(slice(10), 0, 1)))


def test_corrections_remove_the_stretch(bank):
    assert np.polyfit(DIFFICULTIES[:10], bank.measure, 1)[0] > 1.1
    assert_allclose(bank.measure + bank.correction, DIFFICULTIES[:10], atol=0.05)
    assert_allclose(bank[["cohort_mean", "cohort_sd"]].iloc[0], [0, 1], atol=0.03)


def test_change_is_unbiased_over_three_years(bank):
    second = xlrasch.fit(simulate_cohort(slice(5, 15), 1, 2), anchors=bank)
    third = xlrasch.fit(simulate_cohort(slice(10, 20), 0.5, 3), anchors=xlrasch.bank(second))
    for result, change, mean in ((second, 1, 1), (third, -0.5, 0.5)):
        assert xlrasch.equate(result).change.iloc[0] == pytest.approx(change, abs=0.05)
        assert result.table("population")["mean"]["all"] == pytest.approx(mean, abs=0.05)
    final_bank = xlrasch.bank(third).loc[DIFFICULTIES.index]
    assert_allclose(final_bank.measure + final_bank.correction, DIFFICULTIES, atol=0.08)


def test_drifted_anchor_is_released_only_by_default_with_a_bank(bank):
    scores = simulate_cohort(slice(5, 15), 0.5, 2, Q7=1)
    result, named = (xlrasch.fit(scores, anchors=bank, release=release) for release in (None, "Q7"))
    assert_allclose(result.subjects.measure, named.subjects.measure)
    assert xlrasch.equate(result).status["Q7"] == "drifted"
    assert xlrasch.equate(result).change.iloc[0] == pytest.approx(0.5, abs=0.05)
    assert xlrasch.findings(result).query("kind == 'drift'")["where"].tolist() == ["Q7"]
    plain_list = bank.measure.to_dict()
    for anchors, release, status in (
        (bank, "none", "anchored"),
        (bank, "Q6", "anchored"),
        (bank, "none, Q7", "estimated"),
        (bank, "Q6, Drifted", "estimated"),
        (plain_list, None, "anchored"),
        (plain_list, "drifted", "estimated"),
    ):
        assert xlrasch.fit(scores, anchors=anchors, release=release).items.status["Q7"] == status


def test_link_error_without_a_majority_is_the_scatter_of_the_anchors(bank):
    drift = {"Q6": -1.5, "Q7": 0.8, "Q8": 0, "Q9": 1.5, "Q10": -0.8}
    table = xlrasch.equate(xlrasch.fit(simulate_cohort(slice(5, 15), 0, 2, **drift), anchors=bank))
    assert set(table.status) == {"inconsistent"}
    assert table.link_se.iloc[0] == pytest.approx(np.std(list(drift.values()), ddof=1) / 5**0.5, rel=0.1)
    assert table.change_se.iloc[0] > table.link_se.iloc[0]


def test_countries_of_real_data_have_no_stable_anchor(shared):
    scores = pd.read_csv(shared / "reference/data/timss11_pcm.csv", index_col=0)
    is_taiwan = (
        pd.read_csv(shared / "reference/mml/data/timss11_pcm.regressors.csv", index_col=0).country_TWN == 1
    )
    result = xlrasch.fit(scores[is_taiwan], anchors=xlrasch.bank(xlrasch.fit(scores[~is_taiwan])))
    table = xlrasch.equate(result)
    assert "stable" not in set(table.status)
    assert table.link_se.iloc[0] == pytest.approx(table.displacement.std() / len(table) ** 0.5, rel=0.1)
    assert table.change.iloc[0] == pytest.approx(2.39, abs=0.3)


def test_format_1_bank_has_no_change_and_yields_a_complete_bank(bank):
    result = xlrasch.fit(simulate_cohort(slice(5, 15), 1, 2), anchors=bank[FORMAT_1_COLUMNS].assign(format=1))
    assert xlrasch.equate(result).change.isna().all()
    new_bank = xlrasch.bank(result)
    assert new_bank.correction.notna().tolist() == [True] * 10 + [False] * 5
    third = xlrasch.fit(simulate_cohort(slice(10, 20), 0.5, 3), anchors=new_bank)
    assert xlrasch.equate(third).change.iloc[0] == pytest.approx(-0.5, abs=0.05)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("method", ["ucon", "cmle", "mml"])
def test_same_data_has_no_change_through_a_rescaled_csv(model, method, tmp_path):
    scores = simulate_score_frame(model, 300, 8, missing_rate=0.1) + 1 * (model != "dichotomous")
    bank = xlrasch.bank(xlrasch.fit(scores, method=method, model=model, origin=500, unit=100))
    bank.to_csv(tmp_path / "bank.csv")
    result = xlrasch.fit(scores, anchors=tmp_path / "bank.csv")
    assert_allclose(xlrasch.equate(result)[["displacement", "change"]], 0, atol=0.01)
    pd.testing.assert_frame_equal(xlrasch.bank(result), bank, atol=0.2, rtol=0.02, check_dtype=False)


def test_threshold_groups_are_adopted_from_the_bank():
    scores = simulate_score_frame("rating_scale", 300, 8)
    first = xlrasch.fit(scores, threshold_groups="Q1..Q3, Q5..Q8")
    result = xlrasch.fit(scores.drop(columns="Q8"), anchors=xlrasch.bank(first), release="Q1")
    assert result.model == "grouped_rating_scale"
    assert_allclose(result.thresholds.loc["Q1"], first.thresholds.loc["Q2"])
    assert xlrasch.bank(result).threshold_group.tolist() == [1, 1, 1, None, 2, 2, 2, 2]


def test_booklets_joined_only_by_anchors_are_checked():
    bank = xlrasch.bank(xlrasch.fit(simulate_cohort(slice(20), 0, 1)))
    first, second = (
        simulate_cohort(slice(10), -0.5, 2, 2000, Q2=1),
        simulate_cohort(slice(10, 20), 1.5, 3, 2000),
    )
    rng = np.random.default_rng(4)
    first["Q8"] = rng.permutation(first.Q8)
    second["Q18"] = second.Q18.mask(rng.random(2000) < 0.6, second.Q13)
    result = xlrasch.fit(pd.concat([first, second], ignore_index=True), anchors=bank.drop(["Q8", "Q18"]))
    findings = xlrasch.findings(result)
    assert {("drift", "Q2"), ("item_misfit", "Q8"), ("dependence", "Q13")} <= set(
        zip(findings.kind, findings["where"])
    )
    assert "not_checked" not in set(findings.kind)
    table = xlrasch.equate(result)
    assert table.link.nunique() == 2 and table.change.iloc[0] == pytest.approx(0.5, abs=0.12)
    with pytest.raises(xlrasch.RaschError, match="one form at a time"):
        result.table("score_groups")


@pytest.mark.parametrize(
    ("model", "code", "replacement"), [("partial_credit", 3, 2), ("rating_scale", 4, np.nan)]
)
def test_unseen_category_affects_only_its_subject(model, code, replacement):
    scores = simulate_score_frame(model, 300, 7)
    bank = xlrasch.bank(xlrasch.fit(scores, model=model))
    unseen, replaced = scores[:60].copy(), scores[:60].copy()
    unseen.loc["S5", "Q2"], replaced.loc["S5", "Q2"] = code, replacement
    table = xlrasch.measure(unseen, bank)
    assert_allclose(table.measure, xlrasch.measure(replaced, bank).measure)
    assert table.note.dropna().index.tolist() == ["S5"] and f"category {code} for Q2" in table.note["S5"]
    result = xlrasch.fit(unseen, anchors=bank, release="none")
    assert_allclose(result.subjects.measure, table.measure, atol=1e-4)
    assert any(note.startswith("Subject S5:") for note in result.notes)
    with pytest.raises(xlrasch.RaschError, match="bank"):
        xlrasch.measure(scores[:60] + 1, bank)
