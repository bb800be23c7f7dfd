"""The preview's widgets: tables of columns and codes, and the buttons that correct them."""

import tkinter as tk
from collections.abc import Callable
from functools import partial
from tkinter import font, ttk

from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import parse_number
from xlrasch.core.options.formatting import format_entries
from xlrasch.core.options.parsers import parse_labels
from xlrasch.hosts.dialog.column_grid import ColumnGrid
from xlrasch.hosts.dialog.corrections import (
    MISSING_CODE_LABEL,
    ROLE_EXCLUDED,
    ROLE_GROUPS,
    ROLE_ITEM,
    ROLE_LABELS,
    Corrections,
)
from xlrasch.hosts.dialog.order_window import OrderWindow
from xlrasch.hosts.dialog.preview import Preview
from xlrasch.hosts.dialog.table_view import PANE_WIDTH_POINTS, SelectionView, TableView


class PreviewPane:
    """`on_change` is called after each correction. `groups_variable` belongs to the field groups."""

    def __init__(
        self,
        parent: ttk.Frame,
        corrections: Corrections,
        groups_variable: tk.StringVar,
        on_change: Callable[[], None],
    ) -> None:
        self.corrections = corrections
        self._groups_variable = groups_variable
        self._on_change = on_change
        self.order_window: OrderWindow | None = None
        self.buttons: dict[str, ttk.Button] = {}
        line_height = font.nametofont("TkDefaultFont", parent).metrics("linespace")
        ttk.Style(parent).configure("Treeview", rowheight=line_height + 3)  # the default ignores the DPI
        message_frame = ttk.Frame(parent, height=4 * line_height + 2)
        message_frame.pack_propagate(False)
        message_frame.pack(fill="x")
        self.message_label = ttk.Label(message_frame, wraplength=f"{PANE_WIDTH_POINTS}p", anchor="nw")
        self.message_label.pack(fill="both", expand=True)
        self.column_table = ColumnGrid(parent)
        for role in (ROLE_ITEM, ROLE_LABELS, ROLE_GROUPS, ROLE_EXCLUDED):
            self._add_button(self.column_table, role.capitalize(), partial(self._assign_role, role))
        self._add_button(self.column_table, "Reverse", self._toggle_reversal)
        self.code_table = TableView(parent, {"Code": 110, "Cells": 50, "Read as": PANE_WIDTH_POINTS - 160}, 3)
        self._add_button(self.code_table, "Missing", self._mark_missing)
        self.buttons["Order..."] = self.code_table.add_button("Order...", self._open_order_window)
        self._add_button(self.code_table, "Recode as", self._recode_selection)
        self.score_entry = ttk.Entry(self.code_table.button_frame, width=5)
        self.score_entry.pack(side="left")
        self.score_entry.bind("<Return>", self._on_score_return)
        self._add_button(self.code_table, "Undo corrections", corrections.clear).pack(side="right", padx=0)

    def show_preview(self, preview: Preview) -> None:
        self.message_label.configure(
            text=preview.message, style="Error.TLabel" if preview.is_error else "TLabel"
        )
        self.column_table.show_rows(preview.columns, preview.doubtful_headings)
        if preview.doubtful_headings:
            self.column_table.select_rows(preview.doubtful_headings)
        self.code_table.show_rows(preview.codes)

    def set_enabled(self, enabled: bool) -> None:
        for control in (*self.buttons.values(), self.score_entry):
            control.state(["!disabled" if enabled else "disabled"])

    def _add_button(
        self, table: SelectionView, caption: str, apply_correction: Callable[[], None]
    ) -> ttk.Button:
        def on_press() -> None:
            apply_correction()
            self._on_change()

        self.buttons[caption] = table.add_button(caption, on_press)
        return self.buttons[caption]

    def _assign_role(self, role: str) -> None:
        headings = self.column_table.require_selection("column")
        if role == ROLE_LABELS and len(headings) > 1:
            raise RaschError(
                f"The role {role} takes one column, not {len(headings)}.", "Select a single column."
            )
        groups_text = self._groups_variable.get()
        groups = (
            [groups_text]
            if groups_text in self.column_table.row_keys
            else parse_labels("groups", groups_text)
        )
        other_groups = [heading for heading in groups if heading not in headings]
        self._groups_variable.set(
            format_entries([*other_groups, *headings] if role == ROLE_GROUPS else other_groups)
        )
        self.corrections.assign_role(headings, role)

    def _toggle_reversal(self) -> None:
        self.corrections.toggle_reversal(self.column_table.require_selection("column"))

    def _mark_missing(self) -> None:
        self.corrections.recode(self.code_table.require_selection("code"), None)

    def _open_order_window(self) -> None:
        """Offer the selected codes or, if fewer than two are selected, all words."""
        codes = self.code_table.get_selection()
        if len(set(codes)) < 2:
            codes = [code for code in self.code_table.row_keys if parse_number(code) is None]
        if len(codes := [code for code in dict.fromkeys(codes) if code != MISSING_CODE_LABEL]) < 2:
            raise RaschError("There are no word answers to order.", "Select two or more codes.")
        self.order_window = OrderWindow(self.code_table.tree, codes, self._score_in_order)

    def _score_in_order(self, codes: list[str]) -> None:
        for score, code in enumerate(codes):
            self.corrections.recode([code], str(score))
        self._on_change()

    def _recode_selection(self) -> None:
        self.corrections.recode(self.code_table.require_selection("code"), self.score_entry.get())
        self.score_entry.delete(0, "end")

    def _on_score_return(self, _: object) -> str:
        self.buttons["Recode as"].invoke()
        return "break"  # Enter would otherwise start the analysis
