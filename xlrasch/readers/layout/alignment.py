"""Alignment of a separately selected column with the subject rows of a table."""

from collections.abc import Sequence
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_count
from xlrasch.readers.layout.rows import RowRoles
from xlrasch.readers.oriented_range import OrientedRange


def align_column_to_subject_rows(
    option: str, cells: Sequence[Any], sheet: OrientedRange, row_roles: RowRoles
) -> list[Any] | None:
    """Return the `cells` in the subjects' rows, or None if no row was skipped and the order suffices."""
    subject_indices = row_roles.subject_indices
    cell_count, row_count = len(cells), len(sheet.rows)
    if len(subject_indices) + (row_roles.heading_index is not None) == row_count:
        return None
    if cell_count >= row_count and all(map(is_blank, cells[row_count:])):
        return [cells[row] for row in subject_indices]
    # Candidate alignments, as (whether the selection starts with a heading, the subjects' cells).
    candidates: list[tuple[bool, list[Any]]] = []
    if cell_count - len(subject_indices) in (0, 1):
        candidates.append(
            (cell_count > len(subject_indices), list(cells[cell_count - len(subject_indices) :]))
        )
    start_indices = {0, subject_indices[0]}
    if row_roles.heading_index is not None:
        start_indices |= {row_roles.heading_index, row_roles.heading_index + 1}
    stop_indices = {row_count, max(sheet.first_nonblank_cells) + 1, subject_indices[-1] + 1}
    candidates += [
        (start == row_roles.heading_index, [cells[row - start] for row in subject_indices])
        for start in start_indices
        if start + cell_count in stop_indices
    ]
    has_heading = isinstance(cells[0], str) and not is_blank(cells[0]) and cells[0] not in cells[1:]
    consistent_columns = [
        column for includes_heading, column in candidates if includes_heading == has_heading
    ]
    if consistent_columns and all(column == consistent_columns[0] for column in consistent_columns):
        return consistent_columns[0]
    raise RaschError(
        f"The {format_count(cell_count, 'cell')} of {option} cannot be matched to the subjects, "
        "because some rows are skipped.",
        f"Select the same rows for {option} as for the data, or set {option}=<heading>.",
    )
