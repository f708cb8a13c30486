"""The rules that only certificates of earlier releases need, to be rechecked and shown.

Nothing here makes a new certificate. `migrations.py` brings the documents themselves up to date.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from pbsvm.bounds.holdout import (
    Holdout,
    HoldoutTerms,
    Layout,
    any_count_terms,
    holdout_terms,
    tail_bound,
)
from pbsvm.bounds.record import Counts, Record
from pbsvm.bounds.rules.recall import GroupedRecallTerms, RequiredRecall
from pbsvm.bounds.scope import EVERYTHING, ScopeName
from pbsvm.bounds.terms import AnyTerms, CountedTerms, require

#: The bound for all thresholds at once is a multiple of one over this.
_N_LEVELS = 50


@dataclass(frozen=True, kw_only=True)
class AnyThresholdTerms(HoldoutTerms):
    """``bound = (⌊50 U⌋ + 1) / 50``, where U is the hold-out bound at a fiftieth of its δ.

    For each j, the thresholds with a true mean of at least j/50 form a half-line. The loss at its
    end is fixed, and is no more than anywhere on it. So the bound holds at all thresholds at once.
    """


@dataclass(frozen=True, kw_only=True)
class RequiredRecallTerms(HoldoutTerms):
    """With groups, ``bound = 1 − min_recall``, which the hold-out bound for `errors` must meet."""

    min_recall: float


def _any_threshold_terms(
    errors: float, size: int, delta: float, n_shares: float, is_grouped: bool
) -> AnyThresholdTerms:
    level = tail_bound(errors, size, delta / n_shares / _N_LEVELS, is_grouped)
    bound = min(1.0, (math.floor(_N_LEVELS * level * (1 + 1e-15)) + 1) / _N_LEVELS)
    counted = holdout_terms(errors, size, delta, n_shares, is_grouped)
    return replace(AnyThresholdTerms(**vars(counted)), bound=bound)


class RecallInThirds(RequiredRecall):
    """Up to version 4, each class and the overall error had a third of δ, or half of that with
    subgroups. A group's loss was the mean over its rows."""

    key = "min_recall before version 5"
    draws_for_each_bound = False
    kinds = {"required recall": RequiredRecallTerms, "any threshold": AnyThresholdTerms}

    def overall_shares(self, layout: Layout) -> float:
        return 6 if layout.n_cells else 3

    def terms_of(self, name: ScopeName, errors: float, size: int, layout: Layout) -> CountedTerms:
        delta = layout.delta
        n_shares = 2 * layout.n_cells if name.subgroup else self.overall_shares(layout)
        is_positive = name.label == layout.pos_label
        if is_positive and not name.subgroup:
            return self._recall_terms(errors, size, layout)
        if layout.is_grouped:
            return _any_threshold_terms(errors, size, delta, n_shares, is_grouped=True)
        if is_positive:
            return any_count_terms(errors, size, delta, n_shares)
        return holdout_terms(errors, size, delta, n_shares)

    def _recall_terms(self, errors: float, size: int, layout: Layout) -> CountedTerms:
        n_shares = self.overall_shares(layout)
        if not layout.is_grouped:
            allowed = self.allowed_misses(size, layout.delta / n_shares)
            return holdout_terms(allowed, size, layout.delta, n_shares)
        found = holdout_terms(errors, size, layout.delta, n_shares, is_grouped=True)
        require(0 < self.level <= 1 - found.bound + 1e-12, "the misses are too many for min_recall")
        terms = RequiredRecallTerms(**vars(found), min_recall=self.level)
        return replace(terms, bound=1 - self.level)

    def grouped_terms(
        self, misses: float, false_alarms: float, size: int, layout: Layout
    ) -> CountedTerms:
        n_shares = self.overall_shares(layout)
        bound = sum(
            _any_threshold_terms(errors, size, layout.delta, 2 * n_shares, True).bound
            for errors in (misses, false_alarms)
        )
        whole = holdout_terms(min(misses + false_alarms, size), size, layout.delta, n_shares, True)
        terms = GroupedRecallTerms(**vars(whole), misses=misses, false_alarms=false_alarms)
        return replace(terms, bound=min(1.0, bound))

    def redo(self, record: Record, terms: Any, name: ScopeName | None) -> AnyTerms:
        if name and name.subgroup and type(terms) is AnyThresholdTerms and not record.is_grouped:
            # Before version 4, independent rows took the same bound as groups.
            n_shares = 2 * len(record.subgroup_terms)
            return _any_threshold_terms(
                terms.errors, terms.n_samples, record.delta, n_shares, False
            )
        return super().redo(record, terms, name)

    def check_counts(self, record: Record, name: ScopeName, counts: Counts, terms: Any) -> None:
        if record.is_grouped:
            Holdout.check_counts(self, record, name, counts, terms)
        else:
            super().check_counts(record, name, counts, terms)


def check_no_counts(cert: Record) -> None:
    """Versions 1 and 2 kept no counts, nor anything else that came with them."""
    is_later = cert.confusion or cert.classes or cert.subgroup_terms or cert.predictions_hash
    require(not is_later, "the counts are missing")


def implied_counts(cert: Record, scope: ScopeName, terms: Any) -> Counts | None:
    """The other fields of a certificate with no `counts` give some of them."""
    if scope == EVERYTHING and (terms.is_held_out or not cert.is_grouped):
        return Counts(
            cert.n_rows, cert.n_errors, terms.errors if cert.is_grouped else cert.n_errors
        )
    if terms.is_held_out and not (cert.is_grouped or cert.error_terms.sets_threshold):
        return Counts(terms.n_samples, round(terms.errors), terms.errors)
    return None
