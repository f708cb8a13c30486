"""The held-out rows that a bound will take."""

import math

import numpy as np
from scipy.special import bdtr

from pbsvm.bounds.kl import kl, most_errors

MOST_SCANNED = 2_000_000


def rows_for_power(error: float, target: float, delta: float, power: float) -> int:
    """The least n from which a hold-out bound meets the target with at least this probability."""
    middle = (error + target) / 2
    rates = kl(middle, target), kl(1 - middle, 1 - error)
    # From here on Chernoff's bound settles it.
    last = math.inf
    if all(rates):
        last = max(-math.log(delta) / rates[0], -math.log1p(-power) / rates[1])
    if last > MOST_SCANNED:
        raise ValueError(
            f"The target {target} is so close to the expected error {error} that over "
            f"{MOST_SCANNED:,} sizes would have to be tried. Allow a larger gap."
        )
    n = np.arange(1, math.ceil(last) + 1)
    k = most_errors(n, target, delta)
    fails = (k < 0) | (bdtr(np.maximum(k, 0), n, error) < power)
    return int(n[fails].max(initial=0)) + 1
