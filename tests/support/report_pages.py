"""Access to the charts of a planned report sheet."""

from xlrasch.core.pages import ChartGrid, Heading


def list_charts(page, section_title=None):
    """Return the charts of `page`, or only those under the heading `section_title`."""
    charts, current_title = [], page.title or page.name
    for block in page.all_blocks:
        if isinstance(block, Heading):
            current_title = block.text
        elif isinstance(block, ChartGrid) and section_title in (None, current_title):
            charts += block.charts
    return charts
