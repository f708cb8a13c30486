"""Classifiers that are linear in a kernel's feature space."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel, overflow
from pbsvm.kernels.matrices import batches, times, transposed_times
from pbsvm.kernels.products import product

# Preparing new rows makes dense copies, so this many entries are prepared at a time.
_BATCH_ENTRIES = 2**23


@dataclass(frozen=True)
class Predictor:
    """Scores f(x) = Σᵢ coefᵢ k(rowsᵢ, x) + intercept, with a column for each two-class problem.

    For the linear kernel, `coef` has a row for each feature instead: f(x) = x·coef + intercept.
    """

    kernel: Kernel
    rows: Matrix
    coef: Array
    intercept: Array

    @staticmethod
    def from_dual(kernel: Kernel, rows: Matrix, dual: Array) -> "Predictor":
        """The weights Σᵢ dualᵢ φ(rowsᵢ), where φ includes the intercept's constant feature."""
        coef = transposed_times(rows, dual) if kernel.is_linear else dual
        return Predictor(kernel, rows, coef, kernel.offset * dual.sum(axis=0))

    def scores(self, X: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = times(X, self.coef) if self.kernel.is_linear else self._kernel_scores(X)
            scores = sums + self.intercept
        if not np.isfinite(scores).all():
            raise overflow("The decision values")
        return scores

    def scores_of_each(self, predictors: Sequence["Predictor"], X: Matrix) -> list[Array]:
        """For predictors that have this one's kernel and rows, from one pass over the kernel."""
        coef, intercept = (
            np.hstack([getattr(p, n) for p in predictors]) for n in ("coef", "intercept")
        )
        return np.hsplit(replace(self, coef=coef, intercept=intercept).scores(X), len(predictors))

    @staticmethod
    def decide(scores: Array) -> Array:
        """Each row's class index: by the sign of one score, or the first largest of several."""
        return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)

    def _kernel_scores(self, X: Matrix) -> Array:
        return self._sum_over(np.flatnonzero(self.coef.any(axis=1)), X)

    def _sum_over(self, support: Array, X: Matrix) -> Array:
        sums = np.zeros((X.shape[0], self.coef.shape[1]))
        if len(support):
            columns, coef = self.kernel.columns(self.rows, support), self.coef[support]
            stays_sparse = sparse.issparse(X) and sparse.issparse(self.rows)
            size = 2**14 if stays_sparse else max(_BATCH_ENTRIES // X.shape[1], 1)
            for batch in batches(X.shape[0], size):
                sums[batch] = product(self.kernel.tiles(X[batch], columns), coef)
        return sums


@dataclass(frozen=True)
class PairwisePredictor(Predictor):
    """A score for each pair of three or more classes, which is positive for the first of the two.

    As in libsvm, a row's coefficients are those against each of the other classes, in order.
    """

    #: The class index of each of `rows`.
    labels: Array
    n_classes: int

    def pairs(self) -> Iterator[tuple[int, int]]:
        return itertools.combinations(range(self.n_classes), 2)

    def votes(self, is_first: Array, is_second: Array) -> Array:
        """Each class's wins, from tables of the pairs that their first and second classes win."""
        first, second = np.eye(self.n_classes, dtype=np.float32)[np.transpose([*self.pairs()])]
        return is_first @ first + is_second @ second

    def _kernel_scores(self, X: Matrix) -> Array:
        is_support, (first, second) = self.coef.any(axis=1), np.transpose([*self.pairs()])
        scores = np.zeros((X.shape[0], len(first)))
        for label in range(self.n_classes):
            support = np.flatnonzero(is_support & (self.labels == label))
            scores[:, (first == label) | (second == label)] += self._sum_over(support, X)
        return scores

    def by_pair(self, rows: Array) -> Array:
        """These rows' coefficients, with a column for each pair."""
        table = np.zeros((len(rows), len(self.intercept)))
        columns = np.nonzero(incidence(self.n_classes).T)[1].reshape(self.n_classes, -1)
        np.put_along_axis(table, columns[self.labels[rows]], self.coef[rows], axis=1)
        return table


def incidence(n_classes: int) -> Array:
    """For each pair of classes, a row with 1 at its first class and -1 at its second."""
    first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
    return first - second
