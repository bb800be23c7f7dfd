"""The tables of a many-facet analysis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xlrasch.analyses.categories.tables import STEP_HEADING_PREFIX
from xlrasch.analyses.categories.thresholds import mask_lowest_category
from xlrasch.analyses.facets import statistics
from xlrasch.analyses.facets.findings import collect_facet_findings
from xlrasch.analyses.facets.statistics import ElementStatistics
from xlrasch.analyses.findings import tabulate_findings
from xlrasch.analyses.summary.reliability import compute_separation_statistics
from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Column, Table
from xlrasch.data.facets import find_rater_index
from xlrasch.data.responses import get_labels_by_index, select_labels
from xlrasch.data.subject_attributes import list_factors, resolve_attribute_column
from xlrasch.estimation.facets.calibration import FacetCalibration
from xlrasch.model.item_model import compute_andrich_steps

_MAX_UNEXPECTED_COUNT = 1_000
_MIN_UNEXPECTED_Z = 2


def _build_element_columns(
    calibration: FacetCalibration, elements: ElementStatistics, fair_averages: FloatArray
) -> dict[str, Column]:
    fit = elements.fit
    return {
        "measure": calibration.scale.transform_location(elements.measures),
        "se": calibration.scale.transform_distance(elements.standard_errors),
        **{"infit": fit.infit, "outfit": fit.outfit, "infit_z": fit.infit_z, "outfit_z": fit.outfit_z},
        "score": elements.scores,
        "count": elements.counts,
        "status": np.select(
            [elements.included_mask, np.isfinite(elements.measures)], ["estimated", "extreme"], "not measured"
        ).tolist(),
        "observed_average": elements.observed_averages,
        "fair_average": fair_averages,
    }


def build_subject_table(calibration: FacetCalibration, options: AnalysisOptions) -> Table:
    subjects = statistics.compute_facet_statistics(calibration, 0)
    columns = {
        "subject": subjects.labels,
        **_build_element_columns(calibration, subjects, statistics.compute_fair_averages(calibration, 0)),
    }
    if decisions := statistics.compute_decisions(calibration, options):
        for heading, mask in zip(("decision", "raw_decision"), decisions):
            columns[heading] = np.where(
                np.isnan(subjects.measures), np.array(None), np.where(mask, "meets", "below")
            )
    for name, column in list_factors(calibration.responses, options.groups):
        first_rows = np.unique(calibration.sample.facets[0].indices, return_index=True)[1]
        cells = resolve_attribute_column(calibration.responses, "groups", column)
        columns[f"{name} (group)" if name in columns else name] = get_labels_by_index(cells, first_rows)
    return Table.from_columns("Subjects", columns)


def build_item_table(calibration: FacetCalibration, _: AnalysisOptions) -> Table:
    items = statistics.compute_item_statistics(calibration)
    columns = _build_element_columns(calibration, items, statistics.compute_item_fair_averages(calibration))
    return Table.from_columns("Items", {"item": items.labels, **columns})


def build_element_table(calibration: FacetCalibration, _: AnalysisOptions) -> Table:
    blocks = [
        (
            statistics.compute_facet_statistics(calibration, index),
            statistics.compute_fair_averages(calibration, index),
        )
        for index in range(1, len(calibration.measures))
    ]
    blocks.append(
        (statistics.compute_item_statistics(calibration), statistics.compute_item_fair_averages(calibration))
    )
    headings = (
        "measure",
        "se",
        "infit",
        "outfit",
        "count",
        "observed_average",
        "fair_average",
        "infit_z",
        "outfit_z",
        "status",
    )
    rows: list[tuple[Any, ...]] = []
    for elements, fair_averages in blocks:
        columns = _build_element_columns(calibration, elements, fair_averages)
        rows += zip(
            [elements.name] * len(elements.labels), elements.labels, *(columns[each] for each in headings)
        )
    return Table.from_rows("Facets", ("facet", "element", *headings), rows)


def build_facet_summary_table(calibration: FacetCalibration, _: AnalysisOptions) -> Table:
    from scipy.special import chdtrc

    facets = calibration.sample.facets
    blocks = [statistics.compute_facet_statistics(calibration, index) for index in range(len(facets))]
    pair_count, *agreeing_counts = statistics.compute_agreement(calibration)
    rows = []
    for index, elements in enumerate([*blocks, statistics.compute_item_statistics(calibration)]):
        measures, errors = (
            elements.measures[elements.included_mask],
            elements.standard_errors[elements.included_mask],
        )
        separation = compute_separation_statistics(measures, errors)
        chi_square = float(errors**-2 @ (measures - np.average(measures, weights=errors**-2)) ** 2)
        df = len(measures) - 1
        has_pairs = index == find_rater_index(facets) and pair_count > 0
        agreement = [count / pair_count if has_pairs else np.nan for count in agreeing_counts]
        rows.append(
            (
                elements.name,
                separation.separation,
                separation.reliability,
                chi_square,
                df,
                chdtrc(df, chi_square) if df else np.nan,
                *agreement,
            )
        )
    headings = (
        "facet",
        "separation",
        "reliability",
        "chi_square",
        "df",
        "p",
        "agreement",
        "expected_agreement",
    )
    return Table.from_rows("Facet summary", headings, rows)


def build_bias_table(calibration: FacetCalibration, options: AnalysisOptions) -> Table:
    from scipy.special import stdtr

    biases, unit = list(statistics.iter_biases(calibration, options)), calibration.scale.unit
    t = np.array([bias.size / bias.se for bias in biases])
    p = np.minimum(
        2 * len(biases) * stdtr([bias.response_count - 1 or np.nan for bias in biases], -np.abs(t)), 1
    )
    rows = [
        (*bias[:2], unit * bias.size, unit * bias.se, t[index], p[index], *bias[4:])
        for index, bias in enumerate(biases)
    ]
    headings = (
        "element",
        "other_element",
        "size",
        "se",
        "t",
        "corrected_p",
        "other_facet",
        "count",
        "mean_residual",
    )
    return Table.from_rows("Bias", headings, rows)


def build_unexpected_table(calibration: FacetCalibration, _: AnalysisOptions) -> Table:
    sample, moments, min_code = calibration.sample, calibration.moments, calibration.responses.min_code
    z = (
        (calibration.scores - moments.mean)
        / np.sqrt(moments.variance.clip(1e-100))
        * calibration.included_mask
    )
    rows, columns = np.nonzero(np.abs(z) > _MIN_UNEXPECTED_Z)
    order = np.argsort(-np.abs(z[rows, columns]), kind="stable")[:_MAX_UNEXPECTED_COUNT]
    cells = rows[order], columns[order]
    subjects, *elements = (
        get_labels_by_index(facet.labels, facet.indices[cells[0]]) for facet in sample.facets
    )
    items = get_labels_by_index(calibration.responses.items, np.flatnonzero(sample.item_mask)[cells[1]])
    return Table(
        "Unexpected ratings",
        ("subject", "item", "observed", "expected", "z", *(facet.name for facet in sample.facets[1:])),
        (
            subjects,
            items,
            calibration.scores[cells].astype(int) + min_code,
            moments.mean[cells] + min_code,
            z[cells],
            *elements,
        ),
    )


def build_threshold_table(calibration: FacetCalibration, _: AnalysisOptions) -> Table:
    responses = calibration.responses
    steps = calibration.scale.transform_distance(
        mask_lowest_category(compute_andrich_steps(calibration.cumulative_thresholds))
    )
    columns = {
        f"{STEP_HEADING_PREFIX}{code}": row for code, row in enumerate(steps[1:], responses.min_code + 1)
    }
    return Table.from_columns(
        "Thresholds", {"item": select_labels(responses.items, calibration.sample.item_mask), **columns}
    )


def build_bank_table(calibration: FacetCalibration, options: AnalysisOptions) -> Table:
    """Return the estimated elements. The criteria come last, with their thresholds."""
    rows = [
        row[:4] for row in build_element_table(calibration, options).to_rows(False) if row[-1] == "estimated"
    ]
    thresholds, scale = build_threshold_table(calibration, options), calibration.scale
    lowest_codes = (
        calibration.sample.item_model.category_bounds[0] + calibration.responses.min_code
    ).tolist()
    tails: list[list[Any]] = [[code, *row[1:]] for code, row in zip(lowest_codes, thresholds.to_rows(False))]
    tails = [[None] * len(tails[0])] * (len(rows) - len(tails)) + tails
    headings = ("facet", "element", "measure", "se", "origin", "unit", "lowest", *thresholds.headings[1:])
    return Table.from_rows(
        "Bank", headings, [[*row, scale.origin, scale.unit, *tail] for row, tail in zip(rows, tails)]
    )


def build_summary_table(calibration: FacetCalibration, options: AnalysisOptions) -> Table:
    facets, summary = calibration.sample.facets, build_facet_summary_table(calibration, options)
    reliabilities = summary.get_column("reliability")
    rows = [
        ("subjects", len(facets[0].labels)),
        ("items", len(calibration.responses.items)),
        ("raters", len(facets[find_rater_index(facets)].labels)),
        ("ratings", int(calibration.responses.category_counts.sum())),
        ("model", calibration.specification.name),
        ("method", "ucon"),
        ("iterations", calibration.iteration_count),
        ("log-likelihood", calibration.log_likelihood),
        ("subject reliability", reliabilities[0]),
        ("item reliability", reliabilities[-1]),
        *(("note", note) for note in calibration.notes),
    ]
    return Table.from_rows("Summary", ("statistic", "value"), rows)


_BUILDERS: dict[str, Callable[[FacetCalibration, AnalysisOptions], Table]] = {
    "subjects": build_subject_table,
    "items": build_item_table,
    "facets": build_element_table,
    "facet_summary": build_facet_summary_table,
    "facet_bias": build_bias_table,
    "unexpected": build_unexpected_table,
    "thresholds": build_threshold_table,
    "bank": build_bank_table,
    "summary": build_summary_table,
    "findings": lambda calibration, options: tabulate_findings(collect_facet_findings(calibration, options)),
}


def build_facet_table(name: str, calibration: FacetCalibration, options: AnalysisOptions) -> Table:
    if name not in _BUILDERS:
        raise RaschError(f"The {name} table is not valid with facets.", f"Use one of {', '.join(_BUILDERS)}.")
    return _BUILDERS[name](calibration, options)
