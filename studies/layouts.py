"""How often clean sheets with word headings are read whole, and how often background columns are noticed."""

import numpy as np

from studies.common import parse_replication_count, print_table
from studies.stray_codes import simulate_items
from xlrasch.core.cells import Range
from xlrasch.core.errors import RaschError
from xlrasch.core.options.stages import ReadOptions
from xlrasch.readers.sources import read_table

REPLICATION_COUNT = 1000

_TOPICS = [
    "Fractions", "Decimals", "Angles", "Area", "Volume", "Ratio", "Graphs", "Symmetry",
    "Primes", "Algebra", "Vectors", "Sets", "Surds", "Circles", "Proof", "Indices",
]  # fmt: skip
_BACKGROUND_CODES = {"none": (0, 0), "code 1-2": (1, 2), "year 7-11": (7, 11), "count 0-20": (0, 20)}


def read_simulated_sheet(subject_count: int, background: str, seed: int) -> str:
    """Return "right", "question" or "wrong". One item, at a random position, does not discriminate."""
    rng = np.random.default_rng([seed, subject_count, 1])
    abilities = rng.normal(0, 1.2, subject_count)
    item_count = int(rng.integers(6, len(_TOPICS) + 1))
    max_scores = rng.choice([1, 1, 1, 2, 3, 4, 6], item_count)
    weak_index = rng.integers(item_count)
    columns = {
        _TOPICS[index]: simulate_items(
            rng, rng.permutation(abilities) if index == weak_index else abilities, 1, max_score
        )[:, 0]
        for index, max_score in enumerate(max_scores)
    }
    if background != "none":
        lowest, highest = _BACKGROUND_CODES[background]
        columns = {"Kohort": rng.integers(lowest, highest + 1, subject_count).astype(float)} | columns
    numbers = np.column_stack(list(columns.values())).tolist()
    rows = [["Name", *columns], *([f"S{index}", *row] for index, row in enumerate(numbers))]
    try:
        items = read_table(Range(rows), ReadOptions()).items
    except RaschError:
        return "question"
    return "right" if list(items) == _TOPICS[:item_count] else "wrong"


def main() -> None:
    replication_count = parse_replication_count(REPLICATION_COUNT)
    rows = []
    for background in _BACKGROUND_CODES:
        for subject_count in (25, 200):
            outcomes = [read_simulated_sheet(subject_count, background, s) for s in range(replication_count)]
            rates = (outcomes.count(name) / replication_count for name in ("right", "question", "wrong"))
            rows.append([background, subject_count, replication_count, *(f"{rate:.1%}" for rate in rates)])
    print_table(["Background column", "Subjects", "Replications", "Right", "Question", "Misread"], rows)


if __name__ == "__main__":
    main()
