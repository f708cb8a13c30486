"""Trials on some of the rows, after which most of a default grid is dropped.

The whole grid is accounted for, so any way of choosing within it is valid. Few rows favour simple
models, so a trial estimates what each candidate would give on all of them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.certify import space_of
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.tuning.evaluation import Outcome, Row, Task, rightly_answered
from pbsvm.tuning.plan import Plan

# Past this many rows, a trial on a quarter comes first. Bounds rank well on fewer rows than
# errors do.
MOST_ROWS_FOR_SCORES = 6000
MOST_ROWS_FOR_BOUNDS = 2400
_LEAST_DRAWS = 100
_MOST_TESTED = 4000


def trials(plan: Plan) -> list[Array]:
    """The rows of each trial, the smallest first."""
    sample = plan.raw_sample
    masks: list[Array] = []
    most = MOST_ROWS_FOR_SCORES if plan.objective.is_scored else MOST_ROWS_FOR_BOUNDS
    # A learned prior's bound is nearly a test error, and so ranks as poorly on few rows.
    if plan.candidates[0].settings.learns_prior and len(sample) <= MOST_ROWS_FOR_SCORES:
        return masks
    whole = replace(sample, reserved=np.zeros(len(sample), bool))
    rows = np.ones(len(sample), bool)
    while plan.search.prunes and rows.sum() > most:
        rows = whole.pick(whole.count(rows) // 4, plan.seed, "trial")
        weights = None if plan.weights is None else plan.weights[rows]
        totals = np.bincount(sample.labels[rows], weights, len(sample.classes))
        if not totals[sample.labels].all() or sample.count(rows & ~sample.reserved) < _LEAST_DRAWS:
            break
        masks.insert(0, rows)
    return masks


@managed_threads()
def try_out(rows: Array, task: Task) -> Outcome:
    """Each candidate's estimates, by name, from a fit on these rows.

    Lower is better. A constant classifier's are raised by 1, which puts it after all the others.
    """
    trial = task.only(rows).roughly()
    if task.objective.is_scored:
        estimates = _estimated_errors(task, trial.train(), rows)
    else:
        estimates = _estimated_bounds(task, trial.train(), growth=len(rows) / rows.sum())
    return {
        member: {name: values[index] for name, values in estimates.items()}
        for index, members in enumerate(task.points.values())
        for member in members
    }, None


def _estimated_errors(task: Task, fits: list[FitState], is_train: Array) -> dict[str, list[float]]:
    def errors_on(rows: Array, most: int) -> Array:
        is_test = rows & (np.cumsum(rows) % (rows.sum() // most + 1) == 0)
        is_right = np.zeros((len(fits), len(rows)))
        is_right[:, is_test] = rightly_answered(task, is_train, fits, is_test)
        scores = (task.objective.score(task.sample, right, is_test) for right in is_right)
        return np.array([1 - score["mean_test_score"] + score["constant"] for score in scores])

    errors = errors_on(~is_train, _MOST_TESTED)
    # With more rows, the test error moves towards the training error.
    hopes = 0.7 * errors + 0.3 * errors_on(is_train, _MOST_TESTED // 4)
    return {"error": errors.tolist(), "hope": hopes.tolist()}


def _estimated_bounds(task: Task, fits: list[FitState], growth: float) -> dict[str, list[float]]:
    space = space_of(fits[0])
    # A trial favours a large share for a learned prior, so each share is ranked on its own.
    share = f" {task.settings.prior_size}" if task.settings.learns_prior else ""
    estimates = {
        method.name + share: method.estimate(
            space, fits, task.request, task.objective.figure, growth
        )
        for method in task.request.methods
        if not method.obstacle(fits[0])
    }
    is_constant = [_is_constant(space, fit) for fit in fits]
    return {name: np.add(values, is_constant).tolist() for name, values in estimates.items()}


def _is_constant(space: FeatureSpace, fit: FitState) -> bool:
    predicted = fit.predicted(space.known_scores(fit.model.predictor))
    return not np.ptp(predicted[fit.learned.unseen] if fit.learned else predicted)


def rankings(rows: Mapping[int, Row], within: float) -> dict[str, list[int]]:
    """For each kind of estimate, its candidates from the best on. The best kind comes first.

    Only those `within` this factor of their kind's best are listed, and only the kinds that come
    within its fourth power of the best of all, as estimates of two kinds compare only roughly.
    """
    names = dict.fromkeys(name for row in rows.values() for name in row)
    ordered = {n: sorted((row[n], i) for i, row in rows.items() if n in row) for n in names}
    best = min(order[0][0] for order in ordered.values())
    return {
        name: [index for estimate, index in order if estimate <= within * order[0][0] + 0.002]
        for name, order in sorted(ordered.items(), key=lambda item: item[1][0])
        if order[0][0] <= within**4 * best + 0.002
    }
