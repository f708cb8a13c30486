"""Two-class problems on the same rows, solved for each C and eta."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.data.matrices import transposed_times
from pbsvm.data.sample import Sample
from pbsvm.runtime.progress import SolverLog
from pbsvm.svm import solvers
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.settings import Settings
from pbsvm.svm.solvers.problem import Options, Problem, Solution

#: A value of C, and one of eta.
Point = tuple[float, float]


@dataclass(frozen=True)
class Solved:
    """The last axis of each array is that of the problems."""

    #: The coefficients of w as a sum of rows.
    dual: Array
    #: For the linear kernel, w itself; otherwise `dual`.
    coef: Matrix
    intercept: Array
    n_iter: Array
    duality_gap: Array
    converged: Array


@dataclass(frozen=True)
class Path:
    """The fits share their kernel work, and each starts from the last one with the same eta."""

    gram: Gram
    #: This, `direction` and `prior_scores` have the shape (n_rows, n_problems).
    signs: Array
    #: Each row's cost, over C.
    weights: Array
    #: The coefficients of w_p as a sum of rows.
    direction: Array
    prior_scores: Array | None

    def solve(
        self,
        points: Sequence[Point],
        settings: Settings,
        log: SolverLog,
        n_stopped: Array | None = None,
    ) -> Iterator[Solved]:
        """`n_stopped` counts, for each point, the earlier pairs that did not converge."""
        direction_scores = np.zeros(self.signs.shape)
        if any(eta for _, eta in points) and self.direction.any():
            log.say(f"scoring {self.gram.size} rows against the prior")
            direction_scores = self.gram.dot(self.direction)
        solutions: list[Solution] = []
        steps = itertools.pairwise([(0.0, -1.0), *points])
        for k, ((last_C, last_eta), (C, eta)) in enumerate(steps):
            n_earlier = 0 if n_stopped is None else int(n_stopped[k])
            options = Options(settings.tol, settings.max_iter, log.round, n_earlier)
            costs = C * self.weights
            problems = []
            for j, signs in enumerate(self.signs.T):
                start = np.zeros(len(costs))
                scores = eta * direction_scores[:, j]
                if eta == last_eta:
                    # Dividing by the old costs first keeps the rows at a bound exactly at it.
                    old_costs = np.where(costs > 0, last_C * self.weights, 1.0)
                    start = solutions[j].coef / old_costs * costs
                    scores = scores + C / last_C * (solutions[j].scores - scores)
                prior = eta * self.direction[:, j]
                added = 0.0 if self.prior_scores is None else eta * self.prior_scores[:, j]
                problems.append(Problem(self.gram, signs, costs, prior, start, scores, added))
            solutions = solvers.solve_each(settings.solver, problems, options)
            solved = self._joined(problems, solutions)
            gap = solved.duality_gap.sum()
            log.say(f"done after {solved.n_iter.max()} rounds, duality gap {gap:.2e}")
            yield solved

    def _joined(self, problems: list[Problem], solutions: list[Solution]) -> Solved:
        pairs = list(zip(problems, solutions, strict=True))
        kernel = self.gram.kernel
        dual = np.array([p.prior + s.coef for p, s in pairs]).T
        coef = dual
        intercept = kernel.offset * dual.sum(axis=0)
        if explicit := [s.weights for s in solutions if s.weights is not None]:
            weights = np.column_stack(explicit)
            coef = weights[:-1]
            intercept = np.sqrt(kernel.offset) * weights[-1]
        elif kernel.is_linear:
            coef = transposed_times(self.gram.X, dual)
        gaps = np.array([p.duality_gap(s.coef, s.scores) for p, s in pairs])
        n_iter = np.array([s.n_iter for s in solutions])
        return Solved(
            dual, coef, intercept, n_iter, gaps, np.array([s.converged for s in solutions])
        )


def left_to_prior(sample: Sample, weights: Array) -> Array:
    """The classes with no training rows, in a fit that corrects a given prior."""
    is_absent = np.bincount(sample.labels, weights, len(sample.classes)) == 0
    return is_absent & (sample.prior_scores is not None)


def solve_against_rest(
    gram: Gram,
    sample: Sample,
    weights: Array,
    direction: Array,
    points: Sequence[Point],
    settings: Settings,
    log: SolverLog,
) -> list[Solved]:
    """A class that is left to the prior gets the mean of the other classes' corrections.

    Trained on negatives alone, it would be forgotten. Of two classes, neither is then corrected.
    """
    is_left = left_to_prior(sample, weights)
    if len(is_left) == 2 or not is_left.any():
        weights = np.zeros(len(sample)) if is_left.any() else weights
        path = Path(gram, sample.signs, weights, direction, sample.prior_scores)
        return list(path.solve(points, settings, log))
    assert sample.prior_scores is not None
    kept = ~is_left
    path = Path(
        gram, sample.signs[:, kept], weights, direction[:, kept], sample.prior_scores[:, kept]
    )
    identity = np.eye(len(kept), dtype=int)[kept]
    shares = identity + is_left / kept.sum()
    return [
        Solved(
            s.dual @ shares,
            s.coef @ shares,
            s.intercept @ shares,
            s.n_iter @ identity,
            s.duality_gap @ identity,
            ~s.converged @ identity == 0,
        )
        for s in path.solve(points, settings, log)
    ]
