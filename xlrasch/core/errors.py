"""RaschError, which every interface reports, and helpers that format its messages."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

CELL_TEXT_LIMIT = 255  # Excel shows #VALUE! for any longer string in a returned array


class RaschError(ValueError):
    """Invalid input, with its cause, a remedy and the affected subjects, items, values and categories.

    The message lists only the first few subjects or items; the attributes contain all of them.
    `groups` lists the disconnected subsets of a data set, which have no common scale.
    """

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        *,
        subjects: Iterable[object] = (),
        items: Iterable[object] = (),
        values: Iterable[object] = (),
        categories: Iterable[int] = (),
        groups: Iterable[Mapping[str, Sequence[object]]] = (),
    ) -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy
        self.subjects = list(subjects)
        self.items = list(items)
        self.values = list(values)
        self.categories = list(categories)
        self.groups = list(groups)

    def copy(self) -> RaschError:
        """Return an equal error without a traceback."""
        return RaschError(**{name: value for name, value in vars(self).items() if not name.startswith("_")})

    def format_cell_text(self) -> str:
        """Return the message within CELL_TEXT_LIMIT. The cause is truncated before the remedy."""
        max_cause_length = max(CELL_TEXT_LIMIT - len(self.remedy) - 1, 80)
        return truncate_text(
            f"{truncate_text(self.cause, max_cause_length)} {self.remedy}".strip(), CELL_TEXT_LIMIT
        )


def truncate_text(value: object, width: int = 24) -> str:
    """Format `value` as one line of at most `width` characters."""
    text = " ".join(str(value).split(maxsplit=width))
    return text if len(text) <= width else text[: width - 3] + "..."


def format_list(values: Sequence[object], max_count: int = 3) -> str:
    """Format the first `max_count` values: 'Q1, Q2, Q3 and 4 more'."""
    listed_text = ", ".join(truncate_text(value) for value in values[:max_count])
    return listed_text if len(values) <= max_count else f"{listed_text} and {len(values) - max_count:,} more"


def format_count(count: int, noun: str) -> str:
    """Format `count` with a singular or plural `noun`: '1 item', '12 items'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def build_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> RaschError:
    """Return the error for an unknown `name`, suggesting the closest of `valid_names`."""
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    close_matches = get_close_matches(
        str(name)[:CELL_TEXT_LIMIT].lower(), names_by_lowercase, n=1, cutoff=0.5
    )
    choices = ", ".join(names_by_lowercase.values())
    remedy = (
        f"Did you mean {names_by_lowercase[close_matches[0]]}?"
        if close_matches
        else f"Use one of: {choices}."
    )
    return RaschError(f'There is no {kind} "{truncate_text(name)}".', remedy)
