"""
Quick start
===========

Three SVMs on two Gaussians, each with its test error and its bound. The data are made up, so a
large test set shows the true error.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import CertifiedClassifier, PriorSVC, bound_scorer, svc_bound

centres = [[-0.45] * 20, [0.45] * 20]
X, y = make_blobs(2000, centers=centres, random_state=0)
X_test, y_test = make_blobs(20_000, centers=centres, random_state=1)
errors = {}
bounds = {}


def report(name, model, certificate):
    errors[name] = 1 - model.score(X_test, y_test)
    bounds[name] = certificate.error_bound
    print(f"{name:>19}: test error {errors[name]:.3f}, bound {bounds[name]:.3f}")


# %%
# Pick η and C by the bound, which allows for the scaler and the search, and needs no test fold.

rows = np.arange(len(y))
by_bound = {"scoring": bound_scorer(), "cv": [(rows, rows)]}
Cs = [0.001, 0.01, 0.1, 1]
pipeline = make_pipeline(StandardScaler(), PriorSVC(kernel="linear"))
grid = {"priorsvc__eta": [0, 1, 10], "priorsvc__C": Cs}
winner = GridSearchCV(pipeline, grid, **by_bound).fit(X, y).best_estimator_
certificate = winner[-1].bound()
print(f"{certificate}\n")
report("PriorSVC", winner, certificate)

# %%
# The baseline is scikit-learn's SVC, tuned and bounded in the same way.

plain = make_pipeline(StandardScaler(), SVC(kernel="linear"))
search = GridSearchCV(plain, {"svc__C": Cs}, **by_bound).fit(X, y)
report("SVC", search.best_estimator_, svc_bound(search, X, y))

# %%
# ``CertifiedClassifier`` holds a quarter of the rows out, which gives a tighter bound still.

held_out = CertifiedClassifier().fit(X, y)
report("CertifiedClassifier", held_out, held_out.certificate_)

# %%
# The picture is saved to a file, so the script needs no screen.

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
ax.barh(list(bounds), list(bounds.values()), color="lightsteelblue", label="bound, at 95%")
ax.plot(list(errors.values()), list(errors), "ko", label="test error")
ax.invert_yaxis()
ax.set_xlabel("Error")
ax.legend()
figure.savefig("quick_start.png")
print("\nThe picture is in quick_start.png.")
