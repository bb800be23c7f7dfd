"""Analysis options as flags. Values stay text, which Settings parses as it does for a formula."""

from collections.abc import Callable
from dataclasses import Field
from typing import Any

import click

from xlrasch.core.options.settings import OPTIONS, Settings, format_option_default, is_list_option


def add_analysis_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` with --sheet and one flag per option."""
    for name, option in reversed(OPTIONS.items()):
        default_text = format_option_default(name)
        command = click.option(
            f"--{name.replace('_', '-')}",
            metavar=_format_metavar(option),
            multiple=is_list_option(name),
            help=option.metadata["help"] + (f"  [default: {default_text}]" if default_text else ""),
        )(command)
    add_sheet_flag = click.option(
        "--sheet",
        metavar="NAME",
        help="The sheet to read, or * to stack those with the same headings.  [default: first non-empty]",
    )
    return add_sheet_flag(command)


def _format_metavar(option: Field[Any]) -> str:
    if choices := option.metadata["choices"]:
        return f"[{'|'.join(choices)}]"
    if is_list_option(option.name):
        return "LIST"
    return "NUMBER" if option.type in (int, float, int | None, float | None) else "TEXT"


def parse_flags(flags: dict[str, Any]) -> Settings:
    """Return the settings that `flags` specify. The values of a repeated flag are concatenated."""
    return Settings().with_options(
        {name: ",".join(value) if isinstance(value, tuple) else value for name, value in flags.items()}
    )
