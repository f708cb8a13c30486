"""The first step of every hold-out method: ask a model about rows, and probe its answers."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.frames import column_names
from pbsvm.data.labels import as_labels, label_indices, to_jsonable, typed_like
from pbsvm.data.missing import unmasked
from pbsvm.data.predictions import refuse_scores
from pbsvm.data.spelling import refuse_misspelt, refuse_recoded
from pbsvm.data.validation import count_rows, naming_date_columns
from pbsvm.guards.given_prior import check_given
from pbsvm.guards.predict import check_batches
from pbsvm.guards.seen_rows import check_unseen, refuse_missing_groups
from pbsvm.reports.statements import Remarks, noted
from pbsvm.reports.tables import short
from pbsvm.wrapping.containers import past_row_wise_steps
from pbsvm.wrapping.steps import fitted_columns, in_fitted_order, protected

_MOST_NAMED = 10


class Observation(NamedTuple):
    #: The position of each prediction among the classes, or -1.
    predicted: Array
    remarks: Remarks


def observe(model: Estimator, X: Table, classes: Array) -> Observation:
    """The model's answers, once it has passed the guards on its batches and its given parts."""
    model, X = past_row_wise_steps(model, X)
    predicted = predicted_indices(model, X, classes)
    remarks = check_given(model, X)
    check_batches(model, X, classes, predicted)
    return Observation(predicted, remarks)


def check_test_rows(
    model: Estimator, X: Table, y: Array | None, name: str, has_groups: bool
) -> None:
    """For a model that was fitted elsewhere, and that the argument `name` must be new to."""
    _refuse_hidden_values(model, X, name)
    check_unseen(model, X, name, y)
    _refuse_reordered_columns(model, X, name)
    if not has_groups:
        refuse_missing_groups(model, X)


def _refuse_hidden_values(model: Estimator, X: Table, name: str) -> None:
    """A certificate counts masked cells as missing, so the model must answer as if they were."""
    plain = unmasked(X)
    if plain is X:
        return
    if not np.array_equal(model.predict(deepcopy(X)), model.predict(deepcopy(plain))):
        raise ValueError(
            f"{name} has missing values, as masked cells or as nulls in an Arrow dictionary, and "
            f"{type(model).__name__}.predict reads them as data. Pass it X.filled(np.nan), or "
            "columns that are cast to their values' type, both here and when it is in use."
        )


def _refuse_reordered_columns(model: Estimator, X: Table, name: str) -> None:
    names = fitted_columns(model, X)
    if names is None or column_names(X) == list(names):
        return
    as_given = model.predict(protected(model, X))
    in_order = model.predict(protected(model, in_fitted_order(X, names, model)))
    if not np.array_equal(as_given, in_order):
        raise ValueError(
            f"The columns of {name} are in another order than the model was fitted on, and it "
            f"reads them by position. Pass {name}[{list(names)!r:.300}], and keep that order when "
            "the model is in use."
        )


def classes_of_test(model: Estimator, X: Table, y: Array) -> Array:
    """The classes that the labels or the model know. One with no `classes_` is asked about X."""
    known = model.classes_ if hasattr(model, "classes_") else _predictions(model, X, y)
    known = typed_like(np.unique(as_labels(known)), y)
    _refuse_other_types(y, known)
    refuse_misspelt(np.unique(y), known, "y", "the model")
    refuse_recoded(y, known, lambda: _predictions(model, X, y), "y", "the model")
    return np.union1d(known, y)


def on_unknown_labels(model: Estimator, y: Array) -> Remarks:
    """A note on the labels that the model was never taught, the commonest first."""
    if not hasattr(model, "classes_"):
        return Remarks()
    known = typed_like(np.unique(as_labels(model.classes_)), y)
    labels, counts = np.unique(y[label_indices(y, known) < 0], return_counts=True)
    if not len(labels):
        return Remarks()
    listed = ", ".join(
        f"{short(repr(to_jsonable(labels[index])))} ({100 * counts[index] / len(y):.3g}%)"
        for index in np.argsort(-counts, kind="stable")[:_MOST_NAMED]
    )
    if len(labels) > _MOST_NAMED:
        listed += f" and {len(labels) - _MOST_NAMED} more"
    return noted(
        f"{counts.sum()} of the {len(y)} test rows have a label that the model has never seen, and "
        f"count as errors: {listed}."
    )


def predicted_indices(model: Estimator, X: Table, classes: Array) -> Array:
    """The position of each prediction among the classes, or -1."""
    return label_indices(_predictions(model, X, classes), classes)


def _predictions(model: Estimator, X: Table, labels: Array) -> Array:
    with naming_date_columns(X):
        answers = model.predict(protected(model, X))
    known = np.array([*np.unique(labels), *getattr(model, "classes_", ())], object)
    refuse_scores(f"{type(model).__name__}.predict", np.asarray(answers), known)
    predicted = as_labels(answers)
    if len(predicted) != count_rows(X):
        raise ValueError(
            f"{type(model).__name__}.predict gave {len(predicted)} answers for {count_rows(X)} "
            "rows, as it does if a step drops rows. A certificate needs an answer for each row: "
            "impute in a step, or drop those rows beforehand, here and when the model is in use."
        )
    _refuse_other_types(labels, predicted)
    return predicted


def _refuse_other_types(labels: Array, predicted: Array) -> None:
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y_test has labels such as {to_jsonable(labels[0])!r}, but the classifier predicts "
            f"labels such as {to_jsonable(predicted[0])!r}. Encode both alike."
        )
