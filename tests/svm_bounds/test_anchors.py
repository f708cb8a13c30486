"""The anchored prior."""

import json
from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pytest
from samples import blobs, figures
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, PriorSVC, svc_bound
from pbsvm.bounds.pac_bayes.anchored import AnchoredBound
from pbsvm.bounds.pac_bayes.theorem import FORMS, Theorem
from pbsvm.svm import state
from pbsvm.svm_bounds.anchors import Anchors
from pbsvm.svm_bounds.certify import space_of

X, Y = blobs(300, spread=3)
EXACT = {"prior": "anchored", "n_candidates": 1}


def anchors_of(clf, seed=0):
    return Anchors(space_of(state.load(clf)), seed)


def test_the_reference_values(cancer_logs):
    wine, kinds = load_wine(return_X_y=True)
    cases = [
        (cancer_logs, {"gamma": 0.01, "C": 10, "eta": 4}, 19, (0.19566, 0.11556), (4, 256, 1)),
        (
            (np.log(wine), kinds),
            {"kernel": "linear", "eta": 0},
            6,
            (0.35503, 0.23008),
            (128, 1024, 1.5),
        ),
    ]
    for (rows, y), params, step, bounds, entry in cases:
        clf = PriorSVC(intercept_scaling=1, **params)
        cert = clf.fit(rows, y, reserved=np.arange(len(y)) % step == 0).bound(**EXACT)
        assert figures(cert) == pytest.approx(bounds, rel=1e-3)
        assert (cert.error_terms.t0, cert.error_terms.t, cert.error_terms.theta) == entry


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("size", [1, 2])
def test_every_figure_against_explicit_covariances(n_classes, size):
    (rows, y), groups = blobs(600, n_classes, spread=3.5), np.arange(600) // size
    reserved = np.arange(600) < 30 * size
    clf = PriorSVC(kernel="linear", intercept_scaling=1).fit(rows, y, reserved=reserved)
    cert = clf.bound(per_class=True, groups=groups if size > 1 else None, **EXACT)
    features = np.column_stack([rows, np.ones(600)])
    psi = features / np.linalg.norm(features, axis=1)[:, None]
    w = np.vstack([clf.coef_.T, clf.intercept_])
    for label, terms in {None: cert.error_terms, **cert.class_terms}.items():
        counted = ~reserved & (label is None or y == label)
        sizes = pd.Series(groups[counted]).groupby(groups[counted]).transform("size").to_numpy()
        m, scale = len(set(groups[counted])), terms.parts[0].scale
        entry = terms.t, terms.t0, terms.mu, scale, terms.theta
        risk, kl = oracle.anchored(psi, y, w, reserved, counted, *entry, 1 / sizes / m)
        prices = np.log(2200 * oracle.xi(m) * (n_classes + 1) / oracle.SHIFTS[terms.theta] / 0.05)
        bound = oracle.kl_inverse(np.array([risk]), (kl + prices) / m)[0] / norm.cdf(terms.theta)
        assert (terms.empirical_risk, terms.kl, terms.bound) == pytest.approx(
            (risk, kl, bound), 1e-4
        )
        assert bound < 0.5


@pytest.mark.usefixtures("still_seed")
def test_every_form_of_one_kernel_gives_one_bound():
    forms = [
        (PriorSVC(gamma=0.05, C=10), X),
        (PriorSVC(gamma=0.05, C=10), sparse.csr_array(X)),
        (PriorSVC(kernel=lambda a, b: rbf_kernel(a, b, 0.05), C=10, intercept_scaling=0.3), X),
        (PriorSVC(kernel="precomputed", C=10, intercept_scaling=0.3), rbf_kernel(X, gamma=0.05)),
    ]
    first, *others = (figures(clf.fit(rows, Y).bound(**EXACT)) for clf, rows in forms)
    assert first[0] < 0.3
    assert np.allclose(others, first, rtol=2e-3)


def test_it_is_far_tighter_for_a_nearly_linear_svm():
    svc = SVC(gamma=0.002, C=100).fit(X, Y)
    anchored, usual = (svc_bound(svc, X, Y, prior=prior) for prior in ("anchored", None))
    assert 1 - svc.score(*blobs(5000, spread=3, seed=1)) < anchored.error_bound
    assert anchored.error_bound < usual.error_bound / 2


@pytest.mark.parametrize(("n", "expected"), [(30, 10), (300, 30), (1000, 50), (12_000, 500)])
def test_the_number_of_anchors(n, expected):
    clf = PriorSVC(kernel="linear").fit(*blobs(n))
    assert clf.bound(prior="anchored").n_samples == n - expected
    assert clf.bound().n_samples == n


def test_anchors_are_whole_groups_of_at_most_500_rows():
    cert = (
        PriorSVC(kernel="linear")
        .fit(*blobs(2000))
        .bound(prior="anchored", groups=np.arange(2000) // 20)
    )
    assert (cert.n_samples, cert.n_rows, len(cert.error_terms.eigenvalues)) == (70, 1400, 500)


def test_counted_rows_leave_no_trace_in_the_prior():
    before = anchors_of(PriorSVC(gamma=0.1).fit(X, Y))
    assert not before.counted[before.rows].any()
    rows, y = X.copy(), Y.copy()
    rows[before.counted], y[before.counted] = 3 * X[before.counted] + 5, 1 - Y[before.counted]
    after = anchors_of(PriorSVC(gamma=0.1, C=7).fit(rows, y, sample_weight=1.0 + y))
    assert after.spectrum == before.spectrum
    for name in ("rows", "labels", "centre_norms", "covariance_kls"):
        assert getattr(after, name).tobytes() == getattr(before, name).tobytes()


def test_a_larger_allowance_widens_the_deviations_on_both_sides():
    space = space_of(state.load(PriorSVC(gamma=0.1).fit(X, Y)))
    low, high = Anchors(space, 0).deviations
    space.rounding = 1e-6
    lower, higher = Anchors(space, 0).deviations
    assert ((lower < low) & (low < high) & (high < higher)).all()


@pytest.mark.parametrize("factors", [(0.8, 1.0), (1.0, 1.25)], ids=["low", "high"])
def test_wider_deviations_only_raise_the_bound(factors):
    fit = state.load(PriorSVC(gamma=0.1).fit(*blobs(300, spread=1.5)))
    space = space_of(fit)
    space.evaluate([fit.model.predictor])
    anchors = Anchors(space, 0)
    evidence = anchors.measure(fit.model.predictor)
    scope = fit.sample.scope(anchors.counted)
    theorem = Theorem("anchored", FORMS["tight"], 0.05, {}, scope.size, 1, True, 0, None, None)
    low, high = evidence.deviations
    wider = replace(evidence, deviations=(factors[0] * low, factors[1] * high))
    before = AnchoredBound(theorem, scope, evidence).tightest(is_gibbs=False)
    after = AnchoredBound(theorem, scope, wider).tightest(is_gibbs=False)
    assert before.bound < after.bound < 1


def test_C_and_eta_are_free_in_a_search():
    grid = {"C": [1, 10, 100], "eta": [0, 1], "gamma": [0.01, 0.1]}
    cert = BoundSearch(PriorSVC(), grid, prior="anchored").fit(X, Y).certificate_
    assert cert.error_terms.prices["settings"] == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    "change", [{"t": 3.0}, {"t0": 5.0}, {"covariance_kl": 0.0}, {"eigenvalues": []}]
)
def test_changed_terms_are_refused(change):
    document = json.loads(PriorSVC(gamma=0.01, C=100).fit(X, Y).bound(**EXACT).to_json())
    document["error_terms"] |= change
    with pytest.raises(ValueError, match="does not add up"):
        Certificate.from_json(json.dumps(document))
