"""Long format, with one row per response, converted to one row per subject."""

from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.arrays import IntArray
from xlrasch.core.cells import is_blank, to_label
from xlrasch.core.errors import RaschError, build_unknown_name_error, truncate_text
from xlrasch.core.limits import check_shape
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import ColumnRole
from xlrasch.data.selection import exclude_matrix_items, match_labels


def pivot_long_matrix(matrix: CategoricalMatrix, options: ReadOptions) -> CategoricalMatrix:
    """`matrix` has a row per response. The option score_column names one of its items."""
    if options.item_column is None or options.score_column is None:
        raise RaschError("Long format needs both item_column and score_column.", "Name both columns.")
    if normalize_label(options.item_column) == normalize_label(options.score_column):
        raise RaschError("item_column and score_column name the same column.", "Name two columns.")
    score_mask = match_labels(matrix.items, [options.score_column], "column")
    score_mask[score_mask.argmax() + 1 :] = False
    matrix = exclude_matrix_items(matrix, ~score_mask, "other data of the response")
    attributes = dict(matrix.subject_attributes)
    item_heading = next(
        (name for name in attributes if normalize_label(name) == normalize_label(options.item_column)), None
    )
    if item_heading is None:
        raise build_unknown_name_error("column", options.item_column, map(str, attributes))
    item_cells = attributes.pop(item_heading)
    if (blank_index := next((i for i, cell in enumerate(item_cells) if is_blank(cell)), None)) is not None:
        location = (
            matrix.format_cell_address(blank_index, 0)
            if matrix.format_cell_address
            else f"row {blank_index + 1}"
        )
        raise RaschError(
            f"The score in {location} has no item.",
            f"Fill in {truncate_text(item_heading)}, or delete the row.",
        )
    subjects, subject_indices, first_rows = index_labels(matrix.subjects)
    if options.facets:  # a row of the result is one rating
        keys, facet_keys = subject_indices, set(map(normalize_label, options.facets))
        for cells in (cells for name, cells in attributes.items() if normalize_label(name) in facet_keys):
            keys = np.unique(keys * len(keys) + index_labels(cells)[1], return_inverse=True)[1]
        _, subject_indices, first_rows = index_labels(keys.tolist())
        subjects = [matrix.subjects[row] for row in first_rows]
    items, item_indices, _ = index_labels(item_cells)
    if len(subjects) == len(subject_indices) and not options.facets:
        raise RaschError(
            "In long format, each row has a different subject.", "Set labels to the subjects' column."
        )
    check_shape(len(subjects), len(items))
    source_rows = _select_source_rows(
        subject_indices * len(items) + item_indices, matrix, item_cells, options
    )
    rows = np.full((len(subjects), len(items)), -1)
    rows[subject_indices[source_rows], item_indices[source_rows]] = source_rows
    format_address = matrix.format_cell_address
    roles = [
        column._replace(
            role="other", reason="names the items" if column.heading == item_heading else "holds the scores"
        )
        if column.role == "item" or column.heading == item_heading
        else column
        for column in matrix.column_roles
    ]
    return replace(
        matrix,
        codes=np.pad(matrix.codes[:, 0], (0, 1), constant_values=-1)[rows],
        subjects=subjects,
        items=items,
        format_cell_address=format_address and (lambda row, item: format_address(int(rows[row, item]), 0)),
        notes=(
            *matrix.notes,
            f"Read in long format: {item_heading} names the items, and {matrix.items[0]} has the scores.",
        ),
        subject_attributes={
            name: [cells[row] for row in first_rows]
            for name, cells in attributes.items()
            if all(
                cell == cells[first_rows[index]]
                or is_blank(cell)
                or normalize_label(cell) == normalize_label(cells[first_rows[index]])
                for cell, index in zip(cells, subject_indices.tolist())
            )
        },
        answer_key=None,
        max_marks=None,
        column_roles=(
            *roles,
            *(ColumnRole(label, "", "item", f"named in {item_heading}") for label in items),
        ),
    ).remove_unused_values()


def index_labels(cells: Any) -> tuple[list[Any], IntArray, list[int]]:
    """Return the distinct labels in order of appearance, each cell's index in them, and their first rows."""
    cells = list(cells)
    index_by_key: dict[str, int] = {}
    index_by_cell = {
        cell: index_by_key.setdefault(normalize_label(cell), len(index_by_key))
        for cell in dict.fromkeys(cells)
    }
    indices = np.fromiter(map(index_by_cell.__getitem__, cells), np.int64, len(cells))
    first_rows = np.unique(indices, return_index=True)[1].tolist()
    return [to_label(cells[row]) for row in first_rows], indices, first_rows


def _select_source_rows(
    keys: IntArray, matrix: CategoricalMatrix, item_cells: Any, options: ReadOptions
) -> IntArray:
    """Return one row for each of the distinct `keys`, which identify a subject and an item."""
    _, first_rows, counts = np.unique(keys, return_index=True, return_counts=True)
    if counts.max() == 1 or options.attempt == "first":
        return first_rows
    if options.attempt == "last":
        return len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    row = int(first_rows[counts.argmax()])
    raise RaschError(
        f"Subject {truncate_text(matrix.subjects[row])} has {counts.max()} rows "
        f"for item {truncate_text(item_cells[row])}.",
        "Name any raters' column in facets, set attempt=first or attempt=last, "
        "or give labels both the subject's and the occasion's column.",
    )
