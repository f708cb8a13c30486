"""From a table of visits to a saved report. The patients are made up, and each has several rows."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pbsvm import Certificate, CertifiedClassifier, PriorSVC

random = np.random.default_rng(0)
patients = pd.DataFrame(
    {
        "patient": [f"P{number:03}" for number in range(600)],
        "age": random.normal(55, 12, 600),
        "marker": random.normal(4, 1, 600),
        "site": pd.Categorical(random.choice(["north", "south", "coast"], 600)),
    }
)
risk = patients["age"] / 12 + 2 * patients["marker"] + 2 * (patients["site"] == "coast")
patients["outcome"] = np.where(risk + random.normal(0, 0.3, 600) > 14, "ill", "well")
visits = patients.loc[patients.index.repeat(random.integers(1, 7, 600))].reset_index(drop=True)
visits["marker"] += random.normal(0, 0.15, len(visits))
visits.loc[random.random(len(visits)) < 0.05, "age"] = np.nan
X, y = visits[["age", "marker", "site"]], visits["outcome"]

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "marker"]),
    (OneHotEncoder(handle_unknown="ignore"), ["site"]),
)
grid = {"priorsvc__eta": [0, 10], "priorsvc__C": [1, 10]}
search = GridSearchCV(make_pipeline(columns, PriorSVC()), grid)

# Whole patients are held out, and the search's folds keep them whole too.
model = CertifiedClassifier(search, per_class=True, pos_label="ill")
cert = model.fit(X, y, groups=visits["patient"]).certificate_
print(cert)
ppv, npv = (np.floor(1000 * value) / 1000 for value in cert.predictive_values(prevalence=0.1))
print(f"Where one patient in ten is ill, PPV is at least {ppv} and NPV at least {npv}.")

Path("certificate.json").write_text(cert.to_json(), encoding="utf-8")
Path("report.txt").write_text(str(cert), encoding="utf-8")
kept = Certificate.from_json(Path("certificate.json").read_bytes())
print("The saved certificate adds up and is about these rows:", kept.matches(X, y))
