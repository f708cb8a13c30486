"""The figures of a classifier whose threshold the held-out rows have set for a required recall."""

import math
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds import recall
from pbsvm.bounds.held_out_methods import n_shares
from pbsvm.bounds.holdout import HoldoutTerms, holdout_terms
from pbsvm.bounds.method import BoundResult, Figure, Method, errs_on, scopes_of
from pbsvm.bounds.recall import (
    AnyThresholdTerms,
    GroupedRecallTerms,
    RecallTerms,
    RequiredRecallTerms,
)
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import Terms, agree, require
from pbsvm.data.labels import to_jsonable
from pbsvm.data.sample import Sample
from pbsvm.data.subgroups import Subgroups


class RequiredRecall:
    """One use of `min_recall`. It refuses at once if the held-out rows are too few for it."""

    def __init__(
        self, sample: Sample, positive: int, wanted: float, delta: float, subgroups: Subgroups
    ) -> None:
        if len(sample.classes) != 2:
            raise ValueError(f"min_recall needs two classes; y has {len(sample.classes)}.")
        self.sample, self.wanted, self.delta = sample, wanted, delta
        self.is_positive, self.label = (
            sample.labels == positive,
            to_jsonable(sample.classes[positive]),
        )
        self.scope = Scope(sample.draws, ~sample.reserved & self.is_positive)
        scopes = scopes_of(sample, ~sample.reserved, True, subgroups)
        self.overall, *self.by_class = (
            s for s in scopes if s.name.label is not None or not s.name.subgroup
        )
        self.n_shares, self.n_cell_shares = recall.shares(2 * len(subgroups))
        self.n_misses = 0
        needed = recall.positives_needed(wanted, delta / self.n_shares, sample.is_grouped)
        if self.scope.size < needed:
            unit = "groups with rows" if sample.is_grouped else "rows"
            in_all = math.ceil(needed * sample.count() / sample.count(~sample.reserved))
            raise ValueError(
                f"min_recall={wanted} needs at least {needed} held-out {unit} of class "
                f"{self.label!r}, and there are {self.scope.size}. That takes about {in_all} such "
                f"{unit.split()[0]} in all; or raise holdout_size, or lower min_recall."
            )

    def allowed_misses(self, order: Array) -> int:
        """`order` sorts the held-out positives by their scores. So many may be missed."""
        ranks = np.full(len(self.sample), len(order))
        ranks[np.flatnonzero(self.scope.rows)[order]] = np.arange(len(order))
        self.n_misses = recall.allowed_misses(
            lambda count: self.scope.total(ranks < count), len(order), self.scope.size,
            self.wanted, self.delta / self.n_shares, self.sample.is_grouped,
        )  # fmt: skip
        return self.n_misses

    def result(self, predicted: Array, population: Array) -> BoundResult:
        """`population` marks the labelled rows that are drawn as the held-out ones are."""
        is_wrong, overall = predicted != self.sample.labels, self.overall
        figures = [Figure(scope, self._class_terms(scope, is_wrong)) for scope in self.by_class]
        bounds = {s.name.label == self.label: t.bound for s, t in figures if not s.name.subgroup}
        if self.sample.is_grouped:
            misses, alarms = (
                overall.total(is_wrong & s) for s in (self.is_positive, ~self.is_positive)
            )
            error: Terms = recall.grouped_recall_terms(
                misses, alarms, overall.size, self.delta, self.n_shares
            )
        else:
            error = recall.recall_terms(
                bounds=(bounds[True], bounds[False]),
                positive=(int(np.sum(population & self.is_positive)), int(population.sum())),
                held_out=(overall.count(is_wrong), overall.size),
                delta=self.delta,
                n_shares=self.n_shares,
            )
        return BoundResult([Figure(overall, error), *figures], predicted)

    def _class_terms(self, scope: Scope, is_wrong: Array) -> Terms:
        errors, is_grouped = scope.total(is_wrong), self.sample.is_grouped
        is_positive = scope.name.label == self.label
        shares = self.n_cell_shares if scope.name.subgroup else self.n_shares
        if is_positive and not scope.name.subgroup:
            if is_grouped:
                return recall.required_recall_terms(
                    errors, scope.size, self.delta, shares, self.wanted
                )
            return holdout_terms(self.n_misses, scope.size, self.delta, shares)
        # Only the negatives among independent rows had no say in the threshold.
        if is_positive or is_grouped:
            return recall.any_threshold_terms(errors, scope.size, self.delta, shares, is_grouped)
        return holdout_terms(errors, scope.size, self.delta, shares)


def is_set_by(record: Record, wanted: float) -> bool:
    """Whether the positive class's figure is the one that this `min_recall` gives."""
    terms: Any = record.class_terms[record.sides()[0]]
    if record.is_grouped:
        return terms.min_recall == wanted
    delta = record.delta / n_shares(record, terms)
    size = terms.n_samples
    return terms.errors == recall.allowed_misses(float, size, size, wanted, delta, False)


class Recall(Method):
    terms, name = RecallTerms, "recall"
    kinds = {
        name: RecallTerms,
        "recall with groups": GroupedRecallTerms,
        "required recall": RequiredRecallTerms,
        "any threshold": AnyThresholdTerms,
    }

    def redo(self, record: Record, terms: Any, is_gibbs: bool) -> Terms:
        require(len(record.class_bounds) == 2, "it needs two classes")
        size, delta, shares = terms.n_samples, record.delta, n_shares(record, terms)
        if type(terms) is AnyThresholdTerms:
            return recall.any_threshold_terms(terms.errors, size, delta, shares, record.is_grouped)
        if type(terms) is RequiredRecallTerms:
            return recall.required_recall_terms(terms.errors, size, delta, shares, terms.min_recall)
        if type(terms) is GroupedRecallTerms:
            return recall.grouped_recall_terms(
                terms.misses, terms.false_alarms, size, delta, shares
            )
        positive, negative = (record.class_bounds[label] for label in record.sides())
        in_class, errors = (terms.n_positive, terms.n_labeled), (record.n_errors, record.n_samples)
        return recall.recall_terms((positive, negative), in_class, errors, delta, shares)

    def check(self, record: Record) -> None:
        positive, is_grouped = record.sides()[0], record.is_grouped
        for name, terms in record.terms_by_scope.items():
            kind: type = AnyThresholdTerms if is_grouped or name.label == positive else HoldoutTerms
            if name.label is None:
                require(not name.subgroup, "a subgroup as a whole has no figure")
                kind = GroupedRecallTerms if is_grouped else RecallTerms
            elif name.label == positive and not name.subgroup:
                kind = RequiredRecallTerms if is_grouped else HoldoutTerms
            agree("the kinds", type(terms), kind)
        if is_grouped:
            return
        overall, sides = self.figures(record)[0], [record.class_terms[c] for c in record.sides()]
        misses, false_alarms = (terms.empirical_risk * terms.n_samples for terms in sides)
        # Positives that tie with the threshold are caught, so there may be fewer misses.
        require(-0.5 < record.n_errors - false_alarms < misses + 0.5, "n_errors is wrong")
        n_others = overall.n_labeled - record.n_samples
        require(0 <= overall.n_positive - sides[0].n_samples <= n_others, "n_positive is wrong")

    def describe(self, record: Record) -> str:
        return (
            f"Hold-out bound for {record.estimator}, at a threshold that the held-out rows of "
            f"class {record.sides()[0]!r:.60} set for the recall; predict() "
            f"{errs_on(record, 'test')}."
        )
