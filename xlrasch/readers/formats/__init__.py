"""The exports of quiz and survey platforms, one module each. A parser returns None for another layout."""

from collections.abc import Callable
from itertools import islice

from xlrasch.readers.formats import (
    blackboard,
    brightspace,
    canvas,
    google_forms,
    gradescope,
    kahoot,
    limesurvey,
    microsoft_forms,
    moodle,
    qualtrics,
    redcap,
    socrative,
    surveymonkey,
    zipgrade,
)
from xlrasch.readers.formats.base import HeadedTable, QuizExport, SurveyExport
from xlrasch.readers.oriented_range import OrientedRange, filter_nonblank_cells

_PARSERS: tuple[Callable[[HeadedTable], QuizExport | SurveyExport | None], ...] = (
    google_forms.parse_quiz,
    microsoft_forms.parse_quiz,
    moodle.parse_grades,
    moodle.parse_responses,
    zipgrade.parse_quiz,
    canvas.parse_classic_quiz,
    canvas.parse_new_quiz,
    blackboard.parse_results,
    brightspace.parse_attempt_details,
    gradescope.parse_grades,
    kahoot.parse_raw_report,
    socrative.parse_report,
    qualtrics.parse_survey,
    surveymonkey.parse_survey,
    limesurvey.parse_survey,
    microsoft_forms.parse_survey,
    redcap.parse_records,
)
_MAX_TITLE_ROWS = 50
_MIN_EXPORT_COLUMNS = 4


def find_export(sheet: OrientedRange) -> tuple[HeadedTable, QuizExport | SurveyExport] | None:
    """Return the table and its content, if a parser recognizes one of the first rows as its headings."""
    row_indices = list(sheet.first_nonblank_cells)
    max_width = 0
    for position, row in enumerate(islice(row_indices, _MAX_TITLE_ROWS)):
        width = len(filter_nonblank_cells(sheet.rows[row]))
        # A title is narrower than the headings below it.
        if width >= _MIN_EXPORT_COLUMNS and width > max_width and position + 1 < len(row_indices):
            max_width, headings = width, sheet.rows[row]
            data_indices = [index for index in row_indices[position + 1 :] if sheet.rows[index] != headings]
            table = HeadedTable(sheet, row, data_indices)
            for parse_export in _PARSERS:
                if data_indices and (export := parse_export(table)):
                    return table, export
            if 2 * width > len(headings):
                break
    return None
