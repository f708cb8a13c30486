"""The search for the μ, the shift θ and the prior's scale at which a bound is lowest.

The theorem holds for all of them at once, so any choice is valid, and the search may approximate.
A larger μ lowers the sample error Q̂_S(μ) and raises the divergence. The bound

    B(μ, θ) = kl⁻¹( Q̂_S(μ, θ), (the least over j of KL(Q ‖ P_j) + ln(1/π_j), plus penalties) / m )

has a dip near each prior's scale, so one descent would not do. `GaussianBound` scans μ, refines
the lowest dips, and computes the best of them exactly.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

from pbsvm._typing import Array
from pbsvm.bounds.kl import approximate_kl_inverse
from pbsvm.bounds.pac_bayes.risk import LEAST_LOG2_MU, gibbs_risk, risk_table
from pbsvm.bounds.pac_bayes.theorem import Direction, PriorGrid, Theorem
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import PriorTerms, Terms

# The scan takes these steps in log₂ μ, and keeps this many of its local minima.
_SCAN_STEP = 1 / 6
_N_MINIMA = 4
# Each round of refining tries these multiples of the last round's step.
_N_REFINEMENTS = 3
_OFFSETS = np.linspace(-1, 1, 17)
# Of a grid with more priors than this, the scan visits one dip in each of so many bands a doubling.
_MOST_DIPS = 256
_BANDS = 24
# This many costs are held at once.
_ENTRIES = 2**18


class BoundFunction(ABC):
    """The bound on one scope's rows under one prior, as a function of the terms that are free."""

    def __init__(self, theorem: Theorem, scope: Scope) -> None:
        self.theorem = theorem
        self.scope = scope
        self.size = scope.size
        self.weights = scope.weights
        #: The shifts on offer. The first is 0, which is the Gibbs bound's.
        self.thetas = np.array(list(theorem.form.shifts))

    def fixed_costs(self, part_sizes: Sequence[int]) -> Array:
        """For each θ, the sum of the penalties that depend neither on μ nor on the scales."""
        prices = (self.theorem.fixed_prices(part_sizes, theta) for theta in self.thetas)
        return np.array([sum(each.values()) for each in prices])

    def tightest(self, is_gibbs: bool) -> Terms:
        """The best terms for the Gibbs bound, or else for the bound on the error of `predict`."""
        if not self.size:
            return self.theorem.terms(1.0, 0.0, 1.0, [], is_gibbs)
        return self._search(is_gibbs)

    @abstractmethod
    def _search(self, is_gibbs: bool) -> Terms: ...

    @abstractmethod
    def curve(self, best: Terms, is_gibbs: bool) -> list[Terms]:
        """The terms along μ, with the shift and the posterior's shape that `best` has."""


def mu_range(best: Terms) -> Array:
    """The values of μ that a plot of the curve shows."""
    return np.union1d(np.geomspace(min(best.mu / 10, 0.3), max(best.mu * 10, 30), 300), best.mu)


class _Points(NamedTuple):
    """Pairs of a μ and a θ, with an entry for each in every array."""

    log2_mu: Array
    #: Positions in `thetas`.
    shifts: Array
    #: These are approximate.
    bounds: Array


class GaussianBound(BoundFunction):
    """For the posterior N(μw̃, I), and a grid of Gaussian priors along each of some directions.

    `gaps` has shape (n_rows, n_rivals), and `risk.py` describes it.
    """

    def __init__(
        self,
        theorem: Theorem,
        scope: Scope,
        gaps: Array,
        grid: PriorGrid,
        directions: Sequence[Direction],
    ) -> None:
        super().__init__(theorem, scope)
        self.gaps = gaps[scope.rows]
        self.grid = grid
        #: Each direction that has rows in the scope, with the number of those.
        self.parts = [(size, v) for v in directions if (size := scope.count(v.rows))]
        self.fixed = self.fixed_costs([size for size, _ in self.parts])
        self.grid_prices = -np.log(grid.weights)

    def _search(self, is_gibbs: bool) -> Terms:
        minima = self._refined(self._scanned_minima(is_gibbs))
        return self._best_exactly(minima, is_gibbs)

    def _scanned_minima(self, is_gibbs: bool) -> _Points:
        """Step 1: the lowest local minima along a coarse grid of μ, over every θ on offer."""
        log2_mu, bounds = self._scan
        if is_gibbs:
            bounds = bounds[:1]
        padded = np.pad(bounds, ((0, 0), (1, 1)), constant_values=np.inf)
        is_minimum = (bounds <= padded[:, :-2]) & (bounds <= padded[:, 2:])
        lowest = np.argsort(np.where(is_minimum, bounds, np.inf), axis=None)[:_N_MINIMA]
        shifts, positions = np.unravel_index(lowest, bounds.shape)
        return _Points(log2_mu[positions], shifts, bounds[shifts, positions])

    def _refined(self, points: _Points) -> _Points:
        """Step 2: each point moves to the best μ near it, in ever finer steps."""
        each = np.arange(len(points.shifts))
        step = _SCAN_STEP
        for _ in range(_N_REFINEMENTS):
            trials = points.log2_mu[:, None] + step * _OFFSETS
            trials = np.clip(trials, LEAST_LOG2_MU, self._most_log2_mu)
            bounds = self._approximate(trials, points.shifts)
            best = bounds.argmin(axis=1)
            points = _Points(trials[each, best], points.shifts, bounds[each, best])
            step *= _OFFSETS[1] - _OFFSETS[0]
        return points

    def _best_exactly(self, points: _Points, is_gibbs: bool) -> Terms:
        """Step 3: the bound at the best point, with no approximation."""
        # The table for several classes is too coarse to tell close minima apart.
        tolerance = 1.005 if self.gaps.shape[1] > 1 else 1
        is_close = points.bounds <= points.bounds.min() * tolerance
        mus = (2 ** points.log2_mu[is_close]).tolist()
        thetas = self.thetas[points.shifts[is_close]].tolist()
        distinct = dict.fromkeys(zip(mus, thetas, strict=True))
        found = [self._terms_at(mu, theta, is_gibbs) for mu, theta in distinct]
        return min(found, key=lambda terms: terms.bound)

    def _terms_at(self, mu: float, theta: float, is_gibbs: bool) -> Terms:
        """The exact bound at this μ and θ, with the cheapest prior for each part."""
        chosen = []
        for size, v in self.parts:
            best = self._costs(np.array(mu), v).argmin()
            entry = (self.grid.scales[best], self.grid.taus[best], self.grid.weights[best])
            scale, tau, weight = map(float, entry)
            chosen.append(PriorTerms(size, scale, tau, weight, v.alignment, v.squared_norm))
        risk = gibbs_risk(self.gaps, self.weights, mu, theta)
        return self.theorem.terms(mu, theta, risk, chosen, is_gibbs)

    def curve(self, best: Terms, is_gibbs: bool) -> list[Terms]:
        mu = mu_range(best)
        mu = np.union1d(mu, np.clip(self._dips, mu[0], mu[-1]))
        return [self._terms_at(value, best.theta, is_gibbs) for value in mu]

    @cached_property
    def _scan(self) -> tuple[Array, Array]:
        """A grid of log₂ μ, and the bound there, of shape (n_thetas, n_points)."""
        small = np.arange(LEAST_LOG2_MU, -2)
        regular = np.arange(-2, self._most_log2_mu, _SCAN_STEP)
        # At a large μ, a dip is narrower than a step.
        dips = np.log2(self._dips[self._dips > 8])
        log2_mu = np.sort(np.concatenate([small, regular, dips]))
        return log2_mu, self._approximate(log2_mu[None, :], np.arange(len(self.thetas)))

    def _approximate(self, log2_mu: Array, shifts: Array) -> Array:
        """B(μ, θ)/Φ(θ), with a row for each of `shifts`. `log2_mu` has those rows, or just one."""
        shifts = shifts[:, None]
        risks = np.take_along_axis(self._risk_table(log2_mu), shifts[None], axis=0)[0]
        mu = np.exp2(log2_mu)
        costs = sum((self._least_cost(mu, v) for _, v in self.parts), self.fixed[shifts])
        return approximate_kl_inverse(risks, costs / self.size) / ndtr(self.thetas[shifts])

    @cached_property
    def _risk_table(self) -> CubicSpline:
        return risk_table(self.gaps, self.weights, self.thetas, self._most_log2_mu)

    @cached_property
    def _most_log2_mu(self) -> int:
        """Past this, the divergence from every prior puts the bound at 1."""
        return math.ceil(math.log2(max(self._dips.max(), 0) + 10 * math.sqrt(self.size) + 10))

    @cached_property
    def _dips(self) -> Array:
        """The values of μ at which the posterior is nearest to each prior's centre."""
        found = []
        for _, v in self.parts:
            mu = self.grid.scales * v.alignment
            if len(mu) > _MOST_DIPS:
                mu = mu[np.argsort(self._costs(mu, v))]
                bands = np.floor(_BANDS * np.log2(np.maximum(mu, 1.0)))
                mu = mu[np.unique(bands, return_index=True)[1]]
            found.append(mu)
        return np.concatenate(found)

    def _costs(self, mu: Array, v: Direction) -> Array:
        """KL(Q ‖ P_j) + ln(1/π_j), with the grid's priors along the last axis."""
        return self.theorem.divergence(mu, self.grid.scales, self.grid.taus, v) + self.grid_prices

    def _least_cost(self, mu: Array, v: Direction) -> Array:
        """For each μ, that of the cheapest prior."""
        pieces = np.array_split(mu.reshape(-1, 1), mu.size * len(self.grid_prices) // _ENTRIES + 1)
        least = [self._costs(piece, v).min(axis=1) for piece in pieces]
        return np.concatenate(least).reshape(mu.shape)
