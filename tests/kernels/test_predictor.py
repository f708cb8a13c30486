import pickle

import numpy as np
import pytest
from samples import blobs
from scipy import sparse

from pbsvm import PriorSVC


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_one_row_scores_as_in_a_batch_whatever_is_edited(kernel, container):
    X, y = blobs(60, classes=3)
    X = container(X)
    clf = PriorSVC(kernel=kernel, eta=0).fit(X, y)

    def check():
        before = pickle.dumps(clf)
        alone = np.vstack([clf.decision_function(X[i : i + 1]) for i in range(5)])
        np.testing.assert_allclose(alone, clf.decision_function(X)[:5], rtol=1e-12, atol=1e-12)
        assert pickle.dumps(clf) == before

    check()
    clf.dual_coef_[0] *= -2
    clf.intercept_ += 1
    check()
    clf.support_, clf.dual_coef_ = clf.support_[::2], clf.dual_coef_[:, ::2]
    check()
    clf.support_[0] = clf.support_[1]
    check()


@pytest.mark.parametrize(
    "X", [np.full((1, 2), np.nan), np.ones((1, 3)), np.ones((0, 2)), np.ones(2)]
)
def test_one_bad_row_is_refused(X):
    with pytest.raises(ValueError, match="NaN|3 features|0 sample|2D"):
        PriorSVC().fit(np.eye(2), [0, 1]).predict(X)
