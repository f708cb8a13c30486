"""What the rules share that set a threshold between two classes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.holdout import (
    Answers,
    HeldOutRows,
    Holdout,
    HoldoutTerms,
    Layout,
    confidence_prices,
    tail_bound,
)
from pbsvm.bounds.method import BoundResult, ScopedBound
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope, ScopeName
from pbsvm.bounds.terms import AnyTerms, CountedTerms, agree, require


@dataclass(frozen=True, kw_only=True)
class RecallTerms(CountedTerms):
    """``bound`` is the most of π × `miss_bound` + (1 − π) × `false_alarm_bound`, for π within
    Clopper–Pearson bounds from `n_positive` of `n_labeled`, each at half of the bound's δ."""

    method: ClassVar[str] = HoldoutTerms.method
    is_held_out: ClassVar[bool] = True
    sets_threshold: ClassVar[bool] = True
    miss_bound: float
    false_alarm_bound: float
    n_positive: int
    n_labeled: int


class TwoClassRule(Holdout):
    """The count of all errors is not binomial at a threshold that these rows chose.

    So the overall bound comes from those of the classes, and a subgroup as a whole has none.
    """

    cuts_classes = True

    def overall_shares(self, layout: Layout) -> float:
        """The overall bound has 0.1 δ, or half of that if there are subgroups."""
        return 20 if layout.n_cells else 10

    def refuse_unmet(self, rows: HeldOutRows, delta: float) -> None:
        if len(rows.classes) != 2:
            raise ValueError(
                f"{self.argument or 'A precision'} needs two classes; y has {len(rows.classes)}: "
                f"{list(rows.classes)!r:.200}."
            )

    def figures(
        self, rows: HeldOutRows, answers: Answers, delta: float, per_class: bool
    ) -> BoundResult:
        overall, *others = rows.scopes(per_class=True)
        scopes = [scope for scope in others if scope.name.label is not None]
        layout = Layout.of_scopes([overall, *scopes], rows, delta)
        is_wrong = answers.predicted != rows.labels
        figures = []
        for scope in scopes:
            n_errors = rows.one_row_of_each(scope).count(is_wrong)
            figures.append(
                ScopedBound(scope, self.terms_of(scope.name, n_errors, scope.size, layout))
            )
        class_bounds = {scope.name.label: terms.bound for scope, terms in figures[:2]}
        error = ScopedBound(
            overall, self._overall_terms(rows, overall, is_wrong, class_bounds, layout)
        )
        return BoundResult([error, *figures], answers.predicted, guarantees=self.asked)

    def _overall_terms(
        self,
        rows: HeldOutRows,
        scope: Scope,
        is_wrong: Array,
        class_bounds: dict[Any, float],
        layout: Layout,
    ) -> CountedTerms:
        prevalence = int(np.sum(rows.population & rows.is_positive)), int(rows.population.sum())
        n_errors = scope.count(is_wrong)
        return self._mixed_terms(class_bounds, prevalence, n_errors, scope.size, layout)

    def _mixed_terms(
        self,
        class_bounds: dict[Any, float],
        prevalence: tuple[int, int],
        n_errors: int,
        size: int,
        layout: Layout,
    ) -> CountedTerms:
        """The overall bound for independent rows. `prevalence` is a count and its total."""
        n_shares = self.overall_shares(layout)
        n_positive, n_labeled = prevalence
        miss = class_bounds[layout.pos_label]
        (false_alarm,) = (b for label, b in class_bounds.items() if label != layout.pos_label)
        each_end = layout.delta / (2 * n_shares)
        most = tail_bound(n_positive, n_labeled, each_end, False)
        least = 1 - tail_bound(n_labeled - n_positive, n_labeled, each_end, False)
        return RecallTerms(
            bound=min(1.0, max(p * miss + (1 - p) * false_alarm for p in (least, most))),
            n_samples=size,
            empirical_risk=n_errors / size,
            prices=confidence_prices(layout.delta, n_shares),
            miss_bound=miss,
            false_alarm_bound=false_alarm,
            n_positive=n_positive,
            n_labeled=n_labeled,
        )

    def redo(self, record: Record, terms: Any, name: ScopeName | None) -> AnyTerms:
        require(len(record.class_bounds) == 2, "it needs two classes")
        layout = Layout.of_record(record)
        if name is None or name.label is None:
            return self._redo_overall(record, terms, layout)
        require(isinstance(terms, HoldoutTerms), "the terms are of another rule's kind")
        return self.terms_of(name, terms.errors, terms.n_samples, layout)

    def _redo_overall(self, record: Record, terms: Any, layout: Layout) -> AnyTerms:
        agree("the kinds", type(terms), RecallTerms)
        prevalence = terms.n_positive, terms.n_labeled
        return self._mixed_terms(
            record.class_bounds, prevalence, record.n_errors, record.n_samples, layout
        )

    def check(self, record: Record) -> None:
        overall = record.error_terms
        if not isinstance(overall, RecallTerms):
            return
        sides = [record.class_terms[label] for label in record.sides()]
        misses, false_alarms = (terms.empirical_risk * terms.n_samples for terms in sides)
        # Positives that tie with the threshold are caught, so there may be fewer misses.
        require(-0.5 < record.n_errors - false_alarms < misses + 0.5, "n_errors is wrong")
        n_others = overall.n_labeled - record.n_samples
        require(0 <= overall.n_positive - sides[0].n_samples <= n_others, "n_positive is wrong")
