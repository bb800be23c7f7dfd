"""The report's charts as matplotlib figures, and as SVG and PNG files."""

import io
import math
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xlrasch.analyses.registry import build_page
from xlrasch.core.atomic_write import write_atomically
from xlrasch.core.errors import RaschError, build_unknown_name_error, truncate_text
from xlrasch.core.options.parsers import normalize_identifier
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import LINE_WIDTHS, MARKER_SIZES, Chart, Series
from xlrasch.core.progress import report_progress
from xlrasch.estimation.calibration import Calibration
from xlrasch.pipeline import Fit
from xlrasch.reporting.cells import HEADING_COLOR, replace_non_xml_characters
from xlrasch.reporting.contents import select_topics
from xlrasch.reporting.facets import build_facet_chart
from xlrasch.reporting.topics import CHART_PAGE_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_PER_INCH = 96
_PNG_DPI = 200
_MAX_ROW_WIDTH = 910
_FONT_SIZE = 9
_KEY_CHARACTER_WIDTH, _KEY_LINE_HEIGHT = 6.5, 15  # pixels


def import_figure_class() -> type[Figure]:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise RaschError("Figures need matplotlib.", 'Install it with pip install "xlrasch[plot]".') from None
    return Figure


def plot_page(name: str, calibration: Fit, options: AnalysisOptions) -> Figure:
    """Return the charts of the page `name` in one figure."""
    if (key := normalize_identifier(str(name))) not in CHART_PAGE_NAMES:
        raise build_unknown_name_error("chart", name, CHART_PAGE_NAMES)
    if not (charts := _build_charts(key, calibration, options)):
        raise RaschError(
            f"The chart {key} does not apply to this analysis.",
            "DIF charts need groups, link_plot needs anchors, "
            "and distractor_plots needs a key or ratings. With facets there is only wright_map.",
        )
    return render_figure(charts)


def _build_charts(name: str, calibration: Fit, options: AnalysisOptions) -> Sequence[Chart]:
    if not isinstance(calibration, Calibration):
        return [build_facet_chart(calibration)] if name == "wright_map" else []
    page = build_page(name, calibration, replace(options, sections=("diagnostics",)))
    return page.charts if page else ()


def check_figure_directory(directory: Path, *, overwrite: bool) -> None:
    import_figure_class()
    if directory.exists() and not directory.is_dir():
        raise RaschError(f'"{directory}" is not a directory.', "Choose another for --figures.")
    if not overwrite and any(
        path.suffix in (".svg", ".png") for name in CHART_PAGE_NAMES for path in directory.glob(f"{name}*")
    ):
        raise RaschError(
            f'"{directory}" has figures already.', "Choose another directory, or add --overwrite."
        )


def write_figures(calibration: Fit, options: AnalysisOptions, directory: Path) -> None:
    """Write every chart that applies. A page's several charts are numbered."""
    all_options = replace(options, sections=(*options.sections, "diagnostics"))
    topics = select_topics(calibration, all_options) if isinstance(calibration, Calibration) else []
    names = {"wright_map", *(name for topic in topics for name in topic.page_names)}
    charts_by_stem: dict[str, Chart] = {}
    for name in filter(names.__contains__, CHART_PAGE_NAMES):
        with suppress(RaschError):  # the analysis does not apply to this design
            charts = _build_charts(name, calibration, options)
            charts_by_stem |= {
                f"{name}-{number:02}" if charts[1:] else name: chart for number, chart in enumerate(charts, 1)
            }
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for index, (stem, chart) in enumerate(charts_by_stem.items()):
            report_progress(index / len(charts_by_stem), "Drawing the figures")
            figure = render_figure([chart])
            for suffix in ("svg", "png"):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=_PNG_DPI)
                figure.set_layout_engine("none")  # the first format has computed the layout
                write_atomically(buffer.getvalue(), directory / f"{stem}.{suffix}")
    except OSError as error:
        raise RaschError(
            f'"{directory}" cannot be written ({error.strerror}).', "Choose another directory."
        ) from None


def render_figure(charts: Sequence[Chart]) -> Figure:
    first = charts[0]
    column_count = min(len(charts), max(_MAX_ROW_WIDTH // first.width, 1))
    row_count = math.ceil(len(charts) / column_count)
    key_lines = textwrap.wrap(first.key, int(first.width / _KEY_CHARACTER_WIDTH))
    size = first.width * column_count, first.height * row_count + _KEY_LINE_HEIGHT * len(key_lines)
    figure = import_figure_class()(
        figsize=(size[0] / _PIXELS_PER_INCH, size[1] / _PIXELS_PER_INCH), layout="constrained"
    )
    for number, chart in enumerate(charts, 1):
        _draw_chart(figure.add_subplot(row_count, column_count, number), chart)
    if key_lines:
        figure.supxlabel("\n".join(map(_escape_text, key_lines)), fontsize=_FONT_SIZE - 1)
    return figure


def _escape_text(text: object) -> str:
    """Dollar signs would start mathematical notation."""
    return replace_non_xml_characters(str(text)).replace("$", r"\$")


def _draw_chart(axes: Any, chart: Chart) -> None:
    lines = [_draw_series(axes, series) for series in chart.series]
    axes.set_title(
        _escape_text(truncate_text(chart.title, chart.width // 11)),
        fontsize=_FONT_SIZE + 2,
        color=HEADING_COLOR,
    )
    for axis, specification in ((axes.xaxis, chart.x_axis), (axes.yaxis, chart.y_axis)):
        interval = specification.tick_interval
        axis.set_ticks(np.arange(specification.minimum, specification.maximum + interval / 100, interval))
        axis.set_label_text(_escape_text(specification.title), fontsize=_FONT_SIZE)
        axis.set_visible(specification.visible)
    axes.set(xlim=chart.x_axis.bounds, ylim=chart.y_axis.bounds, axisbelow=True)
    axes.tick_params(labelsize=_FONT_SIZE)
    axes.grid(axis="y" if chart.y_axis.visible else "x", color="#E8E8E8")
    axes.spines[["top", "right"]].set_visible(False)
    entries = [
        (line, _escape_text(series.name)) for line, series in zip(lines, chart.series) if series.in_legend
    ]
    if chart.has_legend and entries:
        offset = -(45 if chart.x_axis.visible else 5) / (chart.height - 100)
        axes.legend(
            *zip(*entries),
            loc="upper center",
            bbox_to_anchor=(0.5, offset),
            ncols=max(chart.width // 130, 1),
            fontsize=_FONT_SIZE - 1,
            frameon=False,
        )


def _draw_series(axes: Any, series: Series) -> Any:
    is_line = series.style in LINE_WIDTHS
    (line,) = axes.plot(
        series.x,
        series.y,
        color=series.color,
        linestyle=("--" if series.style == "dashed" else "-") if is_line else "none",
        linewidth=LINE_WIDTHS.get(series.style, 0),
        solid_capstyle="butt",
        marker=("D" if series.style == "diamonds" else "o") if series.style in MARKER_SIZES else "none",
        markersize=0.8 * MARKER_SIZES.get(series.style, 0),
    )
    for x, y, label in zip(series.x, series.y, series.labels):
        if label is not None:
            offset, alignment = ((0, 8), "center") if is_line else ((5, 0), "left")
            axes.annotate(
                _escape_text(label),
                (x, y),
                offset,
                textcoords="offset points",
                ha=alignment,
                va="center",
                fontsize=_FONT_SIZE - 1,
            )
    return line
