"""The score of each code on each item: CODES=, KEYn=, NEWSCORE=, IVALUEx= and MISSCORE=."""

import math
import re
from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import check_limit
from xlrasch.core.normalization import normalize_code, normalize_label
from xlrasch.readers.winsteps.control_file import ControlFile
from xlrasch.readers.winsteps.item_lists import ItemResolver, read_code_list
from xlrasch.readers.winsteps.variables import get_integer

_MAX_CODE_COUNT = 255  # as in Winsteps, where MISSCORE=255 also means missing


@dataclass(frozen=True, eq=False)
class ScoringRules:
    codes: list[str]
    scores: FloatArray  # (codes, items); NaN means missing
    invalid_code_score: float  # of anything that is not in `codes`
    keyed_mask: BoolArray  # (items,)
    recoding_variable: str = ""  # the variable that changes the scores, if any

    def build_answer_key(self) -> list[str | None] | None:
        """Return the equivalent KEY row, which allows a distractor analysis, or None if there is none."""
        keyed_scores = self.scores[:, self.keyed_mask]
        answers = [code for code in self.codes if code]
        if (
            not self.keyed_mask.any()
            or not np.isin(keyed_scores, (0, 1)).all()
            or not keyed_scores.any(0).all()
            or self.invalid_code_score > 0
            or not all(code.isalnum() and len(code) == 1 for code in answers)
            or len(set(map(normalize_code, answers))) < len(answers)
            # A KEY row scores blanks and invalid codes alike.
            or (
                "" in self.codes and (self.invalid_code_score != 0 or self.scores[self.codes.index("")].any())
            )
        ):
            return None
        return [
            "/".join(code for code, score in zip(self.codes, scores) if score) if is_keyed else None
            for scores, is_keyed in zip(self.scores.T, self.keyed_mask)
        ]


def read_scoring_rules(control: ControlFile, resolver: ItemResolver, width: int) -> ScoringRules:
    """`width` is the number of characters in a response."""
    variables, item_count = control.variables, len(resolver.items)
    codes = _split_codes(variables["CODES"], width) if "CODES" in variables else ["0", "1"]
    check_limit("CODES= has", len(codes), _MAX_CODE_COUNT, "codes", "List only the codes in use.")
    scores = np.tile(np.array([_parse_score(code) for code in codes])[:, None], item_count)
    key_names = [name for name in variables if re.fullmatch(r"KEY\d+", name)]
    value_names = [name for name in variables if name.startswith("IVALUE")]
    # Winsteps ignores NEWSCORE= if there is a key.
    recoding_names = key_names or [name for name in variables if name == "NEWSCORE"]
    if recoding_names and value_names:
        raise RaschError(
            f"{recoding_names[0]}= together with {value_names[0]}= is not supported.",
            "Score all items with IREFER= and IVALUEx=.",
        )
    keyed_mask = np.zeros(item_count, bool)
    if key_names:
        keyed_mask = _read_rescored_mask(control, resolver, width)
        scores[:, keyed_mask] = _apply_keys(control, key_names, codes, keyed_mask, width)[:, keyed_mask]
    elif recoding_names:
        scores[:, _read_rescored_mask(control, resolver, width)] = _read_scores(
            control, "NEWSCORE", codes, width
        )
    elif value_names:
        reference_name = "IREFER" if "IREFER" in variables or "ISGROUPS" not in variables else "ISGROUPS"
        references = np.array(_read_item_codes(control, reference_name, resolver, width))
        for name in value_names:
            scores[:, references == name.removeprefix("IVALUE")] = _read_scores(control, name, codes, width)
    missing_score = get_integer(control, "MISSCORE", -_MAX_CODE_COUNT, _MAX_CODE_COUNT, -1)
    first_indices = [codes.index(code) for code in dict.fromkeys(codes)]
    return ScoringRules(
        [codes[index] for index in first_indices],
        scores[first_indices],
        missing_score if 0 <= missing_score < _MAX_CODE_COUNT else math.nan,
        keyed_mask,
        next(iter(recoding_names + value_names), ""),
    )


def _split_codes(value: str, width: int) -> list[str]:
    """Winsteps aligns codes before comparing them, so " 1" equals "1 "."""
    return [value[start : start + width].strip() for start in range(0, len(value), width)]


def _parse_score(code: str) -> float:
    return float(code) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", code) else math.nan


def _read_scores(control: ControlFile, name: str, codes: list[str], width: int) -> FloatArray:
    values = _split_codes(control.variables[name], width)
    if len(values) < len(codes) or any(values[len(codes) :]):
        raise RaschError(
            f"{name}= has {len(values)} values, but CODES= has {len(codes)}.",
            f"Give one value for each code, each {width} wide as XWIDE= says.",
        )
    return np.array([_parse_score(value) for value in values[: len(codes)]])[:, None]


def _read_item_codes(control: ControlFile, name: str, resolver: ItemResolver, width: int) -> list[str]:
    """Return one character per item, or "" for an item that has none."""
    value, item_count = control.variables.get(name, "").upper(), len(resolver.items)
    if value == "*":
        codes = read_code_list(name, control.lists[name], resolver)
        return [codes.get(normalize_label(label), "") for label in resolver.items]
    if name == "ISGROUPS" and len(value.strip()) == 1:
        return [value.strip()] * item_count
    for candidate in (list("".join(value.split())), _split_codes(value, width)):
        if len(candidate) == item_count:
            return candidate
    raise RaschError(
        f"{name}= has {len(''.join(value.split()))} codes, but NI={item_count}.",
        f"Give {name}= one code for each item.",
    )


def _read_rescored_mask(control: ControlFile, resolver: ItemResolver, width: int) -> BoolArray:
    if control.variables.get("RESCORE", "2").strip() == "2":
        return np.ones(len(resolver.items), bool)
    codes = _read_item_codes(control, "RESCORE", resolver, width)
    if not set(codes) <= {"0", "1", ""}:
        raise RaschError(
            f"RESCORE={truncate_text(control.variables['RESCORE'])} is invalid.",
            "Give 1 for each item to rescore and 0 for the others.",
        )
    return np.array(codes) == "1"


def _apply_keys(
    control: ControlFile, key_names: list[str], codes: list[str], keyed_mask: BoolArray, width: int
) -> FloatArray:
    """A response that matches KEYn= scores n, or the nth value of KEYSCR=. Other valid responses score 0."""
    key_scores = _split_codes(control.variables.get("KEYSCR", ""), width)
    scores = np.zeros((len(codes), len(keyed_mask)))
    matched_mask = np.zeros(scores.shape, bool)
    for name in key_names:
        number, answers = int(name.removeprefix("KEY")), _split_codes(control.variables[name], width)
        if any(answers[len(keyed_mask) :]) or keyed_mask[len(answers) :].any():
            raise RaschError(
                f"{name}= has {len(answers)} answers, but NI={len(keyed_mask)}.",
                f"Give one answer for each item, each {width} wide as XWIDE= says.",
            )
        answers = (answers + [""] * len(keyed_mask))[: len(keyed_mask)]
        score = _parse_score(key_scores[number - 1]) if number <= len(key_scores) else number
        match_mask = (np.array(codes)[:, None] == np.array(answers)) & keyed_mask
        if (conflict_mask := matched_mask & match_mask & ~np.isclose(scores, score, equal_nan=True)).any():
            raise RaschError(
                f"{name}= gives another score than an earlier key to the same answer on item "
                f"{int(conflict_mask.any(0).argmax()) + 1}.",
                "Replace one of the two answers with *, or make the scores equal with KEYSCR=.",
            )
        scores[match_mask] = score
        matched_mask |= match_mask
    if not matched_mask.any():
        raise RaschError(
            f"No answer of {key_names[0]}= is in CODES=.", "List every valid response in CODES=, in its case."
        )
    return scores
