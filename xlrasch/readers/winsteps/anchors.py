"""The bank that a Winsteps file defines: IAFILE= for item measures and SAFILE= for Andrich thresholds."""

import ast
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.limits import ANCHOR_LIMIT_REMEDY, MAX_ANCHORS, check_limit
from xlrasch.core.normalization import normalize_label, parse_number
from xlrasch.core.options.settings import Settings, split_options
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.bank import Bank
from xlrasch.model.specification import PARTIAL_CREDIT, RATING_SCALE
from xlrasch.readers.bank_entries import AnchorEntry, assemble_bank, parse_anchor_number
from xlrasch.readers.winsteps.anchor_file import HEADER_PREFIX, UNOBSERVED_THRESHOLD, parse_anchor_file
from xlrasch.readers.winsteps.control_file import ControlFile, Record
from xlrasch.readers.winsteps.item_lists import SINGLE_GROUP, GroupKey, ItemGroups, ItemResolver, read_groups

_MAX_EXPRESSION_LENGTH = 100
_INTEGER_PATTERN = re.compile(r"[+-]?\d+")
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def read_anchor_file(text: str, scale: ReportingScale, items: Sequence[Any], has_dropped_items: bool) -> Bank:
    """Entry numbers index `items` from 1, except in files from xlrasch, whose comments hold the labels."""
    lines = text.splitlines()
    check_limit("The anchors have", len(lines), MAX_ANCHORS, "lines", ANCHOR_LIMIT_REMEDY)
    header = None
    if lines[0].startswith(HEADER_PREFIX):
        header = Settings().with_options(dict(split_options(lines[0].removeprefix(HEADER_PREFIX))))
    control = parse_anchor_file(lines)
    resolver = ItemResolver(items, has_dropped_items, labels_in_comments=header is not None)
    return build_bank(control, resolver, scale, header)


def build_bank(
    control: ControlFile,
    resolver: ItemResolver,
    scale: ReportingScale,
    header: Settings | None = None,
    *,
    shares_thresholds: bool = False,
) -> Bank:
    """`shares_thresholds` means that the groups of ISGROUPS= are also fitted as threshold_groups."""
    measures = _read_measures(control.lists["IAFILE"], resolver)
    groups = read_groups(control, resolver)
    origin, unit, anchor_unit = read_scale(
        control.variables, header.build_stage(ReportingScale) if header else scale, header is not None
    )
    offset, factor = (origin, unit / anchor_unit) if anchor_unit else (0.0, 1.0)
    thresholds = {
        group: _convert_thresholds(values, factor, anchor_unit or unit)
        for group, values in _read_thresholds(control, groups, resolver).items()
    }
    entries = [
        AnchorEntry(
            label,
            offset + factor * measure,
            thresholds=thresholds.get(groups.get_group(key), thresholds.get(SINGLE_GROUP, {})),
        )
        for key, (label, measure) in measures.items()
    ]
    if shares_thresholds:  # one anchored item fixes the thresholds of its whole group
        anchored_groups = set(map(groups.get_group, measures))
        keys = map(normalize_label, resolver.items)
        anchored_keys = {key for key in keys if groups.get_group(key) in anchored_groups}
        _check_measures_anchored(groups, thresholds, anchored_keys, resolver.items)
    elif entries:
        _check_group_thresholds_anchored(groups, thresholds, resolver.items)
        _check_measures_anchored(groups, thresholds, set(measures), resolver.items)
    metadata = header.specified if header else {}
    model = groups.model.name if groups.model else metadata.get("model")
    if model is None and set(thresholds) == {SINGLE_GROUP} and len(thresholds[SINGLE_GROUP]) > 2:
        model = RATING_SCALE.name
    return assemble_bank(
        entries, origin, unit, has_data_codes=True, model=model, method=metadata.get("method")
    )


def _parse_value(fields: list[str], reference: str, location: str) -> float:
    """The first field, a number or an arithmetic expression. Further fields are ignored, as in Winsteps."""
    if not fields:
        raise RaschError(
            f"Anchor {truncate_text(reference)} has no value in {location}.", "Put its value after it."
        )
    if len(fields) > 2 and fields[1] in ("+", "-", "*", "/") and parse_number(fields[2]) is not None:
        raise RaschError(
            f'Anchor {truncate_text(reference)} has "{truncate_text(" ".join(fields))}" in {location}.',
            "Write the expression without spaces, or put ; before a comment.",
        )
    value: str | float = fields[0]
    if parse_number(value) is None and len(fields[0]) <= _MAX_EXPRESSION_LENGTH:
        try:
            if re.fullmatch(r"[-+*/().\d]+", fields[0]):
                value = _evaluate_expression(ast.parse(fields[0], mode="eval").body)
        except SyntaxError, ZeroDivisionError:
            pass  # parse_anchor_number raises the error that names the field
    return parse_anchor_number(value, reference, location)


def _evaluate_expression(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
            return _evaluate_expression(operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
            return float(_OPERATORS[type(operation)](_evaluate_expression(left), _evaluate_expression(right)))
    raise SyntaxError


def _read_measures(records: list[Record], resolver: ItemResolver) -> dict[str, tuple[Any, float]]:
    """Label and measure by label key. The first value for an item is used."""
    measures: dict[str, tuple[Any, float]] = {}
    anchor_count = 0
    for record in records:
        reference, fields = resolver.split_record(record, 1)
        measure = _parse_value(fields, reference, record.location)
        labels = resolver.resolve_record(reference, record)
        anchor_count += len(labels)
        check_limit("The anchors list", anchor_count, MAX_ANCHORS, "items", ANCHOR_LIMIT_REMEDY)
        for label in labels:
            measures.setdefault(normalize_label(label), (label, measure))
    return measures


def _read_thresholds(
    control: ControlFile, groups: ItemGroups, resolver: ItemResolver
) -> dict[GroupKey, dict[int, float]]:
    """SAFILE= values by group and category. The first value for a category is used."""
    thresholds: dict[GroupKey, dict[int, float]] = defaultdict(dict)
    saitem, threshold_count = control.variables.get("SAITEM", "").upper()[:1], 0
    for record in control.lists["SAFILE"]:
        fields = record.fields
        if groups.model == PARTIAL_CREDIT or saitem == "Y" or parse_number(fields[0]) is None:
            has_item = True
        else:
            has_third_value = len(fields) > 2 and re.match(r"[-+(]*\.?\d", fields[2]) is not None
            has_item = saitem != "N" and has_third_value and _INTEGER_PATTERN.fullmatch(fields[1]) is not None
        reference, record_groups = "threshold", [SINGLE_GROUP]
        if has_item:
            reference, fields = resolver.split_record(record, 2)
            if len(fields) < 2:
                raise RaschError(
                    f"SAFILE= has fewer than 3 values in {record.location}.",
                    "Give an item, a category and a threshold.",
                )
            labels = resolver.resolve_record(reference, record)
            record_groups = [groups.get_group(normalize_label(label)) for label in labels]
        category = int(parse_anchor_number(fields[0], reference, record.location, is_integer=True))
        value = _parse_value(fields[1:], reference, record.location)
        threshold_count += len(record_groups)
        check_limit("The anchors list", threshold_count, MAX_ANCHORS, "thresholds", ANCHOR_LIMIT_REMEDY)
        for group in record_groups:
            thresholds[group].setdefault(category, value)
    # A sole "0 0" entry anchors nothing: in Winsteps it only retains category 0.
    return {group: values for group, values in thresholds.items() if values != {0: 0}}


def _check_group_thresholds_anchored(
    groups: ItemGroups, thresholds: dict[GroupKey, dict[int, float]], items: Sequence[Any]
) -> None:
    """Raise RaschError where the partial credit model would separate thresholds that the file shares."""
    item_groups = [groups.get_group(normalize_label(label)) for label in items]
    for group, item_count in Counter(item_groups).items():
        if group[0] == "code" and group != SINGLE_GROUP and item_count > 1 and group not in thresholds:
            raise RaschError(
                f"ISGROUPS= group {truncate_text(group[1])} has no SAFILE= thresholds, "
                "and estimating shared thresholds for one of several groups is not supported.",
                "Anchor its thresholds, or give its items code 0, which is equivalent for dichotomous items.",
            )


def _check_measures_anchored(
    groups: ItemGroups,
    thresholds: dict[GroupKey, dict[int, float]],
    anchored_keys: set[str],
    items: Sequence[Any],
) -> None:
    """Raise RaschError where thresholds that the file fixes would be estimated."""
    item_groups = [groups.get_group(normalize_label(label)) for label in items]
    unanchored = [
        label
        for label, group in zip(items, item_groups, strict=True)
        if group != SINGLE_GROUP and len(thresholds.get(group, ())) > 2
        if normalize_label(label) not in anchored_keys
    ]
    if unanchored:
        raise RaschError(
            f"SAFILE= anchors the thresholds of {format_list(unanchored)} without an IAFILE= measure, "
            "which is supported only if all items share one rating scale.",
            "Add the measures, or give these items ISGROUPS= code 0 and no SAFILE= lines.",
            items=unanchored,
        )


def read_scale(
    variables: dict[str, str], default: ReportingScale, has_header: bool
) -> tuple[float, float, float]:
    """The reported origin and unit, and the anchors' units per logit (0 if on the reported scale)."""
    numbers = {"UIMEAN": default.origin, "USCALE": default.unit, "UASCALE": float(has_header)}
    for name in [name for name in numbers if name in variables]:
        number = parse_number(variables[name])
        requirement = {"UIMEAN": "", "USCALE": " above 0", "UASCALE": ", 0 or above"}[name]
        is_valid = number is not None and abs(number) < 1e15
        if number is None or not is_valid or (requirement and number < 0) or (name, number) == ("USCALE", 0):
            raise RaschError(
                f"{name}={truncate_text(variables[name])} is not supported.",
                f"Give a number{requirement}.",
            )
        numbers[name] = number
    if numbers["UASCALE"]:  # takes precedence over UANCHOR=, and Winsteps then ignores UIMEAN=
        return default.origin, numbers["USCALE"], numbers["UASCALE"]
    if not variables.get("UANCHOR", "Y").upper().startswith("Y"):
        raise RaschError(
            f"UANCHOR={truncate_text(variables['UANCHOR'])} in the anchors requires UASCALE=.",
            "Add UASCALE=1 if the values are in logits.",
        )
    return numbers["UIMEAN"], numbers["USCALE"], 0.0


def _convert_thresholds(values: dict[int, float], factor: float, units_per_logit: float) -> dict[int, float]:
    """Thresholds times `factor`, from the lowest category, which SAFILE= either omits or lists with 0."""
    categories = sorted(values)
    for previous, category in pairwise(categories):
        if category > previous + 1:
            raise RaschError(
                f"SAFILE= has no threshold for category {previous + 1}, between {previous} and {category}.",
                "List every category, or recode the responses and the anchors to consecutive codes.",
            )
    thresholds = {} if values[categories[0]] == 0 and len(values) > 1 else {categories[0] - 1: 0.0}
    carry = 0.0
    for category in categories:
        if values[category] == UNOBSERVED_THRESHOLD * units_per_logit and category < categories[-1]:
            carry += values[category]
        else:
            thresholds[category], carry = factor * (values[category] + carry), 0.0
    return thresholds
