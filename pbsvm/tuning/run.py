"""One run of a search: trials on some rows, cross-validation, and the bounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.data.fingerprint import fingerprint
from pbsvm.fitting.fit import FitState
from pbsvm.runtime.cancellation import CancelToken
from pbsvm.runtime.progress import ProgressBar
from pbsvm.tuning import pruning
from pbsvm.tuning.evaluation import Outcome, Task, cross_validate, evaluate
from pbsvm.tuning.objectives import Objective, Row, shortlisted
from pbsvm.tuning.plan import Features, Plan

# Nothing is known of a dropped candidate on all the rows, but for the trivial bound.
_PRUNED: Row = {"error_bound": 1.0, "gibbs_bound": 1.0, "method": "", "prior": "", "n_samples": 0}
_PRUNED |= {"train_error": np.nan, "converged": True, "pruned": True}
_UNSCORED: Row = {"mean_test_score": np.nan, "sem_test_score": np.nan, "shortlisted": False}

#: The best candidate, its features and its fit.
Leader = tuple[int, Features, FitState]


def run(plan: Plan) -> tuple[list[Row], Leader]:
    """A row of results for each candidate, and the best one."""
    everyone, given = range(len(plan.candidates)), plan.given
    alive: Sequence[int] = everyone
    trials = pruning.trials(plan)
    for trial in trials:
        alive = pruning.survivors(_round(plan, pruning.try_out, alive, trial, {})[0], plan)
    scores: dict[int, Row] = {}
    if plan.objective.is_scored:
        scores = shortlisted(_round(plan, cross_validate, alive, None, {})[0])
        if plan.search.param_grid is None and len(given) > pruning.MOST_ROWS_WITH_COMPRESSION:
            alive = [index for index in alive if scores[index]["shortlisted"]]
        scores = dict.fromkeys(everyone, _UNSCORED) | scores
    # The first method's survivors go first, which spares work on those that cannot beat them.
    first = [i for i in alive if pruning.suits(plan.methods[0], plan.candidates[i].settings)]
    if not (first and trials and len(plan.methods) > 1 and plan.objective == Objective()):
        first = list(alive)
    rows, leaders = _round(plan, evaluate, first, None, scores)
    work = partial(pruning.evaluate_below, rows[leaders[0][0]]["error_bound"])
    more, rivals = _round(plan, work, sorted(set(alive) - set(first)), None, scores)
    rows |= more
    best, features, fit = min(leaders + rivals, key=lambda one: plan.objective.merit(rows[one[0]]))
    assert fit.search is not None
    notes = guards.notes_on_repeats(given)
    record = replace(fit.search, fingerprint=fingerprint(given.X, given.y), notes=notes)
    table = [rows.get(index) or scores.get(index, {}) | _PRUNED for index in everyone]
    return table, (best, features, replace(fit, search=record))


def _round(
    plan: Plan,
    work: Callable[[Task], Outcome],
    indices: Sequence[int],
    only: Array | None,
    known: dict[int, Row],
) -> tuple[dict[int, Row], list[Leader]]:
    search, rows, leaders = plan.search, dict[int, Row](), list[Leader]()
    bar = ProgressBar(len(indices), bool(search.verbose and indices))
    token = CancelToken()
    try:
        for wave in plan.waves(indices, known):
            jobs = (delayed(_work_on)(work, task, only, token) for _, task in wave)
            for (features, task), (found, best) in zip(wave, _outcomes(search, jobs), strict=True):
                rows |= found
                leaders += [(best[0], features, best[1])] if best else []
                leaders = sorted(leaders, key=lambda one: plan.objective.merit(rows[one[0]]))[:1]
                bar.advance(sum(map(len, task.points.values())))
    finally:
        token.cancel()  # Ctrl-C reaches only this thread, and joblib leaves its others running.
    return rows, leaders


def _work_on(
    work: Callable[[Task], Outcome], task: Task, only: Array | None, token: CancelToken
) -> Outcome:
    with token.watch():
        return work(task if only is None else task.only(only))


def _outcomes(search: Any, jobs: Iterable[Any]) -> Iterable[Outcome]:
    try:
        parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
    except ValueError:  # Some back ends cannot hand over results as they come.
        parallel = Parallel(search.n_jobs)
    return parallel(jobs)
