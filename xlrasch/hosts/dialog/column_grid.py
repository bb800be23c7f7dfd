"""The data's columns in a grid, so that those of an ordinary sheet are all visible."""

import math
import tkinter as tk
from collections.abc import Collection, Sequence
from functools import partial
from tkinter import ttk

from xlrasch.core.errors import truncate_text
from xlrasch.hosts.dialog.corrections import ROLE_ITEM
from xlrasch.hosts.dialog.table_view import PANE_WIDTH_POINTS, SelectionView

_LIST_COUNT, _VISIBLE_ROW_COUNT = 4, 10
_MAX_HEADING_LENGTH = 14
_SHIFT_OR_CONTROL_MASK = 0b101
_DOUBTFUL_COLOR, _OTHER_ROLE_COLOR = "#FDF0CC", "#E4E8EE"


class ColumnGrid(SelectionView):
    """Lists that scroll together, filled downwards. A label states the role of the selected column."""

    def __init__(self, parent: ttk.Frame) -> None:
        self.rows: Sequence[Sequence[str]] = []
        self._rows_per_list = _VISIBLE_ROW_COUNT
        frame = ttk.Frame(parent)
        frame.pack(fill="both", expand=True, pady=("4p", 0))
        scrollbar = ttk.Scrollbar(frame, command=self._scroll_lists)
        scrollbar.pack(side="right", fill="y")
        self.lists = []
        for _ in range(_LIST_COUNT):
            listbox = tk.Listbox(
                frame, height=_VISIBLE_ROW_COUNT, width=1, selectmode="extended", exportselection=False
            )
            listbox.configure(borderwidth=0, yscrollcommand=scrollbar.set)
            listbox.pack(side="left", fill="both", expand=True)
            listbox.bind("<Button-1>", partial(self._on_click, listbox))
            listbox.bind("<<ListboxSelect>>", lambda _: self._show_details())
            self.lists.append(listbox)
        detail_frame = ttk.Frame(parent, height="15p", width=f"{PANE_WIDTH_POINTS}p")
        detail_frame.pack_propagate(False)
        detail_frame.pack(fill="x")
        self.detail_label = ttk.Label(detail_frame, style="Secondary.TLabel")
        self.detail_label.pack(fill="both", expand=True)
        super().__init__(parent)

    def show_rows(self, rows: Sequence[Sequence[str]], doubtful_keys: Collection[str] = ()) -> None:
        """Each row is a heading, its role and the reason."""
        selected_keys, scroll_position = self.get_selection(), self.lists[0].yview()[0]
        self.rows, self.row_keys = rows, [row[0] for row in rows]
        self._rows_per_list = max(math.ceil(len(rows) / _LIST_COUNT), _VISIBLE_ROW_COUNT)
        for listbox in self.lists:
            listbox.delete(0, "end")
        for index, (heading, role, _) in enumerate(rows):
            listbox, is_doubtful = self.lists[index // self._rows_per_list], heading in doubtful_keys
            text = (
                truncate_text(heading, 40)
                if role == ROLE_ITEM
                else f"{truncate_text(heading, _MAX_HEADING_LENGTH)}: {role}"
            )
            listbox.insert("end", "? " * is_doubtful + text)
            if is_doubtful or role != ROLE_ITEM:
                listbox.itemconfigure(
                    "end",
                    background=_DOUBTFUL_COLOR if is_doubtful else _OTHER_ROLE_COLOR,
                    foreground="black",
                )
        self.select_rows(selected_keys)
        self._scroll_lists("moveto", scroll_position)

    def select_indices(self, indices: Sequence[int]) -> None:
        for listbox in self.lists:
            listbox.selection_clear(0, "end")
        for index in indices:
            self.lists[index // self._rows_per_list].selection_set(index % self._rows_per_list)
        self._show_details()

    def get_selected_indices(self) -> list[int]:
        return [
            list_index * self._rows_per_list + index
            for list_index, listbox in enumerate(self.lists)
            for index in listbox.curselection()  # type: ignore[no-untyped-call]
        ]

    def _scroll_lists(self, *arguments: object) -> None:
        for listbox in self.lists:
            listbox.tk.call(str(listbox), "yview", *arguments)

    def _on_click(self, clicked_list: tk.Listbox, event: tk.Event) -> None:
        if not int(event.state) & _SHIFT_OR_CONTROL_MASK:
            for listbox in self.lists:
                if listbox is not clicked_list:
                    listbox.selection_clear(0, "end")

    def _show_details(self) -> None:
        text = "Unshaded columns are items; ? marks a doubtful one. Click a column for the reason."
        for heading, role, reason in (self.rows[index] for index in self.get_selected_indices()[:1]):
            text = f"{truncate_text(heading, 40)}: {role}" + f" ({reason})" * bool(reason)
        self.detail_label["text"] = text
