"""
A report on patients' visits
============================

Will a patient with liver disease die within two years? This goes from a table with several visits
for each patient to a saved report, with bounds for each sex.

The data and their credits are in ``benchmarks/data``, so run this from a clone.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pbsvm import Certificate, CertifiedClassifier, PriorSVC
from pbsvm.plotting import CertificateDisplay

DATA = Path(sys.argv[0]).resolve().parents[1] / "benchmarks" / "data"

X = pd.read_csv(DATA / "liver.csv.gz")
patients = X.pop("patient")
y = X.pop("label").map({0: "lives", 1: "dies"})

columns = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["sex"]),
    remainder=make_pipeline(SimpleImputer(), StandardScaler()),
)
svm = make_pipeline(columns, PriorSVC(class_weight="balanced"))
search = GridSearchCV(svm, {"priorsvc__C": [0.1, 1]}, scoring="balanced_accuracy")

# Whole patients are held out, and the search's folds keep them whole too.
model = CertifiedClassifier(search, holdout_size=0.5, per_class=True, pos_label="dies")
cert = model.fit(X, y, groups=patients, subgroups=X["sex"]).certificate_
print(cert)  # Few of the patients are men, so little can be promised for them.

page = cert.to_html(
    prevalence=0.15,
    title="Death within two years in liver disease",
    notes="The Mayo Clinic's trial in primary biliary cirrhosis.",
    row="visit",
    group="patient",
)
Path("report.html").write_text(page, encoding="utf-8")
Path("certificate.json").write_text(cert.to_json(), encoding="utf-8")
kept = Certificate.from_json(Path("certificate.json").read_bytes())
print("The saved certificate is about this model and these rows:", kept.matches(X, y, model))

CertificateDisplay.from_certificate(cert)
plt.show()
