"""The parts of a fitted model: the steps before its classifier, and the wrappers round it."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array
from pbsvm.data.frames import column_names, is_frame
from pbsvm.data.labels import class_index
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.wrapping.columns import call_in_order, fitted_columns
from pbsvm.wrapping.parts import tunable
from pbsvm.wrapping.threshold import ThresholdedClassifier, from_sklearn


class FittedStep(FrozenEstimator):
    """A step of the model that `adapt` was given, which is never refitted. Pickles name it."""

    def fit(self, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> "FittedStep":
        if is_frame(X):
            self._fitted_columns = fitted_columns(self, X) or column_names(X)
        return self

    def transform(self, X: Any) -> Any:
        X = deepcopy(X) if _may_overwrite(self.estimator) else X
        return call_in_order(self.estimator.transform, X, fitted_columns(self, X), self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def clone_keeping(estimator: Any, name: str) -> Any:
    """A clone in which this parameter is the very same object, and so is still fitted."""
    without = copy(estimator)
    setattr(without, name, None)
    cloned = BaseEstimator.__sklearn_clone__(without)
    setattr(cloned, name, getattr(estimator, name))
    return cloned


def is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def is_applied(step: Any) -> bool:
    """Whether a pipeline uses this step in `predict`, which it does not for a resampler."""
    return not is_skipped(step) and not hasattr(step, "fit_resample")


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The steps that `predict` applies, and the classifier inside any pipelines and searches."""
    if isinstance(model, Pipeline):
        steps, classifier = unwrap(model.steps[-1][1])
        return [step for _, step in model.steps[:-1] if is_applied(step)] + steps, classifier
    inner = _wrapped(model)
    return ([], model) if inner is None else unwrap(inner)


def _wrapped(model: Any) -> Any:
    """The fitted classifier to which a search or another wrapper passes its rows, or None."""
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if hasattr(model, "best_estimator_"):
        return model.best_estimator_
    inner = getattr(model, "estimator_", None)
    if hasattr(model, "calibrated_classifiers_"):
        inner = model.calibrated_classifiers_[0].estimator
    # An ensemble's is an unfitted template, and a selector's takes other columns.
    widths = {getattr(one, "n_features_in_", None) for one in (model, inner)}
    return inner if hasattr(inner, "classes_") and len(widths) == 1 else None


def protected(model: Any, X: Any) -> Any:
    """X, or a copy of it if a step was told that it may overwrite its input."""
    return deepcopy(X) if any(map(_may_overwrite, unwrap(model)[0])) else X


def _may_overwrite(step: Any) -> bool:
    params = step.get_params() if hasattr(step, "get_params") else {}
    return any(name.split("__")[-1] == "copy" and value is False for name, value in params.items())


def transform(steps: Sequence[Any], X: Any, rows: Array | None = None) -> Any:
    """The listed rows, or all, through fitted steps. They get a copy, which they may overwrite."""
    X = select_rows(X, np.arange(count_rows(X)) if rows is None else rows)
    for step in steps:
        X = step.transform(X)
    return X


def pos_label_of(model: Any) -> Any:
    """The class that a fitted model, one that it wraps or its prior calls positive, or None."""
    for name in ("pos_label", "pos_label_", "_pos_label"):
        if getattr(model, name, None) is not None:
            return getattr(model, name)
    if isinstance(model, TunedThresholdClassifierCV) and hasattr(model, "best_threshold_"):
        return from_sklearn(model).pos_label_
    inner = model.steps[-1][1] if isinstance(model, Pipeline) else _wrapped(model)
    if inner is None and hasattr(getattr(model, "prior", None), "predict"):
        inner = model.prior
    return None if inner is None else pos_label_of(inner)


def inherited_pos_label(classes: Array, *models: Any) -> Any:
    """The first of the classes that one of the models calls positive, or None."""
    for label in map(pos_label_of, models):
        # Another library's parameter of this name need not hold a class.
        with suppress(ValueError):
            return classes[class_index(classes, label)]
    return None


def sub_estimators(estimator: Any) -> list[Any]:
    """The estimators that a fit will train: among the parameters, in steps and in grids."""

    def found_in(value: Any) -> list[Any]:
        if isinstance(value, list | tuple | dict):
            items = tunable(value) if isinstance(value, dict) else value
            return [inner for item in items for inner in found_in(item)]
        is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
        return [value] if is_estimator and not isinstance(value, FrozenEstimator) else []

    return found_in(estimator.get_params(deep=False))


def split_model(model: Any) -> tuple[list[Any], Any]:
    """Steps, and a classifier that predicts on their output exactly as the model does.

    Unlike `unwrap`, this stops at a wrapper that changes the scores, such as a calibration.
    """
    if isinstance(model, Pipeline):
        steps, classifier = split_model(model.steps[-1][1])
        return [step for _, step in model.steps[:-1] if is_applied(step)] + steps, classifier
    if isinstance(model, ThresholdedClassifier):
        steps, classifier = split_model(model.estimator_)
        return steps, model.around(classifier)
    if isinstance(model, FrozenEstimator):
        return split_model(model.estimator)
    if hasattr(model, "best_estimator_"):
        return split_model(model.best_estimator_)
    is_certified = hasattr(model, "certificate_") and hasattr(model, "estimator_")
    return split_model(model.estimator_) if is_certified else ([], model)
