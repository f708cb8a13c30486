"""A sign of dependent rows: many more near-copies than the columns' own spread would produce."""

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.matrices import dense_chunks, stripes

# Values are rounded to this share of their column's standard deviation before rows are compared.
_CELL = 0.01
_LEAST_SHARE = 0.02
_TIMES_CHANCE = 10
_SUBSAMPLE_ENTRIES = 2**20


def surplus_repeats(X: Matrix, labels: Array) -> int:
    """The rows that repeat an earlier one, or 0 if chance could account for them."""
    n_rows = X.shape[0]
    step = max(min(X.size // _SUBSAMPLE_ENTRIES, n_rows // 200), 1)
    subsample, labels = X[::step], labels[::step]
    with np.errstate(all="ignore"):
        widths = _CELL * column_spreads(subsample)
        widths = np.where((widths > 0) & (widths < np.inf), widths, _CELL)
        hashes = np.sort(_row_hashes(X, widths))
        counts = np.diff(
            np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1], [True]]))
        )
        repeats = n_rows - len(counts)
        if repeats < max(3, _LEAST_SHARE * n_rows):
            return 0
        # Columns that are independent within each class are not so overall. By Cauchy and Schwarz,
        # this covers pairs from one class and from two.
        table, chance = sparse.csr_array(subsample), 0.0
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
            own = _collision_chance(table[rows], widths) if len(rows) > 1 else 0.0
            chance += len(rows) / len(labels) * np.sqrt(own)
    observed = counts @ (counts - 1.0) / (n_rows * (n_rows - 1.0))
    return repeats if observed > _TIMES_CHANCE * chance**2 or len(counts) == 1 else 0


def column_spreads(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.sqrt(np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return np.nan_to_num(X).std(axis=0)


def _cells(values: Array, widths: Array) -> Array:
    """Whole numbers, as the bit patterns of floats so that no value is out of range."""
    bits = (np.rint(values / widths) + 0.0).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _row_hashes(X: Matrix, widths: Array) -> Array:
    mixers = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    if not sparse.issparse(X):
        return np.concatenate([_cells(chunk, widths) @ mixers for _, chunk in dense_chunks(X)])
    cells = np.empty(X.nnz, np.uint64)
    for part in stripes(X.nnz, 2**16):
        cells[part] = _cells(X.data[part], widths[X.indices[part]])
    return sparse.csr_array((cells, X.indices, X.indptr), X.shape) @ mixers


def _collision_chance(X: Matrix, widths: Array) -> float:
    """The chance that two rows agree in every column, were the columns independent."""
    n_rows, n_columns = X.shape
    cells = _cells(X.data, widths[X.indices])
    columns, cells = X.indices[cells != 0], cells[cells != 0]
    values, ranks = np.unique(cells, return_inverse=True)
    keys, counts = np.unique(columns.astype(np.int64) * len(values) + ranks, return_counts=True)
    zeros = n_rows - np.bincount(columns, minlength=n_columns)
    pairs = np.bincount(keys // max(len(values), 1), counts * (counts - 1.0), n_columns)
    return float(np.prod((pairs + zeros * (zeros - 1.0)) / (n_rows * (n_rows - 1.0))))
