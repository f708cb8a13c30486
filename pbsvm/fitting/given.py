"""A user's own prior: its classes, and its scores on a margin's scale."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from pbsvm._typing import Array, Matrix
from pbsvm.data.labels import as_labels, label_indices
from pbsvm.fitting.state import BasePriorSVC, is_one_against_one
from pbsvm.fitting.steps import split_model, transform, unwrap
from pbsvm.fitting.threshold import ThresholdedClassifier
from pbsvm.kernels.matrices import dense


def is_classifier(prior: Any) -> bool:
    return hasattr(prior, "predict") or hasattr(prior, "fit")


def classes_of(prior: Any) -> Array | None:
    """A classifier's classes, in its own order. Other priors take theirs from the labels."""
    if not is_classifier(prior):
        return None
    classifier = split_model(prior)[1]
    if not hasattr(classifier, "classes_"):
        raise NotFittedError(
            f"The prior must be a fitted classifier, but this {type(classifier).__name__} has no "
            "classes_: it is not fitted, or is no classifier. GridSearchCV unfits the values in "
            "its grid, so wrap priors there in FrozenEstimator."
        )
    return as_labels(classifier.classes_)


def classes_for(estimator: Any) -> Array | None:
    """The classes of the given prior at the end of an unfitted pipeline or search, if any."""
    last = unwrap(estimator)[1]
    if hasattr(last, "estimator") and (hasattr(last, "cv") or hasattr(last, "param_grid")):
        return classes_for(last.estimator)
    return classes_of(last.prior) if isinstance(last, BasePriorSVC) else None


def scores(prior: Any, X: Any, matrix: Matrix, classes: Array) -> Array:
    """o(x), with a column for each class, or one for two. `matrix` is X once it is checked."""
    known = classes_of(prior)
    if known is not None and not (
        len(known) == len(classes) and min(label_indices(classes, known)) >= 0
    ):
        raise ValueError(f"The prior's classes {known} are not those of the search, {classes}.")
    try:
        # The prior gets a copy, and a frame keeps the names of its columns.
        rows = transform([], X if hasattr(X, "columns") else matrix)
        if known is not None:
            values = _classifier_scores(prior, rows, known)
        else:
            values = prior(rows) if callable(prior) else matrix @ _weights(prior, X, matrix).T
        values = np.asarray(dense(values), float)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise ValueError(
            f"The prior cannot score X. It must take the same columns, in the same order. {error}"
        ) from error
    values = values[:, None] if values.ndim == 1 else values
    if len(classes) == 2 and values.shape[1:] == (1,):
        values = np.hstack([-values, values])
    if values.shape != (matrix.shape[0], len(classes)):
        raise ValueError(
            f"The prior must give each of the {matrix.shape[0]} rows a score for each of the "
            f"{len(classes)} classes, or one score for two classes; got shape {values.shape}."
        )
    if not (np.abs(values) < 1e100).all():
        raise ValueError("The prior's scores must be finite, but it gave NaN or infinity.")
    values = values if known is None else values[:, label_indices(classes, known)]
    return (values[:, 1:] - values[:, :1]) / 2 if len(classes) == 2 else values


def _weights(prior: Any, X: Any, matrix: Matrix) -> Array:
    weights = np.atleast_2d(np.asarray(dense(prior), float))
    if weights.ndim > 2 or weights.shape[1] != matrix.shape[1]:
        raise ValueError(
            f"Its weights have shape {np.shape(prior)}, for {matrix.shape[1]} features."
        )
    names = list(prior.keys()) if hasattr(prior, "keys") else [None]
    if isinstance(names[0], str) and names != list(getattr(X, "columns", names)):
        raise ValueError(f"Its weights are for the columns {names!r:.200}.")
    return weights


def _classifier_scores(prior: Any, X: Any, classes: Array) -> Array:
    steps, model = split_model(prior)
    X = transform(steps, X)
    if sparse.issparse(X):
        X = _as_libsvm_takes(X, getattr(unwrap(model)[1], "support_vectors_", None))
    if isinstance(model, ThresholdedClassifier):
        excess = model.excess(X)
        if not hasattr(model, "decision_function"):
            return 2 * excess
        return np.tanh(excess / 2) if uses_probabilities(model.estimator_) else excess
    if is_voting(model):
        pairs = copy.copy(model).set_params(decision_function_shape="ovo").decision_function(X)
        return _least_of_pairs(pairs, len(classes))
    if uses_probabilities(model):
        shares = np.asarray(model.predict_proba(X), float)
        second, first = np.sort(shares, axis=1)[:, -2:].T[:, :, None]
        return shares - np.where(shares == first, second, first)
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    predicted = label_indices(as_labels(model.predict(X)), classes)
    return np.where(predicted[:, None] == np.arange(len(classes)), 1.0, -1.0)


def is_voting(model: Any) -> bool:
    """Whether the model is an SVM with a score for each pair of three or more classes."""
    if isinstance(model, BasePriorSVC):
        return is_one_against_one(model)
    return hasattr(model, "decision_function_shape") and len(model.classes_) > 2


def uses_probabilities(model: Any) -> bool:
    """Whether the model's scores are taken from `predict_proba`, as all but an SVM's are."""
    return hasattr(model, "predict_proba") and not hasattr(model, "decision_function_shape")


def _as_libsvm_takes(X: Matrix, support_vectors: Any) -> Matrix:
    """An SVC that was fitted on dense rows takes no sparse ones."""
    is_dense_svm = isinstance(support_vectors, np.ndarray) and support_vectors.size
    return X.toarray() if is_dense_svm else X


def _least_of_pairs(pairs: Array, n_classes: int) -> Array:
    """For each class, the least of its leads over the others."""
    first, second = np.triu_indices(n_classes, 1)
    leads = (np.hstack([pairs[:, first == c], -pairs[:, second == c]]) for c in range(n_classes))
    return np.column_stack([lead.min(axis=1) for lead in leads])
