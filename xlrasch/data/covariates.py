"""Regression terms from subject attributes: numeric columns unchanged, text columns dummy-coded."""

from collections.abc import Iterator

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.cells import is_blank, is_error
from xlrasch.core.errors import RaschError, format_count, truncate_text
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.data.responses import Responses
from xlrasch.data.subject_attributes import assign_groups, resolve_attribute_column

MAX_COVARIATE_LEVELS = 12
MAX_COVARIATE_TERMS = 30


def build_covariate_terms(
    responses: Responses, columns: tuple[ColumnSpecification, ...]
) -> tuple[list[str], FloatArray]:
    """Return the term names and the design matrix, shape (subjects, terms), with NaN for a blank."""
    terms = [
        term
        for column_number, column in enumerate(columns, 1)
        for term in _iter_column_terms(responses, column, column_number)
    ]
    if len(terms) > MAX_COVARIATE_TERMS:
        raise RaschError(
            f"covariates expands to {len(terms)} terms; the limit is {MAX_COVARIATE_TERMS}.",
            "Specify fewer columns.",
        )
    values = np.array([values for _, values in terms]).reshape(len(terms), len(responses.subjects))
    return [name for name, _ in terms], values.T


def _iter_column_terms(
    responses: Responses, column: ColumnSpecification, column_number: int
) -> Iterator[tuple[str, FloatArray]]:
    cells = list(resolve_attribute_column(responses, "covariates", column))
    if isinstance(column, str):
        name = column
    elif isinstance(column[0], str) and len(column) > len(cells) and column[0] not in [*cells, ""]:
        name = column[0].strip()
    else:
        name = f"covariate {column_number}"
    numbers = {cell: parse_number(cell) for cell in cells if not is_blank(cell)}
    for cell, value in numbers.items():
        if is_error(cell) or (value is not None and not abs(value) < 1e100):
            subject = responses.subjects[cells.index(cell)]
            raise RaschError(
                f"{truncate_text(name)} of subject {truncate_text(subject)} is {cell}.",
                "Correct or clear the cell.",
            )
    level_count = len({normalize_label(cell) if value is None else value for cell, value in numbers.items()})
    if level_count < 2:
        raise RaschError(f"{truncate_text(name)} does not vary.", "Remove it from covariates.")
    text_cells = [cell for cell, value in numbers.items() if value is None]
    if not text_cells:
        yield name, np.array([numbers.get(cell) for cell in cells], float)
        return
    if level_count > MAX_COVARIATE_LEVELS:
        raise RaschError(
            f'{truncate_text(name)} contains text, such as "{truncate_text(text_cells[0])}", '
            f"and has {format_count(level_count, 'distinct value')}.",
            f"It must be numeric (blanks allowed) or have at most {MAX_COVARIATE_LEVELS} categories.",
        )
    assignment = assign_groups(responses, column, "covariates")
    group_indices = assignment.group_indices
    for group_index, label in enumerate(assignment.labels[1:], 1):
        yield f"{name}: {label}", np.where(group_indices < 0, np.nan, group_indices == group_index)
