"""One run of a search: a trial on some rows, cross-validation, and the bounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pbsvm._typing import Array
from pbsvm.data.fingerprint import fingerprint
from pbsvm.fitting.state import Trained
from pbsvm.reports import statements
from pbsvm.runtime.cancellation import CancelToken
from pbsvm.runtime.progress import ProgressBar
from pbsvm.tuning.evaluation import Outcome, Task, cross_validate, evaluate
from pbsvm.tuning.objectives import SCORES, Row, merit, shortlisted, survivors
from pbsvm.tuning.plan import Features, Plan

# Past this many rows, the default grid is first tried on a quarter of them.
_PRUNE_FROM = 6000
_TRIAL_SHARE = 0.25

#: The best candidate, its features and its fit.
Leader = tuple[int, Features, Trained]


def run(plan: Plan) -> tuple[list[Row], Leader]:
    """A row of results for each candidate, and the best one."""
    everyone, given = range(len(plan.candidates)), plan.given
    alive: Sequence[int] = everyone
    rows: dict[int, Row] = {}
    if (trial := _trial_rows(plan)) is not None:
        rows, _ = _judge(plan, everyone, trial)
        tasks = {index: plan.candidates[index].task_key for index in everyone}
        alive = survivors(rows, tasks, plan.search.objective)
        # A bound on other rows is no bound on these: all that is known is the trivial one.
        dropped = {"pruned": True, "error_bound": 1.0, "gibbs_bound": 1.0}
        dropped |= {"shortlisted": False} if plan.search.objective in SCORES else {}
        rows = {index: row | dropped for index, row in rows.items()}
    final, (best, features, fit) = _judge(plan, alive, None)
    assert fit.selection is not None
    notes = statements.notes_on_rows(given)
    selection = replace(fit.selection, fingerprint=fingerprint(given.X, given.y), notes=notes)
    rows |= final
    return [rows[index] for index in everyone], (best, features, replace(fit, selection=selection))


def _trial_rows(plan: Plan) -> Array | None:
    given = plan.given
    if plan.search.param_grid is not None or len(given) <= _PRUNE_FROM or given.count() < 200:
        return None
    whole = replace(given, reserved=np.zeros(len(given), bool))
    rows = whole.pick(whole.share(_TRIAL_SHARE), plan.seed, "trial")
    weights = None if plan.weights is None else plan.weights[rows]
    has_every_class = np.bincount(given.labels[rows], weights, len(given.classes)).all()
    return rows if has_every_class and not given.reserved[rows].all() else None


def _judge(plan: Plan, indices: Sequence[int], only: Array | None) -> tuple[dict[int, Row], Leader]:
    scores: dict[int, Row] = {}
    if plan.search.objective in SCORES:
        scores = shortlisted(_round(plan, cross_validate, indices, only, {})[0])
    rows, (leader,) = _round(plan, evaluate, indices, only, scores)
    return rows, leader


def _round(
    plan: Plan,
    work: Callable[[Task], Outcome],
    indices: Sequence[int],
    only: Array | None,
    known: dict[int, Row],
) -> tuple[dict[int, Row], list[Leader]]:
    search, rows, leaders = plan.search, dict[int, Row](), list[Leader]()
    bar = ProgressBar(len(indices), bool(search.verbose))
    token = CancelToken()
    try:
        for wave in plan.waves(indices, known):
            jobs = (delayed(_work_on)(work, task, only, token) for _, task in wave)
            for (features, _), (own, best) in zip(wave, _outcomes(search, jobs), strict=True):
                rows |= own
                leaders += [(best[0], features, best[1])] if best else []
                leaders = sorted(leaders, key=lambda one: merit(rows[one[0]], search.objective))[:1]
                bar.advance(len(own))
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
