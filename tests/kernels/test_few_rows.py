"""The scorer for a few rows, against kernel values worked out directly."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from pbsvm.kernels.few_rows import quick_values
from pbsvm.kernels.kernel import Kernel

RBF, POLY = Kernel("rbf", 0.3), Kernel("poly", 0.3, 3, 0.5)


@pytest.mark.parametrize("kernel", [RBF, POLY], ids=["rbf", "poly"])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("given", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("width", "density"), [(1, 0.7), (13, 0.5), (70_000, 3e-4)])
def test_values_match_the_definition(kernel, stored, given, width, density):
    random = np.random.default_rng(0)
    X = sparse.random_array((30, width), density=density, random_state=0).toarray()
    X[3] = 0.0
    X[[1, 2], 0], X[[2, 4], min(2**16, width - 1)] = 0.5, 0.25  # columns that share a hash
    support, coef, intercept = np.arange(1, 28), random.normal(size=(3, 27)), np.arange(3.0)
    K = (0.3 * X[:5] @ X[support].T + 0.5) ** 3
    if kernel is RBF:
        K = np.exp(-0.3 * cdist(X[:5], X[support], "sqeuclidean"))
    values = quick_values(kernel, stored(X), support, coef, intercept, given(X[:5]))
    np.testing.assert_allclose(values, K @ coef.T + intercept, rtol=1e-13, atol=1e-13)


def test_rows_far_from_the_origin_are_exact_or_declined():
    X, arrays = np.array([[1e9, 0], [1e9, 1], [1e200, 0]]), (np.arange(3), np.eye(3), np.zeros(3))
    np.testing.assert_allclose(quick_values(RBF, X, *arrays, X[:1]), [[1, np.exp(-0.3), 0]])
    assert quick_values(RBF, sparse.csr_array(X), *arrays, X[:1]) is None
    assert quick_values(POLY, X, *arrays, X[:1]) is None


@pytest.mark.parametrize("support", [[0, 3], [-1, 0], [1, 1], [2, 0], [0], [0.0, 1.0]], ids=str)
def test_an_odd_support_is_declined(support):
    X = np.eye(3)
    assert quick_values(RBF, X, np.array(support), np.ones((1, 2)), np.zeros(1), X) is None
