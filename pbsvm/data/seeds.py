"""The seed of every draw that a bound rests on, which depends on the user's seed and on the data.

One fixed seed would pick the same positions in every table of a given size. In files that are
sorted, as by label or by site, those positions are no random draw, and the bound can be false far
more often than δ. A hash of the data makes the draw as good as random, in any order of the rows.
"""

import hashlib
from collections.abc import Callable

import numpy as np

from pbsvm._typing import Array, Index, Matrix
from pbsvm.data.matrices import dense
from pbsvm.data.overlap import comparable, hash_rows
from pbsvm.data.sample import Sample

# A float32 has this many more bits in its fraction than a half-precision number has.
_DROPPED_BITS = 13
# Half precision rounds anything smaller to 0.
_LEAST_HALF = 2.0**-25
# A rounding erases a column if it merges over this share of the neighbouring values, among so many
# rows. Values that differ by no more than this share of their size are equal but for noise.
_MOST_MERGED = 0.75
_N_COMPARED = 64
_NOISE = 1e-12
_ENOUGH_ENTRIES = 2**14
_ENOUGH_ROWS = 16
_Rounding = Callable[[Array], Array]


def mixed_seed(seed: int, sample: Sample) -> int:
    digest = hashlib.sha256(_hash_of(sample) + str(seed).encode()).digest()
    return int.from_bytes(digest[:4], "little")


def thinned(sample: Sample) -> Sample:
    """Evenly spaced rows, which vary enough from sample to sample to seed a draw, in less time."""
    step = min(sample.X.size // _ENOUGH_ENTRIES, len(sample) // _ENOUGH_ROWS) + 1
    return sample.only(np.arange(len(sample)) % step == 0, is_precomputed=False)


def _hash_of(sample: Sample) -> bytes:
    """The container, the names of the classes and the numbers' last digits have no say in it."""
    X = comparable(sample.X)
    # Where all the values are tiny, they are not mere rounding.
    least = _LEAST_HALF * min(float(max(X.max(), -X.min())), 1.0)
    finer = _finer_roundings(X, least)

    def rounded(values: Array, columns: Index) -> Array:
        result = _coarsely(values, least)
        for rounding, is_needed in finer:
            result = np.where(is_needed[columns], rounding(values), result)
        return result

    rows = hash_rows(X, rounded)
    # The position of a class's first row stands for its name.
    _, first_rows, labels = np.unique(sample.labels, return_index=True, return_inverse=True)
    digest = hashlib.sha256()
    for column in (rows, first_rows[labels], sample.draws):
        digest.update(column.astype("<u8").tobytes())
    return digest.digest()


def _finer_roundings(X: Matrix, least: float) -> list[tuple[_Rounding, Array]]:
    """Ever finer ways to round, each with the mask of the columns that the one before erases.

    Such a column varies little round a large value, as a latitude or a timestamp does.
    """
    compared = X[:: X.shape[0] // _N_COMPARED + 1]
    columns = np.flatnonzero(2 * np.ravel((compared != 0).sum(axis=0)) > compared.shape[0])
    values = np.sort(dense(compared[:, columns]), axis=0)
    is_step = np.diff(values, axis=0) > _NOISE * np.maximum(abs(values[1:]), least / _LEAST_HALF)
    found: list[tuple[_Rounding, Array]] = []
    with np.errstate(all="ignore"):
        before = _coarsely(values, least)
        for rounding in (_to_float32, _to_twelve_digits):
            n_merged = np.sum(is_step & (before[1:] == before[:-1]), axis=0)
            is_erased = np.zeros(X.shape[1], bool)
            is_erased[columns] = n_merged > _MOST_MERGED * is_step.sum(axis=0)
            if not is_erased.any():
                break
            found.append((rounding, is_erased))
            before = rounding(values)
    return found


def _to_float32(values: Array) -> Array:
    return values.astype(np.float32).astype(float)


def _to_twelve_digits(values: Array) -> Array:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2**40), exponents - 40)


def _coarsely(values: Array, least: float) -> Array:
    """With the digits of half precision, but the range of float32."""
    bits = values.astype(np.float32).view(np.uint32)
    rounded = (bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS << _DROPPED_BITS
    return np.where(np.abs(values) < least, 0.0, rounded.view(np.float32).astype(float))
