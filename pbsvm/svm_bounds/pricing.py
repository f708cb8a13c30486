"""Which settings a bound depends on, and so pays for."""

import math
from dataclasses import dataclass
from typing import Any

from pbsvm.bounds.prices import INVERSE_VARIANCE, settings_price
from pbsvm.svm.fit import FitState
from pbsvm.svm.settings import Settings


@dataclass(frozen=True)
class Pricing:
    """Every bound pays for the feature map, and most pay for some further settings."""

    #: Searches store their counts of distinct settings under this name.
    name: str
    further_settings: tuple[str, ...]
    #: Whether the bound rests on a fit of some rows, which the solver and a split then shape.
    covers_fits: bool = False
    with_given_prior: tuple[str, ...] = ()

    def paid_for(self, settings: Settings) -> dict[str, Any]:
        names = [*settings.shaping_features(), *self.further_settings]
        if settings.has_given_prior:
            names += self.with_given_prior
        if settings.is_one_against_one:
            names += ["multi_class"]
        return settings.chosen(names + settings.shaping_fits() if self.covers_fits else names)

    def prices(self, fit: FitState, n_candidates: int | None) -> dict[str, float]:
        """The price of the settings, and of the data's say in gamma, which no list covers."""
        if fit.search is not None:
            n_candidates = max(fit.search.counts[self.name], n_candidates or 1)
        paid_for = self.paid_for(fit.settings)
        prices = {"settings": math.log(n_candidates) if n_candidates else settings_price(paid_for)}
        if fit.settings.gamma_from_data is not None:
            prices["gamma"] = INVERSE_VARIANCE.price(fit.settings.gamma_from_data)
        return prices


FEATURES = Pricing("nothing", ("prior",))
PRIOR_FIT = Pricing("prior rows", ("prior",), covers_fits=True)
FOLD_FITS = Pricing("folds", ("prior", "C", "eta"), covers_fits=True)
#: The compression bound is about the exact optimum, so the solver is free.
PLAIN_SVM = Pricing("reference", ("C", "class_weight"), with_given_prior=("prior", "eta"))
PRICINGS = (FEATURES, PRIOR_FIT, FOLD_FITS, PLAIN_SVM)
