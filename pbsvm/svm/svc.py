"""scikit-learn's own SVC, read as a fit of ours and checked against the rows that a user gives."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pbsvm._typing import Array, Column, Estimator, Matrix, Table
from pbsvm.data import frames, validation
from pbsvm.data.labels import as_labels, label_indices, typed_like
from pbsvm.data.matrices import dense, variance
from pbsvm.data.missing import unmasked
from pbsvm.data.overlap import Overlap, positions_in
from pbsvm.data.sample import Sample
from pbsvm.svm.fit import FitState
from pbsvm.svm.kernels.kernel import Kernel
from pbsvm.svm.kernels.pairwise import PairwisePredictor
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.problems import MOST_DENSE_WEIGHTS
from pbsvm.svm.settings import Settings, check_settings
from pbsvm.svm.training import NEARLY_HARD_C, Model
from pbsvm.wrapping.redaction import shown_params

SHARED_WITH_SVC = ("C", "kernel", "gamma", "degree", "coef0", "class_weight")


class SvcSettings(Settings):
    """The hyperparameters of the PriorSVC that has an SVC's feature space. C may be infinite."""

    # A large constant feature comes close to SVC's intercept, which has no penalty.
    plain_svm_offset = 100.0

    def chosen(self, names: list[str]) -> dict[str, Any]:
        priced = replace(self, C=NEARLY_HARD_C) if np.inf == self.C else self
        return {name: getattr(priced, name) for name in names if name in SHARED_WITH_SVC}


@dataclass(frozen=True)
class SvcFit(FitState):
    svc: Estimator = None

    def predicted(self, scores: Array | None = None) -> Array:
        # libsvm settles votes and close calls itself: it gives a score of 0 to the second class.
        labels = self.clear_winners(self.sample.X, scores)
        if len(close := np.flatnonzero(labels < 0)):
            answers = ask(self.svc, "predict", self.sample.X[close])
            labels[close] = label_indices(answers, self.svc.classes_)
        return labels

    def clear_winners(self, X: Matrix, scores: Array | None = None) -> Array:
        """For each row, the index of the class that clearly wins all its pairs, or else -1."""
        predictor = self.model.predictor
        labels = np.empty(X.shape[0], np.intp)
        for batch in predictor.row_batches(len(labels)):
            values = predictor.scores(X[batch]) if scores is None else scores[batch]
            # Intel's SVC may predict in float32.
            slack = 1e-4 * np.abs(values).max(axis=0) + 1e-12 * np.abs(self.model.dual).sum()
            wins = np.hstack([values < -slack, values > slack])
            if isinstance(predictor, PairwisePredictor):
                outcomes = np.sign(values) * (np.abs(values) > slack)
                wins = predictor.net(outcomes) == predictor.n_classes - 1
            labels[batch] = np.where(wins.any(axis=1), wins.argmax(axis=1), -1)
        return labels


def read_svc(
    svc: Estimator,
    X: Table,
    y: Column,
    reserved: Column,
    defaults: dict[str, Any],
    like: FitState | None = None,
) -> tuple[SvcFit, Matrix]:
    """The SVC as a fit of ours, and X as checked. `defaults` are a PriorSVC's parameters.

    If a search chose the SVC's hyperparameters, `like` is its winner, whose groups and penalties
    carry over.
    """
    claimed = _svc_sample(svc, X, y, reserved)
    settings = _svc_settings(svc, claimed, defaults)
    support, rows = _support_rows(svc, claimed.X)
    dual = _dual(svc, support, claimed.labels)
    predictor = _predictor(svc, settings.feature_map, rows, dual, claimed.labels)
    converged = getattr(svc, "fit_status_", 0) == 0
    fit = SvcFit(
        replace(claimed, X=rows, groups=like.sample.groups if like else None),
        settings,
        Model(dual, predictor, svc.n_iter_, np.nan, converged),
        search=like.search if like else None,
        frame=frames.kept_of(X, has_given_prior=False),
        feature_names=getattr(svc, "feature_names_in_", None),
        name=type(svc).__name__,
        params=shown_params(svc) | {"gamma_": settings.gamma_value},
        svc=svc,
    )
    _check_scores(fit)
    if settings.feature_map.is_precomputed and converged:
        _check_optimal(fit)
    return fit, claimed.X


def _dual(svc: Estimator, support: Array, labels: Array) -> Array:
    """The dual coefficients of every row, where the SVC has those of its support vectors."""
    n_classes = len(svc.classes_)
    support_labels = np.repeat(range(n_classes), svc.n_support_)
    if n_classes > 2 and not np.array_equal(labels[support], support_labels):
        raise _not_the_training_rows()
    dual = np.zeros((len(labels), n_classes - 1))
    np.add.at(dual, support, dense(svc.dual_coef_).T)
    return dual


def _predictor(svc: Estimator, kernel: Kernel, X: Matrix, dual: Array, labels: Array) -> Predictor:
    coef = svc.coef_.T if kernel.is_linear else dual
    is_large = len(svc.classes_) > 2 and math.prod(coef.shape) > MOST_DENSE_WEIGHTS
    coef = sparse.csr_array(coef) if is_large and sparse.issparse(coef) else dense(coef)
    intercept = np.ravel(svc.intercept_)
    if len(svc.classes_) == 2:
        return Predictor(kernel, X, coef, intercept)
    return PairwisePredictor(kernel, X, coef, intercept, labels, len(svc.classes_))


def support_predictor(svc: Estimator) -> Predictor:
    """An SVC with a built-in kernel, read from its support vectors alone."""
    X = validation.canonical(svc.support_vectors_, False)
    labels = np.repeat(range(len(svc.classes_)), svc.n_support_)
    dual = dense(svc.dual_coef_).T

    def with_gamma(gamma: float) -> Predictor:
        return _predictor(svc, Kernel(svc.kernel, gamma, svc.degree, svc.coef0), X, dual, labels)

    if svc.gamma != "scale" or svc.kernel == "linear":
        return with_gamma(1 / X.shape[1] if isinstance(svc.gamma, str) else svc.gamma)
    # SVC does not publish the gamma that it took from its rows, but its scores give it away.
    probe = X[:: X.shape[0] // 8 + 1]
    expected = _pairwise_scores(svc, probe)

    def misfit(log_gamma: Array) -> Array:
        return (with_gamma(np.exp(log_gamma[0])).scores(probe) - expected).ravel()

    scan = np.linspace(-6, 6, 49)[:, None] - np.log(X.shape[1] * (variance(X) or 1.0))
    sizes = np.pad([np.linalg.norm(misfit(point)) for point in scan], 1, constant_values=np.inf)
    starts = scan[(sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:])]
    solutions = (least_squares(misfit, x, bounds=(x - 1, x + 1), gtol=1e-15) for x in starts)
    return with_gamma(float(np.exp(min(solutions, key=lambda s: s.cost).x[0])))


def _pairwise_scores(svc: Estimator, X: Matrix) -> Array:
    # A subclass need not have these among its parameters.
    voter = copy.copy(svc)
    voter.decision_function_shape = "ovo"
    voter.break_ties = False
    return ask(voter, "decision_function", X).reshape(X.shape[0], -1)


def _not_the_training_rows() -> ValueError:
    return ValueError(
        "X does not reproduce this SVC. Pass the rows that it was fitted on, and leave its "
        "parameters as they were. For test rows, use holdout_bound."
    )


def _svc_sample(svc: Estimator, X: Table, y: Column, reserved: Column) -> Sample:
    # By name, as Intel's patch_sklearn() puts its own subclass in the place of sklearn.svm.SVC.
    ancestors = {(c.__module__.split(".")[0], c.__name__) for c in type(svc).__mro__}
    if ("sklearn", "SVC") not in ancestors:
        raise TypeError(
            "svc_bound takes a fitted sklearn.svm.SVC, or a pipeline or search that ends in one; "
            f"got {type(svc).__name__}. A PriorSVC has its own bound(), and holdout_bound "
            "certifies any other classifier."
        )
    check_is_fitted(svc)
    if svc.dual_coef_.shape[0] != len(svc.classes_) - 1:
        raise ValueError("This SVC lost a class whose rows all had weight zero. Drop those rows.")
    X = validate_data(svc, unmasked(X), reset=False, **validation.MATRIX)
    X = validation.canonical(X, svc.kernel == "precomputed")
    y = as_labels(y)
    check_consistent_length(X, y)
    if X.shape != tuple(svc.shape_fit_):
        raise _not_the_training_rows()
    labels = label_indices(y, svc.classes_)
    if (labels < 0).any():
        raise ValueError(f"y has labels that are not among the SVC's classes, {svc.classes_}.")
    reserved = validation.check_reserved(reserved, len(y))
    return Sample(X, labels, typed_like(svc.classes_, y), reserved)


def _svc_settings(svc: Estimator, sample: Sample, defaults: dict[str, Any]) -> Settings:
    """The PriorSVC with this SVC's feature space, with a constant feature of 1."""
    shared = {name: getattr(svc, name) for name in SHARED_WITH_SVC}
    twin = defaults | shared | {"eta": 0, "intercept_scaling": 1}
    checked = check_settings(twin | {"C": 1} if np.inf == svc.C else twin, sample.classes)
    settings = SvcSettings(**vars(replace(checked, C=float(svc.C))))
    X = sample.X
    if not settings.takes_gamma_from_rows:
        return settings.resolved(X)
    spread = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    gamma = float(1 / (X.shape[1] * spread)) if spread else 1.0
    return replace(settings, gamma_value=gamma, gamma_from_data=gamma)


def _support_rows(svc: Estimator, X: Matrix) -> tuple[Array, Matrix]:
    """Where the support vectors are in X, and X with any rounding in those rows undone."""
    vectors = svc.support_vectors_
    support = svc.support_
    if not vectors.shape[0] or abs(sparse.csr_array(X[support] - vectors)).max() == 0:
        return support, X
    known = validation.canonical(vectors, False)
    # After zero sample weights, `support_` is off.
    if not Overlap.of_tables(X, known).is_at(support):
        support = positions_in(X, known)
    if (support < 0).any():
        raise _not_the_training_rows()
    order = np.arange(X.shape[0])
    order[support] = X.shape[0] + np.arange(len(support))
    if sparse.issparse(X):
        return support, sparse.vstack([X, sparse.csr_array(vectors)], format="csr")[order]
    return support, np.vstack([X, dense(vectors)])[order]


def ask(model: Estimator, method: str | Callable[..., Array], rows: Matrix) -> Array:
    """Call a model on checked rows, which no longer have the names of their columns."""
    if not sparse.issparse(model.support_vectors_) and not callable(model.kernel):
        rows = dense(rows)
    model = copy.copy(model)
    model.__dict__.pop("feature_names_in_", None)
    return method(model, rows) if callable(method) else getattr(model, method)(rows)


def _check_scores(fit: SvcFit) -> None:
    """Compare our reading of the weights with the SVC's own decision function, on some rows."""
    probe = fit.sample.X[np.arange(0, len(fit.sample), len(fit.sample) // 200 + 1)]
    expected = _pairwise_scores(fit.svc, probe)
    slack = 1e-6 * np.abs(expected).max(axis=0) + 1e-13 * np.abs(fit.model.dual).sum()
    if not np.allclose(fit.model.predictor.scores(probe), expected, rtol=1e-6, atol=slack):
        raise _not_the_training_rows()


def _check_optimal(fit: SvcFit) -> None:
    """An SVC stores nothing of a precomputed matrix, but it is the optimum for the right one."""
    costs = fit.svc.C * fit.svc.class_weight_[fit.sample.labels]
    problems = fit.problems()
    for number, rows, entries in problems.parts(np.ones(problems.count, bool)):
        K = fit.sample.X[np.ix_(rows, rows)] if fit.is_pairwise else fit.sample.X
        dual = fit.model.dual[entries][:, 0]
        alpha = np.abs(dual)
        margins = problems.signs[entries][:, 0] * (K @ dual + fit.model.predictor.intercept[number])
        # libsvm holds kernel values as float32.
        slack = 2 * fit.svc.tol + 1e-3 + 1e-7 * np.abs(K.diagonal()).max() * alpha.sum()
        is_support = alpha > 0
        is_on_margin = np.abs(margins - 1) <= slack
        is_free = is_support & (alpha < costs[rows] * (1 - 1e-9))
        # Under sample weights a row at its limit looks free, so any sign of the margin will do.
        shows_margin = (is_support & is_on_margin).any() or not is_support.all()
        is_wrong_side = np.where(is_support, margins - 1, 1 - margins) > slack
        if is_wrong_side.any() or ((is_free & ~is_on_margin).any() and not shows_margin):
            raise ValueError(
                "X and y do not reproduce this SVC: its support vectors are not on their margins. "
                "Pass the very kernel matrix and labels that it was fitted on. (With sample "
                "weights, C must be large enough for some row to reach the margin.)"
            )
