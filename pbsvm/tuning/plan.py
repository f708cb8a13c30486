"""A search before any classifier is fitted: its candidates, its reserved rows and its tasks."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.method import LEARNED
from pbsvm.data import frames, validation
from pbsvm.data.labels import checked_pos_label, to_jsonable
from pbsvm.data.options import check_choice
from pbsvm.data.sample import Sample
from pbsvm.svm.fit import SearchRecord
from pbsvm.svm.settings import Settings
from pbsvm.svm_bounds.certify import scored_by_prior
from pbsvm.svm_bounds.request import PAC_BAYES, make_request, svm_methods
from pbsvm.tuning import grid, transformers
from pbsvm.tuning.defaults import SearchOptions, bound_options, default_grid, method_for
from pbsvm.tuning.evaluation import Task
from pbsvm.tuning.grid import Candidate
from pbsvm.tuning.objectives import OBJECTIVES, Row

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
    #: The sample with the scores of each given prior, by the prior's `id`.
    scored: dict[int, Sample]
    frame: Any


class Plan:
    """`search` supplies the parameters, and `given` the rows before any transformer."""

    def __init__(
        self, search: SearchOptions, given: Sample, weights: Array | None, seed: int
    ) -> None:
        self.search, self.weights, self.seed = search, weights, seed
        self.objective = check_choice("objective", search.objective, OBJECTIVES)
        self.pos_label = checked_pos_label(given.classes, search.pos_label)
        estimator, is_default = search.estimator, search.param_grid is None
        values = default_grid(search, None, len(given.classes)) if is_default else search.param_grid
        self.candidates = grid.expand(estimator, values, given.classes, seed)
        kinds = {candidate.settings.prior for candidate in self.candidates}
        votes = [candidate.settings.is_one_against_one for candidate in self.candidates]
        self.method = method_for(search, kinds, all(votes))
        self.methods = svm_methods(self.method)
        is_randomised = any(method.is_randomised for method in self.methods)
        if self.objective.figure == "gibbs_bound" and not is_randomised:
            raise ValueError(f"The {self.method} bound has no Gibbs bound to be the objective.")
        if any(votes) and (self.method == PAC_BAYES.name or self.objective.figure != "error_bound"):
            raise ValueError(
                'multi_class="ovo" has no PAC-Bayes bound, and so no prior, form or Gibbs bound. '
                'Search it with method="compression" or "auto".'
            )
        self.options = {kind: bound_options(search, kind, self.method, seed) for kind in kinds}
        self.requests = {kind: make_request(**self.options[kind]) for kind in kinds}
        if is_default:
            for kind, request in self.requests.items():
                skips = any(prior.suits_large_C for prior in request.priors)
                self.requests[kind] = replace(request, skips_unsuited=skips)
        distinct = {c.transformer_key: c.transformer_params for c in self.candidates}
        self.heads = {
            key: transformers.configure(estimator, params, seed) for key, params in distinct.items()
        }
        self.given = replace(given, reserved=self._reserve(given))
        self._ready: dict[Hashable, Features] = {}
        first = self.candidates[0]
        if is_default and first.settings.takes_gamma_from_rows:
            base = self._resolved(first.settings, self._features(first).sample).gamma_value
            values = default_grid(search, base, len(given.classes))
            self.candidates = grid.expand(estimator, values, given.classes, seed)
        self.counts = grid.counts(self.candidates)

    def _reserve(self, given: Sample) -> Array:
        n_draws, size = given.count(), self.search.reserved_size
        all_settings = [candidate.settings for candidate in self.candidates]
        has_transformers = any(map(transformers.needs_fitting, self.heads.values()))
        if has_transformers and any(settings.kernel == "precomputed" for settings in all_settings):
            raise ValueError(
                "BoundSearch cannot certify a precomputed kernel behind transformers. Pass the "
                "kernel as a function instead."
            )
        # A learned prior's rows are never counted, so reserving them all costs nothing.
        is_free = all(r.prior == LEARNED.name for r in self.requests.values())
        is_free = is_free and all(method.is_randomised for method in self.methods)
        if size is not None:
            count = given.resolve_size(size, "reserved_size")
        elif is_free:
            count = given.n_from_fraction(min(settings.prior_size for settings in all_settings))
        else:
            count = min(max(30, math.ceil(n_draws / 20)), math.ceil(n_draws / 3), n_draws - 1)
        serves_gamma = is_free or size is not None or self.search.param_grid is None
        serves_gamma = serves_gamma and any(
            settings.takes_gamma_from_rows for settings in all_settings
        )
        return given.pick(count if has_transformers or serves_gamma else 0, self.seed, "reserved")

    def _resolved(self, settings: Settings, sample: Sample) -> Settings:
        """Taken from reserved rows, gamma's scale costs nothing."""
        if not (settings.takes_gamma_from_rows and sample.reserved.any()):
            return settings.resolved(sample.X, self.weights)
        resolved = settings.resolved(sample.X[np.flatnonzero(sample.reserved)])
        return replace(resolved, gamma_from_data=None)

    def _features(self, candidate: Candidate) -> Features:
        key, given = candidate.transformer_key, self.given
        if key not in self._ready:
            X = transformers.fit_transform(self.heads[key], given.X, given.y, given.reserved)
            sample = validation.training_sample(
                candidate.unfitted(), X, given.y, given.reserved, given.classes
            )
            sample, scored = replace(sample, groups=given.groups), {}
            for other in (c for c in self.candidates if c.settings.has_given_prior):
                if id(other.prior) not in scored and other.transformer_key == key:
                    scored[id(other.prior)], refusal = scored_by_prior(
                        other.prior, X, sample, other.settings
                    )
                    if refusal:
                        raise ValueError(refusal)
            specimen = validation.select_rows(X, np.zeros(1, np.intp))
            frame = frames.kept_of(X, bool(scored))
            self._ready[key] = Features(self.heads[key], sample, specimen, scored, frame)
        return self._ready[key]

    def _grouped(self, indices: Iterable[int], key: str) -> Iterable[list[int]]:
        groups = defaultdict(list)
        for index in indices:
            groups[getattr(self.candidates[index], key)].append(index)
        return groups.values()

    def _tasks(
        self, features: Features, indices: list[int], known: dict[int, Row]
    ) -> Iterator[Task]:
        sample, head = features.sample, features.head
        most = min(_MOST_POINTS, max(_TASK_ENTRIES // (3 * sample.signs.size), 1))
        shown = {
            "transformers": [to_jsonable(repr(step)) for _, step in (head.steps if head else ())],
            "n_reserved": int(sample.reserved.sum()),
            "search_seed": self.seed,
        }
        for members in self._grouped(indices, "task_key"):
            first = self.candidates[members[0]]
            settings = self._resolved(first.settings, sample)
            sample = features.scored.get(id(first.prior), features.sample)
            request, counts = self.requests[settings.prior], self.counts[settings.prior]
            record = SearchRecord(request.prior, self.method, counts, "", (), shown, self.pos_label)
            by_point = defaultdict(list)
            for index in members:
                chosen = self.candidates[index].settings
                by_point[chosen.C, chosen.eta].append(index)
            ordered = sorted(by_point, key=lambda point: point[::-1])
            for start in range(0, len(ordered), most):
                points = {point: by_point[point] for point in ordered[start : start + most]}
                found = {i: known[i] for i in members if i in known}
                yield Task(
                    sample,
                    settings,
                    self.weights,
                    points,
                    request,
                    record,
                    self.objective,
                    first.seed,
                    found,
                )

    def waves(
        self, indices: Iterable[int], known: dict[int, Row]
    ) -> Iterator[list[tuple[Features, Task]]]:
        """The tasks for these candidates, in batches whose features fit in memory together."""
        wave: list[tuple[Features, Task]] = []
        for members in self._grouped(indices, "transformer_key"):
            first = self.candidates[members[0]]
            held = sum(features.sample.X.size for features in self._ready.values())
            if held >= _WAVE_ENTRIES and first.transformer_key not in self._ready:
                yield wave
                wave, self._ready = [], {}
            features = self._features(first)
            wave += [(features, task) for task in self._tasks(features, members, known)]
        yield wave
