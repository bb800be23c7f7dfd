"""The estimation functions compatible with Real Statistics: RASCH*, UCON* and PROX*."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from xlrasch.analyses.categories.tables import build_shared_threshold_table
from xlrasch.analyses.matrices import (
    build_estimation_sample_table,
    build_expectation_table,
    build_fit_matrix_table,
)
from xlrasch.analyses.score_table import measure_item_totals, measure_raw_scores
from xlrasch.core.arrays import FloatArray, IntArray, divide_or_nan
from xlrasch.core.cells import CellRows, Range, is_blank, to_label
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.table import Column, Table, convert_column_to_cells
from xlrasch.data.responses import compute_item_totals
from xlrasch.estimation.calibration import Calibration, require_convergence
from xlrasch.estimation.screening import check_sample_size, screen_responses
from xlrasch.model.model_selection import select_model
from xlrasch.model.specification import RATING_SCALE, ModelSpecification
from xlrasch.pipeline import fit_model, load_responses
from xlrasch.readers.ranges import read_range
from xlrasch.worksheet import arguments
from xlrasch.worksheet.declaration import WorksheetArgument, WorksheetFunction

# These functions estimate by UCON or PROX unless their options name a method, whatever the bank or design.
_UCON_SETTINGS = Settings(method="ucon")
_PROX_SETTINGS = Settings(method="prox", model=RATING_SCALE.name)
_PROX_RANGE_REMEDY = 'Use RASCH_ITEM or RASCH_SUBJ, with the option "method=prox" for PROX.'


def _build_ability_table(calibration: Calibration) -> Table:
    scale = calibration.scale
    abilities = scale.transform_location(calibration.subject_abilities)
    standard_errors = scale.transform_distance(calibration.ability_se[calibration.strata.stratum_indices])
    columns: dict[str, Column] = {
        "subject": calibration.responses.subjects,
        "ability": abilities,
        "s.e.": standard_errors,
    }
    return Table.from_columns("", columns)


def _build_difficulty_table(calibration: Calibration) -> Table:
    scale = calibration.scale
    difficulties = scale.transform_location(calibration.difficulties)
    standard_errors = scale.transform_distance(calibration.difficulty_se)
    columns: dict[str, Column] = {
        "item": calibration.responses.items,
        "difficulty": difficulties,
        "s.e.": standard_errors,
    }
    return Table.from_columns("", columns)


def _build_ucon_threshold_table(calibration: Calibration) -> Table:
    if not calibration.specification.has_common_thresholds:
        raise RaschError(
            f"Under model={calibration.specification.name} the items do not share one set of thresholds.",
            "Use RASCH_THRESH.",
        )
    return build_shared_threshold_table(calibration)


def _define_estimation_function(
    name: str,
    help: str,
    build_table: Callable[[Calibration], Table],
    default_model: ModelSpecification | None,
    default_head: bool,
    default_precision: float,
) -> WorksheetFunction:
    def evaluate_function(
        cells: Range, has_headings: bool, iterations: Any, precision: Any, options: Mapping[str, Any]
    ) -> CellRows:
        settings = _UCON_SETTINGS.with_options({"iterations": iterations, "precision": precision})
        settings = settings.with_options(options)
        mixed_range_remedy = ""
        if default_model and settings.specified.keys().isdisjoint(("model", "threshold_groups")):
            settings = settings.with_parsed_values(model=default_model.name)
            if (
                not isinstance(settings.get_or_default("highest"), int)
                and "anchors" not in settings.specified
            ):
                mixed_range_remedy = "Give model=partial_credit or, if they do share one, model=rating_scale."
        calibration = _fit_range(cells, has_headings, settings, mixed_range_remedy)
        # The matrices report their convergence status, so they accept a fit that has not converged.
        if build_table in (build_expectation_table, build_fit_matrix_table):
            return build_table(calibration).to_rows()
        return build_table(require_convergence(calibration)).to_rows(include_headings=False)

    signature = (
        arguments.SCORES_ARGUMENT,
        arguments.define_head_argument(default_head),
        arguments.ITERATIONS_ARGUMENT,
        arguments.define_precision_argument(default_precision),
        arguments.OPTIONS_ARGUMENT,
    )
    return WorksheetFunction(name, help, signature, evaluate_function)


def _evaluate_rasch_init(cells: Range, options: Mapping[str, Any]) -> CellRows:
    settings = Settings().with_options(options)
    responses = load_responses(partial(read_range, cells, True), settings)
    sample = screen_responses(responses, select_model(responses, settings.build_stage(EstimationOptions)))
    check_sample_size(sample)
    rows = build_estimation_sample_table(sample).to_rows()
    corner_cell = cells.rows[0][0]
    rows[0][0] = None if is_blank(corner_cell) else convert_column_to_cells([to_label(corner_cell)])[0]
    return rows


def _fit_range(
    cells: Range, has_headings: bool, settings: Settings, mixed_range_remedy: str = _PROX_RANGE_REMEDY
) -> Calibration:
    """Unless `mixed_range_remedy` is empty, items with different ranges are an error with that remedy."""
    responses = load_responses(partial(read_range, cells, has_headings), settings)
    if mixed_range_remedy and responses.has_mixed_ranges:
        raise RaschError(
            f"This function fits one scale, but the score ranges differ: {responses.describe_item_ranges()}.",
            mixed_range_remedy,
        )
    return fit_model(responses, settings, use_cache=True)


def _build_percent_correct_rows(
    table: Table, raw_scores: IntArray | FloatArray, max_scores: IntArray | FloatArray
) -> CellRows:
    percentages = 100 * divide_or_nan(raw_scores, max_scores)
    return Table("", (*table.headings, "% correct"), (*table.columns, percentages)).to_rows()


def _evaluate_prox_subjects(cells: Range) -> CellRows:
    calibration = _fit_range(cells, True, _PROX_SETTINGS)
    strata = calibration.strata
    raw_scores = strata.raw_scores[strata.stratum_indices]
    max_scores = strata.response_counts[strata.stratum_indices] * calibration.responses.max_score
    return _build_percent_correct_rows(_build_ability_table(calibration), raw_scores, max_scores)


def _evaluate_prox_items(cells: Range) -> CellRows:
    calibration = _fit_range(cells, True, _PROX_SETTINGS)
    category_counts = calibration.responses.category_counts
    raw_scores = compute_item_totals(category_counts)
    max_scores = category_counts.sum(0) * calibration.responses.max_score
    return _build_percent_correct_rows(_build_difficulty_table(calibration), raw_scores, max_scores)


def _evaluate_prox_raw_scores(
    estimate_measures: Callable[[Calibration, IntArray], tuple[FloatArray, FloatArray]],
    axis: int,
    cells: Range,
    raw_scores: FloatArray,
) -> CellRows:
    """`raw_scores` are sums of the user's codes along `axis`: 0 for item totals, 1 for subject scores."""
    calibration = _fit_range(cells, False, _PROX_SETTINGS)
    responses = calibration.responses
    if axis == 0:
        response_count = int(calibration.strata.subject_counts[calibration.strata.response_counts > 0].sum())
    else:
        response_count = int(responses.category_counts.any(0).sum())
    minimum = response_count * responses.min_code
    maximum = response_count * (responses.min_code + responses.max_score)
    invalid_mask = (raw_scores < minimum) | (raw_scores > maximum) | (raw_scores % 1 != 0)
    if invalid_mask.any():
        raise RaschError(
            f"R2 contains {raw_scores[invalid_mask][0]:g}, which is not a possible raw score.",
            f"Give integers from {minimum} to {maximum}.",
        )
    columns = estimate_measures(calibration, raw_scores.astype(int) - minimum)
    return Table("", ("measure", "s.e."), columns).to_rows(include_headings=False)


_ESTIMATION_FUNCTION_VARIANTS = (
    ("", "Expected scores, with abilities, difficulties and their standard errors", build_expectation_table),
    ("FIT", "Squared standardised residuals, with outfit and infit", build_fit_matrix_table),
    ("_SUBJ", "Each subject's label, ability and standard error", _build_ability_table),
    ("_ITEM", "Each item's label, difficulty and standard error", _build_difficulty_table),
)
_RAW_SCORES_ARGUMENT = WorksheetArgument(
    "R2", "Raw scores, in one row or column.", arguments.parse_vector_argument
)

REAL_STATISTICS_FUNCTIONS = (
    *(
        _define_estimation_function(
            f"RASCH{suffix}",
            f"{help}.",
            build_table,
            default_model=None,
            default_head=suffix.startswith("_"),
            default_precision=0.00001,
        )
        for suffix, help, build_table in _ESTIMATION_FUNCTION_VARIANTS
    ),
    WorksheetFunction(
        "RASCH_INIT",
        "The data with zero and perfect scores removed until none is left.",
        (arguments.LABELED_SCORES_ARGUMENT, arguments.OPTIONS_ARGUMENT),
        _evaluate_rasch_init,
    ),
    *(
        _define_estimation_function(
            f"UCON{suffix}",
            f"{help}, under the rating scale model.",
            build_table,
            default_model=RATING_SCALE,
            default_head=True,
            default_precision=0.001,
        )
        for suffix, help, build_table in (
            *_ESTIMATION_FUNCTION_VARIANTS,
            ("_THRESH", "Each category's code and Andrich threshold", _build_ucon_threshold_table),
        )
    ),
    WorksheetFunction(
        "PROX_SUBJ",
        "Each subject's ability by the PROX approximation, with its standard error and percent correct.",
        (arguments.LABELED_SCORES_ARGUMENT,),
        _evaluate_prox_subjects,
    ),
    WorksheetFunction(
        "PROX_ITEM",
        "Each item's difficulty by the PROX approximation, with its standard error and percent correct.",
        (arguments.LABELED_SCORES_ARGUMENT,),
        _evaluate_prox_items,
    ),
    WorksheetFunction(
        "PROXX_SUBJ",
        "The PROX ability and standard error of a subject with each raw score in R2.",
        (arguments.UNLABELED_SCORES_ARGUMENT, _RAW_SCORES_ARGUMENT),
        partial(_evaluate_prox_raw_scores, measure_raw_scores, 1),
    ),
    WorksheetFunction(
        "PROXX_ITEM",
        "The PROX difficulty and standard error of an item with each raw score in R2.",
        (arguments.UNLABELED_SCORES_ARGUMENT, _RAW_SCORES_ARGUMENT),
        partial(_evaluate_prox_raw_scores, measure_item_totals, 0),
    ),
)
