"""The loop of findings and fixes, DIF by several factors, Smith's test and change scores."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

import xlrasch
from studies.common import SimulationCondition, parse_replication_count, print_table, simulate_responses
from xlrasch.core.arrays import FloatArray
from xlrasch.core.options.formatting import format_settings

REPLICATION_COUNT = 200
MAX_FIX_COUNT = 10
DEPENDENT_ITEMS = {"Q5", "Q6", "Q7"}
FAULTY_ITEMS = {"Q2", "Q10", *DEPENDENT_ITEMS}
DIF_KINDS = ["dif", "nonuniform_dif", "threshold_dif"]


def draw_partial_credit_scores(
    abilities: FloatArray, steps: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """`abilities` is (subjects, items) and `steps` is (items, steps)."""
    logits = np.pad((abilities[..., None] - steps).cumsum(2), ((0, 0), (0, 0), (1, 0)))
    return (logits + rng.gumbel(size=logits.shape)).argmax(2).astype(float)


def simulate_faulty_questionnaire(subject_count: int, seed: int) -> pd.DataFrame:
    """Q2 has disordered thresholds, Q5 to Q7 share a second trait, and Q10 is 0.8 logit harder for M."""
    rng = np.random.default_rng([seed, subject_count])
    is_male = np.arange(subject_count) % 2
    abilities = rng.normal(0, 1.3, (subject_count, 1)).repeat(12, 1)
    abilities[:, 4:7] += rng.normal(0, 1.3, (subject_count, 1))
    abilities[:, 9] -= 0.8 * is_male
    thresholds = np.tile([-1.2, 0, 1.2], (12, 1))
    thresholds[1] = 0.4, -1.0, 0.6
    scores = draw_partial_credit_scores(
        abilities, thresholds + rng.permutation(np.linspace(-1, 1, 12))[:, None], rng
    )
    frame = pd.DataFrame(scores + 1, columns=[f"Q{number}" for number in range(1, 13)])
    return frame.assign(Sex=np.where(is_male, "M", "F"))


def apply_fixes(data: pd.DataFrame) -> tuple[str, list[str]]:
    """Apply the first finding's fix until none is left, and return the outcome and the fixes."""
    result, fixes = xlrasch.fit(data, groups="Sex"), list[str]()
    while len(issues := xlrasch.findings(result).query("severity != 'note'")):
        if not (fix := issues.fix.iloc[0]) or len(fixes) == MAX_FIX_COUNT:
            return f"{issues.kind.iloc[0]} remains", fixes
        fixes.append(fix)
        settings = result.settings.add_options(fix)
        if not set(settings.get_or_default("drop_items")) <= FAULTY_ITEMS:
            return "sound item dropped", fixes
        result = xlrasch.fit(data, **format_settings(settings))
    return "clean", fixes


def iter_loop_rows(replication_count: int) -> Iterator[list[object]]:
    for subject_count in (300, 1000):
        results = [
            apply_fixes(simulate_faulty_questionnaire(subject_count, seed))
            for seed in range(replication_count)
        ]
        sound_testlet_share = np.mean(
            [
                any(
                    fix.startswith("testlets") and not set(fix[9:].split("+")) <= DEPENDENT_ITEMS
                    for fix in fixes
                )
                for _, fixes in results
            ]
        )
        outcomes = Counter(outcome for outcome, _ in results)
        clean_share = outcomes.pop("clean", 0) / replication_count
        others = ", ".join(
            f"{outcome} {count / replication_count:.1%}" for outcome, count in outcomes.items()
        )
        yield [
            f"{subject_count:,}",
            clean_share,
            f"{np.mean([len(fixes) for _, fixes in results]):.1f}",
            sound_testlet_share,
            others,
        ]


def has_dif_finding(condition: SimulationCondition, seed: int) -> bool:
    """Of three factors without DIF, one has three groups, and one has groups 1 logit apart."""
    rng = np.random.default_rng([seed, 3])
    factors = pd.DataFrame(rng.integers([2, 2, 3], size=(condition.subject_count, 3)), columns=[*"ABC"])
    scores = simulate_responses(condition, seed, shifts=factors[["A"]].to_numpy() - 0.5)
    return bool(xlrasch.findings(xlrasch.fit(scores, groups=factors)).kind.isin(DIF_KINDS).any())


def has_nonuniform_finding(seed: int) -> bool:
    """The middle of 15 items has the slope 0.45 in one group and 1.9 in the other."""
    groups = np.arange(1000) % 2
    slopes = np.where(np.arange(15) == 7, np.where(groups, 0.45, 1.9)[:, None], 1)
    scores = simulate_responses(SimulationCondition(1000, 15), seed, slopes)
    findings = xlrasch.findings(xlrasch.fit(scores, groups=groups.tolist()))
    return 8 in findings["where"][findings.kind == "nonuniform_dif"].tolist()


def is_smith_test_rejected(condition: SimulationCondition, seed: int, second_trait_sd: float) -> bool:
    traits = np.random.default_rng([seed, 4]).normal(0, second_trait_sd, (condition.subject_count, 1))
    scores = simulate_responses(condition, seed, shifts=traits * (-1) ** np.arange(condition.item_count))
    return bool(xlrasch.fit(scores).table("dimensionality").value["t-tests within limit"] == "no")


def compute_change_coverage(item_count: int, max_score: int, seed: int) -> float:
    rng = np.random.default_rng([seed, item_count, max_score])
    first, changes = rng.normal(-0.3, 1, 200), rng.normal(0.6, 0.5, 200)
    steps = np.linspace(-1.5, 1.5, item_count)[:, None] + np.linspace(-2, 2, max_score + 2)[1:-1]
    scores = draw_partial_credit_scores(np.r_[first, first + changes][:, None], steps, rng)
    data = pd.DataFrame(scores, np.tile(np.arange(200), 2)).assign(Time=np.repeat([1, 2], 200))
    table = xlrasch.fit(data, occasion="Time").table("change")
    return float(np.mean(np.abs(table.change - changes) < 1.96 * table.se))


def iter_rate_rows(replication_count: int) -> Iterator[list[object]]:
    seeds = range(replication_count)
    ratings = SimulationCondition(300, 12, max_score=4)
    for condition in (SimulationCondition(200, 20), SimulationCondition(1000, 15), ratings):
        yield [
            f"Any DIF finding, three factors without DIF, {condition}",
            np.mean([has_dif_finding(condition, seed) for seed in seeds]),
        ]
    yield [
        "Non-uniform DIF found, slopes 0.45 and 1.9, 1,000 x 15",
        np.mean(list(map(has_nonuniform_finding, seeds))),
    ]
    for description, sd in (("one dimension", 0), ("two that correlate 0.6", 0.5)):
        yield [
            f"Smith's test rejects, {description}, {ratings}",
            np.mean([is_smith_test_rejected(ratings, seed, sd) for seed in seeds]),
        ]
    for item_count, max_score in ((10, 1), (30, 1), (10, 4)):
        coverage = np.mean([compute_change_coverage(item_count, max_score, seed) for seed in seeds])
        yield [f"Coverage of a subject's change, {SimulationCondition(200, item_count, max_score)}", coverage]


def main() -> None:
    count = parse_replication_count(REPLICATION_COUNT)
    print_table(
        ["Subjects", "No problem or check left", "Fixes applied", "A needless testlet", "Other outcomes"],
        iter_loop_rows(count),
    )
    print_table(["Result", "Rate"], iter_rate_rows(count))


if __name__ == "__main__":
    main()
