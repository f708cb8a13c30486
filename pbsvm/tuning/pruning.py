"""Trials on some of the rows, after which most of a default grid is dropped.

The whole grid is paid for, so any way of choosing within it is valid.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.certification.examination import examine, guess_compression
from pbsvm.certification.request import COMPRESSION, PAC_BAYES
from pbsvm.tuning.evaluation import Outcome, Task, cross_validate, judge
from pbsvm.tuning.grid import Candidate
from pbsvm.tuning.objectives import SCORES, Row
from pbsvm.tuning.plan import Plan

# The rows past which a trial on a quarter of them comes first. Counts of support vectors rank well
# on fewer rows than errors do, and their candidates are the costly ones.
MOST_ROWS = 6000
MOST_ROWS_WITH_COMPRESSION = 2400
_LEAST_DRAWS = 100
# A trial lets through, for each method, this many tasks with this many candidates each, if they
# come this close to that method's best. A method that is further behind keeps only its best.
_MOST_TASKS = 4
_MOST_IN_TASK = 2
_NEAR = 1.15
# PAC-Bayes is not tried on a larger C where compression is, as it has no hope there.
LARGEST_PAC_BAYES_C = 1.0


def trials(plan: Plan) -> list[Array]:
    """The rows of each trial, the smallest first."""
    given, search, masks = plan.given, plan.search, list[Array]()
    is_counting = plan.method != PAC_BAYES and search.objective not in SCORES
    most = MOST_ROWS_WITH_COMPRESSION if is_counting else MOST_ROWS
    whole, rows = replace(given, reserved=np.zeros(len(given), bool)), np.ones(len(given), bool)
    while search.param_grid is None and rows.sum() > most:
        rows = whole.pick(whole.count(rows) // 4, plan.seed, "trial")
        weights = None if plan.weights is None else plan.weights[rows]
        has_every_class = np.bincount(given.labels[rows], weights, len(given.classes)).all()
        if not has_every_class or given.count(rows & ~given.reserved) < _LEAST_DRAWS:
            break
        masks.insert(0, rows)
    return masks


def try_out(task: Task) -> Outcome:
    """Each candidate's rough figure by each method, or its cross-validated error."""
    if task.objective in SCORES:
        rows, _ = cross_validate(task)
        return {i: {"score": 1 - row["mean_test_score"]} for i, row in rows.items()}, None
    fits, request = task.train(), task.request
    found: list[Row] = [{} for _ in fits]
    for row, fit in zip(found, fits, strict=True) if request.wants_compression else ():
        row[COMPRESSION] = guess_compression(fit, request)
    is_tried = [
        fit.settings.C <= LARGEST_PAC_BAYES_C or not request.wants_compression for fit in fits
    ]
    if request.wants_pac_bayes and any(is_tried):
        tried = np.flatnonzero(is_tried)
        alone = replace(request, methods=(PAC_BAYES,))
        examined = examine([fits[i] for i in tried], alone, task.selection.seed)
        for index, (_, finding) in zip(tried, examined, strict=True):
            terms = finding.gibbs if task.objective == "gibbs_bound" else None
            found[index][PAC_BAYES] = (terms or finding.figures[0]).bound
    pairs = zip(task.points.values(), found, strict=True)
    return {member: row for members, row in pairs for member in members}, None


def evaluate_below(ceiling: float, task: Task) -> Outcome:
    """`evaluate`, for the candidates whose count of support vectors may beat the ceiling."""
    hopeful = [
        (members, fit)
        for members, fit in zip(task.points.values(), task.train(), strict=True)
        if guess_compression(fit, task.request) < ceiling
    ]
    return judge(task, hopeful) if hopeful else ({}, None)


def survivors(rows: Mapping[int, Row], candidates: Sequence[Candidate]) -> list[int]:
    """The candidates that are worth fitting on more rows, given the results of `try_out`."""
    best, kept = min(min(row.values()) for row in rows.values()), set()
    for method in {name for row in rows.values() for name in row}:
        order = sorted((row[method], index) for index, row in rows.items() if method in row)
        taken: Counter[Hashable] = Counter()
        for figure, index in order if order[0][0] <= _NEAR * best else order[:1]:
            task = candidates[index].task_key
            has_room = taken[task] < _MOST_IN_TASK if task in taken else len(taken) < _MOST_TASKS
            if has_room and figure <= _NEAR * order[0][0]:
                taken[task] += 1
                kept |= {index, _next_smaller(index, candidates) if method == PAC_BAYES else index}
    return sorted(kept)


def _next_smaller(index: int, candidates: Sequence[Candidate]) -> int:
    """The same candidate with the next smaller C, which suits PAC-Bayes as the rows grow."""
    own = candidates[index]
    smaller = [
        (other.settings.C, position)
        for position, other in enumerate(candidates)
        if other.settings.C < own.settings.C
        and (other.settings.eta, other.task_key) == (own.settings.eta, own.task_key)
    ]
    return max(smaller, default=(0, index))[1]
