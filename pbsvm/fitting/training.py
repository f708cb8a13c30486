"""From rows and settings to weight vectors: the classifier's own, and those of its priors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pbsvm import solvers
from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings
from pbsvm.kernels.gram import Gram
from pbsvm.kernels.kernel import overflow
from pbsvm.kernels.predictor import Predictor
from pbsvm.runtime.progress import SolverLog
from pbsvm.solvers.problem import Options, Problem, Solution

#: A value of C, and one of eta.
Point = tuple[float, float]
NEARLY_HARD_C = 1e6


@dataclass(frozen=True)
class Model:
    #: The coefficients of w as a sum of rows, with a column for each problem.
    dual: Array
    predictor: Predictor
    n_iter: Array
    duality_gap: float
    converged: bool


@dataclass(frozen=True)
class FittedPrior:
    """A predictor that carries no trace of the rows marked `unseen`."""

    unseen: Array
    predictor: Predictor


def warn_if_stopped(model: Model) -> None:
    if not model.converged:
        warnings.warn(
            f"The solver stopped before it reached tol (duality gap {model.duality_gap:.3g}). "
            "A certificate is still valid. Consider scaling the features (StandardScaler), "
            "lowering C, or raising max_iter or tol.",
            ConvergenceWarning,
            stacklevel=4,
        )


def row_weights(sample: Sample, settings: Settings, sample_weight: Array | None) -> Array:
    weights = np.ones(len(sample)) if sample_weight is None else sample_weight
    if settings.class_weight is None:
        return weights
    if not settings.is_balanced:
        return weights * np.array(settings.class_weight)[sample.labels]
    totals = np.bincount(sample.labels, weights)
    fair_share = totals.sum() / max(np.count_nonzero(totals), 1)
    return weights * fair_share / np.where(totals > 0, totals, 1.0)[sample.labels]


def can_train(sample: Sample, weights: Array) -> bool:
    """Whether two classes have weight. One is enough to correct a given prior."""
    n_needed = 2 if sample.prior_scores is None else 1
    return bool(np.count_nonzero(np.bincount(sample.labels, weights)) >= n_needed)


class Trainer:
    """Fits one sample for any C and eta, sharing kernel work and warm starts between the fits.

    With `prior_rows`, the prior is a plain SVM on those rows, and the others are trained on.
    """

    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        weights: Array,
        prior_rows: Array | None = None,
        log: SolverLog | None = None,
    ) -> None:
        self.sample, self.settings, self.signs = sample, settings, sample.signs
        self.log = log or SolverLog(False)
        self.learned: FittedPrior | None = None
        self._direction_scores: Array | None = None
        self.weights = weights
        if sample.prior_scores is not None:
            self.direction = self._direction_scores = np.zeros(self.signs.shape)
        elif prior_rows is None:
            self.direction = self.signs * (weights / weights.sum())[:, None]
        else:
            (svm,) = _fit_rows(sample, settings, prior_rows, [(settings.prior_C, 0)], None, log)
            self.direction, self.weights = svm.dual, np.where(prior_rows, 0.0, weights)
            self.learned = FittedPrior(~prior_rows, svm.predictor)
        cache_bytes, allow_float32 = settings.cache_size * 2**20, settings.solver != "cvxpy"
        self.gram = Gram(settings.feature_map, sample.X, cache_bytes, allow_float32)
        self.last: tuple[Point, list[Solution]] | None = None

    @property
    def direction_scores(self) -> Array:
        # A cached_property has a class-wide lock, which a forked child could inherit held.
        if self._direction_scores is None:
            self.log.say(f"scoring {len(self.sample)} rows against the prior")
            self._direction_scores = self.gram.dot(self.direction)
        return self._direction_scores

    def fit(self, C: float, eta: float) -> Model:
        options = Options(self.settings.tol, self.settings.max_iter, self.log.round)
        solutions, gap = [], 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for column in range(self.signs.shape[1]):
                problem = self._problem(C, eta, column)
                solution = solvers.solve(self.settings.solver, problem, options)
                gap += problem.duality_gap(solution.coef, solution.scores)
                self.log.say(f"done after {solution.n_iter} rounds, duality gap {gap:.2e}")
                solutions.append(solution)
            dual = eta * self.direction + np.column_stack([s.coef for s in solutions])
            predictor = self._predictor(dual, solutions)
        if not all(np.isfinite(part).all() for part in (gap, predictor.coef, predictor.intercept)):
            raise overflow("The model's coefficients or decision values")
        self.last = (C, eta), solutions
        n_iter = np.array([solution.n_iter for solution in solutions])
        return Model(dual, predictor, n_iter, gap, all(s.converged for s in solutions))

    def _problem(self, C: float, eta: float, column: int) -> Problem:
        signs, costs, start = self.signs[:, column], C * self.weights, np.zeros(len(self.sample))
        scores = eta * self.direction_scores[:, column] if eta else np.zeros(len(start))
        if self.last is not None and self.last[0][1] == eta:
            (last_C, _), last = self.last[0], self.last[1][column]
            # Dividing by the old costs first keeps the rows at a bound exactly at it.
            start = last.coef / np.where(costs > 0, last_C * self.weights, 1.0) * costs
            scores = scores + C / last_C * (last.scores - scores)
        given = self.sample.prior_scores
        prior, offsets = (
            eta * self.direction[:, column],
            0.0 if given is None else eta * given[:, column],
        )
        return Problem(self.gram, signs, costs, prior, start, scores, offsets)

    def _predictor(self, dual: Array, solutions: list[Solution]) -> Predictor:
        kernel, X = self.gram.kernel, self.sample.X
        explicit = [solution.weights for solution in solutions if solution.weights is not None]
        if not explicit:
            return Predictor.from_dual(kernel, X, dual)
        weights = np.column_stack(explicit)
        return Predictor(kernel, X, weights[:-1], np.sqrt(kernel.offset) * weights[-1])


def classifier_trainer(
    sample: Sample,
    settings: Settings,
    sample_weight: Array | None,
    seed: int,
    log: SolverLog | None = None,
) -> Trainer:
    """The trainer of the classifier itself, which alone may see sample weights."""
    solvers.check_size(settings.solver, len(sample))
    weights = row_weights(sample, settings, sample_weight)
    if not can_train(sample, weights):
        raise ValueError(
            "The weights leave only one class, or none. At least two classes need a positive "
            "sample_weight and class_weight."
        )
    prior_rows = sample.prior_rows(settings.prior_size, seed) if settings.learns_prior else None
    return Trainer(sample, settings, weights, prior_rows, log)


def fit_without(
    fold: Array,
    sample: Sample,
    settings: Settings,
    points: Sequence[Point],
    learned: FittedPrior | None,
) -> list[FittedPrior]:
    """The same estimator on all other rows, at each point, with C scaled up to match."""
    factor = sample.count() / max(sample.count(~fold), 1)
    # For an SVC with C=inf, a large C stands in.
    scaled = [((C if np.inf > C else NEARLY_HARD_C) * factor, eta) for C, eta in points]
    prior_rows = None if learned is None else ~learned.unseen[~fold]
    models = _fit_rows(sample, settings, ~fold, scaled, prior_rows)
    return [FittedPrior(fold, model.predictor) for model in models]


def _fit_rows(
    sample: Sample,
    settings: Settings,
    rows: Array,
    points: Sequence[Point],
    prior_rows: Array | None,
    log: SolverLog | None = None,
) -> list[Model]:
    """Models of the marked rows alone, written out over the whole sample.

    Certificates rest on no other row having any effect, so the trainer is given nothing but a copy
    of these: it finds its own class weights and never sees a sample weight.
    """
    kernel = settings.feature_map
    subset = sample.only(rows, kernel.is_precomputed)
    weights = row_weights(subset, settings, None)
    if not can_train(subset, weights):
        zeros = np.zeros(sample.signs.shape)
        nothing = Model(zeros, Predictor.from_dual(kernel, sample.X, zeros), np.zeros(0), 0.0, True)
        return [nothing] * len(points)
    trainer, models = Trainer(subset, settings, weights, prior_rows, log), []
    for model in (trainer.fit(C, eta) for C, eta in points):
        dual = np.zeros((len(sample), model.dual.shape[1]))
        dual[rows] = model.dual
        coef = model.predictor.coef if kernel.is_linear else dual
        predictor = replace(model.predictor, rows=sample.X, coef=coef)
        models.append(replace(model, dual=dual, predictor=predictor))
    return models
