"""The dual, written out for cvxpy. It needs the whole kernel matrix."""

import warnings

import cvxpy as cp
import numpy as np

from pbsvm.kernels.psd import psd_rounding
from pbsvm.solvers.problem import Options, Problem, Solution


def solve(problem: Problem, options: Options) -> Solution:
    gram = problem.gram.exact()
    if not gram.kernel.is_known_psd:
        psd_rounding(gram.kernel, gram.X)
    rows = np.flatnonzero(problem.costs > 0)
    y, costs = problem.signs[rows], problem.costs[rows]
    Q = np.outer(y, y) * gram.block(rows)
    gains = 1 - y * gram.dot(problem.prior, rows)

    alpha = cp.Variable(len(rows))
    objective = gains @ alpha - 0.5 * cp.quad_form(alpha, (Q + Q.T) / 2, assume_PSD=True)
    dual = cp.Problem(cp.Maximize(objective), [alpha >= 0, alpha <= costs])

    _run_clarabel(dual, options)
    coef = np.zeros(gram.size)
    if alpha.value is not None and np.isfinite(alpha.value).all():
        found = np.clip(alpha.value, 0, costs)
        # An interior-point method never reaches a bound. Put there the rows that point at one,
        # if that moves no decision value by much.
        gradient = gains - Q @ found
        bound = np.where(gradient > 0, costs, 0.0)
        is_near = np.abs(found - bound) * np.abs(Q).max(axis=0) < options.tol / (10 * len(rows))
        coef[rows] = y * np.where(is_near, bound, found)
    scores = gram.dot(problem.prior + coef)
    # Clarabel's own status is not enough: it may call an inaccurate answer optimal.
    size = max(float(costs @ np.maximum(1 - y * scores[rows], 0) + np.abs(coef).sum()), 1e-3)
    converged = problem.duality_gap(coef, scores) <= max(options.tol, 1e-7) * size
    n_iter = dual.solver_stats.num_iters if dual.solver_stats else 0
    return Solution(coef, scores, n_iter or 0, converged)


def _run_clarabel(dual: cp.Problem, options: Options) -> None:
    accuracy = float(np.clip(options.tol * 1e-7, 1e-14, 1e-11))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            dual.solve(
                solver=cp.CLARABEL,
                max_iter=200 if options.max_iter < 0 else min(options.max_iter, 10_000),
                tol_gap_abs=accuracy,
                tol_gap_rel=accuracy,
                tol_feas=accuracy,
            )
        except cp.SolverError:
            return  # no value is set, and the caller reports that it did not converge
