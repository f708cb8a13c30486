"""The two-class benchmark tasks, and the split that every benchmark uses."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

FOLDER = Path(__file__).parent / "data"
TASKS = ("wdbc", "pima", "waveform", "spambase", "ringnorm", "optdigits", "magic", "letter")

Data = tuple[np.ndarray, np.ndarray]


def load(name: str, every_class: bool = False) -> Data:
    if name == "wdbc":
        X, y = load_breast_cancer(return_X_y=True)
        return X, y
    table = pd.read_csv(FOLDER / f"{name}.csv.gz")
    label = table.pop("label")
    if name == "optdigits" and not every_class:
        label = label % 2
    elif name == "letter" and not every_class:
        label = label > "M"
    return table.to_numpy(float), np.unique(label.to_numpy(), return_inverse=True)[1]


def split(name: str, seed: int, most: int = 4500) -> tuple[Data, Data]:
    """Shuffle, train on the first 80% (at most `most` rows) and test on the rest."""
    X, y = load(name)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [min(int(0.8 * len(y)), most)])
    return (X[train], y[train]), (X[test], y[test])


def populations(name: str) -> dict[str, Data]:
    """The rows of "relapse" or "wine", by the population that they come from."""
    table = pd.read_csv(FOLDER / f"{name}.csv.gz")
    return {
        str(population): (rows.iloc[:, 1:-1].to_numpy(float), rows["label"].to_numpy())
        for population, rows in table.groupby(table.columns[0])
    }


def newsgroups() -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The posts' embeddings, their labels, and the embedding of each class's name."""
    stored = np.load(FOLDER / "newsgroups.npz")
    names = zip(stored["classes"].tolist(), stored["name_embeddings"].astype(float), strict=True)
    return stored["X"].astype(float), stored["y"], dict(names)
