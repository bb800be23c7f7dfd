"""ZipGrade with student responses: numbered columns for the answer, the key, the points and the mark."""

import re
from collections import defaultdict
from typing import Any

from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import HeadedTable, Question, QuizExport
from xlrasch.readers.oriented_range import InputColumn

_COLUMN_PATTERNS = {
    "answer": r"stu ?(\d+)|# (\d+) student response",
    "key": r"(?:pri)?key ?(\d+)|# (\d+) primary answer",
    "points": r"points ?(\d+)|# (\d+) points earned",
    "mark": r"mark ?(\d+)|# (\d+) mark",
}


def parse_quiz(table: HeadedTable) -> QuizExport | None:
    if not any("stu" in heading for heading in table.headings[1:]):
        return None
    columns_by_number: dict[int, dict[str, InputColumn]] = defaultdict(dict)
    for column in table.columns:
        for role, pattern in _COLUMN_PATTERNS.items():
            if match := re.fullmatch(pattern, column.normalized_heading):
                columns_by_number[int(match[match.lastindex or 1])][role] = column
    questions = [
        _parse_question(f"Q{number}", columns)
        for number, columns in columns_by_number.items()
        if "answer" in columns and {"key", "points"} & columns.keys()
    ]
    identity_columns = table.find_columns("zipgradeid", "zipgrade id", "studentid")[:1]
    return QuizExport("ZipGrade", table.row_indices, questions, [], identity_columns) if questions else None


def _parse_question(label: str, columns: dict[str, InputColumn]) -> Question:
    answers = columns["answer"].cells
    keys = list(columns["key"].value_counts) if "key" in columns else []
    points: list[Any]
    if "points" in columns:
        points = columns["points"].cells
    else:
        pairs = zip(answers, columns["key"].cells)
        points = [int(normalize_label(answer) == normalize_label(key)) for answer, key in pairs]
    column_indices = [columns[role].index for role in ("points", "answer", "key", "mark") if role in columns]
    return Question(label, points, column_indices, answers, "", keys, "key" not in columns or bool(keys))
