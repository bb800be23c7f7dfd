"""The window's theme and DPI awareness. Sizes are in points, so they scale with the screen resolution."""

import ctypes
import sys
import tkinter as tk
from tkinter import font, ttk

from xlrasch.core.errors import RaschError

ACCENT_COLOR = "#1F4E79"
SECONDARY_TEXT_COLOR = "#595959"
ERROR_COLOR = "#B3261E"
_BACKGROUND_COLOR = "#F7F7F7"
_BORDER_COLOR = "#B8BEC4"
_INACTIVE_COLOR = "#ECECEC"


def create_root_window() -> tk.Tk:
    """Return a themed root window, withdrawn until the caller has added its widgets."""
    if sys.platform == "win32":
        ctypes.windll.user32.SetProcessDPIAware()  # otherwise Windows scales the window as a bitmap
    try:
        root = tk.Tk(className="xlrasch")
    except tk.TclError as error:
        raise RaschError(f"The dialog cannot open ({error}).", "Use xlrasch analyze instead.") from None
    root.withdraw()
    style = ttk.Style(root)
    if root.tk.call("tk", "windowingsystem") == "x11":  # the other systems have a native theme
        _apply_flat_theme(style)
    default_font = font.nametofont("TkDefaultFont", root).actual()
    section_font = (default_font["family"], default_font["size"], "bold")
    style.configure("Section.TLabel", foreground=ACCENT_COLOR, font=section_font)
    style.configure("Secondary.TLabel", foreground=SECONDARY_TEXT_COLOR)
    style.configure("Error.TLabel", foreground=ERROR_COLOR)
    return root


def _apply_flat_theme(style: ttk.Style) -> None:
    style.theme_use("clam")
    style.configure(
        ".",
        background=_BACKGROUND_COLOR,
        bordercolor=_BORDER_COLOR,
        lightcolor=_BACKGROUND_COLOR,
        darkcolor=_BACKGROUND_COLOR,
    )
    style.map(".", background=[("disabled", _BACKGROUND_COLOR)])
    style.configure("TButton", padding=("6p", "2p"), background=_INACTIVE_COLOR)
    style.map("TButton", bordercolor=[("alternate", ACCENT_COLOR)], background=[("active", "white")])
    style.configure("TNotebook.Tab", padding=("8p", "2p"), background=_INACTIVE_COLOR)
    style.map(
        "TNotebook.Tab", background=[("selected", _BACKGROUND_COLOR)], padding=[("selected", ("8p", "2p"))]
    )
    style.configure("TProgressbar", background=ACCENT_COLOR, troughcolor=_INACTIVE_COLOR)
    for style_name in ("TCheckbutton", "TRadiobutton"):
        style.configure(style_name, indicatorsize="9p", indicatormargin=(0, 0, "4p", 0))
    for style_name in ("TEntry", "TCombobox"):
        style.configure(style_name, padding="2p", arrowsize="10p")
        style.map(
            style_name,
            bordercolor=[("invalid", ERROR_COLOR), ("focus", ACCENT_COLOR)],
            fieldbackground=[("disabled", _INACTIVE_COLOR), ("readonly", "white")],
            foreground=[("disabled", SECONDARY_TEXT_COLOR)],
        )
