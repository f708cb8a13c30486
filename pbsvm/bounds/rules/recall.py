"""A threshold that guarantees a recall (after Tong, Feng and Li, 2018).

Let k be the most misses among the n₊ held-out positives for which CP(k, n₊, 0.8 δ) meets the
recall. The threshold is the (k + 1)-th lowest of their scores. The other class has 0.1 δ, and so
has the overall error. With subgroups those two are halved, and the subgroups' classes share 0.1 δ.

With groups, each bound counts one random row from each group that has rows in its scope.
"""

import bisect
import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.holdout import (
    Answers,
    AnyCountTerms,
    HeldOutRows,
    Holdout,
    HoldoutTerms,
    Layout,
    any_count_terms,
    holdout_terms,
    tail_bound,
)
from pbsvm.bounds.method import BoundResult, errs_on
from pbsvm.bounds.record import Counts, Record
from pbsvm.bounds.rules.two_classes import RecallTerms, TwoClassRule
from pbsvm.bounds.scope import Scope, ScopeName
from pbsvm.bounds.score_types import threshold_at_most
from pbsvm.bounds.terms import AnyTerms, CountedTerms, agree, require

_RECALL_SHARES = 1 / 0.8


@dataclass(frozen=True, kw_only=True)
class GroupedRecallTerms(HoldoutTerms):
    """``bound`` adds two bounds that hold at any threshold, each at half of the bound's δ: one for
    the `misses`, and one for the `false_alarms`."""

    sets_threshold: ClassVar[bool] = True
    misses: float
    false_alarms: float


class Recall(Holdout):
    """At a threshold that was fixed before these rows were seen, so all bounds share δ evenly."""

    key = "recall at a given threshold"
    headline = ("sensitivity", "specificity")

    def figures(
        self, rows: HeldOutRows, answers: Answers, delta: float, per_class: bool
    ) -> BoundResult:
        return super().figures(rows, answers, delta, per_class=True)

    def check(self, record: Record) -> None:
        super().check(record)
        require(bool(record.class_bounds), "the classes' bounds are missing")


class RequiredRecall(TwoClassRule):
    key = "min_recall"
    argument = "min_recall"
    headline = Recall.headline
    source = (
        "a threshold from the ranked scores of the positive rows (after Tong, Feng and Li, 2018)"
    )
    allows_lower_threshold = True
    draws_for_each_bound = True
    kinds = {
        "recall": RecallTerms,
        "recall with groups": GroupedRecallTerms,
        "count at any threshold": AnyCountTerms,
    }
    level: float

    def refuse_unmet(self, rows: HeldOutRows, delta: float) -> None:
        super().refuse_unmet(rows, delta)
        share = delta / _RECALL_SHARES
        needed = max(math.ceil(math.log(share or 5e-324) / math.log(self.level)), 1)
        if not self._is_met(0, needed, share):
            needed += 1
        n_positive = rows.scope(rows.is_test & rows.is_positive).size
        if n_positive >= needed:
            return
        unit = "rows" if rows.groups is None else "groups"
        remedy = f"Give more such {unit}"
        if rows.is_drawn:
            in_all = needed * rows.scope(rows.labels >= 0).size / rows.scope(rows.is_test).size
            remedy = (
                f"That takes about {math.ceil(in_all)} such {unit} in all; or raise holdout_size"
            )
        held_out = "rows" if rows.groups is None else "groups with rows"
        raise ValueError(
            f"min_recall={self.level} needs at least {needed} held-out {held_out} of class "
            f"{rows.pos_label!r}, and there are {n_positive}. {remedy}, or lower min_recall."
        )

    def choosing_rows(self, rows: HeldOutRows) -> Array:
        return rows.is_test & rows.is_positive

    def choose_threshold(self, rows: HeldOutRows, answers: Answers, delta: float) -> float:
        """The score of the lowest held-out positive that must be caught."""
        positives = rows.scope(self.choosing_rows(rows))
        if not np.isfinite(answers.scores[positives.rows]).all():
            raise ValueError("min_recall needs finite scores, but some are NaN or infinite.")
        ranked = np.sort(answers.scores[rows.one_row_of_each(positives).rows])
        k = self.allowed_misses(len(ranked), delta / _RECALL_SHARES)
        return threshold_at_most(ranked[k], answers.scores)

    def allowed_misses(self, size: int, delta: float) -> int:
        """k, or -1 if not even no miss would do."""

        def is_too_many(misses: int) -> bool:
            return not self._is_met(misses, size, delta)

        return bisect.bisect_left(range(size), True, key=is_too_many) - 1

    def _is_met(self, misses: int, size: int, delta: float) -> bool:
        return 1 - tail_bound(misses, size, delta, is_grouped=False) >= self.level

    def terms_of(self, name: ScopeName, errors: float, size: int, layout: Layout) -> CountedTerms:
        """The bound of one class, within a subgroup or not."""
        delta = layout.delta
        is_positive = name.label == layout.pos_label
        if is_positive and not name.subgroup:
            # The bound is for the misses that were allowed, of which ties may have caught some.
            allowed = self.allowed_misses(size, delta / _RECALL_SHARES)
            return holdout_terms(allowed, size, delta, _RECALL_SHARES)
        n_shares = 10 * layout.n_cells if name.subgroup else self.overall_shares(layout)
        # Only the negatives among independent rows had no say in the threshold.
        if is_positive or layout.is_grouped:
            return any_count_terms(errors, size, delta, n_shares)
        return holdout_terms(errors, size, delta, n_shares)

    def _overall_terms(
        self,
        rows: HeldOutRows,
        scope: Scope,
        is_wrong: Array,
        class_bounds: dict[Any, float],
        layout: Layout,
    ) -> CountedTerms:
        if not layout.is_grouped:
            return super()._overall_terms(rows, scope, is_wrong, class_bounds, layout)
        drawn = rows.one_row_of_each(scope)
        misses = drawn.total(is_wrong & rows.is_positive)
        false_alarms = drawn.total(is_wrong & ~rows.is_positive)
        return self.grouped_terms(misses, false_alarms, scope.size, layout)

    def grouped_terms(
        self, misses: float, false_alarms: float, size: int, layout: Layout
    ) -> CountedTerms:
        """A group may hold both classes, so no prevalence mixes the classes' bounds."""
        n_shares = self.overall_shares(layout)
        parts = [
            any_count_terms(k, size, layout.delta, 2 * n_shares) for k in (misses, false_alarms)
        ]
        whole = holdout_terms(misses + false_alarms, size, layout.delta, n_shares)
        terms = GroupedRecallTerms(**vars(whole), misses=misses, false_alarms=false_alarms)
        return replace(terms, bound=min(1.0, sum(part.bound for part in parts)))

    def _redo_overall(self, record: Record, terms: Any, layout: Layout) -> AnyTerms:
        if not layout.is_grouped:
            return super()._redo_overall(record, terms, layout)
        agree("the kinds", type(terms), GroupedRecallTerms)
        return self.grouped_terms(terms.misses, terms.false_alarms, terms.n_samples, layout)

    def check_counts(self, record: Record, name: ScopeName, counts: Counts, terms: Any) -> None:
        is_recall = name == ScopeName(record.sides()[0])
        if not record.is_grouped and is_recall:  # Positives that tie with the threshold are caught.
            require(counts.n_errors <= terms.errors, "a bound's counts and terms differ")
        elif not record.is_grouped:
            super().check_counts(record, name, counts, terms)
        elif not is_recall:  # The drawn rows are among those that were observed.
            n_right = counts.n_rows - counts.n_errors
            is_possible = terms.n_samples - n_right <= terms.errors <= counts.n_errors
            require(is_possible, "a bound's counts and terms differ")

    def describe_choice(self, record: Record) -> str:
        return (
            f"A threshold for sensitivity at least {self.level} was sought on the test set; the "
            "bounds allow for that choice."
        )

    def describe(self, record: Record) -> str:
        text = (
            f"Hold-out bound for {record.estimator}, at a threshold that the held-out rows of "
            f"class {record.sides()[0]!r:.60} set for the recall; {record.answers_name} "
            f"{errs_on(record, 'test')}."
        )
        if record.is_grouped and self.draws_for_each_bound:
            text += " Each bound counts one random row of each group, and the observed rates all."
        return text
