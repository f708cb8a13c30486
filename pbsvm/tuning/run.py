"""One run of a search: trials on some rows, cross-validation, and the bounds."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pbsvm import guards
from pbsvm.data.fingerprint import fingerprint
from pbsvm.runtime.progress import ProgressBar
from pbsvm.runtime.threads import CancelToken
from pbsvm.svm.fit import FitState
from pbsvm.tuning import pruning
from pbsvm.tuning.defaults import SearchOptions
from pbsvm.tuning.evaluation import Fold, Outcome, Task, cross_validate, evaluate
from pbsvm.tuning.objectives import Row, shortlisted
from pbsvm.tuning.plan import Features, Plan

# Nothing is known of a dropped candidate on all the rows, but for the trivial bound.
_PRUNED: Row = {"error_bound": 1.0, "gibbs_bound": 1.0, "method": "", "prior": "", "n_samples": 0}
_PRUNED |= {"train_error": np.nan, "converged": True, "pruned": True}
_UNSCORED: Row = {"mean_test_score": np.nan, "sem_test_score": np.nan, "shortlisted": False}

#: The best candidate, its features and its fit.
Leader = tuple[int, Features, FitState]


_FOLDS = 5
# On few rows the folds are drawn several times, or their luck would pick the best score.
_MOST_REPEATS = 4
_LEAST_PREDICTIONS = 2000
# On many rows, the first folds give enough predictions.
_ENOUGH_PREDICTIONS = 5000
# An earlier trial keeps this many candidates of each kind, within this factor of the best.
_EARLY_COUNT, _EARLY_WITHIN = 12, 1.5
_LATE_WITHIN = 1.2
# After the last trial, the best two of each method are fitted, and then more of those that come
# near the winner.
_FIRST, _FURTHER = 2, 4


def run(plan: Plan) -> tuple[list[Row], Leader]:
    """A row of results for each candidate, and the best one."""
    everyone, given, scores = range(len(plan.candidates)), plan.given, dict[int, Row]()
    alive, ranked = list(everyone), {}
    if plan.objective.is_scored:
        repeats = range(min(_MOST_REPEATS, max(_LEAST_PREDICTIONS // len(given), 1)))
        tests = [test for i in repeats for test in given.cv_folds(_FOLDS, plan.seed + i)]
        found = shortlisted(cross_validated(plan, [(~test, test) for test in tests], n_kept=5))
        scores = {i: {name: found.get(i, _UNSCORED)[name] for name in _UNSCORED} for i in everyone}
        is_large = plan.search.prunes and len(given) > pruning.MOST_ROWS_FOR_BOUNDS
        alive = [index for index in found if found[index]["shortlisted"] or not is_large]
    else:
        ranked = _after_trials(plan)
    if ranked:
        rows, (best, features, fit) = _race(plan, ranked)
    else:
        is_costly = plan.search.prunes and len(given) > pruning.MOST_ROWS_FOR_SCORES
        work = partial(evaluate, None if is_costly and plan.objective.is_scored else 1.0)
        rows, ((best, features, fit),) = _round(plan, work, alive, scores)
        for row in rows.values():
            row.pop("estimate", None)
    assert fit.search is not None
    notes = guards.notes_on_repeats(given).notes
    record = replace(fit.search, fingerprint=fingerprint(given.X, given.y), notes=notes)
    table = [rows.get(index) or scores.get(index, {}) | _PRUNED for index in everyone]
    return table, (best, features, replace(fit, search=record))


def cross_validated(
    plan: Plan, folds: list[Fold], n_kept: int, rescales: bool = False
) -> dict[int, Row]:
    """The scores of the candidates that any trials leave, which are the best `n_kept` or so."""
    alive: Sequence[int] = range(len(plan.candidates))
    if ranked := _after_trials(plan):
        alive = sorted({*ranked.get("error", [])[:n_kept], *ranked.get("hope", [])[: n_kept // 2]})
        folds = folds[: math.ceil(_ENOUGH_PREDICTIONS / folds[0][1].sum())]
    return _round(plan, partial(cross_validate, folds, bool(ranked), rescales), alive, {})[0]


def _after_trials(plan: Plan) -> dict[str, list[int]]:
    """The last trial's `rankings`, or none if the rows are too few for a trial."""
    alive: Sequence[int] = range(len(plan.candidates))
    ranked: dict[str, list[int]] = {}
    for trial in pruning.trials(plan):
        estimates = _round(plan, partial(pruning.try_out, trial), alive, {})[0]
        ranked, early = (pruning.rankings(estimates, w) for w in (_LATE_WITHIN, _EARLY_WITHIN))
        alive = sorted({index for order in early.values() for index in order[:_EARLY_COUNT]})
    return ranked


def _race(plan: Plan, ranked: dict[str, list[int]]) -> tuple[dict[int, Row], Leader]:
    """The most promising candidates go first, which spares work on those that cannot beat them."""
    rows, leaders = dict[int, Row](), list[Leader]()

    def attempt(indices: list[int]) -> None:
        ceiling = min((row["error_bound"] for row in rows.values()), default=1.0)
        new = [index for index in indices if index not in rows]
        found, best = _round(plan, partial(evaluate, ceiling), new, {})
        rows.update(found)
        leaders[:] = [min(leaders + best, key=lambda one: plan.objective.merit(rows[one[0]]))]

    for order in ranked.values():
        attempt(order[:_FIRST])
    for name, order in ranked.items():
        found = [row["error_bound"] for row in rows.values() if name.startswith(row["method"])]
        if min(found, default=1.0) <= _LATE_WITHIN * rows[leaders[0][0]]["error_bound"]:
            attempt(order[: _FIRST + _FURTHER])
    return rows, leaders[0]


def _round(
    plan: Plan,
    work: Callable[[Task], Outcome],
    indices: Sequence[int],
    known: dict[int, Row],
) -> tuple[dict[int, Row], list[Leader]]:
    search, rows, leaders = plan.search, dict[int, Row](), list[Leader]()
    bar = ProgressBar(plan.search.name, len(indices), bool(search.verbose and indices))
    token = CancelToken()
    try:
        for wave in plan.waves(indices, known):
            jobs = (delayed(_work_on)(work, task, token) for _, task in wave)
            for (features, task), (found, best) in zip(wave, _outcomes(search, jobs), strict=True):
                rows |= found
                leaders += [(best[0], features, best[1])] if best else []
                leaders = sorted(leaders, key=lambda one: plan.objective.merit(rows[one[0]]))[:1]
                bar.advance(sum(map(len, task.points.values())))
    finally:
        token.cancel()  # Ctrl-C reaches only this thread, and joblib leaves its others running.
    return rows, leaders


def _work_on(work: Callable[[Task], Outcome], task: Task, token: CancelToken) -> Outcome:
    with token.watch():
        return work(task)


def _outcomes(search: SearchOptions, jobs: Iterable[Any]) -> Iterable[Outcome]:
    try:
        parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
    except ValueError:  # Some back ends cannot hand over results as they come.
        parallel = Parallel(search.n_jobs)
    return parallel(jobs)
