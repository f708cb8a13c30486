"""Tails of the binomial distribution: the binary KL divergence, its inverse, ξ, Clopper–Pearson."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, betaincc, logsumexp, ndtri, xlogy

from pbsvm._typing import Array


def _excess(z: float) -> float:
    """z − ln(1 + z), without cancellation near 0."""
    if abs(z) > 0.05:
        return z - math.log1p(z)
    total = 0.0
    for power in range(14, 1, -1):
        total = 1 / power - z * total
    return z * z * total


def kl(q: float, p: float) -> float:
    """kl(q ‖ p) for q ≤ p, as a sum of two non-negative terms, so accurate even for p near q."""
    gap = p - q
    if gap <= 0:
        return 0.0
    if p >= 1:
        return math.inf
    if gap < q:
        errors = q * _excess(gap / q)
    else:
        errors = gap - (q * (math.log(p) - math.log(q)) if q else 0.0)
    if 2 * gap < 1 - q:
        return errors + (1 - q) * _excess(-gap / (1 - q))
    return errors - gap - (1 - q) * math.log((1 - p) / (1 - q))


def round_up_root(is_below: Callable[[float], bool], low: float) -> float:
    """The least float in (low, 1] at which a monotone condition stops holding, or 1."""
    high = 1.0
    while low < (middle := (low + high) / 2) < high:
        if is_below(middle):
            low = middle
        else:
            high = middle
    return high


def kl_inverse(q: float, budget: float) -> float:
    """The largest p with kl(q ‖ p) ≤ budget, rounded up. It is 1 where the inputs say nothing."""
    if not (0 <= q < 1 and 0 <= budget < math.inf):
        return 1.0
    padded = budget * (1 + 1e-12)
    return round_up_root(lambda p: kl(q, p) <= padded, q)


def approximate_kl_inverse(q: Array, budget: Array) -> Array:
    """`kl_inverse` on arrays, to about 1e-10: for searching, never for a certificate."""
    q = np.clip(q, 0.0, 1 - 1e-12)
    budget = np.clip(budget, 1e-12, 1e6)
    rest = 1 - q
    level = budget - xlogy(q, q) - xlogy(rest, rest)
    # In t = −ln(1 − p) the divergence is convex, so Newton's method descends on the root.
    start = q + np.minimum(np.sqrt(budget / 2), budget + np.sqrt(budget * (budget + 2 * q)))
    t = level / rest
    t = np.where(start < 1, np.minimum(t, -np.log1p(-np.minimum(start, 1 - 1e-16))), t)
    for _ in range(5):
        p = -np.expm1(-t)
        t = t - (rest * t - q * np.log(p) - level) * p / np.maximum(p - q, 1e-300)
    return -np.expm1(-t)


@lru_cache(maxsize=256)
def log_xi(m: int) -> float:
    """ln Σₖ C(m,k) (k/m)ᵏ (1 − k/m)ᵐ⁻ᵏ.

    By Abel's identity the sum is 1 + Σₖ Π_{j<k} (1 − j/m) over k = 1..m, whose terms fall like
    exp(−k²/2m). Those left out add less than 1e-25 of the total.
    """
    j = np.arange(min(m, int(12 * math.sqrt(m)) + 1))
    return float(logsumexp(np.append(np.cumsum(np.log1p(-j / m)), 0.0))) + 1e-13


@lru_cache(maxsize=4096)  # Small subgroups often have the same counts.
def clopper_pearson(errors: int, n: int, delta: float) -> float:
    """The largest error rate under which so few errors have probability delta, rounded up."""
    if errors >= n:
        return 1.0
    padded = delta * (1 - 1e-11)
    # Some versions of scipy underflow to 0 from about 1e-250. Chernoff's looser bound cannot.
    if delta < 1e-200:
        return kl_inverse(errors / n, -math.log(delta) / n)
    return round_up_root(lambda p: not betaincc(errors + 1, n - errors, p) < padded, 0.0)


def hoeffding_bentkus(total: float, n: int, delta: float) -> float:
    """The same for n losses in [0, 1] with this sum (Bates and others, 2021)."""
    hoeffding = kl_inverse(total / n, -math.log(delta) / n)
    share = delta / math.e
    return min(hoeffding, clopper_pearson(math.ceil(total), n, share) if share else 1.0)


def most_errors(sizes: Array, rate: float, level: float) -> Array:
    """For each size n, the largest k with P[Binomial(n, rate) <= k] <= level, or -1."""
    guess = sizes * rate + ndtri(level) * np.sqrt(sizes * rate * (1 - rate))
    counts = np.clip(guess, -1, sizes - 1).astype(np.int64)
    moving = np.arange(len(sizes))
    while len(moving):
        k = counts[moving]
        n = sizes[moving]
        is_high = (k >= 0) & (bdtr(np.maximum(k, 0), n, rate) > level)
        step = (bdtr(k + 1, n, rate) <= level).astype(np.int64) - is_high
        counts[moving] += step
        moving = moving[step != 0]
    return counts
