"""Where a prior's direction comes from: what is fitted, what is left to count, what is paid for."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pbsvm._typing import Array
from pbsvm.bounds.prices import CLASS_WEIGHT, INVERSE_VARIANCE, settings_price
from pbsvm.fitting.reference import class_weights
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.state import Trained
from pbsvm.fitting.training import FittedPrior, fit_without


class Source:
    """For the priors that need no fit. Every source pays for the feature map."""

    #: The value of `Prior.needs`. Searches store their counts under it.
    name = "nothing"
    #: Whether it depends on which rows a learned prior was given.
    uses_learned = False

    def fit(self, fits: Sequence[Trained], seed: int) -> Sequence[Trained]:
        """The classifiers, which differ in C and eta alone, with their priors trained."""
        return fits

    def priors(self, trained: Trained) -> tuple[FittedPrior, ...]:
        return ()

    def counted(self, trained: Trained) -> Array:
        return ~trained.sample.reserved

    def paid_for(self, settings: Settings) -> dict[str, Any]:
        return settings.shaping_features() | {"prior": settings.prior}

    def charges(self, trained: Trained, n_candidates: int | None) -> dict[str, float]:
        """The price of the settings, and of the data's say in gamma, which no list covers."""
        settings = trained.settings
        if trained.selection is not None:
            price = math.log(max(trained.selection.counts[self.name], n_candidates or 1))
        elif n_candidates is not None:
            price = math.log(n_candidates)
        else:
            paid = self.paid_for(settings).items()
            price = settings_price({k: value for k, value in paid if k not in trained.unpriced})
        if settings.gamma_from_data is None:
            return {"settings": price}
        return {"settings": price, "gamma": INVERSE_VARIANCE.price(settings.gamma_from_data)}


class PriorRows(Source):
    """The plain SVM that `fit` trained on rows of its own."""

    name, uses_learned = "prior rows", True

    def priors(self, trained: Trained) -> tuple[FittedPrior, ...]:
        if trained.learned is None:
            raise ValueError(
                'prior="learned" needs rows that were set aside in fit. Fit '
                'PriorSVC(prior="learned"), or ask for prior="crossfit".'
            )
        return (trained.learned,)

    def counted(self, trained: Trained) -> Array:
        return self.priors(trained)[0].unseen

    def paid_for(self, settings: Settings) -> dict[str, Any]:
        return super().paid_for(settings) | settings.shaping_fits()


class Folds(Source):
    """For each half of the counted rows, the same estimator on all the other rows."""

    name, uses_learned = "folds", True

    def fit(self, fits: Sequence[Trained], seed: int) -> Sequence[Trained]:
        first, points = fits[0], [(fit.settings.C, fit.settings.eta) for fit in fits]
        if first.folds:
            return fits
        # A search's winner keeps the search's folds, whether or not the search drew them.
        folds = first.sample.folds(first.selection.seed if first.selection else seed)
        priors = [
            fit_without(f, first.sample, first.settings, points, first.learned) for f in folds
        ]
        return [replace(fit, folds=tuple(own)) for fit, *own in zip(fits, *priors, strict=True)]

    def priors(self, trained: Trained) -> tuple[FittedPrior, ...]:
        return trained.folds

    def paid_for(self, settings: Settings) -> dict[str, Any]:
        point = {"C": settings.C, "eta": settings.eta}
        return super().paid_for(settings) | settings.shaping_fits() | point


class PlainSvm(Source):
    """The compression bound's reference. It is the exact optimum, so the solver is free."""

    name = "reference"

    def paid_for(self, settings: Settings) -> dict[str, Any]:
        return settings.shaping_features() | {
            "C": settings.C,
            "class_weight": settings.class_weight,
        }

    def charges(self, trained: Trained, n_candidates: int | None) -> dict[str, float]:
        charges = super().charges(trained, n_candidates)
        if trained.settings.is_balanced:
            weights = class_weights(trained.sample, trained.settings)
            charges["class weights"] = math.fsum(map(CLASS_WEIGHT.price, weights.tolist()))
        return charges


REFERENCE = PlainSvm()
SOURCES = {source.name: source for source in (Source(), PriorRows(), Folds(), REFERENCE)}
