"""What one against the rest costs in accuracy, beside SVC's one against one at the same C."""

import datasets
import numpy as np
import reporting
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from pbsvm import PriorSVC

if __name__ == "__main__":
    X, y = datasets.load("letter", every_class=True)
    tasks = {
        "digits, 10 classes": load_digits(return_X_y=True),
        "letter, first 7 classes, 1,000 rows": (X[y < 7][:1000], y[y < 7][:1000]),
        "letter, 26 classes, 4,000 rows": (X[:4000], y[:4000]),
    }
    reporting.header("Five-fold error, SVC and PriorSVC", ["", "C = 1", "C = 10"])
    for name, (X, y) in tasks.items():
        errors = [
            [1 - np.mean(cross_val_score(kind(C=C), scale(X), y)) for kind in (SVC, PriorSVC)]
            for C in (1, 10)
        ]
        reporting.row(name, *(f"{svc:.3f}, {ours:.3f}" for svc, ours in errors))
