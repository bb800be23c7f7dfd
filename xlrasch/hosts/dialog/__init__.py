"""The analysis dialog. Its model, `form` and what that imports, needs no tkinter."""

from pathlib import Path

from xlrasch.core.errors import RaschError
from xlrasch.hosts.dialog.spreadsheet import Spreadsheet


def run_dialog(spreadsheet: Spreadsheet | None = None, file: Path | None = None) -> None:
    """Show the dialog until it is closed. Its input is the selection of `spreadsheet`, or else `file`."""
    try:
        from xlrasch.hosts.dialog.theme import create_root_window
    except ImportError:
        raise RaschError(
            "The dialog requires tkinter, which cannot be imported.",
            "Install it (python3-tk on Debian and Ubuntu), or use xlrasch analyze.",
        ) from None
    from xlrasch.hosts.dialog.form import Form
    from xlrasch.hosts.dialog.window import Dialog

    root = create_root_window()
    Dialog(root, Form(spreadsheet, file))
    root.mainloop()
