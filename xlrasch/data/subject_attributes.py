"""Subject attributes: their alignment with the subjects, and group assignment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import IntArray
from xlrasch.core.cells import is_blank, is_error, to_label
from xlrasch.core.errors import RaschError, build_unknown_name_error, format_count, truncate_text
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.options.parsers import ColumnSpecification, list_factor_columns
from xlrasch.data.responses import Responses, select_labels

MAX_GROUPS = 50


@dataclass(frozen=True, eq=False)
class GroupAssignment:
    labels: list[Any]
    group_indices: IntArray  # an index into `labels`, or -1 where the cell is blank

    def cross_groups(self, other: GroupAssignment) -> GroupAssignment:
        """Return the combinations that occur, labelled like "F, young"."""
        assigned_mask = (self.group_indices >= 0) & (other.group_indices >= 0)
        keys = np.where(assigned_mask, self.group_indices * len(other.labels) + other.group_indices, -1)
        unique_keys = np.unique(keys[assigned_mask])
        pairs = (divmod(key, len(other.labels)) for key in unique_keys.tolist())
        labels = [f"{self.labels[first]}, {other.labels[second]}" for first, second in pairs]
        return GroupAssignment(labels, np.where(assigned_mask, np.searchsorted(unique_keys, keys), -1))


class Factor(NamedTuple):
    name: str
    column: ColumnSpecification


def align_series_to_subjects(subjects: Sequence[Any], option: str, column: Any) -> Any:
    """Align a pandas `column` to the subjects by its index. Return any other type unchanged."""
    if not hasattr(column, "iloc"):
        return column
    index = list(column.index)
    if index == list(subjects):
        return column
    remedy = f"Index it by the subject labels, or pass {option} as a list in subject order."
    shared_labels = set(index).intersection(subjects)
    if isinstance(subjects, range):  # the rows of an array are numbered, not labelled
        if len(shared_labels) == len(index) == len(subjects):
            raise RaschError(f"The index of {option} and the rows of the data differ in order.", remedy)
        return column
    # A default index (0, 1, 2, ...) is positional, unless the data is a DataFrame that shares its labels.
    if index == list(range(len(subjects))) and not (shared_labels and hasattr(subjects, "get_indexer")):
        return column
    if not column.index.is_unique:
        raise RaschError(f"The index of {option} repeats a label and differs from the data's index.", remedy)
    if missing_subjects := [subject for subject in subjects if subject not in shared_labels]:
        raise RaschError(f"The index of {option} lacks subject {truncate_text(missing_subjects[0])}.", remedy)
    return column.loc[list(subjects)]


def resolve_attribute_column(responses: Responses, option: str, column: ColumnSpecification) -> Sequence[Any]:
    """Return one cell per subject. `column` is a heading, or cells with or without their heading."""
    if isinstance(column, str):
        for name, cells in responses.subject_attributes.items():
            if normalize_label(name) == normalize_label(column):
                return cells
        if not responses.subject_attributes:
            raise RaschError(
                f'There is no column "{truncate_text(column)}" for {option}.',
                f"Set {option} to a column heading or to the column's cells.",
            )
        raise build_unknown_name_error("column", column, map(str, responses.subject_attributes))
    for key, cells in responses.subject_attributes.items():
        if isinstance(key, tuple) and isinstance(column, tuple) and key == column:
            return cells  # already aligned by the layout reader
    dropped_mask = responses.dropped_subject_mask
    if dropped_mask is not None and len(column) >= len(dropped_mask):
        return select_labels(_align_cells_to_subjects(option, column, len(dropped_mask)), ~dropped_mask)
    return _align_cells_to_subjects(option, column, len(responses.subjects))


def _align_cells_to_subjects(option: str, column: Sequence[Any], subject_count: int) -> Sequence[Any]:
    cells = list(column)
    while len(cells) > subject_count and is_blank(cells[-1]):
        cells.pop()
    if len(cells) - subject_count not in (0, 1):
        raise RaschError(
            f"{option} has {format_count(len(cells), 'cell')}, "
            f"but there are {format_count(subject_count, 'subject')}.",
            "It needs one cell per subject, in the same order, with or without a heading.",
        )
    # With a heading and a blank last cell, the trimmed column has exactly `subject_count` cells.
    first_cell, other_cells = cells[0], set(cells[1:])
    if (
        len(cells) == subject_count < len(column)
        and isinstance(first_cell, str)
        and first_cell not in other_cells
    ):
        cells.append(None)
    return cells[len(cells) - subject_count :]


def list_factors(
    responses: Responses, groups: ColumnSpecification | None, occasion: ColumnSpecification | None = None
) -> list[Factor]:
    """Return each column of `groups`, then any `occasion`."""
    columns = list_factor_columns(groups)
    if isinstance(groups, str) and normalize_label(groups) in map(
        normalize_label, responses.subject_attributes
    ):
        columns = [groups]
    defaults = [f"groups {number}" for number in range(1, len(columns) + 1)] if columns[1:] else ["groups"]
    factors = [_build_factor(responses, column, default) for column, default in zip(columns, defaults)]
    factors += [] if occasion is None else [_build_factor(responses, occasion, "occasion")]
    return list({normalize_label(factor.name): factor for factor in factors}.values())


def _build_factor(responses: Responses, column: ColumnSpecification, default_name: str) -> Factor:
    if isinstance(column, str):
        return Factor(column, column)
    has_heading = (
        len(column) > len(responses.subjects) and isinstance(column[0], str) and column[0] not in column[1:]
    )
    return Factor(
        getattr(column, "heading", None) or (column[0].strip() if has_heading else default_name), column
    )


def find_factor(
    responses: Responses, groups: ColumnSpecification | None, name: str
) -> tuple[str, GroupAssignment]:
    """Return the factor of `groups` that has `name`, or else that column. It may have a single group."""
    columns = {normalize_label(factor.name): factor.column for factor in list_factors(responses, groups)}
    return name, assign_groups(responses, columns.get(normalize_label(name), name), "split", min_count=1)


def build_group_assignment(responses: Responses, groups: ColumnSpecification | None) -> GroupAssignment:
    """Assign subjects to groups. Several factors are crossed."""
    if not (factors := list_factors(responses, groups)):
        raise RaschError("No groups are given.", "Set groups=<heading>, or pass the column's cells.")
    assignment = reduce(
        GroupAssignment.cross_groups, (assign_groups(responses, factor.column) for factor in factors)
    )
    _check_group_count("groups", len(assignment.labels), 2)
    return assignment


def _check_group_count(option: str, count: int, min_count: int) -> None:
    if not min_count <= count <= MAX_GROUPS:
        raise RaschError(
            f"{option} has {format_count(count, 'distinct value')}.",
            f"It must divide the subjects into 2 to {MAX_GROUPS} groups.",
        )


def assign_groups(
    responses: Responses, column: ColumnSpecification, option: str = "groups", min_count: int = 2
) -> GroupAssignment:
    """Assign subjects to groups, sorted by label. Labels are compared ignoring case and whitespace."""
    cells = resolve_attribute_column(responses, option, column)
    keys: dict[Any, tuple[bool, Any]] = {}
    labels: dict[tuple[bool, Any], Any] = {}
    for cell in dict.fromkeys(cells):
        if is_error(cell):
            subject = responses.subjects[list(cells).index(cell)]
            raise RaschError(
                f"The group of subject {truncate_text(subject)} is {cell}.", "Correct or clear the cell."
            )
        if not is_blank(cell):
            number = None if isinstance(cell, bool) else parse_number(cell)
            keys[cell] = (True, normalize_label(cell)) if number is None else (False, number)
            labels.setdefault(keys[cell], to_label(cell if number is None else number))
    _check_group_count(option, len(labels), min_count)
    index_by_key = {key: index for index, key in enumerate(sorted(labels))}
    group_indices = np.array([index_by_key[keys[cell]] if cell in keys else -1 for cell in cells])
    return GroupAssignment([labels[key] for key in index_by_key], group_indices)
