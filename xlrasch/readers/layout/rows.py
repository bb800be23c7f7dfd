"""Classification of sheet rows as titles, headings, answer key, subjects, totals or footers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
from typing import Any

from xlrasch.core.cells import Range, is_blank, is_error, to_label
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import MAX_CELLS, MAX_LINES, MAX_SHEET_CELLS, MAX_SHEET_COLUMNS, check_limit
from xlrasch.core.normalization import normalize_words
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.scoring import parse_cell_number
from xlrasch.readers.formats.base import HeadedTable, SurveyExport
from xlrasch.readers.layout.heading_patterns import (
    AMBIGUOUS_TOTAL_PATTERN,
    ANSWER_KEY_PATTERN,
    IDENTIFIER_PATTERN,
    TOTAL_PATTERN,
    find_keyword_labels,
)
from xlrasch.readers.layout.summary_rows import SpecialRows, find_special_rows
from xlrasch.readers.oriented_range import OrientedRange, extract_numbers, filter_nonblank_cells
from xlrasch.readers.sheet import Sheet

_MAX_TITLE_ROWS = 50  # the number of nonblank rows searched for the heading row
_MIN_NUMBERED_HEADINGS = 7  # no subject scores 1, 2, 3, ... on so many items
_QUESTION_PART_PATTERN = re.compile(r"\d+[ .(]*[^\W\d]{1,3}\)?")  # as in 3a and 3(ii)
_TABLE_LAYOUT_REMEDY = "It needs a heading row, then a row for each subject with a column for each item."


@dataclass(frozen=True)
class RowRoles:
    """Row indices into the sheet."""

    heading_index: int | None
    subject_indices: list[int]
    key_index: int | None = None
    maximum_index: int | None = None  # of the maximum marks
    headings: Sequence[Any] = ()  # by column, merged from up to two rows
    texts: Sequence[Any] = ()  # by column: the topic or the question's text


def to_oriented_range(cells: Range, transposed: bool, notes: list[str]) -> OrientedRange:
    """Return `cells` with one row per subject. With `transposed`, the input has one column per subject."""
    width = max(map(len, cells.rows), default=0)
    _check_sheet_dimensions(cells, width, transposed)
    rows = [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in cells.rows]
    sheet = OrientedRange(rows, cells.origin)
    if not transposed:
        return sheet
    nonblank_indices = list(sheet.first_nonblank_cells)
    title_indices = nonblank_indices[: _count_title_rows(sheet, nonblank_indices)]
    if remark_indices := title_indices + _find_footer_rows(sheet, nonblank_indices):
        notes.append(f"Left out as titles or remarks: {sheet.format_row_names(remark_indices)}.")
    excluded_indices = set(remark_indices)
    included_rows = (() if index in excluded_indices else row for index, row in enumerate(rows))
    return OrientedRange(list(zip_longest(*included_rows)), cells.origin, transposed=True)


def _check_sheet_dimensions(cells: Range, width: int, transposed: bool) -> None:
    """Check the size limits before short rows are padded and before any row or column is classified."""
    height = len(cells.rows)
    max_cell_count = MAX_SHEET_CELLS if isinstance(cells, Sheet) else MAX_CELLS
    max_width = MAX_LINES if transposed else MAX_SHEET_COLUMNS
    max_height = MAX_SHEET_COLUMNS if transposed else MAX_LINES
    remedy = "Delete stray cells, and check that items_in=rows or items_in=columns matches the layout."
    check_limit("The sheet has", width, max_width, "columns", remedy)
    check_limit("The sheet has", height, max_height, "rows", remedy)
    check_limit("The sheet spans", height * width, max_cell_count, "cells")


def classify_rows(
    sheet: OrientedRange, expects_headings: bool, options: ReadOptions, notes: list[str]
) -> RowRoles:
    """Return the row roles, and append the excluded nonblank rows to `notes`.

    With `expects_headings`, a first row of distinct numbers is a heading row.
    """
    row_indices = list(sheet.first_nonblank_cells)
    keyword_labels = find_keyword_labels(sheet.first_nonblank_cells)
    key_index = _find_key_row(sheet, row_indices, keyword_labels)
    if key_index is not None:
        row_indices.remove(key_index)
        label = next(
            cell for cell in sheet.rows[key_index] if ANSWER_KEY_PATTERN.fullmatch(normalize_words(cell))
        )
        notes.append(f'The key is in {sheet.format_row_name(key_index)} ("{truncate_text(label)}").')
    heading_index, row_indices = _split_heading_row(sheet, row_indices, expects_headings, notes)
    excluded_indices = _find_remark_rows(sheet, heading_index, row_indices)
    candidate_indices = [row for row in row_indices if row not in excluded_indices]
    special_rows = SpecialRows()
    if heading_index is not None and not options.item_column:
        kept_labels = (*options.keep, *options.drop_subjects)
        special_rows = find_special_rows(sheet, candidate_indices, kept_labels, heading_index - 1)
    if special_rows.maximum_index is not None:
        notes.append(f"The maximum marks are in {sheet.format_row_names([special_rows.maximum_index])}.")
    if special_rows.text_indices:
        notes.append(f"Read as further headings: {sheet.format_row_names(special_rows.text_indices)}.")
    special_indices = special_rows.all_indices
    if special_indices:
        candidate_indices = [row for row in candidate_indices if row not in special_indices]
    excluded_indices |= {
        *special_rows.summary_indices,
        *_find_total_rows(sheet, heading_index, candidate_indices, keyword_labels),
    }
    if excluded_indices:
        notes.append(f"Left out as totals or remarks: {sheet.format_row_names(sorted(excluded_indices))}.")
    if not (subject_indices := [row for row in candidate_indices if row not in excluded_indices]):
        raise RaschError("The sheet has no scores under its headings.", _TABLE_LAYOUT_REMEDY)
    headings, texts = _merge_heading_rows(sheet, heading_index, special_rows.text_indices, subject_indices)
    return RowRoles(heading_index, subject_indices, key_index, special_rows.maximum_index, headings, texts)


def classify_survey_rows(table: HeadedTable, export: SurveyExport, notes: list[str]) -> RowRoles:
    sheet = table.sheet
    notes.append(f"Read as a {export.format_name} export.")
    excluded_indices = {*export.test_rows, *_find_remark_rows(sheet, table.heading_index, export.row_indices)}
    excluded_indices.update(find_special_rows(sheet, export.row_indices, ()).summary_indices)
    if excluded_indices:
        notes.append(
            f"Left out as previews, totals or remarks: {sheet.format_row_names(sorted(excluded_indices))}."
        )
    if not (subject_indices := [row for row in export.row_indices if row not in excluded_indices]):
        raise RaschError(
            f"This {export.format_name} export has no responses.", "Export it again once it has."
        )
    headings = export.headings or sheet.rows[table.heading_index]
    return RowRoles(table.heading_index, subject_indices, headings=headings, texts=export.texts)


def _merge_heading_rows(
    sheet: OrientedRange, heading_index: int | None, text_indices: list[int], subject_indices: list[int]
) -> tuple[Sequence[Any], Sequence[Any]]:
    """Return each column's heading and text, from the heading row and a row of text above or below it."""
    if heading_index is None:
        return (), ()
    headings = sheet.rows[heading_index]
    if text_indices:
        upper, lower = headings, sheet.rows[text_indices[0]]
        filled_upper = [cell for cell, below in zip(upper, lower) if not is_blank(below)]
        if not any(map(is_blank, filled_upper)) and len(set(filled_upper)) == len(filled_upper):
            return upper, lower
    elif heading_index and len(filter_nonblank_cells(sheet.rows[heading_index - 1])) > 1:
        upper, lower = sheet.rows[heading_index - 1], headings
    else:
        return headings, ()
    # A merged cell has its text in its first column only.
    parents: list[Any] = list(accumulate(upper, lambda previous, cell: previous if is_blank(cell) else cell))
    counts = Counter(filter_nonblank_cells(lower))
    merged = []
    for index, (cell, parent, below) in enumerate(zip(upper, parents, lower)):
        if is_blank(below):
            # A title above the table does not head an empty column.
            has_data = any(not is_blank(sheet.rows[row][index]) for row in subject_indices[:_MAX_TITLE_ROWS])
            merged.append(cell if has_data else None)
        elif (
            max(counts.values()) > 1 and not is_blank(parent) and (counts[below] > 1 or len(str(below)) == 1)
        ):
            part = str(to_label(below))
            merged.append(f"{to_label(parent)}{'' if len(part) == 1 and part.isalpha() else ' '}{part}")
        else:
            merged.append(below)
    return merged, ()


def _count_title_rows(sheet: OrientedRange, row_indices: list[int]) -> int:
    """Return the number of leading `row_indices` that are titles."""
    leading_rows: list[list[Any]] = []
    for row in row_indices[:_MAX_TITLE_ROWS]:
        leading_rows.append(filter_nonblank_cells(sheet.rows[row]))
        # No later row can be wider than a full one, and only two after it are examined.
        if len(leading_rows) > 2 and len(leading_rows[-3]) == len(sheet.rows[row]):
            break
    max_width = max(map(len, leading_rows), default=0)
    if max_width < 2 or len(row_indices) < 2:
        raise RaschError(
            f"The sheet has fewer than two {'columns' if max_width < 2 else 'rows'}.", _TABLE_LAYOUT_REMEDY
        )
    title_count = next(index for index, cells in enumerate(leading_rows) if len(cells) > max_width / 2)
    while title_count + 1 < len(leading_rows):
        current_cells, next_cells = leading_rows[title_count : title_count + 2]
        if len(next_cells) <= len(current_cells) or extract_numbers(next_cells):
            break
        following_indices = row_indices[title_count + 2 : title_count + _MAX_TITLE_ROWS]
        if _has_recurring_values(sheet, row_indices[title_count + 1], following_indices):
            break
        title_count += 1
    # Maximum marks can stand above the headings.
    number_shares = [len(extract_numbers(cells)) / len(cells) for cells in leading_rows[title_count:][:3]]
    if len(number_shares) == 3 and min(number_shares[::2]) > 0.5 > number_shares[1]:
        cells = leading_rows[title_count + 1]
        title_count += len(cells) == len(set(cells)) > max_width / 2 and len(cells) > 3
    return title_count


def _has_recurring_values(sheet: OrientedRange, row: int, following_indices: list[int]) -> bool:
    """Return whether most cells of `row` recur in their columns, as responses do and headings do not."""
    cells = sheet.rows[row]
    other_rows = [sheet.rows[other] for other in following_indices if sheet.rows[other] != cells]
    recurrences = [
        any(other[index] == cell for other in other_rows)
        for index, cell in enumerate(cells)
        if not is_blank(cell)
    ]
    return sum(recurrences) > len(recurrences) / 2


def _find_key_row(sheet: OrientedRange, row_indices: list[int], keyword_labels: dict[int, str]) -> int | None:
    title_count = _count_title_rows(sheet, row_indices)
    boundary_indices = {*row_indices[: title_count + 2], row_indices[-1]}

    def is_key_row(row: int) -> bool:
        cells = filter_nonblank_cells(sheet.rows[row])
        # "Key" is also a surname and a heading of ID columns.
        if len(cells) < 2 or (row not in boundary_indices and str(cells[0]).strip() == "Key"):
            return False
        following_indices = row_indices[title_count + 1 : title_count + _MAX_TITLE_ROWS]
        return row != row_indices[title_count] or _has_recurring_values(sheet, row, following_indices)

    candidate_indices = {row for row, name in keyword_labels.items() if ANSWER_KEY_PATTERN.fullmatch(name)}
    candidate_indices.update(
        row for row in boundary_indices if "KEY" in map(str.strip, map(str, sheet.rows[row]))
    )
    key_indices = sorted(filter(is_key_row, candidate_indices))
    if len(key_indices) > 1:
        raise RaschError(
            f"There is more than one key: {sheet.format_row_names(key_indices)}.",
            "Keep one, and write multiple correct answers as A/B. Rename any subject labelled Key.",
        )
    return key_indices[0] if key_indices else None


def _split_heading_row(
    sheet: OrientedRange, row_indices: list[int], expects_headings: bool, notes: list[str]
) -> tuple[int | None, list[int]]:
    """Return the index of the heading row, or None, and the indices of the rows below it."""
    title_count = _count_title_rows(sheet, row_indices)
    following_indices = row_indices[title_count + 1 : title_count + _MAX_TITLE_ROWS]
    if _is_heading(sheet, row_indices[title_count], following_indices, expects_headings):
        heading_index, start = row_indices[title_count], title_count + 1
    else:
        # Without a heading row, a short leading row with numbers is a subject with few responses.
        numeric_rows = (
            index for index in range(title_count) if extract_numbers(sheet.rows[row_indices[index]])
        )
        title_count = next(numeric_rows, title_count)
        heading_index, start = None, title_count
        notes.append("There is no heading row, so the items are numbered from 1.")
    if title_count:
        notes.append(f"Left out above the table: {sheet.format_row_names(row_indices[:title_count])}.")
    return heading_index, row_indices[start:]


def _is_heading(sheet: OrientedRange, row: int, following_indices: list[int], expects_headings: bool) -> bool:
    cells = sheet.rows[row]
    nonblank_cells, numbers = filter_nonblank_cells(cells), extract_numbers(cells)
    if IDENTIFIER_PATTERN.fullmatch(normalize_words(nonblank_cells[0])):
        return True
    has_duplicates = len(set(nonblank_cells)) < len(nonblank_cells)
    if has_duplicates and _has_recurring_values(sheet, row, following_indices):
        return False
    # Distinct strings are counted, because repeated text is a code such as NA.
    texts = {cell for cell in nonblank_cells[1:] if parse_cell_number(cell) is None and not is_error(cell)}
    if len(numbers) < 2 or len(texts) > len(nonblank_cells) / 2:
        return True
    if sum(bool(_QUESTION_PART_PATTERN.fullmatch(str(text))) for text in texts) > 1:
        return True
    if len(set(numbers)) < len(numbers):
        return False
    next_row = sheet.rows[following_indices[0]] if following_indices else ()
    if len({cell for cell, below in zip(cells, next_row) if cell in texts and extract_numbers([below])}) > 1:
        return True
    scores = {
        value
        for other in following_indices
        for value in extract_numbers(filter_nonblank_cells(sheet.rows[other])[1:])
    }
    # Numbers under a merged heading have no label beside them.
    has_labels = all(not is_blank(sheet.rows[other][0]) for other in following_indices[:5])
    if has_labels and is_blank(cells[0]) and len(numbers) > 2:
        return True
    if expects_headings or sum(value not in scores for value in numbers[1:]) >= len(numbers) / 3:
        return True
    is_consecutive = all(current - previous == 1 for previous, current in pairwise(numbers))
    if len(numbers) > 2 and numbers[0] == 1 and is_consecutive:
        if len(numbers) >= _MIN_NUMBERED_HEADINGS:
            return True
        raise RaschError(
            f"The numbers in {sheet.format_row_names([row])} could be headings or a subject's scores.",
            "Use text for the item headings, such as Q1, Q2.",
        )
    return False


def _find_remark_rows(sheet: OrientedRange, heading_index: int | None, row_indices: list[int]) -> set[int]:
    """Return the repeated headings, footers and separators among `row_indices`."""
    headings = None if heading_index is None else sheet.rows[heading_index]
    remark_indices = {row for row in row_indices if sheet.rows[row] == headings}
    remark_indices.update(_find_footer_rows(sheet, row_indices))
    # A last row without words, such as "-----", is a separator.
    for row in row_indices[-1:]:
        has_single_cell = len(filter_nonblank_cells(sheet.rows[row])) == 1
        if has_single_cell and not normalize_words(sheet.first_nonblank_cells[row]):
            remark_indices.add(row)
    return remark_indices


def _find_total_rows(
    sheet: OrientedRange, heading_index: int | None, row_indices: list[int], keyword_labels: dict[int, str]
) -> set[int]:
    """Return the rows that an English caption or their sums mark as totals, wherever they are."""
    headings = None if heading_index is None else sheet.rows[heading_index]
    excluded_indices: set[int] = set()
    # The caption of a total row can be in any identifier column.
    for index, heading in enumerate(headings or ()):
        if index and IDENTIFIER_PATTERN.fullmatch(normalize_words(heading)):
            excluded_indices.update(
                row
                for row in row_indices[-_MAX_TITLE_ROWS:]
                if TOTAL_PATTERN.fullmatch(normalize_words(sheet.rows[row][index]))
            )
    ambiguous_indices = {
        row
        for row in keyword_labels.keys() & row_indices
        if row not in excluded_indices and AMBIGUOUS_TOTAL_PATTERN.search(keyword_labels[row])
    }
    regular_indices = [
        row for row in row_indices if row not in excluded_indices and row not in ambiguous_indices
    ]
    columns = sheet.build_columns(None, regular_indices)
    for row in ambiguous_indices:
        if TOTAL_PATTERN.fullmatch(keyword_labels[row]):
            excluded_indices.add(row)
            continue
        unobserved_flags = [
            # In a column of text answers, every number is unobserved.
            value not in column.numeric_value_counts
            for value, column in zip(map(parse_cell_number, sheet.rows[row]), columns)
            if value is not None and column.value_counts
        ]
        if sum(unobserved_flags) > len(unobserved_flags) / 2:
            excluded_indices.add(row)
    if len(regular_indices) > 4 and _is_column_sum_row(sheet, regular_indices[-1], regular_indices[:-1]):
        excluded_indices.add(regular_indices[-1])
    return excluded_indices


def _find_footer_rows(sheet: OrientedRange, row_indices: list[int]) -> list[int]:
    """Return the trailing rows that each contain a single text cell and follow an empty row."""
    start = len(row_indices)
    while (
        start > 1
        and len(cells := filter_nonblank_cells(sheet.rows[row_indices[start - 1]])) == 1
        and not extract_numbers(cells)
    ):
        start -= 1
    for index in range(start, len(row_indices)):
        if row_indices[index] - row_indices[index - 1] > 1:
            return row_indices[index:]
    return []


def _is_column_sum_row(sheet: OrientedRange, row: int, other_indices: list[int]) -> bool:
    """Return whether `row` contains the column sums of `other_indices`, regardless of its label."""
    row_values: dict[int, Any] = {
        index: value
        for index, cell in enumerate(sheet.rows[row])
        if (value := parse_cell_number(cell)) is not None
    }
    if max(row_values.values(), default=0) <= 1:
        return False
    recent_columns = sheet.build_columns(None, other_indices[-20:])
    exceeding_count = sum(
        value > max(recent_columns[index].numeric_value_counts, default=0)
        for index, value in row_values.items()
    )
    if exceeding_count <= len(row_values) / 2:
        return False
    matches = [
        row_values[column.index] == sum(value * count for value, count in column.numeric_value_counts.items())
        for column in sheet.build_columns(None, other_indices)
        if column.index in row_values
    ]
    return sum(matches) >= max(2, 0.7 * len(row_values))
