"""A hold-out bound on one classifier, carried over to another by how rarely the two disagree.

After Kääriäinen (2005): wherever the second errs, the first errs too or the two disagree.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from pbsvm.bounds.base import agree, errs_on, require
from pbsvm.bounds.holdout import Holdout, confidence_prices, tail_bound
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import CountedTerms


@dataclass(frozen=True, kw_only=True)
class DisagreementTerms(CountedTerms):
    """``bound = CP(errors, n_samples, 0.8δ) + CP(disagreements, n_unlabeled, 0.2δ)``, at most 1.

    For a class, the second term is taken at 0.1δ and divided by a lower bound at 0.1δ on the
    class's share, from `n_in_class` of `n_labeled`. Those two are 0 in the overall figure.
    """

    method: ClassVar[str] = "disagreement"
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
    n_class_bounds: int,
    is_grouped: bool,
) -> DisagreementTerms:
    """Each pair is a total and the draws that it is out of."""
    share, (n_in_class, n_labeled) = delta / (n_class_bounds + 1), in_class
    if n_labeled:  # these two count whole draws, with groups too
        least = 1 - tail_bound(n_labeled - n_in_class, n_labeled, 0.1 * share, False)
        extra = tail_bound(*unlabeled, 0.1 * share, False) / least if least > 0 else 1.0
    else:
        extra = tail_bound(*unlabeled, 0.2 * share, is_grouped)
    return DisagreementTerms(
        bound=min(1.0, tail_bound(*held_out, 0.8 * share, is_grouped) + extra),
        n_samples=held_out[1],
        empirical_risk=held_out[0] / held_out[1] if held_out[1] else 1.0,
        prices=confidence_prices(delta, n_class_bounds),
        errors=float(held_out[0]),
        disagreements=float(unlabeled[0]),
        n_unlabeled=unlabeled[1],
        n_in_class=n_in_class,
        n_labeled=n_labeled,
    )


class Disagreement(Holdout):
    terms, tag = DisagreementTerms, "disagreement"

    def redo(self, record: Record, terms: Any, is_gibbs: bool) -> CountedTerms:
        return disagreement_terms(
            (terms.errors, terms.n_samples),
            (terms.disagreements, terms.n_unlabeled),
            (terms.n_in_class, terms.n_labeled),
            record.delta,
            len(record.class_terms),
            record.is_grouped,
        )

    def check(self, record: Record) -> None:
        require(len(self.figures(record)) == len(record.all_terms), "the methods differ")
        super().check(record)
        overall, _, *classes = self.figures(record)
        require(overall.n_in_class == overall.n_labeled == 0, "the overall figure has no class")
        for terms in classes:
            agree("n_unlabeled", terms.n_unlabeled, overall.n_unlabeled)
            agree("n_labeled", terms.n_labeled, classes[0].n_labeled)
            require(
                terms.n_samples <= terms.n_in_class <= terms.n_labeled > 0, "a class is too small"
            )
        if classes and not record.is_grouped:
            agree("n_labeled", classes[0].n_labeled, sum(terms.n_in_class for terms in classes))
            total = sum(terms.disagreements for terms in classes)
            agree("the disagreements", overall.disagreements, total)

    def describe(self, record: Record) -> str:
        terms = self.figures(record)[0]
        return (
            f"Disagreement bound for {record.estimator}. A reference classifier "
            f"{errs_on(record, 'held-out')}, and predict() differs from it on "
            f"{terms.disagreements:.6g} of {terms.n_unlabeled} unlabelled {record.unit}s."
        )
