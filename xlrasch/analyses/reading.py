"""The table and page of column roles and code mappings. The table requires no calibration."""

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.errors import format_list
from xlrasch.core.pages import Page
from xlrasch.core.table import Table
from xlrasch.data.read_report import ColumnRole
from xlrasch.data.responses import Responses

_READING_HEADINGS = ("kind", "found", "read_as", "cells", "where", "why", "text")


def build_reading_table(responses: Responses) -> Table:
    columns = responses.column_roles or [ColumnRole(label, "", "item", "") for label in responses.items]
    rows: list[tuple[object, ...]] = [
        (
            "column",
            column.heading,
            column.role,
            None,
            column.location or None,
            column.reason or None,
            column.text or None,
        )
        for column in columns
    ]
    for mapping in responses.code_mappings:
        code = "(blank)" if mapping.code is None else mapping.code
        interpretation = "no answer" if mapping.score is None else f"score {mapping.score}"
        item_list = (
            "all items" if len(mapping.items) == len(responses.items) else format_list(mapping.items, 6)
        )
        rows.append(("code", code, interpretation, mapping.cell_count, item_list, None, None))
    column_count = len(_READING_HEADINGS) - (not any(column.text for column in columns))
    return Table.from_rows(
        "How your data was read", _READING_HEADINGS[:column_count], [row[:column_count] for row in rows]
    )


def build_reading_page(responses: Responses) -> Page:
    caption = "The role of each column, and the score of each code."
    return build_table_page("reading", build_reading_table(responses), caption)
