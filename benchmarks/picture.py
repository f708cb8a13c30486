"""Draw docs/comparison.png, the README's picture."""

from pathlib import Path

import datasets
import matplotlib.pyplot as plt

from pbsvm import compare
from pbsvm.plotting import ComparisonDisplay

if __name__ == "__main__":
    train, (X_test, y_test) = datasets.split("wdbc", 0)
    table = compare(*train, random_state=0, X_test=X_test, y_test=y_test)
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    ComparisonDisplay.from_comparison(table, ax=ax)
    figure.savefig(Path(__file__).parents[1] / "docs" / "comparison.png", dpi=110)
