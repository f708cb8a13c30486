"""Trials on some of the rows."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC
from pbsvm.tuning import pruning, run


def scaled(**params):
    return make_pipeline(StandardScaler(), PriorSVC(**params))


@pytest.mark.parametrize(
    ("prior", "objective"),
    [("learned", "error_bound"), ("expectation", "error_bound"), ("expectation", "accuracy")],
)
def test_a_large_default_search_drops_candidates_and_still_accounts_for_them(
    prior, objective, monkeypatch
):
    rows, y = blobs(1200, spread=3)
    method = None if prior == "learned" else "auto"
    search = BoundSearch(scaled(prior=prior), objective=objective, method=method)
    whole = clone(search).fit(rows, y).certificate_
    monkeypatch.setattr(pruning, "MOST_ROWS_FOR_SCORES", 500)
    monkeypatch.setattr(pruning, "MOST_ROWS_FOR_BOUNDS", 500)
    results, cert = pd.DataFrame(search.fit(rows, y).results_), search.certificate_
    assert 0.5 < results["pruned"].mean() < 1
    assert set(results["error_bound"][results["pruned"]]) == {1}
    assert not results["pruned"][search.best_index_]
    assert cert.gibbs_terms.prices["settings"] == whole.gibbs_terms.prices["settings"]
    assert cert.error_bound < 1.02 * whole.error_bound


def test_the_race_mends_a_trial_that_ranks_the_winner_late(monkeypatch):
    rows, y = blobs(1200, spread=3)
    search = BoundSearch(scaled(), method="pac-bayes")
    whole = pd.DataFrame(clone(search).fit(rows, y).results_)
    best, second, third, *_, worst = whole["error_bound"].sort_values(kind="stable").index
    assert whole["error_bound"][best] < whole["error_bound"][third]
    monkeypatch.setattr(run, "_after_trials", lambda _: {"pac-bayes": [worst, third, second, best]})
    assert search.fit(rows, y).best_index_ == best
    assert np.sum(~np.array(search.results_["pruned"])) == 4
