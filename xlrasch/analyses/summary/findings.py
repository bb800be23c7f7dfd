"""The finding on a test whose scores are mostly measurement error."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.summary.reliability import compute_cronbach_alpha, compute_subject_reliability
from xlrasch.estimation.calibration import Calibration

_MIN_RELIABILITY = 0.5  # below this, error is most of the variance
_MIN_ITEMS_FOR_RELIABILITY = 10


def find_reliability_issues(calibration: Calibration) -> Iterator[Finding]:
    """Both coefficients must be low: floor effects depress only one, and adaptive tests only the other."""
    responses = calibration.responses
    stratum_indices = calibration.strata.stratum_indices[calibration.sample.included_subject_mask]
    reliability = compute_subject_reliability(calibration)
    if reliability >= _MIN_RELIABILITY:
        return
    # Alpha refers to all items, so the Spearman-Brown formula shortens it to the items that a subject took.
    alpha = compute_cronbach_alpha(responses)
    mean_response_count = calibration.strata.response_counts[stratum_indices].mean()
    length_ratio = min(mean_response_count / responses.unsplit.category_counts.any(0).sum(), 1)
    if length_ratio * alpha / (1 + (length_ratio - 1) * alpha + 1e-12) >= _MIN_RELIABILITY:
        return
    remedy = "Check that the items are scored correctly and ask about one thing."
    if mean_response_count < _MIN_ITEMS_FOR_RELIABILITY:
        remedy = f"Add items. {remedy}"
    alpha_text = "" if np.isnan(alpha) else f", alpha {alpha:z.2f}"
    yield Finding(
        "problem",
        "low_reliability",
        None,
        "The test hardly tells these subjects apart: most of the spread in their measures is chance "
        f"(reliability {reliability:.2f}{alpha_text}).",
        f"Do not rank or grade individuals on it. {remedy}",
    )
