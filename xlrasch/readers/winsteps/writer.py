"""A bank as Winsteps control instructions."""

from collections.abc import Iterator, Sequence

import numpy as np

from xlrasch.data.bank import Bank
from xlrasch.model.specification import ModelSpecification
from xlrasch.readers.winsteps.anchor_file import HEADER_PREFIX, UNOBSERVED_THRESHOLD


def format_anchor_file(bank: Bank, entry_numbers: Sequence[int]) -> str:
    """Winsteps control instructions that anchor the items of `bank`, in logits."""
    labels = [" ".join(str(label).split()) for label in bank.labels]
    lines = [
        f"{HEADER_PREFIX} model={bank.model}; method={bank.method}; "
        f"origin={bank.origin!r}; unit={bank.unit!r}",
        "UASCALE=1",  # without it, Winsteps reads the values in USCALE= units
    ]
    measures = [
        f"{entry} {value:z.6f} ; {label}"
        for entry, value, label in zip(entry_numbers, bank.difficulties, labels, strict=True)
    ]
    specification = ModelSpecification(str(bank.model))
    if specification.is_dichotomous:
        return "\n".join([*lines, "IAFILE=*", *measures, "*", ""])
    if specification.has_common_thresholds:
        thresholds = list(_format_thresholds(bank, 0))
    else:
        lines.append("ISGROUPS=0")
        thresholds = [
            f"{entry} {threshold} ; {label}"
            for item_index, (entry, label) in enumerate(zip(entry_numbers, labels, strict=True))
            for threshold in _format_thresholds(bank, item_index)
        ]
    return "\n".join([*lines, "STKEEP=YES", "IAFILE=*", *measures, "*", "SAFILE=*", *thresholds, "*", ""])


def _format_thresholds(bank: Bank, item_index: int) -> Iterator[str]:
    thresholds = bank.thresholds[:, item_index]
    observed = np.flatnonzero(~np.isnan(thresholds))
    carry = 0.0
    for category in range(observed[0], observed[-1] + 1):
        value = thresholds[category] - carry if category in observed else UNOBSERVED_THRESHOLD
        carry = 0.0 if category in observed else carry + UNOBSERVED_THRESHOLD
        yield f"{category + (bank.min_code or 0)} {value:z.6f}"
