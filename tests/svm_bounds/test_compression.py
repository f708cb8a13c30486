"""The compression bound against its reference values and a second derivation."""

import itertools
import math

import numpy as np
import oracle
import pytest
from samples import blobs, figures, noise
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from pbsvm import Certificate, PriorSVC, svc_bound
from pbsvm.bounds.compression import THRESHOLDS, epsilon
from pbsvm.bounds.prices import number_price

COMPRESSION = {"method": "compression"}
LINEAR = [{"kernel": "linear"}, {"kernel": "poly", "degree": 1, "gamma": 1.0}]


@pytest.mark.parametrize(
    ("k", "m", "delta", "expected"),
    [
        (0, 100, 0.05, 0.043864778),
        (10, 100, 0.05, 0.205132332),
        (50, 1000, 0.05, 0.073231962),
        (100, 1000, 0.01, 0.137178633),
        (200, 2000, 1e-6, 0.142083210),
    ],
)
def test_epsilon_reference_values(k, m, delta, expected):
    assert epsilon(k, m, -math.log(delta)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-9])
@pytest.mark.parametrize("m", [1, 2, 30, 5000])
def test_epsilon_is_the_root_of_its_sum_rounded_up(m, delta):
    for k in {0, 1, m // 2, m - 1, m}:
        exact = oracle.epsilon(k, m, delta)
        assert exact - 1e-11 <= epsilon(k, m, -math.log(delta)) <= exact + 1e-8
    assert math.fsum(THRESHOLDS.values()) == 1


@pytest.mark.parametrize("solver", ["dual", "cvxpy"])
def test_the_reference_certificate(cancer_logs, solver):
    clf = PriorSVC(gamma=0.1, intercept_scaling=1, C=10, eta=0, solver=solver).fit(*cancer_logs)
    cert = clf.bound(n_candidates=1, **COMPRESSION)
    assert (cert.method, cert.error_terms.k, cert.error_terms.m) == ("compression", 66, 569)
    assert cert.error_bound == pytest.approx(0.161759, abs=1e-6)


def assert_matches(cert, X, y, counted, margins, distance, groups=None):
    scopes = [counted, *(counted & (y == label) for label in np.unique(y))]
    for terms, rows in zip([cert.error_terms, *cert.class_terms.values()], scopes, strict=True):
        bound, k, t = oracle.compression(X, margins, distance, rows, 0.1 / 3 / len(scopes), groups)
        assert (terms.t, terms.m) == (
            t,
            m := len(set(np.arange(240)[rows] // (1 if groups is None else 2))),
        )
        if t > 1 and terms.k == k + 1:  # the reference is refined only until the count at 1 is sure
            bound = oracle.epsilon(k := k + 1, m, 0.1 / 3 / len(scopes) * 0.05)
        assert (terms.k, terms.bound) == (k, pytest.approx(bound))
        assert distance - 1e-3 <= terms.D <= distance + 0.1
    assert Certificate.from_json(cert.to_json()) == cert


@pytest.mark.parametrize("groups", [None, np.arange(240) // 2])
@pytest.mark.parametrize("eta", [0, 0.1, 0.5])
@pytest.mark.parametrize("params", LINEAR, ids=["linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_against_the_rest(n_classes, params, eta, groups):
    X, y = blobs(240, n_classes, spread=4)
    counted, phi = np.arange(240) >= 20, np.column_stack([X, np.full(240, 0.7)])
    clf = PriorSVC(C=0.3, eta=eta, intercept_scaling=0.7, class_weight={0: 2}, **params)
    clf.fit(X, y, reserved=~counted)
    Y = oracle.signs(y, n_classes)
    W = oracle.primal(phi, Y, 0.3, np.zeros((5, Y.shape[1])), 1.0 + (y == 0))
    ours = np.column_stack([clf.dual_coef_ @ clf.support_vectors_, clf.intercept_])
    longest = np.linalg.norm(X[counted], axis=1).max()
    theirs = W.T * [1, 1, 1, 1, 0.7]
    distance = max(oracle.distance(*pair, longest) for pair in zip(ours, theirs, strict=True))
    cert = clf.bound(0.1, n_candidates=3, per_class=True, groups=groups, **COMPRESSION)
    assert_matches(cert, X, y, counted, (Y * (phi @ W)).min(axis=1), distance, groups)


@pytest.mark.parametrize("params", LINEAR, ids=["linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_svc_one_against_one(n_classes, params):
    X, y = blobs(240, n_classes, spread=4)
    svc, phi = SVC(C=0.3, **params).fit(X, y), np.column_stack([X, np.full(240, 10.0)])
    explicit, margins, distance = SVC(C=0.3, kernel="linear").fit(X, y), np.full(240, 9.0), 0
    for index, (a, b) in enumerate(itertools.combinations(range(n_classes), 2)):
        rows = (y == a) | (y == b)
        Y = np.where(y[rows, None] == (a if n_classes > 2 else b), 1.0, -1.0)
        W = oracle.primal(phi[rows], Y, 0.3, np.zeros((5, 1)))
        margins[rows] = np.minimum(margins[rows], (Y * (phi[rows] @ W))[:, 0])
        w, longest = (
            np.append(explicit.coef_[index], explicit.intercept_[index]),
            np.linalg.norm(X, axis=1).max(),
        )
        distance = max(distance, oracle.distance(w, W[:, 0] * [1, 1, 1, 1, 10], longest))
    cert = svc_bound(svc, X, y, 0.1, n_candidates=3, per_class=True, **COMPRESSION)
    assert_matches(cert, X, y, np.ones(240, bool), margins, distance)
    assert cert.n_errors == np.sum(svc.predict(X) != y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("params", [{"eta": 0, "max_iter": 1}, {"eta": 20}, {"prior": "learned"}])
def test_the_distance_holds_on_new_rows(params):
    (X, y), new = blobs(300, spread=3), 2 * blobs(3000, seed=1)[0]
    exact = PriorSVC(gamma=0.2, eta=0, tol=1e-10).fit(X, y).decision_function(new)
    clf = PriorSVC(gamma=0.2, **params).fit(X, y, 1 + y / 3)
    scaled = np.geomspace(0.1, 10, 2000)[:, None] * clf.decision_function(new)
    cert = clf.bound(**COMPRESSION)
    assert 0.01 < np.abs(scaled - exact).max(axis=1).min() <= cert.error_terms.D
    assert cert.n_samples == 300


@pytest.mark.parametrize("kind", [PriorSVC, SVC])
def test_every_form_of_a_kernel_has_one_count(kind):
    X, y = blobs(150, 3, spread=4)
    forms = [
        ("rbf", X),
        ("rbf", sparse.csr_matrix(X)),
        (rbf_kernel, X),
        ("precomputed", rbf_kernel(X)),
    ]
    counts = []
    for kernel, rows in forms:
        model = kind(kernel=kernel, gamma=0.25, C=5).fit(rows, y)
        cert = svc_bound(model, rows, y) if kind is SVC else model.bound(**COMPRESSION)
        counts.append(cert.error_terms.k)
    assert 20 < min(counts) >= max(counts) - 1  # off the RBF kernel, a longest row may join


def test_a_classifier_far_from_its_reference_gets_a_note_and_no_bound():
    clf = PriorSVC(eta=1e4, C=100).fit(*blobs())
    cert, auto = clf.bound(**COMPRESSION), clf.bound(method="auto")
    assert (cert.error_bound, auto.method) == (1, "pac-bayes")
    assert all("lower eta" in one.notes[0] for one in (cert, auto))


@pytest.mark.parametrize("params", [{"gamma": 5.0}, {"kernel": "linear"}, {"gamma": 1e-3}], ids=str)
def test_random_labels_are_never_certified(params):
    X, y = noise(features=400)
    for weights in (None, np.where(X[:, 0] * (2 * y - 1) > 0, 1.0, 1e-6)):
        clf = PriorSVC(C=100, eta=0, **params).fit(X, y, weights)
        assert clf.bound(n_candidates=1, **COMPRESSION).error_bound >= 0.5


def test_a_tampered_classifier_is_not_covered():
    clf = PriorSVC(C=10, eta=0).fit(*blobs(spread=5))
    assert clf.bound(**COMPRESSION).error_bound < 0.5
    clf.intercept_ += 5
    assert clf.bound(**COMPRESSION).error_bound == 1


def test_what_is_free_and_what_is_paid_for():
    X, y = blobs(90, classes=3)

    def prices(n_candidates=None, **params):
        clf = PriorSVC(**{"gamma": 0.2} | params).fit(X, y == 0)
        return clf.bound(n_candidates=n_candidates, **COMPRESSION).error_terms.prices

    assert (
        prices()["settings"]
        == prices(eta=0.37, tol=1e-5, solver="cvxpy", prior="learned")["settings"]
    )
    for change in (
        {"C": 3},
        {"class_weight": {True: 2}},
        {"intercept_scaling": 2},
        {"gamma": 0.21},
    ):
        assert prices(**change)["settings"] > prices()["settings"]
    balanced = prices(1, class_weight="balanced", gamma="scale")
    expected = 2 * math.log(8) + number_price(0.75) + number_price(1.5)
    assert (balanced["class weights"], "gamma" in balanced) == (pytest.approx(expected), True)


@pytest.mark.parametrize("params", [{"C": 30, "gamma": 0.01}, {"C": 0.05}, {"prior": "learned"}])
def test_auto_is_the_better_of_two_at_half_delta_figure_by_figure(cancer, params):
    clf = PriorSVC(**params).fit(*cancer)
    pac, compression = (
        clf.bound(0.025, per_class=True, method=m) for m in ("pac-bayes", "compression")
    )
    auto = clf.bound(per_class=True, method="auto")
    error, *classes = np.minimum(np.delete(figures(pac), 1), figures(compression))
    np.testing.assert_allclose(figures(auto), [error, pac.gibbs_bound, *classes], rtol=1e-7)
    assert (compression.gibbs_bound, compression.prior, compression.form) == (None, None, None)
    assert auto.method == min(pac, compression, key=float).method
    assert Certificate.from_json(auto.to_json()) == auto


def test_a_bare_bound_is_pac_bayes_and_points_to_auto(cancer):
    cert = PriorSVC().fit(*cancer).bound()
    assert (cert.method, cert.prior, 'method="auto"' in str(cert)) == (
        "pac-bayes",
        "expectation",
        True,
    )


def test_svcs_that_have_only_one_method():
    (X, y), three = blobs(spread=9), blobs(classes=3)
    hard, several = SVC(C=np.inf, gamma=0.1).fit(X, y), SVC().fit(*three)
    for options in ({}, {"prior": "auto"}, {"method": "auto"}):
        cert = Certificate.from_json(svc_bound(hard, X, y, **options).to_json())
        assert (cert.method, cert.error_bound < 0.7) == ("pac-bayes", True)
    with pytest.raises(ValueError, match="finite C"):
        svc_bound(hard, X, y, **COMPRESSION)
    assert svc_bound(several, *three, method="auto") == svc_bound(several, *three)
    with pytest.raises(ValueError, match="one-against-one"):
        svc_bound(several, *three, method="pac-bayes")


def test_a_stock_svc_is_accepted_when_the_name_has_been_patched(monkeypatch):
    stock = SVC().fit(*blobs())
    monkeypatch.setattr("sklearn.svm.SVC", type("SVC", (SVC,), {}))
    assert svc_bound(stock, *blobs()).n_rows == 200
