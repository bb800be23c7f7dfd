"""Scoring of answers against an answer key, and the treatment of omitted answers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.cells import is_blank, is_error, to_label
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.item_patterns import ItemMatcher
from xlrasch.core.normalization import normalize_code, parse_number
from xlrasch.core.options.stages import ScoringOptions
from xlrasch.data.categorical_matrix import ERROR_CELL_REMEDY, CategoricalMatrix
from xlrasch.data.choices import ItemChoices
from xlrasch.data.item_groups import InputItems

_ANSWER_SEPARATOR_PATTERN = re.compile(r"\s*(?:[/|,;]|\bor\b)\s*", re.IGNORECASE)


class ScoredAnswer(NamedTuple):
    """A matrix value that is already scored. The options `missing` and `recode` do not apply to it."""

    answer: str | None
    score: int | None


def resolve_answer_key(matrix: CategoricalMatrix, key_entries: Sequence[str]) -> dict[int, str]:
    """Map item indices to answers. `key_entries` are "label:answer" pairs, or answers in item order."""
    if not key_entries:
        return {}
    pairs = [entry.rpartition(":") for entry in key_entries]
    # Answers in item order may be followed by corrections.
    ordered_count = len(matrix.items) if len(key_entries) > len(matrix.items) else 1
    if not pairs[0][1] and pairs[ordered_count:] and _has_item_labels(matrix, pairs[ordered_count:]):
        parts = key_entries[:ordered_count], key_entries[ordered_count:]
        return resolve_answer_key(matrix, parts[0]) | resolve_answer_key(matrix, parts[1])
    has_only_pairs = all(colon for _, colon, _ in pairs)
    if (has_only_pairs and len(key_entries) != len(matrix.items)) or _has_item_labels(matrix, pairs):
        items = InputItems(matrix, "key")
        return {
            item_index: answer
            for pattern, _, answer in pairs
            for item_index in np.flatnonzero(items.match_union(pattern)).tolist()
        }
    entries = "".join(key_entries[0].split()) if len(key_entries) == 1 else key_entries
    if len(entries) != len(matrix.items):
        raise RaschError(
            f"The key has {format_count(len(entries), 'answer')}, but there are "
            f"{format_count(len(matrix.items), 'item')}: {format_list(matrix.items)}.",
            'Specify one per item, as in key="A,C,B/D", or name the items, as in key="Q1:A,Q2:C".',
        )
    return dict(enumerate(entries))


def _has_item_labels(matrix: CategoricalMatrix, pairs: Sequence[tuple[str, str, str]]) -> bool:
    patterns = [pattern for pattern, colon, _ in pairs if colon]
    return bool(patterns and ItemMatcher(matrix.items, "key").match_leniently(patterns))


def apply_answer_key(
    matrix: CategoricalMatrix, key: Sequence[Any], options: ScoringOptions
) -> tuple[CategoricalMatrix, tuple[ItemChoices | None, ...]]:
    """Replace answers by ScoredAnswer values for each item whose cell in `key` is not blank.

    Also return each item's choices, or () if no item has any.
    """
    answers = matrix.answer_matrix or matrix
    scores_blanks_as_wrong = options.unanswered != "missing"
    keyed_mask = np.array([not is_blank(cell) for cell in key])
    if not keyed_mask.any() and not matrix.export_format and options.unanswered != "wrong":
        return matrix, ()
    codes, values = matrix.codes.astype(np.int32), [*matrix.values]
    # A subject without any answer was absent, so that subject's blanks remain missing.
    present_mask = np.any(codes >= 0, axis=1)
    numbers = np.array([*map(parse_number, values), None], float)
    normalized_values = [normalize_code(value) for value in answers.values]
    item_choices = []
    # Shared by all items, because the frequency table has a row per distinct value.
    scored_codes: dict[ScoredAnswer, int] = {}
    for item_index, key_cell in enumerate(key):
        choices = None
        if keyed_mask[item_index] or matrix.answer_matrix:
            if not keyed_mask[item_index] and answers.answer_key is not None:
                key_cell = answers.answer_key[item_index]
            points = numbers[codes[:, item_index]]
            choices = _build_item_choices(answers, item_index, normalized_values, key_cell, points, options)
        item_choices.append(choices)
        if choices is None:
            continue
        blank_mask = choices.option_indices < 0
        if keyed_mask[item_index]:
            missing_code_mask = blank_mask & (answers.codes[:, item_index] >= 0)
            scored_answers = [
                ScoredAnswer("missing code", None),
                *map(ScoredAnswer, choices.options, map(int, choices.correct_mask)),
            ]
            for answer in scored_answers:
                scored_codes.setdefault(answer, len(values) + len(scored_codes))
            option_codes = np.array([scored_codes[answer] for answer in scored_answers])
            codes[:, item_index] = option_codes[choices.option_indices + 1]
            codes[blank_mask & ~missing_code_mask, item_index] = -1
        elif not scores_blanks_as_wrong:
            codes[blank_mask & (numbers[codes[:, item_index]] == 0), item_index] = -1
    values += scored_codes
    if scores_blanks_as_wrong:
        item_mask = keyed_mask | bool(matrix.export_format) | (options.unanswered == "wrong")
        unanswered_mask = (codes < 0) & present_mask[:, None] & item_mask
        codes[unanswered_mask] = len(values)
        values.append(ScoredAnswer(None, 0))
        if count := int(unanswered_mask.sum()):
            note = f"{format_count(count, 'blank')} counted as wrong. unanswered=missing leaves blanks out."
            matrix = replace(matrix, notes=(*matrix.notes, note))
    scored_matrix = replace(matrix, codes=codes, values=values).remove_unused_values()
    return scored_matrix, tuple(item_choices) if any(item_choices) else ()


def _build_item_choices(
    answers: CategoricalMatrix,
    item_index: int,
    normalized_values: list[Any],
    key: Any,
    points: FloatArray,
    options: ScoringOptions,
) -> ItemChoices | None:
    """Return an item's options. If `key` is blank, those that always scored maximum `points` are correct."""
    column: IntArray = answers.codes[:, item_index]
    used_codes, counts = np.unique(column[column >= 0], return_counts=True)
    option_labels: dict[Any, str] = {}
    for code in used_codes[np.argsort(-counts, kind="stable")].tolist():
        if normalized_values[code] not in options.missing:
            if is_error(answers.values[code]):
                error_mask = np.arange(len(normalized_values)) == code
                raise answers.build_cell_error(error_mask, "an error", ERROR_CELL_REMEDY)
            option_labels.setdefault(normalized_values[code], _format_answer(answers.values[code]))
    correct_answers = []
    if not is_blank(key):
        correct_answers = _parse_correct_answers(
            key, option_labels, normalized_values, answers.items[item_index]
        )
    for answer in correct_answers:
        option_labels.setdefault(normalize_code(answer), _format_answer(answer))
    if not option_labels:
        return None
    sorted_answers = sorted(option_labels, key=lambda answer: (isinstance(answer, str), answer))
    index_by_answer = {answer: index for index, answer in enumerate(sorted_answers)}
    index_by_code = np.full(len(normalized_values) + 1, -1)
    index_by_code[used_codes] = [
        index_by_answer.get(normalized_values[code], -1) for code in used_codes.tolist()
    ]
    option_indices = index_by_code[column]
    if correct_answers:
        correct_indices = [index_by_answer[normalize_code(answer)] for answer in correct_answers]
        correct_mask = np.isin(np.arange(len(index_by_answer)), correct_indices)
    else:
        below_max_mask = ~(points >= np.nanmax(points, initial=1e-9))
        below_max_counts = np.bincount(option_indices[below_max_mask] + 1, minlength=len(sorted_answers) + 1)
        correct_mask = below_max_counts[1:] == 0
    return ItemChoices([option_labels[answer] for answer in index_by_answer], option_indices, correct_mask)


def _format_answer(answer: Any) -> str:
    text = " ".join(str(to_label(answer)).split())
    return text.upper() if len(text) == 1 else text


def _parse_correct_answers(
    key: Any, option_labels: dict[Any, str], all_answers: list[Any], item: Any
) -> list[Any]:
    """Split `key` into correct answers. "1/2" is one answer if it occurs in `option_labels`, else two."""
    if normalize_code(key) in option_labels:
        return [key]
    answers = [part for part in _ANSWER_SEPARATOR_PATTERN.split(str(to_label(key)).strip()) if part]
    letters = [letter for letter in "".join(answers) if letter != " "]
    are_options = all(letter.isalpha() and normalize_code(letter) in option_labels for letter in letters)
    if len(answers) == 1 and are_options:
        return letters
    for answer in answers or [key]:
        # An unobserved single character is a plausible key. Longer unobserved text is probably a typo.
        is_plausible = len(str(answer)) == 1 and any(
            type(option) is type(normalize_code(answer)) and len(label) == 1
            for option, label in option_labels.items()
        )
        if option_labels and not is_plausible and normalize_code(answer) not in all_answers:
            raise RaschError(
                f'The key of {truncate_text(item)} is "{truncate_text(answer)}", '
                f"but its answers are {format_list([*option_labels.values()], 4)}.",
                "Write the key as the answers are written in the data.",
                items=[item],
            )
    return answers
