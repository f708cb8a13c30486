"""The linear solver for many features: dual coordinate descent with shrinking, as in liblinear.

It keeps w = Σ (priorᵢ + βᵢ) xᵢ, whose last entry belongs to the constant feature. An epoch visits
the active rows in random order, and for each one takes the exact step on the dual of `problem.py`:

    βᵢ ← clip(βᵢ + residualᵢ / ‖xᵢ‖²),    w ← w + (the change in βᵢ) xᵢ

Rows that are far from violating are then left out, until the others have nearly settled.
Ill-scaled columns make it crawl. Newton's method then takes over, at a far higher cost a round.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import get_or_insert_function
from numba.core.typing import Signature
from numba.extending import intrinsic
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches
from pbsvm.runtime.loading import compiled, is_compiling
from pbsvm.svm.solvers import newton
from pbsvm.svm.solvers.problem import LinearRows, Options, Problem, Solution

# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_CALL_ENTRIES = 2**22
_MOST_EPOCHS = 50
# It has stalled if violations are still as large as the margin after this many passes.
_PATIENCE = 200
# A row's four numbers are columns of one table, so that a visit misses the processor's cache once.
_COEF, _SIGNED_COST, _SQUARED_NORM, _TARGET = range(4)
#: The data, indices and indptr of a sparse matrix.
Csr = tuple[Array, Array, Array]


def solve(problem: Problem, options: Options, rows: LinearRows) -> Solution:
    first = _descend(problem, options, rows)
    if first.converged or first.n_iter == options.max_iter or not np.isfinite(first.scores).all():
        return first
    rest = Options(
        options.tol,
        options.max_iter - first.n_iter if options.max_iter >= 0 else -1,
        lambda step, worst: options.report(first.n_iter + step, worst),
    )
    restarted = replace(problem, start=first.coef, start_scores=first.scores)
    second = newton.solve(restarted, rest, rows)
    centre = rows.combine(problem.prior)

    def objective(solution: Solution) -> float:
        hinge = np.maximum(problem.signs * (problem.targets - solution.scores), 0.0)
        return np.sum((solution.weights - centre) ** 2) / 2 + problem.costs @ hinge

    best = second if second.converged or objective(second) < objective(first) else first
    return replace(best, n_iter=first.n_iter + second.n_iter)


def _as_compiled(X: Matrix) -> tuple[Array | None, Csr | None]:
    """The matrix in one of two places. numba compiles only the branch for the one that is given."""
    if not sparse.issparse(X):
        return X, None
    # Unsigned indices spare numba a test for negative ones at every entry.
    indices, indptr = (index.view(f"u{index.itemsize}") for index in (X.indices, X.indptr))
    return None, (X.data, indices, indptr)


def _descend(problem: Problem, options: Options, rows: LinearRows) -> Solution:
    row_length = max(rows.X.size // rows.X.shape[0], 1)
    weights = rows.combine(problem.prior + problem.start)
    squared_norms = np.maximum(problem.gram.diagonal, 1e-290)
    table = np.column_stack(
        [problem.start, problem.signs * problem.costs, squared_norms, problem.targets]
    )

    run_epochs = partial(_epochs, *_as_compiled(rows.X), rows.constant, weights, table)
    per_call = _CALL_ENTRIES // row_length + 1
    eligible = np.flatnonzero(problem.costs > 0)
    active = eligible
    random = np.random.default_rng(0)
    entry_limit = 2e9 + 1000 * len(eligible) * row_length
    epochs = 0
    entries = 0
    converged = False
    review_at = np.inf
    while not converged and not options.is_spent(epochs, entries, entry_limit):
        is_whole = len(active) == len(eligible)
        # A few rows get several epochs in one call, and many get several calls for one epoch.
        most = 1 if is_whole else min(max(per_call // max(len(active), 1), 1), _MOST_EPOCHS)
        if options.max_iter >= 0:
            most = min(most, options.max_iter - epochs)
        order = active.copy() if len(active) <= per_call else random.permutation(active)
        parts = [order[part] for part in batches(len(order), per_call)] or [order]
        results = [run_epochs(part, most, review_at, epochs) for part in parts]
        taken, worsts, counts = zip(*results, strict=True)
        kept = [part[:count] for part, count in zip(parts, counts, strict=True)]
        epochs = epochs + taken[0]
        entries = entries + taken[0] * max(len(order) * row_length, 50_000)
        worst = float(np.max(worsts))
        options.report(epochs, worst)
        has_stalled = worst > 1 and entries > _PATIENCE * max(len(eligible) * row_length, 50_000)
        if has_stalled or entries >= entry_limit or not np.isfinite(worst):
            break
        if is_whole:
            review_at = max(worst / 20, options.target)
            if worst <= options.target:  # Later steps may have undone earlier ones, so look again.
                residual = problem.targets - rows.score(weights)
                converged = problem.violations(table[:, _COEF], residual).max() <= options.target
        active = eligible if worst <= review_at else np.concatenate(kept)
    return Solution(table[:, _COEF].copy(), rows.score(weights), epochs, bool(converged), weights)


# The hardware cannot guess a random order, so memory is asked for this many rows ahead. That makes
# a large sparse fit about three times as fast.
_AHEAD = 4
# A matrix this small stays in the cache, and asking would only slow it.
_CACHED_ENTRIES = 2**17


def _prefetch_code(
    _: object, array: types.Array, position: types.Type
) -> tuple[Signature, Callable[..., None]]:
    """Start to fetch the entry at this flat position. A position beyond the end does no harm."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        # The flags ask for data, to be read and kept in the cache.
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        prefetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *flags])

    return types.void(array, types.intp), emit


_prefetch: Any = intrinsic(_prefetch_code) if is_compiling() else lambda array, position: None


@compiled()
def _step(table: Array, row: int, score: float) -> tuple[float, float]:
    """Move the row's coefficient; return its change and the violation before it."""
    coef = table[row, _COEF]
    limit = table[row, _SIGNED_COST]
    squared_norm = table[row, _SQUARED_NORM]
    residual = table[row, _TARGET] - score
    lower = min(limit, 0.0)
    upper = max(limit, 0.0)
    if coef <= lower:
        violation = residual
    elif coef >= upper:
        violation = -residual
    else:
        violation = abs(residual)
    if violation <= 0:
        return 0.0, violation
    table[row, _COEF] = min(max(coef + residual / squared_norm, lower), upper)
    return table[row, _COEF] - coef, violation


@compiled("contract", "reassoc")
def sweep_dense(
    X: Array, constant: float, weights: Array, table: Array, rows: Array, violations: Array
) -> None:
    """Take a step for each of `rows`, and write the violation that it had before."""
    for position, row in enumerate(rows):
        score = constant * weights[-1]
        for k in range(X.shape[1]):
            score += X[row, k] * weights[k]
        change, violations[position] = _step(table, row, score)
        if change != 0:
            weights[-1] += change * constant
            for k in range(X.shape[1]):
                weights[k] += change * X[row, k]


@compiled("contract")
def sweep_sparse(
    X: Csr,
    constant: float,
    weights: Array,
    table: Array,
    rows: Array,
    violations: Array,
) -> None:
    """As `sweep_dense`, for the three arrays of a CSR matrix."""
    data, indices, indptr = X
    for position, row in enumerate(rows):
        if len(data) > _CACHED_ENTRIES and position + 2 * _AHEAD < len(rows):
            later = rows[position + 2 * _AHEAD]
            soon = rows[position + _AHEAD]
            _prefetch(indptr, later)
            _prefetch(table, 4 * later)
            start = int(indptr[soon])
            for k in range(start, min(int(indptr[soon + 1]), start + 256), 8):
                _prefetch(data, k)
                _prefetch(indices, k)
        score = constant * weights[-1]
        for k in range(indptr[row], indptr[row + 1]):
            score += data[k] * weights[indices[k]]
        change, violations[position] = _step(table, row, score)
        if change != 0:
            weights[-1] += change * constant
            for k in range(indptr[row], indptr[row + 1]):
                weights[indices[k]] += change * data[k]


@compiled()
def _epochs(
    dense: Array | None,
    csr: Csr | None,
    constant: float,
    weights: Array,
    table: Array,
    rows: Array,
    most_epochs: int,
    review_at: float,
    seed: int,
) -> tuple[int, float, int]:
    """The epochs taken, the worst violation in the last, and how many rows are not left out.

    Those rows are moved to the front of `rows`.
    """
    violations = np.empty(len(rows))
    # This is a linear congruential generator, as numpy's would cost as much as the sweep.
    random = seed * 2654435761 & 0xFFFFFFFF
    epochs = 0
    worst = 0.0
    while epochs == 0 or (epochs < most_epochs and review_at < worst < np.inf):
        for i in range(len(rows)):
            random = (random * 1664525 + 1013904223) & 0xFFFFFFFF
            j = random * (i + 1) >> 32
            rows[i], rows[j] = rows[j], rows[i]
        if dense is not None:
            sweep_dense(dense, constant, weights, table, rows, violations)
        if csr is not None:
            sweep_sparse(csr, constant, weights, table, rows, violations)
        epochs += 1
        worst = 0.0
        for i in range(len(rows)):
            if violations[i] > worst or np.isnan(violations[i]):
                worst = violations[i]
        n_kept = 0
        for i in range(len(rows)):
            rows[n_kept] = rows[i]
            n_kept += violations[i] > -worst
        rows = rows[:n_kept]
    return epochs, worst, len(rows)
