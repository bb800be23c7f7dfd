"""The widgets of one field: caption, controls and error message."""

import tkinter as tk
from collections.abc import Callable
from tkinter import ttk

from xlrasch.hosts.dialog.fields import Field, FieldValue

_VERTICAL_PADDING = "2p"


def set_caption(
    widget: ttk.Label | ttk.Button | ttk.Checkbutton, caption: str, on_access_key: Callable[[], object]
) -> None:
    """Set the text of `widget`, and bind Alt and the letter after "&" to `on_access_key`."""
    marker_index = caption.find("&")
    widget["text"], widget["underline"] = caption.replace("&", ""), marker_index
    if marker_index >= 0:
        for letter in (caption[marker_index + 1].lower(), caption[marker_index + 1].upper()):
            widget.winfo_toplevel().bind(f"<Alt-{letter}>", lambda _: on_access_key())


class FieldRow:
    """Occupies two rows of the grid of `parent`, whose columns are captions, controls and buttons."""

    def __init__(
        self,
        parent: ttk.Frame,
        row_index: int,
        field: Field,
        value: FieldValue,
        on_button_press: Callable[[], None],
    ) -> None:
        self.field = field
        self.variable = (
            tk.BooleanVar(parent, value) if isinstance(value, bool) else tk.StringVar(parent, value)
        )
        control_frame = self.control_frame = ttk.Frame(parent)
        padding = 0 if field.is_inline else _VERTICAL_PADDING
        column_span = 1 if field.button_caption else 2
        control_frame.grid(row=row_index, column=1, columnspan=column_span, sticky="ew", pady=padding)
        self.controls = self._create_controls(control_frame)
        is_expanding = field.kind == "text"
        right_padding = 0 if is_expanding and not field.hint else "8p"
        for control in self.controls:
            control.pack(side="left", fill="x", expand=is_expanding, padx=(0, right_padding))
        if field.hint:
            ttk.Label(control_frame, text=field.hint, style="Secondary.TLabel").pack(side="left")
        if field.kind != "checkbox":
            label = ttk.Label(parent)
            set_caption(label, field.caption, self.set_focus)
            label.grid(row=row_index, column=0, sticky="w", padx=("8p", "10p"))
        if field.button_caption:
            button = ttk.Button(parent, command=on_button_press)
            set_caption(button, field.button_caption, button.invoke)
            button.grid(row=row_index, column=2, sticky="ew", padx=("5p", 0))
            self.controls.append(button)
        self.error_label = ttk.Label(parent, style="Error.TLabel", wraplength="290p")
        self.error_label.grid(row=row_index + 1, column=1, columnspan=2, sticky="w")
        self.error_label.grid_remove()

    def _create_controls(self, control_frame: ttk.Frame) -> list[ttk.Widget]:
        field, variable = self.field, self.variable
        if field.kind == "checkbox":
            checkbox = ttk.Checkbutton(control_frame, variable=variable)
            set_caption(checkbox, field.caption, checkbox.invoke)
            return [checkbox]
        if field.kind == "radio":
            return [
                ttk.Radiobutton(control_frame, text=choice, value=choice, variable=variable)
                for choice in field.choices
            ]
        if field.kind == "combobox":
            combobox = ttk.Combobox(control_frame, textvariable=variable, values=field.choices, width=14)
            combobox["state"] = "readonly"
            return [combobox]
        return [ttk.Entry(control_frame, textvariable=variable, width=16)]

    def set_value(self, value: FieldValue) -> None:
        self.variable.set(value)  # type: ignore[arg-type]
        self.show_text_end()

    def show_text_end(self) -> None:
        """Scroll an entry to its end, so that a long path shows its file name."""
        if isinstance(control := self.controls[0], ttk.Entry):
            control.xview("end")

    def set_focus(self) -> None:
        control = self.controls[0]
        control.focus_set()
        control.event_generate("<<TraverseIn>>")  # selects the text, as Tab does

    def set_enabled(self, enabled: bool) -> None:
        for control in self.controls:
            control.state(["!disabled" if enabled else "disabled"])

    def show_error(self, text: str) -> None:
        self.error_label["text"] = text
        self.controls[0].state(["invalid" if text else "!invalid"])
        if text:
            self.error_label.grid()
        else:
            self.error_label.grid_remove()
