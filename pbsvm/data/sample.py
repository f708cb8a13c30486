"""Labelled rows, and the random ways of splitting them. A split sees only its seed."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pbsvm._typing import Array, Column, Label, Matrix, Seed
from pbsvm.bounds.holdout import HeldOutRows, Holdout
from pbsvm.bounds.scope import Scope, Subgroups, scopes_of
from pbsvm.data.labels import class_index, group_names, number_groups, to_jsonable

# Each use of a seed draws from a stream of its own, unlike any that a user's shuffle would use.
_STREAMS = {"reserved": 7101, "prior": 7102, "folds": 7103, "holdout": 7104}
_STREAMS |= {"validation": 7105, "trial": 7106, "anchors": 7107, "one row": 7108, "lots": 7109}
_STREAMS |= {"eigenvalue": 7110}


@dataclass(frozen=True)
class Sample:
    X: Matrix
    #: Indices into `classes`.
    labels: Array
    classes: Array
    #: The rows that shaped the features, and so are never counted.
    reserved: Array
    #: The number of each row's group, from 0 with none left out; None if the rows are independent.
    groups: Array | None = None
    #: A given prior's score for each row, with the columns of `signs`.
    prior_scores: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def y(self) -> Array:
        return self.classes[self.labels]

    @property
    def class_names(self) -> tuple[Any, ...]:
        """The classes as a certificate names them."""
        return tuple(map(to_jsonable, self.classes))

    @property
    def signs(self) -> Array:
        """±1, with a column for each class against the rest, or one column for two classes."""
        positives = np.arange(1 if len(self.classes) == 2 else 0, len(self.classes))
        # The solvers read a column at a time, so each column is contiguous.
        return np.where(positives[:, None] == self.labels, 1.0, -1.0).T

    @property
    def draws(self) -> Array:
        """For each row, the number of the independent draw that it came in."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def is_grouped(self) -> bool:
        return self.groups is not None

    @property
    def has_every_class(self) -> bool:
        return bool(np.bincount(self.labels, minlength=len(self.classes)).all())

    @property
    def first_rows(self) -> Array:
        """The position of each sample's first row."""
        return np.unique(self.draws, return_index=True)[1]

    def grouped(self, groups: Column) -> "Sample":
        """The same rows, in the groups that a user has named."""
        if groups is None:
            return self
        sample = replace(self, groups=number_groups(group_names(groups, len(self))))
        if sample.splits_a_group(self.reserved):
            raise ValueError(
                "The reserved rows split a group. Reserve whole groups, picked at random, or let "
                "BoundSearch.fit(X, y, groups=groups) do so."
            )
        return sample

    def count(self, rows: Array | slice = slice(None)) -> int:
        """The samples that hold any of these rows."""
        return int(np.count_nonzero(np.bincount(self.draws[rows])))

    def splits_a_group(self, mask: Array) -> bool:
        return self.count(mask) + self.count(~mask) > self.count()

    def scope(self, counted: Array) -> Scope:
        return Scope(self.groups, np.flatnonzero(counted))

    def scopes(self, counted: Array, per_class: bool) -> list[Scope]:
        return scopes_of(
            self.labels, self.class_names if per_class else (), self.groups, counted, {}
        )

    def held_out(
        self,
        pos_label: Label,
        subgroups: Subgroups,
        is_drawn: bool,
        rule: Holdout,
        seed: int = 0,
        is_compared: bool = False,
    ) -> HeldOutRows:
        """The unreserved rows as test rows. Unless they were drawn, the others may differ."""
        names = self.class_names
        if pos_label is None and rule.cuts_classes:
            refuse_unclear_sides(rule.argument, names)
        positive = names[-1 if pos_label is None else class_index(self.classes, pos_label)]
        is_test = ~self.reserved
        if self.is_grouped and (rule.draws_one_row or is_compared):
            is_test &= self.one_row_of_each_group(seed)
            return HeldOutRows(self.labels, names, None, is_test, is_test, subgroups, positive)
        lots = None
        if self.is_grouped and rule.draws_for_each_bound:
            lots = np.random.default_rng([seed, _STREAMS["lots"]]).permutation(len(self))
        population = is_test | is_drawn
        return HeldOutRows(
            self.labels, names, self.groups, is_test, population, subgroups, positive, lots
        )

    def one_row_of_each_group(self, seed: int) -> Array:
        sizes = np.bincount(self.draws)
        places = np.random.default_rng([seed, _STREAMS["one row"]]).integers(sizes)
        is_picked = np.zeros(len(self), bool)
        is_picked[np.argsort(self.draws, kind="stable")[np.cumsum(sizes) - sizes + places]] = True
        return is_picked

    def only(self, mask: Array, is_precomputed: bool) -> "Sample":
        """The sample as it would be had it held only the marked rows."""
        if mask.all():
            return self
        rows = np.flatnonzero(mask)
        X = self.X[np.ix_(rows, rows)] if is_precomputed else self.X[rows]
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        scores = None if self.prior_scores is None else self.prior_scores[rows]
        return Sample(X, self.labels[rows], self.classes, self.reserved[rows], groups, scores)

    def _shuffled(self, seed: int, purpose: str) -> Array:
        return np.random.default_rng([seed, _STREAMS[purpose]]).permutation(self.count())

    def cv_folds(self, count: int, seed: int) -> list[Array]:
        """Stratified folds for cross-validation, which steers a search and enters no bound."""
        places = np.empty(self.count(), np.intp)
        order = np.lexsort((self._shuffled(seed, "validation"), self.labels[self.first_rows]))
        places[order] = np.arange(len(order)) % count
        places = places[self.draws]
        return [places == part for part in range(count)]

    def pick(self, count: int, seed: int, purpose: str) -> Array:
        """The mask of the rows of `count` samples, picked uniformly among the unreserved ones."""
        order = self._shuffled(seed, purpose)
        order = order[np.isin(order, self.draws[~self.reserved])]
        return np.isin(self.draws, order[: max(count, 0)])

    def n_from_fraction(self, size: float) -> int:
        """That share of the samples, with at least one on either side."""
        return min(max(round(size * self.count()), 1), self.count() - 1)

    def resolve_size(self, size: Any, name: str) -> int:
        """The number of samples that a user's share, or count, stands for."""
        if (
            isinstance(size, Integral)
            and not isinstance(size, bool)
            and 0 < int(size) < self.count()
        ):
            return int(size)
        if isinstance(size, Real) and not isinstance(size, Integral) and 0 < float(size) < 1:
            return self.n_from_fraction(float(size))
        unit = "groups" if self.is_grouped else "rows"
        raise ValueError(
            f"{name} must be a share between 0 and 1, or a number of {unit} from 1 to "
            f"{self.count() - 1}; got {size!r}."
        )

    def prior_rows(self, size: float, seed: int) -> Array:
        """The learned prior's share of the rows, which includes the reserved ones."""
        return self.reserved | self.pick(
            self.n_from_fraction(size) - self.count(self.reserved), seed, "prior"
        )

    def folds(self, seed: int) -> tuple[Array, Array]:
        first = self.pick(self.count(~self.reserved) // 2, seed, "folds")
        return first, ~self.reserved & ~first


def refuse_unclear_sides(argument: str | None, names: tuple[Any, ...]) -> None:
    """Booleans equal 0 and 1. The rule itself refuses any number of classes but two."""
    if len(names) == 2 and names not in ((0, 1), (-1, 1)):
        raise ValueError(
            f"{argument} needs pos_label, as the labels do not say which class it is about. "
            f"Pass pos_label={names[0]!r:.60} or pos_label={names[1]!r:.60}."
        )


def as_seed(random_state: Seed) -> int:
    """None is one fixed split: were it redrawn, every refit would be a free retry of the seed."""
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    source = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else source.randint(2**31 - 1))
