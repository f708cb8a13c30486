"""CertifiedClassifier with and without unlabelled rows, beside SVMs that have every label.

With a path as its argument, this also draws the guide's picture there.
"""

import sys
from functools import partial

import datasets
import matplotlib.pyplot as plt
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
REFITTED = "CertifiedClassifier, refitted on every row"
ALL_ROWS = 'BoundSearch, method="auto"'
SEEDS, SHARES = range(10), (0.05, 0.1, 0.25, 0.5)


def cross_validated_svc(n_features: int) -> GridSearchCV:
    """On the grid of CertifiedClassifier's default."""
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [m / n_features for m in (1 / 16, 1 / 4, 1, 4)]}
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid)


@reporting.quietly
def measure(task: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each route's error bound and test error."""
    (X, y), (X_rest, y_rest) = datasets.split(task, seed, LABELED)
    tested = slice(UNLABELED, UNLABELED + MOST_TESTED)
    certified = partial(CertifiedClassifier, random_state=seed)
    search = partial(BoundSearch, make_pipeline(StandardScaler(), PriorSVC()), random_state=seed)
    routes = {f"CertifiedClassifier, {s:.0%} held out": certified(holdout_size=s) for s in SHARES}
    routes |= {
        REFITTED: certified(),
        "BoundSearch, accuracy": search(objective="accuracy"),
        ALL_ROWS: search(method="auto"),
        "BoundSearch": search(),
        "PriorSVC, expectation prior": search(prior="expectation", form="published"),
        "cross-validated SVC": cross_validated_svc(X.shape[1]),
    }
    results = {}
    for name, model in routes.items():
        model.fit(X, y, **{"X_unlabeled": X_rest[:UNLABELED]} if name == REFITTED else {})
        bound = float(getattr(model, "certificate_", np.nan))
        results[name] = bound, 1 - model.score(X_rest[tested], y_rest[tested])
    return results


def draw(means: dict[str, np.ndarray], path: str) -> None:
    """The published form is left out, as it lies far outside the others."""
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    curve = np.array(list(means.values())[: len(SHARES)])
    ax.plot(curve[:, 1], curve[:, 0], "o-", label="CertifiedClassifier, by the share held out")
    for share, (bound, error) in zip(SHARES, curve, strict=True):
        ax.annotate(f"{share:.0%}", (error, bound), (5, 5), textcoords="offset points")
    markers = {REFITTED: "s", "BoundSearch, accuracy": "^", ALL_ROWS: "v", "BoundSearch": "D"}
    for name, marker in markers.items():
        ax.plot(*means[name][::-1], marker, label=name)
    ax.axvline(means["cross-validated SVC"][1], color="grey", ls=":", label="cross-validated SVC")
    ax.set(xlabel="Test error", ylabel="Error bound", ylim=(0, None))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    runs = [Parallel(-1)(delayed(measure)(task, seed) for seed in SEEDS) for task in TASKS]
    reporting.header("Error bound (test error)", ["", *TASKS, "mean"])
    overall = {}
    for route in runs[0][0]:
        means = [np.mean([run[route] for run in task], axis=0) for task in runs]
        overall[route] = np.mean(means, axis=0)
        reporting.row(route, *map(reporting.bound_and_error, [*means, overall[route]]))
    for path in sys.argv[1:]:
        draw(overall, path)
