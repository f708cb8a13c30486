"""The accuracy of both values of multi_class, beside that of SVC at the same C."""

import datasets
import numpy as np
import reporting
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from pbsvm import PriorSVC

if __name__ == "__main__":
    X, y = datasets.load("letter", every_class=True)
    tasks = {
        "iris, 3 classes": load_iris(return_X_y=True),
        "digits, 10 classes": load_digits(return_X_y=True),
        "letter, first 7 classes, 1,000 rows": (X[y < 7][:1000], y[y < 7][:1000]),
        "letter, 26 classes, 4,000 rows": (X[:4000], y[:4000]),
    }
    reporting.header("Five-fold error", ["", "kernel", "C", "SVC", '"ovo"', '"ovr"'])
    for name, (X, y) in tasks.items():
        for kernel, C in (("rbf", 1), ("rbf", 10), ("linear", 1)):
            ours = [PriorSVC(kernel=kernel, C=C, multi_class=scheme) for scheme in ("ovo", "ovr")]
            models = SVC(kernel=kernel, C=C), *ours
            errors = [1 - np.mean(cross_val_score(model, scale(X), y)) for model in models]
            reporting.row(name, kernel, C, *(f"{error:.3f}" for error in errors))
