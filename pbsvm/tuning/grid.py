"""A search's candidates: what they share, and how many of them are accounted for."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from pbsvm import guards
from pbsvm._typing import Array, Estimator
from pbsvm.data.sample import as_seed
from pbsvm.svm.settings import Settings, check_settings
from pbsvm.svm.state import BasePriorSVC
from pbsvm.svm_bounds.pricing import PLAIN_SVM, PRICINGS, PRIOR_FIT, Pricing

MOST_CANDIDATES = 100_000
#: The values to try for each parameter, or a list of such grids.
ParamGrid = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Candidate:
    params: dict[str, Any]
    #: Those of `params` that belong to the transformers.
    transformer_params: dict[str, Any]
    #: The last step before this candidate's parameters are set, and those parameters.
    template: Estimator
    svc_params: dict[str, Any]
    settings: Settings
    #: Picks a learned prior's rows.
    seed: int

    @property
    def transformer_key(self) -> Hashable:
        return _key(self.transformer_params)

    @property
    def task_key(self) -> Hashable:
        """Equal for two candidates only if they differ in nothing but the numbers C and eta."""
        return self.key(PRIOR_FIT), self.settings.automatic, self.settings.keeps_operating_point

    @property
    def prior(self) -> Any:
        return self.svc_params.get("prior", self.template.prior)

    def key(self, pricing: Pricing) -> Hashable:
        """Equal for two candidates only if they agree in all that this pricing accounts for."""
        seed = self.seed if pricing.covers_fits and self.settings.learns_prior else None
        prior = id(self.prior) if self.settings.has_given_prior else None
        return self.transformer_key, _key(pricing.paid_for(self.settings)), seed, prior

    def unfitted(self) -> Estimator:
        return clone(self.template).set_params(**self.svc_params)


def _key(params: Mapping[str, Any]) -> Hashable:
    """Values that cannot be compared safely count as different, which only adds penalty."""
    return frozenset((name, type(value), _identity(value)) for name, value in params.items())


def _identity(value: object) -> object:
    try:
        hash(value)
    except TypeError:
        return id(value)
    return value


def last_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The prefix of the PriorSVC's parameters, and the PriorSVC."""
    if isinstance(estimator, Pipeline) and estimator.steps:
        name, step = estimator.steps[-1]
        return f"{name}__" if name else "", _checked(step)
    return "", _checked(estimator)


def _checked(step: Estimator) -> Estimator:
    if not isinstance(step, BasePriorSVC):
        raise ValueError(
            "BoundSearch takes a PriorSVC, or a Pipeline whose last step is one; got "
            f"{type(step).__name__}. For other classifiers, use CertifiedClassifier or "
            "holdout_bound."
        )
    return step


def _checked_grid(grid: ParamGrid) -> ParameterGrid:
    combinations = ParameterGrid(grid)
    size = sum(math.prod(map(len, part.values())) for part in combinations.param_grid)
    if size > MOST_CANDIDATES:
        raise ValueError(
            f"param_grid may have at most {MOST_CANDIDATES:,} candidates; got {size:,}."
        )
    return combinations


def expand(estimator: Estimator, grid: ParamGrid, classes: Array, seed: int) -> list[Candidate]:
    """Every combination in the grid, checked before any of them is fitted."""
    prefix, base = last_step(estimator)
    base_params = base.get_params(deep=False)
    candidates = []
    for params in _checked_grid(grid):
        if prefix and "steps" in params:
            raise ValueError("param_grid cannot replace all the steps. Name each step instead.")
        others = {key: value for key, value in params.items() if not key.startswith(prefix)}
        svc_params = {key.removeprefix(prefix): params[key] for key in params if key not in others}
        template = _checked(others.pop(prefix.removesuffix("__"), base))
        merged = (base_params if template is base else template.get_params(deep=False)) | svc_params
        if svc_params.keys() - base_params.keys():
            clone(template).set_params(**svc_params)  # This raises scikit-learn's message.
        own_seed = merged["random_state"]
        prior_seed = as_seed(int(own_seed)) if isinstance(own_seed, Integral) else seed
        settings = check_settings(merged, classes)
        guards.refuse_fitted(settings.kernel, "BoundSearch cannot certify the kernel function")
        candidates.append(Candidate(params, others, template, svc_params, settings, prior_seed))
    if not candidates:
        raise ValueError("param_grid has no candidates. Pass None for the default grid.")
    return candidates


def counts(candidates: Sequence[Candidate]) -> dict[str, dict[str, int]]:
    """By the estimator's prior, then by `Pricing.name`: the number of shares that δ is cut into.

    The estimator's priors share δ evenly, and each shares its part among its distinct candidates.
    """
    kinds = {candidate.settings.prior for candidate in candidates}
    table = {}
    for kind in kinds:
        alike = [candidate for candidate in candidates if candidate.settings.prior == kind]
        table[kind] = {p.name: len(kinds) * len({c.key(p) for c in alike}) for p in PRICINGS}
        # The plain SVM does not know the estimator's prior, so its δ is not cut by them.
        table[kind][PLAIN_SVM.name] = len({c.key(PLAIN_SVM) for c in candidates})
    return table
