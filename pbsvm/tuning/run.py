"""One run of a search: trials on some rows, cross-validation, and the bounds."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pbsvm.runtime.progress import ProgressBar
from pbsvm.runtime.threads import CancelToken
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.certify import HOPELESS
from pbsvm.tuning import pruning
from pbsvm.tuning.defaults import SearchOptions
from pbsvm.tuning.evaluation import (
    Fold,
    Outcome,
    Row,
    Task,
    bound_and_estimate,
    bound_if_hopeful,
    cross_validate,
    shortlisted,
)
from pbsvm.tuning.plan import Features, Plan

# Nothing is known of a dropped candidate on all the rows, but for the trivial bound.
_PRUNED: Row = {"error_bound": 1.0, "gibbs_bound": 1.0, "method": "", "prior": "", "n_samples": 0}
_PRUNED |= {"train_error": np.nan, "constant": False, "converged": True, "pruned": True}
_UNSCORED: Row = {"mean_test_score": np.nan, "sem_test_score": np.nan, "shortlisted": False}
_UNSCORED |= {"handicap": 1.0}

_FOLDS = 5
# On few rows the folds are drawn several times, or their luck would pick the best score.
_MOST_REPEATS = 4
_LEAST_PREDICTIONS = 2000
# On many rows, the first folds give enough predictions.
_ENOUGH_PREDICTIONS = 5000
# An earlier trial keeps this many candidates of each kind, within this factor of the best.
_EARLY_COUNT = 12
_EARLY_WITHIN = 1.5
_LATE_WITHIN = 1.2
# After the last trial, candidates are fitted on all the rows two at a time, and at most six of a
# kind.
_PAIR = 2
_MOST_OF_A_KIND = 6
# A kind is given up once a pair lowers the bound by less than this share.
_LEAST_GAIN = 0.01


class Leader(NamedTuple):
    """The best candidate so far."""

    number: int
    features: Features
    fit: FitState


def run(plan: Plan) -> tuple[list[Row], Leader]:
    """A row of results for each candidate, and the best one."""
    everyone = range(len(plan.candidates))
    scores = _scores(plan) if plan.objective.is_scored else {}
    if scores:
        rows, winner = _bound_the_scored(plan, scores)
    elif ranked := _after_trials(plan):
        rows, winner = _race(plan, ranked)
    else:
        rows, (winner,) = _round(plan, partial(bound_if_hopeful, 1.0), everyone, {})
    if rows[winner.number]["constant"]:  # One of those that were dropped may do better.
        others = [index for index in everyone if index not in rows]
        known = {index: scores.get(index, _UNSCORED) for index in others} if scores else {}
        found, leaders = _round(plan, partial(bound_if_hopeful, 1.0), others, known)
        rows |= found
        winner = _best(plan, rows, [winner, *leaders])
    dropped = _UNSCORED | _PRUNED if scores else _PRUNED
    return [rows.get(i) or dropped | scores.get(i, {}) for i in everyone], winner


def _scores(plan: Plan) -> dict[int, Row]:
    """The cross-validated score of each candidate that any trials leave."""
    sample = plan.raw_sample
    repeats = range(min(_MOST_REPEATS, max(_LEAST_PREDICTIONS // len(sample), 1)))
    folds = [
        (~is_test, is_test) for i in repeats for is_test in sample.cv_folds(_FOLDS, plan.seed + i)
    ]
    found = shortlisted(cross_validated(plan, folds, n_kept=5), sample.count())
    return {index: {name: row[name] for name in _UNSCORED} for index, row in found.items()}


def _bound_the_scored(plan: Plan, scores: dict[int, Row]) -> tuple[dict[int, Row], Leader]:
    """On many rows only the shortlist is fitted, and on more the later methods are estimated."""
    is_large = plan.search.prunes and len(plan.raw_sample) > pruning.MOST_ROWS_FOR_BOUNDS
    is_costly = plan.search.prunes and len(plan.raw_sample) > pruning.MOST_ROWS_FOR_SCORES
    alive = [index for index, row in scores.items() if row["shortlisted"] or not is_large]
    work = bound_and_estimate if is_costly else partial(bound_if_hopeful, 1.0)
    rows, (winner,) = _round(plan, work, alive, scores)
    return rows, winner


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
        ranked = pruning.rankings(estimates, _LATE_WITHIN)
        early = pruning.rankings(estimates, _EARLY_WITHIN)
        alive = sorted({index for order in early.values() for index in order[:_EARLY_COUNT]})
    return ranked


def _race(plan: Plan, ranked: dict[str, list[int]]) -> tuple[dict[int, Row], Leader]:
    """The most promising candidates go first, which spares work on those that cannot beat them."""
    rows: dict[int, Row] = {}
    leaders: list[Leader] = []

    def lowest() -> float:
        return min((row["error_bound"] for row in rows.values() if not row["constant"]), default=1)

    def attempt(indices: list[int]) -> None:
        new = [index for index in indices if index not in rows]
        found, best = _round(plan, partial(bound_if_hopeful, lowest()), new, {})
        rows.update(found)
        leaders[:] = [_best(plan, rows, leaders + best)]

    # 1. The best two of each kind.
    attempt(next(iter(ranked.values()))[:_PAIR])
    for order in ranked.values():
        attempt(order[:1])
        if rows[order[0]]["hope"] <= HOPELESS * lowest():
            attempt(order[:_PAIR])

    # 2. More of the kinds that come near the winner.
    for name, order in ranked.items():
        found = [row["error_bound"] for row in rows.values() if name.startswith(row["method"])]
        if min(found, default=1.0) > _LATE_WITHIN * rows[leaders[0].number]["error_bound"]:
            continue
        for count in range(2 * _PAIR, _MOST_OF_A_KIND + 1, _PAIR):
            before = lowest()
            attempt(order[:count])
            if lowest() > (1 - _LEAST_GAIN) * before:
                break
    return rows, leaders[0]


def _round(
    plan: Plan, work: Callable[[Task], Outcome], indices: Sequence[int], known: dict[int, Row]
) -> tuple[dict[int, Row], list[Leader]]:
    """The work's row for each of these candidates, and the best of them if it keeps fits."""
    rows: dict[int, Row] = {}
    leaders: list[Leader] = []
    bar = ProgressBar(plan.search.name, len(indices), bool(plan.search.verbose and indices))
    token = CancelToken()
    try:
        for wave in plan.waves(indices, known):
            jobs = (delayed(_work_on)(work, task, token) for _, task in wave)
            outcomes = _outcomes(plan.search, jobs)
            for (features, task), (found, best) in zip(wave, outcomes, strict=True):
                rows |= found
                if best:
                    leaders = [_best(plan, rows, [*leaders, Leader(best[0], features, best[1])])]
                bar.advance(sum(map(len, task.points.values())))
    finally:
        token.cancel()  # Ctrl-C reaches only this thread, and joblib leaves its others running.
    return rows, leaders


def _best(plan: Plan, rows: dict[int, Row], leaders: list[Leader]) -> Leader:
    return min(leaders, key=lambda leader: plan.objective.merit(rows[leader.number]))


def _work_on(work: Callable[[Task], Outcome], task: Task, token: CancelToken) -> Outcome:
    with token.watch():
        return work(task)


def _outcomes(search: SearchOptions, jobs: Iterable[Any]) -> Iterable[Outcome]:
    try:
        parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
    except ValueError:  # Some back ends cannot hand over results as they come.
        parallel = Parallel(search.n_jobs)
    return parallel(jobs)
