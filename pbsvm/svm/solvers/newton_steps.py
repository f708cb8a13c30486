"""The compiled arithmetic of `newton.py`, whose notation it uses."""

from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled

_GROWTH = 4.0
_STIFFEST = 1e6
# A row at a limit stays among the working rows while it is this close to the margin.
_NEAR = 0.1
# So many of a state's arrays have an entry for each row.
_N_BY_ROW = 8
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
def dense_steps(
    X: Array, targets: Array, state: State, is_working: Array, target: float, most_steps: int
) -> tuple[int, int]:
    """The steps taken on a small table, and their outcome. X's last column is the constant feature.

    A proximal step moves only the working rows, which are then chosen again from all the rows.
    """
    steps = 0
    outcome = GOING
    while steps < most_steps and outcome < CONVERGED:
        rows, own_X, own = _working_part(X, state, is_working)
        outcome = GOING
        while steps < most_steps and outcome == GOING:
            outcome = _dense_step(own_X, own, target)
            steps += outcome != OVERFLOWED
        scores = np.dot(X, state.weights)
        for i in range(len(X)):
            state.residual[i] = targets[i] - scores[i]
        for j, i in enumerate(rows):
            state.origin[i] = own.origin[j]
            state.coef[i] = own.coef[j]
            state.residual[i] = own.residual[j]
        if outcome in (RESTARTED, CONVERGED):
            outcome = _choose_rows(state, is_working, outcome, target)
    return steps, outcome


@compiled("contract")
def _working_part(X: Array, state: State, is_working: Array) -> tuple[Array, Array, State]:
    """The working rows' positions, features and state. The other rows' pull joins the centre."""
    rows = np.empty(len(X), np.intp)
    centre = np.empty(X.shape[1])
    for k in range(len(centre)):
        centre[k] = state.centre[k]
    size = 0
    for i in range(len(X)):
        rows[size] = i
        size += is_working[i]
        entry = state.coef[i]
        if entry != 0 and not is_working[i]:
            for k in range(len(centre)):
                centre[k] += entry * X[i, k]
    own_X = np.empty((size, len(centre)))
    room = np.empty((_N_BY_ROW, size))
    for j in range(size):
        for k in range(len(centre)):
            own_X[j, k] = X[rows[j], k]
    for field in range(_N_BY_ROW):
        whole = state[field]
        for j in range(size):
            room[field, j] = whole[rows[j]]
    by_row = (room[0], room[1], room[2], room[3], room[4], room[5], room[6], room[7])
    return rows[:size], own_X, State(*by_row, state.weights, centre, state.stiffness, state.worst)


@compiled()
def _choose_rows(state: State, is_working: Array, outcome: int, target: float) -> int:
    """Mark the rows that violate or nearly do, and return the outcome for the whole table."""
    lower, upper, _, _, _, origin, coef, residual, _, _, stiffness, worst = state
    missed = 0.0
    for i in range(len(coef)):
        rise = residual[i] if coef[i] < upper[i] else -np.inf
        fall = -residual[i] if coef[i] > lower[i] else -np.inf
        violation = rise if rise > fall else fall
        missed = _clip(violation, missed, np.inf)
        is_working[i] = violation > -_NEAR
        origin[i] = coef[i]
    if outcome == RESTARTED and missed > worst[0]:
        # Many new rows would take many steps to settle at a larger σ.
        stiffness[0] /= _GROWTH
    worst[0] = missed
    return outcome if missed <= target else RESTARTED


@compiled("contract")
def _dense_step(X: Array, state: State, target: float) -> int:
    free = free_rows(state)
    gradient = np.empty(X.shape[1])
    for k in range(len(gradient)):
        gradient[k] = state.weights[k] - state.centre[k]
    for i in range(len(X)):
        entry = state.coef[i]
        if entry != 0:
            for k in range(len(gradient)):
                gradient[k] -= entry * X[i, k]
    direction = _dense_direction(X, free, state.sigma, gradient)
    return take_step(state, gradient, direction, np.dot(X, direction), np.bool_(1), target)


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
    # Going down a column, no entry waits for the one before it.
    for j in range(width):
        # As in `hessian.py`, the factor keeps the matrix positive definite despite rounding.
        square = (L[j, j] + 1) * (1 + 1e-15 * (width + 10))
        L[j, j] = np.sqrt(square - _dot(L[j], L[j], j))
        inverse = 1 / L[j, j]
        for i in range(j + 1, width):
            rest = L[i, j]
            for k in range(j):
                rest -= L[i, k] * L[j, k]
            L[i, j] = rest * inverse
        direction[j] = (-gradient[j] - _dot(L[j], direction, j)) * inverse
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
