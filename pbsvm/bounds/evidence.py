"""All that the theorems need to know about a classifier and its counted rows."""

from dataclasses import dataclass

from pbsvm._typing import Array


@dataclass(frozen=True)
class Direction:
    """A vector v that a prior is centred along."""

    #: A lower bound on w̃·v.
    alignment: float
    #: An upper bound on ‖v‖².
    squared_norm: float


@dataclass(frozen=True)
class Fitted:
    """A unit vector (or zero) fitted without the counted rows that the mask `rows` marks."""

    rows: Array
    direction: Direction


@dataclass(frozen=True)
class Evidence:
    #: A row for each counted sample, as `risk` describes.
    gaps: Array
    #: The number of weight vectors stacked in w.
    n_outputs: int
    #: ŵ_p, the mean of yψ(x) over the counted rows.
    mean: Direction
    fitted: tuple[Fitted, ...] = ()
