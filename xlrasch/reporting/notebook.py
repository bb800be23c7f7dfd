"""The summary of a result as HTML, for a notebook."""

from html import escape

from xlrasch.core.options.settings import Settings
from xlrasch.estimation.calibration import Calibration
from xlrasch.pipeline import Fit, run_analysis
from xlrasch.pipeline.runs import list_findings
from xlrasch.reporting.overview import (
    MAX_GROUP_COUNT,
    build_key_figures,
    build_verdict,
    describe_group,
    describe_instrument,
    group_findings,
)


def format_summary_html(calibration: Fit, settings: Settings) -> str:
    summary, findings = run_analysis("summary", calibration, settings), list_findings(calibration, settings)
    statistics = dict(zip(*summary.columns))
    instrument = "This assessment"
    if isinstance(calibration, Calibration):
        instrument, summary = describe_instrument(calibration), build_key_figures(calibration, statistics)
    verdict = build_verdict(instrument, findings, statistics["subject reliability"])
    rows = "".join(
        "<tr>" + "".join(f"<td style='text-align: left'>{escape(str(cell))}</td>" for cell in row) + "</tr>"
        for row in summary.to_rows(include_headings=False)
    )
    paragraphs = map(describe_group, group_findings(findings)[:MAX_GROUP_COUNT])
    entries = "".join(f"<li><b>{each.severity}:</b> {escape(each.text)}</li>" for each in paragraphs)
    # The classes stop MathJax from typesetting dollar signs in labels.
    return (
        f"<div class='tex2jax_ignore mathjax_ignore'><p><b>{escape(verdict.text)}</b> Fitted with "
        f"{escape(calibration.specification.description)}.</p><table>{rows}</table><ul>{entries}</ul></div>"
    )
