"""From weight vectors to the margins and inner products that the theorems take, in float64.

Each quantity is moved to its safe side by a bound on its rounding error. That is negligible for a
sound model, and keeps cancellation among huge coefficients from passing for a small norm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.priors import Evidence, Part
from pbsvm.bounds.scope import Scope
from pbsvm.data.sample import Sample
from pbsvm.fitting.training import FittedPrior
from pbsvm.kernels.gram import Gram
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.matrices import times
from pbsvm.kernels.psd import not_psd, psd_rounding
from pbsvm.kernels.vectors import Vectors, sum_of_rows

_ROUNDING = 1e-13
# A norm below this may have lost digits to underflow, and is taken for zero.
_TINY = 1e-145


@dataclass(frozen=True)
class _Evaluated:
    vectors: Vectors
    #: The decision values at the training rows, before the intercept.
    sums: Array
    #: The norm that the vectors would have if nothing in them cancelled.
    magnitude: float
    #: The decision values themselves, from before any centring.
    scores: Array


class Space:
    """The feature space as the training rows span it. Refuses a kernel that has none."""

    def __init__(self, kernel: Kernel, sample: Sample) -> None:
        if kernel.function == "poly" and kernel.coef0 < 0:
            raise ValueError(
                "A polynomial kernel with coef0 < 0 is not positive semi-definite, so it has no "
                "certificate. Use coef0 >= 0."
            )
        self.kernel, self.sample = kernel, sample
        self.rounding = _ROUNDING if kernel.is_known_psd else psd_rounding(kernel, sample.X)
        self.gram = Gram(replace(kernel, offset=0.0), sample.X, cache_bytes=0)
        norms = np.sqrt(self.gram.diagonal + kernel.offset)
        self.inverse_norms = 1 / np.where(norms > _TINY, norms, np.inf)

    def measure(
        self,
        counted: Array,
        classifiers: Sequence[Vectors],
        priors: Sequence[dict[str, tuple[FittedPrior, ...]]],
    ) -> list[tuple[Evidence, Array]]:
        """Each classifier's evidence, and its class for each row, from one kernel pass."""
        scope, shares = Scope(self.sample.draws, counted), np.zeros(len(counted))
        shares[counted] = self.inverse_norms[counted] * scope.weights / scope.size
        mean = sum_of_rows(self.kernel, self.sample.X, self.sample.signs * shares[:, None])
        fitted = [prior.vectors for own in priors for some in own.values() for prior in some]
        with np.errstate(over="ignore", invalid="ignore"):
            done = self._evaluate([mean, *classifiers, *fitted])
            return [
                self._evidence(counted, done[id(w)], done[id(mean)], own, done)
                for w, own in zip(classifiers, priors, strict=True)
            ]

    def _evaluate(self, batch: list[Vectors]) -> dict[int, _Evaluated]:
        distinct = {id(vectors): vectors for vectors in batch}
        stacked = np.hstack([vectors.coef for vectors in distinct.values()])
        sums = times(self.sample.X, stacked) if self.kernel.is_linear else self.gram.dot(stacked)
        parts = np.hsplit(sums, len(distinct))
        return {
            key: _Evaluated(
                Vectors(_centred(vectors.coef), _centred(vectors.intercept)),
                _centred(part),
                self._magnitude(vectors),
                part + vectors.intercept,
            )
            for (key, vectors), part in zip(distinct.items(), parts, strict=True)
        }

    def _constant_weights(self, vectors: Vectors) -> Array:
        return vectors.intercept / math.sqrt(self.kernel.offset or 1.0)

    def _magnitude(self, vectors: Vectors) -> float:
        if self.kernel.is_linear:
            sizes = np.linalg.norm(vectors.coef, axis=0)
        else:
            sizes = np.sqrt(self.gram.diagonal) @ np.abs(vectors.coef)
        return float(np.linalg.norm(sizes + np.abs(self._constant_weights(vectors))))

    def _inner(self, a: _Evaluated, b: _Evaluated) -> tuple[float, float]:
        """A lower and an upper bound on a·b."""
        value = np.sum(a.vectors.coef * (b.vectors.coef if self.kernel.is_linear else b.sums))
        value += self._constant_weights(a.vectors) @ self._constant_weights(b.vectors)
        slack = self.rounding * a.magnitude * b.magnitude
        return float(value - slack), float(value + slack)

    def _norm(self, a: _Evaluated) -> tuple[float, float]:
        low, high = self._inner(a, a)
        if high < -(_TINY**2):
            raise not_psd()
        return math.sqrt(low if low > 0 else 0.0), math.sqrt(abs(high))

    def _evidence(
        self,
        counted: Array,
        w: _Evaluated,
        mean: _Evaluated,
        priors: dict[str, tuple[FittedPrior, ...]],
        done: dict[int, _Evaluated],
    ) -> tuple[Evidence, Array]:
        scores, norm = w.sums + w.vectors.intercept, self._norm(w)[1]
        if _TINY < norm < math.inf and np.isfinite(scores).all():
            leads = _leads(scores, self.sample.labels) * self.inverse_norms[:, None]
            gaps = (leads - 2 * self.rounding * w.magnitude) / norm
            if np.max(gaps) > 1 + 1e-6:  # Cauchy and Schwarz rule this out for a true kernel
                raise not_psd()
            gaps[self.inverse_norms == 0] = -np.inf
        else:
            gaps, norm = np.full((len(scores), max(scores.shape[1] - 1, 1)), -np.inf), 0.0
        along = self._inner(w, mean)[0] / norm if norm else 0.0
        fitted = {
            name: [
                Part(u.unseen, *self._unit_direction(w, norm, done[id(u.vectors)])) for u in some
            ]
            for name, some in priors.items()
        }
        toward_mean = Part(counted, along, self._norm(mean)[1] ** 2)
        return Evidence(gaps, scores.shape[1], toward_mean, fitted), predicted_labels(w.scores)

    def _unit_direction(self, w: _Evaluated, norm: float, u: _Evaluated) -> tuple[float, float]:
        """The alignment and squared norm of u's unit vector."""
        if not norm:
            return 0.0, 1.0
        if not (u.vectors.coef.any() or u.vectors.intercept.any()):
            return 0.0, 0.0
        low, high = self._norm(u)
        along = self._inner(w, u)[0] / norm
        if along >= 0 and _TINY < high < math.inf:
            return min(along / high, 1.0), 1.0
        return along / low if -low < along < 0 and low > _TINY else -1.0, 1.0


def _centred(columns: Array) -> Array:
    """Taking off the mean over several classes changes no prediction, and shortens the vector."""
    return columns - columns.mean(axis=-1, keepdims=True) if columns.shape[-1] > 1 else columns


def predicted_labels(scores: Array) -> Array:
    """The rule that is certified: the sign of one score, or the first largest of several."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def _leads(scores: Array, labels: Array) -> Array:
    """How far the true class is ahead of each rival, in units of the posterior's noise."""
    n_rows, n_outputs = scores.shape
    if n_outputs == 1:
        return scores * (2 * labels[:, None] - 1)
    is_own = labels[:, None] == np.arange(n_outputs)
    return (scores[is_own][:, None] - scores[~is_own].reshape(n_rows, -1)) / math.sqrt(2)
