"""Does the expectation prior give a tighter bound than a plain SVC has?

Each model takes the point of its grid with the tightest bound, which allows for that choice.
"""

from functools import partial
from typing import Any

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import PriorSVC, bound_scorer, svc_bound

SEEDS = range(3)
N_ROWS = 1500
PLAIN_GRID = {"svm__C": [0.001, 0.01, 0.03, 0.1, 1, 10]}
# The bound of an SVC tries several intercepts by itself.
PRIOR_GRID = PLAIN_GRID | {"svm__eta": [0, 3, 30], "svm__intercept_scaling": [0.1, 0.3, 1]}
#: The newsgroups in each class of a task, by their sorted positions.
TOPICS = {
    "2 groups against 2": [[0, 1], [8, 9]],
    "5 groups against 5": [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]],
    "3 groups": [[0], [4], [8]],
}
TABLES = (*datasets.TASKS, "twonorm")
WAYS = ("SVC, zero prior", "PriorSVC, expectation prior", 'PriorSVC, prior="auto"')


def split(task: str, seed: int) -> tuple[datasets.Data, datasets.Data]:
    random = np.random.default_rng(seed)
    if task == "twonorm":  # Breiman's two Gaussians, in 20 dimensions.
        y = random.integers(2, size=4 * N_ROWS)
        X = random.normal(size=(len(y), 20)) + (2 * y[:, None] - 1) * 2 / np.sqrt(20)
        return (X[:N_ROWS], y[:N_ROWS]), (X[N_ROWS:], y[N_ROWS:])
    if task not in TOPICS:
        return datasets.split(task, seed, N_ROWS)
    X, names, _ = datasets.newsgroups()
    topics = np.unique(names, return_inverse=True)[1]
    y = np.full(len(X), -1)
    for label, members in enumerate(TOPICS[task]):
        y[np.isin(topics, members)] = label
    order = random.permutation(np.flatnonzero(y >= 0))
    train, test = np.split(order, [int(0.8 * len(order))])
    return (X[train], y[train]), (X[test], y[test])


def score(options: dict[str, Any], model: Any, X: Any, y: Any) -> float:
    """On hard data, a constant classifier has the tightest bound of all. It may not win."""
    is_constant = len(np.unique(model.predict(X))) == 1
    return bound_scorer(**options)(model, X, y) - is_constant


def by_bound(model: Pipeline, train: datasets.Data, **options: Any) -> tuple[float, Any]:
    """The tightest bound on the grid, and the model that has it."""
    # Nothing was tried but the grid, which the search itself reports to the bound.
    options["n_candidates"] = 1
    is_svc = isinstance(model[-1], SVC)
    grid = PLAIN_GRID if is_svc else PRIOR_GRID
    if options["prior"] == "zero" and not is_svc:
        grid = grid | {"svm__eta": [0]}
    rows = np.arange(len(train[1]))
    search = GridSearchCV(model, grid, scoring=partial(score, options), cv=[(rows, rows)])
    best = search.fit(*train).best_estimator_
    cert = svc_bound(search, *train, **options) if is_svc else best[-1].bound(**options)
    return cert.error_bound, best


def pipeline_for(svm: Any, scaling: str, X_test: np.ndarray) -> Pipeline:
    scalers = {
        "none": "passthrough",
        "from other rows": FrozenEstimator(StandardScaler().fit(X_test)),
        "in the pipeline": StandardScaler(),
    }
    # This width suits standardised columns, and takes nothing from the rows.
    return Pipeline([("scaler", scalers[scaling]), ("svm", svm.set_params(gamma="auto"))])


def measure(task: str, kernel: str, scaling: str, seed: int) -> list[tuple[float, float]]:
    """Each way's error bound and test error."""
    train, test = split(task, seed)
    # The vote of an SVC among three classes has no PAC-Bayes bound, so the plain SVM stands in.
    plain = SVC if len(set(train[1])) == 2 else PriorSVC
    results = []
    for kind, prior in ((plain, "zero"), (PriorSVC, "expectation"), (PriorSVC, "auto")):
        model = pipeline_for(kind(kernel=kernel), scaling, test[0])
        bound, best = by_bound(model, train, prior=prior)
        results.append((bound, 1 - best.score(*test)))
    return results


def opposed(task: str, seed: int) -> list[tuple[float, float]]:
    """The bound and the test error of the models that the bound and cross-validation pick."""
    train, test = split(task, seed)
    model = pipeline_for(PriorSVC(), "from other rows", test[0])
    grid = {"svm__C": [0.01, 0.1, 1, 10, 100], "svm__eta": [0, 30], "svm__gamma": [0.1, 1, 10]}
    rows = np.arange(len(train[1]))
    searches = [
        GridSearchCV(model, grid, scoring=partial(score, {}), cv=[(rows, rows)]),
        GridSearchCV(model, grid),
    ]
    winners = [search.fit(*train).best_estimator_ for search in searches]
    return [(best[-1].bound().error_bound, 1 - best.score(*test)) for best in winners]


def penalised(options: dict[str, Any], seed: int) -> list[float]:
    """The zero and the expectation prior's tightest bounds on twonorm, which needs no scaler."""
    train, _ = split("twonorm", seed)
    gamma = "auto" if options else "scale"
    fits = [PriorSVC(gamma=gamma, C=C, eta=30).fit(*train) for C in PLAIN_GRID["svm__C"]]
    priors = ("zero", "expectation")
    return [min(fit.bound(prior=prior, **options).error_bound for fit in fits) for prior in priors]


def mean_over_seeds(function: Any, *arguments: Any) -> np.ndarray:
    return np.mean(Parallel(-1)(delayed(function)(*arguments, seed) for seed in SEEDS), axis=0)


if __name__ == "__main__":
    for tasks, kernel, scaling in (
        (TOPICS, "linear", "none"),
        (TABLES, "linear", "in the pipeline"),
        (TABLES, "rbf", "from other rows"),
        (TABLES, "rbf", "in the pipeline"),
    ):
        reporting.header(f"Error bound (test error): {kernel}, scaler {scaling}", ["", *WAYS])
        means = []
        for task in tasks:
            means.append(mean_over_seeds(measure, task, kernel, scaling))
            reporting.row(task, *map(reporting.bound_and_error, means[-1]))
        reporting.row("mean", *map(reporting.bound_and_error, np.mean(means, axis=0)))
    reporting.header("Error bound (test error)", ["", "by the bound", "by cross-validation"])
    for task in ("banana", "phoneme"):
        reporting.row(task, *map(reporting.bound_and_error, mean_over_seeds(opposed, task)))
    reporting.header("Error bound on twonorm", ["", "zero prior", "expectation prior"])
    for name, options in (("n_candidates=1", {"n_candidates": 1}), ('gamma="scale"', {})):
        reporting.row(name, *(f"{bound:.3f}" for bound in mean_over_seeds(penalised, options)))
