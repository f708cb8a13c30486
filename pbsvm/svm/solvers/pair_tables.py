"""What `small_pairs.py` passes to the compiled loops in `pair_descent.py`.

A table has the shape (n_rows, n_classes − 1), in the layout of `svm/problems.py`.
"""

from typing import NamedTuple

from pbsvm._typing import Array


class ClassLayout(NamedTuple):
    """The rows of the small classes, in order of class."""

    #: For each of those rows, its kernel values against the rows of its own class.
    within_class: Array
    #: Their positions in the sample.
    order: Array
    #: Where each class starts in `order`, and where the last one ends.
    starts: Array
    #: Each class's position among all the classes.
    classes: Array


class PairRun(NamedTuple):
    """The pairs of one class with each of range(start, stop). These count the layout's classes."""

    first: int
    start: int
    stop: int


class PairInputs(NamedTuple):
    #: The table of the pair that each entry belongs to.
    numbers: Array
    #: These two have an entry for each point.
    C: Array
    eta: Array
    #: Each row's cost, over C.
    weights: Array
    #: The tables of ŵ_p's coefficients, and of a given prior's scores.
    direction: Array
    prior_scores: Array
    #: The part of K @ direction that comes from each row's own class.
    own_scores: Array


class PairOutputs(NamedTuple):
    #: A table of β for each point.
    coefs: Array
    #: Each pair's worst violation, which is infinite if it was not tried or did not settle.
    violations: Array
    #: The duality gaps, of shape (n_points, n_pairs).
    gaps: Array
