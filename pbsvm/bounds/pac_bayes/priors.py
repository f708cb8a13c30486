"""The priors: a menu of Gaussians along some direction, for each part of the counted rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array


@dataclass(frozen=True)
class Menu:
    """The Gaussians N(scale × v, τ² along v) on offer, with weights that sum to 1."""

    scales: Array
    taus: Array
    weights: Array


@dataclass(frozen=True)
class Part:
    """The rows, as a mask, that are scored against a prior along one vector v."""

    rows: Array
    #: A lower bound on w̃·v, and an upper bound on ‖v‖².
    alignment: float
    squared_norm: float


@dataclass(frozen=True)
class Evidence:
    """All that the theorems need to know about a classifier."""

    #: A row for each row of the sample, as `risk` describes.
    gaps: Array
    #: The number of weight vectors stacked in w.
    n_outputs: int
    #: Along ŵ_p, the mean of yψ(x) over the counted rows.
    mean: Part
    #: By `Prior.needs`: along unit vectors (or zero) that were fitted without the parts' rows.
    fitted: dict[str, list[Part]]


@dataclass(frozen=True)
class Prior:
    name: str
    default_scales: tuple[float, ...]
    #: Whether the direction is a sample mean that stands in for an unknown true one.
    is_estimated: bool = False
    #: The source of its fitted directions, and how many of them share the counted rows.
    needs: str = "nothing"
    n_parts: int = 1

    def parts(self, evidence: Evidence) -> list[Part]:
        if self.is_estimated:
            return [evidence.mean]
        return evidence.fitted[self.needs] or [Part(evidence.mean.rows, 0.0, 0.0)]


#: N(0, I): McAllester's prior, which knows nothing of the data.
ZERO = Prior("zero", (0.0,))
#: N(s w_p, I), or its stretched form, where w_p = E[yψ(x)].
EXPECTATION = Prior("expectation", (0.0, *(2 ** (i / 2) for i in range(25))), is_estimated=True)
#: N(s ũ_k, I) for fold k, where ũ_k is the same estimator fitted without that fold.
CROSSFIT = Prior("crossfit", tuple(2 ** (i / 4) for i in range(33)), needs="folds", n_parts=2)
#: N(s ũ, I), where ũ is a plain SVM fitted on rows that are not counted.
LEARNED = Prior("learned", tuple(2.0**i for i in range(13)), needs="prior rows")
PRIORS = {prior.name: prior for prior in (ZERO, EXPECTATION, CROSSFIT, LEARNED)}


def priors_for(name: str) -> tuple[Prior, ...]:
    """The priors that a name asks for. They share δ evenly."""
    if not isinstance(name, str) or name not in (*PRIORS, "auto"):
        raise ValueError(f"prior must be one of {[*PRIORS, 'auto']}; got {name!r:.60}.")
    return (EXPECTATION, CROSSFIT) if name == "auto" else (PRIORS[name],)


def divergence(
    mu: Any, scale: Any, tau: Any, alignment: float, squared_norm: float, radius: float
) -> Any:
    """A bound on KL(N(μw̃, I) ‖ the prior), whose centre is known to within scale × radius."""
    across = max(squared_norm - alignment * alignment, 0.0)
    distance = np.sqrt((mu - scale * alignment) ** 2 + scale * scale * across) + scale * radius
    precision = 1 / (tau * tau)
    # The stretched prior's formula, arranged so that nothing cancels at τ = 1.
    return np.log(tau) + 0.5 * (precision * distance**2 + (1 - precision) * (mu * mu - 1))
