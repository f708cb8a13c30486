"""
Quick start
===========

Four scaled and tuned SVMs on the breast-cancer data, each with its test error and its bound.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
errors = {}
bounds = {}


def report(name, model, certificate):
    errors[name] = 1 - model.score(X_test, y_test)
    bounds[name] = certificate.error_bound
    print(f"{name:>19}: test error {errors[name]:.3f}, bound {bounds[name]:.3f}")


# %%
# Scale, tune η and C, and ask the winner for its bound, which accounts for the scaler and the
# tuning.

pipeline = make_pipeline(StandardScaler(), PriorSVC())
grid = {"priorsvc__eta": [0, 1, 10], "priorsvc__C": [0.1, 1, 10]}
search = GridSearchCV(pipeline, grid).fit(X_train, y_train)
certificate = search.best_estimator_[-1].bound()
print(f"{search.best_params_}\n{certificate}\n")
report("PriorSVC", search, certificate)

# %%
# The baseline is scikit-learn's SVC, tuned and bounded in the same way.

baseline = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 1, 10]})
baseline.fit(X_train, y_train)
report("SVC", baseline, svc_bound(baseline, X_train, y_train))

# %%
# On so few rows, those bounds say little. ``BoundSearch`` fits the scaler on rows that it does not
# count, and tries tighter theorems. ``CertifiedClassifier`` holds rows out, and does better still.

all_rows = BoundSearch(pipeline, objective="accuracy").fit(X_train, y_train)
report("BoundSearch", all_rows, all_rows.certificate_)
held_out = CertifiedClassifier(GridSearchCV(pipeline, grid)).fit(X_train, y_train)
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
