"""The item and subject tables, and their report pages."""

import re
from collections.abc import Sequence

import numpy as np

from xlrasch.analyses.common.residuals import FitStatistics, compute_unconditional_fit_statistics
from xlrasch.analyses.common.table_columns import build_status_column
from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.analyses.common.total_scores import compute_stratum_raw_scores
from xlrasch.analyses.common.wording import get_subject_noun, is_questionnaire
from xlrasch.analyses.measures.estimator_comparison import estimate_comparison_difficulties
from xlrasch.analyses.measures.marks import (
    assign_grades,
    compute_item_percentages,
    compute_ranks,
    compute_subject_marks,
    compute_subject_percentages,
)
from xlrasch.analyses.measures.point_measure import compute_point_measure_correlations
from xlrasch.analyses.summary.reliability import compute_misfit_inflated_standard_errors
from xlrasch.analyses.verdicts import list_item_verdicts
from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Column, Table
from xlrasch.data.responses import Responses, compute_item_totals
from xlrasch.data.subject_attributes import list_factors, resolve_attribute_column
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration
from xlrasch.estimation.sample import Status

_CLASS_HEADING_PATTERN = re.compile(r"class|section|form|group|set|period|sheet|klasse|classe|clase|grupo")


def build_item_table(calibration: Calibration) -> Table:
    responses, sample = calibration.responses, calibration.sample
    jml_calibration = get_jml_calibration(calibration)
    correlations, expected_correlations = compute_point_measure_correlations(jml_calibration)
    _, item_fit = compute_unconditional_fit_statistics(jml_calibration)
    response_counts = responses.category_counts.sum(0)
    measure_columns = _build_measure_columns(
        calibration.scale,
        calibration.difficulties,
        calibration.difficulty_se,
        item_fit,
        compute_item_totals(responses.category_counts) + responses.min_code * response_counts,
        response_counts,
        np.where(sample.anchored_mask, Status.ANCHORED, sample.item_status),
    )
    correlation_columns = {"point_measure": correlations, "expected_point_measure": expected_correlations}
    columns = {"item": responses.items, **measure_columns, **correlation_columns}
    if any(texts := list_item_texts(responses)):
        columns["text"] = texts
    columns["percent_correct"] = compute_item_percentages(responses)
    return Table.from_columns("Items", columns)


def list_item_texts(responses: Responses) -> list[str | None]:
    texts = [column.text for column in responses.column_roles if column.role == "item"]
    if not any(texts):
        return [None] * len(responses.items)
    members = map(responses.get_member_indices, range(len(responses.items)))
    return [" + ".join(filter(None, (texts[index] for index in each))) or None for each in members]


def build_subject_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    stratum_indices = calibration.strata.stratum_indices
    subject_fit, _ = compute_unconditional_fit_statistics(get_jml_calibration(calibration))
    measure_columns = _build_measure_columns(
        calibration.scale,
        calibration.subject_abilities,
        calibration.ability_se[stratum_indices],
        subject_fit,
        compute_stratum_raw_scores(calibration)[stratum_indices],
        calibration.strata.response_counts[stratum_indices],
        calibration.sample.stratum_status[stratum_indices],
    )
    responses = calibration.responses
    columns = {"subject": responses.subjects, **measure_columns}
    columns["percent"] = compute_subject_percentages(calibration)
    columns["rank"] = compute_ranks(calibration)
    if options.grades:
        columns["grade"] = assign_grades(calibration, options.grades)
    # A formula over the scores alone may share its options with others, whose range has the groups.
    if responses.subject_attributes or not isinstance(options.groups, str):
        for name, column in list_factors(responses, options.groups, options.occasion):
            cells = resolve_attribute_column(responses, "groups", column)
            columns[f"{name} (group)" if name in columns else name] = list(cells)
    return Table.from_columns("Subjects", columns)


def _build_measure_columns(
    scale: ReportingScale,
    measures: FloatArray,
    standard_errors: FloatArray,
    fit: FitStatistics,
    raw_scores: IntArray,
    response_counts: IntArray,
    status_codes: IntArray,
) -> dict[str, Column]:
    inflated_errors = compute_misfit_inflated_standard_errors(standard_errors, fit.infit)
    return {
        "measure": scale.transform_location(measures),
        "se": scale.transform_distance(standard_errors),
        "infit": fit.infit,
        "outfit": fit.outfit,
        "infit_z": fit.infit_z,
        "outfit_z": fit.outfit_z,
        "score": raw_scores,
        "count": response_counts,
        "status": build_status_column(status_codes),
        "real_se": scale.transform_distance(inflated_errors),
    }


def _move_columns_to_front(title: str, columns: dict[str, Column], headings: Sequence[str]) -> Table:
    return Table.from_columns(
        title, {heading: columns[heading] for heading in headings if heading in columns} | columns
    )


def build_item_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    table = build_item_table(calibration)
    method, difficulties = estimate_comparison_difficulties(calibration)
    columns = dict(zip(table.headings, table.columns))
    columns[f"{method}_measure"] = calibration.scale.transform_location(difficulties)
    columns["verdict"] = list_item_verdicts(calibration, options)
    caption = "A higher measure is a harder item."
    if is_questionnaire(calibration.responses):
        columns["percent"] = columns.pop("percent_correct")
        caption = "Percent is the mean rating within its range. An item with a higher measure is rated lower."
    headings = ("item", "percent_correct", "percent", "verdict", "measure", "se", f"{method}_measure")
    caption += (
        f" Go by the verdict, which the findings explain; infit and outfit above {options.cutoff:g} are "
        "highlighted, but often arise by chance."
    )
    return build_table_page(
        "items", _move_columns_to_front("Items", columns, headings), caption, options.cutoff
    )


def build_subject_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    responses, table = calibration.responses, build_subject_table(calibration, options)
    columns = dict(zip(table.headings, table.columns))
    group_headings = [each for each in table.headings[table.headings.index("rank") + 1 :] if each != "grade"]
    for heading, cells in responses.subject_attributes.items():
        if _CLASS_HEADING_PATTERN.fullmatch(normalize_label(heading)) and heading not in columns:
            columns[heading] = list(cells)
            group_headings.append(heading)
    if responses.is_ranked:
        columns["marks"] = compute_subject_marks(calibration)[0]
    headings = ["subject", "marks", "score", "percent", "rank", *group_headings, "grade"]
    table = _move_columns_to_front("Subjects", columns, () if is_questionnaire(responses) else headings)
    caption = (
        f"Percent is of the items that the {get_subject_noun(responses)} answered. "
        f"Infit and outfit near 1 are as expected; above {options.cutoff:g} they are highlighted."
    )
    return build_table_page("subjects", table, caption, options.cutoff)
