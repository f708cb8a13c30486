"""What each column of a table holds, and its cells as numbers or as texts.

A column's type can change from one batch to the next, as when one row has no value in it. So the
cells are read by what the column held at first, and each cell is read on its own.
"""

import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from pbsvm._typing import Array, Column, Table
from pbsvm.data.frames import is_frame, own_cells
from pbsvm.data.missing import is_arrow_dictionary, is_missing

NUMBERS = "numbers"
NUMBERS_AS_TEXT = "numbers as text"
CATEGORIES = "categories"
#: Categories that are numbers, in a column whose type says that they are categories.
CODES = "codes"
FREE_TEXT = "free text"
IDENTIFIERS = "identifiers"
EMPTY = "empty"

#: How a missing value is spelt in a saved file, or in the input of an ONNX graph.
MISSING_TEXTS = ("", "nan", "None", "<NA>")
_NUMBER_TYPES = (Real, Decimal, np.bool_)
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|no|nr|number)|^(index|row|rownames|unnamed: 0|))$|[a-z](Id|ID|No|Number)$"
)
# Whole numbers that never repeat are a counter, if chance would have given this many repeats, or
# if there are this many and they only rise.
_LEAST_EXPECTED_REPEATS = 4
_LEAST_RISING = 8
# A column of text holds numbers if this share of its cells do. The others are marks such as "?".
_LEAST_NUMERIC_SHARE = 0.8
_MOST_CATEGORIES_AS_DIGITS = 10
_MOST_WORDS_IN_A_NAME = 2


def column_at(X: Table, name: Any, position: int) -> Column:
    """X is a frame with one column of this name, or a two-dimensional array."""
    return X[name] if is_frame(X) else X[:, position]


def kind_of(name: Any, column: Column) -> str:
    """One of the names above. A column that is none of them is refused."""
    cells = own_cells(column)
    types = _checked_types(name, cells)
    if not types:
        return EMPTY
    if any(issubclass(kind, str) for kind in types):
        return _kind_of_text(name, as_texts(column))
    if is_arrow_dictionary(column) or str(getattr(column, "dtype", "")) == "category":
        return CODES
    return _kind_of_numbers(name, as_numbers(name, column))


def _checked_types(name: Any, cells: Array) -> set[type]:
    """The types of the cells that are not missing."""
    types = {cells.dtype.type}
    if cells.ndim > 1:
        types = {list}
    elif cells.dtype == object:
        examples = dict(zip(map(type, cells), cells, strict=True))
        types = {kind for kind, cell in examples.items() if not _is_marker(cell)}
    for kind in types:
        is_time = issubclass(kind, np.timedelta64)  # NumPy counts these among the numbers.
        if is_time or not issubclass(kind, (str, *_NUMBER_TYPES)):
            raise ValueError(
                f"The column {name!r} of X holds values of the type "
                f"'{kind.__module__}.{kind.__name__}', for which there is no default step. Drop "
                "it, or turn it into numbers or text."
            )
    return types


def _is_marker(cell: Any) -> bool:
    """Whether the cell's type has no value but a missing one, as None has."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _kind_of_numbers(name: Any, values: Array) -> str:
    values = values[~np.isnan(values)]
    if not len(values):
        return EMPTY
    if np.any(values != np.rint(values)) or len(np.unique(values)) < len(values):
        return NUMBERS
    n_pairs = len(values) * (len(values) - 1) / 2
    is_counter = n_pairs / (np.ptp(values) + 1) >= _LEAST_EXPECTED_REPEATS
    is_counter |= len(values) >= _LEAST_RISING and bool(np.all(np.diff(values) > 0))
    # New rows lie outside a counter's range, where no bound holds. A bare array is taken as it is.
    if isinstance(name, str) and (is_counter or _ID_NAME.search(name)):
        return IDENTIFIERS
    return NUMBERS


def _kind_of_text(name: Any, texts: Array) -> str:
    texts = texts[texts != ""]
    if not len(texts):
        return EMPTY
    distinct = set(texts)
    if len(distinct) > _MOST_CATEGORIES_AS_DIGITS:
        values = _parsed(texts)
        if np.mean(~np.isnan(values)) >= _LEAST_NUMERIC_SHARE:
            return NUMBERS_AS_TEXT if _kind_of_numbers(name, values) == NUMBERS else IDENTIFIERS
    is_varied = 2 * len(distinct) > len(texts)
    if is_varied and np.mean([len(text.split()) for text in distinct]) > _MOST_WORDS_IN_A_NAME:
        return FREE_TEXT
    return IDENTIFIERS if len(distinct) == len(texts) else CATEGORIES


def as_numbers(name: Any, column: Column, allows_marks: bool = False) -> Array:
    """The cells as floats, with NaN for a missing one, and for other text if `allows_marks`."""
    cells = own_cells(column)
    if cells.dtype.kind in "biuf":
        values = cells.astype(float, copy=False)
    else:
        _checked_types(name, cells)
        values = _parsed(cells)
        if not allows_marks and (unread := set(as_texts(cells[np.isnan(values)])) - {""}):
            raise ValueError(
                f"The column {name!r} of X held numbers in fit, but here has {min(unread)!r:.60}."
            )
    if np.isinf(values).any():
        raise ValueError(
            f"The column {name!r} of X contains infinity. Replace it with a finite number, or with "
            "NaN if the value is missing."
        )
    return values


def _parsed(cells: Array) -> Array:
    def parsed(cell: Any) -> float:
        try:
            return float(cell)
        except (TypeError, ValueError):
            return np.nan

    return np.fromiter(map(parsed, cells), float, len(cells))


def as_texts(column: Column) -> Array:
    """The cells as texts, with "" for a missing one."""
    texts = [cell if isinstance(cell, str) else _spelt(cell) for cell in own_cells(column).tolist()]
    return np.array(["" if text in MISSING_TEXTS else text for text in texts], object)


def _spelt(cell: Any) -> str:
    """A whole number is spelt alike in a column of integers and in one of floats."""
    if is_missing(cell):
        return ""
    return str(cell).removesuffix(".0")
