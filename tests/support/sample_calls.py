"""Synthetic arguments for every worksheet function, so that a host's tests cover the whole catalogue.

DEFAULT_ARGUMENTS is keyed by argument name. ARGUMENT_OVERRIDES has the exceptions, by function name.
"""

import numpy as np
import pytest

SUBJECT_COUNT, ITEM_COUNT = 30, 6
ABILITIES = np.linspace(-2, 2, SUBJECT_COUNT)
DIFFICULTIES = np.linspace(-1, 1, ITEM_COUNT)
ITEM_LABELS = [f"Q{number}" for number in range(1, ITEM_COUNT + 1)]
SUBJECT_LABELS = ["Zoë", "王小明", 20270000001, *(f"S{number}" for number in range(4, SUBJECT_COUNT + 1))]


def _simulate_scores():
    probabilities = 1 / (1 + np.exp(DIFFICULTIES - ABILITIES[:, None]))
    return (np.random.default_rng(1).random(probabilities.shape) < probabilities).astype(int).tolist()


def _add_headings(scores):
    return [["Name", *ITEM_LABELS], *([label, *row] for label, row in zip(SUBJECT_LABELS, scores))]


def _label_measures(labels, measures):
    return [[label, measure] for label, measure in zip(labels, measures.tolist())]


COMPLETE_SCORES = _simulate_scores()
SCORES = [
    [None if (subject + 2 * item) % 13 == 5 else score for item, score in enumerate(row)]
    for subject, row in enumerate(COMPLETE_SCORES)
]
LABELED_SCORES = _add_headings(SCORES)

DEFAULT_ARGUMENTS = {
    "R1": LABELED_SCORES,
    "head": True,
    "iter": 50,
    "prec": 0.0001,
    "options": "missing=9",
    "abilities": ABILITIES[:, None].tolist(),
    "difficulties": [DIFFICULTIES.tolist()],
    "thresholds": [[-0.5, 0.5]],
    "seed": 7,
    "groups": [["Class"], *([("A", "B")[number % 2]] for number in range(SUBJECT_COUNT))],
    "bank": _label_measures(ITEM_LABELS, DIFFICULTIES),
    "classes": 2,
    "cut": 0.25,
    "item": "Q3",
    "subject": "S15",
}
_FIXED_PARAMETER_ARGUMENTS = {
    "R1": SCORES,
    "R2": _label_measures(SUBJECT_LABELS, ABILITIES),
    "R3": _label_measures(ITEM_LABELS, DIFFICULTIES),
    "R4": [[0, 0], [1, 0]],
    "options": "unit=1",
}


def _simulate_mixture_arguments():
    """Two classes, with enough subjects for finite estimates. A diverging estimate is not reproducible."""
    logits = np.outer(np.tile([0.8, -0.8], 150), np.tile([1.0, -1.0], ITEM_COUNT // 2))
    scores = (np.random.default_rng(4).logistic(size=logits.shape) < logits).astype(int).tolist()
    return {
        "R1": [["Name", *ITEM_LABELS], *([f"S{number}", *row] for number, row in enumerate(scores))],
        "covariates": [["Age"], *([20 + number % 7] for number in range(len(scores)))],
    }


def _simulate_subscale_arguments():
    rng = np.random.default_rng(5)
    logits = (rng.normal(0, 1.5, (200, 1)) + rng.normal(size=(200, 2))).repeat(ITEM_COUNT // 2, 1)
    scores = (rng.logistic(size=logits.shape) < logits).astype(int).tolist()
    return {
        "R1": [["Name", *ITEM_LABELS], *([f"S{number}", *row] for number, row in enumerate(scores))],
        "options": "subscales=A:Q1..Q3, B:Q4..Q6",
    }


def _build_rated_rows():
    """Each two rows are one subject, rated by two of three raters."""
    rows = ([f"S{index // 2}", "ABC"[index % 3], *row] for index, row in enumerate(SCORES))
    return [["Name", "Rater", *ITEM_LABELS], *rows]


REQUIRED_OPTIONS_FUNCTIONS = ("RASCH_SUBSCALES", "RASCH_SUBSCALE_SUBJ", "RASCH_CHANGE")
ARGUMENT_OVERRIDES = {
    **dict.fromkeys(("RASCH_MIX", "RASCH_MIX_ITEM", "RASCH_MIX_SUBJ"), _simulate_mixture_arguments()),
    **dict.fromkeys(("RASCH_SUBSCALES", "RASCH_SUBSCALE_SUBJ"), _simulate_subscale_arguments()),
    **{
        name: {"R1": _build_rated_rows(), "facets": "Rater"}
        for name in ("RASCH_FACETS", "RASCH_FACETSUMMARY", "RASCH_FACETBIAS")
    },
    "RASCH_CHANGE": {
        "R1": [
            [*LABELED_SCORES[0], "Time"],
            *([f"S{index // 2}", *row, 1 + index % 2] for index, row in enumerate(SCORES)),
        ],
        "options": "occasion=Time",
    },
    "RASCH_EXP": _FIXED_PARAMETER_ARGUMENTS,
    "RASCH_FIT": _FIXED_PARAMETER_ARGUMENTS,
    "PROXX_SUBJ": {"R1": COMPLETE_SCORES, "R2": [[1], [3], [5]]},
    "PROXX_ITEM": {"R1": COMPLETE_SCORES, "R2": [[5], [15], [20]]},
}


def get_sample_arguments(function, optional=True):
    """Return all arguments of a WorksheetFunction, or only the required ones. A range is a list of rows."""
    samples = DEFAULT_ARGUMENTS | ARGUMENT_OVERRIDES.get(function.name, {})
    if not optional and any(
        argument.name == "head" and not argument.default for argument in function.arguments
    ):
        samples["R1"] = SCORES
    optional |= function.name in REQUIRED_OPTIONS_FUNCTIONS
    # The argument cut is optional only if the options give pass_mark.
    arguments = (each for each in function.arguments if optional or not each.optional or each.name == "cut")
    return [samples[argument.name] for argument in arguments]


def assert_same_cells(actual, expected):
    """Assert that sheet cells equal the rows of `xlrasch.call`, within rounding between numpy builds."""
    assert [len(row) for row in actual] == [len(row) for row in expected]
    for actual_row, expected_row in zip(actual, expected):
        assert actual_row == pytest.approx(["" if cell is None else cell for cell in expected_row], abs=1e-8)
