"""Labelled rows, and the random ways of splitting them. No split ever looks at a row."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel

# Each use of a seed draws from a stream of its own, unlike any that a user's shuffle would use.
_STREAMS = {"reserved": 7101, "prior": 7102, "folds": 7103, "holdout": 7104}


@dataclass(frozen=True)
class Sample:
    X: Matrix
    #: Indices into `classes`.
    labels: Array
    classes: Array
    #: The rows that shaped the features, and so are never counted.
    reserved: Array

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def signs(self) -> Array:
        """±1, with a column for each class against the rest, or one column for two classes."""
        signs = np.where(self.labels[:, None] == np.arange(len(self.classes)), 1.0, -1.0)
        return signs[:, 1:] if len(self.classes) == 2 else signs

    def only(self, mask: Array, kernel: Kernel) -> "Sample":
        X = kernel.restrict(self.X, np.flatnonzero(mask))
        return Sample(X, self.labels[mask], self.classes, self.reserved[mask])


def as_seed(random_state: Any) -> int:
    """None is one fixed split: were it redrawn, every refit would be a free retry of the seed."""
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    source = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else source.randint(2**31 - 1))


def draw(among: Array, count: int, seed: int, purpose: str) -> Array:
    """A mask of `count` rows, picked uniformly among those marked."""
    order = np.random.default_rng([seed, _STREAMS[purpose]]).permutation(len(among))
    mask = np.zeros(len(among), bool)
    mask[order[among[order]][: max(count, 0)]] = True
    return mask


def prior_row_count(prior_size: float, n_rows: int) -> int:
    return min(max(round(prior_size * n_rows), 1), n_rows - 1)


def draw_prior_rows(reserved: Array, prior_size: float, seed: int) -> Array:
    """The learned prior's share of the rows, which includes the reserved ones."""
    extra = prior_row_count(prior_size, len(reserved)) - int(reserved.sum())
    return reserved | draw(~reserved, extra, seed, "prior")


def draw_folds(reserved: Array, seed: int) -> tuple[Array, Array]:
    first = draw(~reserved, int((~reserved).sum()) // 2, seed, "folds")
    return first, ~reserved & ~first
