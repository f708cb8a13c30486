"""A threshold that guarantees a recall, and its error (after Tong, Feng and Li, 2018).

Each class's figure is a hold-out bound at δ/3. The last third bounds the prevalence from both
sides.
"""

import bisect
import math
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.base import Method, agree, errs_on, require
from pbsvm.bounds.holdout import HoldoutTerms, confidence_prices, tail_bound
from pbsvm.bounds.record import Record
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
        prices=confidence_prices(delta, 2),
        miss_bound=miss,
        false_alarm_bound=false_alarm,
        n_positive=n_positive,
        n_labeled=n_labeled,
    )


class Recall(Method):
    terms, tag = RecallTerms, "recall"

    def redo(self, record: Record, terms: RecallTerms, is_gibbs: bool) -> RecallTerms:
        require(len(record.class_bounds) == 2 and not record.is_grouped, "it needs two classes")
        positive, negative = (record.class_bounds[label] for label in record.sides())
        counts = (terms.n_positive, terms.n_labeled), (record.n_errors, record.n_samples)
        return recall_terms((positive, negative), *counts, record.delta)

    def check(self, record: Record) -> None:
        agree(
            "the kinds", [type(t) for t in record.all_terms], [RecallTerms] * 2 + [HoldoutTerms] * 2
        )
        overall, sides = self.figures(record)[0], [record.class_terms[c] for c in record.sides()]
        misses, false_alarms = (terms.empirical_risk * terms.n_samples for terms in sides)
        # Positives that tie with the threshold are caught, so there may be fewer misses.
        require(-0.5 < record.n_errors - false_alarms < misses + 0.5, "n_errors is wrong")
        n_others = overall.n_labeled - record.n_samples
        require(0 <= overall.n_positive - sides[0].n_samples <= n_others, "n_positive is wrong")

    def describe(self, record: Record) -> str:
        return (
            f"Hold-out bound for {record.estimator}, at a threshold that the held-out rows of "
            f"class {record.sides()[0]!r} set for the recall; predict() {errs_on(record, 'test')}."
        )
