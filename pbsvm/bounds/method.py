"""What a method of bounding is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.theorem import Form, PriorGrid
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import EVERYTHING, Scope, ScopeName
from pbsvm.bounds.terms import Terms
from pbsvm.data.labels import to_jsonable
from pbsvm.data.sample import Sample
from pbsvm.data.subgroups import Subgroups
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.priors import Prior


@dataclass(frozen=True)
class Request:
    """The checked options of `PriorSVC.bound`."""

    delta: float
    #: The methods that share δ.
    methods: tuple["SvmMethod", ...]
    #: The name that was asked for, and the priors that share PAC-Bayes's part of δ.
    prior: str
    priors: dict[Prior, PriorGrid]
    form: Form
    n_candidates: int | None
    per_class: bool
    pos_label: Any
    seed: int
    #: Whether to leave out the priors that do not suit a fit, as a default search may.
    skips_unsuited: bool = False
    notes: tuple[str, ...] = ()

    @property
    def used_priors(self) -> tuple[Prior, ...]:
        return tuple(self.priors) if any(m.terms.is_randomised for m in self.methods) else ()


class Figure(NamedTuple):
    scope: Scope
    terms: Terms


@dataclass(frozen=True)
class BoundResult:
    """What a method of bounding makes of a classifier."""

    figures: list[Figure]
    #: The class index that each row is given. It is -1 for a label that is not a class.
    predicted: Array
    gibbs: Terms | None = None
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()

    @property
    def overall(self) -> Figure:
        return next(figure for figure in self.figures if figure.scope.name == EVERYTHING)

    @property
    def bounds(self) -> dict[str, float]:
        error = self.overall.terms
        return {"error_bound": error.bound, "gibbs_bound": (self.gibbs or error).bound}


def scopes_of(
    sample: Sample, counted: Array, per_class: bool, subgroups: Subgroups | None = None
) -> list[Scope]:
    """A scope for each figure: all the counted rows and each subgroup, and if asked, by class."""
    classes: dict[Any, Any] = {None: True}
    for index, label in enumerate(sample.classes if per_class else ()):
        classes[to_jsonable(label)] = sample.labels == index
    cells: dict[Any, Any] = {None: True, **(subgroups or {})}
    return [
        Scope(sample.draws, counted & in_subgroup & in_class, ScopeName(label, subgroup))
        for subgroup, in_subgroup in cells.items()
        for label, in_class in classes.items()
    ]


class Method(ABC):
    """Certificates, their JSON, `verify` and the reports know a method by this interface alone."""

    #: The class of its terms, whose fields are stored.
    terms: type[Terms]
    #: Users ask for the method by this name.
    name: str

    @property
    def kinds(self) -> dict[str, type[Terms]]:
        """Each class of its terms, by the name that it is stored under."""
        return {self.name: self.terms}

    @abstractmethod
    def redo(self, record: Record, terms: Any, is_gibbs: bool) -> Terms:
        """Work one figure's terms out again from their primitives, which it must check."""

    @abstractmethod
    def check(self, record: Record) -> None:
        """Check its figures against each other, and against the rest of the record."""

    @abstractmethod
    def describe(self, record: Record) -> str:
        """Say what `error_bound` rests on."""

    def figures(self, record: Record) -> list[Any]:
        return [terms for terms in record.all_terms if type(terms) in self.kinds.values()]

    def partitions(self, record: Record) -> list[list[Any]]:
        """The lists of its figures that take in each of the record's counted rows once."""
        lists = [record.error_terms], [record.gibbs_terms], list(record.class_terms.values())
        return [
            figures
            for figures in lists
            if {type(terms) for terms in figures} in [{kind} for kind in self.kinds.values()]
            and not record.is_grouped
            and sum(terms.n_samples for terms in figures) == record.n_samples
        ]


class SvmMethod(Method):
    """A method that certifies an SVM from its training rows, for `bound` and for the searches.

    The fits that it is given share one `space`, and differ in C and eta alone.
    """

    #: Whether `method="auto"` includes it.
    in_auto = False
    #: Whether it can be tight for a large C. This picks a search's default grid.
    suits_large_C = True

    def obstacle(self, fit: FitState) -> str | None:
        """Why the method does not apply to this fit, or None if it does."""
        return None

    @abstractmethod
    def compute(
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[BoundResult]:
        """Each fit's figures."""

    def estimate(
        self,
        space: FeatureSpace,
        fits: Sequence[FitState],
        request: Request,
        figure: str,
        growth: float,
    ) -> list[float]:
        """Each fit's "error_bound" or "gibbs_bound", roughly, had it `growth` times the rows.

        This only steers a search.
        """
        results = self.compute(space, fits, request)
        is_gibbs = figure == "gibbs_bound"
        return [
            extrapolate(r.gibbs if is_gibbs and r.gibbs else r.overall.terms, growth)
            for r in results
        ]


def extrapolate(terms: Terms, growth: float) -> float:
    """What a bound has above its empirical part shrinks as the root of the number of rows."""
    empirical = min(terms.empirical_risk / terms.divisor, terms.bound)
    return 1.0 if terms.bound == 1 else empirical + (terms.bound - empirical) / growth**0.5


def errs_on(record: Record, kind: str) -> str:
    text = f"errs on {record.n_errors} of the {record.n_rows} {kind} rows"
    return f"{text}, in {record.n_samples} groups" if record.is_grouped else text
