"""The flat set of options that formulas, the dialog, Python and the command line accept."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import Field, fields
from functools import cache
from types import MappingProxyType
from typing import Any

from xlrasch.core.errors import RaschError, build_unknown_name_error, truncate_text
from xlrasch.core.limits import MAX_OPTION_CHARACTERS, check_limit
from xlrasch.core.normalization import format_label, parse_number
from xlrasch.core.options.parsers import normalize_identifier
from xlrasch.core.options.stages import (
    AnalysisOptions,
    AnchorOptions,
    EstimationOptions,
    MixtureOptions,
    ReadOptions,
    ScoreBound,
)
from xlrasch.core.scale_transformation import ReportingScale


def collect_options(*stages: Any) -> dict[str, Field[Any]]:
    """Return the options that the dataclasses `stages` define, by name."""
    return {option.name: option for stage in stages for option in fields(stage) if option.metadata}


OPTIONS = collect_options(
    EstimationOptions, ReadOptions, AnchorOptions, ReportingScale, AnalysisOptions, MixtureOptions
)
_OPTION_PATTERN = re.compile(r'(?:(?<=[=,])\s*"(?:[^"\n]|"")*"|[^;\n])+')  # a quoted entry may contain ";"
STANDARD_OPTION_NAMES = ("cut", "pass_mark")  # alternative ways to set the performance standard


class Settings:
    """The parsed values of the options that the user specified. Defaults are applied by `resolve_options`."""

    def __init__(self, **parsed_values: Any) -> None:
        self._values = parsed_values

    @property
    def specified(self) -> Mapping[str, Any]:
        return MappingProxyType(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self._values == other._values

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"

    def get_or_default(self, name: str) -> Any:
        return self._values.get(name, OPTIONS[name].default)

    def with_parsed_values(self, **parsed_values: Any) -> Settings:
        return Settings(**self._values | parsed_values)

    def without_options(self, *names: str) -> Settings:
        return Settings(**{name: value for name, value in self._values.items() if name not in names})

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """Return a copy with `options` parsed and applied. None and blank text leave an option unchanged."""
        values = dict(self._values)
        for given_name, value in options.items():
            name = normalize_identifier(given_name)
            if name not in OPTIONS:
                raise build_unknown_name_error("option", given_name, OPTIONS)
            if isinstance(value, str):
                _check_length(name, value)
            if value is not None and not (isinstance(value, str) and not value.strip()):
                values[name] = OPTIONS[name].metadata["parse"](name, value)
        lowest, highest = values.get("lowest"), values.get("highest")
        if isinstance(lowest, int) and isinstance(highest, int) and lowest >= highest:
            raise RaschError(f"lowest={lowest} must be less than highest={highest}.", "Correct one of them.")
        if values.keys() >= set(STANDARD_OPTION_NAMES):
            raise RaschError("cut and pass_mark both set the standard.", "Omit one of them.")
        return Settings(**values)

    def add_options(self, text: str) -> Settings:
        """Return a copy with the options in `text`. A list is extended, and any other value is replaced."""
        values = dict(self._values)
        for name, value in (
            Settings().with_options(merge_repeated_options(split_options(text))).specified.items()
        ):
            is_extended = OPTIONS[name].default == () and name in values
            values[name] = (*values[name], *value) if is_extended else value
        return Settings(**values).with_options({})

    def build_stage[Stage](self, stage: type[Stage], **fallback_values: Any) -> Stage:
        """Build the dataclass `stage` from specified values, then `fallback_values`, then its defaults."""
        names = _get_field_names(stage)  # type: ignore[arg-type]
        return stage(
            **fallback_values | {name: value for name, value in self._values.items() if name in names}
        )


@cache
def _get_field_names(stage: Any) -> frozenset[str]:
    return frozenset(option.name for option in fields(stage))


def format_option_default(name: str) -> str:
    """Return the default of option `name` as a user would type it, or "" if it has none."""
    default = OPTIONS[name].default
    if isinstance(default, float):
        return f"{default:f}".rstrip("0").rstrip(".")
    return "" if default in (None, ()) else str(default)


def is_list_option(name: str) -> bool:
    return name in OPTIONS and (
        OPTIONS[name].default == () or OPTIONS[name].type is ScoreBound or name == "groups"
    )


def merge_repeated_options(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the values by name. A repeated list accumulates, and any other conflict is an error."""
    options: dict[str, Any] = {}
    for given_name, value in pairs:
        name = normalize_identifier(given_name)
        name = name if name in OPTIONS else given_name
        previous_text, text = (
            format_label("" if each is None else each) for each in (options.get(name), value)
        )
        if not previous_text:
            options[name] = value
        elif text and text != previous_text:
            if not is_list_option(name):
                raise RaschError(
                    f'{truncate_text(name)} is given twice, as "{truncate_text(previous_text)}" and '
                    f'"{truncate_text(text)}".',
                    "Omit one of them.",
                )
            options[name] = f"{previous_text},{text}"
            _check_length(name, options[name])
    return options


def _check_length(name: str, text: str) -> None:
    remedy = "Shorten it. In Python, a list may be of any length."
    check_limit(f"{name} has", len(text), MAX_OPTION_CHARACTERS, "characters", remedy)


def split_options(text: str) -> list[tuple[str, str]]:
    """Split text such as 'method=prox; missing=9,99' into names and values."""
    _check_length("The options' text", text)
    pairs: list[tuple[str, str]] = []
    for part in filter(str.strip, _OPTION_PATTERN.findall(text)):
        name, equals, value = part.partition("=")
        if not equals:
            raise RaschError(
                f'The option "{truncate_text(part)}" has no value.',
                'Write name=value, with ";" between options: "model=partial_credit; missing=9".',
            )
        if pairs and parse_number(name) is not None:
            raise RaschError(
                f'"{truncate_text(part)}" is not an option: ";" ends {truncate_text(pairs[-1][0])}.',
                'Separate the entries of one option with commas, as in "recode=2:1,3:2".',
            )
        pairs.append((name, value))
    return pairs
