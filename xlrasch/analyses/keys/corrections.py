"""The fit that would result from following the findings on unreversed items and missing-data codes."""

from contextlib import suppress

import numpy as np

from xlrasch.analyses.keys.miskeys import detect_miskeyed_items, is_rating_item
from xlrasch.analyses.keys.undeclared_missing_codes import detect_undeclared_missing_scores
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import MISSING
from xlrasch.estimation.calibrate import refit_with_scores
from xlrasch.estimation.calibration import Calibration


def refit_with_corrected_scoring(calibration: Calibration, seed: int) -> Calibration | None:
    """Return None if there is nothing to correct, or if the corrected scores cannot be fitted."""
    responses = calibration.responses
    if responses.item_selection_evidence:  # corrected scores would not be those that selected the items
        return None
    missing_scores = detect_undeclared_missing_scores(calibration, seed)
    # A single wrong key distorts the other items too little to justify a second analysis.
    backward_indices = [
        item.item_index
        for item in detect_miskeyed_items(calibration, seed)
        if item.suggested_key_index is None
    ]
    if len(backward_indices) == 1 and not is_rating_item(calibration, backward_indices[0]):
        backward_indices = []
    if not (missing_scores or backward_indices):
        return None
    scores = np.where(np.isin(responses.scores, missing_scores), MISSING, responses.scores)
    valid_scores = [score for score in range(responses.max_score + 1) if score not in missing_scores]
    bound_sums = (responses.item_ranges - responses.min_code).clip(valid_scores[0], valid_scores[-1]).sum(0)
    for index in backward_indices:
        scores[:, index] = np.where(
            scores[:, index] == MISSING, MISSING, bound_sums[index] - scores[:, index]
        )
    with suppress(RaschError):
        return refit_with_scores(calibration, scores)
    return None
