"""The steps before a pipeline's classifier, and the check that they treat each row alone."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array
from pbsvm.data.overlap import comparable
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.kernels.matrices import dense


def is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The steps that `predict` applies, and the classifier inside any pipelines and searches."""
    if isinstance(model, Pipeline):
        steps, classifier = unwrap(model.steps[-1][1])
        own = [step for _, step in model.steps[:-1] if not hasattr(step, "fit_resample")]
        return [step for step in own if not is_skipped(step)] + steps, classifier
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    inner = getattr(model, "estimator_", None)
    if hasattr(model, "calibrated_classifiers_"):
        inner = model.calibrated_classifiers_[0].estimator
    # An ensemble's is an unfitted template, and a selector's takes other columns.
    widths = {getattr(one, "n_features_in_", None) for one in (model, inner)}
    return unwrap(inner) if hasattr(inner, "classes_") and len(widths) == 1 else ([], model)


def protected(model: Any, X: Any) -> Any:
    """X, or a copy of it if a step was told that it may overwrite its input."""
    return deepcopy(X) if any(map(_may_overwrite, unwrap(model)[0])) else X


def _may_overwrite(step: Any) -> bool:
    params = step.get_params() if hasattr(step, "get_params") else {}
    return any(name.split("__")[-1] == "copy" and value is False for name, value in params.items())


def transform(steps: Sequence[Any], X: Any, rows: Array | None = None) -> Any:
    """The listed rows, or all, through fitted steps. They get a copy, which they may overwrite."""
    X = select_rows(X, np.arange(count_rows(X)) if rows is None else rows)
    for step in steps:
        X = step.transform(X)
    return X


def depends_on_batch(steps: Sequence[Any], X: Any, transformed: Any) -> bool:
    """Whether some rows come out otherwise in a small batch than they did among all of X."""
    n_rows = count_rows(X)
    probes = np.arange(n_rows - 1, -1, -max(n_rows // 16, 2))
    together = comparable(select_rows(transformed, probes))
    batches = [comparable(transform(steps, X, probes[:count])) for count in (len(probes), 2)]
    if any(alone.shape[1] != together.shape[1] for alone in batches):
        return True
    used = np.flatnonzero(sum(abs(table).sum(axis=0) for table in (together, *batches)))
    together, *batches = (dense(table[:, used]) for table in (together, *batches))
    spreads = np.ptp(together, axis=0)
    # Rounding depends on the batch. Beside a share of each column's own spread, allow for the
    # last digits of its values, and for a column that holds nothing but other columns' rounding.
    digits = 1e-6 if _is_float32(transformed) else 1e-12
    slack = 1e-4 * spreads + digits * np.abs(together).max(axis=0)
    noise = max(digits, 1e-10) * spreads.max(initial=0.0)
    slack[spreads < noise] += noise
    return len(batches[0]) != len(probes) or any(
        (np.abs(alone - together[: len(alone)]) > slack).any() for alone in batches
    )


def is_random(steps: Sequence[Any], X: Any) -> bool:
    """Whether one batch comes out otherwise the second time."""
    rows = np.arange(min(count_rows(X), 16))
    first, second = (comparable(transform(steps, X, rows)) for _ in range(2))
    return first.shape != second.shape or bool(abs(first - second).max() > 0)


def _is_float32(table: Any) -> bool:
    kinds: Any = table.dtypes if hasattr(table, "dtypes") else [getattr(table, "dtype", None)]
    return any(str(kind).lower() == "float32" for kind in np.atleast_1d(kinds))
