"""Kernels and coefficients that would give a false norm."""

import numpy as np
import pytest
from samples import blobs, noise
from sklearn.svm import SVC

from pbsvm import PriorSVC, svc_bound


def test_an_indefinite_kernel_with_a_positive_diagonal_is_refused():
    X, y = noise(features=2000)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    params = {"kernel": "poly", "degree": 3, "gamma": 1.01, "coef0": -2}
    with pytest.warns(match="stopped"), pytest.raises(ValueError, match="coef0 < 0"):
        PriorSVC(max_iter=0, **params).fit(X, y).bound()
    with pytest.raises(ValueError, match="coef0 < 0"):
        svc_bound(SVC(**params).fit(X, y), X, y)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        svc_bound(SVC(kernel="precomputed").fit(K := (1.01 * X @ X.T - 2) ** 3 + 1, y), K, y)


def test_cancelling_coefficients_do_not_pass_for_a_small_norm():
    X, y = blobs(100, spread=6)
    clf = PriorSVC().fit(np.vstack([X, X[:1]]), np.append(y, y[0]))
    honest = clf.bound().error_bound
    for size in (1e6, 1e7, 1e8, 1e9):
        clf.dual_coef_[0, [0, -1]] += [size, -size]
        assert clf.bound().error_bound >= honest
