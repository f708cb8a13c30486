"""One task of a search: train and bound the candidates that differ only in C and eta."""

import math
from dataclasses import dataclass
from typing import Any

from pbsvm._typing import Array
from pbsvm.bounds.case import Case
from pbsvm.bounds.request import Request
from pbsvm.certification import charges, counted_rows, needs_of
from pbsvm.measurement import Space
from pbsvm.sample import Sample, draw_folds
from pbsvm.settings import Settings
from pbsvm.threads import managed_threads
from pbsvm.training import Apart, Model, Point, classifier_trainer, fit_without

OBJECTIVES = ("error_bound", "gibbs_bound")
Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    sample: Sample
    settings: Settings
    sample_weight: Array | None
    #: In the order of fitting: C ascends within each eta, so that each fit starts from the last.
    points: list[Point]
    request: Request
    counts: dict[str, int]
    objective: str
    prior_seed: int
    fold_seed: int


@dataclass(frozen=True)
class Outcome:
    """A row of results for each point, and the fit of the best one."""

    rows: list[Row]
    best: int
    model: Model
    learned: Apart | None
    folds: tuple[Apart, ...]


def merit(row: Row, objective: str) -> tuple[float, ...]:
    """Lower is better. The later entries settle ties, which are common at a bound of 1."""
    return row[objective], row["gibbs_bound"], row["train_error"]


def _train(task: Task) -> tuple[list[Model], Apart | None]:
    trainer = classifier_trainer(task.sample, task.settings, task.sample_weight, task.prior_seed)
    return [trainer.fit(*point) for point in task.points], trainer.learned


def evaluate(task: Task) -> Outcome:
    sample, settings, needs = task.sample, task.settings, needs_of(task.request)
    with managed_threads():
        space = Space(settings.feature_map, sample)
        models, learned = _train(task)
        priors: list[tuple[Apart, ...]] = [()] * len(models)
        if needs == "folds":
            folds = draw_folds(sample.reserved, task.fold_seed)
            fits = (fit_without(fold, sample, settings, task.points, learned) for fold in folds)
            priors = list(zip(*fits, strict=True))
        elif needs == "prior rows" and learned is not None:
            priors = [(learned,)] * len(models)
        counted = counted_rows(task.request, sample, learned)
        vectors = [model.vectors for model in models]
        measurements = space.measure(counted, list(zip(vectors, priors, strict=True)))

    rows = []
    for model, measured in zip(models, measurements, strict=True):
        error, gibbs = Case(
            task.request,
            measured.evidence,
            lambda prior: charges(settings, math.log(task.counts[prior.needs])),
        ).overall()
        rows.append(
            {
                "error_bound": error.bound,
                "gibbs_bound": gibbs.bound,
                "prior": error.prior,
                "n_samples": error.n_samples,
                "train_error": float((measured.predicted != sample.labels[counted]).mean()),
                "converged": model.converged,
            }
        )
    best = min(range(len(rows)), key=lambda index: merit(rows[index], task.objective))
    return Outcome(rows, best, models[best], learned, priors[best] if needs == "folds" else ())
