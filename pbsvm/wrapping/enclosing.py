"""The pipelines, searches and other wrappers whose `fit` has led to the present call.

No public interface tells a step that it is in a Pipeline, so this reads the call stack. What it
finds may only make a result more cautious. A wrapper of scikit-learn or imbalanced-learn is
harmless only if it is listed here. A user's own class or function is a call by hand.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from pbsvm._typing import Column, Estimator, Table
from pbsvm.wrapping.parts import is_skipped
from pbsvm.wrapping.searches import is_search

_LIBRARIES = ("sklearn", "imblearn")
# These modules only pass a call on.
_PLUMBING = ("base", "utils")
# These steps run a user's own code, which may fit a model on any rows.
_STEP_HOLDERS = ("Pipeline", "FeatureUnion", "ColumnTransformer", "FunctionTransformer")


def _always(wrapper: Estimator, inner: Estimator) -> bool:
    return True


#: The wrappers that give a model all their rows and columns, with the true labels, and the test of
#: their options. They are listed by name, which spares importing them.
_HARMLESS: dict[str, Callable[[Estimator, Estimator], bool]] = {
    "OneVsRestClassifier": _always,
    "MultiOutputClassifier": _always,
    "VotingClassifier": _always,
    "FixedThresholdClassifier": _always,
    "FeatureUnion": _always,
    "FunctionTransformer": _always,
    "TunedThresholdClassifierCV": lambda wrapper, _: wrapper.refit,
    "CalibratedClassifierCV": lambda wrapper, _: wrapper.ensemble is False,
    "StackingClassifier": lambda wrapper, inner: inner is not wrapper.final_estimator_,
    "ColumnTransformer": lambda wrapper, _: not picks_columns_by_value(wrapper),
}


def picks_columns_by_value(transformer: Estimator) -> bool:
    """A ColumnTransformer shows the rows to a callable. scikit-learn's own reads only types."""
    callables = [columns for _, _, columns in transformer.transformers if callable(columns)]
    return any(library_name(one) != "make_column_selector" for one in callables)


def library_name(thing: object) -> str | None:
    """The name of its class, if that is one of the libraries' own, and not a user's subclass."""
    kind = type(thing)
    return kind.__name__ if kind.__module__.partition(".")[0] in _LIBRARIES else None


class TestsOnOtherRows:
    """A wrapper that tests what it fits on other rows, and so reads no inner certificate."""


@dataclass
class Enclosure:
    #: These three go from the outermost in. The steps are those that the rows have come through.
    pipelines: list[Pipeline] = field(default_factory=list)
    steps: list[Estimator] = field(default_factory=list)
    searches: list[Estimator] = field(default_factory=list)
    #: The searches whose winner this fit is. A fit on one of their folds has won nothing.
    won_searches: list[Estimator] = field(default_factory=list)
    #: The rows as the outermost pipeline was given them.
    raw_rows: Table = None
    #: The class name of a wrapper that is not known to be harmless.
    unlisted_wrapper: str | None = None
    #: Whether a wrapper has sent the fit to another thread or process, and so cannot be seen.
    is_in_worker: bool = False
    #: Whether only the model's predictions are wanted, as in cross-validation.
    is_only_scored: bool = False


def enclosure_of(model: Estimator, y: Column) -> Enclosure:
    """For a model whose `fit` is running on these labels."""
    found = Enclosure()
    inner = [model]
    is_on_a_fold = False
    for frame, module, owner in _callers():
        if owner is None:
            # A function of the libraries works for an estimator further up, or else in a worker.
            is_scoring = module == "model_selection"
            found.is_in_worker = not is_scoring
            found.is_only_scored |= is_scoring
            is_on_a_fold |= is_scoring
            continue
        if module is not None:
            found.is_in_worker = False
        if any(owner is one for one in inner):
            continue
        if isinstance(owner, Pipeline):
            if (steps := _steps_before(owner, frame, inner[-1], y)) is None:
                break
            found.pipelines.insert(0, owner)
            found.steps[:0] = [step for step in steps if not is_skipped(step)]
            found.raw_rows = frame.f_locals.get("X")
        elif is_search(owner):
            found.searches.insert(0, owner)
            found.won_searches[:0] = [] if is_on_a_fold else [owner]
            found.is_only_scored = not getattr(owner, "refit", True)
        elif isinstance(owner, TestsOnOtherRows):
            found.is_only_scored = True
        elif module is not None and not _is_harmless(owner, inner[-1]):
            found.unlisted_wrapper = type(owner).__name__
        inner.append(owner)
    return found


def _callers() -> Iterator[tuple[FrameType, str | None, Any]]:
    """The libraries' frames and every `fit`, from the innermost out.

    Each comes with its subpackage if it is the libraries', and with its estimator if it has one.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package, module, *_ = f"{frame.f_globals.get('__name__')}.".split(".")
        is_library = package in _LIBRARIES and module not in _PLUMBING
        if not (is_library or frame.f_code.co_name.startswith("fit")):
            continue
        owner = frame.f_locals.get("self")
        if not hasattr(type(owner), "fit"):
            owner = None
        if is_library or owner is not None:
            yield frame, module if is_library else None, owner


def _is_harmless(wrapper: Estimator, inner: Estimator) -> bool:
    test = _HARMLESS.get(library_name(wrapper) or "")
    try:
        return test is not None and bool(test(wrapper, inner))
    except AttributeError:
        return False


def _steps_before(
    pipeline: Pipeline, frame: FrameType, inner: Estimator, y: Column
) -> list[Estimator] | None:
    """Those before the step that is being fitted, or None if that step is using other rows."""
    steps = [step for _, step in pipeline.steps]
    # A pipeline fits its last step in its public method, and the others in a helper.
    if inner is steps[-1] or frame.f_code.co_name.startswith("fit"):
        return steps[:-1]
    has_own_code = library_name(inner) in (None, *_STEP_HOLDERS)
    if has_own_code and not _are_equal(y, frame.f_locals.get("y")):
        return None
    # With `memory`, the step is a copy, and then any of the others may have come before it.
    return steps[: next((index for index, step in enumerate(steps) if step is inner), -1)]


def _are_equal(labels: Column, others: Column) -> bool:
    """Labels that cannot be compared count as equal, which is the cautious answer."""
    try:
        return np.array_equal(np.asarray(labels, object), np.asarray(others, object))
    except (TypeError, ValueError):
        return True
