"""Each subject's change between the first and the last occasion, on the scale of all occasions."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Table
from xlrasch.data.responses import get_labels_by_index
from xlrasch.data.subject_attributes import GroupAssignment, assign_groups
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import compute_two_sided_p_value
from xlrasch.readers.layout.attempts import parse_order_value

_PHASE_PATTERNS = (
    "base|pre|before|start|initial|admi|entry",
    "mid|during|interim",
    "post|after|end|final|disch|exit",
    "follow",
)
_DAYS_BY_UNIT = {"day": 1, "week": 7, "wk": 7, "mo": 30.4, "year": 365.3, "yr": 365.3}


def _rank_phase(label: Any) -> int | None:
    text = normalize_label(label)
    return next((rank for rank, pattern in enumerate(_PHASE_PATTERNS) if re.match(pattern, text)), None)


def _parse_numbered_label(label: Any) -> tuple[str, float] | None:
    match = re.fullmatch(r"(\D*)(\d+)(\D*)", normalize_label(label))
    return match and (match[1] + match[3].removesuffix("s"), float(match[2]))


def _parse_elapsed_days(label: Any) -> float | None:
    """Return the days that a label such as "Week 12" or "6 months" states. A baseline is 0."""
    text, numbered = normalize_label(label), _parse_numbered_label(label)
    units = [days for unit, days in _DAYS_BY_UNIT.items() if unit in text]
    return numbered[1] * units[0] if numbered and units else 0 if _rank_phase(label) == 0 else None


def _parse_short_dates(labels: Sequence[Any]) -> Sequence[Any]:
    """Return keys for dates such as 15/01/2024, unless day-first and month-first orders differ."""
    matches = [re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{2,4})", normalize_label(each)) for each in labels]
    parts = [tuple(map(int, match.groups())) for match in matches if match]
    readings = [
        [(part[2], part[month_index], part[1 - month_index]) for part in parts]
        for month_index in (0, 1)
        if len(parts) == len(labels) and all(part[month_index] <= 12 for part in parts)
    ]
    if len({tuple(sorted(range(len(keys)), key=keys.__getitem__)) for keys in readings}) > 1:
        raise RaschError(
            f"The order of the occasions {format_list(labels)} depends on whether the day comes first.",
            "Write the dates as in 2024-01-31.",
        )
    return readings[0] if readings else [None]


def _compute_mean_positions(occasions: GroupAssignment, subjects: Sequence[Any]) -> list[tuple[float, int]]:
    """Return each occasion's mean position among a subject's rows, then its index to break ties."""
    indices_by_subject: dict[str, list[int]] = {}
    for subject, index in zip(subjects, occasions.group_indices.tolist()):
        indices_by_subject.setdefault(normalize_label(subject), []).append(index)
    positions: list[list[float]] = [[] for _ in occasions.labels]
    for indices in indices_by_subject.values():
        for position, index in enumerate(indices if indices[1:] else ()):
            positions[index].append(position / (len(indices) - 1))
    return [(sum(each) / max(len(each), 1), index) for index, each in enumerate(positions)]


def _sort_occasions(occasions: GroupAssignment, subjects: Sequence[Any]) -> list[int]:
    """Order numbers, dates, durations, labels such as T2 and words such as pre by time."""
    numbered = list(map(_parse_numbered_label, occasions.labels))
    has_one_stem = len({each and each[0] for each in numbered}) == 1
    candidates: list[Sequence[Any]] = [
        list(map(parse_order_value, occasions.labels)),
        _parse_short_dates(occasions.labels),
        numbered if has_one_stem else [None],
        list(map(_parse_elapsed_days, occasions.labels)),
        list(map(_rank_phase, occasions.labels)),
        _compute_mean_positions(occasions, subjects),
    ]
    keys = next(keys for keys in candidates if None not in keys and len(set(keys)) == len(keys))
    return sorted(range(len(keys)), key=keys.__getitem__)


def build_change_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    responses, scale = calibration.responses, calibration.scale
    if options.occasion is None:
        raise RaschError(
            "No occasion is given.", "Give a row for each subject and time, and set occasion=<heading>."
        )
    if calibration.has_posterior_measures:
        raise RaschError("EAP measures are shrunk, which understates a change.", "Give abilities=wle.")
    occasions = assign_groups(responses, options.occasion, "occasion")
    if (blank_mask := occasions.group_indices < 0).any():
        subject = truncate_text(responses.subjects[int(blank_mask.argmax())])
        raise RaschError(f"A row of subject {subject} has no occasion.", "Enter it, or remove the row.")
    ranks = np.argsort(_sort_occasions(occasions, responses.subjects))[occasions.group_indices]
    rows_by_subject: dict[str, dict[int, int]] = {}
    for row_index, (subject, rank) in enumerate(zip(responses.subjects, ranks.tolist())):
        if rows_by_subject.setdefault(normalize_label(subject), {}).setdefault(rank, row_index) != row_index:
            raise RaschError(
                f"Subject {truncate_text(subject)} has several rows for the occasion "
                f"{truncate_text(occasions.labels[occasions.group_indices[row_index]])}.",
                "Keep one, or name the column that identifies the subjects in labels.",
            )
    if len(rows_by_subject) == len(ranks):
        raise RaschError(
            f"No subject has several occasions: the labels {format_list(responses.subjects)} all differ.",
            "Name the column that identifies the subjects in labels.",
        )
    abilities = calibration.subject_abilities
    measured_mask = np.isfinite(abilities).tolist()
    row_lists = (
        [rows[rank] for rank in sorted(rows) if measured_mask[rows[rank]]] or [*rows.values()][:1]
        for rows in rows_by_subject.values()
    )
    first_rows, last_rows = np.array([(rows[0], rows[-1]) for rows in row_lists]).T
    last = np.where(first_rows == last_rows, np.nan, abilities[last_rows])
    errors = calibration.ability_se[calibration.strata.stratum_indices]
    changes = last - abilities[first_rows]
    standard_errors = np.hypot(errors[first_rows], errors[last_rows]) + 0 * changes
    first_labels, last_labels = (
        get_labels_by_index(occasions.labels, occasions.group_indices[rows])
        for rows in (first_rows, last_rows)
    )
    columns = {
        "subject": get_labels_by_index(responses.subjects, first_rows),
        "first": scale.transform_location(abilities[first_rows]),
        "last": scale.transform_location(last),
        "change": scale.transform_distance(changes),
        "se": scale.transform_distance(standard_errors),
        "p": compute_two_sided_p_value(changes / standard_errors),
        "first_occasion": first_labels,
        "last_occasion": [
            label if is_repeated else None for label, is_repeated in zip(last_labels, first_rows != last_rows)
        ],
    }
    return Table.from_columns("Change", columns)


def build_change_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.occasion is None:
        return None
    caption = (
        "Each subject's last measure less the first. A p under 0.05 is a change beyond measurement error."
    )
    return build_table_page("change", build_change_table(calibration, options), caption)
