from itertools import combinations

import numpy as np
import oracle
import pytest
from samples import blobs
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import LinearSVC

from pbsvm import PriorSVC


def worst_violation(clf, X, y):
    """Of the optimality conditions, from the public attributes alone."""
    signs, alpha = 2 * y - 1, np.zeros(len(y))
    alpha[clf.support_] = clf.dual_coef_[0] * signs[clf.support_]
    alpha -= clf.eta_ / len(y)
    assert -1e-12 <= alpha.min() <= alpha.max() <= clf.C + 1e-12
    slack = 1 - signs * clf.decision_function(X)
    return max(slack[alpha < clf.C - 1e-12].max(), -slack[alpha > 1e-12].min())


@pytest.mark.parametrize("eta", [0, 3])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("prior", ["expectation", "learned"])
def test_the_two_solvers_agree(kernel, eta, prior):
    X, y = blobs(120, classes=3)
    weights = np.arange(120) % 4
    dual, cvxpy = (
        PriorSVC(kernel=kernel, eta=eta, prior=prior, random_state=0, tol=1e-8, solver=solver)
        .set_params(class_weight="balanced")
        .fit(X, y, weights)
        for solver in ("dual", "cvxpy")
    )
    np.testing.assert_allclose(dual.decision_function(X), cvxpy.decision_function(X), atol=1e-4)
    assert dual.bound().error_bound == pytest.approx(cvxpy.bound().error_bound, rel=1e-4)


def test_cvxpy_finds_the_same_support(cancer):
    dual, cvxpy = (PriorSVC(eta=0, solver=s).fit(*cancer) for s in ("dual", "cvxpy"))
    assert len(np.setxor1d(dual.support_, cvxpy.support_)) <= 2


@pytest.mark.parametrize("n_features", [5, 700])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_linear_solvers_match_the_weighted_primal(n_features, container):
    X, y = blobs(60, features=n_features)
    weights, Y = 1.0 + np.arange(60) % 3, oracle.signs(y, 2)
    phi = np.column_stack([X, np.full(60, 2.0)])
    expected = oracle.primal(phi, Y, 0.1, 1.5 * phi.T @ (Y * weights[:, None]) / 120, weights)
    clf = PriorSVC(kernel="linear", C=0.1, eta=1.5, intercept_scaling=2, tol=1e-9)
    clf.fit(container(X), y, weights)
    np.testing.assert_allclose(np.append(clf.coef_, clf.intercept_ / 2), expected[:, 0], atol=1e-5)
    np.testing.assert_allclose(clf.dual_coef_ @ clf.support_vectors_, clf.coef_, atol=1e-8)


def test_without_a_prior_it_is_linear_svc(cancer):
    peer = LinearSVC(loss="hinge", tol=1e-9, max_iter=10**6, random_state=0).fit(*cancer)
    ours = PriorSVC(kernel="linear", eta=0, intercept_scaling=1, tol=1e-9).fit(*cancer)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-6)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"tol": 1e-9},
        {"C": 300, "tol": 1e-4},
        {"cache_size": 0.1},
        {"gamma": 30},
        {"intercept_scaling": 30},
        {"kernel": "poly", "coef0": 1},
        {"kernel": "linear", "C": 100, "tol": 1e-8},
    ],
    ids=str,
)
def test_tol_is_met_in_float64_on_many_blocks(params):
    X, y = blobs(3000)
    clf = PriorSVC(**params).fit(X, y)
    assert worst_violation(clf, X, y) <= clf.tol


def test_the_duality_gap_is_primal_minus_dual(cancer):
    X, y = cancer
    clf = PriorSVC(tol=0.3, eta=2, fit_intercept=False).fit(X, y)
    K, signs = rbf_kernel(X, gamma=clf.gamma_), 2 * y - 1
    prior = 2 * signs / len(y)
    beta = clf.dual_coef_[0] - prior
    primal = beta @ K @ beta / 2 + np.maximum(0, 1 - signs * (K @ (beta + prior))).sum()
    dual = beta @ (signs - K @ prior) - beta @ K @ beta / 2
    assert clf.duality_gap_ == pytest.approx(primal - dual)
    assert clf.duality_gap_ > 1e-3


@pytest.mark.parametrize(
    "params", [{}, {"kernel": "linear"}, {"solver": "cvxpy"}, {"prior": "learned"}], ids=str
)
def test_stopping_early_warns_and_still_certifies(params):
    X, y = blobs(5400)
    with pytest.warns(ConvergenceWarning, match="still valid"):
        clf = PriorSVC(max_iter=1, random_state=0, **params).fit(X[:400], y[:400])
    cert = clf.bound()
    assert 1 - clf.score(X[400:], y[400:]) <= cert.error_bound < 0.9
    assert "stopped early" in str(cert)


def test_cvxpy_refuses_large_problems_and_names_the_other_solver():
    with pytest.raises(ValueError, match='3000 rows.*solver="dual"'):
        PriorSVC(solver="cvxpy").fit(*blobs(3001))


def test_cvxpy_solves_a_rank_deficient_problem():
    X, y = blobs(100, features=2)
    dual, cvxpy = (PriorSVC(kernel="linear", solver=s, tol=1e-7) for s in ("dual", "cvxpy"))
    np.testing.assert_allclose(cvxpy.fit(X, y).coef_, dual.fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize(("C", "eta"), [(1, 0), (1e4, 1), (1e-10, 0)])
def test_cvxpy_solves_badly_scaled_columns(C, eta):
    X, y = load_breast_cancer(return_X_y=True)
    dual, cvxpy = (PriorSVC(kernel="linear", C=C, eta=eta, solver=s) for s in ("dual", "cvxpy"))
    expected = dual.set_params(tol=1e-6).fit(X, y).decision_function(X)
    np.testing.assert_allclose(cvxpy.fit(X, y).decision_function(X), expected, rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("kernel", "eta"), [("rbf", 0), ("rbf", 50), ("poly", 1)])
def test_cvxpy_closes_the_gap_at_a_huge_C(kernel, eta):
    X, y = make_moons(150, noise=0.3, random_state=0)
    clf = PriorSVC(kernel=kernel, C=1e8, eta=eta, coef0=1, solver="cvxpy").fit(X, y)
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=clf.gamma_, coef0=1)
    K += clf.intercept_scaling_**2
    signs, total = 2 * y - 1, np.zeros(150)
    total[clf.support_] = clf.dual_coef_[0]
    prior = eta * signs / 150
    beta = total - prior
    primal = beta @ K @ beta / 2 + 1e8 * np.maximum(0, 1 - signs * (K @ total)).sum()
    assert beta @ (signs - K @ prior) - beta @ K @ beta / 2 == pytest.approx(primal, rel=2e-3)


def test_cvxpy_raises_with_the_status_when_it_finds_nothing():
    clf = PriorSVC(C=1e40, gamma=1e-3, solver="cvxpy")
    with pytest.raises(ValueError, match="status from Clarabel was '[a-z_]+' for the dual"):
        clf.fit(*make_moons(60, noise=0.5, random_state=0))
    assert not hasattr(clf, "support_")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fault", ["one column", "every scale", "every mean"])
@pytest.mark.parametrize(("n_rows", "width", "density"), [(400, 601, 1), (150, 3000, 0.02)])
def test_ill_scaled_columns_converge_at_any_width(n_rows, width, density, fault, container):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < density)
    y = random.integers(2, size=n_rows)
    if fault == "one column":
        X[:, 0] = 1000 * X[:, 0] + 5000
    else:
        X = X * 10 ** random.uniform(-3, 3, width) if fault == "every scale" else X + 100
    clf = PriorSVC(kernel="linear", eta=0, tol=1e-6).fit(container(X), y)
    phi = np.column_stack([X, np.full(n_rows, clf.intercept_scaling_)])
    w = np.append(clf.coef_, clf.intercept_ / clf.intercept_scaling_)
    primal = w @ w / 2 + np.maximum(0, 1 - (2 * y - 1) * (phi @ w)).sum()
    beta = clf.dual_coef_[0]
    dual = np.abs(beta).sum() - np.sum((beta @ phi[clf.support_]) ** 2) / 2
    assert np.abs(beta).max() <= 1
    assert primal - dual <= 1e-6 * n_rows


def test_max_iter_counts_the_rounds_of_both_linear_solvers():
    X, y = blobs(100, features=700)
    X[:, 0] += 1e5
    needed = PriorSVC(kernel="linear", eta=0).fit(X, y).n_iter_[0]
    with pytest.warns(ConvergenceWarning):
        assert PriorSVC(kernel="linear", eta=0, max_iter=needed - 2).fit(X, y).n_iter_ == needed - 2


@pytest.mark.parametrize("solver", ["dual", "cvxpy"])
@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
@pytest.mark.parametrize("cache_size", [200, 0.001], ids=["together", "one by one"])
def test_each_pair_corrects_a_given_prior_as_the_primal_does(cache_size, kernel, solver):
    X, y = blobs(90, classes=5, features=6)
    prior = np.random.default_rng(0).normal(size=(5, 6))
    rows = X if kernel == "linear" else X @ X.T
    on_rows = prior if kernel == "linear" else prior @ np.linalg.pinv(X)
    clf = PriorSVC(kernel=kernel, prior=lambda new: new @ on_rows.T, eta=0.7, C=0.3, tol=1e-8)
    clf.set_params(multi_class="ovo", decision_function_shape="ovo", fit_intercept=False)
    scores = (
        clf.set_params(solver=solver, cache_size=cache_size).fit(rows, y).decision_function(rows)
    )
    for column, (first, second) in enumerate(combinations(range(5), 2)):
        own = np.isin(y, (first, second))
        signs = np.where(y[own] == first, 1.0, -1.0)[:, None]
        centre = 0.7 * (prior[first] - prior[second])[:, None] / 2
        expected = X @ oracle.primal(X[own], signs, 0.3, centre)
        np.testing.assert_allclose(scores[:, [column]], expected, atol=1e-4)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("rare_share", [0.01, 0.5])
@pytest.mark.parametrize("shift", [0.3, 4])
def test_newton_meets_tol_on_the_rows_that_it_left_out(shift, rare_share, is_sorted):
    random = np.random.default_rng(0)
    y = (random.random(3000) < rare_share).astype(int)
    y = np.sort(y) if is_sorted else y
    X = random.normal(size=(3000, 12)) + shift * y[:, None] + 5
    clf = PriorSVC(kernel="linear", eta=0, tol=1e-6).fit(X, y)
    assert worst_violation(clf, X, y) <= 1e-6
