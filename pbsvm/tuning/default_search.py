"""Plain cross-validation of a PriorSVC, which has no penalty where rows are held out."""

import time
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm._typing import Array, Column, Estimator, Table
from pbsvm.bounds.holdout import Holdout
from pbsvm.data import validation
from pbsvm.data.labels import as_labels
from pbsvm.data.sample import Sample
from pbsvm.svm.state import BasePriorSVC
from pbsvm.tuning.default_steps import TableEncoder, default_steps
from pbsvm.tuning.defaults import SearchOptions
from pbsvm.tuning.evaluation import Row
from pbsvm.tuning.grid import last_step
from pbsvm.tuning.plan import Plan
from pbsvm.tuning.run import cross_validated

Params = dict[str, Any]
_N_FIRST_TRIED = 64


class SharedGridSearchCV(GridSearchCV):
    """A GridSearchCV of the default model that runs as `BoundSearch` does. Pickles name it.

    It shares kernel work, warm-starts along C, and on many rows drops candidates early and uses
    only the first folds. What was not tried scores NaN.
    """

    def fit(self, X: Table, y: Column = None, **params: Any) -> Self:
        candidates = list(ParameterGrid(self.param_grid))
        if not self._is_usual(candidates, y, params):
            return super().fit(X, y, **params)  # A user has changed it into something else.
        step = clone(self.estimator[0])
        plan = self._plan(candidates, step.fit_transform(X), y, params)
        splits = check_cv(self.cv, y, classifier=True).split(X, y, params.pop("groups", None))
        positions = np.arange(len(plan.raw_sample))
        folds = [(np.isin(positions, train), np.isin(positions, test)) for train, test in splits]
        rescales = isinstance(step, StandardScaler) or step.only_scales
        rows = cross_validated(plan, folds, n_kept=2, rescales=rescales)
        self.cv_results_ = _results(candidates, rows, len(folds))
        self.n_splits_ = len(folds)
        self.multimetric_ = False
        self.scorer_ = check_scoring(self.estimator, self.scoring)
        began = time.perf_counter()
        self.best_index_, self.best_estimator_ = self._refitted(rows, X, y, params)
        self.refit_time_ = time.perf_counter() - began
        self.best_score_ = self.cv_results_["mean_test_score"][self.best_index_]
        self.best_params_ = candidates[self.best_index_]
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _refitted(
        self, rows: dict[int, Row], X: Table, y: Column, params: Params
    ) -> tuple[int, Estimator]:
        """The best candidate that is not constant, if there is one, and its fit on all the rows."""
        results = self.cv_results_

        def fitted(index: int) -> Estimator:
            return clone(self.estimator).set_params(**results["params"][index]).fit(X, y, **params)

        ranks = results["rank_test_score"]
        order = sorted(
            range(len(ranks)), key=lambda i: (i in rows and rows[i]["constant"], ranks[i])
        )
        for index in order:
            model = fitted(index)
            # The area under the ROC curve is for a model whose threshold is set later.
            if self.scoring == "roc_auc" or not _is_constant(model, X):
                return index, model
        return order[0], fitted(order[0])

    def _is_usual(self, candidates: list[Params], y: Column, params: Params) -> bool:
        prefix = last_step(self.estimator)[0]
        heads = [type(step) for _, step in getattr(self.estimator, "steps", [])[:-1]]
        return (
            (self.scoring is None or (self.scoring == "roc_auc" and len(set(as_labels(y))) == 2))
            and self.refit is True
            and not self.return_train_score
            and params.keys() <= {prefix + "sample_weight", "groups"}
            and heads in ([StandardScaler], [TableEncoder])
            and all(name.startswith(prefix) for candidate in candidates for name in candidate)
        )

    def _plan(self, candidates: list[Params], features: Table, y: Column, params: Params) -> Plan:
        prefix, svc = last_step(self.estimator)
        sample = validation.raw_sample(features, y, None, None)
        weights = validation.check_sample_weight(params.get(prefix + "sample_weight"), len(sample))
        options = SearchOptions(
            estimator=svc,
            param_grid=[{name.removeprefix(prefix): [c[name]] for name in c} for c in candidates],
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            objective="accuracy",
            name="CertifiedClassifier",
            prunes=True,
        )
        plan = Plan(options, sample, weights, seed=0)
        plan.objective = replace(plan.objective, is_auc=self.scoring == "roc_auc")
        return plan


def _is_constant(model: Estimator, X: Table) -> bool:
    """A few rows settle it for most models."""
    probed = validation.spaced_rows(X, _N_FIRST_TRIED)
    return all(len(np.unique(model.predict(rows))) == 1 for rows in (probed, X))


def _results(candidates: list[Params], rows: dict[int, Row], n_folds: int) -> dict[str, Any]:
    """As in `GridSearchCV.cv_results_`."""
    scores = np.full((len(candidates), n_folds), np.nan)
    times = np.zeros(len(candidates))
    means, spreads = np.full((2, len(candidates)), np.nan)
    for index, row in rows.items():
        scores[index, : len(row["by_fold"])] = row["by_fold"]
        times[index] = row["fit_time"]
        means[index] = np.mean(row["by_fold"])
        spreads[index] = np.std(row["by_fold"])
    names = sorted({name for candidate in candidates for name in candidate})
    return {
        # Fits and scores share their work, so all the time is counted as fitting.
        "mean_fit_time": times,
        **dict.fromkeys(("std_fit_time", "mean_score_time", "std_score_time"), 0 * times),
        **{f"param_{name}": np.ma.array([c.get(name) for c in candidates]) for name in names},
        "params": candidates,
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": rankdata(-np.nan_to_num(means, nan=-1.0), "min").astype(np.int32),
    }


def default_classifier(
    svc: BasePriorSVC, sample: Sample, rule: Holdout, seed: int, n_jobs: int | None, verbose: int
) -> Estimator:
    """The default steps and a PriorSVC, in a search over C and gamma if the rows are enough."""
    svc = svc.set_params(eta=0.0, intercept_scaling=1.0, multi_class="ovo")
    # The RBF kernel ignores a shift, so the rows need no centring.
    step = default_steps(sample.X, centres=False)
    model = make_pipeline(step, svc)
    width = _total_variance(step, sample)
    grid = {"C": [1.0, 10.0, 100.0], "gamma": [m / width for m in (0.0625, 0.25, 1.0, 4.0)]}
    search = partial(SharedGridSearchCV, verbose=verbose)
    if rule.cuts_classes:
        # The threshold is set later, so only the ranking counts. Accuracy ignores a rare class.
        svc.set_params(class_weight="balanced")
        search = partial(search, scoring="roc_auc")
    return tuned(model, grid, sample, sample.reserved, seed, n_jobs, search=search)


def _total_variance(step: Estimator, sample: Sample) -> float:
    """That of the features, which sets gamma's scale. Only the reserved rows have a say in it."""
    if isinstance(step, StandardScaler):
        return np.shape(validation.select_rows(sample.X, np.arange(1)))[1]
    training_rows = validation.select_rows(sample.X, np.flatnonzero(sample.reserved))
    return clone(step).fit(training_rows).total_variance_ or 1.0


def tuned(
    model: Estimator,
    grid: dict[str, list[float]],
    sample: Sample,
    rows: Array,
    seed: int | None,
    n_jobs: int | None,
    most_folds: int = 5,
    search: Any = GridSearchCV,
) -> Any:
    """A search over the hyperparameters, or the model itself if the rows are too few for one.

    With no seed, the folds follow the order of the rows.
    """
    sizes = [
        sample.count(rows & (sample.labels == label)) for label in np.unique(sample.labels[rows])
    ]
    # A rarer class may be missing from a fold, as long as two are always there.
    n_folds = min(most_folds, sorted([0, *sizes])[-2])
    if n_folds < 3:
        return model
    kind = StratifiedGroupKFold if sample.is_grouped else StratifiedKFold
    cv = kind(n_folds, shuffle=seed is not None, random_state=seed)
    grid = {last_step(model)[0] + name: values for name, values in grid.items()}
    return search(model, grid, cv=cv, n_jobs=n_jobs, error_score="raise")
