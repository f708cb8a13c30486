"""How intercept_scaling moves accuracy and tightness, with every other setting at its default."""

import datasets
import numpy as np
import reporting
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import PriorSVC

SCALINGS = (0.1, 0.3, 0.5, 1.0)
SEEDS = range(5)


def measure(task: str, seed: int) -> list[tuple[float, float]]:
    """The test error and the bound for SVC (which gets no bound) and for each scaling."""
    (X, y), (X_test, y_test) = datasets.split(task, seed)
    scaler = StandardScaler().fit(X_test)  # so that no counted row shapes the features
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    results = [(1 - SVC().fit(X, y).score(X_test, y_test), np.nan)]
    for scaling in SCALINGS:
        clf = PriorSVC(intercept_scaling=scaling).fit(X, y)
        cert = clf.bound(prior="auto", n_candidates=1)
        results.append((1 - clf.score(X_test, y_test), cert.error_bound))
    return results


if __name__ == "__main__":
    reporting.header("Test error (error bound)", ["", "SVC", *(f"s = {s}" for s in SCALINGS)])
    for task in datasets.TASKS:
        (svc, _), *ours = np.mean([measure(task, seed) for seed in SEEDS], axis=0)
        reporting.row(task, f"{svc:.4f}", *(f"{error:.4f} ({bound:.3f})" for error, bound in ours))
