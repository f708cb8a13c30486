"""PAC-Bayes's priors: what each one fits, which rows it leaves to count, and its penalties."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes import anchored
from pbsvm.bounds.pac_bayes.given import GivenBound
from pbsvm.bounds.pac_bayes.mu_search import BoundFunction, GaussianBound
from pbsvm.bounds.pac_bayes.priors import (
    ANCHORED,
    CROSSFIT,
    EXPECTATION,
    GIVEN,
    LEARNED,
    PRIORS_BY_CHOICE,
    ZERO,
    Prior,
)
from pbsvm.bounds.pac_bayes.theorem import Direction, PriorGrid, Theorem
from pbsvm.bounds.scope import Scope
from pbsvm.data.options import check_choice
from pbsvm.svm.fit import FitState
from pbsvm.svm.training import FittedPrior, fit_without
from pbsvm.svm_bounds import spectrum
from pbsvm.svm_bounds.anchors import Anchors
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request
from pbsvm.svm_bounds.pricing import FEATURES, FOLD_FITS, PRIOR_FIT, Pricing


@dataclass(frozen=True)
class Basis:
    """What a prior is made from, for one fit."""

    space: FeatureSpace
    fit: FitState
    counted: Array
    #: The vectors along which its Gaussians lie, each with the rows that are scored against it.
    vectors: Sequence[FittedPrior] = ()
    anchors: Anchors | None = None
    top_eigenvalue: float | None = None


class Construction(ABC):
    """How a prior is made from a fit."""

    #: The hyperparameters that it depends on, and so accounts for.
    pricing: Pricing = FEATURES

    @abstractmethod
    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        """One for each of the fits."""

    def directions(self, basis: Basis, norm: float) -> list[Direction]:
        """The basis's vectors, scaled to length 1, against w̃ = w / norm."""
        w = basis.fit.model.predictor
        return [basis.space.unit_direction(w, norm, v) for v in basis.vectors]

    def functions(
        self, basis: Basis, grid: PriorGrid, theorem: Theorem, scopes: list[Scope]
    ) -> list[BoundFunction]:
        """One for each scope. The space has evaluated the fit and the basis's vectors."""
        gaps, norm = basis.space.gaps(basis.fit.model.predictor)
        directions = self.directions(basis, norm)
        return [GaussianBound(theorem, scope, gaps, grid, directions) for scope in scopes]


class Zero(Construction):
    """McAllester's N(0, I), for which KL(Q ‖ P) = μ²/2."""

    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        return [Basis(space, fit, ~space.sample.reserved) for fit in fits]

    def directions(self, basis: Basis, norm: float) -> list[Direction]:
        return [Direction(basis.counted, alignment=0.0, squared_norm=0.0)]


class Expectation(Construction):
    """N(η_j w_p, I), where w_p = E[yφ(x)]. `bounds/pac_bayes/expectation.py` has the theorem."""

    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        counted = ~space.sample.reserved
        w_p_hat = FittedPrior(counted, space.mean_of(counted))
        eigenvalue = None
        if request.form.name != "published":
            eigenvalue = spectrum.top_eigenvalue(space, request.seed)
        return [Basis(space, fit, counted, [w_p_hat], top_eigenvalue=eigenvalue) for fit in fits]

    def directions(self, basis: Basis, norm: float) -> list[Direction]:
        """ŵ_p keeps its own length, since b bounds its distance from w_p."""
        (w_p_hat,) = basis.vectors
        return [basis.space.direction(basis.fit.model.predictor, norm, w_p_hat)]


class Learned(Construction):
    """N(s ũ, I), where ũ is the plain SVM that `fit` trained on rows that are not counted."""

    pricing = PRIOR_FIT

    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        if (learned := fits[0].learned) is None:
            raise ValueError(
                'prior="learned" needs rows that were set aside in fit. Fit '
                'PriorSVC(prior="learned"), or ask for prior="crossfit".'
            )
        return [Basis(space, fit, learned.unseen, [learned]) for fit in fits]


class CrossFitted(Construction):
    """N(s ũ_k, I) for fold k, where ũ_k is the same estimator fitted without that fold."""

    pricing = FOLD_FITS

    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        first = fits[0]
        sample = space.sample
        counted = ~sample.reserved
        points = [(fit.settings.C, fit.settings.eta) for fit in fits]
        settings = space.settings_for(first.settings)
        folds = sample.folds(request.seed)
        by_fold = [fit_without(fold, sample, settings, points, first.learned) for fold in folds]
        return [Basis(space, fit, counted, vs) for fit, *vs in zip(fits, *by_fold, strict=True)]


class Anchored(Construction):
    """Gaussians that are narrow along the anchors, round the ridge fit of their labels."""

    def bases(self, space: FeatureSpace, fits: Fits, request: Request) -> list[Basis]:
        anchors = Anchors(space, request.seed)
        return [Basis(space, fit, anchors.counted, anchors=anchors) for fit in fits]

    def functions(
        self, basis: Basis, grid: PriorGrid, theorem: Theorem, scopes: list[Scope]
    ) -> list[BoundFunction]:
        assert basis.anchors is not None
        evidence = basis.anchors.measure(basis.fit.model.predictor)
        return [anchored.AnchoredBound(theorem, scope, evidence) for scope in scopes]


class Given(Zero):
    """N(0, I) for the correction Δ, with the given prior's score as a fixed part of the loss."""

    def functions(
        self, basis: Basis, grid: PriorGrid, theorem: Theorem, scopes: list[Scope]
    ) -> list[BoundFunction]:
        fit = basis.fit
        eta = fit.settings.eta
        norm = basis.space.norm(fit.model.predictor)[1]
        if eta and norm < np.inf:
            leads = basis.space.leads(
                fit.model.predictor, 0.0 if fit.prior_scores is None else fit.prior_scores
            )
            return [GivenBound(theorem, scope, leads, grid, eta, norm) for scope in scopes]
        # With eta=0 only the scale 0 fits the classifier, and then μ is free.
        is_zero = grid.scales == 0
        if not is_zero.any():
            raise ValueError("With a given prior and eta=0, scales must include 0.")
        grid = PriorGrid(grid.scales[is_zero], grid.taus[is_zero], grid.weights[is_zero])
        return super().functions(basis, grid, theorem, scopes)


CONSTRUCTIONS: dict[Prior, Construction] = {
    ZERO: Zero(),
    EXPECTATION: Expectation(),
    CROSSFIT: CrossFitted(),
    ANCHORED: Anchored(),
    LEARNED: Learned(),
    GIVEN: Given(),
}


def priors_for(name: str) -> tuple[Prior, ...]:
    """The priors that a name asks for. They share δ evenly."""
    return check_choice("prior", name, PRIORS_BY_CHOICE)


def applicable_prior(name: str, has_given_prior: bool) -> str:
    """The name to use for a fit, in place of the one that was asked for."""
    priors = priors_for(name)
    if has_given_prior and name == "auto":
        return GIVEN.name
    if has_given_prior and priors != (GIVEN,):
        raise ValueError(f'A fit with a given prior has only prior="given"; got {name!r}.')
    if priors == (GIVEN,) and not has_given_prior:
        raise ValueError('prior="given" needs a fit with a prior of your own: PriorSVC(prior=old).')
    return name
