"""Users' subgroups, such as sites and sexes, from any container to a mask for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.labels import is_missing, to_jsonable

MOST_SUBGROUPS = 100
#: The rows of each pair of a column and its value. A missing value is None.
Subgroups = dict[tuple[Any, Any], Array]


def read_subgroups(given: Any, n_rows: int) -> Subgroups:
    subgroups: Subgroups = {}
    for name, column in _columns(given):
        cells = np.asarray(column, dtype=object)
        if cells.shape != (n_rows,) or any(np.ndim(cell) for cell in cells[:100]):
            raise ValueError(
                f"subgroups needs one value for each of the {n_rows} rows, in each column; "
                f"{name!r} has shape {cells.shape}."
            )
        if any(name == other for other, _ in subgroups):
            raise ValueError(f"subgroups has two columns named {name!r}.")
        numbers: dict[Any, int] = {}
        values = (None if is_missing(cell) else to_jsonable(cell) for cell in cells)
        codes = np.array([numbers.setdefault(value, len(numbers)) for value in values])
        if len(subgroups) + len(numbers) > MOST_SUBGROUPS or len(numbers) == n_rows > 10:
            raise ValueError(
                f"subgroups may have at most {MOST_SUBGROUPS} values over all its columns, and "
                f"fewer than there are rows; {name!r} has {len(numbers)}. Put numbers in bands. If "
                "it is an ID, pass it as groups."
            )
        for value in sorted(numbers, key=lambda v: (v is None, isinstance(v, str), v)):
            subgroups[name, value] = codes == numbers[value]
    return subgroups


def _columns(given: Any) -> list[tuple[Any, Any]]:
    if given is None:
        return []
    if hasattr(given, "to_pydict"):  # It is a pyarrow table.
        given = given.to_pydict()
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 2):
        columns = list(given.items())
    elif hasattr(given, "columns"):
        columns = [(name, given[name]) for name in given.columns]
    elif hasattr(given, "to_list") or np.ndim(given) != 2:
        columns = [(getattr(given, "name", None) or "subgroup", given)]
    else:
        columns = [(f"subgroup {j}", c) for j, c in enumerate(np.asarray(given, object).T)]
    # `to_list` keeps whole numbers whole beside missing values.
    return [(_name(name), c.to_list() if hasattr(c, "to_list") else c) for name, c in columns]


def _name(name: Any) -> Any:
    return str(name) if isinstance(name, tuple) else to_jsonable(name)
