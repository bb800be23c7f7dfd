"""The Type I error rates and the power of the findings on raters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import xlrasch
from studies.common import parse_replication_count, print_table
from studies.validation import draw_partial_credit_scores

REPLICATION_COUNT = 300
KINDS = ("rater_severity", "rater_misfit", "rater_bias")


def simulate_ratings(
    subject_count: int, rater_count: int, item_count: int, seed: int, severity: float = 0, max_score: int = 4
) -> pd.DataFrame:
    """Two random raters score each subject. R1 is `severity` logits more severe than the others."""
    rng = np.random.default_rng([seed, subject_count, rater_count])
    first_raters = np.arange(subject_count) % rater_count
    second_raters = (first_raters + rng.integers(1, rater_count, subject_count)) % rater_count
    raters = np.column_stack([first_raters, second_raters]).ravel()
    locations = rng.normal(0, 1.2, subject_count).repeat(2) - severity * (raters == 0)
    steps = np.linspace(-0.5, 0.5, item_count)[:, None] + np.arange(max_score) - (max_score - 1) / 2
    scores = draw_partial_credit_scores(locations[:, None].repeat(item_count, 1), steps, rng)
    subjects = pd.Index([f"S{index // 2 + 1}" for index in range(len(raters))], name="Subject")
    frame = pd.DataFrame(scores, subjects, [f"C{number}" for number in range(1, item_count + 1)])
    frame.insert(0, "Rater", [f"R{index + 1}" for index in raters])
    return frame


def list_rater_findings(data: pd.DataFrame) -> set[tuple[str, str]]:
    findings = xlrasch.findings(xlrasch.fit(data, facets="Rater")).query("severity != 'note'")
    return set(zip(findings.kind, findings["where"]))


def iter_rows(replication_count: int) -> Iterator[list[object]]:
    for design in ((50, 5, 5), (250, 5, 5), (500, 10, 2), (400, 20, 4)):
        counts = np.zeros(len(KINDS) + 2)
        for seed in range(replication_count):
            data = simulate_ratings(*design, seed)
            kinds = {kind for kind, _ in list_rater_findings(data)}
            severe_findings = list_rater_findings(simulate_ratings(*design, seed, severity=1))
            row_mask = data.Rater == "R1"
            data.loc[row_mask, "C1":] = np.random.default_rng(seed).integers(
                5, size=(row_mask.sum(), design[2])
            )
            is_random_found = ("rater_misfit", "R1") in list_rater_findings(data)
            counts += [
                *(kind in kinds for kind in KINDS),
                ("rater_severity", "R1") in severe_findings,
                is_random_found,
            ]
        yield [
            "{} x {} x {}".format(*design),
            2 * design[0] // design[1],
            *(counts / replication_count).tolist(),
        ]


if __name__ == "__main__":
    headings = ["Subjects x raters x criteria", "Subjects per rater", *(f"False `{kind}`" for kind in KINDS)]
    print_table(
        [*headings, "Severe rater found", "Random rater found"],
        iter_rows(parse_replication_count(REPLICATION_COUNT)),
    )
