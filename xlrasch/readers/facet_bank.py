"""Reads the Bank table of a many-facet analysis."""

from pathlib import Path

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import ANCHOR_LIMIT_REMEDY, MAX_ANCHORS, check_limit
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.options.parsers import AnchorSource, normalize_identifier
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.facets import ITEM_FACET_NAME, FacetBank
from xlrasch.readers.bank import read_bank_sheet
from xlrasch.readers.files import WORKBOOK_SUFFIXES, read_sheet

_REMEDY = "Give the Bank of an analysis with facets, or a table with the headings facet, element and measure."


def read_facet_bank(source: AnchorSource, scale: ReportingScale) -> FacetBank:
    """`scale` applies to a source that states none."""
    if isinstance(source, str):
        source = (read_bank_sheet if Path(source).suffix.lower() in WORKBOOK_SUFFIXES else read_sheet)(
            source
        ).rows  # type: ignore[assignment]
    rows = [row for row in source if not all(map(is_blank, row))] if isinstance(source, list | tuple) else []
    check_limit("The anchors have", len(rows), MAX_ANCHORS, "rows", ANCHOR_LIMIT_REMEDY)
    heading_rows = [[normalize_identifier(str(cell)) for cell in row] for row in rows[:10]]
    start = next(
        (index for index, row in enumerate(heading_rows) if {"facet", "element", "measure"} <= set(row)), None
    )
    if start is None:
        raise RaschError("The anchors name no facets.", _REMEDY)
    measures, thresholds = {}, {}
    for row in rows[start + 1 :]:
        cells = {heading: cell for heading, cell in zip(heading_rows[start], row) if not is_blank(cell)}
        numbers = {
            heading: number for heading, cell in cells.items() if (number := parse_number(cell)) is not None
        }
        key = normalize_label(cells.get("facet")), normalize_label(cells.get("element"))
        scale = ReportingScale(numbers.get("origin", scale.origin), numbers.get("unit", scale.unit))
        if "measure" not in numbers or key in measures or scale.unit <= 0:
            raise RaschError(
                f"The anchor {truncate_text(cells.get('element'))} has no valid measure and unit, "
                "or is listed twice.",
                "Correct its row, or delete it.",
            )
        measures[key] = scale.convert_to_logits(numbers["measure"])
        steps = {
            int(code): value / scale.unit
            for heading, value in numbers.items()
            if (code := heading.removeprefix("step_")).removeprefix("-").isdecimal()
        }
        if key[0] == ITEM_FACET_NAME and steps and "lowest" in numbers:
            thresholds[key[1]] = {int(numbers["lowest"]): 0.0} | steps
    return FacetBank(measures, thresholds, scale.origin, scale.unit)
