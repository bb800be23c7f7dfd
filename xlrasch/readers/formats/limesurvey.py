"""LimeSurvey's responses: the ID, submission date, last page and language, then columns like CODE[SQ001]."""

import re

from xlrasch.readers.formats.base import HeadedTable, SurveyExport, is_number, is_timestamp

_SYSTEM_HEADING_PATTERN = re.compile(
    r"id|submitdate|lastpage|startlanguage|seed|token|startdate|datestamp|ipaddr|refurl"
    r"|grouptime\d*|.*\[(other|comment)\]"
)
_LANGUAGE_COLUMN = 3
_MIN_SEED_LENGTH = 5


def parse_survey(table: HeadedTable) -> SurveyExport | None:
    headings = table.headings
    has_codes = {"submitdate", "startlanguage"} <= set(headings)
    if not has_codes and not (
        table.is_column_of(_LANGUAGE_COLUMN, lambda cell: re.fullmatch(r"[a-z]{2}(-[\w-]+)?", str(cell)))
        and table.is_column_of(1, is_timestamp)
        and all(table.is_column_of(index, is_number) for index in (0, 2))
    ):
        return None
    system_columns = {
        index for index, heading in enumerate(headings) if _SYSTEM_HEADING_PATTERN.fullmatch(heading)
    }
    if not has_codes:  # the headings are texts in the user's language
        system_columns |= set(range(_LANGUAGE_COLUMN + 1))
        # The seed is optional, so the next column can be a question.
        if table.is_column_of(
            _LANGUAGE_COLUMN + 1, lambda cell: is_number(cell) and len(str(cell)) >= _MIN_SEED_LENGTH
        ):
            system_columns.add(_LANGUAGE_COLUMN + 1)
    if timing_index := table.find_column("interviewtime", "total time"):  # the timings are the last columns
        system_columns.update(range(timing_index, len(headings)))
    blocks = [heading.partition("[")[0] if heading.endswith("]") else None for heading in headings]
    return SurveyExport("LimeSurvey", table.row_indices, system_columns, [0], blocks=blocks)
