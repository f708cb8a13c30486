"""Passing rows to a fitted model: in the columns' own order, and safe from being overwritten."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from pbsvm._typing import Array, Column, Estimator, Table
from pbsvm.data.frames import column_names, is_frame, pick_columns
from pbsvm.data.missing import is_arrow, unmasked
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.wrapping.parts import parts_of


class FittedStep(FrozenEstimator):
    """A step of the model that `adapt` was given, which is never refitted. Pickles name it."""

    def fit(self, X: Table, y: Column = None, *args: Any, **kwargs: Any) -> "FittedStep":
        if is_frame(X):
            self._fitted_columns = fitted_columns(self, X) or column_names(X)
        return self

    def transform(self, X: Table) -> Table:
        X = protected(self.estimator, X)
        return call_in_order(self.estimator.transform, X, fitted_columns(self, X), self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def clone_keeping(estimator: Estimator, name: str) -> Estimator:
    """A clone in which this parameter is the very same object, and so is still fitted."""
    without = copy(estimator)
    setattr(without, name, None)
    cloned = BaseEstimator.__sklearn_clone__(without)
    setattr(cloned, name, getattr(estimator, name))
    return cloned


def protected(model: Estimator, X: Table) -> Table:
    """X as a model may be given it: `unmasked`, and copied if the model could overwrite it.

    A part at any depth may work in place, and a user's own function does so with no sign.
    """
    X = unmasked(X)
    is_svm = hasattr(model, "decision_function_shape")
    is_read_only = is_arrow(X) or (isinstance(X, np.ndarray) and not X.flags.writeable)
    if is_svm or is_read_only:
        return X
    with suppress(TypeError):  # Some tables, such as open files, cannot be copied.
        return deepcopy(X)
    return X


def transform(steps: Sequence[Estimator], X: Table, rows: Array | None = None) -> Table:
    """The listed rows, or all, through fitted steps. They get a copy, which they may overwrite."""
    X = select_rows(X, np.arange(count_rows(X)) if rows is None else rows)
    for step in steps:
        X = step.transform(X)
    return X


def in_fitted_order(X: Table, names: Sequence[Any] | None, model: Estimator) -> Table:
    """X with the columns that the model was fitted on, in their order, if it has them all."""
    columns = column_names(X)
    if columns is None or names is None or columns == list(names):
        return X
    if set(names) <= set(columns) and len(set(columns)) == len(columns):
        return pick_columns(X, names)
    # A model that picks columns by name can do without those that it drops.
    is_subset = columns == [name for name in names if name in columns]
    if is_subset or any(isinstance(part, ColumnTransformer) for part, _ in parts_of(model)):
        return X
    raise ValueError(
        "The feature names should match those that were passed during fit: the model was fitted "
        f"on the columns {list(map(str, names))!r:.300}, and X has {columns!r:.300}."
    )


def remember_form(model: Estimator, X: Table) -> None:
    model._was_sparse = sparse.issparse(X)


def in_fitted_form(X: Table, model: Estimator) -> Table:
    """X as sparse or as dense as the rows that `remember_form` saw, if it saw any."""
    return as_sparse_as(X, getattr(model, "_was_sparse", sparse.issparse(X)))


def as_sparse_as(X: Table, is_sparse: bool) -> Table:
    """Some models, such as XGBoost, read a sparse zero as a missing value."""
    if sparse.issparse(X) == is_sparse:
        return X
    if is_sparse:
        return sparse.csr_matrix(check_array(unmasked(X), ensure_all_finite=False))
    return X.toarray()


def call_in_order(method: Callable[[Any], Any], X: Table, names: Any, model: Estimator) -> Any:
    """Call one of the model's methods on `in_fitted_order`."""
    if names is not None and column_names(X) not in (None, list(names)):
        # A model that checks its columns refuses them in its own words.
        method(select_rows(X, np.arange(min(count_rows(X), 1))))
    return method(in_fitted_order(X, names, model))


def fitted_columns(model: Estimator, X: Table) -> Sequence[Any] | None:
    """The columns that a user's model was fitted on, by `adapt`'s record or by its own.

    Some libraries make names up, or change them, so their record counts only if X bears it out.
    """
    if not is_frame(X):
        return None
    if getattr(model, "_fitted_columns", None) is not None:
        return model._fitted_columns
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        return None
    columns = column_names(X) or ()
    # LightGBM writes an underscore for each space. A name as it is written comes first.
    by_spelling = {str(name).replace(" ", "_"): name for name in columns}
    by_spelling |= {str(name): name for name in columns}
    found = [by_spelling.get(str(name)) for name in names]
    return None if None in found else found
