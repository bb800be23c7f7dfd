"""The performance standard in logits, from the option cut or pass_mark."""

import math
from typing import NamedTuple

import numpy as np

from xlrasch.analyses.score_table import compute_score_to_measure_conversions
from xlrasch.core.arrays import BoolArray, FloatArray
from xlrasch.core.errors import RaschError
from xlrasch.core.normalization import format_label
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.estimation.calibration import Calibration

_DISPLAYED_DECIMALS = 2
_CUT_TOLERANCE = 1e-9  # logits
# A subject's measure and the score table's agree only to the precision of the fit.
_SCORE_TABLE_TOLERANCE = 1e-4


class Standard(NamedTuple):
    logits: float
    tolerance: float = _CUT_TOLERANCE
    note: str | None = None

    def is_met_by(self, measures: FloatArray) -> BoolArray:
        """`measures` are in logits."""
        return measures >= self.logits - self.tolerance


def resolve_standard(calibration: Calibration, options: AnalysisOptions) -> Standard:
    if options.pass_mark is not None:
        return _resolve_pass_mark(calibration, options.pass_mark)
    if options.cut is None:
        raise RaschError(
            "The option cut or pass_mark is required.",
            "Give the minimum passing measure, such as cut=0.5, or raw score, such as pass_mark=13.",
        )
    cut_logits = calibration.scale.convert_to_logits(options.cut)
    # A cut copied from the score table as displayed means that score, although it was rounded up.
    measures = np.concatenate([each.measures for each in compute_score_to_measure_conversions(calibration)])
    decimal_count = max(len(np.format_float_positional(options.cut).partition(".")[2]), _DISPLAYED_DECIMALS)
    rounding_error = 0.5 * 10.0**-decimal_count / max(calibration.scale.unit, 1)
    lower_measure = measures[measures <= cut_logits + _CUT_TOLERANCE].max(initial=-np.inf)
    if cut_logits - lower_measure <= max(rounding_error, _CUT_TOLERANCE):
        return Standard(float(lower_measure), _SCORE_TABLE_TOLERANCE)
    return Standard(cut_logits)


def _resolve_pass_mark(calibration: Calibration, pass_mark: float | str) -> Standard:
    conversion, *other_conversions = compute_score_to_measure_conversions(calibration)
    if other_conversions:
        raise RaschError(
            f"The subjects took {len(other_conversions) + 1} forms, so a raw score is ambiguous.",
            "Look up the pass mark's measure for its form in the score table, and give that as cut.",
        )
    mark_steps = calibration.responses.mark_steps
    if mark_steps is not None and np.ptp(mark_steps[conversion.item_mask]):
        raise RaschError(
            "The model ignores the items' different weights, so no raw score equals pass_mark.",
            "Choose a raw score in the score table, and give its measure as cut.",
        )
    min_total, max_total = calibration.responses.item_ranges[:, conversion.item_mask].sum(1).tolist()
    if isinstance(pass_mark, str):
        required_score = math.ceil(min_total + float(pass_mark[:-1]) / 100 * (max_total - min_total) - 1e-9)
    else:
        required_score = math.ceil(pass_mark)
    score_range = f"raw scores run from {min_total} to {max_total}"
    if calibration.responses.is_ranked:
        score_range += ", because the marks were converted to consecutive scores"
    lowest_score, highest_score = conversion.raw_scores[[0, -1]].tolist()
    if not lowest_score < required_score <= highest_score:
        raise RaschError(
            f"pass_mark={format_label(pass_mark)} does not divide the score table, which runs from "
            f"{lowest_score} to {highest_score}; {score_range}.",
            "Give a raw score within the table, or a percentage such as 65%.",
        )
    note = f"The pass mark is {required_score}; {score_range}."
    measure = conversion.measures[np.searchsorted(conversion.raw_scores, required_score)]
    return Standard(float(measure), _SCORE_TABLE_TOLERANCE, note)
