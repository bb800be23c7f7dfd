"""Label matching, and exclusion of items and subjects from a CategoricalMatrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray
from xlrasch.core.errors import RaschError, build_unknown_name_error, format_count, format_list
from xlrasch.core.item_patterns import ItemMatcher
from xlrasch.core.normalization import normalize_label
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import ColumnRole
from xlrasch.data.responses import select_labels


def match_labels(labels: Sequence[Any], names: Sequence[str], kind: str) -> BoolArray:
    """Return the mask of `labels` in `names`. Raise RaschError for a name that is not a label."""
    if not names:
        return np.zeros(len(labels), bool)
    keys = [normalize_label(label) for label in labels]
    known_keys, requested_keys = set(keys), set(map(normalize_label, names))
    for name in names:
        if normalize_label(name) not in known_keys:
            raise build_unknown_name_error(kind, name, map(str, labels[:200]))
    return np.array([key in requested_keys for key in keys])


def match_columns(headings: Sequence[Any], patterns: Sequence[str], option_name: str) -> BoolArray:
    """Return the mask of `headings` that any of `patterns` selects."""
    mask = np.zeros(len(headings), bool)
    if patterns:
        matcher = ItemMatcher(headings, option_name, "column")
        mask[[index for pattern in patterns for index in matcher.match_union(pattern)]] = True
    return mask


def exclude_matrix_items(
    matrix: CategoricalMatrix, excluded_mask: BoolArray, reason: str
) -> CategoricalMatrix:
    """Move the items in `excluded_mask` to `subject_attributes`, recording `reason` in their roles."""
    if not excluded_mask.any():
        return matrix
    if excluded_mask.all():
        raise RaschError("Every item is excluded.", "List fewer items in drop_items.")
    included_indices = np.flatnonzero(~excluded_mask)
    cells = [*matrix.values, None]
    format_address = matrix.format_cell_address
    format_included_address = format_address and (
        lambda row, column: format_address(row, int(included_indices[column]))
    )
    answer_matrix = matrix.answer_matrix and exclude_matrix_items(matrix.answer_matrix, excluded_mask, reason)
    excluded_columns = {
        matrix.items[item_index]: [cells[code] for code in matrix.codes[:, item_index].tolist()]
        for item_index in np.flatnonzero(excluded_mask).tolist()
    }
    roles = matrix.column_roles or tuple(ColumnRole(label, "", "item", "") for label in matrix.items)
    return replace(
        matrix,
        codes=matrix.codes[:, included_indices],
        items=select_labels(matrix.items, ~excluded_mask),
        format_cell_address=format_included_address,
        subject_attributes={**matrix.subject_attributes, **excluded_columns},
        answer_key=None if matrix.answer_key is None else select_labels(matrix.answer_key, ~excluded_mask),
        max_marks=matrix.max_marks and select_labels(matrix.max_marks, ~excluded_mask),
        answer_matrix=answer_matrix,
        column_roles=tuple(
            column._replace(role="other", reason=reason)
            if column.role == "item" and column.heading in excluded_columns
            else column
            for column in roles
        ),
    ).remove_unused_values()


def exclude_matrix_subjects(matrix: CategoricalMatrix, excluded_mask: BoolArray) -> CategoricalMatrix:
    if not excluded_mask.any():
        return matrix
    included_indices = np.flatnonzero(~excluded_mask)
    format_address = matrix.format_cell_address
    format_included_address = format_address and (
        lambda row, column: format_address(int(included_indices[row]), column)
    )
    count_text = format_count(int(excluded_mask.sum()), "subject")
    note = f"Left out on request: {count_text}, {format_list(select_labels(matrix.subjects, excluded_mask))}."
    return replace(
        matrix,
        codes=matrix.codes[included_indices],
        subjects=select_labels(matrix.subjects, ~excluded_mask),
        format_cell_address=format_included_address,
        notes=(*matrix.notes, note),
        subject_attributes={
            name: select_labels(cells, ~excluded_mask) for name, cells in matrix.subject_attributes.items()
        },
        answer_matrix=matrix.answer_matrix and exclude_matrix_subjects(matrix.answer_matrix, excluded_mask),
    ).remove_unused_values()
