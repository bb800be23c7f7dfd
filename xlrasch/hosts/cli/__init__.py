"""The xlrasch command. Numerical modules are imported inside the commands, so that --help is fast."""

import io
import sys
from pathlib import Path
from typing import Any

import click

import xlrasch
from xlrasch.core.cells import CellRows
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings, is_list_option
from xlrasch.core.progress import track_progress_stage
from xlrasch.hosts.cli.flags import add_analysis_flags, parse_flags
from xlrasch.hosts.cli.printing import format_csv, print_summary, print_text
from xlrasch.hosts.cli.status import show_progress_bar
from xlrasch.hosts.excel.commands import addin
from xlrasch.hosts.report_paths import get_default_report_path

_PATH_TYPE = click.Path(path_type=Path, readable=False)
_FITTING_PROGRESS_FRACTION = 0.3


class _CommandGroup(click.Group):
    """Converts a RaschError from any command to a message on stderr and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RaschError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(xlrasch.__version__, prog_name="xlrasch", message="%(prog)s %(version)s")
def main() -> None:
    """Rasch measurement for people whose data lives in Excel."""
    # Redirected output on Windows uses a code page, which may lack characters of a label or a path.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


main.add_command(addin)


@main.command()
@click.argument("file", type=_PATH_TYPE)
@click.option(
    "-o",
    "--output",
    type=_PATH_TYPE,
    metavar="REPORT.xlsx",
    help="The path of the report.  [default: FILE's name with -rasch.xlsx, in the current directory]",
)
@click.option("--overwrite", is_flag=True, help="Replace the report if it exists.")
@click.option("--table", metavar="NAME", help="Print one table, such as items, as CSV and write no report.")
@click.option(
    "--options",
    "options_path",
    type=_PATH_TYPE,
    metavar="REPORT.xlsx",
    help="Use the options stored in an earlier report. Flags override them.",
)
@click.option(
    "--figures", type=_PATH_TYPE, metavar="DIRECTORY", help="Also write every chart as SVG and PNG."
)
@add_analysis_flags
def analyze(
    file: Path,
    output: Path | None,
    overwrite: bool,
    sheet: str | None,
    table: str | None,
    options_path: Path | None,
    figures: Path | None,
    **flags: Any,
) -> None:
    """Measure the subjects and items in a file.

    FILE is a workbook (xlsx, xlsm, xls, xlsb, ods), text (csv, tsv, txt) or an SPSS or Stata file (sav,
    zsav, dta), with a row for each subject and a column for each item, or a Winsteps control file.
    Prints a summary and writes every table to a report.
    """
    settings = parse_flags(flags)
    if options_path is not None:
        sheet, settings = _apply_stored_options(options_path, file, sheet, settings)
    if table is None:
        output_path = output or get_default_report_path(file, Path(), overwrite=overwrite)
        with show_progress_bar():
            summary, findings = _write_report(file, output_path, overwrite, sheet, settings, figures)
        print_summary(file, summary, findings, output_path)
    elif flags["sections"] or figures:
        flag = "--figures" if figures else "--sections"
        raise RaschError(f"--table {table} writes no report, but {flag} is given.", "Omit one of them.")
    elif output is None:
        with show_progress_bar():
            from xlrasch.pipeline import compute_table
            from xlrasch.pipeline.data_sources import open_data

            result_table, notes = compute_table(table, *open_data(file, sheet, settings))
            text = format_csv(result_table.to_rows())
        print_text(text, notes)
    else:
        raise RaschError(f"--table {table} writes no report, but -o is given.", "Omit either --table or -o.")


@main.command()
@click.argument("file", type=_PATH_TYPE)
@add_analysis_flags
def measure(file: Path, sheet: str | None, **flags: Any) -> None:
    """Measure new subjects on the bank that --anchors names, and print them as CSV."""
    settings = parse_flags(flags)
    with show_progress_bar(), track_progress_stage(0, 1, "Measuring"):
        from xlrasch.pipeline.bank_scoring import measure_subjects
        from xlrasch.pipeline.data_sources import open_data

        table, notes = measure_subjects(*open_data(file, sheet, settings, estimates_items=False))
        text = format_csv(table.to_rows())
    print_text(text, notes)


@main.command()
@click.argument("file", type=_PATH_TYPE)
@click.argument("reports", type=_PATH_TYPE, nargs=-1, required=True)
def compare(file: Path, reports: tuple[Path, ...]) -> None:
    """Fit FILE with the options stored in each of REPORTS, and print a row for each as CSV."""
    with show_progress_bar():
        from xlrasch.pipeline import fit_selected_model, load_responses
        from xlrasch.pipeline.data_sources import open_data
        from xlrasch.pipeline.runs import build_run_table, summarize_run

        runs = {}
        for index, path in enumerate(reports):
            with track_progress_stage(index / len(reports), 1 / len(reports)):
                read_responses, settings = open_data(
                    file, *_apply_stored_options(path, file, None, Settings())
                )
                runs[str(path)] = summarize_run(
                    fit_selected_model(load_responses(read_responses, settings), settings), settings
                )
    print_text(format_csv(build_run_table(runs).to_rows()))


@main.command("winsteps-anchors")
@click.argument("file", type=_PATH_TYPE)
@add_analysis_flags
def winsteps_anchors(file: Path, sheet: str | None, **flags: Any) -> None:
    """Fit the responses in a file, and print the items as a Winsteps anchor file."""
    settings = parse_flags(flags)
    with show_progress_bar():
        from xlrasch.analyses.banking import format_winsteps_anchors
        from xlrasch.pipeline import load_and_fit
        from xlrasch.pipeline.data_sources import open_data

        text = format_winsteps_anchors(load_and_fit(*open_data(file, sheet, settings)))
    print_text(text)


@main.command()
@click.argument("file", required=False, type=_PATH_TYPE)
def dialog(file: Path | None) -> None:
    """Open the ribbon's dialog on a file."""
    from xlrasch.hosts.dialog import run_dialog

    run_dialog(file=file)


@main.command("examples")
@click.argument("directory", type=_PATH_TYPE)
def copy_examples(directory: Path) -> None:
    """Copy the example data and workbooks to DIRECTORY. No file is replaced."""
    source_directory = Path(xlrasch.__file__).parent / "examples"
    # A wheel has the workbooks inside the package, and a checkout beside it.
    workbook_directories = source_directory / "workbooks", source_directory.parents[1] / "workbook_templates"
    paths = [path for path in source_directory.glob("*.*") if path.suffix != ".py"]
    paths += next(filter(Path.is_dir, workbook_directories)).glob("*.xlsx")
    new_paths = [path for path in paths if not (directory / path.name).exists(follow_symlinks=False)]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for path in new_paths:
            path.copy_into(directory)
    except OSError as error:
        raise RaschError(
            f'"{directory}" cannot be written ({error.strerror}).', "Choose another directory."
        ) from None
    kept_count = len(paths) - len(new_paths)
    click.echo(
        f"Copied {len(new_paths)} files to {directory}."
        + f" Kept {kept_count} that exist." * bool(kept_count)
    )


def _apply_stored_options(
    report_path: Path, file: Path, sheet: str | None, settings: Settings
) -> tuple[str | None, Settings]:
    """The stored sheet applies only to a file of the stored name."""
    from xlrasch.readers.stored_options import read_stored_options

    stored = read_stored_options(report_path)
    if sheet is None and stored.source.get("file") == file.resolve().name:
        sheet = stored.source.get("sheet")
    for name in filter(is_list_option, settings.specified):
        if name in stored.texts:
            click.echo(
                f"A flag replaces the stored {name}={stored.texts[name]}. Repeat any entry to keep.", err=True
            )
    return sheet, stored.apply_overrides(settings)


def _write_report(
    input_path: Path,
    output_path: Path,
    overwrite: bool,
    sheet: str | None,
    settings: Settings,
    figure_directory: Path | None,
) -> tuple[CellRows, CellRows]:
    """Write the report, and return the rows of the summary table and of the findings table."""
    from xlrasch.pipeline import fit_selected_model, load_responses, run_analysis
    from xlrasch.pipeline.data_sources import open_data
    from xlrasch.pipeline.options import resolve_options
    from xlrasch.reporting import write_report
    from xlrasch.reporting.figures import check_figure_directory, write_figures
    from xlrasch.reporting.saving import check_output_path

    input_paths = [Path(name).absolute() for name in (input_path, settings.get_or_default("anchors")) if name]
    check_output_path(output_path, input_paths, overwrite=overwrite, overwrite_remedy="add --overwrite")
    if figure_directory:
        check_figure_directory(figure_directory, overwrite=overwrite)
    with track_progress_stage(0, _FITTING_PROGRESS_FRACTION):
        read_responses, settings = open_data(input_path, sheet, settings)
        calibration = fit_selected_model(load_responses(read_responses, settings), settings)
    with track_progress_stage(_FITTING_PROGRESS_FRACTION, 1 - _FITTING_PROGRESS_FRACTION):
        write_report(calibration, settings, output_path, overwrite=overwrite)
    if figure_directory:
        write_figures(calibration, resolve_options(settings).analysis, figure_directory)
    summary, findings = (run_analysis(name, calibration, settings) for name in ("summary", "findings"))
    return summary.to_rows(False), findings.to_rows(False)
