"""The linear solver for few or ill-scaled features: proximal steps, solved by Newton's method.

A proximal step maximises the dual of `problem.py` less Σ (βᵢ − β₀ᵢ)² / 2σᵢ, where β₀ is the last
step's answer. Its solution is β(w) = clip(β₀ + σ × residual(w)), where w minimises a piecewise
quadratic with gradient w − prior − Xᵀβ(w) and Hessian I + XᵀσX over the unclipped rows. σ grows
from step to step. Unlike coordinate descent, this is indifferent to how the columns are scaled.

X is (n_rows, n_features). w has an entry for each feature, and a last one for the constant feature.
"""

import numpy as np

from pbsvm._typing import Array
from pbsvm.svm.solvers.hessian import Hessian, is_small
from pbsvm.svm.solvers.newton_steps import (
    CONVERGED,
    GOING,
    OVERFLOWED,
    RESTARTED,
    State,
    dense_steps,
    free_rows,
    take_step,
)
from pbsvm.svm.solvers.problem import LinearRows, Options, Problem, Solution

_STEP_LIMIT = 1000
# A small table starts with this many rows of each sign, and two more for each column.
_FIRST_ROWS = 100
# Ctrl-C cannot interrupt a compiled call, so one takes only this many steps on a small table.
_STEPS_PER_CALL = 50


def solve(problem: Problem, options: Options, rows: LinearRows) -> Solution:
    state = _first_state(problem, rows)
    take_steps = _solve_small if is_small(rows.X) else _solve_large
    steps, outcome = take_steps(problem, rows, state, options)
    scores = rows.score(state.weights)
    has_drifted = np.abs(problem.targets - scores - state.residual).max() > max(options.tol, 1e-9)
    converged = bool(outcome == CONVERGED and not has_drifted)
    return Solution(state.coef, scores, steps, converged, state.weights)


def _first_state(problem: Problem, rows: LinearRows) -> State:
    centre = rows.combine(problem.prior)
    weights = np.zeros_like(centre)
    residual = problem.targets.copy()
    if problem.start.any():
        weights = centre + rows.combine(problem.start)
        residual -= rows.score(weights)
    return State(
        lower=problem.lower,
        upper=problem.upper,
        costs=np.array(problem.costs),
        softness=np.ones(len(residual)),
        sigma=np.empty(len(residual)),
        origin=problem.start.copy(),
        coef=problem.start.copy(),
        residual=residual,
        weights=weights,
        centre=centre,
        stiffness=np.ones(1),
        worst=np.full(1, np.inf),
    )


def _solve_large(
    problem: Problem, rows: LinearRows, state: State, options: Options
) -> tuple[int, int]:
    """The steps taken, and their outcome. The products with X are threaded, or sparse."""
    hessian = Hessian(rows, problem.gram.largest_block)
    entry_limit = 2e10 + 10_000 * rows.X.size
    width = -1
    steps = 0
    outcome = RESTARTED
    while outcome in (GOING, RESTARTED):
        if options.is_spent(steps, max(steps / _STEP_LIMIT, hessian.work / entry_limit), 1.0):
            break
        if outcome == RESTARTED and hessian.width > width:
            # Conjugate gradients need a gentle start on rows that are long in their columns.
            width = hessian.width
            state.softness[:] = 1 / (1 + problem.costs * hessian.rest_norms())
            state.stiffness[0] = 1.0
        free = free_rows(state)
        gradient = state.weights - state.centre - rows.combine(state.coef)
        is_last = bool(hessian.is_direct or state.worst[0] <= options.target)
        direction, is_solved = hessian.solve(
            -gradient, free, state.sigma, 1e-6 if is_last else 0.03
        )
        shift = rows.score(direction)
        outcome = take_step(
            state, gradient, direction, shift, is_last and is_solved, options.target
        )
        steps += outcome != OVERFLOWED
        options.report(steps, state.worst[0])
    return steps, outcome


def _solve_small(
    problem: Problem, rows: LinearRows, state: State, options: Options
) -> tuple[int, int]:
    """The same steps in compiled code, as Python would take longer than the arithmetic."""
    limit = _STEP_LIMIT if options.max_iter < 0 else options.max_iter
    is_working = _first_rows(problem, len(state.weights))
    X = rows.with_constant
    steps = 0
    outcome = GOING
    while not options.is_spent(steps, steps, limit) and outcome in (GOING, RESTARTED):
        most = min(_STEPS_PER_CALL, limit - steps)
        taken, outcome = dense_steps(X, problem.targets, state, is_working, options.target, most)
        steps += taken
        options.report(steps, state.worst[0])
    return steps, outcome


def _first_rows(problem: Problem, width: int) -> Array:
    """From w = 0 every row violates, and a few of each sign show which ones matter."""
    count = _FIRST_ROWS + 2 * width
    if problem.start.any() or len(problem.start) <= 4 * count:
        return np.ones(len(problem.start), bool)
    is_working = np.zeros(len(problem.start), bool)
    for limits in (problem.lower, problem.upper):
        rows = np.flatnonzero(limits != 0)
        is_working[rows[:: len(rows) // count + 1]] = True
    return is_working
