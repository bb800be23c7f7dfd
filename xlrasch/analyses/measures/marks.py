"""The columns that a teacher reports: percent, rank and grade."""

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, compute_masked_sums, divide_or_nan
from xlrasch.core.errors import RaschError
from xlrasch.core.options.parsers import parse_pass_mark
from xlrasch.data.responses import MISSING, Responses, compute_item_totals
from xlrasch.estimation.calibration import Calibration, cache_per_calibration

_RANK_DECIMALS = 6  # equal raw scores on equal items have equal measures to this precision


def build_mark_table(responses: Responses) -> tuple[FloatArray, FloatArray]:
    """Return the mark of each (category, item), and each item's lowest and highest mark."""
    steps = np.ones(len(responses.items)) if responses.mark_steps is None else responses.mark_steps
    table = np.outer(np.arange(responses.max_score + 1) + responses.min_code, steps)
    bounds = responses.item_ranges * steps
    for index, label in enumerate(responses.items):
        if marks := responses.marks_by_item.get(label):
            table[:, index] = [
                marks.get(score + responses.min_code, mark) for score, mark in enumerate(table[:, index])
            ]
            lowest, highest = responses.item_ranges[:, index].tolist()
            bounds[:, index] = (
                marks.get(lowest, bounds[0, index]),
                np.nanmax([marks.get(highest, bounds[1, index]), *marks.values()]),
            )
    return table, bounds


@cache_per_calibration
def compute_subject_marks(calibration: Calibration) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each subject's marks, and the lowest and highest possible on the items answered."""
    responses, strata = calibration.responses, calibration.strata
    if responses.is_ranked:
        responses = responses.origins.source if responses.origins else responses
        table, bounds = build_mark_table(responses)
        observed_mask = responses.scores != MISSING
        marks = np.vecdot(np.take_along_axis(table, responses.scores.astype(int), 0), observed_mask)
        return marks, observed_mask @ bounds[0], observed_mask @ bounds[1]
    lowest, highest = compute_masked_sums(strata.observed_mask, responses.item_ranges.T * 1.0)[
        strata.stratum_indices
    ].T
    marks = strata.raw_scores + strata.response_counts * float(responses.min_code)
    return marks[strata.stratum_indices], lowest, highest


def count_unanswered_items(calibration: Calibration) -> IntArray:
    """Return zeros if most subjects have blanks, because those are then part of the design."""
    counts = calibration.strata.response_counts[calibration.strata.stratum_indices]
    full_count = calibration.responses.unsplit.category_counts.any(0).sum()
    unanswered_counts: IntArray = (full_count - counts) * (2 * (counts == full_count).sum() > len(counts))
    return unanswered_counts


def compute_subject_percentages(calibration: Calibration) -> FloatArray:
    marks, lowest, highest = compute_subject_marks(calibration)
    return 100 * divide_or_nan(marks - lowest, highest - lowest)


def compute_item_percentages(responses: Responses) -> FloatArray:
    counts = responses.category_counts
    lowest, highest = responses.item_ranges - responses.min_code
    return 100 * divide_or_nan(
        compute_item_totals(counts) - lowest * counts.sum(0), (highest - lowest) * counts.sum(0)
    )


def compute_ranks(calibration: Calibration) -> FloatArray:
    """Rank by marks if all subjects answered the same items, else by measure. Ties share the best rank."""
    results, strata = calibration.subject_abilities, calibration.strata
    if calibration.responses.is_ranked and not np.ptp(strata.pattern_indices[strata.response_counts > 0]):
        results = compute_subject_percentages(calibration)
    values, indices, counts = np.unique(
        -results.round(_RANK_DECIMALS), return_inverse=True, return_counts=True
    )
    return np.where(np.isnan(values), np.nan, counts.cumsum() - counts + 1)[indices]


def assign_grades(calibration: Calibration, entries: tuple[str, ...]) -> list[str | None]:
    """Return the grade with the highest boundary that each subject reaches."""
    names, _, texts = zip(*(entry.rpartition(":") for entry in entries))
    boundaries = [parse_pass_mark("grades", text) for text in texts]
    marks, lowest, highest = compute_subject_marks(calibration)
    percentages = compute_subject_percentages(calibration)
    values = np.array([float(str(boundary).removesuffix("%")) for boundary in boundaries])
    is_percentage = any(isinstance(boundary, str) for boundary in boundaries)
    if not is_percentage and values.max() > highest.max():
        raise RaschError(
            f"grades has a boundary of {values.max():g}, "
            f"but the highest possible score is {highest.max():g}.",
            "Give raw scores, or percentages such as A:80%.",
        )
    order = np.argsort(values)
    labels = [f"below {names[order[0]].strip()}", *(names[index].strip() for index in order)]
    # A grade stands only if it is the same whether blanks are ignored or count as the lowest mark.
    unanswered_mask = count_unanswered_items(calibration) > 0
    full_range = (highest - lowest).max()
    shares = np.array(
        [percentages, np.where(unanswered_mask, 100 * (marks - lowest) / full_range, percentages)]
    )
    results = (
        shares
        if is_percentage
        else np.where(unanswered_mask, lowest.max() + shares / 100 * full_range, marks)
    )
    indices, strict_indices = np.searchsorted(values[order], results + 1e-9, "right").tolist()
    return [
        (labels[index] if index == strict_index else "incomplete") if has_answers else None
        for index, strict_index, has_answers in zip(indices, strict_indices, np.isfinite(percentages))
    ]
