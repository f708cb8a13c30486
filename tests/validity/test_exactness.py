"""A short run of the Monte Carlo checks that can fail."""

import exactness
import pytest


@pytest.mark.parametrize("name", exactness.CHECKS)
def test_the_bound_holds_and_its_planted_fault_is_caught(name):
    real, faulty = exactness.count_false(name, 0.05, 16)
    assert real <= exactness.allowed(0.05, 16) < faulty
