"""Rasch mixtures, against psychomix, published results and a likelihood computed by enumeration."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import xlrasch
from studies.common import SimulationCondition, simulate_responses
from studies.mixtures import DIF_ITEM_INDICES, simulate_ability_groups, simulate_moderate_dif
from xlrasch.analyses.mixtures import search, selection
from xlrasch.analyses.registry import TABLES
from xlrasch.pipeline.options import resolve_options

MIXTURE_TABLE_NAMES = ("mixtures", "mixture_items", "mixture_subjects", "mixture_effects")


@pytest.fixture(scope="module")
def verbal_aggression(shared):
    data, covariates = (
        pd.read_csv(shared / f"reference/data/verbal12{suffix}.csv", index_col=0)
        for suffix in ("", ".covariates")
    )
    expected = json.loads((shared / "reference/expected/verbal12.mixture.json").read_text())
    return xlrasch.fit(data), {"none": None, "gender+anger": covariates}, expected


def simulate_two_classes(subject_count=300, item_count=6, max_score=1, missing_rate=0.0):
    """Return scores, covariates (age and sex) and the mask of class 2, whose probability rises with age."""
    rng = np.random.default_rng(3)
    age = rng.integers(20, 60, subject_count)
    second_class_mask = rng.logistic(size=subject_count) < (age - 44) / 8
    shifts = np.outer(np.where(second_class_mask, 1.3, -1.3), (-1) ** np.arange(item_count))
    scores = simulate_responses(
        SimulationCondition(subject_count, item_count, max_score, missing_rate), 1, shifts=shifts
    )
    data = pd.DataFrame(
        scores, [f"S{n}" for n in range(subject_count)], [f"Q{n + 1}" for n in range(item_count)]
    )
    return (
        data,
        pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], subject_count)}, data.index),
        second_class_mask,
    )


@pytest.mark.parametrize("concomitant", ["none", "gender+anger"])
def test_bic_matches_published_values(verbal_aggression, concomitant):
    result, covariates, expected = verbal_aggression
    table = xlrasch.mixtures(result, covariates=covariates[concomitant])
    for row in (entry for entry in expected["published"] if entry["concomitant"] == concomitant):
        actual = table.loc[row["k"]]
        assert actual.bic == pytest.approx(min(row["bic_published"], row["bic_best"]), abs=0.05)
        assert (actual.parameters, actual.subjects) == (row["df"], 273)
        assert ("Boundary" in str(actual.note)) == row["boundary"]
    assert table.chosen.dropna().index.tolist() == [3]
    assert xlrasch.mixture_items(result, covariates=covariates[concomitant]).columns[-2] == "class_3"


def test_interior_solutions_match_psychomix(verbal_aggression):
    result, covariates, expected = verbal_aggression
    interior = [model for model in expected["models"] if not model["boundary"]]
    assert len(interior) == 16
    for model in interior:
        score_model = (
            "restricted" if model["scores"] == "meanvar" and model["restricted"] else model["scores"]
        )
        options = {"classes": model["k"], "covariates": covariates[model["concomitant"]]}
        table, items, subjects, effects = (
            result.table(name, score_model=score_model, **options) for name in MIXTURE_TABLE_NAMES
        )
        assert table.loglik.iloc[-1] == pytest.approx(model.get("loglik_uniform", model["loglik"]), abs=1e-3)
        assert table.parameters.iloc[-1] == model["df"]
        assert pd.isna(table.note.iloc[-1])
        np.testing.assert_allclose(items.filter(like="class_").T, model["item_profiles"], atol=0.02)
        np.testing.assert_allclose(subjects.filter(like="class_").mean(), model["class_weights"], atol=2e-3)
        if "concomitant_coefficients" in model:
            np.testing.assert_allclose(
                effects.estimate, np.ravel(model["concomitant_coefficients"][1:]), atol=0.02
            )


def test_ability_groups_are_classes_only_under_meanvar():
    result = xlrasch.fit(simulate_ability_groups(0))
    assert xlrasch.mixtures(result, 2).bic.idxmin() == 1
    assert xlrasch.mixtures(result, 2, score_model="meanvar").aic.idxmin() == 2
    high_ability_mask = np.arange(100) >= 50
    correlations = {}
    for score_model in ("constant", "meanvar"):
        classes = xlrasch.mixture_subjects(result, 2, score_model=score_model)["class"]
        correlations[score_model] = abs(classes.corr(pd.Series(high_ability_mask, range(1, 101))))
    assert correlations["constant"] < 0.3
    assert correlations["meanvar"] > 0.95


def test_model_with_more_parameters_than_subjects_is_not_selected():
    table = xlrasch.mixtures(
        xlrasch.fit(simulate_responses(SimulationCondition(8, 4, max_score=4), 1)), 2, restarts=10
    )
    assert "Too few subjects" in table.note[2]
    assert table.chosen.dropna().index.tolist() == [1]


def test_moderate_dif_is_detected_by_aic_and_item_profiles():
    result = xlrasch.fit(simulate_moderate_dif(0), classes=2)
    items = result.table("mixture_items")
    assert result.table("mixtures").aic.idxmin() == 2
    assert sorted(np.argsort((items.class_1 - items.class_2).abs().to_numpy())[-2:]) == DIF_ITEM_INDICES


def enumerate_log_likelihood(item_model, scores, terms, parameters):
    """Return the conditional log-likelihood of the mixture by enumerating all response patterns."""
    patterns = np.array(
        list(itertools.product(range(len(item_model.category_scores)), repeat=item_model.item_count))
    )
    weights = np.exp(parameters[:, item_model.parameter_count :] @ terms.T)
    total = np.zeros(len(scores))
    for class_parameters, weight in zip(parameters, weights / weights.sum(0)):
        eta = item_model.compute_eta(class_parameters[: item_model.parameter_count])
        for observed_mask in np.unique(scores >= 0, axis=0):
            item_indices = np.flatnonzero(observed_mask)
            subject_mask = ((scores >= 0) == observed_mask).all(1)
            all_patterns = patterns[(patterns[:, ~observed_mask] == 0).all(1)][:, item_indices]
            observed_patterns = scores[subject_mask][:, item_indices]
            esf = np.bincount(all_patterns.sum(1), np.exp(-eta[all_patterns, item_indices].sum(1)))
            total[subject_mask] += (
                weight[subject_mask]
                * np.exp(-eta[observed_patterns, item_indices].sum(1))
                / esf[observed_patterns.sum(1)]
            )
    return np.log(total).sum()


@pytest.mark.parametrize(
    ("model", "max_score", "missing_rate"),
    [("dichotomous", 1, 0), ("rating_scale", 2, 0.05), ("partial_credit", 2, 0)],
)
def test_maximum_and_standard_errors_match_enumerated_likelihood(model, max_score, missing_rate):
    data, covariates, _ = simulate_two_classes(900, 5, max_score, missing_rate)
    data = data if max_score == 1 else data.iloc[:, 1:]
    result = xlrasch.fit(data, model=model, classes=2, covariates=covariates.age, restarts=8)
    options = resolve_options(result.settings).analysis
    mixture_selection = selection.select_mixture_model(result.calibration, options.mixture, options.seed)
    effects = result.table("mixture_effects")
    item_model = mixture_selection.reported_mixture.cases.item_model
    scores = result.calibration.responses.scores[mixture_selection.subject_indices]
    terms = np.column_stack([np.ones(len(scores)), covariates.age.iloc[mixture_selection.subject_indices]])
    parameters = mixture_selection.reported_mixture.parameter_matrix.copy()
    parameters[:, -2:] = [0, 0], effects.estimate
    free_mask = np.ones(parameters.shape, bool)
    free_mask[:, 0] = free_mask[0, -2:] = False

    def evaluate_log_likelihood(step):
        perturbed = parameters.copy()
        perturbed[free_mask] += step
        return enumerate_log_likelihood(item_model, scores, terms, perturbed)

    constant = -np.log((scores >= 0).sum(1) * max_score - 1).sum()
    assert result.table("mixtures").loglik[2] == pytest.approx(
        evaluate_log_likelihood(0) + constant, abs=1e-6
    )
    steps = np.eye(free_mask.sum()) * 1e-4
    assert (
        max(abs(evaluate_log_likelihood(step) - evaluate_log_likelihood(-step)) for step in steps) / 2e-4
        < 0.02
    )
    curvature = [
        [
            evaluate_log_likelihood(first_step - second_step)
            + evaluate_log_likelihood(second_step - first_step)
            - evaluate_log_likelihood(first_step + second_step)
            - evaluate_log_likelihood(-first_step - second_step)
            for first_step in steps
        ]
        for second_step in steps
    ]
    np.testing.assert_allclose(
        effects.se, np.sqrt(np.linalg.inv(np.array(curvature) / 4e-8).diagonal()[-2:]), rtol=5e-3
    )


def test_single_class_equals_cml_fit_on_long_test():
    result = xlrasch.fit(
        simulate_responses(SimulationCondition(150, 60, max_score=3, missing_rate=0.1), 2), method="cmle"
    )
    np.testing.assert_allclose(xlrasch.mixture_items(result, 1).class_1, result.items.measure, atol=1e-4)
    assert xlrasch.mixture_effects(result, 1).empty


def test_classes_are_recovered_when_multistart_uses_subsample():
    data, _, second_class_mask = simulate_two_classes(2600, 10)
    classes = xlrasch.mixture_subjects(xlrasch.fit(data), 2, restarts=5)["class"]
    assert ((classes == 2) == second_class_mask)[classes.notna()].mean() > 0.9


def test_classes_are_reproducible_and_independent_of_subject_order():
    data, covariates, _ = simulate_two_classes()
    first, repeated, reordered = (
        xlrasch.mixture_subjects(xlrasch.fit(frame), 3, covariates, restarts=6)
        for frame in (data, data, data[::-1])
    )
    pd.testing.assert_frame_equal(first, repeated, check_exact=True)
    posteriors = first.filter(like="class_")
    np.testing.assert_allclose(reordered.filter(like="class_")[::-1], posteriors, atol=1e-3)
    assert posteriors.mean().is_monotonic_decreasing
    assert (first["class"].isna() == data.sum(axis=1).isin([0, 6])).all()


def test_empty_class_is_reported_in_every_table():
    result = xlrasch.fit(np.array([[0, 1], [1, 0], [1, 0]] * 10), classes=3)
    assert all("Empty class" in " ".join(result.table(name).note.dropna()) for name in MIXTURE_TABLE_NAMES)


def test_nonconvergence_is_reported(monkeypatch):
    monkeypatch.setattr(search, "_MAX_MULTISTART_SCREENING_ITERATIONS", 1)
    monkeypatch.setattr(search, "_MAX_MULTISTART_REFINEMENT_ITERATIONS", 1)
    assert "Not converged" in xlrasch.mixtures(xlrasch.fit(simulate_two_classes()[0]), 2).note[2]


def to_cell_rows(frame):
    return [["Name", *frame.columns], *frame.reset_index().to_numpy().tolist()]


def test_all_covariate_input_forms_agree():
    data, covariates, _ = simulate_two_classes()
    result = xlrasch.fit(data)
    cells = [row[1:] for row in to_cell_rows(covariates)]
    expected = xlrasch.mixture_effects(result, 2, covariates)
    assert expected.index.tolist() == ["intercept", "age", "sex: m"]
    for covariate_input in (covariates[::-1], cells, cells[1:]):
        np.testing.assert_allclose(xlrasch.mixture_effects(result, 2, covariate_input).z, expected.z)
    for headings in ("age, sex", ["age", "sex"]):
        joined_result = xlrasch.fit(data.join(covariates), classes=2, covariates=headings)
        pd.testing.assert_frame_equal(joined_result.table("mixture_effects"), expected)
    log_likelihood = xlrasch.mixtures(result, 2, covariates).loglik[2]
    inputs_with_empty_row = [
        [*rows[:9], [None] * len(rows[0]), *rows[9:]] for rows in (to_cell_rows(data), cells)
    ]
    for table, covariate_input in (
        (to_cell_rows(data), cells),
        (to_cell_rows(data.join(covariates)), "age,sex"),
        inputs_with_empty_row,
    ):
        assert xlrasch.call("RASCH_MIX", table, 2, covariate_input)[2][1] == pytest.approx(log_likelihood)


def test_subjects_with_missing_covariate_are_excluded():
    data, covariates, _ = simulate_two_classes()
    table = xlrasch.mixtures(xlrasch.fit(data), 2, covariates.age.iloc[5:].reindex(data.index))
    assert "5 subjects" in table.note[1]
    np.testing.assert_allclose(table.bic, xlrasch.mixtures(xlrasch.fit(data[5:]), 2, covariates.age[5:]).bic)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 9}, "from 1 to 8"),
        ({"score_model": "meanvar"}, "needs complete data"),
        ({"score_model": "restricted"}, "restricted needs complete data"),
        ({"covariates": "age"}, 'no column "age"'),
        ({"covariates": [1, 2, 3]}, "3 cells"),
        ({"covariates": [7] * 300}, "does not vary"),
        ({"covariates": [[n, 2 * n] for n in range(300)]}, "collinear with other"),
        ({"covariates": [*range(299), "#N/A"]}, "S299 is #N/A"),
        ({"covariates": [*range(299), "old"]}, 'such as "old"'),
    ],
)
def test_invalid_options_raise_error(options, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.mixtures(xlrasch.fit(simulate_two_classes(missing_rate=0.1)[0]), **options)


@pytest.fixture
def fitted_class_counts(monkeypatch):
    """The class count of each call of `run_multistart`, in order."""
    class_counts = []

    def record_multistart(screening_cases, cases, class_count, *arguments):
        class_counts.append(class_count)
        return search.run_multistart(screening_cases, cases, class_count, *arguments)

    monkeypatch.setattr(selection, "run_multistart", record_multistart)
    return class_counts


def compute_other_tables(result, groups):
    """Compute every table but the mixture's, with options that the mixture does not use."""
    for name in TABLES:
        if (
            not name.startswith("facet")
            and name not in MIXTURE_TABLE_NAMES
            and name
            not in (
                "equate",
                "distractors",
                "change",
                "subscales",
                "subscale_measures",
            )
        ):
            result.table(name, groups=groups, item="Q3", subject="S1", cut=0.5)


@pytest.mark.parametrize("has_covariates", [False, True])
def test_tables_with_equal_options_share_one_fit(fitted_class_counts, has_covariates):
    data, covariates, _ = simulate_two_classes()
    result = xlrasch.fit(data)
    for get_table in (xlrasch.mixtures, xlrasch.mixture_items, xlrasch.mixture_subjects):
        # A copy checks that the cache compares covariates by value.
        get_table(result, 2, covariates.copy() if has_covariates else None, restarts=3)
        assert fitted_class_counts == [1, 2]
        compute_other_tables(result, covariates.sex)
    xlrasch.mixtures(result, 2, covariates if has_covariates else None, restarts=3, item="Q2", cut=1)
    assert fitted_class_counts == [1, 2]


@pytest.mark.parametrize(
    ("changed_options", "expected_class_counts"),
    [({"seed": 2}, [1, 2]), ({"classes": 3}, [1, 2, 3]), ({"covariates": list(range(300))}, [1, 2])],
)
def test_changed_option_causes_refit(fitted_class_counts, changed_options, expected_class_counts):
    result = xlrasch.fit(simulate_two_classes()[0])
    options = {"classes": 2, "restarts": 3, "seed": 1}
    xlrasch.mixtures(result, **options)
    fitted_class_counts.clear()
    xlrasch.mixture_items(result, **options | changed_options)
    assert fitted_class_counts == expected_class_counts
    xlrasch.mixture_subjects(result, **options)
    assert fitted_class_counts == expected_class_counts
