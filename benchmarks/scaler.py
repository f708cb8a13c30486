"""What it costs to account for a scaler, beside the two other ways to certify a scaled pipeline."""

from typing import Any

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

SEEDS = range(3)


@reporting.quietly
def measure(kernel: str, task: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each way's error bound and test error."""
    (X, y), test = datasets.split(task, seed)

    def scaled(svm: Any) -> Any:
        return make_pipeline(StandardScaler(), svm)

    model = scaled(PriorSVC(kernel=kernel)).fit(X, y)
    error = 1 - model.score(*test)
    # This is the bound that the same model would have, had the scaler come from other rows.
    unpaid = PriorSVC(kernel=kernel).fit(model[0].transform(X), y)
    results = {}
    for prior in ("expectation", "anchored"):
        results[f"{prior} prior"] = (model[-1].bound(prior=prior).error_bound, error)
        results[f"*{prior}, ignored*"] = (
            unpaid.bound(prior=prior, scaled=False).error_bound,
            error,
        )
    plain = scaled(PriorSVC(kernel=kernel, eta=0)).fit(X, y)
    results["eta=0"] = (plain[-1].bound().error_bound, 1 - plain.score(*test))
    svc = scaled(SVC(kernel=kernel)).fit(X, y)
    results["svc_bound"] = (svc_bound(svc, X, y).error_bound, 1 - svc.score(*test))
    unfitted = scaled(PriorSVC(kernel=kernel))
    for other in (BoundSearch(unfitted, {"priorsvc__C": [1]}), CertifiedClassifier(unfitted)):
        cert = other.fit(X, y).certificate_
        results[type(other).__name__] = (cert.error_bound, 1 - other.score(*test))
    return results


if __name__ == "__main__":
    for kernel in ("rbf", "linear"):
        jobs = (delayed(measure)(kernel, task, seed) for task in datasets.TASKS for seed in SEEDS)
        runs = Parallel(-1)(jobs)
        reporting.header(f"Error bound (test error), {kernel}", ["", *datasets.TASKS, "mean"])
        for way in runs[0]:
            means = np.reshape([run[way] for run in runs], (-1, len(SEEDS), 2)).mean(axis=1)
            bounds = (f"{bound:.3f}" for bound in means[:, 0])
            reporting.row(way, *bounds, reporting.bound_and_error(means.mean(axis=0)))
