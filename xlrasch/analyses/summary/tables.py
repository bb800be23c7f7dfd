"""The summary table of a calibration, and the Statistics page that shows it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xlrasch.analyses.common.residuals import compute_unconditional_fit_statistics
from xlrasch.analyses.population.distribution import list_population_rows
from xlrasch.analyses.summary.reliability import (
    SeparationStatistics,
    compute_cronbach_alpha,
    compute_misfit_inflated_standard_errors,
    compute_separation_statistics,
    compute_targeting,
)
from xlrasch.core.arrays import BoolArray, FloatArray, compute_masked_sums
from xlrasch.core.errors import RaschError
from xlrasch.core.pages import Page, TableBlock
from xlrasch.core.table import Table
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration

_SUMMARY_HEADINGS = ("statistic", "value")


def build_summary_table(calibration: Calibration) -> Table:
    responses, sample, scale = calibration.responses, calibration.sample, calibration.scale
    subject_fit, item_fit = compute_unconditional_fit_statistics(get_jml_calibration(calibration))
    abilities = scale.transform_location(calibration.subject_abilities)
    difficulties = scale.transform_location(calibration.difficulties)
    ability_se = scale.transform_distance(calibration.ability_se[calibration.strata.stratum_indices])
    difficulty_se = scale.transform_distance(calibration.difficulty_se)
    response_count = int(responses.category_counts.sum())
    rows = [
        ("subjects", len(responses.subjects)),
        ("items", len(responses.items)),
        ("subjects estimated", int(sample.included_subject_mask.sum())),
        ("items estimated", int(sample.included_item_mask.sum())),
        ("answers", response_count),
        ("blanks", responses.unsplit.scores.size - response_count),
        ("lowest score", responses.min_code),
        ("highest score", responses.min_code + responses.max_score),
        ("model", calibration.specification.name),
        ("method", calibration.options.method),
        ("abilities", calibration.options.subject_estimator),
        ("converged", "yes" if calibration.converged else "no"),
        ("iterations", calibration.iteration_count),
        ("log-likelihood", calibration.log_likelihood),
        *_iter_separation_rows(
            "subject",
            abilities,
            ability_se,
            subject_fit.infit,
            sample.included_subject_mask,
            calibration.has_posterior_measures,
            responses.weights,
        ),
        *_iter_separation_rows(
            "item", difficulties, difficulty_se, item_fit.infit, sample.included_item_mask
        ),
        ("targeting", scale.transform_distance(compute_targeting(calibration))),
        ("alpha", compute_cronbach_alpha(responses)),
        *([] if scale.is_logits else [("origin", scale.origin), ("unit", scale.unit)]),
        *zip(("population mean", "population se", "population sd"), _estimate_population(calibration)),
        *zip(("floor (%)", "ceiling (%)"), _compute_floor_and_ceiling(calibration)),
        *(("note", note) for note in calibration.notes),
    ]
    return Table.from_rows("Summary", _SUMMARY_HEADINGS, rows)


def _compute_floor_and_ceiling(calibration: Calibration) -> list[float]:
    """Return the percentages of the subjects with the lowest and the highest score that their items allow."""
    responses, strata = calibration.responses, calibration.strata
    bounds = compute_masked_sums(strata.observed_mask, (responses.item_ranges - responses.min_code).T)
    counts = strata.subject_counts * (strata.response_counts > 0)
    return (100 * counts @ (strata.raw_scores[:, None] == bounds) / counts.sum()).tolist()


def _estimate_population(calibration: Calibration) -> tuple[float, ...]:
    try:
        return list_population_rows(calibration, None)[0][2:]
    except RaschError:  # the population table gives the cause
        return (np.nan,) * 3


def _iter_separation_rows(
    facet: str,
    measures: FloatArray,
    model_se: FloatArray,
    infit: FloatArray,
    included_mask: BoolArray,
    are_posterior_means: bool = False,
    weights: FloatArray | None = None,
) -> Iterator[tuple[str, Any]]:
    """Yield the (statistic, value) rows of `facet`, which is "subject" or "item"."""

    def compute_statistics(mask: BoolArray, standard_errors: FloatArray) -> SeparationStatistics:
        selected_weights = None if weights is None else weights[mask]
        return compute_separation_statistics(
            measures[mask], standard_errors[mask], are_posterior_means, selected_weights
        )

    statistics = compute_statistics(included_mask, model_se)
    yield f"{facet} mean", statistics.mean
    yield f"{facet} sd", statistics.standard_deviation
    yield f"{facet} reliability", statistics.reliability
    yield f"{facet} separation", statistics.separation
    yield f"{facet} strata", statistics.strata
    inflated_se = compute_misfit_inflated_standard_errors(model_se, infit)
    measured_mask = ~np.isnan(measures)
    for variant, sample_mask, standard_errors in (
        ("real", included_mask, inflated_se),
        ("with extremes", measured_mask, model_se),
        ("real, with extremes", measured_mask, inflated_se),
    ):
        statistics = compute_statistics(sample_mask, standard_errors)
        yield f"{facet} reliability ({variant})", statistics.reliability
        yield f"{facet} separation ({variant})", statistics.separation


def build_statistics_page(calibration: Calibration) -> Page:
    rows = [
        row for row in build_summary_table(calibration).to_rows(include_headings=False) if row[0] != "note"
    ]
    caption = "Real figures widen each error by the misfit. Extremes are zero and perfect scores."
    return Page("Statistics", caption, (TableBlock(Table.from_rows("", _SUMMARY_HEADINGS, rows)),))
