"""The training rows' kernel matrix, as the solvers see it."""

from functools import cached_property

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.products import fill_symmetric, product, symmetric_product


class Gram:
    """K + offset on the rows X, computed on demand within `cache_bytes` of storage."""

    def __init__(self, kernel: Kernel, X: Matrix, cache_bytes: float, rough: bool = False) -> None:
        self.kernel, self.X, self.cache_bytes, self.rough = kernel, X, cache_bytes, rough
        self.size: int = X.shape[0]
        self.diagonal = kernel.diagonal(X) + kernel.offset
        self.tiles = kernel.tiles(X, rough=rough)
        self._buffer = np.empty(0, self.tiles.dtype)

    @property
    def is_exact(self):
        return self.tiles.dtype == np.float64

    @cached_property
    def exact(self) -> "Gram":
        return self if self.is_exact else Gram(self.kernel, self.X, self.cache_bytes)

    @property
    def largest_block(self) -> int:
        return int(np.sqrt(self.cache_bytes / self._buffer.itemsize))

    def dot(self, V, rows=None):
        used = np.flatnonzero(V.reshape(self.size, -1).any(axis=1))
        if rows is None and 2 * len(used) > self.size:
            result = symmetric_product(self.tiles, V)
        else:
            result = product(self.tiles, V[used], rows, used)
        return result + self.kernel.offset * V.sum(axis=0)

    def block(self, index):
        size = len(index)
        if self._buffer.size < size * size:
            self._buffer = np.empty(2*size * size, self.tiles.dtype)
        return fill_symmetric(self.tiles, index, self._buffer[: size * size].reshape(size, size), self.kernel.offset)
