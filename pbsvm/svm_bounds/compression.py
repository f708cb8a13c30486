"""The compression bound."""

import math
from collections.abc import Sequence

import numpy as np

from pbsvm.bounds.compression import (
    THRESHOLDS,
    CompressionTerms,
    compression_terms,
    epsilon,
    tightest,
)
from pbsvm.bounds.method import BoundResult, Figure, Request, SvmMethod, errs_on, scopes_of
from pbsvm.bounds.prices import CLASS_WEIGHT, shares_of_delta, tuning_prices
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import agree, require
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.plain_svm import CompressionEvidence, class_weights
from pbsvm.svm_bounds.pricing import PLAIN_SVM


class Compression(SvmMethod):
    terms, name, in_auto = CompressionTerms, "compression", True

    def obstacle(self, fit: FitState) -> str | None:
        return statements.HARD_MARGIN if math.isinf(fit.settings.C) else None

    def compute(
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[BoundResult]:
        evidence, results = CompressionEvidence(space, fits[0].settings), []
        scopes = scopes_of(space.sample, ~space.sample.reserved, request.per_class)
        shares = shares_of_delta(len(scopes), n_methods=len(request.methods))
        for fit in fits:
            svm, prices = evidence.measure(fit), _prices(fit, request.n_candidates) | shares
            figures = [Figure(s, tightest(svm, s, request.delta, prices)) for s in scopes]
            predicted = fit.predicted(space.known_scores(fit.model.predictor))
            notes = statements.on_distance(svm.distance)
            results.append(BoundResult(figures, predicted, notes=notes))
        return results

    def estimate(
        self,
        space: FeatureSpace,
        fits: Sequence[FitState],
        request: Request,
        figure: str,
        growth: float,
    ) -> list[float]:
        """The plain SVM has about as many support vectors as the fit, or more."""
        scope, bounds = Scope(space.sample.draws, ~space.sample.reserved), []
        for fit in fits:
            k = scope.count(np.count_nonzero(fit.alpha(), axis=1) > 0)
            price = sum(_prices(fit, None).values()) - math.log(request.delta)
            # The share of support vectors falls slowly as rows are added.
            bounds.append(epsilon(k, scope.size, price) / growth**0.25)
        return bounds

    def redo(self, record: Record, terms: CompressionTerms, is_gibbs: bool) -> CompressionTerms:
        require(terms.t in THRESHOLDS, "t was not on offer")
        require(0 <= terms.k <= terms.m and terms.D >= 0, "k or D is impossible")
        shares = shares_of_delta(record.n_figures, n_methods=len(record.methods))
        charges = tuning_prices(terms) | shares
        return compression_terms(terms.k, terms.m, terms.t, terms.D, record.delta, charges)

    def check(self, record: Record) -> None:
        first, *others = self.figures(record)
        require("settings" in first.prices, "the price of the settings is missing")
        for terms in others:
            agree("D", terms.D, first.D)
            agree("the price of tuning", tuning_prices(terms), tuning_prices(first))
        # Every row that `predict` gets wrong is among the k.
        for whole in self.partitions(record):
            most = sum(terms.k if terms.t >= terms.D else terms.m for terms in whole)
            require(most >= record.n_errors, "k is too low for n_errors")

    def describe(self, record: Record) -> str:
        terms = self.figures(record)[0]
        return (
            f"Compression bound for {record.estimator}: k = {terms.k} of m = {terms.m} "
            f"{record.unit}s come within a margin of t = {terms.t:g} under the exact plain SVM, "
            f"from which this one differs by D = {terms.D:.3g}; predict() "
            f"{errs_on(record, 'counted')}."
        )


def _prices(fit: FitState, n_candidates: int | None) -> dict[str, float]:
    prices = PLAIN_SVM.prices(fit, n_candidates)
    if fit.settings.is_balanced:
        weights = class_weights(fit.sample, fit.settings).tolist()
        prices["class weights"] = math.fsum(map(CLASS_WEIGHT.price, weights))
    return prices
