"""The columns that are no items: the subjects' labels and attributes."""

from collections.abc import Sequence
from dataclasses import replace

from xlrasch.core.cells import Cell, is_blank, to_label, to_labels
from xlrasch.core.errors import format_count, format_list
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import ColumnRole
from xlrasch.readers.layout.column_overrides import ColumnOverrides
from xlrasch.readers.layout.heading_patterns import (
    AMBIGUOUS_TOTAL_PATTERN,
    FIRST_NAME_PATTERN,
    IDENTIFIER_PATTERN,
    LAST_NAME_PATTERN,
    SUBJECT_ATTRIBUTE_PATTERN,
)
from xlrasch.readers.oriented_range import InputColumn, OrientedRange, filter_nonblank_cells


def select_label_columns(other_columns: list[InputColumn]) -> list[InputColumn]:
    """Return the first and last name columns, or else the best column by distinct values and heading."""

    def rank_column(column: InputColumn) -> tuple[bool, bool]:
        is_distinctive = len(column.value_counts) > len(column.data_rows) / 2
        return is_distinctive, bool(IDENTIFIER_PATTERN.fullmatch(column.normalized_heading))

    candidates = [
        column
        for column in other_columns
        if column.value_counts
        and (any(rank_column(column)) or (column is other_columns[0] and column.is_text))
        and not (
            AMBIGUOUS_TOTAL_PATTERN.search(column.normalized_heading)
            or SUBJECT_ATTRIBUTE_PATTERN.fullmatch(column.normalized_heading)
        )
    ]
    name_columns = [
        column
        for pattern in (FIRST_NAME_PATTERN, LAST_NAME_PATTERN)
        for column in candidates
        if pattern.fullmatch(column.normalized_heading)
    ]
    if len(name_columns) == 2:
        return name_columns
    if candidates:
        return [max(candidates, key=rank_column)]
    email_columns = [column for column in other_columns if "mail" in column.normalized_heading]
    return [column for column in email_columns if column.value_counts][:1]


def build_subject_labels(
    sheet: OrientedRange, row_indices: Sequence[int], columns: list[InputColumn], expects_headings: bool
) -> list[Cell]:
    """Return the labels. A blank becomes its cell address or, with `expects_headings`, its 1-based number."""
    if not columns:
        return list(range(1, len(row_indices) + 1))
    cells = columns[0].cells
    if len(columns) > 1:
        parts = zip(*(column.cells for column in columns))
        cells = [" ".join(str(to_label(part)) for part in filter_nonblank_cells(name)) for name in parts]
    if expects_headings:
        return to_labels(cells)
    return to_labels(
        cells, lambda index: f"({sheet.format_cell_address(row_indices[index], columns[0].index)})"
    )


def attach_other_columns(
    matrix: CategoricalMatrix,
    sheet: OrientedRange,
    row_indices: Sequence[int],
    roles: dict[InputColumn, list[ColumnRole]],
    label_columns: list[InputColumn],
    overrides: ColumnOverrides,
    expects_headings: bool,
    notes: list[str],
) -> CategoricalMatrix:
    """Add the subject labels, subject attributes, column roles and notes to `matrix`."""
    other_columns = [column for column, each in roles.items() if all(role.role != "item" for role in each)]
    excluded_names = [
        sheet.format_column_name(column.index) if is_blank(column.heading) else column.heading
        for column in other_columns
        if column not in label_columns and not overrides.is_subject_attribute(column)
    ]
    if excluded_names:
        count_text = format_count(len(excluded_names), "column")
        notes.append(f"Left out {count_text} of other data: {format_list(excluded_names, 12)}.")
    if not label_columns:
        notes.append("No column names the subjects, so they are numbered from 1.")
    subjects = build_subject_labels(sheet, row_indices, label_columns, expects_headings)
    return replace(
        matrix,
        subjects=subjects,
        notes=tuple(notes),
        subject_attributes={
            column.heading: column.cells for column in other_columns if column.normalized_heading
        },
        column_roles=tuple(
            role._replace(role="label", reason="names the subjects")
            if column in label_columns and role.role != "item"
            else role
            for column, column_roles in roles.items()
            for role in column_roles
        ),
        answer_matrix=matrix.answer_matrix and replace(matrix.answer_matrix, subjects=subjects),
    )
