"""Every way to a guarantee, side by side."""

import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from html import escape
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_array, check_consistent_length

from pbsvm.baselines import holdout_bound
from pbsvm.certification.request import check_delta, make_request
from pbsvm.certification.svm import certify
from pbsvm.data.labels import as_labels
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.validation import raw_sample, select_rows
from pbsvm.estimator import PriorSVC
from pbsvm.fitting import state, steps
from pbsvm.fitting.svc import SHARED_WITH_SVC, read_svc
from pbsvm.reports import printout, tables
from pbsvm.reports.certificate import Certificate
from pbsvm.search import BoundSearch
from pbsvm.tuning.grid import last_step

_HOLDOUT_CS = [0.1, 1.0, 10.0]
_HOLDOUT_FOLDS = 3
#: A route's name, its classifier, its certificate, and the rows that the classifier was trained on.
_Result = tuple[str, Any, Certificate, int]


@dataclass(frozen=True)
class ComparisonRow:
    """One method's result.

    Attributes
    ----------
    method : str
    n_train, n_counted : int
        The rows that the classifier was trained on, and those that its certificate counts.
    error_bound : float
    gibbs_bound : float or None
        None for the hold-out bound, which has no randomised classifier.
    fit_time : float
        Seconds to tune, fit and certify.
    test_error : float or None
    """

    method: str
    n_train: int
    n_counted: int
    error_bound: float
    gibbs_bound: float | None
    fit_time: float
    test_error: float | None


@dataclass(frozen=True, repr=False)
class Comparison(Sequence[ComparisonRow]):
    """The result of `compare`: a sequence of rows that prints as a table and loads in a DataFrame.

    Attributes
    ----------
    rows : tuple of ComparisonRow
    certificates, estimators : dict
        Each method's certificate and fitted classifier, by the method's name.
    delta : float
    share_delta : bool
        Whether the rows hold together, which makes it valid to pick the best.
    """

    rows: tuple[ComparisonRow, ...]
    certificates: dict[str, Certificate]
    estimators: dict[str, Any] = field(compare=False)
    delta: float
    share_delta: bool

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def best(self) -> ComparisonRow:
        """The row with the least `error_bound`. Quoting it is valid only with `share_delta`."""
        return min(self.rows, key=lambda row: row.error_bound)

    def _table(self) -> tuple[list[list[str]], list[str]]:
        header = ["method", "trained on", "counted", "error bound", "Gibbs bound", "fit time"]
        has_test = self.rows[0].test_error is not None
        cells = [
            [
                row.method,
                str(row.n_train),
                str(row.n_counted),
                printout.up(row.error_bound),
                "-" if row.gibbs_bound is None else printout.up(row.gibbs_bound),
                f"{row.fit_time:.2f} s",
                *([f"{row.test_error:.4f}"] if has_test else []),
            ]
            for row in self.rows
        ]
        return cells, header + ["test error"] * has_test

    def _remarks(self) -> list[str]:
        confidence, first = printout.confidence(self.delta), self.certificates[self.rows[0].method]
        if self.share_delta:
            validity = (
                f"The rows share delta and hold together with {confidence} confidence, so picking "
                f"the best is valid: {self.best.method}."
            )
        else:
            validity = (
                f"Each row holds alone with {confidence} confidence. To pick the best row and "
                "quote it, compare with share_delta=True."
            )
        meaning = (
            "The error bound is on predict(); the Gibbs bound is on a randomised classifier. "
            f"Always guessing the commonest class errs on {first.baseline_error:.4f} of the rows."
        )
        notes = dict.fromkeys(note for cert in self.certificates.values() for note in cert.notes)
        return [validity, meaning, *notes]

    def __repr__(self) -> str:
        remarks = (textwrap.fill(remark, tables.WIDTH) for remark in self._remarks())
        return "\n".join([tables.text(*self._table()), "", *remarks])

    def _repr_html_(self) -> str:
        remarks = (f"<p>{escape(remark)}</p>" for remark in self._remarks())
        return tables.panel([tables.html(*self._table()), *remarks])


@dataclass(frozen=True)
class _Routes:
    """The routes to a guarantee. Each one tunes itself, and pays for doing so."""

    estimator: Any
    given: Sample
    delta: float
    seed: int
    n_jobs: int | None

    def every(self) -> list[Callable[[], _Result]]:
        priors = ("zero", "expectation", "crossfit", "learned")
        return [self.plain_svc, *(partial(self.prior_svc, p) for p in priors), self.holdout]

    def model(self, **params: Any) -> Any:
        prefix, _ = last_step(self.estimator)
        return clone(self.estimator).set_params(**{prefix + k: v for k, v in params.items()})

    def search(self, prior: str, **params: Any) -> BoundSearch:
        model = self.model(prior=prior if prior == "learned" else "expectation", **params)
        search = BoundSearch(model, None, self.delta, self.n_jobs, self.seed, prior=prior)
        return search.fit(self.given.X, self.given.y)

    def prior_svc(self, prior: str) -> _Result:
        search = self.search(prior)
        return f"PriorSVC, {prior} prior", search, search.certificate_, len(self.given)

    def plain_svc(self) -> _Result:
        """A search in SVC's feature space picks the settings, so that SVC is fitted only once."""
        search = self.search("zero", eta=0.0, fit_intercept=True, intercept_scaling=1.0)
        if len(search.classes_) > 2:  # SVC's one-against-one vote has no PAC-Bayes certificate
            return "plain SVM, zero prior", search, search.certificate_, len(self.given)
        best, y = search.best_estimator_, self.given.y
        transformers, ours = steps.unwrap(best)
        svc = SVC(**{name: getattr(ours, name) for name in SHARED_WITH_SVC})
        features = steps.transform(transformers, self.given.X)
        trained, _ = read_svc(
            svc.fit(features, y), features, y, search.reserved_, PriorSVC().get_params()
        )
        trained = replace(trained, selection=state.load(ours).selection)
        cert = certify(trained, make_request(self.delta, "zero"), self.seed)
        head = best.steps[:-1] if isinstance(best, Pipeline) else []
        return "SVC, zero prior", Pipeline([*head, ("certified_svc", svc)]), cert, len(y)

    def holdout(self) -> _Result:
        X, y = self.given.X, self.given.y
        is_test = self.given.pick(self.given.count() // 2, self.seed, "holdout")
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        _, class_sizes = np.unique(y[train], return_counts=True)
        model = self.model(prior="expectation", eta=0.0)
        if len(class_sizes) < 2:
            model = DummyClassifier()
        elif class_sizes.min() >= _HOLDOUT_FOLDS:
            grid = {last_step(model)[0] + "C": _HOLDOUT_CS}
            model = GridSearchCV(
                model, grid, cv=_HOLDOUT_FOLDS, n_jobs=self.n_jobs, error_score="raise"
            )
        model.fit(select_rows(X, train), y[train])
        cert = holdout_bound(model, select_rows(X, test), y[test], self.delta)
        return "hold-out on half the rows", model, cert, len(train)


def _default_estimator(X: Any) -> Any:
    try:
        check_array(X, accept_sparse="csr", dtype=float)
    except ValueError as error:
        raise ValueError(
            f"{str(error).splitlines()[0]}\ncompare needs a table of finite numbers. For text, "
            "categories or missing values, pass as estimator a Pipeline that encodes and imputes "
            "them, and ends in a PriorSVC."
        ) from error
    return make_pipeline(StandardScaler(with_mean=not sparse.issparse(X)), PriorSVC())


def compare(
    X: Any,
    y: Any,
    delta: float = 0.05,
    random_state: Any = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    share_delta: bool = False,
    estimator: Any = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Tune and certify a plain SVC, PriorSVC under each prior, and a hold-out split.

    Parameters
    ----------
    X, y : array-like
        The rows as they are, unscaled.
    delta : float, default=0.05
    random_state : int, RandomState or None, default=None
        Picks every split; None is one fixed seed. Choose it once.
    X_test, y_test : array-like, default=None
        Further rows, used only to show each classifier's test error.
    share_delta : bool, default=False
        Give each row an even share of delta, so that all hold together.
    estimator : PriorSVC, or a Pipeline that ends in one, default=None
        The preprocessing and kernel for every method. None is a StandardScaler and the RBF kernel.
    n_jobs : int, default=None

    Returns
    -------
    Comparison
    """
    delta, y = check_delta(delta), as_labels(y)
    if (X_test is None) != (y_test is None):
        raise ValueError("Give both X_test and y_test, or neither.")
    if y_test is not None:
        y_test = as_labels(y_test)
        check_consistent_length(X_test, y_test)
    if estimator is None:
        estimator = _default_estimator(X)
    if last_step(estimator)[1].kernel == "precomputed":
        raise ValueError("compare splits the rows, so give it the kernel as a function.")
    routes = _Routes(estimator, raw_sample(X, y), delta, as_seed(random_state), n_jobs)
    if share_delta:
        routes = replace(routes, delta=delta / len(routes.every()))

    rows, certificates, estimators = [], {}, {}
    for route in routes.every():
        began = time.perf_counter()
        name, model, cert, n_train = route()
        seconds = time.perf_counter() - began
        gibbs = cert.gibbs_bound if cert.gibbs_terms.is_randomised else None
        error = None if y_test is None else float(np.mean(model.predict(X_test) != y_test))
        rows.append(
            ComparisonRow(name, n_train, cert.n_samples, cert.error_bound, gibbs, seconds, error)
        )
        certificates[name], estimators[name] = cert, model
    return Comparison(tuple(rows), certificates, estimators, delta, bool(share_delta))
