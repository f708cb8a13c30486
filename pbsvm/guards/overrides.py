"""Subclasses whose `predict` is not the rule that their certificate would be about."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.svm.fit import FitState
from pbsvm.svm.svc import ask


def check_svm(svm: Any, package: str, fit: FitState, certified: Callable[[Matrix], Array]) -> None:
    """`certified` gives class indices, and -1 for the rows that are too close to call."""
    if not _is_overridden(svm, package):
        return
    X, tables = fit.sample.X, [fit.sample.X]
    if not callable(svm.kernel):
        # A model may remember the rows themselves, so points between and beyond them are tried.
        first, second = np.random.default_rng(0).integers(X.shape[0], size=(2, 200))
        tables += [(X[first] + X[second]) / 2, 2 * X[first] - X[second]]
    for rows in tables:
        labels, predicted = certified(rows), np.ravel(ask(svm, "predict", rows))
        _compare(svm, fit.sample.classes[labels[labels >= 0]], predicted[labels >= 0])


def check_wrapper(model: Any, certified: Callable[[Any], Array], X: Any) -> None:
    """`certified` gives the labels that the wrapper's certificate is about."""
    if _is_overridden(model, "pbsvm"):
        _compare(model, certified(X), np.ravel(model.predict(X)))


def _is_overridden(model: Any, package: str) -> bool:
    """Whether code from outside the package can have a say in the model's predictions."""
    is_patched = any(name in vars(model) for name in ("predict", "decision_function"))
    return is_patched or type(model).__module__.split(".")[0] != package


def _compare(model: Any, certified: Array, predicted: Array) -> None:
    if np.any(certified != predicted):
        raise ValueError(
            f"{type(model).__name__}.predict is not the rule that this bound is about: it gives "
            "some rows another class. To certify it, use holdout_bound on new rows, or make it the "
            "estimator of a CertifiedClassifier."
        )
