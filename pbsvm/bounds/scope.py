"""The rows that one figure is about, and the independent draws that they came in."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from pbsvm._typing import Array


class ScopeName(NamedTuple):
    """What a figure is about."""

    #: The class, or None for all of them.
    label: Any = None
    #: A column and its value, or None for all the rows.
    subgroup: tuple[Any, Any] | None = None


EVERYTHING = ScopeName()


class Scope:
    """`draws` numbers each row's draw, and `rows` marks the counted rows that `name` takes in."""

    def __init__(self, draws: Array, rows: Array, name: ScopeName = EVERYTHING) -> None:
        self.draws, self.rows, self.name = draws, rows, name
        self._draw_sizes = self._sizes(rows)
        self.size = int(np.count_nonzero(self._draw_sizes))

    def count(self, marked: Array) -> int:
        """How many of the figure's draws hold a marked row, whether that row is in scope or not."""
        return int(np.count_nonzero((self._sizes(marked) > 0) & (self._draw_sizes > 0)))

    @property
    def weights(self) -> Array:
        """For each row in scope, its share of its own draw."""
        return 1 / self._draw_sizes[self.draws[self.rows]]

    def total(self, marked: Array) -> float:
        """The sum of the draws' shares of marked rows: exact if whole, and else rounded up."""
        counts = np.bincount(self._draw_sizes[self.draws[self.rows & marked]])
        exact = sum(Fraction(int(counts[size]), int(size)) for size in np.flatnonzero(counts))
        return float(exact) if float(exact) >= exact else math.nextafter(float(exact), math.inf)

    def means(self, values: Array) -> Array:
        """For each of the figure's draws, the mean of its rows' values."""
        sizes = self._draw_sizes
        totals = np.bincount(self.draws[self.rows], values[self.rows], len(sizes))
        return totals[sizes > 0] / sizes[sizes > 0]

    def _sizes(self, marked: Array) -> Array:
        return np.bincount(self.draws[marked], minlength=len(self.draws))
