"""What a method of bounding is asked, and what it answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from pbsvm._typing import Array
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import EVERYTHING, Scope, ScopeName
from pbsvm.bounds.terms import AnyTerms, Terms


class ScopedBound(NamedTuple):
    scope: Scope
    terms: AnyTerms


@dataclass(frozen=True)
class BoundResult:
    """What a method of bounding makes of a classifier."""

    figures: list[ScopedBound]
    #: The class index that each row is given. It is -1 for a label that is not a class.
    predicted: Array
    gibbs: Terms | None = None
    notes: tuple[str, ...] = ()
    #: The certificate's fields on what a rule for the threshold was asked, and what it met.
    guarantees: dict[str, Any] = field(default_factory=dict)

    @property
    def overall(self) -> ScopedBound:
        return next(figure for figure in self.figures if figure.scope.name == EVERYTHING)

    @property
    def is_constant(self) -> bool:
        """Whether every counted row is given the same class."""
        predicted = self.predicted[self.overall.scope.rows]
        return bool((predicted == predicted[:1]).all())

    @property
    def bounds(self) -> dict[str, float]:
        error = self.overall.terms
        return {"error_bound": error.bound, "gibbs_bound": (self.gibbs or error).bound}


class Method(ABC):
    """Certificates, their JSON, `verify` and the reports know a method by this interface alone."""

    #: Users ask for the method by this name.
    name: ClassVar[str]
    #: Each class of its terms, by the name that it is stored under.
    kinds: ClassVar[dict[str, type]]

    @abstractmethod
    def redo(self, record: Record, terms: Any, name: ScopeName | None) -> AnyTerms:
        """Work one bound's terms out again from their primitives, which it must check.

        `name` says what the bound is about. It is None for the Gibbs bound.
        """

    @abstractmethod
    def check(self, record: Record) -> None:
        """Check its bounds against each other, and against the rest of the record."""

    @abstractmethod
    def describe(self, record: Record) -> str:
        """Say what `error_bound` rests on."""

    def own_terms(self, record: Record) -> list[Any]:
        return [terms for terms in record.all_terms if terms.method == self.name]

    def partitions(self, record: Record) -> list[list[Any]]:
        """The lists of its bounds that take in each of the record's counted rows once."""
        lists: list[list[Any]] = [[record.error_terms], [record.gibbs_terms]]
        lists.append(list(record.class_terms.values()))
        return [
            figures
            for figures in lists
            if {type(terms) for terms in figures} in [{kind} for kind in self.kinds.values()]
            and {terms.n_drawn for terms in figures} == {record.error_terms.n_drawn}
            and not record.averages_groups
            and sum(terms.n_samples for terms in figures) == record.n_samples
        ]


def errs_on(record: Record, kind: str) -> str:
    text = f"errs on {record.n_errors} of the {record.n_rows} {kind} rows"
    if record.averages_groups:
        return f"{text}, in {record.n_samples} groups"
    return f"{text}, one from each group" if record.is_grouped else text
