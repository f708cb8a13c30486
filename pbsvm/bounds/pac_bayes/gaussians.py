"""Gaussian priors along a direction, and the posterior's divergence from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array


@dataclass(frozen=True)
class PriorGrid:
    """The Gaussians N(scale × v, τ² along v) on offer, with weights that sum to 1."""

    scales: Array
    taus: Array
    weights: Array


@dataclass(frozen=True)
class Direction:
    """A prior's vector v, and the mask of the rows that are scored against it."""

    rows: Array
    #: A lower bound on w̃·v, and an upper bound on ‖v‖².
    alignment: float
    squared_norm: float


def divergence(
    mu: Any, scale: Any, tau: Any, alignment: float, squared_norm: float, radius: float
) -> Any:
    """A bound on KL(N(μw̃, I) ‖ the prior), whose centre is known to within scale × radius."""
    across = max(squared_norm - alignment * alignment, 0.0)
    distance = np.sqrt((mu - scale * alignment) ** 2 + scale * scale * across) + scale * radius
    precision = 1 / (tau * tau)
    # This is the stretched prior's formula, arranged so that nothing cancels at τ = 1.
    return np.log(tau) + 0.5 * (precision * distance**2 + (1 - precision) * (mu * mu - 1))
