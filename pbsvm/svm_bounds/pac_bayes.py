"""The PAC-Bayes bound."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy.special import ndtr

from pbsvm.bounds.method import (
    BoundResult,
    Figure,
    Request,
    SvmMethod,
    errs_on,
    extrapolate,
    scopes_of,
)
from pbsvm.bounds.pac_bayes.objective import Objective
from pbsvm.bounds.pac_bayes.theorem import FORMS, Theorem
from pbsvm.bounds.prices import shares_of_delta, tuning_prices
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import EVERYTHING
from pbsvm.bounds.terms import AnchoredTerms, Terms, agree, require
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.priors import PRIORS, priors_for

#: The priors that do not suit a large C are worth trying up to this one.
SMALL_C = 1.0


class PacBayes(SvmMethod):
    terms, name = Terms, "pac-bayes"
    kinds = {name: Terms, "anchored": AnchoredTerms}
    in_auto, suits_large_C = True, False

    def obstacle(self, fit: FitState) -> str | None:
        if not fit.is_pairwise:
            return None
        return (
            f"This SVM has {len(fit.sample.classes)} classes, and its one-against-one vote has no "
            'PAC-Bayes bound. Use method="compression", or PriorSVC(eta=0, multi_class="ovr").'
        )

    def objectives(
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[list[Objective]]:
        """For each fit, the bound of each prior and scope as a function of its terms."""
        bases = {}
        for prior in request.priors:
            skips = request.skips_unsuited and not prior.suits_large_C
            tried = [i for i, fit in enumerate(fits) if not skips or fit.settings.C <= SMALL_C]
            found = prior.bases(space, [fits[i] for i in tried], request.seed) if tried else []
            bases[prior] = dict(zip(tried, found, strict=True))
        fitted = [v for by_fit in bases.values() for b in by_fit.values() for v in b.vectors]
        space.evaluate([v.predictor for v in fitted] + [fit.model.predictor for fit in fits])
        objectives: list[list[Objective]] = [[] for _ in fits]
        n_outputs = len(fits[0].model.predictor.intercept)
        for prior, grid in request.priors.items():
            for index, basis in bases[prior].items():
                scopes = scopes_of(space.sample, basis.counted, request.per_class)
                prices = prior.pricing.prices(fits[index], request.n_candidates)
                prices |= shares_of_delta(len(scopes), len(request.priors), len(request.methods))
                theorem = Theorem(
                    prior.name, prior.is_estimated, request.form, request.delta, prices,
                    space.sample.count(basis.counted), n_outputs, is_centred=n_outputs > 1,
                )  # fmt: skip
                objectives[index] += prior.objectives(
                    space, fits[index], basis, grid, theorem, scopes
                )
        return objectives

    def compute(
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[BoundResult]:
        results = []
        for fit, objectives in zip(fits, self.objectives(space, fits, request), strict=True):
            by_scope, gibbs = defaultdict(list), []
            for objective in objectives:
                is_overall = objective.scope.name == EVERYTHING
                error, *randomised = objective.tightest([False, True] if is_overall else [False])
                by_scope[objective.scope.name].append(Figure(objective.scope, error))
                gibbs += randomised
            figures = [min(found, key=lambda f: f.terms.bound) for found in by_scope.values()]
            predicted = fit.predicted(space.known_scores(fit.model.predictor))
            results.append(BoundResult(figures, predicted, min(gibbs, key=lambda t: t.bound)))
        return results

    def estimate(
        self,
        space: FeatureSpace,
        fits: Sequence[FitState],
        request: Request,
        figure: str,
        growth: float,
    ) -> list[float]:
        # The priors gain from more rows at different rates, so each is extrapolated.
        kinds = [figure == "gibbs_bound"]
        return [
            min(extrapolate(objective.tightest(kinds)[0], growth) for objective in objectives)
            for objectives in self.objectives(space, fits, replace(request, per_class=False))
        ]

    @managed_threads()
    def curve(
        self, space: FeatureSpace, fit: FitState, request: Request, is_gibbs: bool
    ) -> tuple[Terms, list[Terms]]:
        """The best overall terms, and those along μ under the same prior and θ."""
        if obstacle := self.obstacle(fit):
            raise ValueError(f"The curve is that of a PAC-Bayes bound. {obstacle}")
        overall = [
            o for o in self.objectives(space, [fit], request)[0] if o.scope.name == EVERYTHING
        ]
        found = ((objective.tightest([is_gibbs])[0], objective) for objective in overall)
        best, objective = min(found, key=lambda pair: pair[0].bound)
        return best, objective.curve(best, is_gibbs)

    def redo(self, record: Record, terms: Terms, is_gibbs: bool) -> Terms:
        require(record.form in FORMS, f"the form {record.form!r:.40} is unknown")
        form, priors = FORMS[record.form], record.priors
        asked = tuple(prior.name for prior in priors_for(record.prior))
        # In earlier releases, "auto" meant the first two.
        require(priors in (asked, asked[:2]), f"the priors should be {asked}")
        require(terms.prior in priors, f"{terms.prior!r:.40} was not asked for")
        require(terms.theta in ((0.0,) if is_gibbs else form.shifts), "theta was not on offer")
        require(0 <= terms.mu < 1e100, "mu is out of range")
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
        shares = shares_of_delta(record.n_figures, len(priors), len(record.methods))
        charges = tuning_prices(terms) | shares
        n_outputs = record.n_classes if record.n_classes > 2 else 1
        require(n_outputs > 1 or not terms.is_centred, "two classes cannot be centred")
        n_counted = record.gibbs_terms.n_samples + record.gibbs_terms.n_drawn
        theorem = Theorem(
            prior.name, prior.is_estimated, form, record.delta, charges,
            n_counted, n_outputs, terms.is_centred,
        )  # fmt: skip
        return prior.redo(theorem, terms, is_gibbs)

    def check(self, record: Record) -> None:
        gibbs, paid = record.gibbs_terms, dict[Any, Any]()
        for terms in self.figures(record):
            n_counted = gibbs.n_samples + gibbs.n_drawn - terms.n_drawn
            require(n_counted > 0, "n_drawn is impossible")
            n_parts, sizes = PRIORS[terms.prior].n_parts, [part.n_samples for part in terms.parts]
            folds = [size for k in range(n_parts) if (size := (n_counted + k) // n_parts)]
            if terms.n_samples == n_counted:
                require(sizes == folds, f"the folds should have sizes {folds}")
            require(len(sizes) <= n_parts and max(sizes, default=0) <= folds[-1], "a fold is wrong")
            prices = tuning_prices(terms)
            require("settings" in prices, "the price of the settings is missing")
            if terms.parts:
                agree("the price of tuning", prices, paid.setdefault(terms.prior, prices))
        anchored = (t for t in record.all_terms if isinstance(t, AnchoredTerms))
        spectra = {(t.eigenvalues, t.rounding, t.n_drawn) for t in anchored}
        require(len(spectra) <= 1, "the figures have different anchors")
        # A row that `predict` gets wrong has a loss of at least Φ(θ).
        for whole in self.partitions(record):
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
        if len(record.methods) > 1 or PRIORS[prior].is_near_holdout or PRIORS[prior].suits_large_C:
            return text
        return text + (
            ' For an accurate model, prior="anchored" or method="auto" is often far tighter; '
            "choose one, and keep to it."
        )
