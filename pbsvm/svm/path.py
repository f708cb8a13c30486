"""Two-class problems on one set of rows, solved for each C and eta in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.matrices import transposed_times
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
    coef: Array
    intercept: Array
    n_iter: Array
    duality_gap: float
    converged: bool


@dataclass(frozen=True)
class Path:
    """The fits share their kernel work, and each starts from the last one with the same eta."""

    gram: Gram
    signs: Array
    weights: Array
    #: The coefficients of w_p as a sum of rows.
    direction: Array
    #: A given prior's scores.
    given: Array | None

    def solve(
        self, points: Sequence[Point], settings: Settings, log: SolverLog
    ) -> Iterator[Solved]:
        options = Options(settings.tol, settings.max_iter, log.round)
        direction_scores = np.zeros(self.signs.shape)
        if any(eta for _, eta in points) and self.direction.any():
            log.say(f"scoring {self.gram.size} rows against the prior")
            direction_scores = self.gram.dot(self.direction)
        last_C, last_eta, solutions = 0.0, -1.0, list[Solution]()
        for C, eta in points:
            costs, problems = C * self.weights, []
            for j, signs in enumerate(self.signs.T):
                start, scores = np.zeros(len(costs)), eta * direction_scores[:, j]
                if eta == last_eta:
                    # Dividing by the old costs first keeps the rows at a bound exactly at it.
                    old_costs = np.where(costs > 0, last_C * self.weights, 1.0)
                    start = solutions[j].coef / old_costs * costs
                    scores = scores + C / last_C * (solutions[j].scores - scores)
                prior = eta * self.direction[:, j]
                offsets = 0.0 if self.given is None else eta * self.given[:, j]
                problems.append(Problem(self.gram, signs, costs, prior, start, scores, offsets))
            solutions = solvers.solve_each(settings.solver, problems, options)
            solved, last_C, last_eta = self._joined(problems, solutions), C, eta
            log.say(
                f"done after {solved.n_iter.max()} rounds, duality gap {solved.duality_gap:.2e}"
            )
            yield solved

    def _joined(self, problems: list[Problem], solutions: list[Solution]) -> Solved:
        pairs, kernel = list(zip(problems, solutions, strict=True)), self.gram.kernel
        coef = dual = np.column_stack([p.prior + s.coef for p, s in pairs])
        intercept = kernel.offset * dual.sum(axis=0)
        if explicit := [s.weights for s in solutions if s.weights is not None]:
            weights = np.column_stack(explicit)
            coef, intercept = weights[:-1], np.sqrt(kernel.offset) * weights[-1]
        elif kernel.is_linear:
            coef = transposed_times(self.gram.X, dual)
        gap = sum(p.duality_gap(s.coef, s.scores) for p, s in pairs)
        n_iter = np.array([s.n_iter for s in solutions])
        return Solved(dual, coef, intercept, n_iter, gap, all(s.converged for s in solutions))
