"""
Quick start
===========

Five models on the breast-cancer data, each with its test error and its certified bound.
``PriorSVC(eta=0)`` has no prior, so it shows how much of the gain over ``SVC`` is the prior's.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

X, y = load_breast_cancer(return_X_y=True)
# A logarithm learns nothing from the rows, so it may come before any bound.
X_train, X_test, y_train, y_test = train_test_split(
    np.log(X + 0.01), y, test_size=0.2, random_state=0
)
errors = {}
bounds = {}


def report(name, model, certificate):
    errors[name] = 1 - model.score(X_test, y_test)
    bounds[name] = certificate.error_bound
    print(f"{name:>19}: test error {errors[name]:.3f}, bound {bounds[name]:.3f}")


# %%
# First, three SVMs with the same kernel and C, each bounded from its training rows.

svc = SVC(gamma=0.1).fit(X_train, y_train)
report("SVC", svc, svc_bound(svc, X_train, y_train))
for eta in (0, 10):
    svm = PriorSVC(eta=eta, gamma=0.1).fit(X_train, y_train)
    report(f"PriorSVC(eta={eta})", svm, svm.bound())
print("From SVC to eta=0, the gain comes from intercept_scaling. Only the rest is the prior's.\n")

# %%
# A scaler does learn from the rows. ``BoundSearch`` allows for that, tunes the settings, and tries
# tighter theorems. ``CertifiedClassifier`` holds a quarter of the rows out, and does better still.

search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), objective="accuracy")
report("BoundSearch", search, search.fit(X_train, y_train).certificate_)
certified = CertifiedClassifier().fit(X_train, y_train)
report("CertifiedClassifier", certified, certified.certificate_)
print(f"\n{certified.certificate_}")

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
