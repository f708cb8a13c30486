"""Tune eta and C for accuracy with GridSearchCV, and still get a valid certificate."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pbsvm import PriorSVC


def logarithm(X):
    return np.log(X + 0.01)


# This step is a fixed function. One that is fitted, such as StandardScaler, would see the counted
# rows and void the certificate: use BoundSearch for those.
model = make_pipeline(FunctionTransformer(logarithm), PriorSVC(gamma=0.1))
grid = {"priorsvc__eta": [0, 1, 10], "priorsvc__C": [0.1, 1]}
search = GridSearchCV(model, grid).fit(*load_breast_cancer(return_X_y=True))

print(search.best_params_, f"cross-validated error {1 - search.best_score_:.4f}")
print(search.best_estimator_[-1].bound(method="auto"))
