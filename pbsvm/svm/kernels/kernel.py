"""A kernel with every setting resolved, and the check that a user's kernel is a valid one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cholesky
from scipy.spatial.distance import cdist

from pbsvm._typing import Array, KernelFunction, Matrix
from pbsvm.data.matrices import batches, dense, fastest_format, squared_norms, take_rows
from pbsvm.runtime.loading import is_compiling
from pbsvm.runtime.threads import check_cancelled
from pbsvm.svm.kernels import tiles

# This leaves room to multiply by two large coefficients and sum.
_LARGEST_VALUE = 1e250
# Past this, exp(-x) is exactly 0, with room to spare for rounding in x.
_UNDERFLOW = 750.0


def overflow(subject: str) -> ValueError:
    return ValueError(
        f"{subject} overflow float64. Scale the features (StandardScaler), or lower gamma, degree "
        "or C."
    )


@dataclass(frozen=True)
class Kernel:
    """k(x, z), and the `offset` s² that the intercept's constant feature adds to it."""

    function: str | KernelFunction
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    offset: float = 0.0

    @property
    def is_precomputed(self) -> bool:
        return self.function == "precomputed"

    @property
    def is_linear(self) -> bool:
        return self.function == "linear"

    @property
    def is_user_supplied(self) -> bool:
        return self.is_precomputed or callable(self.function)

    @property
    def is_known_psd(self) -> bool:
        has_negative_term = self.function == "poly" and self.coef0 < 0
        return not (self.is_user_supplied or has_negative_term)

    @property
    def has_plain_gamma(self) -> bool:
        """Whether no squared distance that matters can overflow or vanish before it is scaled."""
        return 1e-290 < self.gamma < 1e290

    def columns(self, X: Matrix, rows: Array) -> Matrix:
        """The argument B of `tiles` that stands for these ascending training rows."""
        return rows if self.is_precomputed else take_rows(X, rows)

    def tiles(
        self, A: Matrix, B: Matrix | None = None, *, allow_float32: bool = False
    ) -> tiles.Tiles:
        """k(A, B) without the offset; B defaults to A. float32 is used only where it is safe."""
        if self.is_precomputed:
            return tiles.StoredTiles(A, np.arange(len(A)) if B is None else B)
        if callable(self.function):
            return tiles.CallableTiles(A, A if B is None else B, self.function)
        if B is None:
            A = A if self.is_linear else fastest_format(A)
            B = A
        else:
            B = fastest_format(B)
            A = sparse.csr_array(A) if sparse.issparse(B) else dense(A)
        if self.is_linear:
            return tiles.PolynomialTiles(A, B, 1.0, 0.0, 1)
        if self.function == "poly":
            exact = tiles.PolynomialTiles(A, B, self.gamma, self.coef0, self.degree)
            return exact.in_float32() if allow_float32 and B is A else exact
        if sparse.issparse(A):
            return tiles.SparseRbfTiles(A, B, self.gamma)
        fused = tiles.FusedRbfTiles
        is_narrow = A.shape[1] <= fused.MOST_COLUMNS and len(A) * len(B) > tiles.SMALL**2
        if is_narrow and self.has_plain_gamma and is_compiling():
            return fused(A, B, self.gamma, allow_float32)
        if allow_float32:
            rounded = tiles.DenseRbfTiles(A, B, self.gamma, np.float32)
            if rounded.far_in_A.mean() < 0.1:
                return rounded
        return tiles.DenseRbfTiles(A, B, self.gamma)

    def plain_rows(self, A: Matrix, B: Matrix) -> Iterator[tuple[int, Array]]:
        """k(A, B) a row at a time: slow, but no row can affect another's rounding.

        Each row comes with its position. Rows of zeros may be left out.
        """
        B = B if self.is_user_supplied else fastest_format(B)
        is_rbf = self.function == "rbf" and self.has_plain_gamma
        for i in self._within_reach(A, B) if is_rbf else range(A.shape[0]):
            check_cancelled()
            row = A[i : i + 1]
            if self.is_linear:
                yield i, dense(row)
            elif is_rbf:
                exponents = -self.gamma * _squared_distances(row, B)[None]
                # The exponential is slow where it underflows.
                is_near = exponents > -_UNDERFLOW
                yield i, np.exp(exponents, np.zeros(exponents.shape), where=is_near)
            else:
                yield i, self.tiles(row, B)(slice(None), slice(None))

    def plain_product(self, A: Matrix, B: Matrix, V: Array) -> Array:
        """k(A, B) @ V, from `plain_rows`."""
        weights = np.ascontiguousarray(V.T)
        sums = np.zeros((A.shape[0], len(weights)))
        for i, values in self.plain_rows(A, B):
            sums[i] = np.sum(values * weights, axis=1)
        return sums

    def _within_reach(self, A: Matrix, B: Matrix) -> list[int]:
        """The rows of A, but for some whose RBF values against B are all exactly 0."""
        if sparse.issparse(A) or sparse.issparse(B):
            return list(range(A.shape[0]))
        outside = A - np.clip(A, B.min(axis=0), B.max(axis=0))
        return np.flatnonzero(self.gamma * squared_norms(outside) < _UNDERFLOW).tolist()

    def largest_values(self, A: Matrix, B: Matrix) -> Array | float:
        """For each row of A, about the most that |k| can be against B if nothing in it cancels."""
        if self.function == "rbf":
            return 1.0
        if callable(self.function):
            return float(np.abs(self.tiles(B[:16])(slice(None), slice(None))).max())
        # The small term stands for squares that underflow.
        lengths = np.sqrt(squared_norms(A) + 1e-300)
        if self.function == "poly":
            return self.largest_polynomial(lengths * np.sqrt(squared_norms(B).max()))
        return lengths

    def largest_polynomial(self, largest_products: Array) -> Array:
        return (self.gamma * largest_products + abs(self.coef0)) ** self.degree

    def diagonal(self, X: Matrix) -> Array:
        """k(x, x) for each training row, without the offset."""
        if self.function == "rbf":
            return np.ones(X.shape[0])
        if self.is_user_supplied:
            source = self.tiles(X)
            values = np.concatenate([source(s, s).diagonal() for s in batches(X.shape[0], 128)])
        elif self.is_linear:
            values = squared_norms(X)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                values = tiles.polynomial(squared_norms(X), self.gamma, self.coef0, self.degree)
        if not np.all(np.abs(values) < _LARGEST_VALUE):
            raise overflow("The kernel's values")
        return values


# Rounding may account for these shares of the diagonal, from float64 arithmetic up to float32.
_ROUNDINGS = (1e-11, 1e-8, 1e-6, 2e-5)
# Larger matrices are factorised in interleaved blocks of at most this size.
_LARGEST_FACTORISED = 5000


def _squared_distances(row: Matrix, B: Matrix) -> Array:
    """As sums of squared differences, which lose no digits."""
    if not sparse.issparse(B):
        return cdist(dense(row), B, "sqeuclidean")[0]
    row = sparse.csr_array(row)
    squared = np.empty(B.shape[0])
    for part in batches(len(squared), 2**22 // (row.nnz + 1) + 1):
        copies = row[np.zeros(part.stop - part.start, np.intp)]
        squared[part] = squared_norms(B[part] - copies)
    return squared


def not_psd() -> ValueError:
    return ValueError(
        "The kernel is not positive semi-definite on the training rows (it is indefinite), so it "
        "has no feature map and no certificate. Use a valid kernel, such as rbf, linear or poly."
    )


def psd_rounding(kernel: Kernel, X: Matrix) -> float:
    """The relative rounding error that the kernel needs to be symmetric and PSD on X, or raise."""
    tiles = kernel.tiles(X)
    diagonal = kernel.diagonal(X)
    size = X.shape[0]
    roots = np.sqrt(np.abs(diagonal))
    asymmetry = 0.0
    for down in batches(size, 512):
        for across in batches(size, 512, down.start):
            check_cancelled()
            tile = tiles(down, across)
            mirror = tiles(across, down).T
            scale = np.maximum(np.outer(roots[down], roots[across]), np.abs(tile)) + 1e-290
            asymmetry = max(asymmetry, float(np.max(np.abs(tile - mirror) / scale)))
    if asymmetry > _ROUNDINGS[-1]:
        raise ValueError(
            "The kernel is not symmetric: k(a, b) differs from k(b, a) on the training rows, so it "
            "has no feature map and no certificate. Use a symmetric, positive semi-definite kernel."
        )
    n_blocks = -(-size // _LARGEST_FACTORISED)
    blocks = (np.arange(first, size, n_blocks) for first in range(n_blocks))
    return max(asymmetry, *(_least_rounding(tiles(rows, rows), diagonal[rows]) for rows in blocks))


def _least_rounding(K: Array, diagonal: Array) -> float:
    is_zero = diagonal == 0
    if (diagonal < 0).any() or K[is_zero].any():
        raise not_psd()
    roots = np.sqrt(np.where(is_zero, 1.0, diagonal))
    K /= roots
    K /= roots[:, None]
    for rounding in _ROUNDINGS:
        check_cancelled()
        np.fill_diagonal(K, 1 + rounding)
        try:
            cholesky(K)
        except (LinAlgError, ValueError):
            continue
        return rounding
    raise not_psd()
