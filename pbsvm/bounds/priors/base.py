"""What every prior has in common: a menu of Gaussians for each part of the counted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.evidence import Direction, Evidence


@dataclass(frozen=True)
class Menu:
    """The Gaussians N(scale × v, τ² along v) on offer, with weights that sum to 1."""

    scales: Array
    taus: Array
    weights: Array


@dataclass(frozen=True)
class Part:
    """Counted rows, as a mask, that are scored against one prior direction."""

    rows: Array
    direction: Direction


@dataclass(frozen=True)
class Prior:
    name: str
    default_scales: tuple[float, ...]
    parts: Callable[[Evidence], list[Part]]
    #: Whether the direction is a sample mean that stands in for an unknown true one.
    is_estimated: bool = False
    #: The models that must be trained to supply `Evidence.fitted`.
    needs: Literal["nothing", "folds", "prior rows"] = "nothing"


def all_rows(evidence: Evidence) -> Array:
    return np.ones(len(evidence.gaps), bool)


def divergence(
    mu: Any, scale: Any, tau: Any, alignment: float, squared_norm: float, radius: float
) -> Any:
    """A bound on KL(N(μw̃, I) ‖ the prior), whose centre is known to within scale × radius."""
    across = max(squared_norm - alignment * alignment, 0.0)
    distance = np.sqrt((mu - scale * alignment) ** 2 + scale * scale * across) + scale * radius
    precision = 1 / (tau * tau)
    # The stretched prior's formula, arranged so that nothing cancels at τ = 1.
    return np.log(tau) + 0.5 * (precision * distance**2 + (1 - precision) * (mu * mu - 1))
