"""The compression bound of a fitted SVM, from a plain SVM's margins and its distance to that one.

The exact optimum w* is never found. A feasible dual point with duality gap g is within √g of it,
and every quantity is moved to its safe side by that radius and by a bound on its rounding error.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.compression import FAR, Compression, PlainSvmMargins, epsilon, tightest
from pbsvm.bounds.method import BoundResult, Figure
from pbsvm.bounds.prices import CLASS_WEIGHT, shares_of_delta
from pbsvm.data.matrices import transposed_times
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.svm import solvers
from pbsvm.svm.fit import BinaryProblems, FitState
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.settings import Settings
from pbsvm.svm.solvers.problem import Options, Problem
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request, SvmMethod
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


class _Function(NamedTuple):
    coef: Array
    #: The kernel matrix times `coef`. Explicit weights are their own product.
    product: Array
    intercept: float


class CompressionEvidence:
    """For classifiers whose settings differ in C and eta alone."""

    def __init__(self, space: FeatureSpace, settings: Settings) -> None:
        self.sample = space.sample
        self.rounding = space.rounding
        self.kernel = replace(space.kernel, offset=settings.plain_svm_offset)
        self.lengths = np.sqrt(space.gram.diagonal)
        self.longest = float(self.lengths[~self.sample.reserved].max()) * (1 + self.rounding)
        self.weights = class_weights(self.sample, settings)[self.sample.labels]
        self.cache_bytes = settings.cache_size * 2**20
        # A given prior's part of the scores is the same in both, so neither may be rescaled.
        self.may_rescale = not settings.has_given_prior
        self._whole: Gram | None = None

    @np.errstate(over="ignore", invalid="ignore")
    def measure(self, fit: FitState) -> PlainSvmMargins:
        margins = np.full(len(self.sample), np.inf)
        distance = 0.0
        if not self.sample.has_every_class:
            return PlainSvmMargins(-margins, FAR)
        for problems in fit.problems():
            if fit.learned:  # Such a fit says nothing of the plain SVM, so the solver starts cold.
                problems = replace(problems, dual=np.zeros(problems.dual.shape))
            lowest, apart = self._measure(problems, fit.settings.C * self.weights[problems.rows])
            margins[problems.rows] = np.minimum(margins[problems.rows], lowest)
            distance = max(distance, apart if apart < FAR else FAR)
        lengths = None if self.kernel.function == "rbf" else self.lengths
        return PlainSvmMargins(margins, distance, lengths)

    def _gram(self, rows: Array) -> Gram:
        if rows.all() and self._whole is not None:
            return self._whole
        X = self.sample.only(rows, self.kernel.is_precomputed).X
        gram = Gram(self.kernel, X, self.cache_bytes)
        self._whole = gram if rows.all() else None
        return gram

    def _measure(self, problems: BinaryProblems, costs: Array) -> tuple[Array, float]:
        """A lower bound on each row's least margin, and the largest D, over the problems."""
        gram = self._gram(problems.rows)
        lengths = self.lengths[problems.rows]
        offset = self.kernel.offset
        w = problems.predictor
        coef, w_sums = self._solve(gram, problems, costs)
        sums = gram.dot(coef) - offset * coef.sum(axis=0)
        intercepts = offset * np.array([math.fsum(column) for column in coef.T])
        sizes = lengths @ np.abs(coef)
        margins = problems.signs * (sums + intercepts + problems.prior_scores)
        added = abs(intercepts) + abs(problems.prior_scores) + 1
        errors = self.rounding * np.outer(lengths, sizes) + 1e-15 * added
        radii = _radii(np.abs(coef), costs, margins, errors)
        lowest = margins - errors - np.outer(np.sqrt(lengths**2 + offset), radii)

        if self.kernel.is_linear:
            w_sums = w.coef
            coef = transposed_times(gram.X, coef)
            sums = coef
        classifiers = map(_Function, w.coef.T, w_sums.T, w.intercept)
        plain_svms = map(_Function, coef.T, sums.T, intercepts)
        pairs = zip(classifiers, plain_svms, strict=True)
        distances = [self._distance(f, g, lengths) for f, g in pairs]
        unsure = radii * math.sqrt(self.longest**2 + offset) + self.rounding * sizes * self.longest
        return lowest.min(axis=1), float(np.max(distances + unsure))

    def _solve(self, gram: Gram, problems: BinaryProblems, costs: Array) -> tuple[Array, Array]:
        """Feasible duals of the plain SVMs, and K times the classifier's, from a shared pass."""
        signs = problems.signs

        def feasible(coef: Array) -> Array:
            return signs * np.clip(signs * coef, 0, costs[:, None])

        start = feasible(problems.dual)
        both = start if self.kernel.is_linear else np.hstack([start, problems.predictor.coef])
        scores = gram.dot(both)
        w_sums = (scores - self.kernel.offset * both.sum(axis=0))[:, signs.shape[1] :]
        prior_scores = np.broadcast_to(problems.prior_scores, signs.shape)
        zeros = np.zeros(len(signs))
        solved = []
        for j, column in enumerate(signs.T):
            plain = Problem(
                gram, column, costs, zeros, start[:, j], scores[:, j], prior_scores[:, j]
            )
            solved.append(solve_plain(plain))
        return feasible(np.column_stack(solved)), w_sums

    def _distance(self, f: _Function, g: _Function, lengths: Array) -> float:
        """A bound on |λf(x) − g(x)| for the best λ > 0."""
        c, Kc, b = f
        a, Ka, b_g = g
        R = self.longest

        def size(coef: Array) -> float:
            return float(np.linalg.norm(coef) if self.kernel.is_linear else lengths @ np.abs(coef))

        def at(scale: float) -> float:
            apart = scale * c - a
            whole = scale * size(c) + size(a)
            squared = abs(apart @ (scale * Kc - Ka)) + self.rounding * size(apart) * whole
            return (math.sqrt(squared) + self.rounding * whole) * R + abs(scale * b - b_g)

        # The bound is convex in λ, so its minimum is at the intercepts' kink or where it is level.
        scales = [1.0, b_g / b if b else 1.0]
        squared_norm = c @ Kc
        if squared_norm > 0:
            nearest = c @ Ka / squared_norm
            rest = max(a @ Ka - nearest * (c @ Ka), 0.0)
            room = R * R * squared_norm - b * b
            step = abs(b) * np.sqrt(rest / squared_norm / room) if room > 0 else 0.0
            scales += [nearest - step, nearest + step]
        if not self.may_rescale:
            scales = [1.0]
        bounds = (at(scale) for scale in scales if 0 < scale < math.inf)
        return min((bound for bound in bounds if bound < math.inf), default=math.inf)


def _radii(alpha: Array, costs: Array, margins: Array, errors: Array) -> Array:
    """The root of each problem's duality gap, rounded up."""
    # A row's part of the gap is convex in its margin, so it is largest at one of the ends.
    ends = [
        np.where(m < 1, (costs[:, None] - alpha) * (1 - m), alpha * (m - 1))
        for m in (margins - errors, margins + errors)
    ]
    return np.sqrt(np.maximum(*ends).sum(axis=0)) * (1 + 1e-9)


_TOLERANCES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-10)
# Inaccuracy may add at most this share of the support vectors to the count.
_DOUBTFUL_SHARE = 0.003


def class_weights(sample: Sample, settings: Settings) -> Array:
    """Balanced ones come from the data, so they are cut to two digits and can be paid for."""
    if not settings.is_balanced:
        return np.array(settings.class_weight or np.ones(len(sample.classes)))
    sizes = np.maximum(np.bincount(sample.labels, minlength=len(sample.classes)), 1)
    return np.array([float(f"{len(sample) / len(sizes) / size:.1e}") for size in sizes])


def solve_plain(problem: Problem) -> Array:
    """Improve the problem's start until the count of support vectors is nearly certain."""
    reach = np.sqrt(problem.gram.diagonal)
    for tol in _TOLERANCES:
        coef = problem.start
        slack = math.sqrt(problem.duality_gap(coef, problem.start_scores)) * reach
        leads = problem.signs * (problem.start_scores - problem.targets)
        is_doubtful = (coef == 0) & (problem.costs > 0) & (leads <= slack)
        if slack.max() < 0.1 and is_doubtful.sum() <= _DOUBTFUL_SHARE * np.count_nonzero(coef):
            break
        (solution,) = solvers.solve_each("dual", [problem], Options(tol, -1, lambda *_: None))
        if not np.isfinite(solution.coef).all():
            break
        gram = problem.gram.exact()
        problem = replace(problem, gram=gram, start=solution.coef, start_scores=solution.scores)
        if not solution.converged:
            break
    return problem.start
