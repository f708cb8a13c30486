"""Many pairs of small classes, for which Python would take longer than the solver.

One compiled call goes through a run of pairs that have the same first class. Each class's own
kernel values are kept. Those between classes are computed a strip at a time, one strip for each
run.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.matrices import batches
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.pairwise import FEW_CLASSES
from pbsvm.svm.kernels.products import run_all
from pbsvm.svm.problems import Pairs
from pbsvm.svm.solvers.pair_tables import ClassLayout, PairInputs, PairOutputs, PairRun
from pbsvm.svm.solvers.problem import Limits

# Ctrl-C cannot interrupt a compiled call, so its pairs' matrices have about this many entries.
_CALL_ENTRIES = 2**21
#: A pair may take about as much work as this many rounds of the usual solver.
ROUNDS = 5


class SmallPairs:
    def __init__(self, pairs: Pairs, gram: Gram, is_wanted: Array | bool = True) -> None:
        self.pairs = pairs
        self.code = load("pbsvm.svm.solvers.pair_descent")
        sizes = np.array([len(rows) for rows in pairs.members])
        classes = np.flatnonzero((sizes <= _most_rows(gram)) & is_wanted)
        if len(classes) <= FEW_CLASSES:
            classes = classes[:0]
        self.gram = gram.exact() if len(classes) else gram
        self.sizes = sizes[classes]
        starts = np.append(0, np.cumsum(self.sizes))
        order = np.concatenate([np.zeros(0, np.intp), *(pairs.members[c] for c in classes)])
        within_class = np.empty((len(order), self.sizes.max(initial=0)))
        self.layout = ClassLayout(within_class, order, starts, classes)

        def fill(index: int) -> None:
            size = self.sizes[index]
            within_class[starts[index] :][:size, :size] = self._strip(
                PairRun(index, index, index + 1)
            )

        run_all(self.gram.tiles, within_class.size, fill, range(len(classes)))

    def descend(
        self, coefs: Array, points: Array, weights: Array, direction: Array, tol: float
    ) -> PairOutputs:
        """Solve in place, with a table in `coefs` for each row (C, eta) of `points`.

        The first table is the start. `direction` is the table of the prior's coefficients.
        """
        pairs = self.pairs
        arrays = (*points.T, weights, direction, pairs.prior_scores, self._own_product(direction))
        inputs = PairInputs(pairs.numbers, *(np.array(a, float, order="C") for a in arrays))
        limits = Limits(*np.array([0.4 * tol, 1e-12, self.gram.kernel.offset]))
        outputs = PairOutputs(
            coefs, np.full(pairs.count, np.inf), np.zeros((len(points), pairs.count))
        )
        self._visit(self.code.descend_pairs, inputs, limits, 20 * ROUNDS, outputs)
        return outputs

    def dot(self, tables: Sequence[Array]) -> Array:
        """Each pair's K, without the offset, times its entries. Other pairs' entries are 0."""
        products = np.zeros((len(tables), *self.pairs.signs.shape))
        within_class = np.array([self._own_product(table) for table in tables])
        self._visit(
            self.code.multiply_pairs, np.array(tables, float, order="C"), within_class, products
        )
        return products

    def _own_product(self, table: Array) -> Array:
        """The terms of `dot` within each class, for which one product serves all its pairs."""
        within_class, order, starts, _ = self.layout
        product = np.zeros(table.shape)
        for start, stop in pairwise(starts):
            rows = order[start:stop]
            product[rows] = within_class[start:stop, : stop - start] @ table[rows]
        return product

    def _strip(self, run: PairRun) -> Array:
        """The kernel between the rows of the run's first class and those of its others."""
        _, order, starts, _ = self.layout
        rows = order[starts[run.first] : starts[run.first + 1]]
        columns = order[starts[run.start] : starts[run.stop]]
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        return np.ascontiguousarray(self.gram.tiles(rows, columns), float)

    def _visit(self, loop: Callable[..., None], *arguments: object) -> None:
        runs = []
        largest = self.sizes.max(initial=1)
        for first, size in enumerate(self.sizes):
            n_pairs = max(_CALL_ENTRIES // (size + largest + 1) ** 2, 1)
            parts = batches(len(self.sizes), n_pairs, first + 1)
            runs += [PairRun(first, part.start, part.stop) for part in parts]

        def work(run: PairRun) -> None:
            loop(self._strip(run), self.layout, run, *arguments)

        run_all(self.gram.tiles, 4 * len(self.layout.order) ** 2, work, runs)


def _most_rows(gram: Gram) -> float:
    """The size of the largest class that counts as small."""
    most = 1000
    if gram.kernel.is_linear:
        # Newton's method on the weights overtakes this solver, and on few features it does so soon.
        most = 256 if gram.X.shape[1] < 100 else 512
    # The classes' own values may take four fifths of the cache.
    return min(most, gram.cache_bytes / 10 / gram.size)
