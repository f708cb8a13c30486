"""Subclasses whose `predict` is not the rule that their certificate would be about."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pbsvm._typing import Array


def is_overridden(model: Any, package: str) -> bool:
    """Whether code from outside the package can have a say in the model's predictions."""
    is_patched = any(name in vars(model) for name in ("predict", "decision_function"))
    return is_patched or type(model).__module__.split(".")[0] != package


def check_predict(
    model: Any,
    predict: Callable[[Any], Any],
    certified: Callable[[Any], Array],
    X: Any,
    blends: bool = False,
) -> None:
    """Refuse the model unless `predict` and the `certified` rule give the same labels.

    `certified` masks the rows that are too close to call. `blends` also tries points between and
    beyond the rows of a numeric X, since a model may remember the rows themselves.
    """
    tables = [X]
    if blends:
        first, second = np.random.default_rng(0).integers(X.shape[0], size=(2, 200))
        tables += [(X[first] + X[second]) / 2, 2 * X[first] - X[second]]
    for rows in tables:
        if np.ma.filled(certified(rows) != np.ravel(predict(rows)), False).any():
            raise ValueError(
                f"{type(model).__name__}.predict is not the rule that this bound is about: it "
                "gives some rows another class. To certify it, use holdout_bound on new rows, or "
                "make it the estimator of a CertifiedClassifier."
            )
