"""The default PriorSVC beside the default SVC, for every kernel and on rows of every shape."""

import warnings
from typing import Any

import numpy as np
import reporting
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from pbsvm import PriorSVC

#: Rows, columns, the columns that tell the classes apart, the share of class 1, and the offset.
SHAPES = {
    "narrow": (400, 5, 3, 0.5, 0.0),
    "wide": (100, 2000, 60, 0.35, 0.0),
    "uncentred": (400, 5, 3, 0.5, 10.0),
    "wide and uncentred": (100, 500, 30, 0.5, 3.0),
    "uneven": (400, 20, 6, 0.1, 0.0),
}
KERNELS = ("rbf", "linear", "poly", "precomputed", "function")
SEEDS = range(10)


def products(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return A @ B.T


def accuracies(shape: str, kernel: str, seed: int) -> list[float]:
    """Those of PriorSVC and of SVC, on 1,000 new rows."""
    n_rows, n_columns, n_informative, share, offset = SHAPES[shape]
    random = np.random.default_rng(seed)
    y = random.random(n_rows + 1000) < share
    X = random.normal(offset, size=(len(y), n_columns))
    X[:, :n_informative] += y[:, None] - share
    if kernel == "precomputed":
        X = products(X, X[:n_rows])
    given: Any = products if kernel == "function" else kernel
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        models = [kind(kernel=given).fit(X[:n_rows], y[:n_rows]) for kind in (PriorSVC, SVC)]
    return [model.score(X[n_rows:], y[n_rows:]) for model in models]


if __name__ == "__main__":
    reporting.header("Accuracy of PriorSVC (and of SVC)", ["", *KERNELS])
    for shape in SHAPES:
        cells = []
        for kernel in KERNELS:
            runs = Parallel(-1)(delayed(accuracies)(shape, kernel, seed) for seed in SEEDS)
            cells.append("{:.3f} ({:.3f})".format(*np.mean(runs, axis=0)))
        reporting.row(shape, *cells)
