"""Options as text that parses back to the same values."""

from collections.abc import Iterable
from typing import Any

from xlrasch.core.normalization import format_label
from xlrasch.core.options.parsers import Factors
from xlrasch.core.options.settings import OPTIONS, Settings

_CELL_OPTION_NAMES = ("groups", "weights", "occasion", "anchors")  # as a tuple, these are cells


def format_entries(entries: Iterable[Any]) -> str:
    """Return a comma-separated list, with CSV quoting wherever an entry contains a separator."""
    texts = (" ".join(format_label(entry).split()) for entry in entries)
    return ",".join(
        '"{}"'.format(text.replace('"', '""')) if set(text) & set(',;"') else text for text in texts
    )


def format_option(name: str, *entries: Any) -> str:
    return f"{name}={format_entries(entries)}"


def format_option_value(name: str, value: Any) -> str | None:
    """Return the text of the parsed `value`, or None if it was given as cells."""
    if isinstance(value, str | int | float):
        return format_label(value)
    if not isinstance(value, tuple) or (name in _CELL_OPTION_NAMES and not isinstance(value, Factors)):
        return None
    if name == "recode":
        value = [f"{format_label(code)}:{'missing' if score is None else score}" for code, score in value]
    elif name in ("threshold_groups", "testlets"):
        value = [entry if isinstance(entry, str) else "+".join(entry) for entry in value]
    return None if any(isinstance(entry, tuple) for entry in value) else format_entries(value)


def format_settings(settings: Settings) -> dict[str, str | None]:
    """Return the text of each option that differs from its default, in a fixed order."""
    specified = settings.specified
    # A specified origin or unit overrides a bank's even if it equals the default.
    names = (
        name
        for name, option in OPTIONS.items()
        if name in specified and (specified[name] != option.default or name in ("origin", "unit"))
    )
    return {name: format_option_value(name, specified[name]) for name in names}
