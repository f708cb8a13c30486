"""Rows that two tables have in common, up to rounding, and whether chance explains them."""

import zlib
from collections.abc import Callable
from copy import copy

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import bdtrc

from pbsvm._typing import Array, Estimator, Index, Matrix, Table
from pbsvm.data.fingerprint import as_table
from pbsvm.data.matrices import batches, column_spreads, dense_chunks, finite

# Rows this close, as a share of the columns' spread, are the same. It allows for float32.
_SAME = 1e-5
_PROJECTIONS = 6
_UNLIKELY = 1e-6


def comparable(X: Table) -> Matrix:
    """X as finite numbers, with a number for each word that is the same in every table.

    The result may be X itself, so it is only to be read.
    """
    table, vocabularies = as_table(X)
    fills = {"nan": -np.pi, "posinf": np.pi, "neginf": np.pi}
    if sparse.issparse(table):
        data = finite(table.data, **fills)
        return sparse.csr_array((data, table.indices, table.indptr), table.shape)
    if vocabularies:
        table = table.copy(order="K")
    for column, *words in vocabularies:
        codes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words]) / 2**32
        ranks = table[:, int(column)]
        ranks[~np.isnan(ranks)] = codes[ranks[~np.isnan(ranks)].astype(np.intp)]
    return finite(table, **fills)


def hash_rows(X: Matrix, rounded: Callable[[Array, Index], Array]) -> Array:
    """A 64-bit hash of each row, which is the same for dense and sparse X.

    `rounded(values, columns)` maps the values that are to count as equal to one float64.
    """

    def scrambled(bits: Array) -> Array:
        for shift in (32, 29):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(0x9E3779B97F4A7C15)
        return bits

    def codes(values: Array, columns: Index) -> Array:
        with np.errstate(all="ignore"):
            return scrambled((rounded(values, columns) + 0.0).view(np.uint64))

    multipliers = scrambled(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if not sparse.issparse(X):
        chunks = dense_chunks(X)
        return np.concatenate([codes(chunk, slice(None)) @ multipliers for _, chunk in chunks])
    entries = np.empty(X.nnz, np.uint64)
    for part in batches(X.nnz, 2**16):
        entries[part] = codes(X.data[part], X.indices[part])
    return sparse.csr_array((entries, X.indices, X.indptr), X.shape) @ multipliers


def row_hashes(X: Table) -> Array:
    """Hashes of a user's rows that survive a change to float32. Pickles hold these."""
    return hash_rows(comparable(X), lambda values, _: values.astype(np.float32).astype(float))


def remember_rows(model: Estimator, hashes: Array, is_seen: Array) -> None:
    """Leave the marked rows' `row_hashes` with a model that may keep no rows itself."""
    model._seen_rows = {"hashes": hashes[is_seen], "positions": np.flatnonzero(is_seen)}


class Overlap:
    """The rows that are also `known` rows, which may be a pick of `n_sources` training rows.

    Both are given as hashes, which are equal where the rows are.
    """

    def __init__(self, rows: Array, known: Array, n_sources: int | None = None) -> None:
        self.rows = rows
        self.known = known
        self.n_sources = n_sources or len(known)
        distinct, self._ids = np.unique(np.concatenate([rows, known]), return_inverse=True)
        # For each distinct row, these are its copies in either table.
        self._in_rows = np.bincount(self._ids[: len(rows)], minlength=len(distinct))
        self._in_known = np.bincount(self._ids[len(rows) :], minlength=len(distinct))

    @property
    def count(self) -> int:
        return int(self._in_rows[self._in_known > 0].sum())

    def swapped(self) -> "Overlap":
        """The known rows that are also among the others."""
        other = copy(self)
        other.rows = self.known
        other.known = self.rows
        other.n_sources = len(self.rows)
        other._ids = np.roll(self._ids, len(self.known))
        other._in_rows = self._in_known
        other._in_known = self._in_rows
        return other

    @classmethod
    def of_tables(cls, rows: Matrix, known: Matrix, n_sources: int | None = None) -> "Overlap":
        """Compare two numeric tables of one width, up to rounding."""
        points = _projected(rows, known)
        hashes = [hash_rows(p, lambda values, _: np.rint(values / (10 * _SAME))) for p in points]
        # Rounding may have put two copies of a row on either side of a cell's edge.
        first = np.unique(hashes[1], return_index=True)[1]
        nearest = _nearest(points[0], points[1][first])
        return cls(
            np.where(nearest >= 0, hashes[1][first[nearest]], hashes[0]), hashes[1], n_sources
        )

    @property
    def is_surprising(self) -> bool:
        """Whether far more rows are known than the repeats within each table would suggest."""
        n_rows = len(self.rows)
        repeated = [n[n > 1].sum() / n.sum() for n in (self._in_rows, self._in_known)]
        ratio = max(self.n_sources / n_rows, 1)
        # The known rows may repeat through resampling, so enough other rows can overrule them.
        chance = min(max(repeated[0] * ratio, repeated[1]), (repeated[0] + 8 / n_rows) * ratio)
        chance = min(2 * chance + 1 / max(n_rows, len(self.known)), 1.0)
        return bool(self.count and bdtrc(self.count - 1, n_rows, chance) < _UNLIKELY)

    @property
    def n_distinct(self) -> int:
        return int(np.count_nonzero(self._in_rows))

    @property
    def is_whole(self) -> bool:
        """Whether one table holds all of the other."""
        return self.count == len(self.rows) or bool(self._in_rows[self._in_known > 0].all())

    def is_at(self, positions: Array) -> bool:
        """Whether the known rows are at these very positions, which holds up among many repeats."""
        if positions.min() < 0 or positions.max() >= len(self.rows):
            return False
        chances = self._in_rows[self._ids[positions]] / len(self.rows)
        is_equal = np.array_equal(self.rows[positions], self.known)
        return is_equal and bool(np.log(chances).sum() < np.log(_UNLIKELY))

    def compare_with_chance(self) -> int:
        """1 if the tables share far more rows than chance explains, -1 if far fewer, and else 0.

        Were both tables independent draws from one population, the copies of each distinct row
        would fall into either at random. This holds however often rows repeat by nature.
        """
        copies = self._in_rows + self._in_known
        share = len(self.rows) / len(self._ids)
        sizes, counts = np.unique(copies[copies > 1], return_counts=True)
        chances = np.minimum(1 - share**sizes - (1 - share) ** sizes, 1 - 1e-12)
        n_shared = np.count_nonzero(self._in_rows * self._in_known)
        expected = counts @ chances
        # This is Chernoff's bound on either tail of the number of shared rows.
        tilts = np.sign(n_shared - expected) * np.geomspace(0.01, 20, 50)
        log_tails = np.log1p(np.outer(np.expm1(tilts), chances)) @ counts - tilts * n_shared
        if log_tails.min() < np.log(_UNLIKELY) and abs(n_shared - expected) > 0.3 * expected:
            return 1 if n_shared > expected else -1
        return 0


def positions_in(rows: Matrix, known: Matrix) -> Array:
    """For each known row, the position of an equal one among `rows`, or -1."""
    points, wanted = _projected(rows, known)
    distinct, first = np.unique(points, axis=0, return_index=True)
    return np.append(first, -1)[_nearest(wanted, distinct)]


def _projected(rows: Matrix, known: Matrix) -> list[Array]:
    """Both tables on a few random axes, in units of the known rows' spread."""
    with np.errstate(all="ignore"):
        spreads = column_spreads(known)
        scales = np.where(spreads > 1e-10 * spreads.max(), spreads, spreads.max() or 1.0)
        axes = np.random.default_rng(0).normal(size=(len(scales), _PROJECTIONS))
        axes /= scales[:, None] * np.sqrt(np.count_nonzero(spreads) or 1)
        return [np.clip(finite(X @ axes), -1e100, 1e100) for X in (rows, known)]


def _nearest(points: Array, among: Array) -> Array:
    # One axis rules out most points, far faster than the tree does.
    axis = np.sort(among[:, 0])
    above = np.append(axis, np.inf)[np.searchsorted(axis, points[:, 0] - _SAME)]
    close = np.flatnonzero(above <= points[:, 0] + _SAME)
    found = np.full(len(points), -1)
    distances, nearest = KDTree(among).query(points[close], distance_upper_bound=_SAME)
    found[close] = np.where(distances < np.inf, nearest, -1)
    return found
