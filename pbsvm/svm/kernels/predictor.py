"""Classifiers that are linear in a kernel's feature space.

The fast ways to sum a kernel round differently in different batches, and drop its tiniest values.
So a row whose label that could change is scored again, alone and in plain float64. Every row then
has the label that the plain sum gives it, whichever way it came.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, dense, squared_norms, times, transposed_times
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.kernel import Kernel, overflow
from pbsvm.svm.kernels.products import product
from pbsvm.svm.kernels.tiles import SPARSE_NEAR, exp2, polynomial

# Preparing new rows makes dense copies, so this many entries are prepared at a time.
_BATCH_ENTRIES = 2**23
_BATCH_SCORES = 2**23
# No way to sum a score's terms is off by more than about a hundredth of this share of their size.
_CLOSE = 1e-11


def largest(scores: Array) -> Array:
    """Each row's class index: by the sign of one score, or the first largest of several."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def half_difference(class_scores: Array, first: ArrayLike, second: ArrayLike) -> Array:
    """A given prior's score for each pair of classes, from its scores for the classes."""
    return (class_scores[:, np.ravel(first)] - class_scores[:, np.ravel(second)]) / 2


def _slack(largest_values: Array | float, coef: Array, intercept: Array) -> Array:
    """A column of the most that rounding can move each row's scores."""
    sizes = largest_values * np.abs(coef).sum() + np.abs(intercept).sum()
    return _CLOSE * np.reshape(sizes, (-1, 1))


def _is_close_call(scores: Array, slack: Array) -> Array:
    """The rows for which `largest` could change if the scores moved by the slack."""
    if scores.shape[1] == 1:
        return (np.abs(scores) < slack)[:, 0]
    top = scores.max(axis=1, keepdims=True)
    return (top - scores <= slack + _CLOSE * np.abs(top)).sum(axis=1) > 1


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

    def scores(self, X: Matrix, prior_scores: Array | None = None) -> Array:
        """f(x), plus a given prior's part if that is passed, with a column for each problem."""
        return self.settled(self._scores(X), X, prior_scores)

    def scores_of_each(self, predictors: Sequence["Predictor"], X: Matrix) -> list[Array]:
        """For predictors that have this one's kernel and rows, from one pass over the kernel."""
        coef = np.hstack([predictor.coef for predictor in predictors])
        intercept = np.hstack([predictor.intercept for predictor in predictors])
        together = replace(self, coef=coef, intercept=intercept)._scores(X)
        parts = zip(predictors, np.hsplit(together, len(predictors)), strict=True)
        return [predictor.settled(scores, X) for predictor, scores in parts]

    @np.errstate(over="ignore", invalid="ignore")
    def settled(self, scores: Array, X: Matrix, prior_scores: Array | None = None) -> Array:
        """These values of f(x) plus a given prior's part, with the close calls scored again."""
        prior_scores = np.zeros((len(scores), 1)) if prior_scores is None else prior_scores
        scores = scores + prior_scores
        if self.kernel.is_linear and sparse.issparse(X):
            return scores  # A sparse product already takes each row alone.
        columns = None
        if self.kernel.function == "poly" or callable(self.kernel.function):
            if not len(support := np.flatnonzero(self.coef.any(axis=1))):
                return scores
            columns = self.kernel.columns(self.rows, support)
        slack = _slack(self.kernel.largest_values(X, columns), self.coef, self.intercept)
        if len(close := np.flatnonzero(self._is_close_call(scores, slack))):
            scores[close] = self._scores(X[close], is_plain=True) + prior_scores[close]
        return scores

    def _is_close_call(self, scores: Array, slack: Array) -> Array:
        return _is_close_call(scores, slack)

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, X: Matrix, is_plain: bool = False) -> Array:
        if not self.kernel.is_linear:
            sums = self._kernel_scores(X, is_plain)
        elif is_plain:
            sums = self.kernel.plain_product(X, None, self.coef)
        else:
            sums = times(X, self.coef)
        scores = sums + self.intercept
        if not np.isfinite(scores).all():
            raise overflow("The decision values")
        return scores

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
            prior_scores = None if class_scores is None else self.by_problem(class_scores[rows])
            parts.append(summary(self.scores(X[rows], prior_scores)))
        return np.concatenate(parts)

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        return self._sum_over(np.flatnonzero(self.coef.any(axis=1)), X, is_plain)

    def _sum_over(self, support: Array, X: Matrix, is_plain: bool) -> Array:
        sums = np.zeros((X.shape[0], self.coef.shape[1]))
        if not len(support):
            return sums
        columns = self.kernel.columns(self.rows, support)
        coef = self.coef[support]
        if is_plain:
            return self.kernel.plain_product(X, columns, coef)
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
        sums = np.zeros((len(for_first), self.n_classes))
        start = 0
        for first in range(self.n_classes - 1):
            pairs = slice(start, start + self.n_classes - 1 - first)
            start = pairs.stop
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
        return half_difference(class_scores, *np.triu_indices(self.n_classes, 1))

    def _is_close_call(self, scores: Array, slack: Array) -> Array:
        return np.abs(scores).min(axis=1) < slack[:, 0]

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        is_support = self.coef.any(axis=1)
        first, second = np.triu_indices(self.n_classes, 1)
        # `scores_of_each` puts several predictors side by side.
        n_rows = X.shape[0]
        width = self.coef.shape[1]
        scores = np.zeros((n_rows, width // (self.n_classes - 1), len(first)))
        for label in range(self.n_classes):
            support = np.flatnonzero(is_support & (self.labels == label))
            coef = self.coef[support].T
            sums = None if is_plain else _quick_sums(self.kernel, self.rows, support, coef, X)
            if sums is None:
                sums = self._sum_over(support, X, is_plain)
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


_ARRAY_TYPES = (np.ndarray, np.memmap)
_MOST_ROWS = 8
# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_MOST_ENTRIES = 2**27


@np.errstate(over="ignore", invalid="ignore")
def quick_values(
    kernel: Kernel,
    X: Matrix,
    support: Array,
    dual_coef: Array,
    intercept: Array,
    X_new: Matrix,
    prior_scores: Array | None = None,
) -> Array | None:
    """`Predictor.scores` from an estimator's attributes, or None to leave it to a `Predictor`."""
    if type(intercept) not in _ARRAY_TYPES or intercept.shape != np.shape(dual_coef)[:1]:
        return None
    if (sums := _quick_sums(kernel, X, support, dual_coef, X_new)) is None:
        return None
    scores = sums + intercept
    if not np.isfinite(scores).all():
        return None
    if prior_scores is not None:
        scores += prior_scores
    largest_values: Array | float = 1.0
    if kernel.function == "poly":
        origin = X_new[:1] * 0.0
        longest = _against_rows(X, support, origin, is_distance=True)[0].max()
        largest_values = kernel.largest_polynomial(np.sqrt(squared_norms(X_new) * longest))
    is_close = _is_close_call(scores, _slack(largest_values, dual_coef, intercept))
    return None if is_close.any() else scores


def _quick_sums(
    kernel: Kernel, X: Matrix, support: Array, dual_coef: Array, X_new: Matrix
) -> Array | None:
    """k(X_new, X[support]) @ dual_coef.T for a few new rows, or else None.

    Preparing tiles would cost many times more, so this reads the training rows in place. It uses no
    BLAS, and so needs no `managed_threads`. Sparse matrices must be CSR with no repeated entries.
    """
    is_rbf = kernel.function == "rbf" and kernel.has_plain_gamma
    if not (is_rbf or kernel.function == "poly") or X_new.shape[0] > _MOST_ROWS:
        return None
    if X.shape[1] != X_new.shape[1] or not _are_as_fitted(X, support, dual_coef):
        return None
    if X.size // X.shape[0] * len(support) > _MOST_ENTRIES:
        return None
    K, cancelled = _against_rows(X, support, X_new, is_distance=is_rbf)
    if is_rbf:
        scale = kernel.gamma / math.log(2)
        if not scale * cancelled <= SPARSE_NEAR:
            return None
        K *= -scale
        K = exp2(np.maximum(K, -2000.0, out=K))
    else:
        K = polynomial(K, kernel.gamma, kernel.coef0, kernel.degree)
    return np.einsum("ij,kj->ik", K, dual_coef)


def _against_rows(
    X: Matrix, support: Array, X_new: Matrix, is_distance: bool
) -> tuple[Array, float]:
    """Squared distances or else inner products, and the largest term that cancels in a distance."""
    loops = load("pbsvm.svm.kernels.loops")
    table = np.empty((X_new.shape[0], len(support)))
    if not sparse.issparse(X):
        for out, row in zip(table, dense(X_new), strict=True):
            loops.against_dense(X, support, row.copy(), is_distance, out)
        return table, 0.0
    new = X_new if sparse.issparse(X_new) else sparse.csr_array(X_new)
    rows = (X.data, X.indices, X.indptr)
    cancelled = 0.0
    for out, start, stop in zip(table, new.indptr[:-1], new.indptr[1:], strict=True):
        x = (new.data[start:stop].copy(), new.indices[start:stop].astype(np.intp))
        heads = np.full(min(2 << (64 * len(x[0])).bit_length(), 2**16), -1, np.int32)
        links = np.empty(len(x[0]), np.int32)
        size = loops.against_sparse(rows, support, x, (heads, links), is_distance, out)
        cancelled = max(cancelled, size)
    return table, cancelled


def _are_as_fitted(X: Matrix, support: Array, dual_coef: Array) -> bool:
    """Users may put anything in these attributes, and compiled code checks no index."""
    return bool(
        type(support) in _ARRAY_TYPES
        and type(dual_coef) in _ARRAY_TYPES
        and (support.dtype, dual_coef.dtype) == (np.intp, np.float64)
        and support.ndim == 1
        and dual_coef.shape[1:] == support.shape
        and len(support)
        and 0 <= support[0] <= support[-1] < X.shape[0]
        and (support[1:] > support[:-1]).all()
    )
