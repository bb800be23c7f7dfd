"""Which labelled variables of a statistics file are background data rather than items."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xlrasch.core.normalization import normalize_label

_MIN_SERIES_LENGTH = 3
_MAX_SAMPLE_ROWS = 2_000
_MAX_BLOCK_SIZE = 100


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    cells: list[Any]  # None where missing
    value_labels: Mapping[Any, str]
    is_nominal: bool

    @cached_property
    def codes(self) -> set[Any]:
        return set(self.cells) - {None}

    @property
    def is_numeric(self) -> bool:
        return bool(self.codes) and all(isinstance(code, int | float) for code in self.codes)

    @cached_property
    def used_labels(self) -> set[str]:
        """The labels of the observed codes. Labels of missing values say nothing about the scale."""
        return {normalize_label(self.value_labels[code]) for code in self.codes & self.value_labels.keys()}

    @property
    def stem(self) -> str:
        """Equal for q1, q2 and q10a."""
        return re.sub(r"\d.*", "0", self.name.casefold())


def find_background_variables(variables: Sequence[Variable]) -> list[str]:
    """Return the names of the variables whose value labels set them apart from the block of items.

    Items share value labels or form a numbered series. In doubt, a variable keeps its numeric codes.
    """
    numeric_variables = [variable for variable in variables if variable.is_numeric]
    stem_counts = Counter(variable.stem for variable in numeric_variables)
    label_counts = Counter(label for variable in numeric_variables for label in variable.used_labels)
    candidates = {
        variable
        for variable in numeric_variables
        if stem_counts[variable.stem] < _MIN_SERIES_LENGTH
        and len(variable.used_labels) == len(variable.codes)
        and any(label_counts[label] == 1 for label in variable.used_labels)
        and sum(label_counts[label] >= _MIN_SERIES_LENGTH for label in variable.used_labels) < 2
    }
    block = [variable for variable in numeric_variables if variable not in candidates]
    if len(block) <= len(candidates):  # items can each have labels of their own
        return []
    is_series = sum(stem_counts[variable.stem] >= _MIN_SERIES_LENGTH for variable in block) > len(block) / 2
    is_block_nominal = any(variable.is_nominal for variable in block if variable.used_labels) or all(
        variable.is_nominal for variable in block
    )
    block_ranges = {(min(variable.codes), max(variable.codes)) for variable in block}
    return [
        variable.name
        for variable in numeric_variables
        if variable in candidates
        and (
            is_series
            or (variable.is_nominal and not is_block_nominal)
            or (min(variable.codes), max(variable.codes)) not in block_ranges
            or _is_unrelated(variable, block)
        )
    ]


def _is_unrelated(variable: Variable, block: Sequence[Variable]) -> bool:
    """Return whether `variable` correlates with the `block` less than half as much as a typical member."""
    numbers = np.array(
        [each.cells[:_MAX_SAMPLE_ROWS] for each in (variable, *block[:_MAX_BLOCK_SIZE])], float
    )
    numbers = numbers.clip(-1e15, 1e15)
    means = np.nansum(numbers, 1, keepdims=True) / np.maximum((~np.isnan(numbers)).sum(1, keepdims=True), 1)
    centered = np.nan_to_num(numbers - means)
    standardized = centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-12)
    correlations = np.abs(standardized @ standardized[1:].T)
    np.fill_diagonal(correlations[1:], 0)
    return bool(correlations[0].mean() < np.median(correlations[1:].sum(1)) / max(len(numbers) - 2, 1) / 2)
