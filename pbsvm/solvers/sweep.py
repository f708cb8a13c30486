"""The compiled inner loops of the coordinate solver: one exact step for each listed row.

Each stores the violation that it found at each row in `violations`. The last entry
of `weights` belongs to the constant feature. The columns of `table` are a row's coefficient, its
signed cost and its squared norm, kept together so that a visit misses the cache once.
"""

from pbsvm._typing import Array
from pbsvm.runtime.jit import compiled


@compiled()
def _step(table: Array, row: int, score: float) -> tuple[float, float]:
    """Move the row's coefficient; return its change and the violation before it."""
    coef, limit, squared_norm = table[row, 0], table[row, 1], table[row, 2]
    residual = (1.0 if limit > 0 else -1.0) - score
    lower, upper = min(limit, 0.0), max(limit, 0.0)
    violation = residual if coef <= lower else -residual if coef >= upper else abs(residual)
    if violation <= 0:
        return 0.0, violation
    table[row, 0] = min(max(coef + residual / squared_norm, lower), upper)
    return table[row, 0] - coef, violation


@compiled("contract", "reassoc")
def sweep_dense(
    X: Array, constant: float, weights: Array, table: Array, rows: Array, violations: Array
) -> None:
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
    X: tuple[Array, Array, Array],
    constant: float,
    weights: Array,
    table: Array,
    rows: Array,
    violations: Array,
) -> None:
    data, indices, indptr = X
    for position, row in enumerate(rows):
        score = constant * weights[-1]
        for k in range(indptr[row], indptr[row + 1]):
            score += data[k] * weights[indices[k]]
        change, violations[position] = _step(table, row, score)
        if change != 0:
            weights[-1] += change * constant
            for k in range(indptr[row], indptr[row + 1]):
                weights[indices[k]] += change * data[k]
