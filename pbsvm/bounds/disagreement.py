"""A hold-out bound on one classifier, carried over to another by how rarely the two disagree.

After Kääriäinen (2005): wherever the second errs, the first errs too or the two disagree.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.holdout import HeldOutRows, Holdout, confidence_prices, tail_bound
from pbsvm.bounds.method import BoundResult, ScopedBound, errs_on
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope, ScopeName
from pbsvm.bounds.terms import AnyTerms, CountedTerms, agree, require


@dataclass(frozen=True, kw_only=True)
class DisagreementTerms(CountedTerms):
    """``bound = CP(errors, n_samples, 0.8δ) + CP(disagreements, n_unlabeled, 0.2δ)``, at most 1.

    For a class, the second term is taken at 0.1δ and divided by a lower bound at 0.1δ on the
    class's share, from `n_in_class` of `n_labeled`. Those two are 0 in the overall bound.
    """

    method: ClassVar[str] = "disagreement"
    is_held_out: ClassVar[bool] = True
    errors: float
    disagreements: float
    n_unlabeled: int
    n_in_class: int
    n_labeled: int


def disagreement_terms(
    held_out: tuple[float, int],
    unlabeled: tuple[float, int],
    in_class: tuple[int, int],
    delta: float,
    n_figures: int,
    is_grouped: bool,
) -> DisagreementTerms:
    """Each pair is a total and the samples that it is out of."""
    share = delta / n_figures
    n_in_class, n_labeled = in_class
    if n_labeled:  # These two count whole samples, with groups too.
        least = 1 - tail_bound(n_labeled - n_in_class, n_labeled, 0.1 * share, False)
        extra = tail_bound(*unlabeled, 0.1 * share, False) / least if least > 0 else 1.0
    else:
        extra = tail_bound(*unlabeled, 0.2 * share, is_grouped)
    return DisagreementTerms(
        bound=min(1.0, tail_bound(*held_out, 0.8 * share, is_grouped) + extra),
        n_samples=held_out[1],
        empirical_risk=held_out[0] / held_out[1] if held_out[1] else 1.0,
        prices=confidence_prices(delta, n_figures),
        errors=float(held_out[0]),
        disagreements=float(unlabeled[0]),
        n_unlabeled=unlabeled[1],
        n_in_class=n_in_class,
        n_labeled=n_labeled,
    )


class Unlabeled(NamedTuple):
    """The class indices that the reference and the classifier give each unlabelled row."""

    by_reference: Array
    by_classifier: Array
    groups: Array | None


def disagreement_bounds(
    rows: HeldOutRows, predicted: Array, unlabeled: Unlabeled, delta: float, per_class: bool
) -> BoundResult:
    """`predicted` comes from the reference."""
    if (unlabeled.by_reference < 0).any():
        raise ValueError("The reference predicts a class that is not among its classes_.")
    scopes = rows.scopes(per_class)
    is_wrong = predicted != rows.labels
    differs = unlabeled.by_classifier != unlabeled.by_reference
    pool = Scope(unlabeled.groups, np.arange(len(differs)))
    figures = []
    for scope in scopes:
        disagreements = pool.total(differs)
        in_class = (0, 0)
        if scope.name.label is not None:
            index = rows.classes.index(scope.name.label)
            disagreements = pool.count(differs & (unlabeled.by_reference == index))
            population = rows.scope(rows.population)
            in_class = (population.count(rows.population & (rows.labels == index)), population.size)
        terms = disagreement_terms(
            (scope.total(is_wrong), scope.size),
            (disagreements, pool.size),
            in_class,
            delta,
            len(scopes),
            rows.groups is not None,
        )
        figures.append(ScopedBound(scope, terms))
    return BoundResult(figures, predicted)


class Disagreement(Holdout):
    name = "disagreement"
    kinds = {name: DisagreementTerms}

    def redo(self, record: Record, terms: Any, name: ScopeName | None) -> AnyTerms:
        return disagreement_terms(
            (terms.errors, terms.n_samples),
            (terms.disagreements, terms.n_unlabeled),
            (terms.n_in_class, terms.n_labeled),
            record.delta,
            record.n_figures,
            record.is_grouped,
        )

    def check(self, record: Record) -> None:
        require(len(self.own_terms(record)) == len(record.all_terms), "the methods differ")
        super().check(record)
        overall, *classes = self.own_terms(record)[: record.n_figures]
        require(overall.n_in_class == overall.n_labeled == 0, "the overall bound has no class")
        for terms in classes:
            agree("n_unlabeled", terms.n_unlabeled, overall.n_unlabeled)
            agree("n_labeled", terms.n_labeled, classes[0].n_labeled)
            is_possible = terms.n_samples <= terms.n_in_class <= terms.n_labeled
            require(is_possible and terms.n_labeled > 0, "a class is too small")
        if classes and not record.is_grouped:
            agree("n_labeled", classes[0].n_labeled, sum(terms.n_in_class for terms in classes))
            total = sum(terms.disagreements for terms in classes)
            agree("the disagreements", overall.disagreements, total)

    def describe(self, record: Record) -> str:
        terms = self.own_terms(record)[0]
        return (
            f"Disagreement bound for {record.estimator}. A reference classifier "
            f"{errs_on(record, 'held-out')}, and predict() differs from it on "
            f"{terms.disagreements:.6g} of {terms.n_unlabeled} unlabelled {record.unit}s."
        )
