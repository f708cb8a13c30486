"""A fit's two-class problems as tables, with a row for each training row.

Against the rest, a table has a column for each problem. One against one lays it out as libsvm does:
a row has an entry for each of the other classes, in order, and its sign is positive where its own
class is the first of the pair.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Index, Matrix
from pbsvm.data.matrices import batches, dense, transposed_times
from pbsvm.data.sample import Sample
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.pairwise import pair_numbers, rivals
from pbsvm.svm.kernels.products import run_all

#: Problems that have the same rows: their numbers, those rows, and their entries in a table.
Part = tuple[Array, Array, tuple[Index, Index]]

# Pairs of classes with at most this many rows each are solved together, in compiled code.
_SMALL_CLASS = 512
# Ctrl-C cannot interrupt a compiled call, so its pairs' matrices have about this many entries.
_CALL_ENTRIES = 2**21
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
        self.numbers = pair_numbers(n_classes)[labels]
        self.prior_scores = np.zeros(self.signs.shape)
        if (scores := sample.prior_scores) is not None:
            own = np.take_along_axis(scores, labels[:, None], axis=1)
            others = np.take_along_axis(scores, rivals(n_classes)[labels], axis=1)
            self.prior_scores = self.signs * (own - others) / 2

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
        firsts, seconds = np.triu_indices(len(self.members), 1)
        for number in np.flatnonzero(is_wanted):
            first = firsts[number]
            second = seconds[number]
            rows = np.concatenate([self.members[first], self.members[second]])
            columns = np.where(self.sample.labels[rows] == first, second - 1, first)
            yield np.array([number]), rows, (rows[:, None], columns[:, None])


class SmallPairs:
    """The pairs of small classes, for which Python would take longer than the solver.

    Each class's own kernel values are kept. Those between classes are computed a strip at a time.
    """

    #: A pair may take about as much work as this many rounds of the usual solver.
    ROUNDS = 5

    def __init__(self, pairs: Pairs, gram: Gram, is_wanted: Array | bool = True) -> None:
        self.pairs = pairs
        self.gram = gram.exact()
        self.code = load("pbsvm.svm.solvers.pair_descent")
        sizes = np.array([len(rows) for rows in pairs.members])
        # On few features, Newton's method on the weights overtakes this solver sooner.
        is_narrow = gram.kernel.is_linear and gram.X.shape[1] < 100
        most = _SMALL_CLASS / 2 if is_narrow else _SMALL_CLASS
        most = min(most, gram.cache_bytes / 16 / gram.size)
        classes = np.flatnonzero((sizes <= most) & is_wanted)
        self.sizes = sizes[classes]
        self.starts = np.append(0, np.cumsum(self.sizes))
        self.order = np.concatenate([np.zeros(0, np.intp), *(pairs.members[c] for c in classes)])
        own = np.empty((len(self.order), self.sizes.max(initial=0)))
        for index, size in enumerate(self.sizes):
            own[self.starts[index] :][:size, :size] = self._strip(index, index, index + 1)
        self.layout = (own, self.order, self.starts, classes)

    def _strip(self, first: int, start: int, stop: int) -> Array:
        """The kernel between one class and a run of classes."""
        rows = self.order[self.starts[first] : self.starts[first + 1]]
        columns = self.order[self.starts[start] : self.starts[stop]]
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        return np.ascontiguousarray(self.gram.tiles(rows, columns), float)

    def _visit(self, loop: Callable[..., None], *arguments: object) -> None:
        tasks = []
        largest = self.sizes.max(initial=1)
        for first, size in enumerate(self.sizes):
            parts = batches(len(self.sizes), _CALL_ENTRIES // (size + largest + 1) ** 2, first + 1)
            tasks += [(first, part.start, part.stop) for part in parts]

        def work(task: tuple[int, int, int]) -> None:
            loop(self._strip(*task), self.layout, task, *arguments)

        run_all(self.gram.tiles, 4 * len(self.order) ** 2, work, tasks)

    def dot(self, tables: Sequence[Array]) -> Array:
        """Each pair's K, without the offset, times its entries. Other pairs' entries are 0."""
        products = np.zeros((len(tables), *self.pairs.signs.shape))
        self._visit(self.code.multiply_pairs, np.array(tables, float, order="C"), products)
        return products

    def descend(
        self, coefs: Array, points: Array, weights: Array, direction: Array, tol: float
    ) -> tuple[Array, Array]:
        """Solve in place, with a table in `coefs` for each C and eta. The first is the start.

        Return each pair's worst violation, which is infinite if it was not tried or did not settle,
        and its duality gap at each point.
        """
        pairs = self.pairs
        inputs = (weights, direction, pairs.prior_scores)
        tables = tuple(np.array(table, float, order="C") for table in inputs)
        violations = np.full(pairs.count, np.inf)
        gaps = np.zeros((len(points), pairs.count))
        limits = np.array([0.4 * tol, 1e-12, self.gram.kernel.offset])
        results = (coefs, pairs.numbers, violations, gaps)
        self._visit(self.code.descend_pairs, tables, points, limits, 20 * self.ROUNDS, results)
        return violations, gaps
