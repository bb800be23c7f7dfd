"""One analysis on a worker thread. It produces findings and the report's bytes, and modifies no user file."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from xlrasch.analyses.common.finding import Finding
from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.options.settings import Settings
from xlrasch.core.progress import track_progress_stage, watching
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration, describe_nonconvergence
from xlrasch.pipeline import fit_model, load_responses
from xlrasch.pipeline.facets import fit_facet_model
from xlrasch.pipeline.runs import RunSummary, build_run_table, list_findings, summarize_run
from xlrasch.readers.sources import ResponseReader
from xlrasch.reporting import write_report

_PROGRESS_AFTER_READING = 0.15
_PROGRESS_AFTER_FITTING = 0.3
_PROGRESS_AFTER_FINDINGS = 0.5


class FieldError(RaschError):
    """A RaschError that the dialog shows beside the field `field_name`."""

    def __init__(self, field_name: str, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.field_name = field_name


@dataclass(frozen=True)
class Job:
    read_responses: ResponseReader
    settings: Settings
    eliminate_extremes: bool
    applied_findings: Sequence[Finding] = ()  # `settings` include their fixes
    writes_report: bool = True
    earlier_runs: Sequence[RunSummary] = ()
    data_range: str | None = None
    has_links: bool = True


class JobResult(NamedTuple):
    findings: list[Finding]
    runs: list[RunSummary]  # the earlier ones, and this one
    report: bytes | None


def build_numbered_run_table(runs: Sequence[RunSummary]) -> Table:
    return build_run_table(dict(enumerate(runs, 1)))


@contextmanager
def create_temporary_report_path() -> Iterator[Path]:
    # A spreadsheet program may still have the file open at cleanup.
    with tempfile.TemporaryDirectory(prefix="xlrasch-", ignore_cleanup_errors=True) as directory:
        yield Path(directory) / "Rasch report.xlsx"


class RunningJob:
    """A started job. After `cancel`, its daemon thread stops at the next progress update."""

    def __init__(self, job: Job) -> None:
        self.applied_findings = job.applied_findings
        self.progress = (0.0, "Reading the data")
        self.result_future: Future[JobResult] = Future()
        self._cancel_event = Event()
        Thread(target=self._run_job, args=(job,), daemon=True).start()

    def cancel(self) -> None:
        self._cancel_event.set()

    def _update_progress(self, fraction: float, description: str) -> None:
        if self._cancel_event.is_set():
            raise CancelledError
        self.progress = (fraction, description)

    def _run_job(self, job: Job) -> None:
        try:
            self.result_future.set_result(self._compute_result(job))
        except Exception as error:  # re-raised by Future.result() in the calling thread
            self.result_future.set_exception(error)

    def _compute_result(self, job: Job) -> JobResult:
        responses = load_responses(job.read_responses, job.settings)
        subject_count, item_count = responses.scores.shape
        size = f"{format_count(subject_count, 'subject')} and {format_count(item_count, 'item')}"
        self._update_progress(_PROGRESS_AFTER_READING, f"Measuring {size}")
        calibration = (fit_facet_model if job.settings.get_or_default("facets") else fit_model)(
            responses, job.settings
        )
        if isinstance(calibration, Calibration) and not calibration.converged:
            cause = describe_nonconvergence(calibration)
            raise FieldError("iterations", cause, "Increase Iterations or Precision.")
        with watching(self._update_progress):
            with track_progress_stage(
                _PROGRESS_AFTER_FITTING, _PROGRESS_AFTER_FINDINGS - _PROGRESS_AFTER_FITTING
            ):
                findings, run = (
                    list_findings(calibration, job.settings),
                    summarize_run(calibration, job.settings),
                )
            runs = list(job.earlier_runs)
            if runs and runs[-1].settings == run.settings:
                runs.pop()
            runs.append(run)
            if not job.writes_report:
                return JobResult(findings, runs, None)
            with (
                create_temporary_report_path() as path,
                track_progress_stage(_PROGRESS_AFTER_FINDINGS, 1 - _PROGRESS_AFTER_FINDINGS),
            ):
                write_report(
                    calibration,
                    job.settings,
                    path,
                    eliminate=job.eliminate_extremes,
                    run_table=build_numbered_run_table(runs) if runs[1:] else None,
                    data_range=job.data_range,
                    has_links=job.has_links,
                )
                return JobResult(findings, runs, path.read_bytes())
