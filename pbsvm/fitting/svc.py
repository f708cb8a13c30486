"""scikit-learn's own SVC, read as a fit of ours and checked against the rows that a user gives."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import SVC
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pbsvm._typing import Array, Matrix
from pbsvm.data import validation
from pbsvm.data.labels import as_labels, label_indices
from pbsvm.data.overlap import Overlap
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings, check_settings
from pbsvm.fitting.state import Trained
from pbsvm.fitting.training import Model
from pbsvm.kernels.matrices import dense
from pbsvm.kernels.vectors import Vectors, decision_values

SHARED_WITH_SVC = ("C", "kernel", "gamma", "degree", "coef0", "class_weight")


def read_svc(
    svc: Any, X: Any, y: Any, reserved: Any, defaults: dict[str, Any]
) -> tuple[Trained, Matrix]:
    """The SVC as a fit of ours, and X as checked. `defaults` are PriorSVC's parameters."""
    given = _svc_sample(svc, X, y, reserved)
    settings = _svc_settings(svc, given, defaults)
    support, X = _support_rows(svc, given.X)
    sample = replace(given, X=X)
    model, predicted = _svc_model(svc, sample, support, settings)
    trained = Trained(
        sample,
        settings,
        model,
        name=type(svc).__name__,
        params=svc.get_params(deep=False) | {"gamma_": settings.gamma_value},
        unpriced=tuple(name for name in vars(settings) if name not in SHARED_WITH_SVC),
        predicted=predicted,
    )
    return trained, given.X


def _not_the_training_rows() -> ValueError:
    return ValueError(
        "X does not reproduce this SVC. Pass the rows that it was fitted on, and leave its "
        "parameters as they were. For test rows, use holdout_bound."
    )


def _svc_sample(svc: Any, X: Any, y: Any, reserved: Any) -> Sample:
    if not isinstance(svc, SVC):
        raise TypeError(
            f"svc_bound takes a fitted sklearn.svm.SVC, not {type(svc).__name__}. Use BoundSearch "
            "for a pipeline, and holdout_bound for any other classifier."
        )
    check_is_fitted(svc)
    if len(svc.classes_) != 2:
        raise ValueError(
            f"svc_bound takes a binary SVC; this one has {len(svc.classes_)} classes, and its "
            "one-against-one vote has no certificate. Use PriorSVC(eta=0)."
        )
    X = validate_data(svc, X, reset=False, **validation.MATRIX)
    X, y = validation.canonical(X, svc.kernel == "precomputed"), as_labels(y)
    check_consistent_length(X, y)
    if X.shape != tuple(svc.shape_fit_):
        raise _not_the_training_rows()
    labels = label_indices(y, svc.classes_)
    if (labels < 0).any():
        raise ValueError(f"y has labels that are not among the SVC's classes, {svc.classes_}.")
    return Sample(X, labels, svc.classes_, validation.check_reserved(reserved, len(y)))


def _svc_settings(svc: Any, sample: Sample, defaults: dict[str, Any]) -> Settings:
    """The PriorSVC with this SVC's feature space, in which the intercept's feature is 1."""
    shared = {name: getattr(svc, name) for name in SHARED_WITH_SVC}
    twin = defaults | shared | {"eta": 0, "intercept_scaling": 1}
    settings, X = check_settings(twin, sample.classes), sample.X
    if settings.gamma != "scale" or not settings.uses_gamma:
        return settings.resolved(X)
    spread = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    gamma = float(1 / (X.shape[1] * spread)) if spread else 1.0
    return replace(settings, gamma_value=gamma, gamma_from_data=gamma)


def _support_rows(svc: Any, X: Matrix) -> tuple[Array, Matrix]:
    """Where the support vectors are in X, and X with any rounding in those rows undone."""
    vectors, support = svc.support_vectors_, svc.support_
    if not vectors.shape[0] or abs(sparse.csr_array(X[support] - vectors)).max() == 0:
        return support, X
    overlap = Overlap(X, validation.canonical(vectors, False))
    if not overlap.is_at(support):  # after zero sample weights, `support_` is off
        support = overlap.positions
    if (support < 0).any():
        raise _not_the_training_rows()
    order = np.arange(X.shape[0])
    order[support] = X.shape[0] + np.arange(len(support))
    if sparse.issparse(X):
        return support, sparse.vstack([X, sparse.csr_array(vectors)], format="csr")[order]
    return support, np.vstack([X, dense(vectors)])[order]


def _ask(svc: Any, method: str, rows: Matrix) -> Array:
    if not sparse.issparse(svc.support_vectors_) and not callable(svc.kernel):
        rows = dense(rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return getattr(svc, method)(rows)


def _svc_model(svc: Any, sample: Sample, support: Array, settings: Settings) -> tuple[Model, Array]:
    """The SVC's weights, checked against its own decision function, and its class for each row."""
    kernel, X = settings.feature_map, sample.X
    dual = np.bincount(support, dense(svc.dual_coef_)[0], X.shape[0])[:, None]
    vectors = Vectors(X.T @ dual if kernel.is_linear else dual, np.array(svc.intercept_))
    scores = decision_values(kernel, X, vectors, X)[:, 0]
    probe = slice(None, None, X.shape[0] // 200 + 1)
    theirs = _ask(svc, "decision_function", X[probe])
    slack = 1e-6 * np.abs(theirs).max() + 1e-13 * np.abs(dual).sum()
    if not np.allclose(scores[probe], theirs, rtol=1e-6, atol=slack):
        raise _not_the_training_rows()
    if kernel.is_precomputed and svc.fit_status_ == 0:
        _check_optimal(svc, sample, dual[:, 0], scores)
    # libsvm settles the close calls itself: it gives a score of exactly 0 to the second class.
    predicted, close = (scores > 0).astype(np.intp), np.flatnonzero(np.abs(scores) <= 10 * slack)
    if len(close):
        predicted[close] = label_indices(_ask(svc, "predict", X[close]), svc.classes_)
    return Model(dual, vectors, svc.n_iter_, np.nan, svc.fit_status_ == 0), predicted


def _check_optimal(svc: Any, sample: Sample, dual: Array, scores: Array) -> None:
    """An SVC stores nothing of a precomputed matrix, but it is the optimum for the right one."""
    excess, sizes = sample.signs[:, 0] * scores - 1, np.abs(dual)
    # libsvm holds kernel values as float32.
    slack = 2 * svc.tol + 1e-3 + 1e-7 * np.abs(sample.X.diagonal()).max() * np.linalg.norm(dual, 1)
    is_support, is_on_margin = sizes > 0, np.abs(excess) <= slack
    is_free = is_support & (sizes < svc.C * svc.class_weight_[sample.labels] * (1 - 1e-9))
    # Under sample weights a row at its limit looks free, so any other sign of the margin will do.
    shows_margin = (is_support & is_on_margin).any() or not is_support.all()
    is_wrong_side = np.where(is_support, excess, -excess) > slack
    if is_wrong_side.any() or ((is_free & ~is_on_margin).any() and not shows_margin):
        raise ValueError(
            "X and y do not reproduce this SVC: its support vectors are not on their margins. Pass "
            "the very kernel matrix and labels that it was fitted on. (With sample weights, C must "
            "be large enough for some row to reach the margin.)"
        )
