"""One task of a search: the work on candidates that differ only in C and eta."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pbsvm._typing import Array
from pbsvm.certification.svm import compute_bounds
from pbsvm.data.sample import Sample
from pbsvm.fitting.fit import FitState, SearchRecord
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.training import Point, can_train, classifier_trainer, row_weights
from pbsvm.methods.base import Request
from pbsvm.runtime.threads import managed_threads
from pbsvm.tuning.objectives import Objective, Row

_FOLDS = 5
# On few rows the folds are drawn several times, or their luck would pick the best score.
_MOST_REPEATS = 4
_PREDICTIONS = 2000


@dataclass(frozen=True)
class Task:
    sample: Sample
    settings: Settings
    sample_weight: Array | None
    #: The candidates that each point stands for. C ascends within each eta, for warm starts.
    points: dict[Point, list[int]]
    request: Request
    search: SearchRecord
    objective: Objective
    prior_seed: int
    #: What earlier rounds have found out about the candidates.
    known: dict[int, Row]

    def only(self, rows: Array) -> "Task":
        sample = self.sample.only(rows, self.settings.feature_map.is_precomputed)
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return replace(self, sample=sample, sample_weight=weights)

    @property
    def can_train(self) -> bool:
        return can_train(self.sample, row_weights(self.sample, self.settings, self.sample_weight))

    @managed_threads()
    def train(self) -> list[FitState]:
        sample, settings = self.sample, self.settings
        trainer = classifier_trainer(sample, settings, self.sample_weight, self.prior_seed)
        shared = partial(FitState, sample, learned=trainer.learned, search=self.search)
        return [shared(replace(settings, C=C, eta=e), trainer.fit(C, e)) for C, e in self.points]


#: A row of results for each candidate, and the best one with its fit, if fits are kept.
Outcome = tuple[dict[int, Row], tuple[int, FitState] | None]


def evaluate(task: Task) -> Outcome:
    return judge(task, dict(zip(task.points, task.train(), strict=True)))


def judge(task: Task, fits: dict[Point, FitState]) -> Outcome:
    """Bound the fits at these points of the task."""
    results = compute_bounds(list(fits.values()), task.request, is_ranking=True)
    rows: dict[int, Row] = {}
    for (point, fit), result in zip(fits.items(), results, strict=True):
        (scope, error), is_wrong = result.overall, result.predicted != task.sample.labels
        row = result.bounds | {
            "method": error.method,
            "prior": error.prior,
            "n_samples": error.n_samples,
            "train_error": float(np.mean(is_wrong[scope.rows])),
            "converged": fit.model.converged,
            "pruned": False,
        }
        rows |= {member: task.known.get(member, {}) | row for member in task.points[point]}
    best = min(fits, key=lambda point: task.objective.merit(rows[task.points[point][0]]))
    return rows, (task.points[best][0], fits[best])


@managed_threads()
def cross_validate(task: Task) -> Outcome:
    """The score of the pooled out-of-fold predictions, and its standard error."""
    sample, kernel = task.sample, task.settings.feature_map
    repeats = min(_MOST_REPEATS, max(_PREDICTIONS // len(sample), 1))
    is_right = np.zeros((len(task.points), repeats, len(sample)))
    for repeat in range(repeats):
        for fold in sample.cv_folds(_FOLDS, task.search.seed + repeat):
            rest, X = task.only(~fold), sample.X[np.flatnonzero(fold)]
            if not fold.any() or not rest.can_train:
                continue
            X = X[:, ~fold] if kernel.is_precomputed else X
            for right, fit in zip(is_right, rest.train(), strict=True):
                scores = fit.model.predictor.scores(X)
                if sample.prior_scores is not None:
                    scores += fit.settings.eta * sample.prior_scores[fold]
                right[repeat, fold] = fit.model.predictor.decide(scores) == sample.labels[fold]
    rows: dict[int, Row] = {}
    for members, right in zip(task.points.values(), is_right, strict=True):
        rows |= dict.fromkeys(members, task.objective.score(sample, right.mean(axis=0)))
    return rows, None
