"""Classifiers that are linear in a kernel's feature space.

The fast ways to sum a kernel round differently in different batches, and drop its tiniest values.
So a row whose label that could change is scored again, alone and in plain float64. Every row then
has the label that the plain sum gives it, whichever way it came. A given prior's scores cannot be
redone so, and a tie that is within their rounding is made exact.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, dense, times, transposed_times
from pbsvm.svm.kernels.kernel import Kernel, overflow
from pbsvm.svm.kernels.products import product
from pbsvm.svm.kernels.tiles import Tiles

# Preparing new rows makes dense copies, so this many entries are prepared at a time.
_BATCH_ENTRIES = 2**23
_BATCH_SCORES = 2**21
LOOPS = "pbsvm.svm.kernels.loops"
# No way to sum a score's terms is off by more than about a hundredth of this share of their size.
CLOSE = 1e-11
#: A given prior's own sums are unknown, and may be off by this share of a row's largest score.
PRIOR_ROUNDING = 1e-9


def largest(scores: Array) -> Array:
    """Each row's class index: by the sign of one score, or the first largest of several."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def half_difference(class_scores: Array, first: ArrayLike, second: ArrayLike) -> Array:
    """A given prior's score for each pair of classes, from its scores for the classes."""
    return (class_scores[:, np.ravel(first)] - class_scores[:, np.ravel(second)]) / 2


def rounding_of(largest_values: Array | float, sizes: Array, intercept: Array) -> Array:
    """The most that rounding can move each score, if its coefficients' sizes have these sums."""
    return np.multiply.outer(largest_values, CLOSE * sizes) + CLOSE * np.abs(intercept)


def prior_rounding(prior_scores: Array) -> Array:
    """For each row, how far its batch may move a given prior's part of its scores."""
    return PRIOR_ROUNDING * np.abs(prior_scores).max(axis=1, keepdims=True)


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
        if self.kernel.is_linear:
            return [predictor.scores(X) for predictor in predictors]
        coef = np.hstack([predictor.coef for predictor in predictors])
        intercept = np.hstack([predictor.intercept for predictor in predictors])
        together = replace(self, coef=coef, intercept=intercept)._scores(X)
        parts = zip(predictors, np.hsplit(together, len(predictors)), strict=True)
        return [predictor.settled(scores, X) for predictor, scores in parts]

    @np.errstate(over="ignore", invalid="ignore")
    def settled(self, scores: Array, X: Matrix, prior_scores: Array | None = None) -> Array:
        """These values of f(x) plus a given prior's part, with the close calls scored again."""
        if prior_scores is None:
            return self._rescored(scores, X, None)
        scores = self._rescored(scores + prior_scores, X, prior_scores)
        return self.with_exact_ties(scores, prior_rounding(prior_scores))

    def _rescored(self, scores: Array, X: Matrix, prior_scores: Array | None) -> Array:
        if self.kernel.is_linear and (sparse.issparse(X) or sparse.issparse(self.coef)):
            return scores  # A sparse product already takes each row alone.
        columns = None
        if self.kernel.function == "poly" or callable(self.kernel.function):
            if not len(self.support):
                return scores
            columns = self._columns
        slack = rounding_of(self.kernel.largest_values(X, columns), self._sizes, self.intercept)
        if len(close := np.flatnonzero(self.is_close_call(scores, slack))):
            scores = scores.copy(order="K")
            scores[close] = self._scores(X[close], is_plain=True)
            if prior_scores is not None:
                scores[close] += prior_scores[close]
        return scores

    def with_exact_ties(self, scores: Array, slack: Array) -> Array:
        """Scores within the slack of a tie are made to tie, which `decide` settles by a rule."""
        level = scores.max(axis=1, keepdims=True) if scores.shape[1] > 1 else 0.0
        return np.where(np.abs(scores - level) <= slack, level, scores)

    @cached_property
    def support(self) -> Array:
        """The positions of the rows that have a coefficient."""
        return np.flatnonzero(self.coef.any(axis=1))

    @cached_property
    def _columns(self) -> Matrix:
        return self.kernel.columns(self.rows, self.support)

    @cached_property
    def _sizes(self) -> Array:
        parts = batches(len(self.coef), _BATCH_SCORES // 8 // self.coef.shape[1] + 1)
        start = np.zeros(self.coef.shape[1])
        return sum((np.abs(self.coef[part]).sum(axis=0) for part in parts), start)

    def is_close_call(self, scores: Array, slack: Array) -> Array:
        """The rows for which `decide` could change if the scores moved by the slack."""
        if scores.shape[1] == 1:
            return (np.abs(scores) < slack)[:, 0]
        top = scores.max(axis=1, keepdims=True)
        slack = slack.sum(axis=-1, keepdims=True)
        return (top - scores <= slack + CLOSE * np.abs(top)).sum(axis=1) > 1

    def joined(self, tables: Array) -> Array:
        """Each problem's sum, from tables of sums over each class. Here all rows are one class."""
        return tables[:, 0]

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, X: Matrix, is_plain: bool = False) -> Array:
        if not self.kernel.is_linear:
            scores = self._kernel_scores(X, is_plain)
        elif is_plain:
            scores = self.kernel.plain_product(X, None, self.coef)
        elif sparse.issparse(self.coef):
            scores = dense(sparse.csr_array(X) @ self.coef)
        else:
            scores = times(X, self.coef)
        scores += self.intercept
        if not np.isfinite(scores).all():
            raise overflow("The decision values")
        return scores

    def row_batches(self, n_rows: int, n_predictors: int = 1) -> list[slice]:
        """Batches of rows whose scores take little memory, however many pairs there are."""
        return batches(n_rows, _BATCH_SCORES // (n_predictors * len(self.intercept)) + 1)

    def by_problem(self, class_scores: Array) -> Array:
        """A given prior's scores, with a column for each two-class problem."""
        return class_scores

    def by_class(self, scores: Array) -> Array:
        """A score for each class, or the one score of two classes."""
        return scores

    def decide(self, scores: Array) -> Array:
        """Each row's class index."""
        return largest(scores)

    def classify(self, X: Matrix, class_scores: Array | None = None) -> Array:
        """Each row's class index, with a given prior's scores for the classes if there is one."""
        return self.summarise(self.decide, X, class_scores)

    @property
    def has_small_classes(self) -> bool:
        """Whether most of the work is in the pairs of classes, and little in the kernel."""
        return False

    def summarise(
        self, summary: Callable[[Array], Array], X: Matrix, class_scores: Array | None = None
    ) -> Array:
        """Apply a function such as `decide` to the scores plus a given prior's, in batches."""
        parts = []
        row_batches = self.row_batches(X.shape[0])
        for rows in row_batches:
            batch = X if len(row_batches) == 1 else X[rows]  # A slice of sparse rows is a copy.
            prior_scores = None if class_scores is None else self.by_problem(class_scores[rows])
            parts.append(summary(self.scores(batch, prior_scores)))
        return np.concatenate(parts)

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        sums = np.zeros((X.shape[0], self.coef.shape[1]))
        if not len(self.support):
            return sums
        coef = self.coef[self.support]
        if is_plain:
            return self.kernel.plain_product(X, self._columns, coef)
        for batch, tiles in self._tiles(X):
            sums[batch] = product(tiles, coef)
        return sums

    def _tiles(self, X: Matrix) -> Iterator[tuple[slice, Tiles]]:
        """The kernel between each batch of X and the support vectors."""
        stays_sparse = sparse.issparse(X) and sparse.issparse(self.rows)
        size = 2**14 if stays_sparse else max(_BATCH_ENTRIES // X.shape[1], 1)
        for batch in batches(X.shape[0], size):
            yield batch, self.kernel.tiles(X[batch], self._columns)
