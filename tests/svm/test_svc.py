"""Reading an SVC, and checking it against the rows that a user gives."""

import numpy as np
import pytest
from samples import blobs, figures
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from pbsvm import svc_bound

X, Y = blobs(spread=3)

WORDS = np.array([f"word{i}" for i in range(300)])

TEXTS = [" ".join(np.random.default_rng(i).choice(WORDS[100 * y :], 30)) for i, y in enumerate(Y)]


@pytest.mark.parametrize("C", [1, 10])
@pytest.mark.parametrize(("fitted", "given"), [(100, 0.05), (0.05, 100), (0.1, 0.2)])
def test_a_wrong_precomputed_matrix_is_refused(fitted, given, C):
    svc = SVC(kernel="precomputed", C=C).fit(rbf_kernel(X, gamma=fitted), Y)
    for factor in (1, 1e-3) if C > 1 else (1,):
        with pytest.raises(ValueError, match="very kernel matrix"):
            svc_bound(svc, factor * rbf_kernel(X, gamma=given), Y)


@pytest.mark.parametrize("C", [0.1, 1, 1e4])
@pytest.mark.parametrize("weights", [None, 0.5, 0.1 + np.arange(200) % 3, np.abs(X[:, 0])])
@pytest.mark.parametrize("params", [{}, {"class_weight": {0: 3}, "tol": 0.1}], ids=str)
def test_the_right_precomputed_matrix_is_accepted(C, weights, params):
    K, weights = rbf_kernel(X), None if weights is None else weights * np.ones(200)
    svc = SVC(kernel="precomputed", C=C, **params).fit(K, Y, weights)
    assert "very kernel matrix" in " ".join(svc_bound(svc, K, Y).assumptions)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3])
@pytest.mark.parametrize(("step", "rows"), [(TfidfVectorizer(), TEXTS), (PCA(3), X + 50)])
def test_training_rows_that_differ_by_rounding_are_accepted(step, rows, weights):
    exact = step.fit_transform(rows)
    rounded = step.transform(rows) * (1 + 1e-15)
    svc = SVC(gamma=0.5).fit(exact, Y, weights)
    cert = svc_bound(svc, rounded, Y)
    np.testing.assert_allclose(figures(cert), figures(svc_bound(svc, exact, Y)), rtol=1e-7)
    assert cert.matches(rounded, Y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_score_of_zero_is_counted_as_libsvm_counts_it(kernel):
    rows, y = np.array([[-1.0], [1], [0], [0], [0]]), np.array([0, 1, 1, 1, 1])
    svc = SVC(kernel=kernel, gamma=1.0).fit(rows, y, sample_weight=[1, 1, 0, 0, 0])
    assert svc.decision_function(rows)[-1] == pytest.approx(0, abs=1e-12)
    assert svc_bound(svc, rows, y).n_errors == np.sum(svc.predict(rows) != y)
