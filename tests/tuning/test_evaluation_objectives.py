"""How the objectives pick their winner."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC
from pbsvm.svm import state
from pbsvm.tuning import pruning, run
from pbsvm.tuning.evaluation import OBJECTIVES, shortlisted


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


def test_a_few_rows_do_not_outweigh_a_far_tighter_bound():
    def winner(score, bound):
        shared = {"sem_test_score": 0.001, "constant": False, "pruned": False, "gibbs_bound": 1}
        rows = {
            0: shared | {"mean_test_score": 0.994, "error_bound": 0.43},
            1: shared | {"mean_test_score": score, "error_bound": bound},
        }
        rows = shortlisted(rows, n_draws=4000)
        return min(rows, key=lambda index: OBJECTIVES["accuracy"].merit(rows[index]))

    assert winner(0.9935, 0.42) == 1
    assert winner(0.992, 0.35) == 0
    assert winner(0.992, 0.12) == 1
    assert winner(0.98, 0.12) == 0


def rare_and_faint(n, seed):
    rows, y = blobs(n, classes=8, spread=0.7, seed=seed)
    return rows, y == 0


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "auto"}, {"prior": "expectation"}, {"objective": "accuracy"}],
    ids=str,
)
def test_a_constant_classifier_does_not_win(options, is_pruned, monkeypatch):
    if is_pruned:
        monkeypatch.setattr(pruning, "MOST_ROWS_FOR_SCORES", 300)
        monkeypatch.setattr(pruning, "MOST_ROWS_FOR_BOUNDS", 300)
    rows, y = rare_and_faint(560, 0)
    search = BoundSearch(**options).fit(rows, y)
    assert len(set(search.predict(rows[~search.reserved_]))) == 2
    results = pd.DataFrame(search.results_)
    assert results["pruned"].any() <= is_pruned
    if not is_pruned:  # One would have won.
        assert results.loc[results["error_bound"].idxmin(), "constant"]


def test_dropped_candidates_come_back_if_the_others_are_constant(monkeypatch):
    monkeypatch.setattr(run, "_after_trials", lambda plan: {"pac-bayes": [0]})
    search = BoundSearch(PriorSVC(), {"C": [1e-4, 100]}).fit(*rare_and_faint(300, 0))
    assert (search.results_["constant"], search.best_index_) == ([True, False], 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_model_is_not_constant_either(seed):
    rows, y = rare_and_faint(400, seed)
    model = CertifiedClassifier().fit(rows, y)
    assert len(set(model.predict(rows))) == 2
