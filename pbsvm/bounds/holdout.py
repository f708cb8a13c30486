"""The hold-out bound, from the errors on rows that the classifier never saw."""

import math
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.kl import clopper_pearson, hoeffding_bentkus
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.terms import CountedTerms, require


@dataclass(frozen=True, kw_only=True)
class HoldoutTerms(CountedTerms):
    """``bound`` is the Clopper–Pearson bound for `errors` in `n_samples`.

    With groups, `errors` is the sum of their mean errors, and the bound is Hoeffding–Bentkus's.
    """

    method: ClassVar[str] = "holdout"
    is_held_out: ClassVar[bool] = True
    errors: float


def tail_bound(errors: float, size: int, delta: float, is_grouped: bool) -> float:
    """A bound on the mean loss of a new draw, from the total loss of `size` draws."""
    require(0 <= errors <= size and (is_grouped or errors % 1 == 0), "a count is impossible")
    if not delta or not size:
        return 1.0
    if is_grouped:
        return hoeffding_bentkus(errors, size, delta)
    return clopper_pearson(int(errors), size, delta)


def confidence_prices(delta: float, n_figures: int) -> dict[str, float]:
    return {"confidence": -math.log(delta)} | shares_of_delta(n_figures)


def holdout_terms(
    errors: float, size: int, delta: float, n_figures: int, is_grouped: bool = False
) -> HoldoutTerms:
    return HoldoutTerms(
        bound=tail_bound(errors, size, delta / n_figures, is_grouped),
        n_samples=size,
        empirical_risk=errors / size if size else 1.0,
        prices=confidence_prices(delta, n_figures),
        errors=float(errors),
    )
