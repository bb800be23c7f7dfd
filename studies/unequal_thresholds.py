"""False findings under model=auto on partial credit data with two groups 1 logit apart, and their power."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

import xlrasch
from studies.common import parse_replication_count, print_table
from xlrasch.core.arrays import FloatArray

REPLICATION_COUNT = 300
ITEM_COUNT = 8
MAX_SCORE = 3
KINDS = ("dif", "item_misfit", "dependence", "scale_differs")
# Subject count, SD of the thresholds around the shared ones, and the first item's DIF in logits.
CONDITIONS = ((600, 0.8, 0), (200, 0.8, 0), (200, 0.3, 0), (60, 0.8, 0), (600, 0, 0), (600, 0.8, 0.7))


def simulate_groups(
    subject_count: int, threshold_sd: float, dif_size: float, seed: int
) -> tuple[FloatArray, list[int]]:
    rng = np.random.default_rng([seed, subject_count])
    groups = np.arange(subject_count) % 2
    abilities = rng.normal(groups - 0.5, 1)[:, None] - dif_size * np.outer(groups, np.arange(ITEM_COUNT) == 0)
    thresholds = np.linspace(-1, 1, MAX_SCORE) + rng.normal(0, threshold_sd, (ITEM_COUNT, MAX_SCORE))
    thresholds += np.linspace(-1, 1, ITEM_COUNT)[:, None] - thresholds.mean(1, keepdims=True)
    eta = np.pad(thresholds.cumsum(1), ((0, 0), (1, 0)))
    logits = abilities[..., None] * np.arange(MAX_SCORE + 1) - eta
    return (logits + rng.gumbel(size=logits.shape)).argmax(2).astype(float), groups.tolist()


def iter_rows(replication_count: int) -> Iterator[list[object]]:
    for subject_count, threshold_sd, dif_size in CONDITIONS:
        occurrences = []
        for seed in range(replication_count):
            scores, groups = simulate_groups(subject_count, threshold_sd, dif_size, seed)
            with suppress(xlrasch.RaschError):  # such a replication is excluded from the count and the rates
                kinds = set(xlrasch.findings(xlrasch.fit(scores, groups=groups)).kind)
                occurrences.append([kind in kinds for kind in KINDS])
        label = f"{subject_count} subjects, threshold SD {threshold_sd:g}"
        yield [
            f"Power: {label}, DIF of {dif_size:g}" if dif_size else label,
            len(occurrences),
            *np.mean(occurrences, 0),
        ]


def main() -> None:
    headings = ("Condition", "Replications", *(f"`{kind}`" for kind in KINDS))
    print_table(headings, iter_rows(parse_replication_count(REPLICATION_COUNT)))


if __name__ == "__main__":
    main()
