"""The default models on mixed tables, beside an SVC with steps that are written by hand."""

import time

import datasets
import numpy as np
import pandas as pd
import reporting
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier

SEEDS = range(10)
PEER = "GridSearchCV(SVC)"


def tables() -> dict[str, pd.DataFrame]:
    """Of the liver patients, one random visit each, so that the rows are independent."""
    visits = pd.read_csv(datasets.FOLDER / "liver.csv.gz")
    liver = visits.groupby("patient").sample(random_state=0)
    return {"credit": pd.read_csv(datasets.FOLDER / "credit.csv.gz"), "liver": liver}


def by_hand(n_columns: int) -> GridSearchCV:
    """On a grid like that of CertifiedClassifier's default."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    steps = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [m / n_columns for m in (1 / 16, 1 / 4, 1, 4)]}
    return GridSearchCV(make_pipeline(steps, SVC()), grid)


@reporting.quietly
def measure(table: pd.DataFrame, seed: int) -> dict[str, tuple[float, float, float]]:
    """Each model's bound, seconds and test error."""
    X = table.sample(frac=1, random_state=seed)
    y = X.pop("label")
    n_train = min(int(0.7 * len(y)), 1500)
    models = {
        "CertifiedClassifier()": CertifiedClassifier(),
        "BoundSearch()": BoundSearch(),
        PEER: by_hand(X.shape[1]),
        "Guessing": DummyClassifier(),
    }
    results = {}
    for name, model in models.items():
        began = time.perf_counter()
        model.fit(X[:n_train], y[:n_train])
        seconds = time.perf_counter() - began
        bound = float(getattr(model, "certificate_", np.nan))
        results[name] = bound, seconds, 1 - model.score(X[n_train:], y[n_train:])
    return results


if __name__ == "__main__":
    for name, table in tables().items():
        runs = [measure(table, seed) for seed in SEEDS]
        reporting.header(name, ["", "bound (test error)", f"time, as a ratio to {PEER}"])
        for model in runs[0]:
            means = np.mean([run[model] for run in runs], axis=0)
            ratio = np.median([run[model][1] / run[PEER][1] for run in runs])
            reporting.row(model, reporting.bound_and_error(means), f"{ratio:.2f}")
