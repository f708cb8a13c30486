"""A fixed probability distribution over hyperparameters, whose union bound covers any tuning.

The penalty of a value is −ln of its probability. Every certificate issued without `n_candidates`
rests on these numbers summing to at most 1.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from pbsvm.bounds.terms import AnyTerms, ScalerTerms, Terms, agree, require

DEFAULT_INTERCEPT_SCALING = 0.3
#: An SVC's function has the same values whatever the constant feature, so the bound tries these.
SVC_INTERCEPT_SCALINGS = (0.1, 0.3, 1.0, 3.0)
# The chance of a width falls by a factor exp(−rate) with each step from the median.
_DECAY_RATES = tuple(2.0**i for i in range(-7, 3))


@dataclass(frozen=True)
class Code:
    """¾ on the default, ⅛ shared evenly by the special values, and ⅛ on the other numbers.

    Without numbers, the special values have that ⅛ too.
    """

    default: Any
    specials: tuple[Any, ...] = ()
    is_signed: bool = False
    has_numbers: bool = True
    #: Values with a further ⅛ each.
    extras: tuple[Any, ...] = ()

    def price(self, value: Any) -> float:
        if value == self.default:
            return -math.log(3 / 4)
        if value in self.specials:
            return math.log((8 if self.has_numbers else 4) * len(self.specials))
        if value in self.extras:
            return math.log(8)
        is_number = isinstance(value, Real) and 0 < abs(float(value)) < math.inf
        if is_number and self.has_numbers and (self.is_signed or value > 0):
            return math.log(16 if self.is_signed else 8) + number_price(abs(value))
        raise ValueError(
            f"No union bound covers the value {value!r}. Pass n_candidates, the number of "
            "candidates that were tried, to bound()."
        )


def number_price(value: Any) -> float:
    """The penalty grows with the digits and with the exponent's size."""
    exact = Decimal(value) if isinstance(value, int) else Decimal(repr(float(value)))
    n = len("".join(map(str, exact.as_tuple().digits)).strip("0"))
    e = abs(exact.adjusted())
    return math.log(n * (n + 1) * 9 * 10 ** (n - 1) * (e + 1) * (e + 2)) + math.log(3 / 2)


def integer_price(number: int) -> float:
    """Half of the probability is on 0, and 1 / (4|j|(|j| + 1)) on each other whole number j."""
    if number == 0:
        return math.log(2)
    return math.log(4 * abs(number) * (abs(number) + 1))


#: The product of these distributions sums to at most 1. "kernel" and "fit_intercept" take no
#: numbers, which leaves room for `extras`, and for "multi_class", whose default has no penalty.
CODES = {
    "kernel": Code("rbf", ("linear", "poly", "precomputed", "callable")),
    "gamma": Code("scale", ("auto", 0)),
    "degree": Code(3, (0,)),
    "coef0": Code(0, is_signed=True),
    "fit_intercept": Code(True, (False,)),
    "intercept_scaling": Code(DEFAULT_INTERCEPT_SCALING, ("auto",)),
    "prior": Code("expectation", ("learned", "given"), has_numbers=False),
    "prior_size": Code(0.5),
    "prior_C": Code(1),
    "C": Code(1),
    "eta": Code(1, (0,), extras=("auto",)),
    "class_weight": Code(None, ("balanced", "dict")),
    "solver": Code("auto", ("dual", "cvxpy")),
    "tol": Code(1e-3),
    "max_iter": Code(-1, (0,)),
    "cache_size": Code(200),
    "multi_class": Code("ovr", ("ovo",)),
}
CLASS_WEIGHT = Code(1, (0,))
#: The code of r in gamma="scale" = r / n_features.
INVERSE_VARIANCE = Code(1)


def settings_price(settings: dict[str, Any]) -> float:
    """The joint penalty in nats. Class weights given by class come as a tuple in class order."""
    total = 0.0
    for name, value in settings.items():
        if isinstance(value, tuple):
            total += CODES[name].price("dict") + sum(map(CLASS_WEIGHT.price, value))
        else:
            total += CODES[name].price("callable" if callable(value) else value)
    return total


def scaler_price(scaler: ScalerTerms, n_counted: int) -> float:
    """For naming k of the n samples that are not anchors, and for the RBF kernel's widths."""
    k = scaler.n_named
    n = n_counted + k
    subsets = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    naming = subsets + math.log((k + 1) * (k + 2))
    if not scaler.n_widths:
        return naming
    # With ρ = exp(−rate), a step j from the median has the chance ρ^|j| (1 − ρ) / (1 + ρ).
    steps = min(
        rate * scaler.width_spread - scaler.n_widths * math.log(math.tanh(rate / 2))
        for rate in _DECAY_RATES
    )
    return naming + integer_price(scaler.median_width) + math.log(len(_DECAY_RATES)) + steps


def shares_of_delta(n_figures: float, n_priors: int = 1, n_methods: int = 1) -> dict[str, float]:
    """The penalties that let the bounds of several methods, priors and scopes hold together."""
    ways = {"method choice": n_methods, "prior choice": n_priors, "classes": n_figures}
    return {name: math.log(count) for name, count in ways.items() if count > 1}


#: The penalties of what the rows chose of the feature map, and then those of all that was tuned.
_OF_FEATURES = ("gamma", "intercept_scaling")
_TUNED = ("settings", *_OF_FEATURES, "eta", "class weights")


def tuning_prices(terms: AnyTerms) -> dict[str, float]:
    """Each part's penalty for the hyperparameters. Nothing else in a certificate fixes it."""
    names = [name for name in _TUNED if name in terms.prices]
    require(all(terms.prices[name] >= 0 for name in names), "a penalty is negative")
    n_parts = len(terms.parts) if isinstance(terms, Terms) else 1
    return {name: terms.prices[name] / max(n_parts, 1) for name in names}


def check_same_features(figures: list[AnyTerms]) -> None:
    """One classifier's bounds share its feature map, and so the penalties of that.

    A bound that accounts for a scaler has another feature map.
    """
    prices = [tuning_prices(t) for t in figures if t.n_samples and t.scaler is None]
    for name in _OF_FEATURES:
        paid = [each.get(name, 0.0) for each in prices]
        agree(f"the penalty of {name}", paid, (*paid[:1],) * len(paid))
