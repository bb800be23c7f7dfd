"""What the first page and a notebook show: the verdict, the key figures and the grouped findings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.wording import get_subject_noun, is_questionnaire
from xlrasch.analyses.measures.marks import compute_subject_percentages
from xlrasch.core.errors import format_count, format_list
from xlrasch.core.options.settings import merge_repeated_options, split_options
from xlrasch.core.pages import Paragraph
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration

MAX_GROUP_COUNT = 5
_INDIVIDUAL_RELIABILITY, _GROUP_RELIABILITY = 0.8, 0.7
_JOINTLY_FIXED_KINDS = ("miskey", "unreversed")  # other fixes change each other's findings


def describe_instrument(calibration: Calibration) -> str:
    return "This questionnaire" if is_questionnaire(calibration.responses) else "This test"


def build_verdict(subject: str, findings: Sequence[Finding], reliability: float) -> Paragraph:
    severities = [finding.severity for finding in findings]
    if count := severities.count("problem"):
        text = (
            f"{subject} is not sound as it stands: {format_count(count, 'problem')} can distort the results. "
            "Start with the first finding below, then analyse again."
        )
        return Paragraph(text, "problem", is_labelled=False, is_bold=True)
    if count := severities.count("check"):
        text = f"{subject} is usable, with {format_count(count, 'point')} to check."
    elif any(finding.kind in ("small_sample", "not_checked") for finding in findings):
        text = f"{subject} shows no fault, but the evidence is limited."
    else:
        text = f"{subject} is sound: no fault was found."
    if reliability >= _INDIVIDUAL_RELIABILITY:
        text += " It is precise enough for decisions about individuals."
    elif reliability >= _GROUP_RELIABILITY:
        text += " It is precise enough to compare groups, but only a rough guide to individuals."
    else:
        text += " It is too imprecise for important decisions about individuals; more items would help."
    return Paragraph(text, "check" if count else "sound", is_labelled=False, is_bold=True)


def build_key_figures(calibration: Calibration, statistics: dict[Any, Any]) -> Table:
    noun = get_subject_noun(calibration.responses)
    rows = [
        (
            f"{noun.capitalize()}s, items",
            f"{statistics['subjects']:,}, {statistics['items']:,}",
            "Rows and columns analysed",
        ),
        (
            "Average score",
            f"{np.nanmean(compute_subject_percentages(calibration)):.0f}%",
            "Of the possible range, on the items answered",
        ),
        (
            "Reliability",
            f"{statistics['subject reliability']:.2f}",
            "0.8 or more is usual for decisions about individuals",
        ),
        (
            "Floor, ceiling",
            f"{statistics['floor (%)']:.0f}%, {statistics['ceiling (%)']:.0f}%",
            f"{noun.capitalize()}s with the lowest and the highest possible score",
        ),
    ]
    return Table.from_rows("", ("key_figure", "value", "meaning"), rows)


def group_findings(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group findings of one kind, with the notes apart and last."""
    groups: dict[tuple[bool, str, bool], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity == "note"):
        groups.setdefault((finding.severity == "note", finding.kind, finding.where is None), []).append(
            finding
        )
    return list(groups.values())


def describe_group(findings: Sequence[Finding], sheet_name: str = "") -> Paragraph:
    """State the first finding and its advice, and name the others."""
    first, *others = findings
    text, fix = first.finding, first.fix
    if labels := list(
        dict.fromkeys(
            label
            for each in others
            for label in (each.where, *each.other_items[:1])
            if label not in (None, first.where)
        )
    ):
        text += f" There are findings of this kind on {format_list(labels, 6)} too."
    if first.kind in _JOINTLY_FIXED_KINDS and all(each.fix for each in findings) and len(findings) <= 12:
        options = merge_repeated_options(split_options("; ".join(each.fix for each in findings)))
        fix = "; ".join(f"{name}={value}" for name, value in options.items())
    text += f" {first.next_step}" + f" Option: {fix}" * (0 < len(fix) <= 200)
    severity = "problem" if any(each.severity == "problem" for each in findings) else first.severity
    return Paragraph(text, severity, linked_sheet_name=sheet_name)
