"""The calibration cache, through which formulas over equal scores share one fit."""

import hashlib
import pickle
from dataclasses import fields, replace
from typing import NamedTuple

from xlrasch.core.cache import LruCache
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.responses import Responses
from xlrasch.estimation.anchoring import Anchors
from xlrasch.estimation.calibrate import calibrate_responses
from xlrasch.estimation.calibration import Calibration

_MAX_CACHE_BYTES = 400_000_000
_METADATA_NAMES = [
    field.name for field in fields(Responses) if field.name not in ("scores", "category_counts")
]


class _CacheKey(NamedTuple):
    estimation: tuple[object, ...]  # everything that the estimates depend on
    presentation: tuple[object, ...]  # what else the cached results of a calibration depend on


def _estimate_memory_bytes(calibration: Calibration) -> int:
    """An upper estimate, which includes the calibration's cached results."""
    subject_count, item_count = calibration.responses.scores.shape
    return (4 * item_count + 400) * subject_count + 32 * calibration.eta.size * item_count + 500_000


CALIBRATION_CACHE = LruCache[_CacheKey, Calibration](_MAX_CACHE_BYTES, _estimate_memory_bytes)


def get_or_fit_calibration(
    responses: Responses, options: EstimationOptions, scale: ReportingScale, anchors: Anchors | None
) -> Calibration:
    """`calibrate_responses`, cached. Responses that differ only in labels or scale reuse the estimates."""
    scores = _hash_bytes(responses.scores.tobytes()), responses.scores.shape, responses.min_code
    subject_values = responses.weights, options.covariates and responses.subject_attributes
    model_inputs = responses.has_mixed_ranges, responses.max_score, _hash_bytes(pickle.dumps(subject_values))
    anchor_digest = anchors and _hash_bytes(pickle.dumps(anchors))
    grouped_labels = tuple(responses.items) if options.threshold_groups else ()
    metadata = [getattr(responses, name) for name in _METADATA_NAMES]
    key = _CacheKey(
        (scores, model_inputs, anchor_digest, grouped_labels, options),
        (_hash_bytes(pickle.dumps(metadata)), scale),
    )

    def fit_or_reuse_estimates() -> Calibration:
        cached = CALIBRATION_CACHE.find(lambda other: other.estimation == key.estimation)
        if cached is None:
            return calibrate_responses(responses, options, scale, anchors)
        sample = replace(cached.sample, responses=responses, anchors=anchors)
        return replace(cached, responses=responses, sample=sample, scale=scale)

    return CALIBRATION_CACHE.get_or_compute(key, fit_or_reuse_estimates)


def _hash_bytes(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
