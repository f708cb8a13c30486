"""The steps that the default models put before their SVM."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from pbsvm._typing import Array, Column, Estimator, Matrix, Table
from pbsvm.data import columns
from pbsvm.data.frames import column_names, is_frame
from pbsvm.data.matrices import column_spreads
from pbsvm.data.missing import unmasked
from pbsvm.data.validation import is_finite_table
from pbsvm.reports.statements import Remarks, noted

_MOST_CATEGORIES = 50
_MOST_WORDS = 10_000


def default_steps(X: Table, centres: bool = True) -> Estimator:
    """A scaler for an array of finite numbers, and a `TableEncoder` for any other table.

    Rows that are counted may have a say in this choice. That is safe, as the two steps give the
    same features if they are fitted on finite numbers.
    """
    # pandas has this attribute only if every column is sparse.
    if sparse.issparse(X) or (hasattr(X, "sparse") and "sparse" not in X.columns):
        return StandardScaler(with_mean=False)
    if not is_frame(X) and is_finite_table(X):
        return StandardScaler(with_mean=centres)
    return TableEncoder()


class TableEncoder(TransformerMixin, BaseEstimator):
    """Numbers from a table as it is, by scikit-learn's transformers. Pickles name this class.

    What a column holds is decided in `fit`, so no row that a bound counts has a say in it. It has
    no parameters, so a certificate shows no category or word.

    Attributes
    ----------
    kinds_ : dict
        What each column holds, by its name.
    transformers_ : list of tuples
        As in ColumnTransformer: a kind of column, a fitted transformer, and its columns' positions.
    total_variance_ : float
        That of the features, where each column of numbers counts as 1.
    """

    def fit(self, X: Table, y: Column = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: Column = None) -> Matrix:
        X = self._checked(X, reset=True)
        names = _names(X)
        self.kinds_ = {
            name: columns.kind_of(name, columns.column_at(X, name, position))
            for position, name in enumerate(names)
        }
        self.transformers_ = []
        self.total_variance_ = 0.0
        blocks = []
        for kind, positions in self._branches():
            cells = self._read(X, kind, positions)
            for transformer in _transformers_for(kind, cells):
                blocks.append(transformer.fit_transform(cells))
                self.transformers_.append((kind, transformer, positions))
                is_scaled = hasattr(transformer, "steps")
                variance = len(positions) if is_scaled else np.sum(_spreads(blocks[-1]) ** 2)
                self.total_variance_ += float(variance)
        if not blocks:
            raise ValueError(
                f"X has no column to learn from: in the {len(X)} rows that the default steps are "
                f"fitted on, they are {self.kinds_!r:.300}. If one is a feature, give more rows, "
                "or an estimator with steps of your own."
            )
        return _joined(blocks)

    def transform(self, X: Table) -> Matrix:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        blocks = [
            transformer.transform(self._read(X, kind, positions))
            for kind, transformer, positions in self.transformers_
        ]
        return _joined(blocks)

    @property
    def only_scales(self) -> bool:
        """Whether it does what a StandardScaler does, to rows of finite numbers."""
        return len(self.transformers_) == 1 and set(self.kinds_.values()) == {columns.NUMBERS}

    def _checked(self, X: Table, reset: bool) -> Table:
        if sparse.issparse(X):
            X = X.toarray()
        if not is_frame(X):
            X = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(unmasked(X))
            if X.ndim != 2:
                raise ValueError(
                    f"X must be a table with a row for each example; got shape {X.shape}. Reshape "
                    "your data. For one column, such as texts, pass a frame with that column."
                )
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _branches(self) -> list[tuple[str, list[int]]]:
        """The columns that share a transformer. Each column of free text has its own."""
        kinds = np.array(list(self.kinds_.values()))
        shared = (columns.NUMBERS, columns.NUMBERS_AS_TEXT, columns.CODES, columns.CATEGORIES)
        branches = [(kind, np.flatnonzero(kinds == kind).tolist()) for kind in shared]
        texts = np.flatnonzero(kinds == columns.FREE_TEXT).tolist()
        branches += [(columns.FREE_TEXT, [position]) for position in texts]
        return [(kind, positions) for kind, positions in branches if positions]

    def _read(self, X: Table, kind: str, positions: list[int]) -> Array:
        """These columns, in the form that their transformer takes."""
        if kind == columns.NUMBERS and len(positions) == self.n_features_in_:
            # A wide table of one type is read far faster as a whole.
            whole = np.asarray(unmasked(X))
            if whole.dtype.kind in "biuf" and not np.isinf(whole).any():
                return whole.astype(float)
        names = _names(X)
        picked = {names[j]: columns.column_at(X, names[j], j) for j in positions}
        if kind == columns.FREE_TEXT:
            return columns.as_texts(*picked.values())
        if kind == columns.CATEGORIES:
            return np.column_stack([columns.as_texts(column) for column in picked.values()])
        allows_marks = kind != columns.NUMBERS
        return np.column_stack([columns.as_numbers(*pair, allows_marks) for pair in picked.items()])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        mark_default_input(tags)
        return tags


def mark_default_input(tags: Any) -> None:
    """Say in scikit-learn's tags what the default steps take."""
    tags.input_tags.allow_nan = True
    tags.input_tags.sparse = True
    tags.input_tags.string = True


def _names(X: Table) -> list[Any]:
    names = column_names(X) or list(range(X.shape[1]))
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has several columns with the name {repeated!r}. Rename them.")
    return names


def _transformers_for(kind: str, cells: Array) -> list[Estimator]:
    if kind == columns.FREE_TEXT:
        return [TfidfVectorizer(token_pattern=r"\w+", max_features=_MOST_WORDS, sublinear_tf=True)]
    if kind in (columns.CATEGORIES, columns.CODES):
        # Rare categories share a column, which new ones then join.
        limits = {"min_frequency": 2, "max_categories": _MOST_CATEGORIES}
        encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False, **limits)
        found = [encoder]
    else:
        found = [make_pipeline(SimpleImputer(strategy="median"), StandardScaler())]
        # Scaling would give a rare gap far more weight than any other feature.
        if np.isnan(cells).any():
            found.append(MissingIndicator(error_on_new=False))
    return [transformer.set_output(transform="default") for transformer in found]


def _spreads(block: Matrix) -> Array:
    return column_spreads(sparse.csr_array(block) if sparse.issparse(block) else block)


def _joined(blocks: list[Matrix]) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_matrix(block, dtype=float) for block in blocks], "csr")
    return np.hstack(blocks, dtype=float)


def remarks_on(model: Estimator) -> Remarks:
    """A note that names the columns which the default steps in a fitted pipeline left out."""
    steps = model.steps if isinstance(model, Pipeline) else []
    kinds = steps[0][1].kinds_ if steps and isinstance(steps[0][1], TableEncoder) else {}
    names = [name for name in kinds if kinds[name] in (columns.IDENTIFIERS, columns.EMPTY)]
    if not names:
        return Remarks()
    return noted(
        f"The model does not use the columns {names!r:.300}. In the rows that its steps were "
        "fitted on, each was empty, or had a different value in every row, as an ID has."
    )
