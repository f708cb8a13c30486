"""A search before any classifier is fitted: its candidates, its reserved rows and its tasks."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array, Table
from pbsvm.bounds.pac_bayes.priors import LEARNED
from pbsvm.data import frames, validation
from pbsvm.data.labels import checked_pos_label
from pbsvm.data.options import check_choice
from pbsvm.data.sample import Sample
from pbsvm.data.seeds import mixed_seed
from pbsvm.svm.fit import SearchRecord
from pbsvm.svm.settings import Settings
from pbsvm.svm_bounds.certify import scored_by_prior
from pbsvm.svm_bounds.method import Request
from pbsvm.svm_bounds.request import PAC_BAYES, make_request, svm_methods
from pbsvm.tuning import grid, transformers
from pbsvm.tuning.defaults import (
    SearchOptions,
    bound_options,
    chosen_options,
    default_grid,
    method_for,
)
from pbsvm.tuning.evaluation import OBJECTIVES, Row, Task
from pbsvm.tuning.grid import Candidate
from pbsvm.wrapping import redaction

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
    specimen: Table
    #: The sample with the scores of each given prior, by the prior's `id`.
    scored: dict[int, Sample]
    frame: Table


class Plan:
    """`search` supplies the parameters, and `raw_sample` the rows before any transformer."""

    def __init__(
        self, search: SearchOptions, raw_sample: Sample, weights: Array | None, seed: int
    ) -> None:
        self.search = search
        self.weights = weights
        #: This seeds the steps, and the splits that only steer the search.
        self.seed = seed
        self._mixed = cache(partial(mixed_seed, sample=raw_sample))
        self.split_seed = self._mixed(seed)
        self.objective = check_choice("objective", search.objective, OBJECTIVES)
        self.pos_label = checked_pos_label(raw_sample.classes, search.pos_label)
        self.candidates = self._candidates(raw_sample.classes, base_gamma=None)
        self.method = self._method()
        kinds = {candidate.settings.prior for candidate in self.candidates}
        self.options = {
            kind: bound_options(search, kind, self.method, self.split_seed) for kind in kinds
        }
        self.requests = {kind: self._request(self.options[kind]) for kind in kinds}
        self.heads = self._heads()
        self.raw_sample = replace(raw_sample, reserved=self._reserve(raw_sample))
        self._ready: dict[Hashable, Features] = {}
        first = self.candidates[0]
        # The default grid's gammas are multiples of a scale that only the reserved rows can give.
        if search.param_grid is None and first.settings.takes_gamma_from_rows:
            base_gamma = self._resolved(first.settings, self._features(first).sample).gamma_value
            self.candidates = self._candidates(raw_sample.classes, base_gamma)
        self.counts = grid.counts(self.candidates)
        #: Each candidate's eta. An automatic one is known once the candidate has had a task.
        self.etas = [candidate.settings.eta for candidate in self.candidates]

    def _candidates(self, classes: Array, base_gamma: float | None) -> list[Candidate]:
        values = self.search.param_grid
        if values is None:
            values = default_grid(self.search, base_gamma, len(classes))
        return grid.expand(self.search.estimator, values, classes, self.seed)

    def _method(self) -> str:
        """The name of the method of bounding, which must suit the objective and the candidates."""
        kinds = {candidate.settings.prior for candidate in self.candidates}
        votes = [candidate.settings.is_one_against_one for candidate in self.candidates]
        name = method_for(self.search, kinds, all(votes))
        is_randomised = any(method.is_randomised for method in svm_methods(name))
        is_gibbs = self.objective.figure == "gibbs_bound"
        if is_gibbs and not is_randomised:
            raise ValueError(f"The {name} bound has no Gibbs bound to be the objective.")
        if any(votes) and (name == PAC_BAYES.name or is_gibbs):
            raise ValueError(
                'multi_class="ovo" has no PAC-Bayes bound, and so no prior, form or Gibbs bound. '
                'Search it with method="compression" or "auto".'
            )
        return name

    def _request(self, options: dict[str, Any]) -> Request:
        request = make_request(**options)
        skips = self.search.param_grid is None and any(p.suits_large_C for p in request.priors)
        return replace(request, skips_unsuited=skips)

    def _heads(self) -> dict[Hashable, Pipeline | None]:
        """The unfitted transformers, for each distinct setting of them."""
        distinct = {c.transformer_key: c.transformer_params for c in self.candidates}
        configure = partial(transformers.configure, self.search.estimator, seed=self.seed)
        return {key: configure(params) for key, params in distinct.items()}

    def _reserve(self, raw_sample: Sample) -> Array:
        n_draws = raw_sample.count()
        size = self.search.reserved_size
        all_settings = [candidate.settings for candidate in self.candidates]
        has_transformers = any(map(transformers.needs_fitting, self.heads.values()))
        if has_transformers and any(settings.kernel == "precomputed" for settings in all_settings):
            raise ValueError(
                "BoundSearch cannot certify a precomputed kernel behind transformers. Pass the "
                "kernel as a function instead."
            )
        # A learned prior's rows are never counted, so reserving them all costs nothing.
        is_free = all(r.prior == LEARNED.name for r in self.requests.values())
        is_free = is_free and all(method.is_randomised for method in svm_methods(self.method))
        if size is not None:
            count = raw_sample.resolve_size(size, "reserved_size")
        elif is_free:
            count = raw_sample.n_from_fraction(
                min(settings.prior_size for settings in all_settings)
            )
        else:
            count = min(max(30, math.ceil(n_draws / 20)), math.ceil(n_draws / 3), n_draws - 1)
        serves_gamma = is_free or size is not None or self.search.param_grid is None
        serves_gamma = serves_gamma and any(s.takes_gamma_from_rows for s in all_settings)
        return raw_sample.pick(
            count if has_transformers or serves_gamma else 0, self.split_seed, "reserved"
        )

    def _resolved(self, settings: Settings, sample: Sample) -> Settings:
        """What is taken from reserved rows, such as gamma's scale, costs nothing."""
        if not sample.reserved.any():
            return settings.resolved(sample.X, self.weights, sample.prior_scores)
        reserved = sample.only(sample.reserved, is_precomputed=False)
        resolved = settings.resolved(reserved.X, None, reserved.prior_scores)
        return replace(resolved, gamma_from_data=None, automatic_from_data=())

    def _features(self, candidate: Candidate) -> Features:
        key = candidate.transformer_key
        if key in self._ready:
            return self._ready[key]
        raw = self.raw_sample
        X = transformers.fit_transform(self.heads[key], raw.X, raw.y, raw.reserved)
        sample = validation.training_sample(
            candidate.unfitted(), X, raw.y, raw.reserved, raw.classes
        )
        sample = replace(sample, groups=raw.groups)
        scored: dict[int, Sample] = {}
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

    def _grouped(
        self, indices: Iterable[int], key: Callable[[Candidate], Hashable]
    ) -> dict[Any, list[int]]:
        groups = defaultdict(list)
        for index in indices:
            groups[key(self.candidates[index])].append(index)
        return groups

    def _tasks(
        self, features: Features, indices: list[int], known: dict[int, Row]
    ) -> Iterator[Task]:
        sample = features.sample
        head = features.head
        most = min(_MOST_POINTS, max(_TASK_ENTRIES // (3 * sample.signs.size), 1))
        shown = {
            "transformers": [redaction.shown(step) for _, step in (head.steps if head else ())],
            "n_reserved": int(sample.reserved.sum()),
            "search_seed": self.seed,
        }
        # A task's candidates differ in nothing but C and eta.
        for members in self._grouped(indices, lambda c: c.task_key).values():
            first = self.candidates[members[0]]
            sample = features.scored.get(id(first.prior), features.sample)
            settings = self._resolved(first.settings, sample)
            request = self.requests[settings.prior]
            counts = self.counts[settings.prior]
            record = SearchRecord(
                prior=request.prior,
                priors=tuple(prior.name for prior in request.priors),
                method=self.method,
                counts=counts,
                params=shown,
                pos_label=self.pos_label,
                split_seed=self.split_seed,
                options=chosen_options(self.search, request.prior),
            )
            by_point = defaultdict(list)
            for member in members:
                if "eta" in settings.automatic:
                    self.etas[member] = settings.eta
                by_point[self.candidates[member].settings.C, self.etas[member]].append(member)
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
                    self._mixed(first.seed),
                    found,
                )

    def waves(
        self, indices: Iterable[int], known: dict[int, Row]
    ) -> Iterator[list[tuple[Features, Task]]]:
        """The tasks for these candidates, in batches whose features fit in memory together."""
        wave: list[tuple[Features, Task]] = []
        for members in self._grouped(indices, lambda c: c.transformer_key).values():
            first = self.candidates[members[0]]
            held = sum(features.sample.X.size for features in self._ready.values())
            if held >= _WAVE_ENTRIES and first.transformer_key not in self._ready:
                yield wave
                wave = []
                self._ready = {}
            features = self._features(first)
            wave += [(features, task) for task in self._tasks(features, members, known)]
        yield wave
