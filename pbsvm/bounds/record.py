"""The contents of a certificate, with no behaviour. `Certificate` documents the fields."""

from dataclasses import dataclass, field
from typing import Any

from pbsvm._version import __version__
from pbsvm.bounds.terms import Terms


@dataclass(frozen=True, repr=False, kw_only=True)
class Record:
    error_bound: float
    gibbs_bound: float
    class_bounds: dict[Any, float] = field(default_factory=dict)
    delta: float
    n_samples: int
    prior: str
    form: str
    error_terms: Terms
    gibbs_terms: Terms
    class_terms: dict[Any, Terms] = field(default_factory=dict)
    n_errors: int
    baseline_error: float
    n_classes: int
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    estimator: str
    settings: dict[str, Any]
    fingerprint: str
    library_version: str = __version__
    methods: tuple[str, ...] = (Terms.method,)

    @property
    def method(self) -> str:
        """The method behind `error_bound`."""
        return self.error_terms.method

    @property
    def beats_baseline(self) -> bool:
        """Whether `error_bound` is below the error of always guessing the commonest class."""
        return self.error_bound < self.baseline_error

    @property
    def all_terms(self) -> list[Terms]:
        return [self.error_terms, self.gibbs_terms, *self.class_terms.values()]
