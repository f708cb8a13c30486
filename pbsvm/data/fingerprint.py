"""A SHA-256 hash of rows and labels that ignores their container, number type and sparsity."""

import hashlib
import json
import re
from collections.abc import Iterator
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Column, Matrix, Table
from pbsvm.data.frames import columns_of, is_frame, own_cells
from pbsvm.data.labels import as_labels, to_jsonable
from pbsvm.data.matrices import count_non_zeros, dense_chunks
from pbsvm.data.missing import is_arrow, is_missing, unmasked
from pbsvm.data.validation import canonical

# This is part of the certificate format: a change would stop old certificates from matching.
_DENSE_FROM = 0.05
# These match the names of a column's type in pandas, polars and Arrow.
_NUMBER_TYPE = re.compile(r"u?int\d|float|double|bool", re.IGNORECASE)
_TEXT_TYPE = re.compile(
    r"object|(large_)?str(?!uct)|categorical|enum|dictionary<values=\w*str", re.IGNORECASE
)


class NumericTable(NamedTuple):
    values: Matrix
    #: For each column of text, its position and then its sorted words.
    vocabularies: list[list[str]]


def fingerprint(X: Table, y: Column) -> str:
    classes, labels = np.unique(as_labels(y), return_inverse=True)
    digest = hashlib.sha256(json.dumps([to_jsonable(label) for label in classes]).encode())
    digest.update(labels.astype("<i8").tobytes())
    for piece in _pieces(X):
        digest.update(piece)
    return f"sha256:{digest.hexdigest()}"


def hash_of_classes(indices: Array) -> str:
    """The hash of a classifier's predictions, given as positions among the classes."""
    return f"sha256:{hashlib.sha256(indices.astype('<i8').tobytes()).hexdigest()}"


def as_table(X: Table) -> NumericTable:
    """X as a float matrix. Text is replaced by its rank within its column's list of words.

    A caller with several uses for the result may pass it on in the place of X.
    """
    if isinstance(X, NumericTable):
        return X
    if sparse.issparse(X):
        return NumericTable(canonical(sparse.csr_array(X, dtype=float), False), [])
    if _is_mixed_frame(X):
        shape = X.shape
        columns = map(_from_frame, columns_of(X))
    else:
        cells = _list_cells(X) if isinstance(X, list | tuple) else np.asarray(unmasked(X))
        cells = cells.reshape(len(cells), -1)
        if cells.dtype.kind in "biuf":
            return NumericTable(cells.astype(float, copy=False), [])
        shape = cells.shape
        columns = map(_as_column, cells.T)
    table = np.empty(shape, order="F")
    vocabularies = []
    for j, (values, words) in enumerate(columns):
        table[:, j] = values
        if words is not None:
            vocabularies.append([str(j), *words])
    return NumericTable(table, vocabularies)


def _is_mixed_frame(X: Table) -> bool:
    """Whether it is a frame whose numbers `np.asarray` would turn into objects.

    Other frames are cast to a common type, which stored hashes depend on.
    """
    if not is_frame(X):
        return False
    if hasattr(X, "iloc"):
        return any(map(_gives_objects, set(X.dtypes)))
    if not (is_arrow(X) or hasattr(X, "get_columns")):
        return False
    types = X.schema.types if is_arrow(X) else X.dtypes
    others = [name for name in map(str, types) if not _NUMBER_TYPE.match(name)]
    return bool(others) and all(map(_TEXT_TYPE.match, others))


def _gives_objects(dtype: Any) -> bool:
    """Whether a pandas column of this type turns the numbers beside it into objects."""
    if hasattr(dtype, "categories"):
        dtype = dtype.categories.dtype
    if isinstance(dtype, np.dtype):
        return dtype.kind in "bO"
    return bool(_NUMBER_TYPE.match(str(dtype)) or _TEXT_TYPE.match(str(dtype)))


def _from_frame(column: Column) -> tuple[Array, Array | None]:
    """`_as_column` for a column of a frame."""
    name = str(column.type if is_arrow(column) else column.dtype)
    if _NUMBER_TYPE.match(name) or not hasattr(column, "iloc"):
        cells = own_cells(column)
        return (cells, None) if cells.dtype.kind in "biuf" else _as_column(cells)
    if name not in ("str", "string", "string[pyarrow]", "category"):
        return _as_column(column.astype(object).to_numpy())
    positions, distinct = column.factorize(use_na_sentinel=False)
    values, words = _as_column(distinct.astype(object).to_numpy())
    return values[positions], words


def without_text(table: Matrix, vocabularies: list[list[str]]) -> Matrix:
    """The columns of `as_table` that hold numbers."""
    if not vocabularies:
        return table
    return np.delete(table, [int(column) for column, *_ in vocabularies], axis=1)


def _as_column(column: Array) -> tuple[Array, Array | None]:
    """The cells as floats; or else their ranks among their sorted texts, and those texts."""
    kinds = set(map(type, column))
    if kinds <= {float, int, bool}:
        return column.astype(float), None
    if any(issubclass(kind, np.ndarray) for kind in kinds):
        # An array prints only some of its digits and entries, and a list prints them all.
        listed = (cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in column)
        column = np.fromiter(listed, object)
    positions: Array | slice = slice(None)
    if all(kind in (str, float, NoneType) or kind.__name__ == "NAType" for kind in kinds):
        # Most such columns have few distinct cells, so each of those is read once.
        numbers = {cell: number for number, cell in enumerate(dict.fromkeys(column))}
        positions = np.fromiter(map(numbers.__getitem__, column), np.intp, len(column))
        column = np.fromiter(numbers, object, len(numbers))
    is_present = np.array([not is_missing(cell) for cell in column], bool)
    values = np.full(len(column), np.nan)
    words = None
    try:
        values[is_present] = column[is_present].astype(float)
    except (TypeError, ValueError):
        texts = np.array([str(cell) for cell in column[is_present]], object)
        words, values[is_present] = np.unique(texts, return_inverse=True)
    return values[positions], words


def _list_cells(X: list[Any] | tuple[Any, ...]) -> Array:
    """The cells that `np.asarray` would give, but with no text padded to the longest one."""
    try:
        cells = np.asarray(X, dtype=object)
        kinds = set(map(type, cells.flat))
    except ValueError:
        kinds = {list}
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        # The rows differ in length.
        return np.array([repr(row) for row in X], dtype=object)
    if kinds == {bytes}:
        return np.frompyfunc(lambda cell: cell.rstrip(b"\0"), 1, 1)(cells)
    has_text = any(issubclass(kind, str) for kind in kinds)
    if has_text and all(issubclass(kind, str | int | float | np.generic) for kind in kinds):
        return np.frompyfunc(lambda cell: str(cell).rstrip("\0"), 1, 1)(cells)
    return np.asarray(X)


def _bytes(values: Array) -> Any:
    """Little-endian float64, with one pattern for zero and one for NaN."""
    values = np.add(values, 0.0, order="C").astype("<f8", copy=False)
    values[np.isnan(values)] = np.nan
    return values.data


def _pieces(X: Table) -> Iterator[Any]:
    table, vocabularies = as_table(X)
    yield json.dumps([table.shape, vocabularies]).encode()
    if count_non_zeros(table) >= _DENSE_FROM * table.shape[0] * table.shape[1]:
        yield from (_bytes(chunk) for _, chunk in dense_chunks(table))
    else:
        table = sparse.csr_array(table, copy=True)
        table.eliminate_zeros()
        yield from (index.astype("<i8").data for index in (table.indptr, table.indices))
        yield _bytes(table.data)
