"""Trials on some of the rows, after which most of a default grid is dropped.

The whole grid is paid for, so any way of choosing within it is valid.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.certification.svm import space_of
from pbsvm.fitting.settings import Settings
from pbsvm.methods.base import SvmMethod
from pbsvm.runtime.threads import managed_threads
from pbsvm.tuning.evaluation import Outcome, Task, cross_validate, judge
from pbsvm.tuning.grid import Candidate
from pbsvm.tuning.objectives import Row
from pbsvm.tuning.plan import Plan

# Past this many rows, a trial on a quarter comes first. Counts of support vectors rank well
# on fewer rows than errors do, and their candidates are the costly ones.
MOST_ROWS = 6000
MOST_ROWS_WITH_COMPRESSION = 2400
_LEAST_DRAWS = 100
# A trial lets through, for each method, this many tasks with this many candidates each, if they
# come this close to that method's best. A method that is further behind keeps only its best.
_MOST_TASKS = 4
_MOST_IN_TASK = 2
_NEAR = 1.15
# A method that does not suit a large C is not tried beyond this one, if another method is.
_SMALL_C = 1.0


def suits(method: SvmMethod, settings: Settings) -> bool:
    return method.suits_large_C or settings.C <= _SMALL_C


def trials(plan: Plan) -> list[Array]:
    """The rows of each trial, the smallest first."""
    given, search, masks = plan.given, plan.search, list[Array]()
    is_counting = any(m.suits_large_C for m in plan.methods) and not plan.objective.is_scored
    most = MOST_ROWS_WITH_COMPRESSION if is_counting else MOST_ROWS
    whole, rows = replace(given, reserved=np.zeros(len(given), bool)), np.ones(len(given), bool)
    while search.param_grid is None and rows.sum() > most:
        rows = whole.pick(whole.count(rows) // 4, plan.seed, "trial")
        weights = None if plan.weights is None else plan.weights[rows]
        has_every_class = np.bincount(given.labels[rows], weights, len(given.classes))[
            given.labels
        ].all()
        if not has_every_class or given.count(rows & ~given.reserved) < _LEAST_DRAWS:
            break
        masks.insert(0, rows)
    return masks


@managed_threads()
def try_out(task: Task) -> Outcome:
    """Each candidate's estimate by each method, or its cross-validated error."""
    if task.objective.is_scored:
        rows, _ = cross_validate(task)
        return {i: {"score": 1 - row["mean_test_score"]} for i, row in rows.items()}, None
    fits, methods = dict(zip(task.points, task.train(), strict=True)), task.request.methods
    space, rows = space_of(next(iter(fits.values()))), defaultdict(dict)
    for method in methods:
        tried = {p: f for p, f in fits.items() if len(methods) == 1 or suits(method, f.settings)}
        alone, figure = replace(task.request, methods=(method,)), task.objective.figure
        estimates = method.estimate(space, [*tried.values()], alone, figure) if tried else []
        for point, estimate in zip(tried, estimates, strict=True):
            for member in task.points[point]:
                rows[member][method.name] = estimate
    return rows, None


def evaluate_below(ceiling: float, task: Task) -> Outcome:
    """`evaluate`, for the candidates that the last method may bring below the ceiling."""
    fits, request = task.train(), task.request
    estimates = request.methods[-1].estimate(space_of(fits[0]), fits, request, "error_bound")
    hopeful = {p: f for p, f, e in zip(task.points, fits, estimates, strict=True) if e < ceiling}
    return judge(task, hopeful) if hopeful else ({}, None)


def survivors(rows: Mapping[int, Row], plan: Plan) -> list[int]:
    """The candidates that are worth fitting on more rows, given the results of `try_out`."""
    best, kept, candidates = min(min(row.values()) for row in rows.values()), set(), plan.candidates
    wants_small_C = {method.name for method in plan.methods if not method.suits_large_C}
    for method in {name for row in rows.values() for name in row}:
        order = sorted((row[method], index) for index, row in rows.items() if method in row)
        taken: Counter[Hashable] = Counter()
        for figure, index in order if order[0][0] <= _NEAR * best else order[:1]:
            task = candidates[index].task_key
            has_room = taken[task] < _MOST_IN_TASK if task in taken else len(taken) < _MOST_TASKS
            if has_room and figure <= _NEAR * order[0][0]:
                taken[task] += 1
                kept |= {
                    index,
                    _next_smaller(index, candidates) if method in wants_small_C else index,
                }
    return sorted(kept)


def _next_smaller(index: int, candidates: Sequence[Candidate]) -> int:
    """The same candidate with the next smaller C, which suits PAC-Bayes as the rows grow."""
    chosen = candidates[index]
    smaller = [
        (other.settings.C, position)
        for position, other in enumerate(candidates)
        if other.settings.C < chosen.settings.C
        and (other.settings.eta, other.task_key) == (chosen.settings.eta, chosen.task_key)
    ]
    return max(smaller, default=(0, index))[1]
