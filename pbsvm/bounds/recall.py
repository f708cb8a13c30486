"""A threshold that guarantees a recall, and its error (after Tong, Feng and Li, 2018).

Each class's figure is a hold-out bound at δ/3. The last third bounds the prevalence from both
sides.
"""

import bisect
import math
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.holdout import HoldoutTerms, confidence_prices, tail_bound
from pbsvm.bounds.terms import CountedTerms


@dataclass(frozen=True, kw_only=True)
class RecallTerms(CountedTerms):
    """``bound`` is the most of π × `miss_bound` + (1 − π) × `false_alarm_bound`, for π within
    Clopper–Pearson bounds at δ/6 from `n_positive` of `n_labeled`."""

    method: ClassVar[str] = HoldoutTerms.method
    miss_bound: float
    false_alarm_bound: float
    n_positive: int
    n_labeled: int


def allowed_misses(n_positive: int, recall: float, delta: float) -> int:
    """The most held-out positives that may fall below the threshold, or -1 if too few are held."""

    def is_too_many(misses: int) -> bool:
        return 1 - tail_bound(misses, n_positive, delta / 3, False) < recall

    return bisect.bisect_left(range(n_positive), True, key=is_too_many) - 1


def positives_needed(recall: float, delta: float) -> int:
    least = max(math.ceil((math.log(delta) - math.log(3)) / math.log(recall)), 1)
    return least + (1 - tail_bound(0, least, delta / 3, False) < recall)


def recall_terms(
    bounds: tuple[float, float], positive: tuple[int, int], held_out: tuple[int, int], delta: float
) -> RecallTerms:
    """`bounds` are on the misses and the false alarms. Other pairs are a count and its total."""
    (miss, false_alarm), (n_positive, n_labeled) = bounds, positive
    most = tail_bound(n_positive, n_labeled, delta / 6, False)
    least = 1 - tail_bound(n_labeled - n_positive, n_labeled, delta / 6, False)
    return RecallTerms(
        bound=min(1.0, max(share * miss + (1 - share) * false_alarm for share in (least, most))),
        n_samples=held_out[1],
        empirical_risk=held_out[0] / held_out[1],
        prices=confidence_prices(delta, n_figures=3),
        miss_bound=miss,
        false_alarm_bound=false_alarm,
        n_positive=n_positive,
        n_labeled=n_labeled,
    )
