"""A SHA-256 hash of rows and labels that ignores their container, number type and sparsity."""

import hashlib
import json
from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Column, Matrix, Table
from pbsvm.data.labels import as_labels, to_jsonable
from pbsvm.data.matrices import count_non_zeros, dense_chunks
from pbsvm.data.missing import is_missing, unmasked
from pbsvm.data.validation import canonical

# This is part of the certificate format: a change would stop old certificates from matching.
_DENSE_FROM = 0.05
_OBJECT_TYPES = ("object", "str", "string", "bool", "boolean", "Int64", "Float64")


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


def as_table(X: Table) -> tuple[Matrix, list[list[str]]]:
    """X as a float matrix. Text is replaced by its rank within its column's list of words."""
    if sparse.issparse(X):
        return canonical(sparse.csr_array(X, dtype=float), False), []
    if _is_mixed_frame(X):
        shape = X.shape
        columns = (_from_series(series) for _, series in X.items())
    else:
        cells = _list_cells(X) if isinstance(X, list | tuple) else np.asarray(unmasked(X))
        cells = cells.reshape(len(cells), -1)
        if cells.dtype.kind in "biuf":
            return cells.astype(float, copy=False), []
        shape = cells.shape
        columns = (_as_column(column) for column in cells.T)
    table = np.empty(shape)
    vocabularies = []
    for j, (values, words) in enumerate(columns):
        table[:, j] = values
        if words is not None:
            vocabularies.append([str(j), *words])
    return table, vocabularies


def _holds_numbers(dtype: Any, kinds: str = "biuf") -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _is_mixed_frame(X: Table) -> bool:
    """Whether it is a pandas frame whose numbers `np.asarray` would turn into objects."""
    if not (hasattr(X, "iloc") and X.ndim == 2):
        return False
    dtypes = list(X.dtypes)
    # Categories that are numbers are cast to a common type, which stored hashes depend on.
    inner = (getattr(dtype, "categories", dtype) for dtype in dtypes)
    has_objects = any(str(getattr(one, "dtype", one)) in _OBJECT_TYPES for one in inner)
    return has_objects and any(_holds_numbers(dtype, "iuf") for dtype in dtypes)


def _from_series(series: Any) -> tuple[Array, Array | None]:
    """`_as_column` for a column of a pandas frame."""
    if _holds_numbers(series.dtype):
        return series.to_numpy(), None
    if str(series.dtype) not in ("str", "string", "category"):
        return _as_column(series.astype(object).to_numpy())
    positions, distinct = series.factorize(use_na_sentinel=False)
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
