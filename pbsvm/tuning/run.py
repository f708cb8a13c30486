"""One run of a search: trials on some rows, cross-validation, and the bounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.certification.sources import SOURCES
from pbsvm.data.fingerprint import fingerprint
from pbsvm.fitting.state import Trained
from pbsvm.runtime.cancellation import CancelToken
from pbsvm.runtime.progress import ProgressBar
from pbsvm.runtime.threads import managed_threads
from pbsvm.tuning import pruning
from pbsvm.tuning.evaluation import Outcome, Task, cross_validate, evaluate
from pbsvm.tuning.objectives import SCORES, Row, merit, shortlisted
from pbsvm.tuning.plan import Features, Plan

# Nothing is known of a dropped candidate on all the rows, but for the trivial bound.
_PRUNED: Row = {"error_bound": 1.0, "gibbs_bound": 1.0, "method": "", "prior": "", "n_samples": 0}
_PRUNED |= {"train_error": np.nan, "converged": True, "pruned": True}
_UNSCORED: Row = {"mean_test_score": np.nan, "sem_test_score": np.nan, "shortlisted": False}

#: The best candidate, its features and its fit.
Leader = tuple[int, Features, Trained]


@managed_threads()
def _with_cold_priors(fit: Trained, seed: int) -> Trained:
    return SOURCES["folds"].fit([replace(fit, folds=())], seed)[0]


def run(plan: Plan) -> tuple[list[Row], Leader]:
    """A row of results for each candidate, and the best one."""
    everyone, given = range(len(plan.candidates)), plan.given
    alive: Sequence[int] = everyone
    trials = pruning.trials(plan)
    for trial in trials:
        alive = pruning.survivors(
            _round(plan, pruning.try_out, alive, trial, {})[0], plan.candidates
        )
    scores: dict[int, Row] = {}
    if plan.search.objective in SCORES:
        scores = shortlisted(_round(plan, cross_validate, alive, None, {})[0])
        if plan.search.param_grid is None and len(given) > pruning.MOST_ROWS_WITH_COMPRESSION:
            alive = [index for index in alive if scores[index]["shortlisted"]]
        scores = dict.fromkeys(everyone, _UNSCORED) | scores
    finish = _race if trials and plan.is_racing else _evaluate_all
    rows, (best, features, fit) = finish(plan, alive, scores)
    assert fit.selection is not None
    notes = guards.notes_on_repeats(given)
    selection = replace(fit.selection, fingerprint=fingerprint(given.X, given.y), notes=notes)
    if fit.folds:
        # These priors were warm-started along values of C that the counted rows may have chosen.
        fit = _with_cold_priors(fit, selection.seed)
    table = [rows.get(index) or scores.get(index, {}) | _PRUNED for index in everyone]
    return table, (best, features, replace(fit, selection=selection))


def _evaluate_all(
    plan: Plan, alive: Sequence[int], scores: dict[int, Row]
) -> tuple[dict[int, Row], Leader]:
    rows, (leader,) = _round(plan, evaluate, alive, None, scores)
    return rows, leader


def _race(
    plan: Plan, alive: Sequence[int], scores: dict[int, Row]
) -> tuple[dict[int, Row], Leader]:
    """PAC-Bayes's survivors go first, which spares work on those that cannot beat them."""
    first = [i for i in alive if plan.candidates[i].settings.C <= pruning.LARGEST_PAC_BAYES_C]
    if not first:
        return _evaluate_all(plan, alive, scores)
    rows, leader = _evaluate_all(plan, first, scores)
    work = partial(pruning.evaluate_below, rows[leader[0]]["error_bound"])
    more, rivals = _round(plan, work, [i for i in alive if i not in first], None, scores)
    rows |= more
    return rows, min([leader, *rivals], key=lambda one: merit(rows[one[0]], "error_bound"))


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
            for (features, task), (own, best) in zip(wave, _outcomes(search, jobs), strict=True):
                rows |= own
                leaders += [(best[0], features, best[1])] if best else []
                leaders = sorted(leaders, key=lambda one: merit(rows[one[0]], search.objective))[:1]
                bar.advance(sum(map(len, task.points.values())))
    finally:
        token.cancel()  # Ctrl-C reaches only this thread, and joblib leaves its other ones running
    return rows, leaders


def _work_on(
    work: Callable[[Task], Outcome], task: Task, only: Array | None, token: CancelToken
) -> Outcome:
    with token.watch():
        return work(task if only is None else task.only(only))


def _outcomes(search: Any, jobs: Iterable[Any]) -> Iterable[Outcome]:
    try:
        parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
    except ValueError:  # some back ends cannot hand over results as they come
        parallel = Parallel(search.n_jobs)
    return parallel(jobs)
