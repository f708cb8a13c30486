"""Fitting any classifier on some of the rows, repeatably and with folds that respect groups."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.data.validation import count_rows, select_rows


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which every step and splitter that had no seed has this one."""
    copy = clone(estimator)
    _seed(copy, seed)
    return copy


def _seed(thing: Any, seed: int) -> None:
    if isinstance(thing, list | tuple | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            _seed(item, seed)
    elif hasattr(thing, "get_params") and not isinstance(thing, type):
        params = thing.get_params(deep=False)
        _seed(params, seed)
        state, shuffles = params.get("random_state", 0), params.get("shuffle") is not False
        if state is None and (shuffles or "cv" not in params):
            thing.set_params(random_state=seed)
        elif isinstance(state, str) and shuffles and isinstance(params.get("cv"), Integral):
            # Its random_state is "deprecated" in favour of a seeded splitter.
            thing.set_params(cv=StratifiedKFold(params["cv"], shuffle=True, random_state=seed))
    elif hasattr(thing, "get_n_splits") and getattr(thing, "random_state", 0) is None:
        thing.random_state = seed if getattr(thing, "shuffle", True) else None


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def router_to(estimator: Any, owner: Any) -> Any:
    mapping = MethodMapping().add(caller="fit", callee="fit")
    return MetadataRouter(owner=type(owner).__name__).add(
        estimator=estimator, method_mapping=mapping
    )


def is_pairwise(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


def select_columns(X: Any, columns: Array) -> Any:
    """Of a precomputed kernel matrix."""
    return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, np.flatnonzero(columns)]


def fit_on(estimator: Any, sample: Sample, rows: Array, params: dict[str, Any]) -> Any:
    """Fit the estimator, in place, on the marked rows and their share of the fit parameters."""
    index, n_rows = np.flatnonzero(rows), len(sample)
    X, y = select_rows(sample.X, index), sample.y[index]
    if is_pairwise(estimator):
        X = select_columns(X, rows)
    params = {k: select_rows(v, index) if _is_by_row(v, n_rows) else v for k, v in params.items()}
    if is_routing():
        router = router_to(estimator, estimator)
        params = dict(router.route_params(caller="fit", params=params).estimator.fit)
    elif isinstance(estimator, Pipeline):  # a search that took plain names may have chosen it
        prefix = estimator.steps[-1][0] + "__"
        params = {prefix * ("__" not in name) + name: value for name, value in params.items()}
    if sample.groups is not None:
        params |= _hand_over(estimator, y, sample.groups[index])
    estimator.fit(X, y, **params)
    return estimator


def _is_by_row(value: Any, n_rows: int) -> bool:
    is_array = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    return is_array and count_rows(value) == n_rows


def _hand_over(estimator: Any, y: Array, groups: Array) -> dict[str, Array]:
    """Give a search folds that keep groups whole, or return the fit parameter that takes them."""
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in last.steps):
            return {}  # the last step sees other rows
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    cv: Any = last.get_params(deep=False).get("cv", "") if hasattr(last, "get_params") else ""
    n_groups = len(np.unique(groups))
    if (cv is None or isinstance(cv, Integral)) and n_groups > 1:
        cv = StratifiedGroupKFold(min(int(cv or 5), n_groups))
    if hasattr(cv, "get_n_splits"):
        last.set_params(cv=list(cv.split(np.zeros(len(y)), y, groups)))
    if is_routing():
        is_taken = get_routing_for_object(estimator).consumes("fit", ["groups"])
        return {"groups": groups} if is_taken else {}
    return {prefix + "groups": groups} if has_fit_parameter(last, "groups") else {}


def chosen_settings(fitted: Any, template: Any) -> Any:
    """An unfitted copy of the template, with each search in it replaced by its winner."""
    if hasattr(fitted, "best_estimator_"):
        return chosen_settings(fitted.best_estimator_, fitted.best_estimator_)
    if isinstance(fitted, Pipeline):
        name, last = template.steps[-1]
        return clone(template).set_params(**{name: chosen_settings(fitted.steps[-1][1], last)})
    return clone(template)
