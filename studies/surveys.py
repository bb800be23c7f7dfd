"""Bias of statistics from plausible values, and coverage of intervals under informative sampling weights."""

from collections.abc import Iterator

import numpy as np

import xlrasch
from studies.common import parse_replication_count, print_table
from studies.designs import draw_complete_scores
from xlrasch.core.arrays import FloatArray

REPLICATION_COUNT = 1000
SUBJECT_COUNT = 1000
DIFFICULTIES = np.linspace(-2, 2, 10)
GROUP_DIFFERENCE = 0.8
TOTAL_VARIANCE = 1 + GROUP_DIFFERENCE**2 / 4
SAMPLING_SLOPE = 0.5  # the probability of being sampled is proportional to exp(slope * ability)


def compare_with_plausible_values(seed: int) -> FloatArray:
    """Return the errors of the group difference and the variance, and coverage by Rubin's rules."""
    rng = np.random.default_rng([seed, 1])
    groups = np.arange(SUBJECT_COUNT) % 2
    scores = draw_complete_scores(rng.normal(GROUP_DIFFERENCE * groups), DIFFICULTIES, rng)
    values = xlrasch.fit(scores, groups=groups.tolist()).table("plausible_values", seed=seed).to_numpy()
    differences = values[1::2].mean(0) - values[::2].mean(0)
    within_variance = (values[1::2].var(0, ddof=1) + values[::2].var(0, ddof=1)).mean() / (SUBJECT_COUNT / 2)
    standard_error = np.sqrt(within_variance + (1 + 1 / len(differences)) * differences.var(ddof=1))
    error = differences.mean() - GROUP_DIFFERENCE
    return np.array(
        [error, values.var(0, ddof=1).mean() - TOTAL_VARIANCE, abs(error) < 1.96 * standard_error]
    )


def estimate_weighted(method: str, seed: int) -> FloatArray:
    """Return the estimates of the items and of the population mean, then their standard errors."""
    rng = np.random.default_rng([seed, 2])
    abilities = rng.normal(SAMPLING_SLOPE, 1, SUBJECT_COUNT)  # a standard normal population, tilted
    scores = draw_complete_scores(abilities, DIFFICULTIES, rng)
    result = xlrasch.fit(scores, weights=np.exp(-SAMPLING_SLOPE * abilities), method=method)
    _, mean, se, _ = result.table("population").loc["all"]
    return np.array([[*result.items.measure, mean], [*result.items.se, se]])


def iter_weighted_rows(replication_count: int) -> Iterator[list[object]]:
    for method in ("cmle", "mml", "ucon"):
        results = [estimate_weighted(method, seed) for seed in range(replication_count)]
        estimates, standard_errors = np.transpose(results, (1, 0, 2))
        # UCON is biased with or without weights, so its intervals are judged against its own mean.
        targets = np.r_[estimates.mean(0)[:-1] if method == "ucon" else DIFFICULTIES, 0]
        coverage = (np.abs(estimates - targets) < 1.96 * standard_errors).mean(0)
        yield [method, coverage[:-1].mean(), coverage[-1], f"{estimates[:, -1].mean():+.3f}"]


def main() -> None:
    count = parse_replication_count(REPLICATION_COUNT)
    *biases, coverage = np.mean([compare_with_plausible_values(seed) for seed in range(count)], 0)
    print_table(
        ["Bias of the difference", "Bias of the variance", "Coverage of the difference"],
        [[*(f"{bias:+.3f}" for bias in biases), coverage]],
    )
    print_table(
        ["Method", "Coverage, items", "Coverage, mean", "Bias of the mean"], iter_weighted_rows(count)
    )


if __name__ == "__main__":
    main()
