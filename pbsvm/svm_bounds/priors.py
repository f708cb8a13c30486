"""PAC-Bayes's priors: what each one fits, which rows it leaves to count, and what it pays for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes import anchored
from pbsvm.bounds.pac_bayes.given import GivenObjective
from pbsvm.bounds.pac_bayes.objective import BoundObjective, Objective
from pbsvm.bounds.pac_bayes.theorem import PriorGrid, Theorem
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import AnchoredTerms, Terms, require
from pbsvm.data.options import check_choice
from pbsvm.svm.fit import FitState
from pbsvm.svm.training import FittedPrior, fit_without
from pbsvm.svm_bounds.anchors import Anchors
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.pricing import FEATURES, FOLD_FITS, PRIOR_FIT, Pricing


@dataclass(frozen=True)
class Basis:
    """What a prior is made from, for one fit."""

    counted: Array
    #: The vectors along which its Gaussians lie, each with the rows that are scored against it.
    vectors: Sequence[FittedPrior] = ()
    anchors: Any = None


@dataclass(frozen=True)
class Prior:
    """N(s w_p, I), or its stretched form, where w_p = E[yψ(x)]. Subclasses fit other vectors."""

    name: str
    default_scales: tuple[float, ...]
    pricing: Pricing = FEATURES
    #: Whether the vector is a sample mean that stands in for an unknown true one.
    is_estimated: bool = False
    #: The number of vectors, which share the counted rows between them.
    n_parts: int = 1
    #: Whether its bound comes so close to a hold-out bound that other methods add little.
    is_near_holdout = False
    #: Whether it is for a fit with a given prior, to which no other applies.
    is_given = False
    #: Whether it can be tight for a large C. If not, a default search does not try it there.
    suits_large_C = False
    has_anchors = False

    def bases(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> list[Basis]:
        """One for each of the fits, which differ in C and eta alone."""
        counted = ~space.sample.reserved
        vectors = [FittedPrior(counted, space.mean_of(counted & self.is_estimated))]
        return [Basis(counted, vectors)] * len(fits)

    def objectives(
        self,
        space: FeatureSpace,
        fit: FitState,
        basis: Basis,
        grid: PriorGrid,
        theorem: Theorem,
        scopes: list[Scope],
    ) -> list[Objective]:
        """One for each scope. The space has evaluated the fit and the basis's vectors."""
        gaps, norm = space.gaps(w := fit.model.predictor)
        measure = space.direction if self.is_estimated else space.unit_direction
        directions = [measure(w, norm, v) for v in basis.vectors]
        return [BoundObjective(theorem, scope, gaps, grid, directions) for scope in scopes]

    def redo(self, theorem: Theorem, terms: Any, is_gibbs: bool) -> Terms:
        require(type(terms) is Terms, "the terms are of another prior's kind")
        return theorem.terms(terms.mu, terms.theta, terms.empirical_risk, terms.parts, is_gibbs)


class LearnedPrior(Prior):
    """N(s ũ, I), where ũ is the plain SVM that `fit` trained on rows that are not counted."""

    is_near_holdout = True

    def bases(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> list[Basis]:
        if (learned := fits[0].learned) is None:
            raise ValueError(
                'prior="learned" needs rows that were set aside in fit. Fit '
                'PriorSVC(prior="learned"), or ask for prior="crossfit".'
            )
        return [Basis(learned.unseen, [learned])] * len(fits)


class CrossFittedPrior(Prior):
    """N(s ũ_k, I) for fold k, where ũ_k is the same estimator fitted without that fold."""

    def bases(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> list[Basis]:
        first, points = fits[0], [(fit.settings.C, fit.settings.eta) for fit in fits]
        if first.folds:
            return [Basis(~first.sample.reserved, first.folds)]
        folds, settings = first.sample.folds(seed), first.settings
        by_fold = [fit_without(f, first.sample, settings, points, first.learned) for f in folds]
        return [Basis(~first.sample.reserved, vectors) for vectors in zip(*by_fold, strict=True)]


class AnchoredPrior(Prior):
    """Gaussians that are narrow along the anchors, round the ridge fit of their labels."""

    suits_large_C = has_anchors = True

    def bases(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> list[Basis]:
        anchors = Anchors(space, seed)
        return [Basis(anchors.counted, anchors=anchors)] * len(fits)

    def objectives(
        self,
        space: FeatureSpace,
        fit: FitState,
        basis: Basis,
        grid: PriorGrid,
        theorem: Theorem,
        scopes: list[Scope],
    ) -> list[Objective]:
        evidence = basis.anchors.measure(fit.model.predictor)
        return [anchored.AnchoredObjective(theorem, scope, evidence) for scope in scopes]

    def redo(self, theorem: Theorem, terms: Any, is_gibbs: bool) -> Terms:
        require(type(terms) is AnchoredTerms, "the terms are of another prior's kind")
        values, t0 = terms.eigenvalues, anchored.T0[terms.t == anchored.T]
        require(terms.t0 in t0, "t or t0 was not on offer")
        is_possible = min(values, default=0) >= 0 and sum(values) <= len(values) * 1.001 + 1e-9
        require(is_possible and terms.n_drawn >= 0, "the anchors are impossible")
        spectrum = anchored.Spectrum(values, terms.rounding, terms.n_drawn)
        require(terms.rounding > 0, "the allowance for rounding is missing")
        require(spectrum.allows(terms.t) or terms.empirical_risk == 1, "t is too large")
        for part in terms.parts:
            is_offered = np.isclose(part.scale, anchored.SCALES, 1e-12, 0).any()
            is_plain = (part.weight, part.tau, part.squared_norm) == (anchored.WEIGHT, 1, 1)
            require(is_offered and is_plain, "the prior was not on offer")
        return anchored.anchored_terms(theorem, spectrum, terms.t, terms.t0, terms, is_gibbs)


class GivenPrior(Prior):
    """N(0, I) for the correction Δ, with the given prior's score as a fixed part of the loss."""

    is_given = suits_large_C = True

    def objectives(
        self,
        space: FeatureSpace,
        fit: FitState,
        basis: Basis,
        grid: PriorGrid,
        theorem: Theorem,
        scopes: list[Scope],
    ) -> list[Objective]:
        w, eta = fit.model.predictor, fit.settings.eta
        norm = space.norm(w)[1]
        if eta and norm < np.inf:
            leads = space.leads(w, 0.0 if fit.offsets is None else fit.offsets)
            return [GivenObjective(theorem, scope, leads, grid, eta, norm) for scope in scopes]
        # With eta=0 only the scale 0 fits the classifier, and then μ is free.
        if not (is_zero := grid.scales == 0).any():
            raise ValueError("With a given prior and eta=0, scales must include 0.")
        grid = PriorGrid(grid.scales[is_zero], grid.taus[is_zero], grid.weights[is_zero])
        return super().objectives(space, fit, basis, grid, theorem, scopes)


#: N(0, I) is McAllester's prior, which knows nothing of the data.
ZERO = Prior("zero", (0.0,))
EXPECTATION = Prior("expectation", (0.0, *(2 ** (i / 2) for i in range(25))), is_estimated=True)
CROSSFIT = CrossFittedPrior(
    "crossfit", tuple(2 ** (i / 4) for i in range(33)), FOLD_FITS, n_parts=2
)
ANCHORED = AnchoredPrior("anchored", tuple(anchored.SCALES.tolist()))
LEARNED = LearnedPrior("learned", tuple(2.0**i for i in range(13)), PRIOR_FIT)
GIVEN = GivenPrior("given", (0.0, *(2 ** (i / 2) for i in range(-8, 25))))
PRIORS = {prior.name: prior for prior in (ZERO, EXPECTATION, CROSSFIT, ANCHORED, LEARNED, GIVEN)}


def priors_for(name: str) -> tuple[Prior, ...]:
    """The priors that a name asks for. They share δ evenly."""
    choices = {key: (prior,) for key, prior in PRIORS.items()}
    return check_choice("prior", name, choices | {"auto": (EXPECTATION, CROSSFIT, ANCHORED)})


def applicable_prior(name: Any, has_given_prior: bool) -> str:
    """The name to use for a fit, in place of the one that was asked for."""
    priors = priors_for(name)
    if has_given_prior and name == "auto":
        return GIVEN.name
    if has_given_prior and not priors[0].is_given:
        raise ValueError(f'A fit with a given prior has only prior="given"; got {name!r}.')
    if priors[0].is_given and not has_given_prior:
        raise ValueError('prior="given" needs a fit with a prior of your own: PriorSVC(prior=old).')
    return name
