"""The dialog's tkinter window: layout and event handlers for a Form."""

import tkinter as tk
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from tkinter import filedialog, messagebox, ttk
from types import TracebackType

import click

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.fixes import extends_testlet
from xlrasch.core.errors import RaschError
from xlrasch.hosts.dialog.field_row import FieldRow, set_caption
from xlrasch.hosts.dialog.fields import LINKING_SECTION, PREVIEW_SECTION, Field, FieldValues
from xlrasch.hosts.dialog.findings_pane import FindingsPane, RunsPane
from xlrasch.hosts.dialog.form import DeliveryResult, Form, assign_errors_to_field, parse_path
from xlrasch.hosts.dialog.job import FieldError, RunningJob, build_numbered_run_table
from xlrasch.hosts.dialog.preview import Preview, start_preview
from xlrasch.hosts.dialog.preview_pane import PreviewPane
from xlrasch.hosts.dialog.restoring import convert_to_field_values
from xlrasch.readers.files import TABLE_SUFFIXES
from xlrasch.readers.stored_options import StoredOptions, read_stored_options

WINDOW_TITLE = "Rasch analysis"
_POLL_INTERVAL_MS = 30
_PREVIEW_DEBOUNCE_MS = 400
_FINDINGS_TAB_INDEX = 1
_MESSAGE_WIDTH = "800p"
_DATA_SOURCE_FIELDS = ("file", "sheet", "range", "headings")
_PREVIEW_FIELDS = (
    *_DATA_SOURCE_FIELDS,
    "model",
    "highest",
    "groups",
    "more",
    "key",
    "unanswered",
    "items_in",
)


class Dialog:
    def __init__(self, root: tk.Tk, form: Form) -> None:
        self.root, self.form = root, form
        self.rows: dict[str, FieldRow] = {}
        self.running_job: RunningJob | None = None
        self.is_delivering = False
        self._poll_timer_id = ""
        self._suggested_output = ""
        self._restored_values: FieldValues = {}
        self._is_data_source_new = True
        self.preview_timer_id = ""  # set while a preview is scheduled or running
        root.title(WINDOW_TITLE)
        root.resizable(True, False)
        root.report_callback_exception = self._show_exception
        body = ttk.Frame(root, padding=("14p", "4p", "14p", "8p"))
        body.pack(fill="both", expand=True)
        self._build_fields(body)
        self._build_footer(body)
        for key in ("<Return>", "<KP_Enter>"):
            root.bind(key, self._on_return)
        root.bind("<Escape>", lambda _: self.cancel())
        root.protocol("WM_DELETE_WINDOW", self.close)
        self._suggest_output_path()
        self._update_controls()
        self._show_window()
        self._schedule_preview(0)

    def get_values(self) -> FieldValues:
        return {name: row.variable.get() for name, row in self.rows.items()}

    def analyze(self) -> None:
        if not self._validate_fields():
            return
        values = self.get_values()
        output_path = self.form.resolve_output_path(values)
        overwrite = output_path is not None and output_path.exists()
        question = f'"{output_path}" exists already. Replace it?'
        if overwrite and not messagebox.askyesno(
            WINDOW_TITLE, question, icon="warning", default="no", parent=self.root
        ):
            self.rows["output"].set_focus()
            return
        self._start_job(self.form.applied_findings, writes_report=True, overwrite=overwrite)

    def apply_fix(self, finding: Finding) -> None:
        if self._validate_fields():
            self._start_job([*self.form.applied_findings, finding], writes_report=False)

    def undo_fix(self, index: int) -> None:
        if self._validate_fields():
            findings = self.form.applied_findings
            remaining = [
                each for each in findings[index + 1 :] if not extends_testlet(each.fix, findings[index].fix)
            ]
            self._start_job([*findings[:index], *remaining], writes_report=False)

    def load_options(self) -> None:
        initial_path = parse_path(self.get_values().get("file", ""))
        if selected_path := filedialog.askopenfilename(
            parent=self.root, initialdir=initial_path.parent, filetypes=[("Reports", ".xlsx")]
        ):
            self._restore_options(read_stored_options(Path(selected_path)))

    def reset_options(self) -> None:
        self._is_data_source_new = False
        self.form.corrections.clear()
        self.form.applied_findings = []
        self.findings_pane.show_findings((), ())
        self._set_values(self.form.get_default_option_values())

    def _set_values(self, values: FieldValues) -> None:
        for name, value in values.items():
            self.rows[name].set_value(value)

    def _restore_options(self, stored: StoredOptions) -> None:
        self.reset_options()
        self._set_values(convert_to_field_values(stored, self.form.fields))
        self._restored_values = {
            name: self.get_values()[name] for name in self.form.get_default_option_values()
        }
        if self._restored_values != self.form.get_default_option_values():
            self._set_status("The options of an earlier report are restored. Reset options removes them.")

    def _restore_options_for_new_data(self) -> None:
        """Options that the user has typed are never replaced."""
        values, defaults = self.get_values(), self.form.get_default_option_values()
        if self._is_data_source_new and {name: values[name] for name in defaults} in (
            defaults,
            self._restored_values,
        ):
            if stored := self.form.find_stored_options(values):
                self._restore_options(stored)
            elif self._restored_values:
                self._set_values(defaults)
                self._restored_values = {}
        self._is_data_source_new = False

    def _validate_fields(self) -> bool:
        self._set_status("")
        errors = self.form.validate_fields(self.get_values())
        for name, row in self.rows.items():
            row.show_error(errors.get(name, ""))
        if errors:
            self.rows[next(iter(errors))].set_focus()
        return not errors

    def _start_job(
        self, applied_findings: list[Finding], *, writes_report: bool, overwrite: bool = False
    ) -> None:
        """`applied_findings` become those of the form only if the job succeeds."""
        values, self._is_data_source_new = self.get_values(), False
        self._set_status("Reading the data...")
        self.root.update_idletasks()
        self.running_job = RunningJob(self.form.create_job(values, applied_findings, writes_report))
        self._update_controls()
        self._poll_job(self.running_job, values, overwrite)

    def cancel(self) -> None:
        """Stop the analysis, or close the window if none is running. Delivery cannot be cancelled."""
        if self.is_delivering:
            return
        if self.running_job is None:
            self.close()
        else:
            self._stop_job()
            self._set_status("Cancelled. Nothing was changed.")

    def close(self) -> None:
        if self.is_delivering:
            return
        self._stop_job()
        self._cancel_preview()
        self.root.destroy()

    def _build_fields(self, body: ttk.Frame) -> None:
        columns_frame = ttk.Frame(body)
        columns_frame.pack(fill="x")
        left_frame, right_frame = ttk.Frame(columns_frame), ttk.Frame(columns_frame)
        for column_index, frame in enumerate((left_frame, right_frame)):
            frame.grid(row=0, column=column_index, sticky="nsew", padx=("16p" if column_index else 0, 0))
            frame.columnconfigure(1, weight=1)
            columns_frame.columnconfigure(column_index, weight=1, minsize="385p")
        values = self.form.get_initial_values()
        row_indices = count(step=2)
        for title, fields in self.form.sections.items():
            parent = right_frame if title in (PREVIEW_SECTION, LINKING_SECTION) else left_frame
            if title != PREVIEW_SECTION:
                heading = ttk.Frame(parent)
                heading.grid(row=next(row_indices), columnspan=3, sticky="ew", pady=("7p", "2p"))
                ttk.Label(heading, text=title, style="Section.TLabel").pack(side="left", padx=(0, "6p"))
                ttk.Separator(heading).pack(side="left", fill="x", expand=True)
            else:
                parent = self._build_tabs(parent, next(row_indices))
                preview_frame = ttk.Frame(parent)
                preview_frame.grid(row=0, columnspan=3, sticky="nsew", pady=(0, "4p"))
                groups_variable = self.rows["groups"].variable
                assert isinstance(groups_variable, tk.StringVar)
                self.preview_pane = PreviewPane(
                    preview_frame, self.form.corrections, groups_variable, self._on_correction
                )
            for field in fields:
                self._add_row(parent, next(row_indices), field, values)

    def _build_tabs(self, parent: ttk.Frame, row_index: int) -> ttk.Frame:
        """Return the tab of the preview."""
        self.notebook = ttk.Notebook(parent)
        self.notebook.grid(row=row_index, columnspan=3, sticky="nsew", pady=("7p", 0))
        self.notebook.enable_traversal()
        tabs = {
            title: ttk.Frame(self.notebook, padding="5p") for title in (PREVIEW_SECTION, "Findings", "Runs")
        }
        for title, tab in tabs.items():
            self.notebook.add(tab, text=title)
        self.findings_pane = FindingsPane(tabs["Findings"], self.apply_fix, self.undo_fix)
        self.runs_pane = RunsPane(tabs["Runs"])
        tabs[PREVIEW_SECTION].columnconfigure(1, weight=1)
        return tabs[PREVIEW_SECTION]

    def _add_row(self, parent: ttk.Frame, row_index: int, field: Field, values: FieldValues) -> None:
        if field.is_inline:
            parent = ttk.Frame(list(self.rows.values())[-1].control_frame)
            parent.pack(side="left")
        row = FieldRow(
            parent, row_index, field, values[field.name], partial(self._on_button_press, field.name)
        )
        self.rows[field.name] = row
        row.variable.trace_add("write", partial(self._on_edit, row))
        for control in row.controls:
            control.bind("<FocusIn>", partial(self._show_help, row))
            control.bind("<Enter>", partial(self._show_help, row))
            control.bind("<FocusOut>", partial(self._on_focus_out, row))

    def _build_footer(self, body: ttk.Frame) -> None:
        ttk.Separator(body).pack(fill="x", pady=("5p", "4p"))
        message_frame = ttk.Frame(body)
        message_frame.pack(fill="x")
        message_frame.columnconfigure(0, minsize=_MESSAGE_WIDTH)
        message_frame.rowconfigure(0, minsize="22p")  # keeps the size constant as the help changes
        self.help_label = ttk.Label(message_frame, style="Secondary.TLabel", wraplength=_MESSAGE_WIDTH)
        self.status_label = ttk.Label(message_frame, wraplength=_MESSAGE_WIDTH, anchor="nw")
        self.help_label.grid(row=0, column=0, sticky="nw")
        self.status_label.grid(row=0, column=0, sticky="nsew")
        self.status_label.grid_remove()
        button_frame = ttk.Frame(body)
        button_frame.pack(fill="x", pady=("4p", 0))
        button_frame.columnconfigure(0, weight=1)
        self.progress_bar = ttk.Progressbar(button_frame, maximum=1)
        self.progress_bar.grid(row=0, column=0, sticky="ew", padx=(0, "10p"))
        self.open_button = ttk.Button(button_frame, text="Open report")
        self.open_button.grid(row=0, column=0, sticky="w")
        self.open_button.grid_remove()
        self.analyze_button = ttk.Button(button_frame, command=self.analyze, default="active")
        set_caption(self.analyze_button, "&Analyze", self.analyze_button.invoke)
        self.analyze_button.grid(row=0, column=3, padx=("14p", "5p"))
        self.cancel_button = ttk.Button(button_frame, command=self.cancel)
        self.cancel_button.grid(row=0, column=4)
        self.option_buttons = [
            ttk.Button(button_frame, text="Load options...", command=self.load_options),
            ttk.Button(button_frame, text="Reset options", command=self.reset_options),
        ]
        for column_index, button in enumerate(self.option_buttons, 1):
            button.grid(row=0, column=column_index, padx=("5p", 0))

    def _show_window(self) -> None:
        root = self.root
        root.update_idletasks()
        width, height = root.winfo_reqwidth(), root.winfo_reqheight()
        root.minsize(width, 1)
        x_offset = max((root.winfo_screenwidth() - width) // 2, 0)
        y_offset = max((root.winfo_screenheight() - height) // 3, 0)
        root.geometry(f"+{x_offset}+{y_offset}")
        # The dialog must stay visible while the user selects cells in the spreadsheet.
        root.attributes("-topmost", self.form.spreadsheet is not None)
        root.deiconify()
        root.focus_force()
        next(iter(self.rows.values())).set_focus()
        for row in self.rows.values():
            row.show_text_end()

    def _update_controls(self) -> None:
        is_idle = self.running_job is None
        disabled_fields = self.form.get_disabled_fields(self.get_values())
        for name, row in self.rows.items():
            row.set_enabled(is_idle and name not in disabled_fields)
            if name in disabled_fields:
                row.show_error("")
        self.preview_pane.set_enabled(is_idle)
        self.findings_pane.set_enabled(is_idle)
        for button in (self.analyze_button, *self.option_buttons):
            button.state(["!disabled" if is_idle else "disabled"])
        self.cancel_button.state(["disabled" if self.is_delivering else "!disabled"])
        self.cancel_button["text"] = "Close" if is_idle else "Cancel"
        if is_idle:
            self.progress_bar.grid_remove()
        else:
            self.open_button.grid_remove()
            self.progress_bar.grid()

    def _set_status(self, text: str, *, is_error: bool = False) -> None:
        """Show `text` instead of the field help, until the next edit."""
        self.status_label.configure(text=text, style="Error.TLabel" if is_error else "TLabel")
        if text:
            self.status_label.grid()
        else:
            self.status_label.grid_remove()

    def _show_help(self, row: FieldRow, _: object) -> None:
        self.help_label["text"] = row.field.help

    def _on_edit(self, row: FieldRow, *_: object) -> None:
        self._set_status("")
        if row.field.name == "file":
            self._suggest_output_path()
        if row.field.name in _DATA_SOURCE_FIELDS:
            self._is_data_source_new = True
            self.form.clear_history()
            self._show_history(())
        if row.error_label["text"]:
            self._validate_row(row)
        self._update_controls()
        if row.field.name in _PREVIEW_FIELDS:
            self._schedule_preview(_PREVIEW_DEBOUNCE_MS)

    def _on_correction(self) -> None:
        self._set_status("")
        self._schedule_preview(0)

    def _cancel_preview(self) -> None:
        if self.preview_timer_id:
            self.root.after_cancel(self.preview_timer_id)
        self.preview_timer_id = ""

    def _schedule_preview(self, delay_ms: int) -> None:
        self._cancel_preview()
        self.preview_timer_id = self.root.after(delay_ms, self._start_preview)

    def _start_preview(self) -> None:
        self._restore_options_for_new_data()
        self._cancel_preview()  # a restored value schedules another
        try:
            source = self.form.create_preview_source(self.get_values())
        except RaschError as error:
            self.preview_pane.show_preview(Preview(str(error), is_error=True))
        else:
            self.preview_pane.message_label.configure(text="Reading the data...", style="Secondary.TLabel")
            self._poll_preview(start_preview(source))

    def _poll_preview(self, future: Future[Preview]) -> None:
        if future.done():
            self.preview_timer_id = ""
            self.preview_pane.show_preview(future.result())
        else:
            self.preview_timer_id = self.root.after(_POLL_INTERVAL_MS, self._poll_preview, future)

    def _on_focus_out(self, row: FieldRow, _: object) -> None:
        # An empty field is not validated, because the focus may be moving to its button.
        if row.variable.get() and not row.error_label["text"] and self.running_job is None:
            self._validate_row(row)

    def _validate_row(self, row: FieldRow) -> None:
        row.show_error(self.form.validate_fields(self.get_values()).get(row.field.name, ""))

    def _suggest_output_path(self) -> None:
        """Derive the output path from the input path, unless the user has entered one."""
        values = self.get_values()
        if values["output"] in ("", self._suggested_output):
            self._suggested_output = self.form.suggest_output_path(values)
            self.rows["output"].set_value(self._suggested_output)

    def _on_return(self, event: tk.Event[tk.Misc]) -> None:
        (event.widget if isinstance(event.widget, ttk.Button) else self.analyze_button).invoke()

    def _on_button_press(self, name: str) -> None:
        row = self.rows[name]
        if name == "range" and self.form.spreadsheet is not None:
            with assign_errors_to_field(name):
                row.set_value(self.form.spreadsheet.get_selection())
        elif selected_path := self._prompt_for_path(
            parse_path(row.variable.get()), is_output=name == "output"
        ):
            row.set_value(str(Path(selected_path)))

    def _prompt_for_path(self, initial_path: Path, *, is_output: bool) -> str | tuple[()]:
        if is_output:
            return filedialog.asksaveasfilename(
                parent=self.root,
                initialdir=initial_path.parent,
                initialfile=initial_path.name,
                defaultextension=".xlsx",
                filetypes=[("Excel workbook", ".xlsx")],
                confirmoverwrite=False,  # analyze() confirms, for typed names too
            )
        file_types = [("Data files", TABLE_SUFFIXES), ("All files", ("*",))]  # a control file has any suffix
        return filedialog.askopenfilename(
            parent=self.root, initialdir=initial_path.parent, filetypes=file_types
        )

    def _poll_job(self, job: RunningJob, values: FieldValues, overwrite: bool) -> None:
        if not job.result_future.done():
            self.progress_bar["value"], description = job.progress
            self._set_status(f"{description}...")
            self._poll_timer_id = self.root.after(_POLL_INTERVAL_MS, self._poll_job, job, values, overwrite)
            return
        if job.result_future.exception():
            self._stop_job()
        findings, self.form.runs, report = job.result_future.result()
        self.form.applied_findings = list(job.applied_findings)
        self._show_history(findings)
        self.notebook.select(_FINDINGS_TAB_INDEX)  # type: ignore[no-untyped-call]
        if report is None:
            self._stop_job()
            self._set_status("Refitted. Press Analyze when you want the report.")
            self._schedule_preview(0)
            return
        self.is_delivering = True
        self._cancel_preview()  # it would call the spreadsheet concurrently
        self._update_controls()
        self._set_status("Delivering the report...")
        # A busy spreadsheet can block for seconds. At exit Python joins the thread, so a rollback completes.
        executor = ThreadPoolExecutor(1)
        delivery = executor.submit(self.form.deliver_report, report, values, overwrite=overwrite)
        self._poll_delivery(delivery)
        executor.shutdown(wait=False)

    def _show_history(self, findings: Sequence[Finding]) -> None:
        self.findings_pane.show_findings(findings, self.form.applied_findings)
        self.runs_pane.show_runs(build_numbered_run_table(self.form.runs))

    def _poll_delivery(self, delivery: Future[DeliveryResult]) -> None:
        if not delivery.done():
            self._poll_timer_id = self.root.after(_POLL_INTERVAL_MS, self._poll_delivery, delivery)
            return
        self.is_delivering = False
        self._stop_job()
        output_path, notice = delivery.result()
        if notice:
            messagebox.showinfo(WINDOW_TITLE, notice, parent=self.root)
        if output_path is None:
            self._set_status("The report is in the spreadsheet.")
            return
        self._set_status(f"The report is saved as {output_path.absolute()}")
        self.open_button["command"] = partial(click.launch, str(output_path.absolute()))
        self.open_button.grid()

    def _stop_job(self) -> None:
        if self._poll_timer_id:
            self.root.after_cancel(self._poll_timer_id)
        if self.running_job is not None:
            self.running_job.cancel()
        self.running_job, self._poll_timer_id = None, ""
        self._update_controls()

    def _show_exception(
        self, error_type: type[BaseException], error: BaseException, _: TracebackType | None
    ) -> None:
        """Display an exception from any callback, because the process may have no console."""
        if isinstance(error, FieldError):
            self._set_status("")
            self.rows[error.field_name].show_error(str(error))
            self.rows[error.field_name].set_focus()
        elif isinstance(error, RaschError):
            self._set_status(str(error), is_error=True)
        else:
            self._set_status(f"Unexpected error ({error_type.__name__}: {error}).", is_error=True)
