"""The linear solver for many features: dual coordinate descent with shrinking, as in liblinear."""

from typing import Any

import numpy as np
from scipy import sparse

from pbsvm.kernels.matrices import stripes
from pbsvm.solvers.linear_rows import LinearRows
from pbsvm.solvers.problem import Options, Problem, Solution
from pbsvm.solvers.sweep import sweep_dense, sweep_sparse

# Entries visited in one compiled call, which Ctrl-C cannot interrupt.
_CALL_ENTRIES = 2**22


def solve(problem: Problem, options: Options) -> Solution:
    rows = LinearRows(problem.gram)
    X: Any = rows.X
    row_length = max(X.size // X.shape[0], 1)
    sweep = sweep_dense
    if sparse.issparse(X):
        # Unsigned indices spare numba a test for negative ones at every entry.
        unsigned = [index.view(f"u{index.itemsize}") for index in (X.indices, X.indptr)]
        sweep, X = sweep_sparse, (X.data, *unsigned)
    weights = rows.combine(problem.prior + problem.start)
    squared_norms = np.maximum(problem.gram.diagonal, 1e-290)
    table = np.column_stack([problem.start, problem.signs * problem.costs, squared_norms])

    active = eligible = np.flatnonzero(problem.costs > 0)
    random = np.random.default_rng(0)
    entry_limit = 2e9 + 1000 * len(eligible) * row_length
    epochs, entries, converged, review_at = 0, 0, False, np.inf
    while not converged and not options.is_spent(epochs, entries, entry_limit):
        order, violations = random.permutation(active), np.empty(len(active))
        for part in stripes(len(order), _CALL_ENTRIES // row_length + 1):
            sweep(X, rows.constant, weights, table, order[part], violations[part])
        epochs, entries = epochs + 1, entries + max(len(order) * row_length, 50_000)
        worst = violations.max(initial=0.0)
        options.report(epochs, worst)
        if not np.isfinite(worst):
            break
        if len(active) == len(eligible):
            review_at = max(worst / 20, options.target)
            if worst <= options.target:  # but later steps may have undone earlier ones
                residual = problem.signs - rows.score(weights)
                converged = problem.violations(table[:, 0], residual).max() <= options.target
        active = eligible if worst <= review_at else order[violations > -worst]
    return Solution(table[:, 0].copy(), rows.score(weights), epochs, bool(converged), weights)
