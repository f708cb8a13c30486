"""One exact test, for all thresholds at once, that the accepted rows' risk is at most α.

A threshold passes if it accepts k rows with at most b[k] losses among them. The boundary b is set
so that a walk of Bernoulli(α) steps touches it with a chance of at most δ. `docs/theory.md` has the
proof, which holds for any boundary that is a staircase of corners.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from scipy.special import gammaln

from pbsvm._typing import Array
from pbsvm.bounds.kl import most_errors

MOST_ROWS = 10_000_000
# Past this many rows, the boundary has corners only at sizes that grow by this factor.
_EVERY_SIZE = 20_000
_GROWTH = 1.002
# Probabilities below this share of δ are dropped from the walk, and counted as crossings.
_NEGLIGIBLE = 1e-15
_STEPS_PER_HALVING = 8


@dataclass(frozen=True)
class Boundary:
    """Each corner passes the thresholds with at most its losses, and at least its other rows."""

    #: The corners are at the binomial tail δ × 2^(−step/8).
    step: int
    sizes: Array
    losses: Array
    #: The chance that the walk touches the boundary.
    crossing: float

    def allowed(self, n_accepted: Array) -> Array:
        """b[k] for each k, or -1."""
        following = np.searchsorted(self.sizes, n_accepted, side="right")
        by_last = np.append(-1, self.losses)[following]
        by_next = n_accepted - np.append(self.sizes - self.losses, 2 * MOST_ROWS)[following]
        return np.maximum(by_last, by_next)


def rows_needed(alpha: float, delta: float) -> int:
    """With fewer accepted rows, not even a threshold with no loss can pass."""
    return math.ceil(min(math.log(delta or 5e-324) / math.log1p(-alpha), 1e18))


def boundary(n_rows: int, alpha: float, delta: float) -> Boundary:
    """The boundary at the least step whose chance of crossing is at most δ."""
    step = 0
    while (crossing := boundary_at(n_rows, alpha, delta, step).crossing) > delta:
        # The chance falls a little more slowly than the tail does, so this seldom overshoots.
        step += max(int(_STEPS_PER_HALVING * math.log2(crossing / delta)), 1)
    while step and boundary_at(n_rows, alpha, delta, step - 1).crossing <= delta:
        step -= 1
    return boundary_at(n_rows, alpha, delta, step)


@lru_cache(maxsize=128)
def boundary_at(n_rows: int, alpha: float, delta: float, step: int) -> Boundary:
    sizes = np.arange(1, min(n_rows, _EVERY_SIZE) + 1)
    if n_rows > _EVERY_SIZE:
        n_further = math.ceil(math.log(n_rows / _EVERY_SIZE, _GROWTH))
        further = np.rint(np.geomspace(_EVERY_SIZE, n_rows, n_further + 1)).astype(np.int64)
        sizes = np.union1d(sizes, further)
    losses = most_errors(sizes, alpha, delta * 2 ** (-step / _STEPS_PER_HALVING))
    # A corner allows more losses than the last one, and needs fewer other rows than the next.
    is_corner = (np.diff(losses, prepend=-1) > 0) & (np.diff(sizes - losses, append=np.inf) > 0)
    sizes = sizes[is_corner]
    losses = losses[is_corner]
    return Boundary(step, sizes, losses, _crossing(sizes, losses, alpha, _NEGLIGIBLE * delta))


def _crossing(sizes: Array, losses: Array, alpha: float, negligible: float) -> float:
    """Carry the distribution of the count from corner to corner, and take out what crosses."""
    binomial = cache(partial(_binomial, alpha, negligible))
    chances = np.ones(1)
    least_count = 0
    crossed = 0.0
    for n_steps, allowed in zip(np.diff(sizes, prepend=0).tolist(), losses.tolist(), strict=True):
        least_added, added, dropped = binomial(n_steps)
        chances = np.convolve(chances, added)
        least_count += least_added
        start = max(allowed + 1 - least_count, 0)
        end = len(chances) - int(np.argmax(chances[::-1] > negligible))
        if start >= end:
            return 1.0
        crossed += chances[:start].sum() + dropped + negligible * (len(chances) - end)
        chances = chances[start:end]
        least_count += start
    return float(crossed) * (1 + 1e-8)


def _binomial(alpha: float, negligible: float, n: int) -> tuple[int, Array, float]:
    """The least count that is not negligible, the chances from there on, and what they omit."""
    counts = np.arange(n + 1)
    log_ways = gammaln(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    chances = np.exp(log_ways + counts * math.log(alpha) + (n - counts) * math.log1p(-alpha))
    kept = np.flatnonzero(chances > negligible)
    return int(kept[0]), chances[kept[0] : kept[-1] + 1], negligible * (n + 1 - len(kept))
