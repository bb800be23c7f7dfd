"""Report pages that show one table."""

from xlrasch.core.errors import RaschError
from xlrasch.core.pages import Page, TableBlock
from xlrasch.core.table import Table

MAX_REPORT_TABLE_ROWS = 1_048_000  # the worksheet row limit, minus a margin for the title rows
MAX_EXCERPT_ROWS = 50


def build_table_page(table_name: str, table: Table, caption: str, cutoff: float | None = None) -> Page:
    """Return a page of `table`. If `cutoff` is set, infit and outfit values above it are highlighted."""
    check_table_row_count(table_name, len(table))
    if cutoff is None:
        return Page(table.title, caption, (TableBlock(table),))
    column_indices = [index for index, heading in enumerate(table.headings) if heading in ("infit", "outfit")]
    highlight_ranges = tuple((0, index, len(table) - 1, index) for index in column_indices)
    return Page(table.title, caption, (TableBlock(table, highlight_ranges, cutoff),))


def build_excerpt_page(table: Table, caption: str, row_count: int = MAX_EXCERPT_ROWS) -> Page:
    """Return a page of the first `row_count` rows of `table`."""
    excerpt = Table(table.title, table.headings, tuple(column[:row_count] for column in table.columns))
    return Page(table.title, caption, (TableBlock(excerpt),))


def check_table_row_count(table_name: str, row_count: int) -> None:
    if row_count > MAX_REPORT_TABLE_ROWS:
        raise build_table_size_error(table_name, "it is larger than a worksheet")


def build_table_size_error(table_name: str, reason: str) -> RaschError:
    return RaschError(
        f"The {table_name} table is omitted: {reason}.", f"xlrasch analyze --table {table_name} prints it."
    )
