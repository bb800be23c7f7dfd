"""Bias and interval coverage of the population table, against the mean of the subjects' measures."""

from contextlib import suppress

import numpy as np

import xlrasch
from studies.common import parse_replication_count, print_table
from xlrasch.core.arrays import FloatArray

REPLICATION_COUNT = 500
MEANS = (0.5, 1.5)
SD = 1.2
CONDITIONS = ((30, 10), (200, 10), (1000, 10), (200, 40))  # subjects per group, and items


def run_replication(group_size: int, item_count: int, seed: int) -> FloatArray:
    """Return the errors of the second group's mean, SD and mean measure, and whether its interval covers."""
    rng = np.random.default_rng([seed, group_size, item_count])
    groups = np.repeat([0, 1], group_size)
    logits = rng.normal(np.array(MEANS)[groups], SD)[:, None] - np.linspace(-2, 2, item_count)
    result = xlrasch.fit((logits > rng.logistic(size=logits.shape)).astype(float), groups=groups.tolist())
    _, mean, se, sd = result.table("population").iloc[2]
    subjects = result.subjects[groups == 1]
    mean_measure = subjects.measure[subjects.status == "estimated"].mean()
    return np.array([mean - MEANS[1], sd - SD, mean_measure - MEANS[1], abs(mean - MEANS[1]) < 1.96 * se])


def main() -> None:
    rows = []
    for group_size, item_count in CONDITIONS:
        results = []
        for seed in range(parse_replication_count(REPLICATION_COUNT)):
            with suppress(xlrasch.RaschError):
                results.append(run_replication(group_size, item_count, seed))
        *biases, coverage = np.mean(results, axis=0)
        rows.append(
            [
                f"2 x {group_size:,} x {item_count}",
                len(results),
                *(f"{b:+.3f}" for b in biases),
                f"{coverage:.1%}",
            ]
        )
    headings = ["Condition", "Replications", "Bias of mean", "Bias of sd", "Bias of mean measure", "Coverage"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
