"""The grouped rating scale model, against TAM, its two special cases and independent implementations."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, strategies
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import xlrasch
from tests.estimation.test_reference_results import REFERENCE_DIRECTORY, assert_matches_tam, read_json
from tests.support import reference_implementation
from tests.support.synthetic_data import SEEDS, simulate_score_frame, to_cell_rows, to_table_frame
from xlrasch.analyses.registry import TABLES
from xlrasch.hosts.cli import main

DATA_PATH = REFERENCE_DIRECTORY / "threshold_groups.csv"
GROUPS = "Q01..Q04, Q05+Q06+Q09"


@pytest.fixture(scope="module")
def scores():
    return pd.read_csv(DATA_PATH, index_col=0)


@pytest.fixture(scope="module")
def result(scores):
    return xlrasch.fit(scores, threshold_groups=GROUPS)


def test_estimates_match_tam_with_the_equivalent_design_matrix(result, scores):
    expected = read_json(REFERENCE_DIRECTORY / "threshold_groups.json")
    assert result.model == "grouped_rating_scale"
    assert_matches_tam(result, expected)
    assert expected["removed"]["persons"]
    for estimator in ("ml", "wle"):
        subjects = xlrasch.fit(scores, threshold_groups=GROUPS, abilities=estimator).subjects
        assert_allclose(subjects.measure, expected["everyone"][estimator], atol=1e-5)


@pytest.mark.parametrize("method", ["ucon", "cmle", "penalized"])
@pytest.mark.parametrize(
    ("groups", "model"),
    [("Q1..Q6", "rating_scale"), ("Q1, Q2, Q3, Q4, Q5, Q6", "partial_credit")],
    ids=["one", "none"],
)
def test_one_group_is_the_rating_scale_model_and_none_is_partial_credit(groups, model, method):
    scores = simulate_score_frame("rating_scale", 80, 6, missing_rate=0.1)
    actual = xlrasch.fit(scores, threshold_groups=groups, method=method)
    expected = xlrasch.fit(scores, model=model, method=method)
    for name in ("items", "subjects", "categories", "summary"):
        pd.testing.assert_frame_equal(actual.table(name), expected.table(name), check_exact=True)


@given(seed=SEEDS, first_group_size=strategies.integers(2, 4))
def test_the_likelihood_lies_between_those_of_the_two_special_cases(seed, first_group_size):
    scores = simulate_score_frame("rating_scale", 150, 6, max_score=2, seed=seed)
    log_likelihoods = [
        xlrasch.fit(scores, method="cmle", **options).loglik
        for options in (
            {"model": "rating_scale"},
            {"threshold_groups": f"Q1..Q{first_group_size}, Q{first_group_size + 1}..Q6"},
            {"threshold_groups": f"Q1..Q{first_group_size}"},
            {"model": "partial_credit"},
        )
    ]
    assert (np.diff(log_likelihoods) > -1e-8).all()


def test_conditional_estimates_match_enumeration():
    scores = simulate_score_frame("rating_scale", 200, 5, max_score=2, seed=3)
    observed = scores.to_numpy(int)
    patterns = np.array(list(itertools.product(range(3), repeat=5)))
    scale_indices = [0, 1, 0, 2, 1]

    def compute_negative_log_likelihood(parameters):
        difficulties, thresholds = np.append(parameters[:4], -parameters[:4].sum()), parameters[4:]
        observed_log_weights, pattern_log_weights = (
            -(rows @ difficulties + (rows == 1) @ thresholds[scale_indices]) for rows in (observed, patterns)
        )
        esf = np.bincount(patterns.sum(1), np.exp(pattern_log_weights))
        return -(observed_log_weights - np.log(esf[observed.sum(1)])).sum()

    expected = minimize(compute_negative_log_likelihood, np.zeros(7), jac="3-point")
    actual = xlrasch.fit(scores, threshold_groups="Q1+Q3, Q2+Q5", method="cmle")
    assert actual.loglik == pytest.approx(-expected.fun, abs=1e-7)
    assert_allclose(actual.items.measure[:4], expected.x[:4], atol=1e-4)
    assert_allclose(actual.thresholds.step_1, expected.x[4:][scale_indices], atol=1e-4)


def test_existence_check_agrees_with_the_defining_linear_program():
    outcome_counts = Counter()
    for seed in range(500):
        rng = np.random.default_rng(seed)
        subject_count, item_count, max_score = rng.integers(4, 16), rng.integers(3, 8), rng.integers(2, 4)
        scores = simulate_score_frame(
            "rating_scale", subject_count, item_count, max_score=max_score, seed=seed
        )
        scores = scores.mask(rng.random(scores.shape) < rng.choice([0, 0.15]))
        scales = dict(zip(scores.columns, rng.integers(0, 3, item_count).tolist()))
        groups = [[item for item in scales if scales[item] == scale] for scale in set(scales.values())]
        included = reference_implementation.remove_extreme_scores(scores, scales)
        has_mle = not included.empty and reference_implementation.has_finite_mle(
            included.to_numpy(), [scales[item] for item in included.columns]
        )
        outcome_counts[has_mle] += 1
        try:
            result = xlrasch.fit(scores, threshold_groups=groups, highest=3)
        except xlrasch.RaschError as error:
            assert not has_mle and "iterations" not in str(error), f"seed {seed}: {error}"
        else:
            assert has_mle, f"seed {seed}"
            for table, labels in ((result.subjects, included.index), (result.items, included.columns)):
                assert list(table.index[table.status == "estimated"]) == list(labels), f"seed {seed}"
    assert min(outcome_counts[True], outcome_counts[False]) >= 50, outcome_counts


def test_an_extreme_item_is_measured_on_its_groups_scale(scores):
    scores = scores.assign(Q10=3.0, Q11=0.0)
    result = xlrasch.fit(scores, threshold_groups="Q01..Q04+Q10, Q05+Q06+Q09+Q11")
    abilities = result.subjects.measure[result.subjects.status == "estimated"]
    for item, member, expected_total in (("Q10", "Q01", 3 * len(abilities) - 0.3), ("Q11", "Q05", 0.3)):
        thresholds = result.thresholds.loc[member].dropna().to_numpy()
        assert_allclose(result.thresholds.loc[item].dropna(), thresholds)
        means = reference_implementation.compute_moments(
            abilities, result.items.measure[item] + thresholds[None]
        )[0]
        assert means.sum() == pytest.approx(expected_total)


@pytest.mark.parametrize(
    "groups",
    ["q04..Q01, Q05..Q06+Q09", ["Q01..Q04", ["Q05", "Q06", "Q09"]], "Q01+Q02+Q03..Q04, Q05+Q06+*9, Q07"],
)
def test_equivalent_patterns_give_the_same_fit(result, scores, groups):
    assert xlrasch.fit(scores, threshold_groups=groups).loglik == result.loglik


def test_an_exact_label_takes_precedence_over_a_pattern(result, scores):
    scores = scores.rename(columns={"Q07": "Q0*", "Q08": "Q01+Q02"})
    assert xlrasch.fit(scores, threshold_groups=f"{GROUPS}, Q0*, Q01+Q02").loglik == result.loglik


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold_groups": "Q01..Q04, Q04+Q05"}, "Q04 in more than one group"),
        ({"threshold_groups": "Q01..Q44"}, 'threshold_groups: There is no item "Q44"'),
        ({"threshold_groups": "mood*"}, "matches no item"),
        ({"threshold_groups": GROUPS, "model": "rating_scale"}, "conflicts with threshold_groups"),
    ],
)
def test_invalid_groups_raise_an_error_that_names_the_cause(scores, options, message):
    with pytest.raises(xlrasch.RaschError, match=message):
        xlrasch.fit(scores, **options)


def test_categories_are_pooled_by_group(result, scores):
    categories = result.table("categories")
    assert list(categories.index.unique()) == ["Q01+Q02+Q03+Q04", "Q05+Q06+Q09", "Q07", "Q08"]
    included = scores.loc[result.subjects.status == "estimated", ["Q05", "Q06", "Q09"]]
    expected_counts = [(included == code).sum().sum() for code in range(3)]
    assert list(categories.loc["Q05+Q06+Q09", "count"]) == expected_counts


def test_andersens_test_counts_each_groups_thresholds_once(result):
    # 8 free difficulties, and 2 + 1 + 2 + 0 free thresholds.
    groups = ["ab"[index % 2] for index in range(len(result.subjects))]
    assert xlrasch.tests(result, groups).df["Andersen LR"] == 13


def test_an_anchored_member_fixes_the_thresholds_of_its_group(result, scores):
    bank = xlrasch.bank(result).loc[["Q01", "Q05"]]
    anchored = xlrasch.fit(scores, threshold_groups=GROUPS, anchors=bank)
    assert_allclose(anchored.thresholds, result.thresholds, atol=1e-6)
    assert_allclose(anchored.items.measure, result.items.measure, atol=1e-6)
    with pytest.raises(xlrasch.RaschError, match="thresholds differ among Q01, Q05"):
        xlrasch.fit(scores, threshold_groups="Q01..Q05", anchors=bank)


def test_every_interface_gives_the_same_fit(result, scores):
    rows = xlrasch.call("UCON_ITEM", to_cell_rows(scores), True, None, 1e-5, f"threshold_groups={GROUPS}")
    assert_allclose([row[1] for row in rows], result.items.measure)
    table = to_table_frame(
        xlrasch.call("RASCH_ITEMSTATS", to_cell_rows(scores), f"threshold_groups={GROUPS}")
    )
    assert_allclose(table.measure, result.items.measure)
    flags = ["--threshold-groups", "Q01..Q04", "--threshold-groups", "Q05+Q06+Q09", "--table", "summary"]
    output = CliRunner().invoke(main, ["analyze", str(DATA_PATH), *flags]).stdout
    assert f"log-likelihood,{result.loglik:.4f}"[:-1] in output


@pytest.mark.parametrize(
    "name",
    sorted(
        TABLES.keys()
        - {"equate", "exact_items", "exact_pairs", "change", "facets", "facet_summary", "facet_bias"}
    ),
)
def test_every_table_supports_groups(result, name):
    groups = ["ab"[index % 2] for index in range(len(result.subjects))]
    table = result.table(
        name,
        groups=groups,
        item="Q05",
        subject="S001",
        cut=0,
        classes=2,
        restarts=2,
        subscales="A:Q01..Q04, B:Q05..Q09",
    )
    assert len(table)


@pytest.fixture(scope="module", params=[(1, 4), (0, 3), (2, 5), (1, 2)], ids=str)
def two_formats(request):
    """Return scores with a1..a4 coded 1 to 5 and b1..b4 on another range, and a copy with b1 reversed."""
    lowest, highest = request.param
    first = simulate_score_frame("rating_scale", 300, 4, seed=1, max_score=4) + 1
    second = simulate_score_frame("rating_scale", 300, 4, seed=1, max_score=highest - lowest) + lowest
    frame = pd.concat([first, second], axis=1).set_axis(
        [f"{g}{i}" for g in "ab" for i in range(1, 5)], axis=1
    )
    return frame, frame.assign(b1=lowest + highest - frame.b1, a2=6 - frame.a2)


def test_reverse_uses_the_range_of_the_group(two_formats):
    frame, reversed_frame = two_formats
    expected = xlrasch.fit(frame, threshold_groups="a*, b*")
    lowest = "b*:2" if frame.b1.min() == 2 else None  # a scale is not assumed to start at 2
    actual = xlrasch.fit(reversed_frame, threshold_groups="a*, b*", reverse="a2,b1", lowest=lowest)
    assert_allclose(actual.items.measure, expected.items.measure)
    bank_cells = xlrasch.call("RASCH_BANK", to_cell_rows(frame, has_labels=True), "threshold_groups=a*, b*")
    for subjects in (slice(None), slice(3)):
        assert_allclose(
            xlrasch.measure(reversed_frame.iloc[subjects], bank_cells, reverse="a2,b1").measure,
            xlrasch.measure(frame.iloc[subjects], bank_cells).measure,
        )
    for groups in (None, "a*, b*"):
        anchored = xlrasch.fit(reversed_frame, anchors=bank_cells, reverse="a2,b1", threshold_groups=groups)
        assert_allclose(anchored.subjects.measure, expected.subjects.measure, atol=1e-3)


def test_reverse_rejects_bounds_that_differ_from_the_groups(two_formats):
    frame, reversed_frame = two_formats
    bounds = {"lowest": min(frame.min().min(), 1), "highest": 5}
    with pytest.raises(xlrasch.RaschError, match="ambiguous"):
        xlrasch.fit(reversed_frame, threshold_groups="a*, b*", reverse="a2,b1", **bounds)


@pytest.mark.parametrize(
    ("dropped_label", "remaining_groups"), [("Q04", "Q01..Q03, Q05+Q06+Q09"), ("Q06", "Q01..Q04, Q05+Q09")]
)
def test_a_group_may_name_a_dropped_item(scores, dropped_label, remaining_groups):
    expected = xlrasch.fit(scores.drop(columns=dropped_label), threshold_groups=remaining_groups)
    for data in (scores, DATA_PATH):
        actual = xlrasch.fit(data, threshold_groups=GROUPS, drop_items=dropped_label)
        assert_allclose(actual.items.measure, expected.items.measure)


def test_commas_between_the_items_of_a_group_raise_an_error(scores):
    with pytest.raises(xlrasch.RaschError, match="Commas separate groups"):
        xlrasch.fit(scores, threshold_groups="Q01,Q02,Q03")


def test_likelihood_ratio_compares_the_groups_with_partial_credit():
    frame = simulate_score_frame("rating_scale", 400, 6, seed=2, max_score=3)
    grouped = xlrasch.fit(frame, method="cmle", threshold_groups="Q1..Q3, Q4+Q5")
    partial_credit = xlrasch.fit(frame, method="cmle", model="partial_credit")
    row = xlrasch.tests(grouped).loc["Rating scale against partial credit"]
    assert row.df == (2 + 1) * 2  # items that share another's two free thresholds
    assert row.statistic == pytest.approx(
        2 * (partial_credit.calibration.log_likelihood - grouped.calibration.log_likelihood)
    )


def test_a_group_with_two_response_formats_is_a_finding(two_formats):
    findings = xlrasch.findings(xlrasch.fit(two_formats[0], threshold_groups="a1..b3"))
    assert "Items of one threshold group" in findings.to_csv()
