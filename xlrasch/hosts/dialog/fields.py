"""The definitions of the dialog's fields, in display order."""

from dataclasses import dataclass, replace
from typing import Literal

from xlrasch.core.options.settings import OPTIONS, format_option_default

FieldKind = Literal["text", "number", "combobox", "radio", "checkbox"]
FieldValue = str | bool
FieldValues = dict[str, FieldValue]

DESTINATION_CURRENT_WORKBOOK = "This workbook"
DESTINATION_NEW_WORKBOOK = "A new workbook"
DESTINATION_FILE = "A file"

_ACRONYMS = ("ucon", "cmle", "mml", "prox", "ml", "wle", "eap")


@dataclass(frozen=True)
class Field:
    name: str
    caption: str  # "&" precedes the Alt access key
    help: str
    default: FieldValue = ""
    kind: FieldKind = "text"
    choices: tuple[str, ...] = ()
    hint: str = ""  # always shown, beside a short field
    button_caption: str = ""
    is_persistent: bool = False  # saved in the preferences; never for a value specific to one data set
    is_inline: bool = False  # on the same line as the previous field


def create_option_field(name: str, caption: str, hint: str = "", *, is_persistent: bool = False) -> Field:
    """Return a field with the help, choices and default of option `name`."""
    option = OPTIONS[name]
    choices = tuple(map(format_choice, option.metadata["choices"]))
    default = format_choice(format_option_default(name)) if choices else format_option_default(name)
    if choices and not default:
        choices = ("", *choices)  # selecting "" makes the option unspecified again
    is_number = option.type in (int, float, int | None, float | None)
    kind: FieldKind = "combobox" if choices else "number" if is_number else "text"
    help = option.metadata["help"]
    return Field(name, caption, help, default, kind, choices, hint, is_persistent=is_persistent)


def create_checkbox_field(name: str, caption: str, help: str, *, is_checked: bool = False) -> Field:
    return Field(name, caption, help, is_checked, "checkbox")


def format_choice(choice: str) -> str:
    return choice.upper() if choice in _ACRONYMS else choice.replace("_", " ").capitalize()


_RANGE_FIELDS = (
    Field(
        "range",
        "Input &range",
        "A row for each subject and a column for each item. You can select other "
        "cells while this window is open.",
        button_caption="&Use selection",
    ),
    create_checkbox_field(
        "headings",
        "The range has &headings",
        "A row names the items. Any title, KEY row, names and totals are found for you.",
        is_checked=True,
    ),
)
_FILE_FIELDS = (
    Field(
        "file",
        "Data &file",
        "A workbook, CSV, SPSS, Stata or Winsteps control file. Its headings are found for you.",
        button_caption="&Browse...",
    ),
    Field("sheet", "&Sheet", "The sheet of a workbook to read. Empty takes the first in use; * stacks all."),
)
_ANALYSIS_FIELDS = (
    create_option_field("model", "&Model"),
    create_option_field("method", "Me&thod"),
    create_option_field("iterations", "&Iterations", "at most", is_persistent=True),
    create_option_field("precision", "&Precision", "smaller is stricter", is_persistent=True),
    replace(create_option_field("highest", "Hi&ghest score", "empty: from the data"), kind="number"),
    create_option_field("cutoff", "&Cutoff", "highlights misfit", is_persistent=True),
    create_option_field("groups", "&DIF groups", "column headings"),
    Field(
        "more",
        "More &options",
        'Any other option as name=value, with ";" between them: missing=9,99; abilities=wle',
    ),
    create_checkbox_field(
        "eliminate",
        "&Eliminate zero and perfect scores",
        "Adds the RASCH_INIT table: the data without "
        "them. They never affect the other measures, ticked or not.",
    ),
)
_READ_FIELDS = (
    create_option_field("key", "&Key"),
    replace(create_option_field("facets", "Facets"), kind="number", is_inline=True),
    create_option_field("unanswered", "Unanswered"),
    replace(create_option_field("items_in", "Items in"), is_inline=True),
)
_ANCHOR_FILE_FIELD = Field(
    "anchors",
    "Anchors",
    "An earlier report, or a file of labels and measures. Its items "
    "are held fixed, which puts this analysis on its scale.",
    button_caption="Browse...",
)
_ANCHOR_RANGE_FIELD = replace(
    _ANCHOR_FILE_FIELD,
    help="A range of this workbook, such as Bank!A1:N30, or a file. Its "
    "items are held fixed. A range disables the live sheet.",
)
_STANDARD_FIELDS = (
    create_option_field("cut", "Cut measure"),
    replace(create_option_field("pass_mark", "or pass mark"), kind="number", is_inline=True),
    create_option_field("grades", "Grades"),
)
_DESTINATION_FIELD = Field(
    "destination",
    "Se&nd to",
    "The report is added as new sheets. None of yours is changed.",
    DESTINATION_CURRENT_WORKBOOK,
    "radio",
    (DESTINATION_CURRENT_WORKBOOK, DESTINATION_NEW_WORKBOOK, DESTINATION_FILE),
)
_OUTPUT_FIELD = Field(
    "output",
    "Sa&ve as",
    "The report's .xlsx file. You are asked before a file is replaced.",
    button_caption="Bro&wse...",
)
_REPORT_SECTION_FIELDS = (
    create_checkbox_field(
        "diagnostics", "Add all diagnostics", "Every table and chart, whether or not a finding points to it."
    ),
    replace(
        create_checkbox_field("feedback", "Feedback pages", "A printable page for each student."),
        is_inline=True,
    ),
    create_checkbox_field(
        "interaction",
        "Add the interaction model",
        "Item-total regressions, which show guessing and items that are steeper or flatter than the rest.",
    ),
    replace(
        create_checkbox_field(
            "mixture",
            "Rasch mi&xtures",
            "Searches for latent classes of subjects for whom items differ. "
            "Under More options: classes=3; covariates=Sex,Age",
        ),
        is_inline=True,
    ),
)
_LIVE_SHEET_FIELD = create_checkbox_field(
    "live",
    "Add a &live sheet",
    "Formulas over your own range, which recalculate when you edit a setting or a response.",
    is_checked=True,
)

# The sections of the right-hand column.
PREVIEW_SECTION = "How your data was read"
LINKING_SECTION = "Linking"

SPREADSHEET_FORM_SECTIONS = {
    "Data": _RANGE_FIELDS,
    "Analysis": _ANALYSIS_FIELDS,
    "Report": (_DESTINATION_FIELD, _OUTPUT_FIELD, _LIVE_SHEET_FIELD, *_REPORT_SECTION_FIELDS),
    PREVIEW_SECTION: _READ_FIELDS,
    LINKING_SECTION: (_ANCHOR_RANGE_FIELD, *_STANDARD_FIELDS),
}
FILE_FORM_SECTIONS = {
    "Data": _FILE_FIELDS,
    "Analysis": _ANALYSIS_FIELDS,
    "Report": (_OUTPUT_FIELD, *_REPORT_SECTION_FIELDS),
    PREVIEW_SECTION: _READ_FIELDS,
    LINKING_SECTION: (_ANCHOR_FILE_FIELD, *_STANDARD_FIELDS),
}
