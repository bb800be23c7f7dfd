"""The scoring options that a sheet's own content implies, where the user gave none for it."""

from dataclasses import replace

import numpy as np

from xlrasch.core.cells import is_blank, is_error
from xlrasch.core.errors import format_list
from xlrasch.core.normalization import normalize_code, parse_number
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.answer_words import ABSENCE_WORDS, TICKS, normalize_word, score_words
from xlrasch.data.categorical_matrix import CategoricalMatrix

_MIN_ITEMS_FOR_ABSENCE = 4
_MAX_ABSENT_SHARE = 0.3


def add_implied_scoring(
    matrix: CategoricalMatrix, options: ReadOptions
) -> tuple[CategoricalMatrix, ReadOptions]:
    """Return `matrix` with notes, and `options` with the meaning of words, symbols and half marks."""
    if not matrix.infers_scoring:
        return matrix, options
    specified_codes = {*options.missing, *(code for code, _ in options.recode)}
    words_by_index = {
        index: normalize_word(value)
        for index, value in enumerate(matrix.values)
        if isinstance(value, str)
        and isinstance(code := normalize_code(value), str)
        and code not in specified_codes
    }
    notes = []
    has_key = not all(map(is_blank, matrix.answer_key or ()))
    if absence_indices := _find_absence_values(matrix, words_by_index):
        absence_values = [matrix.values[index] for index in absence_indices]
        is_absence = np.isin(matrix.codes, absence_indices)
        # Under a key, a subject whose other cells are blank must not get them wrong.
        matrix = replace(matrix, codes=np.where(is_absence, -1, matrix.codes)) if has_key else matrix
        options = replace(options, missing=(*options.missing, *map(normalize_code, absence_values)))
        notes.append(f"Read as absent, so as no answer: {format_list(absence_values)}.")
    words = {word for index, word in words_by_index.items() if index not in absence_indices}
    # The user's own scores for some words would not be on one scale with ours for the others.
    is_user_scored = any(isinstance(code, str) and score is not None for code, score in options.recode)
    if words and not (has_key or is_user_scored) and (scores := score_words(words)):
        typed_scores = {
            normalize_code(matrix.values[i]): scores[word]
            for i, word in words_by_index.items()
            if word in scores
        }
        used_scores = sorted((scores[word], word) for word in words if scores.get(word) is not None)
        options = replace(options, recode=(*options.recode, *(scores | typed_scores).items()))
        if used_scores:
            notes.append(f"Scored: {format_list([f'{word} {score}' for score, word in used_scores], 10)}.")
        if (
            words <= TICKS
            and len(words) == len(matrix.values) - len(absence_indices)
            and not options.unanswered
        ):
            options = replace(options, unanswered="wrong")
    if not (options.scores or options.changes_numeric_codes) and _has_half_marks(matrix, options):
        matrix = replace(matrix, has_half_marks=True)
    return replace(matrix, notes=(*matrix.notes, *notes)), options


def _find_absence_values(matrix: CategoricalMatrix, words_by_index: dict[int, str]) -> list[int]:
    """Return the indices of the English words for absence, and of any that only fills empty rows."""
    indices = [index for index, word in words_by_index.items() if word in ABSENCE_WORDS]
    candidate_indices = [
        index
        for index, word in words_by_index.items()
        if word not in ABSENCE_WORDS and not is_error(matrix.values[index])
    ]
    if not candidate_indices or len(matrix.items) < _MIN_ITEMS_FOR_ABSENCE:
        return indices
    row_maxima = matrix.codes.max(1)
    uniform_mask = ((matrix.codes == row_maxima[:, None]) | (matrix.codes < 0)).all(1)
    uniform_codes = set(row_maxima[uniform_mask].tolist()).intersection(candidate_indices)
    for code in sorted(uniform_codes):
        is_rare = (row_maxima[uniform_mask] == code).sum() <= _MAX_ABSENT_SHARE * len(row_maxima)
        has_score = score_words([words_by_index[code], "agree"]).get(words_by_index[code]) is not None
        if is_rare and not has_score and not (matrix.codes[~uniform_mask] == code).any():
            indices.append(code)
    return indices


def _has_half_marks(matrix: CategoricalMatrix, options: ReadOptions) -> bool:
    numbers = (parse_number(value) for value in matrix.values)
    return {number % 1 for number in numbers if number is not None and number not in options.missing} - {
        0
    } == {0.5}
