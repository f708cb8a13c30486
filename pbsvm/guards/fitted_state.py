"""Estimators that were fitted before they reached us, and so may have seen the counted rows."""

import dis
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from pbsvm.fitting.state import BasePriorSVC
from pbsvm.fitting.steps import FittedStep, tunable

_DEEPEST = 12
# Every fit records these, even one that learns nothing.
_SHAPE_ONLY = {"n_features_in_", "feature_names_in_"}


def _find_fitted(thing: Any) -> str | None:
    """The class of a fitted or frozen estimator that the thing holds or calls, if one is seen."""
    level, seen = [] if isinstance(thing, FittedStep) else [thing], {id(thing): thing}
    for _ in range(_DEEPEST):
        for item in filter(_has_learned, level):
            return type(item).__name__
        found = {id(part): part for item in level for part in _parts(item) if id(part) not in seen}
        seen |= found
        # A given prior and its steps are fitted on purpose, and have a guard of their own.
        level = [part for part in found.values() if not isinstance(part, FittedStep)]
    return None


def refuse_fitted(thing: Any, subject: str) -> None:
    if name := _find_fitted(thing):
        raise ValueError(
            f"{subject}: it holds a {name} that is frozen or already fitted, perhaps on the "
            "counted rows. Pass it unfitted or, if other data trained it, use adapt or "
            "transform X first."
        )


def refuse_fitted_steps(steps: list[Any]) -> None:
    """For a pipeline that was fitted outside a search, and so on the counted rows."""
    for step in (step for step in steps if not isinstance(step, FittedStep)):
        if not isinstance(step, BaseEstimator) or get_tags(step).requires_fit or _find_fitted(step):
            raise ValueError(
                f"The pipeline's {type(step).__name__} was fitted on the counted rows, which voids "
                "the bound. Fit the pipeline with BoundSearch, and plot that."
            )


def _has_learned(thing: Any) -> bool:
    if not hasattr(type(thing), "fit"):
        return False
    return isinstance(thing, FrozenEstimator) or any(
        name.endswith("_") and not name.startswith("__") and name not in _SHAPE_ONLY
        for name, value in getattr(thing, "__dict__", {}).items()
        # Some libraries set such attributes to blanks before any fit.
        if not (value is None or value is False or (isinstance(value, dict | list) and not value))
    )


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, list | tuple | set | frozenset):
        return list(thing)
    if isinstance(thing, dict):
        return tunable(thing)
    if isinstance(thing, BasePriorSVC):
        return tunable(dict(vars(thing)))
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        return [thing.__defaults__, thing.__kwdefaults__, *_variables(thing)]
    if isinstance(thing, type | ModuleType):
        return []
    methods = (vars(type(thing)).get(name) for name in ("__call__", "transform"))
    return [*getattr(thing, "__dict__", {}).values(), *methods]


def _variables(function: FunctionType) -> Iterator[Any]:
    """What a function reads from outside itself. The insides of libraries are not followed."""
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            continue
    if "site-packages" not in function.__code__.co_filename:
        yield from map(function.__globals__.get, _global_names(function.__code__))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
