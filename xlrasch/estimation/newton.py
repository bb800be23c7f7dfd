"""Newton's method with a step size limit and step halving."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.options.stages import EstimationOptions

_MAX_STEP_LOGITS = 2.0
_MAX_STEP_HALVINGS = 30
_NEGLIGIBLE_STEP_LOGITS = 1e-8


@dataclass(frozen=True)
class NewtonState:
    """The log-likelihood and Newton step at one parameter vector."""

    log_likelihood: float
    step: FloatArray
    squared_newton_decrement: float  # gradient @ step
    squared_residual_sum: float  # of the raw scores


@dataclass(frozen=True)
class OptimizationResult[State: NewtonState]:
    parameters: FloatArray
    state: State
    iteration_count: int
    converged: bool


def maximize_newton[State: NewtonState](
    evaluate_likelihood: Callable[[FloatArray], State],
    initial_parameters: FloatArray,
    options: EstimationOptions,
    min_curvature: float = 0.0,
    negligible_step: float = _NEGLIGIBLE_STEP_LOGITS,
) -> OptimizationResult[State]:
    """Iterate until the step and the squared residual sum are below `options.precision`.

    A step at the level of rounding error also counts as convergence, so that precision=0 terminates.
    A curvature below `min_curvature` along the step means divergence, and ends the iterations. A last step
    below `negligible_step` is taken without evaluating the state again.
    """
    parameters = initial_parameters
    current = evaluate_likelihood(parameters)
    for iteration in range(1, options.iterations + 1):
        scale = 1 + abs(current.log_likelihood)
        step_norm = float(np.abs(current.step).max(initial=0))
        is_at_rounding_level = abs(current.squared_newton_decrement) < 1e-20 * scale and step_norm < 1e-3
        if step_norm > 1e-3 and abs(current.squared_newton_decrement) < min_curvature * step_norm**2:
            return OptimizationResult(parameters, current, iteration, converged=False)
        if step_norm < negligible_step and max(step_norm, current.squared_residual_sum) < options.precision:
            return OptimizationResult(parameters + current.step, current, iteration, converged=True)
        step = current.step * (_MAX_STEP_LOGITS / max(step_norm, _MAX_STEP_LOGITS))
        candidate = evaluate_likelihood(parameters + step)
        for _ in range(_MAX_STEP_HALVINGS):
            if candidate.log_likelihood >= current.log_likelihood - 1e-11 * scale:
                break
            step /= 2
            candidate = evaluate_likelihood(parameters + step)
        parameters = parameters + step
        current = candidate
        if is_at_rounding_level or max(step_norm, current.squared_residual_sum) < options.precision:
            return OptimizationResult(parameters, current, iteration, converged=True)
    return OptimizationResult(parameters, current, options.iterations, converged=False)
