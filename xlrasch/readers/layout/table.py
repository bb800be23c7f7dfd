"""The response matrix of a typed sheet or a survey export, whose rows are already classified."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_list
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix, encode_cells
from xlrasch.data.read_report import ColumnRole
from xlrasch.readers.formats.base import SurveyExport
from xlrasch.readers.formats.google_forms import check_response_sheet
from xlrasch.readers.layout import attempts
from xlrasch.readers.layout.column_overrides import ColumnOverrides
from xlrasch.readers.layout.columns import classify_columns
from xlrasch.readers.layout.heading_patterns import (
    IDENTIFIER_PATTERN,
    ITEM_NOUN_PATTERN,
    SUBJECT_ATTRIBUTE_PATTERN,
)
from xlrasch.readers.layout.labels import attach_other_columns, select_label_columns
from xlrasch.readers.layout.orientation import check_orientation, find_long_format_columns
from xlrasch.readers.layout.rows import RowRoles
from xlrasch.readers.layout.summary_rows import parse_maximum_mark
from xlrasch.readers.oriented_range import InputColumn, OrientedRange, extract_numbers, format_column_pattern

_MAX_OCCASIONS = 5


def build_table_matrix(
    sheet: OrientedRange,
    row_roles: RowRoles,
    export: SurveyExport | None,
    options: ReadOptions,
    expects_headings: bool,
    notes: list[str],
) -> tuple[CategoricalMatrix, RowRoles]:
    """Return the matrix, and `row_roles` without the attempts that are not used."""
    columns = _build_columns(sheet, row_roles)
    if (
        not (
            export
            or options.item_column
            or options.items
            or options.attempt
            or options.occasion
            or options.facets
        )
        and row_roles.heading_index is not None
    ):
        options = _add_long_format_options(columns, options)
    row_labels = [sheet.first_nonblank_cells[row] for row in row_roles.subject_indices[:5]]
    overrides = ColumnOverrides(options, columns, row_labels)
    if row_roles.key_index is None and not overrides.has_text_scoring:
        check_response_sheet(columns)
    candidates = [each for each in columns if not (options.facets and overrides.is_subject_attribute(each))]
    identity_columns = overrides.label_columns or _find_identity_columns(candidates, export)
    has_repeats = not options.item_column and attempts.has_repeated_subjects(identity_columns)
    if options.facets and options.attempt and not options.item_column:
        raise RaschError("attempt would discard the ratings that facets compares.", "Omit attempt.")
    if options.facets and not options.item_column:
        identity_columns, has_repeats = identity_columns or candidates[:1], True
        overrides.rated_identities = attempts.list_identities(identity_columns)
    occasion_columns = []
    if has_repeats and not options.facets:
        other_columns = [column for column in columns if column not in identity_columns]
        occasion_columns = attempts.find_distinguishing_columns(
            attempts.list_identities(identity_columns), other_columns
        )
        if not (options.attempt or options.occasion):
            raise attempts.build_repeated_subject_error(identity_columns[0], occasion_columns)
    known_roles = dict.fromkeys(occasion_columns, "tells a subject's rows apart")
    known_roles |= dict.fromkeys(identity_columns if has_repeats else (), "repeats, like an ID")
    known_roles |= {
        column: f"added by {export.format_name}"
        for column in columns
        if export and column.index in export.system_columns
    }
    blocks = {column: export.blocks[column.index] for column in columns} if export and export.blocks else {}
    classifications = classify_columns(
        sheet, row_roles, columns, overrides, known_roles, blocks, expects_headings
    )
    item_columns = [column for column in columns if classifications[column][0] == "item"]
    label_columns = overrides.label_columns or (
        identity_columns if has_repeats or (export and export.label_columns) else []
    )
    background_columns = [column for column in columns if classifications[column][0] == "other"]
    if not label_columns and (label_columns := select_label_columns(background_columns)):
        label_columns = _add_second_name_column(label_columns, background_columns)
    if label_columns and not (export or options.items_in or options.item_column):
        check_orientation(label_columns[0], item_columns)
    if options.attempt and not options.item_column:
        row_roles = _select_attempts(row_roles, label_columns, item_columns, options.attempt, notes)
        columns = sheet.build_columns(None, row_roles.subject_indices, row_roles.headings)
    columns_by_index = {column.index: column for column in columns}
    matrix = _build_matrix(sheet, row_roles, item_columns)
    item_labels = iter(matrix.items)
    texts = [*row_roles.texts, *[None] * len(sheet.rows[0])]
    roles = {
        columns_by_index[column.index]: [
            ColumnRole(
                next(item_labels) if role == "item" else column.heading,
                sheet.format_column_name(column.index),
                role,
                reason,
                ""
                if is_blank(texts[column.index]) or texts[column.index] == column.heading
                else str(texts[column.index]),
            )
        ]
        for column, (role, reason) in classifications.items()
    }
    label_columns = [columns_by_index[column.index] for column in label_columns]
    matrix = attach_other_columns(
        matrix, sheet, row_roles.subject_indices, roles, label_columns, overrides, expects_headings, notes
    )
    if options.item_column:
        return replace(matrix, long_format_columns=(options.item_column, options.score_column)), row_roles
    is_unique = any(len(column.value_counts) == len(column.data_rows) for column in label_columns)
    namesake_notes = (
        [] if options.attempt or options.facets or is_unique else attempts.describe_namesakes(matrix.subjects)
    )
    return replace(matrix, notes=(*matrix.notes, *namesake_notes)), row_roles


def _build_columns(sheet: OrientedRange, row_roles: RowRoles) -> list[InputColumn]:
    columns = sheet.build_columns(None, row_roles.subject_indices, row_roles.headings)
    return [column for column in columns if not is_blank(column.heading) or column.value_counts]


def _add_long_format_options(columns: list[InputColumn], options: ReadOptions) -> ReadOptions:
    """Return `options` with the columns of long format, if the sheet is evidently in it."""
    if options.score_column or (long_columns := find_long_format_columns(columns)) is None:
        return options
    subject_column, item_column, varying_columns = long_columns
    names_items = bool(ITEM_NOUN_PATTERN.fullmatch(item_column.normalized_heading))
    if len(varying_columns) == 1:
        return replace(
            options,
            item_column=str(item_column.heading),
            score_column=str(varying_columns[0].heading),
            labels=options.labels or (str(subject_column.heading),),
        )
    if varying_columns and names_items:
        headings = [column.heading for column in varying_columns]
        subject, item, score = (
            format_column_pattern(column.heading)
            for column in (subject_column, item_column, varying_columns[0])
        )
        raise RaschError(
            f"Each row is one response, and any of {format_list(headings)} could be its score.",
            f"Name the columns, as in labels={subject}; item_column={item}; score_column={score}",
        )
    return options


def _find_identity_columns(columns: list[InputColumn], export: SurveyExport | None) -> list[InputColumn]:
    """Return the columns that would name the subjects, judged before any column is classified."""
    if export and export.label_columns:
        return [column for column in columns if column.index in export.label_columns]
    leading_columns = [column for column in columns[:4] if not column.heading_stem and column.value_counts]
    if any(
        column.is_mostly_unique
        and column.is_text
        and not SUBJECT_ATTRIBUTE_PATTERN.fullmatch(column.normalized_heading)
        for column in leading_columns
    ):
        return []
    if label_columns := select_label_columns(
        [
            column
            for column in leading_columns
            if not column.is_mostly_unique
            and (column.is_text or IDENTIFIER_PATTERN.fullmatch(column.normalized_heading))
        ]
    ):
        return _add_second_name_column(label_columns, leading_columns)
    # Numbers are IDs if nearly all of them occur equally often, which scores do not.
    is_identifier = len(columns[0].value_counts) >= 8 and attempts.is_balanced(columns[0])
    return columns[:1] if is_identifier and columns[0] in leading_columns else []


def _add_second_name_column(
    label_columns: list[InputColumn], columns: list[InputColumn]
) -> list[InputColumn]:
    """Surnames repeat irregularly and beside many first names, unlike subjects beside their raters."""
    first = label_columns[0]
    if len(label_columns) > 1 or not first.is_text or first.is_mostly_unique or attempts.is_balanced(first):
        return label_columns
    for column in columns:
        is_varied = len(column.value_counts) > max(_MAX_OCCASIONS, len(first.value_counts) / 2)
        if abs(column.index - first.index) == 1 and column.is_text and is_varied:
            return sorted([first, column], key=attrgetter("index"))
    return label_columns


def _select_attempts(
    row_roles: RowRoles,
    label_columns: list[InputColumn],
    item_columns: list[InputColumn],
    attempt: str,
    notes: list[str],
) -> RowRoles:
    if not label_columns:
        raise RaschError(
            "attempt is given, but no column names the subjects.", "Set labels, or omit attempt."
        )
    totals = (
        [sum(extract_numbers(cells)) for cells in zip(*(column.cells for column in item_columns))]
        if attempt == "best"
        else []
    )
    indices = attempts.select_attempts(attempts.list_identities(label_columns), (), totals, attempt, notes)
    return replace(row_roles, subject_indices=[row_roles.subject_indices[index] for index in indices])


def _build_matrix(
    sheet: OrientedRange, row_roles: RowRoles, item_columns: list[InputColumn]
) -> CategoricalMatrix:
    row_indices = row_roles.subject_indices
    column_indices = [column.index for column in item_columns]
    get_item_cells: Callable[[Sequence[Any]], Any]
    if column_indices[-1] - column_indices[0] + 1 == len(column_indices):
        get_item_cells = itemgetter(slice(column_indices[0], column_indices[-1] + 1))
    else:
        get_item_cells = itemgetter(*column_indices)
    rows = map(get_item_cells, map(sheet.rows.__getitem__, row_indices))
    answer_key, max_marks = (
        None if index is None else get_item_cells(sheet.rows[index])
        for index in (row_roles.key_index, row_roles.maximum_index)
    )
    return CategoricalMatrix(
        *encode_cells(rows, (len(row_indices), len(item_columns))),
        range(1, len(row_indices) + 1),
        [
            number if row_roles.heading_index is None else column.heading
            for number, column in enumerate(item_columns, 1)
        ],
        lambda row, item: sheet.format_cell_address(row_indices[row], column_indices[item]),
        answer_key=answer_key,
        max_marks=max_marks and list(map(parse_maximum_mark, max_marks)),
        infers_scoring=True,
    )
