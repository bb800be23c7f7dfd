"""The option text that carries out a finding's advice. It names input columns, as the scoring options do."""

import numpy as np

from xlrasch.core.arrays import BoolArray
from xlrasch.core.normalization import format_label
from xlrasch.core.options.formatting import format_option
from xlrasch.data.responses import Responses


def join_source_labels(responses: Responses, *item_indices: int) -> str:
    return "+".join(map(format_label, responses.get_source_labels(*item_indices)))


def format_drop_fix(responses: Responses, item_index: int) -> str:
    return format_option("drop_items", *responses.get_source_labels(item_index))


def format_reverse_fix(responses: Responses, item_index: int) -> str:
    """Reversal precedes rescoring, so an item that has had either has no such fix."""
    labels = responses.get_source_labels(item_index)
    if labels[1:] or labels[0] in responses.reversed_items or responses.scoring_options.changes_numeric_codes:
        return ""
    return format_option("reverse", *labels)


def format_split_fix(responses: Responses, item_index: int, factor: str) -> str:
    return format_option("split", f"{join_source_labels(responses, item_index)}:{factor}")


def format_rescore_fix(responses: Responses, item_mask: BoolArray, scores: list[int]) -> str:
    pattern = "*" if item_mask.all() else join_source_labels(responses, *np.flatnonzero(item_mask).tolist())
    return format_option("rescore", f"{pattern}:{' '.join(map(str, scores))}")


def extends_testlet(fix: str, earlier_fix: str) -> bool:
    """Return whether both fixes are testlets, and `fix` includes all items of `earlier_fix`."""
    (name, _, text), (earlier_name, _, earlier_text) = fix.partition("="), earlier_fix.partition("=")
    members, earlier_members = (set(each.strip('"').split("+")) for each in (text, earlier_text))
    return name == earlier_name == "testlets" and earlier_members <= members
