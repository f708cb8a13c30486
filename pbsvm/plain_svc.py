"""The certificate for scikit-learn's own SVC."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import SVC
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pbsvm import validation
from pbsvm._typing import Array, Matrix
from pbsvm.bounds.certificate import Certificate
from pbsvm.bounds.request import make_request
from pbsvm.certification import Trained, certify
from pbsvm.estimator import PriorSVC
from pbsvm.kernels.matrices import dense, dense_chunks
from pbsvm.kernels.vectors import Vectors, decision_values
from pbsvm.labels import as_labels, label_indices
from pbsvm.sample import Sample, as_seed
from pbsvm.settings import Settings, check_settings

SHARED_WITH_SVC = ("C", "kernel", "gamma", "degree", "coef0", "class_weight")


def svc_bound(
    fitted_svc: Any,
    X: Any,
    y: Any,
    delta: float = 0.05,
    prior: str | None = None,
    form: str = "tight",
    scales: Any = None,
    weights: Any = None,
    tau: Any = 1.0,
    n_candidates: int | None = None,
    per_class: bool = False,
    random_state: Any = 0,
    reserved: Any = None,
) -> Certificate:
    """Certify a fitted two-class `sklearn.svm.SVC` from the rows X, y that it was trained on.

    The options are those of `PriorSVC.bound`, with "expectation" as the default prior, and
    `reserved` is that of `PriorSVC.fit`. SVC does not round ``gamma="scale"``, which makes it cost
    some 45 nats; a short number such as 0.03 costs 7.
    """
    name = "expectation" if prior is None else prior
    request = make_request(delta, name, form, scales, weights, tau, n_candidates, per_class)
    sample = _svc_sample(fitted_svc, X, y, reserved)
    settings = _svc_settings(fitted_svc, sample)
    params = fitted_svc.get_params(deep=False)
    trained = Trained(
        sample,
        settings,
        _svc_vectors(fitted_svc, sample.X, settings),
        name=type(fitted_svc).__name__,
        params=params | {"gamma_": settings.gamma_value},
        converged=fitted_svc.fit_status_ == 0,
        unpriced=tuple(name for name in vars(settings) if name not in SHARED_WITH_SVC),
    )
    return certify(trained, request, as_seed(random_state))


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


def _svc_settings(svc: Any, sample: Sample) -> Settings:
    """The PriorSVC with this SVC's feature space, in which the intercept's feature is 1."""
    shared = {name: getattr(svc, name) for name in SHARED_WITH_SVC}
    twin = PriorSVC(eta=0, intercept_scaling=1, **shared)
    settings, X = check_settings(twin.get_params(deep=False), sample.classes), sample.X
    if settings.gamma != "scale" or not settings.uses_gamma:
        return settings.resolved(X)
    spread = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    gamma = float(1 / (X.shape[1] * spread)) if spread else 1.0
    return replace(settings, gamma_value=gamma, gamma_from_data=gamma)


def _support_rows(svc: Any, X: Matrix) -> Array:
    """Where the support vectors are in X. After zero sample weights, `support_` does not say."""
    vectors = svc.support_vectors_
    if not vectors.shape[0] or abs(sparse.csr_array(X[svc.support_] - vectors)).max() == 0:
        return svc.support_

    def keys(rows: Matrix) -> list[int]:
        return [hash((row + 0.0).tobytes()) for _, chunk in dense_chunks(rows) for row in chunk]

    positions = {key: index for index, key in enumerate(keys(X))}
    try:
        return np.array([positions[key] for key in keys(vectors)])
    except KeyError:
        raise _not_the_training_rows() from None


def _svc_vectors(svc: Any, X: Matrix, settings: Settings) -> Vectors:
    """The SVC's weights, checked against its own decision function."""
    kernel = settings.feature_map
    dual = np.bincount(_support_rows(svc, X), dense(svc.dual_coef_)[0], X.shape[0])[:, None]
    vectors = Vectors(X.T @ dual if kernel.is_linear else dual, np.array(svc.intercept_))
    probe = X[:: X.shape[0] // 200 + 1]
    ours = decision_values(kernel, X, vectors, probe)[:, 0]
    if not sparse.issparse(svc.support_vectors_) and not callable(svc.kernel):
        probe = dense(probe)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        theirs = svc.decision_function(probe)
    if not np.allclose(ours, theirs, rtol=1e-6, atol=1e-6 * np.abs(theirs).max()):
        raise _not_the_training_rows()
    return vectors
