"""The live sheet: editable option cells, and formulas that apply them to the user's data range.

Text and formats are written to a workbook, which a host copies in. The host then enters the formulas that
refer to the data as fixed-size array formulas, which work with and without dynamic arrays.
Row and column numbers are 1-based, as on the sheet; XlsxWriter's indices are 0-based.
"""

from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter

from xlrasch.core.cells import format_column_letters
from xlrasch.core.errors import RaschError
from xlrasch.core.options.formatting import format_settings
from xlrasch.core.options.settings import OPTIONS, Settings
from xlrasch.hosts.dialog.spreadsheet import LiveSheet
from xlrasch.reporting.cells import HEADING_COLOR, write_text

MAX_MATRIX_CELLS = 100_000  # for larger data, the two matrices would slow every recalculation

_FIRST_OPTION_ROW = 4
# Listed even if unspecified. The first three have the fixed addresses below.
_STANDARD_OPTIONS = ("iterations", "precision", "cutoff", "highest", "model", "method")
_ITERATIONS_CELL, _PRECISION_CELL, _CUTOFF_CELL = (f"$B${_FIRST_OPTION_ROW + offset}" for offset in range(3))
# The leading columns of RASCH_ITEMSTATS and RASCH_SUBJSTATS: label, measure, se, infit, outfit.
_STATISTICS_COLUMN_COUNT = 5


class _Region(NamedTuple):
    """The cells of one array formula."""

    first_row: int
    first_column: int
    row_count: int
    column_count: int


def format_absolute_address(first_row: int, first_column: int, row_count: int, column_count: int) -> str:
    """Return an absolute address, such as $A$1:$K$31."""
    first_letters = format_column_letters(first_column)
    last_letters = format_column_letters(first_column + column_count - 1)
    return f"${first_letters}${first_row}:${last_letters}${first_row + row_count - 1}"


def write_live_sheet(
    path: Path, live_sheet: LiveSheet, data_reference: str, shape: tuple[int, int], function_prefix: str = ""
) -> dict[str, str]:
    """Write the sheet to `path`, and return the array formulas to enter on it, by address.

    `data_reference` is the data range in formula syntax, and `shape` is its (row count, column count).
    """
    has_headings = live_sheet.has_headings
    subject_count, item_count = live_sheet.detected_shape or (size - has_headings for size in shape)
    # The Real Statistics functions read a range as it is. The table functions detect its layout.
    uses_table_functions = bool(live_sheet.detected_shape) and has_headings
    with xlsxwriter.Workbook(path, {"in_memory": True}) as workbook:
        writer = _LiveSheetWriter(workbook)
        last_option_row = writer.write_options(live_sheet.settings)
        table_row = last_option_row + 6
        if uses_table_functions:
            arguments = f"{data_reference},$A${_FIRST_OPTION_ROW}:$B${last_option_row}"
            regions = writer.add_statistics_tables(table_row, subject_count, item_count)
        else:
            options = f"$A${_FIRST_OPTION_ROW + 3}:$B${last_option_row}"
            head = str(has_headings).upper()
            arguments = f"{data_reference},{head},{_ITERATIONS_CELL},{_PRECISION_CELL},{options}"
            regions = writer.add_measure_tables(table_row, subject_count, item_count)
        note_row = last_option_row + 1
        if live_sheet.detected_shape:
            writer.write_note(note_row, "After changing which rows or columns count, run Analyze again.")
        elif subject_count * item_count <= MAX_MATRIX_CELLS:
            regions |= writer.add_matrices(table_row, subject_count, item_count)
            writer.highlight_misfit(note_row, regions["RASCHFIT"])
        else:
            writer.write_note(note_row, "The expectation and fit matrices are left out at this size.")
        writer.write_warnings(note_row + 1, table_row if uses_table_functions else table_row + 1)
    formulas = {
        format_absolute_address(*region): f"={function_prefix}{name}({arguments})"
        for name, region in regions.items()
    }
    for row, (axis, size) in enumerate(zip(("rows", "columns"), shape), note_row + 2):
        warning = f"The data no longer has {size} {axis}, so the tables may be cut short. Run Analyze again."
        address = format_absolute_address(row, 1, 1, 1)
        formulas[address] = f'=IF({axis.upper()}({data_reference})={size},"","{warning}")'
    return formulas


class _LiveSheetWriter:
    """The add_* methods format empty regions, and return them by the function that is to fill each."""

    def __init__(self, workbook: Any) -> None:
        self._add_format = workbook.add_format
        self._sheet = workbook.add_worksheet("Live")
        self._decimal_format = self._add_format({"num_format": "0.00", "align": "right"})
        self._label_format = self._add_format({"align": "left"})
        self._sheet.hide_gridlines(2)
        self._sheet.set_landscape()
        self._sheet.write_string(0, 0, "Live analysis", self._create_title_format(14))
        self.write_note(2, "Edit a shaded cell or a response, and the tables recalculate.")

    def write_note(self, row: int, text: str) -> None:
        self._sheet.write_string(row - 1, 0, text)

    def write_options(self, settings: Settings) -> int:
        """Write one row per option (name, value, help), and return the number of the last row."""
        texts = format_settings(settings)
        if cell_names := [name for name, text in texts.items() if text is None]:
            raise RaschError(
                f"A live sheet cannot store {cell_names[0]} given as cells.", 'Uncheck "Add a live sheet".'
            )
        names = dict.fromkeys((*_STANDARD_OPTIONS, *texts))
        input_style = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#BFBFBF", "align": "right"}
        number_format = self._add_format(input_style)
        # Without the text format, Excel would parse an edited "2:1" as a time of day.
        text_format = self._add_format(input_style | {"num_format": "@"})
        help_format = self._add_format({"font_color": "#595959", "indent": 1})
        for row_index, name in enumerate(names, _FIRST_OPTION_ROW - 1):
            value, option = settings.get_or_default(name), OPTIONS[name]
            self._sheet.write_string(row_index, 0, name)
            if isinstance(value, tuple | str):
                text = texts.get(name) or str(value)
                write_text(self._sheet, row_index, 1, text, text_format)
            else:
                self._sheet.write(row_index, 1, value, number_format)
            if choices := option.metadata["choices"]:
                validation = {"validate": "list", "source": [*choices]}
                self._sheet.data_validation(row_index, 1, row_index, 1, validation)
            help_suffix = " Empty means from the data." if option.default is None else ""
            self._sheet.write_string(row_index, 2, option.metadata["help"] + help_suffix, help_format)
        return _FIRST_OPTION_ROW + len(names) - 1

    def write_warnings(self, row: int, result_row: int) -> None:
        """Repeat an error of `result_row` in `row`, untruncated. Format two more rows for size warnings."""
        warning_format = self._add_format({"bold": True, "font_color": "#B34700"})
        formula = f'=IF(ISERROR(A{result_row}),B{result_row},"")'
        self._sheet.write_formula(row - 1, 0, formula, warning_format, "")
        self._sheet.write_column(row, 0, (None, None), warning_format)

    def add_measure_tables(self, row: int, subject_count: int, item_count: int) -> dict[str, _Region]:
        """These functions return no heading row, so it is written in `row`, above their regions."""
        self._write_header(row, 1, "Items", ("item", "difficulty", "s.e."), 14)
        self._write_header(row, 5, "Subjects", ("subject", "ability", "s.e."), 14)
        return {
            "RASCH_ITEM": _Region(row + 1, 1, item_count, 3),
            "RASCH_SUBJ": _Region(row + 1, 5, subject_count, 3),
        }

    def add_statistics_tables(self, row: int, subject_count: int, item_count: int) -> dict[str, _Region]:
        """These functions return their own heading row."""
        items = _Region(row, 1, item_count + 1, _STATISTICS_COLUMN_COUNT)
        subjects = _Region(row, _STATISTICS_COLUMN_COUNT + 2, subject_count + 1, _STATISTICS_COLUMN_COUNT)
        for title, region in (("Items", items), ("Subjects", subjects)):
            self._write_header(row, region.first_column, title, (None,) * region.column_count, 14)
        return {"RASCH_ITEMSTATS": items, "RASCH_SUBJSTATS": subjects}

    def add_matrices(self, row: int, subject_count: int, item_count: int) -> dict[str, _Region]:
        expectation = _Region(row, 9, subject_count + 3, item_count + 3)
        fit = expectation._replace(first_column=item_count + 13)
        self._format_matrix(expectation, "Expectation")
        self._format_matrix(fit, "Fit")
        return {"RASCH": expectation, "RASCHFIT": fit}

    def highlight_misfit(self, note_row: int, matrix: _Region) -> None:
        """Highlight the values of `matrix` above the cutoff, and count the misfitting items in `note_row`."""
        row, column, row_count, column_count = matrix
        first_cell = f"{format_column_letters(column + 1)}{row + 1}"
        condition = f"AND(ISNUMBER({first_cell}),{first_cell}>{_CUTOFF_CELL})"
        self._add_conditional_format(matrix, condition, {"bg_color": "#FAD9A6", "bold": True})
        body = format_absolute_address(row + 1, column + 1, row_count - 1, column_count - 1)
        labels = format_absolute_address(row + 1, column, row_count - 1, 1)
        headings = format_absolute_address(row, column + 1, 1, column_count - 1)
        is_item_infit = f'({labels}="infit")*({headings}<>"infit")'
        misfit_count = f"SUMPRODUCT({is_item_infit}*ISNUMBER({body})*({body}>{_CUTOFF_CELL}))"
        is_error = f"ISERROR({format_column_letters(column)}{row})"
        formula = f'=IF({is_error},"","Items with infit above the cutoff: "&{misfit_count})'
        self._sheet.write_formula(note_row - 1, 0, formula, None, "")

    def _format_matrix(self, matrix: _Region, title: str) -> None:
        row, column, _, column_count = matrix
        self._write_header(row, column, title, (None,) * column_count, 9)
        caption_column_index = column + column_count - 3
        # Wide enough for "not converged".
        self._sheet.set_column(caption_column_index, caption_column_index, 13, self._decimal_format)
        # Blank rows around the data move the convergence cells, so the caption on their left identifies them.
        caption_cell = f"{format_column_letters(column)}{row + 1}"
        for condition, number_format in (
            (f'OR({caption_cell}="iterations",{caption_cell}="not converged")', "0"),
            (f'{caption_cell}="residual"', "0.0E+00"),
        ):
            self._add_conditional_format(matrix, condition, {"num_format": number_format})

    def _add_conditional_format(self, matrix: _Region, condition: str, style: dict[str, Any]) -> None:
        """Apply `style` where `condition` is true, except in the heading row and label column."""
        row, column, row_count, column_count = matrix
        rule = {
            "type": "formula",
            "criteria": f"={condition}",
            "format": self._add_format(style),
            "stop_if_true": True,
        }
        self._sheet.conditional_format(row, column, row + row_count - 2, column + column_count - 2, rule)

    def _write_header(
        self, row: int, column: int, title: str, headings: tuple[str | None, ...], column_width: int
    ) -> None:
        """Write `headings` from (`row`, `column`) and `title` above them, and set the column formats."""
        first_index = column - 1
        gap_index = first_index + len(headings)
        self._sheet.write_string(row - 2, first_index, title, self._create_title_format(12))
        style = {"bold": True, "font_color": "white", "bg_color": HEADING_COLOR}
        for offset, heading in enumerate(headings):
            heading_format = self._add_format(style | {"align": "right" if offset else "left"})
            self._sheet.write(row - 1, first_index + offset, heading, heading_format)
        self._sheet.set_column(first_index, first_index, 18, self._label_format)
        self._sheet.set_column(first_index + 1, gap_index - 1, column_width, self._decimal_format)
        self._sheet.set_column(gap_index, gap_index, 3)

    def _create_title_format(self, font_size: int) -> Any:
        return self._add_format({"bold": True, "font_size": font_size, "font_color": HEADING_COLOR})
