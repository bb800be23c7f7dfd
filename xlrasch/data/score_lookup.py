"""The score of each distinct value on each item: validation, marks, score ranges and rescoring."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, iter_row_chunks
from xlrasch.core.errors import RaschError
from xlrasch.core.limits import MAX_SCORE_RANGE
from xlrasch.core.normalization import normalize_code
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.answer_keys import ScoredAnswer
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_groups import match_items
from xlrasch.data.item_ranges import (
    DeclaredRanges,
    ItemRanges,
    apply_declared_bounds,
    apply_item_bounds,
    build_exact_ranges,
    declare_ranges,
    infer_item_ranges,
)
from xlrasch.data.marks import describe_converted_marks, find_mark_steps, rank_item_values
from xlrasch.data.rescoring import ItemCodes, recode_bounds, recode_numbers, rescore_items, reverse_items
from xlrasch.data.responses import MISSING
from xlrasch.data.score_validation import (
    check_ids_and_totals,
    check_integer_codes,
    check_max_score,
    check_recode_entries,
    check_score_bounds,
)
from xlrasch.data.stray_codes import check_stray_codes


class ScoredCells(NamedTuple):
    lookup: IntArray  # the 0-based score of each value, of shape (values, items) or (values, 1)
    min_code: int  # the code of score 0
    scores: IntArray
    category_counts: IntArray


class Scoring(NamedTuple):
    scored: ScoredCells
    ranges: ItemRanges
    reversed_mask: BoolArray
    mark_notes: list[str]
    rescoring_notes: list[str]
    mark_steps: FloatArray | None
    input_bounds: FloatArray | None  # the ranges in the input's codes, if known


def score_values(
    matrix: CategoricalMatrix, numbers: FloatArray, value_counts: IntArray, options: ReadOptions
) -> Scoring:
    """Score `matrix`, given the `numbers` of its values and their `value_counts`, (values, items)."""
    reversed_mask = match_items(matrix, options.reverse, "reverse")
    keyed_value_mask = np.array([isinstance(value, ScoredAnswer) for value in matrix.values], bool)
    if np.isnan(numbers).all():
        raise RaschError("The data contains no responses.", "Select the cells that contain the scores.")
    check_ids_and_totals(matrix, numbers, value_counts)
    declared = declare_ranges(matrix, options)
    check_score_bounds(matrix, np.where(keyed_value_mask, np.nan, numbers), value_counts, declared)
    recodes = {code: score for code, score in options.recode if not isinstance(code, str)}
    # Numeric recodes apply after reversal. Without reversal, they precede validation.
    if options.recode and not reversed_mask.any():
        check_recode_entries(matrix, numbers, options)
        numbers = recode_numbers(numbers, recodes, keyed_value_mask)
        declared = replace(
            declared,
            item_bounds=recode_bounds(declared.item_bounds, recodes),
            overall_bounds=recode_bounds(declared.overall_bounds, recodes),
        )
        recodes = {}
    _check_any_response(numbers)
    is_ranked = (
        options.scores or ("ranked" if matrix.export_format or matrix.has_half_marks else None)
    ) == "ranked"
    if is_ranked and matrix.has_half_marks:  # ranking would hide a missing-data code
        check_stray_codes(
            matrix, np.ceil(numbers)[:, None], value_counts, declared, np.zeros(len(matrix.items), bool)
        )
    codes, mark_steps = numbers[:, None], None
    if is_ranked:
        codes = rank_item_values(numbers, value_counts)
    elif not (options.scores or options.recode or options.rescore):  # these state the scores
        mark_steps = find_mark_steps(matrix, numbers, value_counts, declared)
        codes = codes if mark_steps is None else (codes / mark_steps).round(9)
    mark_notes = describe_converted_marks(matrix, numbers, codes, value_counts)
    if _are_all_values_recoded(matrix, numbers, options):
        declared = _declare_recoded_range(declared, options)
    if not is_ranked:
        check_integer_codes(matrix, codes, value_counts, declared)
        divided_mask = np.zeros(len(matrix.items), bool) if mark_steps is None else mark_steps != 1
        check_stray_codes(matrix, codes, value_counts, declared, divided_mask)
    if mark_notes:  # the bounds of marks are not those of scores
        converted_mask = ((np.abs(codes - numbers[:, None]) > 0) & (value_counts > 0)).any(0)
        item_bounds = np.where(converted_mask, np.nan, declared.item_bounds)
        declared = replace(declared, item_bounds=item_bounds, overall_bounds=np.full((2, 1), np.nan))

    is_rescored = bool(recodes or options.rescore)
    if is_rescored and np.nanmax(codes) - np.nanmin(codes) > MAX_SCORE_RANGE:
        # Too wide to tabulate before rescoring, so the items are taken to share one range.
        ranges = ItemRanges(np.tile([[np.nanmin(codes)], [np.nanmax(codes)]], len(matrix.items)), False)
    else:
        scored = _apply_codes(matrix, codes, value_counts, options, is_final=not is_rescored)
        ranges = infer_item_ranges(matrix, scored.scores, scored.category_counts, scored.min_code, options)
    answered_mask = value_counts.any(0)
    ranges = apply_item_bounds(ranges, declared.item_bounds, answered_mask)
    if not (is_rescored or reversed_mask.any()):
        ranges = apply_declared_bounds(ranges, declared)
        input_bounds = None if mark_notes or options.changes_numeric_codes else ranges.bounds
        return Scoring(scored, ranges, reversed_mask, mark_notes, [], mark_steps, input_bounds)

    item_codes = ItemCodes(np.where(value_counts > 0, codes, np.nan), ranges.bounds)
    if is_ranked:  # ranks have no range but each item's own
        max_ranks = np.fmax(item_codes.observed_bounds[1], 1)
        item_codes = item_codes._replace(bounds=np.array([0 * max_ranks, max_ranks]))
    item_codes, notes = reverse_items(matrix, item_codes, reversed_mask, declared, options)
    reversal_bounds = np.where(reversed_mask, item_codes.bounds, np.nan)
    if options.recode and reversed_mask.any():
        check_recode_entries(matrix, item_codes.codes, options)
        recoded = recode_numbers(item_codes.codes, recodes, keyed_value_mask[:, None])
        item_codes = ItemCodes(recoded, recode_bounds(item_codes.bounds, recodes))
    item_codes, rescoring_notes, input_bounds = rescore_items(matrix, item_codes, declared, options)
    if any(not isinstance(code, str) for code, _ in options.recode):
        input_bounds = reversal_bounds
    _check_any_response(item_codes.codes)
    ranges = replace(ranges, bounds=item_codes.bounds)
    if is_rescored:
        ranges = build_exact_ranges(item_codes.bounds, answered_mask)
    scored = _apply_codes(matrix, item_codes.codes, value_counts, options, is_final=True)
    return Scoring(
        scored,
        ranges,
        reversed_mask,
        mark_notes,
        [*notes, *rescoring_notes],
        mark_steps,
        None if mark_notes else input_bounds,
    )


def _check_any_response(codes: FloatArray) -> None:
    if np.isnan(codes).all():
        raise RaschError("recode leaves no responses.", "Recode fewer codes as missing.")


def _are_all_values_recoded(matrix: CategoricalMatrix, numbers: FloatArray, options: ReadOptions) -> bool:
    """Return whether every response is text that the option recode scores."""
    text_codes = {code for code, _ in options.recode if isinstance(code, str)}
    return bool(text_codes) and all(
        normalize_code(value) in text_codes or np.isnan(number)
        for value, number in zip(matrix.values, numbers)
    )


def _declare_recoded_range(declared: DeclaredRanges, options: ReadOptions) -> DeclaredRanges:
    """The option recode lists the whole scale, including the answers that nobody chose."""
    scores = [score for code, score in options.recode if isinstance(code, str) and score is not None]
    bounds = np.array([[min(scores)], [max(scores)]], float)
    return replace(
        declared, overall_bounds=np.where(np.isnan(declared.overall_bounds), bounds, declared.overall_bounds)
    )


def _apply_codes(
    matrix: CategoricalMatrix, codes: FloatArray, value_counts: IntArray, options: ReadOptions, is_final: bool
) -> ScoredCells:
    if codes.shape[1] > 1:
        codes = np.where(value_counts > 0, codes, np.nan)
    min_code = int(np.nanmin(codes))
    float_lookup = np.where(np.isnan(codes), MISSING, codes - min_code)
    if is_final:
        check_max_score(matrix, float_lookup.max(1), min_code, options)
    lookup = float_lookup.astype(np.int8)
    item_indices = np.arange(len(matrix.items))
    # The last row counts MISSING.
    category_counts = np.zeros((int(lookup.max()) + 2, len(item_indices)), np.int64)
    np.add.at(category_counts, (lookup, item_indices), value_counts)
    if matrix.codes.dtype == np.int8 and (lookup == np.arange(len(lookup))[:, None]).all():
        return ScoredCells(lookup, min_code, matrix.codes, category_counts[:-1])
    padded_lookup = np.vstack([lookup, np.full_like(lookup[:1], MISSING)])
    scores = np.empty(matrix.codes.shape, np.int8)
    for chunk in iter_row_chunks(len(scores), len(item_indices)):
        scores[chunk] = padded_lookup[matrix.codes[chunk], item_indices if lookup.shape[1] > 1 else 0]
    return ScoredCells(lookup, min_code, scores, category_counts[:-1])
