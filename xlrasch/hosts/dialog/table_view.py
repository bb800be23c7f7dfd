"""A table widget with a row of buttons."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from tkinter import ttk

from xlrasch.core.errors import RaschError, truncate_text

PANE_WIDTH_POINTS = 400


class SelectionView(ABC):
    """Selectable rows above a row of buttons. Each row has a key."""

    def __init__(self, parent: ttk.Frame) -> None:
        self.row_keys: list[str] = []
        self.button_frame = ttk.Frame(parent)
        self.button_frame.pack(fill="x")

    @abstractmethod
    def select_indices(self, indices: Sequence[int]) -> None: ...

    @abstractmethod
    def get_selected_indices(self) -> list[int]: ...

    def add_button(self, caption: str, command: Callable[[], None]) -> ttk.Button:
        button = ttk.Button(self.button_frame, text=caption, command=command, width=-7)
        button.pack(side="left", padx=(0, "4p"))
        return button

    def select_rows(self, keys: Sequence[str]) -> None:
        self.select_indices([index for index, key in enumerate(self.row_keys) if key in keys])

    def get_selection(self) -> list[str]:
        return [self.row_keys[index] for index in self.get_selected_indices()]

    def require_selection(self, row_kind: str) -> list[str]:
        if keys := self.get_selection():
            return keys
        raise RaschError(f"No {row_kind} is selected.", "Click one in the list above the button.")


class TableView(SelectionView):
    """A scrollable table above a row of buttons. The first cell of a row, a heading or code, is its key."""

    def __init__(self, parent: ttk.Frame, column_widths: dict[str, int], visible_row_count: int) -> None:
        frame = ttk.Frame(parent)
        frame.pack(fill="both", expand=True, pady=("4p", "3p"))
        self.tree = ttk.Treeview(
            frame, columns=list(column_widths), show="headings", height=visible_row_count
        )
        for heading, width_points in column_widths.items():
            self.tree.heading(heading, text=heading, anchor="w")
            self.tree.column(heading, width=parent.winfo_pixels(f"{width_points}p"))
        scrollbar = ttk.Scrollbar(frame, command=self.tree.yview)
        self.tree["yscrollcommand"] = scrollbar.set
        scrollbar.pack(side="right", fill="y")
        self.tree.pack(fill="both", expand=True)
        super().__init__(parent)

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        selected_keys, scroll_position = self.get_selection(), self.tree.yview()[0]
        self.tree.delete(*self.tree.get_children())
        self.row_keys = [row[0] for row in rows]
        for index, row in enumerate(rows):
            self.tree.insert("", "end", str(index), values=[truncate_text(cell, 120) for cell in row])
        self.select_rows(selected_keys)
        self.tree.yview_moveto(scroll_position)

    def select_indices(self, indices: Sequence[int]) -> None:
        self.tree.selection_set(list(map(str, indices)))
        if self.row_keys:
            self.tree.focus(str(indices[0]) if indices else "0")  # the arrow keys need a focused row

    def get_selected_indices(self) -> list[int]:
        return list(map(int, self.tree.selection()))
