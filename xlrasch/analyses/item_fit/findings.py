"""Findings on items that underfit or overfit by conditional infit and outfit."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.fixes import format_drop_fix
from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.core.errors import truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import get_labels_by_index
from xlrasch.estimation.calibration import Calibration

# Outfit reflects a few responses, which move few measures, so it must be much larger than infit.
_SEVERE_INFIT_THRESHOLD = 1.2
_SEVERE_OUTFIT_THRESHOLD = 2.0
_MAX_TESTLET_INFIT = 2.5


def find_item_fit_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    fit = compute_conditional_item_fit(calibration, options.seed)
    labels = get_labels_by_index(calibration.responses.items, fit.item_indices)
    misfit_order = np.argsort(-np.abs(np.nan_to_num(fit.z[0])))
    for index in misfit_order[fit.underfit_mask[misfit_order]].tolist():
        infit, outfit = fit.mean_squares[:, index]
        members = calibration.responses.get_source_labels(int(fit.item_indices[index]))
        if members[1:] and infit < _MAX_TESTLET_INFIT:
            yield Finding(
                "note",
                "item_misfit",
                labels[index],
                f"The testlet {truncate_text(labels[index], 60)} is less predictable than the other items "
                f"(conditional infit {infit:.2f}).",
                "That is usual, since its items share something beyond the trait. Report it.",
                other_items=tuple(members),
            )
            continue
        is_scored_right_or_wrong = np.ptp(calibration.responses.item_ranges[:, fit.item_indices[index]]) == 1
        if fit.z[0, index] > fit.upper_critical_values[0]:
            description = "separates high from low scorers less well than the other items do"
            checked = "key and wording" if is_scored_right_or_wrong else "wording"
            remedy = f"Check its {checked}, and whether it asks about something else."
        else:
            description = "has surprising answers from subjects far above or below its level"
            causes = "lucky guesses, slips" if is_scored_right_or_wrong else "misread wording"
            remedy = f"Look for {causes} and typing errors: RASCH_UNEXPECTED lists them."
        yield Finding(
            "problem" if infit >= _SEVERE_INFIT_THRESHOLD or outfit >= _SEVERE_OUTFIT_THRESHOLD else "check",
            "item_misfit",
            labels[index],
            f"{truncate_text(labels[index], 60)} {description} "
            f"(conditional infit {infit:.2f}, outfit {outfit:.2f}).",
            f"{remedy} Leave it out only if you find a reason.",
            format_drop_fix(calibration.responses, int(fit.item_indices[index])),
        )
    for index in misfit_order[fit.overfit_mask[misfit_order]].tolist():
        yield Finding(
            "note",
            "item_misfit",
            labels[index],
            f"{truncate_text(labels[index], 60)} follows the total score more closely "
            f"than the other items do (conditional infit {fit.mean_squares[0, index]:.2f}).",
            "This does little harm. See whether it repeats or sums up other items.",
        )
    if not (fit.underfit_mask | fit.overfit_mask).any():
        yield Finding(
            "note", "items_fit", None, "No item misfits by more than chance explains.", "Keep them all."
        )
