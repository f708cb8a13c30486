"""Checks on what users pass to `fit` and `predict`."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import check_array
from sklearn.utils.validation import check_consistent_length, validate_data

from pbsvm._typing import Array, Column, Estimator, Matrix, Table
from pbsvm.data.labels import as_labels, encode_labels
from pbsvm.data.matrices import dense_chunks
from pbsvm.data.missing import column_cells, is_arrow, unmasked
from pbsvm.data.sample import Sample

MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


@contextmanager
def fresh_fit(estimator: Estimator, X: Table) -> Iterator[None]:
    """Clear the last fit's public attributes, and put everything back if the new fit fails."""
    before = dict(vars(estimator))
    try:
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(estimator, name)
        with naming_date_columns(X):
            yield
    except BaseException:
        estimator.__dict__.clear()
        estimator.__dict__.update(before)
        raise


@contextmanager
def naming_date_columns(X: Table) -> Iterator[None]:
    """Replace numpy's error about dates among numbers with one that names the columns."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kinds = "datetime|timestamp|timedelta|period|date$|time$"
        if not re.search(rf"['.]({kinds})", str(error), re.IGNORECASE):
            raise
        cells = np.asarray(X, dtype=object)
        names = getattr(X, "column_names", getattr(X, "columns", itertools.count()))
        dated = [
            name
            for name, column in zip(names, cells.reshape(len(cells), -1).T, strict=False)
            if any(re.match(kinds, type(cell).__name__, re.IGNORECASE) for cell in column)
        ]
        if not dated:
            raise
        raise ValueError(
            f"The columns {dated} of X hold dates or times, where numbers are needed. Drop them, "
            "or turn them into numbers, such as the days since a fixed date."
        ) from error


def as_float(number: Any) -> float:
    """Infinite where a whole number is too large for a float."""
    try:
        return float(number)
    except OverflowError:
        return np.inf


def canonical(X: Matrix, is_precomputed: bool) -> Matrix:
    """A checked matrix in the one dense or sparse form that the kernels take."""
    if not sparse.issparse(X):
        return X
    if is_precomputed:
        return X.toarray()
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _is_plain(X: Table) -> bool:
    """Whether it is a small array that scikit-learn's checks would pass, at more than its cost."""
    is_array = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2
    return is_array and 0 < X.size <= 2**16 and bool(np.isfinite(X).all())


def _private_matrix(estimator: Estimator, X: Table) -> Matrix:
    if _is_plain(X):
        estimator.n_features_in_ = X.shape[1]
        return X.copy(order="C")
    X = unmasked(X)
    try:
        X = validate_data(estimator, X, accept_sparse="csr", dtype=[np.float64, np.float32])
    except (TypeError, ValueError) as error:
        if callable(estimator.kernel) and re.search("string|sequence", str(error)):
            raise ValueError(
                "A kernel function is given rows of numbers only. For texts or other objects, pass "
                'kernel="precomputed", with kernel(X, X) to fit and kernel(X_new, X) to predict.'
            ) from error
        if isinstance(error, TypeError):
            raise
        if not (hasattr(estimator.prior, "predict") and re.search("NaN|string", str(error))):
            raise
        raise ValueError(
            f"{str(error).splitlines()[0]}\nThe old model may take categories or missing values, "
            "but its correction is an SVM, which needs finite numbers. Add a step before it. For "
            'missing values: model.steps.insert(-1, ("impute", SimpleImputer())), which the old '
            "model then sees too. For categories, add the old model's scores as a column, encode "
            "the others in a step, and give a prior that picks the scores out: see docs/priors.md."
        ) from error
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        return X
    # The copy is made in chunks, as Ctrl-C cannot interrupt a large one.
    copy = np.empty(X.shape)
    for rows, chunk in dense_chunks(X):
        copy[rows] = chunk
    return copy


def training_sample(
    estimator: Estimator, X: Table, y: Column, reserved: Column, known: Array | None
) -> Sample:
    """A private copy of the rows. Records their features on the estimator."""
    y = as_labels(y)
    is_precomputed = estimator.kernel == "precomputed"
    X = canonical(_private_matrix(estimator, X), is_precomputed)
    if is_precomputed and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"A precomputed kernel matrix must be square, with a row and a column for each "
            f"training row; got shape {X.shape}."
        )
    check_consistent_length(X, y)
    classes, labels = encode_labels(y, known)
    return Sample(X, labels, classes, check_reserved(reserved, len(y)))


def raw_sample(X: Table, y: Column, groups: Column, known: Array | None) -> Sample:
    """The rows in the user's own container, for steps that have yet to make numbers of them."""
    y = as_labels(y)
    check_consistent_length(X, y)
    shape = getattr(X, "shape", ())
    if 0 in shape[1:]:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    classes, labels = encode_labels(y, known)
    sample = Sample(unmasked(X), labels, classes, np.zeros(len(y), bool)).grouped(groups)
    if sample.count() < 2:
        if len(sample) == 1:
            raise ValueError("There is only one row (1 sample). A certificate needs at least two.")
        raise ValueError("All the rows are in one group. A certificate needs at least two groups.")
    return sample


def check_classifier(model: Estimator, name: str, method: str) -> None:
    """Refuse a name, a class or any other thing that is passed where a classifier belongs."""
    if isinstance(model, type) or not hasattr(model, method):
        raise ValueError(
            f"{name} must be a classifier object with fit and predict, such as "
            f"LogisticRegression(); got {model!r:.80}."
        )
    refuse_regressor(model, name)


def refuse_regressor(model: Estimator, name: str) -> None:
    # A user's own model, or a step in it, need have no tags.
    with suppress(AttributeError):
        if isinstance(model, BaseEstimator) and is_regressor(model):
            raise ValueError(
                f"{name} must be a classifier, but {model!r:.80} is a regressor. A certificate is "
                "about wrong labels."
            )


def is_finite_table(X: Table) -> bool:
    """Whether scikit-learn reads the rows as finite numbers."""
    try:
        check_array(unmasked(X), dtype=float)
    except (TypeError, ValueError):
        return False
    return True


def new_matrix(estimator: Estimator, X: Table, is_precomputed: bool) -> Matrix:
    has_no_names = not hasattr(estimator, "feature_names_in_")
    if has_no_names and _is_plain(X) and X.shape[1] == estimator.n_features_in_:
        return np.ascontiguousarray(X)
    X = unmasked(X)
    try:
        with naming_date_columns(X):
            return canonical(validate_data(estimator, X, reset=False, **MATRIX), is_precomputed)
    except ValueError as error:
        if is_precomputed and "is expecting" in str(error):
            raise ValueError(
                f"{error} A precomputed kernel matrix has shape (new rows, training rows)."
            ) from None
        raise


def check_sample_weight(sample_weight: Column, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    try:
        weights = check_array(
            unmasked(sample_weight), ensure_2d=False, dtype=float, input_name="sample_weight"
        )
    except OverflowError:
        raise ValueError("sample_weight holds a number that is too large for float64.") from None
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if (weights < 0).any():
        raise ValueError(
            "sample_weight must not be negative. Give 0 to leave a row out of the fit."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least two classes need positive weights.")
    return weights


def check_mask(name: str, given: Any, n_rows: int) -> Array:
    mask = column_cells(given).copy()
    if mask.dtype == object and all(isinstance(cell, bool | np.bool_) for cell in mask.flat):
        mask = mask.astype(bool)
    if mask.dtype != bool or mask.shape != (n_rows,):
        raise ValueError(
            f"{name} must be a boolean mask with one entry for each of the {n_rows} rows, and none "
            f"missing; got {mask.dtype} of shape {mask.shape}. For indices, pass "
            "np.isin(np.arange(len(y)), indices)."
        )
    return mask


def check_reserved(reserved: Column, n_rows: int) -> Array:
    mask = np.zeros(n_rows, bool) if reserved is None else check_mask("reserved", reserved, n_rows)
    if mask.all():
        raise ValueError("Every row is reserved, which leaves none to certify. Reserve fewer.")
    return mask


def count_rows(X: Table) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))


def spaced_rows(X: Table, most: int) -> Any:
    """A copy of evenly spaced rows."""
    n_rows = count_rows(X)
    return select_rows(X, np.arange(0, n_rows, n_rows // most + 1))


def select_rows(X: Table, rows: Array) -> Any:
    """A copy of the listed rows, in whatever container the user gave, but `unmasked`."""
    if hasattr(X, "iloc"):
        return X.iloc[rows].copy()
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if is_arrow(X):
        return unmasked(X.take(rows))
    return unmasked(X[rows]) if hasattr(X, "__getitem__") else np.asarray(X)[rows]
