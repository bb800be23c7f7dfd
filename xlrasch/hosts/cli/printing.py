"""Command-line output: a readable summary, or a table as CSV."""

import csv
import io
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import click

from xlrasch.core.cells import Cell, CellRows
from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import FORMULA_PREFIXES, parse_number

_MAX_PRINTED_FINDINGS = 8
_PRINTED_STATISTICS = (
    "subjects", "items", "raters", "blanks", "model", "method", "iterations", "subject mean",
    "subject reliability", "subject separation", "item reliability", "alpha",
)  # fmt: skip


def print_summary(input_path: Path, summary: CellRows, findings: CellRows, report_path: Path) -> None:
    statistics = [
        (str(name), value) for name, value in summary if name in _PRINTED_STATISTICS and value is not None
    ]
    name_width = max(len(name) for name, _ in statistics)
    lines = [f"Rasch analysis of {input_path.name}", ""]
    lines += [f"  {name:<{name_width}}  {_format_value(value)}" for name, value in statistics]
    if notes := [str(value) for name, value in summary if name == "note"]:
        lines += ["", "Notes", *map(_format_bullet, notes)]
    messages = [
        f"{str(severity).upper()}: {text} {action}" + f" Option: {fix}" * bool(fix)
        for severity, _, _, text, action, fix in findings
    ]
    if (omitted_count := len(messages) - _MAX_PRINTED_FINDINGS) > 0:
        messages[_MAX_PRINTED_FINDINGS:] = [f"{omitted_count} more: see --table findings."]
    lines += ["", "Findings", *map(_format_bullet, messages), "", f"Report: {report_path}"]
    _write_output("\n".join(lines) + "\n")


def _write_output(output: str | bytes) -> None:
    try:
        click.echo(output, nl=False)
    except BrokenPipeError:
        raise  # click exits quietly, as a pipeline expects
    except OSError as error:
        # Otherwise Python would retry the buffered output at exit, and print a second error.
        with suppress(OSError):
            sys.stdout.close()
        raise RaschError(
            f"The output cannot be written ({error.strerror}), so it is incomplete.",
            "Free disk space, or redirect it to another location.",
        ) from None


def _format_bullet(text: str) -> str:
    return textwrap.fill(
        text,
        79,
        break_long_words=False,
        break_on_hyphens=False,
        initial_indent="  - ",
        subsequent_indent="    ",
    )


def _format_value(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:z,.2f}"
    return f"{value:,}" if type(value) is int else str(value)


def format_csv(rows: CellRows) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def print_text(text: str, notes: tuple[str, ...] = ()) -> None:
    """Print `text` on stdout as UTF-8, regardless of the terminal's code page, and `notes` on stderr."""
    _write_output(text.encode())
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def _escape_formula(cell: Cell) -> Cell:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula (CSV injection)."""
    is_formula = (
        isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES) and parse_number(cell) is None
    )
    return f"'{cell}" if is_formula else cell
