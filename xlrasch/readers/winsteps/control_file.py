"""The syntax of Winsteps control and anchor files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from xlrasch.core.errors import truncate_text

ASSIGNMENT_PATTERN = re.compile(
    r"""(?<![\w@-])((?i:IVALUE)[^\s=]|@?[A-Za-z][\w-]*#?)\s*=\s*("[^"]*"|'[^']*'|(?!\w+\s*=)[^\s"']*)"""
)
END_MARKER = "&END"


@dataclass(frozen=True)
class Assignment:
    location: str
    name: str
    value: str  # without its quotation marks, but with any spaces between them
    trailing_text: str  # up to the next assignment or comment

    @property
    def text(self) -> str:
        return truncate_text(f"{self.name}={self.value}", 40)


@dataclass(frozen=True)
class Record:
    """One line of a list."""

    location: str
    text: str
    comment: str
    is_in_list: bool = True

    @property
    def fields(self) -> list[str]:
        return _split_fields(self.text)


@dataclass(frozen=True)
class ControlFile:
    variables: dict[str, str] = field(default_factory=dict)
    lists: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))


def strip_comment(line: str) -> str:
    return line.partition(";")[0].strip()


def parse_statements(
    lines: Sequence[str],
    is_list_variable: Callable[[str], bool],
    is_text_list_variable: Callable[[str], bool] = lambda _: False,
) -> Iterator[Assignment | Record]:
    """Yield the statements before &END. NAME=* opens a list, which a line with only * closes.

    The lines of a text list, such as item labels, are records even if they contain an equals sign.
    """
    list_name = ""
    for location, content, comment in _iter_logical_lines(lines):
        if content.upper() == END_MARKER:
            return
        if content == "*":
            list_name = ""
        elif ASSIGNMENT_PATTERN.match(content) and not (list_name and is_text_list_variable(list_name)):
            _, *parts = ASSIGNMENT_PATTERN.split(content)
            for name, value, trailing_text in zip(parts[::3], parts[1::3], parts[2::3]):
                value = value[1:-1] if value.startswith(("'", '"')) else value.rstrip(",")
                list_name = name if value.strip() == "*" and is_list_variable(name) else list_name
                yield Assignment(location, name, value, trailing_text.strip(", \t"))
        elif content and content.upper() != "&INST":
            yield Record(location, content, comment, bool(list_name))


def parse_list_file(file_name: str, lines: Sequence[str]) -> list[Record]:
    return [
        Record(f'{location} of "{file_name}"', content, comment)
        for location, content, comment in _iter_logical_lines(lines)
        if content not in ("", "*")
    ]


def _iter_logical_lines(lines: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield location, content and comment. A line that ends with + continues on one that starts with +."""
    index = 0
    while index < len(lines):
        location, comment = f"line {index + 1}", lines[index].partition(";")[2].strip()
        parts = [strip_comment(lines[index])]
        index += 1
        while index < len(lines) and parts[-1].endswith("+") and lines[index].lstrip().startswith("+"):
            parts[-1:] = parts[-1][:-1], strip_comment(lines[index])[1:]
            index += 1
        yield location, "".join(parts), comment


def _split_fields(content: str) -> list[str]:
    """Split at whitespace and commas, except within quotes and at a decimal comma."""
    fields: list[str] = []
    for token in re.findall(r'"[^"]*"|\S+', content):
        is_atomic = token.startswith('"') or (fields and re.fullmatch(r"[+-]?\d+,\d+", token))
        fields += [token] if is_atomic else filter(None, token.split(","))
    return fields
