"""REDCap's records, raw or labelled: the record's ID first, and a status column after each instrument."""

import re

from xlrasch.core.normalization import normalize_label
from xlrasch.readers.formats.base import HeadedTable, SurveyExport

_MARKER_PATTERN = re.compile(r"redcap_\w+|\w+_complete|complete\?")
# A checkbox field has a column for each choice.
_SYSTEM_HEADING_PATTERN = re.compile(
    rf"{_MARKER_PATTERN.pattern}|\w+_timestamp|\w+___\w+|.*\(choice=.*\)"
    r"|event name|repeat (instrument|instance)|survey (identifier|timestamp)|data access group"
)


def parse_records(table: HeadedTable) -> SurveyExport | None:
    headings = table.headings
    marker_indices = [
        index
        for index, heading in enumerate(headings)
        if ("_" in heading or "?" in heading) and _MARKER_PATTERN.fullmatch(heading)
    ]
    # Items can themselves be named like task1_complete, but a completed instrument has the status 2.
    if 2 * len(marker_indices) > len(headings) or not any(
        headings[index].startswith("redcap_")
        or (index and {"2", "complete"} & set(map(normalize_label, table.columns[index].value_counts)))
        for index in marker_indices
    ):
        return None
    system_columns = {
        index for index, heading in enumerate(headings) if _SYSTEM_HEADING_PATTERN.fullmatch(heading)
    }
    return SurveyExport("REDCap", table.row_indices, {0, *system_columns}, [0])
