"""McAllester's PAC-Bayes theorem for a Gaussian posterior, which every prior's bound rests on.

The posterior is Q = N(μw̃, I), where w̃ = w/‖w‖. Take priors P_j with weights π_j, all fixed before
the m rows are seen. With probability at least 1 − δ, for every w, μ and j at once,

    kl(Q̂_S ‖ Q_D) ≤ [ KL(Q ‖ P_j) + ln(1/π_j) + ln((m + 1)/δ) ] / m

Q̂_S and Q_D are the error of a classifier drawn from Q, on the rows and on new data. `risk.py`
gives Q̂_S, and the bound on Q_D is the largest value that satisfies the inequality. Everything in
the brackets but the KL divergence is called a penalty.

The forms other than "published" have a smaller constant than m + 1. They also count a score below
a shift θ as an error, which improves on the factor 2 between Q_D and the error of `predict`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from pbsvm._typing import Array, Numbers
from pbsvm.bounds.kl import kl_inverse, log_xi
from pbsvm.bounds.prices import SVC_INTERCEPT_SCALINGS, scaler_price
from pbsvm.bounds.terms import PriorTerms, ScalerTerms, Terms

#: The expectation prior's radius takes its λ̂ from the counted samples, up to this many.
MOST_EIGENVALUE_DRAWS = 500


@dataclass(frozen=True)
class Form:
    """The constants in which the published theorems and their tight versions differ."""

    name: str
    #: Each shift θ on offer, with its prior weight. The first is 0.
    shifts: dict[float, float]
    #: ln(m + 1), or the logarithm of a tighter bound on E exp(m kl(Q̂_S ‖ Q_D)).
    log_moment: Callable[[int], float]
    #: A bound on √m E‖ŵ_p − w_p‖.
    mean_deviation: float


_MIDDLE_SHIFTS = (0.5, 1.0, 1.5, 2.0)
FORMS = {
    form.name: form
    for form in (
        Form("tight", {0.0: 0.5, **dict.fromkeys(_MIDDLE_SHIFTS, 0.1), 2.5: 0.1}, log_xi, 1.0),
        # This suits a posterior whose noise is negligible, so that the largest shift wins.
        Form("sharp", {0.0: 0.5, **dict.fromkeys(_MIDDLE_SHIFTS, 0.025), 2.5: 0.4}, log_xi, 1.0),
        Form("published", {0.0: 1.0}, math.log1p, 2.0),
    )
}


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


@dataclass(frozen=True)
class Theorem:
    """The theorem for priors N(s v, I), where the vector v is known exactly and s is a scale."""

    prior: str
    form: Form
    delta: float
    #: The penalties of the hyperparameters, and of sharing δ with other bounds.
    prices: dict[str, float]
    #: All counted rows, which the mean vector rests on, and the weight vectors stacked in w.
    n_counted: int
    n_outputs: int
    is_centred: bool
    #: These are as in `Terms`.
    n_drawn: int
    scaler: ScalerTerms | None
    intercept_scaling: float | None
    top_eigenvalue: float | None = None

    @cached_property
    def charges(self) -> dict[str, float]:
        """The penalties in nats that each replace δ by δe⁻ᴸ, with those of the feature space."""
        charges = dict(self.prices)
        if self.scaler is not None:
            charges["scaler"] = scaler_price(self.scaler, self.n_counted)
        if self.intercept_scaling is not None:
            charges["intercept choice"] = math.log(len(SVC_INTERCEPT_SCALINGS))
        return charges

    @property
    def radius(self) -> float:
        """The distance within which v is known."""
        return 0.0

    @property
    def eigenvalue_samples(self) -> int:
        """r, the samples that `top_eigenvalue` rests on."""
        return 0 if self.top_eigenvalue is None else min(self.n_counted, MOST_EIGENVALUE_DRAWS)

    def divergence(
        self, mu: Numbers, scale: Numbers, tau: Numbers, v: Direction | PriorTerms
    ) -> Array:
        """KL(Q ‖ P) = ½‖μw̃ − s v‖². The numbers broadcast, and τ is 1 for these priors."""
        return squared_distance(mu, scale, v) / 2

    def prices_of_a_part(self, theta: float) -> dict[str, float]:
        """A prior's penalties, whatever μ, its scale and the number of rows are."""
        confidence = {"confidence": -math.log(self.delta)}
        return confidence | self.charges | {"theta": math.log(1 / self.form.shifts[theta])}

    def fixed_prices(self, part_sizes: Sequence[int], theta: float) -> dict[str, float]:
        """The penalties that depend neither on μ nor on the scales.

        A part is a set of rows with a prior of its own. Only the cross-fitted prior has several,
        and each has them in full.
        """
        each = self.prices_of_a_part(theta)
        prices = {name: len(part_sizes) * price for name, price in each.items()}
        return prices | {"sample size": math.fsum(map(self.form.log_moment, part_sizes))}

    def terms(
        self,
        mu: float,
        theta: float,
        risk: float,
        chosen: Sequence[PriorTerms],
        is_gibbs: bool,
        further_kl: float = 0.0,
    ) -> Terms:
        """The bound at this μ and θ, where `risk` is Q̂_S and `chosen` has each part's prior.

        Computing a certificate and rechecking one both end here.
        """
        # 1. The divergence from the posterior to each part's prior.
        parts = []
        for part in chosen:
            part_kl = self.divergence(mu, part.scale, part.tau, part)
            parts.append(replace(part, radius=self.radius, kl=float(part_kl)))
        kl = math.fsum(part.kl for part in parts) + further_kl

        # 2. The penalties, of which ln(1/π_j) is the last.
        sizes = [part.n_samples for part in parts]
        prices = self.fixed_prices(sizes, theta)
        prices["scale"] = math.fsum(abs(math.log(part.weight)) for part in parts)

        # 3. Solve for Q_D. Where `predict` errs, a drawn classifier has a mean loss of at least
        #    Φ(θ), so the error of `predict` is at most Q_D / Φ(θ).
        divisor = 1.0 if is_gibbs else float(ndtr(theta))
        m = sum(sizes)
        budget = (kl + math.fsum(prices.values())) / m if m else math.inf
        return Terms(
            bound=min(1.0, kl_inverse(risk, budget) / divisor),
            prior=self.prior,
            n_samples=m,
            mu=mu,
            theta=theta,
            empirical_risk=risk,
            kl=kl,
            prices=prices,
            divisor=divisor,
            parts=tuple(parts),
            is_centred=self.is_centred,
            n_drawn=self.n_drawn,
            scaler=self.scaler,
            intercept_scaling=self.intercept_scaling,
            top_eigenvalue=self.top_eigenvalue,
            eigenvalue_samples=self.eigenvalue_samples,
        )


def squared_distance(mu: Numbers, scale: Numbers, v: Direction | PriorTerms) -> Array:
    """‖μw̃ − s v‖², as its parts along w̃ and across it, so that nothing cancels."""
    across = max(v.squared_norm - v.alignment * v.alignment, 0.0)
    return np.square(mu - scale * v.alignment) + scale * scale * across
