"""Dictionary-encoded response cells, so that each distinct value is parsed only once."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlrasch.core.arrays import BoolArray, IntArray, iter_row_chunks
from xlrasch.core.cells import is_blank, to_label
from xlrasch.core.errors import RaschError, format_count, truncate_text
from xlrasch.core.limits import MAX_DISTINCT_NUMBERS, build_distinct_number_limit_error, check_shape
from xlrasch.core.normalization import parse_number
from xlrasch.data.read_report import ColumnRole
from xlrasch.data.responses import select_labels

ERROR_CELL_REMEDY = "Correct its formula, or clear the cell if the response is missing."


@dataclass(frozen=True, eq=False)
class CategoricalMatrix:
    """Unscored responses, subjects by items."""

    codes: IntArray  # (subjects, items): an index into `values`, or -1 for a blank
    values: Sequence[Any]
    subjects: Sequence[Any]
    items: Sequence[Any]
    format_cell_address: Callable[[int, int], str] | None = None  # takes subject and item indices
    notes: tuple[str, ...] = ()
    subject_attributes: Mapping[Any, Sequence[Any]] = field(default_factory=dict)  # non-item columns
    answer_key: Sequence[Any] | None = None  # the KEY row; blank for items that are already scored
    export_format: str = ""  # the quiz platform that exported the data, if any
    answer_matrix: CategoricalMatrix | None = None  # the answers in an export whose `values` are points
    column_roles: tuple[ColumnRole, ...] = ()
    max_marks: Sequence[float | None] | None = None  # from a row of maximum marks
    infers_scoring: bool = False  # whether words, symbols and half marks get their usual meaning
    has_half_marks: bool = False
    long_format_columns: tuple[str, str | None] | None = None  # item_column and score_column, if detected

    def _compute_used_value_mask(self) -> BoolArray:
        used_mask = np.zeros(len(self.values) + 1, bool)  # the last element is for blanks (code -1)
        for chunk in iter_row_chunks(*self.codes.shape):
            used_mask[self.codes[chunk]] = True
        return used_mask[:-1]

    def remove_unused_values(self) -> CategoricalMatrix:
        """Return a copy without the values that occur in no cell."""
        used_mask = self._compute_used_value_mask()
        return replace(
            self,
            codes=np.append(used_mask.cumsum() - 1, -1).astype(self.codes.dtype)[self.codes],
            values=select_labels(self.values, used_mask),
        )

    def build_cell_error(self, invalid_value_mask: BoolArray, problem: str, remedy: str) -> RaschError:
        """Return the error for all cells with an invalid value. `problem` follows the first cell's value.

        `invalid_value_mask` has shape (values,), or (values, items) if validity depends on the item.
        """
        if invalid_value_mask.ndim == 1:
            cell_mask = np.append(invalid_value_mask, False)[self.codes]
        else:
            padded_mask = np.vstack([invalid_value_mask, np.zeros_like(invalid_value_mask[:1])])
            cell_mask = padded_mask[self.codes, np.arange(self.codes.shape[1]) % padded_mask.shape[1]]
            invalid_value_mask = invalid_value_mask.any(1)
        row, column = divmod(int(cell_mask.argmax()), cell_mask.shape[1])
        subject_label = truncate_text(self.subjects[row], 16)
        location = f"subject {subject_label}, item {truncate_text(self.items[column], 16)}"
        if self.format_cell_address is not None:
            location = f"{self.format_cell_address(row, column)} ({location})"
        value = normalize_cell_value(self.values[self.codes[row, column]])
        value_text = f'"{truncate_text(value)}"' if isinstance(value, str) else truncate_text(value)
        cell_count = int(np.count_nonzero(cell_mask))
        count_text = f" {format_count(cell_count, 'cell')} in total." if cell_count > 1 else ""
        invalid_values = select_labels(self.values, invalid_value_mask & self._compute_used_value_mask())
        return RaschError(
            f"{location[0].upper()}{location[1:]} contains {value_text}, {problem}.{count_text}",
            remedy,
            subjects=select_labels(self.subjects, np.any(cell_mask, axis=1)),
            items=select_labels(self.items, np.any(cell_mask, axis=0)),
            values=list(map(normalize_cell_value, invalid_values)),
        )


def normalize_cell_value(value: Any) -> Any:
    """Convert "9" and 9.0 to 9. Return a non-numeric value unchanged."""
    number = parse_number(value)
    return value if number is None else to_label(number)


class _Codebook(dict[Any, int]):
    """Assigns the next code to each cell value on its first lookup."""

    def __init__(self) -> None:
        super().__init__()
        self.distinct_values: list[Any] = []

    def __missing__(self, cell: Any) -> int:
        if cell != cell:  # NaN != NaN, so caching it would add an entry per cell
            return -1
        if is_blank(cell):
            self[cell] = -1
        else:
            self[cell] = len(self.distinct_values)
            self.distinct_values.append(cell)
        return self[cell]


def encode_cells(rows: Iterable[Iterable[Any]], shape: tuple[int, int]) -> tuple[IntArray, list[Any]]:
    """Return the codes and distinct values of `rows`."""
    check_shape(*shape)
    codebook, codes, rows = _Codebook(), np.empty(shape, np.int32), iter(rows)
    try:
        for chunk in iter_row_chunks(*shape):
            chunk_rows = list(islice(rows, chunk.stop - chunk.start))
            chunk_codes = codes[chunk].ravel()
            cached_codes = _encode_cached_integers(chunk_rows, shape[1], codebook)
            code_iterator = map(codebook.__getitem__, chain.from_iterable(chunk_rows))
            chunk_codes[:] = (
                np.fromiter(code_iterator, np.int32, len(chunk_codes))
                if cached_codes is None
                else cached_codes
            )
    except TypeError:
        raise RaschError("A cell contains a list or table.", "Each cell must be a scalar value.") from None
    return codes, codebook.distinct_values


def _encode_cached_integers(rows: list[Iterable[Any]], width: int, codebook: _Codebook) -> IntArray | None:
    """Return the codes if every cell is an integer from 0 to 255 that is in `codebook`, else None.

    Packing is 3 times as fast as hashing each cell.
    """
    try:
        numbers = np.frombuffer(b"".join(starmap(struct.Struct(f"{width}d").pack, rows)))
    except struct.error:
        return None
    with np.errstate(invalid="ignore"):
        integers = numbers.astype(np.uint8)
    if (integers != numbers).any():
        return None
    codes = np.array([codebook.get(number, -1) for number in range(int(integers.max(initial=0)) + 1)]).take(
        integers
    )
    return codes if codes.min(initial=0) >= 0 else None


def encode_array(array: NDArray[Any]) -> tuple[IntArray, list[Any]]:
    """Return the codes and distinct values of a two-dimensional array."""
    check_shape(*array.shape)
    if array.dtype.kind not in "biuf":
        return encode_cells(array.tolist(), (array.shape[0], array.shape[1]))
    codes = np.empty(array.shape, np.int8)
    for chunk in iter_row_chunks(*array.shape):
        # Fast path: scores are nearly always small nonnegative integers, which are their own codes.
        numbers = array[chunk].astype(float, copy=False)
        chunk_codes = np.fmax(numbers, -1)
        with np.errstate(invalid="ignore"):
            codes[chunk] = chunk_codes
        if np.fmin.reduce(numbers, axis=None, initial=0) < 0 or (codes[chunk] != chunk_codes).any():
            return _encode_numeric_array(array)
    return codes, list(range(int(codes.max(initial=-1)) + 1))


def _encode_numeric_array(array: NDArray[Any]) -> tuple[IntArray, list[Any]]:
    from pandas import factorize

    # Detect continuous data from the first rows: factorizing it would need many times its memory.
    if all(len(np.unique(column)) > MAX_DISTINCT_NUMBERS for column in array[: 2 * MAX_DISTINCT_NUMBERS].T):
        raise build_distinct_number_limit_error()
    codes, values = factorize(array.ravel())
    return codes.reshape(array.shape), values.tolist()
