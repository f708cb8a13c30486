"""Rectangles of the kernel matrix between two sets of rows, one class for each kind of kernel."""

import copy
import math

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from pbsvm._typing import Array, Index, KernelFunction, Matrix
from pbsvm.data.matrices import batches, dense, squared_norms
from pbsvm.runtime.loading import is_compiling, load

#: The side of a matrix too small to repay float32, or the second that fused code takes to compile.
SMALL = 1024
# Sums of larger kernel values lose more in float32 than a solver's tolerance allows.
_LARGEST_FLOAT32 = 100.0


class Tiles:
    """`tiles(rows, columns)` is a new array holding k(A[rows], B[columns])."""

    dtype: type[np.floating] = np.float64
    #: Roughly the work for one entry, in multiplications. It decides what is worth caching.
    cost: float = 1000.0
    #: Whether several threads may ask for tiles at once.
    thread_safe = True

    def __init__(self, A: Matrix, B: Matrix) -> None:
        self.A = A
        self.B = B
        self.shape: tuple[int, int] = (A.shape[0], B.shape[0])

    def __call__(self, rows: Index, columns: Index) -> Array:
        raise NotImplementedError

    def only(self, index: Array) -> "Tiles":
        """Of a square matrix, the part between these rows."""
        return SubsetTiles(self, index)


class SubsetTiles(Tiles):
    def __init__(self, whole: Tiles, index: Array) -> None:
        super().__init__(index, index)
        self.whole = whole
        self.index = index
        self.dtype = whole.dtype
        self.cost = whole.cost
        self.thread_safe = whole.thread_safe

    def __call__(self, rows: Index, columns: Index) -> Array:
        return self.whole(self.index[rows], self.index[columns])


class StoredTiles(Tiles):
    """A is the kernel matrix itself, and B lists the columns in use."""

    cost = 0.0

    def __call__(self, rows: Index, columns: Index) -> Array:
        if isinstance(rows, slice):
            return self.A[rows].take(self.B[columns], axis=1)
        return self.A[np.ix_(rows, self.B[columns])]


class CallableTiles(Tiles):
    thread_safe = False

    def __init__(self, A: Matrix, B: Matrix, function: KernelFunction) -> None:
        super().__init__(A, B)
        self.function = function

    def __call__(self, rows: Index, columns: Index) -> Array:
        # Copies, so that a function that writes to its arguments cannot spoil the stored rows.
        left = self.A[rows].copy()
        right = self.B[columns].copy()
        tile = np.array(dense(self.function(left, right)), dtype=np.float64, order="C")
        if tile.shape != (left.shape[0], right.shape[0]):
            raise ValueError(
                f"The kernel function returned shape {tile.shape} for {left.shape[0]} rows against "
                f"{right.shape[0]}. It must take two matrices and return one value for each pair "
                "of rows."
            )
        if not np.isfinite(tile).all():
            raise ValueError(
                "The kernel function returned NaN or infinity (an overflow?). Scale the features."
            )
        return tile


class PolynomialTiles(Tiles):
    def __init__(self, A: Matrix, B: Matrix, gamma: float, coef0: float, degree: int) -> None:
        super().__init__(A, B)
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        if not sparse.issparse(A):
            self.cost = A.shape[1] + 10.0 * degree

    def __call__(self, rows: Index, columns: Index) -> Array:
        # Callers check their totals, and name the overflow there.
        with np.errstate(over="ignore", invalid="ignore"):
            products = dense(self.A[rows] @ self.B[columns].T)
            return polynomial(products, self.gamma, self.coef0, self.degree)

    def in_float32(self) -> Tiles:
        """The same square matrix in float32, unless its values are too large for that."""
        if sparse.issparse(self.A):
            return self
        with np.errstate(over="ignore", invalid="ignore"):
            largest = (self.gamma * squared_norms(self.A).max() + abs(self.coef0)) ** self.degree
        if not 1e-3 < largest < _LARGEST_FLOAT32:
            return self
        rows = (self.A * math.sqrt(self.gamma)).astype(np.float32)
        rounded = PolynomialTiles(rows, rows, 1.0, float(self.coef0), self.degree)
        rounded.dtype = np.float32
        return rounded


def polynomial(products: Array, gamma: float, coef0: float, degree: int) -> Array:
    """The kernel's values from inner products, which it overwrites."""
    if gamma != 1:
        products *= gamma
    if coef0:
        products += coef0
    # Squaring and multiplying is many times faster than numpy's general power.
    values = products if degree else np.ones_like(products)
    for bit in f"{degree:b}"[1:]:
        values = values * values
        if bit == "1":
            values *= products
    return values


def exp2(exponents: Array) -> Array:
    if not is_compiling():
        return np.exp2(exponents)
    module = load("pbsvm.svm.kernels.loops")
    exponents = np.ascontiguousarray(exponents)
    in_place = module.exp2_float32 if exponents.dtype == np.float32 else module.exp2_float64
    in_place(exponents.reshape(-1))
    return exponents


# |a|² + |b|² - 2ab loses digits when both rows lie far from the origin. These radii, in units
# where the kernel is 2**-distance², keep the loss under about 1e-5 and 1e-13.
_NEAR_RADIUS = {np.dtype(np.float32): 8.0, np.dtype(np.float64): 16.0}
#: The same limit, on |a|² + |b|².
SPARSE_NEAR = 2 * _NEAR_RADIUS[np.dtype(np.float64)] ** 2
# At this distance the kernel is below 1e-30. `Predictor` rescores a row if such values matter.
_REACH = 10.0


def _middle(X: Array) -> Array:
    """Each column's median over some of the rows."""
    ordered = np.sort(X[:: len(X) // 64 + 1], axis=0)
    return ordered[len(ordered) // 2]


class DenseRbfTiles(Tiles):
    """One matrix product gives the exponents; pairs of outlying rows are redone exactly."""

    def __init__(
        self, A: Array, B: Array, gamma: float, dtype: type[np.floating] = np.float64
    ) -> None:
        super().__init__(A, B)
        self.dtype = dtype
        self.cost = A.shape[1] + 20.0
        self.unit = math.sqrt(gamma) / math.sqrt(math.log(2))
        centre = _middle(B)
        placed = self._place(A, centre)
        a, a_squared, self.far_in_A = placed
        b, b_squared, self.far_in_B = placed if B is A else self._place(B, centre)
        self.left = np.column_stack([2 * a, -a_squared, np.ones(len(a), dtype)])
        self.right = np.column_stack([b, np.ones(len(b), dtype), -b_squared])
        self.has_far_pairs = self.far_in_A.any() and self.far_in_B.any()

    def _place(self, X: Array, centre: Array) -> tuple[Array, Array, Array]:
        """Centred, scaled rows, their squared norms, and which of them are outlying."""
        radius = _NEAR_RADIUS[np.dtype(self.dtype)]
        with np.errstate(over="ignore", invalid="ignore"):
            rows = (X - centre) * self.unit
        norms = np.sqrt(squared_norms(rows))
        # Out of reach of every near row, a row's exact place is irrelevant and could overflow.
        remote = ~(norms < radius + _REACH)
        rows[remote] = 0.0
        rows[remote, 0] = radius + _REACH
        narrowed = rows.astype(self.dtype, copy=False)
        return narrowed, squared_norms(rows).astype(self.dtype), ~(norms < radius)

    def __call__(self, rows: Index, columns: Index) -> Array:
        exponents = self.left[rows] @ self.right[columns].T
        if self.has_far_pairs:
            i = np.flatnonzero(self.far_in_A[rows])
            j = np.flatnonzero(self.far_in_B[columns])
            if i.size and j.size:
                squared = cdist(self.A[rows][i], self.B[columns][j], "sqeuclidean")
                with np.errstate(over="ignore"):
                    exponents[np.ix_(i, j)] = -np.minimum(squared * self.unit**2, 2000.0)
        return exp2(exponents)


class FusedRbfTiles(Tiles):
    """For few columns, where compiled code that never stores a tile outruns a matrix product."""

    #: Wider rows are faster through BLAS.
    MOST_COLUMNS = 32

    def __init__(self, A: Array, B: Array, gamma: float, allow_float32: bool) -> None:
        super().__init__(np.asarray(A, np.float64), np.asarray(B, np.float64))
        self.scale = -gamma / math.log(2)
        self.cost = A.shape[1] + 10.0
        self.code = load("pbsvm.svm.kernels.fused")
        if allow_float32 and B is A:
            with np.errstate(over="ignore", invalid="ignore"):
                rows = (A - _middle(A)) * math.sqrt(-self.scale)
            # Rounding the rows then moves a kernel value by less than 1e-5.
            if squared_norms(rows).max() < 64.0**2:
                self.A = rows.astype(np.float32)
                self.B = self.A
                self.dtype = np.float32
                self.scale = -1.0

    def __call__(self, rows: Index, columns: Index) -> Array:
        left = self.A[rows]
        right = self.B[columns]
        out = np.empty((len(left), len(right)), self.dtype)
        return self.code.fill(left, right, self.scale, out)

    def only(self, index: Array) -> Tiles:
        part = copy.copy(self)
        part.A = self.A[index]
        part.B = part.A
        part.shape = (len(index), len(index))
        return part


class SparseRbfTiles(Tiles):
    """Sparse rows cannot be centred, so close pairs far from the origin are redone exactly."""

    def __init__(self, A: Matrix, B: Matrix, gamma: float) -> None:
        super().__init__(A, B)
        self.scale = gamma / math.log(2)
        self.a_squared = squared_norms(A)
        self.b_squared = squared_norms(B)
        largest = float(max(self.a_squared.max(), self.b_squared.max()))
        if not math.isfinite(4 * largest * self.scale):
            raise ValueError("Squared distances overflow float64. Scale the features.")

    def __call__(self, rows: Index, columns: Index) -> Array:
        left = self.A[rows]
        right = self.B[columns]
        sums = self.scale * (self.a_squared[rows, None] + self.b_squared[columns])
        exponents = 2 * self.scale * dense(left @ right.T) - sums
        is_far = sums > SPARSE_NEAR
        if is_far.any():
            i, j = np.nonzero(is_far & (exponents + 1e-12 * sums > -(_REACH**2)))
            for part in batches(len(i), 8192):
                squared = squared_norms(left[i[part]] - right[j[part]])
                exponents[i[part], j[part]] = -self.scale * squared
        return exp2(exponents)
