"""From rows and hyperparameters to weight vectors: the classifier's, and those of its priors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.runtime.progress import SolverLog
from pbsvm.svm import solvers
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.kernel import overflow
from pbsvm.svm.kernels.pairwise import PairwisePredictor
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.pairs import pair_means, solve_pairs
from pbsvm.svm.path import Point, Solved, solve_against_rest
from pbsvm.svm.problems import Pairs, Problems
from pbsvm.svm.settings import Settings
from pbsvm.svm.weightless import never_predicting, weightless_classes

NEARLY_HARD_C = 1e6


# With no __dict__, `parts_of` does not enter it, so no guard takes coefficients for rows.
@dataclass(frozen=True, slots=True)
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


def class_weights(sample: Sample, settings: Settings, sample_weight: Array | None) -> Array:
    """The factor by which each class's rows have their weights multiplied."""
    if not settings.is_balanced:
        return np.array(settings.class_weight or np.ones(len(sample.classes)))
    totals = np.bincount(sample.labels, sample_weight, len(sample.classes))
    fair_share = totals.sum() / max(np.count_nonzero(totals), 1)
    return fair_share / np.where(totals > 0, totals, 1.0)


def row_weights(sample: Sample, settings: Settings, sample_weight: Array | None) -> Array:
    weights = class_weights(sample, settings, sample_weight)[sample.labels]
    return weights if sample_weight is None else weights * sample_weight


def can_train(sample: Sample, weights: Array) -> bool:
    """Whether two classes have weight. One is enough to correct a given prior."""
    n_needed = 2 if sample.prior_scores is None else 1
    return bool(np.count_nonzero(np.bincount(sample.labels, weights)) >= n_needed)


def expectation_prior(sample: Sample, settings: Settings, weights: Array) -> Array:
    """The coefficients of ŵ_p = (1/m) Σ yᵢ φ(xᵢ), or of that mean with weights."""
    if settings.is_one_against_one:
        return pair_means(sample, weights)
    return sample.signs * (weights / weights.sum())[:, None]


def as_predictor(sample: Sample, settings: Settings, coef: Array, intercept: Array) -> Predictor:
    parts = settings.feature_map, sample.X, coef, intercept
    if settings.is_one_against_one:
        return PairwisePredictor(*parts, sample.labels, len(sample.classes))
    return Predictor(*parts)


class Trainer:
    """Fits one sample for any values of C and eta.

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
        self.sample = sample
        self.settings = settings
        self.weights = weights
        self.is_weightless = weightless_classes(sample, weights)
        self.log = log or SolverLog(False)
        self.learned: FittedPrior | None = None
        if sample.prior_scores is not None:
            self.direction = np.zeros(_dual_shape(sample, settings))
        elif prior_rows is None:
            self.direction = expectation_prior(sample, settings, weights)
        else:
            (svm,) = _fit_rows(sample, settings, prior_rows, [(settings.prior_C, 0)], None, log)
            self.direction = svm.dual
            self.weights = np.where(prior_rows, 0.0, weights)
            self.learned = FittedPrior(~prior_rows, svm.predictor)

    @np.errstate(over="ignore", invalid="ignore")
    def fit(self, points: Sequence[Point]) -> list[Model]:
        sample = self.sample
        settings = self.settings
        log = self.log
        allow_float32 = settings.solver != "cvxpy"
        gram = Gram(settings.feature_map, sample.X, settings.cache_size * 2**20, allow_float32)
        if settings.is_one_against_one:
            found = solve_pairs(gram, sample, self.weights, self.direction, points, settings, log)
        else:
            found = solve_against_rest(
                gram, sample, self.weights, self.direction, points, settings, log
            )
        return list(map(self._model, found))

    def _model(self, solved: Solved) -> Model:
        solved = never_predicting(self.is_weightless, solved, self.sample, self.settings)
        gap = float(solved.duality_gap.sum())
        coef = solved.coef.data if sparse.issparse(solved.coef) else solved.coef
        if not all(np.isfinite(part).all() for part in (gap, coef, solved.intercept)):
            raise overflow("The model's coefficients or decision values")
        predictor = as_predictor(self.sample, self.settings, solved.coef, solved.intercept)
        return Model(solved.dual, predictor, solved.n_iter, gap, bool(solved.converged.all()))


def _dual_shape(sample: Sample, settings: Settings) -> tuple[int, ...]:
    if settings.is_one_against_one:
        return len(sample), len(sample.classes) - 1
    return sample.signs.shape


def classifier_trainer(
    sample: Sample,
    settings: Settings,
    sample_weight: Array | None,
    seed: int,
    log: SolverLog | None = None,
) -> Trainer:
    """The trainer of the classifier itself, which alone may see sample weights."""
    largest_pair = np.sort(np.bincount(sample.labels))[-2:].sum()
    solvers.check_size(
        settings.solver, largest_pair if settings.is_one_against_one else len(sample)
    )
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
        zeros = np.zeros(_dual_shape(sample, settings))
        problems = Pairs(sample) if settings.is_one_against_one else Problems(sample)
        intercept = np.zeros(problems.count)
        coef = problems.weights(zeros) if kernel.is_linear else zeros
        predictor = as_predictor(sample, settings, coef, intercept)
        return [Model(zeros, predictor, np.zeros(0), 0.0, True)] * len(points)
    models = []
    for model in Trainer(subset, settings, weights, prior_rows, log).fit(points):
        dual = np.zeros((len(sample), model.dual.shape[1]))
        dual[rows] = model.dual
        coef = model.predictor.coef if kernel.is_linear else dual
        predictor = as_predictor(sample, settings, coef, model.predictor.intercept)
        models.append(replace(model, dual=dual, predictor=predictor))
    return models
