"""The marks that a column scaler leaves on the rows that it was fitted on.

A scaler ignores NaN, and so do the functions here.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, dense, dense_chunks

# Two numbers this close are taken for equal, which allows for float32 and for a resaved file.
_EQUAL = 1e-6
# A standard deviation this close to 1 shows that other columns may come closer by chance.
_NEAR = 1e-2
_UNLIKELY = 1e-3
_MOST_LONE_ROWS = 0.1
_ENTRIES_AT_ONCE = 2**14


def column_moments(X: Matrix) -> tuple[Array, Array]:
    """Each column's mean, and its variance with the number of rows as the divisor."""
    if sparse.issparse(X):
        return mean_variance_axis(X, axis=0)
    counts = _count_values(X)
    means = sum(np.nansum(chunk, axis=0) for _, chunk in dense_chunks(X)) / counts
    squares = sum(np.nansum((chunk - means) ** 2, axis=0) for _, chunk in dense_chunks(X))
    return means, squares / counts


def _count_values(X: Matrix) -> Array:
    """For each column, the rows in which it is not NaN."""
    if sparse.issparse(X):
        return X.shape[0] - np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1])
    return X.shape[0] - np.count_nonzero(np.isnan(X), axis=0)


def column_ends(X: Matrix) -> tuple[Array, Array]:
    """Each column's least and largest value."""
    if not sparse.issparse(X):
        return np.fmin.reduce(X), np.fmax.reduce(X)
    # The libraries' routines convert to CSC first, which takes longer than a linear bound.
    has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    lowest = np.where(has_zero, 0.0, np.nan)
    highest = lowest.copy()
    np.fmin.at(lowest, X.indices, X.data)
    np.fmax.at(highest, X.indices, X.data)
    return lowest, highest


@np.errstate(over="ignore", invalid="ignore")
def mark_of_scaling(X: Matrix) -> str | None:
    """What shows that a scaler was fitted on these very rows, or None. X is dense or CSR."""
    has_values = _count_values(X) > 0
    if not has_values.any():
        return None
    if not has_values.all():
        X = X[:, has_values]
    if _has_unit_deviation(X):
        return "a column has a standard deviation of exactly 1"
    lowest, highest = column_ends(X)
    varies = highest > lowest
    sizes = {"range": highest - lowest, "largest absolute value": np.maximum(highest, -lowest)}
    for name, size in sizes.items():
        is_unit = varies.any() and _are_equal(size[varies], 1)
        if is_unit and not _are_indicators(X, lowest, highest):
            return f"every column has a {name} of 1"
    if _has_unit_quartiles(X):
        return "every column has a median of 0 and an interquartile range of 1"
    return None


def _are_equal(values: Array, others: Array | float) -> bool:
    return bool(np.all(np.abs(values - others) <= _EQUAL))


def _has_unit_deviation(X: Matrix) -> bool:
    counts = _count_values(X)
    deviations = np.sqrt(column_moments(X)[1])
    unbiased = deviations * np.sqrt(counts / np.maximum(counts - 1, 1))
    misses = np.nan_to_num(np.minimum(abs(deviations - 1), abs(unbiased - 1)), nan=np.inf)
    # Raw signs in equal numbers have a deviation of 1 too.
    close = np.flatnonzero(misses <= _EQUAL)
    misses[close[_are_signs(X[:, close])]] = np.inf
    # Among thousands of columns of standard normal noise, one comes this close by chance.
    n_near = np.count_nonzero((misses > _EQUAL) & (misses < _NEAR))
    chance = 2 * n_near * misses.min() / _NEAR
    return bool(misses.min() <= _EQUAL and chance < _UNLIKELY)


def _are_signs(X: Matrix) -> Array:
    """For each column, whether it holds nothing but −1, 0 and 1."""
    if not sparse.issparse(X):
        return np.all(np.isin(X, (-1, 0, 1)) | np.isnan(X), axis=0)
    is_other = ~(np.isin(X.data, (-1, 0, 1)) | np.isnan(X.data))
    return np.bincount(X.indices[is_other], minlength=X.shape[1]) == 0


def _are_indicators(X: Matrix, lowest: Array, highest: Array) -> bool:
    """Whether every column has at most two values, as raw 0/1 columns have.

    A scaler gives 1 to any value that is alone in its column, but so does a rare category. So such
    values count against them only if many rows have one.
    """
    if sparse.issparse(X):
        is_between = (X.data > lowest[X.indices]) & (X.data < highest[X.indices])
        n_non_zeros = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        has_inner_zero = (lowest < 0) & (highest > 0) & (n_non_zeros < X.shape[0])
        has_third_value = is_between.any() or has_inner_zero.any()
    else:
        n_non_zeros = np.count_nonzero(X, axis=0)
        has_third_value = ((lowest < X) & (highest > X)).any()
    lone_values = abs(X[:, np.flatnonzero(n_non_zeros == 1)]) > 0
    n_lone_rows = np.count_nonzero(lone_values.sum(axis=1))
    return not (has_third_value or n_lone_rows > _MOST_LONE_ROWS * X.shape[0])


def _has_unit_quartiles(X: Matrix) -> bool:
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):  # Both quartiles of the other columns are 0.
        columns = np.flatnonzero(4 * np.bincount(X.indices) >= X.shape[0] - 1)
    has_fractions = False
    # A raw column fails at once, so most of the table is never sorted.
    for batch in batches(len(columns), max(_ENTRIES_AT_ONCE // X.shape[0], 1)):
        values = dense(X[:, columns[batch]])
        lower, median, upper = np.nanpercentile(values, [25, 50, 75], axis=0)
        differ = upper > lower
        if not (_are_equal(median[differ], 0) and _are_equal((upper - lower)[differ], 1)):
            return False
        has_fractions |= bool(np.any(np.abs(values - np.rint(values))[:, differ] > _EQUAL))
    return has_fractions
