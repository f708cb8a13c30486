"""Looking inside a model: its steps and its classifier, or everything that it holds."""

import dis
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array, Estimator, Label
from pbsvm.data.labels import class_index
from pbsvm.wrapping.threshold import ThresholdedClassifier, from_sklearn


class Split(NamedTuple):
    """The steps that `predict` applies, and the classifier that they lead to."""

    steps: list[Estimator]
    classifier: Estimator


def split_model(model: Estimator, past_rescoring: bool = False) -> Split:
    """Look inside pipelines and searches, to a classifier that predicts as the model does.

    `past_rescoring` also looks inside the wrappers that change the answers, such as a calibration.
    """
    if isinstance(model, Pipeline):
        steps, classifier = split_model(model.steps[-1][1], past_rescoring)
        return Split([step for _, step in model.steps[:-1] if is_applied(step)] + steps, classifier)
    if isinstance(model, ThresholdedClassifier) and not past_rescoring:
        steps, classifier = split_model(model.estimator_)
        return Split(steps, model.around(classifier))
    inner = _wrapped(model, past_rescoring)
    return Split([], model) if inner is None else split_model(inner, past_rescoring)


def _wrapped(model: Estimator, past_rescoring: bool) -> Estimator | None:
    """The fitted classifier to which a search or another wrapper passes its rows."""
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if hasattr(model, "best_estimator_"):
        return model.best_estimator_
    inner = getattr(model, "estimator_", None)
    if hasattr(model, "certificate_"):
        return inner
    if not past_rescoring:
        return None
    if hasattr(model, "calibrated_classifiers_"):
        inner = model.calibrated_classifiers_[0].estimator
    # An ensemble's is an unfitted template, and a selector's takes other columns.
    widths = {getattr(one, "n_features_in_", None) for one in (model, inner)}
    return inner if hasattr(inner, "classes_") and len(widths) == 1 else None


def is_skipped(step: Estimator) -> bool:
    return step is None or isinstance(step, str)


def is_applied(step: Estimator) -> bool:
    """Whether a pipeline uses this step in `predict`, which it does not for a resampler."""
    return not is_skipped(step) and not hasattr(step, "fit_resample")


def sub_estimators(estimator: Estimator) -> list[Estimator]:
    """The estimators that a fit will train: among the parameters, in steps and in grids."""

    def found_in(value: object) -> list[Estimator]:
        if isinstance(value, list | tuple | dict):
            items = tunable(value) if isinstance(value, dict) else value
            return [inner for item in items for inner in found_in(item)]
        is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
        return [value] if is_estimator and not isinstance(value, FrozenEstimator) else []

    return found_in(estimator.get_params(deep=False))


def pos_label_of(model: Estimator) -> Label:
    """The class that a fitted model, one that it wraps or its prior calls positive, or None."""
    for name in ("pos_label", "pos_label_", "_pos_label"):
        if getattr(model, name, None) is not None:
            return getattr(model, name)
    if isinstance(model, TunedThresholdClassifierCV) and hasattr(model, "best_threshold_"):
        return from_sklearn(model).pos_label_
    inner = model.steps[-1][1] if isinstance(model, Pipeline) else _wrapped(model, True)
    if inner is None and hasattr(getattr(model, "prior", None), "predict"):
        inner = model.prior
    return None if inner is None else pos_label_of(inner)


def inherited_pos_label(classes: Array, *models: Estimator) -> Label:
    """The first of the classes that one of the models calls positive, or None."""
    for label in map(pos_label_of, models):
        # Another library's parameter of this name need not hold a class.
        with suppress(ValueError):
            return classes[class_index(classes, label)]
    return None


def parts_of(
    model: Estimator,
    visited: set[int] | None = None,
    enters_pipelines: bool = True,
    enters_functions: bool = False,
) -> Iterator[tuple[Any, Any]]:
    """Each array or object that the model holds, with the object that holds it.

    What a function reads is not copied with the model, so only code that changes nothing may
    enter functions.
    """
    visited = set() if visited is None else visited
    pending = [(model, None)]
    while pending:
        part, owner = pending.pop()
        if isinstance(part, str | int | float | type | ModuleType | None) or id(part) in visited:
            continue
        visited.add(id(part))
        if isinstance(part, dict | list | tuple):
            items = part.values() if isinstance(part, dict) else part
            pending += [(item, owner) for item in items]
            continue
        if isinstance(part, MethodType):
            pending.append((part.__self__, owner))
        yield part, owner
        if enters_functions:
            pending += [(item, part) for item in reached_by_calling(part)]
        if not hasattr(part, "shape") and (enters_pipelines or not isinstance(part, Pipeline)):
            pending += [(item, part) for item in getattr(part, "__dict__", {}).values()]


def reached_by_calling(thing: object) -> list[Any]:
    """What a function reads from outside itself, or the functions that an object runs."""
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        return [thing.__defaults__, thing.__kwdefaults__, *_variables(thing)]
    return [vars(type(thing)).get(name) for name in ("__call__", "transform")]


def tunable(params: dict[str, Any]) -> list[Any]:
    """The values of parameters, or of a grid, but for a given prior, which nothing may change."""
    return [value for name, value in params.items() if str(name).split("__")[-1] != "prior"]


def _variables(function: FunctionType) -> Iterator[Any]:
    """What a function reads from outside itself. The insides of libraries are not followed."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable may not be assigned yet.
            yield cell.cell_contents
    is_ours = str(function.__module__).startswith("pbsvm.")
    if not is_ours and "site-packages" not in function.__code__.co_filename:
        yield from map(function.__globals__.get, _global_names(function.__code__))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
