"""
A guaranteed sensitivity
========================

Set a threshold that catches 90% of the patients with diabetes, see the specificity that follows,
and work out how many patients a new study needs.

The data and their credits are in ``benchmarks/data``, so run this from a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from pbsvm import CertifiedClassifier, labels_needed
from pbsvm.plotting import CertificateDisplay

DATA = Path(sys.argv[0]).resolve().parents[1] / "benchmarks" / "data"

X = pd.read_csv(DATA / "pima.csv.gz")
y = X.pop("label").map({"tested_negative": "healthy", "tested_positive": "diabetic"})
model = CertifiedClassifier(min_recall=0.9, pos_label="diabetic")
print(model.fit(X, y).certificate_)

# A new study at a fixed threshold, whose error, sensitivity and specificity will share delta.
n_patients = labels_needed(0.04, 0.1, n_figures=3, prevalence=0.35)
print("Patients needed to certify a sensitivity of 0.9, if it is truly 0.96:", n_patients)

CertificateDisplay.from_certificate(model.certificate_)
plt.show()
