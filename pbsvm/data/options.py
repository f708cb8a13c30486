"""Checks on the options that several calls share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.registry import RULES_BY_ARGUMENT
from pbsvm.data.validation import as_float


def check_delta(delta: Any) -> float:
    if not isinstance(delta, Real) or not 0 < as_float(delta) < 1:
        raise ValueError(
            f"delta must lie strictly between 0 and 1; got {delta!r}. It is the chance that the "
            "certificate is false, so 0.05 gives 95% confidence."
        )
    return float(delta)


def check_share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < as_float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_scaled(scaled: Any) -> bool | None:
    """What the user has stated about a scaler. "auto" states nothing, and is None."""
    if isinstance(scaled, str) and scaled == "auto":
        return None
    if not isinstance(scaled, bool | np.bool_):
        raise ValueError(f'scaled must be "auto", True or False; got {scaled!r:.60}.')
    return bool(scaled)


def check_count(n_candidates: Any) -> int | None:
    if n_candidates is None:
        return None
    if isinstance(n_candidates, bool) or not isinstance(n_candidates, Integral) or n_candidates < 1:
        raise ValueError(
            "n_candidates must be None, or the number of candidates that were tried (a whole "
            f"number, at least 1); got {n_candidates!r}."
        )
    return int(n_candidates)


def check_choice(name: str, value: Any, choices: Any) -> Any:
    """The entry of `choices` under this name."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r:.60}.")
    return choices[value]


def check_rule(**levels: float | None) -> Holdout:
    """The rule for the threshold that one of these arguments asks for, if any does."""
    asked = [name for name, level in levels.items() if level is not None]
    if len(asked) > 1:
        raise ValueError(
            f"Give at most one of {', '.join(levels)}; got {' and '.join(asked)}. One threshold "
            "can be set for only one guarantee."
        )
    if not asked:
        return Holdout()
    return RULES_BY_ARGUMENT[asked[0]](check_share(asked[0], levels[asked[0]]))
