"""Compiled loops: powers of two, and one new row against training rows where they lie.

`exp2_*` find 2**x in place for x <= 0, faster than NumPy, which shortens a fit by a
fifth or more. x splits into a whole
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
def against_dense(X: Array, rows: Array, x: Array, is_distance: bool, out: Array) -> float:
    """For inner products, return at least the largest |row|² + |x|²."""
    last = len(rows) - 1
    largest = 0.0
    # Four rows at a time keep the processor busy while each sum waits for its last term.
    for p in range(0, len(rows), 4):
        q = p + 1 if p < last else last
        r = q + 1 if q < last else last
        s = r + 1 if r < last else last
        # Unsigned indices spare numba a test for negative ones.
        a = np.uintp(rows[p])
        b = np.uintp(rows[q])
        c = np.uintp(rows[r])
        d = np.uintp(rows[s])
        sum_a = 0.0
        sum_b = 0.0
        sum_c = 0.0
        sum_d = 0.0
        squares = 0.0
        if is_distance:
            for k in range(len(x)):
                sum_a += (X[a, k] - x[k]) ** 2
                sum_b += (X[b, k] - x[k]) ** 2
                sum_c += (X[c, k] - x[k]) ** 2
                sum_d += (X[d, k] - x[k]) ** 2
        else:
            for k in range(len(x)):
                sum_a += X[a, k] * x[k]
                sum_b += X[b, k] * x[k]
                sum_c += X[c, k] * x[k]
                sum_d += X[d, k] * x[k]
                squares += X[a, k] ** 2 + X[b, k] ** 2 + X[c, k] ** 2 + X[d, k] ** 2 + x[k] ** 2
        out[p] = sum_a
        out[q] = sum_b
        out[r] = sum_c
        out[s] = sum_d
        largest = squares if squares > largest else largest
    return largest


@compiled("contract", "reassoc")
def weigh(K: Array, coef: Array, starts: Array, out: Array) -> None:
    """For each row of K and each class of support vectors, write the sums of coef × K.

    K is (n_rows, n_vectors), and `coef` is (n_columns, n_vectors). `out` is (n_rows + 1, n_classes,
    n_columns), and its last table takes the sums of |coef|.
    """
    for i in range(len(K)):
        for j in range(len(coef)):
            for c in range(len(starts) - 1):
                total = 0.0
                size = 0.0
                for k in range(np.uintp(starts[c]), np.uintp(starts[c + 1])):
                    total += K[i, k] * coef[j, k]
                    size += abs(coef[j, k])
                out[i, c, j] = total
                out[-1, c, j] = size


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


@compiled("contract")
def sum_pairs(K: Array, coef: Array, starts: Array, out: Array, first_row: int) -> None:
    """Add each pair of classes' sums to `out`, which has a table of pairs by rows for each model.

    K has a row for each support vector, and `starts` marks off their classes.
    """
    n_classes = len(starts) - 1
    for model in range(len(out)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                sums = out[model, pair, first_row : first_row + K.shape[1]]
                for label, column in ((first, second - 1), (second, first)):
                    for k in range(np.uintp(starts[label]), np.uintp(starts[label + 1])):
                        weight = coef[k, np.uintp(model * (n_classes - 1) + column)]
                        if weight != 0:
                            for i in range(len(sums)):
                                sums[i] += weight * K[k, i]
                pair += 1


@compiled()
def _lead(model: tuple[Array, ...], k_x: Array, prior: Array, a: int, b: int) -> tuple[float, ...]:
    """How far class a leads class b on one row, and the sizes of their pair's two parts."""
    coef, intercept, starts = model
    first = min(a, b)
    second = max(a, b)
    bias = intercept[first * (2 * len(prior) - first - 3) // 2 + second - 1]
    score = 0.0
    size = 0.0
    for label, column in ((first, second - 1), (second, first)):
        for k in range(starts[label], starts[label + 1]):
            score += coef[k, column] * k_x[k]
            size += abs(coef[k, column])
    score = score + bias + (prior[first] - prior[second]) / 2
    return (score if a == first else -score), size, abs(bias) + abs(prior[a]) + abs(prior[b])


@compiled()
def find_unbeaten(
    model: tuple[Array, ...], K: Array, priors: Array, largest: Array, share: float, out: Array
) -> None:
    """For each row, write any class that wins all its pairs by more than rounding could explain.

    Only the winner of a knockout can, so this scores two pairs a class where a vote scores all.
    """
    for i in range(len(K)):
        best = 0
        for rival in range(1, priors.shape[1]):
            if _lead(model, K[i], priors[i], best, rival)[0] <= 0:
                best = rival
        out[i] = best
        for rival in range(priors.shape[1]):
            if rival != best:
                lead, size, bias = _lead(model, K[i], priors[i], best, rival)
                if not lead > share * (largest[i] * size + bias):
                    out[i] = -1
                    break
