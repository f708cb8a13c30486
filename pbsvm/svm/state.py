"""How an estimator keeps its fit.

In memory the fit is one `FitState`, whose coefficients `store` also publishes as attributes. A
pickle outlives a release, so it names no internal class: it holds those attributes, and the rest
as plain dicts under a version number. The dicts, which include the fields of `Sample`, `Settings`
and `SearchRecord`, change only with a new version and an upgrade in `migrations.py`.
"""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pbsvm._typing import Array, Estimator
from pbsvm.data.frames import is_frame
from pbsvm.data.labels import to_jsonable
from pbsvm.data.overlap import remember_rows, row_hashes
from pbsvm.data.sample import Sample
from pbsvm.svm import migrations
from pbsvm.svm.fit import FitState, SearchRecord
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.migrations import FillsNewParameters, Stored
from pbsvm.svm.settings import Settings
from pbsvm.svm.training import FittedPrior, Model, as_predictor, class_weights, warn_if_stopped
from pbsvm.wrapping.parts import parts_of, pos_label_of
from pbsvm.wrapping.redaction import shown_params
from pbsvm.wrapping.steps import clone_keeping

#: The fields of `FitState` that are stored as they are.
_PLAIN_FIELDS = (
    *("name", "params", "linear_prior", "refusal"),
    *("scaler", "tried", "mixes_seed", "has_rows"),
)


class _Named(str):
    def __repr__(self) -> str:
        return f"{self}(...)"


class BasePriorSVC(FillsNewParameters, BaseEstimator):
    """An estimator that holds a `FitState`, and whose `prior` may be a fitted model."""

    _fit_state: FitState
    prior: Any

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_fit_state" in state:
            state["_state"] = _as_stored(state.pop("_fit_state"))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_state" in state:
            self._fit_state = _from_stored(self, migrations.upgraded(self.__dict__.pop("_state")))
            _publish_settings(self, self._fit_state.settings)

    def __copy__(self) -> Self:
        """The copy shares the fit, which need not be converted and back."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        """A prior that has a prior of its own is only named, as is a dict or a frame.

        scikit-learn takes twice as long for each further level of nested estimators.
        """
        shown = self
        svms = (part for part, _ in parts_of(self.prior) if isinstance(part, BasePriorSVC))
        is_table = isinstance(self.prior, Mapping) or is_frame(self.prior)
        if is_table or any(hasattr(svm.prior, "predict") for svm in svms):
            shown = copy(self)
            shown.prior = _Named(type(self.prior).__name__)
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    # A given prior is a parameter, but scikit-learn must neither unfit it nor reach into it.
    def __sklearn_clone__(self) -> Self:
        return clone_keeping(self, "prior")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if not deep:  # Each fit asks, and scikit-learn reads the signature anew each time.
            return {name: getattr(self, name) for name in _parameter_names(type(self).__init__)}
        params = super().get_params(deep)
        return {name: params[name] for name in params if not name.startswith("prior__")}

    def set_params(self, **params: Any) -> Self:
        if nested := [name for name in params if name.startswith("prior__")]:
            raise ValueError(f"A given prior is never changed, so {nested} cannot be set.")
        return super().set_params(**params)


@cache
def _parameter_names(constructor: Any) -> list[str]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return sorted(one.name for one in parameters if one.kind != one.VAR_KEYWORD)


def store(svc: Estimator, fit: FitState, sample_weight: Array | None) -> None:
    """Make the estimator the fitted one."""
    svc.class_weight_ = class_weights(fit.sample, fit.settings, sample_weight)
    _publish_model(svc, fit)
    _publish_settings(svc, fit.settings)
    if fit.learned is not None:
        svc.prior_rows_ = ~fit.learned.unseen
    used = {f"{name}_": getattr(svc, f"{name}_") for name in ("gamma", *fit.settings.automatic)}
    svc._fit_state = replace(
        fit,
        given=_private_copy(fit.given),
        feature_names=getattr(svc, "feature_names_in_", None),
        name=type(svc).__name__,
        params=to_jsonable(shown_params(svc) | used),
    )
    warn_if_stopped(fit.model)


def _publish_model(svc: Estimator, fit: FitState) -> None:
    sample = fit.sample
    model = fit.model
    svc.classes_ = sample.classes
    svc.support_ = np.flatnonzero(model.dual.any(axis=1))
    if fit.is_pairwise:  # As in SVC, `n_support_` then marks off the classes.
        svc.support_ = svc.support_[np.argsort(sample.labels[svc.support_], kind="stable")]
    svc.n_support_ = np.bincount(sample.labels[svc.support_], minlength=len(sample.classes))
    svc.dual_coef_ = np.ascontiguousarray(model.dual[svc.support_].T)
    svc.intercept_ = model.predictor.intercept
    svc.n_iter_ = model.n_iter
    svc.duality_gap_ = model.duality_gap
    if fit.settings.feature_map.is_linear:
        coef = model.predictor.coef.T
        if sparse.issparse(coef):
            svc.sparse_coef_ = coef
        else:
            svc.coef_ = np.ascontiguousarray(coef)


def _publish_settings(svc: Estimator, settings: Settings) -> None:
    svc.eta_ = settings.eta
    svc.gamma_ = settings.gamma_value
    svc.intercept_scaling_ = settings.intercept_scaling


def _published_model(svc: Estimator, sample: Sample, settings: Settings, converged: bool) -> Model:
    """The inverse of `_publish_model`."""
    predictor = _published_predictor(svc, sample, settings)
    dual = _published_dual(svc, sample) if settings.feature_map.is_linear else predictor.coef
    return Model(dual, predictor, svc.n_iter_, svc.duality_gap_, converged)


def _published_dual(svc: Estimator, sample: Sample) -> Array:
    dual = np.zeros((len(sample), len(svc.dual_coef_)))
    dual[svc.support_] = svc.dual_coef_.T
    return dual


def _published_predictor(svc: Estimator, sample: Sample, settings: Settings) -> Predictor:
    if settings.feature_map.is_linear:
        coef = (svc.coef_ if hasattr(svc, "coef_") else svc.sparse_coef_).T
    else:
        coef = _published_dual(svc, sample)
    return as_predictor(sample, settings, coef, svc.intercept_)


def predictor_of(svc: Estimator) -> Predictor:
    """`fit_of(svc).whole_predictor`, without the work on each row that a linear model can skip."""
    fit = svc._fit_state
    model = replace(fit.model, predictor=_published_predictor(svc, fit.sample, fit.settings))
    return replace(fit, model=model).whole_predictor


def fit_of(svc: Estimator) -> FitState:
    """The fit, with any change that a user has made to the published coefficients.

    Predictions and bounds both read those, so the two are always about one classifier.
    """
    if not is_fitted_svm(svc):
        check_is_fitted(svc, "classes_")
    fit = svc._fit_state
    return replace(fit, model=_published_model(svc, fit.sample, fit.settings, fit.model.converged))


def load(svc: Estimator) -> FitState:
    """The fit for a bound, which needs all the training rows."""
    fit = fit_of(svc)
    if not fit.has_rows:
        raise ValueError(
            "This SVM no longer has the training rows that a bound needs. It came from "
            "for_prediction, or is CertifiedClassifier's default model. Use the certificate of the "
            "model that it came from."
        )
    return fit


def is_fitted_svm(part: Any) -> bool:
    return isinstance(part, BasePriorSVC) and hasattr(part, "_fit_state")


def given_prior(svc: Estimator) -> Any:
    """The fitted estimator's own copy of the prior that it was given, or None."""
    return migrations.unwrapped(svc._fit_state.given)[1] if is_fitted_svm(svc) else None


def _as_stored(fit: FitState) -> Stored:
    """The frame is left out: skops cannot store one, and a pickle must open without pandas."""
    learned = None
    if fit.learned is not None:
        prior = fit.learned.predictor
        learned = {"unseen": fit.learned.unseen, "coef": prior.coef, "intercept": prior.intercept}
    given_version, given = migrations.unwrapped(fit.given)
    return {name: getattr(fit, name) for name in _PLAIN_FIELDS} | {
        "version": migrations.VERSION,
        "sample": dict(vars(fit.sample)),
        "settings": dict(vars(fit.settings)),
        "converged": fit.model.converged,
        "learned": learned,
        "given": given,
        "given_version": given_version,
        "selection": fit.search and dict(vars(fit.search)),
    }


def _from_stored(svc: Estimator, stored: Stored) -> FitState:
    sample = Sample(**stored["sample"])
    settings = Settings(**stored["settings"])
    learned = None
    if prior := stored["learned"]:
        predictor = as_predictor(sample, settings, prior["coef"], prior["intercept"])
        learned = FittedPrior(prior["unseen"], predictor)
    return FitState(
        sample,
        settings,
        _published_model(svc, sample, settings, stored["converged"]),
        learned=learned,
        search=stored["selection"] and SearchRecord(**stored["selection"]),
        given=migrations.as_scored_in(stored["given_version"], stored["given"]),
        feature_names=getattr(svc, "feature_names_in_", None),
        **{name: stored[name] for name in _PLAIN_FIELDS},
    )


def _private_copy(prior: Any) -> Any:
    """A copy, so that refitting the user's object later changes no prediction."""
    with suppress(TypeError):  # Some objects, such as open sessions, cannot be copied.
        return without_training_rows(prior)
    return prior


def without_training_rows(model: Estimator, keeps_hashes: bool = True) -> Any:
    """A deep copy in which each fitted PriorSVC keeps only the rows that it predicts with.

    The hashes of all its rows let a guard recognise them.
    """
    fitted = [part for part, _ in parts_of(model) if is_fitted_svm(part)]
    # deepcopy takes what it finds in this table in place of copying.
    copies: dict[int, Any] = {}
    for svc in reversed(fitted):
        copies[id(svc)] = deepcopy(_reduced(svc, keeps_hashes), copies)
    return deepcopy(model, copies)


def _reduced(original: Estimator, keeps_hashes: bool) -> Estimator:
    """A shallow copy without the other rows. Its model is rebuilt when it is copied deeply."""
    svc = copy(original)
    fit = svc._fit_state
    kernel = fit.settings.feature_map
    sample = fit.sample
    X = sample.X
    kept = svc.support_[:0] if kernel.is_linear else svc.support_
    if keeps_hashes and fit.has_rows and not hasattr(svc, "_seen_rows"):
        remember_rows(svc, row_hashes(X), np.ones(X.shape[0], bool))
    if kernel.is_precomputed:  # `support_` picks the columns of new rows, and must stay.
        X = X[:, :0]
        kept = np.arange(len(X))
    else:
        svc.support_ = np.arange(len(kept))
        svc.dual_coef_ = svc.dual_coef_[:, : len(kept)]
    if kernel.is_linear:
        svc.n_support_ = np.zeros_like(svc.n_support_)
    if fit.given is not None:
        svc.prior = given_prior(svc)
    vars(svc).pop("prior_rows_", None)
    groups = None if sample.groups is None else sample.groups[:0]
    sample = Sample(X[kept], sample.labels[kept], sample.classes, sample.reserved[:0], groups)
    svc._fit_state = replace(fit, sample=sample, learned=None, has_rows=False)
    return svc


def drop_linear_prior(svc: Estimator) -> bool:
    """Move a linear prior into `coef_` and `intercept_`. Return whether there was one."""
    if not is_fitted_svm(svc) or svc._fit_state.linear_prior is None:
        return False
    fit = fit_of(svc)
    whole = fit.whole_predictor
    svc.coef_ = whole.coef.T
    svc.intercept_ = whole.intercept
    svc._pos_label = pos_label_of(svc)
    svc.prior = None
    model = replace(fit.model, predictor=whole)
    svc._fit_state = replace(fit, model=model, given=None, linear_prior=None)
    return True
