"""The compression bound of a fitted SVM, from a plain SVM's margins and its distance to that one.

The exact optimum w* is never found. A feasible dual point with duality gap g is within √g of it,
and every quantity is moved to its safe side by that radius and by a bound on its rounding error.
"""

import math
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.compression import FAR, Compression, PlainSvmMargins, epsilon, tightest
from pbsvm.bounds.method import BoundResult, ScopedBound
from pbsvm.bounds.prices import CLASS_WEIGHT, shares_of_delta
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm_bounds.distance import ExplicitWeights, SumsOfRows, distances
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request, SvmMethod
from pbsvm.svm_bounds.plain_svm import PlainSvm, class_weights, solve_plain_svm
from pbsvm.svm_bounds.pricing import PLAIN_SVM


class SvmCompression(Compression, SvmMethod):
    in_auto = True

    def obstacle(self, fit: FitState) -> str | None:
        return statements.HARD_MARGIN if math.isinf(fit.settings.C) else None

    def compute(self, space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
        evidence = CompressionEvidence(space, fits[0])
        results = []
        scopes = space.sample.scopes(~space.sample.reserved, request.per_class)
        shares = shares_of_delta(len(scopes), n_methods=len(request.methods))
        for fit in fits:
            svm, is_right = evidence.measure(fit)
            prices = _prices(fit, request.n_candidates) | shares
            figures = [ScopedBound(s, tightest(svm, s, request.delta, prices)) for s in scopes]
            predicted = _predicted(fit, space.known_scores(fit.model.predictor), is_right)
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


def _predicted(fit: FitState, scores: Array | None, is_right: Array) -> Array:
    """Unless their scores are known, only the rows that may be wrong are scored again."""
    if scores is not None or not is_right.any():
        return fit.predicted(scores)
    predicted = fit.sample.labels.copy()
    if not is_right.all():
        doubtful = fit.sample.only(~is_right, is_precomputed=False)
        predicted[~is_right] = replace(fit, sample=doubtful).predicted()
    return predicted


def _prices(fit: FitState, n_candidates: int | None) -> dict[str, float]:
    prices = PLAIN_SVM.prices(fit, n_candidates)
    if fit.settings.is_balanced:
        weights = class_weights(fit.sample, fit.settings).tolist()
        prices["class weights"] = math.fsum(map(CLASS_WEIGHT.price, weights))
    return prices


class CompressionEvidence:
    """For classifiers whose hyperparameters differ in C and eta alone."""

    def __init__(self, space: FeatureSpace, fit: FitState) -> None:
        settings = fit.settings
        self.sample = space.sample
        self.rounding = space.rounding
        self.kernel = replace(space.kernel, offset=settings.plain_svm_offset)
        self.lengths = np.sqrt(space.gram.diagonal)
        self.longest = float(self.lengths[~self.sample.reserved].max()) * (1 + self.rounding)
        self.weights = class_weights(self.sample, settings)[self.sample.labels]
        self.gram = Gram(self.kernel, self.sample.X, settings.cache_size * 2**20)
        self.problems = fit.problems()
        # A given prior's part of the scores is the same in both, so neither may be rescaled.
        self.may_rescale = not settings.has_given_prior

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def measure(self, fit: FitState) -> tuple[PlainSvmMargins, Array]:
        """What is known of the plain SVM, and a mask of rows that the fit surely gets right."""
        is_right = np.zeros(len(self.sample), bool)
        if not self.sample.has_every_class:
            return PlainSvmMargins(np.full(len(self.sample), -np.inf), FAR), is_right
        problems = self.problems
        prior_scores = fit.settings.eta * problems.prior_scores

        # 1. Solve the plain SVM, and bound the margins of its exact optimum.
        plain = solve_plain_svm(fit, problems, self.gram, self.weights)
        intercepts = self.kernel.offset * problems.exact_totals(plain.coef)
        costs = fit.settings.C * self.weights
        lowest, inexactness = self._margins(plain, intercepts, costs, prior_scores)

        # 2. Measure how far the classifier is from it.
        f = fit.model.predictor
        limits = (self.longest, self.rounding, self.may_rescale)
        if self.kernel.is_linear:
            explicit = ExplicitWeights(problems.weights(plain.coef))
            apart = distances(
                (ExplicitWeights(f.coef), f.intercept), (explicit, intercepts), *limits
            )
        else:
            w = SumsOfRows(f.coef, plain.fit_sums, problems, self.lengths)
            w_plain = SumsOfRows(plain.coef, plain.sums, problems, self.lengths)
            apart = distances((w, f.intercept), (w_plain, intercepts), *limits)
            is_right = self._wins_clearly(w, f.intercept, prior_scores)
        distance = float(np.max(apart + inexactness))
        lengths = None if self.kernel.function == "rbf" else self.lengths
        return PlainSvmMargins(lowest, distance if distance < FAR else FAR, lengths), is_right

    def _margins(
        self, plain: PlainSvm, intercepts: Array, costs: Array, prior_scores: Array
    ) -> tuple[Array, Array]:
        """A lower bound on each row's least margin under w*; and for each problem, on how far a
        score under w* can be from that under the solution that was found."""
        problems = self.problems
        lengths = self.lengths[:, None]
        offset = self.kernel.offset
        alpha = np.abs(plain.coef)
        sizes = problems.totals(lengths * alpha)
        by_entry = intercepts[problems.numbers]
        margins = problems.signs * (plain.sums + by_entry + prior_scores)
        errors = self.rounding * lengths * sizes[problems.numbers]
        errors += 1e-15 * (abs(by_entry) + abs(prior_scores) + 1)
        # The root of the duality gap bounds the distance to w*.
        radii = np.sqrt(problems.totals(_largest_gaps(alpha, costs, margins, errors))) * (1 + 1e-9)
        lowest = margins - errors - np.sqrt(lengths**2 + offset) * radii[problems.numbers]
        inexactness = radii * math.sqrt(self.longest**2 + offset)
        return lowest.min(axis=1), inexactness + self.rounding * sizes * self.longest

    def _wins_clearly(self, w: SumsOfRows, intercept: Array, prior_scores: Array) -> Array:
        """The rows that are on the right side in all their problems, by far more than rounding."""
        numbers = self.problems.numbers
        sizes = w.size() * self.lengths.max() + abs(intercept)
        margins = self.problems.signs * (w.scores + intercept[numbers] + prior_scores)
        return np.all(margins > 1e-4 * (sizes[numbers] + abs(prior_scores)), axis=1)


def _largest_gaps(alpha: Array, costs: Array, margins: Array, errors: Array) -> Array:
    """Each entry's part of the duality gap is convex in its margin, so is largest at an end."""
    ends = [
        np.where(m < 1, (costs[:, None] - alpha) * (1 - m), alpha * (m - 1))
        for m in (margins - errors, margins + errors)
    ]
    return np.maximum(*ends)
