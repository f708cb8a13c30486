"""The linear systems of `newton.py`, for any number of rows and columns."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import (
    batches,
    count_non_zeros,
    dense_chunks,
    squared_norms,
    times,
    transposed_times,
)
from pbsvm.runtime.threads import check_cancelled
from pbsvm.svm.solvers.problem import LinearRows

_FEW_COLUMNS = 600
_FIRST_BLOCK = 256
_LARGEST_BLOCK = 4096
# A factorisation may take this many multiplications, or so many for each entry of X.
_WORK = 2e9
_WORK_PER_ENTRY = 3000
# So many steps of conjugate gradients call for a larger block, and the second number is the limit.
_MANY_STEPS = 100
_MOST_STEPS = 1000
_SPARSE_DENSITY = 0.03


def is_small(X: Matrix) -> bool:
    """Whether a dense copy of X stays in the processor's cache, and has few columns."""
    return X.shape[1] <= 128 and X.shape[0] * X.shape[1] <= 2**19


def is_affordable(X: Matrix) -> bool:
    """Whether to factorise every column. Dense and sparse copies of X get the same answer."""
    n_rows, width = X.shape
    if width > _FEW_COLUMNS:
        return False
    if width**2 <= _WORK_PER_ENTRY or n_rows * width**2 <= _WORK:
        return True
    return n_rows * width**2 <= _WORK_PER_ENTRY * count_non_zeros(X)


class Hessian:
    """Solves with I + XᵀσX over the free rows.

    With few columns it is factorised. With many, the block of the largest columns is factorised and
    eliminated, and conjugate gradients find the other weights.
    """

    def __init__(self, rows: LinearRows, largest_block: int) -> None:
        self.X = rows.X
        self.constant = rows.constant
        # Building the block takes room for three.
        self.most = min(max(int(largest_block / 3**0.5), _FEW_COLUMNS), _LARGEST_BLOCK)
        #: Entries of X that have been visited in products.
        self.work = 0
        self.order = np.arange(self.X.shape[1])
        self.width = self.X.shape[1]
        if not is_affordable(self.X):
            sizes = _column_squares(self.X, np.ones(self.X.shape[0]))
            self.order = np.argsort(-sizes, kind="stable")
            self.width = _FIRST_BLOCK

    @property
    def is_direct(self) -> bool:
        return self.width >= len(self.order)

    def rest_norms(self) -> Array | float:
        """Each row's squared norm in the columns that are not factorised."""
        if self.is_direct:
            return 0.0
        return squared_norms(self.X[:, np.sort(self.order[self.width :])])

    def solve(self, b: Array, free: Array, sigma: Array, accuracy: float) -> tuple[Array, bool]:
        """The solution, and whether it is as accurate as was asked."""
        if self.is_direct:
            return _factorise(self.X, free, self.constant, sigma)(b), True
        X = self.X[free]
        sigma = sigma[free]
        inside = np.sort(self.order[: self.width])
        outside = np.sort(self.order[self.width :])
        large = X[:, inside]
        rest = X[:, outside]
        block = np.append(inside, -1)
        solve_block = _factorise(large, np.arange(len(free)), self.constant, sigma)

        def answer(scores: Array, b_block: Array | float) -> tuple[Array, Array]:
            """The block's best weights for the rest's scores, and the pull left on the rest."""
            self.work += 2 * X.size + 5 * len(b)
            pull = sigma * scores
            w = solve_block(b_block - np.append(large.T @ pull, self.constant * pull.sum()))
            pull += sigma * (large @ w[:-1] + self.constant * w[-1])
            return w, transposed_times(rest, pull)

        # With fewer rows than columns most eigenvalues are 1, and scaling would scatter them.
        squares = _column_squares(rest, sigma)
        is_tall = len(free) > np.count_nonzero(squares > 1) + len(block)
        x = np.empty(len(b))
        x[outside], steps = _conjugate_gradients(
            lambda v: v + answer(times(rest, v), 0.0)[1],
            1 + squares if is_tall else 1.0,
            b[outside] - answer(np.zeros(len(free)), b[block])[1],
            accuracy,
        )
        x[block] = answer(times(rest, x[outside]), b[block])[0]
        if steps > _MANY_STEPS:
            self.width = min(2 * self.width, self.most)
        return x, steps < _MOST_STEPS


def _column_squares(X: Matrix, weights: Array) -> Array:
    if sparse.issparse(X):
        return sparse.csr_array((X.data**2, X.indices, X.indptr), X.shape).T @ weights
    return np.einsum("i,ij,ij->j", weights, X, X)


def _factorise(X: Matrix, free: Array, constant: float, sigma: Array) -> Callable[[Array], Array]:
    hessian = np.eye(X.shape[1] + 1)
    if sparse.issparse(X) and X.nnz < _SPARSE_DENSITY * X.shape[0] * X.shape[1]:
        for rows in batches(len(free), 2**14):
            check_cancelled()
            chunk = sparse.hstack([X[free[rows]], np.full((len(free[rows]), 1), constant)], "csr")
            hessian += (chunk.T @ (sparse.diags_array(sigma[free[rows]]) @ chunk)).toarray()
    else:
        for part, chunk in dense_chunks(X, free, least=X.shape[1] // 2):
            chunk = np.column_stack([chunk, np.full(len(chunk), constant)])
            chunk *= np.sqrt(sigma[part])[:, None]
            hessian += chunk.T @ chunk
    if not np.isfinite(hessian).all():
        return lambda b: np.full(len(b), np.nan)
    # This keeps the matrix positive definite where the identity has been lost to rounding.
    hessian[np.diag_indices_from(hessian)] *= 1 + 1e-15 * (len(hessian) + 10)
    factor = cho_factor(hessian.T, overwrite_a=True, check_finite=False)
    return lambda b: cho_solve(factor, b, check_finite=False)


def _conjugate_gradients(
    multiply: Callable[[Array], Array],
    diagonal: Array | float,
    b: Array,
    accuracy: float,
) -> tuple[Array, int]:
    """The solution and the steps taken. Unlike scipy's, its test allows for the columns' scales."""
    x = np.zeros(len(b))
    residual = b.copy()
    direction = b / diagonal
    size = residual @ direction
    goal = accuracy**2 * size
    steps = 0
    while size > goal and steps < _MOST_STEPS:
        steps += 1
        check_cancelled()
        image = multiply(direction)
        length = size / (direction @ image)
        x += length * direction
        residual -= length * image
        eased = residual / diagonal
        last = size
        size = residual @ eased
        direction = eased + size / last * direction
    return x if np.isfinite(size) else x * np.nan, steps
