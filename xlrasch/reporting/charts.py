"""Native, editable Excel charts. Their source data is on the same sheet, outside the print area."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.pages import LINE_WIDTHS, MARKER_SIZES, Axis, Chart, Series
from xlrasch.core.table import convert_column_to_cells
from xlrasch.reporting.cells import HEADING_COLOR, CellFormatCache, replace_non_xml_characters, write_text

_DATA_HEADER_ROW_INDEX = 2
_CHART_FONT = {"size": 9, "bold": False, "color": "#333333"}


def _escape_chart_text(text: str) -> str:
    """Return `text` in a form that needs no _xHHHH_ escape, which LibreOffice does not decode in charts."""
    return re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_\N{ZERO WIDTH NON-JOINER}", replace_non_xml_characters(text))


class _ChartDataWriter:
    """Writes the charts' source data beside the print area, and returns XlsxWriter references to it."""

    def __init__(
        self, sheet: Any, header_row_index: int, first_column_index: int, formats: CellFormatCache
    ) -> None:
        self._sheet = sheet
        self._header_row_index = header_row_index
        self._free_column_indices = count(first_column_index)
        self._cell_format = formats(font_color="#666666", num_format="0.00")
        self._column_index_by_values: dict[bytes, int] = {}
        caption_format = formats(italic=True, font_color="#555555")
        sheet.write_string(header_row_index - 1, first_column_index, "The charts' data", caption_format)

    def write_text(self, text: str, column_index: int | None = None) -> list[Any]:
        """Write a name to a cell. Passed to a chart directly, text such as A!B1 would become a reference."""
        if column_index is None:
            column_index = next(self._free_column_indices)
        escaped_text = _escape_chart_text(text)
        write_text(self._sheet, self._header_row_index, column_index, escaped_text, self._cell_format)
        return [self._sheet.name, self._header_row_index, column_index]

    def write_numbers(self, values: FloatArray, can_share: bool) -> list[Any]:
        """Write `values` to a new column. With `can_share`, an earlier column of equal values is reused."""
        first_row_index = self._header_row_index + 1
        column_index = self._column_index_by_values.get(values.tobytes()) if can_share else None
        if column_index is None:
            column_index = self._column_index_by_values[values.tobytes()] = next(self._free_column_indices)
            for row_index, cell in enumerate(convert_column_to_cells(values), first_row_index):
                if cell is not None:
                    self._sheet.write_number(row_index, column_index, cell, self._cell_format)
        last_row_index = self._header_row_index + len(values)
        return [self._sheet.name, first_row_index, column_index, last_row_index, column_index]


class ChartWriter:
    def __init__(self, workbook: Any, sheet: Any, data_column_index: int, formats: CellFormatCache) -> None:
        self._workbook, self._sheet = workbook, sheet
        self._data_writer = _ChartDataWriter(sheet, _DATA_HEADER_ROW_INDEX, data_column_index, formats)

    def insert_chart(self, chart: Chart, row_index: int, x_offset: int) -> None:
        options = {"x_offset": x_offset + 2, "y_offset": 2, "description": _escape_chart_text(chart.title)}
        self._sheet.insert_chart(
            row_index, 0, _build_excel_chart(self._workbook, chart, self._data_writer), options
        )


def _build_excel_chart(workbook: Any, chart: Chart, data_writer: _ChartDataWriter) -> Any:
    excel_chart = workbook.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    for series in chart.series:
        excel_chart.add_series(_build_series_options(series, data_writer))
        _set_point_labels(excel_chart, series.labels)
    title_font = {"size": 12 if chart.width > 500 else 10, "color": HEADING_COLOR}
    excel_chart.set_title({"name": data_writer.write_text(chart.title), "name_font": title_font})
    excel_chart.set_x_axis(
        _build_axis_options(chart.x_axis, data_writer, has_gridlines=not chart.y_axis.visible)
    )
    excel_chart.set_y_axis(_build_axis_options(chart.y_axis, data_writer, has_gridlines=chart.y_axis.visible))
    hidden_series_indices = [index for index, series in enumerate(chart.series) if not series.in_legend]
    legend = {"position": "bottom", "font": _CHART_FONT, "delete_series": hidden_series_indices}
    excel_chart.set_legend(legend if chart.has_legend else {"none": True})
    excel_chart.set_chartarea({"border": {"color": "#DDDDDD"}})
    excel_chart.set_size({"width": chart.width, "height": chart.height})
    return excel_chart


def _build_series_options(series: Series, data_writer: _ChartDataWriter) -> dict[str, Any]:
    x_values, y_values = np.array(series.x, float), np.array(series.y, float)
    # Gaps are encoded in y only: a blank x could make Excel number the points 1, 2, 3.
    y_values[np.isnan(x_values)] = np.nan
    x_reference = data_writer.write_numbers(np.nan_to_num(x_values), can_share=True)
    y_reference = data_writer.write_numbers(y_values, can_share=False)
    color = {"color": series.color}
    options: dict[str, Any] = {
        "name": data_writer.write_text(series.name, column_index=y_reference[2]),
        "categories": x_reference,
        "values": y_reference,
        "line": {"none": True},
        "marker": {"type": "none"},
    }
    if series.style in LINE_WIDTHS:
        dash_type = "dash" if series.style == "dashed" else "solid"
        options["line"] = {"width": LINE_WIDTHS[series.style], "dash_type": dash_type, **color}
    if series.style in MARKER_SIZES:
        marker_type, marker_size = (
            "diamond" if series.style == "diamonds" else "circle",
            MARKER_SIZES[series.style],
        )
        options["marker"] = {"type": marker_type, "size": marker_size, "fill": color, "border": color}
    if any(label is not None for label in series.labels):
        # _set_point_labels adds the texts.
        custom_labels = [{"delete": label is None} for label in series.labels]
        position = "above" if series.style in LINE_WIDTHS else "right"
        options["data_labels"] = {
            "value": True,
            "position": position,
            "font": _CHART_FONT,
            "custom": custom_labels,
        }
    return options


def _set_point_labels(excel_chart: Any, labels: Sequence[Any]) -> None:
    """Set the label texts of the last series.

    add_series() converts any text that resembles Sheet!A1 to a formula, and has no option against it.
    A reference to a text cell is no alternative, because LibreOffice does not display it.
    """
    for index, label in enumerate(labels):
        if label is not None:
            text = _escape_chart_text(f" {label}")  # the space separates it from the marker
            excel_chart.series[-1]["labels"]["custom"][index]["value"] = text


def _select_number_format(tick_interval: float) -> str:
    if tick_interval % 1 == 0:
        return "0"
    return "0.0" if tick_interval * 10 % 1 < 1e-9 else "0.00"


def _build_axis_options(axis: Axis, data_writer: _ChartDataWriter, has_gridlines: bool) -> dict[str, Any]:
    return {
        "name": data_writer.write_text(axis.title) if axis.title else None,
        "name_font": _CHART_FONT,
        "num_font": _CHART_FONT,
        "num_format": _select_number_format(axis.tick_interval),
        "min": axis.minimum,
        "max": axis.maximum,
        "major_unit": axis.tick_interval,
        "visible": axis.visible,
        "crossing": "min",
        "line": {"color": "#999999"},
        "major_gridlines": {"visible": has_gridlines, "line": {"color": "#E8E8E8"}},
    }
