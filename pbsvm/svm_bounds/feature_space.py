"""From predictors to the margins and inner products that PAC-Bayes takes, in float64.

Each quantity is moved to its safe side by a bound on its rounding error. That is negligible for a
sound model, and keeps cancellation among huge coefficients from passing for a small norm.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.expectation import mean_coefficients
from pbsvm.bounds.pac_bayes.theorem import Direction
from pbsvm.bounds.terms import ScalerTerms
from pbsvm.data.matrices import times
from pbsvm.data.sample import Sample
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.kernel import Kernel, not_psd, psd_rounding
from pbsvm.svm.kernels.predictor import Predictor, prior_rounding
from pbsvm.svm.kernels.tiles import SMALL
from pbsvm.svm.settings import Settings
from pbsvm.svm.training import FittedPrior

_ROUNDING = 1e-13
# A norm below this may have lost digits to underflow, and is taken for zero.
_TINY = 1e-145


@dataclass(frozen=True)
class Evaluated:
    """What the bounds need of a predictor's weights, whatever the intercept's constant feature.

    With several classes, the mean over the classes is taken off `coef` and `sums`.
    """

    predictor: Predictor
    coef: Array
    intercept: Array
    #: The scores of the training rows, before the intercept.
    sums: Array
    #: That of the weights, without the intercept's. A scaled space may give an upper bound.
    squared_norm: float
    #: For each problem, the norm that those weights would have if nothing in them cancelled.
    sizes: Array
    #: The predictor's own scores, with no mean taken off, if they were worked out.
    scores: Array | None


class FeatureSpace:
    """The feature space as the training rows span it. Refuses a kernel that has none."""

    #: How the space was picked, as `Terms` records it. The fit's own space has none of these.
    n_drawn = 0
    scaler: ScalerTerms | None = None
    intercept_scaling: float | None = None
    #: The fit's hyperparameters that this space does not depend on, and that so have no penalty.
    free_settings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __init__(self, kernel: Kernel, sample: Sample) -> None:
        if kernel.function == "poly" and kernel.coef0 < 0:
            raise ValueError(
                "A polynomial kernel with coef0 < 0 is not positive semi-definite, so it has no "
                "certificate. Use coef0 >= 0."
            )
        self.kernel = kernel
        self.sample = sample
        #: The uncounted rows that were picked by their content, and so cannot be anchors.
        self.named = np.zeros(len(sample), bool)
        self.rounding = _ROUNDING if kernel.is_known_psd else psd_rounding(kernel, sample.X)
        # A small matrix is kept, as both the scores and the expectation prior's radius need it.
        cache_bytes = 0 if kernel.is_linear else 8 * SMALL**2
        self.gram = Gram(replace(kernel, offset=0.0), sample.X, cache_bytes)
        self.inverse_norms = self._inverse_norms()
        self._evaluated: dict[int, Evaluated] = {}

    def _inverse_norms(self) -> Array:
        norms = np.sqrt(self.gram.diagonal + self.kernel.offset)
        return 1 / np.where(norms > _TINY, norms, np.inf)

    def with_intercept_scaling(self, scaling: float) -> Self:
        """The space with another constant feature. What one evaluates, the other knows too."""
        space = copy(self)
        space.intercept_scaling = scaling
        space.kernel = replace(self.kernel, offset=scaling**2)
        space.inverse_norms = space._inverse_norms()
        return space

    def settings_for(self, settings: Settings) -> Settings:
        """Those with which a fit of `sample` lies in this space."""
        return replace(
            settings,
            gamma_value=self.kernel.gamma,
            fit_intercept=self.kernel.offset > 0,
            intercept_scaling=math.sqrt(self.kernel.offset),
        )

    def mean_of(self, counted: Array) -> Predictor:
        """ŵ_p: the mean of yψ(x) over the counted rows."""
        sample = self.sample
        dual = mean_coefficients(sample.signs, self.inverse_norms, sample.scope(counted))
        return Predictor.from_dual(self.kernel, sample.X, dual)

    def evaluate(self, classifiers: Sequence[Predictor], priors: Sequence[Predictor] = ()) -> None:
        """Score the training rows in one kernel pass. The methods below take these predictors."""
        self._evaluate_own([*priors, *classifiers])

    @np.errstate(over="ignore", invalid="ignore")
    def _evaluate_own(self, predictors: Sequence[Predictor]) -> None:
        """For predictors that are written in this space's own kernel and rows."""
        distinct = {id(predictor): predictor for predictor in predictors}
        if not distinct:
            return
        stacked = np.hstack([predictor.coef for predictor in distinct.values()])
        if self.kernel.is_linear:
            products = times(self.sample.X, stacked)
        else:
            products = self.gram.dot(stacked)
        for w, sums in zip(distinct.values(), np.hsplit(products, len(distinct)), strict=True):
            coef = centred(w.coef)
            if self.kernel.is_linear:
                squared_norm = np.sum(coef * coef)
                sizes = np.linalg.norm(w.coef, axis=0)
            else:
                squared_norm = np.sum(coef * centred(sums))
                sizes = np.sqrt(self.gram.diagonal) @ np.abs(w.coef)
            self._evaluated[id(w)] = Evaluated(
                w, coef, w.intercept, centred(sums), float(squared_norm), sizes, sums + w.intercept
            )

    def _constants(self, w: Evaluated) -> Array:
        """The weights of the constant feature."""
        return w.intercept / math.sqrt(self.kernel.offset or 1.0)

    @np.errstate(over="ignore", invalid="ignore")
    def _magnitude(self, w: Evaluated) -> float:
        """The norm that all the weights would have if nothing in them cancelled."""
        return float(np.linalg.norm(w.sizes + np.abs(self._constants(w))))

    def known_scores(self, w: Predictor) -> Array | None:
        """`w.scores` of its training rows, if `evaluate` has done most of that work."""
        evaluated = self._evaluated.get(id(w))
        if evaluated is None or evaluated.scores is None:
            return None
        return w.settled(evaluated.scores, w.rows)

    @np.errstate(over="ignore", invalid="ignore")
    def inner(self, w: Predictor, v: Predictor) -> tuple[float, float]:
        """A lower and an upper bound on w·v, where v is a prior's vector or w itself."""
        first = self._evaluated[id(w)]
        second = self._evaluated[id(v)]
        if w is v:
            value = first.squared_norm
        elif self.kernel.is_linear:
            value = np.sum(first.coef * second.coef)
        else:
            # By the reproducing property, w · Σ aᵢ φ(xᵢ) = Σ aᵢ w(xᵢ).
            value = np.sum(second.coef * first.sums)
        value += centred(self._constants(first)) @ centred(self._constants(second))
        slack = self.rounding * self._magnitude(first) * self._magnitude(second)
        return float(value - slack), float(value + slack)

    def norm(self, w: Predictor) -> tuple[float, float]:
        """A lower and an upper bound on ‖w‖."""
        low, high = self.inner(w, w)
        if high < -(_TINY**2):
            raise not_psd()
        return math.sqrt(low if low > 0 else 0.0), math.sqrt(abs(high))

    @np.errstate(over="ignore", invalid="ignore")
    def leads(self, w: Predictor, prior_scores: Array | float = 0.0) -> Array:
        """Lower bounds on how far each row's class is ahead of each rival, divided by ‖φ(x)‖."""
        evaluated = self._evaluated[id(w)]
        scores = evaluated.sums + centred(evaluated.intercept) + prior_scores
        slack = 2 * prior_rounding(np.atleast_2d(prior_scores))
        leads = (_leads(scores, self.sample.labels) - slack) * self.inverse_norms[:, None]
        leads -= 2 * self.rounding * self._magnitude(evaluated)
        leads[self.inverse_norms == 0] = -np.inf
        if np.isfinite(scores).all() and (leads < np.inf).all():
            return leads
        return np.full(leads.shape, -np.inf)

    def gaps(self, w: Predictor) -> tuple[Array, float]:
        """The gaps that `risk` describes, and the ‖w‖ that they are divided by: 0 if unusable."""
        leads = self.leads(w)
        norm = self.norm(w)[1]
        if not _TINY < norm < math.inf:
            return np.full(leads.shape, -np.inf), 0.0
        if np.max(leads) > norm * (1 + 1e-6):  # Cauchy and Schwarz rule this out for a true kernel.
            raise not_psd()
        return leads / norm, norm

    def unit_scores(self, w: Predictor, rows: Array, norm: float) -> tuple[Array, float]:
        """w·ψ(x) / norm at these rows, and a bound on its error. Both are 0 if the norm is."""
        evaluated = self._evaluated[id(w)]
        if not (norm and np.isfinite(evaluated.sums).all()):
            return np.zeros(evaluated.sums[rows].shape), 0.0
        scores = (evaluated.sums[rows] + centred(evaluated.intercept)) * self.inverse_norms[
            rows, None
        ]
        return scores / norm, 2 * self.rounding * self._magnitude(evaluated) / norm

    def direction(self, w: Predictor, norm: float, v: FittedPrior) -> Direction:
        """v as it is, against the unit vector w / norm."""
        along = self.inner(w, v.predictor)[0] / norm if norm else 0.0
        return Direction(v.unseen, along, self.norm(v.predictor)[1] ** 2)

    def unit_direction(self, w: Predictor, norm: float, v: FittedPrior) -> Direction:
        """v's unit vector, or zero, against the unit vector w / norm."""
        evaluated = self._evaluated[id(v.predictor)]
        if not (evaluated.coef.any() or centred(evaluated.intercept).any()):
            return Direction(v.unseen, 0.0, 0.0)
        if not norm:
            return Direction(v.unseen, 0.0, 1.0)
        low, high = self.norm(v.predictor)
        along = self.inner(w, v.predictor)[0] / norm
        if along >= 0 and _TINY < high < math.inf:
            return Direction(v.unseen, min(along / high, 1.0), 1.0)
        if -low < along < 0 and low > _TINY:
            return Direction(v.unseen, along / low, 1.0)
        return Direction(v.unseen, -1.0, 1.0)


def centred(columns: Array) -> Array:
    """Taking off the mean over several classes changes no prediction, and shortens the vector."""
    return columns - columns.mean(axis=-1, keepdims=True) if columns.shape[-1] > 1 else columns


def _leads(scores: Array, labels: Array) -> Array:
    """How far the true class is ahead of each rival, in units of the posterior's noise."""
    n_rows, n_outputs = scores.shape
    if n_outputs == 1:
        return scores * (2 * labels[:, None] - 1)
    is_true = labels[:, None] == np.arange(n_outputs)
    return (scores[is_true][:, None] - scores[~is_true].reshape(n_rows, -1)) / math.sqrt(2)
