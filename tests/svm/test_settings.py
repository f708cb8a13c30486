"""The settings that are taken from the rows."""

import math

import defaults
import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300)
NEW, NEW_Y = blobs(3000, seed=1)


@pytest.mark.parametrize(
    ("params", "diagonal"),
    [
        ({"kernel": "linear"}, lambda rows: (rows**2).sum(axis=1)),
        ({"kernel": "poly", "gamma": 0.5}, lambda rows: (0.5 * (rows**2).sum(axis=1)) ** 3),
    ],
)
@pytest.mark.parametrize("factor", [0.01, 0.3, 3])
def test_the_intercepts_scale_is_a_power_of_two_that_is_paid_for(params, diagonal, factor):
    rows = factor * X
    exponent = round(math.log2(diagonal(rows).mean()) / 2)
    model = PriorSVC(C=0.01, **params).fit(rows, Y)
    assert model.intercept_scaling_ == 2.0**exponent
    assert (
        PriorSVC(C=0.01, **params).fit(sparse.csr_array(rows), Y).intercept_scaling_ == 2**exponent
    )
    price = math.log(4 * abs(exponent) * (abs(exponent) + 1) or 2)
    for method in ("pac-bayes", "compression"):
        prices = model.bound(method=method, n_candidates=1).error_terms.prices
        assert prices["intercept_scaling"] == pytest.approx(price)


def test_the_other_kernels_and_a_given_scale_pay_nothing_more():
    for params, scaling in (({}, 0.3), ({"kernel": "linear", "intercept_scaling": 5}, 5)):
        model = PriorSVC(**params).fit(X, Y)
        assert model.intercept_scaling_ == scaling
        assert "intercept_scaling" not in model.bound().error_terms.prices


def test_rows_of_zeros_and_rows_without_weight():
    assert PriorSVC(kernel="linear").fit(0 * X, Y).intercept_scaling_ == 1
    rows = np.vstack([X, np.full(4, 1e4)])
    weighted = PriorSVC(kernel="linear").fit(rows, [*Y, 0], [1] * len(Y) + [0])
    assert weighted.intercept_scaling_ == PriorSVC(kernel="linear").fit(X, Y).intercept_scaling_


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_the_plain_svm_is_as_accurate_as_svc_on_columns_far_from_zero(kernel):
    shift = np.array([20, -5, 0, 0])
    ours, theirs = (
        svm.fit(X + shift, Y).score(NEW + shift, NEW_Y)
        for svm in (PriorSVC(kernel=kernel, eta=0), SVC(kernel=kernel))
    )
    assert ours > theirs - 0.01


def test_a_search_takes_the_scale_from_its_reserved_rows_for_free():
    model = make_pipeline(StandardScaler(), PriorSVC(kernel="linear"))
    search = BoundSearch(model, {"priorsvc__C": [1]}).fit(X, Y)
    assert search.best_estimator_[-1].intercept_scaling_ == 2
    assert "intercept_scaling" not in search.certificate_.error_terms.prices
    bare = BoundSearch(PriorSVC(kernel="linear"), {"C": [1]}).fit(X, Y)
    assert "intercept_scaling" in bare.certificate_.error_terms.prices


@pytest.mark.parametrize("kernel", defaults.KERNELS)
@pytest.mark.parametrize("shape", defaults.SHAPES)
def test_the_default_model_is_as_accurate_as_svc(shape, kernel):
    ours, theirs = defaults.accuracies(shape, kernel, seed=0)
    assert ours > theirs - 0.02


def test_default_pairs_are_as_accurate_as_svc():
    rows, y = load_digits(return_X_y=True)
    svms = PriorSVC(kernel="linear", multi_class="ovo"), SVC(kernel="linear")
    models = [make_pipeline(StandardScaler(), svm).fit(rows[::6], y[::6]) for svm in svms]
    assert models[0].score(rows, y) > models[1].score(rows, y) - 0.01


@pytest.mark.parametrize(
    ("factor", "eta", "scaling", "price"), [(0.01, 1, 0.3, 2), (0.4, 1, 0.3, 2), (3, 1 / 64, 8, 48)]
)
def test_a_kernel_matrix_gets_its_eta_and_intercept_from_its_diagonal(factor, eta, scaling, price):
    model = PriorSVC(kernel="precomputed").fit(factor**2 * X @ X.T, Y)
    assert (model.eta_, model.intercept_scaling_) == (eta, scaling)
    prices = model.bound(n_candidates=1).error_terms.prices
    assert prices["intercept_scaling"] == pytest.approx(math.log(price))


@pytest.mark.parametrize(
    ("params", "options", "is_paid"),
    [
        ({"fit_intercept": False}, {"prior": "crossfit"}, True),
        ({"intercept_scaling": 1}, {"prior": "crossfit"}, True),
        ({}, {"prior": "crossfit", "scaled": True}, True),
        ({}, {"prior": "crossfit"}, False),
        ({"fit_intercept": False}, {"prior": "expectation"}, False),
        ({"fit_intercept": False}, {"method": "compression"}, False),
    ],
)
def test_only_the_folds_pay_for_an_automatic_eta_and_only_once(params, options, is_paid):
    model = PriorSVC(kernel="linear", **params).fit(3 * X, Y)
    assert model.eta_ == 1 / 64
    prices = model.bound(n_candidates=1, **options).error_terms.prices
    assert prices.get("eta", 0) == pytest.approx(is_paid * 2 * math.log(48))


def test_the_rbf_kernel_and_a_learned_prior_keep_an_eta_of_one():
    for model in (PriorSVC(), PriorSVC(kernel="linear", prior="learned")):
        assert model.fit(3 * X, Y).eta_ == 1
        assert "eta" not in model.bound(prior="crossfit").error_terms.prices
