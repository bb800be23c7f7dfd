"""The options origin and unit: locations, distances and unitless values against the same fit in logits."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xlrasch
from studies.raters import simulate_ratings
from tests.support import synthetic_data
from tests.support.report_pages import list_charts
from xlrasch.analyses.registry import TABLES
from xlrasch.core.pages import Paragraph
from xlrasch.pipeline import run_analysis
from xlrasch.pipeline.options import resolve_options
from xlrasch.reporting.contents import plan_report

ORIGIN, UNIT, CUT = 500, 80, 0.3
SCALE_OPTIONS = f"origin={ORIGIN}; unit={UNIT}"
# Per table, patterns for the labels of (locations, distances). All other values must be unchanged.
RESCALED_LABEL_PATTERNS = {
    **dict.fromkeys(("items", "subjects", "scoretable", "decisions"), ("measure", "se|real_se")),
    **dict.fromkeys(("item_tests", "splitter"), ("measure: .*", "se: .*")),
    "summary": ("(subject|item|population) mean", "(subject|item|population) s[de]|targeting"),
    "cut": ("cut|measure .*", "se .*"),
    "thresholds": ("", r"step_\d"),
    "categories": ("", "(average|expected)_measure|threshold(_se)?|thurstone"),
    "dif": ("", "contrast|se|lower|upper"),
    "population": ("mean", "se|sd"),
    "latent_regression": ("coefficient", "se|residual_sd"),
    "subscale_measures": ("measure: .*", "se: .*"),
    "plausible_values": (r"pv\d+", ""),
    "interaction": ("", "sigma|se"),
    "expectation": ("ability|difficulty", r"s\.e\."),
    "mixture_items": (r"class_\d", ""),
}
FACET_TABLES = ("facets", "facet_summary", "facet_bias")
SEPARATELY_TESTED_TABLES = ("bank", "equate", "findings", "change", *FACET_TABLES)


@cache
def fit_on_both_scales(model):
    """Return results for the same data in logits and on the scale of ORIGIN and UNIT."""
    scores = synthetic_data.simulate_score_frame(model, 150, 6, seed=3)
    # Groups that depend on Q2 induce DIF in Q2.
    groups = np.where(scores["Q2"] + np.arange(150) % 3 > 1, "A", "B")
    options = {"model": model, "groups": groups, "item": "Q4", "subject": "S5", "classes": 2, "restarts": 2}
    options["subscales"] = "A:Q1..Q3, B:Q4..Q6"
    options["sections"] = "mixture"
    scaled_result = xlrasch.fit(scores, origin=ORIGIN, unit=UNIT, cut=ORIGIN + UNIT * CUT, **options)
    return xlrasch.fit(scores, cut=CUT, **options), scaled_result


def rescale_cell(cell, labels, patterns):
    """Transform `cell` as a location or a distance if one of `labels` matches that element of `patterns`."""
    if isinstance(cell, int | float):
        for pattern, origin in zip(patterns, (ORIGIN, 0)):
            if pattern and any(re.fullmatch(pattern, str(label)) for label in labels):
                return origin + UNIT * cell
    return cell


def build_report_pages(result):
    settings = result.settings.with_options({"sections": "diagnostics,interaction,mixture"})
    return plan_report(result.calibration, resolve_options(settings).analysis, False).pages


@pytest.mark.parametrize("table_name", [name for name in TABLES if name not in SEPARATELY_TESTED_TABLES])
def test_table_cells_are_rescaled(table_name):
    patterns = RESCALED_LABEL_PATTERNS.get(table_name, ("", ""))
    comparison_count = 0
    for model in ("dichotomous", "partial_credit"):
        try:
            logit_rows, scaled_rows = (
                run_analysis(table_name, result.calibration, result.settings).to_rows()
                for result in fit_on_both_scales(model)
            )
        except xlrasch.RaschError:
            # Some model tests apply only to dichotomous items.
            continue
        scaled_rows = [row for row in scaled_rows if row[0] not in ("origin", "unit")]
        for logit_row, scaled_row in zip(logit_rows, scaled_rows, strict=True):
            expected = [
                rescale_cell(cell, (heading, logit_row[0]), patterns)
                for heading, cell in zip(logit_rows[0], logit_row)
            ]
            # The convergence cells in the corner are unitless.
            if table_name == "expectation" and logit_row[0] in ("difficulty", "s.e."):
                expected[-2:] = logit_row[-2:]
            assert scaled_row == pytest.approx(expected, abs=1e-7)
        comparison_count += 1
    assert comparison_count


@pytest.mark.parametrize("table_name", [*FACET_TABLES, "subjects", "items"])
def test_facet_tables_are_rescaled(table_name):
    data = simulate_ratings(40, 3, 4, 0)
    logit_table = xlrasch.fit(data, facets="Rater").table(table_name)
    expected = logit_table.apply(
        lambda column: column.map(lambda cell: rescale_cell(cell, [column.name], ("measure", "se|size")))
    )
    pd.testing.assert_frame_equal(
        xlrasch.fit(data, facets="Rater", origin=ORIGIN, unit=UNIT).table(table_name), expected
    )


def test_findings_use_reporting_unit():
    logit_result, scaled_result = fit_on_both_scales("dichotomous")
    logit_findings, scaled_findings = xlrasch.findings(logit_result), xlrasch.findings(scaled_result)
    columns = ["severity", "kind", "where"]
    assert logit_findings[columns].equals(scaled_findings[columns])
    contrast = abs(logit_result.table("dif").loc["Q2", "contrast"])
    assert f"Q2 is {UNIT * contrast:.2f} scale units" in " ".join(scaled_findings["finding"])


def test_thresholds_are_rescaled_as_distances():
    logit_result, scaled_result = fit_on_both_scales("partial_credit")
    np.testing.assert_allclose(scaled_result.thresholds, UNIT * logit_result.thresholds)


@pytest.mark.parametrize(
    "function_name", ["UCON_SUBJ", "UCON_ITEM", "RASCH_SUBJ", "RASCH_ITEM", "UCON_THRESH"]
)
def test_real_statistics_functions_are_rescaled(function_name):
    cells = synthetic_data.to_cell_rows(synthetic_data.simulate_score_frame("rating_scale"))

    def compute_values(options):
        rows = xlrasch.call(function_name, cells, True, 100, 1e-5, options)
        return synthetic_data.to_float_array([row[1:] for row in rows])

    origins = [0] if function_name == "UCON_THRESH" else [ORIGIN, 0]
    np.testing.assert_allclose(compute_values(SCALE_OPTIONS), UNIT * compute_values("seed=1") + origins)


def test_report_charts_and_text_use_reporting_scale():
    logit_result, scaled_result = fit_on_both_scales("dichotomous")
    logit_pages = {page.name: page for page in build_report_pages(logit_result)}
    scaled_pages = {page.name: page for page in build_report_pages(scaled_result)}
    charts = [chart for page in scaled_pages.values() for chart in list_charts(page)]
    axis_titles = [axis.title for chart in charts for axis in (chart.x_axis, chart.y_axis)]
    blocks = [block for page in scaled_pages.values() for block in page.blocks]
    section_captions = [block.text for block in blocks if isinstance(block, Paragraph) and block.is_caption]
    text = " ".join([*axis_titles, *section_captions, *(page.caption for page in scaled_pages.values())])
    assert "logit" not in text.lower().replace("per squared logit", "")
    scale_formula = "500 + 80 \N{MULTIPLICATION SIGN} logits"
    assert any(scale_formula in str(page_block) for page_block in scaled_pages["Summary"].blocks)

    for section_title, series_name in (("Fit map", "Items"), ("Item curves", "Observed")):
        logit_x, scaled_x = (
            next(
                series.x
                for series in list_charts(pages["Item fit"], section_title)[0].series
                if series.name == series_name
            )
            for pages in (logit_pages, scaled_pages)
        )
        np.testing.assert_allclose(scaled_x, ORIGIN + UNIT * logit_x)

    difficulties = scaled_result.items["measure"].to_numpy()
    [wright_map] = list_charts(scaled_pages["Summary"], "Wright map")
    item_points = next(series for series in wright_map.series if series.name == "Items")
    half_bin_width = (wright_map.y_axis.maximum - wright_map.y_axis.minimum) / 24 / 2
    expected_locations = ORIGIN + UNIT * logit_result.items["measure"].to_numpy()
    np.testing.assert_allclose(item_points.y, np.sort(expected_locations), atol=half_bin_width)
    item_curve = list_charts(scaled_pages["Item fit"], "Item curves")[0].series[0]
    np.testing.assert_allclose(item_curve.y, 1 / (1 + np.exp((difficulties[0] - item_curve.x) / UNIT)))
    error_curve = list_charts(scaled_pages["Score table"])[1].series[0]
    probabilities = 1 / (1 + np.exp((difficulties - error_curve.x[:, None]) / UNIT))
    expected_errors = UNIT / np.sqrt((probabilities * (1 - probabilities)).sum(1))
    plotted_mask = np.isfinite(error_curve.y)
    np.testing.assert_allclose(error_curve.y[plotted_mask], expected_errors[plotted_mask])


def test_methods_paragraph_lists_anchors():
    scores = synthetic_data.simulate_score_frame()
    result = xlrasch.fit(scores, anchors={"Q1": 1, "Q2": 2, "Q3": 0}, release="Q3")
    text = str(build_report_pages(result)[0].blocks)
    assert "2 anchor items (Q1" in text and "not used for Q3" in text and "centred" not in text


@pytest.mark.parametrize("function_name", ["RASCH_EXP", "RASCH_FIT"])
@pytest.mark.parametrize("options", [SCALE_OPTIONS, "origin=50; unit=10", "unit=10"])
def test_rescaled_fixed_parameters_raise_error(function_name, options):
    scores = synthetic_data.simulate_score_frame()
    cells = synthetic_data.to_cell_rows(scores)
    abilities = xlrasch.call("RASCH_SUBJ", cells, True, 100, 1e-5, options)
    difficulties = xlrasch.call("RASCH_ITEM", cells, True, 100, 1e-5, options)
    with pytest.raises(xlrasch.RaschError, match=r"origin=50+; unit=10"):
        xlrasch.call(
            function_name, synthetic_data.to_cell_rows(scores, has_labels=False), abilities, difficulties
        )


@pytest.mark.parametrize("model", ["dichotomous", "partial_credit"])
@pytest.mark.parametrize("options", ["unit=2", "origin=50; unit=4.55", "unit=0.5", SCALE_OPTIONS])
def test_fixed_parameter_functions_take_the_unit_and_notice_its_absence(model, options):
    scores = synthetic_data.simulate_score_frame(model, 60)
    cells = synthetic_data.to_cell_rows(scores)
    arguments = [
        synthetic_data.to_cell_rows(scores, has_labels=False),
        *(xlrasch.call(name, cells, True, 100, 1e-5, options) for name in ("RASCH_SUBJ", "RASCH_ITEM")),
        None if model == "dichotomous" else xlrasch.call("RASCH_THRESH", cells, options),
    ]
    with pytest.raises(xlrasch.RaschError, match="unit="):
        xlrasch.call("RASCH_FIT", *arguments)
    expected = xlrasch.call("RASCH", cells, True, 100, 1e-5, options)
    actual = xlrasch.call("RASCH_EXP", *arguments, options)
    assert_allclose([row[1:-1] for row in actual[1:-2]], [row[1:-1] for row in expected[1:-2]], atol=1e-6)
