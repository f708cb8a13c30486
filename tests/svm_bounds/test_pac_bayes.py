"""Certificates against a second derivation, and against classifiers drawn from the posterior."""

import numpy as np
import oracle
import pytest
from samples import blobs
from sklearn.svm import SVC

from pbsvm import PriorSVC, svc_bound
from pbsvm.bounds.pac_bayes.priors import PRIORS
from pbsvm.data.seeds import mixed_seed
from pbsvm.svm import state

C, ETA, S, DELTA, N = 0.05, 2.0, 0.7, 0.1, 3
LINEAR = {"kernel": "linear", "C": C, "eta": ETA, "intercept_scaling": S, "tol": 1e-9}
AS_KERNEL = LINEAR | {"kernel": "poly", "degree": 1, "gamma": 1.0}
EXPECTATION_SCALES = [0, *(2 ** (i / 2) for i in range(25))]
CROSSFIT_SCALES = [2 ** (i / 4) for i in range(33)]
every_setup = pytest.mark.parametrize(
    ("n_classes", "params"), [(2, LINEAR), (2, AS_KERNEL), (3, LINEAR), (3, AS_KERNEL)]
)


class Explicit:
    def __init__(self, n_classes, constant=S):
        self.X, self.y = blobs(240, n_classes, spread=3.5)
        self.reserved = np.arange(240) % 12 == 0
        self.phi = np.column_stack([self.X, np.full(240, constant)])
        self.psi = self.phi / np.linalg.norm(self.phi, axis=1, keepdims=True)
        self.Y = oracle.signs(self.y, n_classes)

    def subsets(self, counted):
        return [counted, *(counted & (self.y == label) for label in np.unique(self.y))]

    def expectation(self, w, rows, delta):
        counted = ~self.reserved
        mean = oracle.centred(self.psi[counted].T @ self.Y[counted] / counted.sum())
        b = oracle.radius(self.psi[counted], self.Y[counted], counted.sum(), delta)
        menu, parts = oracle.even(EXPECTATION_SCALES), [(rows.sum(), mean)]
        return oracle.bounds(self.psi[rows], self.y[rows], w, parts, menu, delta / 2, b)


def assert_matches(cert, expected):
    (error, gibbs), *classes = expected
    ours = [cert.error_bound, cert.gibbs_bound, *cert.class_bounds.values()]
    assert ours == pytest.approx([error, gibbs, *(pair[0] for pair in classes)], rel=2e-4)
    assert cert.error_bound < 0.7


@every_setup
def test_expectation_prior_overall_and_by_class(n_classes, params):
    data = Explicit(n_classes)
    clf = PriorSVC(**params).fit(data.X, data.y, reserved=data.reserved)
    w = oracle.unit(oracle.expectation_svm(data.phi, data.Y, C, ETA))
    share = DELTA / N / (n_classes + 1)
    expected = [data.expectation(w, rows, share) for rows in data.subsets(~data.reserved)]
    assert_matches(clf.bound(DELTA, n_candidates=N, per_class=True), expected)


@every_setup
def test_crossfit_prior_overall_and_by_class(n_classes, params):
    data = Explicit(n_classes)
    clf = PriorSVC(**params).fit(data.X, data.y, reserved=data.reserved)
    w = oracle.unit(oracle.expectation_svm(data.phi, data.Y, C, ETA))
    sample = state.load(clf).sample
    folds = sample.folds(mixed_seed(0, sample))
    priors = [
        oracle.unit(oracle.expectation_svm(data.phi[~f], data.Y[~f], C * 240 / (~f).sum(), ETA))
        for f in folds
    ]
    expected = []
    for rows in data.subsets(~data.reserved):
        parts = [((fold & rows).sum(), u) for fold, u in zip(folds, priors, strict=True)]
        menu, share = oracle.even(CROSSFIT_SCALES), DELTA / N / (n_classes + 1)
        expected.append(oracle.bounds(data.psi[rows], data.y[rows], w, parts, menu, share))
    assert_matches(clf.bound(DELTA, "crossfit", n_candidates=N, per_class=True), expected)


@every_setup
def test_learned_prior_overall_and_by_class(n_classes, params):
    data = Explicit(n_classes)
    clf = PriorSVC(**params | {"eta": 0.5}, prior="learned", prior_C=0.2, random_state=0)
    own = clf.fit(data.X, data.y, reserved=data.reserved).prior_rows_
    assert own.sum() == 120
    assert own[data.reserved].all()
    u = oracle.expectation_svm(data.phi[own], data.Y[own], 0.2, eta=0)
    w = oracle.unit(oracle.primal(data.phi[~own], data.Y[~own], C, 0.5 * u))
    menu, share = oracle.even([2**i for i in range(13)]), DELTA / N / (n_classes + 1)
    expected = [
        oracle.bounds(data.psi[r], data.y[r], w, [(r.sum(), oracle.unit(u))], menu, share)
        for r in data.subsets(~own)
    ]
    assert_matches(clf.bound(DELTA, scales=list(menu), n_candidates=N, per_class=True), expected)


@pytest.mark.parametrize("params", [{"kernel": "linear"}, {"kernel": "poly", "degree": 1}])
def test_plain_svc_keeps_its_intercept_in_the_norm(params):
    data = Explicit(2, constant=1.0)
    svc = SVC(C=C, gamma=1.0, **params).fit(data.X, data.y)
    by_constant = []
    for constant in (0.1, 0.3, 1.0, 3.0):
        w = np.append(svc.dual_coef_ @ svc.support_vectors_, svc.intercept_ / constant)
        explicit = Explicit(2, constant=constant)
        by_constant.append(
            explicit.expectation(oracle.unit(w[:, None]), ~data.reserved, DELTA / N / 4)
        )
    cert = svc_bound(
        svc, data.X, data.y, DELTA, "expectation", n_candidates=N, reserved=data.reserved
    )
    assert_matches(cert, [np.min(by_constant, axis=0)])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_risk_is_that_of_classifiers_drawn_from_the_posterior(n_classes):
    data = Explicit(n_classes)
    clf = PriorSVC(**LINEAR).fit(data.X, data.y)
    w = oracle.unit(np.vstack([clf.coef_.T, clf.intercept_ / S]))
    cert = clf.bound(prior="crossfit")
    assert cert.error_terms.theta > 0
    for terms in (cert.gibbs_terms, cert.error_terms):
        drawn = terms.mu * w + np.random.default_rng(0).normal(size=(20_000, *w.shape))
        scores = data.psi @ drawn
        if n_classes == 2:
            loss = np.mean(scores * data.Y <= terms.theta)
            assert terms.empirical_risk == pytest.approx(loss, abs=1e-3)
        else:
            own = scores[:, data.Y > 0]
            best_rival = np.where(data.Y > 0, -np.inf, scores).max(axis=2)
            loss = np.mean(own - best_rival <= terms.theta * np.sqrt(2))
            assert loss - 1e-3 <= terms.empirical_risk <= 1.3 * loss


def test_auto_is_the_best_of_three_at_a_third_of_delta(cancer):
    clf = PriorSVC(C=0.1).fit(*cancer)
    thirds = [clf.bound(0.02, prior) for prior in ("expectation", "crossfit", "anchored")]
    auto = clf.bound(0.06, "auto")
    assert auto.error_bound == pytest.approx(min(cert.error_bound for cert in thirds))
    assert auto.gibbs_bound == pytest.approx(min(cert.gibbs_bound for cert in thirds))


def test_a_weighted_menu_is_a_union_of_single_priors(cancer):
    clf = PriorSVC().fit(*cancer)
    scales, taus, weights = [2, 9], [1, 3], np.array([[0.1, 0.2], [0.6, 0.1]])
    cert = clf.bound(scales=scales, tau=taus, weights=weights, form="published")
    (part,), terms = cert.gibbs_terms.parts, cert.gibbs_terms
    assert part.weight == pytest.approx(weights[scales.index(part.scale), taus.index(part.tau)])
    single = clf.bound(scales=[part.scale], tau=part.tau, form="published").gibbs_terms
    assert terms.prices["scale"] == pytest.approx(-np.log(part.weight))
    assert single.bound < terms.bound < single.bound + 0.02


def test_relaxations_follow_their_formulas_and_are_looser(cancer):
    terms = PriorSVC().fit(*cancer).bound(form="published").gibbs_terms
    q, x = terms.empirical_risk, (terms.kl + sum(terms.prices.values())) / 569
    assert terms.hoeffding_relaxation == pytest.approx(q + np.sqrt(x / 2))
    assert terms.bernstein_relaxation == pytest.approx(q + 2 * x + np.sqrt(2 * q * x))
    assert terms.bound < min(terms.hoeffding_relaxation, terms.bernstein_relaxation)


def test_the_search_finds_a_narrow_well_far_out(cancer):
    clf = PriorSVC(prior="learned", eta=1e9, C=1e-3, random_state=0).fit(*cancer)
    terms = clf.bound(scales=[3e4]).gibbs_terms
    assert terms.kl < 20
    assert terms.mu == pytest.approx(3e4, rel=1e-4)


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_default_scales_are_distinct_and_not_negative(prior):
    assert np.all(np.diff(prior.default_scales) > 0)
    assert prior.default_scales[0] >= 0


@every_setup
@pytest.mark.parametrize("prior", ["expectation", "crossfit"])
def test_groups_weigh_the_same_overall_and_by_class(n_classes, params, prior):
    data = Explicit(n_classes)
    groups = np.unique(np.arange(240) ** 1.5 // 18, return_inverse=True)[1]
    m, share = groups.max() + 1, DELTA / N / (n_classes + 1)
    clf = PriorSVC(**params).fit(data.X, data.y)
    w = oracle.unit(oracle.expectation_svm(data.phi, data.Y, C, ETA))
    mean = oracle.centred((data.psi / np.bincount(groups)[groups, None]).T @ data.Y / m)
    sample = state.load(clf).sample.grouped(groups)
    drawn = sample.one_row_of_each_group(mixed_seed(0, sample))
    b = oracle.radius(data.psi[drawn], data.Y[drawn], m, share)
    folds = sample.folds(mixed_seed(0, sample))
    assert not set(groups[folds[0]]) & set(groups[folds[1]])
    priors = [
        oracle.expectation_svm(data.phi[~f], data.Y[~f], C * m / len(set(groups[~f])), ETA)
        for f in folds
    ]
    expected = []
    for rows in data.subsets(np.ones(240, bool)):
        size = len(set(groups[rows]))
        shares = 1 / np.bincount(groups[rows])[groups[rows]] / size
        if prior == "expectation":
            terms = [(size, mean)], oracle.even(EXPECTATION_SCALES), share / 2, b
        else:
            sizes = [len(set(groups[fold & rows])) for fold in folds]
            parts = list(zip(sizes, map(oracle.unit, priors), strict=True))
            terms = parts, oracle.even(CROSSFIT_SCALES), share, 0.0
        expected.append(oracle.bounds(data.psi[rows], data.y[rows], w, *terms, shares))
    cert = clf.bound(DELTA, prior, n_candidates=N, per_class=True, groups=groups)
    assert (cert.n_samples, cert.n_rows) == (m, 240)
    assert_matches(cert, expected)
