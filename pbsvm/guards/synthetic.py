"""Rows that an oversampler has made up. It treats one class otherwise than the rest.

A column that is derived from others can also put rows on lines, but does so in every class.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, dense, rough_spreads, squared_norms
from pbsvm.data.scaling import column_ends
from pbsvm.guards.copies import are_continuous

_UNLIKELY = 1e-6
# A class that was oversampled has about as many rows as the largest: at least this share.
_EVEN = 0.8
# Labels are mixed if a class comes in this many runs.
_LEAST_RUNS = 5
# Rows that are added to a file make a run that is this many times as long as any before it.
_FAR_LONGER = 3
# The columns' ranges count as independent, which they are not, so the chance must be far smaller.
_UNLIKELY_RANGES = 1e-4

# This many rows of each class are looked at, each with this many of its nearest neighbours.
_N_PROBED = 24
_N_NEIGHBOURS = 32
_LEAST_BETWEEN = 5
# If they seem to be made up, this many are, and another class must have so many times fewer.
_N_COMPARED = 200
_FAR_FEWER = 10
_LEAST_COMPARED_SHARE = 0.3
# Three rows are on a line if it bends by less than this angle, which allows for float32.
_STRAIGHT = 1e-4
# Angles are measured on this many random axes, which keep any line straight.
_N_AXES = 8
# The distances to so many rows stay in the processor's cache.
_BATCH_ROWS = 8192


def find_appended(X: Matrix, labels: Array, counted: Array) -> int | None:
    """The position of a class that has grown at the end of the table, or None.

    imbalanced-learn's samplers keep the real rows, and add one run for each class in order.
    """
    sizes = np.bincount(labels)
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    lengths = np.diff(starts, append=len(labels))
    run_labels = labels[starts]
    for run in range(len(starts) - 1, 0, -1):
        label = run_labels[run]
        added = np.arange(starts[run], starts[run] + lengths[run])
        earlier = lengths[:run][run_labels[:run] == label]
        is_chance = len(added) * math.log(sizes[label] / len(labels)) > math.log(_UNLIKELY)
        if not is_chance and counted[added].any() and earlier.sum() >= _LEAST_RUNS:
            real = np.flatnonzero(labels[: starts[run]] == label)
            is_within, is_far_within = _stay_within(X[added], X[real])
            is_mixed = len(earlier) >= _LEAST_RUNS
            is_even = _EVEN * sizes.max() <= sizes[label]
            # Any one of these signs is common in honest files.
            has_two_signs = sum((is_mixed, is_even, is_within)) >= 2
            had_fewer = len(real) < np.delete(sizes, label).max()
            is_long = len(added) > _FAR_LONGER * earlier.max()
            if had_fewer and (is_far_within or (is_long and has_two_signs)):
                return int(label)
        if run_labels[run - 1] > label:
            break
    return None


def _stay_within(added: Matrix, real: Matrix) -> tuple[bool, bool]:
    """Whether no added row leaves the real rows' ranges, and whether new rows surely would."""
    stack: Callable[..., Matrix] = sparse.vstack if sparse.issparse(real) else np.vstack
    rows = stack([real, added])
    lowest, highest = column_ends(rows)
    if not np.array_equal((lowest, highest), column_ends(real), equal_nan=True):
        return False, False
    if sparse.issparse(rows):  # Most of their columns start at 0, which says nothing.
        n_at_ends = np.bincount(rows.indices[rows.data == highest[rows.indices]])
    else:
        n_at_ends = np.append(np.sum(rows == lowest, axis=0), np.sum(rows == highest, axis=0))
    # In a random order, this is the chance that a row at each end is among the real ones.
    log_chances = np.log1p(-((added.shape[0] / rows.shape[0]) ** n_at_ends[n_at_ends > 0]))
    return True, bool(log_chances.sum() < math.log(_UNLIKELY_RANGES))


def find_interpolated(
    X: Matrix, labels: Array, counted: Array, real: Callable[[], Matrix] | None = None
) -> int | None:
    """The position of a class in which many counted rows lie exactly between two others, or None.

    Rows that have no classes to compare are compared with those that `real` gives.
    """
    if X.shape[1] < 2:
        return None
    axes = None if sparse.issparse(X) else _axes(X.shape[1])

    def share_between(
        rows: Matrix, candidates: Array, n_probes: int, on_grids: bool = False
    ) -> float:
        probes = np.random.default_rng(0).permutation(candidates)[:n_probes]
        return _share_between(rows, probes, axes, on_grids)

    for label in np.flatnonzero(np.bincount(labels[counted]) > _LEAST_BETWEEN).tolist():
        members = np.flatnonzero(labels == label)
        candidates = np.flatnonzero(counted[members])
        n_probed = min(len(candidates), _N_PROBED)
        if share_between(X[members], candidates, n_probed) < _LEAST_BETWEEN / n_probed:
            continue
        share = share_between(X[members], candidates, _N_COMPARED)
        others = (X[np.flatnonzero(labels == other)] for other in set(labels.tolist()) - {label})
        for rows in others if real is None else [real().copy()]:
            n_rows, width = rows.shape
            # A smaller class may have too few rows to line up.
            if width != X.shape[1] or n_rows < _LEAST_COMPARED_SHARE * len(members):
                continue
            other_share = share_between(rows, np.arange(n_rows), _N_COMPARED, on_grids=True)
            if _FAR_FEWER * other_share < share:
                return label
    return None


def _axes(n_columns: int) -> Array:
    return np.random.default_rng(0).normal(size=(n_columns, _N_AXES))


@np.errstate(all="ignore")
def _share_between(X: Matrix, probes: Array, axes: Array | None, on_grids: bool) -> float:
    """X is a copy of the rows of one class, which this rescales.

    Rows on a grid, or that differ in one column alone, line up by nature. Only the first may count.
    """
    # Otherwise one column in large units would make all the lines look parallel.
    spreads = rough_spreads(X)
    factors = np.where((spreads > 0) & (spreads < np.inf), 1 / spreads, 1.0)
    if sparse.issparse(X):
        X.data *= factors[X.indices]
    else:
        X *= factors
    neighbours = _nearest(X, probes)
    # This has the shape (probes, 1 + neighbours, axes).
    points = _projected(X, np.column_stack([probes, neighbours]), axes)
    directions = points[:, 1:] - points[:, :1]
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    cosines = np.nan_to_num(directions @ directions.transpose(0, 2, 1))
    # Two neighbours on opposite sides have a cosine of −1 + angle² / 2.
    is_end = np.any(cosines < -1 + _STRAIGHT**2 / 2, axis=2)
    is_continuous = cache(lambda column: on_grids or are_continuous(X[:, [column]])[0])
    lines = []
    for index in np.flatnonzero(is_end.any(axis=1)):
        end = is_end[index].argmax()
        columns = np.flatnonzero(dense(X[[probes[index]]] - X[[neighbours[index, end]]]))
        if sum(map(is_continuous, columns[:_N_AXES])) >= 2:
            lines.append(directions[index, end])
    if lines and not on_grids:
        # A few lines may be the shape of a class. SMOTE draws one for each pair of neighbours.
        is_parallel = np.abs(np.inner(lines, lines)) > 1 - _STRAIGHT
        if np.sum(~np.tril(is_parallel, -1).any(axis=1)) < _LEAST_BETWEEN:
            return 0.0
    return len(lines) / len(probes)


def _nearest(X: Matrix, probes: Array) -> Array:
    """For each probe, the positions of its nearest rows, among which is the probe itself."""
    halves = squared_norms(X) / 2
    probe_rows = X[probes]
    count = min(_N_NEIGHBOURS + 1, X.shape[0])

    def distances(rows: slice) -> Array:
        """Up to a constant for each probe. Transposing sparse rows would outlast the product."""
        is_sparse = sparse.issparse(X)
        products = dense(X[rows] @ probe_rows.T).T if is_sparse else probe_rows @ X[rows].T
        return np.subtract(halves[rows], products, out=products)

    # The nearest among some of the rows limit the search, which spares a sort of them all.
    to_spaced_rows = distances(slice(None, None, X.shape[0] // _BATCH_ROWS + 1))
    if to_spaced_rows.shape[1] == X.shape[0]:
        return np.argpartition(to_spaced_rows, count - 1)[:, :count]
    limits = np.partition(to_spaced_rows, count - 1)[:, [count - 1]]
    limits += 1e-9 * (np.abs(limits) + halves[probes, None])  # Another batch may round otherwise.
    is_close = np.hstack(
        [~(distances(rows) > limits) for rows in batches(len(halves), _BATCH_ROWS)]
    )
    nearest = np.empty((len(probes), count), np.intp)
    for index, close in enumerate(map(np.flatnonzero, is_close)):
        exact = halves[close] - dense(X[close] @ probe_rows[[index]].T).ravel()
        nearest[index] = close[np.argpartition(exact, count - 1)[:count]]
    return nearest


def _projected(X: Matrix, positions: Array, axes: Array | None) -> Array:
    rows = X[positions.ravel()]
    if axes is None:  # Sparse rows can have millions of columns, of which these use few.
        used, columns = np.unique(rows.indices, return_inverse=True)
        rows = sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used)))
        axes = _axes(len(used))
    return np.reshape(rows @ axes, (*positions.shape, _N_AXES))
