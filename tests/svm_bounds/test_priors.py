"""The bounds of a fit with a given prior, against second derivations."""

import math

import numpy as np
import pytest
from samples import blobs
from scipy.special import ndtr
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, PriorSVC
from pbsvm.bounds.compression import epsilon
from pbsvm.bounds.kl import kl_inverse, log_xi

SHIFTS = {0: 0.5, 0.5: 0.1, 1: 0.1, 1.5: 0.1, 2: 0.1, 2.5: 0.1}
X, Y = blobs(300, spread=3)
OLD = SVC().fit(*blobs(spread=3, seed=1))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_pac_bayes_with_a_given_prior(n_classes):
    X, y = blobs(300, n_classes, spread=3)
    old = SVC().fit(*blobs(200, n_classes, spread=3, seed=1))
    model = PriorSVC(prior=old, eta=0.7, C=0.05, gamma=0.2).fit(X, y)
    f, coef = model.decision_function(X), model.dual_coef_
    if n_classes == 2:
        leads = (f * (2 * y - 1))[:, None]
    else:
        leads = np.array([row[c] - np.delete(row, c) for row, c in zip(f, y, strict=True)]) / 2**0.5
        coef = coef - coef.mean(axis=0)
    squared_norm = np.trace(coef @ (rbf_kernel(model.support_vectors_, gamma=0.2) + 0.09) @ coef.T)

    def bound(kappa, theta):
        risk = np.minimum(ndtr(theta - kappa * leads / 1.09**0.5).sum(axis=1), 1).mean()
        c = kappa**2 * squared_norm / 2 + math.log(34 / SHIFTS[theta] / 0.05) + log_xi(300)
        return kl_inverse(risk, c / 300)

    kappas, cert = [2 ** (i / 2) / 0.7 for i in range(-8, 25)], model.bound(n_candidates=1)
    error = min(bound(kappa, theta) / ndtr(theta) for kappa in kappas for theta in SHIFTS)
    assert cert.error_bound == pytest.approx(error, rel=1e-7)
    assert cert.gibbs_bound == pytest.approx(min(bound(k, 0) for k in kappas), rel=1e-7)
    assert (cert.prior, Certificate.from_json(cert.to_json())) == ("given", cert)


def test_with_eta_zero_it_is_the_zero_prior_at_one_scales_share():
    given = PriorSVC(prior=OLD, eta=0).fit(X, Y).bound(n_candidates=1)
    zero = PriorSVC(eta=0).fit(X, Y).bound(prior="zero", n_candidates=34)
    assert given.error_bound == pytest.approx(zero.error_bound, rel=1e-9)


def test_compression_counts_the_whole_margin_and_pays_for_eta_and_the_prior():
    model = PriorSVC(prior=OLD, eta=1.5, gamma=0.2, tol=1e-9).fit(X, Y)
    k = np.sum((2 * Y - 1) * model.decision_function(X) <= 1 + 1e-6)
    terms = model.bound(method="compression", n_candidates=1).error_terms
    assert (terms.k, terms.bound) == (k, epsilon(k, 300, -math.log(0.05) - math.log(0.8)))

    def price(**params):
        fit = PriorSVC(gamma=0.2, **params).fit(X, Y)
        return fit.bound(method="compression").error_terms.prices["settings"]

    assert price(prior=OLD, eta=0) - price() == pytest.approx(2 * math.log(8))


def test_the_other_priors_do_not_apply():
    model = PriorSVC(prior=OLD).fit(X, Y)
    assert model.bound(prior="auto") == model.bound()
    with pytest.raises(ValueError, match='only prior="given"'):
        model.bound(prior="crossfit")
    with pytest.raises(ValueError, match="prior of your own"):
        PriorSVC().fit(X, Y).bound(prior="given")


def test_a_search_counts_each_prior_and_pays_for_eta_in_compression_alone():
    grid = {"prior": [OLD, SVC(C=3).fit(*blobs(seed=2))], "eta": [1, 2, 3], "C": [0.1, 1]}
    search = BoundSearch(PriorSVC(gamma=0.2), grid).fit(X, Y)
    for method, count in (("pac-bayes", 2), ("compression", 12)):
        terms = search.best_estimator_.bound(method=method).error_terms
        assert terms.prices["settings"] == pytest.approx(math.log(count))
    alone = PriorSVC(gamma=0.2, **search.best_params_).fit(X, Y)
    np.testing.assert_allclose(search.decision_function(X), alone.decision_function(X), atol=0.01)
