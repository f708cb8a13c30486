"""The last step, which turns a figure's primitive terms into the figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtr

from pbsvm.bounds.kl import kl_inverse
from pbsvm.bounds.pac_bayes.forms import Form
from pbsvm.bounds.pac_bayes.gaussians import divergence
from pbsvm.bounds.terms import PriorTerms, Terms


@dataclass(frozen=True)
class Theorem:
    """A prior and a form, at a confidence from which the charges have yet to be taken."""

    prior: str
    #: Whether the prior's direction is a sample mean that stands in for the true one.
    is_estimated: bool
    form: Form
    delta: float
    #: Prices in nats that each replace δ by δe⁻ᴸ.
    charges: dict[str, float]
    #: All counted rows, which the mean vector rests on, and the weight vectors stacked in w.
    n_counted: int
    n_outputs: int
    is_centred: bool

    @property
    def radius(self) -> float:
        if not self.is_estimated:
            return 0.0
        log_inverse_delta = math.fsum(self.charges.values()) - math.log(self.delta)
        # This is the squared norm of one row's stacked feature vector.
        squared_length = 4 * (1 - 1 / self.n_outputs) if self.is_centred else self.n_outputs
        return self.form.radius(self.n_counted, squared_length, log_inverse_delta)

    def fixed_prices(self, part_sizes: Sequence[int], theta: float) -> dict[str, float]:
        """The prices that depend neither on μ nor on the scales. Each part pays them in full."""
        each = {"confidence": -math.log(self.delta), **self.charges}
        if self.is_estimated:
            each["mean estimate"] = math.log(2)
        each["theta"] = math.log(1 / self.form.shifts[theta])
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
        kl = math.fsum(part.kl for part in parts) + further_kl
        terms = Terms(
            1.0, self.prior, sum(sizes), mu, theta, risk, kl, prices, divisor, tuple(parts)
        )
        bound = min(1.0, kl_inverse(risk, terms.rate) / divisor)
        return replace(terms, bound=bound, is_centred=self.is_centred)
