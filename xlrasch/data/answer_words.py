"""The scores that words and symbols imply: ticks, crosses, absence and the usual English scales."""

import re
from collections.abc import Iterable

from xlrasch.core.normalization import normalize_label

TICKS = frozenset(
    "\N{CHECK MARK}\N{HEAVY CHECK MARK}\N{BALLOT BOX WITH CHECK}\N{WHITE HEAVY CHECK MARK}\N{SQUARE ROOT}"
    "\N{WHITE CIRCLE}\N{LARGE CIRCLE}\N{IDEOGRAPHIC NUMBER ZERO}"
)
_CROSSES = frozenset(
    "\N{BALLOT X}\N{HEAVY BALLOT X}\N{MULTIPLICATION X}\N{HEAVY MULTIPLICATION X}\N{CROSS MARK}"
    "\N{MULTIPLICATION SIGN}\N{BALLOT BOX WITH X}"
)
ABSENCE_WORDS = frozenset(("absent", "abs", "abs."))
_NO_OPINION_WORDS = frozenset(
    ("n/a", "na", "not applicable", "does not apply", "don't know", "do not know",
     "i don't know", "prefer not to say", "prefer not to answer")
)  # fmt: skip


def _build_level_mapping(first_level: int, *levels: str) -> dict[str, int]:
    """Each of `levels` lists synonyms, separated by |."""
    return {word: level for level, words in enumerate(levels, first_level) for word in words.split("|")}


def _list_agreement_words(adverbs: str) -> tuple[str, str]:
    """Return the phrases of disagreement and agreement with each of `adverbs`, before or after the verb."""
    disagreement, agreement = (
        "|".join(f"{adverb} {verb}|{verb} {adverb}" for adverb in adverbs.split("|"))
        for verb in ("disagree", "agree")
    )
    return disagreement, agreement


_STRONG, _MODERATE, _SLIGHT = map(
    _list_agreement_words,
    ("strongly|completely|totally", "moderately|mostly", "somewhat|slightly|a little|tend to"),
)
_AGREEMENT_LEVELS = _build_level_mapping(
    -3,
    _STRONG[0],
    f"disagree|{_MODERATE[0]}",
    _SLIGHT[0],
    "neutral|neither|undecided|neither agree nor disagree|neither agree or disagree"
    "|neither disagree nor agree",
    _SLIGHT[1],
    f"agree|{_MODERATE[1]}",
    _STRONG[1],
)
_FREQUENCY_LEVELS = _build_level_mapping(
    0,
    "never|none of the time",
    "almost never|very rarely|hardly ever",
    "rarely|seldom|a little of the time",
    "occasionally",
    "sometimes|some of the time",
    "about half the time",
    "often|frequently|fairly often",
    "very often|very frequently|usually|most of the time",
    "almost always",
    "always|all of the time",
)
_DAY_COUNT_LEVELS = _build_level_mapping(
    0, "not at all", "several days", "more than half the days", "nearly every day"
)
_LABELED_NUMBER_PATTERN = re.compile(r"(\d{1,2})(?: [-\N{EN DASH}] | ?= ?)([^\W\d].*)")  # as in "5 - Always"
_SCALE_WORDS = _AGREEMENT_LEVELS | _FREQUENCY_LEVELS | _DAY_COUNT_LEVELS


def normalize_word(cell: object) -> str:
    return (
        normalize_label(cell)
        .replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        .rstrip("\N{VARIATION SELECTOR-16}")
    )


def get_word_level(cell: object) -> int | None:
    """Return the position of `cell` on its scale, which orders the words but need not be their score."""
    word = normalize_word(cell)
    if (match := _LABELED_NUMBER_PATTERN.fullmatch(word)) and match[2] in _SCALE_WORDS:
        return int(match[1])
    return 1 if word in TICKS else 0 if word in _CROSSES else _SCALE_WORDS.get(word)


def is_nonresponse_word(cell: object) -> bool:
    return (word := normalize_word(cell)) in ABSENCE_WORDS or word in _NO_OPINION_WORDS


def score_words(words: Iterable[str]) -> dict[str, int | None]:
    """Return the score of each of the normalized `words` that has a usual meaning, or None for no answer.

    The result also has the scale's unused ends, which fix its range.
    """
    used_words = set(words)
    scores: dict[str, int | None] = {}
    if used_words & (TICKS | _CROSSES):
        scores |= dict.fromkeys(used_words & {*_CROSSES, "x"}, 0) | dict.fromkeys(used_words & TICKS, 1)
    # An agreement scale is symmetric, and a frequency scale starts at never.
    agreement_levels = {
        sign * _AGREEMENT_LEVELS[word] for word in used_words & _AGREEMENT_LEVELS.keys() for sign in (-1, 1)
    }
    frequency_levels = {_FREQUENCY_LEVELS[word] for word in used_words & _FREQUENCY_LEVELS.keys()}
    for levels_by_word, levels, first_score in (
        (_AGREEMENT_LEVELS, agreement_levels, 1),
        (_FREQUENCY_LEVELS, frequency_levels and frequency_levels | {0}, 1),
        (_DAY_COUNT_LEVELS, {0, 1, 2, 3} if "several days" in used_words else set(), 0),
    ):
        ranks = {level: rank for rank, level in enumerate(sorted(levels), first_score)}
        scores |= {
            word: ranks[level] for word, level in levels_by_word.items() if level in ranks and len(ranks) > 1
        }
    for word in used_words:
        if match := _LABELED_NUMBER_PATTERN.fullmatch(word):
            scores[word] = None if match[2] in _NO_OPINION_WORDS else int(match[1])
    no_answer_words = ABSENCE_WORDS | (_NO_OPINION_WORDS if scores else frozenset())
    return scores | dict.fromkeys(used_words & no_answer_words)
