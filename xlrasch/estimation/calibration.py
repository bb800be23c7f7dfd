"""The result of a fit. Its arrays cover all strata and items, including those excluded from estimation."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Any, Concatenate

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, limit_blas_threads
from xlrasch.core.cache import LruCache
from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.responses import Responses
from xlrasch.data.score_strata import ScoreStrata
from xlrasch.estimation.notes import iter_calibration_notes
from xlrasch.estimation.sample import EstimationSample
from xlrasch.model.ability import AbilityEstimator
from xlrasch.model.item_model import compute_eta
from xlrasch.model.specification import ModelSpecification

_MAX_CACHED_RESULTS = 64


@dataclass(frozen=True, eq=False)
class Measures:
    """Responses with estimated or user-supplied abilities and difficulties. An undefined measure is NaN."""

    responses: Responses
    strata: ScoreStrata
    abilities: FloatArray  # (strata,)
    difficulties: FloatArray  # (items,)
    cumulative_thresholds: FloatArray  # (categories, items); see model.item_model
    included_stratum_mask: BoolArray  # the strata that contribute to fit statistics
    included_item_mask: BoolArray
    scale: ReportingScale = field(default=ReportingScale(), kw_only=True)  # the measures are in logits
    result_cache: LruCache[Hashable, Any] = field(
        default_factory=partial(LruCache, _MAX_CACHED_RESULTS), init=False, repr=False
    )

    @cached_property
    def eta(self) -> FloatArray:
        """Shape (categories, items). A NaN difficulty is replaced by 0, so the caller must mask that item."""
        return compute_eta(np.nan_to_num(self.difficulties), self.cumulative_thresholds)

    @property
    def subject_abilities(self) -> FloatArray:
        return self.abilities[self.strata.stratum_indices]


@dataclass(frozen=True, eq=False)
class Calibration(Measures):
    sample: EstimationSample
    options: EstimationOptions
    ability_se: FloatArray  # (strata,)
    difficulty_se: FloatArray
    ability_estimator: AbilityEstimator
    difficulty_estimator: AbilityEstimator
    log_likelihood: float
    iteration_count: int
    converged: bool
    parameters: FloatArray  # of `sample.item_model`
    covariance: FloatArray | None  # of `parameters`, under cmle and mml

    @cached_property
    def notes(self) -> tuple[str, ...]:
        measured_stratum_mask = ~np.isnan(self.abilities)
        measured_item_mask = ~np.isnan(self.difficulties)
        return tuple(
            iter_calibration_notes(self.sample, self.options, measured_stratum_mask, measured_item_mask)
        )

    @property
    def has_posterior_measures(self) -> bool:
        return self.options.subject_estimator == "eap"

    @property
    def specification(self) -> ModelSpecification:
        return self.sample.specification


def describe_nonconvergence(calibration: Calibration) -> str:
    return f"The estimates have not converged after {format_count(calibration.iteration_count, 'iteration')}."


def require_convergence(calibration: Calibration) -> Calibration:
    if not calibration.converged:
        precision = calibration.options.precision
        raise RaschError(
            describe_nonconvergence(calibration),
            f"Increase iter (the option iterations), or the tolerance precision={precision:g}.",
        )
    return calibration


def cache_per_calibration[Owner: Measures, **Arguments, Result](
    function: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Memoize `function` per calibration. Its other arguments must be hashable.

    A RaschError is cached too, so that each table does not repeat a fit that fails.
    """

    @wraps(function)
    def get_or_compute(measures: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        def compute_result() -> Result | RaschError:
            try:
                with limit_blas_threads(len(measures.difficulties)):
                    return function(measures, *args, **kwargs)
            except RaschError as error:
                return error.copy()  # a traceback would keep the computation's arrays alive

        result = measures.result_cache.get_or_compute((function, args, *kwargs.items()), compute_result)
        if isinstance(result, RaschError):
            raise result.copy()
        return result

    return get_or_compute
