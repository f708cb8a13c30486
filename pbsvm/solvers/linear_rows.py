"""What the two linear solvers share: the rows as explicit feature vectors."""

import math

import numpy as np

from pbsvm._typing import Array
from pbsvm.kernels.gram import Gram
from pbsvm.kernels.matrices import times, transposed_times


class LinearRows:
    """The rows with the intercept's constant feature appended, which is never stored."""

    def __init__(self, gram: Gram) -> None:
        self.X, self.constant = gram.X, math.sqrt(gram.kernel.offset)

    def score(self, weights: Array) -> Array:
        return times(self.X, weights[:-1]) + self.constant * weights[-1]

    def combine(self, coef: Array) -> Array:
        return np.append(transposed_times(self.X, coef), self.constant * coef.sum())
