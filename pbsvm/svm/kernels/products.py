"""Products with a kernel matrix that is only ever held a tile at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pbsvm._typing import Array, Index
from pbsvm.data.matrices import batches, times, used_rows
from pbsvm.runtime.threads import Result, Task, ordered_map, serial_map
from pbsvm.svm.kernels.tiles import FusedRbfTiles, Tiles

_TILE = 384
# A task takes this many entries, and other threads are worth waking from the second number on.
_TASK_ENTRIES = 2**21
_THREADED_ENTRIES = 2**19
# More vectors than this are multiplied faster by BLAS, from stored tiles.
_MOST_FUSED_SUMS = 6
# This many rows of a stored matrix are added in its own type before their sum moves to float64.
_SUMMED_ROWS = 256


def _run(
    tiles: Tiles, entries: int, work: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    is_threaded = tiles.thread_safe and entries >= _THREADED_ENTRIES
    return ordered_map(work, tasks) if is_threaded else serial_map(work, tasks)


def run_all(
    tiles: Tiles, entries: int, work: Callable[[Task], None], tasks: Sequence[Task]
) -> None:
    for _ in _run(tiles, entries, work, tasks):
        pass


def _even_batches(length: int, most: int = _TILE) -> list[slice]:
    count = -(-length // most)
    return batches(length, -(-length // count)) if length else []


def _pick(index: Array | None, part: slice) -> Index:
    return part if index is None else index[part]


def _fused_batches(n_rows: int, n_columns: int) -> list[slice]:
    """Tasks of about a millisecond or two, in whole vectors of rows."""
    entries = min(max(n_rows * n_columns // 8, _THREADED_ENTRIES // 2), _TASK_ENTRIES)
    return batches(n_rows, 64 * min(max(entries // max(64 * n_columns, 1), 1), 64))


def product(
    tiles: Tiles, V: Array, rows: Array | None = None, columns: Array | None = None
) -> Array:
    """K[rows, columns] @ V, summed in float64."""
    n_rows = tiles.shape[0] if rows is None else len(rows)
    V = V.astype(tiles.dtype, copy=False)
    result = np.zeros((n_rows, *V.shape[1:]))
    if isinstance(tiles, FusedRbfTiles) and 0 < V.size <= _MOST_FUSED_SUMS * len(V):
        B = tiles.B if columns is None else tiles.B[columns]
        flat = V.reshape(len(V), -1)

        def fused(part: slice) -> None:
            sums, _ = tiles.code.sums(tiles.A[_pick(rows, part)], B, tiles.scale, flat)
            result[part] = sums.reshape(result[part].shape)

        run_all(tiles, n_rows * len(V), fused, _fused_batches(n_rows, len(V)))
        return result
    column_parts = _even_batches(len(V))
    # Few columns make for tall tiles, so that Python's share of the time stays small.
    height = _TILE * min(max(_TILE // max(len(V), 1), 1), 8)

    def work(part: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for across in column_parts:
                result[part] += tiles(_pick(rows, part), _pick(columns, across)) @ V[across]

    run_all(tiles, n_rows * len(V), work, batches(n_rows, height))
    return result


def stored_product(K: Array, V: Array) -> Array:
    """K @ V for a symmetric array K, summed in float64."""
    if len(K) <= _SUMMED_ROWS and K.dtype == np.float64:
        return K @ V
    used = used_rows(V)
    # Gathering rows costs three times as much as reading them where they are.
    is_most = 3 * len(used) > len(K)
    parts = batches(len(K) if is_most else len(used), _SUMMED_ROWS)

    def work(part: slice) -> Array:
        index = part if is_most else used[part]
        with np.errstate(over="ignore", invalid="ignore"):
            return (V[index].T.astype(K.dtype) @ K[index]).T

    run = ordered_map if len(used) * len(K) >= 4 * _THREADED_ENTRIES else serial_map
    return sum(run(work, parts), np.zeros(V.shape))


def symmetric_product(tiles: Tiles, V: Array) -> Array:
    """K @ V for a symmetric K, from its upper triangle."""
    size = len(V)
    V = V.astype(tiles.dtype, copy=False)
    span = _TASK_ENTRIES // _TILE // _TILE * _TILE
    tasks = [
        (down, across)
        for down in batches(size, _TILE)
        for across in batches(size, span, down.start)
    ]

    def work(task: tuple[slice, slice]) -> tuple[Array, Array]:
        down, across = task
        if isinstance(tiles, FusedRbfTiles) and V.size <= _MOST_FUSED_SUMS * size:
            flat = V.reshape(size, -1)
            A = tiles.A[down]
            B = tiles.B[across]
            direct, mirrored = tiles.code.sums(A, B, tiles.scale, flat[across], flat[down])
            mirrored[: max(down.stop - across.start, 0)] = 0.0  # The diagonal tile counts once.
            return direct.reshape(V[down].shape), mirrored.reshape(V[across].shape)
        direct = np.zeros(V[down].shape)
        mirrored = np.zeros(V[across].shape)
        for part in batches(across.stop, _TILE, across.start):
            tile = tiles(down, part)
            direct += tile @ V[part]
            if part != down:
                mirrored[part.start - across.start : part.stop - across.start] = tile.T @ V[down]
        return direct, mirrored

    result = np.zeros(V.shape)
    outputs = _run(tiles, size * size // 2, work, tasks)
    for (down, across), (direct, mirrored) in zip(tasks, outputs, strict=True):
        result[down] += direct
        result[across] += mirrored
    return result


def fill_symmetric(tiles: Tiles, index: Array, out: Array) -> Array:
    """Write K[index, index] to `out`."""
    if isinstance(tiles, FusedRbfTiles):  # These compute a tile faster than it is transposed.
        rows = tiles.A[index]

        def fused(part: slice) -> None:
            tiles.code.fill(rows[part], rows, tiles.scale, out[part])

        run_all(tiles, len(index) ** 2, fused, _fused_batches(len(index), len(index)))
        return out
    parts = _even_batches(len(index))

    def work(task: tuple[slice, slice]) -> None:
        down, across = task
        tile = tiles(index[down], index[across])
        out[down, across] = tile
        if across != down:
            out[across, down] = tile.T

    tasks = [(down, across) for i, down in enumerate(parts) for across in parts[i:]]
    run_all(tiles, len(index) ** 2 // 2, work, tasks)
    return out


class Strip:
    """K[rows, columns], kept in `storage` so that its transpose costs no second computation."""

    def __init__(self, tiles: Tiles, rows: Array, columns: Array, storage: Array) -> None:
        self.tiles = tiles
        self.rows = rows
        self.columns = columns
        self.transpose = storage[: len(rows) * len(columns)].reshape(len(columns), len(rows))

    def fill_and_multiply(self, V: Array) -> Array:
        """Compute the values, and return their product with V."""
        V = V.astype(self.tiles.dtype)
        size = self.transpose.size

        def work(part: slice) -> Array:
            sums = np.empty((V.shape[1], len(self.rows)))
            for down in _even_batches(len(self.rows), 3 * _TILE):
                tile = self.tiles(self.columns[part], self.rows[down])
                self.transpose[part, down] = tile
                sums[:, down] = V[part].T @ tile
            return sums.T

        parts = _run(self.tiles, size, work, _even_batches(len(self.columns), 2 * _TILE))
        return sum(parts, np.zeros((len(self.rows), V.shape[1])))

    def transposed_times(self, V: Array) -> Array:
        return times(self.transpose, V.astype(self.tiles.dtype))
