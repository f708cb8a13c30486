"""PAC-Bayes as a method of bounding: how its figures are rechecked and described."""

import math
from typing import Any

from scipy.special import ndtr

from pbsvm.bounds.base import Method, agree, errs_on, require
from pbsvm.bounds.pac_bayes.forms import FORMS
from pbsvm.bounds.pac_bayes.priors import LEARNED, PRIORS, priors_for
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.prices import shares_of_delta, tuning_prices
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import Terms


class PacBayes(Method):
    terms, tag = Terms, "pac-bayes"

    def redo(self, record: Record, terms: Terms, is_gibbs: bool) -> Terms:
        require(record.form in FORMS, f"the form {record.form!r:.40} is unknown")
        form, priors = FORMS[record.form], priors_for(record.prior)
        require(PRIORS.get(terms.prior) in priors, f"{terms.prior!r:.40} was not asked for")
        require(terms.theta in ((0.0,) if is_gibbs else form.shifts), "theta was not on offer")
        require(0 < terms.mu < 1e100, "mu is out of range")
        prior = PRIORS[terms.prior]
        for part in terms.parts:
            is_possible = part.n_samples > 0 and 0 < part.weight <= 1 and 1 <= part.tau < 1e100
            require(is_possible and 0 <= part.scale < 1e100, "a prior's terms are out of range")
            require(0 <= part.squared_norm < 1e100, "a norm is wrong")
            # Rounding allowances only ever lower an alignment.
            most = math.sqrt(part.squared_norm) * (1 + 1e-6) + 1e-9
            require(-2 * most - 1e-2 <= part.alignment <= most, "an alignment exceeds its norm")
            is_zero = part.scale == part.alignment == part.squared_norm == 0
            require(is_zero or any(prior.default_scales), "the prior is not zero")
        shares = shares_of_delta(len(record.class_terms), len(priors), len(record.methods))
        charges = tuning_prices(terms) | shares
        n_outputs = record.n_classes if record.n_classes > 2 else 1
        require(n_outputs > 1 or not terms.is_centred, "two classes cannot be centred")
        n_counted = record.gibbs_terms.n_samples
        theorem = Theorem(
            prior, form, record.delta, charges, n_counted, n_outputs, terms.is_centred
        )
        return theorem.terms(terms.mu, terms.theta, terms.empirical_risk, terms.parts, is_gibbs)

    def check(self, record: Record) -> None:
        n_counted, paid = record.gibbs_terms.n_samples, dict[Any, Any]()
        for terms in self.figures(record):
            n_parts, sizes = PRIORS[terms.prior].n_parts, [part.n_samples for part in terms.parts]
            folds = [size for k in range(n_parts) if (size := (n_counted + k) // n_parts)]
            if terms.n_samples == n_counted:
                require(sizes == folds, f"the folds should have sizes {folds}")
            require(len(sizes) <= n_parts and max(sizes, default=0) <= folds[-1], "a fold is wrong")
            prices = tuning_prices(terms)
            require("settings" in prices, "the price of the settings is missing")
            if terms.parts:
                agree("the price of tuning", prices, paid.setdefault(terms.prior, prices))
        # A row that `predict` gets wrong has a loss of at least Φ(θ).
        for whole in self.covers(record):
            most = sum(
                terms.empirical_risk * terms.n_samples / ndtr(terms.theta) for terms in whole
            )
            require(most >= record.n_errors * (1 - 1e-7), "a risk is too low")

    def describe(self, record: Record) -> str:
        prior = record.error_terms.prior
        chooser = "" if prior == record.prior else f' (by "{record.prior}")'
        text = (
            f"PAC-Bayes bound for {record.estimator}, {prior} prior{chooser}, {record.form} form; "
            f"predict() {errs_on(record, 'counted')}."
        )
        if len(record.methods) > 1 or prior == LEARNED.name:
            return text
        return text + (
            ' For an accurate model, method="auto" is often far tighter; choose one method, and '
            "keep to it."
        )
