"""The methods of certifying, side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.validation import check_array, check_consistent_length

from pbsvm import guards
from pbsvm._typing import Array, Column, Estimator, Label, Matrix, Seed, Table
from pbsvm.bounds.pac_bayes.priors import GIVEN, LEARNED
from pbsvm.bounds.pac_bayes.theorem import FORMS
from pbsvm.bounds.terms import Terms
from pbsvm.certified import CertifiedClassifier
from pbsvm.data import validation
from pbsvm.data.frames import check_order, column_names
from pbsvm.data.labels import as_labels
from pbsvm.data.options import check_choice, check_delta, check_flag, check_scaled
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.seeds import mixed_seed
from pbsvm.data.validation import select_rows
from pbsvm.estimator import PriorSVC
from pbsvm.fitted_models import holdout_bound
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.comparison import Comparison, ComparisonRow
from pbsvm.search import BoundSearch
from pbsvm.svm import state
from pbsvm.svm.given import classes_for
from pbsvm.svm.settings import prior_kind
from pbsvm.svm.svc import SHARED_WITH_SVC, read_svc
from pbsvm.svm_bounds.certify import certify
from pbsvm.svm_bounds.request import request_for
from pbsvm.tuning.default_search import tuned
from pbsvm.tuning.default_steps import default_steps
from pbsvm.tuning.defaults import DEFAULTS
from pbsvm.tuning.grid import last_step
from pbsvm.wrapping import steps
from pbsvm.wrapping.fitting import fit_on, seeded
from pbsvm.wrapping.parts import split_model
from pbsvm.wrapping.steps import in_fitted_order

_HOLDOUT_GRID = {"C": [0.1, 1.0, 10.0]}
_PRIORS = ("zero", "expectation", "crossfit", "anchored", "learned")
# A classifier this well aligned with its learned prior was not moved by the counted rows.
_UNMOVED = 0.999


class _Result(NamedTuple):
    name: str
    model: Estimator
    certificate: Certificate
    #: The rows that the model was trained on.
    n_train: int


_Method = Callable[[], _Result]


@dataclass(frozen=True)
class _Methods:
    """The methods of certifying. Each one tunes itself, and accounts for doing so."""

    estimator: Estimator
    is_default: bool
    raw_sample: Sample
    groups: Column
    X_unlabeled: Table
    groups_unlabeled: Column
    delta: float
    per_class: bool
    pos_label: Label
    seed: int
    n_jobs: int | None
    form: str

    @property
    def has_given_prior(self) -> bool:
        return prior_kind(last_step(self.estimator)[1].prior) == GIVEN.name

    def to_run(self) -> list[_Method]:
        """Each theorem alone, then the searches with their defaults, then the hold-outs."""
        routes: list[_Method] = [partial(self.prior_svc, GIVEN.name)]
        if not self.has_given_prior:
            routes = [self.plain_svc, *(partial(self.prior_svc, prior) for prior in _PRIORS)]
        routes += [
            self.compression,
            partial(self.search, "BoundSearch", self.model()),
            partial(self.search, "BoundSearch, accuracy", self.model(), objective="accuracy"),
            self.holdout,
            self.certified,
        ]
        if self.X_unlabeled is not None:
            routes.append(partial(self.certified, refits=True))
        return routes

    def model(self, **params: Any) -> Estimator:
        """The estimator's steps and kernel, with what the methods tune put back to its default."""
        prefix, svc = last_step(self.estimator)
        if self.has_given_prior:
            return clone(self.estimator)
        defaults = {name: DEFAULTS[name] for name in ("prior", "C", "prior_C", "eta")}
        if svc.eta == 0 and params.get("prior") != LEARNED.name:  # The plain SVM was asked for.
            del defaults["eta"]
        params = {prefix + name: value for name, value in (defaults | params).items()}
        return clone(self.estimator).set_params(**params)

    def search(self, name: str, model: Estimator, **options: Any) -> _Result:
        options |= {"per_class": self.per_class, "pos_label": self.pos_label, "scaled": False}
        search = BoundSearch(model, None, self.delta, self.n_jobs, self.seed, **options)
        # The table shows a weak winner, so no warning is needed.
        search._fit(self.raw_sample.X, self.raw_sample.y, None, self.groups, {}, warns=False)
        cert = search.certificate_
        n_train = len(self.raw_sample)
        if (
            cert.prior == LEARNED.name
            and cast(Terms, cert.gibbs_terms).parts[0].alignment > _UNMOVED
        ):
            n_train -= cert.n_rows
        return _Result(name, search, cert, n_train)

    def pac_bayes_search(self, name: str, model: Estimator, prior: str) -> _Result:
        # One against one has no PAC-Bayes bound.
        last_step(model)[1].set_params(multi_class="ovr", decision_function_shape="ovr")
        form = None if self.form == "tight" else self.form
        return self.search(name, model, prior=prior, form=form)

    def prior_svc(self, prior: str) -> _Result:
        model = self.model(prior=prior) if prior == LEARNED.name else self.model()
        return self.pac_bayes_search(f"PriorSVC, {prior} prior", model, prior)

    def compression(self) -> _Result:
        name = "given prior, compression" if self.has_given_prior else "plain SVM, compression"
        return self.search(name, self.model(eta=0.0), method="compression")

    def plain_svc(self) -> _Result:
        """A search in SVC's feature space picks the hyperparameters, so SVC is fitted once."""
        model = self.model(eta=0.0, fit_intercept=True, intercept_scaling=1.0)
        result = self.pac_bayes_search("plain SVM, zero prior", model, "zero")
        search = result.model
        if len(search.classes_) > 2:  # SVC's one-against-one vote has no PAC-Bayes bound.
            return result
        best = search.best_estimator_
        y = self.raw_sample.y
        transformers, winner = split_model(best)
        head = list(best.steps[:-1]) if isinstance(best, Pipeline) else []
        features = steps.transform(transformers, self.raw_sample.X)
        if sparse.issparse(winner.support_vectors_):
            features = narrow_indices(features)
            head.append(("narrow_indices", FunctionTransformer(narrow_indices)))
        svc = SVC(**{name: getattr(winner, name) for name in SHARED_WITH_SVC}).fit(features, y)
        fit, _ = read_svc(
            svc, features, y, search.reserved_, winner.get_params(), like=state.load(winner)
        )
        request = request_for(
            fit, "zero", form=self.form, delta=self.delta, per_class=self.per_class
        )
        model = Pipeline([*head, ("certified_svc", svc)])
        return _Result("SVC, zero prior", model, certify(fit, request), len(y))

    def _tuned(self, is_test: Array) -> Estimator:
        """The estimator with C tuned on the other rows, as far as there are enough of them."""
        if len(np.unique(self.raw_sample.labels[~is_test])) < 2:
            return DummyClassifier()
        model = seeded(self.model(eta=0.0), self.seed)
        return tuned(
            model, _HOLDOUT_GRID, self.raw_sample, ~is_test, None, self.n_jobs, most_folds=3
        )

    def _held_out(self, count: int) -> Array:
        """The mask of the rows that `CertifiedClassifier` would hold out."""
        return self.raw_sample.pick(count, mixed_seed(self.seed, self.raw_sample), "holdout")

    def holdout(self, share: float = 0.5, name: str = "hold-out on half the rows") -> _Result:
        sample = self.raw_sample
        is_test = self._held_out(max(int(share * sample.count()), 1))
        model = fit_on(self._tuned(is_test), sample, ~is_test, {})
        test = np.flatnonzero(is_test)
        groups = None if sample.groups is None else sample.groups[test]
        X = select_rows(sample.X, test)
        y = sample.y[test]
        cert = holdout_bound(
            model, X, y, self.delta, self.per_class, groups=groups, pos_label=self.pos_label
        )
        return _Result(name, model, cert, int(np.sum(~is_test)))

    def certified(self, refits: bool = False) -> _Result:
        sample = self.raw_sample
        name = "CertifiedClassifier, refitted on every row" if refits else "CertifiedClassifier"
        model = CertifiedClassifier(
            delta=self.delta,
            per_class=self.per_class,
            pos_label=self.pos_label,
            n_jobs=self.n_jobs,
            random_state=self.seed,
        )
        is_test = self._held_out(sample.n_from_fraction(model.holdout_size))
        inner = self._tuned(is_test)
        if isinstance(inner, DummyClassifier):
            return self.holdout(model.holdout_size, name)
        model.set_params(estimator=None if self.is_default else inner)
        unlabeled = {"X_unlabeled": self.X_unlabeled, "groups_unlabeled": self.groups_unlabeled}
        model.fit(sample.X, sample.y, groups=self.groups, **(unlabeled if refits else {}))
        n_train = len(sample) if refits else int(np.sum(~model.holdout_))
        return _Result(name, model, model.certificate_, n_train)


def narrow_indices(X: Table) -> Matrix:
    """Sparse rows with the 32-bit indices that SVC needs. Pickled comparisons name this."""
    X = sparse.csr_matrix(check_array(X, accept_sparse="csr", dtype=float, copy=True))
    X.sum_duplicates()
    return sparse.csr_matrix(
        (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape
    )


def compare(
    X: Table,
    y: Column,
    delta: float = 0.05,
    random_state: Seed = None,
    *,
    X_test: Table = None,
    y_test: Column = None,
    share_delta: bool = False,
    estimator: Estimator = None,
    n_jobs: int | None = None,
    groups: Column = None,
    X_unlabeled: Table = None,
    groups_unlabeled: Column = None,
    per_class: bool = False,
    pos_label: Label = None,
    form: str = "tight",
    scaled: bool | str = "auto",
) -> Comparison:
    """Tune and certify by each PAC-Bayes prior, compression, held-out rows and the searches.

    There is a row for an SVC, for each prior, for compression, for half the rows held out, for
    `CertifiedClassifier` with its default share, and for `BoundSearch` by bound and by accuracy.
    The PAC-Bayes and compression rows are tuned on `BoundSearch`'s default grid. The row
    "BoundSearch" is its default search, which is usually that of the learned prior. The half
    hold-out cross-validates C, as does `CertifiedClassifier` when `estimator` is given.

    Parameters
    ----------
    X, y : array-like
        The rows as they are, unscaled. With no `estimator`, any table that `CertifiedClassifier`
        takes.
    delta : float, default=0.05
        The chance that the certificate is false.
    random_state : int, RandomState or None, default=None
        Picks every split; None is one fixed seed. Choose it once.
    X_test, y_test : array-like, default=None
        Further rows, used only to show each classifier's test error.
    share_delta : bool, default=False
        Give each row an even share of delta, so that all hold together.
    estimator : PriorSVC, or a Pipeline that ends in one, default=None
        The preprocessing and kernel for every method. None is the default steps, which
        `docs/tables.md` describes, and the RBF kernel.
    n_jobs : int, default=None
        Workers for joblib.
    groups, X_unlabeled, groups_unlabeled : array-like, default=None
        As in `CertifiedClassifier.fit`. Unlabelled rows add a row for the refit on every row.
    per_class : bool, default=False
        Also bound the error within each class.
    pos_label : label, default=None
        The class that sensitivity is about. None is the second class.
    form : {"tight", "sharp", "published"}, default="tight"
        The form of the rows that are named after a prior. "published" is the papers', with an
        allowance for the tuning.
    scaled : "auto" or bool, default="auto"
        As in `BoundSearch`.

    Returns
    -------
    Comparison
        A row for each method.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC, compare
    >>> X, y = make_moons(300, noise=0.1, random_state=0)
    >>> table = compare(X, y, share_delta=True, estimator=PriorSVC(gamma=2))
    >>> table.best.error_bound < 0.1
    True
    """
    if hasattr(X, "fit"):
        raise ValueError("compare takes the rows first. Call compare(X, y, estimator=pipeline).")
    delta = check_delta(delta)
    check_order(X=X, y=y, groups=groups)
    check_order(X_test=X_test, y_test=y_test)
    y = as_labels(y)
    check_choice("form", form, FORMS)
    y_test = _test_labels(X_test, y_test)
    sample = validation.raw_sample(X, y, groups, classes_for(estimator, X, y))
    per_class = check_flag("per_class", per_class)
    guards.refuse_scaled_columns(X, check_scaled(scaled), "compare")
    X_test = in_fitted_order(X_test, column_names(X), estimator)
    X_unlabeled = in_fitted_order(X_unlabeled, column_names(X), estimator)
    guards.check_sample(sample)
    guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)
    routes = _Methods(
        estimator=_estimator_or_default(estimator, X),
        is_default=estimator is None,
        raw_sample=sample,
        groups=groups,
        X_unlabeled=X_unlabeled,
        groups_unlabeled=groups_unlabeled,
        delta=delta,
        per_class=per_class,
        pos_label=pos_label,
        seed=as_seed(random_state),
        n_jobs=n_jobs,
        form=form,
    )
    if share_delta:
        routes = replace(routes, delta=delta / len(routes.to_run()))
    rows, results = zip(*(_run(route, X_test, y_test) for route in routes.to_run()), strict=True)
    certificates = {result.name: result.certificate for result in results}
    estimators = {result.name: result.model for result in results}
    return Comparison(rows, certificates, estimators, delta, bool(share_delta))


def _test_labels(X_test: Table, y_test: Column) -> Array | None:
    if (X_test is None) != (y_test is None):
        raise ValueError("Give both X_test and y_test, or neither.")
    if y_test is not None:
        y_test = as_labels(y_test)
        check_consistent_length(X_test, y_test)
    return y_test


def _estimator_or_default(estimator: Estimator, X: Table) -> Estimator:
    if estimator is None:
        return make_pipeline(default_steps(X), PriorSVC())
    if last_step(estimator)[1].kernel == "precomputed":
        raise ValueError("compare splits the rows, so give it the kernel as a function.")
    return estimator


def _run(route: _Method, X_test: Table, y_test: Array | None) -> tuple[ComparisonRow, _Result]:
    began = time.perf_counter()
    result = route()
    seconds = time.perf_counter() - began
    name, model, cert, n_train = result
    gibbs = cert.gibbs_bound if isinstance(cert.gibbs_terms, Terms) else None
    error = None
    if y_test is not None:
        guards.classes_of_test(model, X_test, y_test)  # This refuses labels in another encoding.
        error = float(np.mean(model.predict(steps.protected(model, X_test)) != y_test))
    row = ComparisonRow(name, n_train, cert.n_samples, cert.error_bound, gibbs, seconds, error)
    return row, result
