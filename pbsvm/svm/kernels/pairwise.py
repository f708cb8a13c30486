"""One against one: a vote among the classifiers of each pair of classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.predictor import (
    CLOSE,
    LOOPS,
    MOST_QUICK_ROWS,
    Predictor,
    half_difference,
    quick_kernel,
)
from pbsvm.svm.kernels.products import product, run_all
from pbsvm.svm.kernels.tiles import Tiles

# With at most this many support vectors a class, one compiled loop beats a product for each class.
_FEW_VECTORS = 64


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

    def totals(self, for_first: Array, for_second: Array) -> Array:
        """Each class's sum over its pairs, from tables of what a pair gives to either class."""
        sums = np.zeros((self.n_classes, len(for_first)))
        shape = (self.n_pairs, len(for_first))
        tables = [np.ascontiguousarray(table.T).reshape(shape) for table in (for_first, for_second)]
        load(LOOPS).total_pairs(*tables, sums)
        return sums.T

    def decide(self, scores: Array) -> Array:
        """The first class with the most votes, as in libsvm."""
        return self.totals(scores > 0, scores <= 0).argmax(axis=1)

    @property
    def has_small_classes(self) -> bool:
        return not self.kernel.is_linear and 0 < len(self.support) <= _FEW_VECTORS * self.n_classes

    @np.errstate(over="ignore", invalid="ignore")
    def classify(self, X: Matrix, class_scores: Array | None = None) -> Array:
        # Users may put anything in the attributes, and compiled code checks no index.
        sizes = (self.coef.shape[1], len(self.intercept))
        if not self.has_small_classes or sizes != (self.n_classes - 1, self.n_pairs):
            return super().classify(X, class_scores)
        winners = np.empty(X.shape[0], np.intp)
        model = (self.coef[self.support], np.array(self.intercept, float), self._starts)
        largest = np.broadcast_to(self.kernel.largest_values(X, self._columns), winners.shape)

        def find(rows: slice, K: Array) -> None:
            priors = np.zeros((len(K), self.n_classes))
            if class_scores is not None:
                priors += class_scores[rows]
            load(LOOPS).find_unbeaten(model, K, priors, largest[rows].copy(), CLOSE, winners[rows])

        self._visit_kernel(X, find)
        if len(rest := np.flatnonzero(winners < 0)):
            priors = None if class_scores is None else class_scores[rest]
            winners[rest] = super().classify(X[rest], priors)
        return winners

    def _visit_kernel(self, X: Matrix, work: Callable[[slice, Array], None]) -> None:
        """Pass on the kernel between the support vectors and X, a few rows of X at a time."""
        if found := quick_kernel(self.kernel, self.rows, self.support, X):
            return work(slice(0, X.shape[0]), found[0])

        def visit(tiles: Tiles, start: int, part: slice) -> None:
            K = np.ascontiguousarray(tiles(part, slice(None)))
            work(slice(start + part.start, start + part.stop), K)

        for batch, tiles in self._tiles(X):
            parts = batches(tiles.shape[0], 128)
            run_all(tiles, math.prod(tiles.shape), partial(visit, tiles, batch.start), parts)

    def by_class(self, scores: Array) -> Array:
        """As in SVC: each class's votes, moved by less than a third by the sum of its scores."""
        sums = self.totals(scores, -scores)
        return self.totals(scores > 0, scores <= 0) + sums / (3 * (np.abs(sums) + 1))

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

    def _is_close_call(self, scores: Array, slack: Array) -> Array:
        return np.any(np.abs(scores) < slack, axis=1)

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
        elif len(coef) and (self.has_small_classes or X.shape[0] <= MOST_QUICK_ROWS):
            self._visit_kernel(X, add)
        elif len(coef):
            self._add_by_class(X, coef, scores)
        return scores.reshape(-1, X.shape[0]).T

    def _add_by_class(self, X: Matrix, coef: Array, scores: Array) -> None:
        for batch, tiles in self._tiles(X):
            for label, pairs in enumerate(pair_numbers(self.n_classes)):
                own = np.arange(self._starts[label], self._starts[label + 1])
                sums = product(tiles, coef[own], columns=own)
                scores[:, pairs, batch] += sums.T.reshape(len(scores), len(pairs), -1)


def rivals(n_classes: int) -> Array:
    """For each class, a row of the others."""
    columns = np.arange(n_classes - 1)
    return columns + (columns >= np.arange(n_classes)[:, None])


def pair_numbers(n_classes: int) -> Array:
    """For each class, the number of its pair with each of its `rivals`."""
    own = np.arange(n_classes)[:, None]
    others = rivals(n_classes)
    first = np.minimum(own, others)
    return first * (2 * n_classes - first - 3) // 2 + np.maximum(own, others) - 1
