"""Classifiers that are linear in a kernel's feature space.

The fast ways to sum a kernel round differently in different batches, and drop its tiniest values.
So a row whose label that could change is scored again, alone and in plain float64. Every row then
has the label that the plain sum gives it, whichever way it came.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import batches, dense, times, transposed_times
from pbsvm.runtime.loading import load
from pbsvm.svm.kernels.kernel import Kernel, overflow
from pbsvm.svm.kernels.products import product, run_all
from pbsvm.svm.kernels.tiles import SPARSE_NEAR, Tiles, exp2, polynomial

# Preparing new rows makes dense copies, so this many entries are prepared at a time.
_BATCH_ENTRIES = 2**23
_BATCH_SCORES = 2**21
# With at most this many support vectors a class, one compiled loop beats a product for each class.
_FEW_VECTORS = 64
_LOOPS = "pbsvm.svm.kernels.loops"
# No way to sum a score's terms is off by more than about a hundredth of this share of their size.
_CLOSE = 1e-11


def largest(scores: Array) -> Array:
    """Each row's class index: by the sign of one score, or the first largest of several."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def half_difference(class_scores: Array, first: ArrayLike, second: ArrayLike) -> Array:
    """A given prior's score for each pair of classes, from its scores for the classes."""
    return (class_scores[:, np.ravel(first)] - class_scores[:, np.ravel(second)]) / 2


def _slack(largest_values: Array | float, sizes: Array, intercept: Array) -> Array:
    """The most that rounding can move each score, if its coefficients' sizes have these sums."""
    return np.multiply.outer(largest_values, _CLOSE * sizes) + _CLOSE * np.abs(intercept)


def _is_close_call(scores: Array, slack: Array) -> Array:
    """The rows for which `largest` could change if the scores moved by the slack."""
    if scores.shape[1] == 1:
        return (np.abs(scores) < slack)[:, 0]
    top = scores.max(axis=1, keepdims=True)
    slack = slack.sum(axis=-1, keepdims=True)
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
        if prior_scores is not None:
            scores = scores + prior_scores
        if self.kernel.is_linear and (sparse.issparse(X) or sparse.issparse(self.coef)):
            return scores  # A sparse product already takes each row alone.
        columns = None
        if self.kernel.function == "poly" or callable(self.kernel.function):
            if not len(self._support):
                return scores
            columns = self._columns
        slack = _slack(self.kernel.largest_values(X, columns), self._sizes, self.intercept)
        if len(close := np.flatnonzero(self._is_close_call(scores, slack))):
            scores = scores.copy(order="K")
            scores[close] = self._scores(X[close], is_plain=True)
            if prior_scores is not None:
                scores[close] += prior_scores[close]
        return scores

    @cached_property
    def _support(self) -> Array:
        return np.flatnonzero(self.coef.any(axis=1))

    @cached_property
    def _columns(self) -> Matrix:
        return self.kernel.columns(self.rows, self._support)

    @cached_property
    def _sizes(self) -> Array:
        return np.abs(self.coef).sum(axis=0)

    def _is_close_call(self, scores: Array, slack: Array) -> Array:
        return _is_close_call(scores, slack)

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
        for rows in self.row_batches(X.shape[0]):
            prior_scores = None if class_scores is None else self.by_problem(class_scores[rows])
            parts.append(summary(self.scores(X[rows], prior_scores)))
        return np.concatenate(parts)

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        sums = np.zeros((X.shape[0], self.coef.shape[1]))
        if not len(self._support):
            return sums
        coef = self.coef[self._support]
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


@dataclass(frozen=True)
class PairwisePredictor(Predictor):
    """A score for each pair of three or more classes, which is positive for the first of the two.

    As in libsvm, a row's coefficients are those against each of the other classes, in order.
    """

    #: The class index of each of `rows`.
    labels: Array
    n_classes: int

    def totals(self, for_first: Array, for_second: Array) -> Array:
        """Each class's sum over its pairs, from tables of what a pair gives to either class."""
        sums = np.zeros((self.n_classes, len(for_first)))
        tables = map(np.ascontiguousarray, (for_first.T, for_second.T))
        load(_LOOPS).total_pairs(*tables, sums)
        return sums.T

    def decide(self, scores: Array) -> Array:
        """The first class with the most votes, as in libsvm."""
        return self.totals(scores > 0, scores <= 0).argmax(axis=1)

    @property
    def has_small_classes(self) -> bool:
        return not self.kernel.is_linear and 0 < len(self._support) <= _FEW_VECTORS * self.n_classes

    @np.errstate(over="ignore", invalid="ignore")
    def classify(self, X: Matrix, class_scores: Array | None = None) -> Array:
        if not self.has_small_classes:
            return super().classify(X, class_scores)
        winners = np.empty(X.shape[0], np.intp)
        model = (self.coef[self._support], np.array(self.intercept, float), self._starts)
        largest = np.broadcast_to(self.kernel.largest_values(X, self._columns), winners.shape)

        def find(rows: slice, K: Array) -> None:
            priors = np.zeros((len(K), self.n_classes))
            if class_scores is not None:
                priors += class_scores[rows]
            load(_LOOPS).find_unbeaten(
                model, K, priors, largest[rows].copy(), _CLOSE, winners[rows]
            )

        self._visit_kernel(X, find)
        if len(rest := np.flatnonzero(winners < 0)):
            priors = None if class_scores is None else class_scores[rest]
            winners[rest] = super().classify(X[rest], priors)
        return winners

    def _visit_kernel(self, X: Matrix, work: Callable[[slice, Array], None]) -> None:
        """Pass on the kernel between the support vectors and X, a few rows of X at a time."""
        if found := _quick_kernel(self.kernel, self.rows, self._support, X):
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
    def _support(self) -> Array:
        """In order of class, as a copy for prediction has them, so that the two round alike."""
        support = np.flatnonzero(self.coef.any(axis=1))
        return support[np.argsort(self.labels[support], kind="stable")]

    @cached_property
    def _columns(self) -> Matrix:
        return self._support if self.kernel.is_precomputed else self.rows[self._support]

    @cached_property
    def _starts(self) -> Array:
        """Where each class starts in `_support`, and where the last one ends."""
        return np.searchsorted(self.labels[self._support], np.arange(self.n_classes + 1))

    @cached_property
    def _sizes(self) -> Array:
        if self.kernel.is_linear:
            return np.abs(self.coef).sum(axis=0)
        numbers = pair_numbers(self.n_classes)[self.labels]
        return np.bincount(numbers.ravel(), np.abs(self.coef).ravel(), len(self.intercept))

    def _is_close_call(self, scores: Array, slack: Array) -> Array:
        return np.any(np.abs(scores) < slack, axis=1)

    def _kernel_scores(self, X: Matrix, is_plain: bool) -> Array:
        coef = self.coef[self._support]
        # `scores_of_each` puts several predictors side by side.
        n_predictors = coef.shape[1] // (self.n_classes - 1)
        scores = np.zeros((n_predictors, math.comb(self.n_classes, 2), X.shape[0]))

        def add(rows: slice, K: Array) -> None:
            by_vector = np.ascontiguousarray(K.T)
            load(_LOOPS).sum_pairs(by_vector, coef, self._starts, scores, rows.start)

        if len(coef) and is_plain:
            for position, K in self.kernel.plain_rows(X, self._columns):
                add(slice(position, position + 1), K)
        elif len(coef) and (self.has_small_classes or X.shape[0] <= _MOST_ROWS):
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
    if not _are_as_fitted(X, support, dual_coef, intercept):
        return None
    if (found := _quick_kernel(kernel, X, support, X_new)) is None:
        return None
    K, largest_value = found
    scores = np.empty((len(K), len(intercept)))
    sizes = np.empty(len(intercept))
    load(_LOOPS).weigh(K, dual_coef, scores, sizes)
    scores += intercept
    if not np.isfinite(scores).all():
        return None
    if prior_scores is not None:
        scores += prior_scores
    is_close = _is_close_call(scores, _slack(largest_value, sizes, intercept))
    return None if is_close.any() else scores


def _quick_kernel(
    kernel: Kernel, X: Matrix, support: Array, X_new: Matrix
) -> tuple[Array, float] | None:
    """k(X_new, X[support]) for a few new rows, and a limit on its size; or else None.

    Preparing tiles would cost many times more, so this reads the training rows in place. It uses no
    BLAS, and so needs no `managed_threads`. Sparse matrices must be CSR with no repeated entries.
    """
    is_rbf = kernel.function == "rbf" and kernel.has_plain_gamma
    if not (is_rbf or kernel.function == "poly") or X_new.shape[0] > _MOST_ROWS:
        return None
    if X.shape[1] != X_new.shape[1] or not len(support):
        return None
    if X.size // X.shape[0] * len(support) > _MOST_ENTRIES:
        return None
    K, squares = _against_rows(X, support, X_new, is_distance=is_rbf)
    if not is_rbf:
        largest_value = float(kernel.largest_polynomial(np.array(squares / 2)))
        return polynomial(K, kernel.gamma, kernel.coef0, kernel.degree), largest_value
    scale = kernel.gamma / math.log(2)
    if not scale * squares <= SPARSE_NEAR:
        return None
    K *= -scale
    return exp2(np.maximum(K, -2000.0, out=K)), 1.0


def _against_rows(
    X: Matrix, support: Array, X_new: Matrix, is_distance: bool
) -> tuple[Array, float]:
    """Squared distances or else inner products, and a limit on |row|² + |x|² if it matters."""
    loops = load(_LOOPS)
    table = np.empty((X_new.shape[0], len(support)))
    squares = 0.0
    if not sparse.issparse(X):
        for out, row in zip(table, dense(X_new), strict=True):
            squares = max(squares, loops.against_dense(X, support, row.copy(), is_distance, out))
        return table, squares
    new = X_new if sparse.issparse(X_new) else sparse.csr_array(X_new)
    rows = (X.data, X.indices, X.indptr)
    for out, start, stop in zip(table, new.indptr[:-1], new.indptr[1:], strict=True):
        x = (new.data[start:stop].copy(), new.indices[start:stop].astype(np.intp))
        heads = np.full(min(2 << (64 * len(x[0])).bit_length(), 2**16), -1, np.int32)
        links = np.empty(len(x[0]), np.int32)
        size = loops.against_sparse(rows, support, x, (heads, links), is_distance, out)
        squares = max(squares, size)
    return table, squares


def _are_as_fitted(X: Matrix, support: Array, dual_coef: Array, intercept: Array) -> bool:
    """Users may put anything in the attributes, and compiled code checks no index."""
    return (
        all(type(array) in _ARRAY_TYPES for array in (support, dual_coef, intercept))
        and (support.dtype, dual_coef.dtype) == (np.intp, np.float64)
        and support.ndim == intercept.ndim == 1
        and dual_coef.shape == (len(intercept), len(support))
        and len(support) > 0
        and 0 <= support[0] <= support[-1] < X.shape[0]
        and bool((support[1:] > support[:-1]).all())
    )
