"""Findings on differential item functioning."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding, format_difficulty_difference
from xlrasch.analyses.common.fixes import format_drop_fix, format_split_fix
from xlrasch.analyses.dif.contrasts import SMALL_GROUP_REMEDY, DifContrast, compute_dif_contrasts
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.estimation.calibration import Calibration


def find_dif_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    if options.groups is None and options.occasion is None:
        return
    comparisons = compute_dif_contrasts(calibration, options.groups, options.occasion)
    has_several_factors = len({comparison.factor for comparison in comparisons}) > 1
    ranked_findings: list[tuple[float, Finding]] = []
    for comparison in comparisons:
        if not comparison.anchor_mask.any():
            yield Finding(
                "note", "not_checked", None, f"Not checked for DIF. {comparison.notes[0]}", SMALL_GROUP_REMEDY
            )
        prefix = truncate_text(comparison.factor) if has_several_factors else "group"
        groups = (
            f'{prefix} "{truncate_text(comparison.focal_label)}"',
            f'"{truncate_text(comparison.reference_label)}"',
        )
        ranked_findings += _iter_comparison_findings(calibration, comparison, *groups)
    # Real DIF in one item appears as smaller DIF in the others, so the strongest is resolved first.
    yield from (finding for _, finding in sorted(ranked_findings, key=lambda pair: pair[0]))


def _iter_comparison_findings(
    calibration: Calibration, comparison: DifContrast, focal: str, reference: str
) -> Iterator[tuple[float, Finding]]:
    """Yield each finding after its p-value."""
    responses, ets_classes = calibration.responses, comparison.ets_classes
    for index in np.flatnonzero(comparison.any_dif_mask).tolist():
        label, short_label = responses.items[index], truncate_text(responses.items[index], 60)
        split_fix = format_split_fix(responses, index, comparison.factor)
        if comparison.flagged_mask[index]:
            difference = format_difficulty_difference(comparison.contrast[index], calibration.scale)
            yield (
                comparison.p[index],
                Finding(
                    "problem" if ets_classes[index] == "C" else "check",
                    "dif",
                    label,
                    f"{short_label} is {difference} for {focal} than for equally able "
                    f"subjects of {reference}.",
                    "Look for wording or content that favours one group. Before you compare the groups, "
                    "split the "
                    "item, so that each has its own difficulty.",
                    split_fix,
                ),
            )
        # Wider thresholds also flatten an item's curve, so only the stronger evidence is reported.
        is_slope_stronger = not comparison.threshold_p[index] < comparison.nonuniform_p[index]
        if comparison.nonuniform_mask[index] and (is_slope_stronger or not comparison.threshold_mask[index]):
            direction = "better" if comparison.slope_differences[index] > 0 else "less well"
            yield (
                comparison.nonuniform_p[index],
                Finding(
                    "check",
                    "nonuniform_dif",
                    label,
                    f"{short_label} separates high from low scorers {direction} in {focal} "
                    f"than in {reference} "
                    f"(slopes differ by {abs(comparison.slope_differences[index]):.2f}).",
                    "See its curves by group. It may mean different things to them, "
                    "which a split does not repair.",
                    format_drop_fix(responses, index),
                ),
            )
        elif comparison.threshold_mask[index]:
            has_shared_scale = calibration.sample.threshold_groups.grouped_mask[index]
            model_fix = "; model=partial_credit" * bool(
                has_shared_scale and not calibration.options.threshold_groups
            )
            yield (
                comparison.threshold_p[index],
                Finding(
                    "check",
                    "threshold_dif",
                    label,
                    f"The categories of {short_label} are used differently in {focal} than in {reference}.",
                    "See whether the groups read them alike. Split the item, "
                    "so that each has its own thresholds.",
                    split_fix + model_fix,
                ),
            )
