"""Whether a numeric column at the edge of the items is an item or background data.

Each kind of evidence adds to the log odds that it is an item: its heading against the items' headings, its
position, its range and its correlation with the items. studies/layouts.py measures the rate of questions.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import atanh, sqrt
from statistics import median
from typing import Literal

import numpy as np

from xlrasch.core.arrays import FloatArray, divide_or_nan
from xlrasch.readers.layout.heading_patterns import ATTRIBUTE_WORD_PATTERN, CODE_LEGEND_PATTERN
from xlrasch.readers.oriented_range import InputColumn

Verdict = Literal["item", "other", "doubtful"]

_MIN_ITEM_LOG_ODDS = 0.2
_MIN_ITEM_LOG_ODDS_OUTSIDE_PATTERN = 1.7
_MAX_BACKGROUND_LOG_ODDS = -3.2
_MIN_SERIES_LENGTH = 4
_MIN_CORE_COLUMNS = 3
_MAX_CORE_COLUMNS = 100
_MAX_EDGE_COLUMNS = 8
_MIN_SENTENCE_WORDS = 4
_MAX_SHORT_ITEM_MARK = 8
_MAX_ITEM_MARK = 30
_MAX_CLASS_SIZE = 50
_MIN_ROWS_FOR_WEAK_PAIR = 40  # in fewer, two adjacent items are too often uncorrelated by chance
_CORRELATION_LOG_ODDS_RANGE = (-1.5, 2.0)  # a sound test can have an item that does not discriminate
_FREQUENT_END_SHARE = 0.2


def _find_patterned_columns(
    columns: Sequence[InputColumn], blocks: dict[InputColumn, Hashable]
) -> list[InputColumn]:
    """Return the columns whose headings follow the pattern of the majority, or [] if there is none."""
    keys = [blocks.get(column) if blocks else column.heading_stem for column in columns]
    counts = Counter(filter(None, keys))
    min_length = _MIN_SERIES_LENGTH if max(counts.values(), default=0) >= _MIN_SERIES_LENGTH + 2 else 2
    members = [column for column, key in zip(columns, keys) if counts[key] >= min_length]
    if len(members) >= min(max(_MIN_SERIES_LENGTH, len(columns) / 3), len(columns)):
        return members
    headings = [column.normalized_heading for column in columns]
    if len(columns) < _MIN_SERIES_LENGTH + 1:
        return []
    # Statements are long, and the headings of background data short.
    median_length = median(map(_measure_heading, headings))
    if median_length >= 18:
        return [
            column
            for column, heading in zip(columns, headings)
            if _measure_heading(heading) > 0.55 * median_length or len(heading.split()) >= _MIN_SENTENCE_WORDS
        ]
    for words in (
        [heading.split()[:1] for heading in headings],
        [heading.split()[-1:] for heading in headings],
    ):
        word, count = Counter(map(tuple, words)).most_common(1)[0]
        if count >= 0.7 * len(columns):
            return [column for column, each in zip(columns, words) if tuple(each) == word]
    return []


def _measure_heading(heading: str) -> int:
    """Return the length of `heading`, in which an ideograph or syllable counts as three letters."""
    return len(heading) + 2 * len(re.findall(r"[\u2e80-\ud7ff]", heading))


@dataclass(frozen=True, eq=False)
class CoreItems:
    """The columns that are certainly items."""

    columns: Sequence[InputColumn]

    @cached_property
    def _bounds(self) -> list[tuple[float, float]]:
        return [column.profile.bounds for column in self.columns]

    @cached_property
    def _signed_scores(self) -> FloatArray:
        """Centered scores, with the items that run against the first principal component reflected."""
        centered = np.column_stack([column.profile.centered for column in self.columns])
        signs = np.ones(centered.shape[1])
        for _ in range(3):
            signs = np.where(centered.T @ (centered @ signs) - signs * (centered**2).sum(0) < 0, -1, 1)
        return centered * (signs if signs.sum() >= 0 else -signs)

    @cached_property
    def _item_rest_z(self) -> float:
        scores = self._signed_scores
        rest_scores = scores.sum(1, keepdims=True) - scores
        correlations = divide_or_nan(
            (scores * rest_scores).sum(0), np.sqrt((scores**2).sum(0) * (rest_scores**2).sum(0))
        )
        return atanh(min(max(median(np.where(np.isnan(correlations), 0, correlations).tolist()), 0), 0.9))

    def compute_correlation_log_odds(self, column: InputColumn) -> float:
        """Return the log likelihood ratio of Fisher's z with the total: a typical item's against none."""
        centered, totals = column.profile.centered, self._signed_scores.sum(1)
        correlation = float(centered @ totals) / (sqrt((centered @ centered) * (totals @ totals)) or 1)
        is_rating = (
            median(low for low, _ in self._bounds) > 0 or len(set(self._bounds)) == 1 < self._bounds[0][1]
        )
        z = atanh(min(max(abs(correlation) if is_rating else correlation, -0.95), 0.95))
        variance = 1 / max(len(column.profile.values) - 3, 1) + 0.02
        log_ratio = (z**2 - (z - self._item_rest_z) ** 2) / (2 * variance)
        return min(max(log_ratio, _CORRELATION_LOG_ODDS_RANGE[0]), _CORRELATION_LOG_ODDS_RANGE[1])

    def is_extreme_item(self, column: InputColumn) -> bool:
        """Return whether nearly everyone has the lowest or highest score, which moves no measure."""
        ends = min(low for low, _ in self._bounds), max(high for _, high in self._bounds)
        values, (lowest, highest) = column.profile.values, column.profile.bounds
        return ends[0] <= lowest <= highest <= ends[1] and any((values == end).mean() > 0.99 for end in ends)

    def compute_range_log_odds(self, column: InputColumn) -> float:
        if all(other.has_scale_words != column.has_scale_words for other in self.columns):
            return -6 if column.has_scale_words or self._bounds[0] != (1, 2) else -1  # an essay beside ticks
        values, (lowest, highest) = column.profile.values, column.profile.bounds
        core_lowest, core_highest = min(low for low, _ in self._bounds), max(high for _, high in self._bounds)
        if (values % 0.5).any() and not any((other.profile.values % 0.5).any() for other in self.columns):
            return -6
        if sum(bounds == (lowest, highest) for bounds in self._bounds) >= 2:
            return 0.5 if (lowest, highest) == (0, 1) else 1.0  # flags are 0/1 too
        if lowest > core_highest and lowest >= highest / 2:  # ages, years and attendance
            return -6
        # An item tails off toward a code that it lacks. A category code stops at a frequent value.
        starts_abruptly = (
            lowest > median(low for low, _ in self._bounds)
            and (values == lowest).mean() >= _FREQUENT_END_SHARE
        )
        if starts_abruptly and lowest > 0 and len(values) >= 15:
            has_varied_marks = core_lowest == 0 and len({high for _, high in self._bounds}) > 2
            if has_varied_marks and highest > 2 == lowest + 1 and len(values) <= _MAX_CLASS_SIZE:
                return -0.5  # nobody in a class scored 0
            return -4.0 if highest <= lowest + 1 or lowest > 1 else -3.0
        if core_lowest > 0:  # ratings
            if lowest >= core_lowest and highest <= core_highest:
                ends_abruptly = highest < core_highest and (values == highest).mean() >= _FREQUENT_END_SHARE
                return 0.5 if not ends_abruptly else -1.0 if highest == core_highest - 1 else -3.5
            return -1.0 if highest <= core_highest + 2 else -2.0 if highest <= _MAX_ITEM_MARK / 3 else -4
        if highest > max(_MAX_SHORT_ITEM_MARK, 1.5 * core_highest):  # an essay must correlate to count
            return -2.5 if highest > _MAX_ITEM_MARK else -2
        if len(set(self._bounds)) == 1 and core_highest > 2 and highest == 1:  # a flag beside ratings from 0
            return -0.5
        return 0.5 if lowest == 0 or highest <= core_highest else -0.3


def compute_heading_log_odds(column: InputColumn) -> float:
    if CODE_LEGEND_PATTERN.search(str(column.heading)):
        return -3
    words = [] if column.has_scale_words else column.normalized_heading.split()
    match_count = sum(bool(ATTRIBUTE_WORD_PATTERN.fullmatch(word)) for word in words)
    return (
        0 if not match_count or len(words) >= _MIN_SENTENCE_WORDS else -5 if match_count == len(words) else -3
    )


def classify_edge_columns(
    columns: list[InputColumn],
    blocks: dict[InputColumn, Hashable],
    separator_indices: Sequence[int],
    counted_columns: list[InputColumn],
) -> dict[InputColumn, Verdict]:
    """Return a verdict on each of the numeric `columns` that is not certainly an item.

    `separator_indices` are those of the columns that are known to be no items. `counted_columns` are terms
    of a total or have a maximum mark.
    """
    if len(counted_columns) >= max(_MIN_CORE_COLUMNS, len(columns) / 2):
        return _classify_beside_core(columns, counted_columns, separator_indices, is_core_counted=True)
    core_columns = _find_patterned_columns(columns, blocks)
    verdicts: dict[InputColumn, Verdict] = {}
    if not (core_columns and (blocks or all(column.heading_stem for column in core_columns))):
        verdicts = _classify_end_columns(core_columns or columns, separator_indices)
    if core_columns := [column for column in core_columns if verdicts.get(column, "item") == "item"]:
        other_columns = [column for column in columns if column not in verdicts]
        verdicts |= _classify_beside_core(
            other_columns, core_columns, separator_indices, is_core_counted=False
        )
    return verdicts | dict.fromkeys(counted_columns, "item")


def _parse_number(column: InputColumn) -> float:
    """Return the first number in the heading, or NaN."""
    return float(match[0]) if (match := re.search(r"\d+", column.normalized_heading)) else np.nan


def _is_separated(column: InputColumn, other: InputColumn, separator_indices: Sequence[int]) -> bool:
    first_index, last_index = sorted((column.index, other.index))
    return any(first_index < index < last_index for index in separator_indices)


def _classify_beside_core(
    columns: list[InputColumn],
    core_columns: list[InputColumn],
    separator_indices: Sequence[int],
    is_core_counted: bool,
) -> dict[InputColumn, Verdict]:
    verdicts: dict[InputColumn, Verdict] = {}
    core, core_set = CoreItems(core_columns), set(core_columns)
    first, last = core_columns[0], core_columns[-1]
    stem_counts = Counter(column.heading_stem for column in columns if column.heading_stem)
    for column in columns:
        if column in core_set:
            continue
        is_before = column.index < first.index
        is_inside = not is_before and column.index < last.index
        if not (is_before or is_core_counted or compute_heading_log_odds(column)) and core.is_extreme_item(
            column
        ):
            verdicts[column] = "item"
            continue
        log_odds = compute_heading_log_odds(column) + core.compute_range_log_odds(column)
        correlation_log_odds = core.compute_correlation_log_odds(column)
        if not is_inside and _is_separated(column, first if is_before else last, separator_indices):
            log_odds -= 2
        # Two or three numbered columns beside a long series can be essays, or earlier tests.
        continues_numbering = _parse_number(column) == (
            _parse_number(first) - 1 if is_before else _parse_number(last) + 1
        )
        if is_inside or continues_numbering or stem_counts[column.heading_stem] > 1:
            verdicts[column] = _select_verdict(1.5 + log_odds + correlation_log_odds, _MIN_ITEM_LOG_ODDS)
            continue
        log_odds += 1.3 * correlation_log_odds - 1.5
        if is_core_counted:
            # A subtotal can be followed by further items, and a total can have been left as it was.
            is_item_like = not is_before and correlation_log_odds > 1
            log_odds = max(log_odds, -3) if is_item_like and log_odds > -4 else log_odds - 3 - 2 * is_before
        verdicts[column] = _select_verdict(log_odds, _MIN_ITEM_LOG_ODDS_OUTSIDE_PATTERN)
    return verdicts


def _classify_end_columns(
    columns: list[InputColumn], separator_indices: Sequence[int]
) -> dict[InputColumn, Verdict]:
    """Without a numbered series, judge the columns from both ends inward, as long as any is in doubt."""
    verdicts: dict[InputColumn, Verdict] = {}
    for prior, step in ((1.8, 1), (2.3, -1)):
        candidates = columns[::step][: max(len(columns) - _MIN_CORE_COLUMNS, 0)][:_MAX_EDGE_COLUMNS]
        core_columns = columns[::step][min(len(candidates), max(len(columns) // 3, 1)) :][:_MAX_CORE_COLUMNS]
        log_odds_list, weak_flags = [], []
        for column in candidates:
            core = CoreItems([other for other in core_columns if other is not column])
            correlation_log_odds = core.compute_correlation_log_odds(column)
            is_uncorrelated = correlation_log_odds <= _CORRELATION_LOG_ODDS_RANGE[0]
            weak_flags.append(is_uncorrelated and len(column.profile.values) >= _MIN_ROWS_FOR_WEAK_PAIR)
            is_separated = _is_separated(column, columns[len(columns) // 2], separator_indices)
            log_odds = (
                compute_heading_log_odds(column) + core.compute_range_log_odds(column) + correlation_log_odds
            )
            log_odds_list.append(prior - 1.5 * is_separated + log_odds)
        # A column outside one that is background data lies outside the block of items.
        inner_position = max((i for i, log_odds in enumerate(log_odds_list) if log_odds < -1.5), default=-1)
        for position, (column, log_odds) in enumerate(zip(candidates, log_odds_list)):
            if position > inner_position + 1 and verdicts[candidates[position - 1]] == "item":
                break
            is_weak_pair = weak_flags[position] and sum(weak_flags[max(position - 1, 0) : position + 2]) > 1
            log_odds -= 3 * (position < inner_position) + 1.5 * is_weak_pair
            verdicts[column] = _select_verdict(log_odds, _MIN_ITEM_LOG_ODDS)
        columns = [column for column in columns if verdicts.get(column, "item") == "item"]
    return verdicts


def _select_verdict(log_odds: float, min_item_log_odds: float) -> Verdict:
    return (
        "item"
        if log_odds >= min_item_log_odds
        else "other"
        if log_odds <= _MAX_BACKGROUND_LOG_ODDS
        else "doubtful"
    )
