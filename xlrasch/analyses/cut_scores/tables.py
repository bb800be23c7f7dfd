"""The cut score table, the table of decisions per subject, and their report pages."""

from typing import Any

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.analyses.cut_scores.decisions import (
    compute_classification_accuracy,
    compute_cut_score_decisions,
)
from xlrasch.analyses.cut_scores.standard import resolve_standard
from xlrasch.analyses.measures.tables import build_subject_table
from xlrasch.analyses.score_table import compute_score_to_measure_conversions
from xlrasch.core.errors import format_count
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration


def build_cut_score_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    accuracy = compute_classification_accuracy(calibration, options)
    standard = resolve_standard(calibration, options)
    conversions = compute_score_to_measure_conversions(calibration)
    conversion = conversions[0]
    measures = calibration.scale.transform_location(conversion.measures)
    standard_errors = calibration.scale.transform_distance(conversion.standard_errors)
    meets_cut_mask = standard.is_met_by(conversion.measures)
    is_attainable = meets_cut_mask.any()
    cut_index = int(meets_cut_mask.argmax())
    rows: list[tuple[str, Any]] = [
        ("cut", measures[cut_index] if options.cut is None else options.cut),
        ("raw score needed", int(conversion.raw_scores[cut_index]) if is_attainable else None),
        ("measure at that score", measures[cut_index] if is_attainable else None),
        ("se at that score", standard_errors[cut_index] if is_attainable else None),
        ("measure one score lower", measures[cut_index - 1] if cut_index else None),
        ("subjects measured", accuracy.measured_count),
        ("subjects meeting the cut", accuracy.meets_cut_count),
        ("share meeting the cut", accuracy.meets_cut_count / accuracy.measured_count),
        ("expected share truly above", accuracy.true_above_proportion),
        ("expected accuracy", 1 - accuracy.false_positive_proportion - accuracy.false_negative_proportion),
        ("expected false passes", accuracy.false_positive_proportion),
        ("expected false fails", accuracy.false_negative_proportion),
    ]
    for form in conversions if len(conversions) > 1 else ():
        passing_scores = form.raw_scores[standard.is_met_by(form.measures)].tolist()
        rows.append((f"raw score needed on form {form.label}", min(passing_scores, default=None)))
    if standard.note:
        rows.append(("note", standard.note))
    if meets_cut_mask.all() or not is_attainable:
        note = (
            f"{'Every' if is_attainable else 'No'} raw score meets the cut: "
            f"measures run from {measures[0]:.2f} to {measures[-1]:.2f}. Give the cut as a measure."
        )
        rows.append(("note", note))
    if len(conversions) > 1:
        rows.append(
            (
                "note",
                "The first raw score is for the first form. For a subject on no form, go by the measure.",
            )
        )
    elif incomplete_count := accuracy.measured_count - int(conversion.subject_counts.sum()):
        note = (
            "The raw score is for all the items. "
            f"For {format_count(incomplete_count, 'subject')} with blanks, go by the measure."
        )
        rows.append(("note", note))
    return Table.from_rows("Cut score", ("statistic", "value"), rows)


def build_decision_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    meets_cut_mask, probabilities = compute_cut_score_decisions(calibration, options)
    decisions = np.where(np.isnan(probabilities), np.array(None), np.where(meets_cut_mask, "meets", "below"))
    subject_table = build_subject_table(calibration, options)
    headings = ("subject", "score", "count", "measure", "se")
    columns = {heading: subject_table.get_column(heading) for heading in headings}
    stratum_indices = calibration.strata.stratum_indices
    columns["decision"] = decisions[stratum_indices]
    columns["chance_above"] = probabilities[stratum_indices]
    return Table.from_columns("Decisions", columns)


def build_cut_score_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.cut is None and options.pass_mark is None:
        return None
    caption = "Accuracy and false decisions are proportions of all the subjects measured."
    return build_table_page("cut", build_cut_score_table(calibration, options), caption)


def build_decision_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.cut is None and options.pass_mark is None:
        return None
    caption = "The decision follows the measure. A probability near 0.5 is uncertain."
    return build_table_page("decisions", build_decision_table(calibration, options), caption)
