"""Concatenates the response matrices of several sheets, matching their items by label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.limits import check_shape
from xlrasch.core.normalization import format_label, normalize_code, normalize_label
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import ColumnRole

SHEET_ATTRIBUTE = "sheet"
# The fields of CategoricalMatrix with one value per item, on which all sheets must agree.
_ITEM_FIELD_DESCRIPTIONS = {"answer_key": "key", "max_marks": "maximum mark"}

type _Matrices = Mapping[str, CategoricalMatrix]  # by sheet name
type _ItemIndices = Mapping[str, list[int]]  # by sheet name: the index of each of the first sheet's items


def concatenate_matrices(matrices: _Matrices) -> CategoricalMatrix:
    """Return the subjects of all `matrices`, which have the same item labels, in the first's item order."""
    first_name, first = next(iter(matrices.items()))
    check_shape(sum(len(matrix.codes) for matrix in matrices.values()), len(first.items))
    item_indices = {name: _match_items(matrices, first_name, name) for name in matrices}
    for name in matrices:
        _check_equal_scoring(matrices, first_name, name, item_indices[name])
    notes = _merge_notes(matrices)
    if reordered_names := [name for name, indices in item_indices.items() if indices != sorted(indices)]:
        notes.append(
            f"The items are in another order on {format_list(reordered_names, 12)}; "
            "they were matched by heading."
        )
    subjects = _concatenate_subjects(matrices, notes)
    answers = {name: matrix.answer_matrix for name, matrix in matrices.items() if matrix.answer_matrix}
    return replace(
        _concatenate_cells(matrices, item_indices, subjects),
        notes=tuple(notes),
        subject_attributes=_concatenate_attributes(matrices),
        answer_matrix=_concatenate_cells(answers, item_indices, subjects) if answers else None,
        column_roles=_merge_column_roles(matrices),
    )


def _match_items(matrices: _Matrices, first_name: str, name: str) -> list[int]:
    first_keys, keys = (list(map(normalize_label, matrices[each].items)) for each in (first_name, name))
    if keys == first_keys:
        return list(range(len(keys)))
    index_by_key = {key: index for index, key in enumerate(keys)}
    if not len(index_by_key) == len(keys) == len(first_keys):
        raise RaschError(
            f'The items of the sheets "{first_name}" and "{name}" cannot be matched: a heading is repeated.',
            "Make the headings unique.",
        )
    return [index_by_key[key] for key in first_keys]


def _check_equal_scoring(matrices: _Matrices, first_name: str, name: str, item_indices: list[int]) -> None:
    first, matrix = matrices[first_name], matrices[name]
    if (first.export_format, bool(first.answer_matrix)) != (matrix.export_format, bool(matrix.answer_matrix)):
        raise RaschError(
            f'The sheets "{first_name}" and "{name}" are not exports of the same format.',
            "Export them in the same way, or hide one of them.",
        )
    for field_name, description in _ITEM_FIELD_DESCRIPTIONS.items():
        for first_index, index in enumerate(item_indices):
            expected = _format_item_value(getattr(first, field_name), first_index)
            actual = _format_item_value(getattr(matrix, field_name), index)
            if normalize_code(expected) != normalize_code(actual):
                raise RaschError(
                    f"The {description} of {truncate_text(first.items[first_index])} is "
                    f'{truncate_text(expected)} on the sheet "{first_name}", '
                    f'but {truncate_text(actual)} on "{name}".',
                    f"Give every sheet the same {description}, or analyse the sheets separately.",
                    items=[first.items[first_index]],
                )


def _format_item_value(values: Sequence[Any] | None, index: int) -> str:
    return "blank" if values is None or is_blank(values[index]) else format_label(values[index])


def _merge_notes(matrices: _Matrices) -> list[str]:
    """A note that applies to only some sheets names them."""
    names_by_note: dict[str, list[str]] = {}
    for name, matrix in matrices.items():
        for note in dict.fromkeys(matrix.notes):
            names_by_note.setdefault(note, []).append(name)
    return [
        note if len(names) == len(matrices) else f"On {format_list(names, 12)}: {note}"
        for note, names in names_by_note.items()
    ]


def _merge_column_roles(matrices: _Matrices) -> tuple[ColumnRole, ...]:
    """Return the first sheet's roles, then those of the columns that only later sheets have."""
    first, *others = matrices.values()
    roles = list(first.column_roles)
    for matrix in others:
        known_keys = {normalize_label(column.heading) for column in roles}
        roles += (
            column for column in matrix.column_roles if normalize_label(column.heading) not in known_keys
        )
    return (*roles, ColumnRole(SHEET_ATTRIBUTE, "", "other", "the sheet's name"))


def _concatenate_subjects(matrices: _Matrices, notes: list[str]) -> list[Any]:
    subjects: list[Any] = []
    sheet_counts: Counter[Any] = Counter()
    for matrix in matrices.values():
        if any(column.role == "label" for column in matrix.column_roles):
            subjects += matrix.subjects
            sheet_counts.update(dict.fromkeys(matrix.subjects, 1))
        else:
            subjects += range(len(subjects) + 1, len(subjects) + len(matrix.subjects) + 1)
    if repeated_labels := [label for label, count in sheet_counts.items() if count > 1]:
        notes.append(
            f"Each row is a separate subject, but several sheets share "
            f"{format_count(len(repeated_labels), 'label')}: {format_list(repeated_labels)}."
        )
    return subjects


def _concatenate_cells(
    matrices: _Matrices, item_indices: _ItemIndices, subjects: list[Any]
) -> CategoricalMatrix:
    code_by_value: dict[Any, int] = {}
    blocks = []
    for name, matrix in matrices.items():
        codes = [code_by_value.setdefault(value, len(code_by_value)) for value in matrix.values]
        blocks.append(np.array([*codes, -1], np.int32)[matrix.codes[:, item_indices[name]]])
    names, start_rows = list(matrices), np.cumsum([0, *map(len, blocks)])

    def format_cell_address(row: int, item_index: int) -> str:
        sheet_index = int(np.searchsorted(start_rows, row, "right")) - 1
        name = names[sheet_index]
        if (format_address := matrices[name].format_cell_address) is None:
            return f'the sheet "{name}"'
        address = format_address(row - int(start_rows[sheet_index]), item_indices[name][item_index])
        return f'{address} of the sheet "{name}"'

    return replace(
        matrices[names[0]],
        codes=np.vstack(blocks),
        values=list(code_by_value),
        subjects=subjects,
        format_cell_address=format_cell_address,
    )


def _concatenate_attributes(matrices: _Matrices) -> dict[Any, Sequence[Any]]:
    """An attribute is blank for the subjects of a sheet that lacks its column."""
    headings: dict[str, Any] = {}
    for matrix in matrices.values():
        for heading in matrix.subject_attributes:
            key = normalize_label(heading)
            headings.setdefault(key, f"{heading} (column)" if key == SHEET_ATTRIBUTE else heading)
    attributes: dict[Any, list[Any]] = {heading: [] for heading in (*headings.values(), SHEET_ATTRIBUTE)}
    for name, matrix in matrices.items():
        columns = {normalize_label(heading): cells for heading, cells in matrix.subject_attributes.items()}
        for key, heading in headings.items():
            attributes[heading] += columns.get(key, [None] * len(matrix.codes))
        attributes[SHEET_ATTRIBUTE] += [name] * len(matrix.codes)
    return dict(attributes)
