"""Candidates that share their kernel work."""

import pandas as pd
import pytest
from samples import blobs

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def test_shared_work_gives_the_compression_figures_of_separate_fits():
    grid = {"gamma": [0.03, 0.1], "eta": [0, 1], "C": [1, 30]}
    search = BoundSearch(PriorSVC(), grid, method="compression").fit(X, Y)
    for row in pd.DataFrame(search.results_).itertuples():
        cert = PriorSVC(**row.params).fit(X, Y).bound(method="compression", n_candidates=4)
        assert row.error_bound == pytest.approx(cert.error_bound)
