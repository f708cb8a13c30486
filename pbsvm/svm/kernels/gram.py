"""The training rows' kernel matrix, as the solvers see it."""

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, times, transposed_times, used_rows
from pbsvm.svm.kernels.kernel import Kernel
from pbsvm.svm.kernels.products import (
    Strip,
    fill_symmetric,
    product,
    stored_product,
    symmetric_product,
)
from pbsvm.svm.kernels.tiles import SMALL, Tiles

# Below this cost an entry is computed again faster than it is fetched from memory.
_WORTH_STORING = 150.0
# A matrix of so few rows is filled faster than a solver could choose which parts to compute.
_ALWAYS_STORED = 2500


class Gram:
    """K + offset on the rows X, computed on demand within about `cache_bytes` of storage.

    With `allow_float32` the values are good for steering a solver, and for nothing else.
    """

    def __init__(
        self, kernel: Kernel, X: Matrix, cache_bytes: float, allow_float32: bool = False
    ) -> None:
        self.kernel = kernel
        self.X = X
        self.cache_bytes = cache_bytes
        diagonal = kernel.diagonal(X) + kernel.offset
        self._start(kernel.tiles(X, allow_float32=allow_float32 and X.shape[0] > SMALL), diagonal)
        if kernel.is_precomputed:
            self._whole: Array | None = X

    def _start(self, tiles: Tiles, diagonal: Array) -> None:
        self.tiles = tiles
        self.diagonal = diagonal
        self.size = len(diagonal)
        self._buffer = np.empty(0, tiles.dtype)
        self._buffered: Array | None = None
        self._exact: Gram | None = None
        self._whole = None

    def _in_float64(self) -> "Gram":
        return Gram(self.kernel, self.X, self.cache_bytes)

    @property
    def is_exact(self) -> bool:
        return self.tiles.dtype == np.float64

    def exact(self) -> "Gram":
        if self.is_exact:
            return self
        if self._exact is None:
            self._exact = self._in_float64()
        return self._exact

    @property
    def largest_block(self) -> int:
        return int(np.sqrt(self.cache_bytes / self._buffer.itemsize))

    @property
    def is_costly(self) -> bool:
        return self.tiles.cost >= _WORTH_STORING

    @property
    def is_stored(self) -> bool:
        """Whether the whole of K is kept, which it is where it fits and pays."""
        pays = self.is_costly or self.size <= _ALWAYS_STORED
        return self._whole is not None or (pays and self.size <= self.largest_block)

    @property
    def _stored(self) -> Array | None:
        """The whole of K, without the offset."""
        if self._whole is None and self.is_stored:
            whole = np.empty((self.size, self.size), self.tiles.dtype)
            self._whole = fill_symmetric(self.tiles, np.arange(self.size), whole)
        return self._whole

    def _stored_for(self, rows: Array | None) -> Array | None:
        """Some of the rows never cause K to be stored, and a few are faster to compute again."""
        if rows is None or self.kernel.is_precomputed:
            return self._stored
        return None if len(rows) * self.tiles.cost < 10 * self.size else self._whole

    def dot(self, V: Array, rows: Array | None = None) -> Array:
        """(K + offset)[rows] @ V, at a cost that follows the non-zero rows of V."""
        if self.kernel.is_linear:
            X = self.X if rows is None else self.X[rows]
            result = times(X, transposed_times(self.X, V))
        elif (stored := self._stored_for(rows)) is not None:
            result = stored_product(stored, V)
            result = result if rows is None else result[rows]
        elif 2 * len(used := used_rows(V)) > self.size and rows is None:
            result = symmetric_product(self.tiles, V)
        else:
            result = product(self.tiles, V[used], rows, used)
        return result + self.kernel.offset * V.sum(axis=0)

    def block(self, index: Array) -> Array:
        """K[index, index] without the offset. It is only to be read, and until the next call."""
        size = len(index)
        if self._stored is not None and size == self.size and (index[1:] > index[:-1]).all():
            return self._stored
        if self._buffer.size < size * size:
            # Untouched pages cost nothing, and touching new ones for each block costs much.
            self._reserve(max(size, min(2 * size, self.size, self.largest_block)) ** 2)
        out = self._buffer[: size * size].reshape(size, size)
        if self._buffered is not None and np.array_equal(index, self._buffered):
            return out
        self._buffered = None
        if self._stored is None:
            fill_symmetric(self.tiles, index, out)
        else:
            for part in batches(size, 64):
                self._stored[index[part]].take(index, axis=1, out=out[part], mode="clip")
        self._buffered = index.copy()
        return out

    def strip(self, index: Array, others: Array) -> Strip:
        """Room for K[index, others] beside `block(index)`. The two must fit in the cache."""
        if self._buffer.size < self.largest_block**2:
            self._reserve(self.largest_block**2)
        self._buffered = None
        return Strip(self.tiles, index, others, self._buffer[len(index) ** 2 :])

    def _reserve(self, n_entries: int) -> None:
        self._buffered = None
        self._buffer = np.empty(0, self.tiles.dtype)  # This frees the old one first.
        self._buffer = np.empty(n_entries, self.tiles.dtype)

    def only(self, rows: Array) -> "Gram":
        """The matrix between some of the rows."""
        if self.kernel.is_precomputed:
            return Gram(self.kernel, self.X[np.ix_(rows, rows)], self.cache_bytes)
        if self.kernel.is_linear:
            return Gram(self.kernel, self.X[rows], self.cache_bytes)
        return _Part(self if len(rows) > SMALL else self.exact(), rows)


class _Part(Gram):
    """It reads the rows as the whole matrix has prepared them, and so has no `X`."""

    def __init__(self, parent: Gram, rows: Array) -> None:
        self.kernel = parent.kernel
        self.cache_bytes = parent.cache_bytes
        self.parent = parent
        self.rows = rows
        self._start(parent.tiles.only(rows), parent.diagonal[rows])

    def _in_float64(self) -> Gram:
        return _Part(self.parent.exact(), self.rows)
