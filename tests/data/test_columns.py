"""What a column is taken to hold."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pbsvm.data import columns

RANDOM = np.random.default_rng(0)
INCOMES = RANDOM.choice(10**6, 300, replace=False)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("a", RANDOM.permutation(1200)[:300], columns.IDENTIFIERS),
        ("a", np.sort(INCOMES[:10]), columns.IDENTIFIERS),
        ("case no", INCOMES, columns.IDENTIFIERS),
        ("income", INCOMES, columns.NUMBERS),
        ("paid", INCOMES, columns.NUMBERS),
        ("PassengerId", INCOMES, columns.IDENTIFIERS),
        ("store_id", INCOMES % 5, columns.NUMBERS),
        ("Unnamed: 0", INCOMES[:20], columns.IDENTIFIERS),
        (0, np.arange(300), columns.NUMBERS),
        ("a", [True, None, False, True], columns.NUMBERS),
        ("a", [Decimal("1.5"), None], columns.NUMBERS),
        ("a", pd.Categorical([1, 2, None, 1]), columns.CODES),
        ("a", ["1", "2", "1", "3+"], columns.CATEGORIES),
        ("a", ["x", 1, None, "x"], columns.CATEGORIES),
        ("a", ["?", *map(str, INCOMES / 7)], columns.NUMBERS_AS_TEXT),
        ("a", [f"K{number}" for number in INCOMES], columns.IDENTIFIERS),
        ("a", ["more than ten years", "less than ten years"] * 9, columns.CATEGORIES),
        ("a", [f"it cost {number}" for number in INCOMES], columns.FREE_TEXT),
        ("a", [None, None], columns.EMPTY),
        ("a", ["", None], columns.EMPTY),
    ],
)
def test_kinds(name, cells, kind):
    assert columns.kind_of(name, pd.Series(cells)) == kind


def test_a_cell_reads_alike_whatever_its_neighbours_make_of_the_columns_type():
    for cells in ([1, 2], [1.0, 2.0, np.nan], ["1", "2", "x"], [1, "2", pd.NA]):
        assert columns.as_texts(pd.Series(cells))[:2].tolist() == ["1", "2"]
        assert columns.as_numbers("a", pd.Series(cells), allows_marks=True)[:2].tolist() == [1, 2]
