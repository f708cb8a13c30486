"""Rows that two tables have in common, up to rounding, and whether chance explains them."""

import zlib

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import bdtrc

from pbsvm._typing import Array, Matrix
from pbsvm.data.fingerprint import as_table
from pbsvm.data.repeats import column_spreads

# Rows this close, as a share of the columns' spread, are the same. It allows for float32.
_SAME = 1e-5
_PROJECTIONS = 6
_UNLIKELY = 1e-6


def comparable(X: object) -> Matrix:
    """X as finite numbers, with a number for each word that is the same in every table."""
    table, vocabularies = as_table(X)
    if sparse.issparse(table):
        data = np.nan_to_num(table.data, nan=-np.pi, posinf=np.pi, neginf=np.pi)
        return sparse.csr_array((data, table.indices, table.indptr), table.shape)
    for column, *words in vocabularies:
        codes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words]) / 2**32
        ranks = table[:, int(column)]
        ranks[~np.isnan(ranks)] = codes[ranks[~np.isnan(ranks)].astype(np.intp)]
    return np.nan_to_num(table, nan=-np.pi, posinf=np.pi, neginf=np.pi)


class Overlap:
    """Between `rows` and the `known` ones, which may be a pick of `n_sources` training rows."""

    def __init__(self, rows: Matrix, known: Matrix, n_sources: int | None = None) -> None:
        with np.errstate(all="ignore"):
            spreads = column_spreads(known)
            scales = np.where(spreads > 1e-10 * spreads.max(), spreads, spreads.max() or 1.0)
            axes = np.random.default_rng(0).normal(size=(len(scales), _PROJECTIONS))
            axes /= scales[:, None] * np.sqrt(np.count_nonzero(spreads) or 1)
            points = [np.clip(np.nan_to_num(X @ axes), -1e100, 1e100) for X in (rows, known)]
        self.rows, self.known = points
        self.n_sources = n_sources or len(self.known)
        #: For each known row, its position among `rows`, or -1.
        self.positions = _find(self.known, self.rows)
        self.count = int(np.sum(_find(self.rows, self.known) >= 0))

    @property
    def is_surprising(self) -> bool:
        """Whether far more rows are known than the repeats within each table would suggest."""
        n_rows = len(self.rows)
        repeated = [np.mean(_copies(points) > 1) for points in (self.rows, self.known)]
        chance = max(repeated[0] * max(self.n_sources / n_rows, 1), repeated[1])
        chance = min(2 * chance + 1 / max(n_rows, len(self.known)), 1.0)
        return bool(self.count and bdtrc(self.count - 1, n_rows, chance) < _UNLIKELY)

    @property
    def is_whole(self) -> bool:
        """Whether one table holds all of the other."""
        return self.count == len(self.rows) or bool((self.positions >= 0).all())

    def is_at(self, positions: Array) -> bool:
        """Whether the known rows are at these very positions, which holds up among many repeats."""
        if positions.max() >= len(self.rows):
            return False
        if np.linalg.norm(self.rows[positions] - self.known, axis=1).max() > _SAME:
            return False
        return bool(
            np.log(_copies(self.rows)[positions] / len(self.rows)).sum() < np.log(_UNLIKELY)
        )


def _find(points: Array, among: Array) -> Array:
    distinct, first = np.unique(among, axis=0, return_index=True)
    _, nearest = KDTree(distinct).query(points, distance_upper_bound=_SAME)
    return np.append(first, -1)[nearest]


def _copies(points: Array) -> Array:
    """For each point, how many are the same as it."""
    cells = np.rint(points / (10 * _SAME)) + 0.0
    _, inverse, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return counts[inverse.ravel()]
