"""Gradescope's grades: a column for each question, headed "1.2: Title (2.0 pts)" or "1.2 (2.0 pts)"."""

import re

from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import parse_number
from xlrasch.readers.formats.base import UNGRADED_ANSWER, HeadedTable, Question, QuizExport

_QUESTION_HEADING_PATTERN = re.compile(r"(\d[\d.]*(?::.*| ))\(([\d.,]+) pts?\)", re.IGNORECASE | re.DOTALL)


def parse_grades(table: HeadedTable) -> QuizExport | None:
    matches = {
        index: match
        for index, heading in enumerate(table.headings)
        if heading.endswith(")")
        and (match := _QUESTION_HEADING_PATTERN.fullmatch(str(table.columns[index].heading).strip()))
    }
    # Gradescope writes every maximum with decimals, unlike a typed heading such as "1 (2 pts)".
    if not matches or (
        "submission id" not in table.headings and any(match[2].isdigit() for match in matches.values())
    ):
        return None
    point_rows = zip(*(table.columns[index].cells for index in matches))
    submission_flags = [not all(map(is_blank, row)) for row in point_rows]
    questions = []
    for index, match in matches.items():
        points = [
            UNGRADED_ANSWER if has_submission and is_blank(cell) else cell
            for cell, has_submission in zip(table.columns[index].cells, submission_flags)
        ]
        label, has_points = match[1].rstrip(": "), parse_number(match[2]) != 0
        questions.append(Question(label, points, [index], None, match[0], has_points=has_points))
    return QuizExport("Gradescope", table.row_indices, questions)
