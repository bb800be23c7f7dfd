"""Selection and construction of the sheets of a report."""

from collections.abc import Sequence
from dataclasses import replace

from xlrasch.analyses.common.wording import is_questionnaire
from xlrasch.analyses.feedback import build_feedback_pages
from xlrasch.analyses.matrices import build_estimation_sample_page
from xlrasch.analyses.registry import build_page
from xlrasch.analyses.verdicts import list_findings
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import AnalysisOptions, MixtureOptions
from xlrasch.core.pages import Page, Report, merge_pages
from xlrasch.core.progress import track_progress_stage
from xlrasch.estimation.calibration import Calibration
from xlrasch.reporting.summary import build_summary_page
from xlrasch.reporting.topics import DIAGNOSTIC_PAGE_NAMES, SUMMARY_PAGE_NAMES, TOPICS, Topic


def plan_report(
    calibration: Calibration, options: AnalysisOptions, eliminate: bool, final_pages: Sequence[Page] = ()
) -> Report:
    """Build the sheets. If a builder raises RaschError, its page is omitted and the summary says why."""
    omissions: dict[str, None] = {}
    with track_progress_stage(0, 0.5, "Checking the test"):
        topics = select_topics(calibration, options)

    def build_pages(names: Sequence[str]) -> list[Page]:
        pages = []
        for name in names:
            if name in DIAGNOSTIC_PAGE_NAMES and not options.has_section("diagnostics"):
                continue
            try:
                pages.append(build_page(name, calibration, options))
            except RaschError as error:
                if name == "cut":  # the standard was requested, so its omission must not go unnoticed
                    raise
                omissions[str(error)] = None
        return [page for page in pages if page is not None]

    sheets = []
    for index, topic in enumerate(topics):
        with track_progress_stage(0.5 + index / len(topics) / 2, 0.5 / len(topics), "Computing the tables"):
            if pages := build_pages(topic.page_names):
                sheets.append(merge_pages(topic.sheet_name, pages))
    try:
        sheets += [build_estimation_sample_page(calibration)] if eliminate else []
        sheets += build_feedback_pages(calibration, options) if options.has_section("feedback") else []
    except RaschError as error:
        omissions[str(error)] = None
    sheets += final_pages
    summary_pages = build_pages(SUMMARY_PAGE_NAMES)
    summary = build_summary_page(calibration, options, sheets, summary_pages, [*omissions])
    return Report((replace(summary, title="Rasch analysis"), *sheets))


def select_topics(calibration: Calibration, options: AnalysisOptions) -> list[Topic]:
    responses = calibration.responses
    kinds = {finding.kind for finding in list_findings(calibration, options) if finding.severity != "note"}
    # A mixture option that would otherwise have no effect requests the mixture section.
    has_mixture_options = options.mixture != MixtureOptions(covariates=calibration.options.covariates)
    has_diagnostics = options.has_section("diagnostics")
    applies_by_scope = {
        "always": True,
        "keyed": has_diagnostics or any(responses.choices),
        "ratings": has_diagnostics or is_questionnaire(responses),
        "diagnostics": has_diagnostics,
        "interaction": options.has_section("interaction"),
        "mixture": has_mixture_options or options.has_section("mixture"),
    }
    return [
        topic for topic in TOPICS if applies_by_scope[topic.scope] or kinds.intersection(topic.finding_kinds)
    ]
