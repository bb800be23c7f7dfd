"""Conversion of raw scores and item totals to measures, and the score table and its page."""

from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.pages import Page
from xlrasch.core.table import Column, Table
from xlrasch.data.responses import Responses
from xlrasch.data.score_strata import ScoreStrata, stratify_subjects
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.extremes import estimate_adjusted_measures
from xlrasch.estimation.sample import Status
from xlrasch.model.item_model import compute_eta

_MAX_FORM_COUNT = 40
_MAX_SPLIT_FORM_COUNT = 500
_MAX_FORM_LABEL_LENGTH = 120
_MIN_FORM_SUBJECTS = 5
_MIN_FORM_SHARE = 0.01  # of the subjects
_MIN_SHARE_ON_FORMS = 0.3
_MIN_SUBSET_FORM_RATIO = 0.25  # a rarer subset of a form is that form with omitted answers


class ScoreToMeasureConversion(NamedTuple):
    """One element per raw score on a form, in ascending order."""

    label: str  # of the form
    item_mask: BoolArray
    raw_scores: IntArray  # in the user's codes
    measures: FloatArray
    standard_errors: FloatArray
    subject_counts: IntArray  # of those who answered exactly these items


def measure_raw_scores(
    calibration: Calibration, raw_scores: IntArray, item_mask: BoolArray | bool = True
) -> tuple[FloatArray, FloatArray]:
    """Return abilities and standard errors for zero-based `raw_scores` on the items of `item_mask`."""
    if calibration.options.covariates and calibration.has_posterior_measures:
        raise RaschError(
            "An EAP measure depends on the covariates, so a raw score has no single measure.",
            "Give abilities=wle for a score table or a standard.",
        )
    eta = calibration.eta[:, calibration.included_item_mask & item_mask]
    observed_mask = np.broadcast_to(True, (len(raw_scores), eta.shape[1]))
    included_scores = raw_scores - float((calibration.sample.constant_item_scores * item_mask).sum())
    pattern_indices = np.zeros(len(raw_scores), int)
    return estimate_adjusted_measures(
        calibration.ability_estimator, eta, observed_mask, included_scores, raw_scores, pattern_indices
    )


def measure_item_totals(calibration: Calibration, item_totals: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return difficulties and standard errors for zero-based `item_totals` with no missing responses."""
    sample = calibration.sample
    perfect_score_count = calibration.strata.subject_counts[sample.stratum_status == Status.MAXIMUM].sum()
    included_totals = item_totals - float(perfect_score_count * calibration.responses.max_score)
    # The model is symmetric: with the strata as items, an item's measure is its easiness.
    eta = compute_eta(
        -calibration.abilities[sample.included_stratum_mask], calibration.cumulative_thresholds[:, :1]
    )
    weights = np.broadcast_to(sample.frequency_weights, (len(item_totals), len(sample.frequency_weights)))
    pattern_indices = np.zeros(len(item_totals), int)
    easiness, standard_errors = estimate_adjusted_measures(
        calibration.difficulty_estimator, eta, weights, included_totals, item_totals, pattern_indices
    )
    return -easiness, standard_errors


def list_split_forms(responses: Responses) -> list[tuple[str, BoolArray]]:
    """Return the label and the items of each combination of the groups by which items are split."""
    split_groups = responses.origins.split_groups if responses.origins else [None] * len(responses.items)
    labels_by_factor: dict[str, dict[Any, None]] = {}
    for group in filter(None, split_groups):
        labels_by_factor.setdefault(group.factor, {})[group.label] = None
    combinations = product(
        *([(factor, label) for label in labels] for factor, labels in labels_by_factor.items())
    )
    return [
        (
            ", ".join(f"{truncate_text(factor)} {truncate_text(label)}" for factor, label in groups),
            np.array([group is None or group in groups for group in split_groups]),
        )
        for groups in islice(combinations, _MAX_SPLIT_FORM_COUNT)
    ]


def _find_forms(responses: Responses, strata: ScoreStrata) -> list[BoolArray]:
    """Return the item sets that many subjects took, longest first, or else the set of all items."""
    pattern_counts = np.bincount(strata.pattern_indices, strata.subject_counts)
    varying_mask = (responses.category_counts > 0).sum(0) > 1
    subject_count = pattern_counts.sum()
    frequent_indices = np.flatnonzero(
        pattern_counts >= max(_MIN_FORM_SUBJECTS, _MIN_FORM_SHARE * subject_count)
    )
    forms: list[tuple[BoolArray, float]] = []
    for pattern_index in sorted(frequent_indices.tolist(), key=lambda index: -pattern_counts[index]):
        item_mask = strata.observed_mask[(strata.pattern_indices == pattern_index).argmax()]
        count = pattern_counts[pattern_index]
        is_incomplete_form = any(
            (item_mask <= other_mask).all() and count < _MIN_SUBSET_FORM_RATIO * other_count
            for other_mask, other_count in forms
        )
        if (item_mask & varying_mask).sum() > 1 and not is_incomplete_form:
            forms.append((item_mask, count))
    covered_count = sum(count for _, count in forms)
    if not 2 <= len(forms) <= _MAX_FORM_COUNT or covered_count < _MIN_SHARE_ON_FORMS * subject_count:
        return [responses.category_counts.any(0)]
    return sorted((item_mask for item_mask, _ in forms), key=lambda mask: (-mask.sum(), (~mask).tolist()))


@cache_per_calibration
def compute_score_to_measure_conversions(calibration: Calibration) -> list[ScoreToMeasureConversion]:
    """Return a conversion for each form."""
    responses, unsplit = calibration.responses, calibration.responses.unsplit
    forms = _find_forms(unsplit, stratify_subjects(unsplit) if responses.origins else calibration.strata)
    unsplit_indices = responses.origins.unsplit_indices if responses.origins else slice(None)
    conversions = []
    for form_index, form_mask in enumerate(forms):
        form_label = f"{form_index + 1}: {_format_item_runs(unsplit, form_mask)}" if forms[1:] else ""
        for group_label, group_mask in list_split_forms(responses):
            label = truncate_text("; ".join(filter(None, [group_label, form_label])), _MAX_FORM_LABEL_LENGTH)
            item_mask = form_mask[unsplit_indices] & group_mask & responses.category_counts.any(0)
            if (item_mask & calibration.included_item_mask).any():
                conversions.append(_convert_form_scores(calibration, label, item_mask))
    return conversions


def _convert_form_scores(
    calibration: Calibration, label: str, item_mask: BoolArray
) -> ScoreToMeasureConversion:
    responses, sample, strata = calibration.responses, calibration.sample, calibration.strata
    item_bounds = np.tile(sample.constant_item_scores, (2, 1))
    item_bounds[:, sample.included_item_mask] = sample.item_model.category_bounds
    # A shared scale can have categories that an item with a shorter range cannot reach.
    item_bounds = item_bounds.clip(*(responses.item_ranges - responses.min_code))
    min_score, max_score = item_bounds[:, item_mask].sum(1).tolist()
    form_mask = strata.response_counts == item_mask.sum()
    form_mask[form_mask] = (strata.observed_mask[form_mask] == item_mask).all(1)
    observed_scores = strata.raw_scores[form_mask]
    # The measure of an extreme score depends on which other extreme scores occur, so list the observed ones.
    lower_extremes = observed_scores[observed_scores <= min_score].tolist() or [min_score]
    upper_extremes = observed_scores[observed_scores >= max_score].tolist() or [max_score]
    raw_scores = np.array(sorted({*lower_extremes, *range(min_score + 1, max_score), *upper_extremes}))
    measures, standard_errors = measure_raw_scores(calibration, raw_scores, item_mask)
    if responses.origins and responses.testlet_mask.any():
        # A testlet's unobserved top and bottom sums are attainable. They share an extreme score's measure.
        bounds = (responses.item_ranges - responses.min_code)[:, item_mask].sum(1)
        all_scores = np.arange(min(bounds[0], raw_scores[0]), max(bounds[1], raw_scores[-1]) + 1)
        indices = np.searchsorted(raw_scores, all_scores, "left")
        indices -= (all_scores <= min_score) & ~np.isin(all_scores, raw_scores)
        indices = indices.clip(0, len(raw_scores) - 1)
        raw_scores, measures, standard_errors = all_scores, measures[indices], standard_errors[indices]
    frequencies = np.bincount(observed_scores, strata.subject_counts[form_mask], raw_scores[-1] + 1)
    return ScoreToMeasureConversion(
        label=label,
        item_mask=item_mask,
        raw_scores=raw_scores + item_mask.sum() * responses.min_code,
        measures=measures,
        standard_errors=standard_errors,
        subject_counts=frequencies.astype(int)[raw_scores],
    )


def _format_item_runs(responses: Responses, item_mask: BoolArray) -> str:
    """Return text such as "Q1..Q5, Q9"."""
    labels = [truncate_text(label) for label in responses.items]
    run_bounds = np.flatnonzero(np.diff(item_mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = [
        labels[start] + (f"..{labels[stop - 1]}" if stop - start > 1 else "") for start, stop in run_bounds
    ]
    return ", ".join(runs)


def build_score_table(calibration: Calibration) -> Table:
    conversions = compute_score_to_measure_conversions(calibration)
    _, _, *fields = zip(*conversions)
    raw_scores, measures, standard_errors, subject_counts = map(np.concatenate, fields)
    columns: dict[str, Column] = {
        "score": raw_scores,
        "measure": calibration.scale.transform_location(measures),
        "se": calibration.scale.transform_distance(standard_errors),
        "subjects": subject_counts,
        "measure_0_100": 100 * (measures - measures.min()) / np.ptp(measures),
    }
    if len(conversions) > 1:
        columns["form"] = [each.label for each in conversions for _ in each.raw_scores]
    return Table.from_columns("Score table", columns)


def build_score_table_page(calibration: Calibration) -> Page:
    table = build_score_table(calibration)
    items = "exactly the items of a form" if "form" in table.headings else "every item"
    return build_table_page("scoretable", table, f"For subjects who answered {items}; only they are counted.")
