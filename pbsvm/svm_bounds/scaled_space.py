"""Feature spaces for a classifier whose columns were scaled on its own training rows.

The classifier's own feature map then depends on the counted rows, and no PAC-Bayes bound holds in
it. But the same function f also lies in a space that a few uncounted rows and a short description
fix. So the bound is made there, and accounts for the description. `docs/theory.md` has the proof.

The scores f(xᵢ) always come from the classifier's own kernel and rows. Only lengths and angles
come from the new space, as do the priors' vectors.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.bounds.terms import ScalerTerms
from pbsvm.data.matrices import dense, squared_norms
from pbsvm.data.sample import Sample
from pbsvm.svm.fit import FitState
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.kernel import Kernel
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.kernels.products import product
from pbsvm.svm.kernels.tiles import SMALL
from pbsvm.svm_bounds.anchors import draw_anchors
from pbsvm.svm_bounds.feature_space import Evaluated, FeatureSpace, centred
from pbsvm.svm_bounds.units import Units, units_of

#: The linear kernel's space is centred, so sparse rows are made dense, up to this many entries.
MOST_DENSE_ENTRIES = 2**25
# Variances between these ends leave room to square the new coordinates.
_LEAST_VARIANCE = 1e-200
_LARGEST_VARIANCE = 1e200
_LARGEST_COORDINATE = 1e100
_UNIT_RBF = Kernel("rbf", gamma=1.0)
# The scaled space needs three passes over a kernel, where the ordinary one needs one. Two of them
# only bound a norm, which is done in up to this many blocks. It may add this share to ‖f₀‖².
_MOST_BLOCKS = 4
_NEGLIGIBLE = 1e-4


def scaled_space(fit: FitState, seed: int) -> FeatureSpace:
    """For a fit with the RBF or the linear kernel."""
    sample = fit.sample
    kernel = fit.settings.feature_map
    is_anchor = draw_anchors(sample, seed)
    if not is_anchor.any():
        return EmptySpace(kernel, sample, "there are too few rows to set some aside")
    if not (kernel.is_linear or kernel.gamma):
        return EmptySpace(kernel, sample, "gamma is 0")
    units = units_of(sample, is_anchor)
    if (is_anchor | units.named).all():
        return EmptySpace(kernel, sample, "nearly every row has a column that the others lack")
    if not _is_in_range(sample.X, units, kernel):
        return EmptySpace(kernel, sample, "some columns' values are too large or too small")
    kind = ScaledLinearSpace if kernel.is_linear else ScaledRbfSpace
    space = kind(kernel, replace(sample, reserved=is_anchor | units.named), units)
    space.named = units.named
    space.n_drawn = space.sample.count(space.sample.reserved) - sample.count(sample.reserved)
    return space


def _is_in_range(X: Matrix, units: Units, kernel: Kernel) -> bool:
    variances = units.variances
    if not np.all((variances > _LEAST_VARIANCE) & (variances < _LARGEST_VARIANCE)):
        return False
    factor = 1 / math.sqrt(variances.min()) if kernel.is_linear else math.sqrt(kernel.gamma)
    return max(float(X.max()), -float(X.min())) * factor < _LARGEST_COORDINATE


class EmptySpace(FeatureSpace):
    """Where no short description exists, every row counts as an error, and the bounds are 1."""

    def __init__(self, kernel: Kernel, sample: Sample, cause: str) -> None:
        super().__init__(kernel, sample)
        self.notes = (
            f"The scaler cannot be accounted for, as {cause}, so the bounds are 1. "
            "CertifiedClassifier(pipeline), which holds rows out, has no such limit.",
        )

    def gaps(self, w: Predictor) -> tuple[Array, float]:
        return np.full(self.leads(w).shape, -np.inf), 0.0


class ScaledLinearSpace(FeatureSpace):
    """The kernel u·u′ + 1, where u = (x − mean) / √v. It is fixed by uncounted rows alone."""

    free_settings = ("fit_intercept", "intercept_scaling")

    def __init__(self, kernel: Kernel, sample: Sample, units: Units) -> None:
        self.units = units
        coordinates = (dense(sample.X) - units.means) / np.sqrt(units.variances)
        super().__init__(replace(kernel, offset=1.0), replace(sample, X=coordinates))
        self.scaler = ScalerTerms(sample.count(units.named))

    @np.errstate(over="ignore", invalid="ignore")
    def evaluate(self, classifiers: Sequence[Predictor], priors: Sequence[Predictor] = ()) -> None:
        """f(x) = w·x + β₀ has the weights w√v and the intercept β₀ + w·mean on u."""
        self._evaluate_own(priors)
        means = self.units.means
        for f in classifiers:
            coef = f.coef * np.sqrt(self.units.variances)[:, None]
            on_u = Predictor(self.kernel, self.sample.X, coef, f.intercept + means @ f.coef)
            self._evaluate_own([on_u])
            found = self._evaluated.pop(id(on_u))
            # The terms of the new intercept may have cancelled, so they count towards rounding.
            sizes = found.sizes + np.abs(f.intercept) + np.abs(means) @ np.abs(f.coef)
            self._evaluated[id(f)] = replace(found, predictor=f, sizes=sizes, scores=None)


class ScaledRbfSpace(FeatureSpace):
    """The kernel k_b + s², where k_b(x, x′) = exp(−Σ bⱼ (xⱼ − x′ⱼ)²).

    With d columns and the step h = min(0.5, 1.5 / √d), each bⱼ is γ rounded to a grid:

        zⱼ = round(ln(γ d vⱼ) / h)        bⱼ = exp(h zⱼ) / (d vⱼ)

    So in the raw columns' units, k_b depends only on uncounted rows and on the whole numbers z.
    """

    free_settings = ("gamma",)

    def __init__(self, kernel: Kernel, sample: Sample, units: Units) -> None:
        n_columns = sample.X.shape[1]
        step = min(0.5, 1.5 / math.sqrt(n_columns))
        exact = math.log(kernel.gamma) + math.log(n_columns) + np.log(units.variances)
        widths = np.rint(exact / step)
        #: bⱼ / γ, which is between exp(−1/4) and exp(1/4).
        self.ratios = np.exp(step * widths - exact)
        self.own_gram = Gram(replace(kernel, offset=0.0), sample.X, cache_bytes=0)
        # The kernel ignores a shift, and centred columns keep more of their digits.
        shifted = sample.X if sparse.issparse(sample.X) else sample.X - units.means
        stretched = _times_columns(shifted, math.sqrt(kernel.gamma) * np.sqrt(self.ratios))
        super().__init__(replace(kernel, gamma=1.0), replace(sample, X=stretched))
        # Rounding a row's coordinates moves its feature vector by about this much.
        self.rounding += 1e-15 * math.sqrt(squared_norms(stretched).max())
        median = int(np.sort(widths)[(n_columns - 1) // 2])
        spread = int(np.abs(widths - median).sum())
        self.scaler = ScalerTerms(sample.count(units.named), n_columns, median, spread)

    def mean_of(self, counted: Array) -> Predictor:
        """The bound needs no more of ŵ_p than an upper bound on its norm, which costs less."""
        mean = super().mean_of(counted)
        coef = centred(mean.coef)
        squared_norm = self._by_blocks(self.sample.X[mean.support], coef[mean.support])
        sizes = np.abs(mean.coef).sum(axis=0)
        self._evaluated[id(mean)] = Evaluated(
            mean, coef, mean.intercept, np.empty(0), squared_norm, sizes, None
        )
        return mean

    @np.errstate(over="ignore", invalid="ignore")
    def evaluate(self, classifiers: Sequence[Predictor], priors: Sequence[Predictor] = ()) -> None:
        """As every bⱼ > γ / 2, f₀ = Σ αᵢ k(xᵢ, ·) lies in the space of k_b.

        With gⱼ = γ bⱼ / (2bⱼ − γ), its squared norm there is

            ‖f₀‖² = Π [bⱼ / √(γ(2bⱼ − γ))] × Σ αᵢ αₗ k_g(xᵢ, xₗ)
        """
        self._evaluate_own([v for v in priors if id(v) not in self._evaluated])
        g_over_b = 1 / (2 * self.ratios - 1)
        factor = float(np.prod(self.ratios * np.sqrt(g_over_b)))
        for f in classifiers:
            sums = self.own_gram.dot(f.coef)
            alpha = centred(f.coef)
            rows = _times_columns(self.sample.X[f.support], np.sqrt(g_over_b))
            own_squared_norm = float(np.sum(alpha * sums))
            squared_norm = factor * self._squared_norm(rows, alpha[f.support], own_squared_norm)
            sizes = math.sqrt(factor) * np.abs(f.coef).sum(axis=0)
            self._evaluated[id(f)] = Evaluated(
                f, alpha, f.intercept, centred(sums), squared_norm, sizes, sums + f.intercept
            )

    def _squared_norm(self, rows: Matrix, alpha: Array, estimate: float) -> float:
        """An upper bound on Σ αᵢ αₗ exp(−‖xᵢ − xₗ‖²), which is close to the estimate.

        Most rows have only the prior's share η/m as their coefficient. Taking the pairs of such
        rows `_by_blocks` saves much of the work, and adds next to nothing.
        """
        squares = np.sum(alpha**2, axis=1)
        order = np.argsort(squares, kind="stable")
        added = (_MOST_BLOCKS - 1) * np.cumsum(squares[order])
        small, large = np.split(order, [np.count_nonzero(added < _NEGLIGIBLE * estimate)])
        total = self._by_blocks(rows[small], alpha[small])
        if len(large):
            total += _exact_squared_norm(rows[large], alpha[large])
        if len(large) and len(small):
            across = product(_UNIT_RBF.tiles(rows[small], rows[large]), alpha[large])
            total += 2 * float(np.sum(alpha[small] * across))
        return total

    def _by_blocks(self, rows: Matrix, alpha: Array) -> float:
        """An upper bound on the same sum, by the triangle inequality over random blocks of rows.

        B blocks take 1/B of the work, and add about (B − 1) Σ αᵢ².
        """
        if not len(alpha):
            return 0.0
        n_blocks = min(max(len(alpha) // SMALL, 1), _MOST_BLOCKS)
        shuffled = np.random.default_rng(0).permutation(len(alpha))
        norm = 0.0
        for block in np.array_split(shuffled, n_blocks):
            slack = self.rounding * np.sum(np.abs(alpha[block]).sum(axis=0) ** 2)
            norm += math.sqrt(abs(_exact_squared_norm(rows[block], alpha[block])) + slack)
        return norm * norm


def _exact_squared_norm(rows: Matrix, alpha: Array) -> float:
    return float(np.sum(alpha * Gram(_UNIT_RBF, rows, cache_bytes=0).dot(alpha)))


def _times_columns(X: Matrix, factors: Array) -> Matrix:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), X.shape)
    return X * factors
