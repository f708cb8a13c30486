"""The rows that one bound is about, and the independent draws that they came in."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from pbsvm._typing import Array, Label


class ScopeName(NamedTuple):
    """What a bound is about."""

    #: The class, or None for all of them.
    label: Label = None
    #: A column and its value, or None for all the rows.
    subgroup: tuple[Any, Any] | None = None


EVERYTHING = ScopeName()


#: The positions of each subgroup's rows, by its column and value. A missing value is None.
Subgroups = dict[tuple[Any, Any], Array]


class Scope:
    """The counted rows that `name` takes in, given by their ascending positions.

    `groups` numbers the group of every row, in scope or not. Without it each row is a sample.
    """

    def __init__(self, groups: Array | None, rows: Array, name: ScopeName = EVERYTHING) -> None:
        self.groups = groups
        self.rows = rows
        self.name = name
        self.size = len(rows) if groups is None else len(np.unique(groups[rows]))

    def _draws(self) -> tuple[Array, Array]:
        """For each row in scope, the number of its sample there; and the samples' sizes."""
        if self.groups is None:
            return np.arange(self.size), np.ones(self.size, np.intp)
        _, draws, sizes = np.unique(self.groups[self.rows], return_inverse=True, return_counts=True)
        return draws, sizes

    def count(self, marked: Array) -> int:
        """How many of the samples hold a marked row, whether that row is in scope or not."""
        if self.groups is None:
            return int(np.count_nonzero(marked[self.rows]))
        return len(np.intersect1d(self.groups[self.rows], self.groups[marked]))

    @property
    def weights(self) -> Array:
        """For each row in scope, its share of its own draw."""
        draws, sizes = self._draws()
        return 1 / sizes[draws]

    def total(self, marked: Array) -> float:
        """The sum of the samples' shares of marked rows: exact if whole, and else rounded up."""
        if self.groups is None:
            return float(self.count(marked))
        draws, sizes = self._draws()
        counts = np.bincount(sizes[draws[marked[self.rows]]])
        exact = sum(Fraction(int(counts[size]), int(size)) for size in np.flatnonzero(counts))
        return float(exact) if float(exact) >= exact else math.nextafter(float(exact), math.inf)

    def means(self, values: Array) -> Array:
        """For each of the bound's samples, the mean of its rows' values."""
        draws, sizes = self._draws()
        return np.bincount(draws, values[self.rows], len(sizes)) / sizes


def scopes_of(
    labels: Array, classes: Sequence[Any], groups: Array | None, counted: Array, cells: Subgroups
) -> list[Scope]:
    """A scope for all the counted rows and for each subgroup, and within those for each class.

    `labels` are positions in `classes`, which is empty if no class is to have a bound.
    """
    parts: dict[Any, Array] = {None: np.flatnonzero(counted)}
    parts |= {subgroup: rows[counted[rows]] for subgroup, rows in cells.items()}
    scopes = []
    for subgroup, rows in parts.items():
        scopes.append(Scope(groups, rows, ScopeName(None, subgroup)))
        own_labels = labels[rows]
        for index, label in enumerate(classes):
            scopes.append(Scope(groups, rows[own_labels == index], ScopeName(label, subgroup)))
    return scopes
