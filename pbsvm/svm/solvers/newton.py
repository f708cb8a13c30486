"""The linear solver for few or ill-scaled features: proximal steps, solved by Newton's method.

A proximal step maximises the dual of `problem.py` less Σ (βᵢ − β₀ᵢ)² / 2σᵢ, where β₀ is the last
step's answer. Its solution is β(w) = clip(β₀ + σ × residual(w)), where w minimises a piecewise
quadratic with gradient w − prior − Xᵀβ(w) and Hessian I + XᵀσX over the unclipped rows. σ grows
from step to step. Unlike coordinate descent, this is indifferent to how the columns are scaled.

X is (n_rows, n_features). w has an entry for each feature, and a last one for the constant feature.
"""


import numpy as np
from scipy.optimize import brentq

from pbsvm._typing import Array
from pbsvm.svm.solvers.hessian import Hessian
from pbsvm.svm.solvers.problem import LinearRows, Options, Problem, Solution

_STEP_LIMIT = 1000
_GROWTH = 4.0
_STIFFEST = 1e6


def solve(problem: Problem, options: Options) -> Solution:
    run = _ProximalSteps(problem, options)
    entry_limit = 2e10 + 10_000 * run.rows.X.size
    while not run.converged:
        spent = max(run.steps / _STEP_LIMIT, run.hessian.work / entry_limit)
        if options.is_spent(run.steps, spent, 1.0) or not run.step():
            break
    scores = run.rows.score(run.weights)
    has_drifted = np.abs(problem.targets - scores - run.residual).max() > max(options.tol, 1e-9)
    converged = bool(run.converged and not has_drifted)
    return Solution(run.coef, scores, run.steps, converged, run.weights)


class _ProximalSteps:
    """The state between steps of Newton's method. σ is stiffness × softness × cost."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem = problem
        self.options = options
        self.rows = LinearRows(problem.gram)
        self.centre = self.rows.combine(problem.prior)
        self.coef = problem.start
        #: β₀, where the current proximal step began.
        self.origin = problem.start
        self.weights = np.zeros_like(self.centre)
        if self.coef.any():
            self.weights = self.centre + self.rows.combine(self.coef)
        self.residual = problem.targets - self.rows.score(self.weights)
        self.hessian = Hessian(self.rows, problem.gram.largest_block)
        self.steps = 0
        self.worst = np.inf
        self.converged = False
        self._start_gently()

    def _start_gently(self) -> None:
        """Conjugate gradients need this on rows that are long in the columns left to them."""
        self.width = self.hessian.width
        self.softness = 1 / (1 + self.problem.costs * self.hessian.rest_norms())
        self.stiffness = 1.0

    def step(self) -> bool:
        """One step of Newton's method. False if it overflowed."""
        problem = self.problem
        target = self.options.target
        # 1. The quadratic piece that w is on.
        sigma = np.minimum(self.stiffness * self.softness, _STIFFEST) * problem.costs
        unclipped = self.origin + sigma * self.residual
        self.coef = np.clip(unclipped, problem.lower, problem.upper)
        pattern = _pattern(problem, unclipped)
        gradient = self.weights - self.centre - self.rows.combine(self.coef)

        # 2. Newton's direction, and the best step along it.
        is_last = self.hessian.is_direct or self.worst <= target
        free = np.flatnonzero(pattern == 0)
        direction, is_solved = self.hessian.solve(-gradient, free, sigma, 1e-6 if is_last else 0.03)
        shift = self.rows.score(direction)
        if not np.isfinite(shift).all():
            return False
        length = _step_length(problem, unclipped, sigma, shift, direction, gradient)
        self.weights = self.weights + length * direction
        self.residual = self.residual - length * shift
        self.steps += 1

        # 3. The new β. Once the proximal step is solved, the next one begins there.
        unclipped = self.origin + sigma * self.residual
        self.coef = np.clip(unclipped, problem.lower, problem.upper)
        self.worst = problem.violations(self.coef, self.residual).max(initial=0.0)
        self.options.report(self.steps, self.worst)
        # A step that stays on one quadratic piece lands on the minimum.
        is_exact = is_last and is_solved and np.array_equal(pattern, _pattern(problem, unclipped))
        full_move = np.abs(shift).max()
        is_exact = is_exact or full_move < 1e-3 * target
        self.converged = is_exact and self.worst <= target
        if is_exact or (self.worst > target and full_move < 0.05 * self.worst):
            self.origin = self.coef
            self.stiffness = min(self.stiffness * _GROWTH, 1e100)
            if self.hessian.width > self.width:
                self._start_gently()
        return True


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
    unclipped = unclipped[moved]
    pull = pull[moved]
    shift = shift[moved]
    before = before[moved]
    lower = problem.lower[moved]
    upper = problem.upper[moved]
    initial = gradient @ direction
    curvature = direction @ direction

    def slope(length: float) -> float:
        after = np.clip(unclipped - length * pull, lower, upper)
        return initial + length * curvature - shift @ (after - before)

    if not initial < 0 < slope(1.0) < np.inf:
        return 1.0
    return brentq(slope, 0.0, 1.0, xtol=1e-300, rtol=1e-10, maxiter=200, disp=False)
