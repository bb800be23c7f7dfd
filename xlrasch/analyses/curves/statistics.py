"""Empirical item characteristic curves and the test information function."""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.quantile_bins import assign_quantile_bins
from xlrasch.analyses.score_table import list_split_forms
from xlrasch.core.arrays import BoolArray, FloatArray, compute_masked_sums, count_codes, divide_or_nan
from xlrasch.estimation.calibration import Calibration
from xlrasch.model.probabilities import compute_moments

_SUBJECTS_PER_ABILITY_BIN = 30


class EmpiricalCurves(NamedTuple):
    """Each array is (bins, items)."""

    mean_abilities: FloatArray
    mean_scores: FloatArray
    standard_errors: FloatArray  # of the mean scores


def compute_empirical_item_curves(
    calibration: Calibration, subject_mask: BoolArray | bool = True
) -> EmpiricalCurves:
    """Return the curves of the subjects in `subject_mask`, in up to 10 quantile bins of ability."""
    responses = calibration.responses
    subject_indices = np.flatnonzero(calibration.sample.included_subject_mask & subject_mask)
    abilities = calibration.subject_abilities[subject_indices]
    bin_count = int(np.clip(len(abilities) // _SUBJECTS_PER_ABILITY_BIN, 3, 10))
    _, level_indices, level_counts = np.unique(abilities.round(9), return_inverse=True, return_counts=True)
    bin_indices = assign_quantile_bins(level_counts, bin_count)[level_indices]
    curves = np.empty((3, bin_indices.max(initial=-1) + 1, len(responses.items)))
    for bin_index in range(curves.shape[1]):
        scores = responses.scores[subject_indices[bin_indices == bin_index]]
        category_counts = count_codes(scores, responses.max_score + 1)
        counts = category_counts.sum(0)
        means, squares = (
            divide_or_nan(np.arange(len(category_counts)) ** power @ category_counts, counts)
            for power in (1, 2)
        )
        ability_sums = compute_masked_sums((scores >= 0).T, abilities[bin_indices == bin_index])
        curves[:, bin_index] = (
            divide_or_nan(ability_sums, counts),
            means,
            np.sqrt(divide_or_nan((squares - means**2).clip(0), counts - 1)),
        )
    return EmpiricalCurves(*curves)


def compute_test_information(calibration: Calibration, abilities: FloatArray) -> FloatArray:
    """Return the Fisher information of all included items at each of `abilities`, in logits.

    A split item counts once, in its first version.
    """
    item_mask = calibration.included_item_mask & list_split_forms(calibration.responses)[0][1]
    return compute_moments(abilities, calibration.eta[:, item_mask]).variance.sum(1)
