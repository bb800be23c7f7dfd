"""Report generation: plan the pages, render them as a workbook, and save it."""

from os import PathLike
from pathlib import Path

from xlrasch.analyses.reading import build_reading_page
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.core.pages import merge_pages
from xlrasch.core.progress import report_progress, track_progress_stage
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration
from xlrasch.pipeline import Fit
from xlrasch.pipeline.options import resolve_options
from xlrasch.reporting.contents import plan_report
from xlrasch.reporting.facets import plan_facet_report
from xlrasch.reporting.options_page import build_options_page, build_run_page
from xlrasch.reporting.saving import check_output_path, save_report
from xlrasch.reporting.workbook import render_workbook

_PLANNING_PROGRESS_FRACTION = 0.3


def write_report(
    calibration: Fit,
    settings: Settings,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    eliminate: bool = False,
    run_table: Table | None = None,
    data_range: str | None = None,
    has_links: bool = True,
) -> None:
    """Write a calibration's report as an .xlsx workbook. On any failure, `path` is unchanged.

    `eliminate` adds the data without zero and perfect scores. `data_range` is the data's address.
    `has_links` must be False if the sheets will be renamed.
    """
    output_path, input_paths = Path(path), calibration.responses.input_paths
    check_output_path(output_path, input_paths, overwrite=overwrite)
    with track_progress_stage(0, _PLANNING_PROGRESS_FRACTION):
        final_pages = [build_run_page(run_table)] if run_table else []
        options_page = build_options_page(calibration.responses, settings, data_range)
        final_pages.append(
            merge_pages(options_page.name, [options_page, build_reading_page(calibration.responses)])
        )
        options = resolve_options(settings).analysis
        if isinstance(calibration, Calibration):
            report = plan_report(calibration, options, eliminate, final_pages)
        elif eliminate:
            raise RaschError("The table without extreme scores is not valid with facets.", "Omit eliminate.")
        else:
            report = plan_facet_report(calibration, options, final_pages)
    with track_progress_stage(_PLANNING_PROGRESS_FRACTION, 1 - _PLANNING_PROGRESS_FRACTION):
        content = render_workbook(report, has_links)
    report_progress(1, "Saving")
    save_report(content, output_path, input_paths, overwrite=overwrite)
