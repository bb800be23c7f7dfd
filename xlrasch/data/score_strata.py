"""Strata of subjects with the same missing-data pattern and raw score, the sufficient statistic."""

from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray
from xlrasch.data.responses import MISSING, Responses


@dataclass(frozen=True, eq=False)
class ScoreStrata:
    stratum_indices: IntArray  # (subjects,): each subject's stratum
    sorted_subject_indices: IntArray  # (subjects,): subjects sorted by stratum
    representative_indices: IntArray  # (strata,): one subject of each stratum
    subject_counts: IntArray
    observed_mask: BoolArray  # (strata, items)
    pattern_indices: IntArray  # (strata,): equal for equal rows of `observed_mask`
    response_counts: IntArray  # (strata,): the number of observed responses
    raw_scores: IntArray  # (strata,)


def stratify_subjects(responses: Responses, class_indices: IntArray | None = None) -> ScoreStrata:
    """Stratify by any `class_indices`, then by missing-data pattern and raw score."""
    scores = responses.scores
    subject_count, item_count = scores.shape
    raw_scores = scores.sum(1, dtype=np.int32)
    pattern_indices: IntArray
    if responses.category_counts.sum() == scores.size:
        pattern_indices = np.zeros(subject_count, np.int64)
        response_counts = np.full(subject_count, item_count)
    else:
        observed_mask = scores != MISSING
        pattern_indices = compute_pattern_indices(observed_mask)
        response_counts = observed_mask.sum(1, dtype=np.int32)
        raw_scores += item_count - response_counts  # each missing response was summed as -1
    stratum_keys = pattern_indices * (int(raw_scores.max()) + 1) + raw_scores
    if class_indices is not None:
        stratum_keys += class_indices.astype(np.int64) * (int(stratum_keys.max()) + 1)
    sorted_indices = np.argsort(stratum_keys.astype(np.min_scalar_type(stratum_keys.max())), kind="stable")
    stratum_start_mask = np.diff(stratum_keys[sorted_indices], prepend=-1) != 0
    stratum_indices = np.empty(subject_count, np.intp)
    stratum_indices[sorted_indices] = stratum_start_mask.cumsum() - 1
    representative_indices = sorted_indices[stratum_start_mask]
    return ScoreStrata(
        stratum_indices,
        sorted_indices,
        representative_indices,
        np.bincount(stratum_indices),
        scores[representative_indices] != MISSING,
        pattern_indices[representative_indices],
        response_counts[representative_indices].astype(np.int64),
        raw_scores[representative_indices].astype(np.int64),
    )


def compute_pattern_indices(mask: BoolArray) -> IntArray:
    """Return an index per row of `mask`, equal for equal rows."""
    bits = np.packbits(mask, axis=1)
    words = np.zeros((len(mask), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    row_dtype = np.uint64 if words.shape[1] == 8 else f"V{words.shape[1]}"
    return np.unique(words.view(row_dtype).ravel(), return_inverse=True)[1]


def find_item_components(observed_mask: BoolArray, linked_mask: BoolArray | bool = False) -> IntArray:
    """Return each item's connected component in the graph of rows and items.

    The items of `linked_mask` count as connected to each other.
    """
    component_indices = np.full(observed_mask.shape[1], -1)
    while (unvisited_mask := component_indices < 0).any():
        item_mask = np.arange(len(unvisited_mask)) == unvisited_mask.argmax()
        previous_mask = np.zeros_like(item_mask)
        while (item_mask != previous_mask).any() and not item_mask.all():
            previous_mask = item_mask
            row_mask = np.any(observed_mask[:, item_mask], axis=1)
            item_mask = (
                item_mask | observed_mask[row_mask].any(0) | linked_mask & (item_mask & linked_mask).any()
            )
        component_indices[item_mask] = component_indices.max() + 1
    return component_indices
