"""Default results where item selection depends on the responses, and how often method=auto selects MML."""

from collections import Counter
from contextlib import suppress

import numpy as np

import xlrasch
from studies.common import parse_replication_count, print_table
from studies.designs import OTHER_DESIGNS, RESPONSE_DEPENDENT_DESIGNS, Design
from xlrasch.data.item_selection import detect_item_selection

REPLICATION_COUNT = 200
DETECTION_REPLICATION_FACTOR = 5
MIN_RESPONSE_COUNT = 30
EXPECTED_KINDS = ("items_fit", "small_sample")  # notes that fitting data should get


def compute_detection_rate(design: Design, subject_count: int, replication_count: int) -> float:
    matrices = (
        design(subject_count, np.random.default_rng([seed, subject_count, 1]), None)[0]
        for seed in range(replication_count)
    )
    scores = (np.nan_to_num(matrix, nan=-1).astype(np.int8) for matrix in matrices)
    return float(np.mean([detect_item_selection(each) is not None for each in scores]))


def summarize_default_results(design: Design, subject_count: int, replication_count: int) -> list[object]:
    """Return the mean slope, the most frequent kind of false finding, and the power for a miskey."""
    slopes, miskey_results, kind_counts = [], [], Counter[str]()
    for seed in range(replication_count):
        rng = np.random.default_rng([seed, subject_count, 2])
        scores, difficulties = design(subject_count, rng, None)
        response_counts = np.isfinite(scores).sum(0)
        with suppress(xlrasch.RaschError):
            result = xlrasch.fit(scores, groups=rng.integers(2, size=subject_count).tolist())
            mask = response_counts >= MIN_RESPONSE_COUNT
            slopes.append(np.polyfit(difficulties[mask], result.items.measure[mask], 1)[0])
            kind_counts.update(set(xlrasch.findings(result).kind).difference(EXPECTED_KINDS))
            miskeyed_index = int(rng.choice(np.flatnonzero(response_counts >= subject_count / 5)))
            findings = xlrasch.findings(xlrasch.fit(design(subject_count, rng, miskeyed_index)[0]))
            miskey_results.append(miskeyed_index + 1 in findings["where"][findings.kind == "miskey"].tolist())
    rates = ", ".join(f"{kind} {count / len(slopes):.1%}" for kind, count in kind_counts.most_common(2))
    return [len(slopes), f"{np.mean(slopes):.3f}", rates or "none", float(np.mean(miskey_results))]


def main() -> None:
    count = parse_replication_count(REPLICATION_COUNT)
    print_table(
        ["Design", "Subjects", "Replications", "Slope", "Most frequent false findings", "Miskey found"],
        (
            [name, f"{size:,}", *summarize_default_results(design, size, count)]
            for name, design in RESPONSE_DEPENDENT_DESIGNS.items()
            for size in (300, 1000)
        ),
    )
    sizes = (50, 100, 300, 1000)
    print_table(
        ["MML selected", *(f"N = {size:,}" for size in sizes)],
        (
            [
                name,
                *(
                    compute_detection_rate(design, size, DETECTION_REPLICATION_FACTOR * count)
                    for size in sizes
                ),
            ]
            for name, design in (RESPONSE_DEPENDENT_DESIGNS | OTHER_DESIGNS).items()
        ),
    )


if __name__ == "__main__":
    main()
