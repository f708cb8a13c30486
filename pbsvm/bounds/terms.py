"""The numbers behind one figure, and the last step that turns them into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtr

from pbsvm.bounds.forms import Form
from pbsvm.bounds.kl import kl_inverse
from pbsvm.bounds.priors.base import Prior, divergence


@dataclass(frozen=True)
class PriorTerms:
    """The Gaussian prior, centred at `scale` × v, that some counted rows were scored against.

    Attributes
    ----------
    n_samples : int
        The rows in this part: a fold for the cross-fitted prior, otherwise all of them.
    scale, tau, weight : float
        The chosen scale and stretch, and the prior weight π of that choice.
    alignment, squared_norm : float
        w̃·v and ‖v‖².
    radius : float
        b, the distance within which v is known; 0 except for the expectation prior.
    kl : float
        The KL divergence from the posterior to this prior.
    """

    n_samples: int
    scale: float
    tau: float
    weight: float
    alignment: float
    squared_norm: float
    radius: float = 0.0
    kl: float = 0.0


@dataclass(frozen=True)
class Terms:
    """Everything needed to redo one figure with a calculator.

    ``bound = min(1, kl⁻¹(empirical_risk, (kl + sum(prices.values())) / n_samples) / divisor)``

    Attributes
    ----------
    bound : float
        The figure.
    prior : str
        The prior that gave it.
    n_samples : int
        The rows that `empirical_risk` averages over.
    mu, theta : float
        The length of the posterior's mean, and the shift of the loss.
    empirical_risk : float
        q̂, the randomised classifier's mean loss on those rows.
    kl : float
        The sum of the parts' KL divergences.
    prices : dict of str to float
        Every other term of the complexity, in nats, summed over the parts.
    divisor : float
        Φ(θ) for a bound on ``predict``, and 1 for the Gibbs bound.
    parts : tuple of PriorTerms
    """

    bound: float
    prior: str
    n_samples: int
    mu: float
    theta: float
    empirical_risk: float
    kl: float
    prices: dict[str, float]
    divisor: float
    parts: tuple[PriorTerms, ...]

    @property
    def complexity(self) -> float:
        """c, the KL divergence plus all prices."""
        return self.kl + math.fsum(self.prices.values())

    @property
    def hoeffding_relaxation(self) -> float:
        """The looser figure with q̂ + √(x/2) in place of kl⁻¹, where x = c / n_samples."""
        return self._relaxed(math.sqrt(self._rate / 2))

    @property
    def bernstein_relaxation(self) -> float:
        """The looser figure with q̂ + 2x + √(2q̂x) in place of kl⁻¹."""
        return self._relaxed(2 * self._rate + math.sqrt(2 * self.empirical_risk * self._rate))

    @property
    def _rate(self) -> float:
        return self.complexity / self.n_samples if self.n_samples else math.inf

    def _relaxed(self, slack: float) -> float:
        return min(1.0, (self.empirical_risk + slack) / self.divisor)


@dataclass(frozen=True)
class Theorem:
    """A prior and a form, at a confidence from which the charges have yet to be taken."""

    prior: Prior
    form: Form
    delta: float
    #: Prices in nats that each replace δ by δe⁻ᴸ.
    charges: dict[str, float]
    #: All counted rows, which the mean vector rests on, and the weight vectors stacked in w.
    n_counted: int
    n_outputs: int

    @property
    def radius(self) -> float:
        if not self.prior.is_estimated:
            return 0.0
        log_inverse_delta = math.fsum(self.charges.values()) - math.log(self.delta)
        return self.form.radius(self.n_counted, self.n_outputs, log_inverse_delta)

    def fixed_prices(self, part_sizes: Sequence[int], theta: float) -> dict[str, float]:
        """The prices that depend neither on μ nor on the scales. Each part pays them in full."""
        each = {"confidence": -math.log(self.delta), **self.charges}
        if self.prior.is_estimated:
            each["mean estimate"] = math.log(2)
        each["theta"] = math.log(1 / self.form.shifts[theta])
        prices = {name: len(part_sizes) * price for name, price in each.items()}
        return prices | {"sample size": math.fsum(map(self.form.log_moment, part_sizes))}

    def terms(
        self, mu: float, theta: float, risk: float, chosen: Sequence[PriorTerms], is_gibbs: bool
    ) -> Terms:
        """Work out the figure from its primitives. `chosen` needs neither radius nor kl."""
        parts = []
        for part in chosen:
            kl = divergence(
                mu, part.scale, part.tau, part.alignment, part.squared_norm, self.radius
            )
            parts.append(replace(part, radius=self.radius, kl=float(kl)))
        sizes = [part.n_samples for part in parts]
        prices = self.fixed_prices(sizes, theta)
        prices["scale"] = math.fsum(abs(math.log(part.weight)) for part in parts)
        divisor = 1.0 if is_gibbs else float(ndtr(theta))
        kl = math.fsum(part.kl for part in parts)
        terms = Terms(
            1.0, self.prior.name, sum(sizes), mu, theta, risk, kl, prices, divisor, tuple(parts)
        )
        return replace(terms, bound=min(1.0, kl_inverse(risk, terms._rate) / divisor))
