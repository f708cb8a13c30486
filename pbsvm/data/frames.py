"""What a frame knows beyond its values: its columns and their names, and the index of its rows."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from pbsvm._typing import Array, Column, Table
from pbsvm.data.missing import is_arrow, unmasked


def is_frame(X: Table) -> bool:
    return hasattr(X, "columns")


def column_names(X: Table) -> list[Any] | None:
    """Those of a pandas, polars or pyarrow table."""
    if not is_frame(X):
        return None
    return list(X.column_names if hasattr(X, "column_names") else X.columns)


def columns_of(X: Table) -> list[Column]:
    if hasattr(X, "iloc"):
        return [column for _, column in X.items()]
    return X.columns if is_arrow(X) else X.get_columns()


def own_cells(column: Column) -> Array:
    """The column as its own library converts it."""
    # With np.asarray, polars would pad every text to the longest one.
    if hasattr(column, "to_numpy") and not is_arrow(column):
        return column.to_numpy()
    return np.asarray(unmasked(column))


def pick_columns(X: Table, names: Sequence[Any]) -> Table:
    return X[list(names)] if hasattr(X, "iloc") else X.select(list(names))


def index_of(table: Table) -> Any:
    """A pandas frame's or column's index, or None."""
    return table.index if hasattr(table, "iloc") else None


def _is_reordering(index: Any, other: Any) -> bool:
    """Whether two pandas indexes hold the same entries in different orders."""
    if len(index) != len(other) or index.equals(other):
        return False
    return index.nlevels == other.nlevels and set(index) == set(other)


def refusal_of_order(**arguments: Any) -> str | None:
    """Why these arguments, which have an entry for each row, cannot be matched by position."""
    first = None
    for name, argument in arguments.items():
        for part in argument.values() if isinstance(argument, Mapping) else [argument]:
            if (index := index_of(part)) is None:
                continue
            first = first or (name, index)
            if _is_reordering(first[1], index):
                return (
                    f"{name} has the same pandas index as {first[0]}, but in another order. Rows "
                    f"are matched by position, so pass {name}.loc[{first[0]}.index]. If the "
                    f"positions are right as they are, pass {name}.to_numpy()."
                )
    return None


def check_order(**arguments: Any) -> None:
    if refusal := refusal_of_order(**arguments):
        raise ValueError(refusal)


def kept_of(X: Table, has_given_prior: bool) -> Table:
    """What a later bound needs of a frame: a copy for a given prior to score, or else its index."""
    if has_given_prior and is_frame(X):
        return deepcopy(X)
    index = index_of(X)
    return None if index is None else index.to_frame().iloc[:, :0]
