import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from pbsvm.data.matrices import variance
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.kernel import Kernel, psd_rounding
from pbsvm.svm.kernels.loops import exp2_float32, exp2_float64

ALL = slice(None)


def test_exp2_is_accurate_to_rounding():
    x = np.concatenate([-np.geomspace(1e-20, 1000, 5000), [0, -0.5]])
    wide, narrow = x.copy(), x[x > -60].astype(np.float32)
    expected = np.exp2(narrow.astype(float))
    exp2_float64(wide)
    exp2_float32(narrow)
    np.testing.assert_allclose(wide, np.exp2(x), rtol=1e-15)
    np.testing.assert_allclose(narrow, expected, rtol=5e-7)


@pytest.mark.parametrize("cache_bytes", [0, 2**30])
@pytest.mark.parametrize("density", [0.02, 1.0])
@pytest.mark.parametrize("function", ["rbf", "poly", "linear"])
def test_products_and_blocks_match_scikit_learn(function, density, cache_bytes):
    random = np.random.default_rng(0)
    X = sparse.random_array((1100, 160), density=density, random_state=random, format="csr")
    settings = {"gamma": 0.05, "degree": 5, "coef0": 0.5}
    K = pairwise_kernels(X.toarray(), metric=function, filter_params=True, **settings) + 0.25
    gram = Gram(Kernel(function, offset=0.25, **settings), X, cache_bytes)
    V, rows = random.normal(size=(1100, 2)), np.arange(3, 1100, 2)
    few = V * (np.arange(1100) % 9 == 0)[:, None]
    close = {"rtol": 1e-10, "atol": 1e-11 * K.max()}
    with managed_threads():
        np.testing.assert_allclose(gram.diagonal, K.diagonal(), **close)
        np.testing.assert_allclose(gram.dot(V), K @ V, **close)
        np.testing.assert_allclose(gram.dot(few, rows), K[rows] @ few, **close)
        np.testing.assert_allclose(
            gram.block(rows) + gram.kernel.offset, K[np.ix_(rows, rows)], **close
        )


@pytest.mark.parametrize("allow_float32", [False, True])
@pytest.mark.parametrize("offsets", [(1e9, 1e9), (0, 1e7), (-1e12, 40)])
def test_distances_survive_large_offsets(offsets, allow_float32):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)) + np.where(np.arange(300) < 280, *offsets)[:, None]
    tile = Kernel("rbf", 0.5).tiles(X, allow_float32=allow_float32)(ALL, ALL)
    expected = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(tile, expected, atol=2e-5 if allow_float32 else 1e-12)


def test_sparse_distances_survive_a_large_offset():
    X = sparse.random_array((60, 500), density=0.01, random_state=0).toarray()
    X[:, 0] += 1e8
    tile = Kernel("rbf", 0.5).tiles(sparse.csr_array(X))(ALL, ALL)
    np.testing.assert_allclose(tile, np.exp(-0.5 * cdist(X, X, "sqeuclidean")), atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weighted_variance_is_that_of_repeated_rows(container):
    X, counts = (
        sparse.random_array((20, 6), density=0.4, random_state=0).toarray(),
        np.arange(20) % 3,
    )
    assert variance(container(X), counts * 1.0) == pytest.approx(np.repeat(X, counts, axis=0).var())


def test_a_singular_float32_gram_matrix_passes_at_a_wider_rounding():
    X = np.random.default_rng(0).normal(size=(400, 2))
    exact, rounded = X @ X.T, (X @ X.T).astype(np.float32).astype(float)
    kernel = Kernel("precomputed")
    assert psd_rounding(kernel, exact) <= 1e-11 < psd_rounding(kernel, rounded) <= 2e-5


@pytest.mark.parametrize(("allow_float32", "error"), [(False, 2e-14), (True, 2e-6)])
@pytest.mark.parametrize("n_vectors", [1, 3, 9])
@pytest.mark.parametrize("outliers", [0, 1e7, 1e200])
def test_products_on_few_columns_match_plain_distances(outliers, n_vectors, allow_float32, error):
    random = np.random.default_rng(0)
    X = 1e6 + random.normal(size=(1101, 7)) + outliers * (np.arange(1101) < 20)[:, None]
    K = np.exp(-0.2 * cdist(X, X, "sqeuclidean")) + 0.25
    gram = Gram(Kernel("rbf", 0.2, offset=0.25), X, 2**30, allow_float32)
    assert gram.is_exact == (not allow_float32 or outliers > 0)
    V = random.random((1101, n_vectors)).squeeze()
    few = (V.T * (np.arange(1101) % 9 == 0)).T
    with managed_threads():
        np.testing.assert_allclose(gram.dot(V), K @ V, rtol=error)
        for rows in (np.arange(3, 1101, 2), np.arange(5), np.arange(64), np.arange(0)):
            np.testing.assert_allclose(gram.dot(few, rows), K[rows] @ few, rtol=error)
            np.testing.assert_allclose(
                gram.block(rows) + gram.kernel.offset, K[np.ix_(rows, rows)], rtol=error
            )
        assert not gram.dot(0 * V).any()


def test_a_symmetric_product_over_several_tasks_matches_plain_distances():
    random = np.random.default_rng(0)
    X, v = random.normal(size=(6000, 2)), random.random(6000)
    expected = np.exp(-cdist(X[::7], X, "sqeuclidean")) @ v
    np.testing.assert_allclose(Gram(Kernel("rbf"), X, 0).dot(v)[::7], expected, rtol=2e-14)
