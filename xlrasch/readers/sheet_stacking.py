"""The option sheet=*: selects the sheets that have the same headings, and stacks their subjects."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.parsers import Factors, list_factor_columns
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.read_report import DROPPED_ITEM_REASON
from xlrasch.data.selection import exclude_matrix_items
from xlrasch.readers.layout import extract_response_matrix
from xlrasch.readers.matrix_concatenation import SHEET_ATTRIBUTE, concatenate_matrices
from xlrasch.readers.sheet import Sheet

_HIDE_REMEDY = "To leave a sheet out, hide it."


def stack_sheets(sheets: Mapping[str, Sheet], options: ReadOptions) -> CategoricalMatrix:
    """Detect the layout of each sheet separately, so that its titles and summary rows may differ."""
    matrices: dict[str, CategoricalMatrix] = {}
    errors: dict[str, RaschError] = {}
    sheet_options = _remove_stacked_attributes(options)
    for name, sheet in sheets.items():
        try:
            matrices[name] = extract_response_matrix(sheet, sheet_options)
        except RaschError as error:
            errors[name] = error
    if not matrices:
        largest_name = max(errors, key=lambda name: _count_cells(sheets[name]))
        raise _add_sheet_name(largest_name, errors[largest_name])
    reference_name = _select_reference_sheet(matrices)
    reference = matrices[reference_name]
    for name in errors:
        if _is_possible_data_sheet(sheets[name], sheets[reference_name], reference):
            raise _add_sheet_name(name, errors[name])
    stacked = _reconcile_items(
        {
            name: matrix
            for name, matrix in matrices.items()
            if _get_item_keys(matrix) == _get_item_keys(reference)
            or _get_heading_keys(matrix) == _get_heading_keys(reference)
        },
        options,
    )
    notes = [f"Stacked the sheets {format_list(list(stacked), 12)}."]
    if other_names := [name for name in sheets if name not in stacked]:
        notes.append(
            f'Left out, because they have other headings than "{reference_name}" or no responses: '
            f"the sheets {format_list(other_names, len(other_names))}."
        )
    matrix = concatenate_matrices(stacked)
    return replace(matrix, notes=(*notes, *matrix.notes))


def _remove_stacked_attributes(options: ReadOptions) -> ReadOptions:
    """The attribute sheet, and a column given by its cells, exist only for the stacked subjects."""

    def is_heading(column: Any) -> bool:
        return isinstance(column, str) and normalize_label(column) != SHEET_ATTRIBUTE

    groups = Factors(filter(is_heading, list_factor_columns(options.groups))) or None
    occasion = options.occasion if is_heading(options.occasion) else None
    weights = options.weights if is_heading(options.weights) else None
    covariates = tuple(filter(is_heading, options.covariates))
    return replace(options, groups=groups, occasion=occasion, weights=weights, covariates=covariates)


def _normalize_labels(labels: Iterable[Any]) -> frozenset[str]:
    return frozenset(normalize_label(label) for label in labels if not is_blank(label))


def _get_item_keys(matrix: CategoricalMatrix) -> frozenset[str]:
    return _normalize_labels(matrix.items)


def _get_heading_keys(matrix: CategoricalMatrix) -> frozenset[str]:
    return _normalize_labels(column.heading for column in matrix.column_roles)


def _count_cells(sheet: Sheet) -> int:
    return sum(not is_blank(cell) for row in sheet.rows for cell in row)


def _select_reference_sheet(matrices: Mapping[str, CategoricalMatrix]) -> str:
    """Return the first sheet with the items that have the most responses. A summary sheet has few."""
    cell_counts: Counter[frozenset[str]] = Counter()
    for matrix in matrices.values():
        cell_counts[_get_item_keys(matrix)] += matrix.codes.size
    return max(matrices, key=lambda name: cell_counts[_get_item_keys(matrices[name])])


def _is_possible_data_sheet(sheet: Sheet, reference_sheet: Sheet, reference: CategoricalMatrix) -> bool:
    """Return whether an unreadable `sheet` has rows below the reference's headings, or is the larger."""
    item_keys = _get_item_keys(reference)
    for row_index, row in enumerate(sheet.rows):
        if item_keys <= _normalize_labels(row):
            # A template has at most the subjects' names.
            return any(sum(not is_blank(cell) for cell in row) > 1 for row in sheet.rows[row_index + 1 :])
    return _count_cells(sheet) > _count_cells(reference_sheet)


def _add_sheet_name(name: str, error: RaschError) -> RaschError:
    cause = f'On the sheet "{name}": {error.cause}'
    return RaschError(cause, f"{error.remedy} {_HIDE_REMEDY}", items=error.items)


def _reconcile_items(
    matrices: dict[str, CategoricalMatrix], options: ReadOptions
) -> dict[str, CategoricalMatrix]:
    """Return `matrices` with equal items. Layout detection can classify a column differently by sheet."""
    common_keys = frozenset.intersection(*map(_get_item_keys, matrices.values()))
    reconciled = {}
    for name, matrix in matrices.items():
        disputed_mask = np.array([normalize_label(label) not in common_keys for label in matrix.items])
        dropped_keys = find_matching_labels(matrix.items, options.drop_items)
        for label, is_disputed in zip(matrix.items, disputed_mask):
            if is_disputed and (key := normalize_label(label)) not in dropped_keys:
                other_name = next(each for each in matrices if key not in _get_item_keys(matrices[each]))
                heading = truncate_text(label, 60)
                raise RaschError(
                    f'"{heading}" is read as an item on the sheet "{name}", but not on "{other_name}".',
                    f"Give keep={heading} if it is an item, or else drop_items={heading}.",
                    items=[label],
                )
        reconciled[name] = exclude_matrix_items(matrix, disputed_mask, DROPPED_ITEM_REASON)
    return reconciled
