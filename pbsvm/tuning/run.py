"""One run of a search: reserve rows, cut the grid into tasks, and keep the best outcome."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from pbsvm import validation
from pbsvm._typing import Array
from pbsvm.bounds.request import Request
from pbsvm.progress import ProgressBar
from pbsvm.sample import Sample, draw, prior_row_count
from pbsvm.settings import inverse_variance
from pbsvm.tuning import grid, transformers
from pbsvm.tuning.defaults import default_grid
from pbsvm.tuning.evaluation import Outcome, Row, Task, evaluate, merit
from pbsvm.tuning.grid import Candidate

# A task holds three vectors of coefficients for each point, class and row.
_MOST_POINTS = 32
_TASK_ENTRIES = 2**24
# Transformed copies of X are made until they hold this many entries, and then worked off.
_WAVE_ENTRIES = 2**26


@dataclass(frozen=True)
class Features:
    """Fitted transformers, and the rows as they come out of them."""

    head: Pipeline | None
    sample: Sample
    #: One transformed row in its own container, which knows the columns' names.
    specimen: Any


@dataclass(frozen=True)
class Winner:
    index: int
    features: Features
    task: Task
    outcome: Outcome


@dataclass(frozen=True)
class _Job:
    task: Task
    features: Features
    #: For each of the task's points, the candidates that it stands for.
    members: list[list[int]]


class Run:
    """`search` supplies the parameters, and `request_for` the bound for each estimator's prior."""

    def __init__(
        self,
        search: Any,
        X: Any,
        y: Array,
        classes: Array,
        seed: int,
        request_for: Callable[[str], Request],
    ) -> None:
        self.search, self.X, self.y, self.seed, self.request_for = search, X, y, seed, request_for
        estimator, is_default = search.estimator, search.param_grid is None
        given = default_grid(estimator, None) if is_default else search.param_grid
        self.candidates = grid.expand(estimator, given, classes, seed)
        distinct = {c.transformer_key: c.transformer_params for c in self.candidates}
        self.heads = {
            key: transformers.configure(estimator, params, seed) for key, params in distinct.items()
        }
        first = self.candidates[0]
        scales_gamma = is_default and first.settings.uses_gamma and first.settings.gamma == "scale"
        self.reserved = self._reserve(scales_gamma)
        self._ready: dict[Hashable, Features] = {}
        if scales_gamma:
            # Taken from the reserved rows, gamma's scale costs nothing.
            features = self._ready[first.transformer_key] = self._features(first)
            rows = features.sample.X[np.flatnonzero(self.reserved)]
            given = default_grid(estimator, inverse_variance(rows) / rows.shape[1])
            self.candidates = grid.expand(estimator, given, classes, seed)
        self.counts = grid.counts(self.candidates)

    def _grouped(self, indices: Iterable[int], key: str) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for index in indices:
            groups[getattr(self.candidates[index], key)].append(index)
        return groups

    def _reserve(self, scales_gamma: bool) -> Array:
        n_rows, size = len(self.y), self.search.reserved_size
        every = [candidate.settings for candidate in self.candidates]
        has_transformers = not all(map(transformers.is_trivial, self.heads.values()))
        if has_transformers and any(settings.kernel == "precomputed" for settings in every):
            raise ValueError(
                "BoundSearch cannot certify a precomputed kernel behind transformers. Pass the "
                "kernel as a function instead."
            )
        if size is not None:
            count = _reserved_count(size, n_rows)
        elif all(self.request_for(kind).prior == "learned" for kind in {s.prior for s in every}):
            # The learned prior's rows are never counted, so the transformers may have them all.
            count = min(prior_row_count(settings.prior_size, n_rows) for settings in every)
        else:
            count = min(max(30, math.ceil(n_rows / 20)), math.ceil(n_rows / 3))
        is_needed = has_transformers or scales_gamma
        return draw(np.ones(n_rows, bool), count * is_needed, self.seed, "reserved")

    def _features(self, candidate: Candidate) -> Features:
        head = self.heads[candidate.transformer_key]
        X = transformers.fit_transform(head, self.X, self.y, self.reserved)
        checker = clone(candidate.template).set_params(**candidate.own_params)
        sample = validation.training_sample(checker, X, self.y, self.reserved)
        return Features(head, sample, validation.select_rows(X, np.zeros(1, np.intp)))

    def _jobs(
        self, features: Features, indices: list[int], weights: Array | None
    ) -> Iterator[_Job]:
        sample = features.sample
        most = min(_MOST_POINTS, max(_TASK_ENTRIES // (3 * sample.signs.size), 1))
        for members in self._grouped(indices, "task_key").values():
            first = self.candidates[members[0]]
            settings = first.settings.resolved(sample.X, weights)
            by_point = defaultdict(list)
            for index in members:
                own = self.candidates[index].settings
                by_point[own.C, own.eta].append(index)
            ordered = sorted(by_point, key=lambda point: point[::-1])
            for start in range(0, len(ordered), most):
                points = ordered[start : start + most]
                task = Task(
                    sample=sample,
                    settings=settings,
                    sample_weight=weights,
                    points=points,
                    request=self.request_for(settings.prior),
                    counts=self.counts[settings.prior],
                    objective=self.search.objective,
                    prior_seed=first.seed,
                    fold_seed=self.seed,
                )
                yield _Job(task, features, [by_point[point] for point in points])

    def _waves(self, weights: Array | None) -> Iterator[list[_Job]]:
        wave: list[_Job] = []
        entries = 0
        for key, indices in self._grouped(range(len(self.candidates)), "transformer_key").items():
            features = self._ready.pop(key, None) or self._features(self.candidates[indices[0]])
            wave += self._jobs(features, indices, weights)
            entries += features.sample.X.size
            if entries >= _WAVE_ENTRIES:
                yield wave
                wave, entries = [], 0
        yield wave

    def finish(self, sample_weight: Array | None) -> tuple[list[Row], Winner]:
        """A row of results for each candidate, and the best one's fit."""
        search, rows = self.search, {}
        bar = ProgressBar(len(self.candidates), bool(search.verbose))
        leaders: list[Winner] = []
        for wave in self._waves(sample_weight):
            parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
            outcomes = parallel(delayed(evaluate)(job.task) for job in wave)
            for job, outcome in zip(wave, outcomes, strict=True):
                for members, row in zip(job.members, outcome.rows, strict=True):
                    rows.update(dict.fromkeys(members, row))
                leaders.append(
                    Winner(job.members[outcome.best][0], job.features, job.task, outcome)
                )
                leaders = [min(leaders, key=lambda w: merit(rows[w.index], search.objective))]
                bar.advance(sum(map(len, job.members)))
        return [rows[index] for index in range(len(rows))], leaders[0]


def _reserved_count(size: Any, n_rows: int) -> int:
    if isinstance(size, Integral) and 0 < int(size) < n_rows:
        return int(size)
    if isinstance(size, Real) and 0 < float(size) < 1:
        return prior_row_count(float(size), n_rows)
    raise ValueError(
        f"reserved_size must be None, a share between 0 and 1, or a number of rows from 1 to "
        f"{n_rows - 1}; got {size!r}."
    )
