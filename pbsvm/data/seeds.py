"""The seed of every draw that a bound rests on, which depends on the user's seed and on the data.

One fixed seed would pick the same positions in every table of a given size. In files that are
sorted, as by label or by site, those positions are no random draw, and the bound can be false far
more often than δ. A hash of the data makes the draw as good as random, in any order of the rows.
"""

import hashlib

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.overlap import comparable, hash_rows
from pbsvm.data.sample import Sample

# A float32 has this many more bits in its fraction than a half-precision number has.
_DROPPED_BITS = 13
# Half precision rounds anything smaller to 0.
_LEAST_HALF = 2.0**-25
_ENOUGH_ENTRIES = 2**14
_ENOUGH_ROWS = 16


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
    rows = hash_rows(X, lambda values, _: _coarsely(values, least))
    # The position of a class's first row stands for its name.
    _, first_rows, labels = np.unique(sample.labels, return_index=True, return_inverse=True)
    digest = hashlib.sha256()
    for column in (rows, first_rows[labels], sample.draws):
        digest.update(column.astype("<u8").tobytes())
    return digest.digest()


def _coarsely(values: Array, least: float) -> Array:
    """With the digits of half precision, but the range of float32."""
    bits = values.astype(np.float32).view(np.uint32)
    rounded = (bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS << _DROPPED_BITS
    return np.where(np.abs(values) < least, 0.0, rounded.view(np.float32).astype(float))
