"""A fit's two-class problems as tables, with a row for each training row.

Against the rest, a table has a column for each problem. One against one lays it out as libsvm does:
a row has an entry for each of the other classes, in order, and its sign is positive where its own
class is the first of the pair.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Index, Matrix
from pbsvm.data.matrices import dense, transposed_times
from pbsvm.data.sample import Sample
from pbsvm.svm.kernels.pairwise import pair_numbers, rivals

#: Problems that have the same rows: their numbers, those rows, and their entries in a table.
Part = tuple[Array, Array, tuple[Index, Index]]

#: Linear weights for sparse rows are themselves sparse, if they number more than this.
MOST_DENSE_WEIGHTS = 2**25


class Problems:
    """Each class against the rest, or the one problem of two classes."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.signs = sample.signs
        self.count = self.signs.shape[1]
        #: The problem that each entry belongs to.
        self.numbers = np.broadcast_to(np.arange(self.count), self.signs.shape)
        #: A given prior's scores before eta, or zeros.
        self.prior_scores = np.zeros(self.signs.shape)
        if sample.prior_scores is not None:
            self.prior_scores = sample.prior_scores

    def totals(self, table: Array) -> Array:
        """Each problem's sum over its entries."""
        return table.sum(axis=0)

    def exact_totals(self, table: Array) -> Array:
        """As `totals`, but rounded only once."""
        parts = []
        while 0 < (limit := 4 * len(table) * float(np.abs(table).max())) < 1e300:
            # Rounded to the last place of this power of two, the entries add up with no error.
            power = 2.0 ** math.frexp(limit)[1]
            rounded = (table + power) - power
            parts.append(self.totals(rounded).tolist())
            table = table - rounded
        return np.array(list(map(math.fsum, zip(*parts, self.totals(table), strict=True))))

    def weights(self, dual: Array) -> Matrix:
        """The linear kernel's w, with a column for each problem."""
        return transposed_times(self.sample.X, dual)

    def parts(self, is_wanted: Array) -> Iterator[Part]:
        """The wanted problems, and any others on the same rows."""
        yield np.arange(self.count), np.arange(len(self.signs)), (slice(None), slice(None))


class Pairs(Problems):
    """Each pair of three or more classes."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        labels = sample.labels
        n_classes = len(sample.classes)
        self.members = [np.flatnonzero(labels == label) for label in range(n_classes)]
        self.signs = np.where(labels[:, None] <= np.arange(n_classes - 1), 1.0, -1.0)
        self.count = math.comb(n_classes, 2)
        self.firsts, self.seconds = np.triu_indices(n_classes, 1)
        self.numbers = pair_numbers(n_classes)[labels]
        self.prior_scores = np.zeros(self.signs.shape)
        if (scores := sample.prior_scores) is not None:
            of_true_class = np.take_along_axis(scores, labels[:, None], axis=1)
            others = np.take_along_axis(scores, rivals(n_classes)[labels], axis=1)
            self.prior_scores = self.signs * (of_true_class - others) / 2

    def totals(self, table: Array) -> Array:
        return np.bincount(self.numbers.ravel(), table.ravel(), self.count)

    def weights(self, dual: Array) -> Matrix:
        X = self.sample.X
        rows, columns = np.nonzero(dual)
        # Narrow indices here keep those of the product narrow.
        places = (self.numbers[rows, columns].astype(np.int32), rows.astype(np.int32))
        by_pair = sparse.csr_array((dual[rows, columns], places), (self.count, len(dual)))
        if sparse.issparse(X) and self.count * X.shape[1] > MOST_DENSE_WEIGHTS:
            return X.T.tocsr() @ by_pair.T
        return dense(by_pair @ X).T

    def parts(self, is_wanted: Array) -> Iterator[Part]:
        for number in np.flatnonzero(is_wanted):
            first = self.firsts[number]
            second = self.seconds[number]
            rows = np.concatenate([self.members[first], self.members[second]])
            columns = np.where(self.sample.labels[rows] == first, second - 1, first)
            yield np.array([number]), rows, (rows[:, None], columns[:, None])
