"""What a frame knows beyond its values: the names of its columns, and the index of its rows."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from pbsvm._typing import Table


def is_frame(X: Table) -> bool:
    return hasattr(X, "columns")


def column_names(X: Table) -> list[Any] | None:
    """Those of a pandas, polars or pyarrow table."""
    if not is_frame(X):
        return None
    return list(X.column_names if hasattr(X, "column_names") else X.columns)


def pick_columns(X: Table, names: Sequence[Any]) -> Table:
    return X[list(names)] if hasattr(X, "iloc") else X.select(list(names))


def index_of(table: Table) -> Any:
    """A pandas frame's or column's index, or None."""
    return table.index if hasattr(table, "iloc") else None


def is_reordering(index: Any, other: Any) -> bool:
    """Whether two pandas indexes hold the same entries in different orders."""
    if index is None or other is None or len(index) != len(other) or index.equals(other):
        return False
    return index.nlevels == other.nlevels and set(index) == set(other)


def kept_of(X: Table, has_given_prior: bool) -> Table:
    """What a later bound needs of a frame: a copy for a given prior to score, or else its index."""
    if has_given_prior and is_frame(X):
        return deepcopy(X)
    return X.iloc[:, :0].copy() if hasattr(X, "iloc") else None
