"""Findings on clusters of locally dependent items, and on multidimensionality."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.fixes import join_source_labels
from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.analyses.local_dependence.residual_correlations import (
    compute_residual_correlations,
    get_correlated_item_indices,
    simulate_null_distribution,
)
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import format_list, truncate_text
from xlrasch.core.options.formatting import format_option
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import Responses, get_labels_by_index
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import MAX_USEFUL_CATEGORIES

# Minimum effect sizes: in large samples, negligible effects are also significant.
_MIN_Q3_EXCESS = 0.15
_MIN_TESTLET_Q3_EXCESS = 0.2
_MAX_Q3_EXCESS_FROM_NOISE = 0.3
_SEVERE_Q3 = 0.7  # the residuals share half their variance, as if one item were entered twice
_MIN_EIGENVALUE_RATIO = 1.1
_MAX_CLUSTER_FINDINGS = 10


def find_local_dependence_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    q3_null, _ = simulate_null_distribution(calibration, options.seed)
    responses, item_indices = calibration.responses, get_correlated_item_indices(calibration)
    q3 = compute_residual_correlations(calibration).q3
    limits, excess = np.full((2, *q3.shape), np.nan)
    pair_indices = np.triu_indices(len(q3), 1)
    limits[pair_indices], excess[pair_indices] = q3_null.critical_values, q3[pair_indices] - q3_null.means
    limits, excess = np.fmax(limits, limits.T), np.fmax(excess, excess.T)
    # A noisy item or testlet distorts every measure, which raises the correlations of all other pairs alike.
    common_excess = max(float(np.nanmedian(np.append(excess[pair_indices], 0))), 0)
    limits, excess = limits + common_excess, excess - common_excess
    # A negative Q3 exceeds its limit when other items misfit, and is no evidence of a link.
    dependent_mask = (q3 > np.maximum(limits, 0)) & (excess >= _MIN_Q3_EXCESS)
    clusters = _cluster_items(excess, dependent_mask, np.ptp(responses.item_ranges[:, item_indices], axis=0))
    for members in clusters[:_MAX_CLUSTER_FINDINGS]:
        block = np.ix_(members, members)
        strongest_index = int(np.where(dependent_mask[block], excess[block], 0).argmax())
        statistics = (float(matrix[block].flat[strongest_index]) for matrix in (q3, limits, excess))
        finding = _build_cluster_finding(responses, item_indices[members], *statistics)
        # The residuals of noisy items all fall with ability, so they can merely appear to be dependent.
        if excess[block].flat[strongest_index] < _MAX_Q3_EXCESS_FROM_NOISE:
            item_fit = compute_conditional_item_fit(calibration, options.seed)
            if np.isin(item_indices[members], item_fit.item_indices[item_fit.underfit_mask]).all():
                finding = finding._replace(is_cause=False)
        yield finding
    if len(clusters) > _MAX_CLUSTER_FINDINGS:
        yield Finding(
            "note",
            "dependence",
            None,
            f"{len(clusters)} sets of items are linked; the strongest {_MAX_CLUSTER_FINDINGS} are listed.",
            "RASCH_Q3 shows every pair.",
        )
    yield from _find_second_dimension(calibration, options, clusters)


def _cluster_items(excess: FloatArray, dependent_mask: BoolArray, score_ranges: IntArray) -> list[list[int]]:
    """Join dependent pairs, strongest first, while the mean excess of Q3 between the two sets is large."""
    cluster_by_item = {index: [index] for index in range(len(excess))}
    first_indices, second_indices = np.nonzero(np.triu(dependent_mask))
    sort_indices = np.argsort(-excess[first_indices, second_indices])
    pairs = list(zip(first_indices[sort_indices].tolist(), second_indices[sort_indices].tolist()))
    for first_index, second_index in pairs:
        first, second = cluster_by_item[first_index], cluster_by_item[second_index]
        members = sorted({*first, *second})
        is_too_large = 2 * len(members) > len(excess) or score_ranges[members].sum() >= MAX_USEFUL_CATEGORIES
        if first is not second and (
            len(members) == 2
            or (not is_too_large and np.nanmean(excess[np.ix_(first, second)]) >= _MIN_Q3_EXCESS)
        ):
            cluster_by_item |= dict.fromkeys(members, members)
    clusters = {
        tuple(cluster_by_item[first]): None for first, second in pairs if second in cluster_by_item[first]
    }
    return list(map(list, clusters))


def _build_cluster_finding(
    responses: Responses, item_indices: IntArray, q3: float, limit: float, excess: float
) -> Finding:
    labels = get_labels_by_index(responses.items, item_indices)
    names = " and ".join(map(truncate_text, labels)) if len(labels) == 2 else format_list(labels, 4)
    description = (
        f"Answers to {names} go together more than ability explains "
        f"(residual correlation {'up to ' * (len(labels) > 2)}{q3:.2f}; chance gives up to {limit:z.2f})."
    )
    if excess < _MIN_TESTLET_Q3_EXCESS:
        remedy = "That is too little to affect the measures."
        return Finding("note", "dependence", labels[0], description, remedy, other_items=tuple(labels[1:]))
    return Finding(
        "problem" if q3 >= _SEVERE_Q3 else "check",
        "dependence",
        labels[0],
        description,
        "See whether one repeats another or gives it away. If so, sum them into a testlet, or keep one: as "
        "they are, they overstate reliability.",
        format_option("testlets", join_source_labels(responses, *item_indices.tolist())),
        other_items=tuple(labels[1:]),
        is_cause=True,
    )


def _find_second_dimension(
    calibration: Calibration, options: AnalysisOptions, clusters: list[list[int]]
) -> Iterator[Finding]:
    _, null_summary = simulate_null_distribution(calibration, options.seed)
    correlations = compute_residual_correlations(calibration)
    eigenvalue, loadings = correlations.eigenvalues[0], correlations.loadings[:, 0]
    if not eigenvalue > max(null_summary.critical_values[0], _MIN_EIGENVALUE_RATIO * null_summary.means[0]):
        return
    # A small cluster of dependent items can be the whole component.
    if any(len(members) <= 3 and (loadings[members] ** 2).sum() > eigenvalue / 2 for members in clusters):
        return
    responses, item_indices = calibration.responses, get_correlated_item_indices(calibration)
    # So can one testlet against the rest, which its own finding reports.
    top_index = int(np.abs(loadings).argmax())
    same_end_loadings = loadings[loadings * loadings[top_index] > 0]
    if (
        responses.testlet_mask[item_indices[top_index]]
        and 2 * loadings[top_index] ** 2 > same_end_loadings @ same_end_loadings
    ):
        return
    ends = [item_indices[np.argsort(-signed)[: (signed > 0).sum()]] for signed in (loadings, -loadings)]
    positive_labels, negative_labels = (
        format_list(get_labels_by_index(responses.items, end[:2])) for end in ends
    )
    entries = (f"{name}:{join_source_labels(responses, *end.tolist())}" for name, end in zip("AB", ends))
    yield Finding(
        "check",
        "dependence",
        None,
        f"The items may measure two things: {positive_labels} pull against {negative_labels or 'the rest'} "
        f"(eigenvalue {eigenvalue:.2f}; chance gives up to {null_summary.critical_values[0]:.2f}).",
        "Deal with any linked items first. Then compare the items at the two ends of the first contrast; "
        "if they differ in content, consider two scales.",
        "" if options.subscales or min(map(len, ends)) < 2 else format_option("subscales", *entries),
    )
