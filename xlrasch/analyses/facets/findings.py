"""Findings on raters: severity, erratic or narrow use of the scale, bias, and decisions that they change."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from xlrasch.analyses.common.finding import Finding, Severity
from xlrasch.analyses.facets.statistics import (
    ElementStatistics,
    compute_decisions,
    compute_facet_statistics,
    compute_fair_averages,
    compute_item_statistics,
    iter_biases,
)
from xlrasch.core.arrays import FloatArray, divide_or_nan
from xlrasch.core.errors import format_count, format_list, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.facets import find_rater_index
from xlrasch.data.responses import select_labels
from xlrasch.estimation.facets.calibration import FacetCalibration
from xlrasch.inference.p_values import compute_two_sided_p_value

_FAMILYWISE_LEVEL = 0.025
_MIN_LOGITS = 0.5
_MIN_INFIT, _SEVERE_INFIT = 1.3, 2.0
_MAX_VARIANCE_RATIO = 0.5
_MIN_BIAS_COUNT = 5


def collect_facet_findings(calibration: FacetCalibration, options: AnalysisOptions) -> list[Finding]:
    index = find_rater_index(calibration.sample.facets)
    raters = compute_facet_statistics(calibration, index)
    findings = [
        *_find_underfit(
            raters, "rater_misfit", "Have some of these ratings repeated, and go through the rubric together."
        )
    ]
    findings += _find_narrow_raters(calibration, index, raters)
    erratic_labels = {finding.where for finding in findings}
    findings += _find_severe_raters(calibration, index, raters)
    findings += _find_link_issues(calibration, index, raters)
    # The residuals of an erratic rater exceed their model errors in every cell.
    findings += (each for each in _find_biases(calibration, options) if each.where not in erratic_labels)
    findings += _find_underfit(
        compute_item_statistics(calibration),
        "item_misfit",
        "See whether its rubric is unclear, or it rates something else.",
    )
    if (decisions := compute_decisions(calibration, options)) and (
        changed_mask := decisions[0] != decisions[1]
    ).any():
        labels = select_labels(calibration.sample.facets[0].labels, changed_mask)
        findings.append(
            Finding(
                "check" if any(each.kind == "rater_severity" for each in findings) else "note",
                "rater_severity",
                None,
                f"For {format_count(len(labels), 'subject')}, pass or fail depends on who rated them: "
                f"{format_list(labels)}.",
                "Go by the column decision of the subjects, which allows for the raters, "
                "or have them rated again.",
            )
        )
    findings.sort(key=lambda finding: get_args(Severity).index(finding.severity))
    return [
        *findings,
        Finding(
            "note",
            "not_checked",
            None,
            "Not checked with facets: dependence, DIF of criteria and the order of thresholds.",
            "Look at the thresholds yourself.",
        ),
    ]


def _find_link_issues(
    calibration: FacetCalibration, facet_index: int, raters: ElementStatistics
) -> Iterator[Finding]:
    sample = calibration.sample
    for label in calibration.drifted_labels:
        text = (
            f"The anchor {truncate_text(label)} has drifted since the bank was made, and was estimated anew."
        )
        yield Finding(
            "check", "drift", label, text, "Nothing more is needed. release=none holds every anchor."
        )
    if (
        sample.item_model.fixed_values is not None
        and np.isnan(sample.anchor_values[facet_index]).all()
        and raters.labels[1:]
    ):
        text = (
            "No rater is anchored, so the link assumes that these raters are as severe on "
            "average as the bank's."
        )
        yield Finding(
            "check", "drift", None, text, "Include raters from the bank before you compare the sittings."
        )
    row_counts = np.bincount(sample.facets[facet_index].indices)
    if labels := select_labels(raters.labels, (row_counts <= 2) & (row_counts < np.median(row_counts) / 4)):
        text = f"{format_list(labels)} rated only one or two subjects, too few to measure a rater's severity."
        yield Finding("check", "small_sample", None, text, "Check the spelling of the name, or add ratings.")


def _select_significant(z: FloatArray) -> list[int]:
    """Return the indices that are significant after Bonferroni's correction, strongest first."""
    p = compute_two_sided_p_value(z) * np.isfinite(z).sum()
    return [index for index in np.argsort(-np.abs(z)).tolist() if p[index] < _FAMILYWISE_LEVEL]


def _find_underfit(elements: ElementStatistics, kind: str, remedy: str) -> Iterator[Finding]:
    for index in _select_significant(elements.fit.infit_z):
        if (infit := elements.fit.infit[index]) >= _MIN_INFIT:
            label = elements.labels[index]
            text = (
                f"The scores of {truncate_text(label)} are erratic: "
                f"they often disagree with the subject's other scores (infit {infit:.2f})."
            )
            yield Finding("problem" if infit >= _SEVERE_INFIT else "check", kind, label, text, remedy)


def _find_narrow_raters(
    calibration: FacetCalibration, facet_index: int, raters: ElementStatistics
) -> Iterator[Finding]:
    """Compare the variance of a rater's scores with what the model expects on the same subjects."""
    facet, mask, moments = (
        calibration.sample.facets[facet_index],
        calibration.included_mask,
        calibration.moments,
    )
    scores = calibration.scores.astype(float)
    counts = facet.sum_by_element(mask.sum(1))
    observed, squares, expected, expected_squares = (
        divide_or_nan(facet.sum_by_element((values * mask).sum(1)), counts)
        for values in (scores, scores**2, moments.mean, moments.mean**2 + moments.variance)
    )
    ratios = divide_or_nan(squares - observed**2, expected_squares - expected**2).clip(1e-3)
    for index in _select_significant(np.log(ratios) * np.sqrt((counts - 1).clip(0) / 2)):
        if ratios[index] <= _MAX_VARIANCE_RATIO:
            label = raters.labels[index]
            text = (
                f"{truncate_text(label)} uses too little of the scale: "
                f"the scores spread {ratios[index] ** 0.5:.0%} as widely as expected."
            )
            yield Finding(
                "check",
                "rater_misfit",
                label,
                text,
                "Show this rater examples of the lowest and highest scores.",
            )


def _find_severe_raters(
    calibration: FacetCalibration, facet_index: int, raters: ElementStatistics
) -> Iterator[Finding]:
    sample, mask = calibration.sample, raters.included_mask
    fair_averages = compute_fair_averages(calibration, facet_index)
    for label in select_labels(raters.labels, ~mask & (raters.counts >= _MIN_BIAS_COUNT)):
        text = f"{truncate_text(label)} gave only the lowest or only the highest score."
        yield Finding("problem", "rater_severity", label, text, "Have these subjects rated again.")
    if (count := int(mask.sum())) < 2:
        return
    directions = sample.projection[:, sample.parameter_slices[facet_index - 1]] @ (np.eye(count) - 1 / count)
    variances = np.vecdot(
        directions, np.linalg.solve(calibration.constrained_information, directions), axis=0
    )
    # Joint estimates are stretched by about n / (n - 1), for n responses per subject.
    shrinkage = 1 - sample.element_masks[0].sum() / calibration.included_mask.sum()
    labels, measures, scores = select_labels(raters.labels, mask), raters.measures[mask], fair_averages[mask]
    z = shrinkage * (measures - measures.mean()) / np.sqrt(np.where(variances > 1e-12, variances, np.nan))
    for index in _select_significant(z):
        # The median, because one severe rater moves the mean and makes the others seem lenient.
        difference, points = (each[index] - np.median(np.delete(each, index)) for each in (measures, scores))
        if difference * np.sign(z[index]) < _MIN_LOGITS:
            continue
        word, direction = ("severe", "less") if points < 0 else ("lenient", "more")
        yield Finding(
            "check",
            "rater_severity",
            labels[index],
            f"{truncate_text(labels[index])} is {word}, and gives about {abs(points):.2f} points "
            f"{direction} per criterion than typical raters.",
            "Report the measures or fair averages, which allow for severity, and not the raw scores.",
        )


def _find_biases(calibration: FacetCalibration, options: AnalysisOptions) -> Iterator[Finding]:
    biases = [bias for bias in iter_biases(calibration, options) if bias.response_count >= _MIN_BIAS_COUNT]
    for index in _select_significant(np.array([bias.size / bias.se for bias in biases])):
        if abs((bias := biases[index]).size) >= _MIN_LOGITS:
            yield Finding(
                "check",
                "rater_bias",
                bias.element,
                f"{truncate_text(bias.element)} scores {truncate_text(bias.other_facet)} "
                f"{truncate_text(bias.other_element)} "
                f"{abs(bias.mean_residual):.2f} points {'higher' if bias.size > 0 else 'lower'} than this "
                "rater's other scores imply.",
                "The measures do not allow for this. Discuss these ratings with the rater.",
            )
