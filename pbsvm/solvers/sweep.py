"""The compiled inner loops of the coordinate solver: one exact step for each listed row.

Each stores the violation that it found at each row in `violations`. The last entry
of `weights` belongs to the constant feature. The columns of `table` are a row's coefficient, its
signed cost, its squared norm and its target, kept together so that a visit misses the cache once.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled, is_compiling

# The hardware cannot guess a random order, so memory is asked for this many rows ahead.
_AHEAD = 4


def _prefetch_code(_: Any, array: Any, position: Any) -> Any:
    """Start to fetch the entry at this flat position. A position beyond the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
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
    coef, limit, squared_norm = table[row, 0], table[row, 1], table[row, 2]
    residual = table[row, 3] - score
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
        if position + 2 * _AHEAD < len(rows):
            later, soon = rows[position + 2 * _AHEAD], rows[position + _AHEAD]
            _prefetch(indptr, later)
            _prefetch(table, 4 * later)
            for k in range(
                int(indptr[soon]), min(int(indptr[soon + 1]), int(indptr[soon]) + 256), 8
            ):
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
