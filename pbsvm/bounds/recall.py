"""A threshold that guarantees a recall, and its error (after Tong, Feng and Li, 2018).

Each class's figure has a third of δ, and the last third is for the overall one. With subgroups,
these three share half of δ. Functions here take `n_shares`, so that a figure has δ / n_shares.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from pbsvm.bounds.holdout import HoldoutTerms, confidence_prices, holdout_terms, tail_bound
from pbsvm.bounds.terms import CountedTerms, require

#: The bound for all thresholds at once is a multiple of one over this.
_N_LEVELS = 50


@dataclass(frozen=True, kw_only=True)
class RecallTerms(CountedTerms):
    """``bound`` is the most of π × `miss_bound` + (1 − π) × `false_alarm_bound`, for π within
    Clopper–Pearson bounds from `n_positive` of `n_labeled`, each at half of the figure's δ."""

    method: ClassVar[str] = HoldoutTerms.method
    is_held_out: ClassVar[bool] = True
    sets_threshold: ClassVar[bool] = True
    miss_bound: float
    false_alarm_bound: float
    n_positive: int
    n_labeled: int


@dataclass(frozen=True, kw_only=True)
class AnyThresholdTerms(HoldoutTerms):
    """``bound = (⌊50 U⌋ + 1) / 50``, where U is the hold-out bound at a fiftieth of its δ."""


@dataclass(frozen=True, kw_only=True)
class RequiredRecallTerms(HoldoutTerms):
    """With groups, ``bound = 1 − min_recall``, which the hold-out bound for `errors` must meet."""

    min_recall: float


@dataclass(frozen=True, kw_only=True)
class GroupedRecallTerms(HoldoutTerms):
    """``bound`` adds two bounds for any threshold, each at half of the figure's δ: one for the
    groups' shares of `misses`, and one for their shares of `false_alarms`."""

    sets_threshold: ClassVar[bool] = True
    misses: float
    false_alarms: float


def shares(n_cells: int) -> tuple[int, int]:
    """`n_shares` for the three main figures, and for each class within a subgroup."""
    return 6 if n_cells else 3, 2 * n_cells


def allowed_misses(
    total_of: Callable[[int], float],
    n_rows: int,
    size: int,
    recall: float,
    delta: float,
    is_grouped: bool,
) -> int:
    """How many of the lowest held-out positives may fall below the threshold, or -1.

    `total_of` gives the total loss of the `size` draws when so many of their `n_rows` are missed.
    """

    def is_too_many(misses: int) -> bool:
        return 1 - tail_bound(total_of(misses), size, delta, is_grouped) < recall

    return bisect.bisect_left(range(n_rows), True, key=is_too_many) - 1


def positives_needed(recall: float, delta: float, is_grouped: bool) -> int:
    least = max(math.ceil(math.log(delta or 5e-324) / math.log(recall)), 1)
    return least + (1 - tail_bound(0, least, delta, is_grouped) < recall)


def recall_terms(
    bounds: tuple[float, float],
    positive: tuple[int, int],
    held_out: tuple[int, int],
    delta: float,
    n_shares: int,
) -> RecallTerms:
    """`bounds` are on the misses and the false alarms. Other pairs are a count and its total."""
    (miss, false_alarm), (n_positive, n_labeled) = bounds, positive
    most = tail_bound(n_positive, n_labeled, delta / (2 * n_shares), False)
    least = 1 - tail_bound(n_labeled - n_positive, n_labeled, delta / (2 * n_shares), False)
    return RecallTerms(
        bound=min(1.0, max(share * miss + (1 - share) * false_alarm for share in (least, most))),
        n_samples=held_out[1],
        empirical_risk=held_out[0] / held_out[1],
        prices=confidence_prices(delta, n_shares),
        miss_bound=miss,
        false_alarm_bound=false_alarm,
        n_positive=n_positive,
        n_labeled=n_labeled,
    )


def _counted(terms: HoldoutTerms) -> dict:
    return {
        name: getattr(terms, name) for name in ("n_samples", "empirical_risk", "prices", "errors")
    }


def any_threshold_terms(
    errors: float, size: int, delta: float, n_shares: int, is_grouped: bool
) -> AnyThresholdTerms:
    level = tail_bound(errors, size, delta / n_shares / _N_LEVELS, is_grouped)
    bound = min(1.0, (math.floor(_N_LEVELS * level * (1 + 1e-15)) + 1) / _N_LEVELS)
    return AnyThresholdTerms(
        bound=bound, **_counted(holdout_terms(errors, size, delta, n_shares, is_grouped))
    )


def required_recall_terms(
    errors: float, size: int, delta: float, n_shares: int, recall: float
) -> RequiredRecallTerms:
    found = holdout_terms(errors, size, delta, n_shares, is_grouped=True)
    require(0 < recall <= 1 - found.bound + 1e-12, "the misses are too many for min_recall")
    return RequiredRecallTerms(bound=1 - recall, min_recall=recall, **_counted(found))


def grouped_recall_terms(
    misses: float, false_alarms: float, size: int, delta: float, n_shares: int
) -> GroupedRecallTerms:
    parts = (
        any_threshold_terms(e, size, delta, 2 * n_shares, True) for e in (misses, false_alarms)
    )
    whole = holdout_terms(min(misses + false_alarms, size), size, delta, n_shares, is_grouped=True)
    bound = min(1.0, sum(part.bound for part in parts))
    return GroupedRecallTerms(
        bound=bound, misses=misses, false_alarms=false_alarms, **_counted(whole)
    )
