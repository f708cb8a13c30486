"""The priors of Parrado-Hernández, Ambroladze, Shawe-Taylor and Sun (JMLR 13, 2012), compared.

Each bound is the Gibbs bound in the published form, at the hyperparameters where it is lowest.
"""

from typing import Any

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import StandardScaler

from pbsvm import PriorSVC

TASKS = ("pima", "waveform", "ringnorm", "spambase", "optdigits")
SEEDS = range(5)
#: gamma, in multiples of one over the number of columns.
WIDTHS = (0.25, 0.5, 1, 2)
C = [0.01, 0.1, 1, 10]
LEARNED = {"prior": ["learned"], "prior_C": [1, 10]}
#: For each row of the table, the estimator's grid and the options of its bound.
METHODS: dict[str, tuple[dict[str, list], dict[str, Any]]] = {
    "SVM, zero prior": ({"eta": [0], "C": C}, {"prior": "zero"}),
    "SVM, expectation prior": ({"eta": [0], "C": C}, {"prior": "expectation"}),
    "SVM, stretched prior": ({"eta": [0], "C": C}, {"prior": "expectation", "tau": [2, 10, 50]}),
    "Expectation-prior SVM": ({"eta": [10, 100], "C": C}, {"prior": "expectation"}),
    "SVM, learned prior": (LEARNED | {"eta": [0], "C": C}, {}),
    "Prior SVM": (LEARNED | {"eta": [1, 10, 100], "C": [0.01, 1]}, {}),
}


def measure(task: str, seed: int) -> list[tuple[float, float]]:
    """Each method's Gibbs bound, and the test error of its deterministic classifier."""
    (X, y), (X_test, y_test) = datasets.split(task, seed)
    scaler = StandardScaler().fit(X_test)  # No counted row may shape the features.
    X = scaler.transform(X)
    X_test = scaler.transform(X_test)
    results = []
    for grid, options in METHODS.values():
        # C and eta shape the posterior alone, so only the other hyperparameters are accounted for.
        n_candidates = len(WIDTHS) * len(grid.get("prior_C", [None]))
        tried = []
        for settings in ParameterGrid(grid | {"gamma": [w / X.shape[1] for w in WIDTHS]}):
            model = PriorSVC(fit_intercept=False, random_state=seed, **settings).fit(X, y)
            cert = model.bound(form="published", n_candidates=n_candidates, scaled=False, **options)
            tried.append((cert.gibbs_bound, model))
        bound, best = min(tried, key=lambda pair: pair[0])
        results.append((bound, 1 - best.score(X_test, y_test)))
    return results


if __name__ == "__main__":
    runs = Parallel(-1)(delayed(measure)(task, seed) for task in TASKS for seed in SEEDS)
    table = np.reshape(runs, (len(TASKS), len(SEEDS), len(METHODS), 2))
    reporting.header("Gibbs bound (test error)", ["", *TASKS])
    for index, name in enumerate(METHODS):
        reporting.row(name, *map(reporting.bound_and_error, table[:, :, index].mean(axis=1)))
    spread = table[..., 0].std(axis=1, ddof=1).max()
    print(f"\nNo bound has a standard deviation over the splits above {spread:.3f}.")
