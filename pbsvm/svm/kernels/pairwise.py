"""One against one: a vote among the classifiers of each pair of classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.predictor import (
    CLOSE,
    LOOPS,
    PRIOR_ROUNDING,
    Predictor,
    half_difference,
)
from pbsvm.svm.kernels.products import product, run_all
from pbsvm.svm.kernels.tiles import Tiles

# With at most this many support vectors a class, one compiled loop beats a product for each class.
_FEW_VECTORS = 64
#: The pairs of this many classes are too few to repay the seconds that such a loop takes to
#: compile.
FEW_CLASSES = 4


@dataclass(frozen=True)
class PairwisePredictor(Predictor):
    """A score for each pair of three or more classes, which is positive for the first of the two.

    As in libsvm, a row's coefficients are those against each of the other classes, in order.
    """

    #: The class index of each of `rows`.
    labels: Array
    n_classes: int

    @property
    def n_pairs(self) -> int:
        return math.comb(self.n_classes, 2)

    def net(self, table: Array) -> Array:
        """Each class's sum over the pairs where it is first, less that where it is second.

        The table is (n_rows, n_pairs), and the result is (n_rows, n_classes).
        """
        return (_signs_by_class(self.n_classes) @ table.T).T

    def votes(self, scores: Array) -> Array:
        # Class c is second in c pairs, and wins those that the first class does not.
        return self.net((scores > 0).astype(np.int16)) + np.arange(self.n_classes)

    def joined(self, tables: Array) -> Array:
        """Each pair's sum, from tables of sums over each class's rows against each rival."""
        numbers = pair_numbers(self.n_classes).ravel()
        return np.array([np.bincount(numbers, table.ravel()) for table in tables])

    def decide(self, scores: Array) -> Array:
        """The first class with the most votes, as in libsvm."""
        return self.votes(scores).argmax(axis=1)

    @property
    def has_small_classes(self) -> bool:
        if self.kernel.is_linear or self.n_classes <= FEW_CLASSES:
            return False
        return 0 < len(self.support) <= _FEW_VECTORS * self.n_classes

    @np.errstate(over="ignore", invalid="ignore")
    def classify(self, X: Matrix, class_scores: Array | None = None) -> Array:
        # Users may put anything in the attributes, and compiled code checks no index.
        sizes = (self.coef.shape[1], len(self.intercept))
        if not self.has_small_classes or sizes != (self.n_classes - 1, self.n_pairs):
            return super().classify(X, class_scores)
        winners = np.empty(X.shape[0], np.intp)
        model = (self.coef[self.support], np.array(self.intercept, float), self._starts)
        largest = np.broadcast_to(self.kernel.largest_values(X, self._columns), winners.shape)
        share = CLOSE if class_scores is None else 1000 * PRIOR_ROUNDING

        def find(rows: slice, K: Array) -> None:
            priors = np.zeros((len(K), self.n_classes))
            if class_scores is not None:
                priors += class_scores[rows]
            load(LOOPS).find_unbeaten(model, K, priors, largest[rows].copy(), share, winners[rows])

        self._visit_kernel(X, find)
        if len(rest := np.flatnonzero(winners < 0)):
            priors = None if class_scores is None else class_scores[rest]
            winners[rest] = super().classify(X[rest], priors)
        return winners

    def _visit_kernel(self, X: Matrix, work: Callable[[slice, Array], None]) -> None:
        """Pass on the kernel between the support vectors and X, a few rows of X at a time."""

        def visit(tiles: Tiles, start: int, part: slice) -> None:
            K = np.ascontiguousarray(tiles(part, slice(None)))
            work(slice(start + part.start, start + part.stop), K)

        for batch, tiles in self._tiles(X):
            parts = batches(tiles.shape[0], 128)
            run_all(tiles, math.prod(tiles.shape), partial(visit, tiles, batch.start), parts)

    def by_class(self, scores: Array) -> Array:
        """As in SVC: each class's votes, moved by less than a third by the sum of its scores."""
        sums = self.net(scores)
        return self.votes(scores) + sums / (3 * (np.abs(sums) + 1))

    def by_problem(self, class_scores: Array) -> Array:
        return half_difference(class_scores, *np.triu_indices(self.n_classes, 1))

    @cached_property
    def support(self) -> Array:
        """In order of class, as a copy for prediction has them, so that the two round alike."""
        support = np.flatnonzero(self.coef.any(axis=1))
        return support[np.argsort(self.labels[support], kind="stable")]

    @cached_property
    def _columns(self) -> Matrix:
        return self.support if self.kernel.is_precomputed else self.rows[self.support]

    @cached_property
    def _starts(self) -> Array:
        """Where each class starts in `support`, and where the last one ends."""
        return np.searchsorted(self.labels[self.support], np.arange(self.n_classes + 1))

    @cached_property
    def _sizes(self) -> Array:
        if self.kernel.is_linear:
            return np.abs(self.coef).sum(axis=0)
        entries = (np.ones(len(self.support)), self.support, self._starts)
        members = sparse.csr_array(entries, (self.n_classes, len(self.coef)))
        by_class = members @ np.abs(self.coef)
        return np.bincount(pair_numbers(self.n_classes).ravel(), by_class.ravel())

    def is_close_call(self, scores: Array, slack: Array) -> Array:
        return np.any(np.abs(scores) < slack, axis=1)

    def with_exact_ties(self, scores: Array, slack: Array) -> Array:
        return np.where(np.abs(scores) <= slack, 0.0, scores)

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        coef = self.coef[self.support]
        # `scores_of_each` puts several predictors side by side.
        n_predictors = coef.shape[1] // (self.n_classes - 1)
        scores = np.zeros((n_predictors, self.n_pairs, X.shape[0]))

        def add(rows: slice, K: Array) -> None:
            by_vector = np.ascontiguousarray(K.T)
            load(LOOPS).sum_pairs(by_vector, coef, self._starts, scores, rows.start)

        if len(coef) and is_plain:
            for position, K in self.kernel.plain_rows(X, self._columns):
                add(slice(position, position + 1), K)
        elif len(coef) and self.has_small_classes:
            self._visit_kernel(X, add)
        elif len(coef):
            self._add_by_class(X, coef, scores)
        return scores.reshape(-1, X.shape[0]).T

    def _add_by_class(self, X: Matrix, coef: Array, scores: Array) -> None:
        for batch, tiles in self._tiles(X):
            for label, pairs in enumerate(pair_numbers(self.n_classes)):
                positions = np.arange(self._starts[label], self._starts[label + 1])
                sums = product(tiles, coef[positions], columns=positions)
                scores[:, pairs, batch] += sums.T.reshape(len(scores), len(pairs), -1)


def rivals(n_classes: int) -> Array:
    """For each class, a row of the others."""
    columns = np.arange(n_classes - 1)
    return columns + (columns >= np.arange(n_classes)[:, None])


@lru_cache(maxsize=4)
def pair_numbers(n_classes: int) -> Array:
    """For each class, the number of its pair with each of its `rivals`. Only read it."""
    positions = np.arange(n_classes)[:, None]
    others = rivals(n_classes)
    first = np.minimum(positions, others)
    return first * (2 * n_classes - first - 3) // 2 + np.maximum(positions, others) - 1


@lru_cache(maxsize=4)
def _signs_by_class(n_classes: int) -> sparse.csr_array:
    """A table of classes by pairs, with 1 at each pair's first class and -1 at its second."""
    signs = np.where(rivals(n_classes) > np.arange(n_classes)[:, None], 1, -1).astype(np.int16)
    starts = (n_classes - 1) * np.arange(n_classes + 1)
    return sparse.csr_array((signs.ravel(), pair_numbers(n_classes).ravel(), starts))
