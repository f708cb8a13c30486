import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from pbsvm.bounds.kl import approximate_kl_inverse, clopper_pearson, kl, kl_inverse, log_xi


def exact_kl(q, p):
    q, p = mp.mpf(q), mp.mpf(p)
    return (q * mp.log(q / p) if q else 0) + (1 - q) * mp.log((1 - q) / (1 - p))


def test_reference_values():
    assert kl_inverse(0.1, 0.05) == pytest.approx(0.220078601107, abs=1e-12)
    assert kl_inverse(0, 0.05) == pytest.approx(0.048770575499, abs=1e-12)
    assert math.exp(log_xi(10)) == pytest.approx(4.66021568, rel=1e-9)
    assert math.exp(log_xi(1000)) == pytest.approx(40.303212926, rel=1e-9)


@pytest.mark.parametrize("q", [0, 5e-324, 1e-300, 1e-17, 1e-6, 0.3, 0.5, 1 - 1e-9, 1 - 2**-53])
@pytest.mark.parametrize("budget", [1e-300, 1e-30, 1e-12, 1e-3, 1, 30, 800])
def test_inverse_is_rounded_up_and_tight_at_the_extremes(q, budget):
    p = kl_inverse(q, budget)
    just_below = max(q, np.nextafter(p * (1 - 1e-11), 0))
    with mp.workdps(700):
        assert p == 1 or exact_kl(q, p) >= budget
        assert exact_kl(q, just_below) <= budget


@pytest.mark.parametrize(("q", "budget"), [(1, 0.1), (math.nan, 1), (0.1, math.nan), (0, math.inf)])
def test_inverse_is_one_when_nothing_is_known(q, budget):
    assert kl_inverse(q, budget) == 1


@given(st.floats(0, 1), st.floats(1e-7, 50))
def test_rough_inverse_follows_the_exact_one(q, budget):
    rough = approximate_kl_inverse(np.array([q]), np.array([budget]))[0]
    assert rough == pytest.approx(kl_inverse(q, budget), abs=1e-8)


@pytest.mark.parametrize("m", [1, 2, 18, 143, 144, 145, 3000])
def test_xi_equals_its_defining_sum(m):
    with mp.workdps(40):
        shares = [mp.mpf(k) / m for k in range(m + 1)]
        total = mp.fsum(mp.binomial(m, k) * p**k * (1 - p) ** (m - k) for k, p in enumerate(shares))
        assert 0 <= log_xi(m) - mp.log(total) < 1e-12


@pytest.mark.parametrize(("errors", "n"), [(0, 1), (0, 59), (7, 227), (99, 100), (5000, 10**6)])
def test_clopper_pearson_is_the_beta_quantile(errors, n):
    assert clopper_pearson(errors, n, 0.05) == pytest.approx(beta.isf(0.05, errors + 1, n - errors))
    assert clopper_pearson(n, n, 0.05) == 1


@pytest.mark.parametrize("delta", [1e-20, 1e-200, 1e-250, 1e-300, 5e-324])
@pytest.mark.parametrize(("errors", "n"), [(0, 5000), (3, 800), (30, 5000), (300, 2000)])
def test_clopper_pearson_is_valid_in_the_far_tail(errors, n, delta):
    with mp.workdps(60):
        p = mp.mpf(clopper_pearson(errors, n, delta))
        tail = mp.fsum(mp.binomial(n, k) * p**k * (1 - p) ** (n - k) for k in range(errors + 1))
        assert delta / 1e4 < tail <= delta


def test_the_divergence_from_a_sure_error():
    assert kl(0.3, 1.0) == math.inf
    assert kl(1.0, 1.0) == 0
