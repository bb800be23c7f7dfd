"""The anchored fit, which is repeated without the anchors that have drifted."""

from collections.abc import Callable

import numpy as np

from xlrasch.core.arrays import BoolArray
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.bank import Bank
from xlrasch.data.item_groups import match_items
from xlrasch.data.responses import Responses
from xlrasch.estimation.anchoring import Anchors, build_anchors
from xlrasch.estimation.calibration import Calibration
from xlrasch.pipeline.options import ResolvedOptions


def fit_anchored_model(
    responses: Responses,
    bank: Bank,
    options: ResolvedOptions,
    calibrate: Callable[[Responses, EstimationOptions, ReportingScale, Anchors], Calibration],
) -> Calibration:
    released_mask, releases_drifted = _parse_release(responses, bank, options.anchor.release)

    def fit_without(drifted_mask: BoolArray) -> Calibration:
        aligned, anchors = build_anchors(responses, bank, options.estimation, released_mask, drifted_mask)
        return calibrate(aligned, options.estimation, options.scale, anchors)

    calibration = fit_without(np.zeros_like(released_mask))
    if not (releases_drifted and calibration.converged):
        return calibration
    from xlrasch.analyses.equating.link import find_drifted_anchors

    drifted_mask = find_drifted_anchors(calibration)
    return fit_without(drifted_mask) if drifted_mask.any() else calibration


def _parse_release(responses: Responses, bank: Bank, entries: tuple[str, ...]) -> tuple[BoolArray, bool]:
    """Return the named items' mask, and whether to release drifted anchors. A label wins over a keyword."""
    keywords = {"drifted", "none"} - set(map(normalize_label, responses.items))
    given_keywords = keywords & set(map(normalize_label, entries))
    released_mask = match_items(
        responses, [entry for entry in entries if normalize_label(entry) not in keywords], "release"
    )
    return released_mask, "drifted" in given_keywords if entries else bank.format_version is not None
