"""Each method's error bound at δ = 0.05 beside its test error, averaged over three splits."""

from typing import Any

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier

TASKS = datasets.TASKS[:7]


def routes(seed: int) -> dict[str, Any]:
    def search(**options: Any) -> BoundSearch:
        return BoundSearch(random_state=seed, **options)

    return {
        "published expectation prior": search(prior="expectation", form="published"),
        'method="auto"': search(method="auto"),
        'objective="accuracy"': search(objective="accuracy"),
        "default": search(),
        "half held out": CertifiedClassifier(holdout_size=0.5, random_state=seed),
    }


@reporting.quietly
def measure(task: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each method's error bound and test error."""
    (X, y), (X_test, y_test) = datasets.split(task, seed)
    results = {}
    for name, model in routes(seed).items():
        cert = model.fit(X, y).certificate_
        results[name] = (cert.error_bound, 1 - model.score(X_test, y_test))
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [m / X.shape[1] for m in (0.25, 1, 4)]}
    tuned = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(X, y)
    results["cross-validated SVC"] = (np.nan, 1 - tuned.score(X_test, y_test))
    return results


if __name__ == "__main__":
    flat = Parallel(-1)(delayed(measure)(task, seed) for task in TASKS for seed in range(3))
    means = {
        method: np.reshape([run[method] for run in flat], (len(TASKS), -1, 2)).mean(axis=1)
        for method in flat[0]
    }
    reporting.header("Error bound (test error)", ["", *TASKS, "mean"])
    for method, cells in means.items():
        reporting.row(method, *map(reporting.bound_and_error, [*cells, cells.mean(axis=0)]))
