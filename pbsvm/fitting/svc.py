"""scikit-learn's own SVC, read as a fit of ours and checked against the rows that a user gives."""

import copy
import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pbsvm._typing import Array, Matrix
from pbsvm.data import validation
from pbsvm.data.labels import as_labels, label_indices, typed_like
from pbsvm.data.overlap import Overlap, positions_in
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings, check_settings
from pbsvm.fitting.state import Trained
from pbsvm.fitting.training import Contest, Model
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.matrices import dense
from pbsvm.kernels.vectors import Vectors, decision_values

# Stands for C=inf in the cross-fitted priors, and in their price.
_NEARLY_HARD = 1e6
SHARED_WITH_SVC = ("C", "kernel", "gamma", "degree", "coef0", "class_weight")


def read_svc(
    svc: Any, X: Any, y: Any, reserved: Any, defaults: dict[str, Any]
) -> tuple[Trained, Matrix]:
    """The SVC as a fit of ours, and X as checked. `defaults` are PriorSVC's parameters."""
    given = _svc_sample(svc, X, y, reserved)
    settings = _svc_settings(svc, given, defaults)
    support, X = _support_rows(svc, given.X)
    sample = replace(given, X=X)
    dual = np.zeros((len(sample), len(sample.classes) - 1))
    np.add.at(dual, support, dense(svc.dual_coef_).T)
    own_classes = np.repeat(np.arange(len(sample.classes)), svc.n_support_)
    if len(sample.classes) > 2 and not np.array_equal(sample.labels[support], own_classes):
        raise _not_the_training_rows()
    pairs, predicted = _read_pairs(svc, sample, dual, settings.feature_map)
    trained = Trained(
        sample,
        settings,
        Model(pairs[0].dual, pairs[0].vectors, svc.n_iter_, np.nan, _has_converged(svc)),
        name=type(svc).__name__,
        params=svc.get_params(deep=False) | {"gamma_": settings.gamma_value},
        unpriced=tuple(name for name in vars(settings) if name not in SHARED_WITH_SVC),
        predicted=predicted,
        pairs=pairs,
        is_hard_margin=np.inf == svc.C,
    )
    return trained, given.X


def _has_converged(svc: Any) -> bool:
    return getattr(svc, "fit_status_", 0) == 0


def _not_the_training_rows() -> ValueError:
    return ValueError(
        "X does not reproduce this SVC. Pass the rows that it was fitted on, and leave its "
        "parameters as they were. For test rows, use holdout_bound."
    )


def _svc_sample(svc: Any, X: Any, y: Any, reserved: Any) -> Sample:
    # By name, as Intel's patch_sklearn() puts its own subclass in the place of sklearn.svm.SVC.
    if ("sklearn", "SVC") not in {
        (c.__module__.split(".")[0], c.__name__) for c in type(svc).__mro__
    }:
        raise TypeError(
            f"svc_bound takes a fitted sklearn.svm.SVC, not {type(svc).__name__}. Use BoundSearch "
            "for a pipeline, and holdout_bound for any other classifier."
        )
    check_is_fitted(svc)
    if svc.dual_coef_.shape[0] != len(svc.classes_) - 1:
        raise ValueError("This SVC lost a class whose rows all had weight zero. Drop those rows.")
    X = validate_data(svc, X, reset=False, **validation.MATRIX)
    X, y = validation.canonical(X, svc.kernel == "precomputed"), as_labels(y)
    check_consistent_length(X, y)
    if X.shape != tuple(svc.shape_fit_):
        raise _not_the_training_rows()
    labels = label_indices(y, svc.classes_)
    if (labels < 0).any():
        raise ValueError(f"y has labels that are not among the SVC's classes, {svc.classes_}.")
    return Sample(
        X, labels, typed_like(svc.classes_, y), validation.check_reserved(reserved, len(y))
    )


def _svc_settings(svc: Any, sample: Sample, defaults: dict[str, Any]) -> Settings:
    """The PriorSVC with this SVC's feature space, in which the intercept's feature is 1."""
    shared = {name: getattr(svc, name) for name in SHARED_WITH_SVC}
    twin = defaults | shared | {"eta": 0, "intercept_scaling": 1}
    twin["C"] = _NEARLY_HARD if np.inf == svc.C else svc.C
    settings, X = check_settings(twin, sample.classes), sample.X
    if not settings.takes_gamma_from_rows:
        return settings.resolved(X)
    spread = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    gamma = float(1 / (X.shape[1] * spread)) if spread else 1.0
    return replace(settings, gamma_value=gamma, gamma_from_data=gamma)


def _support_rows(svc: Any, X: Matrix) -> tuple[Array, Matrix]:
    """Where the support vectors are in X, and X with any rounding in those rows undone."""
    vectors, support = svc.support_vectors_, svc.support_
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


def ask(model: Any, method: str, rows: Matrix) -> Array:
    """Call a model on checked rows, which no longer have the names of their columns."""
    if not sparse.issparse(model.support_vectors_) and not callable(model.kernel):
        rows = dense(rows)
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)
    return getattr(model, method)(rows)


def clear_winners(trained: Trained, X: Matrix) -> Array:
    """The class that wins all its contests on each row of X, masked where none clearly does."""
    sample, kernel = trained.sample, trained.settings.feature_map
    wins = np.zeros((X.shape[0], len(sample.classes)))
    for pair, contest in zip(
        itertools.combinations(range(wins.shape[1]), 2), trained.pairs, strict=True
    ):
        rows = sample.only(contest.rows, kernel.is_precomputed).X
        new = X[:, contest.rows] if kernel.is_precomputed else X
        scores = decision_values(kernel, rows, contest.vectors, new)[:, 0]
        positive, negative = pair if wins.shape[1] > 2 else pair[::-1]
        # Intel's SVC may predict in float32.
        slack = 1e-4 * np.abs(scores).max()
        wins[:, positive] += scores > slack
        wins[:, negative] += scores < -slack
    return np.ma.array(
        sample.classes[wins.argmax(axis=1)], mask=wins.max(axis=1) < wins.shape[1] - 1
    )


def _read_pairs(
    svc: Any, sample: Sample, dual: Array, kernel: Kernel
) -> tuple[tuple[Contest, ...], Array]:
    """Each pair's weights, checked against the SVC's own decision function, and its predictions."""
    n_classes, labels, probe = len(sample.classes), sample.labels, np.arange(len(sample))
    probe = probe[:: len(sample) // 200 + 1]
    voter = copy.copy(svc).set_params(decision_function_shape="ovo", break_ties=False)
    theirs = ask(voter, "decision_function", sample.X[probe]).reshape(len(probe), -1)
    pairs, is_clear = [], np.ones(len(sample), bool)
    for index, (first, second) in enumerate(itertools.combinations(range(n_classes), 2)):
        rows = (labels == first) | (labels == second)
        X = sample.only(rows, kernel.is_precomputed).X
        # libsvm's layout; scikit-learn turns the sign round when there are only two classes.
        own = np.where(labels == first, dual[:, second - 1], dual[:, first])[rows, None]
        signs = np.where(labels[rows, None] == (first if n_classes > 2 else second), 1.0, -1.0)
        vectors = Vectors(X.T @ own if kernel.is_linear else own, np.array([svc.intercept_[index]]))
        contest = Contest(rows, signs, own, vectors)
        new = sample.X[probe][:, rows] if kernel.is_precomputed else sample.X[probe]
        slack = 1e-6 * np.abs(theirs[:, index]).max() + 1e-13 * np.abs(own).sum()
        ours = decision_values(kernel, X, vectors, new)[:, 0] if rows.any() else np.inf
        if not np.allclose(ours, theirs[:, index], rtol=1e-6, atol=slack):
            raise _not_the_training_rows()
        margins = (signs * decision_values(kernel, X, vectors, X))[:, 0]
        if kernel.is_precomputed and _has_converged(svc):
            _check_optimal(svc, X, labels[rows], np.abs(own[:, 0]), margins)
        is_clear[rows] &= (margins if n_classes > 2 else np.abs(margins)) > 10 * slack
        pairs.append(contest)
    predicted = labels.copy() if n_classes > 2 else np.where(margins > 0, labels, 1 - labels)
    # libsvm settles votes and close calls itself: it gives a score of 0 to the second class.
    if len(close := np.flatnonzero(~is_clear)):
        predicted[close] = label_indices(ask(svc, "predict", sample.X[close]), svc.classes_)
    return tuple(pairs), predicted


def _check_optimal(svc: Any, K: Array, labels: Array, alpha: Array, margins: Array) -> None:
    """An SVC stores nothing of a precomputed matrix, but it is the optimum for the right one."""
    # libsvm holds kernel values as float32.
    slack = 2 * svc.tol + 1e-3 + 1e-7 * np.abs(K.diagonal()).max() * alpha.sum()
    is_support, is_on_margin = alpha > 0, np.abs(margins - 1) <= slack
    is_free = is_support & (alpha < svc.C * svc.class_weight_[labels] * (1 - 1e-9))
    # Under sample weights a row at its limit looks free, so any other sign of the margin will do.
    shows_margin = (is_support & is_on_margin).any() or not is_support.all()
    is_wrong_side = np.where(is_support, margins - 1, 1 - margins) > slack
    if is_wrong_side.any() or ((is_free & ~is_on_margin).any() and not shows_margin):
        raise ValueError(
            "X and y do not reproduce this SVC: its support vectors are not on their margins. Pass "
            "the very kernel matrix and labels that it was fitted on. (With sample weights, C must "
            "be large enough for some row to reach the margin.)"
        )
