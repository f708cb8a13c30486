"""Rows that were copied, as by oversampling or a join, told apart from rows that repeat by chance.

Ratings, counts and categories repeat by chance, however their columns depend on each other. But
then the values next to a repeated row are common too, or the row also occurs in another class. A
copied row has neither.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import dense, finite, rough_spreads
from pbsvm.data.overlap import hash_rows

#: Rows are copies if they outnumber the distinct ones by this share, for no reason. Real tables,
#: such as the wine ratings, hold up to a fifth.
MOST_COPIES = 0.25
_LEAST_REPEATED = 3
_LEAST_COPIES = 10
_N_COMMON = 10
# Copies with a little noise agree to this share of each column's standard deviation.
_CELL = 0.01
# A row that others are expected to hit less often than this has no reason to repeat.
_LEAST_CHANCE = 0.1
_FULL_GRID = 0.9
_SPIKE = 3
_SAME_READING = 0.99
_MOST_PROBED = 100
_FIRST_COMPARED = 5000
# A text of this many words is a document, and not the name of a category.
_DOCUMENT_WORDS = 4


class Copies(NamedTuple):
    #: The position of their class, or None if they are spread over the classes.
    label: int | None
    n_rows: int
    n_distinct: int


def find_copies(
    X: Matrix, vocabularies: list[list[str]], labels: Array, counted: Array, most: float
) -> Copies | None:
    """Among the counted rows of `as_table`, past this share. Their copies may be uncounted."""
    with np.errstate(all="ignore"):
        widths = _CELL * rough_spreads(X)
    widths = np.where((widths > 0) & (widths < np.inf), widths, _CELL)
    # The numbers of two words say nothing of how alike those are.
    widths[[int(column) for column, *_ in vocabularies]] = 1.0
    documents = [int(column) for column, *words in vocabularies if _are_documents(words)]

    def to_cells(values: Array, columns: Array | slice) -> Array:
        return finite(np.rint(values / widths[columns]), nan=0.5)

    def to_float32(values: Array, _: Array | slice) -> Array:
        return finite(values.astype(np.float32).astype(float), nan=np.pi)

    for rounded in (to_cells, to_float32):
        hashes = hash_rows(X, rounded)
        if not _may_be_many(hashes, np.bincount(labels[counted]), most):
            return None
        distinct = _Distinct(hashes, labels, counted, most)
        if not (suspects := distinct.suspects()):
            return None  # Finer rounding finds no more repeats.
        rows = X[distinct.rows]
        with np.errstate(all="ignore"):
            if sparse.issparse(rows):
                rows.data = rounded(rows.data, rows.indices)
            else:
                rows = rounded(rows, slice(None))
        for label, members in suspects.items():
            # Rows along a curve share cells by nature, so there any similar row explains a repeat.
            least_chance = 0.0 if rounded is to_cells else distinct.least_chance(members)
            if distinct.are_unexplained(rows, members, documents, least_chance):
                return Copies(label, int(distinct.sizes[members].sum()), int(members.sum()))
    return None


def _may_be_many(hashes: Array, class_sizes: Array, most: float) -> bool:
    """Whether the repeats would be too many if all were in the smallest class. One sort tells."""
    n_repeats = np.count_nonzero(np.diff(np.sort(hashes)) == 0)
    n_distinct = class_sizes.min(initial=len(hashes), where=class_sizes > 0) - n_repeats
    return bool(n_repeats >= max(_LEAST_COPIES, most * n_distinct))


def _are_documents(texts: list[str]) -> bool:
    return bool(np.median([len(text.split()) for text in texts]) >= _DOCUMENT_WORDS)


class _Distinct:
    """The distinct pairs of a row and a label. Each array has an entry for each pair."""

    def __init__(self, hashes: Array, labels: Array, counted: Array, most: float) -> None:
        self.most = most
        _, patterns = np.unique(hashes, return_inverse=True)
        pairs = patterns * (labels.max() + 1) + labels
        _, self.rows, numbers, self.sizes = np.unique(
            pairs, return_index=True, return_inverse=True, return_counts=True
        )
        self.labels = labels[self.rows]
        self.is_counted = np.bincount(numbers, counted) > 0
        own_patterns = patterns[self.rows]
        has_one_class = np.bincount(own_patterns)[own_patterns] == 1
        self.is_repeated = (self.sizes > 1) & has_one_class

    def suspects(self) -> dict[int | None, Array]:
        """The mask of all the pairs, and of each class's, where many are repeated."""
        masks: dict[int | None, Array] = {None: self.is_counted}
        for label in np.unique(self.labels[self.is_repeated]).tolist():
            masks[label] = self.is_counted & (self.labels == label)
        found = {
            label: mask
            for label, mask in masks.items()
            if self._are_many(mask, self.sizes[mask & self.is_repeated])
        }
        # If one class alone has them, it is the one to name.
        return dict(reversed(found.items())) if len(found) == 2 else found

    def _are_many(self, members: Array, sizes: Array, step: float = 1.0) -> bool:
        """Whether rows with these numbers of copies, each for `step` such rows, are too many."""
        if step * len(sizes) < _LEAST_REPEATED or step * np.sum(sizes - 1) < _LEAST_COPIES:
            return False
        # A few very common rows, such as one of zeros, are no sign of copying.
        usual_size = np.sort(sizes)[-_N_COMMON] if len(sizes) > _N_COMMON else 2
        n_copies = step * np.sum(np.minimum(sizes, usual_size) - 1)
        return bool(n_copies >= self.most * members.sum())

    def least_chance(self, members: Array) -> float:
        """The chance of being hit by another row that it takes to explain these pairs' repeats."""
        sizes = self.sizes[members]
        # By chance, no one number of copies is far commoner than one fewer and one more.
        counts = np.append(np.bincount(sizes), 0)
        neighbours = np.sqrt((counts[1:-2] + 3) * (counts[3:] + 3))
        if np.any(counts[2:-1] > _SPIKE * neighbours + _LEAST_COPIES):
            return np.inf
        # If one class repeats throughout and the others hardly do, its rows must fill their grid.
        others = self.sizes[self.is_counted & ~members]
        if len(others) and np.mean(sizes > 1) > 0.9 and np.mean(others > 1) < MOST_COPIES:
            return _FULL_GRID
        return _LEAST_CHANCE

    def are_unexplained(
        self, rows: Matrix, members: Array, documents: list[int], least_chance: float
    ) -> bool:
        """Whether too many of the members repeat although few rows of their class are like them."""
        repeated = np.flatnonzero(members & self.is_repeated)
        probed = repeated[:: len(repeated) // _MOST_PROBED + 1]
        found = []
        for label in np.unique(self.labels[probed]):
            of_class = np.flatnonzero(self.labels == label)
            unexplained = np.intersect1d(of_class, probed)
            # In a large class, some of the rows explain most repeats, in far less time than all.
            for step in sorted({len(of_class) // _FIRST_COMPARED + 1, 1}, reverse=True):
                compared = np.union1d(of_class[::step], unexplained)
                places = compared.searchsorted(unexplained)
                chances = _chances_of_a_repeat(rows[compared], places, documents)
                unexplained = unexplained[chances <= least_chance]
            if len(unexplained) and len(free := _free_columns(rows[of_class])) < rows.shape[1]:
                texts = np.flatnonzero(np.isin(free, documents)).tolist()
                places = of_class.searchsorted(unexplained)
                chances = _chances_of_a_repeat(rows[of_class][:, free], places, texts)
                unexplained = unexplained[chances <= max(least_chance, _LEAST_CHANCE)]
            found.append(self.sizes[unexplained])
        return self._are_many(members, np.concatenate(found), len(repeated) / len(probed))


def _free_columns(X: Matrix) -> Array:
    """Columns that tell these distinct rows apart, without those that follow from the others.

    A total, or a reading in other units, changes whenever its source does, and hides how alike two
    rows are. Such a column has more values than its source, so those with the fewest go first.
    """
    if sparse.issparse(X):
        return np.arange(X.shape[1])
    ranks = [np.unique(column, return_inverse=True)[1] for column in X.T]
    patterns = np.zeros(len(X), np.intp)
    free: list[int] = []
    for column in np.argsort([rank.max() for rank in ranks], kind="stable"):
        finer = np.unique(patterns * len(X) + ranks[column], return_inverse=True)[1]
        # Two readings that were each rounded on their own nearly follow from each other.
        likeness = (abs(np.corrcoef(ranks[column], ranks[other])[0, 1]) for other in free)
        if finer.max() > patterns.max() and all(value < _SAME_READING for value in likeness):
            patterns = finer
            free.append(column)
    return np.sort(np.array(free, np.intp))


def _chances_of_a_repeat(X: Matrix, places: Array, documents: list[int]) -> Array:
    """For some of one class's distinct rows, a generous guess at how often the others hit them.

    A row that differs from this one in only a column or two might have had the same values there.
    The odds of that come from how common those values are. (Changing one category changes two
    columns of a one-hot encoding.)
    """
    n_rows = X.shape[0]
    is_continuous = cache(lambda j: j in documents or bool(are_continuous(X[:, [j]])[0]))
    chances = np.zeros(len(places))
    for index, place in enumerate(places):
        differs = X[np.full(n_rows, place)] != X
        counts = np.ravel(differs.sum(axis=1))
        near = np.flatnonzero((counts > 0) & (counts <= 2))
        if not len(near):
            continue
        n_differing = np.ravel(differs.sum(axis=0))
        neighbours, columns = differs[near].nonzero()
        # A row's own value says nothing of how common it is, unless the column has few to take.
        n_agreeing = n_rows - n_differing
        for column in np.flatnonzero(np.bincount(columns)).tolist():
            n_agreeing[column] -= is_continuous(column)
        odds = np.ones(len(near))
        np.multiply.at(odds, neighbours, n_agreeing[columns] / n_differing[columns])
        chances[index] = odds.sum()
    return chances


def are_continuous(X: Matrix) -> Array:
    """For each column, whether its values lie on no grid: most gaps are far above the least."""
    found = []
    for column in dense(X).astype(np.float32).T:
        gaps = np.diff(np.unique(column))
        found.append(len(gaps) > 10 and np.median(gaps) > 10 * gaps.min())
    return np.array(found, bool)
