"""The options that a control file implies: the model, anchors, the scale and the deleted items."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from xlrasch.core.arrays import BoolArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.responses import select_labels
from xlrasch.model.specification import PARTIAL_CREDIT, RATING_SCALE
from xlrasch.readers.winsteps.anchors import build_bank, read_scale
from xlrasch.readers.winsteps.control_file import ControlFile
from xlrasch.readers.winsteps.item_lists import ENTRY_RANGE_PATTERN, ItemResolver, read_groups
from xlrasch.readers.winsteps.scoring_rules import ScoringRules

_OVERRIDDEN_VARIABLES = {"anchors": ("IAFILE", "SAFILE"), "drop_items": ("IDFILE", "IDELETE")}


def list_overridden_variables(specified: Mapping[str, Any]) -> dict[str, str]:
    """Return the option that overrides each variable. The files of these variables are not read."""
    return {
        name: option
        for option, names in _OVERRIDDEN_VARIABLES.items()
        if specified.get(option)
        for name in names
    }


def build_model_options(control: ControlFile, resolver: ItemResolver, rules: ScoringRules) -> dict[str, Any]:
    """Without ISGROUPS=, all items share one rating scale."""
    groups = read_groups(control, resolver)
    scores = np.append(rules.scores, rules.invalid_code_score)
    if len(np.unique(scores[~np.isnan(scores)])) in (1, 2):
        return {}  # all models are equivalent
    if groups.model != PARTIAL_CREDIT:
        return {"model": RATING_SCALE.name}
    members = defaultdict(list)
    for label in resolver.items:
        members[groups.get_group(normalize_label(label))].append(label)
    threshold_groups = tuple(tuple(labels) for labels in members.values() if len(labels) > 1)
    return {"threshold_groups": threshold_groups} if threshold_groups else {"model": PARTIAL_CREDIT.name}


def build_scale_options(control: ControlFile, resolver: ItemResolver) -> dict[str, Any]:
    """Return the anchors, whose bank holds the scale, or else origin and unit."""
    if control.lists["IAFILE"]:
        return {"anchors": build_bank(control, resolver, ReportingScale(), shares_thresholds=True)}
    if control.lists["SAFILE"]:
        raise RaschError(
            "SAFILE= without IAFILE= is not supported.", "Anchor an item in IAFILE=, or put ; before SAFILE=."
        )
    variables = control.variables
    if "UPMEAN" in variables and "IAFILE" not in variables:
        raise RaschError(
            "UPMEAN= sets the origin by the subjects, which is not supported.",
            "Put ; before it, or set the mean item measure with UIMEAN=.",
        )
    scale_variables: dict[str, str] = {
        name: variables[name] for name in ("UIMEAN", "USCALE") if name in variables
    }
    origin, unit, _ = read_scale(scale_variables, ReportingScale(), has_header=False)
    options = {"UIMEAN": ("origin", origin), "USCALE": ("unit", unit)}
    return dict(options[name] for name in scale_variables)


def build_deletion_options(control: ControlFile, labels: list[str]) -> dict[str, Any]:
    deleted_labels = select_labels(labels, read_deleted_mask(control, ("IDFILE", "IDELETE"), len(labels)))
    return {"drop_items": tuple(deleted_labels)} if deleted_labels else {}


def read_deleted_mask(control: ControlFile, names: tuple[str, ...], entry_count: int) -> BoolArray:
    """Return which entries the lists `names` delete."""
    deleted_mask = np.zeros(entry_count, bool)
    for name in names:
        for record in control.lists[name]:
            reference, *other_fields = record.fields
            entries = ENTRY_RANGE_PATTERN.fullmatch(reference)
            # "3 7" could be a range or two entries.
            is_ambiguous = any(field.startswith("-") or parse_number(field) for field in other_fields[:1])
            first, last = (int(entries[1]), int(entries[2] or entries[1])) if entries else (0, 0)
            if is_ambiguous or not 1 <= first <= last <= entry_count:
                raise RaschError(
                    f'{name}= has "{truncate_text(record.text)}" in {record.location}.',
                    f"Give one entry number from 1 to {entry_count:,} or one range such as 3-7, "
                    "without a sign, and put ; before a comment.",
                )
            deleted_mask[first - 1 : last] = True
    if deleted_mask.all():
        raise RaschError(f"{'= and '.join(names)}= delete every entry.", "Delete fewer.")
    return deleted_mask
