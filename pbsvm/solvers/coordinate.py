"""The linear solver for many features: dual coordinate descent with shrinking, as in liblinear.

Ill-scaled columns make it crawl. Newton's method then takes over, at a far higher cost a round.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pbsvm.kernels.matrices import batches
from pbsvm.solvers import newton
from pbsvm.solvers.problem import LinearRows, Options, Problem, Solution
from pbsvm.solvers.sweep import sweep_dense, sweep_sparse

# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_CALL_ENTRIES = 2**22
# It has stalled if violations are still as large as the margin after this many passes.
_PATIENCE = 200


def solve(problem: Problem, options: Options) -> Solution:
    rows = LinearRows(problem.gram)
    first = _descend(problem, options, rows)
    if first.converged or first.n_iter == options.max_iter or not np.isfinite(first.scores).all():
        return first
    rest = Options(
        options.tol,
        options.max_iter - first.n_iter if options.max_iter >= 0 else -1,
        lambda step, worst: options.report(first.n_iter + step, worst),
    )
    second = newton.solve(replace(problem, start=first.coef, start_scores=first.scores), rest)
    centre = rows.combine(problem.prior)

    def objective(solution: Solution) -> float:
        hinge = np.maximum(problem.signs * (problem.targets - solution.scores), 0.0)
        return np.sum((solution.weights - centre) ** 2) / 2 + problem.costs @ hinge

    best = second if second.converged or objective(second) < objective(first) else first
    return replace(best, n_iter=first.n_iter + second.n_iter)


def _descend(problem: Problem, options: Options, rows: LinearRows) -> Solution:
    X: Any = rows.X
    row_length = max(X.size // X.shape[0], 1)
    sweep = sweep_dense
    if sparse.issparse(X):
        # Unsigned indices spare numba a test for negative ones at every entry.
        unsigned = [index.view(f"u{index.itemsize}") for index in (X.indices, X.indptr)]
        sweep, X = sweep_sparse, (X.data, *unsigned)
    weights = rows.combine(problem.prior + problem.start)
    squared_norms = np.maximum(problem.gram.diagonal, 1e-290)
    table = np.column_stack(
        [problem.start, problem.signs * problem.costs, squared_norms, problem.targets]
    )

    active = eligible = np.flatnonzero(problem.costs > 0)
    random = np.random.default_rng(0)
    entry_limit = 2e9 + 1000 * len(eligible) * row_length
    epochs, entries, converged, review_at = 0, 0, False, np.inf
    while not converged and not options.is_spent(epochs, entries, entry_limit):
        order, violations = random.permutation(active), np.empty(len(active))
        for part in batches(len(order), _CALL_ENTRIES // row_length + 1):
            sweep(X, rows.constant, weights, table, order[part], violations[part])
        epochs, entries = epochs + 1, entries + max(len(order) * row_length, 50_000)
        worst = violations.max(initial=0.0)
        options.report(epochs, worst)
        has_stalled = worst > 1 and entries > _PATIENCE * max(len(eligible) * row_length, 50_000)
        if has_stalled or entries >= entry_limit or not np.isfinite(worst):
            break
        if len(active) == len(eligible):
            review_at = max(worst / 20, options.target)
            if worst <= options.target:  # Later steps may have undone earlier ones, so look again.
                residual = problem.targets - rows.score(weights)
                converged = problem.violations(table[:, 0], residual).max() <= options.target
        active = eligible if worst <= review_at else order[violations > -worst]
    return Solution(table[:, 0].copy(), rows.score(weights), epochs, bool(converged), weights)
