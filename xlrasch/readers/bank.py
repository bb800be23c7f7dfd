"""Reads the option anchors into a Bank from a Bank sheet, labels with measures, or a Winsteps anchor file."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from xlrasch.core.cells import Range, is_blank, is_error, to_label
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import ANCHOR_LIMIT_REMEDY, MAX_ANCHOR_BYTES, MAX_ANCHORS, check_limit
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.options.parsers import AnchorSource
from xlrasch.core.options.settings import Settings
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.bank import Bank, Cohort
from xlrasch.data.stored_scoring import STORED_OPTION_NAMES
from xlrasch.readers.bank_entries import AnchorEntry, assemble_bank, parse_anchor_number
from xlrasch.readers.decoding import decode_text
from xlrasch.readers.files import WORKBOOK_SUFFIXES, read_sheet
from xlrasch.readers.winsteps.anchor_file import is_anchor_file
from xlrasch.readers.winsteps.anchors import read_anchor_file

BANK_FORMAT_VERSION = 2
BANK_SHEET_NAME = "Bank"
MARK_STEP_HEADING = "marks_per_score"
_MARK_STEP_KEY = MARK_STEP_HEADING.replace("_", " ")
_SCALE_COLUMNS = ("model", "method", "origin", "unit")
_FORMAT_2_COLUMNS = ("threshold group", "correction", "corrected se")
_COHORT_COLUMNS = ("cohort mean", "cohort se", "cohort sd")
_MAX_COHORT_LOGITS = 50
_HEADING_ALIASES = {"difficulty": "measure", "s.e.": "se", "label": "item"}
_THRESHOLD_HEADING_PATTERN = re.compile(r"(step|threshold|tau|t) ?(-?\d+)")
_UNESTIMATED_STATUSES = ("minimum", "maximum", "no answers")
# Maximum absolute mean of an item's thresholds, in logits.
_THRESHOLD_MEAN_TOLERANCE = 0.05


def read_bank(
    source: AnchorSource | Bank,
    scale: ReportingScale,
    items: Sequence[Any] = (),
    *,
    has_dropped_items: bool = False,
) -> Bank:
    """`scale` applies to a source that states none. The entry numbers of a Winsteps file index `items`."""
    if isinstance(source, Bank):  # implied by a Winsteps control file
        return source
    if not isinstance(source, str):
        return _parse_bank_cells(Range(source), scale)
    if Path(source).suffix.lower() in WORKBOOK_SUFFIXES:
        return _parse_bank_cells(read_bank_sheet(source), scale)
    if is_anchor_file(text := _read_candidate_anchor_text(Path(source)), items):
        return read_anchor_file(text, scale, items, has_dropped_items)
    return _parse_bank_cells(read_sheet(source), scale)


def _read_candidate_anchor_text(path: Path) -> str:
    """Return the text of `path`, or "" for a file that `read_sheet` must read or reject."""
    try:
        check_limit("The anchors have", path.stat().st_size, MAX_ANCHOR_BYTES, "bytes", ANCHOR_LIMIT_REMEDY)
        if path.suffix.lower() in (".csv", ".tsv"):
            return ""
        return decode_text(path.name, path.read_bytes())
    except OSError:
        return ""


def read_bank_sheet(path: str) -> Range:
    try:
        return read_sheet(path, BANK_SHEET_NAME)
    except RaschError as error:
        if not error.cause.startswith("There is no sheet"):
            raise
    return read_sheet(path)


def _parse_bank_cells(cells: Range, scale: ReportingScale) -> Bank:
    row_indices = [row_index for row_index, row in enumerate(cells.rows) if not all(map(is_blank, row))]
    check_limit("The anchors have", len(row_indices), MAX_ANCHORS, "rows", ANCHOR_LIMIT_REMEDY)
    for position, row_index in enumerate(row_indices[:10]):
        headings = [_normalize_heading(cell) for cell in cells.rows[row_index]]
        if headings[:2] == ["facet", "element"]:
            raise RaschError("The anchors come from an analysis with facets.", "Give the option facets too.")
        if "measure" in headings[1:]:
            return _parse_anchors_with_headings(cells, headings, row_indices[position + 1 :], scale)
    second_cells = cells.rows[row_indices[0]][1:2] if len(row_indices) > 1 else ()
    has_headings = any(isinstance(cell, str) and re.match(r"[^\W\d]", cell.strip()) for cell in second_cells)
    if has_headings and not re.search(r"\d", str(cells.rows[row_indices[0]][0])):  # "Q1" is an item label
        row_indices = row_indices[1:]
    return _parse_positional_anchors(cells, row_indices, scale)


def _normalize_heading(cell: Any) -> str:
    name = normalize_label(cell).replace("_", " ")
    return _HEADING_ALIASES.get(name, name)


def _parse_anchor_label(cells: Range, row_index: int, column: int) -> Any:
    cell = cells.rows[row_index][column]
    if is_blank(cell) or is_error(cell):
        raise RaschError(
            f"The anchors have no label in {cells.format_cell_address(row_index, column)}.",
            "Enter the item's label.",
        )
    # Remove the apostrophe with which CSV output escapes text that would parse as a formula.
    return to_label(re.sub(r"^'(?=\s*[=+@-])", "", cell) if isinstance(cell, str) else cell)


def _parse_positional_anchors(cells: Range, row_indices: list[int], scale: ReportingScale) -> Bank:
    """Parse rows of label and measure, followed by either a standard error or thresholds."""
    has_thresholds = any(
        not is_blank(cell) for row_index in row_indices for cell in cells.rows[row_index][3:]
    )
    entries = []
    for row_index in row_indices:
        label, row = _parse_anchor_label(cells, row_index, 0), cells.rows[row_index]
        last_column = max(column for column, cell in enumerate(row) if not is_blank(cell))
        numbers = [
            parse_anchor_number(row[column], label, cells.format_cell_address(row_index, column))
            for column in range(1, last_column + 1)
        ]
        if len(numbers) > 1 and has_thresholds:
            entry = AnchorEntry(label, numbers[0], math.nan, dict(enumerate([0, *numbers[1:]])))
            entries.append(_validate_centered_thresholds(entry, scale))
        elif numbers:
            entries.append(AnchorEntry(label, numbers[0], numbers[1] if len(numbers) > 1 else math.nan))
    return assemble_bank(entries, scale.origin, scale.unit, has_data_codes=False)


def _validate_centered_thresholds(entry: AnchorEntry, scale: ReportingScale) -> AnchorEntry:
    """Return `entry`, or raise RaschError if its thresholds do not sum to approximately 0."""
    total = sum(entry.thresholds.values())
    if abs(total) > _THRESHOLD_MEAN_TOLERANCE * scale.unit * max(len(entry.thresholds) - 1, 1):
        raise RaschError(
            f"The thresholds of anchor {truncate_text(entry.label)} sum to {total:.3g}.",
            "They must be relative to the item's measure and sum to 0. For other values, add headings.",
            items=[entry.label],
        )
    return entry


def _parse_anchors_with_headings(
    cells: Range, headings: list[str], row_indices: list[int], scale: ReportingScale
) -> Bank:
    matches = [match for heading in headings if (match := _THRESHOLD_HEADING_PATTERN.fullmatch(heading))]
    threshold_headings = {int(match[2]): match[0] for match in matches}
    records = {row_index: dict(zip_longest(headings, cells.rows[row_index])) for row_index in row_indices}
    is_bank_sheet = "format" in headings
    metadata = _parse_scale_settings(cells, headings, records) if is_bank_sheet else Settings()
    if is_bank_sheet:
        scale = metadata.build_stage(ReportingScale)
    entries, corrected_entries, group_indices, scoring = [], [], [], []
    correction_headings = [f"{name} correction" for name in threshold_headings.values()]
    format_2_headings = (*_FORMAT_2_COLUMNS, *correction_headings) if is_bank_sheet else ()
    for row_index, record in records.items():
        is_unestimated = normalize_label(record.get("status")) in _UNESTIMATED_STATUSES
        if is_unestimated or (is_blank(record["measure"]) and not is_bank_sheet):
            continue
        label = _parse_anchor_label(cells, row_index, headings.index("item") if "item" in headings else 0)
        values = {}
        for name in (
            "measure",
            "se",
            "lowest",
            "highest",
            _MARK_STEP_KEY,
            *threshold_headings.values(),
            *format_2_headings,
        ):
            cell = record.get(name)
            if is_blank(cell) and name != "measure":
                continue
            if name in threshold_headings.values() and normalize_label(cell) in ("unused", "lowest"):
                continue
            location = cells.format_cell_address(row_index, headings.index(name))
            values[name] = parse_anchor_number(
                cell, label, location, is_integer=name in ("lowest", "highest", "threshold group")
            )
        thresholds = _extract_thresholds(label, values, threshold_headings)
        entry = AnchorEntry(
            label, values["measure"], values.get("se", math.nan), thresholds, values.get(_MARK_STEP_KEY, 1)
        )
        entries.append(_validate_centered_thresholds(entry, scale))
        corrected_entries.append(_apply_corrections(entry, values, threshold_headings))
        if is_bank_sheet and not is_blank(text := record.get("scoring")):
            _validate_scoring(str(text), cells.format_cell_address(row_index, headings.index("scoring")))
        scoring.append("" if is_blank(record.get("scoring")) else str(record["scoring"]))
        group_indices.append(int(values.get("threshold group", 0)) - 1)
    has_data_codes = "lowest" in headings or all(match[1] == "step" for match in matches)
    model, method = map(metadata.specified.get, ("model", "method"))
    assemble = partial(assemble_bank, origin=scale.origin, unit=scale.unit, has_data_codes=has_data_codes)
    bank = assemble(entries, model=model, method=method)
    if not is_bank_sheet:
        return bank
    shared_fields: dict[str, Any] = {
        "format_version": int(parse_number(next(iter(records.values()))["format"]) or 1),
        "group_indices": np.array(group_indices).clip(-1),
        "scoring": scoring,
        "cohort": _parse_cohort(cells, headings, records, scale),
    }
    corrected = None
    # A range that was sized for format 1 can end between the columns of corrections.
    if set(correction_headings) <= set(headings) and any(
        math.isfinite(each.measure) for each in corrected_entries
    ):
        corrected = replace(assemble(corrected_entries, model=model, method="cmle"), **shared_fields)
    return replace(bank, corrected=corrected, **shared_fields)


def _validate_scoring(text: str, location: str) -> None:
    remedy = "Restore the cell, or make the bank again."
    try:
        specified = Settings().add_options(text).specified
    except RaschError as error:
        raise RaschError(f"In the bank's scoring in {location}: {error.cause}", remedy) from None
    if text.endswith("...") or not all(
        name in STORED_OPTION_NAMES and isinstance(value, tuple) for name, value in specified.items()
    ):
        raise RaschError(
            f"The bank's scoring in {location} is incomplete or invalid.", "Use the Bank sheet of a report."
        )


def _apply_corrections(
    entry: AnchorEntry, values: dict[str, float], threshold_headings: dict[int, str]
) -> AnchorEntry:
    """Corrections are stored as differences, so that a measure edited by hand takes its correction along."""
    return replace(
        entry,
        measure=entry.measure + values.get("correction", math.nan),
        standard_error=values.get("corrected se", math.nan),
        thresholds={
            code: threshold + values.get(f"{threshold_headings.get(code)} correction", 0)
            for code, threshold in entry.thresholds.items()
        },
    )


def _parse_cohort(
    cells: Range, headings: list[str], records: dict[int, dict[str, Any]], scale: ReportingScale
) -> Cohort | None:
    """Return None unless every row that describes a cohort describes the same one."""
    cohorts = set()
    for row_index, record in records.items():
        if not any(is_blank(record.get(name)) for name in _COHORT_COLUMNS):
            locations = (
                cells.format_cell_address(row_index, headings.index(name)) for name in _COHORT_COLUMNS
            )
            mean, se, sd = (
                parse_anchor_number(record[name], record.get("item"), location)
                for name, location in zip(_COHORT_COLUMNS, locations)
            )
            cohorts.add(Cohort(scale.convert_to_logits(mean), se / scale.unit, sd / scale.unit))
    cohort = cohorts.pop() if len(cohorts) == 1 else None
    return (
        cohort
        if cohort and abs(cohort.mean) < _MAX_COHORT_LOGITS and 0 < cohort.sd < _MAX_COHORT_LOGITS
        else None
    )


def _extract_thresholds(
    label: Any, values: dict[str, float], threshold_headings: dict[int, str]
) -> dict[int, float]:
    thresholds = {code: values[name] for code, name in threshold_headings.items() if name in values}
    if not thresholds and not {"lowest", "highest"} <= values.keys():
        return {}
    min_code = int(values["lowest"]) if "lowest" in values else min(thresholds) - 1
    thresholds = thresholds or {min_code + 1: 0.0}
    if min(thresholds) <= min_code or max(thresholds) != values.get("highest", max(thresholds)):
        raise RaschError(
            f"The thresholds of anchor {truncate_text(label)} do not match its lowest and highest codes.",
            "Provide the complete bank, with all its step columns.",
            items=[label],
        )
    return {min_code: 0.0, **thresholds}


def _parse_scale_settings(cells: Range, headings: list[str], records: dict[int, dict[str, Any]]) -> Settings:
    """Return the model, method, origin and unit, which must be equal in every row of a Bank sheet."""
    for row_index, record in records.items():
        version = record["format"]
        location = cells.format_cell_address(row_index, headings.index("format"))
        if parse_number(version) not in range(1, BANK_FORMAT_VERSION + 1):
            version_text = truncate_text(to_label(version) or "")
            is_newer = (parse_number(version) or 0) > BANK_FORMAT_VERSION
            raise RaschError(
                f'The bank\'s format is "{version_text}" in {location}; '
                f"this release reads 1 to {BANK_FORMAT_VERSION}.",
                "Install a newer xlrasch." if is_newer else "Correct or delete the row.",
            )
    scale_values: dict[str, Any] = {}
    for name in _SCALE_COLUMNS:
        if name not in headings:
            raise RaschError(f"The bank has no column {name}.", "Provide the complete Bank table.")
        for row_index, record in records.items():
            cell = record[name]
            location = cells.format_cell_address(row_index, headings.index(name))
            if is_blank(cell):
                raise RaschError(
                    f"The bank has no {name} in {location}.", "Enter the same value as in the other rows."
                )
            if normalize_label(cell) != normalize_label(scale_values.setdefault(name, cell)):
                raise RaschError(
                    f'The bank\'s {name} is "{truncate_text(cell)}" in {location}, '
                    f'but "{truncate_text(scale_values[name])}" above.',
                    "All items must be on one scale. To merge two banks, anchor one analysis on the other.",
                )
    try:
        return Settings().with_options(scale_values)
    except RaschError as error:
        raise RaschError(f"In the bank: {error.cause}", error.remedy) from None
