"""The numbers behind one bound, and the two checks with which they are verified."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar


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

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC
    >>> cert = PriorSVC().fit(*make_moons(500, random_state=0)).bound(scales=[4])
    >>> cert.error_terms.parts[0].scale
    4.0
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
class ScalerTerms:
    """The short description of the columns' units, with which a bound accounts for a scaler."""

    #: The samples that were left uncounted because they alone show the unit of some column.
    n_named: int
    #: The RBF kernel has a whole number z for each column. These are how many there are, their
    #: lower median z₀, and the sum of |z − z₀|. The linear kernel has none.
    n_widths: int = 0
    median_width: int = 0
    width_spread: int = 0


class BaseTerms:
    """What the terms of every method have. Subclasses are dataclasses, which list their fields."""

    method: ClassVar[str]
    #: Whether it counts rows that the classifier never saw, and whether they set its threshold.
    is_held_out: ClassVar[bool] = False
    sets_threshold: ClassVar[bool] = False
    #: Only `Terms` has other values for these.
    n_drawn = 0
    scaler: ScalerTerms | None = None

    bound: float
    n_samples: int
    empirical_risk: float
    prices: dict[str, float]


@dataclass(frozen=True)
class Terms(BaseTerms):
    """Everything needed to redo one PAC-Bayes bound with a calculator.

    ``bound = min(1, kl⁻¹(empirical_risk, (kl + sum(prices.values())) / n_samples) / divisor)``

    Attributes
    ----------
    bound : float
        The bound.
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
    is_centred : bool
        Whether several classes' vectors had their mean taken off, which shortens the `radius`.
    n_drawn : int
        The rows or groups that this bound left uncounted although they were not reserved: the
        anchors, and any that were named to account for a scaler. Other bounds may count them.
    scaler : ScalerTerms or None
        What ``prices["scaler"]`` is worked out from, if the bound accounts for scaled columns.
    intercept_scaling : float or None
        For an SVC, the value of the constant feature that the bound picked.
    top_eigenvalue : float or None
        λ̂, from which the expectation prior's `radius` is worked out. The published form has none.
    eigenvalue_samples : int
        r, the rows or groups that λ̂ was measured on.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC
    >>> terms = PriorSVC().fit(*make_moons(500, random_state=0)).bound(form="published").gibbs_terms
    >>> terms.n_samples, terms.theta, round(terms.prices["confidence"], 2)
    (500, 0.0, 3.0)
    """

    method: ClassVar[str] = "pac-bayes"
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
    is_centred: bool = False
    n_drawn: int = 0
    scaler: ScalerTerms | None = None
    intercept_scaling: float | None = None
    top_eigenvalue: float | None = None
    eigenvalue_samples: int = 0

    @property
    def complexity(self) -> float:
        """c, the KL divergence plus all penalties."""
        return self.kl + math.fsum(self.prices.values())

    @property
    def hoeffding_relaxation(self) -> float:
        """The looser bound with q̂ + √(x/2) in place of kl⁻¹, where x = c / n_samples."""
        return self._relaxed(math.sqrt(self.rate / 2))

    @property
    def bernstein_relaxation(self) -> float:
        """The looser bound with q̂ + 2x + √(2q̂x) in place of kl⁻¹."""
        return self._relaxed(2 * self.rate + math.sqrt(2 * self.empirical_risk * self.rate))

    @property
    def rate(self) -> float:
        """x = c / n_samples."""
        return self.complexity / self.n_samples if self.n_samples else math.inf

    def _relaxed(self, slack: float) -> float:
        return min(1.0, (self.empirical_risk + slack) / self.divisor)

    def shown(self) -> dict[str, Any]:
        """The terms that a report lists, by name.

        Returns
        -------
        dict
            The values, without the bound and its penalties.
        """
        names: tuple[str, ...] = ("mu", "theta", "empirical_risk", "kl", "complexity", "divisor")
        names += ("hoeffding_relaxation", "bernstein_relaxation")
        if self.intercept_scaling is not None:
            names += ("intercept_scaling",)
        if self.top_eigenvalue is not None:
            names += ("top_eigenvalue", "eigenvalue_samples")
        prior = {"prior": self.prior, "prior scale": tuple(part.scale for part in self.parts)}
        return prior | {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class AnchoredTerms(Terms):
    """`kl` is that of the means, which is in `parts`, plus `covariance_kl`.

    Attributes
    ----------
    t, t0 : float
        How far the posterior and the prior are narrowed along the anchors.
    eigenvalues : tuple of float
        Those of the anchors' normalised kernel matrix.
    rounding : float
        e, the allowance on one of its entries.
    covariance_kl : float
        ½ Σ (ρ − 1 − ln ρ) + t e r^1.5 over the r eigenvalues λ, with ρ = (1 + t0 λ)/(1 + t λ).
        With K > 2 classes, K − 1 times that.
    """

    t: float
    t0: float
    eigenvalues: tuple[float, ...] = field(repr=False)
    rounding: float
    covariance_kl: float

    def shown(self) -> dict[str, Any]:
        narrowing = {name: getattr(self, name) for name in ("t", "t0", "covariance_kl")}
        return super().shown() | {"anchors": len(self.eigenvalues)} | narrowing


@dataclass(frozen=True, kw_only=True)
class CountedTerms(BaseTerms):
    """The base of the methods that count rows, and have no posterior."""

    bound: float
    n_samples: int
    empirical_risk: float
    prices: dict[str, float]

    def shown(self) -> dict[str, Any]:
        names = [entry.name for entry in fields(self)]
        return {name: getattr(self, name) for name in names if name not in ("bound", "prices")}


#: The terms of one bound, by any method.
AnyTerms = Terms | CountedTerms


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"The certificate does not add up: {problem}.")


def agree(name: str, stated: Any, redone: Any) -> None:
    if isinstance(redone, dict):
        require(stated.keys() == redone.keys(), f"{name} should list {sorted(redone)}")
        for key in redone:
            agree(f"{name}: {key}", stated[key], redone[key])
    elif isinstance(redone, tuple):
        require(len(stated) == len(redone), f"{name} should have {len(redone)} entries")
        for pair in zip(stated, redone, strict=True):
            agree(name, *pair)
    else:
        is_close = isinstance(redone, float) and math.isclose(
            stated, redone, rel_tol=1e-9, abs_tol=1e-12
        )
        require(is_close or stated == redone, f"{name} is {stated!r}, but works out at {redone!r}")
