"""Estimators that were fitted before they reached us, and so may have seen the counted rows."""

from types import ModuleType
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from pbsvm.svm.state import BasePriorSVC
from pbsvm.wrapping.parts import reached_by_calling, tunable
from pbsvm.wrapping.steps import FittedStep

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
    if isinstance(thing, type | ModuleType):
        return []
    return [*getattr(thing, "__dict__", {}).values(), *reached_by_calling(thing)]
