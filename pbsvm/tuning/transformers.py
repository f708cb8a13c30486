"""A pipeline's transformers: fitted on reserved rows, or refused if they cannot be certified."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from pbsvm import guards
from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.fingerprint import as_table
from pbsvm.data.validation import select_rows
from pbsvm.wrapping import steps
from pbsvm.wrapping.fitting import seeded
from pbsvm.wrapping.parts import is_applied, is_skipped


def configure(estimator: Estimator, params: dict[str, Any], seed: int) -> Pipeline | None:
    """Unfitted copies of the steps before the last, or None if there are none."""
    if not isinstance(estimator, Pipeline) or len(estimator.steps) == 1:
        clone(estimator).set_params(**params)  # This names any unknown parameter.
        return None
    head = clone(estimator).set_params(**clone(params, safe=False))[:-1]
    for name, step in head.steps:
        guards.refuse_fitted(step, f"BoundSearch cannot certify step {name!r}")
        if is_applied(step) and not hasattr(step, "transform"):
            raise ValueError(
                f"BoundSearch cannot certify step {name!r}: it has no transform method."
            )
    guards.refuse_resamplers(head)
    return seeded(head, seed)


def _active(head: Pipeline) -> list[Estimator]:
    return [step for _, step in head.steps if not is_skipped(step)]


def needs_fitting(head: Pipeline | None) -> bool:
    return head is not None and not all(isinstance(s, steps.FittedStep) for s in _active(head))


def fit_transform(head: Pipeline | None, X: Table, y: Array, reserved: Array) -> Table:
    """Fit the steps in place on the reserved rows, and transform all rows."""
    if head is None or not _active(head):
        return X
    rows = np.flatnonzero(reserved)
    try:
        if needs_fitting(head):
            head.fit(select_rows(X, rows), y[rows])
        transformed = steps.transform(_active(head), X)
        if _has_missing(transformed) and not _has_missing(X):
            raise ValueError("The transformers give NaN for some rows.")
    except ValueError as error:
        # An encoder may give NaN for a category that it has not met.
        if ("NaN" in str(error) and _has_missing(X)) or "could not convert" in str(error):
            raise
        raise ValueError(
            f"{error}\n\nBoundSearch fits the transformers on {len(rows)} reserved rows only, so "
            "they may miss a category or a class. If that is the cause, give encoders "
            'handle_unknown="ignore" or their categories, or raise reserved_size.'
        ) from error
    guards.check_steps(_active(head), X, transformed)
    return transformed


def _has_missing(X: Table) -> bool:
    table, _ = as_table(X)
    return bool(np.isnan(table.data if sparse.issparse(table) else table).any())
