"""Decision values for a few new rows, with no copy of the training rows and nothing kept.

Preparing tiles costs many times more than one row's sums. Keeping them would mean noticing every
edit to the coefficients, so this reads the training rows in place instead. It uses no BLAS, and so
needs no `managed_threads`.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.matrices import dense
from pbsvm.kernels.tiles import SPARSE_NEAR, exp2, polynomial
from pbsvm.runtime.loading import load

_MOST_ROWS = 8
# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_MOST_ENTRIES = 2**27


def quick_values(
    kernel: Kernel, X: Matrix, support: Any, dual_coef: Any, intercept: Any, X_new: Matrix
) -> Array | None:
    """k(X_new, X[support]) @ dual_coef.T + intercept, or None to leave it to a `Predictor`.

    Both matrices are float64, and if sparse are CSR with no repeated entries.
    """
    is_rbf = kernel.function == "rbf" and kernel.has_plain_gamma
    if not (is_rbf or kernel.function == "poly") or X_new.shape[0] > _MOST_ROWS:
        return None
    if X.shape[1] != X_new.shape[1] or not _are_as_fitted(X, support, dual_coef, intercept):
        return None
    if X.size // X.shape[0] * len(support) > _MOST_ENTRIES:
        return None
    loops, scale = load("pbsvm.kernels.row_loops"), kernel.gamma / math.log(2)
    K = np.empty((X_new.shape[0], len(support)))
    if sparse.issparse(X):
        new = X_new if sparse.issparse(X_new) else sparse.csr_array(X_new)
        for out, start, stop in zip(K, new.indptr[:-1], new.indptr[1:], strict=True):
            x = new.data[start:stop].copy(), new.indices[start:stop].astype(np.intp)
            heads = np.full(min(2 << (64 * len(x[0])).bit_length(), 2**16), -1, np.int32)
            table = heads, np.empty(len(x[0]), np.int32)
            rows = X.data, X.indices, X.indptr
            largest = loops.against_sparse(rows, support, x, table, is_rbf, out)
            if is_rbf and not scale * largest <= SPARSE_NEAR:
                return None
    else:
        for out, row in zip(K, dense(X_new), strict=True):
            loops.against_dense(X, support, row.copy(), is_rbf, out)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_rbf:
            K *= -scale
            K = exp2(np.maximum(K, -2000.0, out=K))
        else:
            K = polynomial(K, kernel.gamma, kernel.coef0, kernel.degree)
        values = np.einsum("ij,kj->ik", K, dual_coef) + intercept
    return values if np.isfinite(values).all() else None


def _are_as_fitted(X: Matrix, support: Any, dual_coef: Any, intercept: Any) -> bool:
    """Users may put anything in these arrays, and compiled code checks no index."""
    return bool(
        all(type(array) in (np.ndarray, np.memmap) for array in (support, dual_coef, intercept))
        and (support.dtype, dual_coef.dtype) == (np.intp, np.float64)
        and support.ndim == intercept.ndim == 1
        and dual_coef.shape == (len(intercept), len(support))
        and len(support)
        and 0 <= support[0] <= support[-1] < X.shape[0]
        and (support[1:] > support[:-1]).all()
    )
