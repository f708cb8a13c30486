"""Estimators that earlier releases stored, brought up to date once, as they are loaded.

Certificates have their own upgrades, in `reports/migrations.py`.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestCentroid

from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.matrices import dense
from pbsvm.svm.settings import is_classifier
from pbsvm.wrapping.fitting import is_pairwise
from pbsvm.wrapping.parts import split_model
from pbsvm.wrapping.scores import Scorer, source_of

#: A fit as `state.py` stores it.
Stored = dict[str, Any]
VERSION = 6

_NUMBERED_BY_APPEARANCE = (
    "This search was fitted by an earlier release, which numbered the groups in order of first "
    "appearance. If its rows were shuffled and its groups differ in size, a fixed seed picked "
    "groups by their size, and the confidence may not hold. Fit the search again."
)


class FillsNewParameters:
    """An estimator that was stored before one of its parameters existed gets the default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A user's subclass need not take every parameter.
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("pbsvm."))
        parameters = inspect.signature(ours).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        super().__setstate__(defaults | state)  # type: ignore[misc]


def upgraded_wrapper(state: dict[str, Any]) -> dict[str, Any]:
    """Before version 5, a CertifiedClassifier did not store a precomputed kernel's columns."""
    if "estimator_" not in state or "_columns" in state:
        return state
    has_held_out = "holdout_" in state and "reference_" not in state and not state.get("prefit")
    lacks_columns = has_held_out and is_pairwise(state["estimator_"])
    return state | {"_columns": ~state["holdout_"] if lacks_columns else None}


def upgraded(stored: Stored) -> Stored:
    if stored["version"] > VERSION:
        raise ValueError("This estimator was fitted by a newer pbsvm. Upgrade pbsvm, or refit it.")
    for version in range(stored["version"], VERSION):
        stored = _UPGRADES[version](stored)
    return stored


def _allow_compression_and_groups(stored: Stored) -> Stored:
    """A search of version 1 had at most as many references as it had cross-fitted priors."""
    if (search := stored["selection"]) is not None:
        counts = search["counts"] | {"reference": search["counts"]["folds"]}
        search = search | {"counts": counts, "method": "pac-bayes"}
    return stored | {"selection": search, "sample": stored["sample"] | {"groups": None}}


def _allow_given_priors(stored: Stored) -> Stored:
    """In a search of version 2, "auto" meant two priors."""
    search = stored["selection"]
    if search is not None and search["prior"] == "auto":
        search = search | {"priors": ("expectation", "crossfit")}
    return stored | {"selection": search, "given": None, "refusal": None, "has_rows": True}


def _keep_scores_and_splits(stored: Stored) -> Stored:
    """The fit rests on a prior's scores and on the groups' numbers as they then were."""
    search = stored["selection"]
    if search is not None and stored["sample"]["groups"] is not None:
        search = search | {"notes": (*search["notes"], _NUMBERED_BY_APPEARANCE)}
    return stored | {"is_legacy": True, "linear_prior": None, "selection": search}


def _keep_seeds(stored: Stored) -> Stored:
    """Version 4 drew its splits from the user's seed alone, and took no note of any pipeline."""
    if (search := stored["selection"]) is not None:
        is_auto = search["prior"] == "auto"
        priors = ("expectation", "crossfit", "anchored") if is_auto else (search["prior"],)
        # Version 4 may have stored an upgraded search, with a list of the priors that it lacked.
        search = dict(search)
        lacked = search.pop("lacked", ())
        search.setdefault("priors", tuple(name for name in priors if name not in lacked))
        search["split_seed"] = search["params"]["search_seed"]
    return stored | {
        "selection": search,
        "given_version": 3 if stored["is_legacy"] else 4,
        "mixes_seed": False,
        "scaler": None,
        "tried": {},
    }


def _keep_options(stored: Stored) -> Stored:
    """The winner of a search of version 5 did not remember the form of its bound."""
    search = stored["selection"]
    return stored | {"selection": search and search | {"options": {}}}


#: The step from each version to the next.
_UPGRADES: dict[int, Callable[[Stored], Stored]] = {
    1: _allow_compression_and_groups,
    2: _allow_given_priors,
    3: _keep_scores_and_splits,
    4: _keep_seeds,
    5: _keep_options,
}


def as_scored_in(version: int, prior: Any) -> Any:
    """A given prior that gives the scores with which a fit of that version was trained."""
    if prior is None or version >= 5:
        return prior
    if is_classifier(prior):
        is_centroid = isinstance(split_model(prior).classifier, NearestCentroid)
        return _EarlierClassifier(prior, version) if version == 3 or is_centroid else prior
    if version > 3:
        return prior
    # Version 3 read a frame by position, whatever its labels.
    return _EarlierFunction(prior) if callable(prior) else np.asarray(dense(prior), float)


def unwrapped(prior: Any) -> tuple[int, Any]:
    """The arguments of `as_scored_in`. These are stored, so that no file names a wrapper."""
    if isinstance(prior, _EarlierClassifier):
        return prior.version, prior.estimator
    if isinstance(prior, _EarlierFunction):
        return 3, prior.function
    return VERSION, prior


class _EarlierClassifier(FrozenEstimator):
    """Version 3 never let `predict` overrule a score, and version 4 not a NearestCentroid's."""

    def __init__(self, estimator: Estimator, version: int) -> None:
        super().__init__(estimator)
        self.version = version
        steps, classifier = split_model(estimator)
        self.prior_scorer = Scorer(steps, classifier, source_of(classifier), asks_predict=False)
        if version == 3:  # It did not put a frame's columns in order.
            self.feature_names_in_ = None


class _EarlierFunction:
    def __init__(self, function: Callable[[Table], Table]) -> None:
        self.function = function

    def __call__(self, X: Table) -> Array:
        return np.asarray(dense(self.function(X)), float)
