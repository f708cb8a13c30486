"""The hold-out bound, from the errors on rows that the classifier never saw."""

import math
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.base import Method, agree, errs_on, require
from pbsvm.bounds.kl import clopper_pearson, hoeffding_bentkus
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import CountedTerms


@dataclass(frozen=True, kw_only=True)
class HoldoutTerms(CountedTerms):
    """``bound`` is the Clopper–Pearson bound for `errors` in `n_samples`.

    With groups, `errors` is the sum of their mean errors, and the bound is Hoeffding–Bentkus's.
    """

    method: ClassVar[str] = "holdout"
    errors: float


def tail_bound(errors: float, size: int, delta: float, is_grouped: bool) -> float:
    """A bound on the mean loss of a new draw, from the total loss of `size` draws."""
    require(0 <= errors <= size and (is_grouped or errors % 1 == 0), "a count is impossible")
    if not delta or not size:
        return 1.0
    if is_grouped:
        return hoeffding_bentkus(errors, size, delta)
    return clopper_pearson(int(errors), size, delta)


def confidence_prices(delta: float, n_class_bounds: int) -> dict[str, float]:
    return {"confidence": -math.log(delta)} | shares_of_delta(n_class_bounds)


def holdout_terms(
    errors: float, size: int, delta: float, n_class_bounds: int, is_grouped: bool = False
) -> HoldoutTerms:
    return HoldoutTerms(
        bound=tail_bound(errors, size, delta / (n_class_bounds + 1), is_grouped),
        n_samples=size,
        empirical_risk=errors / size if size else 1.0,
        prices=confidence_prices(delta, n_class_bounds),
        errors=float(errors),
    )


class Holdout(Method):
    terms: type[CountedTerms] = HoldoutTerms
    tag = "holdout"

    def redo(self, record: Record, terms: HoldoutTerms, is_gibbs: bool) -> CountedTerms:
        shares = record.delta, len(record.class_terms), record.is_grouped
        return holdout_terms(terms.errors, terms.n_samples, *shares)

    def check(self, record: Record) -> None:
        if type(record.error_terms) is self.terms:
            errors = self.figures(record)[0].errors
            require(errors <= record.n_errors <= errors * record.n_rows + 0.5, "n_errors is wrong")
            for whole in self.covers(record):
                agree("n_errors", record.n_errors, sum(terms.errors for terms in whole))

    def describe(self, record: Record) -> str:
        name = "Hoeffding-Bentkus" if record.is_grouped else "Clopper-Pearson"
        return (
            f"Hold-out ({name}) bound for {record.estimator}; predict() {errs_on(record, 'test')}."
        )
