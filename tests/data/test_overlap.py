import numpy as np
import pytest

from pbsvm.data.overlap import Overlap


@pytest.mark.parametrize("n_shared", [0, 3, 40])
def test_a_swapped_overlap_is_the_overlap_of_the_swapped_tables(n_shared):
    rows = np.random.default_rng(0).integers(2000, size=300)
    known = np.append(rows[:n_shared], np.arange(5000, 5010))
    swapped = Overlap(rows, known).swapped()
    expected = Overlap(known, rows)
    for name, value in vars(expected).items():
        np.testing.assert_array_equal(vars(swapped)[name], value)
    assert swapped.count == expected.count == n_shared
