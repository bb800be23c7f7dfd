"""A window in which the user puts word answers in order."""

import tkinter as tk
from collections.abc import Callable, Sequence
from functools import partial
from tkinter import ttk


class OrderWindow:
    def __init__(
        self, parent: tk.Misc, answers: Sequence[str], on_accept: Callable[[list[str]], None]
    ) -> None:
        self._answers, self._on_accept = list(answers), on_accept
        self.window = tk.Toplevel(parent)
        self.window.title("Order the answers")
        self.window.transient(parent.winfo_toplevel())
        self.window.geometry(f"+{parent.winfo_rootx()}+{parent.winfo_rooty()}")
        body = ttk.Frame(self.window, padding="10p")
        body.pack(fill="both", expand=True)
        text = "Drag the answers into order, lowest first. They are scored 0, 1, 2, ..."
        ttk.Label(body, text=text).pack(anchor="w")
        self.listbox = tk.Listbox(
            body, height=min(len(answers), 15), exportselection=False, activestyle="none"
        )
        self.listbox.pack(fill="both", expand=True, pady="6p")
        self.listbox.bind("<B1-Motion>", self._on_drag)
        self.buttons = {
            caption: ttk.Button(body, text=caption, command=command)
            for caption, command in (
                ("Up", partial(self._move_by, -1)),
                ("Down", partial(self._move_by, 1)),
                ("OK", self._accept),
                ("Cancel", self.window.destroy),
            )
        }
        for button in self.buttons.values():
            button.pack(side="left", padx=(0, "4p"))
        self.window.bind("<Return>", lambda _: self._accept())
        self.window.bind("<Escape>", lambda _: self.window.destroy())
        self._show_answers(0)
        self.listbox.focus_set()

    def _show_answers(self, selected_index: int) -> None:
        self.listbox.delete(0, "end")
        self.listbox.insert(0, *self._answers)
        self.listbox.selection_set(selected_index)
        self.listbox.activate(selected_index)
        self.listbox.see(selected_index)

    def _get_selected_index(self) -> int:
        return next(iter(self.listbox.curselection()), 0)  # type: ignore[no-untyped-call]

    def _move_by(self, offset: int) -> None:
        index = self._get_selected_index()
        new_index = min(max(index + offset, 0), len(self._answers) - 1)
        self._answers.insert(new_index, self._answers.pop(index))
        self._show_answers(new_index)

    def _on_drag(self, event: tk.Event[tk.Listbox]) -> str:
        self._move_by(self.listbox.nearest(event.y) - self._get_selected_index())  # type: ignore[no-untyped-call]
        return "break"  # the default binding would move the selection

    def _accept(self) -> None:
        self.window.destroy()
        self._on_accept(self._answers)
