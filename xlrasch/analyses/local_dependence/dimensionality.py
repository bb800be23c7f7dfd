"""Variance explained, and Smith's (2002) t-test between the two ends of the first residual contrast."""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.residuals import iter_moment_chunks
from xlrasch.analyses.local_dependence.residual_correlations import (
    compute_residual_correlations,
    get_correlated_item_indices,
    iter_replicate_correlations,
    simulate_null_distribution,
)
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, iter_row_chunks
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.estimation.calibrate import get_unanchored_jml_calibration
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.cml_fits import check_fixed_design
from xlrasch.inference.p_values import CRITICAL_Z_95, SIGNIFICANCE_LEVEL
from xlrasch.inference.parametric_bootstrap import compute_familywise_critical_value
from xlrasch.model.probabilities import compute_moments

_REPLICATE_COUNT = 59
_MIN_LOADING = 0.3  # unless fewer than _MIN_SUBSET_SIZE items of that sign reach it
_MIN_SUBSET_SIZE = 3
_GRID_NODE_COUNT = 64
_GRID_MARGIN = 5  # logits


class SmithTest(NamedTuple):
    subset_sizes: list[int]
    subject_count: int
    significant_count: int
    limit: float  # of the share of significant t-tests


class _SubsetComparer:
    """Compares WLE measures from two sets of items. They are interpolated on a grid, which is much faster."""

    def __init__(self, eta: FloatArray, difficulties: FloatArray) -> None:
        margin = _GRID_MARGIN + np.log(len(eta))
        self._abilities = np.linspace(
            difficulties.min() - margin, difficulties.max() + margin, _GRID_NODE_COUNT
        )
        self._moments = np.array(compute_moments(self._abilities, eta)[:3], np.float32).mT

    def count_significant(self, scores: IntArray, subset_masks: BoolArray) -> tuple[int, int]:
        """Return the number of subjects with responses to both sets, and of those whose measures differ."""
        subject_count = significant_count = 0
        for chunk in iter_row_chunks(len(scores), _GRID_NODE_COUNT, 2_000):
            first, second = (self._estimate_abilities(scores[chunk], mask) for mask in subset_masks)
            t = (first[0] - second[0]) / np.sqrt(first[1] + second[1])
            subject_count += int(np.isfinite(t).sum())
            significant_count += int((np.abs(t) > CRITICAL_Z_95).sum())
        return subject_count, significant_count

    def _estimate_abilities(self, scores: IntArray, item_mask: BoolArray) -> tuple[FloatArray, FloatArray]:
        scores = scores[:, item_mask]
        observed_mask = scores >= 0
        row_count = 1 if observed_mask.all() else len(scores)
        means, information, skewness = (
            observed_mask[:row_count].astype(np.float32) @ self._moments[:, item_mask]
        )
        information = np.maximum(information, 1e-6)
        curves = means - skewness / (2 * information)
        raw_scores = np.maximum(scores, 0).sum(1)
        lower_indices = ((curves < raw_scores[:, None]).sum(1) - 1).clip(0, _GRID_NODE_COUNT - 2)
        cell_indices = np.arange(len(scores)) % row_count, lower_indices + np.arange(2)[:, None]
        lower, upper = curves[cell_indices]
        fractions = ((raw_scores - lower) / np.maximum(upper - lower, 1e-9)).clip(0, 1)
        abilities = self._abilities[lower_indices] + fractions * (self._abilities[1] - self._abilities[0])
        variances = 1 / (information[cell_indices] * [1 - fractions, fractions]).sum(0)
        return np.where(observed_mask.any(1), abilities, np.nan), variances


def select_contrast_ends(loadings: FloatArray) -> BoolArray:
    """Return the masks of the items at the positive and at the negative end, of shape (2, items)."""
    signed = np.array([loadings, -loadings])
    cutoffs = np.sort(signed)[:, -min(_MIN_SUBSET_SIZE, len(loadings))].clip(1e-9, _MIN_LOADING)
    return signed >= cutoffs[:, None]


@cache_per_calibration
def run_smith_test(calibration: Calibration, seed: int) -> SmithTest:
    """The sets are chosen to differ, so 5% is no valid limit. Each replicate chooses its own."""
    check_fixed_design(calibration)
    jml_calibration = get_unanchored_jml_calibration(calibration)
    item_indices = get_correlated_item_indices(calibration)
    comparer = _SubsetComparer(
        jml_calibration.eta[:, item_indices], jml_calibration.difficulties[item_indices]
    )
    subset_masks = select_contrast_ends(compute_residual_correlations(calibration).loadings[:, 0])
    shares = []
    for batch, _, correlations in iter_replicate_correlations(calibration, seed, _REPLICATE_COUNT):
        eigenvalues, eigenvectors = np.linalg.eigh(correlations)
        for scores, loadings in zip(batch, eigenvectors[..., -1] * np.sqrt(eigenvalues[:, -1:])):
            subject_count, significant_count = comparer.count_significant(
                scores, select_contrast_ends(loadings)
            )
            shares.append(significant_count / max(subject_count, 1))
    return SmithTest(
        subset_masks.sum(1).tolist(),
        *comparer.count_significant(jml_calibration.sample.extract_scores(), subset_masks),
        compute_familywise_critical_value(np.array(shares), SIGNIFICANCE_LEVEL),
    )


def compute_explained_variance_share(calibration: Calibration) -> float:
    """Return the share of the responses' variance about their overall mean that the measures explain."""
    jml_calibration = get_unanchored_jml_calibration(calibration)
    counts = jml_calibration.sample.category_counts
    # Codes count from each item's lowest, so that a testlet's range adds no variance.
    offsets = (calibration.responses.item_ranges[0] - calibration.responses.min_code)[
        jml_calibration.included_item_mask
    ]
    values = np.arange(len(counts))[:, None] - offsets
    total_variation = (counts * values**2).sum() - (counts * values).sum() ** 2 / counts.sum()
    residual_variation = 0.0
    for chunk in iter_moment_chunks(jml_calibration):
        residuals = (
            calibration.responses.scores[chunk.subject_indices] - chunk.moments.mean[chunk.stratum_indices]
        )
        residual_variation += float(
            np.vdot(residuals, residuals * chunk.included_mask[chunk.stratum_indices])
        )
    return float(1 - residual_variation / total_variation)


def build_dimensionality_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    from scipy.special import betaincinv

    test = run_smith_test(calibration, options.seed)
    eigenvalues = compute_residual_correlations(calibration).eigenvalues
    explained_share = compute_explained_variance_share(calibration)
    count, significant_count = test.subject_count, test.significant_count
    # The interval of Clopper and Pearson.
    lower = betaincinv(significant_count, count - significant_count + 1, 0.025) if significant_count else 0.0
    upper = (
        betaincinv(significant_count + 1, count - significant_count, 0.975)
        if significant_count < count
        else 1.0
    )
    share = significant_count / count if count else np.nan
    rows = [
        ("variance explained by measures (%)", 100 * explained_share),
        ("variance in first contrast (%)", 100 * (1 - explained_share) * eigenvalues[0] / len(eigenvalues)),
        ("first contrast eigenvalue", eigenvalues[0]),
        ("eigenvalue limit", simulate_null_distribution(calibration, options.seed)[1].critical_values[0]),
        *zip(("items loading positively", "items loading negatively"), test.subset_sizes),
        ("t-tests", count),
        ("significant t-tests", significant_count),
        ("significant t-tests (%)", 100 * share),
        ("lower 95% bound (%)", 100 * float(lower)),
        ("upper 95% bound (%)", 100 * float(upper)),
        ("simulated limit (%)", 100 * test.limit),
        ("t-tests within limit", ("yes" if share <= test.limit else "no") if count else None),
    ]
    return Table.from_rows("Dimensionality", ("statistic", "value"), rows)
