"""Findings on item parameter drift of the anchors."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding, format_difficulty_difference
from xlrasch.analyses.equating.link import compute_equating_links
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.formatting import format_option
from xlrasch.estimation.calibration import Calibration


def find_drift_issues(calibration: Calibration) -> Iterator[Finding]:
    if (anchors := calibration.sample.anchors) is None:
        return
    links = compute_equating_links(calibration)
    for link in links:
        for index in np.flatnonzero(link.drifted_mask):
            item_index = link.item_indices[index]
            item_label = calibration.responses.items[item_index]
            short_label = truncate_text(item_label, 60)
            difference = format_difficulty_difference(link.displacement[index], calibration.scale)
            description = f"The anchor {short_label} has drifted: it is {difference} than the bank says"
            fix = format_option("release", item_label)
            if anchors.drifted_mask[item_index]:
                remedy = "Look for changed wording, teaching or a leak. The new Bank has its new value."
                yield Finding("check", "drift", item_label, f"{description}, so it was re-estimated.", remedy)
            else:
                yield Finding(
                    "problem",
                    "drift",
                    item_label,
                    f"{description}, and holding it biases every measure.",
                    "Look for changed wording or a leak. "
                    f"Add the option {truncate_text(fix, 80)} to re-estimate it.",
                    fix,
                )
    if not all(link.has_majority for link in links):
        yield Finding(
            "problem",
            "drift",
            None,
            "The anchors disagree with the bank, and no majority agrees, so the link cannot be trusted.",
            "Check that the labels name the same items. Name those that have changed in the option release=.",
        )
