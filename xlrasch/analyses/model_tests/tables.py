"""The tables of global tests, item-level Wald tests, the splitter item and score groups."""

from collections.abc import Iterable

import numpy as np

from xlrasch.analyses.common.table_columns import expand_to_full_length
from xlrasch.analyses.common.total_scores import compute_stratum_raw_scores
from xlrasch.analyses.model_tests.global_tests import GLOBAL_TESTS, run_global_test
from xlrasch.analyses.model_tests.group_fits import (
    SubjectSplit,
    build_splitter_item_split,
    build_subject_split,
)
from xlrasch.analyses.model_tests.item_tests import run_item_wald_tests
from xlrasch.analyses.model_tests.result import GlobalTestResult
from xlrasch.analyses.model_tests.score_groups import build_score_groups
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Column, Table
from xlrasch.data.responses import find_label_index, select_labels
from xlrasch.data.subject_attributes import build_group_assignment
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import get_cml_fit


def build_global_test_table(
    calibration: Calibration, options: AnalysisOptions, test_names: Iterable[str] = GLOBAL_TESTS
) -> Table:
    responses = calibration.responses
    # Validate the options first, because run_global_test would report their errors as "does not apply".
    if options.groups is not None:
        build_group_assignment(responses, options.groups)
    if options.item is not None:
        find_label_index(responses.items, "item", options.item)
    return Table.from_rows(
        "Tests",
        GlobalTestResult._fields,
        [run_global_test(test_name, calibration, options) for test_name in test_names],
    )


def build_item_test_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    return _build_group_difficulty_table(
        "Item tests", build_subject_split(calibration, options.groups), calibration.scale
    )


def build_splitter_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    return _build_group_difficulty_table(
        "Splitter", build_splitter_item_split(calibration, options.item), calibration.scale
    )


def _build_group_difficulty_table(title: str, split: SubjectSplit, scale: ReportingScale) -> Table:
    estimates = split.group_difficulties
    labels = split.group_assignment.labels
    numeric_columns = run_item_wald_tests(estimates)._asdict()
    for label, difficulties, variance in zip(labels, estimates.difficulties, estimates.variance):
        numeric_columns |= {
            f"measure: {label}": scale.transform_location(difficulties),
            f"se: {label}": scale.transform_distance(np.sqrt(variance)),
        }
    expanded_columns = expand_to_full_length(
        np.array([*numeric_columns.values()]), estimates.item_mask, len(estimates.item_mask)
    )
    notes = np.select(
        [estimates.item_mask, split.candidate_item_mask],
        ["", "some group lacks it, or one of its categories"],
        "not compared",
    )
    columns: dict[str, Column] = {
        "item": split.responses.items,
        **dict(zip(numeric_columns, expanded_columns)),
    }
    return Table.from_columns(title, {**columns, "note": notes.tolist()})


def build_score_group_table(calibration: Calibration) -> Table:
    """Return a row for each item in each score group. Scores and totals are in the input codes."""
    score_groups = build_score_groups(calibration)
    sample = get_cml_fit(calibration)[0]
    responses = calibration.responses
    group_count = len(score_groups.stratum_weights)
    labels = select_labels(responses.items, sample.included_item_mask)
    raw_scores = compute_stratum_raw_scores(calibration)[sample.included_stratum_mask]
    raw_scores_by_group = [raw_scores[stratum_mask] for stratum_mask in score_groups.stratum_weights > 0]
    code_offsets = responses.min_code * score_groups.response_counts
    columns = {
        "group": np.tile(np.arange(1, group_count + 1), len(labels)),
        "lowest_score": np.tile([scores.min() for scores in raw_scores_by_group], len(labels)),
        "highest_score": np.tile([scores.max() for scores in raw_scores_by_group], len(labels)),
        "answers": score_groups.response_counts.T.ravel().astype(int),
        "observed": (score_groups.observed_totals + code_offsets).T.ravel().astype(int),
        "expected": (score_groups.expected_totals + code_offsets).T.ravel(),
        "z": score_groups.z.T.ravel(),
    }
    item_column = [label for label in labels for _ in range(group_count)]
    return Table.from_columns("Score groups", {"item": item_column, **columns})
