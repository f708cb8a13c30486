"""The steps before the classifier."""

from samples import blobs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


def test_a_step_whose_fit_only_returns_self():
    search = BoundSearch(make_pipeline(StandardScaler(), Doubler(), PriorSVC()), {}).fit(X, Y)
    assert search.score(X, Y) > 0.95
