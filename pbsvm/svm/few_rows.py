"""Scores for a few new rows, straight from an estimator's attributes.

Preparing a `Predictor` and its tiles would cost many times more, so this reads the training rows in
place. It uses no BLAS, and so needs no `managed_threads`. Whatever is unusual, including a score
within rounding of a tie, gives None and is left to a `Predictor`.
"""

import math

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import dense
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.kernel import Kernel
from pbsvm.svm.kernels.pairwise import PairwisePredictor
from pbsvm.svm.kernels.predictor import LOOPS, Predictor, prior_rounding, rounding_of
from pbsvm.svm.kernels.tiles import SPARSE_NEAR, exp2, polynomial

_ARRAY_TYPES = (np.ndarray, np.memmap)
_MOST_ROWS = 8
# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_MOST_ENTRIES = 2**27
# So few entries are soon copied, which spares a small job the compiling of a loop.
_FEW_ENTRIES = 2**12


@np.errstate(over="ignore", invalid="ignore")
def quick_scores(
    predictor: Predictor,
    support: Array,
    dual_coef: Array,
    intercept: Array,
    X: Matrix,
    class_scores: Array | None = None,
) -> Array | None:
    """`predictor.scores`, with these coefficients in the place of its own."""
    if not _is_quick(predictor, X) or not _are_as_fitted(predictor, support, dual_coef, intercept):
        return None
    if (starts := _class_starts(predictor, support)) is None:
        return None
    if (found := _kernel_values(predictor.kernel, predictor.rows, support, X)) is None:
        return None
    K, largest_value = found
    # The last table has the sums of the coefficients' sizes.
    tables = np.empty((len(K) + 1, len(starts) - 1, len(dual_coef)))
    load(LOOPS).weigh(K, dual_coef, starts, tables)
    sums = predictor.joined(tables)
    scores = sums[:-1] + intercept
    if not np.isfinite(scores).all():
        return None
    slack = rounding_of(largest_value, sums[-1], intercept)
    if class_scores is not None:
        prior_scores = predictor.by_problem(class_scores)
        scores += prior_scores
        slack = slack + 2 * prior_rounding(prior_scores)
    return None if predictor.is_close_call(scores, slack).any() else scores


def _is_quick(predictor: Predictor, X: Matrix) -> bool:
    kernel = predictor.kernel
    is_compiled = kernel.function == "poly" or (kernel.function == "rbf" and kernel.has_plain_gamma)
    is_small = X.shape[0] <= _MOST_ROWS and X.shape[1] == predictor.rows.shape[1]
    return is_compiled and is_small


def _are_as_fitted(
    predictor: Predictor, support: Array, dual_coef: Array, intercept: Array
) -> bool:
    """Users may put anything in the attributes, and compiled code checks no index."""
    return (
        all(type(array) in _ARRAY_TYPES for array in (support, dual_coef, intercept))
        and (support.dtype, dual_coef.dtype) == (np.intp, np.float64)
        and support.ndim == 1
        and dual_coef.shape == (predictor.coef.shape[1], len(support))
        and intercept.shape == predictor.intercept.shape
        and len(support) > 0
        and 0 <= support.min() <= support.max() < predictor.rows.shape[0]
    )


def _class_starts(predictor: Predictor, support: Array) -> Array | None:
    """Where each class starts in `support`, and where the last ends; or None if it is not in order.

    Against the rest, all the rows count as one class.
    """
    n_rows = predictor.rows.shape[0]
    places = support
    n_classes = 1
    if isinstance(predictor, PairwisePredictor):
        places = n_rows * predictor.labels[support] + support
        n_classes = predictor.n_classes
    if not (places[1:] > places[:-1]).all():
        return None
    return places.searchsorted(n_rows * np.arange(n_classes + 1))


def _kernel_values(
    kernel: Kernel, rows: Matrix, support: Array, X: Matrix
) -> tuple[Array, float] | None:
    """k(X, rows[support]) and a limit on its size, or None if too many digits would be lost."""
    if rows.size // rows.shape[0] * len(support) > _MOST_ENTRIES:
        return None
    is_rbf = kernel.function == "rbf"
    K, squares = _against_rows(rows, support, X, is_distance=is_rbf)
    if not is_rbf:
        largest_value = float(kernel.largest_polynomial(np.array(squares / 2)))
        return polynomial(K, kernel.gamma, kernel.coef0, kernel.degree), largest_value
    scale = kernel.gamma / math.log(2)
    if not scale * squares <= SPARSE_NEAR:
        return None
    K *= -scale
    return exp2(np.maximum(K, -2000.0, out=K)), 1.0


def _against_rows(
    X: Matrix, support: Array, X_new: Matrix, is_distance: bool
) -> tuple[Array, float]:
    """Squared distances or else inner products, and a limit on |row|² + |x|² if it matters.

    Sparse matrices must be CSR with no repeated entries.
    """
    if is_distance and not sparse.issparse(X) and len(support) * X.shape[1] <= _FEW_ENTRIES:
        return cdist(dense(X_new), X[support], "sqeuclidean"), 0.0
    loops = load(LOOPS)
    table = np.empty((X_new.shape[0], len(support)))
    squares = 0.0
    if not sparse.issparse(X):
        for out, row in zip(table, dense(X_new), strict=True):
            squares = max(squares, loops.against_dense(X, support, row.copy(), is_distance, out))
        return table, squares
    new = X_new if sparse.issparse(X_new) else sparse.csr_array(X_new)
    rows = (X.data, X.indices, X.indptr)
    for out, start, stop in zip(table, new.indptr[:-1], new.indptr[1:], strict=True):
        x = (new.data[start:stop].copy(), new.indices[start:stop].astype(np.intp))
        heads = np.full(min(2 << (64 * len(x[0])).bit_length(), 2**16), -1, np.int32)
        links = np.empty(len(x[0]), np.int32)
        size = loops.against_sparse(rows, support, x, (heads, links), is_distance, out)
        squares = max(squares, size)
    return table, squares
