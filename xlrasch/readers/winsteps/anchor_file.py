"""The recognition of Winsteps anchor files, and the control variables that they may contain."""

import re
from collections.abc import Sequence
from typing import Any

from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.readers.winsteps.control_file import (
    ASSIGNMENT_PATTERN,
    Assignment,
    ControlFile,
    parse_statements,
)

HEADER_PREFIX = "; xlrasch anchors, in logits:"
UNOBSERVED_THRESHOLD = 40.0  # logits; Winsteps' placeholder for an unobserved intermediate category
_LIST_VARIABLES = ("IAFILE", "SAFILE", "ISGROUPS")
_SCALAR_VARIABLES = ("UASCALE", "UANCHOR", "USCALE", "UIMEAN", "SAITEM")
# Output formatting and convergence criteria. Winsteps itself ignores UPMEAN= when there are anchors.
_IGNORED_VARIABLES = ("TITLE", "UDECIMALS", "CONVERGE", "LCONV", "RCONV", "UPMEAN")
# Supported only with the value that describes xlrasch's estimation.
_REQUIRED_VALUES = {"STKEEP": "Y(ES)?", "STBIAS": "NO?", "MODELS": "R*"}
_VARIABLE_NAMES = {
    **{name: name for name in (*_LIST_VARIABLES, *_SCALAR_VARIABLES, *_IGNORED_VARIABLES, *_REQUIRED_VALUES)},
    "GROUPS": "ISGROUPS",
    "IGROUPS": "ISGROUPS",
    "UMEAN": "UIMEAN",
}


def is_anchor_file(text: str, items: Sequence[Any] = ()) -> bool:
    """Whether `text` has Winsteps syntax. Otherwise it is a delimited table of labels and measures."""
    if re.match(r"\s*;\s*(\w|\n)", text) or re.search(r"(?im)^[ \t]*(&INST|[IS]AFILE *=)", text):
        return True
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith(";")]
    if not lines:
        return False
    if (assignment := ASSIGNMENT_PATTERN.match(lines[0])) and _resolve_variable_name(assignment[1]):
        return True
    if re.match(r"\d+(-\d+)? +[-+(]*[\d.]|[^\t,;]*[^\t,; ] +[-+]?[\d.]+( |;|$)", lines[0]):
        return True
    if not re.match(r"\d+(-\d+)?[ \t]+[-+(]*[\d.]", lines[0]):
        return False
    # In a tab-separated table, the first field can be an entry number or a numeric label.
    first_fields = {line.split()[0] for line in lines}
    has_comment = re.search(r"(^|\s);", text) is not None
    return has_comment or (len(items) > 0 and first_fields.isdisjoint(map(normalize_label, items)))


def parse_anchor_file(lines: list[str]) -> ControlFile:
    """Records outside any list are item anchors."""
    control = ControlFile()
    statements = parse_statements(lines, lambda name: _resolve_variable_name(name) in _LIST_VARIABLES)
    list_name = "IAFILE"
    for statement in statements:
        if isinstance(statement, Assignment):
            list_name = _set_variable(control, statement) or list_name
        elif statement.fields:
            control.lists[list_name if statement.is_in_list else "IAFILE"].append(statement)
    return control


def _resolve_variable_name(name: str) -> str | None:
    """The canonical name. Winsteps accepts abbreviations."""
    prefix = name.upper()
    matches = {canonical for alias, canonical in _VARIABLE_NAMES.items() if alias.startswith(prefix)}
    return matches.pop() if len(matches) == 1 and len(prefix) >= 4 else None


def _set_variable(control: ControlFile, statement: Assignment) -> str | None:
    """Store a control variable, and return its name if it opens a list."""
    value, location = statement.value.strip("\"', "), statement.location
    variable, assignment = _resolve_variable_name(statement.name), statement.text
    if variable in _LIST_VARIABLES and statement.trailing_text:
        text = truncate_text(f"{assignment} {statement.trailing_text}", 40)
        raise RaschError(
            f"{text} in {location} of the anchors has text after the value.",
            "Quote a value that contains spaces, or put ; before a comment.",
        )
    if variable in _IGNORED_VARIABLES or (variable in ("IAFILE", "SAFILE") and not value):
        return None
    if variable is None or not re.fullmatch(_REQUIRED_VALUES.get(variable, ".*"), value.upper()):
        raise RaschError(
            f"{assignment} in {location} of the anchors is not supported.",
            "Delete it, and use the corresponding xlrasch option if there is one.",
        )
    if variable in _LIST_VARIABLES and value != "*" and (variable != "ISGROUPS" or value.startswith("*")):
        raise RaschError(
            f"{assignment} in {location} of the anchors refers to a file or field, which is not supported.",
            f"Put the values in this file, between the lines {variable}=* and *.",
        )
    if control.variables.setdefault(variable, value).upper() != value.upper():
        raise RaschError(
            f"{assignment} in {location} of the anchors contradicts an earlier {variable}=.", "Keep one."
        )
    return variable if variable in _LIST_VARIABLES and value == "*" else None
