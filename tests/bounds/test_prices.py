import math

import numpy as np
import pytest
from samples import blobs
from sklearn.svm import SVC

from pbsvm import PriorSVC, svc_bound
from pbsvm.bounds.prices import CLASS_WEIGHT, CODES, INVERSE_VARIANCE, integer_price, number_price
from pbsvm.svm.settings import check_settings
from pbsvm.tuning.defaults import DEFAULTS

X, Y = blobs(80)
CHANGES = {
    "kernel": {"kernel": "poly"},
    "gamma": {"gamma": 0.123},
    "fit_intercept": {"fit_intercept": False},
    "intercept_scaling": {"intercept_scaling": 0.77},
    "prior": {"prior": "learned"},
    "C": {"C": 0.37},
    "eta": {"eta": 2.5},
    "class_weight": {"class_weight": {0: 2.0}},
    "solver": {"solver": "cvxpy"},
    "tol": {"tol": 1e-4},
    "max_iter": {"max_iter": 500},
    "cache_size": {"cache_size": 10},
}
SHAPE_FEATURES = ("kernel", "gamma", "fit_intercept", "intercept_scaling", "prior")


def price(bound_prior, **params):
    terms = PriorSVC(random_state=0, **params).fit(X, Y).bound(prior=bound_prior).error_terms
    return terms.prices["settings"] / len(terms.parts)


def test_numbers_have_total_mass_at_most_one():
    short = {float(f"{digits}e{power}") for digits in range(1, 1000) for power in range(-9, 9)}
    assert 0.5 < sum(math.exp(-number_price(value)) for value in short) < 1
    # Every number of n digits and exponent e has one price, and there are at most 9·10ⁿ⁻¹.
    total = sum(
        9 * 10 ** (n - 1) * math.exp(-number_price(float(f"1.{'1' * (n - 1)}e{e}")))
        for n in range(1, 16)
        for e in range(-300, 301)
    )
    assert total + 1 / 16 <= 1  # the share of all longer numbers


@pytest.mark.parametrize("code", [*CODES.values(), CLASS_WEIGHT, INVERSE_VARIANCE])
def test_each_code_has_total_mass_at_most_one(code):
    named = sum(math.exp(-code.price(value)) for value in (code.default, *code.specials))
    signs = (1, -1) if code.is_signed else (1,)
    numbers = sum(
        math.exp(number_price(77) - code.price(77 * sign)) for sign in signs if code.has_numbers
    )
    assert named + numbers <= 1 + 1e-12


def test_whole_numbers_have_total_mass_at_most_one():
    assert 0.999 < sum(math.exp(-integer_price(j)) for j in range(-2000, 2001)) < 1


def test_a_number_is_priced_by_its_shortest_form():
    assert math.exp(-number_price(0.025)) == pytest.approx(1 / 6 / 90 * (2 / 3) / (3 * 4))
    assert number_price(1000) == number_price(1e3) == number_price(np.float64(7000))


def test_one_against_one_and_automatic_eta_fit_in_the_share_that_other_codes_leave():
    def mass(name):
        code = CODES[name]
        return sum(math.exp(-code.price(value)) for value in (code.default, *code.specials))

    with_ovo = 1 + math.exp(-CODES["multi_class"].price("ovo"))
    with_auto = 1 + math.exp(-CODES["eta"].price("auto"))
    assert with_ovo * with_auto * mass("kernel") * mass("fit_intercept") <= 1


def test_the_defaults_are_the_cheap_values():
    defaults = PriorSVC().get_params()
    assert {name: defaults[name] for name in CODES} == DEFAULTS
    chosen = check_settings(defaults, np.arange(2)).chosen(list(CODES))
    assert chosen == {name: code.default for name, code in CODES.items()}
    assert set(defaults) - set(CODES) == {"random_state", "verbose", "decision_function_shape"}


@pytest.mark.parametrize("name", CHANGES)
def test_what_is_free_and_what_is_paid_for(name):
    assert price("crossfit", **CHANGES[name]) > price("crossfit")
    is_paid = price("expectation", **CHANGES[name]) > price("expectation")
    assert is_paid == (name in SHAPE_FEATURES)


def test_a_learned_prior_pays_for_all_that_shapes_it():
    base = price("learned", prior="learned")
    assert price("learned", prior="learned", C=0.37, eta=31) == base
    paid = [{"prior_C": 3}, {"prior_size": 0.4}, {"class_weight": "balanced"}, {"tol": 0.01}]
    assert all(price("learned", prior="learned", **change) > base for change in paid)


def test_gamma_from_the_data_is_paid_for_on_top_of_the_list():
    clf = PriorSVC().fit(3 * X, Y)
    r = float(f"{1 / (3 * X).var():.2g}")
    assert clf.gamma_ == r / 4
    prices = clf.bound(n_candidates=5).error_terms.prices
    assert prices["settings"] == pytest.approx(math.log(5))
    assert prices["gamma"] == pytest.approx(math.log(8) + number_price(r))
    assert svc_bound(SVC().fit(X, Y), X, Y, n_candidates=1).error_terms.prices["gamma"] > 35


def test_a_price_shrinks_delta_everywhere():
    clf = PriorSVC(gamma=0.2).fit(X, Y)
    for prior in ("expectation", "crossfit"):
        listed, alone = (
            clf.bound(0.05, prior, n_candidates=50),
            clf.bound(1e-3, prior, n_candidates=1),
        )
        assert listed.error_bound == pytest.approx(alone.error_bound)
        assert listed.error_terms.parts[0].radius == pytest.approx(
            alone.error_terms.parts[0].radius
        )


@pytest.mark.parametrize(("name", "value"), [("C", math.inf), ("C", -1), ("prior", 2)])
def test_a_value_outside_its_code_has_no_price(name, value):
    with pytest.raises(ValueError, match="No union bound covers .* Pass n_candidates"):
        CODES[name].price(value)
