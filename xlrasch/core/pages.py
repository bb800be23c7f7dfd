"""The elements of a report, independent of the file format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from xlrasch.core.table import Column, Table

# The Okabe-Ito palette, distinguishable under all common forms of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
DARK_GRAY, GRAY = "#222222", "#B8B8B8"
COLOR_PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE, DARK_GRAY)
# In points, by the style of a series.
LINE_WIDTHS = {"line": 1.75, "thin": 1, "thick": 4, "bar": 9, "dashed": 1}
MARKER_SIZES = {"points": 6, "diamonds": 8, "ticks": 4}


@dataclass(frozen=True)
class Axis:
    title: str
    minimum: float
    maximum: float
    tick_interval: float
    visible: bool = True

    @property
    def bounds(self) -> list[float]:
        return [self.minimum, self.maximum]

    @classmethod
    def from_hidden_range(cls, minimum: float, maximum: float) -> Axis:
        return cls("", minimum, maximum, maximum - minimum, visible=False)

    @classmethod
    def from_integer_range(cls, title: str, minimum: int, maximum: int, tick_count: int = 8) -> Axis:
        """Return an axis with exactly these bounds and an integer tick interval."""
        return cls(
            title,
            minimum,
            maximum,
            max(1, cls.from_values(title, [minimum, maximum], tick_count).tick_interval),
        )

    @classmethod
    def from_values(cls, title: str, values: Column, tick_count: int = 8) -> Axis:
        """Return an axis that covers `values`, with bounds at multiples of a 1-2-5 tick interval."""
        minimum, maximum = float(np.nanmin(values)), float(np.nanmax(values))
        min_interval = max(maximum - minimum, 1e-3) / tick_count
        magnitude = 10 ** math.floor(math.log10(min_interval))
        interval = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_interval)
        first_tick = math.floor(minimum / interval)
        last_tick = max(math.ceil(maximum / interval), first_tick + 1)
        return cls(title, first_tick * interval, last_tick * interval, interval)


@dataclass(frozen=True, eq=False)
class Series:
    """A scatter or line series. NaN breaks a line. `labels` has a string or None for each point."""

    name: str
    x: Column
    y: Column
    style: Literal["line", "thin", "thick", "bar", "dashed", "points", "diamonds", "ticks", "none"] = "line"
    color: str = BLUE
    labels: Sequence[Any] = ()
    in_legend: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x_axis: Axis
    y_axis: Axis
    series: tuple[Series, ...]
    width: int = 900  # pixels
    height: int = 420
    has_legend: bool = True
    key: str = ""  # explains abbreviated labels, beneath the chart


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    severity: str = ""  # selects the fill color
    is_labelled: bool = True  # whether the severity precedes the text
    is_bold: bool = False
    is_caption: bool = False
    linked_sheet_name: str = ""


@dataclass(frozen=True)
class TableBlock:
    """A table on a sheet. With `has_user_headings`, the headings are user labels and are not reformatted.

    Numbers above `highlight_cutoff` are highlighted within `highlight_ranges`, each of which is
    (first row, first column, last row, last column) of the table body.
    """

    table: Table
    highlight_ranges: tuple[tuple[int, int, int, int], ...] = ()
    highlight_cutoff: float = math.inf
    has_user_headings: bool = False


@dataclass(frozen=True)
class ChartGrid:
    charts: tuple[Chart, ...]


class PageBreak:
    """Starts a new printed page."""


PageBlock = Heading | Paragraph | TableBlock | ChartGrid | PageBreak


@dataclass(frozen=True)
class Page:
    """A sheet, or a section of one: a title, a caption, text and tables, and then charts."""

    name: str
    caption: str
    blocks: tuple[PageBlock, ...] = ()
    charts: tuple[Chart, ...] = ()
    title: str = ""  # defaults to `name`

    @property
    def all_blocks(self) -> tuple[PageBlock, ...]:
        return (*self.blocks, ChartGrid(self.charts)) if self.charts else self.blocks

    @property
    def section_blocks(self) -> tuple[PageBlock, ...]:
        return Heading(self.title or self.name), Paragraph(self.caption, is_caption=True), *self.all_blocks


def merge_pages(name: str, pages: Sequence[Page]) -> Page:
    """Return one sheet. The first page's caption becomes the sheet's, and the others become sections."""
    first, *others = pages
    blocks = (*first.all_blocks, *(block for page in others for block in page.section_blocks))
    return Page(name, first.caption, blocks, title=first.title)


@dataclass(frozen=True)
class Report:
    pages: tuple[Page, ...]
