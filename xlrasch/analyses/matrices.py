"""Subject-by-item tables and their report pages. Those with margins use the Real Statistics layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.analyses.common.residuals import (
    compute_expected_score_matrix,
    compute_standardized_residuals,
    compute_unconditional_fit_statistics,
    sum_squared_row_residuals,
)
from xlrasch.analyses.common.table_pages import build_table_size_error, check_table_row_count
from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page, TableBlock
from xlrasch.core.table import Column, Table
from xlrasch.data.responses import Responses, select_labels
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration, Measures
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.screening import screen_responses

# Larger matrices are too big to read, and would dominate the time to write a report.
MAX_MATRIX_CELLS = 100_000


def build_expectation_table(measures: Measures) -> Table:
    if isinstance(measures, Calibration):
        ability_se = measures.ability_se[measures.strata.stratum_indices]
        difficulty_se = measures.difficulty_se
    else:
        subject_fit, item_fit = compute_unconditional_fit_statistics(measures)
        ability_se, difficulty_se = subject_fit.standard_errors, item_fit.standard_errors
    scale = measures.scale
    subject_margins = {
        "ability": scale.transform_location(measures.subject_abilities),
        "s.e.": scale.transform_distance(ability_se),
    }
    item_margins = {
        "difficulty": scale.transform_location(measures.difficulties),
        "s.e.": scale.transform_distance(difficulty_se),
    }
    expected_scores = compute_expected_score_matrix(measures) + measures.responses.min_code
    return _build_bordered_matrix_table(
        "Expectation", measures, expected_scores, subject_margins, item_margins
    )


def build_fit_matrix_table(measures: Measures) -> Table:
    """Return squared standardized residuals, with outfit and infit in the margins.

    Like all unconditional fit statistics, they use the JML solution. User-supplied or unconverged `measures`
    are used unchanged.
    """
    fit_measures = measures
    if isinstance(measures, Calibration) and measures.converged:
        fit_measures = get_jml_calibration(measures)
    subject_fit, item_fit = compute_unconditional_fit_statistics(fit_measures)
    subject_margins = {"outfit": subject_fit.outfit, "infit": subject_fit.infit}
    item_margins = {"outfit": item_fit.outfit, "infit": item_fit.infit}
    squared_residuals = compute_standardized_residuals(fit_measures) ** 2
    return _build_bordered_matrix_table("Fit", measures, squared_residuals, subject_margins, item_margins)


def _build_bordered_matrix_table(
    title: str,
    measures: Measures,
    matrix: FloatArray,
    subject_margins: dict[str, FloatArray],
    item_margins: dict[str, FloatArray],
) -> Table:
    """Return `matrix` with `subject_margins` appended as two columns and `item_margins` as two rows."""
    responses = measures.responses
    headings = (None, *responses.items, *subject_margins)
    label_column = [*responses.subjects, *item_margins]
    item_columns = np.vstack([matrix, *item_margins.values()]).T
    margin_columns = [
        [*margin.tolist(), *corner_cells]
        for margin, corner_cells in zip(subject_margins.values(), _build_convergence_cells(measures))
    ]
    return Table(title, headings, (label_column, *item_columns, *margin_columns))


def _build_convergence_cells(measures: Measures) -> Sequence[Sequence[Any]]:
    """Return the two columns of the 2 x 2 corner where the margins intersect."""
    if not isinstance(measures, Calibration):
        return (None, None), (None, None)
    iteration_label = "iterations" if measures.converged else "not converged"
    return (iteration_label, "residual"), (measures.iteration_count, sum_squared_row_residuals(measures))


def build_scored_response_table(responses: Responses) -> Table:
    columns = _convert_scores_to_code_columns(responses, responses.scores)
    return Table("Scores", ("subject", *responses.items), (responses.subjects, *columns))


def build_estimation_sample_table(sample: EstimationSample) -> Table:
    """Return the scores without the subjects and items that have extreme scores."""
    responses = sample.responses
    item_labels = select_labels(responses.items, sample.included_item_mask)
    subject_labels = select_labels(responses.subjects, sample.included_subject_mask)
    columns = _convert_scores_to_code_columns(responses, sample.extract_scores())
    return Table("Without extremes", (None, *item_labels), (subject_labels, *columns))


def _convert_scores_to_code_columns(responses: Responses, scores: IntArray) -> Column:
    """Return one column per item, of integers in the user's codes and None for MISSING."""
    codes = np.array([*range(responses.min_code, responses.min_code + responses.max_score + 1), None], object)
    return codes[scores].T


def build_expectation_page(calibration: Calibration) -> Page:
    _check_matrix_size("expectation", calibration)
    table = build_expectation_table(calibration)
    caption = "The score that the model expects of each subject on each item."
    return Page(table.title, caption, (TableBlock(table, has_user_headings=True),))


def build_fit_matrix_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    _check_matrix_size("fit", calibration)
    table = build_fit_matrix_table(calibration)
    subject_count, item_count = calibration.responses.scores.shape
    highlight_ranges = (
        (0, 1, subject_count - 1, item_count + 2),
        (subject_count, 1, subject_count + 1, item_count),
    )
    table_block = TableBlock(table, highlight_ranges, options.cutoff, has_user_headings=True)
    caption = f"Squared standardised residuals; above {options.cutoff:g} they are highlighted."
    return Page(table.title, caption, (table_block,))


def build_nonextreme_response_table(calibration: Calibration) -> Table:
    sample = calibration.sample
    if calibration.options.method == "mml":  # its sample keeps the extreme scores
        sample = screen_responses(sample.responses, sample.specification, anchors=sample.anchors)
    return build_estimation_sample_table(sample)


def build_estimation_sample_page(calibration: Calibration) -> Page:
    check_table_row_count("init", len(calibration.responses.scores))
    table = build_nonextreme_response_table(calibration)
    caption = "The scores left once zero and perfect scores are removed."
    return Page(table.title, caption, (TableBlock(table, has_user_headings=True),))


def _check_matrix_size(table_name: str, calibration: Calibration) -> None:
    if calibration.responses.scores.size > MAX_MATRIX_CELLS:
        raise build_table_size_error(table_name, f"it has over {MAX_MATRIX_CELLS:,} cells")
