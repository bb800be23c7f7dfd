"""Power and false rejection rate of the check for stray codes, and how often score ranges are told apart."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import xlrasch
from studies.common import parse_replication_count, print_table
from xlrasch.core.arrays import FloatArray
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.responses import Responses
from xlrasch.readers.sources import create_response_reader

REPLICATION_COUNT = 1000

type Simulator = Callable[[np.random.Generator], FloatArray]


def simulate_items(
    rng: np.random.Generator, abilities: FloatArray, item_count: int, max_score: int, spread: float = 1.2
) -> FloatArray:
    """Return rating scale scores. Difficulties are uniform on (-1, 1), and thresholds span +-`spread`."""
    thresholds = np.linspace(-spread, spread, max_score) if max_score > 1 else np.zeros(1)
    # A long scale's steps are closer together, so that its scores do not all fall at the ends.
    relative_abilities = (abilities[:, None] - rng.uniform(-1, 1, item_count)) * min(1, 4 / max_score)
    logits = relative_abilities[..., None] * np.arange(max_score + 1) - np.cumsum([0, *thresholds])
    return (logits + rng.gumbel(size=logits.shape)).argmax(2).astype(float)


def simulate_test(
    subject_count: int,
    blocks: list[tuple[int, int, int]],
    rng: np.random.Generator,
    mean: float = 0,
    spread: float = 1.2,
) -> FloatArray:
    """Each block is (item count, lowest code, highest code)."""
    abilities = rng.normal(mean, 1, subject_count)
    return np.hstack(
        [simulate_items(rng, abilities, count, high - low, spread) + low for count, low, high in blocks]
    )


def read_scores(scores: FloatArray) -> Responses | None:
    """Return the responses, or None if they are rejected."""
    try:
        return create_response_reader(scores)(ReadOptions())
    except xlrasch.RaschError:
        return None


def is_stray_code_named(simulate: Simulator, code: int, item_count: int, seed: int) -> bool:
    """Put `code` in a random cell of the first `item_count` items. A detection must name only that cell."""
    rng = np.random.default_rng([seed, 1])
    scores = simulate(rng)
    row, column = rng.integers(len(scores)), rng.integers(item_count)
    scores[row, column] = code
    try:
        xlrasch.score(scores)
    except xlrasch.RaschError as error:
        return (error.subjects, error.items) == ([row + 1], [column + 1])
    return False


RATINGS = [(10, 1, 5)]
WITH_ESSAY = [(10, 0, 1), (1, 0, 10)]
STRAY_CONDITIONS: list[tuple[str, Simulator, int, int]] = [
    ("0 in 200 x 10, 1-5", partial(simulate_test, 200, RATINGS), 0, 10),
    ("6 in 200 x 10, 1-5", partial(simulate_test, 200, RATINGS), 6, 10),
    ("0 in 200 x 5, 1-5", partial(simulate_test, 200, [(5, 1, 5)]), 0, 5),
    ("6 in 200 x 10, 1-5, ends used half as often", partial(simulate_test, 200, RATINGS, spread=2), 6, 10),
    ("6 in 50 x 10, 1-5", partial(simulate_test, 50, RATINGS), 6, 10),
    ("0 in 1-5 items beside 0/1 items, 200", partial(simulate_test, 200, [(6, 1, 5), (4, 0, 1)]), 0, 6),
    ("2 in 0/1 items beside an essay, 25", partial(simulate_test, 25, WITH_ESSAY), 2, 10),
    ("9 in 0/1 items beside an essay, 25", partial(simulate_test, 25, WITH_ESSAY), 9, 10),
]
CLEAN_CONDITIONS: list[tuple[str, Simulator]] = [
    ("200 x 10, 1-5", partial(simulate_test, 200, RATINGS)),
    ("25 x 10, 1-5", partial(simulate_test, 25, RATINGS)),
    ("200 x 10, 1-5, mean -2.5", partial(simulate_test, 200, RATINGS, mean=-2.5)),
    ("200 x 10, 1-5, mean -3.5, rare ends", partial(simulate_test, 200, RATINGS, mean=-3.5, spread=2.5)),
    ("25 x 10, 1-5, mean -2.5", partial(simulate_test, 25, RATINGS, mean=-2.5)),
    ("200 x 10, 0-4, mean 3, rare ends", partial(simulate_test, 200, [(10, 0, 4)], mean=3, spread=2.5)),
    ("25 x 10, 0-4, mean 2.5", partial(simulate_test, 25, [(10, 0, 4)], mean=2.5)),
    ("25 x 8, 0-10, mean -2.5", partial(simulate_test, 25, [(8, 0, 10)], mean=-2.5)),
    ("25, ten 0/1 items and a 0-4 essay", partial(simulate_test, 25, [(10, 0, 1), (1, 0, 4)])),
    ("25, ten 0/1 items and a 0-10 essay", partial(simulate_test, 25, WITH_ESSAY)),
    ("25, ten 0/1 items and a 0-30 essay", partial(simulate_test, 25, [(10, 0, 1), (1, 0, 30)], spread=0.5)),
    ("200, ten 0/1 items and a 0-10 essay", partial(simulate_test, 200, WITH_ESSAY)),
    ("25, eight 0/1 and three 0-2 items", partial(simulate_test, 25, [(8, 0, 1), (3, 0, 2)], spread=0.5)),
    ("200, five 1-4 and five 1-5 items", partial(simulate_test, 200, [(5, 1, 4), (5, 1, 5)])),
]


def iter_clean_rows(replication_count: int) -> Iterator[list[object]]:
    for label, simulate in CLEAN_CONDITIONS:
        samples = [read_scores(simulate(np.random.default_rng(seed))) for seed in range(replication_count)]
        mixed_rate = np.mean([sample.has_mixed_ranges for sample in samples if sample])
        yield [label, replication_count, samples.count(None) / replication_count, mixed_rate]


def main() -> None:
    count = parse_replication_count(REPLICATION_COUNT)
    print_table(
        ("One stray code", "Replications", "Cell named"),
        (
            [label, count, np.mean([is_stray_code_named(*condition, seed) for seed in range(count)])]
            for label, *condition in STRAY_CONDITIONS
        ),
    )
    print()
    print_table(("Clean data", "Replications", "Rejected", "Ranges differ"), iter_clean_rows(count))


if __name__ == "__main__":
    main()
