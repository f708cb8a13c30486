"""The recheck of a certificate's PAC-Bayes bounds."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from pbsvm.bounds.method import Method, errs_on
from pbsvm.bounds.pac_bayes import anchored
from pbsvm.bounds.pac_bayes.priors import EXPECTATION, PRIORS, PRIORS_BY_CHOICE, Prior
from pbsvm.bounds.pac_bayes.theorem import FORMS, Theorem
from pbsvm.bounds.prices import SVC_INTERCEPT_SCALINGS, shares_of_delta, tuning_prices
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import ScopeName
from pbsvm.bounds.terms import AnchoredTerms, PriorTerms, Terms, agree, require


class PacBayes(Method):
    name = "pac-bayes"
    kinds = {name: Terms, "anchored": AnchoredTerms}

    def redo(self, record: Record, terms: Terms, name: ScopeName | None) -> Terms:
        is_gibbs = name is None
        require(record.form in FORMS, f"the form {record.form!r:.40} is unknown")
        form = FORMS[str(record.form)]
        _check_priors(record)
        require(terms.prior in record.priors, f"{terms.prior!r:.40} was not asked for")
        require(terms.theta in ((0.0,) if is_gibbs else form.shifts), "theta was not on offer")
        require(0 <= terms.mu < 1e100, "mu is out of range")
        prior = PRIORS[terms.prior]
        for part in terms.parts:
            _check_part(part, prior)
        n_counted = _n_counted(record, terms)
        _check_feature_space(terms)
        _check_eigenvalue(record, terms)
        # No other method can account for a scaler, so such a bound shares δ with none.
        n_methods = 1 if terms.scaler else len(record.methods)
        prices = tuning_prices(terms) | shares_of_delta(
            record.n_figures, len(record.priors), n_methods
        )
        n_outputs = record.n_classes if record.n_classes > 2 else 1
        require(n_outputs > 1 or not terms.is_centred, "two classes cannot be centred")
        theorem = prior.theorem(
            prior.name,
            form,
            record.delta,
            prices,
            n_counted=n_counted,
            n_outputs=n_outputs,
            is_centred=terms.is_centred,
            n_drawn=terms.n_drawn,
            scaler=terms.scaler,
            intercept_scaling=terms.intercept_scaling,
            top_eigenvalue=terms.top_eigenvalue,
        )
        is_anchored = isinstance(terms, AnchoredTerms)
        require(is_anchored == prior.has_anchors, "the terms are of another prior's kind")
        if isinstance(terms, AnchoredTerms):
            return _redo_anchored(theorem, terms, is_gibbs)
        return theorem.terms(terms.mu, terms.theta, terms.empirical_risk, terms.parts, is_gibbs)

    def check(self, record: Record) -> None:
        paid: dict[tuple[str, bool], dict[str, float]] = {}
        spectra: dict[tuple[bool, float | None], tuple[Any, ...]] = {}
        eigenvalues: dict[tuple[bool, float | None], float | None] = {}
        for terms in self.own_terms(record):
            n_counted = _n_counted(record, terms)
            is_scaled = terms.scaler is not None
            n_parts = PRIORS[terms.prior].n_parts
            sizes = [part.n_samples for part in terms.parts]
            folds = [size for k in range(n_parts) if (size := (n_counted + k) // n_parts)]
            if terms.n_samples == n_counted:
                require(sizes == folds, f"the folds should have sizes {folds}")
            require(len(sizes) <= n_parts and max(sizes, default=0) <= folds[-1], "a fold is wrong")
            prices = tuning_prices(terms)
            require("settings" in prices, "the penalty of the hyperparameters is missing")
            if terms.parts:
                agree(
                    "the penalty of tuning",
                    prices,
                    paid.setdefault((terms.prior, is_scaled), prices),
                )
            space = (is_scaled, terms.intercept_scaling)
            if isinstance(terms, AnchoredTerms):
                spectrum = (terms.eigenvalues, terms.rounding, terms.n_drawn)
                first = spectra.setdefault(space, spectrum)
                require(spectrum == first, "the bounds have different anchors")
            if terms.prior == EXPECTATION.name:
                eigenvalue = eigenvalues.setdefault(space, terms.top_eigenvalue)
                agree("top_eigenvalue", terms.top_eigenvalue, eigenvalue)
        scalers = {(terms.scaler, terms.n_drawn) for terms in record.all_terms if terms.scaler}
        require(len(scalers) <= 1, "the bounds account for different scalers")
        # A row that `predict` gets wrong has a loss of at least Φ(θ).
        for whole in self.partitions(record):
            most = sum(
                terms.empirical_risk * terms.n_samples / ndtr(terms.theta) for terms in whole
            )
            require(most >= record.n_errors * (1 - 1e-7), "a risk is too low")

    def describe(self, record: Record) -> str:
        prior = self.own_terms(record)[0].prior
        chooser = "" if prior == record.prior else f' (by "{record.prior}")'
        text = (
            f"PAC-Bayes bound for {record.estimator}, {prior} prior{chooser}, {record.form} form; "
            f"predict() {errs_on(record, 'counted')}."
        )
        if len(record.methods) > 1 or PRIORS[prior].is_near_holdout or PRIORS[prior].suits_large_C:
            return text
        others = 'prior="anchored"'
        if record.error_terms.scaler is None:
            others += ' or method="auto"'
        advice = f"For an accurate model, {others} is often far tighter; choose beforehand."
        return f"{text} {advice}"


def _check_priors(record: Record) -> None:
    """The record lists what "auto" stood for, so a later release may change that list."""
    require(record.prior in PRIORS_BY_CHOICE, f"the prior {record.prior!r:.40} is unknown")
    if record.prior != "auto":
        agree("the priors", record.priors, (record.prior,))
        return
    known = PRIORS.keys() & record.priors
    require(len(known) == len(record.priors) > 1, "the priors should be several known ones")


def _n_counted(record: Record, terms: Terms) -> int:
    """The samples that the bound's prior counts, in all the classes together."""
    gibbs = record.gibbs_terms or terms
    n_counted = gibbs.n_samples + gibbs.n_drawn - terms.n_drawn
    require(n_counted > 0 and terms.n_drawn >= 0, "n_drawn is impossible")
    return n_counted


def _check_feature_space(terms: Terms) -> None:
    is_offered = terms.intercept_scaling in (None, *SVC_INTERCEPT_SCALINGS)
    require(is_offered, "intercept_scaling was not on offer")
    has_anchors = terms.scaler is not None or isinstance(terms, AnchoredTerms)
    require(has_anchors or terms.n_drawn == 0, "n_drawn is impossible")
    if scaler := terms.scaler:
        is_possible = min(scaler.n_widths, scaler.width_spread) >= 0
        require(
            is_possible and 0 <= scaler.n_named <= terms.n_drawn, "the scaler's terms are wrong"
        )


def _check_eigenvalue(record: Record, terms: Terms) -> None:
    if (eigenvalue := terms.top_eigenvalue) is None:
        return
    is_used = terms.prior == EXPECTATION.name and record.form != "published"
    require(is_used and 0 < eigenvalue <= 1, "top_eigenvalue is impossible")
    # If it was measured on all the counted rows, it is at least the squared length of their mean.
    if terms.eigenvalue_samples == _n_counted(record, terms) and not record.is_grouped:
        squared_R = 4 * (1 - 1 / record.n_classes) if terms.is_centred else 1
        longest = max((part.squared_norm for part in terms.parts), default=0.0)
        require(longest / squared_R <= eigenvalue + 1e-3, "top_eigenvalue is too small")


def _check_part(part: PriorTerms, prior: Prior) -> None:
    is_possible = part.n_samples > 0 and 0 < part.weight <= 1 and 1 <= part.tau < 1e100
    require(is_possible and 0 <= part.scale < 1e100, "a prior's terms are out of range")
    require(part.tau == 1 or prior is EXPECTATION, "only the expectation prior is stretched")
    require(0 <= part.squared_norm < 1e100, "a norm is wrong")
    # Rounding allowances only ever lower an alignment.
    most = math.sqrt(part.squared_norm) * (1 + 1e-6) + 1e-9
    require(-2 * most - 1e-2 <= part.alignment <= most, "an alignment exceeds its norm")
    is_zero = part.scale == part.alignment == part.squared_norm == 0
    require(is_zero or any(prior.default_scales), "the prior is not zero")


def _redo_anchored(theorem: Theorem, terms: AnchoredTerms, is_gibbs: bool) -> Terms:
    values = terms.eigenvalues
    require(terms.t0 in anchored.T0[terms.t == anchored.T], "t or t0 was not on offer")
    is_possible = min(values, default=0) >= 0 and sum(values) <= len(values) * 1.001 + 1e-9
    require(is_possible, "the anchors are impossible")
    spectrum = anchored.Spectrum(values, terms.rounding)
    require(terms.rounding > 0, "the allowance for rounding is missing")
    require(spectrum.allows(terms.t) or terms.empirical_risk == 1, "t is too large")
    for part in terms.parts:
        is_offered = np.isclose(part.scale, anchored.SCALES, 1e-12, 0).any()
        is_plain = (part.weight, part.tau, part.squared_norm) == (anchored.WEIGHT, 1, 1)
        require(is_offered and is_plain, "the prior was not on offer")
    return anchored.anchored_terms(theorem, spectrum, terms.t, terms.t0, terms, is_gibbs)
