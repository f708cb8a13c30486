"""A fitted classifier, and how an estimator keeps it: as plain dicts under a version number.

Pickles outlive releases. They name no internal class, so those may change. The dicts, which include
the fields of `Sample`, `Settings` and `Selection`, change only with `VERSION` and an upgrade.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pbsvm._typing import Array, Matrix
from pbsvm.data.labels import plain
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.training import Contest, FittedPrior, Model, warn_if_stopped
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.vectors import Vectors

VERSION = 3


def _allow_compression_and_groups(state: dict[str, Any]) -> dict[str, Any]:
    """A search of version 1 had at most as many references as it had cross-fitted priors."""
    if (selection := state["selection"]) is not None:
        counts = selection["counts"] | {"reference": selection["counts"]["folds"]}
        selection = selection | {"counts": counts, "method": "pac-bayes"}
    return state | {"selection": selection, "sample": state["sample"] | {"groups": None}}


def _add_pos_label_and_drop_pruned_folds(state: dict[str, Any]) -> dict[str, Any]:
    """Past 2,400 rows, a search of version 2 may have let the counted rows steer its priors."""
    if state["selection"] is None:
        return state
    folds = state["folds"] if len(state["sample"]["labels"]) <= 2400 else []
    return state | {"selection": state["selection"] | {"pos_label": None}, "folds": folds}


#: The step from each version to the next.
_UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: _allow_compression_and_groups,
    2: _add_pos_label_and_drop_pruned_folds,
}


@dataclass(frozen=True)
class Selection:
    """What a search leaves with its chosen classifier, so that no later bound forgets it."""

    prior: str
    method: str
    #: By the name of each source of a prior, the number of distinct ones that were paid for.
    counts: dict[str, int]
    #: Of the rows as the search was given them, before any transformer.
    fingerprint: str
    notes: tuple[str, ...]
    #: What the certificate shows of the search, beside the classifier's own parameters.
    params: dict[str, Any]
    pos_label: Any = None

    @property
    def seed(self) -> int:
        return self.params["search_seed"]


@dataclass(frozen=True)
class Trained:
    """A classifier, and all that its certificate depends on."""

    sample: Sample
    settings: Settings
    model: Model
    learned: FittedPrior | None = None
    #: The cross-fitted priors, once they are trained.
    folds: tuple[FittedPrior, ...] = ()
    selection: Selection | None = None
    #: The class name and parameters to show in the certificate.
    name: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    #: The rest is for an SVC: the settings that it does not offer, its class for each row, its
    #: contests one against one, and whether its C is infinite.
    unpriced: tuple[str, ...] = ()
    predicted: Array | None = None
    pairs: tuple[Contest, ...] = ()
    is_hard_margin: bool = False

    @property
    def reference_offset(self) -> float:
        """s² for the compression bound. A large s comes close to SVC's unpenalised intercept."""
        return 100.0 if self.pairs else self.settings.feature_map.offset


class KeepsFit(BaseEstimator):
    """An estimator whose fit `store` and `load` look after. No other code reads `_state`."""

    _state: dict[str, Any]


def store(svc: Any, trained: Trained) -> None:
    """Make the estimator the fitted one. Its vectors live in the public attributes alone."""

    def packed(prior: FittedPrior) -> dict[str, Any]:
        return {"unseen": prior.unseen, **vars(prior.vectors)}

    sample, settings, model = trained.sample, trained.settings, trained.model
    svc.classes_ = sample.classes
    svc.support_ = np.flatnonzero(model.dual.any(axis=1))
    svc.n_support_ = np.bincount(sample.labels[svc.support_], minlength=len(sample.classes))
    svc.dual_coef_ = np.ascontiguousarray(model.dual[svc.support_].T)
    svc.intercept_ = model.vectors.intercept
    if settings.feature_map.is_linear:
        svc.coef_ = np.ascontiguousarray(model.vectors.coef.T)
    if trained.learned is not None:
        svc.prior_rows_ = ~trained.learned.unseen
    svc.n_iter_, svc.gamma_, svc.duality_gap_ = (
        model.n_iter,
        settings.gamma_value,
        model.duality_gap,
    )
    svc._state = {
        "version": VERSION,
        "sample": dict(vars(sample)),
        "settings": dict(vars(settings)),
        "name": type(svc).__name__,
        "params": plain(svc.get_params(deep=False) | {"gamma_": svc.gamma_}),
        "converged": model.converged,
        "learned": trained.learned and packed(trained.learned),
        "folds": [packed(fold) for fold in trained.folds],
        "selection": trained.selection and dict(vars(trained.selection)),
    }
    warn_if_stopped(model)


def _current(svc: Any) -> dict[str, Any]:
    check_is_fitted(svc)
    state = svc._state
    if state["version"] > VERSION:
        raise ValueError("This estimator was fitted by a newer pbsvm. Upgrade pbsvm, or refit it.")
    for version in range(state["version"], VERSION):
        state = _UPGRADES[version](state)
    return state


def kernel_and_rows(svc: Any) -> tuple[Kernel, Matrix]:
    """What a prediction needs beside the public attributes, without the cost of `load`."""
    state = _current(svc)
    return Settings(**state["settings"]).feature_map, state["sample"]["X"]


def was_given_groups(svc: Any) -> bool:
    return hasattr(svc, "_state") and _current(svc)["sample"]["groups"] is not None


def load(svc: Any) -> Trained:
    """The fit, with the very coefficients that the public attributes hold."""

    def unpacked(prior: dict[str, Any]) -> FittedPrior:
        return FittedPrior(prior["unseen"], Vectors(prior["coef"], prior["intercept"]))

    state = _current(svc)
    dual = np.zeros((len(state["sample"]["labels"]), len(svc.intercept_)))
    dual[svc.support_] = svc.dual_coef_.T
    vectors = Vectors(svc.coef_.T if hasattr(svc, "coef_") else dual, svc.intercept_)
    return Trained(
        Sample(**state["sample"]),
        Settings(**state["settings"]),
        Model(dual, vectors, svc.n_iter_, svc.duality_gap_, state["converged"]),
        learned=state["learned"] and unpacked(state["learned"]),
        folds=tuple(map(unpacked, state["folds"])),
        selection=state["selection"] and Selection(**state["selection"]),
        name=state["name"],
        params=state["params"],
    )
