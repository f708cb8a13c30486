"""The one problem that every solver takes, and the one solution that each returns.

The SVM minimises ½‖w − η ŵ_p‖² + Σ costᵢ × hinge lossᵢ, where ŵ_p is a sum of rows: η ŵ_p =
Σ priorᵢ φ(xᵢ). With signed coefficients β = yα, its dual is

    maximise  β·(y − o − K prior) − ½ βᵀKβ    for β between 0 and y × cost,

and w = Σ (priorᵢ + βᵢ) φ(xᵢ). The dual's gradient is the residual y − o − f, where f = K(prior + β)
holds the kernel's scores, and o those of a given prior. The intercept is the weight of a constant
feature, so there is no constraint that Σ βᵢ = 0. Every array here has an entry for each row.

At the optimum, a row's residual is 0, or points towards a limit that its β has reached. A row is
*free* if its β is at neither limit, and its *violation* is the rest of its residual.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.matrices import dense, times, transposed_times
from pbsvm.runtime.threads import check_cancelled
from pbsvm.svm.kernels.gram import Gram

#: A problem with fewer rows is solved before another thread could wake.
LEAST_THREADED_ROWS = 500


@dataclass(frozen=True)
class Problem:
    gram: Gram
    signs: Array
    costs: Array
    #: The coefficients of the vector that w is drawn towards.
    prior: Array
    #: A feasible β to begin from, and its decision values wherever the cost is positive.
    start: Array
    start_scores: Array
    #: A fixed part of each row's decision value, which comes from a given prior.
    prior_scores: Array | float = 0.0
    #: y − o, and the limits of β.
    targets: Array = field(init=False)
    lower: Array = field(init=False)
    upper: Array = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", self.signs - self.prior_scores)
        object.__setattr__(self, "lower", np.minimum(self.signs * self.costs, 0.0))
        object.__setattr__(self, "upper", np.maximum(self.signs * self.costs, 0.0))

    def violations(self, coef: Array, residual: Array, rows: Array | None = None) -> Array:
        """How far each row breaks its optimality condition; negative if it is safely at a bound."""
        index = slice(None) if rows is None else rows
        coef = coef[index]
        residual = residual[index]
        return np.maximum(
            np.where(coef < self.upper[index], residual, -np.inf),
            np.where(coef > self.lower[index], -residual, -np.inf),
        )

    def duality_gap(self, coef: Array, scores: Array) -> float:
        """The primal objective less the dual one, which is 0 at the optimum."""
        residual = self.targets - scores
        hinge = np.maximum(self.signs * residual, 0.0)
        return max(float((self.costs * hinge - coef * residual).sum()), 0.0)


@dataclass(frozen=True)
class Options:
    tol: float
    #: The most rounds, or -1 for a work limit that grows with the problem.
    max_iter: int
    #: Told the round and the worst violation.
    report: Callable[[int, float], None]
    #: The problems of the same fit that have stopped short of `tol` so far.
    n_stopped: int = 0

    @property
    def target(self) -> float:
        """The largest violation allowed. libsvm's `tol` limits the sum of two."""
        return self.tol / 2

    def is_spent(self, rounds: int, work: float, work_limit: float) -> bool:
        """Every solver asks once a round, so this is also where one is cancelled."""
        check_cancelled()
        return work >= work_limit if self.max_iter < 0 else rounds >= self.max_iter


@dataclass(frozen=True)
class Solution:
    coef: Array
    #: The decision values, wherever the cost is positive.
    scores: Array
    n_iter: int
    converged: bool
    #: The linear solvers' w, then the weight of the constant feature. It is more accurate than a
    #: sum of rows.
    weights: Array | None = None


class LinearRows:
    """The rows with the intercept's constant feature appended, which a large table never stores."""

    def __init__(self, gram: Gram) -> None:
        self.X = gram.X
        self.constant = math.sqrt(gram.kernel.offset)

    @cached_property
    def with_constant(self) -> Array:
        """A dense copy that does hold the constant feature, for a small table."""
        X = np.empty((self.X.shape[0], self.X.shape[1] + 1))
        X[:, :-1] = dense(self.X)
        X[:, -1] = self.constant
        return X

    def score(self, weights: Array) -> Array:
        return times(self.X, weights[:-1]) + self.constant * weights[-1]

    def combine(self, coef: Array) -> Array:
        return np.concatenate([transposed_times(self.X, coef), [self.constant * coef.sum()]])


class Limits(NamedTuple):
    """The constants of `pair_descent`, in the kernel matrix's own float type."""

    #: The violation to stop at.
    target: float
    #: The least curvature to trust, as a share of the diagonal.
    flattest: float
    #: The square of the constant feature, which is added to K.
    offset: float
