"""Scoring a search's candidates by its objective, a task at a time."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from pbsvm._typing import Array
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.terms import AnyTerms, Terms
from pbsvm.data.matrices import column_spreads
from pbsvm.data.sample import Sample
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState, SearchRecord
from pbsvm.svm.operating_point import fit_classifier
from pbsvm.svm.path import Point
from pbsvm.svm.settings import Settings
from pbsvm.svm.training import can_train, classifier_trainer, row_weights
from pbsvm.svm_bounds.certify import space_of, tighter, usable_methods
from pbsvm.svm_bounds.method import Request

#: One candidate's entries in `results_`.
Row = dict[str, Any]
# A score may trail by so many more rows, or by this share of them, if the others' bounds are so
# many times as large.
_FEW_ROWS = 3
_SMALL_SHARE = 0.005
_FAR_TIGHTER = 1.5


@dataclass(frozen=True)
class Objective:
    #: The certificate's bound to minimise.
    figure: str = "error_bound"
    #: Whether only the candidates with a cross-validated score near the best may win.
    is_scored: bool = False
    #: Whether every class weighs the same in that score.
    is_balanced: bool = False
    #: Whether the score is the area under the ROC curve of two classes, in place of accuracy.
    is_auc: bool = False

    def merit(self, row: Row) -> tuple[float, ...]:
        """Lower is better. The later entries settle ties, which are common at a bound of 1."""
        if row["pruned"]:
            return (math.inf,)
        if not self.is_scored:
            return row["constant"], row[self.figure], row["gibbs_bound"], row["train_error"]
        bound = math.inf
        if row["shortlisted"]:
            bound = row["handicap"] * min(row[self.figure], row.get("estimate", 1.0))
        return row["constant"], bound, -np.nan_to_num(row["mean_test_score"]), row["gibbs_bound"]

    def score(self, sample: Sample, is_right: Array, is_tested: Array) -> Row:
        """The score and its standard error, from each row's share of right predictions."""
        strata = sample.labels if self.is_balanced else np.zeros(len(sample))
        scopes = (sample.scope(is_tested & (strata == s)) for s in np.unique(strata[is_tested]))
        by_draw = [scope.means(is_right) for scope in scopes]
        variance = sum(np.var(means) / len(means) for means in by_draw)
        # A constant classifier is right on the rows of one class, and on no others.
        is_of_one_class = sample.labels == sample.labels[np.argmax(is_right)]
        return {
            "mean_test_score": float(np.mean([means.mean() for means in by_draw])),
            "sem_test_score": float(np.sqrt(variance) / len(by_draw)),
            "constant": np.array_equal(is_right[is_tested], is_of_one_class[is_tested]),
        }


OBJECTIVES = {
    "error_bound": Objective(),
    "gibbs_bound": Objective("gibbs_bound"),
    "accuracy": Objective(is_scored=True),
    "balanced_accuracy": Objective(is_scored=True, is_balanced=True),
}


def shortlisted(rows: Mapping[int, Row], n_draws: int) -> dict[int, Row]:
    """Mark the rows whose cross-validated score is near the best, and give each a handicap.

    One that is more than a standard error behind needs a far tighter bound to win.
    """
    best = max(rows.values(), key=lambda row: (not row["constant"], row["mean_test_score"]))
    least = best["mean_test_score"] - best["sem_test_score"]
    leeway = max(_FEW_ROWS / n_draws, _SMALL_SHARE)
    marked = {}
    for index, row in rows.items():
        score = row["mean_test_score"]
        is_listed = score >= least - leeway and row["constant"] == best["constant"]
        handicap = 1.0 if score >= least else _FAR_TIGHTER
        marked[index] = row | {"shortlisted": is_listed, "handicap": handicap}
    return marked


#: The masks of the rows to train on, and of those to test on.
Fold = tuple[Array, Array]


@dataclass(frozen=True)
class Task:
    """The work on candidates that differ only in C and eta."""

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

    def rescaled(self, rows: Array) -> "Task":
        """With columns of unit variance on these rows, as a scaler fitted on them would leave."""
        X = self.sample.X
        spreads = column_spreads(X[np.flatnonzero(rows)])
        factors = 1 / np.where(spreads > 1e-6, spreads, 1.0)
        X = sparse.csr_array(X.multiply(factors)) if sparse.issparse(X) else X * factors
        return replace(self, sample=replace(self.sample, X=X))

    def roughly(self) -> "Task":
        """With a loose tolerance, which ranks candidates as well in a fraction of the steps."""
        return replace(self, settings=replace(self.settings, tol=max(self.settings.tol, 0.1)))

    @property
    def can_train(self) -> bool:
        return can_train(self.sample, row_weights(self.sample, self.settings, self.sample_weight))

    @managed_threads()
    def train(self) -> list[FitState]:
        settings = self.settings
        trainer = classifier_trainer(self.sample, settings, self.sample_weight, self.prior_seed)
        shared = partial(FitState, self.sample, learned=trainer.learned, search=self.search)
        models = zip(self.points, fit_classifier(trainer, list(self.points)), strict=True)
        return [shared(replace(settings, C=C, eta=eta), model) for (C, eta), model in models]


#: A row of results for each candidate, and the best one with its fit, if fits are kept.
Outcome = tuple[dict[int, Row], tuple[int, FitState] | None]


@managed_threads()
def bound_if_hopeful(ceiling: float, task: Task) -> Outcome:
    """Fit each point, and bound it by the first method.

    A later method is computed only where its estimate beats both that bound and the ceiling. A
    row's "hope" is the least of its bound and those estimates.
    """
    fits = task.train()
    request = task.request
    space = space_of(fits[0])
    first, *others = usable_methods(fits[0], request)
    results = first.compute(space, fits, request)
    hopes = np.ones(len(fits))
    for method in others:
        estimates = method.estimate(space, fits, request, "error_bound", 1.0)
        hopes = np.minimum(hopes, estimates)
        to_beat = [min(result.overall.terms.bound, ceiling) for result in results]
        hopeful = np.flatnonzero(np.less(estimates, to_beat))
        if len(hopeful):
            rivals = method.compute(space, [fits[index] for index in hopeful], request)
            for index, rival in zip(hopeful, rivals, strict=True):
                results[index] = tighter(fits[index], results[index], rival)
    rows = list(map(_row, fits, results))
    for row, hope in zip(rows, hopes.tolist(), strict=True):
        row["hope"] = min(hope, row["error_bound"])
    return _outcome(task, fits, rows)


@managed_threads()
def bound_and_estimate(task: Task) -> Outcome:
    """Fit each point, and bound it by the first method. The later ones are only estimated."""
    fits = task.train()
    request = task.request
    space = space_of(fits[0])
    first, *_ = usable_methods(fits[0], request)
    rows = list(map(_row, fits, first.compute(space, fits, request)))
    least = np.ones(len(fits))
    for method in request.methods[1:]:
        least = np.minimum(least, method.estimate(space, fits, request, "error_bound", 1.0))
    for row, fit, estimate in zip(rows, fits, least.tolist(), strict=True):
        # A large C leaves a fit further from the exact optimum, which loosens the bound.
        row["estimate"] = estimate * (1 + 0.2 * fit.settings.C * fit.settings.tol)
    return _outcome(task, fits, rows)


def _row(fit: FitState, result: BoundResult) -> Row:
    scope, error = result.overall
    is_wrong = result.predicted != fit.sample.labels
    return result.bounds | {
        "method": error.method,
        "prior": prior_name(error),
        "n_samples": error.n_samples,
        "train_error": float(np.mean(is_wrong[scope.rows])),
        "constant": result.is_constant,
        "converged": fit.model.converged,
        "pruned": False,
    }


def prior_name(terms: AnyTerms) -> str:
    """For a bound that has no prior, the name of its method."""
    return terms.prior if isinstance(terms, Terms) else terms.method


def _outcome(task: Task, fits: list[FitState], by_point: list[Row]) -> Outcome:
    """Each point's row goes to all the candidates that it stands for."""
    rows: dict[int, Row] = {}
    fit_of = {}
    for members, fit, row in zip(task.points.values(), fits, by_point, strict=True):
        rows |= {member: task.known.get(member, {}) | row for member in members}
        fit_of[members[0]] = fit
    best = min(fit_of, key=lambda member: task.objective.merit(rows[member]))
    return rows, (best, fit_of[best])


@managed_threads()
def cross_validate(folds: list[Fold], is_rough: bool, rescales: bool, task: Task) -> Outcome:
    """The score of the pooled predictions on the folds' test rows, and each fold's score."""
    began = time.perf_counter()
    sample = task.sample
    if is_rough:
        task = task.roughly()
    right = np.zeros((len(task.points), len(sample)))
    by_fold = np.zeros((len(task.points), len(folds)))
    for index, (is_train, is_test) in enumerate(folds):
        scaled = task.rescaled(is_train) if rescales else task
        if is_test.any() and (part := scaled.only(is_train)).can_train:
            is_right = rightly_answered(scaled, is_train, part.train(), is_test)
            right[:, is_test] += is_right
            by_fold[:, index] = is_right.mean(axis=1)
    n_tests = np.sum([is_test for _, is_test in folds], axis=0)
    seconds = (time.perf_counter() - began) / by_fold.size
    rows: dict[int, Row] = {}
    for members, total, scores in zip(task.points.values(), right, by_fold, strict=True):
        row = task.objective.score(sample, total / np.maximum(n_tests, 1), n_tests > 0)
        rows |= dict.fromkeys(members, row | {"by_fold": scores, "fit_time": seconds})
    return rows, None


def rightly_answered(task: Task, is_train: Array, fits: list[FitState], is_test: Array) -> Array:
    """How right each fit is on each test row, from 0 to 1, from one pass over the kernel."""
    is_auc = task.objective.is_auc
    sample = task.sample
    predictors = [fit.model.predictor for fit in fits]
    first = predictors[0]
    X = sample.X[np.flatnonzero(is_test)]
    if first.kernel.is_precomputed:
        X = X[:, is_train]
    labels = sample.labels[is_test]
    prior_scores = None if sample.prior_scores is None else sample.prior_scores[is_test]
    if first.has_small_classes:
        scaled = [None if prior_scores is None else fit.settings.eta * prior_scores for fit in fits]
        pairs = zip(predictors, scaled, strict=True)
        return np.array([predictor.classify(X, added) == labels for predictor, added in pairs])
    answers = np.empty((len(fits), X.shape[0]))
    for rows in first.row_batches(X.shape[0], len(fits)):
        for index, scores in enumerate(first.scores_of_each(predictors, X[rows])):
            if prior_scores is not None:
                scores = scores + fits[index].settings.eta * first.by_problem(prior_scores[rows])
            answers[index, rows] = scores[:, 0] if is_auc else first.decide(scores)
    return _rightly_ranked(answers, labels == 1) if is_auc else answers == labels


def _rightly_ranked(scores: Array, is_second: Array) -> Array:
    """The share of the other class that each row is on the right side of. Its mean is the AUC."""
    shares = np.full(scores.shape, 0.5)
    if is_second.any() and not is_second.all():
        for is_own, sign in ((is_second, 1), (~is_second, -1)):
            among_all = rankdata(sign * scores, axis=1)[:, is_own]
            among_own = rankdata(sign * scores[:, is_own], axis=1)
            shares[:, is_own] = (among_all - among_own) / np.sum(~is_own)
    return shares
