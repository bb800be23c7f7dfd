"""The report pages that record the options, and the runs that led to them."""

from xlrasch.core.options.formatting import format_settings
from xlrasch.core.options.settings import Settings
from xlrasch.core.pages import Heading, Page, TableBlock
from xlrasch.core.table import Table
from xlrasch.data.bank import Bank
from xlrasch.data.responses import Responses
from xlrasch.readers.stored_options import (
    CELLS_PLACEHOLDER,
    OPTION_HEADINGS,
    OPTIONS_SHEET_NAME,
    SOURCE_HEADINGS,
)


def build_options_page(responses: Responses, settings: Settings, data_range: str | None) -> Page:
    if isinstance(settings.get_or_default("anchors"), Bank):  # the control file implies them again
        settings = settings.without_options("anchors")
    texts = {"method": "auto"} | {
        name: text or CELLS_PLACEHOLDER for name, text in format_settings(settings).items()
    }
    has_data_file = len(responses.input_paths) > isinstance(settings.get_or_default("anchors"), str)
    sources = {
        "file": has_data_file and responses.input_paths[0].name,
        "sheet": responses.sheet_name,
        "range": data_range,
    }
    source_rows = [(name, value) for name, value in sources.items() if value]
    caption = (
        "To repeat this analysis, give this workbook to --options, "
        f"or A4:B{3 + len(texts)} to a formula as its "
        "options. The dialog restores them for the same data."
    )
    blocks = (
        TableBlock(Table.from_rows("", OPTION_HEADINGS, [*texts.items()])),
        *(
            (Heading("Data"), TableBlock(Table.from_rows("", SOURCE_HEADINGS, source_rows)))
            if source_rows
            else ()
        ),
    )
    return Page(OPTIONS_SHEET_NAME, caption, blocks)


def build_run_page(table: Table) -> Page:
    caption = (
        "A row for each fit. The chi-square is the item-trait test; the t-tests are Smith's, and should stay "
        "under their limit. The last row is this report."
    )
    return Page(table.title, caption, (TableBlock(table),))
