"""The arguments that worksheet functions share, and their parsers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.cells import Range, is_blank, to_range
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.settings import merge_repeated_options, split_options
from xlrasch.data.scoring import parse_cell_number
from xlrasch.worksheet.declaration import WorksheetArgument


def parse_scalar_argument(name: str, raw_value: Any) -> Any:
    """Return the value of a single-cell argument, or None if it is blank."""
    rows = to_range(name, raw_value).rows
    if len(rows) > 1 or len(rows[0]) > 1:
        raise RaschError(
            f"{name} is a range of {len(rows)} x {len(rows[0])} cells.",
            "Give one value, and check the argument order.",
        )
    return None if is_blank(rows[0][0]) else rows[0][0]


def _parse_boolean_argument(name: str, raw_value: Any) -> bool | None:
    value = parse_scalar_argument(name, raw_value)
    if value is None:
        return None
    if (number := parse_cell_number(value)) not in (0, 1):
        raise RaschError(
            f'{name} is "{truncate_text(value)}".', "Give TRUE if the range has headings, otherwise FALSE."
        )
    return bool(number)


def _parse_rows_argument(name: str, raw_value: Any) -> Sequence[Sequence[Any]]:
    return to_range(name, raw_value).rows


def _parse_options_argument(name: str, raw_value: Any) -> dict[str, Any]:
    """Parse text such as "model=partial_credit; missing=9", cells of such text, or (name, value) rows."""
    pairs: list[tuple[str, Any]] = []
    for row in to_range(name, raw_value).rows:
        nonblank_cells = [cell for cell in row if not is_blank(cell)]
        if len(row) == 2 and not is_blank(row[0]) and "=" not in str(row[0]):
            if str(row[1]).strip().lower() != "value":  # a heading row
                pairs.append((str(row[0]), row[1]))
        else:
            pairs += [pair for cell in nonblank_cells for pair in split_options(str(cell))]
    return merge_repeated_options(pairs)


def read_numeric_cell(name: str, cells: Range, row_index: int, column_index: int) -> float:
    cell = cells.rows[row_index][column_index]
    number = None if is_blank(cell) else parse_cell_number(cell)
    if number is None or not abs(number) < 1e9:
        problem = "is empty" if is_blank(cell) else f'contains "{truncate_text(cell)}"'
        address = cells.format_cell_address(row_index, column_index)
        raise RaschError(
            f"In {name}, {address} {problem}.", "Enter a number with an absolute value below 1E9."
        )
    return number


def parse_vector_argument(name: str, raw_value: Any) -> FloatArray:
    """Return the numbers of a range that has one row or one column."""
    cells = to_range(name, raw_value)
    row_count, column_count = len(cells.rows), len(cells.rows[0])
    if min(row_count, column_count) > 1:
        raise RaschError(
            f"{name} has {row_count} rows and {column_count} columns.",
            "Give one row or one column of numbers.",
        )
    return np.array(
        [
            read_numeric_cell(name, cells, row, column)
            for row in range(row_count)
            for column in range(column_count)
        ]
    )


def define_range_argument(name: str, help: str, optional: bool = False) -> WorksheetArgument:
    return WorksheetArgument(name, help, to_range, optional)


def define_head_argument(default: bool) -> WorksheetArgument:
    help = f"TRUE if R1 has a heading row and a label column. Default {str(default).upper()}."
    return WorksheetArgument("head", help, _parse_boolean_argument, optional=True, default=default)


def define_precision_argument(default: float) -> WorksheetArgument:
    default_text = f"{default:f}".rstrip("0")
    help = "Stop when the sum of squared row residuals and the largest step are under this."
    help += f" Default {default_text}."
    return WorksheetArgument("prec", help, parse_scalar_argument, optional=True, default=default)


SCORES_ARGUMENT = define_range_argument(
    "R1", "Scores: a row per subject, a column per item. A blank is no answer."
)
LABELED_SCORES_ARGUMENT = define_range_argument(
    "R1", "Scores with a heading row and a label column: a row per subject, a column per item."
)
UNLABELED_SCORES_ARGUMENT = define_range_argument(
    "R1", "Scores without headings: a row per subject, a column per item."
)
ITERATIONS_ARGUMENT = WorksheetArgument(
    "iter", "The most iterations to make. Default 100.", parse_scalar_argument, optional=True, default=100
)
OPTIONS_ARGUMENT = WorksheetArgument(
    "options",
    'Text such as "model=partial_credit; missing=9", or two columns of names and values.',
    _parse_options_argument,
    optional=True,
    default={},
)
BANK_ARGUMENT = WorksheetArgument(
    "bank",
    "The table on a report's Bank sheet, or item labels with their measures.",
    _parse_rows_argument,
)


def _define_groups_argument(optional: bool = False) -> WorksheetArgument:
    help = "A column with each subject's group, with or without its heading."
    help += " By default, subjects are split at the median score." if optional else ""
    return WorksheetArgument("groups", help, _parse_rows_argument, optional)


# The arguments that a TableDefinition can name.
TABLE_ARGUMENTS = {
    "item": WorksheetArgument("item", "An item's label.", parse_scalar_argument),
    "subject": WorksheetArgument("subject", "A subject's label.", parse_scalar_argument),
    "cut": WorksheetArgument(
        "cut",
        "The standard as a reported measure. Or omit it, and give the option pass_mark.",
        parse_scalar_argument,
        optional=True,
    ),
    "facets": WorksheetArgument(
        "facets", 'The headings of the facets\' columns, such as "Rater, Task".', parse_scalar_argument
    ),
    "bank": BANK_ARGUMENT,
    "groups": _define_groups_argument(),
    "optional_groups": _define_groups_argument(optional=True),
    "classes": WorksheetArgument(
        "classes", "The number of latent classes, from 1 to 8.", parse_scalar_argument
    ),
    "covariates": WorksheetArgument(
        "covariates",
        "Columns that predict a subject's class, with or without headings; or the headings of columns in R1.",
        _parse_rows_argument,
        optional=True,
    ),
}
