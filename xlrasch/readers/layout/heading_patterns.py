"""Patterns of headings and labels that identify the role of a row or column."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from xlrasch.core.normalization import normalize_words

_SUBJECT_NOUN_REGEX = (
    r"(student|pupil|subject|person|participant|respondent|candidate|patient|examinee|case|record|user)s?"
)
FIRST_NAME_PATTERN = re.compile(r"(first|given) ?name")
LAST_NAME_PATTERN = re.compile(r"(last|family|sur) ?name")
IDENTIFIER_PATTERN = re.compile(
    rf"({_SUBJECT_NOUN_REGEX}|full|roll|row|id|external|custom|zipgrade|response)?"
    r" ?(id|name|no|nr|number|code)"
    rf"|{_SUBJECT_NOUN_REGEX}|{FIRST_NAME_PATTERN.pattern}|{LAST_NAME_PATTERN.pattern}|index|row|#"
)
SUBJECT_ATTRIBUTE_PATTERN = re.compile(
    r"age|sex|gender|class|group|year|school|country|booklet|form|date|timestamp|e ?mail( address)?"
    r"|(comment|note|remark)s?|quiz ?(name|class)|key version"
)
TOTAL_PATTERN = re.compile(
    r"(grand |raw |sub ?|overall |class |item |group )?(totals?|average)"
    r"( (score|marks?|points|correct))?( \d+)?"
    r"|(raw|sum|mean) score|max(imum)? (score|marks?|points)|points possible|%( correct)?"
    r"|(earned|possible) ?(points|pts)|(percent|num) ?correct|num questions"
)
# These words are also names (Max, Mark) and topics (Percent), so the cell values must confirm a match.
AMBIGUOUS_TOTAL_PATTERN = re.compile(
    r"%|\b(totals?|sum|mean|average|avg|median|sd|count|max(imum)?|min(imum)?|percent(age)?"
    r"|score|marks?|points|grade|correct|result|rank)\b"
)
# The remaining patterns only add to other evidence, so a language that they lack costs a question at most.
ATTRIBUTE_WORD_PATTERN = re.compile(
    r"\b(age|sex|gender|class|group|year|school|attendance|absences|ethnicity|previous|prior"
    r"|target|predicted|grade"
    r"|alter|geschlecht|klasse|âge|sexe|classe|edad|sexo|curso|idade|turma|leeftijd|geslacht|età|sesso)\b"
)
CODE_LEGEND_PATTERN = re.compile(r"\d ?= ?[^\W\d]|[^\W\d] ?= ?\d")  # as in "Sex (1=M, 2=F)"
MAXIMUM_LABEL_PATTERN = re.compile(
    r"\b(m[aá](x|ks)|out of|marks\b|points?\b|punkt|punt|pont|puan|bar[eè]me"
    r"|possible|available|балл|макс)|punktzahl|満点|配点|满分|滿分|만점"
)
ITEM_NOUN_PATTERN = re.compile(
    r"q|qn|(item|question|task|topic|aufgabe|frage|pregunta|questão|vraag)s?( ?(id|name|no|nr|number))?"
)
ANSWER_KEY_PATTERN = re.compile(r"(answer ?)?key|(correct|right) answers?|solutions?")
_KEYWORD_PATTERN = re.compile(f"{AMBIGUOUS_TOTAL_PATTERN.pattern}|key|answer|solution")


def find_keyword_labels(labels: Mapping[int, Any]) -> dict[int, str]:
    """Return a normalized superset of the `labels` that may name a key or total, searching in batches."""
    normalized_labels, indices = {}, iter(labels)
    while batch := list(islice(indices, 200)):
        text = " ".join(map(str, map(labels.__getitem__, batch)))
        if _KEYWORD_PATTERN.search(text.casefold().replace("_", " ")):
            normalized_labels.update({index: normalize_words(labels[index]) for index in batch})
    return normalized_labels
