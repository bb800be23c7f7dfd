"""Bias and interval coverage of the change between two cohorts, with default options in both years."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import xlrasch
from studies.common import parse_replication_count, print_table
from studies.designs import draw_complete_scores
from xlrasch.core.arrays import FloatArray

REPLICATION_COUNT = 1000


class LinkingCondition(NamedTuple):
    item_count: int
    anchor_count: int
    change: float
    drift: float = 0.0  # of the first anchor
    drift_sd: float = 0.0  # of every anchor
    subject_count: int = 1000

    def __str__(self) -> str:
        drift = f", one drifted by {self.drift:g}" if self.drift else ""
        drift += f", all drifted with SD {self.drift_sd:g}" if self.drift_sd else ""
        size = f"{self.subject_count:,} x {self.item_count}"
        return f"{size}, {self.anchor_count} anchors{drift}, change {self.change:g}"


CONDITIONS = (
    LinkingCondition(10, 5, 1),
    LinkingCondition(25, 10, 0.5),
    LinkingCondition(20, 5, 0.5, drift=1),
    LinkingCondition(20, 8, 0.5, subject_count=100),
    LinkingCondition(25, 10, 0.5, drift_sd=0.2),
)


def run_replication(condition: LinkingCondition, seed: int) -> FloatArray:
    """Return the error of the change, whether its interval covers, and two results on the drift screening."""
    item_count, anchor_count, change, drift, drift_sd, subject_count = condition
    rng = np.random.default_rng([seed, item_count, anchor_count])
    anchor_difficulties = np.linspace(-1.5, 1.5, anchor_count)
    drifts = rng.normal(0, drift_sd, anchor_count) + drift * (np.arange(anchor_count) == 0)
    bank = None
    for year in range(2):
        difficulties = np.r_[
            anchor_difficulties + year * drifts, rng.uniform(-2, 2, item_count - anchor_count)
        ]
        labels = [f"A{index}" if index < anchor_count else f"Y{year}_{index}" for index in range(item_count)]
        scores = draw_complete_scores(rng.normal(year * change, 1, subject_count), difficulties, rng)
        result = xlrasch.fit(pd.DataFrame(scores, columns=labels), anchors=bank)
        bank = bank if year else xlrasch.bank(result)
    table = xlrasch.equate(result)
    error, drifted_mask = table.change.iloc[0] - change, (table.status != "stable").to_numpy()
    is_covered = abs(error) < 1.96 * table.change_se.iloc[0]
    return np.array([error, is_covered, drifted_mask[0], drifted_mask[bool(drift) :].any()])


def main() -> None:
    rows = []
    for condition in CONDITIONS:
        seeds = range(parse_replication_count(REPLICATION_COUNT))
        bias, coverage, power, false_rate = np.mean([run_replication(condition, seed) for seed in seeds], 0)
        rows.append([condition, f"{bias:+.3f}", coverage, power if condition.drift else "", false_rate])
    print_table(["Condition", "Bias", "Coverage", "Drift found", "Any other anchor flagged"], rows)


if __name__ == "__main__":
    main()
