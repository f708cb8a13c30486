"""The kernel solver: optimise a block of rows, update the residuals, and choose again.

A round takes these steps, on the dual of `problem.py`:

1. Set aside the rows that are safely at a limit. They are brought back and checked near the end.
2. Choose a block: the free rows, and a random draw of the violators.
3. Optimise the block with `pair_descent.py`, while the other coefficients stay as they are.
4. Subtract the change in the scores from the residuals of the rows that are not set aside.

Large matrices steer in float32. The residuals are then checked in float64, on the rows nearest the
margin. If they fail, the work goes on in float64.
"""

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.threads import map_long_tasks
from pbsvm.svm.solvers.all_rows import least_free_rows, sweep_together
from pbsvm.svm.solvers.pair_descent import LARGEST_BLOCK, descend_block
from pbsvm.svm.solvers.problem import LEAST_THREADED_ROWS, Options, Problem, Solution

_NEW_ROWS = 1024
_MOST_ROWS = 4096
# Rows that were set aside are checked once at this violation, before the last steps are taken.
_REVIEW_AT = 0.03
# float32 decision values are never closer to the truth than about this.
_FLOAT32_TOL = 1e-5
# The problems share this many rows for the check in float64, but each has at least the second
# number.
_CHECKED_ROWS = 64
_LEAST_CHECKED_ROWS = 8


def solve_each(problems: list[Problem], options: Options) -> list[Solution]:
    """The problems have the same kernel matrix and costs."""
    runs = [_WorkingSet(problem, options) for problem in problems]
    if options.max_iter < 0:
        _sweep_if_many_are_free(runs, options)
        _try_as_one_block(runs)
    unchecked = []
    n_stopped = options.n_stopped
    for run in runs:
        run.step_limit = _step_limit(len(run.eligible), n_stopped)
        if run.reach_target():
            unchecked.append(run)
        else:
            _go_on_in_float64(run)
            n_stopped += not run.converged
    _check_residuals(unchecked)
    for run in unchecked:
        if not run.converged:
            run.step_limit = _step_limit(len(run.eligible), n_stopped)
            _go_on_in_float64(run)
            n_stopped += not run.converged
    return [run.solution for run in runs]


def _sweep_if_many_are_free(runs: list["_WorkingSet"], options: Options) -> None:
    """The first problem shows whether the free rows are too many for working sets."""
    first = runs[0]
    least = least_free_rows(first.gram, len(runs))
    if least >= len(first.eligible):
        return
    first.optimise(max(options.target, 100 * _FLOAT32_TOL), most_free=least)
    if first.n_free <= least:
        return
    first.bring_back()
    problems = [run.problem for run in runs]
    coefs = [run.coef for run in runs]
    residuals = [run.residual for run in runs]
    n_sweeps = sweep_together(problems, coefs, residuals, options)
    for run in runs:
        run.rounds += n_sweeps


def _try_as_one_block(runs: list["_WorkingSet"]) -> None:
    """Easy problems whose whole matrix is stored end here, and never gather a block."""
    gram = runs[0].gram
    if not gram.is_stored or gram.size > LARGEST_BLOCK:
        return
    target = runs[0].options.target
    target = target if gram.is_exact else max(target, _FLOAT32_TOL)
    rows = np.arange(gram.size)
    steps_per_row = 4 if gram.size <= _MOST_ROWS else 1

    def work(run: _WorkingSet) -> None:
        run.improve(rows, 0.8 * target, steps_per_row)

    gram.block(rows)  # This fills the matrix, which the threads then only read.
    if gram.size >= LEAST_THREADED_ROWS:
        map_long_tasks(work, runs)
    else:
        for run in runs:
            work(run)


def _step_limit(n_rows: int, n_stopped: int) -> int:
    """Rows that stall one problem, as unscaled ones do, tend to stall those of all the classes."""
    return 2_000_000 // (1 + n_stopped) + 200 * n_rows


def _go_on_in_float64(run: "_WorkingSet") -> None:
    """Start again from true residuals, and do so once more if rounding builds up."""
    for is_last in (False, False, True):
        is_stuck = run.gram.is_exact and not run.has_reached_target
        run.refresh()
        if run.is_spent or is_stuck or is_last:
            return
        if run.reach_target():
            _check_residuals([run])
        if run.converged:
            return


def _check_residuals(runs: list["_WorkingSet"]) -> None:
    """Mark the runs whose running residuals are confirmed in float64, by one product for all."""
    for run in runs:
        # These residuals come from a single product.
        run.converged = run.gram.is_exact and run.rounds <= 1 and not run.problem.start.any()
    runs = [run for run in runs if not run.converged]
    if not runs:
        return
    count = max(_CHECKED_ROWS // len(runs), _LEAST_CHECKED_ROWS)
    checked = [run.nearest_the_margin(count) for run in runs]
    rows = np.unique(np.concatenate(checked))
    totals = np.column_stack([run.problem.prior + run.coef for run in runs])
    scores = runs[0].gram.exact().dot(totals, rows)
    for run, positions, column in zip(runs, checked, scores.T, strict=True):
        true = run.problem.targets[positions] - column[rows.searchsorted(positions)]
        run.converged = bool(np.all(np.abs(true - run.residual[positions]) <= run.options.tol / 10))


class _WorkingSet:
    """One problem on its way to a solution. `coef` and `residual` have an entry for each row."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem = problem
        self.options = options
        self.gram = problem.gram
        self.coef = problem.start.copy()
        self.residual = problem.targets - problem.start_scores
        #: The positions of the rows that have a cost, and of those that are not set aside.
        self.eligible = np.flatnonzero(problem.costs > 0)
        self.active = self.eligible
        #: Rows whose residuals are no longer updated, each with the coefficients they last saw.
        self.set_aside: list[tuple[Array, Array]] = []
        self.rounds = 0
        self.steps = 0
        self.step_limit = _step_limit(len(self.eligible), options.n_stopped)
        self.random: np.random.Generator | None = None
        self.has_reached_target = False
        self.converged = False

    @property
    def solution(self) -> Solution:
        scores = self.problem.targets - self.residual
        return Solution(self.coef, scores, self.rounds, self.converged)

    @property
    def n_free(self) -> int:
        return int(np.count_nonzero((self.coef != 0) & (np.abs(self.coef) < self.problem.costs)))

    @property
    def is_spent(self) -> bool:
        return self.options.is_spent(self.rounds, self.steps, self.step_limit)

    def reach_target(self) -> bool:
        """Whether `tol` is met by the running residuals. float32 stops short of a tight one."""
        is_final = self.gram.is_exact or self.options.tol >= _FLOAT32_TOL
        reached = self.optimise(self.options.target if is_final else 100 * _FLOAT32_TOL)
        self.has_reached_target = is_final and reached
        return self.has_reached_target

    def optimise(self, target: float, most_free: float = np.inf) -> bool:
        """Work until no violation exceeds the target, and say whether that point was reached."""
        is_reviewed = False
        # float32 values that have not settled by then never will.
        patience = np.inf if self.gram.is_exact else self.steps + self.step_limit // 4
        while True:
            violations = self.problem.violations(self.coef, self.residual, self.active)
            worst = violations.max(initial=0.0)
            if self.set_aside and worst <= (target if is_reviewed else max(_REVIEW_AT, target)):
                self.bring_back()
                is_reviewed = True
                continue
            if worst <= target:
                return True
            if self.is_spent or self.steps > patience or not np.isfinite(worst):
                return False
            if most_free < np.inf and self.n_free > most_free:
                return False
            self.options.report(self.rounds, worst)
            violations = self._shrink(violations, worst)
            block = self._choose_block(violations, target)
            # Solving a part exactly is wasted while the rest is far off.
            is_whole = self.rounds > 0 and len(block) == len(self.eligible)
            if not self.improve(block, max(0.0 if is_whole else 0.1 * worst, 0.8 * target)):
                return False

    def nearest_the_margin(self, count: int) -> Array:
        """The rows for which an error in the residual matters most."""
        if count >= len(self.eligible):
            return self.eligible
        return self.eligible[np.argpartition(np.abs(self.residual[self.eligible]), count)[:count]]

    def refresh(self) -> None:
        """Move to float64, and work out every residual afresh."""
        self.gram = self.gram.exact()
        self.active = self.eligible
        self.set_aside = []
        self.residual = self.problem.targets - self.gram.dot(self.problem.prior + self.coef)

    def _shrink(self, violations: Array, worst: float) -> Array:
        """Set aside the rows that are far from violating, and return the others' violations."""
        keep = violations > -0.5 * max(worst, 0.02)
        if len(self.eligible) <= 256 or keep.sum() >= 0.6 * len(keep):
            return violations
        self.set_aside.append((self.active[~keep], self.coef.copy()))
        self.active = self.active[keep]
        return violations[keep]

    def bring_back(self) -> None:
        """Update the residuals of the rows that were set aside, by the changes that they missed."""
        for rows, seen in self.set_aside:
            self.residual[rows] -= self.gram.dot(self.coef - seen, rows)
        self.active = self.eligible
        self.set_aside = []

    def _choose_block(self, violations: Array, target: float) -> Array:
        """The free rows, a random draw of the violators, then the rows nearest to violating.

        The worst violators tend to be neighbours and fix one another, so a draw does better.
        """
        coef = self.coef[self.active]
        is_free = (coef != 0) & (np.abs(coef) < self.problem.costs[self.active])
        n_free = int(is_free.sum())
        most = min(_MOST_ROWS, max(self.gram.largest_block, 64))
        size = min(n_free + max(_NEW_ROWS, n_free // 2), most)
        # If no block holds the free rows anyway, a few violators need only a small one.
        if n_free > most:
            size = min(size, _NEW_ROWS + int(np.sum(violations > target)))
        if size >= len(self.active):
            return self.active
        if self.random is None:
            self.random = np.random.default_rng(0)
        draw = self.random.random(len(self.active))
        priority = np.where(violations > target, 1 + draw, np.minimum(violations, 0.0))
        if 3 * n_free <= 2 * size:
            priority[is_free] = 3.0
        else:  # A draw from all the violators would keep missing the few that are far off.
            priority[violations > 0.1 * violations.max()] += 1.0
            priority[np.argmax(violations)] = 4.0
        return self.active[np.sort(np.argpartition(priority, -size)[-size:])]

    def improve(self, block: Array, target: float, steps_per_row: int = 20) -> bool:
        """One round on the block. False if nothing could be moved."""
        K = self.gram.block(block)
        coef, steps = descend_block(
            self.problem, block, K, self.coef, self.residual, target, steps_per_row
        )
        self.rounds += 1
        self.steps += max(steps, len(block), 100)
        change = np.zeros(len(self.coef))
        change[block] = coef - self.coef[block]
        self.coef[block] = coef
        self.residual[self.active] -= self.gram.dot(change, self.active)
        return bool(change.any())
