"""Plain cross-validation of a PriorSVC, for the routes that hold rows out and so tune for free."""

import time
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
from pbsvm.data.sample import Sample
from pbsvm.svm.state import BasePriorSVC
from pbsvm.tuning.defaults import SearchOptions
from pbsvm.tuning.grid import last_step
from pbsvm.tuning.plan import Plan
from pbsvm.tuning.run import cross_validated


class SharedGridSearchCV(GridSearchCV):
    """A GridSearchCV of a scaler and a PriorSVC that runs as `BoundSearch` does. Pickles name it.

    It shares kernel work, warm-starts along C, and on many rows drops candidates early and uses
    only the first folds. What was not tried scores NaN.
    """

    def fit(self, X: Table, y: Column = None, **params: Any) -> Self:
        (prefix, svc), candidates = last_step(self.estimator), list(ParameterGrid(self.param_grid))
        names = {name for candidate in candidates for name in candidate}
        is_usual = self.scoring is None and self.refit is True and not self.return_train_score
        is_usual = is_usual and params.keys() <= {prefix + "sample_weight", "groups"}
        heads = [step for _, step in getattr(self.estimator, "steps", [])[:-1]]
        is_usual = is_usual and [type(step) for step in heads] == [StandardScaler]
        if not (is_usual and all(name.startswith(prefix) for name in names)):
            return super().fit(X, y, **params)  # A user has changed it into something else.
        sample = validation.raw_sample(
            clone(self.estimator[:-1]).fit_transform(X, y), y, None, None
        )
        weights = validation.check_sample_weight(params.get(prefix + "sample_weight"), len(sample))
        grid = [{name.removeprefix(prefix): [c[name]] for name in c} for c in candidates]
        options = SearchOptions(
            estimator=svc,
            param_grid=grid,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            objective="accuracy",
            name="CertifiedClassifier",
            prunes=True,
        )
        plan = Plan(options, sample, weights, seed=0)
        splits = check_cv(self.cv, y, classifier=True).split(X, y, params.pop("groups", None))
        positions = np.arange(len(sample))
        masks = [(np.isin(positions, train), np.isin(positions, test)) for train, test in splits]
        rows = cross_validated(plan, masks, n_kept=2, rescales=True)

        scores, times = np.full((len(candidates), len(masks)), np.nan), np.zeros(len(candidates))
        means, spreads = np.full((2, len(candidates)), np.nan)
        for index, row in rows.items():
            scores[index, : len(row["by_fold"])], times[index] = row["by_fold"], row["fit_time"]
            means[index], spreads[index] = np.mean(row["by_fold"]), np.std(row["by_fold"])
        ranks = rankdata(-np.nan_to_num(means, nan=-1.0), "min").astype(np.int32)
        # Fits and scores share their work, so all the time is counted as fitting.
        results: dict[str, Any] = {"mean_fit_time": times}
        results |= dict.fromkeys(("std_fit_time", "mean_score_time", "std_score_time"), 0 * times)
        results |= {
            f"param_{n}": np.ma.array([c.get(n) for c in candidates]) for n in sorted(names)
        }
        results |= {"params": candidates} | {
            f"split{k}_test_score": s for k, s in enumerate(scores.T)
        }
        results |= {"mean_test_score": means, "std_test_score": spreads, "rank_test_score": ranks}
        self.cv_results_, self.n_splits_, self.multimetric_ = results, len(masks), False
        self.best_index_, self.scorer_ = ranks.argmin(), check_scoring(self.estimator)
        self.best_score_, self.best_params_ = means[self.best_index_], candidates[self.best_index_]
        began = time.perf_counter()
        self.best_estimator_ = (
            clone(self.estimator).set_params(**self.best_params_).fit(X, y, **params)
        )
        self.refit_time_ = time.perf_counter() - began
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self


def default_classifier(
    svc: BasePriorSVC, sample: Sample, rule: Holdout, seed: int, n_jobs: int | None, verbose: int
) -> Estimator:
    """A scaled PriorSVC, in a search over C and gamma if the reserved rows are enough for one."""
    width = validation.numeric_table(sample.X, "CertifiedClassifier()").shape[1]
    svc = svc.set_params(eta=0.0, intercept_scaling=1.0, multi_class="ovo")
    # The RBF kernel ignores a shift, so the rows need no centring.
    model = make_pipeline(StandardScaler(with_mean=False), svc)
    grid = {"C": [1.0, 10.0, 100.0], "gamma": [m / width for m in (0.0625, 0.25, 1.0, 4.0)]}
    search = partial(SharedGridSearchCV, verbose=verbose)
    return tuned(model, grid, sample, sample.reserved, seed, n_jobs, search=search)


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
    """A search over the PriorSVC's settings, or the model itself if the rows are too few for one.

    With no seed, the folds follow the order of the rows.
    """
    sizes = [
        sample.count(rows & (sample.labels == label)) for label in np.unique(sample.labels[rows])
    ]
    # A rarer class may be missing from a fold, as long as two are always there.
    n_folds = min(most_folds, sorted(sizes)[-2])
    if n_folds < 3:
        return model
    kind = StratifiedGroupKFold if sample.is_grouped else StratifiedKFold
    cv = kind(n_folds, shuffle=seed is not None, random_state=seed)
    grid = {last_step(model)[0] + name: values for name, values in grid.items()}
    return search(model, grid, cv=cv, n_jobs=n_jobs, error_score="raise")
