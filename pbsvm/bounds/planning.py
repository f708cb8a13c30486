"""The held-out rows that a bound will take."""

import bisect
import math

import numpy as np
from scipy.special import bdtr
from scipy.stats import binom

from pbsvm._typing import Array
from pbsvm.bounds.kl import kl, most_errors

MOST_SCANNED = 2_000_000


def rows_for_power(error: float, target: float, delta: float, power: float) -> int:
    """The least n from which a hold-out bound meets the target with at least this probability."""
    chances = _chances(error, target, delta, _enough_rows(error, target, delta, power))
    return int(np.flatnonzero(chances < power).max()) + 1


def rows_for_class(
    error: float, target: float, delta: float, power: float, prevalence: float
) -> int:
    """The same for the bound of a class, whose number of rows among the n is binomial."""
    surplus = (1 + power) / 2
    enough = _enough_rows(error, target, delta, surplus)
    chances = _chances(error, target, delta, enough + 20 * math.isqrt(enough) + 100)
    chances[-1] = surplus  # This entry stands for every larger class too.
    most = 2 * len(chances) / prevalence
    if most > 1e15:
        raise ValueError(f"prevalence={prevalence} is too small to plan for.")
    # The mean of a rising function rises with n, so bisection finds an n from which all will do.
    rising = np.minimum.accumulate(chances[::-1])[::-1]
    n = bisect.bisect(range(int(most)), power, key=lambda n: _mean(rising, n, prevalence))
    while (spare := _mean(chances, n, prevalence) - power) >= 0:
        # Down to n / 2, one row changes the mean by at most this, so some sizes can be skipped.
        slope = prevalence * binom.pmf(int((n // 2 + 1) * prevalence), n // 2, prevalence)
        n -= 1 + min(int(spare / slope), (n - 1) // 2)
    return n + 1


def _enough_rows(error: float, target: float, delta: float, power: float) -> int:
    """A size from which Chernoff's bound shows that the power is met."""
    middle = (error + target) / 2
    rates = kl(middle, target), kl(1 - middle, 1 - error)
    last = math.inf
    if all(rates) and power < 1:
        last = max(-math.log(delta) / rates[0], -math.log1p(-power) / rates[1])
    if last > MOST_SCANNED:
        raise ValueError(
            f"The target {target} is so close to the expected error {error} that over "
            f"{MOST_SCANNED:,} sizes would have to be tried. Allow a larger gap."
        )
    return math.ceil(last)


def _chances(error: float, target: float, delta: float, last: int) -> Array:
    """For each size from 0 to `last`, the probability that the bound meets the target."""
    n = np.arange(1, last + 1)
    k = most_errors(n, target, delta)
    return np.append(0.0, np.where(k < 0, 0.0, bdtr(np.maximum(k, 0), n, error)))


def _mean(chances: Array, n: int, prevalence: float) -> float:
    """The mean chance over the class's sizes among n rows. The far tails count as failures."""
    centre = int(n * prevalence)
    reach = 10 * math.isqrt(centre) + 50
    sizes = np.arange(max(centre - reach, 0), min(centre + reach, n) + 1)
    return float(binom.pmf(sizes, n, prevalence) @ chances.take(sizes, mode="clip"))
