"""The routes to a guarantee that `compare` runs. Each one tunes itself, and pays for doing so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from pbsvm._typing import Array
from pbsvm.bounds.certificate import Certificate
from pbsvm.holdout import holdout_bound
from pbsvm.plain_svc import SHARED_WITH_SVC, svc_bound
from pbsvm.sample import draw
from pbsvm.search import BoundSearch
from pbsvm.tuning.grid import last_step
from pbsvm.validation import select_rows

_HOLDOUT_CS = [0.1, 1.0, 10.0]
_HOLDOUT_FOLDS = 3


class Result(NamedTuple):
    name: str
    model: Any
    certificate: Certificate
    n_train: int


@dataclass(frozen=True)
class Trial:
    estimator: Any
    X: Any
    y: Array
    delta: float
    seed: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        if last_step(self.estimator)[1].kernel == "precomputed":
            raise ValueError("compare splits the rows, so give it the kernel as a function.")

    def model(self, **params: Any) -> Any:
        prefix, _ = last_step(self.estimator)
        return clone(self.estimator).set_params(**{prefix + k: v for k, v in params.items()})

    def search(self, bound_prior: str, **params: Any) -> BoundSearch:
        own = "learned" if bound_prior == "learned" else "expectation"
        model = self.model(prior=own, **params)
        search = BoundSearch(model, None, self.delta, self.n_jobs, self.seed, prior=bound_prior)
        return search.fit(self.X, self.y)


def _prior_svc(prior: str, trial: Trial) -> Result:
    search = trial.search(prior)
    return Result(f"PriorSVC, {prior} prior", search, search.certificate_, len(trial.y))


def _plain_svc(trial: Trial) -> Result:
    """A search in SVC's feature space picks the settings, so that SVC is fitted only once."""
    search = trial.search("zero", eta=0.0, fit_intercept=True, intercept_scaling=1.0)
    if len(search.classes_) > 2:  # SVC's one-against-one vote has no certificate
        return Result("plain SVM, zero prior", search, search.certificate_, len(trial.y))
    best = search.best_estimator_
    svc = SVC(**{name: getattr(last_step(best)[1], name) for name in SHARED_WITH_SVC})
    steps = best.steps[:-1] if isinstance(best, Pipeline) else []
    model, X = (
        Pipeline([*steps, ("certified_svc", svc)]),
        select_rows(trial.X, np.arange(len(trial.y))),
    )
    features = model[:-1].transform(X) if steps else X
    svc.fit(features, trial.y)
    n_feature_maps = round(np.exp(search.certificate_.error_terms.prices["settings"]))
    options = {"prior": "zero", "n_candidates": n_feature_maps, "reserved": search.reserved_}
    cert, searched = svc_bound(svc, features, trial.y, trial.delta, **options), search.certificate_
    provenance = {name: getattr(searched, name) for name in ("assumptions", "fingerprint", "notes")}
    return Result("SVC, zero prior", model, replace(cert, **provenance), len(trial.y))


def _holdout(trial: Trial) -> Result:
    is_test = draw(np.ones(len(trial.y), bool), len(trial.y) // 2, trial.seed, "holdout")
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    _, class_sizes = np.unique(trial.y[train], return_counts=True)
    model = trial.model(prior="expectation", eta=0.0)
    if len(class_sizes) < 2:
        model = DummyClassifier()
    elif class_sizes.min() >= _HOLDOUT_FOLDS:
        grid = {last_step(model)[0] + "C": _HOLDOUT_CS}
        model = GridSearchCV(
            model, grid, cv=_HOLDOUT_FOLDS, n_jobs=trial.n_jobs, error_score="raise"
        )
    model.fit(select_rows(trial.X, train), trial.y[train])
    cert = holdout_bound(model, select_rows(trial.X, test), trial.y[test], trial.delta)
    return Result("hold-out on half the rows", model, cert, len(train))


METHODS: tuple[Callable[[Trial], Result], ...] = (
    _plain_svc,
    *(partial(_prior_svc, prior) for prior in ("zero", "expectation", "crossfit", "learned")),
    _holdout,
)
