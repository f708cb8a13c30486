"""The expectation-prior theorems of Sun's slides, in their symbols.

The prior is N(η_j w_p, I), where w_p = E[yφ(x)]. It is a fact about the population, so it does not
depend on the rows. But only its estimate is known:

    ŵ_p = (1/m) Σ yᵢ φ(xᵢ)

Half of δ goes to b, a bound on ‖ŵ_p − w_p‖. By the triangle inequality, the posterior's mean μw̃ is
then within a + η_j b of the prior's. The other half goes to the theorem in `theorem.py`:

    kl(Q̂_S ‖ Q_D) ≤ [ ½(a + η_j b)² + ln(2(m + 1)/δ) + ln(1/π_j) ] / m

    a = ‖μw̃ − η_j ŵ_p‖        b = (R/√m) (2 + √(2 ln(2/δ)))

With one η this is the slides' first theorem, and with several their second. The third gives the
prior a variance of τ² along w_p, and puts this in the place of ½(a + η_j b)²:

    ½[ ln τ² + ((a + η_j b)² − μ² + 1)/τ² + μ² − 1 ]

The code calls η_j a `scale`, because `eta` is the η of the SVM's objective. Every φ(x) is scaled to
length 1, which changes no prediction, so R is 1 for two classes.

The slides' b allows for all the variance of yφ(x) to lie along one direction. The other forms
measure how much of it does: λ̂ is the largest eigenvalue of its second moment on r of the rows, and

    b = R (1/√m + min(√(2λ̄L/m) + L/(3m), √(2L/m)))

where λ̄ = kl⁻¹(λ̂, ln(10/δ)/r) and L = ln(2.5/δ). `docs/theory.md` has the proof.
"""

import math
from functools import cached_property

import numpy as np

from pbsvm._typing import Array, Numbers
from pbsvm.bounds.kl import kl_inverse
from pbsvm.bounds.pac_bayes.theorem import Direction, Theorem, squared_distance
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import PriorTerms


def mean_coefficients(signs: Array, inverse_norms: Array, counted: Scope) -> Array:
    """ŵ_p as a sum of rows: yᵢ / (m ‖φ(xᵢ)‖) for each counted row, and 0 for the others.

    `signs` and the result have shape (n_rows, n_outputs). With groups, m counts those, and the rows
    of a group share its weight.
    """
    shares = np.zeros(len(signs))
    shares[counted.rows] = inverse_norms[counted.rows] * counted.weights / counted.size
    return signs * shares[:, None]


def mean_radius(m: int, log_inverse_delta: float, top_eigenvalue: float, r: int) -> float:
    """b for vectors of length at most 1, which holds with probability 1 − δ/2."""
    variance = kl_inverse(top_eigenvalue, (math.log(10) + log_inverse_delta) / r)
    rate = (math.log(2.5) + log_inverse_delta) / m
    bernstein = math.sqrt(2 * variance * rate) + rate / 3
    hoeffding = math.sqrt(2 * rate)
    return 1 / math.sqrt(m) + min(bernstein, hoeffding)


class ExpectationTheorem(Theorem):
    """The vector v is ŵ_p, which stands in for w_p."""

    @cached_property
    def radius(self) -> float:
        """b. With no λ̂ it is the slides', where a tight form before format 6 had 1 for their 2."""
        log_inverse_delta = math.fsum(self.charges.values()) - math.log(self.delta)
        # With several classes, a row's vector is a stack of ±φ(x), one for each class.
        squared_R = 4 * (1 - 1 / self.n_outputs) if self.is_centred else self.n_outputs
        if self.top_eigenvalue is not None:
            unit_radius = mean_radius(
                self.n_counted, log_inverse_delta, self.top_eigenvalue, self.eigenvalue_samples
            )
            return math.sqrt(squared_R) * unit_radius
        spread = self.form.mean_deviation + math.sqrt(2 * (math.log(2) + log_inverse_delta))
        return spread * math.sqrt(squared_R / self.n_counted)

    def divergence(
        self, mu: Numbers, scale: Numbers, tau: Numbers, v: Direction | PriorTerms
    ) -> Array:
        """An upper bound on KL(Q ‖ P), by the third theorem. At τ = 1 it is ½(a + η_j b)²."""
        a = np.sqrt(squared_distance(mu, scale, v))
        distance = a + scale * self.radius
        precision = 1 / (tau * tau)
        # The terms are arranged so that nothing cancels at τ = 1.
        return np.log(tau) + 0.5 * (precision * distance**2 + (1 - precision) * (mu * mu - 1))

    def prices_of_a_part(self, theta: float) -> dict[str, float]:
        """b has taken half of δ."""
        return super().prices_of_a_part(theta) | {"mean estimate": math.log(2)}
