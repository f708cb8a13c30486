"""What a method of bounding owes to certificates, and the checks that it may use."""

import math
from abc import ABC, abstractmethod
from typing import Any

from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import Terms


class Method(ABC):
    """Certificates, their JSON, `verify` and the reports know a method by this interface alone."""

    #: The class of its terms, whose fields are stored, and the tag that they are stored under.
    terms: type[Terms]
    tag: str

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
        return [terms for terms in record.all_terms if type(terms) is self.terms]

    def covers(self, record: Record) -> list[list[Any]]:
        """The lists of its own figures that take in each of the record's counted rows once."""
        lists = [record.error_terms], [record.gibbs_terms], list(record.class_terms.values())
        return [
            own
            for own in lists
            if {type(terms) for terms in own} == {self.terms}
            and not record.is_grouped
            and sum(terms.n_samples for terms in own) == record.n_samples
        ]


def errs_on(record: Record, kind: str) -> str:
    groups = f", in {record.n_samples} groups" * record.is_grouped
    return f"errs on {record.n_errors} of the {record.n_rows} {kind} rows{groups}"


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"The certificate does not add up: {problem}.")


def agree(name: str, stated: Any, redone: Any) -> None:
    if isinstance(redone, dict):
        require(stated.keys() == redone.keys(), f"{name} should list {sorted(redone)}")
        for key in redone:
            agree(f"{name}: {key}", stated[key], redone[key])
    elif isinstance(redone, tuple):
        require(len(stated) == len(redone), f"{name} should have {len(redone)} entries")
        for pair in zip(stated, redone, strict=True):
            agree(name, *pair)
    else:
        is_close = isinstance(redone, float) and math.isclose(
            stated, redone, rel_tol=1e-9, abs_tol=1e-12
        )
        require(is_close or stated == redone, f"{name} is {stated!r}, but works out at {redone!r}")
