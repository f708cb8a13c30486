"""The hold-out bound, from the errors on rows that the classifier never saw."""

import math
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.base import Method, agree, require
from pbsvm.bounds.kl import clopper_pearson
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import CountedTerms


@dataclass(frozen=True, kw_only=True)
class HoldoutTerms(CountedTerms):
    """``bound`` is the Clopper–Pearson bound for `errors` in `n_samples`."""

    method: ClassVar[str] = "holdout"
    errors: float


def holdout_terms(errors: float, size: int, delta: float, n_class_bounds: int) -> HoldoutTerms:
    share = delta / (n_class_bounds + 1)
    return HoldoutTerms(
        bound=clopper_pearson(int(errors), size, share) if share else 1.0,
        n_samples=size,
        empirical_risk=errors / size if size else 1.0,
        prices={"confidence": -math.log(delta)} | shares_of_delta(n_class_bounds),
        errors=float(errors),
    )


class Holdout(Method):
    terms, tag = HoldoutTerms, "holdout"

    def redo(self, record: Record, terms: HoldoutTerms, is_gibbs: bool) -> HoldoutTerms:
        require(0 <= terms.errors <= terms.n_samples, "a count of errors is impossible")
        require(terms.errors % 1 == 0, "a count of errors is not whole")
        return holdout_terms(terms.errors, terms.n_samples, record.delta, len(record.class_terms))

    def check(self, record: Record) -> None:
        overall, _, *classes = self.figures(record)
        agree("n_errors", record.n_errors, overall.errors)
        if classes:
            agree("n_errors", record.n_errors, sum(terms.errors for terms in classes))

    def describe(self, record: Record) -> str:
        return (
            f"Hold-out (Clopper-Pearson) bound for {record.estimator}; predict() errs on "
            f"{record.n_errors} of the {record.n_samples} test rows."
        )
