"""Sampling weights from a subject attribute."""

from dataclasses import replace

import numpy as np

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.normalization import parse_number
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.data.responses import Responses
from xlrasch.data.subject_attributes import resolve_attribute_column

_MAX_WEIGHT = 1e100
_MIN_WEIGHT_RATIO = 1e-8  # to the mean


def attach_weights(responses: Responses, column: ColumnSpecification) -> Responses:
    """Return `responses` with the weights of `column`, rescaled to a mean of 1."""
    cells = list(resolve_attribute_column(responses, "weights", column))
    number_by_cell = {cell: None if isinstance(cell, bool) else parse_number(cell) for cell in cells}
    weights = np.array([number_by_cell[cell] for cell in cells], float)
    valid_mask = (weights > 0) & (weights < _MAX_WEIGHT)
    if valid_mask.all():
        weights /= weights.mean()
        valid_mask = weights >= _MIN_WEIGHT_RATIO
    if not valid_mask.all():
        index = int(valid_mask.argmin())
        value = "blank" if is_blank(cells[index]) else f'"{truncate_text(cells[index])}"'
        raise RaschError(
            f"The weight of subject {truncate_text(responses.subjects[index])} is {value}.",
            "Enter a positive number, or list the subject in drop_subjects.",
            subjects=[responses.subjects[index] for index in np.flatnonzero(~valid_mask).tolist()],
        )
    return replace(responses, weights=weights)
