"""Qualtrics: a row of names, a row of question texts and, in a text file, a row of import IDs."""

import re

from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import HeadedTable, SurveyExport, is_number, is_timestamp

_SYSTEM_HEADING_PATTERN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration \(.*\)|finished|responseid|recipient.*"
    r"|externalreference|location(lat|long)itude|distributionchannel|userlanguage"
    r"|q_(totalduration|url|language|(recaptcha|relevantid|duplicate|ballot|straightlining|unanswered)\w*)"
)
# A question's free text, display order and timings.
_AUXILIARY_HEADING_PATTERN = re.compile(r".*_(text|do(_.*)?|first click|last click|page submit|click count)")
_QUESTION_ID_PATTERN = re.compile(r'importid"+: ?"+(?:\d+_)?qid')
_TEST_CHANNELS = ("preview", "test")


def parse_survey(table: HeadedTable) -> SurveyExport | None:
    headings = table.headings
    has_import_ids = "importid" in str(table.get_row(1)[0]).lower()
    if not (has_import_ids or {"startdate", "responseid"} <= set(headings)):
        return None
    if has_import_ids:  # metadata, scores and embedded data have no question ID
        system_flags = [not _QUESTION_ID_PATTERN.search(normalize_label(cell)) for cell in table.get_row(1)]
    else:
        has_scores = "sc0" in headings  # scoring categories count from 0, and items named SC1, SC2 do not
        system_flags = [
            bool(
                _SYSTEM_HEADING_PATTERN.fullmatch(heading) or (has_scores and re.fullmatch(r"sc\d+", heading))
            )
            for heading in headings
        ]
    system_columns = {
        index
        for index, heading in enumerate(headings)
        if system_flags[index] or _AUXILIARY_HEADING_PATTERN.fullmatch(heading)
    }
    # Users often delete the second and third rows.
    has_texts = has_import_ids or not any(is_number(cell) or is_timestamp(cell) for cell in table.get_row(0))
    row_indices = table.row_indices[has_texts + has_import_ids :]
    test_rows = frozenset(
        row
        for index in table.find_columns("distributionchannel")
        for row in row_indices
        if normalize_label(table.sheet.rows[row][index]) in _TEST_CHANNELS
    )
    return SurveyExport(
        "Qualtrics",
        row_indices,
        system_columns,
        table.find_columns("responseid"),
        texts=table.get_row(0) if has_texts else (),
        blocks=[match[1] if (match := re.fullmatch(r"(.+)_\d+", heading)) else None for heading in headings],
        test_rows=test_rows,
    )
