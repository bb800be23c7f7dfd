"""Each item's verdict, which every sheet takes from the findings so that no two disagree."""

from typing import Any

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.findings import collect_findings
from xlrasch.analyses.registry import list_finding_sources
from xlrasch.core.arrays import BoolArray
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.estimation.calibration import Calibration

_VERDICT_BY_KIND = {
    "miskey": "check key",
    "unreversed": "reverse",
    "missing_code": "check codes",
    "item_misfit": "misfits",
    "dependence": "dependent",
    "dif": "DIF",
    "nonuniform_dif": "DIF",
    "threshold_dif": "DIF",
    "drift": "drifted",
    "disordered_thresholds": "disordered",
}
_NO_FAULT, _NOT_JUDGED = "ok", "not judged"


def list_findings(calibration: Calibration, options: AnalysisOptions) -> list[Finding]:
    return collect_findings(calibration, options, list_finding_sources())


def list_item_verdicts(calibration: Calibration, options: AnalysisOptions) -> list[str]:
    findings = list_findings(calibration, options)
    words_by_label: dict[Any, dict[str, None]] = {}
    for finding in findings:
        if finding.severity != "note" and (word := _VERDICT_BY_KIND.get(finding.kind)):
            for label in (finding.where, *finding.other_items):
                words_by_label.setdefault(label, {})[word] = None
    is_unchecked = any(
        each.kind == "missing_key" or (each.kind == "not_checked" and "item fit" in each.finding)
        for each in findings
    )
    return [
        ", ".join(words_by_label.get(label, ()))
        or (_NO_FAULT if is_included and not is_unchecked else _NOT_JUDGED)
        for label, is_included in zip(calibration.responses.items, calibration.included_item_mask)
    ]


def find_flagged_items(calibration: Calibration, options: AnalysisOptions) -> BoolArray:
    return ~np.isin(list_item_verdicts(calibration, options), (_NO_FAULT, _NOT_JUDGED))


def select_items_to_chart(calibration: Calibration, options: AnalysisOptions) -> BoolArray:
    """Return the flagged items, or every item under sections=diagnostics."""
    return find_flagged_items(calibration, options) | options.has_section("diagnostics")
