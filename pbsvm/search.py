"""BoundSearch, which picks a PriorSVC's hyperparameters by their bound."""

from copy import deepcopy
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pbsvm import guards
from pbsvm._typing import Array, Column, Estimator, Label, Seed, Table
from pbsvm.data import validation
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.frames import check_order
from pbsvm.data.options import check_scaled
from pbsvm.data.sample import as_seed
from pbsvm.estimator import PriorSVC
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.statements import Remarks
from pbsvm.svm import state
from pbsvm.svm.given import attached, classes_for
from pbsvm.svm.migrations import FillsNewParameters
from pbsvm.tuning.advice import warn_of_traps
from pbsvm.tuning.default_steps import default_steps, mark_default_input, remarks_on
from pbsvm.tuning.defaults import SearchOptions
from pbsvm.tuning.evaluation import Row, prior_name
from pbsvm.tuning.grid import ParamGrid
from pbsvm.tuning.plan import Plan
from pbsvm.tuning.routing import routed_weights, routing_of
from pbsvm.tuning.run import Leader, run
from pbsvm.wrapping import steps
from pbsvm.wrapping.containers import past_row_wise_steps
from pbsvm.wrapping.fitting import RequestsWeights, has_tags, is_pairwise
from pbsvm.wrapping.steps import call_in_order

_SHOWN = ("error_bound", "gibbs_bound", "method", "n_samples")
#: These entries of a candidate's row only steer the search.
_INTERNAL = ("estimate", "hope", "handicap")


class BoundSearch(
    guards.WithholdsCertificate,
    FillsNewParameters,
    MetaEstimatorMixin,
    ClassifierMixin,
    RequestsWeights,
    BaseEstimator,
):
    """Pick the hyperparameters with the tightest certificate, and certify the whole pipeline.

    Transformers are fitted on a few reserved rows, which the certificate leaves out, and the bound
    allows for the size of the grid. So `certificate_` is true of `predict`, preprocessing and
    tuning included. The classifier is trained on every row.

    By default it searches a learned prior, whose bound is the tightest. That prior is an SVM on a
    quarter or a half of the rows, and the bound counts the others. To count all the rows but the
    reserved ones, name a `prior` or a `method`, such as ``method="auto"``.

    Parameters
    ----------
    estimator : PriorSVC, or a Pipeline that ends in one, default=None
        The model whose hyperparameters are searched. None is ``PriorSVC()`` behind steps that take
        a table as it is: see `docs/tables.md`. In a grid, its parameters start with ``priorsvc__``.
    param_grid : dict or list of dicts, default=None
        As in GridSearchCV, with up to 100,000 candidates, and fixed before the data are seen. None
        is the grid in the notes below. Past some thousands of rows, most of that grid is dropped
        after trials on some of the rows.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_jobs : int, default=None
        Workers for joblib, under any of its backends. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Picks the reserved rows and the folds, together with a hash of the data, and seeds the steps
        that have no seed. None is one fixed seed. Choose it once: retrying seeds invalidates the
        certificate.
    verbose : int, default=0
        Show a progress bar.
    objective : {"error_bound", "gibbs_bound", "accuracy", "balanced_accuracy"}
        The bound to minimise, by default `error_bound`. With a score, the tightest candidate of
        those within one standard error of the best cross-validated score. One that trails by up to
        three rows or half a point more wins if its bound is a third lower. A candidate that gives
        every counted row the same class wins only if they all do.
    prior : str, default=None
        As in `PriorSVC.bound`. None is "learned" where the notes below say so. Otherwise it is the
        estimator's own if that is learned or given, or else "auto".
    form : str, default=None
        As in `PriorSVC.bound`. None is "tight", or "sharp" for a learned prior's default grid.
    per_class : bool, default=False
        Also bound the error within each class.
    reserved_size : int or float, default=None
        The rows (or groups) to reserve, or their share. None is 5% and at least 30, but at most a
        third; with a learned prior it is all of that prior's rows. None are reserved if nothing
        needs them.
    method : {"pac-bayes", "compression", "auto"}, default=None
        As in `PriorSVC.bound`. None is "auto", unless a prior, a form, the Gibbs objective or a
        learned prior asks for "pac-bayes", or ``multi_class="ovo"`` for "compression".
    pos_label : label, default=None
        The class that sensitivity is about. None is a given prior's, or else ``classes_[1]``.
    scaled : "auto" or bool, default="auto"
        A search needs the raw rows. "auto" refuses columns that seem to have been scaled on these
        rows, and True always refuses. False states that no scaler saw them.

    Attributes
    ----------
    certificate_ : Certificate
    best_estimator_ : PriorSVC or Pipeline
        Its PriorSVC remembers the search until it is fitted again. Its own `PriorSVC.bound` allows
        for the grid, keeps the groups and folds, and by default the prior and the method.
    best_params_ : dict
    best_index_ : int
    results_ : dict of lists
        Loads into a DataFrame. Each candidate has its "params", a "param_<name>" for each of them,
        "C", "eta", "error_bound", "gibbs_bound", "method", "prior", "n_samples", "train_error",
        "constant", "converged", "pruned" and "rank". A pruned candidate's bounds are 1. A score as
        objective adds "mean_test_score", its standard error "sem_test_score", and "shortlisted".
    reserved_ : ndarray of shape (n_samples,)
        The mask of reserved rows.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Notes
    -----
    The learned prior is searched if `param_grid`, `prior` and `method` are None, the objective is a
    bound, and the estimator's prior is at its default. It is not for ``eta=0``, nor for
    ``multi_class="ovo"`` with three or more classes.

    The default grid is made of the rows below that suit the bound. A setting that is not at its
    default on the estimator is kept. Gamma is a multiple of "scale", which is taken from the
    reserved rows wherever there are any, and then does not loosen the bound.

    ===================  =========  ==============================  ===================  =========
    For                  eta        C                               gamma                intercept
    ===================  =========  ==============================  ===================  =========
    PAC-Bayes            10         0.001, 0.01, 0.03, 0.1, 0.3, 1  1/4, 1, 4            0.3, 1
    A plain SVM          0          1, 10, 100                      1/4, 1/2, 1, 4       1
    A wide kernel        0          10, 100, 1000                   1/16, 1/8            1
    A nearly linear one  0          10, 100, 1000                   1/1024, 1/256, 1/64  1
    A given prior        0.5, 1, 2  0.01, 0.1, 1, 10                1/4, 1, 4            0.3, 1
    A learned prior      10, 10000  0.01, 1                         1/4, 1, 4            0.3, 1
    ===================  =========  ==============================  ===================  =========

    The last column is ``intercept_scaling``, where every kernel but the RBF also tries
    "auto". The plain and wide rows are for compression, the anchored prior and the scores, and the
    nearly linear row is for the anchored prior. The wide and nearly linear rows are tried only if
    gamma is searched. A given prior that is weights or a function also tries ``eta="auto"``.

    A learned prior also tries ``prior_C`` of 1 and 10, and ``prior_size`` of 0.25 and 0.5.
    "balanced_accuracy" also tries balanced class weights. Above C = 1, the prior "auto" works out
    only the anchored prior.

    A score is that of the pooled predictions of a stratified five-fold cross-validation, which is
    repeated up to four times on 1,000 rows or fewer. Its standard error is over the rows or groups.

    `fit` warns if every candidate is constant, if the winner's bound does not beat guessing, and if
    a learned prior's grid leaves eta at 1.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from pbsvm import BoundSearch
    >>> search = BoundSearch().fit(*load_breast_cancer(return_X_y=True))
    >>> search.certificate_.error_bound < 0.15
    True
    """

    # Groups that are left out make a certificate false, so routing hands them over unasked.
    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        estimator: Estimator = None,
        param_grid: ParamGrid | None = None,
        delta: float = 0.05,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        *,
        objective: str = "error_bound",
        prior: str | None = None,
        form: str | None = None,
        per_class: bool = False,
        reserved_size: float | None = None,
        method: str | None = None,
        pos_label: Label = None,
        scaled: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.delta = delta
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.objective = objective
        self.prior = prior
        self.form = form
        self.per_class = per_class
        self.reserved_size = reserved_size
        self.method = method
        self.pos_label = pos_label
        self.scaled = scaled

    def fit(
        self,
        X: Table,
        y: Column,
        sample_weight: Column = None,
        *,
        groups: Column = None,
        **aliased: Any,
    ) -> Self:
        """Search the grid.

        Parameters
        ----------
        X, y : array-like
            The rows, as the estimator takes them, and their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the classifier alone, never to a transformer. With metadata routing on, the
            classifier's own request is followed if it has made one.
        groups : array-like of shape (n_samples,), default=None
            The independent unit of each row, such as its patient. Every split takes whole groups,
            and the bounds are about a random row of a new group.
        **aliased
            With metadata routing on, the weights under the name that the classifier asked for.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, groups, aliased, warns=True)

    def _fit(
        self,
        X: Table,
        y: Column,
        sample_weight: Column,
        groups: Column,
        aliased: dict[str, Any],
        warns: bool,
    ) -> Self:
        with validation.fresh_fit(self, X):
            self._refusal = guards.check_nesting(self, y)
            check_order(X=X, y=y, sample_weight=sample_weight, groups=groups, **aliased)
            sample = validation.raw_sample(X, y, groups, classes_for(self.estimator, X, y))
            guards.check_sample(sample)
            sample_weight = routed_weights(self._template(), sample_weight, aliased)
            weights = validation.check_sample_weight(sample_weight, len(sample))
            validate_data(self, X, skip_check_array=True)
            steps.remember_form(self, X)

            scaled = check_scaled(self.scaled)
            if not (is_pairwise(self.estimator) or self._refusal):
                guards.refuse_scaled_columns(X, scaled, "BoundSearch")

            estimator = self.estimator
            if estimator is None:
                estimator = make_pipeline(default_steps(X), PriorSVC())
            plan = Plan(self._options(estimator), sample, weights, as_seed(self.random_state))
            rows, winner = run(plan)
            svc = _fitted_svc(self, plan, winner)
            self.best_estimator_ = _assembled(estimator, winner.features.head, svc)
            self.best_index_ = winner.number
            self.best_params_ = dict(plan.candidates[winner.number].params)
            self.reserved_ = plan.raw_sample.reserved
            self.classes_ = sample.classes
            options = plan.options[winner.fit.settings.prior]
            self.certificate_ = svc._certify(None, self._probe(X), **options)
            self.results_ = _results(plan, rows, winner.number, self.certificate_)
            if self._refusal:
                del self.certificate_
                svc._fit_state = replace(svc._fit_state, refusal=self._refusal)
            elif warns:
                warn_of_traps(plan, self.certificate_)
        return self

    def _template(self) -> Estimator:
        """The estimator, without the default steps, which depend on the type of X."""
        return PriorSVC() if self.estimator is None else self.estimator

    def _options(self, estimator: Estimator) -> SearchOptions:
        options: dict[str, Any] = {"estimator": estimator, "name": type(self).__name__}
        options["prunes"] = self.param_grid is None
        names = [field.name for field in fields(SearchOptions) if field.name not in options]
        return SearchOptions(**options, **{name: getattr(self, name) for name in names})

    def _probe(self, X: Table) -> Remarks:
        """Probe the whole of `predict`, of which the certificate sees only the parts."""
        best = self.best_estimator_
        guards.check_wrapper(self, partial(self._call, "predict"), X)
        if not isinstance(best, Pipeline):
            return Remarks()
        counted = validation.select_rows(X, np.flatnonzero(~self.reserved_))
        classifier, probed = past_row_wise_steps(best, validation.spaced_rows(X, 256))
        predicted = guards.predicted_indices(classifier, probed, self.classes_)
        on_prior = guards.check_given(best, counted)
        guards.check_batches(classifier, probed, self.classes_, predicted)
        return on_prior

    def _call(self, method: str, X: Table) -> Array:
        check_is_fitted(self)
        best = self.best_estimator_
        names = getattr(self, "feature_names_in_", None)
        X = steps.protected(best, steps.in_fitted_form(X, self))
        return call_in_order(getattr(best, method), X, names, best)

    def predict(self, X: Table) -> Array:
        """The best estimator's predictions, which `certificate_` is about.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        return self._call("predict", X)

    def decision_function(self, X: Table) -> Array:
        """The best estimator's scores.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores, with columns in the order of `classes_`.
        """
        return self._call("decision_function", X)

    def get_metadata_routing(self) -> Any:
        """Sample weights go to the classifier, as it requests them.

        Returns
        -------
        MetadataRouter or MetadataRequest
            What scikit-learn needs to route metadata.
        """
        return routing_of(self, self._template(), super().get_metadata_routing())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            mark_default_input(tags)
        elif has_tags(self.estimator):
            tags.input_tags = deepcopy(get_tags(self.estimator).input_tags)
        return tags


def _assembled(estimator: Estimator, head: Pipeline | None, svc: PriorSVC) -> Estimator:
    if not isinstance(estimator, Pipeline):
        return svc
    steps = [*(head.steps if head else ()), (estimator.steps[-1][0], svc)]
    return clone(estimator).set_params(steps=steps)


def _fitted_svc(search: BoundSearch, plan: Plan, winner: Leader) -> PriorSVC:
    """The winner as an estimator, which remembers the rows that the search was run on."""
    number, features, fit = winner
    assert fit.search is not None
    sample = plan.raw_sample
    record = replace(
        fit.search,
        fingerprint=fingerprint(sample.X, sample.y),
        n_features=getattr(search, "n_features_in_", None),
        feature_names=tuple(getattr(search, "feature_names_in_", ())),
        notes=remarks_on(features.head).notes,
    )
    svc = plan.candidates[number].unfitted()
    if fit.settings.learns_prior:
        svc.set_params(random_state=plan.candidates[number].seed)
    validate_data(svc, features.specimen, skip_check_array=True)
    fit = replace(fit, search=record, frame=features.frame)
    state.store(svc, attached(svc.prior, fit), plan.weights)
    return svc


def _results(plan: Plan, rows: list[Row], best: int, cert: Certificate) -> dict[str, list[Any]]:
    # The certificate redoes the winner's sums in another order, so its bounds are shown.
    shown = {name: getattr(cert, name) for name in _SHOWN} | {"prior": prior_name(cert.error_terms)}
    rows = [row | shown if index == best else row for index, row in enumerate(rows)]
    params = [candidate.params for candidate in plan.candidates]
    results: dict[str, list[Any]] = {"params": params}
    for name in sorted({name for setting in params for name in setting}):
        results[f"param_{name}"] = [setting.get(name) for setting in params]
    results["C"] = [candidate.settings.C for candidate in plan.candidates]
    results["eta"] = plan.etas
    results |= {name: [row[name] for row in rows] for name in rows[0] if name not in _INTERNAL}
    order = sorted(range(len(rows)), key=lambda i: (i != best, plan.objective.merit(rows[i])))
    return results | {"rank": (np.argsort(order) + 1).tolist()}
