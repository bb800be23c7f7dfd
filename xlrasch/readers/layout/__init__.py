"""Layout detection: which rows of a sheet are subjects and which columns are items."""

from dataclasses import replace

from xlrasch.core.cells import Range
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.readers.formats import find_export
from xlrasch.readers.formats.base import QuizExport
from xlrasch.readers.layout.alignment import align_column_to_subject_rows
from xlrasch.readers.layout.quiz import build_quiz_matrix
from xlrasch.readers.layout.rows import RowRoles, classify_rows, classify_survey_rows, to_oriented_range
from xlrasch.readers.layout.table import build_table_matrix
from xlrasch.readers.sheet import Sheet


def extract_response_matrix(cells: Range, options: ReadOptions) -> CategoricalMatrix:
    """Return the unscored responses in `cells`. The notes list every excluded nonblank row and column."""
    # A file's layout is unknown, but a selected range is documented to include its headings.
    expects_headings = not isinstance(cells, Sheet)
    notes = list(cells.notes) if isinstance(cells, Sheet) else []
    try:
        sheet = to_oriented_range(cells, options.items_in == "rows", notes)
        table, export = (None if options.item_column else find_export(sheet)) or (None, None)
        if table and isinstance(export, QuizExport):
            matrix, row_indices = build_quiz_matrix(table, export, options, expects_headings, notes)
            row_roles = RowRoles(table.heading_index, row_indices)
        else:
            assert not isinstance(export, QuizExport)
            if table and export:
                row_roles = classify_survey_rows(table, export, notes)
            else:
                row_roles = classify_rows(sheet, expects_headings, options, notes)
            column_texts = getattr(cells, "column_texts", ())
            row_roles = replace(
                row_roles, texts=row_roles.texts or (() if sheet.transposed else column_texts)
            )
            matrix, row_roles = build_table_matrix(sheet, row_roles, export, options, expects_headings, notes)
    except RaschError as error:
        # The scores may be on another sheet, and the notes list the other sheets.
        sheet_notes = cells.notes if isinstance(cells, Sheet) else ()
        raise RaschError(
            error.cause, " ".join([error.remedy, *sheet_notes]), items=error.items, subjects=error.subjects
        ) from None
    for option, column in options.attribute_columns:
        if isinstance(column, tuple) and (
            aligned_cells := align_column_to_subject_rows(option, column, sheet, row_roles)
        ):
            matrix = replace(matrix, subject_attributes={**matrix.subject_attributes, column: aligned_cells})
    return matrix
