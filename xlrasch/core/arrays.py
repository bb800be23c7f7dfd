"""Array type aliases and helpers. Large arrays are processed in row chunks that fit the CPU cache."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import OpenBLASController, ThreadpoolController, register

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]

_CHUNK_CELL_COUNT = 40_000
_MAX_SINGLE_THREAD_WIDTH = 1_000
_get_threadpool_controller = cache(ThreadpoolController)


class _WindowsOpenBLAS(OpenBLASController):  # type: ignore[misc]
    filename_prefixes = ("scipy_openblas",)  # numpy's Windows library, unknown to threadpoolctl 3.8


register(_WindowsOpenBLAS)


def limit_blas_threads(width: int) -> AbstractContextManager[object]:
    """Limit BLAS to 1 thread unless the matrix `width` exceeds _MAX_SINGLE_THREAD_WIDTH.

    On smaller matrices, more threads give no speedup and cause contention on a loaded machine.
    """
    return _get_threadpool_controller().limit(
        limits=None if width > _MAX_SINGLE_THREAD_WIDTH else 1, user_api="blas"
    )


def iter_row_chunks(row_count: int, width: int, min_row_count: int = 16) -> Iterator[slice]:
    """Yield slices over `row_count` rows of `width` values, with a chunk size of at least `min_row_count`."""
    chunk_size = max(min_row_count, _CHUNK_CELL_COUNT // max(width, 1))
    return (slice(start, min(start + chunk_size, row_count)) for start in range(0, row_count, chunk_size))


def count_codes(codes: IntArray, code_count: int, row_weights: FloatArray | None = None) -> NDArray[Any]:
    """Return the frequency of each code in each column, shape (code_count, columns). -1 is ignored."""
    row_count, column_count = codes.shape
    offsets = np.arange(column_count) * (code_count + 1) + 1
    counts = np.zeros(column_count * (code_count + 1), np.int64 if row_weights is None else float)
    for chunk in iter_row_chunks(row_count, column_count, min_row_count=code_count):
        weights = None if row_weights is None else row_weights[chunk].repeat(column_count)
        counts += np.bincount((codes[chunk] + offsets).ravel(), weights, counts.size)
    return counts.reshape(column_count, code_count + 1)[:, 1:].T.copy()


def compute_masked_sums(mask: BoolArray, values: FloatArray | IntArray) -> FloatArray:
    """Return mask @ values without converting the whole mask to float."""
    sums = np.empty(mask.shape[:1] + values.shape[1:])
    for chunk in iter_row_chunks(*mask.shape):
        sums[chunk] = mask[chunk].astype(float) @ values
    return sums


def find_nonzero_bounds(mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the indices of the first and last True row in each column of `mask`."""
    return mask.argmax(0), len(mask) - 1 - mask[::-1].argmax(0)


def pad_nonzero_indices(mask: BoolArray) -> tuple[IntArray, BoolArray]:
    """Return each row's True column indices, padded to equal length, and the mask of non-padding entries."""
    column_indices = np.argsort(~mask, axis=1, kind="stable")[:, : mask.sum(1).max()]
    return column_indices, np.take_along_axis(mask, column_indices, 1)


def divide_or_nan(numerator: FloatArray | IntArray, denominator: FloatArray | IntArray) -> FloatArray:
    """Return numerator / denominator, with NaN where denominator <= 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
