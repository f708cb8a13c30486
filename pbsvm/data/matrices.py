"""Row-wise operations that work alike on dense and CSR matrices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Index, Matrix
from pbsvm.data.missing import unmasked
from pbsvm.runtime.threads import check_cancelled, ordered_map

# Below this share of non-zeros, sparse products beat BLAS.
_SPARSE_DENSITY = 0.05
# A larger temporary array is often given fresh pages, which cost more than the arithmetic.
_CHUNK_ENTRIES = 2**16
_TASK_ENTRIES = 2**21
_SUBSAMPLE_ENTRIES = 2**20


def squared_norms(X: Matrix) -> Array:
    with np.errstate(over="ignore"):
        if sparse.issparse(X):
            squares = sparse.csr_array((X.data * X.data, X.indices, X.indptr), shape=X.shape)
            return squares @ np.ones(X.shape[1])
        return np.einsum("ij,ij->i", X, X)


def count_non_zeros(X: Matrix) -> int:
    return int(np.count_nonzero(X.data if sparse.issparse(X) else X))


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else np.asarray(unmasked(X))


def fastest_format(X: Matrix) -> Matrix:
    """X, made dense if it is sparse in name only."""
    if sparse.issparse(X):
        n_rows, n_columns = X.shape
        if n_columns <= 32 or X.nnz >= _SPARSE_DENSITY * n_rows * n_columns:
            return X.toarray()
    return X


def take_rows(X: Matrix, rows: Array) -> Matrix:
    """X[rows] for ascending distinct rows, with no copy when they are all of them."""
    return X if len(rows) == X.shape[0] else X[rows]


def batches(length: int, step: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + step, length)) for first in range(start, length, step)]


def dense_chunks(
    X: Matrix, rows: Array | None = None, least: int = 1
) -> Iterator[tuple[Index, Array]]:
    """The rows of X, or the listed ones, as cache-sized dense chunks with their positions."""
    height = max(_CHUNK_ENTRIES // X.shape[1], least, 1)
    for part in batches(X.shape[0] if rows is None else len(rows), height):
        check_cancelled()
        index = part if rows is None else rows[part]
        yield index, dense(X[index])


def _tall_batches(X: Array) -> list[slice]:
    return batches(X.shape[0], max(_TASK_ENTRIES // X.shape[1], 1))


def times(X: Matrix, W: Array) -> Array:
    """X @ W, on several threads."""
    if sparse.issparse(X) and not W.flags.c_contiguous and X.nnz < len(W):
        # scipy would copy all of W, of which these rows need little.
        X = X.tocsr()
        by_entry = (X.data, np.arange(X.nnz, dtype=X.indptr.dtype), X.indptr)
        return sparse.csr_array(by_entry, (X.shape[0], X.nnz)) @ W[X.indices]
    if sparse.issparse(X) or X.size <= _TASK_ENTRIES:
        return X @ W
    return np.concatenate(list(ordered_map(lambda rows: X[rows] @ W, _tall_batches(X))))


def used_rows(V: Array) -> Array:
    """The positions of the entries, or of the rows, that are not all 0."""
    return np.flatnonzero(V != 0 if V.ndim == 1 else V.any(axis=1))


def transposed_times(X: Matrix, V: Array) -> Array:
    """X.T @ V, on several threads."""
    if sparse.issparse(X) or X.size <= _TASK_ENTRIES:
        return X.T @ V
    used = used_rows(V)
    tasks: Sequence[Index] = _tall_batches(X)
    if 4 * len(used) < len(V):
        tasks = np.array_split(used, len(tasks))
    parts = ordered_map(lambda rows: X[rows].T @ V[rows], tasks)
    return sum(parts, np.zeros((X.shape[1], *V.shape[1:])))


def variance(X: Matrix, weights: Array | None = None) -> float:
    """The variance of all of X's entries, each row counting as its weight says."""
    n_rows, n_columns = X.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = shares @ (X @ np.ones(n_columns)) / n_columns
        if sparse.issparse(X):
            centred = sparse.csr_array((X.data - mean, X.indices, X.indptr), shape=X.shape)
            zeros = n_columns - np.diff(X.indptr)
            total = shares @ (squared_norms(centred) + zeros * mean**2)
        else:
            total = sum(shares[rows] @ squared_norms(part - mean) for rows, part in dense_chunks(X))
    # The mean of equal entries is off by rounding, which is no variance.
    return 0.0 if np.sqrt(total / n_columns) < 1e-14 * abs(mean) else float(total / n_columns)


def finite(values: Array, **fills: Any) -> Array:
    """`np.nan_to_num`, but most arrays need nothing and are returned as they are."""
    return values if np.isfinite(values).all() else np.nan_to_num(values, **fills)


def column_spreads(X: Matrix) -> Array:
    """The standard deviation of each column."""
    if sparse.issparse(X):
        return np.sqrt(np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return finite(X).std(axis=0)


def rough_spreads(X: Matrix) -> Array:
    """The same from evenly spaced rows, if X is large."""
    step = min(X.size // _SUBSAMPLE_ENTRIES, X.shape[0] // 200)
    return column_spreads(X[:: max(step, 1)])
