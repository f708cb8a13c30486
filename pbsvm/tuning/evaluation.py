"""One task of a search: the work on candidates that differ only in C and eta."""

from dataclasses import dataclass, replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.scope import Scope
from pbsvm.certification.examination import examine
from pbsvm.certification.measurement import predicted_labels
from pbsvm.certification.request import Request
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.state import Selection, Trained
from pbsvm.fitting.training import Point, classifier_trainer, has_two_classes, row_weights
from pbsvm.kernels.vectors import decision_values
from pbsvm.runtime.threads import managed_threads
from pbsvm.tuning.objectives import Row, merit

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
    selection: Selection
    objective: str
    prior_seed: int
    #: What earlier rounds have found out about the candidates.
    known: dict[int, Row]

    def only(self, rows: Array) -> "Task":
        sample = self.sample.only(rows, self.settings.feature_map.is_precomputed)
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return replace(self, sample=sample, sample_weight=weights)

    @property
    def can_train(self) -> bool:
        return has_two_classes(
            self.sample, row_weights(self.sample, self.settings, self.sample_weight)
        )

    @managed_threads()
    def train(self) -> list[Trained]:
        trainer = classifier_trainer(
            self.sample, self.settings, self.sample_weight, self.prior_seed
        )
        return [
            Trained(
                self.sample,
                replace(self.settings, C=C, eta=eta),
                trainer.fit(C, eta),
                trainer.learned,
                selection=self.selection,
            )
            for C, eta in self.points
        ]


#: A row of results for each candidate, and the best one with its fit, if fits are kept.
Outcome = tuple[dict[int, Row], tuple[int, Trained] | None]


def evaluate(task: Task) -> Outcome:
    return judge(task, list(zip(task.points.values(), task.train(), strict=True)))


def judge(task: Task, trained: list[tuple[list[int], Trained]]) -> Outcome:
    """Bound the fits, each of which comes with the candidates that it stands for."""
    examined = examine(
        [fit for _, fit in trained], task.request, task.selection.seed, is_ranking=True
    )
    rows: dict[int, Row] = {}
    fits = {}
    for (members, _), (fit, finding) in zip(trained, examined, strict=True):
        error, is_wrong = finding.figures[0], finding.predicted != task.sample.labels
        row = {
            "error_bound": error.bound,
            "gibbs_bound": (finding.gibbs or error).bound,
            "method": error.method,
            "prior": error.prior,
            "n_samples": error.n_samples,
            "train_error": float(np.mean(is_wrong[finding.counted])),
            "converged": fit.model.converged,
            "pruned": False,
        }
        rows |= {member: task.known.get(member, {}) | row for member in members}
        fits[members[0]] = fit
    best = min(fits, key=lambda member: merit(rows[member], task.objective))
    return rows, (best, fits[best])


@managed_threads()
def cross_validate(task: Task) -> Outcome:
    """The score of the pooled out-of-fold predictions, and its standard error."""
    sample, kernel = task.sample, task.settings.feature_map
    repeats = min(_MOST_REPEATS, max(_PREDICTIONS // len(sample), 1))
    is_right = np.zeros((len(task.points), repeats, len(sample)))
    for repeat in range(repeats):
        for fold in sample.parts(_FOLDS, task.selection.seed + repeat):
            rest, X = task.only(~fold), sample.X[np.flatnonzero(fold)]
            if not fold.any() or not rest.can_train:
                continue
            X = X[:, ~fold] if kernel.is_precomputed else X
            for right, fit in zip(is_right, rest.train(), strict=True):
                scores = decision_values(kernel, rest.sample.X, fit.model.vectors, X)
                right[repeat, fold] = predicted_labels(scores) == sample.labels[fold]
    strata = sample.labels * (task.objective == "balanced_accuracy")
    scopes = [Scope(sample.draws, strata == stratum) for stratum in np.unique(strata)]
    rows: dict[int, Row] = {}
    for members, right in zip(task.points.values(), is_right, strict=True):
        by_draw = [scope.means(right.mean(axis=0)) for scope in scopes]
        variance = sum(np.var(means) / len(means) for means in by_draw)
        row = {
            "mean_test_score": float(np.mean([means.mean() for means in by_draw])),
            "sem_test_score": float(np.sqrt(variance) / len(scopes)),
        }
        rows |= dict.fromkeys(members, row)
    return rows, None
