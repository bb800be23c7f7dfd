"""The widgets that list a run's findings, with Apply and Undo, and the runs so far."""

from collections.abc import Callable, Sequence
from tkinter import ttk

from xlrasch.analyses.common.finding import Finding
from xlrasch.core.table import Table
from xlrasch.hosts.dialog.table_view import PANE_WIDTH_POINTS, TableView

_APPLIED_STATE = "applied"
_RUN_COLUMNS = {
    "run": ("Run", 30),
    "changes": ("Changes", PANE_WIDTH_POINTS - 240),
    "items": ("Items", 40),
    "p": ("Fit p", 45),
    "reliability": ("Reliability", 65),
    "open_findings": ("Findings", 60),
}


class FindingsPane:
    """The open findings come first, then those whose fix is applied."""

    def __init__(
        self, parent: ttk.Frame, apply_fix: Callable[[Finding], None], undo_fix: Callable[[int], None]
    ) -> None:
        self._apply_fix, self._undo_fix = apply_fix, undo_fix
        self._findings: list[Finding] = []
        self._open_count = 0
        self._is_enabled = True
        self.table = TableView(parent, {"State": 55, "Finding": PANE_WIDTH_POINTS - 55}, 8)
        self.table.tree["selectmode"] = "browse"
        self.table.tree.bind("<<TreeviewSelect>>", lambda _: self._show_selection())
        self.apply_button = self.table.add_button("Apply", self._on_apply)
        self.undo_button = self.table.add_button("Undo", self._on_undo)
        detail_frame = ttk.Frame(parent, height="110p")
        detail_frame.pack_propagate(False)
        detail_frame.pack(fill="both", expand=True, pady=("4p", 0))
        self.detail_label = ttk.Label(detail_frame, wraplength=f"{PANE_WIDTH_POINTS}p", anchor="nw")
        self.detail_label.pack(fill="both", expand=True)
        self.show_findings((), ())

    def show_findings(self, findings: Sequence[Finding], applied_findings: Sequence[Finding]) -> None:
        """Select the first finding that has a fix, so that one press applies it."""
        self._findings, self._open_count = [*findings, *applied_findings], len(findings)
        rows = [(finding.severity, finding.finding) for finding in findings]
        self.table.show_rows([*rows, *((_APPLIED_STATE, finding.fix) for finding in applied_findings)])
        self.select_row(
            next((index for index, each in enumerate(findings) if each.fix and each.severity != "note"), 0)
        )

    def select_row(self, index: int) -> None:
        self.table.select_indices([index] if self._findings else [])
        self._show_selection()

    def set_enabled(self, enabled: bool) -> None:
        self._is_enabled = enabled
        self._show_selection()

    def _show_selection(self) -> None:
        text, can_apply, can_undo = "Press Analyze. Each finding then comes with its fix.", False, False
        for index in self.table.get_selected_indices():
            finding, can_undo = self._findings[index], index >= self._open_count
            can_apply = bool(finding.fix) and not can_undo
            action = f"\n\n{'Applied' if can_undo else 'Apply adds'}: {finding.fix}" * bool(finding.fix)
            text = f"{finding.finding} {finding.next_step}{action}"
        self.detail_label["text"] = text
        for button, is_possible in ((self.apply_button, can_apply), (self.undo_button, can_undo)):
            button.state(["!disabled" if is_possible and self._is_enabled else "disabled"])

    def _on_apply(self) -> None:
        self._apply_fix(self._findings[self.table.get_selected_indices()[0]])

    def _on_undo(self) -> None:
        self._undo_fix(self.table.get_selected_indices()[0] - self._open_count)


class RunsPane:
    def __init__(self, parent: ttk.Frame) -> None:
        self.table = TableView(parent, dict(_RUN_COLUMNS.values()), 12)
        text = "The report's sheet Runs has the full comparison."
        ttk.Label(self.table.button_frame, text=text, style="Secondary.TLabel").pack(side="left")

    def show_runs(self, table: Table) -> None:
        headings, *rows = table.to_rows()
        records = (dict(zip(headings, row)) for row in rows)
        self.table.show_rows(
            [[_format_cell(name, record[name]) for name in _RUN_COLUMNS] for record in records]
        )


def _format_cell(heading: str, value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return f"{value:.2f}" if heading != "p" else "<0.001" if value < 0.001 else f"{value:.3f}"
