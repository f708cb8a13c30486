"""Each method's error bound at δ = 0.05 beside its test error, averaged over three splits."""

import argparse
from typing import Any

import datasets
import numpy as np
import reporting
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, PriorSVC, compare

TASKS = datasets.TASKS[:6]
MAIN = ("default", "learned prior")
FROM_COMPARE = ("SVC, zero prior", "hold-out on half the rows")


def searches(seed: int) -> dict[str, BoundSearch]:
    def search(own: str = "expectation", **options: Any) -> BoundSearch:
        model = make_pipeline(StandardScaler(), PriorSVC(prior=own))
        return BoundSearch(model, random_state=seed, **options)

    return {
        "published expectation prior": search(prior="expectation", form="published"),
        "PAC-Bayes alone": search(method="pac-bayes"),
        "default": search(),
        'objective="accuracy"': search(objective="accuracy"),
        "learned prior": search("learned"),
    }


def measure(task: str, seed: int) -> dict[str, tuple[float, float, float]]:
    """Each method's error bound, Gibbs bound and test error."""
    (X, y), (X_test, y_test) = datasets.split(task, seed)
    results = {}
    for name, search in searches(seed).items():
        cert = search.fit(X, y).certificate_
        results[name] = (cert.error_bound, cert.gibbs_bound, 1 - search.score(X_test, y_test))
    for row in compare(X, y, random_state=seed, X_test=X_test, y_test=y_test):
        if row.method in FROM_COMPARE:
            results[row.method] = (row.error_bound, row.gibbs_bound or np.nan, row.test_error)
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [m / X.shape[1] for m in (0.25, 1, 4)]}
    tuned = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, n_jobs=-1).fit(X, y)
    results["cross-validated SVC"] = (np.nan, np.nan, 1 - tuned.score(X_test, y_test))
    return results


def main_tables() -> None:
    runs = [[measure(task, seed) for seed in range(3)] for task in TASKS]
    means = {
        method: [np.mean([run[method] for run in task], axis=0) for task in runs]
        for method in runs[0][0]
    }
    reporting.header("Error bound (test error)", ["", *TASKS, "mean test error"])
    for method, cells in means.items():
        reporting.row(
            method, *map(reporting.bound_and_error, cells), f"{np.mean(cells, axis=0)[2]:.4f}"
        )
    reporting.header("Gibbs bound", ["", *TASKS])
    for method in ("PAC-Bayes alone", "learned prior"):
        reporting.row(method, *(f"{gibbs:.3f}" for _, gibbs, _ in means[method]))


def seed_table(n_seeds: int) -> None:
    """The same three splits under other search seeds, which move small data sets the most."""
    reporting.header(f"Mean (least to most) over {n_seeds} search seeds", ["", *TASKS[:2]])
    for method in MAIN:
        cells = []
        for task in TASKS[:2]:
            splits = [datasets.split(task, split)[0] for split in range(3)]
            bounds = [
                np.mean([searches(seed)[method].fit(*s).certificate_.error_bound for s in splits])
                for seed in range(n_seeds)
            ]
            cells.append(f"{np.mean(bounds):.3f} ({min(bounds):.3f} to {max(bounds):.3f})")
        reporting.row(method, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search-seeds", type=int, default=10)
    arguments = parser.parse_args()
    reporting.quietly(main_tables)()
    reporting.quietly(seed_table)(arguments.search_seeds)
