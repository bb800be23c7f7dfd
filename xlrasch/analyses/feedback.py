"""A printable page for each subject, which holds no other subject's data."""

from collections.abc import Iterator
from itertools import batched, chain

import numpy as np

from xlrasch.analyses.common.wording import is_questionnaire
from xlrasch.analyses.measures.marks import (
    assign_grades,
    build_mark_table,
    compute_subject_marks,
    compute_subject_percentages,
    count_unanswered_items,
)
from xlrasch.analyses.measures.tables import list_item_texts
from xlrasch.analyses.verdicts import list_item_verdicts
from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError, format_count, truncate_text
from xlrasch.core.normalization import format_label
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Heading, Page, PageBlock, PageBreak, Paragraph, TableBlock
from xlrasch.core.table import Table
from xlrasch.data.item_groups import match_subscales
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import CRITICAL_Z_95
from xlrasch.model.probabilities import compute_moments

_MAX_SUBJECTS = 5_000
_SUBJECTS_PER_SHEET = 1_000  # a sheet takes 1,023 page breaks
_MAX_LISTED_ITEMS = 5
_MIN_REACHABLE_SHARE = 0.1
_EASY_SCORE_SHARE = 0.65  # of the item's range, expected of this subject


def build_feedback_pages(calibration: Calibration, options: AnalysisOptions) -> list[Page]:
    subject_count = len(calibration.responses.subjects)
    if subject_count > _MAX_SUBJECTS:
        raise RaschError(
            f"The feedback pages are omitted: there are over {_MAX_SUBJECTS:,} subjects.",
            "Analyse each class with this report as its anchors.",
        )
    writer = _FeedbackBuilder(calibration, options)
    return [
        Page(
            f"Feedback {number}" if number > 1 else "Feedback",
            "Your result, and how certain it is.",
            tuple(chain.from_iterable(map(writer.iter_blocks, indices)))[:-1],
            title="Feedback",
        )
        for number, indices in enumerate(batched(range(subject_count), _SUBJECTS_PER_SHEET, strict=False), 1)
    ]


class _FeedbackBuilder:
    def __init__(self, calibration: Calibration, options: AnalysisOptions) -> None:
        responses = calibration.responses
        self._calibration = calibration
        self._is_questionnaire = is_questionnaire(responses)
        self._percentages = compute_subject_percentages(calibration)
        self._grades = assign_grades(calibration, options.grades) if options.grades else None
        self._topics = match_subscales(responses, options.subscales)
        self._lowest, self._highest = responses.item_ranges - responses.min_code
        self._mark_table, self._mark_bounds = build_mark_table(responses)
        self._unanswered_counts = count_unanswered_items(calibration)
        verdicts = list_item_verdicts(calibration, options)
        self._trusted_mask = np.array(["check" not in each and "reverse" not in each for each in verdicts])
        self._eta = np.where(np.isnan(calibration.eta), 0, calibration.eta)  # items without responses
        self._item_names = [
            truncate_text(f"{label}: {text}" if text else label, 160)
            for label, text in zip(responses.items, list_item_texts(responses))
        ]

    def iter_blocks(self, index: int) -> Iterator[PageBlock]:
        calibration = self._calibration
        scores = calibration.responses.scores[index]
        ability = calibration.subject_abilities[index]
        yield Heading(format_label(calibration.responses.subjects[index]))
        if np.isnan(ability):
            yield Paragraph("There are no answers to report on.")
            yield PageBreak()
            return
        answered_mask = scores != MISSING
        margin = CRITICAL_Z_95 * calibration.ability_se[calibration.strata.stratum_indices[index]]
        abilities = np.array([ability - margin, ability, ability + margin])
        expected_scores = compute_moments(abilities, self._eta).mean
        marks, lowest, highest = (column[index] for column in compute_subject_marks(calibration))
        percentage = self._percentages[index]
        span = f"on a scale from {lowest:g} to {highest:g}" if lowest else f"out of {highest:g}"
        count = int(self._unanswered_counts[index])
        unanswered = f" That leaves out {format_count(count, 'unanswered question')}." * bool(count)
        grade = f" Grade: {self._grades[index]}." if self._grades else ""
        yield Paragraph(
            f"You scored {marks:g} {span} ({percentage:.0f}%).{grade}{unanswered}", "note", is_labelled=False
        )
        lower, upper = (self._compute_percentage(each, answered_mask) for each in expected_scores[::2])
        low, measure, high = calibration.scale.transform_location(abilities)
        yield Paragraph(
            f"No score is exact. Your level is likely to lie between {min(lower, percentage):.0f}% and "
            f"{max(upper, percentage):.0f}% on questions like these. On the common scale your measure is "
            f"{measure:z.1f}, with a 95% interval from {low:z.1f} to {high:z.1f}."
        )
        if rows := [
            (name, int(mask.sum()), round(self._compute_percentage(scores, mask)))
            for name, topic_mask in self._topics.items()
            if ((mask := topic_mask & answered_mask) & (self._highest > self._lowest)).any()
        ]:
            yield Heading("By topic")
            yield TableBlock(Table.from_rows("", ("topic", "questions", "percent"), rows))
        if not self._is_questionnaire:
            yield from self._iter_advice(scores, expected_scores[1], answered_mask)
        yield PageBreak()

    def _compute_percentage(self, scores: FloatArray, item_mask: BoolArray) -> float:
        """`scores` may be expected ones, which lie between the categories."""
        clipped = scores.clip(0, len(self._mark_table) - 1)
        lower, upper = (
            self._mark_table[each.astype(int), np.arange(len(scores))]
            for each in (np.floor(clipped), np.ceil(clipped))
        )
        lowest, highest = self._mark_bounds[:, item_mask].sum(1)
        return float(
            100
            * ((lower + clipped % 1 * (upper - lower))[item_mask].sum() - lowest)
            / max(highest - lowest, 1e-9)
        )

    def _iter_advice(
        self, scores: FloatArray, expected_scores: FloatArray, answered_mask: BoolArray
    ) -> Iterator[PageBlock]:
        shares = (expected_scores - self._lowest) / np.maximum(self._highest - self._lowest, 1)
        missed_mask = answered_mask & (scores < self._highest) & self._trusted_mask
        missed_mask &= shares >= _MIN_REACHABLE_SHARE
        easy_mask = missed_mask & (shares >= _EASY_SCORE_SHARE) & (scores < expected_scores)
        order = np.argsort(-shares, kind="stable")
        for heading, mask, advice in (
            ("Easy questions that you missed", easy_mask, "These are within your reach. Look at them again."),
            ("What to learn next", missed_mask & ~easy_mask, "These are the nearest to what you can do now."),
        ):
            if item_indices := order[mask[order]][:_MAX_LISTED_ITEMS].tolist():
                yield from (Heading(heading), Paragraph(advice))
                yield from (Paragraph(f"\N{BULLET} {self._item_names[index]}") for index in item_indices)
