"""Compiled loops: powers of two, and one new row against training rows where they lie.

`exp2_*` find 2**x in place for x <= 0, at three to four times numpy's speed. x splits into a whole
number, which goes into the exponent bits, and a rest in [-1/2, 1/2], whose Taylor series is cut
where it falls below the type's rounding error.

`against_*` write squared distances to `out`, or else inner products.
"""

import math

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled

_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(13)]
_SERIES_64 = tuple(reversed(_SERIES))
_SERIES_32 = tuple(np.float32(term) for term in reversed(_SERIES[:7]))
SERIES: dict[int, tuple[float | np.float32, ...]] = {32: _SERIES_32, 64: _SERIES_64}
# Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
_ROUNDER_64 = 1.5 * 2**52 + 1023
_ROUNDER_32 = np.float32(1.5 * 2**23 + 127)


@compiled("contract", "nnan")
def exp2_float64(values: Array) -> None:
    for i in range(values.size):
        x = values[i] if values[i] > -1023.0 else -1023.0  # Then the power below has the bits of 0.
        shifted = x + _ROUNDER_64
        rest = x - (shifted - _ROUNDER_64)
        series = 0.0
        for term in _SERIES_64:
            series = series * rest + term
        values[i] = series * np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)


@compiled("contract", "nnan")
def exp2_float32(values: Array) -> None:
    lowest = np.float32(-60)  # Lower powers have subnormal squares, which are slow.
    for i in range(values.size):
        x = values[i] if values[i] > lowest else lowest
        shifted = x + _ROUNDER_32
        rest = x - (shifted - _ROUNDER_32)
        series = np.float32(0)
        for term in _SERIES_32:
            series = series * rest + term
        values[i] = series * np.int32(np.float32(shifted).view(np.int32) << 23).view(np.float32)


@compiled("contract", "reassoc")
def against_dense(X: Array, rows: Array, x: Array, is_distance: bool, out: Array) -> None:
    last = len(rows) - 1
    # Four rows at a time keep the processor busy while each sum waits for its last term.
    for p in range(0, len(rows), 4):
        q = min(p + 1, last)
        r = min(p + 2, last)
        s = min(p + 3, last)
        a = X[rows[p]]
        b = X[rows[q]]
        c = X[rows[r]]
        d = X[rows[s]]
        sum_a = 0.0
        sum_b = 0.0
        sum_c = 0.0
        sum_d = 0.0
        if is_distance:
            for k in range(len(x)):
                sum_a += (a[k] - x[k]) * (a[k] - x[k])
                sum_b += (b[k] - x[k]) * (b[k] - x[k])
                sum_c += (c[k] - x[k]) * (c[k] - x[k])
                sum_d += (d[k] - x[k]) * (d[k] - x[k])
        else:
            for k in range(len(x)):
                sum_a += a[k] * x[k]
                sum_b += b[k] * x[k]
                sum_c += c[k] * x[k]
                sum_d += d[k] * x[k]
        out[p] = sum_a
        out[q] = sum_b
        out[r] = sum_c
        out[s] = sum_d


@compiled("contract")
def against_sparse(
    X: tuple[Array, Array, Array],
    rows: Array,
    x: tuple[Array, Array],
    table: tuple[Array, Array],
    is_distance: bool,
    out: Array,
) -> float:
    """Return the largest |row|² + |x|², which says how many digits the distances have lost.

    x goes into a chained hash table, as a dense copy of it might be millions of columns long.
    The table's heads begin as -1, and number a power of two.
    """
    data, indices, indptr = X
    values, columns = x
    heads, links = table
    mask = len(heads) - 1
    x_squared = 0.0
    largest = 0.0
    for j in range(len(values)):
        links[j] = heads[columns[j] & mask]
        heads[columns[j] & mask] = j
        x_squared += values[j] * values[j]
    for position in range(len(rows)):
        inner = 0.0
        squared = 0.0
        for i in range(indptr[rows[position]], indptr[rows[position] + 1]):
            squared += data[i] * data[i]
            j = heads[indices[i] & mask]
            while j >= 0:
                if columns[j] == indices[i]:
                    inner += data[i] * values[j]
                j = links[j]
        squared += x_squared
        largest = squared if squared > largest else largest
        out[position] = squared - 2 * inner if is_distance else inner
    return largest
