"""The compiled arithmetic of `newton.py`, whose notation it uses."""

from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled

_GROWTH = 4.0
_STIFFEST = 1e6
#: What a step ends in. After the second, the next proximal step begins.
GOING, RESTARTED, CONVERGED, OVERFLOWED = range(4)


class State(NamedTuple):
    """What is kept between steps. σ is stiffness × softness × cost."""

    #: These have an entry for each row.
    lower: Array
    upper: Array
    costs: Array
    softness: Array
    sigma: Array
    #: β₀, where the current proximal step began.
    origin: Array
    coef: Array
    residual: Array
    #: w, and the vector that it is drawn towards.
    weights: Array
    centre: Array
    #: These have one entry each. The second is the largest violation.
    stiffness: Array
    worst: Array


@compiled()
def dense_steps(X: Array, state: State, target: float, most_steps: int) -> tuple[int, int]:
    """X has the constant feature as its last column."""
    gradient = np.empty(X.shape[1])
    outcome = GOING
    for step in range(most_steps):
        free = free_rows(state)
        for k in range(len(gradient)):
            gradient[k] = state.weights[k] - state.centre[k]
        for i in range(len(X)):
            entry = state.coef[i]
            if entry != 0:
                for k in range(len(gradient)):
                    gradient[k] -= entry * X[i, k]
        direction = _dense_direction(X, free, state.sigma, gradient)
        outcome = take_step(state, gradient, direction, np.dot(X, direction), np.bool_(1), target)
        if outcome >= CONVERGED:
            return step + (outcome == CONVERGED), outcome
    return most_steps, outcome


@compiled("contract", "reassoc")
def _dense_direction(X: Array, free: Array, sigma: Array, gradient: Array) -> Array:
    """Solve (I + XᵀσX) d = −gradient over the free rows, by Cholesky's factor L."""
    width = len(gradient)
    scaled = np.empty((len(free), width))
    for i in range(len(free)):
        root = np.sqrt(sigma[free[i]])
        for k in range(width):
            scaled[i, k] = root * X[free[i], k]
    L = np.dot(scaled.T, scaled)
    direction = np.empty(width)
    for i in range(width):
        # As in `hessian.py`, the factor keeps the matrix positive definite despite rounding.
        L[i, i] = (L[i, i] + 1) * (1 + 1e-15 * (width + 10))
        for j in range(i + 1):
            rest = L[i, j]
            for k in range(j):
                rest -= L[i, k] * L[j, k]
            L[i, j] = rest / L[j, j] if j < i else np.sqrt(rest)
        direction[i] = (-gradient[i] - _dot(L[i], direction, i)) / L[i, i]
    for i in range(width - 1, -1, -1):
        direction[i] /= L[i, i] if L[i, i] < np.inf else np.nan
        for k in range(i):
            direction[k] -= L[i, k] * direction[i]
    return direction


@compiled("contract", "reassoc")
def _dot(first: Array, second: Array, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += first[k] * second[k]
    return total


@compiled()
def _clip(value: float, low: float, high: float) -> float:
    raised = low if value < low else value
    return high if raised > high else raised


@compiled()
def free_rows(state: State) -> Array:
    """Set σ and β(w) for the quadratic piece that w is on, and return the unclipped rows."""
    lower, upper, costs, softness, sigma, origin, coef, residual, _, _, stiffness, _ = state
    free = np.empty(len(coef), np.intp)
    for i in range(len(coef)):
        sigma[i] = _clip(stiffness[0] * softness[i], 0.0, _STIFFEST) * costs[i]
    for i in range(len(coef)):
        coef[i] = _clip(origin[i] + sigma[i] * residual[i], lower[i], upper[i])
    n_free = 0
    for i in range(len(coef)):
        free[n_free] = i
        n_free += (lower[i] < coef[i]) & (coef[i] < upper[i])
    return free[:n_free]


@compiled()
def take_step(
    state: State, gradient: Array, direction: Array, shift: Array, is_solved: bool, target: float
) -> int:
    """Move w along Newton's direction, which shifts the scores so, and return the outcome."""
    lower, upper, _, _, sigma, origin, coef, residual, weights, _, stiffness, worst = state
    full_move = 0.0
    for i in range(len(shift)):
        if not abs(shift[i]) < np.inf:
            return OVERFLOWED
        full_move = _clip(abs(shift[i]), full_move, np.inf)
    length = _step_length(state, gradient, direction, shift)
    for k in range(len(weights)):
        weights[k] += length * direction[k]

    # A step that stays on one quadratic piece lands on the minimum.
    is_exact = is_solved
    violation = 0.0
    for i in range(len(coef)):
        residual[i] -= length * shift[i]
        new = _clip(origin[i] + sigma[i] * residual[i], lower[i], upper[i])
        can_rise = new < upper[i]
        can_fall = new > lower[i]
        is_exact &= (can_rise == (coef[i] < upper[i])) & (can_fall == (coef[i] > lower[i]))
        coef[i] = new
        violation = _clip(residual[i] * can_rise, violation, np.inf)
        violation = _clip(-residual[i] * can_fall, violation, np.inf)
    worst[0] = violation
    is_exact |= full_move < 1e-3 * target
    if is_exact and violation <= target:
        return CONVERGED
    if not (is_exact or (violation > target and full_move < 0.05 * violation)):
        return GOING

    # The proximal step is solved, so the next one begins here.
    for i in range(len(coef)):
        origin[i] = coef[i]
    stiffness[0] = _clip(stiffness[0] * _GROWTH, 0.0, 1e100)
    return RESTARTED


@compiled()
def _step_length(state: State, gradient: Array, direction: Array, shift: Array) -> float:
    """The exact minimiser along the direction, up to the full step.

    The slope is piecewise linear and rises, so Newton's method finds its root within a bracket.
    """
    lower, upper, _, _, sigma, origin, coef, residual, _, _, _, _ = state
    moved = np.empty(len(coef), np.intp)
    n_moved = 0
    for i in range(len(coef)):
        moved[n_moved] = i
        at_the_end = origin[i] + sigma[i] * (residual[i] - shift[i])
        n_moved += _clip(at_the_end, lower[i], upper[i]) != coef[i]
    initial = _dot(gradient, direction, len(direction))
    least_curvature = _dot(direction, direction, len(direction))
    low = 0.0
    high = 1.0
    length = 1.0
    for _ in range(200):
        slope = initial + length * least_curvature
        curvature = least_curvature
        for i in moved[:n_moved]:
            unclipped = origin[i] + sigma[i] * residual[i] - length * sigma[i] * shift[i]
            after = _clip(unclipped, lower[i], upper[i])
            slope -= shift[i] * (after - coef[i])
            curvature += sigma[i] * shift[i] * shift[i] * (after == unclipped)
        if length == 1 and not initial < 0 < slope < np.inf:
            break
        if slope > 0:
            high = length
        else:
            low = length
        guess = length - slope / curvature
        if abs(guess - length) <= 1e-10 * length or high - low <= 1e-10 * high:
            break
        if not low < guess < high:
            # The root may be many orders of magnitude below the full step.
            guess = np.sqrt(low * high) if low > 0 else high / 8
        length = guess
    return length
