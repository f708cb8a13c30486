"""One task of a search: train and bound the candidates that differ only in C and eta."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.certification.examination import Examination
from pbsvm.certification.request import Request
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.state import Selection, Trained
from pbsvm.fitting.training import Point, classifier_trainer
from pbsvm.runtime.threads import managed_threads

Row = dict[str, Any]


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


def merit(row: Row, objective: str) -> tuple[float, ...]:
    """Lower is better. The later entries settle ties, which are common at a bound of 1."""
    return row[objective], row["gibbs_bound"], row["train_error"]


@managed_threads()
def _train(task: Task) -> list[Trained]:
    trainer = classifier_trainer(task.sample, task.settings, task.sample_weight, task.prior_seed)
    return [
        Trained(
            task.sample,
            replace(task.settings, C=C, eta=eta),
            trainer.fit(C, eta),
            trainer.learned,
            selection=task.selection,
        )
        for C, eta in task.points
    ]


def evaluate(task: Task) -> tuple[dict[int, Row], int, Trained]:
    """A row of results for each candidate, the best of them, and its fit."""
    examination = Examination(_train(task), task.request, task.selection.seed)
    rows: dict[int, Row] = {}
    fits = {}
    for index, members in enumerate(task.points.values()):
        finding, fits[members[0]] = examination.finding(index), examination.fits[index]
        error, is_wrong = finding.figures[0], finding.predicted != task.sample.labels
        row = {
            "error_bound": error.bound,
            "gibbs_bound": (finding.gibbs or error).bound,
            "prior": error.prior,
            "n_samples": error.n_samples,
            "train_error": float(np.mean(is_wrong[finding.counted])),
            "converged": fits[members[0]].model.converged,
        }
        rows |= dict.fromkeys(members, row)
    best = min(fits, key=lambda member: merit(rows[member], task.objective))
    return rows, best, fits[best]
