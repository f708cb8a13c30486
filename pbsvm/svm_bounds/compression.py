"""The compression bound of a fitted SVM."""

import math

import numpy as np

from pbsvm.bounds.compression import Compression, epsilon, tightest
from pbsvm.bounds.method import BoundResult, Figure
from pbsvm.bounds.prices import CLASS_WEIGHT, shares_of_delta
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request, SvmMethod
from pbsvm.svm_bounds.plain_svm import CompressionEvidence, class_weights
from pbsvm.svm_bounds.pricing import PLAIN_SVM


class SvmCompression(Compression, SvmMethod):
    in_auto = True

    def obstacle(self, fit: FitState) -> str | None:
        return statements.HARD_MARGIN if math.isinf(fit.settings.C) else None

    def compute(self, space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
        evidence = CompressionEvidence(space, fits[0].settings)
        results = []
        scopes = space.sample.scopes(~space.sample.reserved, request.per_class)
        shares = shares_of_delta(len(scopes), n_methods=len(request.methods))
        for fit in fits:
            svm = evidence.measure(fit)
            prices = _prices(fit, request.n_candidates) | shares
            figures = [Figure(s, tightest(svm, s, request.delta, prices)) for s in scopes]
            predicted = fit.predicted(space.known_scores(fit.model.predictor))
            notes = statements.on_distance(svm.distance)
            results.append(BoundResult(figures, predicted, notes=notes))
        return results

    def estimate(
        self, space: FeatureSpace, fits: Fits, request: Request, figure: str, growth: float
    ) -> list[float]:
        """The plain SVM has about as many support vectors as the fit, or more."""
        scope = space.sample.scope(~space.sample.reserved)
        bounds = []
        for fit in fits:
            k = scope.count(np.count_nonzero(fit.alpha(), axis=1) > 0)
            price = sum(_prices(fit, None).values()) - math.log(request.delta)
            # The share of support vectors falls slowly as rows are added.
            bounds.append(epsilon(k, scope.size, price) / growth**0.25)
        return bounds


def _prices(fit: FitState, n_candidates: int | None) -> dict[str, float]:
    prices = PLAIN_SVM.prices(fit, n_candidates)
    if fit.settings.is_balanced:
        weights = class_weights(fit.sample, fit.settings).tolist()
        prices["class weights"] = math.fsum(map(CLASS_WEIGHT.price, weights))
    return prices
