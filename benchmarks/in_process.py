"""The interfaces that run in this process: `xlrasch.call`, the Python API, report sheets and the dialog."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import xlrasch
from benchmarks.data import GROUP_COLUMN, Dataset
from benchmarks.jobs import build_function_arguments, build_report_options, build_table_options
from benchmarks.timing import Jobs, time_call
from xlrasch.analyses.registry import build_page
from xlrasch.core.options.settings import Settings
from xlrasch.core.pages import Report
from xlrasch.hosts.dialog.job import Job, RunningJob
from xlrasch.pipeline.calibration_cache import CALIBRATION_CACHE
from xlrasch.pipeline.options import resolve_options
from xlrasch.readers.sources import create_response_reader
from xlrasch.reporting.topics import SUMMARY_PAGE_NAMES, TOPICS
from xlrasch.reporting.workbook import render_workbook


def time_uncached_call(function_name: str, arguments: list[Any]) -> float:
    CALIBRATION_CACHE.clear()
    return time_call(lambda: xlrasch.call(function_name, *arguments))


def build_call_jobs(dataset: Dataset, directory: Path) -> Jobs:
    formulas = build_function_arguments(dataset)
    return {name: partial(time_uncached_call, name, arguments) for name, arguments in formulas.items()}


def build_python_jobs(dataset: Dataset, directory: Path) -> Jobs:
    """Return a job per table and per report. Each includes the fit from a DataFrame."""

    def time_table(name: str, options: dict[str, Any]) -> float:
        return time_call(lambda: xlrasch.fit(dataset.frame, **options).table(name))

    def time_report(options: dict[str, Any]) -> float:
        path = directory / "report.xlsx"
        return time_call(lambda: xlrasch.report(xlrasch.fit(dataset.frame, **options), path, overwrite=True))

    bank = xlrasch.bank(xlrasch.fit(dataset.frame))
    table_options = build_table_options(dataset.group_labels, bank)
    report_options = build_report_options(dataset.group_labels, bank)
    table_jobs = {name: partial(time_table, name, options) for name, options in table_options.items()}
    return table_jobs | {name: partial(time_report, options) for name, options in report_options.items()}


def build_sheet_jobs(dataset: Dataset, directory: Path) -> Jobs:
    """Return a job per report page. The pages are timed once, here, and each job returns that duration."""
    return {name: partial(float, duration) for name, duration in _iter_sheet_timings(dataset)}


def _iter_sheet_timings(dataset: Dataset) -> Iterator[tuple[str, float]]:
    """Yield (name, seconds) per page of the largest report. A shared result counts toward its first use."""
    bank = xlrasch.bank(xlrasch.fit(dataset.frame))
    options = {
        "groups": dataset.group_labels,
        "anchors": bank,
        "cut": 0.25,
        "sections": "diagnostics,interaction,mixture",
    }
    result = xlrasch.fit(dataset.frame, **options)
    calibration = result.calibration
    analysis_options = resolve_options(result.settings).analysis
    topic_page_names = (name for topic in TOPICS for name in topic.page_names)
    for page_name in ("wright_map", *SUMMARY_PAGE_NAMES, *topic_page_names):
        start = time.perf_counter()
        try:
            page = build_page(page_name, calibration, analysis_options)
        except xlrasch.RaschError:
            continue
        if page is not None:
            render_workbook(Report((page,)))
            yield page.name, time.perf_counter() - start


def build_dialog_jobs(dataset: Dataset, directory: Path) -> Jobs:
    """Return a job per report, timed from OK to the workbook. The host's copying of sheets is excluded."""
    csv_path = directory / "scores.csv"
    dataset.write_csv(csv_path)

    def run_report(settings: Settings) -> None:
        RunningJob(Job(create_response_reader(csv_path), settings, False)).result_future.result()

    def time_report(options: dict[str, Any]) -> float:
        return time_call(partial(run_report, Settings().with_options(options)))

    report_options = build_report_options(GROUP_COLUMN, xlrasch.bank(xlrasch.fit(dataset.frame)))
    return {name: partial(time_report, options) for name, options in report_options.items()}
