"""Reads responses from a file, a DataFrame or an array, for the Python API and the CLI."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from xlrasch.core.cells import Range, is_blank, to_range
from xlrasch.core.errors import RaschError
from xlrasch.core.limits import check_shape
from xlrasch.core.options.stages import ReadOptions
from xlrasch.core.progress import report_progress
from xlrasch.data.categorical_matrix import CategoricalMatrix, encode_array
from xlrasch.data.responses import Responses
from xlrasch.data.scoring import parse_cell_number, score_matrix
from xlrasch.data.selection import exclude_matrix_items, match_columns, match_labels
from xlrasch.readers.files import STATISTICS_SUFFIXES, read_all_sheets, read_sheet
from xlrasch.readers.ranges import read_range
from xlrasch.readers.sheet import ALL_SHEETS, Sheet

ResponseReader = Callable[[ReadOptions], Responses]


class DataFile(ABC):
    """A ResponseReader for a file. Only these readers accept the option encoding."""

    input_paths: tuple[Path, ...]  # resolved, since the working directory can change

    sheet_name: str | None = None

    @abstractmethod
    def extract_matrix(self, options: ReadOptions) -> CategoricalMatrix:
        """Return the unscored responses."""

    def __call__(self, options: ReadOptions) -> Responses:
        return replace(
            score_matrix(self.extract_matrix(options), options),
            input_paths=self.input_paths,
            sheet_name=self.sheet_name,
        )


class TableFile(DataFile):
    """A file with layout detection. It is read on first use, because decoding depends on the options."""

    def __init__(self, path: Path, sheet: str | None) -> None:
        self.input_paths = (Path(os.path.realpath(path)),)
        self.sheet_name = sheet
        self._stacks_sheets = sheet == ALL_SHEETS
        self._has_value_labels = path.suffix.lower() in STATISTICS_SUFFIXES
        self._read_sheet = cache(partial(read_sheet, path, sheet))
        self._read_all_sheets = cache(partial(read_all_sheets, path))

    def extract_matrix(self, options: ReadOptions) -> CategoricalMatrix:
        from xlrasch.readers.layout import extract_response_matrix

        if self._stacks_sheets:
            from xlrasch.readers.sheet_stacking import stack_sheets

            return stack_sheets(self._read_all_sheets(options.encoding), options)
        item_patterns = (*options.keep, *options.items) if self._has_value_labels else ()
        return extract_response_matrix(self._read_sheet(options.encoding, item_patterns), options)


def read_table(cells: Range, options: ReadOptions) -> Responses:
    """Score `cells` with layout detection. Used for the dialog and the table functions."""
    from xlrasch.readers.layout import extract_response_matrix

    responses = score_matrix(extract_response_matrix(cells, options), options)
    if isinstance(cells, Sheet) and cells.path:
        return replace(responses, input_paths=(cells.path,))
    return responses


def create_response_reader(data: Any, sheet: str | None = None) -> ResponseReader:
    """Return a function that scores `data` with any ReadOptions. A file is read only once."""
    report_progress(0, "Reading the data")
    if isinstance(data, str | os.PathLike):
        return TableFile(Path(data), sheet)
    if sheet is not None:
        raise RaschError("sheet is given, but the data is not a workbook.", "Omit sheet.")
    return partial(_read_in_memory, data)


def _read_in_memory(data: Any, options: ReadOptions) -> Responses:
    transposed = options.items_in == "rows"
    if isinstance(data, list | tuple):
        cells = to_range("data", data)
        check_shape(*(len(cells.rows), len(cells.rows[0]))[:: -1 if transposed else 1])
        return read_range(cells, False, options)
    if np.ndim(data) != 2:
        raise RaschError(
            "The data is not a table of subjects by items.",
            "Pass a DataFrame, a two-dimensional array or the path of a file.",
        )
    subject_count, item_count = np.shape(data)[:: -1 if transposed else 1]
    check_shape(subject_count, item_count - len(options.labels))  # before anything is copied
    data = data.T if transposed else data
    if options.labels and not hasattr(data, "columns"):
        raise RaschError(
            "labels is given, but an array has no headings.", "Omit labels, or pass a DataFrame."
        )
    matrix = _build_dataframe_matrix(data, options) if hasattr(data, "columns") else _build_array_matrix(data)
    return score_matrix(matrix, options)


def _build_array_matrix(data: Any) -> CategoricalMatrix:
    array = data.astype(float).filled(np.nan) if hasattr(data, "mask") else np.asarray(data)
    return CategoricalMatrix(*encode_array(array), range(1, array.shape[0] + 1), range(1, array.shape[1] + 1))


def _build_dataframe_matrix(frame: Any, options: ReadOptions) -> CategoricalMatrix:
    """Treat every column as an item, except `options.labels` and, with a KEY row, unkeyed text columns."""
    if options.labels:
        label_mask = match_labels(list(frame.columns), options.labels, "column")
        frame = frame.set_index(list(frame.columns[label_mask]))
    array = frame.to_numpy()
    if array.dtype.kind not in "biuf":
        array = np.where(frame.isna(), None, array.astype(object))
    index = frame.index
    text_labels = index if index.dtype.kind not in "biuf" else ()
    key_indices = [row for row, label in enumerate(text_labels) if str(label).strip() in ("KEY", "key")]
    kept_mask = match_columns(list(frame.columns), options.keep, "keep")
    if not key_indices:
        return CategoricalMatrix(*encode_array(array), index, frame.columns)
    if len(key_indices) > 1:
        raise RaschError(
            "The index has more than one KEY.", "Keep one, and write multiple correct answers as A/B."
        )
    key, answers = array[key_indices[0]].tolist(), np.delete(array, key_indices[0], axis=0)
    matrix = CategoricalMatrix(
        *encode_array(answers), index.delete(key_indices[0]), frame.columns, answer_key=key
    )
    unkeyed_text = [
        is_blank(cell) and all(parse_cell_number(each) is None for each in column)
        for cell, column in zip(key, answers.T)
    ]
    included_mask = kept_mask | bool(options.recode)
    return exclude_matrix_items(matrix, np.array(unkeyed_text) & ~included_mask, "holds text and has no key")
