"""Which of a fit's hyperparameters each bound accounts for, and how much."""

import math
from dataclasses import dataclass
from typing import Any

from pbsvm.bounds.prices import INVERSE_VARIANCE, integer_price, settings_price
from pbsvm.svm.fit import FitState
from pbsvm.svm.settings import Settings
from pbsvm.wrapping.searches import n_choices


@dataclass(frozen=True)
class Pricing:
    """The hyperparameters that a bound must account for: the feature map's, and others."""

    #: Searches store their counts of distinct candidates under this name.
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

    def prices(
        self, fit: FitState, n_candidates: int | None, free: tuple[str, ...] = ()
    ) -> dict[str, float]:
        """The penalties for the hyperparameters and for the data's unlisted say in them."""
        if fit.search is not None:
            n_candidates = max(fit.search.counts[self.name], n_candidates or 1)
        paid_for = {name: v for name, v in self.paid_for(fit.settings).items() if name not in free}
        if n_candidates:
            price = math.log(max(n_candidates, n_choices(fit.tried, paid_for)))
        else:
            price = settings_price(paid_for) + math.log(n_choices(fit.tried, ()))
        prices = {"settings": price}
        if fit.settings.gamma_from_data is not None and "gamma" not in free:
            prices["gamma"] = INVERSE_VARIANCE.price(fit.settings.gamma_from_data)
        for name in fit.settings.automatic_from_data:
            if name in paid_for:
                prices[name] = integer_price(fit.settings.exponent(name))
        # The expectation prior's automatic eta follows from the intercept's exponent.
        if "intercept_scaling" in prices and not fit.settings.has_given_prior:
            prices.pop("eta", None)
        return prices


FEATURES = Pricing("nothing", ("prior",))
PRIOR_FIT = Pricing("prior rows", ("prior",), covers_fits=True)
FOLD_FITS = Pricing("folds", ("prior", "C", "eta"), covers_fits=True)
#: The compression bound is about the exact optimum, so the solver has no penalty.
PLAIN_SVM = Pricing("reference", ("C", "class_weight"), with_given_prior=("prior", "eta"))
PRICINGS = (FEATURES, PRIOR_FIT, FOLD_FITS, PLAIN_SVM)
