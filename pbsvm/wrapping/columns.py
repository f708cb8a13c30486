"""A frame's columns, put in the order of the fit for models that read them by position."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from pbsvm.data.frames import column_names, is_frame, pick_columns
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.wrapping.parts import parts_of


def in_fitted_order(X: Any, names: Sequence[Any] | None, model: Any) -> Any:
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


def call_in_order(method: Callable[[Any], Any], X: Any, names: Any, model: Any) -> Any:
    """Call one of the model's methods on `in_fitted_order`."""
    if names is not None and column_names(X) not in (None, list(names)):
        # A model that checks its columns refuses them in its own words.
        method(select_rows(X, np.arange(min(count_rows(X), 1))))
    return method(in_fitted_order(X, names, model))


def fitted_columns(model: Any, X: Any) -> Sequence[Any] | None:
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
    # LightGBM writes an underscore for each space.
    by_spelling = {str(name).replace(" ", "_"): name for name in column_names(X) or ()}
    found = [by_spelling.get(str(name).replace(" ", "_")) for name in names]
    return None if None in found else found
