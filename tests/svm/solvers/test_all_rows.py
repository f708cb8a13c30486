"""Sweeps over all the rows."""

import tracemalloc

import numpy as np
import pytest
from samples import blobs
from threadpoolctl import threadpool_limits

from pbsvm import PriorSVC
from pbsvm.svm.solvers import all_rows

X, Y = blobs(2200, 4, features=150)


@pytest.fixture
def sweeps(monkeypatch):
    calls, sweep = [], all_rows._sweep
    monkeypatch.setattr(all_rows, "_sweep", lambda *a: calls.append(sweep(*a)))
    return calls


@pytest.mark.parametrize(
    ("params", "weights"), [({}, None), ({"eta": 0, "tol": 1e-6}, np.arange(2200) % 9)]
)
def test_they_reach_the_optimum_of_the_stored_matrix(params, weights, sweeps):
    stored = PriorSVC(C=10, **params).fit(X, Y, weights)
    assert not sweeps
    swept = PriorSVC(C=10, cache_size=6, **params).fit(X, Y, weights)
    assert len(sweeps) > 2
    scores = [model.decision_function(X[:300]) for model in (swept, stored)]
    np.testing.assert_allclose(*scores, atol=3 * swept.tol)


def test_they_keep_to_the_cache_and_do_not_depend_on_the_threads(sweeps):
    first = PriorSVC(C=10, cache_size=6).fit(X, Y)
    with threadpool_limits(1):
        tracemalloc.start()
        second = PriorSVC(C=10, cache_size=6).fit(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert sweeps
    assert first.dual_coef_.tobytes() == second.dual_coef_.tobytes()
    assert peak < 6 * 2**20 + 8 * X.nbytes
