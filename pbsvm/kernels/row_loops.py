"""Compiled loops that set one new row against listed training rows, where they lie.

Each writes squared distances to `out`, or else inner products.
"""

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled


@compiled("contract", "reassoc")
def against_dense(X: Array, rows: Array, x: Array, is_distance: bool, out: Array) -> None:
    last = len(rows) - 1
    # Four rows at a time keep the processor busy while each sum waits for its last term.
    for p in range(0, len(rows), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        a, b, c, d = X[rows[p]], X[rows[q]], X[rows[r]], X[rows[s]]
        sum_a = sum_b = sum_c = sum_d = 0.0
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
        out[p], out[q], out[r], out[s] = sum_a, sum_b, sum_c, sum_d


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
    (data, indices, indptr), (values, columns), (heads, links) = X, x, table
    mask, x_squared, largest = len(heads) - 1, 0.0, 0.0
    for j in range(len(values)):
        links[j] = heads[columns[j] & mask]
        heads[columns[j] & mask] = j
        x_squared += values[j] * values[j]
    for position in range(len(rows)):
        inner = squared = 0.0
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
