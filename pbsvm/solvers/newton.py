"""The linear solver for few or ill-scaled features: proximal steps, solved by Newton's method.

A proximal step from β₀ gives β(w) = clip(β₀ + σ × residual(w)), where w minimises a piecewise
quadratic with gradient w − prior − Xᵀβ(w) and Hessian I + XᵀσX over the unclipped rows. Unlike
coordinate descent, this is indifferent to how the columns are scaled.
"""

import numpy as np
from scipy.optimize import brentq

from pbsvm._typing import Array
from pbsvm.solvers.hessian import Hessian
from pbsvm.solvers.problem import LinearRows, Options, Problem, Solution

_STEP_LIMIT = 1000
_GROWTH = 4.0
_STIFFEST = 1e6


def solve(problem: Problem, options: Options) -> Solution:
    rows = LinearRows(problem.gram)
    centre = rows.combine(problem.prior)
    anchor = coef = problem.start
    weights = centre + rows.combine(coef) if coef.any() else np.zeros_like(centre)
    residual = problem.targets - rows.score(weights)
    hessian = Hessian(rows, problem.gram.largest_block)
    stiffness, steps, worst, converged = 1.0, 0, np.inf, False
    # Conjugate gradients need a gentle start on rows that are long in the columns left to them.
    width, softness = hessian.width, 1 / (1 + problem.costs * hessian.rest_norms())
    entry_limit = 2e10 + 10_000 * rows.X.size
    while not converged:
        if options.is_spent(steps, max(steps / _STEP_LIMIT, hessian.work / entry_limit), 1.0):
            break
        sigma = np.minimum(stiffness * softness, _STIFFEST) * problem.costs
        unclipped = anchor + sigma * residual
        coef = np.clip(unclipped, problem.lower, problem.upper)
        pattern = _pattern(problem, unclipped)
        gradient = weights - centre - rows.combine(coef)
        is_last = hessian.is_direct or worst <= options.target
        free, accuracy = np.flatnonzero(pattern == 0), 1e-6 if is_last else 0.03
        direction, is_solved = hessian.solve(-gradient, free, sigma, accuracy)
        shift = rows.score(direction)
        if not np.isfinite(shift).all():
            break
        length = _step_length(problem, unclipped, sigma, shift, direction, gradient)
        weights = weights + length * direction
        residual = residual - length * shift
        steps += 1

        unclipped = anchor + sigma * residual
        coef = np.clip(unclipped, problem.lower, problem.upper)
        worst = problem.violations(coef, residual).max(initial=0.0)
        options.report(steps, worst)
        # A step that stays on one quadratic piece lands on the minimum.
        is_exact = is_last and is_solved and np.array_equal(pattern, _pattern(problem, unclipped))
        full_move = np.abs(shift).max()
        is_exact = is_exact or full_move < 1e-3 * options.target
        converged = is_exact and worst <= options.target
        if is_exact or (worst > options.target and full_move < 0.05 * worst):
            anchor, stiffness = coef, min(stiffness * _GROWTH, 1e100)
            if hessian.width > width:
                width, softness = hessian.width, 1 / (1 + problem.costs * hessian.rest_norms())
                stiffness = 1.0
    scores = rows.score(weights)
    has_drifted = np.abs(problem.targets - scores - residual).max() > max(options.tol, 1e-9)
    return Solution(coef, scores, steps, bool(converged and not has_drifted), weights)


def _pattern(problem: Problem, unclipped: Array) -> Array:
    """1 for rows clipped above, -1 for those clipped below, and 0 for the free ones."""
    is_above = unclipped >= problem.upper
    return is_above.view(np.int8) - ((unclipped <= problem.lower) & ~is_above).view(np.int8)


def _step_length(
    problem: Problem,
    unclipped: Array,
    sigma: Array,
    shift: Array,
    direction: Array,
    gradient: Array,
) -> float:
    """The exact minimiser along the Newton direction, up to the full step."""
    pull = sigma * shift
    before = np.clip(unclipped, problem.lower, problem.upper)
    moved = np.flatnonzero(before != np.clip(unclipped - pull, problem.lower, problem.upper))
    unclipped, pull, shift, before = unclipped[moved], pull[moved], shift[moved], before[moved]
    lower, upper = problem.lower[moved], problem.upper[moved]
    initial, curvature = gradient @ direction, direction @ direction

    def slope(length: float) -> float:
        after = np.clip(unclipped - length * pull, lower, upper)
        return initial + length * curvature - shift @ (after - before)

    if not initial < 0 < slope(1.0) < np.inf:
        return 1.0
    return brentq(slope, 0.0, 1.0, xtol=1e-300, rtol=1e-10, maxiter=200, disp=False)
