"""The test of all thresholds at once, against reference values and a second derivation."""

import numpy as np
import oracle
import pytest
from scipy import stats

from pbsvm.bounds import boundary as module
from pbsvm.bounds.boundary import boundary, boundary_at, rows_needed
from pbsvm.bounds.holdout import any_count_terms


@pytest.mark.parametrize(
    ("n", "alpha", "delta", "step", "crossing", "least", "last"),
    [
        (125, 0.05, 0.05, 5, 0.049177, 67, 1),
        (500, 0.02, 0.05, 10, 0.047973, 192, 3),
        (500, 0.05, 0.05, 17, 0.049705, 88, 14),
        (2000, 0.05, 0.04, 25, 0.039296, 105, 75),
    ],
)
def test_reference_values(n, alpha, delta, step, crossing, least, last):
    found = boundary(n, alpha, delta)
    allowed = found.allowed(np.arange(n + 1))
    assert (found.step, np.argmax(allowed >= 0), allowed[n]) == (step, least, last)
    assert found.crossing == pytest.approx(crossing, abs=1e-6)


def test_the_reference_value_of_a_count_at_all_thresholds():
    assert any_count_terms(10, 200, 0.005, 1).bound == pytest.approx(0.134487349, abs=1e-9)
    assert any_count_terms(5, 5, 0.05, 1).bound == any_count_terms(0, 0, 0.05, 1).bound == 1


@pytest.mark.parametrize("alpha", [0.01, 0.2, 0.5, 0.9])
@pytest.mark.parametrize(("n", "delta"), [(1, 0.3), (40, 0.04), (300, 0.24), (400, 1e-9)])
def test_against_a_walk_of_single_steps(n, alpha, delta):
    found = boundary(n, alpha, delta)
    expected = oracle.acceptance_boundary(n, alpha, delta)
    np.testing.assert_array_equal(found.allowed(np.arange(1, n + 1)), expected)
    assert found.crossing == pytest.approx(oracle.crossing(expected, alpha), rel=1e-6)
    assert (expected[-1] >= 0) == (n >= rows_needed(alpha, delta))


@pytest.mark.parametrize("alpha", [0.05, 0.6])
def test_a_boundary_with_few_corners_has_the_chance_that_it_claims(alpha, monkeypatch):
    monkeypatch.setattr(module, "_EVERY_SIZE", 100)
    monkeypatch.setattr(module, "_GROWTH", 1.2)
    found = boundary_at.__wrapped__(2000, alpha, 0.04, 16)
    sizes = np.arange(1, 2001)
    allowed = found.allowed(sizes)
    assert found.crossing == pytest.approx(oracle.crossing(allowed, alpha), rel=1e-6)
    # The proof needs one loss fewer, or one right row more, never to undo a pass.
    assert set(np.diff(allowed)) == {0, 1}
    assert (stats.binom.cdf(allowed, sizes, alpha) <= 0.01).all()


def test_a_walk_that_is_all_but_sure_to_cross_has_chance_one():
    assert boundary_at(2000, 0.05, 1 - 1e-13, 0).crossing == pytest.approx(1)
