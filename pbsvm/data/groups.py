"""Users' groups, from any container to the number of each row's group."""

from decimal import Decimal, InvalidOperation
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from pbsvm._typing import Array
from pbsvm.data.labels import is_missing


def group_names(groups: Any, n_rows: int, name: str = "groups") -> list[Any]:
    values = np.asarray(groups, dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} needs one entry for each of the {n_rows} rows; got shape {values.shape}."
        )
    names = column_or_1d(values).tolist()
    if any(map(is_missing, names)):
        raise ValueError(f"{name} has missing values. Every row must belong to a group.")
    return names


def number_groups(names: list[Any]) -> Array:
    """Number the groups in order of first appearance, so that their names make no difference."""
    kinds = set(map(type, names))
    if not any(all(issubclass(kind, base) for kind in kinds) for base in (str, Number)):
        # One ID may have been read as a number in one file and as text in another.
        names = list(map(_as_number_or_text, names))
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)


def _as_number_or_text(name: Any) -> Decimal | str:
    text = name.decode("latin-1") if isinstance(name, bytes) else str(name)
    try:
        return Decimal(text) if Decimal(text).is_finite() else text
    except InvalidOperation:
        return text
