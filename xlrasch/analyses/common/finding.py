"""The Finding record, and formatting shared by the text of several findings."""

from typing import Any, Literal, NamedTuple

from xlrasch.core.scale_transformation import ReportingScale

Severity = Literal["problem", "check", "note"]


class Finding(NamedTuple):
    """A diagnostic result. `finding` and `next_step` are non-technical text of up to 255 characters each."""

    severity: Severity
    kind: str
    where: Any  # the label concerned, or None for the whole test
    finding: str
    next_step: str
    fix: str = ""  # option text that carries out `next_step`, to be added to the present options
    # The following fields are not columns of the table.
    other_items: tuple[Any, ...] = ()  # the rest of a cluster
    is_cause: bool = False  # whether it can explain other findings, and so is listed before them


def format_difficulty_difference(logits: float, scale: ReportingScale) -> str:
    """Return text such as '0.52 logits harder', in the unit of `scale`."""
    direction = "harder" if logits > 0 else "easier"
    return f"{scale.transform_distance(abs(logits)):.2f} {scale.unit_label} {direction}"
