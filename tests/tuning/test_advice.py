"""Warnings about a weak winner or grid."""

import pytest
from samples import blobs

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def test_a_constant_or_useless_winner_is_named():
    rows, y = blobs(300, classes=4, spread=0.5)
    with pytest.warns(UserWarning, match='constant classifier.*objective="accuracy"'):
        BoundSearch(PriorSVC(), {"C": [1e-3]}).fit(rows, y == 0)
    with pytest.warns(UserWarning, match="does not beat guessing.*CertifiedClassifier"):
        BoundSearch(PriorSVC(), {"C": [100]}).fit(rows, y == 0)


def test_a_learned_grid_without_eta_gets_the_recipe(recwarn):
    BoundSearch(PriorSVC(prior="learned"), {"gamma": [0.1], "eta": [1e4]}).fit(X, Y)
    assert not recwarn
    with pytest.warns(UserWarning, match="leaves eta at 1.*10000"):
        BoundSearch(PriorSVC(prior="learned"), {"gamma": [0.1]}).fit(X, Y)
