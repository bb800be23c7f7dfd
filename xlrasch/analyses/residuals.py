"""Standardized JML residuals: the matrix, unexpected responses, subject profiles and group means."""

import numpy as np

from xlrasch.analyses.common.residuals import (
    compute_expected_score_matrix,
    compute_group_residual_means,
    compute_standardized_residuals,
)
from xlrasch.analyses.common.table_pages import MAX_EXCERPT_ROWS, build_excerpt_page, build_table_page
from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.core.table import Column, Table
from xlrasch.data.responses import MISSING, find_label_index, get_labels_by_index
from xlrasch.data.subject_attributes import build_group_assignment
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration

UNEXPECTED_RESIDUAL_THRESHOLD = 2
MAX_UNEXPECTED_RESPONSES = 1_000


def build_residual_table(calibration: Calibration) -> Table:
    responses = calibration.responses
    residuals = compute_standardized_residuals(get_jml_calibration(calibration))
    return Table("Residuals", ("subject", *responses.items), (responses.subjects, *residuals.T))


def _build_response_residual_columns(
    jml_calibration: Calibration, residuals: FloatArray, subject_indices: IntArray, item_indices: IntArray
) -> dict[str, Column]:
    """Return columns with one row per (subject, item) pair in `subject_indices` and `item_indices`."""
    responses = jml_calibration.responses
    z = residuals[subject_indices, item_indices]
    expected_scores = compute_expected_score_matrix(jml_calibration)[subject_indices, item_indices]
    return {
        "item": get_labels_by_index(responses.items, item_indices),
        "observed": responses.scores[subject_indices, item_indices].astype(int) + responses.min_code,
        "expected": expected_scores + responses.min_code,
        "z": z,
        "surprise": [
            ("higher" if value > 0 else "lower") if abs(value) > UNEXPECTED_RESIDUAL_THRESHOLD else None
            for value in z.tolist()
        ],
    }


def build_unexpected_response_table(calibration: Calibration) -> Table:
    """Return the responses with |z| > UNEXPECTED_RESIDUAL_THRESHOLD, in descending order of |z|."""
    jml_calibration = get_jml_calibration(calibration)
    residuals = compute_standardized_residuals(jml_calibration)
    subject_indices, item_indices = np.nonzero(np.abs(residuals) > UNEXPECTED_RESIDUAL_THRESHOLD)
    magnitudes = np.abs(residuals[subject_indices, item_indices])
    largest_indices = np.argsort(-magnitudes, kind="stable")[:MAX_UNEXPECTED_RESPONSES]
    subject_indices, item_indices = subject_indices[largest_indices], item_indices[largest_indices]
    subject_labels = get_labels_by_index(jml_calibration.responses.subjects, subject_indices)
    columns = _build_response_residual_columns(jml_calibration, residuals, subject_indices, item_indices)
    return Table.from_columns("Unexpected answers", {"subject": subject_labels, **columns})


def build_subject_profile_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    """Return the responses of `options.subject`, in descending order of z."""
    subject_index = find_label_index(calibration.responses.subjects, "subject", options.subject)
    jml_calibration = get_jml_calibration(calibration)
    residuals = compute_standardized_residuals(jml_calibration)
    item_indices = np.flatnonzero(jml_calibration.responses.scores[subject_index] != MISSING)
    item_indices = item_indices[np.argsort(-residuals[subject_index, item_indices], kind="stable")]
    subject_indices = np.full(len(item_indices), subject_index)
    columns = _build_response_residual_columns(jml_calibration, residuals, subject_indices, item_indices)
    return Table.from_columns("Profile", columns)


def build_group_residual_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    """Return the mean standardized residual of each item in each of `options.groups`."""
    groups = build_group_assignment(calibration.responses, options.groups)
    residuals = compute_standardized_residuals(get_jml_calibration(calibration))
    counts, means, standard_errors = compute_group_residual_means(residuals, groups)
    item_labels = calibration.responses.items
    columns: dict[str, Column] = {
        "item": [label for label in item_labels for _ in groups.labels],
        "group": groups.labels * len(item_labels),
        "count": counts.ravel(),
        "mean_z": means.ravel(),
        "se": standard_errors.ravel(),
    }
    return Table.from_columns("Residuals by group", columns)


def build_unexpected_response_page(calibration: Calibration) -> Page:
    caption = f"Up to {MAX_EXCERPT_ROWS} of the most surprising answers. Some are bound to occur by chance."
    return build_excerpt_page(build_unexpected_response_table(calibration), caption)


def build_subject_profile_page(calibration: Calibration, options: AnalysisOptions) -> Page | None:
    if options.subject is None:
        return None
    caption = f"The answers of {truncate_text(options.subject, 60)}, from the most above expectation down."
    return build_table_page("profile", build_subject_profile_table(calibration, options), caption)
