"""A pipeline's transformers: fitted on reserved rows, or refused if they cannot be certified."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array
from pbsvm.fingerprint import as_table
from pbsvm.kernels.matrices import dense
from pbsvm.validation import select_rows


def configure(estimator: Any, params: dict[str, Any], seed: int) -> Pipeline | None:
    """Unfitted copies of the steps before the last, or None if there are none."""
    if not isinstance(estimator, Pipeline) or len(estimator.steps) == 1:
        clone(estimator).set_params(**params)  # names any parameter that does not exist
        return None
    head = clone(estimator).set_params(**clone(params, safe=False))[:-1]
    for name, step in head.steps:
        if not _is_skipped(step) and not (
            hasattr(step, "transform") or hasattr(step, "fit_resample")
        ):
            raise ValueError(
                f"BoundSearch cannot certify step {name!r}: it has no transform method."
            )
    nested = head.get_params(deep=True)
    for name, value in nested.items():
        _refuse_unsafe(name, value)
    unseeded = [
        key for key, value in nested.items() if key.endswith("__random_state") and value is None
    ]
    return head.set_params(**dict.fromkeys(unseeded, seed))


def _is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def is_trivial(head: Pipeline | None) -> bool:
    return head is None or all(_is_skipped(step) for _, step in head.steps)


def _refuse_unsafe(name: str, step: Any) -> None:
    if hasattr(step, "fit_resample"):
        raise ValueError(
            f"BoundSearch cannot certify step {name!r}: a resampler adds or drops rows, so they "
            "are no longer independent draws. Remove it, and use PriorSVC's class_weight instead."
        )
    if isinstance(step, FrozenEstimator):
        raise ValueError(
            f"BoundSearch cannot certify step {name!r}: it is frozen, and may have been fitted on "
            "the counted rows. Pass it unfitted or, if other data trained it, transform X first."
        )


def fit_transform(head: Pipeline | None, X: Any, y: Array, reserved: Array) -> Any:
    """Fit the steps in place on the reserved rows, and transform all rows."""
    if head is None or is_trivial(head):
        return X
    rows = np.flatnonzero(reserved)
    try:
        head.fit(select_rows(X, rows), y[rows])
        transformed = head.transform(select_rows(X, np.arange(len(y))))
    except ValueError as error:
        if "NaN" in str(error) or "could not convert" in str(error):
            raise
        raise ValueError(
            f"{error}\n\nBoundSearch fits the transformers on {len(rows)} reserved rows only, so "
            "they may miss a category or a class. If that is the cause, give encoders "
            'handle_unknown="ignore" or their categories, or raise reserved_size.'
        ) from error
    _check_row_by_row(head, X, transformed, len(y))
    return transformed


def _check_row_by_row(head: Pipeline, X: Any, transformed: Any, n_rows: int) -> None:
    """A step that looks at the batch that it transforms has seen the counted rows after all."""
    n_out = transformed.shape[0] if hasattr(transformed, "shape") else len(transformed)
    if n_out != n_rows:
        raise ValueError(
            f"BoundSearch cannot certify transformers that turn {n_rows} rows into {n_out}, as a "
            "resampler does. Each row must give exactly one."
        )
    spread = np.arange(n_rows - 1, -1, -max(n_rows // 16, 2))
    for rows in (spread, spread[:2]):
        alone = dense(as_table(head.transform(select_rows(X, rows)))[0])
        together = dense(as_table(select_rows(transformed, rows))[0])
        # Loose enough for float32 products, whose rounding depends on the batch.
        slack = 1e-4 * np.abs(np.nan_to_num(together)).max(axis=1, keepdims=True, initial=0.0)
        if alone.shape != together.shape or (np.abs(alone - together) > slack).any():
            raise ValueError(
                "BoundSearch cannot certify these transformers: a row's output depends on the "
                "other rows in its batch, or on chance. Learn such statistics in fit, as "
                "StandardScaler does."
            )
