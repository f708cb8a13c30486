"""
Adapting to another cohort
==========================

A model of relapse from Rotterdam is adapted to a German cohort, with a few of that cohort's labels.

The data and their credits are in ``benchmarks/data``, so run this from a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import CertifiedClassifier, adapt

DATA = Path(sys.argv[0]).resolve().parents[1] / "benchmarks" / "data"

table = pd.read_csv(DATA / "relapse.csv.gz")
cohort = table.pop("cohort")
labels = table.pop("label")
old = make_pipeline(StandardScaler(), SVC())
old.fit(table[cohort == "Rotterdam"], labels[cohort == "Rotterdam"])
X = table[cohort == "Germany"]
y = labels[cohort == "Germany"]

sizes = [20, 40, 80, 160, 320]
errors = []
for seed in range(5):
    order = np.random.default_rng(seed).permutation(len(y))
    test = order[max(sizes) :]
    for size in sizes:
        models = {
            "adapt(old)": adapt(old),
            "new labels alone": make_pipeline(StandardScaler(), SVC()),
        }
        for model in models.values():
            model.fit(X.iloc[order[:size]], y.iloc[order[:size]])
        for name, model in (models | {"old model": old}).items():
            errors.append((size, name, 1 - model.score(X.iloc[test], y.iloc[test])))

means = pd.DataFrame(errors, columns=["labels", "model", "error"]).pivot_table(
    "error", "labels", "model"
)
print(means.round(3))
ax = means.plot(
    marker="o", logx=True, xlabel="German labels", ylabel="Error on other German patients"
)
ax.set_xticks(sizes, sizes)
ax.minorticks_off()

# To quote a bound, hold some of the new rows out.
print(CertifiedClassifier(adapt(old), holdout_size=0.5).fit(X, y).certificate_)
plt.show()
