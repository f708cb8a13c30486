"""Expanding a grid."""

import pytest
from samples import blobs

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def test_a_huge_grid_is_refused_at_once():
    with pytest.raises(ValueError, match="at most 100,000 candidates"):
        BoundSearch(PriorSVC(), dict.fromkeys(["C", "eta", "gamma", "tol"], range(1, 10**6))).fit(
            X, Y
        )
