"""CertifiedClassifier with and without unlabelled rows, beside SVMs that have every label."""

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC

TASKS = datasets.TASKS[2:]
LABELED, UNLABELED, MOST_TESTED = 500, 2000, 3000
SEEDS = range(10)


def cross_validated_svc(n_features: int) -> GridSearchCV:
    """On the grid of CertifiedClassifier's default."""
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [m / n_features for m in (1 / 16, 1 / 4, 1, 4)]}
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid)


@reporting.quietly
def measure(task: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each route's error bound and test error."""
    (X, y), (X_rest, y_rest) = datasets.split(task, seed, LABELED)
    tested = slice(UNLABELED, UNLABELED + MOST_TESTED)
    certified, scaled = (
        CertifiedClassifier(random_state=seed),
        make_pipeline(StandardScaler(), PriorSVC()),
    )
    routes = {
        "CertifiedClassifier": lambda: certified.fit(X, y),
        "with X_unlabeled": lambda: certified.fit(X, y, X_unlabeled=X_rest[:UNLABELED]),
        "BoundSearch, accuracy": lambda: BoundSearch(
            scaled, random_state=seed, objective="accuracy"
        ).fit(X, y),
        "BoundSearch": lambda: BoundSearch(scaled, random_state=seed).fit(X, y),
        "BoundSearch, expectation prior": lambda: BoundSearch(
            scaled, random_state=seed, prior="expectation"
        ).fit(X, y),
        "cross-validated SVC": lambda: cross_validated_svc(X.shape[1]).fit(X, y),
    }
    results = {}
    for name, fit in routes.items():
        model = fit()
        bound = float(getattr(model, "certificate_", np.nan))
        results[name] = bound, 1 - model.score(X_rest[tested], y_rest[tested])
    return results


if __name__ == "__main__":
    runs = [Parallel(-1)(delayed(measure)(task, seed) for seed in SEEDS) for task in TASKS]
    reporting.header("Error bound (test error)", ["", *TASKS, "mean"])
    for route in runs[0][0]:
        means = [np.mean([run[route] for run in task], axis=0) for task in runs]
        reporting.row(route, *map(reporting.bound_and_error, [*means, np.mean(means, axis=0)]))
