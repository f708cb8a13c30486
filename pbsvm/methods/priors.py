"""PAC-Bayes's priors: what each one fits, which rows it leaves to count, and what it pays for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm.bounds.pac_bayes.gaussians import PriorGrid
from pbsvm.bounds.pac_bayes.given import GivenObjective
from pbsvm.bounds.pac_bayes.objective import BoundObjective, Objective
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.scope import Scope
from pbsvm.data.options import check_choice
from pbsvm.evidence.feature_space import FeatureSpace
from pbsvm.fitting.fit import FitState
from pbsvm.fitting.training import FittedPrior, fit_without
from pbsvm.methods.pricing import FEATURES, FOLD_FITS, PRIOR_FIT, Pricing

#: For each fit, the vectors along which a prior's Gaussians lie.
Vectors = list[Sequence[FittedPrior]]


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

    def vectors(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> Vectors:
        """The fits differ in C and eta alone."""
        counted = ~space.sample.reserved
        mean = space.mean_of(counted & self.is_estimated)
        return [[FittedPrior(counted, mean)]] * len(fits)

    def objectives(
        self,
        space: FeatureSpace,
        fit: FitState,
        vectors: Sequence[FittedPrior],
        grid: PriorGrid,
        theorem: Theorem,
        scopes: list[Scope],
    ) -> list[Objective]:
        """One for each scope. The space has evaluated the fit and its `vectors`."""
        gaps, norm = space.gaps(w := fit.model.predictor)
        measure = space.direction if self.is_estimated else space.unit_direction
        directions = [measure(w, norm, v) for v in vectors]
        return [BoundObjective(theorem, scope, gaps, grid, directions) for scope in scopes]


class LearnedPrior(Prior):
    """N(s ũ, I), where ũ is the plain SVM that `fit` trained on rows that are not counted."""

    is_near_holdout = True

    def vectors(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> Vectors:
        if fits[0].learned is None:
            raise ValueError(
                'prior="learned" needs rows that were set aside in fit. Fit '
                'PriorSVC(prior="learned"), or ask for prior="crossfit".'
            )
        return [[fits[0].learned]] * len(fits)


class CrossFittedPrior(Prior):
    """N(s ũ_k, I) for fold k, where ũ_k is the same estimator fitted without that fold."""

    def vectors(self, space: FeatureSpace, fits: Sequence[FitState], seed: int) -> Vectors:
        first, points = fits[0], [(fit.settings.C, fit.settings.eta) for fit in fits]
        if first.folds:
            return [first.folds]
        folds, settings = first.sample.folds(seed), first.settings
        by_fold = [fit_without(f, first.sample, settings, points, first.learned) for f in folds]
        return list(zip(*by_fold, strict=True))


class GivenPrior(Prior):
    """N(0, I) for the correction Δ, with the given prior's score as a fixed part of the loss."""

    is_given = True

    def objectives(
        self,
        space: FeatureSpace,
        fit: FitState,
        vectors: Sequence[FittedPrior],
        grid: PriorGrid,
        theorem: Theorem,
        scopes: list[Scope],
    ) -> list[Objective]:
        w, eta = fit.model.predictor, fit.settings.eta
        norm = space.norm(w)[1]
        if eta and norm < np.inf:
            leads = space.leads(w, fit.offsets)
            return [GivenObjective(theorem, scope, leads, grid, eta, norm) for scope in scopes]
        # With eta=0 only the scale 0 fits the classifier, and then μ is free.
        if not (is_zero := grid.scales == 0).any():
            raise ValueError("With a given prior and eta=0, scales must include 0.")
        grid = PriorGrid(grid.scales[is_zero], grid.taus[is_zero], grid.weights[is_zero])
        return super().objectives(space, fit, vectors, grid, theorem, scopes)


#: N(0, I) is McAllester's prior, which knows nothing of the data.
ZERO = Prior("zero", (0.0,))
EXPECTATION = Prior("expectation", (0.0, *(2 ** (i / 2) for i in range(25))), is_estimated=True)
CROSSFIT = CrossFittedPrior(
    "crossfit", tuple(2 ** (i / 4) for i in range(33)), FOLD_FITS, n_parts=2
)
LEARNED = LearnedPrior("learned", tuple(2.0**i for i in range(13)), PRIOR_FIT)
GIVEN = GivenPrior("given", (0.0, *(2 ** (i / 2) for i in range(-8, 25))))
PRIORS = {prior.name: prior for prior in (ZERO, EXPECTATION, CROSSFIT, LEARNED, GIVEN)}


def priors_for(name: str) -> tuple[Prior, ...]:
    """The priors that a name asks for. They share δ evenly."""
    choices = {key: (prior,) for key, prior in PRIORS.items()}
    return check_choice("prior", name, choices | {"auto": (EXPECTATION, CROSSFIT)})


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
