"""Parameters as a certificate may show them.

Certificates are shared, and a wrapper around a service may hold a key or an address. So numbers
are shown, and text only in the listed options of scikit-learn's estimators and of ours.
"""

import inspect
from collections.abc import Mapping
from copy import copy
from datetime import date
from functools import lru_cache, partial
from numbers import Number
from typing import Any

import numpy as np

from pbsvm._typing import Estimator

_TRUSTED = ("sklearn", "pbsvm")
#: Their text names a method, a step, a column or a class. Any other may be data or a path.
_OPTIONS = {
    *("activation", "algorithm", "analyzer", "class_weight", "criterion", "cv", "dual"),
    *("decision_function_shape", "early_stopping", "encode", "ensemble", "error_score", "eta"),
    *("estimators", "form", "gamma", "handle_unknown", "init", "initial_strategy", "k", "kernel"),
    *("intercept_scaling", "knots", "learning_rate", "loss", "max_features", "method", "metric"),
    *("multi_class", "n_components", "norm", "objective", "output_distribution", "penalty"),
    *("pos_label", "prior", "refit", "remainder", "response_method", "scaled", "scoring", "solver"),
    *("shrinkage", "splitter", "stack_method", "steps", "strategy", "strip_accents", "svd_solver"),
    *("target_type", "threshold", "transformer_list", "transformers", "voting", "weights"),
}
#: These are shown wherever they stand.
_KEYWORDS = ("auto", "deprecated", "drop", "first", "if_binary", "english", "passthrough", "warn")
_DEEPEST = 12
# Past this many characters, the middle of an estimator's text is left out.
_LONGEST = 800


class _Shown(str):
    """It stands in for a value, and prints with no quotes."""

    def __repr__(self) -> str:
        return str(self)


_HIDDEN = _Shown("...")


def shown_params(model: Estimator, depth: int = 0) -> dict[str, Any]:
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    return {name: _shown_param(model, name, value, depth) for name, value in params.items()}


def shown_choices(search: Estimator, params: dict[str, Any]) -> dict[str, Any]:
    """Values that a search has set, by their nested names, such as "svc__C"."""
    model = getattr(search, "best_estimator_", None)
    model = getattr(search, "estimator", None) if model is None else model
    return _shown_nested(model, params, 0)


def shown(model: Estimator) -> str:
    """Its `repr`, on one line."""
    return " ".join(repr(_redacted(model, True, 0)).split())


def _is_trusted(thing: object) -> bool:
    return type(thing).__module__.split(".")[0] in _TRUSTED


def _shown_param(owner: Estimator, name: str, value: Any, depth: int) -> Any:
    if name in ("param_grid", "param_distributions") and _is_trusted(owner) and value is not None:
        if isinstance(value, Mapping):
            return _shown_nested(owner.estimator, value, depth)
        return [_shown_nested(owner.estimator, grid, depth) for grid in value]
    is_option = _is_trusted(owner) and name in _OPTIONS
    if is_option and name == "class_weight" and isinstance(value, Mapping):
        return {label: _redacted(weight, False, depth + 1) for label, weight in value.items()}
    return _redacted(value, is_option, depth + 1)


def _shown_nested(model: Estimator, params: Mapping[str, Any], depth: int) -> dict[str, Any]:
    parts = model.get_params() if hasattr(model, "get_params") else {}
    found = {}
    for name, value in params.items():
        prefix, _, own_name = name.rpartition("__")
        # A grid may put another estimator in a step's place.
        owners = [parts.get(prefix) if prefix else model, *_as_list(params.get(prefix, []))]
        owner = min(owners, key=_is_trusted)
        found[name] = _shown_param(owner, own_name, value, depth)
    return found


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _redacted(value: Any, allows_text: bool, depth: int) -> Any:
    if isinstance(value, Number | np.number | np.bool_ | None) or inspect.isclass(value):
        return value
    if depth > _DEEPEST:
        return _HIDDEN
    if isinstance(value, str | bytes):
        return value if allows_text or str(value) in _KEYWORDS else _HIDDEN
    if isinstance(value, Mapping):
        return _Shown(f"{type(value).__name__}(...)")
    if isinstance(value, list | tuple):
        items = [_redacted(item, allows_text, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if hasattr(value, "get_params"):
        return _redacted_estimator(value, depth)
    if inspect.ismethod(value):  # Its repr holds that of its object.
        return _Shown(value.__qualname__)
    if inspect.isroutine(value) or isinstance(value, np.ufunc):
        return value
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    is_splitter = _is_trusted(value) and hasattr(value, "get_n_splits")
    is_plain = isinstance(value, np.generic | np.ndarray | date | slice)
    if is_numeric or isinstance(value, range | np.dtype) or (allows_text and is_plain):
        return value
    if is_splitter:
        return _redacted_splitter(value, depth)
    name = getattr(value.func, "__name__", "partial") if isinstance(value, partial) else None
    return _Shown(f"{name or type(value).__name__}(...)")


def _redacted_splitter(splitter: Any, depth: int) -> Any:
    """Ours holds the user's own."""
    printable = copy(splitter)
    if hasattr(splitter, "cv") and not inspect.isclass(splitter.cv):
        printable.cv = _redacted(splitter.cv, False, depth + 1)
    return printable


def _redacted_estimator(model: Estimator, depth: int) -> _Shown:
    """As scikit-learn prints it, but on one line. Its search for line breaks takes milliseconds."""
    params = shown_params(model, depth)
    defaults = _defaults(type(model).__init__)
    changed = [
        f"{name}={params[name]!r}"
        for name, value in sorted(model.get_params(deep=False).items())
        if not _is_default(value, defaults.get(name))
    ]
    text = " ".join(f"{type(model).__name__}({', '.join(changed)})".split())
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
    return _Shown(text)


@lru_cache(maxsize=128)
def _defaults(constructor: Any) -> dict[str, Any]:
    return {name: one.default for name, one in inspect.signature(constructor).parameters.items()}


def _is_default(value: Any, default: Any) -> bool:
    """Arrays cannot be compared with ==, and NaN does not equal itself."""
    return type(value) is type(default) and repr(value) == repr(default)
