"""PriorSVC and scikit-learn's SVC on the breast-cancer data: test errors and certificates."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

# A logarithm learns nothing from the rows, so it can come before a bare certificate.
logs_train, logs_test = np.log(X_train + 0.01), np.log(X_test + 0.01)

svc = SVC(gamma=0.1).fit(logs_train, y_train)
print(f"SVC: test error {1 - svc.score(logs_test, y_test):.4f}")
print(repr(svc_bound(svc, logs_train, y_train)))

clf = PriorSVC(gamma=0.1).fit(logs_train, y_train)
print(f"\nPriorSVC: test error {1 - clf.score(logs_test, y_test):.4f}")
print(repr(clf.bound()))

# A scaler does learn from the rows. BoundSearch allows for that, and tunes the settings too.
model = make_pipeline(StandardScaler(), PriorSVC())
search = BoundSearch(model, objective="accuracy").fit(X_train, y_train)
print(f"\nTuned, and trained on every row: test error {1 - search.score(X_test, y_test):.4f}")
print(repr(search.certificate_))

# Holding a quarter of the rows out gives the lowest figure.
certified = CertifiedClassifier().fit(X_train, y_train)
print(f"\nTuned, with rows held out: test error {1 - certified.score(X_test, y_test):.4f}")
print(certified.certificate_)
