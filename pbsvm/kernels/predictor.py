"""Classifiers that are linear in a kernel's feature space."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel, overflow
from pbsvm.kernels.matrices import batches, dense, times, transposed_times
from pbsvm.kernels.products import product
from pbsvm.kernels.tiles import SPARSE_NEAR, exp2, polynomial
from pbsvm.runtime.loading import load

# Preparing new rows makes dense copies, so this many entries are prepared at a time.
_BATCH_ENTRIES = 2**23
_BATCH_SCORES = 2**23


def largest(scores: Array) -> Array:
    """Each row's class index: by the sign of one score, or the first largest of several."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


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

    def row_batches(self, n_rows: int, n_predictors: int = 1) -> list[slice]:
        """Batches of rows whose scores take little memory, however many pairs there are."""
        return batches(n_rows, _BATCH_SCORES // (n_predictors * len(self.intercept)) + 1)

    def by_problem(self, class_scores: Array) -> Array:
        """A given prior's scores, with a column for each two-class problem."""
        return class_scores

    def decide(self, scores: Array) -> Array:
        """Each row's class index."""
        return largest(scores)

    def summarise(
        self, summary: Callable[[Array], Array], X: Matrix, class_scores: Array | None = None
    ) -> Array:
        """Apply a function such as `decide` to the scores plus a given prior's, in batches."""
        parts = []
        for rows in self.row_batches(X.shape[0]):
            offsets = 0.0 if class_scores is None else self.by_problem(class_scores[rows])
            parts.append(summary(self.scores(X[rows]) + offsets))
        return np.concatenate(parts)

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

    def totals(self, for_first: Array, for_second: Array) -> Array:
        """Each class's sum over its pairs, from tables of what a pair gives to either class."""
        sums, start = np.zeros((len(for_first), self.n_classes)), 0
        for first in range(self.n_classes - 1):
            pairs = slice(start, start := start + self.n_classes - 1 - first)
            sums[:, first] += for_first[:, pairs].sum(axis=1)
            sums[:, first + 1 :] += for_second[:, pairs]
        return sums

    def decide(self, scores: Array) -> Array:
        """The first class with the most votes, as in libsvm."""
        return self.totals(scores > 0, scores <= 0).argmax(axis=1)

    def by_class(self, scores: Array) -> Array:
        """As in SVC: each class's votes, moved by less than a third by the sum of its scores."""
        sums = self.totals(scores, -scores)
        return self.totals(scores > 0, scores <= 0) + sums / (3 * (np.abs(sums) + 1))

    def by_problem(self, class_scores: Array) -> Array:
        first, second = np.triu_indices(self.n_classes, 1)
        return (class_scores[:, first] - class_scores[:, second]) / 2

    def _kernel_scores(self, X: Matrix) -> Array:
        is_support, (first, second) = self.coef.any(axis=1), np.triu_indices(self.n_classes, 1)
        # `scores_of_each` puts several predictors side by side.
        n_rows, width = X.shape[0], self.coef.shape[1]
        scores = np.zeros((n_rows, width // (self.n_classes - 1), len(first)))
        for label in range(self.n_classes):
            support = np.flatnonzero(is_support & (self.labels == label))
            coef, no_intercept = self.coef[support].T, np.zeros(width)
            sums = quick_values(self.kernel, self.rows, support, coef, no_intercept, X)
            sums = self._sum_over(support, X) if sums is None else sums
            pairs = np.flatnonzero((first == label) | (second == label))
            scores[:, :, pairs] += sums.reshape(n_rows, -1, len(pairs))
        return scores.reshape(n_rows, -1)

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


_MOST_ROWS = 8
# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_MOST_ENTRIES = 2**27


def quick_values(
    kernel: Kernel, X: Matrix, support: Any, dual_coef: Any, intercept: Any, X_new: Matrix
) -> Array | None:
    """k(X_new, X[support]) @ dual_coef.T + intercept, or None to leave it to a `Predictor`.

    It is for a few new rows, whose sums cost far less than preparing tiles. It reads the training
    rows in place, and uses no BLAS, so it needs no `managed_threads`.
    Both matrices are float64, and if sparse are CSR with no repeated entries.
    """
    is_rbf = kernel.function == "rbf" and kernel.has_plain_gamma
    if not (is_rbf or kernel.function == "poly") or X_new.shape[0] > _MOST_ROWS:
        return None
    if X.shape[1] != X_new.shape[1] or not _are_as_fitted(X, support, dual_coef, intercept):
        return None
    if X.size // X.shape[0] * len(support) > _MOST_ENTRIES:
        return None
    loops, scale = load("pbsvm.kernels.loops"), kernel.gamma / math.log(2)
    K = np.empty((X_new.shape[0], len(support)))
    if sparse.issparse(X):
        new = X_new if sparse.issparse(X_new) else sparse.csr_array(X_new)
        for out, start, stop in zip(K, new.indptr[:-1], new.indptr[1:], strict=True):
            x = new.data[start:stop].copy(), new.indices[start:stop].astype(np.intp)
            heads = np.full(min(2 << (64 * len(x[0])).bit_length(), 2**16), -1, np.int32)
            table = heads, np.empty(len(x[0]), np.int32)
            rows = X.data, X.indices, X.indptr
            largest = loops.against_sparse(rows, support, x, table, is_rbf, out)
            if is_rbf and not scale * largest <= SPARSE_NEAR:
                return None
    else:
        for out, row in zip(K, dense(X_new), strict=True):
            loops.against_dense(X, support, row.copy(), is_rbf, out)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_rbf:
            K *= -scale
            K = exp2(np.maximum(K, -2000.0, out=K))
        else:
            K = polynomial(K, kernel.gamma, kernel.coef0, kernel.degree)
        values = np.einsum("ij,kj->ik", K, dual_coef) + intercept
    return values if np.isfinite(values).all() else None


def _are_as_fitted(X: Matrix, support: Any, dual_coef: Any, intercept: Any) -> bool:
    """Users may put anything in these arrays, and compiled code checks no index."""
    return bool(
        all(type(array) in (np.ndarray, np.memmap) for array in (support, dual_coef, intercept))
        and (support.dtype, dual_coef.dtype) == (np.intp, np.float64)
        and support.ndim == intercept.ndim == 1
        and dual_coef.shape == (len(intercept), len(support))
        and len(support)
        and 0 <= support[0] <= support[-1] < X.shape[0]
        and (support[1:] > support[:-1]).all()
    )
