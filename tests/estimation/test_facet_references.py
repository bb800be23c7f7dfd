"""The many-facet model against outside results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xlrasch

MODELS = {"rsm": "rating_scale", "pcm": "partial_credit"}
CASES = [
    *(
        f"{name}.jmle_rsm"
        for name in ("binary", "guilford", "immer04b", "interview", "ratings2", "sparse_rsm")
    ),
    *(f"{name}.jmle_pcm" for name in ("immer04b", "ptam3", "ratings2", "ratings3")),
]


def load_case(shared, case, **options):
    directory, name = shared / "reference/facets", case.partition(".")[0]
    facets = "rater, aspect" if name == "interview" else "rater"
    result = xlrasch.fit(directory / f"data/{name}.csv", facets=facets, **options)
    return result, json.loads((directory / f"expected/{case}.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_estimates_and_statistics_match_log_linear_fit(shared, case):
    result, expected = load_case(shared, case, model=MODELS[case[-3:]])
    elements, summary = result.table("facets"), result.table("facet_summary")
    assert result.loglik == pytest.approx(expected["loglik"], abs=1e-5)
    for key, name in {
        "subjects": "subject",
        "raters": "rater",
        "aspect": "aspect",
        "criteria": "criterion",
    }.items():
        if block := expected.get(key):
            table = result.subjects if key == "subjects" else elements.loc[[name]].set_index("element")
            for column in {"measure", "se", "infit", "outfit", "count", "fair_average"} & block.keys():
                assert_allclose(table.loc[block["label"], column], block[column], atol=1e-5, rtol=0)
            assert summary.separation[name] == pytest.approx(block["population"]["separation"], abs=1e-4)
            assert summary.chi_square[name] == pytest.approx(block["fixed_chi2"], rel=1e-5)
    for row, steps in zip(result.thresholds.to_numpy(float), expected["criteria"]["thresholds"], strict=True):
        assert_allclose(
            row[np.isfinite(row)], [step for step in np.atleast_1d(steps) if step is not None], atol=1e-5
        )
    extremes, agreement = expected["extreme_subjects"], expected["agreement"]
    assert_allclose(
        result.subjects.measure[np.atleast_1d(extremes["label"]).tolist()], extremes["measure"], atol=1e-5
    )
    shares = [agreement[key] / agreement["opportunities"] for key in ("observed", "expected")]
    assert_allclose(
        summary.loc["rater", ["agreement", "expected_agreement"]].astype(float), shares, atol=1e-6
    )
    if bias := expected.get("bias_rater_criterion"):
        table = (
            result.table("facet_bias")
            .set_index("other_element", append=True)
            .loc[list(zip(bias["rater"], bias["criterion"]))]
        )
        for column in ("size", "se", "t"):
            values = np.array(bias[column], float)
            assert_allclose(table[column][np.isfinite(values)], values[np.isfinite(values)], atol=1e-4)


@pytest.mark.parametrize(("name", "tolerance"), [("binary", 1e-5), ("interview", 0.06)])
def test_measures_match_facets_program(shared, name, tolerance):
    result, expected = load_case(shared, f"{name}.published", model="rating_scale")
    assert_allclose(result.subjects.measure, expected["subjects"]["measure"], atol=tolerance)
    assert_allclose(result.table("facets").measure["rater"], expected["raters"]["measure"], atol=tolerance)
    assert_allclose(result.items.measure, expected["criteria"]["measure"], atol=tolerance)


def test_measures_match_facets_program_on_other_origins(shared):
    result, expected = load_case(shared, "sparse_rsm.published")
    severities = result.table("facets").measure["rater"].to_numpy()
    offset = 0.6 - severities[:2].mean()
    assert_allclose(severities + offset, expected["raters"], atol=1e-5)
    assert_allclose(result.subjects.measure + offset, expected["subjects"], atol=1e-5)
    result, expected = load_case(shared, "guilford.published")
    measures = (
        pd.concat([result.subjects.measure, result.table("facets").set_index("element").measure])
        - result.subjects.measure.mean()
    )
    published = expected["subject_measure"] | expected["rater_measure"]
    assert_allclose(measures[[*published]], [*published.values()], atol=0.025)
