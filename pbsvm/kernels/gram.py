"""The training rows' kernel matrix, as the solvers see it."""

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.matrices import batches, times, transposed_times
from pbsvm.kernels.products import fill_symmetric, product, symmetric_product
from pbsvm.kernels.tiles import SMALL

# Below this cost an entry is computed again faster than it is fetched from memory.
_WORTH_STORING = 150.0


class Gram:
    """K + offset on the rows X, computed on demand within about `cache_bytes` of storage.

    With `allow_float32` the values are good for steering a solver, and for nothing else.
    """

    def __init__(
        self, kernel: Kernel, X: Matrix, cache_bytes: float, allow_float32: bool = False
    ) -> None:
        self.kernel, self.X, self.cache_bytes = kernel, X, cache_bytes
        self.size: int = X.shape[0]
        self.diagonal = kernel.diagonal(X) + kernel.offset
        self.tiles = kernel.tiles(X, allow_float32=allow_float32 and self.size > SMALL)
        self._buffer = np.empty(0, self.tiles.dtype)
        self._buffered: Array | None = None
        self._exact: Gram | None = None
        self._whole: Array | None = X if kernel.is_precomputed else None

    @property
    def is_exact(self) -> bool:
        return self.tiles.dtype == np.float64

    def exact(self) -> "Gram":
        if not self.is_exact and self._exact is None:
            self._exact = Gram(self.kernel, self.X, self.cache_bytes)
        return self._exact or self

    @property
    def largest_block(self) -> int:
        return int(np.sqrt(self.cache_bytes / self._buffer.itemsize))

    @property
    def _stored(self) -> Array | None:
        """The whole of K, without the offset, where it fits and pays."""
        pays = self.tiles.cost >= _WORTH_STORING or self.size <= SMALL
        if self._whole is None and pays and self.size <= self.largest_block:
            whole = np.empty((self.size, self.size), self.tiles.dtype)
            self._whole = fill_symmetric(self.tiles, np.arange(self.size), whole)
        return self._whole

    def dot(self, V: Array, rows: Array | None = None) -> Array:
        """(K + offset)[rows] @ V, at a cost that follows the non-zero rows of V."""
        used = np.flatnonzero(V if V.ndim == 1 else V.any(axis=1))
        is_cheap_to_compute = rows is not None and len(rows) * self.tiles.cost < 10 * self.size
        if self.kernel.is_linear:
            X = self.X if rows is None else self.X[rows]
            result = times(X, transposed_times(self.X, V))
        elif (self.kernel.is_precomputed or not is_cheap_to_compute) and self._stored is not None:
            result = np.zeros(V.shape)
            # Gathering rows costs three times as much as reading them where they are.
            is_most = 3 * len(used) > self.size
            for part in batches(self.size if is_most else len(used), 256):
                index = part if is_most else used[part]
                result += self._stored[index].T @ V[index].astype(self.tiles.dtype)
            result = result if rows is None else result[rows]
        elif rows is None and 2 * len(used) > self.size:
            result = symmetric_product(self.tiles, V)
        else:
            result = product(self.tiles, V[used], rows, used)
        return result + self.kernel.offset * V.sum(axis=0)

    def block(self, index: Array) -> Array:
        """(K + offset)[index, index], in storage that is only to be read, until the next call."""
        size = len(index)
        if self._buffer.size < size * size:
            # Untouched pages cost nothing, and touching new ones for each block costs much.
            room = max(size, min(2 * size, self.size, self.largest_block))
            self._buffer = np.empty(room * room, self.tiles.dtype)
        out = self._buffer[: size * size].reshape(size, size)
        if self._buffered is not None and np.array_equal(index, self._buffered):
            return out
        self._buffered = None
        if self._stored is None:
            fill_symmetric(self.tiles, index, out, self.kernel.offset)
        elif np.array_equal(index, np.arange(self.size)):
            np.add(self._stored, self.kernel.offset, out=out)
        else:
            for part in batches(size, 64):
                self._stored[index[part]].take(index, axis=1, out=out[part], mode="clip")
            out += self.kernel.offset
        self._buffered = index.copy()
        return out
