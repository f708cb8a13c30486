"""The compression bound, from a plain SVM's support vectors (Campi and Garatti, 2023).

Let k of the m counted rows have a margin of at most t ≥ 1 under the exact plain SVM w*. Dropping
any other row leaves w* as it is. So, with probability 1 − δ, a new row has such a margin with a
chance of at most ε, the root in (k/m, 1) of

    (δ/m) Σ_{j=k}^{m−1} [C(j, k) / C(m, k)] (1 − ε)^−(m−j) = 1

If the classifier's score is within D ≤ t of that of w*, each of its errors is such a row.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from scipy.special import betainc, betaln

from pbsvm._typing import Array
from pbsvm.bounds.kl import round_up_root
from pbsvm.bounds.method import Method, errs_on
from pbsvm.bounds.prices import shares_of_delta, tuning_prices
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope, ScopeName
from pbsvm.bounds.terms import CountedTerms, agree, require

#: Each threshold t on offer, with its weight. They are part of the certificate format.
THRESHOLDS = {1.0: 0.8, 1.25: 0.05, 1.5: 0.05, 2.0: 0.05, 3.0: 0.05}
#: Stands for a distance that is larger still, or unknown.
FAR = 1e100


@dataclass(frozen=True)
class PlainSvmMargins:
    """What is known of w*, the exact plain SVM, and of how far the classifier is from it."""

    #: For each row, a lower bound on its least margin under w*.
    margins: Array
    #: D: a positive multiple of the classifier's score is always this close to that of w*.
    distance: float
    #: Each row's length, where D holds only for rows no longer than those counted.
    lengths: Array | None = None


@dataclass(frozen=True, kw_only=True)
class CompressionTerms(CountedTerms):
    """``bound = ε(k, m, exp(−sum(prices.values())))`` if ``D <= t``, and otherwise 1.

    Attributes
    ----------
    k, m : int
        Of the m = `n_samples` counted rows, k have a margin of at most `t` under the plain SVM.
    t : float
    D : float
        How far the classifier's score can be from the plain SVM's.
    """

    method: ClassVar[str] = "compression"
    k: int
    t: float
    D: float

    @property
    def m(self) -> int:
        return self.n_samples


@lru_cache(maxsize=4096)
def epsilon(k: int, m: int, price: float) -> float:
    """ε(k, m, δ) for δ = exp(−price), rounded up."""
    if k >= m:
        return 1.0
    # This is ln(m × C(m, k)). The next line adds an allowance for its rounding.
    log_ways = math.log(m / (m + 1)) - float(betaln(k + 1, m - k + 1))
    level = price + log_ways + 1e-14 * (m * math.log(m + 1) + price + 10)

    def is_below(p: float) -> bool:
        tail = float(betainc(k + 1, m - k, p))
        return not tail or math.log(tail) - (k + 1) * math.log(p) - (m - k) * math.log1p(-p) < level

    return round_up_root(is_below, k / m)


def compression_terms(
    k: int, m: int, t: float, distance: float, delta: float, charges: dict[str, float]
) -> CompressionTerms:
    prices = {"confidence": -math.log(delta), **charges, "threshold": -math.log(THRESHOLDS[t])}
    return CompressionTerms(
        bound=epsilon(k, m, math.fsum(prices.values())) if distance <= t else 1.0,
        n_samples=m,
        empirical_risk=k / m if m else 1.0,
        prices=prices,
        k=k,
        t=t,
        D=distance,
    )


def tightest(
    svm: PlainSvmMargins, scope: Scope, delta: float, charges: dict[str, float]
) -> CompressionTerms:
    size = scope.size
    distance = svm.distance
    usable = [t for t in THRESHOLDS if t >= distance] or [max(THRESHOLDS)]
    candidates = (
        compression_terms(_count(svm, scope, t), size, t, distance, delta, charges) for t in usable
    )
    return min(candidates, key=lambda terms: terms.bound)


def _count(svm: PlainSvmMargins, scope: Scope, t: float) -> int:
    inside = ~(svm.margins > t)
    k = scope.count(inside)
    if svm.lengths is None or not scope.size:
        return k
    # One longest row joins the count, so that a longer new row is covered too.
    longest = np.zeros(len(inside), bool)
    longest[scope.rows] = svm.lengths[scope.rows] == svm.lengths[scope.rows].max()
    return k + (scope.count(inside | longest) == k + scope.count(longest))


class Compression(Method):
    name = "compression"
    kinds = {name: CompressionTerms}

    def redo(
        self, record: Record, terms: CompressionTerms, name: ScopeName | None
    ) -> CompressionTerms:
        require(terms.t in THRESHOLDS, "t was not on offer")
        require(0 <= terms.k <= terms.m and terms.D >= 0, "k or D is impossible")
        shares = shares_of_delta(record.n_figures, n_methods=len(record.methods))
        charges = tuning_prices(terms) | shares
        return compression_terms(terms.k, terms.m, terms.t, terms.D, record.delta, charges)

    def check(self, record: Record) -> None:
        first, *others = self.own_terms(record)
        require("settings" in first.prices, "the penalty of the hyperparameters is missing")
        for terms in others:
            agree("D", terms.D, first.D)
            agree("the penalty of tuning", tuning_prices(terms), tuning_prices(first))
        # Every row that `predict` gets wrong is among the k.
        for whole in self.partitions(record):
            most = sum(terms.k if terms.t >= terms.D else terms.m for terms in whole)
            require(most >= record.n_errors, "k is too low for n_errors")

    def describe(self, record: Record) -> str:
        terms = self.own_terms(record)[0]
        return (
            f"Compression bound for {record.estimator}: k = {terms.k} of m = {terms.m} "
            f"{record.unit}s have a margin of at most t = {terms.t:g} under an ordinary SVM, whose "
            f"scores differ from this model's by at most D = {terms.D:.3g}; predict() "
            f"{errs_on(record, 'counted')}."
        )
