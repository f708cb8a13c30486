"""One run of a search: reserve rows, cut the grid into tasks, and keep the best fit."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.priors import LEARNED
from pbsvm.certification.request import make_request
from pbsvm.data import validation
from pbsvm.data.fingerprint import as_table, fingerprint
from pbsvm.data.labels import plain
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import inverse_variance
from pbsvm.fitting.state import Selection, Trained
from pbsvm.reports import statements
from pbsvm.runtime.progress import ProgressBar
from pbsvm.tuning import grid, transformers
from pbsvm.tuning.defaults import bound_options, default_grid
from pbsvm.tuning.evaluation import Row, Task, evaluate, merit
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


class Run:
    """`search` supplies the parameters, and `given` the rows before any transformer."""

    def __init__(self, search: Any, given: Sample, weights: Array | None, seed: int) -> None:
        self.search, self.weights, self.seed = search, weights, seed
        estimator, is_default = search.estimator, search.param_grid is None
        values = default_grid(estimator, None) if is_default else search.param_grid
        self.candidates = grid.expand(estimator, values, given.classes, seed)
        kinds = {candidate.settings.prior for candidate in self.candidates}
        self.requests = {kind: make_request(**bound_options(search, kind)) for kind in kinds}
        distinct = {c.transformer_key: c.transformer_params for c in self.candidates}
        self.heads = {
            key: transformers.configure(estimator, params, seed) for key, params in distinct.items()
        }
        first = self.candidates[0]
        scales_gamma = is_default and first.settings.uses_gamma and first.settings.gamma == "scale"
        self.given = replace(given, reserved=self._reserve(given, scales_gamma))
        self._ready: dict[Hashable, Features] = {}
        if scales_gamma:
            # Taken from the reserved rows, gamma's scale costs nothing.
            features = self._ready[first.transformer_key] = self._features(first)
            rows = features.sample.X[np.flatnonzero(self.given.reserved)]
            values = default_grid(estimator, inverse_variance(rows) / rows.shape[1])
            self.candidates = grid.expand(estimator, values, given.classes, seed)
        self.counts = grid.counts(self.candidates)

    def _grouped(self, indices: Iterable[int], key: str) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for index in indices:
            groups[getattr(self.candidates[index], key)].append(index)
        return groups

    def _reserve(self, given: Sample, scales_gamma: bool) -> Array:
        n_draws, size = given.count(), self.search.reserved_size
        every = [candidate.settings for candidate in self.candidates]
        has_transformers = not all(map(transformers.is_trivial, self.heads.values()))
        if has_transformers and any(settings.kernel == "precomputed" for settings in every):
            raise ValueError(
                "BoundSearch cannot certify a precomputed kernel behind transformers. Pass the "
                "kernel as a function instead."
            )
        if size is not None:
            count = _reserved_count(size, given)
        elif all(request.prior == LEARNED.name for request in self.requests.values()):
            # The learned prior's rows are never counted, so the transformers may have them all.
            count = given.share(min(settings.prior_size for settings in every))
        else:
            count = min(max(30, math.ceil(n_draws / 20)), math.ceil(n_draws / 3))
        return given.pick(count * (has_transformers or scales_gamma), self.seed, "reserved")

    def _features(self, candidate: Candidate) -> Features:
        head, given = self.heads[candidate.transformer_key], self.given
        X = transformers.fit_transform(head, given.X, given.y, given.reserved)
        sample = validation.training_sample(candidate.unfitted(), X, given.y, given.reserved)
        return Features(head, sample, validation.select_rows(X, np.zeros(1, np.intp)))

    def _tasks(self, features: Features, indices: list[int]) -> Iterator[Task]:
        sample, head = features.sample, features.head
        most = min(_MOST_POINTS, max(_TASK_ENTRIES // (3 * sample.signs.size), 1))
        shown = {
            "transformers": [plain(repr(step)) for _, step in (head.steps if head else ())],
            "n_reserved": int(sample.reserved.sum()),
            "search_seed": self.seed,
        }
        for members in self._grouped(indices, "task_key").values():
            first = self.candidates[members[0]]
            settings = first.settings.resolved(sample.X, self.weights)
            request, counts = self.requests[settings.prior], self.counts[settings.prior]
            selection = Selection(request.prior, counts, "", (), shown)
            by_point = defaultdict(list)
            for index in members:
                own = self.candidates[index].settings
                by_point[own.C, own.eta].append(index)
            ordered = sorted(by_point, key=lambda point: point[::-1])
            for start in range(0, len(ordered), most):
                points = {point: by_point[point] for point in ordered[start : start + most]}
                how = request, selection, self.search.objective, first.seed
                yield Task(sample, settings, self.weights, points, *how)

    def _waves(self) -> Iterator[list[tuple[Features, Task]]]:
        wave: list[tuple[Features, Task]] = []
        entries = 0
        for key, indices in self._grouped(range(len(self.candidates)), "transformer_key").items():
            features = self._ready.pop(key, None) or self._features(self.candidates[indices[0]])
            wave += [(features, task) for task in self._tasks(features, indices)]
            entries += features.sample.X.size
            if entries >= _WAVE_ENTRIES:
                yield wave
                wave, entries = [], 0
        yield wave

    def finish(self) -> tuple[list[Row], int, Features, Trained]:
        """A row of results for each candidate; and the best one, its features and its fit."""
        search, rows, leaders = self.search, dict[int, Row](), list[Any]()
        bar = ProgressBar(len(self.candidates), bool(search.verbose))
        for wave in self._waves():
            parallel = Parallel(search.n_jobs, return_as="generator" if search.verbose else "list")
            outcomes = parallel(delayed(evaluate)(task) for _, task in wave)
            for (features, _), (own, best, fit) in zip(wave, outcomes, strict=True):
                rows |= own
                leaders.append((best, features, fit))
                leaders = [min(leaders, key=lambda one: merit(rows[one[0]], search.objective))]
                bar.advance(len(own))
        (best, features, fit), X = leaders[0], self.given.X
        notes = statements.notes_on_rows(as_table(X)[0])
        selection = replace(fit.selection, fingerprint=fingerprint(X, self.given.y), notes=notes)
        return (
            [rows[i] for i in range(len(rows))],
            best,
            features,
            replace(fit, selection=selection),
        )


def _reserved_count(size: Any, given: Sample) -> int:
    if isinstance(size, Integral) and 0 < int(size) < given.count():
        return int(size)
    if isinstance(size, Real) and 0 < float(size) < 1:
        return given.share(float(size))
    raise ValueError(
        f"reserved_size must be None, a share between 0 and 1, or a number of rows from 1 to "
        f"{given.count() - 1}; got {size!r}."
    )
