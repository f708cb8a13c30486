"""
A table as it is
================

Will a loan be repaid? The table has numbers, categories and missing cells, and the default models
take it with no preparation. Holding rows out gives the tighter bound. The plot shows what it
guarantees for each class.

The data and their credits are in ``benchmarks/data``, so run this from a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from pbsvm import BoundSearch, Certificate, CertifiedClassifier
from pbsvm.plotting import CertificateDisplay

DATA = Path(sys.argv[0]).resolve().parents[1] / "benchmarks" / "data"

X = pd.read_csv(DATA / "credit.csv.gz")
y = X.pop("label")
print(X[["home", "job", "age", "income"]].iloc[28:32])

model = CertifiedClassifier(per_class=True, pos_label="bad").fit(X, y)
print(model.certificate_)
print("The first applicant:", model.predict(X.iloc[:1])[0])

search = BoundSearch().fit(X, y)
print(f"BoundSearch, which trains on every row: {search.certificate_.error_bound:.3f}")

kept = Certificate.from_json(model.certificate_.to_json())
print("The stored certificate adds up and is about these rows:", kept.matches(X, y))

CertificateDisplay.from_certificate(model.certificate_)
plt.show()
