"""What scikit-learn's searches have tried, for a bound on their winner to account for."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline

from pbsvm._typing import Estimator

#: For each of an SVM's hyperparameters, the number of values that were tried. It also has these
#: keys.
Tried = dict[str, int]
# Stored fits hold these three keys, so none is ever reworded.
_CANDIDATES = "all the candidates"
_UNCOVERED = "choices that have no price"
#: This key marks a search whose candidates cannot be listed, and may differ in such choices.
UNKNOWN = "an unknown number of choices"
# The base of scikit-learn's searches, and of other libraries', has no public name.
_BASE_SEARCH = GridSearchCV.__bases__[-1]
# A grid that leaves a parameter out tries the estimator's own value, which is one more.
_LEFT_OUT = object()


def is_search(model: object) -> bool:
    return isinstance(model, _BASE_SEARCH)


def tried_by(searches: Sequence[Estimator]) -> Tried:
    """This never raises. A subclass of one of scikit-learn's searches may try anything."""
    tried: Tried = {}
    for search in searches:
        try:
            if type(search).__module__.startswith("sklearn."):
                for name, count in _counts(search):
                    tried[name] = tried.get(name, 1) * count
            elif _has_unpriced_choices(search.estimator):
                tried[UNKNOWN] = 1
        except Exception:
            tried[UNKNOWN] = 1
    return tried


def _has_unpriced_choices(estimator: Estimator) -> bool:
    """Whether it has steps, or an SVM with a kernel function, or a learned or given prior."""
    params = estimator.get_params()
    if any(isinstance(part, Pipeline) for part in (estimator, *params.values())):
        return True
    settings = {name.rpartition("__")[2]: value for name, value in params.items()}
    prior = settings.get("prior", "expectation")
    is_usual_prior = isinstance(prior, str) and prior == "expectation"
    return callable(settings.get("kernel")) or not is_usual_prior


def n_choices(tried: Tried, names: Iterable[str]) -> int:
    """At least the number of ways that the candidates differ in these parameters, or in others
    that no penalty covers: steps, seeds, kernel functions and given priors.
    """
    product = math.prod(tried.get(name, 1) for name in (*names, _UNCOVERED))
    return min(product, tried.get(_CANDIDATES, 1))


def _counts(search: Estimator) -> list[tuple[str, int]]:
    if hasattr(search, "param_grid"):
        grids = search.param_grid
        total = len(ParameterGrid(grids))
    else:
        grids = search.param_distributions
        total = search.n_iter if hasattr(search, "n_iter") else search.n_candidates_[0]
    grids = [grids] if isinstance(grids, Mapping) else grids
    parts = search.estimator.get_params() | {"": search.estimator}
    counts = [(_CANDIDATES, int(total))]
    for name in {name for grid in grids for name in grid}:
        options = [grid.get(name, [_LEFT_OUT]) for grid in grids]
        is_drawn = any(hasattr(option, "rvs") for option in options)
        values = [] if is_drawn else [value for option in options for value in option]
        count = total if is_drawn else len(set(map(_identity, values)))
        owner, _, setting = name.rpartition("__")
        counts.append(
            (setting if _has_price(parts.get(owner), setting, values) else _UNCOVERED, count)
        )
    return counts


def _identity(value: Any) -> Hashable:
    return value if isinstance(value, str | int | float | None) else ("object", id(value))


def _has_price(owner: Estimator, setting: str, values: list[Any]) -> bool:
    if setting in ("prior", "kernel") and not all(
        isinstance(v, str) or v is _LEFT_OUT for v in values
    ):
        return False
    is_svm = hasattr(owner, "decision_function_shape")
    return is_svm and setting != "random_state"
