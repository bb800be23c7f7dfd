"""The table functions, compared with the reference implementation and published results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xlrasch
from tests.support import reference_implementation
from tests.support.synthetic_data import (
    MODELS,
    simulate_score_frame,
    to_cell_rows,
    to_float_array,
    to_table_frame,
)
from xlrasch import call

FIRST_COLUMNS = ["measure", "se", "infit", "outfit", "infit_z", "outfit_z", "score", "count", "status"]
parametrize_model = pytest.mark.parametrize("model", MODELS)


def simulate_responses(*arguments):
    return [row[1:] for row in call("RASCH_SIMULATE", *arguments)[1:]]


def simulate_with_extreme_scores(model, blanks=0.0):
    data = simulate_score_frame(model, 150, 6, missing_rate=blanks)
    data.loc["none"], data.loc["all"] = 0, data.max()
    return data


def compute_summary(data, options=""):
    return dict(call("RASCH_SUMMARY", to_cell_rows(data), options)[1:])


@parametrize_model
@pytest.mark.parametrize(
    ("name", "attribute"), [("RASCH_ITEMSTATS", "items"), ("RASCH_SUBJSTATS", "subjects")]
)
def test_statistics_tables_match_python_api(name, attribute, model):
    data = simulate_with_extreme_scores(model, blanks=0.1)
    data.loc["absent"] = np.nan
    rows, expected = call(name, to_cell_rows(data)), getattr(xlrasch.fit(data), attribute)
    assert rows[0][1:10] == list(expected.columns[:9]) == FIRST_COLUMNS
    assert [(row[0], row[9]) for row in rows[1:]] == list(expected.status.items())
    assert_allclose(to_float_array([row[1:9] for row in rows[1:]]), expected[FIRST_COLUMNS[:8]])
    # Excel can show neither NaN nor a NumPy scalar.
    assert {type(cell) for row in rows for cell in row} <= {str, int, float, type(None)}
    assert all(np.isfinite(cell) for row in rows for cell in row if isinstance(cell, float))


@parametrize_model
def test_summary_matches_definitions(model):
    data = simulate_with_extreme_scores(model)
    result, summary = xlrasch.fit(data), compute_summary(data)
    subjects, items = (table[table.status == "estimated"] for table in (result.subjects, result.items))
    expected = {
        "subjects": 152,
        "items": 6,
        "subjects estimated": len(reference_implementation.remove_extreme_scores(data, model)),
        "answers": 152 * 6,
        "blanks": 0,
        "model": model,
        "method": "ucon",
        "converged": "yes",
        "iterations": result.iterations,
        "log-likelihood": result.loglik,
        "targeting": subjects.measure.mean() - items.measure.mean(),
        "alpha": 6 / 5 * (1 - data.var().sum() / data.sum(axis=1).var()),
    }
    for noun, table in (("subject", subjects), ("item", items)):
        reliability = 1 - (table.se**2).mean() / table.measure.var(ddof=0)
        expected[f"{noun} reliability"] = reliability
        expected[f"{noun} separation"] = np.sqrt(reliability / (1 - reliability))
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    notes = [text for name, text in call("RASCH_SUMMARY", to_cell_rows(data)) if name == "note"]
    assert notes == list(result.notes)


def test_knox_cube_summary_matches_winsteps(shared):
    directory = shared / "reference" / "winsteps"
    published = json.loads((directory / "knox_cube.published.json").read_text())[
        "subject_summary_34_other_run"
    ]
    summary = compute_summary(pd.read_csv(directory / "knox_cube.csv", index_col=0))
    assert summary["subject reliability"] == pytest.approx(published["model_reliability"], abs=0.005)
    assert summary["subject separation"] == pytest.approx(published["model_separation"], abs=0.005)


@pytest.mark.parametrize("name", ["mathexam", "timss11_pcm", "verbal_dich", "verbal_poly"])
def test_alpha_matches_psych(shared, name):
    expected = json.loads((shared / "reference" / "expected" / f"{name}.classical.json").read_text())
    data = pd.read_csv(shared / "reference" / "data" / f"{name}.csv", index_col=0)
    assert compute_summary(data)["alpha"] == pytest.approx(expected["alpha"], abs=1e-9)


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
def test_threshold_table_has_row_per_item_and_column_per_step(model):
    data = simulate_with_extreme_scores(model) + 1
    heading, *rows = call("RASCH_THRESH", to_cell_rows(data))
    assert heading[1:] == ["step_2", "step_3", "step_4"]
    assert [row[0] for row in rows] == list(data.columns)
    unused_mask = np.array([[cell == "unused" for cell in row[1:]] for row in rows])
    assert (unused_mask == (data.max().to_numpy()[:, None] < [2, 3, 4])).all()
    values = to_float_array([[None if cell == "unused" else cell for cell in row[1:]] for row in rows])
    assert_allclose(values, xlrasch.fit(data).thresholds)


@pytest.mark.parametrize("model", ["rating_scale", "partial_credit"])
def test_category_statistics_match_reference(model):
    data = reference_implementation.remove_extreme_scores(
        simulate_score_frame(model, 150, 6, missing_rate=0.1), model
    )
    result = xlrasch.fit(data)
    scores = data.to_numpy()
    abilities = result.subjects.measure.to_numpy()
    steps = reference_implementation.get_step_difficulties(result)
    logits = abilities[:, None] - result.items.measure.to_numpy()
    probabilities = reference_implementation.compute_probabilities(abilities, steps)
    mean, variance, *_ = reference_implementation.compute_moments(abilities, steps)
    categories = to_table_frame(call("RASCH_CATEGORIES", to_cell_rows(data + 1)))
    assert len(categories) == (4 if model == "rating_scale" else (data.max() + 1).sum())

    for label, row in categories.iterrows():
        code, item = row.category - 1, label if model == "partial_credit" else data.columns[0]
        observed_mask = np.isfinite(scores) & ((data.columns == item) | (model == "rating_scale"))
        category_mask, weights = observed_mask & (scores == code), observed_mask * probabilities[..., code]
        squared_residuals = (code - mean) ** 2
        expected = {
            "count": category_mask.sum(),
            "percent": 100 * category_mask.sum() / observed_mask.sum(),
            "average_measure": logits[category_mask].mean(),
            "expected_measure": np.average(logits, weights=weights),
            "infit": (squared_residuals * category_mask).sum() / (squared_residuals * weights).sum(),
            "outfit": (squared_residuals / variance * category_mask).sum()
            / (squared_residuals / variance * weights).sum(),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected)
        if code == 0:
            assert row[["threshold", "thurstone"]].isna().all()
            continue
        thresholds = result.thresholds.loc[[item]].fillna(np.inf).to_numpy()
        assert row.threshold == pytest.approx(thresholds[0, code - 1])
        threshold_probabilities = reference_implementation.compute_probabilities([row.thurstone], thresholds)
        assert threshold_probabilities[0, 0, code:].sum() == pytest.approx(0.5)


def test_disordered_and_unused_categories_have_remarks():
    abilities, difficulties = [np.linspace(-2, 2, 400).tolist()], [[-0.5, 0, 0.5, 0.2]]
    scores = pd.DataFrame(simulate_responses(abilities, difficulties, [[0.8], [-1.3], [0.5]]))
    data = (scores + (scores == 3)).add_prefix("Q").add_prefix("S", axis=0)
    remarks = to_table_frame(call("RASCH_CATEGORIES", to_cell_rows(data))).set_index("category").remark
    assert "threshold out of order" in remarks[2]
    assert remarks[3] == "unused"
    assert pd.isna(remarks[0])


@parametrize_model
def test_score_table_matches_reference(model):
    data = simulate_with_extreme_scores(model)
    steps = reference_implementation.get_step_difficulties(xlrasch.fit(data))
    max_score = int(data.max().sum())
    scores = to_table_frame(call("RASCH_SCORETABLE", to_cell_rows(data + 1)))
    assert list(scores.index) == list(range(6, 6 + max_score + 1))
    expected = [
        reference_implementation.estimate_ability_for_score(score, steps)
        for score in (0.3, *range(1, max_score), max_score - 0.3)
    ]
    assert_allclose(scores[["measure", "se"]], expected, atol=1e-6)
    assert scores.subjects.tolist() == np.bincount(data.sum(axis=1).astype(int)).tolist()


@parametrize_model
def test_wle_score_table_solves_warm_equation(model):
    data = simulate_with_extreme_scores(model)
    scores = to_table_frame(call("RASCH_SCORETABLE", to_cell_rows(data), "abilities=wle"))
    mean, variance, skew, _ = (
        moment.sum(axis=1)
        for moment in reference_implementation.compute_moments(
            scores.measure, reference_implementation.get_step_difficulties(xlrasch.fit(data))
        )
    )
    assert_allclose(mean - skew / (2 * variance), scores.index, atol=1e-6)
    assert_allclose(scores.se, variance**-0.5, atol=1e-6)


@pytest.mark.parametrize("model", ["dichotomous", "rating_scale", "partial_credit"])
def test_score_table_matches_subject_measures_with_extreme_items(model):
    data = simulate_with_extreme_scores(model).assign(unsolved=0.0)
    data["easy"] = np.where(data.index == "none", 0, data.max(axis=None))
    subjects = xlrasch.fit(data, model=model).subjects
    scores = to_table_frame(call("RASCH_SCORETABLE", to_cell_rows(data), f"model={model}"))
    assert_allclose(scores.measure[subjects.score], subjects.measure, atol=1e-6)
    assert (np.diff(scores.measure) > 0).all()


@pytest.mark.parametrize("thresholds", [None, [-1.0, 0.3, 0.7]])
def test_simulated_responses_follow_model(thresholds):
    abilities, difficulties, replicate_count = [-1.0, 0.8], [-0.7, 0.0, 1.2], 4000
    column = [[ability] for ability in np.repeat(abilities, replicate_count).tolist()]
    scores = to_float_array(simulate_responses(column, [difficulties], thresholds and [thresholds]))
    probabilities = reference_implementation.compute_probabilities(
        abilities, np.add.outer(difficulties, thresholds or [0])
    )
    proportions = (scores.reshape(2, replicate_count, 3, 1) == np.arange(probabilities.shape[2])).mean(axis=1)
    assert_allclose(proportions.sum(axis=2), 1)
    assert (
        np.abs(proportions - probabilities)
        < 4 * np.sqrt(probabilities * (1 - probabilities) / replicate_count)
    ).all()
    assert abs(np.corrcoef(scores[:replicate_count].T)[0, 1]) < 4 / np.sqrt(replicate_count)


def test_simulation_is_deterministic_per_seed():
    arguments = ("RASCH_SIMULATE", [[0.0]] * 30, [[0.0] * 5], None)
    assert call(*arguments) == call(*arguments)
    assert call(*arguments, 7) == call(*arguments, 7) != call(*arguments, 8)


def test_simulation_accepts_output_of_other_functions():
    data = simulate_score_frame("partial_credit", 300, 6) + 1
    estimates = [call(name, to_cell_rows(data)) for name in ("RASCH_SUBJ", "RASCH_ITEM", "RASCH_THRESH")]
    scores = to_float_array(simulate_responses(*estimates))
    assert call("RASCH_SIMULATE", *estimates)[0][1:] == list(data.columns)
    assert scores.shape == data.shape
    assert (scores.min(axis=0) == 1).all()
    assert (scores.max(axis=0) == data.max()).all()
    assert_allclose(scores.mean(axis=0), data.mean(), atol=0.15)


def test_long_range_is_read_correctly_across_chunks():
    frame = simulate_score_frame("rating_scale", 30_000, 4, max_score=2)
    frame.iloc[12_000, 1], frame.iloc[25_000, 2] = 3, np.nan  # in different row chunks
    rows = to_cell_rows(frame)
    rows.insert(15_000, ["Class_Total", 900.0, 800.0, 700.0, 600.0])
    scored = xlrasch.call("RASCH_SCORE", rows, "highest=3")
    assert scored[1:] == to_cell_rows(frame)[1:]
