"""How the cross-validated objectives pick their winner."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs

from pbsvm import BoundSearch, PriorSVC
from pbsvm.svm import state


@pytest.mark.parametrize("objective", ["accuracy", "balanced_accuracy"])
def test_the_tightest_within_one_standard_error_wins(objective):
    rows, y = blobs(400, classes=4, spread=1.2)
    y, grid = y == 0, {"C": [0.001, 1, 10], "gamma": [0.05, 5], "class_weight": [None, "balanced"]}
    search = BoundSearch(PriorSVC(), grid, objective=objective).fit(rows, y)
    results = pd.DataFrame(search.results_)
    top = results.loc[results["mean_test_score"].idxmax()]
    near = results[results["mean_test_score"] >= top["mean_test_score"] - top["sem_test_score"]]
    assert (
        search.certificate_.error_bound == near["error_bound"].min() > results["error_bound"].min()
    )
    assert results["rank"][search.best_index_] == 1
    sample, is_right = state.load(search.best_estimator_).sample, np.zeros(400)
    for fold in (fold for repeat in range(4) for fold in sample.cv_folds(5, repeat)):
        clf = PriorSVC(**top["params"]).fit(rows[~fold], y[~fold])
        is_right[fold] += (clf.predict(rows[fold]) == y[fold]) / 4
    strata = [is_right] if objective == "accuracy" else [is_right[y], is_right[~y]]
    assert top["mean_test_score"] == pytest.approx(np.mean([s.mean() for s in strata]), abs=0.006)
    error = np.sqrt(sum(s.var() / len(s) for s in strata)) / len(strata)
    assert top["sem_test_score"] == pytest.approx(error, rel=0.03)
