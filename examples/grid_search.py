"""
Tuning with GridSearchCV
========================

Tune η and C for accuracy, and still get a valid certificate. The search goes inside
``CertifiedClassifier``, so neither it nor the scaler sees the rows that the bound is worked out on.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import CertifiedClassifier, PriorSVC

pipeline = make_pipeline(StandardScaler(), PriorSVC())
grid = {"priorsvc__eta": [0, 10, 100], "priorsvc__C": [0.01, 0.1, 1, 10]}
model = CertifiedClassifier(GridSearchCV(pipeline, grid))
model.fit(*load_digits(return_X_y=True))

search = model.estimator_
print(search.best_params_, f"cross-validated error {1 - search.best_score_:.4f}")
print(model.certificate_)

scores = pd.DataFrame(search.cv_results_).pivot_table(
    "mean_test_score", "param_priorsvc__C", "param_priorsvc__eta"
)
ax = scores.plot(marker="o", logx=True, xlabel="C", ylabel="Cross-validated accuracy")
ax.legend(title="η")
plt.show()
