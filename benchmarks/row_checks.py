"""How often the checks of the rows refuse honest tables, and how often they miss made-up rows."""

from collections import Counter
from collections.abc import Iterator

import datasets
import numpy as np
import pandas as pd
import reporting
from imblearn import over_sampling
from joblib import Parallel, delayed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from pbsvm import CertifiedClassifier
from pbsvm.guards import refuse_scaled_columns

TABLES = (*datasets.TASKS[1:], "banana", "phoneme", "credit", "wine", "relapse")
N_SUBSETS = 60
CAUSES = ("copies of only", "exactly between", "long run", "has duplicates", "been scaled")


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(datasets.FOLDER / f"{name}.csv.gz")


def refusal(X: pd.DataFrame, y: pd.Series) -> str | None:
    """A tree remembers its training rows, which is the hardest case for the check of copies."""
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    texts = make_column_selector(dtype_exclude=["number", bool])
    steps = make_column_transformer((encoder, texts), remainder="passthrough")
    try:
        refuse_scaled_columns(X, None, "BoundSearch")
        CertifiedClassifier(make_pipeline(steps, DecisionTreeClassifier())).fit(X, y)
    except ValueError as error:
        return next(cause for cause in CAUSES if cause in str(error))
    return None


def subsets(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
    """The whole table, and then random columns of it, in every row or some, in the file's order."""
    X = table.drop(columns="label")
    yield X, table["label"]
    random = np.random.default_rng(0)
    for _ in range(N_SUBSETS):
        columns = random.permutation(X.columns)[: random.choice([1, 2, 3, 4, 6, 10])]
        rows = np.sort(random.permutation(len(X))[: random.choice([300, 1000, 5000])])
        yield X[columns].iloc[rows], table["label"].iloc[rows]


def false_alarms(table: pd.DataFrame) -> Counter:
    return Counter(refusal(X, y) for X, y in subsets(table))


def made_up(name: str) -> dict[str, bool]:
    """Whether each way of adding rows is refused. The columns are rounded to whole numbers."""
    (X, y), _ = datasets.split(name, 0, 1500)
    is_kept = (y == 0) | (np.arange(len(y)) % 4 == 0)
    X = pd.DataFrame(np.rint(10 * X / (X.std(axis=0) + 1e-9))[is_kept].astype(int))
    y = pd.Series(y[is_kept])
    random = np.random.default_rng(0)
    tables = {
        kind: getattr(over_sampling, kind)(random_state=0).fit_resample(X, y)
        for kind in ("RandomOverSampler", "SMOTE", "ADASYN", "BorderlineSMOTE")
    }
    tables["SMOTE, to 70%"] = over_sampling.SMOTE(sampling_strategy=0.7).fit_resample(X, y)
    for join, copies in (
        ("a join, 8 times", 8),
        ("a join, 2 to 9 times", random.integers(2, 10, len(y))),
    ):
        rows = np.repeat(np.arange(len(y)), np.where(random.random(len(y)) < 0.15, copies, 1))
        tables[join] = X.iloc[rows], y.iloc[rows]
    return {way: refusal(*table) is not None for way, table in tables.items()}


if __name__ == "__main__":
    counts = Parallel(-1)(delayed(false_alarms)(read(name)) for name in TABLES)
    reporting.header("Honest tables that are refused", ["", "tried", *CAUSES])
    for name, count in zip((*TABLES, "all"), (*counts, sum(counts, Counter())), strict=True):
        reporting.row(name, count.total(), *(count[cause] for cause in CAUSES))
    runs = Parallel(-1)(delayed(made_up)(name) for name in datasets.TASKS)
    reporting.header("Made-up rows that are refused", ["", f"of {len(runs)} tables"])
    for way in runs[0]:
        reporting.row(way, sum(run[way] for run in runs))
