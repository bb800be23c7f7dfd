"""Classification of the columns of a generic sheet as items, totals or other data."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.normalization import normalize_words
from xlrasch.readers.layout.column_evidence import classify_edge_columns
from xlrasch.readers.layout.column_overrides import ColumnClassification, ColumnOverrides
from xlrasch.readers.layout.derived_columns import find_sum_terms, is_function_of_total, is_sum_of_columns
from xlrasch.readers.layout.heading_patterns import (
    AMBIGUOUS_TOTAL_PATTERN,
    ANSWER_KEY_PATTERN,
    IDENTIFIER_PATTERN,
    SUBJECT_ATTRIBUTE_PATTERN,
    TOTAL_PATTERN,
)
from xlrasch.readers.layout.rows import RowRoles
from xlrasch.readers.oriented_range import InputColumn, OrientedRange, format_column_pattern

_SCORE_CLASSIFICATION: ColumnClassification = ("item", "holds scores")
_SERIES_CLASSIFICATION: ColumnClassification = ("item", "one of a numbered series")
_SUM_CLASSIFICATION: ColumnClassification = ("total", "holds a sum or mean of items")
_TEXT_CLASSIFICATION: ColumnClassification = ("other", "holds text")
_IDENTIFIER_CLASSIFICATION: ColumnClassification = ("other", "differs for nearly every subject, like an ID")
_NAME_HEADING_CLASSIFICATION: ColumnClassification = ("other", "headed as a name or ID")
_ATTRIBUTE_HEADING_CLASSIFICATION: ColumnClassification = ("other", "headed as background data")
_MIN_CERTAIN_SERIES_LENGTH = 4
_MIN_IDENTIFIER_NUMBER = 101
_MAX_SUM_SEARCH_FAILURES = 8
_MIN_PRECEDING_ITEMS = 3
_MISSING_KEY_REMEDY = "Add a row labelled KEY, or set key=<correct answers> or recode=<answer:score pairs>."


def classify_columns(
    sheet: OrientedRange,
    row_roles: RowRoles,
    columns: list[InputColumn],
    overrides: ColumnOverrides,
    known_reasons: dict[InputColumn, str],
    blocks: dict[InputColumn, Hashable],
    expects_headings: bool,
) -> dict[InputColumn, ColumnClassification]:
    """Return each column's role. Doubtful columns raise one RaschError with the options that resolve them.

    `known_reasons` explains the columns that are no items. `blocks` has a survey's matrix questions.
    """
    stem_counts = Counter(column.heading_stem for column in columns if column.heading_stem)
    max_series_length = max(stem_counts.values(), default=0)
    key_row = None if row_roles.key_index is None else sheet.rows[row_roles.key_index]
    classifications: dict[InputColumn, ColumnClassification] = {}
    for column in columns:
        # A survey numbers its background questions too, and two or three numbered columns can be subtotals.
        is_in_series = not blocks and stem_counts[column.heading_stem] >= min(
            max(max_series_length, 2), _MIN_CERTAIN_SERIES_LENGTH
        )
        classifications[column] = (
            overrides.get_classification(column)
            or (("other", known_reasons[column]) if column in known_reasons else None)
            or _classify_by_heading(column, is_in_series, stem_counts[column.heading_stem] > 1)
            or _classify_by_options(
                column, overrides, has_dominant_series=max_series_length > len(columns) / 2
            )
            or _classify_by_cells(column, None if key_row is None else key_row[column.index])
        )
    _restore_enclosed_items(classifications)
    _exclude_totals_and_identifiers(
        classifications, has_several_series=sum(count > 1 for count in stem_counts.values()) > 1
    )
    first_column = columns[0]
    has_scores = classifications[first_column] is _SCORE_CLASSIFICATION
    if has_scores and row_roles.heading_index is not None and first_column.is_mostly_unique:
        if is_blank(first_column.heading) or (expects_headings and first_column.is_sequential):
            classifications[first_column] = _IDENTIFIER_CLASSIFICATION
        elif len(row_roles.subject_indices) > 2 and first_column.is_sequential:
            name = format_column_pattern(first_column.heading)
            raise RaschError(
                f'"{truncate_text(first_column.heading)}" could be an item or the subjects\' numbers.',
                f"Set labels={name} if it numbers the subjects, or keep={name} if it is an item.",
                items=[first_column.heading],
            )
    _check_unscored_text(
        classifications, row_roles.key_index is not None or overrides.has_text_scoring or bool(blocks)
    )
    if row_roles.heading_index is not None:
        max_marks = () if row_roles.maximum_index is None else sheet.rows[row_roles.maximum_index]
        _exclude_background_columns(classifications, overrides, blocks, max_marks)
        _check_headings(sheet, row_roles, _get_item_columns(classifications))
    return classifications


def _get_item_columns(classifications: dict[InputColumn, ColumnClassification]) -> list[InputColumn]:
    return [column for column, (role, _) in classifications.items() if role == "item"]


def _classify_by_heading(
    column: InputColumn, is_in_series: bool, is_numbered: bool
) -> ColumnClassification | None:
    if TOTAL_PATTERN.fullmatch(column.normalized_heading):
        return "total", "headed as a total"
    # Q1, Q2, ... are always items, so that invalid values raise an error instead of excluding the column.
    if is_in_series:
        return _SERIES_CLASSIFICATION
    if is_numbered or column.has_scale_words:
        return None
    if IDENTIFIER_PATTERN.fullmatch(column.normalized_heading):
        return _NAME_HEADING_CLASSIFICATION
    if SUBJECT_ATTRIBUTE_PATTERN.fullmatch(column.normalized_heading):
        return _ATTRIBUTE_HEADING_CLASSIFICATION
    return None


def _restore_enclosed_items(classifications: dict[InputColumn, ColumnClassification]) -> None:
    """Amid columns with the same scores, a heading such as "school" is an item's, as in a spelling test."""
    columns = list(classifications)
    for position, column in enumerate(columns[_MIN_PRECEDING_ITEMS:-1], _MIN_PRECEDING_ITEMS):
        if classifications[column] in (_NAME_HEADING_CLASSIFICATION, _ATTRIBUTE_HEADING_CLASSIFICATION):
            neighbors = [*columns[position - _MIN_PRECEDING_ITEMS : position], columns[position + 1]]
            is_enclosed = all(classifications[other] is _SCORE_CLASSIFICATION for other in neighbors)
            if is_enclosed and column.numeric_value_counts and not column.is_mostly_unique:
                scores = {score for other in neighbors for score in other.numeric_value_counts}
                if column.numeric_value_counts.keys() <= scores:
                    classifications[column] = _SCORE_CLASSIFICATION


def _classify_by_options(
    column: InputColumn, overrides: ColumnOverrides, has_dominant_series: bool
) -> ColumnClassification | None:
    if overrides.contains_answers(column, has_dominant_series):
        return "item", "holds answers"
    if overrides.is_excluded(column):
        return "other", "named in the options" if overrides.is_subject_attribute(
            column
        ) else "left out on request"
    return None


def _classify_by_cells(column: InputColumn, key: Any) -> ColumnClassification:
    if column.is_text and AMBIGUOUS_TOTAL_PATTERN.fullmatch(column.normalized_heading):
        return "total", "headed as a total"
    if ANSWER_KEY_PATTERN.fullmatch(normalize_words(key)):
        return "other", "holds the key's label"
    is_keyed = not (is_blank(key) or AMBIGUOUS_TOTAL_PATTERN.fullmatch(column.normalized_heading))
    if is_keyed and not (
        column.is_mostly_unique and len(column.data_rows) >= 15 and key not in column.value_counts
    ):
        return "item", "has an answer in the key"
    return _TEXT_CLASSIFICATION if column.is_text and not column.has_scale_words else _SCORE_CLASSIFICATION


def _exclude_totals_and_identifiers(
    classifications: dict[InputColumn, ColumnClassification], has_several_series: bool
) -> None:
    """Reclassify the totals and identifiers among the numeric columns, in place."""
    item_columns = _get_item_columns(classifications)
    # One of several series can be the subtotals of another.
    kinds = (
        (_SCORE_CLASSIFICATION, _SERIES_CLASSIFICATION) if has_several_series else (_SCORE_CLASSIFICATION,)
    )
    candidates = [
        column for column in item_columns if classifications[column] in kinds and column.numeric_value_counts
    ]
    if not candidates:
        return
    # A column of text answers has a maximum score of 1.
    max_scores = sorted(
        max(column.numeric_value_counts, default=1) for column in item_columns if column.value_counts
    )
    median_max_score = max_scores[(len(max_scores) - 1) // 2]

    def exclude_column(column: InputColumn, classification: ColumnClassification | None) -> None:
        if classification and len(item_columns) > 1:
            classifications[column] = classification
            item_columns.remove(column)

    for column in reversed(candidates):
        if classifications[column] is _SCORE_CLASSIFICATION:
            exclude_column(column, _detect_named_total_or_identifier(column, item_columns, median_max_score))

    # A sum varies more than its terms, and a mean has fractions, so neither is taken for a term of the other.
    def is_fractional(column: InputColumn) -> bool:
        return any(number % 0.5 for number in column.numeric_value_counts)

    candidates = [
        column
        for column in candidates
        if column in item_columns
        and (max(column.numeric_value_counts) > median_max_score or is_fractional(column))
    ]
    # Sums have the most distinct values, so the search ends after several columns that are none.
    failure_count = 0
    for column in sorted(
        candidates, key=lambda column: (not is_fractional(column), -len(column.numeric_value_counts))
    ):
        other_columns = [
            other
            for other in item_columns
            if other is not column
            and (is_fractional(column) or len(other.value_counts) <= len(column.value_counts))
        ]
        if len(other_columns) > 1 and is_sum_of_columns(
            column.sampled_numbers, _stack_numbers(other_columns)
        ):
            exclude_column(column, _SUM_CLASSIFICATION)
        elif (failure_count := failure_count + 1) == _MAX_SUM_SEARCH_FAILURES:
            break
    # A grade or rank follows the items, and is a function of their sum or of a total column.
    total_columns = [column for column, (role, _) in classifications.items() if role == "total"]
    trailing_columns = [
        column for column in item_columns[-4:] if classifications[column] is _SCORE_CLASSIFICATION
    ]
    for position in range(len(trailing_columns)):
        term_columns = [other for other in item_columns if other not in trailing_columns[position:]]
        totals = [np.nansum(_stack_numbers(term_columns), 1)] if term_columns else []
        totals += (np.nan_to_num(column.sampled_numbers) for column in total_columns)
        for later_column in trailing_columns[position:] if len(term_columns) > 3 else ():
            if later_column in item_columns and any(
                is_function_of_total(later_column.sampled_numbers, each) for each in totals
            ):
                exclude_column(later_column, ("total", "follows the total, like a grade or rank"))


def _stack_numbers(columns: Sequence[InputColumn]) -> FloatArray:
    return np.column_stack([column.sampled_numbers for column in columns])


def _detect_named_total_or_identifier(
    column: InputColumn, item_columns: list[InputColumn], median_max_score: float
) -> ColumnClassification | None:
    if AMBIGUOUS_TOTAL_PATTERN.search(column.normalized_heading):
        other_columns = [
            other
            for other in item_columns
            if other is not column and not AMBIGUOUS_TOTAL_PATTERN.search(other.normalized_heading)
        ]
        if other_columns and _has_mostly_unshared_values(column, other_columns):
            return "total", "headed like a total, and unlike the scores"
    numbers = column.numeric_value_counts
    if max(numbers) <= median_max_score or not column.is_mostly_unique:
        return None
    is_first = column is item_columns[0] and (len(column.data_rows) >= 15 or min(numbers) > median_max_score)
    is_large = min(numbers) > median_max_score and max(numbers) >= _MIN_IDENTIFIER_NUMBER
    return _IDENTIFIER_CLASSIFICATION if is_first or is_large or column.is_sequential else None


def _has_mostly_unshared_values(column: InputColumn, other_columns: Sequence[InputColumn]) -> bool:
    scores = {value for other in other_columns for value in other.numeric_value_counts}
    unshared_count = sum(count for value, count in column.numeric_value_counts.items() if value not in scores)
    return unshared_count > column.nonblank_count / 2


def _check_unscored_text(
    classifications: dict[InputColumn, ColumnClassification], has_text_scoring: bool
) -> None:
    """Raise RaschError if the responses are text and neither a key nor recode scores them."""
    item_columns = _get_item_columns(classifications)
    text_headings = [
        column.heading
        for column in classifications
        if classifications[column] is _TEXT_CLASSIFICATION and not column.is_mostly_unique
    ]
    if not item_columns:
        raise RaschError("No column of the sheet contains scores.", _MISSING_KEY_REMEDY, items=text_headings)
    if not has_text_scoring and len(text_headings) > max(2, len(item_columns)):
        raise RaschError(
            f"The columns {format_list(text_headings)} contain text, which could be answers or other data.",
            f"{_MISSING_KEY_REMEDY} Or list them in drop_items.",
            items=text_headings,
        )


def _check_headings(sheet: OrientedRange, row_roles: RowRoles, item_columns: list[InputColumn]) -> None:
    for column in item_columns:
        if is_blank(column.heading) and column.value_counts:
            row = next(
                row for row, cell in zip(row_roles.subject_indices, column.cells) if not is_blank(cell)
            )
            raise RaschError(
                f"The value in {sheet.format_cell_address(row, column.index)} has no heading above it.",
                "Add a heading or delete the column, and check that the row's cells are not shifted.",
            )


def _find_counted_columns(
    classifications: dict[InputColumn, ColumnClassification],
    numeric_columns: list[InputColumn],
    max_marks: Sequence[Any],
) -> list[InputColumn]:
    """Return the `numeric_columns` that have a maximum mark or are terms of a total."""
    counted_mask = np.array([bool(max_marks) and not is_blank(max_marks[c.index]) for c in numeric_columns])
    for column, (role, _) in classifications.items():
        if role == "total":
            counted_mask |= find_sum_terms(column.sampled_numbers, _stack_numbers(numeric_columns))
    return list(compress(numeric_columns, counted_mask))


def _exclude_background_columns(
    classifications: dict[InputColumn, ColumnClassification],
    overrides: ColumnOverrides,
    blocks: dict[InputColumn, Hashable],
    max_marks: Sequence[Any],
) -> None:
    """Reclassify background data among the items, in place, or raise RaschError for doubtful columns."""
    item_columns = _get_item_columns(classifications)
    undecided_columns = [
        column
        for column in item_columns
        if classifications[column] is _SCORE_CLASSIFICATION and not is_blank(column.heading)
    ]
    if not undecided_columns:
        return
    numeric_columns = [column for column in item_columns if not np.isnan(column.sampled_numbers).all()]
    if not numeric_columns:
        return
    first_index, last_index = (
        next(column.index for column in item_columns[::step] if column.value_counts) for step in (1, -1)
    )
    for column in undecided_columns:
        if not (first_index <= column.index <= last_index or column.heading_stem):  # for remarks, say
            classifications[column] = "other", "is empty"
    separator_indices = [column.index for column, (role, _) in classifications.items() if role != "item"]
    counted_columns = _find_counted_columns(classifications, numeric_columns, max_marks)
    verdicts = classify_edge_columns(numeric_columns, blocks, separator_indices, counted_columns)
    headings = []
    for column in undecided_columns:
        if verdicts.get(column, "item") == "item" or overrides.is_banked(column):
            continue
        if verdicts[column] == "other":
            classifications[column] = "other", "unlike the items in heading, position, range or correlation"
        elif not overrides.is_rated(column):
            headings.append(column.heading)
    if headings:
        names = ",".join(map(format_column_pattern, headings))
        noun = "items" if len(headings) > 1 else "an item"
        raise RaschError(
            f"{format_list(headings, 8)} could be {noun} or other data.",
            f"Set keep={names} for {noun}, or drop_items={names} for other data.",
            items=headings,
        )
