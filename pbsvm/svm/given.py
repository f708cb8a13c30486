"""A user's own prior: its classes, and its scores on a margin's scale."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from pbsvm._typing import Array, Estimator, Matrix, Table
from pbsvm.data.labels import as_labels, label_indices
from pbsvm.data.matrices import dense
from pbsvm.data.validation import refuse_regressor
from pbsvm.svm.state import BasePriorSVC
from pbsvm.wrapping.parts import split_model
from pbsvm.wrapping.scores import Scorer
from pbsvm.wrapping.steps import call_in_order, fitted_columns, transform


def is_classifier(prior: Any) -> bool:
    return hasattr(prior, "predict") or hasattr(prior, "fit")


def classes_of(prior: Any) -> Array | None:
    """A classifier's classes, in its own order. Other priors take theirs from the labels."""
    if not is_classifier(prior):
        return None
    classifier = split_model(prior).classifier
    refuse_regressor(classifier, "The prior")
    if not hasattr(classifier, "classes_"):
        raise NotFittedError(
            f"The prior must be a fitted classifier, but this {type(classifier).__name__} has no "
            "classes_: it is not fitted, or is no classifier. GridSearchCV unfits the values in "
            "its grid, so wrap priors there in FrozenEstimator."
        )
    return as_labels(classifier.classes_)


def prior_of(estimator: Estimator) -> Any:
    """The `prior` of the PriorSVC at the end of an unfitted pipeline or search, or None."""
    last = split_model(estimator).classifier
    if hasattr(last, "estimator") and (hasattr(last, "cv") or hasattr(last, "param_grid")):
        return prior_of(last.estimator)
    return last.prior if isinstance(last, BasePriorSVC) else None


def classes_for(estimator: Estimator) -> Array | None:
    """The classes that an unfitted estimator's given prior knows, if any."""
    return classes_of(prior_of(estimator))


def scores(
    prior: Any, X: Table, matrix: Matrix, classes: Array, follows_predict: bool = True
) -> Array:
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
            names = fitted_columns(prior, rows) if follows_predict else None
            values = call_in_order(Scorer.of(prior, follows_predict).scores, rows, names, prior)
        else:
            values = prior(rows) if callable(prior) else matrix @ _weights(prior, X, matrix).T
        values = np.asarray(dense(values), float)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise ValueError(
            f"The prior cannot score X. It must take the same columns, in the same order. {error}"
        ) from error
    n_rows = matrix.shape[0]
    if len(classes) == 2 and values.shape in ((n_rows,), (n_rows, 1)):
        values = np.column_stack([-values, values])
    if values.shape != (n_rows, len(classes)):
        raise ValueError(
            f"The prior must give each of the {n_rows} rows a score for each of the "
            f"{len(classes)} classes, or one score for two classes; got shape {values.shape}."
        )
    if not (np.abs(values) < 1e100).all():
        raise ValueError("The prior's scores must be finite, but it gave NaN or infinity.")
    values = values if known is None else values[:, label_indices(classes, known)]
    return (values[:, 1:] - values[:, :1]) / 2 if len(classes) == 2 else values


def _weights(prior: Any, X: Table, matrix: Matrix) -> Array:
    weights = np.atleast_2d(np.asarray(dense(prior), float))
    if weights.ndim > 2 or weights.shape[1] != matrix.shape[1]:
        raise ValueError(
            f"Its weights have shape {np.shape(prior)}, for {matrix.shape[1]} features."
        )
    names = list(prior.keys()) if hasattr(prior, "keys") else [None]
    if isinstance(names[0], str) and names != list(getattr(X, "columns", names)):
        raise ValueError(f"Its weights are for the columns {names!r:.200}.")
    return weights
