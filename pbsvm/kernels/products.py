"""Products with a kernel matrix that is only ever held a tile at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pbsvm._typing import Array, Index
from pbsvm.kernels.matrices import stripes
from pbsvm.kernels.tiles import Tiles
from pbsvm.runtime.threads import ordered_map, serial_map

_TILE = 384
# Entries for one task, and the fewest that repay waking the other threads.
_TASK_ENTRIES = 2**21
_THREADED_ENTRIES = 2**19


def _run(
    tiles: Tiles, entries: int, work: Callable[[Any], Any], tasks: Sequence[Any]
) -> Iterator[Any]:
    is_threaded = tiles.thread_safe and entries >= _THREADED_ENTRIES
    return ordered_map(work, tasks) if is_threaded else serial_map(work, tasks)


def _even_stripes(length: int) -> list[slice]:
    count = -(-length // _TILE)
    return stripes(length, -(-length // count)) if length else []


def _pick(index: Array | None, part: slice) -> Index:
    return part if index is None else index[part]


def product(
    tiles: Tiles, V: Array, rows: Array | None = None, columns: Array | None = None
) -> Array:
    """K[rows, columns] @ V, summed in float64."""
    n_rows = tiles.shape[0] if rows is None else len(rows)
    V = V.astype(tiles.dtype, copy=False)
    result = np.zeros((n_rows, *V.shape[1:]))
    column_parts = _even_stripes(len(V))
    # Few columns make for tall tiles, so that Python's share of the time stays small.
    height = _TILE * min(max(_TILE // max(len(V), 1), 1), 8)

    def work(part: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for across in column_parts:
                result[part] += tiles(_pick(rows, part), _pick(columns, across)) @ V[across]

    for _ in _run(tiles, n_rows * len(V), work, stripes(n_rows, height)):
        pass
    return result


def symmetric_product(tiles: Tiles, V: Array) -> Array:
    """K @ V for a symmetric K, from its upper triangle."""
    size = len(V)
    V = V.astype(tiles.dtype, copy=False)
    span = _TASK_ENTRIES // _TILE // _TILE * _TILE
    tasks = [
        (down, across)
        for down in stripes(size, _TILE)
        for across in stripes(size, span, down.start)
    ]

    def work(task: tuple[slice, slice]) -> tuple[Array, Array]:
        down, across = task
        direct = np.zeros(V[down].shape)
        mirrored = np.zeros(V[across].shape)
        for part in stripes(across.stop, _TILE, across.start):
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


def fill_symmetric(tiles: Tiles, index: Array, out: Array, offset: float = 0.0) -> Array:
    """Write K[index, index] + offset to `out`."""
    parts = _even_stripes(len(index))

    def work(task: tuple[slice, slice]) -> None:
        down, across = task
        tile = tiles(index[down], index[across])
        tile += offset
        out[down, across] = tile
        if across != down:
            out[across, down] = tile.T

    tasks = [(down, across) for i, down in enumerate(parts) for across in parts[i:]]
    for _ in _run(tiles, len(index) ** 2 // 2, work, tasks):
        pass
    return out
