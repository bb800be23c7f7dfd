"""The preview's content: the role of each column and the score of each code, as rows of text."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from typing import Any

import numpy as np

from xlrasch.core.errors import RaschError, format_count, format_list
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.normalization import normalize_code, normalize_label
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix, normalize_cell_value
from xlrasch.data.read_report import ColumnRole
from xlrasch.hosts.dialog.corrections import (
    MISSING_CODE_LABEL,
    ROLE_EXCLUDED,
    ROLE_GROUPS,
    ROLE_ITEM,
    ROLE_LABELS,
)
from xlrasch.readers.sources import ResponseReader

_MAX_LISTED_CODES = 500
_ROLE_CAPTIONS = {"item": ROLE_ITEM, "label": ROLE_LABELS, "total": "total", "other": ROLE_EXCLUDED}


@dataclass(frozen=True)
class Preview:
    message: str
    is_error: bool = False
    columns: Sequence[tuple[str, str, str]] = ()  # heading, role, reason
    codes: Sequence[tuple[str, str, str]] = ()  # code, cell count, interpretation
    doubtful_headings: Sequence[str] = ()  # selected, so that one button press answers the question


@dataclass(frozen=True)
class DataSource:
    """Readers for the scored and the unscored data, and the options to call them with."""

    read_responses: ResponseReader
    read_unscored_matrix: Callable[[ReadOptions], CategoricalMatrix]
    options: ReadOptions


def start_preview(source: DataSource) -> Future[Preview]:
    """Build the preview on a worker thread, so that a large file does not block the window."""
    future: Future[Preview] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(build_preview(source))
        except Exception as error:  # re-raised by Future.result() in the calling thread
            future.set_exception(error)

    Thread(target=resolve_future, daemon=True).start()
    return future


def build_preview(source: DataSource) -> Preview:
    try:
        responses = source.read_responses(source.options)
    except RaschError as error:
        return _build_error_preview(source, error)
    subject_count, item_count = responses.scores.shape
    size = f"{format_count(subject_count, 'subject')} and {format_count(item_count, 'item')}"
    scale = f"scored {responses.min_code} to {responses.min_code + responses.max_score}"
    code_rows = []
    for mapping in responses.code_mappings[:_MAX_LISTED_CODES]:
        code = MISSING_CODE_LABEL if mapping.code is None else str(mapping.code)
        scope = "" if len(mapping.items) == item_count else f" on {format_list(mapping.items)}"
        code_rows.append((code, f"{mapping.cell_count:,}", _format_score(mapping.score) + scope))
    message = " ".join([f"{size}, {scale}.", *responses.notes])
    column_rows = _build_column_rows(responses.column_roles, responses.items, source.options)
    return Preview(message, False, column_rows, code_rows)


def _build_error_preview(source: DataSource, error: RaschError) -> Preview:
    """Return `error` with the columns and codes of the unscored data, so that the user can correct them."""
    options = source.options
    try:
        matrix = source.read_unscored_matrix(options)
    except RaschError:
        headings = list(map(str, error.items))
        rows = [(heading, "unclear", "press Item or Left out") for heading in headings]
        return Preview(str(error), True, rows, doubtful_headings=headings)
    cell_counts: Counter[float | str] = Counter()
    text_by_code: dict[float | str, str] = {}
    for value, count in zip(matrix.values, np.bincount(matrix.codes[matrix.codes >= 0]).tolist()):
        code = normalize_code(value)
        cell_counts[code] += count
        text_by_code.setdefault(code, str(normalize_cell_value(value)).strip())
    specified_scores = dict(options.recode) | dict.fromkeys(options.missing)
    interpretations = dict.fromkeys(map(normalize_code, error.values), "needs a meaning")
    interpretations |= {code: _format_score(score) for code, score in specified_scores.items()}
    code_rows = [
        (text_by_code[code], f"{count:,}", interpretations.get(code, ""))
        for code, count in cell_counts.most_common(_MAX_LISTED_CODES)
    ]
    column_rows = _build_column_rows(matrix.column_roles, matrix.items, options)
    return Preview(str(error), True, column_rows, code_rows)


def _format_score(score: int | None) -> str:
    return "no answer" if score is None else f"score {score}"


def _build_column_rows(
    column_roles: Sequence[ColumnRole], items: Sequence[Any], options: ReadOptions
) -> list[tuple[str, str, str]]:
    column_roles = column_roles or [ColumnRole(label, "", "item", "") for label in items]
    item_headings = [column.heading for column in column_roles if column.role == "item"]
    headings = [column.heading for column in column_roles]
    reversed_labels = find_matching_labels(headings, options.reverse) & set(
        map(normalize_label, item_headings)
    )
    specified_roles = dict.fromkeys(reversed_labels, "reversed item")
    specified_roles |= dict.fromkeys(find_matching_labels(headings, options.drop_items), ROLE_EXCLUDED)
    for option, heading in options.attribute_columns:
        if isinstance(heading, str) and (
            option != "split" or normalize_label(heading) not in specified_roles
        ):
            role = {"groups": ROLE_GROUPS, "covariates": "covariate"}.get(option, option)
            specified_roles[normalize_label(heading)] = role
    rows = []
    for column in column_roles:
        role = specified_roles.get(normalize_label(column.heading), _ROLE_CAPTIONS[column.role])
        rows.append((str(column.heading), role, column.reason))
    return rows
