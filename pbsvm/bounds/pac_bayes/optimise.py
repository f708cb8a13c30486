"""The search over μ, θ and the priors' scales. It is approximate; the final figures are not."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from pbsvm._typing import Array
from pbsvm.bounds.kl import rough_kl_inverse
from pbsvm.bounds.pac_bayes.priors import Evidence, Menu, Part, divergence
from pbsvm.bounds.pac_bayes.risk import LEAST_LOG2_MU, gibbs_risk, risk_table
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import PriorTerms, Terms

_SCAN_STEP = 1 / 6
_BASINS = 4
_ZOOMS = 3
_MOST_WELLS = 256
# Bands for each doubling of μ, and pairs of a μ and a scale that are held at once.
_BANDS = 24
_ENTRIES = 2**18
_ZOOM = np.linspace(-1, 1, 17)


class _Complexity:
    """c(μ, θ) of one offer on some of the counted rows, with the best scale for each part."""

    def __init__(
        self, theorem: Theorem, menu: Menu, evidence: Evidence, scope: Scope, thetas: Array
    ) -> None:
        self.theorem, self.menu, self.radius = theorem, menu, theorem.radius
        sized = [(scope.count(part.rows), part) for part in theorem.prior.parts(evidence)]
        self.parts = [(size, part) for size, part in sized if size]
        sizes = [size for size, _ in self.parts]
        self.fixed = np.array([sum(self.theorem.fixed_prices(sizes, t).values()) for t in thetas])
        self.menu_prices = -np.log(self.menu.weights)

    def _costs(self, mu: Array, v: Part) -> Array:
        scales, taus = self.menu.scales, self.menu.taus
        kl = divergence(mu, scales, taus, v.alignment, v.squared_norm, self.radius)
        return kl + self.menu_prices

    def _least(self, mu: Array, v: Part) -> Array:
        pieces = np.array_split(mu.reshape(-1, 1), mu.size * len(self.menu_prices) // _ENTRIES + 1)
        return np.concatenate([self._costs(some, v).min(axis=1) for some in pieces]).reshape(
            mu.shape
        )

    def __call__(self, mu: Array, theta_index: Array) -> Array:
        return sum((self._least(mu, part) for _, part in self.parts), self.fixed[theta_index])

    def wells(self) -> Array:
        """Where a prior's centre is nearest. Far out, these dips are too narrow for a scan."""
        return np.concatenate([self._wells(part) for _, part in self.parts])

    def _wells(self, v: Part) -> Array:
        wells = self.menu.scales * v.alignment
        if len(wells) <= _MOST_WELLS:
            return wells
        # Of a long menu's, the deepest in each narrow band of μ.
        order = np.argsort(self._costs(wells, v))
        bands = np.floor(_BANDS * np.log2(np.maximum(wells[order], 1.0)))
        return wells[order[np.unique(bands, return_index=True)[1]]]

    def choose(self, mu: float) -> list[PriorTerms]:
        chosen = []
        for size, v in self.parts:
            best = self._costs(np.array(mu), v).argmin()
            entry = (self.menu.scales[best], self.menu.taus[best], self.menu.weights[best])
            scale, tau, weight = map(float, entry)
            chosen.append(PriorTerms(size, scale, tau, weight, v.alignment, v.squared_norm))
        return chosen


class Landscape:
    """The bound on one scope's rows, as a function of μ and θ."""

    def __init__(
        self, offers: Sequence[tuple[Theorem, Menu]], evidence: Evidence, scope: Scope
    ) -> None:
        self.gaps, self.weights, self.size = evidence.gaps[scope.rows], scope.weights, scope.size
        self.thetas = np.array(list(offers[0][0].form.shifts))
        self.complexities = [_Complexity(*offer, evidence, scope, self.thetas) for offer in offers]

    def wells(self) -> Array:
        """The values of μ at which the bound may dip sharply."""
        return np.concatenate([complexity.wells() for complexity in self.complexities])

    def tightest(self, is_gibbs: Sequence[bool]) -> list[Terms]:
        """The best terms for each kind of figure: the Gibbs risk, or the error of `predict`."""
        if not self.size:
            theorem = self.complexities[0].theorem
            return [theorem.terms(1.0, 0.0, 1.0, [], kind) for kind in is_gibbs]
        return [
            min((self.terms_at(*point, kind) for point in points), key=lambda terms: terms.bound)
            for kind, points in zip(is_gibbs, self._search(is_gibbs), strict=True)
        ]

    def terms_at(self, mu: float, theta: float, is_gibbs: bool) -> Terms:
        index = np.flatnonzero(self.thetas == theta)[0]
        best = min(self.complexities, key=lambda complexity: float(complexity(np.array(mu), index)))
        risk = gibbs_risk(self.gaps, self.weights, mu, theta)
        return best.theorem.terms(mu, theta, risk, best.choose(mu), is_gibbs)

    def _search(self, is_gibbs: Sequence[bool]) -> list[list[tuple[float, float]]]:
        """For each kind of figure, the pairs of μ and θ that may be its best."""
        wells = self.wells()
        # Past this, the divergence from every prior puts the bound at 1.
        top = math.ceil(math.log2(max(wells.max(), 0) + 10 * math.sqrt(self.size) + 10))
        table = risk_table(self.gaps, self.weights, self.thetas, top)

        def height(log2_mu: Array, theta_index: Array) -> Array:
            risks = np.take_along_axis(table(log2_mu), theta_index[None], axis=0)[0]
            least = np.minimum.reduce([c(np.exp2(log2_mu), theta_index) for c in self.complexities])
            return rough_kl_inverse(risks, least / self.size) / ndtr(self.thetas[theta_index])

        scan = np.concatenate(
            [
                np.arange(LEAST_LOG2_MU, -2),
                np.arange(-2, top, _SCAN_STEP),
                np.log2(wells[wells > 8]),
            ]
        )
        scan.sort()
        heights = height(scan[None, :], np.arange(len(self.thetas))[:, None])
        walled = np.pad(heights, ((0, 0), (1, 1)), constant_values=np.inf)
        is_dip = (heights <= walled[:, :-2]) & (heights <= walled[:, 2:])
        dips = np.where(is_dip, heights, np.inf)
        picks = [np.argsort(dips[0] if kind else dips, axis=None)[:_BASINS] for kind in is_gibbs]
        theta_index, position = np.divmod(np.concatenate(picks), len(scan))

        centres, width = scan[position], _SCAN_STEP
        for _ in range(_ZOOMS):
            trials = np.clip(centres[:, None] + width * _ZOOM, LEAST_LOG2_MU, top)
            heights = height(trials, theta_index[:, None])
            centres = trials[np.arange(len(trials)), heights.argmin(axis=1)]
            width *= _ZOOM[1] - _ZOOM[0]
        lows = heights.min(axis=1).reshape(-1, _BASINS)
        # The table for several classes is too rough to tell close dips apart.
        is_close = lows <= lows.min(axis=1, keepdims=True) * (
            1.005 if self.gaps.shape[1] > 1 else 1
        )
        mus, thetas = (own.reshape(lows.shape) for own in (2**centres, self.thetas[theta_index]))
        return [
            list(dict.fromkeys(zip(mu[close].tolist(), theta[close].tolist(), strict=True)))
            for mu, theta, close in zip(mus, thetas, is_close, strict=True)
        ]
