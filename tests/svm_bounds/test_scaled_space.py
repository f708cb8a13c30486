"""The bound that pays for a scaler, against reference values and a second derivation."""

import numpy as np
import oracle
import pytest
from samples import blobs, figures
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, minmax_scale, scale
from sklearn.svm import SVC

from pbsvm import Certificate, PriorSVC, svc_bound
from pbsvm.bounds.pac_bayes.priors import EXPECTATION
from pbsvm.svm import state
from pbsvm.svm_bounds import scaled_space as module
from pbsvm.svm_bounds.scaled_space import scaled_space

PRIORS = ("zero", "expectation", "crossfit", "anchored", "auto")


def reference_rows(name):
    if name == "cancer":
        X, y = load_breast_cancer(return_X_y=True)
        return scale(X), y, np.arange(len(y)) % 19 == 0
    X, y = load_digits(return_X_y=True)
    return minmax_scale(X), y % 2, np.arange(len(y)) % 20 == 0


def space_of(model, seed=0):
    fit = state.load(model)
    space = scaled_space(fit, seed)
    space.evaluate([fit.model.predictor])
    return space, fit.model.predictor


@pytest.mark.parametrize(
    ("name", "params", "n_named", "price", "norm", "expected"),
    [
        (
            "cancer",
            {"gamma": 0.01, "C": 10},
            0,
            74.0826,
            15.6187,
            [0.81186, 0.47527, 0.42363, 0.28213],
        ),
        (
            "cancer",
            {"kernel": "linear", "C": 0.1},
            0,
            0.6931,
            11.1502,
            [0.28562, 0.15055, 0.18878, 0.12087],
        ),
        (
            "digits",
            {"gamma": 0.1, "C": 1},
            8,
            293.3823,
            16.5599,
            [0.81515, 0.4846, 0.43404, 0.28569],
        ),
    ],
)
@pytest.mark.usefixtures("radius_of_format_5")
def test_reference_values(name, params, n_named, price, norm, expected):
    X, y, reserved = reference_rows(name)
    model = PriorSVC(eta=4, intercept_scaling=1, tol=1e-6, **params).fit(X, y, reserved=reserved)
    certs = [model.bound(prior=p, n_candidates=1, scaled=True) for p in ("expectation", "anchored")]
    np.testing.assert_allclose(np.ravel([figures(cert) for cert in certs]), expected, rtol=1e-3)
    for cert in certs:
        assert cert.error_terms.scaler.n_named == n_named
        assert cert.error_terms.prices["scaler"] == pytest.approx(price, abs=1e-4)
        assert cert.n_samples == len(y) - reserved.sum() - n_named
    space, w = space_of(model)
    assert space.norm(w)[1] == pytest.approx(norm, rel=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_bound_agrees_with_explicit_features_of_the_raw_rows(kernel, n_classes):
    raw, y = blobs(150, n_classes, features=2, spread=4)
    raw = raw * [1000, 0.01] + [5, -3]
    is_anchor = np.arange(150) % 5 == 0
    svc = PriorSVC(kernel=kernel, gamma=0.4, intercept_scaling=0.5, tol=1e-6)
    model = make_pipeline(StandardScaler(), svc).fit(raw, y, priorsvc__reserved=is_anchor)
    cert = svc.bound(n_candidates=1)

    if kernel == "linear":
        features, w, price = oracle.scaled_linear(raw, is_anchor, model.decision_function)
    else:
        gammas = 0.4 / model[0].scale_ ** 2
        features, w, price = oracle.scaled_rbf(raw, is_anchor, gammas, svc.dual_coef_.T, 0.5)
    np.testing.assert_allclose(np.squeeze(features @ w), model.decision_function(raw), atol=1e-6)
    psi = (features / np.linalg.norm(features, axis=1, keepdims=True))[~is_anchor]
    counted = y[~is_anchor]
    mean = oracle.centred(psi.T @ oracle.signs(counted, n_classes) / 120)
    delta = 0.025 * np.exp(-price)
    radius = oracle.radius(psi, oracle.signs(counted, n_classes), 120, 2 * delta)
    menu = oracle.even(EXPECTATION.default_scales)
    expected = oracle.bounds(psi, counted, oracle.unit(w), [(120, mean)], menu, delta, radius)
    assert cert.error_terms.prices["scaler"] == pytest.approx(price)
    np.testing.assert_allclose(figures(cert), expected, rtol=1e-3)
    assert cert.error_bound < 1


def with_rare_columns(n_classes=2):
    """Some columns are constant on nearly all the rows, and one on all of them."""
    X, y = blobs(400, n_classes, spread=4)
    rare = np.zeros((400, 3))
    rare[[7, 90, 333], 0] = [2, -1, 5]
    rare[:, 1] = 3
    rare[[11, 200], 1] = 4
    return np.hstack([X, rare]), y


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_space_is_the_same_whatever_the_scaler(kernel):
    """With gamma's widths held still, nothing in it depends on the scaler or on a counted row."""
    X, y = with_rare_columns()
    is_anchor = np.arange(400) % 13 == 0
    model = PriorSVC(kernel=kernel, gamma=0.2)
    first, _ = space_of(model.fit(X, y, reserved=is_anchor))
    assert np.flatnonzero(first.named).tolist() == [7, 11]

    # These factors are too close to 1 to move a width.
    factors = (
        np.array([3, -0.1, 7, 1, 0.02, -5, 1]) if kernel == "linear" else 1 + 1e-3 * (X[0] != 0)
    )
    changed = (X - 4) * factors
    changed[100] *= 1.5 ** (np.arange(7) < 4)
    second, _ = space_of(model.fit(changed, y, reserved=is_anchor))
    assert second.scaler == first.scaler
    others = np.arange(400) != 100
    np.testing.assert_allclose(abs(second.sample.X[others]), abs(first.sample.X[others]), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("prior", PRIORS)
def test_sparse_rows_classes_and_groups(kernel, prior):
    X, y = with_rare_columns(3)
    groups = np.arange(400) // 2
    certs = []
    for rows in (X, sparse.csr_array(X)):
        model = make_pipeline(MaxAbsScaler(), PriorSVC(kernel=kernel, gamma=3, C=3, tol=1e-7))
        certs.append(model.fit(rows, y)[-1].bound(prior=prior, per_class=True, groups=groups))
    np.testing.assert_allclose(figures(certs[0]), figures(certs[1]), rtol=1e-3)
    for cert in certs:
        assert all(terms.scaler for terms in cert.all_terms)
        assert cert.n_rows == 2 * cert.n_samples == 2 * (200 - cert.error_terms.n_drawn)
        assert cert.gibbs_bound < 0.8
        assert Certificate.from_json(cert.to_json()) == cert


def test_a_named_group_is_left_out_whole_and_is_no_anchor():
    X, y = with_rare_columns()
    groups = np.arange(400) // 2
    model = PriorSVC().fit(X, y, reserved=groups % 6 == 2)
    cert = model.bound(prior="anchored", groups=groups, scaled=True)
    assert cert.error_terms.scaler.n_named == 2
    assert cert.n_rows == 400 - 66 - 4
    assert len(cert.error_terms.eigenvalues) == 66


def test_the_stretched_prior_and_the_published_form():
    X, y = blobs(400, spread=4)
    svc = make_pipeline(StandardScaler(), PriorSVC(C=0.1, eta=10)).fit(X, y)[-1]
    stretched = svc.bound(form="published", scales=[16], tau=2)
    assert stretched.gibbs_terms.parts[0].tau == 2
    assert stretched.gibbs_terms.scaler
    assert stretched.error_bound == 2 * stretched.gibbs_bound < 1


def test_the_widths_replace_the_price_of_gamma():
    X, y = blobs(200)
    paid = []
    for gamma in ("scale", 0.25, 0.2512345):
        prices = PriorSVC(gamma=gamma).fit(X, y).bound(scaled=True).error_terms.prices
        assert "gamma" not in prices
        paid.append(prices["settings"])
    assert paid == pytest.approx([4 * np.log(4 / 3)] * 3)


def test_blocks_bound_a_norm_from_above_and_closely(monkeypatch):
    X, y = blobs(5000, spread=3)
    model = PriorSVC().fit(X, y)
    found = []
    for n_blocks in (4, 1):
        monkeypatch.setattr(module, "_MOST_BLOCKS", n_blocks)
        space, w = space_of(model)
        found.append([space.norm(v)[1] ** 2 for v in (w, space.mean_of(~space.sample.reserved))])
    excess = np.subtract(*found)
    assert 0 < excess[0] < 2e-4 * found[1][0]
    assert 0 < excess[1] < 5 / len(y)


def private_columns(n_rows, seed):
    """Each row has a large value in a column of its own, which no new row is likely to share."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    places = (np.arange(n_rows), random.integers(50_000, size=n_rows))
    rare = sparse.csr_array((np.full(n_rows, 1e3), places), (n_rows, 50_000))
    return sparse.hstack([sparse.csr_array(np.tile(1.0 * y[:, None], 1500)), rare]).tocsr(), y


def test_a_scaler_that_makes_the_ordinary_bound_false():
    X, y = private_columns(300, 0)
    model = make_pipeline(StandardScaler(with_mean=False), PriorSVC(gamma=0.0003)).fit(X, y)
    error = 1 - model.score(*private_columns(1000, 1))
    by_hand = PriorSVC(gamma=0.0003).fit(model[0].transform(X), y)
    assert by_hand.bound(scaled=False).error_bound < 0.2 < 0.4 < error
    assert model[-1].bound().error_bound == by_hand.bound().error_bound == 1


@pytest.mark.parametrize(
    ("X", "params", "cause"),
    [
        (np.array([[0.0], [1.0]]), {}, "too few rows"),
        (blobs(40)[0], {"gamma": 0}, "gamma is 0"),
        (np.eye(40), {}, "a column that the others lack"),
        (blobs(40)[0] * [1, 1, 1, 1e-170], {}, "too large or too small"),
        (blobs(40)[0] * [1, 1, 1, 1e110], {"kernel": "linear", "max_iter": 1}, "too large"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_where_no_space_exists_the_bounds_are_one(X, params, cause):
    model = PriorSVC(**params).fit(X, np.arange(len(X)) % 2)
    cert = model.bound(prior="auto", scaled=True, per_class=True)
    assert figures(cert).tolist() == [1] * 4
    assert cause in " ".join(cert.notes)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_svc_is_no_looser_than_the_same_model_as_a_prior_svc(kernel):
    X, y = load_breast_cancer(return_X_y=True)
    theirs = make_pipeline(StandardScaler(), SVC(kernel=kernel, C=0.3)).fit(X, y)
    ours = make_pipeline(StandardScaler(), PriorSVC(kernel=kernel, C=0.3, eta=0)).fit(X, y)
    cert = svc_bound(theirs, X, y)
    assert cert.error_bound < ours[-1].bound().error_bound + 0.03
    assert ("intercept choice" in cert.error_terms.prices) == (kernel == "rbf")
