"""Weight vectors in a kernel's feature space, and their decision values."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel, overflow
from pbsvm.kernels.matrices import stripes, times, transposed_times
from pbsvm.kernels.products import product

# Entries of new rows to prepare at a time, as preparing makes dense copies.
_BATCH_ENTRIES = 2**23


@dataclass(frozen=True)
class Vectors:
    """One weight vector to a column: f(x) = Σᵢ coefᵢ k(xᵢ, x) + intercept.

    For the linear kernel `coef` has a row for each feature instead: f(x) = x·coef + intercept.
    """

    coef: Array
    intercept: Array


def sum_of_rows(kernel: Kernel, X: Matrix, dual: Array) -> Vectors:
    """Σᵢ dualᵢ φ(xᵢ), where φ includes the intercept's constant feature."""
    coef = transposed_times(X, dual) if kernel.is_linear else dual
    return Vectors(coef, kernel.offset * dual.sum(axis=0))


def decision_values(kernel: Kernel, X: Matrix, vectors: Vectors, X_new: Matrix) -> Array:
    """f at each new row, for vectors over the training rows X."""
    with np.errstate(over="ignore", invalid="ignore"):
        if kernel.is_linear:
            values = times(X_new, vectors.coef) + vectors.intercept
        else:
            values = _kernel_sums(kernel, X, vectors.coef, X_new) + vectors.intercept
    if not np.isfinite(values).all():
        raise overflow("The decision values")
    return values


def _kernel_sums(kernel: Kernel, X: Matrix, coef: Array, X_new: Matrix) -> Array:
    n_rows, n_columns = X_new.shape
    sums = np.zeros((n_rows, coef.shape[1]))
    support = np.flatnonzero(coef.any(axis=1))
    if len(support):
        columns, coef = kernel.columns(X, support), coef[support]
        stays_sparse = sparse.issparse(X_new) and sparse.issparse(X)
        for rows in stripes(n_rows, 2**14 if stays_sparse else max(_BATCH_ENTRIES // n_columns, 1)):
            sums[rows] = product(kernel.tiles(X_new[rows], columns), coef)
    return sums
