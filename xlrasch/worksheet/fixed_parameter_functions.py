"""Worksheet functions that take parameter values as arguments and estimate nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xlrasch.analyses.categories.tables import (
    LOWEST_CATEGORY_LABEL,
    STEP_HEADING_PREFIX,
    UNUSED_CATEGORY_LABEL,
)
from xlrasch.analyses.matrices import build_expectation_table, build_fit_matrix_table
from xlrasch.core.arrays import BoolArray, FloatArray, count_codes, find_nonzero_bounds
from xlrasch.core.cells import CellRows, Range, is_blank, to_label, to_range
from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.limits import MAX_SCORE_RANGE, check_shape
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Table
from xlrasch.data.responses import MISSING, Responses
from xlrasch.data.score_strata import stratify_subjects
from xlrasch.data.scoring import parse_cell_number, parse_distinct_values
from xlrasch.estimation.calibration import Measures
from xlrasch.estimation.screening import screen_responses
from xlrasch.model.item_model import accumulate_thresholds, compute_eta
from xlrasch.model.simulation import draw_scores
from xlrasch.model.specification import PARTIAL_CREDIT
from xlrasch.readers.ranges import build_unlabeled_matrix, score_unlabeled_matrix
from xlrasch.worksheet import arguments
from xlrasch.worksheet.arguments import read_numeric_cell
from xlrasch.worksheet.declaration import WorksheetArgument, WorksheetFunction
from xlrasch.worksheet.logit_check import check_logit_scale

_MAX_SIMULATED_CELLS = 20_000_000
_MAX_ABSOLUTE_LOGIT = 100
_LOGIT_REMEDY = "Give measures in logits or, in RASCH_EXP and RASCH_FIT, their scale: origin=500; unit=100."
_THRESHOLD_REMEDY = "Give the whole output of UCON_THRESH or RASCH_THRESH."


def _evaluate_with_fixed_parameters(
    build_table: Callable[[Measures], Table],
    score_cells: Range,
    ability_cells: Range,
    difficulty_cells: Range,
    threshold_cells: Range | None,
    options: Mapping[str, Any],
) -> CellRows:
    settings = Settings().with_options(options)
    if unsupported_names := sorted(settings.specified.keys() - {"origin", "unit"}):
        raise RaschError(
            f"{unsupported_names[0]} has no effect on given measures: the options are origin and unit.",
            "Omit it. To score or recode R1, use the output of RASCH_SCORE.",
        )
    scale = settings.build_stage(ReportingScale)
    responses, cumulative_thresholds = _read_scores_and_thresholds(score_cells, threshold_cells, scale.unit)
    observed_mask = responses.scores != MISSING
    subject_mask, item_mask = observed_mask.any(1), observed_mask.any(0)
    subject_labels, abilities = _read_labeled_measures("R2", ability_cells, subject_mask, "row", scale)
    item_labels, difficulties = _read_labeled_measures("R3", difficulty_cells, item_mask, "column", scale)
    responses = replace(responses, subjects=subject_labels, items=item_labels)
    strata = stratify_subjects(responses, np.arange(len(responses.scores)))
    measures = Measures(
        responses,
        strata,
        abilities,
        difficulties,
        cumulative_thresholds,
        subject_mask,
        item_mask,
        scale=scale,
    )
    check_logit_scale(measures, is_unit_confirmed=settings.specified.get("unit") == 1)
    return build_table(measures).to_rows()


def _read_scores_and_thresholds(
    score_cells: Range, threshold_cells: Range | None, unit: float
) -> tuple[Responses, FloatArray]:
    """Return the responses and the cumulative thresholds, both extended to the codes of R1 and R4."""
    matrix = build_unlabeled_matrix(score_cells)
    responses = score_unlabeled_matrix(
        matrix, score_cells, ReadOptions(lowest=-(10**9), highest=10**9, scores="as_given")
    )
    min_code, cumulative_thresholds = _read_thresholds("R4", threshold_cells, len(matrix.items), unit)
    max_code = min_code + len(cumulative_thresholds) - 1
    codes = responses.to_user_codes()
    if threshold_cells is not None:
        # A fitted scale excludes codes that only extreme scorers used, but their rows must be accepted.
        sample = screen_responses(responses, PARTIAL_CREDIT)
        if sample.included_item_mask.any():
            codes = codes[sample.included_subject_mask][:, sample.included_item_mask]
        else:
            codes = codes[(codes < max_code).any(1) & (codes > min_code).any(1)]
    invalid_codes = codes[(codes < min_code) | (codes > max_code)]
    invalid_mask = np.isin(parse_distinct_values(matrix, ReadOptions()), invalid_codes)
    if invalid_mask.any() and threshold_cells is None:
        remedy = f"{_THRESHOLD_REMEDY[:-1]} as R4."
        raise matrix.build_cell_error(invalid_mask, "but without thresholds scores are 0 or 1", remedy)
    if invalid_mask.any():
        problem = f"outside the thresholds' codes, {min_code} to {max_code}"
        raise matrix.build_cell_error(invalid_mask, problem, "Correct the cell or R4.")
    first_code = min(min_code, responses.min_code)
    last_code = max(max_code, responses.min_code + responses.max_score)
    if last_code - first_code > MAX_SCORE_RANGE:
        raise RaschError(
            f"The codes in R1 and R4 range from {first_code} to {last_code}, over {MAX_SCORE_RANGE} steps.",
            "Give the thresholds of the scores in R1 as R4.",
        )
    score_offset = responses.min_code - first_code
    scores = np.where(responses.scores == MISSING, MISSING, responses.scores + score_offset)
    category_counts = count_codes(scores, last_code - first_code + 1)
    responses = replace(responses, scores=scores, category_counts=category_counts, min_code=first_code)
    padding = ((min_code - first_code, last_code - max_code), (0, 0))
    return responses, np.pad(cumulative_thresholds, padding, constant_values=np.inf)


def _read_labeled_measures(
    name: str,
    cells: Range,
    required_mask: BoolArray,
    axis_name: str,
    scale: ReportingScale,
) -> tuple[list[Any], FloatArray]:
    """Return labels and measures. A measure may be blank (NaN) only where `required_mask` is False."""
    row_count, column_count = len(cells.rows), len(cells.rows[0])
    if row_count != len(required_mask) or column_count < 2:
        raise RaschError(
            f"{name} has {format_count(row_count, 'row')} and {format_count(column_count, 'column')}, "
            f"but R1 has {format_count(len(required_mask), axis_name)}.",
            f"Give a label and a measure for each {axis_name} of R1, and leave headings out of both.",
        )
    measures = [
        _read_measure_cell(name, cells, index, 1, scale)
        if required_mask[index] or not is_blank(row[1])
        else np.nan
        for index, row in enumerate(cells.rows)
    ]
    return [None if is_blank(row[0]) else to_label(row[0]) for row in cells.rows], np.array(measures)


def _read_measure_cell(
    name: str, cells: Range, row_index: int, column_index: int, scale: ReportingScale
) -> float:
    """Return the cell's value, which is on `scale`, in logits."""
    measure = read_numeric_cell(name, cells, row_index, column_index)
    if abs(logits := scale.convert_to_logits(measure)) > _MAX_ABSOLUTE_LOGIT:
        address = cells.format_cell_address(row_index, column_index)
        limits = f"-{_MAX_ABSOLUTE_LOGIT} to {_MAX_ABSOLUTE_LOGIT} logits"
        raise RaschError(f"In {name}, {address} contains {measure:g}, outside {limits}.", _LOGIT_REMEDY)
    return logits


def _read_thresholds(
    name: str, cells: Range | None, item_count: int, unit: float = 1
) -> tuple[int, FloatArray]:
    """Return the minimum code and the cumulative thresholds, of shape (categories, items).

    `cells` is the output of RASCH_THRESH or UCON_THRESH, or one row or column of thresholds.
    """
    if cells is None or all(is_blank(cell) for row in cells.rows for cell in row):
        return 0, np.zeros((2, item_count))
    rows = cells.rows
    row_count, column_count = len(rows), len(rows[0])
    if column_count > 1 and str(rows[0][1]).lower().startswith(STEP_HEADING_PREFIX):
        codes, thresholds = _read_item_thresholds(name, cells, item_count)
    elif column_count == 2 and row_count > 1:
        codes = [parse_cell_number(row[0]) for row in rows]
        thresholds = np.array(
            [[_read_threshold_cell(name, cells, row_index, 1)] * item_count for row_index in range(row_count)]
        )
    else:
        thresholds = np.outer([0, *arguments.parse_vector_argument(name, cells)], np.ones(item_count))
        codes = list(range(len(thresholds)))
    min_code = codes[0]
    if min_code is None or min_code % 1 or codes != [min_code + step for step in range(len(codes))]:
        raise RaschError(f"The codes in {name} must be consecutive ascending integers.", _THRESHOLD_REMEDY)
    first_indices, last_indices = find_nonzero_bounds(~np.isnan(thresholds))
    has_item_without_steps = (first_indices == last_indices).any() or np.isnan(thresholds).all(0).any()
    if len(codes) > MAX_SCORE_RANGE + 1 or has_item_without_steps:
        raise RaschError(f"{name} must give every item from 1 to {MAX_SCORE_RANGE} steps.", _THRESHOLD_REMEDY)
    if np.nanmax(np.abs(thresholds := thresholds / unit)) > _MAX_ABSOLUTE_LOGIT:
        raise RaschError(f"{name} has a threshold beyond {_MAX_ABSOLUTE_LOGIT} logits.", _LOGIT_REMEDY)
    return int(min_code), accumulate_thresholds(thresholds)


def _read_item_thresholds(name: str, cells: Range, item_count: int) -> tuple[list[float | None], FloatArray]:
    """Return the category codes and the (categories, items) thresholds in the output of RASCH_THRESH."""
    headings, *item_rows = cells.rows
    if len(item_rows) != item_count:
        raise RaschError(
            f"{name} has thresholds for {format_count(len(item_rows), 'item')}, not {item_count}.",
            _THRESHOLD_REMEDY,
        )
    step_codes = [parse_cell_number(str(heading)[len(STEP_HEADING_PREFIX) :]) for heading in headings[1:]]
    step_thresholds = [
        [_read_threshold_cell(name, cells, row_index, column_index) for row_index in range(1, item_count + 1)]
        for column_index in range(1, len(headings))
    ]
    # The first category has no column. An item lacks it if another category is marked as its lowest.
    lacks_first_category_mask = [
        any(_normalize_cell_text(cell) == LOWEST_CATEGORY_LABEL for cell in row[1:]) for row in item_rows
    ]
    min_code = None if step_codes[0] is None else step_codes[0] - 1
    thresholds = np.array([np.where(lacks_first_category_mask, np.nan, 0), *step_thresholds])
    return [min_code, *step_codes], thresholds


def _normalize_cell_text(cell: object) -> str:
    return str(cell).strip().lower()


def _read_threshold_cell(name: str, cells: Range, row_index: int, column_index: int) -> float:
    text = _normalize_cell_text(cells.rows[row_index][column_index])
    if text == UNUSED_CATEGORY_LABEL:
        return np.nan
    if text == LOWEST_CATEGORY_LABEL:
        return 0
    return read_numeric_cell(name, cells, row_index, column_index)


def _parse_measures_argument(name: str, raw_value: Any) -> tuple[Sequence[Any], FloatArray]:
    """Return labels and measures from one row or column, or from the output of RASCH_SUBJ or RASCH_ITEM."""
    cells = to_range(name, raw_value)
    row_count, column_count = len(cells.rows), len(cells.rows[0])
    if row_count > 1 and column_count in (2, 3):
        return _read_labeled_measures(name, cells, np.ones(row_count, bool), "row", ReportingScale())
    measures = arguments.parse_vector_argument(name, cells)
    return range(1, len(measures) + 1), measures


def _evaluate_rasch_simulate(
    subjects: tuple[Sequence[Any], FloatArray],
    items: tuple[Sequence[Any], FloatArray],
    threshold_cells: Range | None,
    seed: Any,
) -> CellRows:
    subject_labels, abilities = subjects
    item_labels, difficulties = items
    check_shape(len(abilities), len(difficulties))
    if (cell_count := len(abilities) * len(difficulties)) > _MAX_SIMULATED_CELLS:
        raise RaschError(
            f"The result would have {cell_count:,} cells; the limit is {_MAX_SIMULATED_CELLS:,}.",
            "Give fewer abilities.",
        )
    min_code, cumulative_thresholds = _read_thresholds("thresholds", threshold_cells, len(difficulties))
    rng = np.random.default_rng(Settings().with_options({"seed": seed}).get_or_default("seed"))
    eta = compute_eta(difficulties, cumulative_thresholds)
    scores = draw_scores(abilities, eta, rng).astype(int) + min_code
    return Table("", ("subject", *item_labels), (subject_labels, *scores.T)).to_rows()


_FIXED_PARAMETER_ARGUMENTS = (
    arguments.UNLABELED_SCORES_ARGUMENT,
    arguments.define_range_argument(
        "R2", "A label and an ability for each row of R1, such as the output of RASCH_SUBJ."
    ),
    arguments.define_range_argument(
        "R3", "A label and a difficulty for each column of R1, such as the output of RASCH_ITEM."
    ),
    arguments.define_range_argument(
        "R4",
        "The output of UCON_THRESH or RASCH_THRESH. Needed unless the scores are 0 and 1.",
        optional=True,
    ),
    replace(
        arguments.OPTIONS_ARGUMENT, help='The scale of R2 to R4 if it is not logits: "origin=50; unit=10".'
    ),
)

FIXED_PARAMETER_FUNCTIONS = (
    WorksheetFunction(
        "RASCH_EXP",
        "Expected scores and standard errors from given measures.",
        _FIXED_PARAMETER_ARGUMENTS,
        partial(_evaluate_with_fixed_parameters, build_expectation_table),
    ),
    WorksheetFunction(
        "RASCH_FIT",
        "Squared standardised residuals, outfit and infit from given measures.",
        _FIXED_PARAMETER_ARGUMENTS,
        partial(_evaluate_with_fixed_parameters, build_fit_matrix_table),
    ),
    WorksheetFunction(
        "RASCH_SIMULATE",
        "Responses drawn from the model: a row per ability, a column per difficulty, with headings. "
        "Takes logits.",
        (
            WorksheetArgument(
                "abilities",
                "Abilities in one row or column, or the output of RASCH_SUBJ.",
                _parse_measures_argument,
            ),
            WorksheetArgument(
                "difficulties",
                "Difficulties in one row or column, or the output of RASCH_ITEM.",
                _parse_measures_argument,
            ),
            arguments.define_range_argument(
                "thresholds",
                "One threshold per step, or the output of UCON_THRESH or RASCH_THRESH. Omit for 0/1.",
                optional=True,
            ),
            WorksheetArgument(
                "seed",
                "A whole number. The same seed gives the same responses.",
                arguments.parse_scalar_argument,
                optional=True,
            ),
        ),
        _evaluate_rasch_simulate,
    ),
)
