"""
Does the prior beat a plain SVC?
================================

The task is to tell posts on computers from posts on religion and guns, by their sentence
embeddings. ``GridSearchCV`` picks each model's hyperparameters by its bound. The plain ``SVC`` has
McAllester's bound, and ``PriorSVC`` that of the expectation prior. Here the prior gives the tighter
bound. On most tables it gains less, or nothing: see the benchmarks.

The data and their credits are in ``benchmarks/data``, so run this from a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC

from pbsvm import PriorSVC, bound_scorer, svc_bound
from pbsvm.plotting import BoundGridDisplay

DATA = Path(sys.argv[0]).resolve().parents[1] / "benchmarks" / "data"

posts = np.load(DATA / "newsgroups.npz")
topics = np.unique(posts["y"], return_inverse=True)[1]
is_used = np.isin(topics, [0, 1, 8, 9])
X, X_test, y, y_test = train_test_split(
    posts["X"][is_used].astype(float), topics[is_used] < 2, test_size=0.2, random_state=0
)

# A bound needs no test rows, so one split that trains on every row will do.
every_row = [(np.arange(len(y)), np.arange(len(y)))]
# This states that nothing was tried but these grids. The bound allows for those.
options = {"n_candidates": 1}
by_bound = {"scoring": bound_scorer(**options), "cv": every_row}
Cs = [0.003, 0.03, 0.3, 3]

plain = GridSearchCV(SVC(kernel="linear"), {"C": Cs}, **by_bound).fit(X, y)
bound = svc_bound(plain, X, y, **options).error_bound
error = 1 - plain.best_estimator_.score(X_test, y_test)
print(f"SVC {plain.best_params_}: bound {bound:.3f}, test error {error:.3f}")

svm = PriorSVC(kernel="linear", intercept_scaling=0.3)
search = GridSearchCV(svm, {"eta": [0, 3, 30, 300], "C": Cs}, **by_bound).fit(X, y)
best = search.best_estimator_
bound = best.bound(**options).error_bound
error = 1 - best.score(X_test, y_test)
print(f"PriorSVC {search.best_params_}: bound {bound:.3f}, test error {error:.3f}")

BoundGridDisplay.from_estimator(search, **options)
plt.show()

# %%
# ``solver="cvxpy"`` hands the slides' quadratic program to cvxpy as it is written, and finds the
# same model.

by_cvxpy = clone(best).set_params(solver="cvxpy").fit(X, y)
difference = np.linalg.norm(by_cvxpy.coef_ - best.coef_) / np.linalg.norm(best.coef_)
print(f"cvxpy: bound {by_cvxpy.bound(**options).error_bound:.3f}")
print(f"Its weights differ by {difference:.1%}")
