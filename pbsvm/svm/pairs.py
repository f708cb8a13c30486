"""One against one: each pair of classes, solved on its own rows for each C and eta.

A pair is solved at every point before the next pair, so that its kernel values serve them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.runtime.progress import SolverLog
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.pairwise import rivals
from pbsvm.svm.path import Path, Point, Solved, left_to_prior
from pbsvm.svm.problems import Pairs, Part
from pbsvm.svm.settings import Settings
from pbsvm.svm.solvers.small_pairs import ROUNDS, SmallPairs


def pair_means(sample: Sample, weights: Array) -> Array:
    """For each pair, the coefficients of the weighted mean of yφ(x) over its rows."""
    labels = sample.labels[:, None]
    others = rivals(len(sample.classes))[sample.labels]
    totals = np.bincount(sample.labels, weights, len(sample.classes))
    sums = totals[labels] + totals[others]
    return np.where(labels < others, 1.0, -1.0) * weights[:, None] / np.where(sums > 0, sums, 1.0)


def solve_pairs(
    gram: Gram,
    sample: Sample,
    weights: Array,
    direction: Array,
    points: Sequence[Point],
    settings: Settings,
    log: SolverLog,
) -> list[Solved]:
    """The small pairs together, and then the others one by one."""
    pairs = Pairs(sample)
    is_left = left_to_prior(sample, weights)
    is_trained = ~(is_left[pairs.firsts] | is_left[pairs.seconds])
    is_trained &= np.bincount(pairs.numbers.ravel(), minlength=pairs.count) > 0
    job = _Job(pairs, gram, weights, direction, points, settings, log)
    wholes, is_solved = job.small_pairs(~is_left)
    others = is_trained & ~is_solved
    for part, solutions in job.one_by_one(others):
        for whole, solved in zip(wholes, solutions, strict=True):
            _insert(whole, part, solved, gram.kernel.is_linear)
    if sparse.issparse(wholes[0].coef) and others.any():
        return [replace(whole, coef=pairs.weights(whole.dual)) for whole in wholes]
    return wholes


def _insert(whole: Solved, part: Part, solved: Solved, is_linear: bool) -> None:
    """Write one pair's solution into that of all the pairs."""
    number, _, entries = part
    whole.dual[entries] = solved.dual
    whole.intercept[number] = solved.intercept
    whole.n_iter[number] = solved.n_iter
    whole.duality_gap[number] = solved.duality_gap
    whole.converged[number] = solved.converged
    if is_linear and not sparse.issparse(whole.coef):
        whole.coef[:, number] = solved.coef


@dataclass(frozen=True)
class _Job:
    pairs: Pairs
    gram: Gram
    weights: Array
    direction: Array
    points: Sequence[Point]
    settings: Settings
    log: SolverLog

    def small_pairs(self, is_wanted: Array) -> tuple[list[Solved], Array]:
        """For each point, a record of every pair; and the mask of the pairs that it solves."""
        pairs = self.pairs
        kernel = self.gram.kernel
        settings = self.settings
        may_try = settings.solver != "cvxpy" and not 0 <= settings.max_iter < ROUNDS
        small = SmallPairs(pairs, self.gram, is_wanted & may_try)
        # The linear solvers end well within their tolerance, which keeps the bound tight.
        tol = min(settings.tol, 1e-5) if kernel.is_linear else settings.tol
        starts = np.zeros((len(self.points), *self.direction.shape))
        points = np.array(self.points, float)
        found = small.descend(starts, points, self.weights, self.direction, tol)
        is_solved = found.violations <= settings.tol / 2
        self.log.say(f"solved {is_solved.sum()} pairs of classes together, of {pairs.count}")
        wholes = []
        for (_, eta), dual, gaps in zip(self.points, found.coefs, found.gaps, strict=True):
            dual += eta * self.direction
            coef = pairs.weights(dual) if kernel.is_linear else dual
            intercept = kernel.offset * pairs.totals(dual)
            converged = np.ones(pairs.count, bool)
            wholes.append(Solved(dual, coef, intercept, is_solved.astype(int), gaps, converged))
        return wholes, is_solved

    def one_by_one(self, is_wanted: Array) -> Iterator[tuple[Part, list[Solved]]]:
        """Each wanted pair, with its solution at each point."""
        pairs = self.pairs
        n_stopped = np.zeros(len(self.points), int)
        for part in pairs.parts(is_wanted):
            _, rows, entries = part
            of_pair = (self.weights[rows], self.direction[entries], pairs.prior_scores[entries])
            path = Path(self.gram.only(rows), pairs.signs[entries], *of_pair)
            solutions = list(path.solve(self.points, self.settings, self.log, n_stopped))
            n_stopped += [not solved.converged.all() for solved in solutions]
            yield part, solutions
