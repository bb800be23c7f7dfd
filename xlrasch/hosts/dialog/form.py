"""The dialog's model, independent of tkinter: initial values, validation, the job and report delivery."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.core.cells import Range
from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import OPTIONS, Settings, merge_repeated_options, split_options
from xlrasch.core.options.stages import OPTIONAL_REPORT_SECTIONS
from xlrasch.hosts.dialog.corrections import Corrections
from xlrasch.hosts.dialog.fields import (
    DESTINATION_CURRENT_WORKBOOK,
    DESTINATION_FILE,
    DESTINATION_NEW_WORKBOOK,
    FILE_FORM_SECTIONS,
    SPREADSHEET_FORM_SECTIONS,
    FieldValues,
)
from xlrasch.hosts.dialog.job import FieldError, Job, create_temporary_report_path
from xlrasch.hosts.dialog.preferences import load_preferences, save_preferences
from xlrasch.hosts.dialog.preview import DataSource
from xlrasch.hosts.dialog.restoring import find_options_for_file, find_options_for_range
from xlrasch.hosts.dialog.spreadsheet import LiveSheet, Spreadsheet
from xlrasch.hosts.report_paths import get_default_report_path
from xlrasch.pipeline import load_responses
from xlrasch.pipeline.data_sources import check_encoding_applies, open_data_file
from xlrasch.pipeline.options import resolve_options
from xlrasch.pipeline.runs import RunSummary
from xlrasch.readers.layout import extract_response_matrix
from xlrasch.readers.ranges import build_unlabeled_matrix, read_range
from xlrasch.readers.sources import read_table
from xlrasch.readers.stored_options import StoredOptions
from xlrasch.readers.winsteps.detection import is_control_file
from xlrasch.reporting.saving import check_output_path, save_report

_BROWSE_REMEDY = "Press Browse to select one."


class DeliveryResult(NamedTuple):
    output_path: Path | None  # None if the report went to the spreadsheet
    notice: str | None  # why the report is not at the requested destination


@contextmanager
def assign_errors_to_field(field_name: str) -> Iterator[None]:
    """Convert a RaschError or OSError to a FieldError for `field_name`."""
    try:
        yield
    except RaschError as error:
        raise FieldError(field_name, error.cause, error.remedy) from None
    except OSError as error:
        raise FieldError(field_name, f"The path is invalid ({error.strerror}).", "Choose another.") from None


def parse_path(text: object) -> Path:
    """Return a typed path without the quotation marks that Windows adds to a copied one."""
    return Path(str(text).strip().strip('"'))


class Form:
    def __init__(self, spreadsheet: Spreadsheet | None = None, file: Path | None = None) -> None:
        self.spreadsheet = spreadsheet
        self.input_path = file
        self.corrections = Corrections()
        self.applied_findings: list[Finding] = []  # their fixes are added to the options
        self.runs: list[RunSummary] = []
        self._data_file_paths: tuple[Path, ...] = ()  # of the data last opened, with a control file's inputs
        self.sections = FILE_FORM_SECTIONS if spreadsheet is None else SPREADSHEET_FORM_SECTIONS
        self.fields = {field.name: field for fields in self.sections.values() for field in fields}

    def get_initial_values(self) -> FieldValues:
        values = {name: field.default for name, field in self.fields.items()}
        persistent_names = self._list_persistent_fields()
        values |= {name: text for name, text in load_preferences().items() if name in persistent_names}
        if self.spreadsheet is not None:
            with suppress(RaschError):  # if a chart is selected, for example, the field stays empty
                values["range"] = self.spreadsheet.get_selection()
        elif self.input_path is not None:
            values["file"] = str(self.input_path)
        return values

    def suggest_output_path(self, values: FieldValues) -> str:
        """Return an unused report path beside the input file, or "" if that file does not exist."""
        input_path = parse_path(values.get("file", ""))
        with suppress(OSError):
            if input_path.is_file():
                return str(get_default_report_path(input_path, input_path.parent))
        return ""

    def get_disabled_fields(self, values: FieldValues) -> set[str]:
        """Return the names of the fields that do not apply under `values`."""
        if values.get("destination", DESTINATION_FILE) == DESTINATION_FILE:
            return {"live"}
        # The live sheet's option cells cannot store an anchor range, so its measures would be unanchored.
        return (
            {"output", "live"}
            if self._has_anchor_range(values) or "facets=" in str(values["more"]) or values["facets"]
            else {"output"}
        )

    def validate_fields(self, values: FieldValues) -> dict[str, str]:
        """Return error messages by field name, from the checks that do not read the data."""
        errors = {}
        for name in self.fields:
            try:
                with assign_errors_to_field(name):
                    self._validate_field(name, values)
            except FieldError as error:
                errors[name] = str(error)
        return errors

    def resolve_output_path(self, values: FieldValues) -> Path | None:
        """Return the report's path, or None if the report goes to the spreadsheet."""
        if "output" in self.get_disabled_fields(values):
            return None
        path = parse_path(values["output"])
        if not path.name:
            raise RaschError("The output path has no file name.", "Enter one, or press Browse.")
        if not path.suffix:
            path = path.with_suffix(".xlsx")
        check_output_path(path, self._iter_input_paths(values), overwrite=True)
        return path

    def clear_history(self) -> None:
        """Drop everything that belongs to one data set."""
        self.corrections.clear()
        self.applied_findings, self.runs = [], []

    def get_default_option_values(self) -> FieldValues:
        names = (*OPTIONS, *OPTIONAL_REPORT_SECTIONS, "more")
        return {
            name: field.default
            for name, field in self.fields.items()
            if name in names and not field.is_persistent
        }

    def find_stored_options(self, values: FieldValues) -> StoredOptions | None:
        if self.spreadsheet is not None:
            return find_options_for_range(self.spreadsheet, str(values["range"]))
        return find_options_for_file(parse_path(values["file"]), str(values["sheet"]))

    def create_job(
        self, values: FieldValues, applied_findings: Sequence[Finding] = (), writes_report: bool = True
    ) -> Job:
        source, settings = self._open_data_source(values, self._build_settings(values), applied_findings)
        return Job(
            source.read_responses,
            settings,
            bool(values["eliminate"]),
            applied_findings,
            writes_report,
            tuple(self.runs),
            str(values.get("range", "")).strip() or None,
            has_links=not (writes_report and self._has_sheet_name_conflict(values)),
        )

    def _has_sheet_name_conflict(self, values: FieldValues) -> bool:
        """Beside an earlier report, links would lead to that report's sheets."""
        if self.spreadsheet is not None and values["destination"] == DESTINATION_CURRENT_WORKBOOK:
            with suppress(RaschError):
                self.spreadsheet.read_range("Summary!A1:B2")
                return True
        return False

    def create_preview_source(self, values: FieldValues) -> DataSource:
        """Return the data to preview. Invalid option fields are ignored; `validate_fields` reports them."""
        self._validate_field("file" if self.spreadsheet is None else "range", values)
        settings = self._apply_extra_options(self._parse_valid_options(values), values)
        if self.spreadsheet is None and (anchors := self._resolve_anchors(values)):
            settings = settings.with_options({"anchors": anchors})  # they override a control file's
        return self._open_data_source(values, settings, self.applied_findings)[0]

    def deliver_report(self, report: bytes, values: FieldValues, *, overwrite: bool) -> DeliveryResult:
        """Save the report or add it to the spreadsheet. No other step modifies the user's files."""
        notice = None
        with assign_errors_to_field("output"):
            if output_path := self.resolve_output_path(values):
                save_report(report, output_path, self._iter_input_paths(values), overwrite=overwrite)
        if output_path is None and self.spreadsheet is not None:
            has_live_sheet = values["live"] and "live" not in self.get_disabled_fields(values)
            live_sheet = self._build_live_sheet(values) if has_live_sheet else None
            new_workbook = values["destination"] == DESTINATION_NEW_WORKBOOK
            with create_temporary_report_path() as path:
                path.write_bytes(report)
                notice = self.spreadsheet.deliver_report(path, live_sheet, new_workbook=new_workbook)
        save_preferences({name: values[name] for name in self._list_persistent_fields()})
        return DeliveryResult(output_path, notice)

    def _iter_input_paths(self, values: FieldValues) -> Iterator[Path]:
        """A generator, so that the spreadsheet is queried only if the output file exists."""
        if self.spreadsheet is None:
            yield parse_path(values["file"]).absolute()
            yield from self._data_file_paths
        else:
            yield from self.spreadsheet.list_workbook_paths()
        if not self._has_anchor_range(values):
            yield parse_path(values["anchors"]).absolute()

    def _list_persistent_fields(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.is_persistent]

    def _validate_field(self, name: str, values: FieldValues) -> None:
        if name == "anchors":
            if isinstance(path := self._resolve_anchors(values), str) and not Path(path).is_file():
                raise RaschError(f'There is no file "{Path(path).name}".', _BROWSE_REMEDY)
        elif name in OPTIONS:
            Settings().with_options({name: values[name]})
        elif name == "more":
            self._apply_extra_options(self._parse_valid_options(values), values)
        elif name == "output":
            self.resolve_output_path(values)
        elif name == "range" and not str(values[name]).strip():
            raise RaschError("No range is specified.", "Select the scores, then press Use selection.")
        elif name == "file" and not parse_path(values[name]).is_file():
            file_name = parse_path(values[name]).name
            cause = f'There is no file "{file_name}".' if values[name] else "No file is specified."
            raise RaschError(cause, _BROWSE_REMEDY)

    def _parse_valid_options(self, values: FieldValues) -> Settings:
        """Return the settings of the option fields. Invalid ones are omitted and validated separately."""
        settings = Settings()
        for name in (self.fields.keys() & OPTIONS.keys()) - {"anchors"}:
            with suppress(RaschError):
                settings = settings.with_options({name: values[name]})
        return settings

    def _apply_extra_options(self, settings: Settings, values: FieldValues) -> Settings:
        """Return `settings` with the options in the field More options."""
        extra_options = merge_repeated_options(split_options(str(values["more"])))
        for raw_name in extra_options:
            if (name := raw_name.strip().lower()) in self.fields and name in OPTIONS:
                raise RaschError(f"The option {name} has its own field.", "Set it in that field.")
        return settings.with_options(extra_options)

    def _build_settings(self, values: FieldValues) -> Settings:
        field_options = {name: value for name, value in values.items() if name in OPTIONS}
        settings = Settings().with_options(field_options | {"anchors": self._resolve_anchors(values)})
        sections = [name for name in OPTIONAL_REPORT_SECTIONS if values[name]]
        settings = settings.with_options({"sections": sections})
        return self._apply_extra_options(settings, values)

    def _has_anchor_range(self, values: FieldValues) -> bool:
        path = parse_path(values["anchors"])
        with suppress(OSError):  # on Windows, is_file() can raise for a name such as Bank!A1:B9
            if path.is_file():
                return False
        return self.spreadsheet is not None and bool(path.name)

    def _resolve_anchors(self, values: FieldValues) -> Sequence[Sequence[object]] | str | None:
        """Return the cells of an anchor range, or the absolute path of a file, as a live sheet needs it."""
        if self.spreadsheet is not None and self._has_anchor_range(values):
            with assign_errors_to_field("anchors"):
                return self.spreadsheet.read_range(str(values["anchors"]).strip()).rows
        path = parse_path(values["anchors"])
        return str(path.absolute()) if path.name else None

    def _read_data_range(self, values: FieldValues) -> Range:
        """Called before the job starts, because calls to the spreadsheet must not overlap."""
        assert self.spreadsheet is not None
        with assign_errors_to_field("range"):
            return self.spreadsheet.read_range(str(values["range"]).strip())

    def _open_data_source(
        self, values: FieldValues, settings: Settings, applied_findings: Sequence[Finding]
    ) -> tuple[DataSource, Settings]:
        """Return the data, and `settings` with the options that it implies and then the corrections and
        fixes.
        """
        if self.spreadsheet is not None:
            settings = self._apply_corrections_and_fixes(settings, applied_findings)
            source = self._create_range_source(values, settings)
            check_encoding_applies(source.read_responses, settings)
            return source, settings
        path = parse_path(values["file"])
        # The field cannot be empty, so its default must not override the control file's model.
        if settings.specified.get("model") == OPTIONS["model"].default and is_control_file(path):
            settings = settings.without_options("model")
        with assign_errors_to_field("file"):
            file, settings = open_data_file(path, str(values["sheet"]) or None, settings)
        self._data_file_paths = file.input_paths
        settings = self._apply_corrections_and_fixes(settings, applied_findings)
        return DataSource(file, file.extract_matrix, resolve_options(settings).read), settings

    def _apply_corrections_and_fixes(
        self, settings: Settings, applied_findings: Sequence[Finding]
    ) -> Settings:
        fixes = (finding.fix for finding in applied_findings)
        return reduce(Settings.add_options, fixes, self.corrections.apply_to_settings(settings))

    def _create_range_source(self, values: FieldValues, settings: Settings) -> DataSource:
        options = resolve_options(settings).read
        cells = self._read_data_range(values)
        if values["headings"]:
            return DataSource(partial(read_table, cells), partial(extract_response_matrix, cells), options)
        if options.items_in == "rows" or options.labels:
            raise RaschError(
                "items_in=rows and labels require headings.",
                "Include them, and select The range has headings.",
            )
        return DataSource(partial(read_range, cells, False), lambda _: build_unlabeled_matrix(cells), options)

    def _build_live_sheet(self, values: FieldValues) -> LiveSheet:
        settings = self._apply_corrections_and_fixes(self._build_settings(values), self.applied_findings)
        has_headings = bool(values["headings"])
        cells = self._read_data_range(values)
        options = resolve_options(settings).read
        responses = load_responses(
            partial(read_table, cells) if has_headings else partial(read_range, cells, False), settings
        )
        live_sheet = LiveSheet(str(values["range"]).strip(), has_headings, settings)
        subject_count, item_count = responses.scores.shape
        if (subject_count + has_headings, item_count + has_headings) == (len(cells.rows), len(cells.rows[0])):
            if not has_headings:
                return live_sheet
            with suppress(RaschError):
                if np.array_equal(read_range(cells, True, options).scores, responses.scores):
                    return live_sheet
        return replace(live_sheet, detected_shape=(subject_count, item_count))
