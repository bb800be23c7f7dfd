"""Rendering of a Report as an .xlsx workbook."""

import io
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import xlsxwriter
from xlsxwriter.utility import quote_sheetname

from xlrasch.core.pages import Chart, ChartGrid, Heading, Page, PageBreak, Paragraph, Report, TableBlock
from xlrasch.core.progress import report_progress
from xlrasch.reporting.cells import HEADING_COLOR, CellFormatCache, set_row_height, write_text
from xlrasch.reporting.charts import ChartWriter
from xlrasch.reporting.table_blocks import build_worksheet_columns, write_table_block

_FIRST_CONTENT_ROW_INDEX = 2  # below the title and the caption
# Widths are in characters, and heights in points.
_MIN_PAGE_WIDTH, _MIN_CHART_PAGE_WIDTH = 84, 132
_MAX_PORTRAIT_WIDTH, _MAX_LONG_PORTRAIT_WIDTH, _MAX_LANDSCAPE_WIDTH = 130, 180, 250
_PIXELS_PER_CHARACTER, _POINTS_PER_PIXEL = 7, 0.75
_ROW_HEIGHT = 15
_PORTRAIT_RATIO, _LANDSCAPE_RATIO = 1.38, 0.63  # of the printable height to the width, with a margin
_MIN_HEIGHT_BELOW_HEADING = 90
_MIN_LONG_TABLE_ROWS = 40  # such a table takes fewer pages in portrait
_WRITING_PROGRESS_FRACTION = 0.6
_A4_PAPER_CODE = 9
_FILL_COLORS = {"problem": "#F8CDB0", "check": "#FDF0CC", "note": "#EDF1F7", "sound": "#D5EEE0"}


def render_workbook(report: Report, has_links: bool = True) -> bytes:
    """Return the bytes of the workbook. Numbers keep full precision, and text never becomes a formula."""
    buffer = io.BytesIO()
    workbook = xlsxwriter.Workbook(buffer, {"in_memory": True})
    formats = CellFormatCache(workbook)
    for page_index, page in enumerate(report.pages):
        fraction = _WRITING_PROGRESS_FRACTION * page_index / len(report.pages)
        report_page_progress = partial(report_progress, fraction, f"Writing {page.name}")
        report_page_progress()
        _SheetWriter(workbook, page, formats, has_links).write_page(report_page_progress)
    report_progress(_WRITING_PROGRESS_FRACTION, "Packing the workbook")
    workbook.close()
    return buffer.getvalue()


class _SheetWriter:
    """Writes a page's blocks from the top down. A sheet with charts gets page breaks that split none."""

    def __init__(self, workbook: Any, page: Page, formats: CellFormatCache, has_links: bool) -> None:
        self._workbook, self._page, self._formats, self._has_links = workbook, page, formats, has_links
        self._sheet = workbook.add_worksheet(page.name)
        self._blocks = page.all_blocks
        self._has_charts = any(isinstance(block, ChartGrid) for block in self._blocks)
        self._columns_by_block_id = {
            id(block): build_worksheet_columns(block)
            for block in self._blocks
            if isinstance(block, TableBlock)
        }
        self._widths = self._compute_column_widths()
        self._pixel_width = sum(self._widths) * _PIXELS_PER_CHARACTER
        is_long = any(
            len(columns[0].cells) >= _MIN_LONG_TABLE_ROWS for columns in self._columns_by_block_id.values()
        )
        self._is_landscape = sum(self._widths) > (
            _MAX_LONG_PORTRAIT_WIDTH if self._has_charts or is_long else _MAX_PORTRAIT_WIDTH
        )
        ratio = _LANDSCAPE_RATIO if self._is_landscape else _PORTRAIT_RATIO
        self._page_height = ratio * self._pixel_width * _POINTS_PER_PIXEL if self._has_charts else math.inf
        self._row_index, self._used_height = 0, 0.0
        self._page_breaks: list[int] = []

    def _compute_column_widths(self) -> list[float]:
        widths = [0.0] * max(map(len, self._columns_by_block_id.values()), default=1)
        for columns in self._columns_by_block_id.values():
            for index, column in enumerate(columns):
                widths[index] = max(widths[index], column.compute_width(is_label_column=index == 0))
        widths[0] = max(widths[0], 8)
        # An empty column lets paragraphs and charts span the minimum width.
        missing_width = (_MIN_CHART_PAGE_WIDTH if self._has_charts else _MIN_PAGE_WIDTH) - sum(widths)
        return [*widths, missing_width + 1] if missing_width > 0 else widths

    @cached_property
    def _chart_writer(self) -> ChartWriter:
        return ChartWriter(self._workbook, self._sheet, len(self._widths) + 1, self._formats)

    def write_page(self, report_page_progress: Callable[[], None]) -> None:
        page, sheet = self._page, self._sheet
        for index, width in enumerate(self._widths):
            sheet.set_column(index, index, width)
        write_text(
            sheet,
            0,
            0,
            page.title or page.name,
            self._formats(bold=True, font_size=16, font_color=HEADING_COLOR),
        )
        sheet.set_row(0, 24)
        self._advance(24)
        self._write_paragraph(Paragraph(page.caption, is_caption=True))
        for index, block in enumerate(self._blocks):
            match block:
                case TableBlock():
                    columns = self._columns_by_block_id[id(block)]
                    for height in write_table_block(
                        sheet,
                        self._row_index,
                        block,
                        columns,
                        self._widths,
                        self._formats,
                        report_page_progress,
                    ):
                        self._advance(height)
                case Heading():
                    self._write_heading(block, self._blocks[index + 1 : index + 3])
                case ChartGrid():
                    self._write_charts(block.charts)
                case PageBreak():
                    self._break_page()
                case Paragraph():
                    self._write_paragraph(block)
        self._set_up_printing()

    def _set_up_printing(self) -> None:
        sheet = self._sheet
        sheet.hide_gridlines(2)
        sheet.set_paper(_A4_PAPER_CODE)
        sheet.set_margins(0.5, 0.5, 0.6, 0.7)
        sheet.set_footer("&L&A&RPage &P of &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})  # labels such as 007
        if len(self._blocks) == len(self._columns_by_block_id) == 1 and not self._page.title:
            sheet.freeze_panes(_FIRST_CONTENT_ROW_INDEX + 1, 1)
            sheet.repeat_rows(_FIRST_CONTENT_ROW_INDEX)
            sheet.repeat_columns(0)
        if self._is_landscape:
            sheet.set_landscape()
        if self._has_charts:
            sheet.print_area(0, 0, self._row_index - 1, len(self._widths) - 1)
        sheet.set_h_pagebreaks(self._page_breaks)
        sheet.fit_to_pages(1 if self._has_charts else math.ceil(sum(self._widths) / _MAX_LANDSCAPE_WIDTH), 0)

    def _break_page(self) -> None:
        if self._used_height:
            self._page_breaks.append(self._row_index)
        self._used_height = 0

    def _reserve_height(self, height: float) -> None:
        if self._used_height + height > self._page_height:
            self._break_page()

    def _advance(self, height: float, row_count: int = 1) -> None:
        """Move past rows that must stay on one printed page."""
        self._reserve_height(height)
        self._used_height += height
        self._row_index += row_count

    def _write_heading(self, heading: Heading, next_blocks: Sequence[object]) -> None:
        chart_heights = (
            block.charts[0].height * _POINTS_PER_PIXEL
            for block in next_blocks
            if isinstance(block, ChartGrid)
        )
        text_length = sum(len(block.text) for block in next_blocks[:1] if isinstance(block, Paragraph))
        text_height = _ROW_HEIGHT * text_length / sum(self._widths)
        self._reserve_height(_MIN_HEIGHT_BELOW_HEADING + text_height + next(chart_heights, 0))
        if self._used_height and self._row_index > _FIRST_CONTENT_ROW_INDEX:
            self._advance(_ROW_HEIGHT)
        write_text(
            self._sheet,
            self._row_index,
            0,
            heading.text,
            self._formats(bold=True, font_size=12, font_color=HEADING_COLOR),
        )
        self._sheet.set_row(self._row_index, 18)
        self._advance(18)

    def _write_paragraph(self, paragraph: Paragraph) -> None:
        text, widths = paragraph.text, self._widths
        style: dict[str, Any] = {"text_wrap": True, "bold": paragraph.is_bold}
        if paragraph.severity:
            text = f"{paragraph.severity.upper()}: " * paragraph.is_labelled + text
            style["bg_color"] = _FILL_COLORS[paragraph.severity]
        if paragraph.is_caption:
            style |= {"italic": True, "font_color": "#555555"}
            widths = widths[
                : next((count for count in range(2, len(widths)) if sum(widths[:count]) > 110), None)
            ]
        cell_format, row_index = self._formats(**style, top=2, top_color="white"), self._row_index
        self._sheet.merge_range(row_index, 0, row_index, len(widths) - 1, "", cell_format)
        write_text(self._sheet, row_index, 0, text, cell_format)
        line_count = math.ceil(len(text) / ((1.0 if paragraph.is_bold else 1.1) * sum(widths)))
        self._advance(set_row_height(self._sheet, row_index, line_count, padding_points=5))
        if paragraph.linked_sheet_name:
            self._write_link(paragraph.linked_sheet_name, style)

    def _write_link(self, sheet_name: str, style: dict[str, Any]) -> None:
        """A link has its own row, because LibreOffice does not wrap linked text."""
        cell_format = self._formats(**style, font_color=HEADING_COLOR, underline=int(self._has_links))
        text = f"Evidence: {sheet_name}"
        self._sheet.merge_range(self._row_index, 0, self._row_index, len(self._widths) - 1, text, cell_format)
        if self._has_links:
            self._sheet.write_url(
                self._row_index, 0, f"internal:{quote_sheetname(sheet_name)}!A1", cell_format, text
            )
        self._advance(set_row_height(self._sheet, self._row_index, 1, padding_points=1))

    def _write_charts(self, charts: Sequence[Chart]) -> None:
        """Insert `charts`, which have one size, from left to right, wrapping at the page width."""
        first = charts[0]
        charts_per_row = max(int(self._pixel_width // (first.width + 2)), 1)
        row_count = math.ceil((first.height + 5) * _POINTS_PER_PIXEL / _ROW_HEIGHT)
        for start in range(0, len(charts), charts_per_row):
            for index, chart in enumerate(charts[start : start + charts_per_row]):
                self._chart_writer.insert_chart(chart, self._row_index, index * (first.width + 2))
            for row_index in range(self._row_index, self._row_index + row_count):
                self._sheet.set_row(row_index, _ROW_HEIGHT + 0.01)  # a default height would follow the font
            self._advance(row_count * _ROW_HEIGHT, row_count)
        if first.key:
            self._write_paragraph(Paragraph(first.key, is_caption=True))
