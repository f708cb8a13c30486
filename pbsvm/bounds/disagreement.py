"""A hold-out bound on one classifier, carried over to another by how rarely the two disagree.

After Kääriäinen (2005): wherever the second errs, the first errs too or the two disagree.
"""

from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.holdout import confidence_prices, tail_bound
from pbsvm.bounds.terms import CountedTerms


@dataclass(frozen=True, kw_only=True)
class DisagreementTerms(CountedTerms):
    """``bound = CP(errors, n_samples, 0.8δ) + CP(disagreements, n_unlabeled, 0.2δ)``, at most 1.

    For a class, the second term is taken at 0.1δ and divided by a lower bound at 0.1δ on the
    class's share, from `n_in_class` of `n_labeled`. Those two are 0 in the overall figure.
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
    """Each pair is a total and the draws that it is out of."""
    share, (n_in_class, n_labeled) = delta / n_figures, in_class
    if n_labeled:  # These two count whole draws, with groups too.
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
