"""The hold-out bound, from the errors on rows that the classifier never saw.

Every hold-out call gives `HeldOutRows` and the model's `Answers` to a rule. `Holdout` is the rule
with no threshold. Those in `rules/` derive from it. Each answers for its own threshold, bounds and
shares of δ, so the callers and the reports ask it, and never test its type.

A bound's share is written as `n_shares`: it has δ / n_shares.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import digamma

from pbsvm._typing import Array, Label
from pbsvm.bounds.kl import clopper_pearson, hoeffding_bentkus
from pbsvm.bounds.method import BoundResult, Method, ScopedBound, errs_on
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.record import Counts, Record
from pbsvm.bounds.scope import EVERYTHING, Scope, ScopeName, Subgroups, scopes_of
from pbsvm.bounds.terms import AnyTerms, CountedTerms, agree, require


@dataclass(frozen=True, kw_only=True)
class HoldoutTerms(CountedTerms):
    """``bound`` is the Clopper–Pearson bound for `errors` in `n_samples`.

    With groups, `errors` is the sum of their mean errors, and the bound is Hoeffding–Bentkus's.
    """

    method: ClassVar[str] = "holdout"
    is_held_out: ClassVar[bool] = True
    errors: float


@dataclass(frozen=True, kw_only=True)
class AnyCountTerms(HoldoutTerms):
    """``bound = CP(errors, n, δ / ((errors + 1) Hₙ))``, which holds at all thresholds at once."""


def tail_bound(errors: float, size: int, delta: float, is_grouped: bool) -> float:
    """A bound on the mean loss of a new sample, from the total loss of `size` samples."""
    require(0 <= errors <= size and (is_grouped or errors % 1 == 0), "a count is impossible")
    if not delta or not size:
        return 1.0
    if is_grouped:
        return hoeffding_bentkus(errors, size, delta)
    return clopper_pearson(int(errors), size, delta)


def confidence_prices(delta: float, n_shares: float) -> dict[str, float]:
    return {"confidence": -math.log(delta)} | shares_of_delta(n_shares)


def holdout_terms(
    errors: float, size: int, delta: float, n_shares: float, is_grouped: bool = False
) -> HoldoutTerms:
    return HoldoutTerms(
        bound=tail_bound(errors, size, delta / n_shares, is_grouped),
        n_samples=size,
        empirical_risk=errors / size if size else 1.0,
        prices=confidence_prices(delta, n_shares),
        errors=float(errors),
    )


def any_count_terms(errors: float, size: int, delta: float, n_shares: float) -> AnyCountTerms:
    """For independent rows whose loss is monotone in the threshold."""
    counted = holdout_terms(errors, size, delta, n_shares)
    harmonic = float(digamma(max(size, 1) + 1) + np.euler_gamma)
    bound = tail_bound(errors, size, delta / n_shares / ((errors + 1) * harmonic), False)
    return replace(AnyCountTerms(**vars(counted)), bound=bound)


@dataclass(frozen=True)
class HeldOutRows:
    """All the labelled rows, of which some are test rows."""

    #: Positions in `classes`.
    labels: Array
    classes: tuple[Any, ...]
    #: The number of each row's group, or None if the rows are independent.
    groups: Array | None
    is_test: Array
    #: The rows that were drawn as the test rows were, and so show how common each class is.
    population: Array
    subgroups: Subgroups
    #: The class that a recall or a precision is about.
    pos_label: Label
    #: With groups, a random order of the rows, by which `one_row_of_each` picks.
    lots: Array | None = None

    @property
    def is_positive(self) -> Array:
        return self.labels == self.classes.index(self.pos_label)

    @property
    def is_drawn(self) -> bool:
        """Whether `holdout_size` set the number of test rows, and not the user's own choice."""
        return bool((self.population & ~self.is_test).any())

    def scope(self, marked: Array) -> Scope:
        return Scope(self.groups, np.flatnonzero(marked))

    def scopes(self, per_class: bool) -> list[Scope]:
        classes = self.classes if per_class else ()
        return scopes_of(self.labels, classes, self.groups, self.is_test, self.subgroups)

    def one_row_of_each(self, scope: Scope) -> Scope:
        """A random row of each group in the scope, from its rows there. These are independent."""
        if self.groups is None:
            return scope
        assert self.lots is not None
        shuffled = scope.rows[np.argsort(self.lots[scope.rows])]
        _, firsts = np.unique(self.groups[shuffled], return_index=True)
        return Scope(None, np.sort(shuffled[firsts]), scope.name)

    def spread(self, answers: Array) -> Array:
        """An entry for every row, from one for each test row. The others are 0."""
        entries = np.zeros(len(self.labels), answers.dtype)
        entries[self.is_test] = answers
        return entries


class Answers(NamedTuple):
    """What a model says of the rows. Each array has an entry for every row, tested or not."""

    #: Positions in `classes`. A threshold between two classes is chosen before these are known.
    predicted: Array = np.empty(0, np.intp)
    #: The scores that a threshold is on, in their own float type.
    scores: Array = np.empty(0)
    #: How far a score may move from one batch to another.
    rounding: float = 0.0
    #: For a rule that abstains, the rows that reach the threshold.
    is_accepted: Array = np.empty(0, bool)
    #: False for decision values. An SVM's that are near ±1 differ by nothing but rounding.
    may_saturate: bool = True


class Layout(NamedTuple):
    """What each bound's share of δ depends on, the same when computing and when rechecking."""

    delta: float
    n_figures: int
    #: The bounds that are within a subgroup.
    n_cells: int
    is_grouped: bool
    pos_label: Label

    @staticmethod
    def of_scopes(scopes: list[Scope], rows: HeldOutRows, delta: float) -> "Layout":
        n_cells = sum(scope.name.subgroup is not None for scope in scopes)
        return Layout(delta, len(scopes), n_cells, rows.groups is not None, rows.pos_label)

    @staticmethod
    def of_record(record: Record) -> "Layout":
        positive = record.sides()[0] if len(record.class_bounds) == 2 else None
        n_cells = len(record.subgroup_terms)
        is_grouped = record.averages_groups
        return Layout(record.own_delta, record.n_figures, n_cells, is_grouped, positive)


@dataclass(frozen=True)
class Holdout(Method):
    """The classifier is tested as it is, and all the bounds share δ evenly."""

    name = "holdout"
    kinds: ClassVar[dict[str, type]] = {name: HoldoutTerms}
    #: Certificates store the rule under this name.
    key: ClassVar[str | None] = None
    #: The argument that asks the held-out rows to choose a threshold, if one does.
    argument: ClassVar[str | None] = None
    #: The bound that is asked for, and then any that it costs.
    headline: ClassVar[tuple[str, ...]] = ("error",)
    #: How a paper would cite the rule.
    source: ClassVar[str] = ""
    #: Whether the threshold is on the positive class's score, and so decides between two classes.
    cuts_classes: ClassVar[bool] = False
    #: Whether it is on the confidence, and so decides which rows are answered.
    abstains: ClassVar[bool] = False
    #: Whether any lower threshold keeps the guarantee, so that one may allow for rounding.
    allows_lower_threshold: ClassVar[bool] = False
    #: Whether one random row stands for each held-out group, in every bound.
    draws_one_row: ClassVar[bool] = False
    #: Whether each bound draws a row of its own from each group.
    draws_for_each_bound: ClassVar[bool] = False
    #: The value of the argument.
    level: float | None = None

    def refuse_unmet(self, rows: HeldOutRows, delta: float) -> None:
        """Raise, before anything is fitted, if no classifier could meet the rule on these rows."""

    def choose_threshold(self, rows: HeldOutRows, answers: Answers, delta: float) -> float | None:
        """Rows whose score is at least this are called positive, or accepted. None takes no row."""
        return None

    def choosing_rows(self, rows: HeldOutRows) -> Array:
        """The mask of the rows that have a say in the threshold."""
        return rows.is_test & (self.argument is not None)

    def figures(
        self, rows: HeldOutRows, answers: Answers, delta: float, per_class: bool
    ) -> BoundResult:
        scopes = rows.scopes(per_class)
        layout = Layout.of_scopes(scopes, rows, delta)
        is_wrong = answers.predicted != rows.labels
        figures = [
            ScopedBound(scope, self.terms_of(scope.name, scope.total(is_wrong), scope.size, layout))
            for scope in scopes
        ]
        return BoundResult(figures, answers.predicted, guarantees=self.asked)

    @property
    def asked(self) -> dict[str, Any]:
        """The certificate's fields that name the rule."""
        return {"rule": self.key, "requirement": self.argument, "required_level": self.level}

    def terms_of(self, name: ScopeName, errors: float, size: int, layout: Layout) -> CountedTerms:
        """One bound, from the total loss of its samples."""
        return holdout_terms(errors, size, layout.delta, layout.n_figures, layout.is_grouped)

    def redo(self, record: Record, terms: Any, name: ScopeName | None) -> AnyTerms:
        require(type(terms) is HoldoutTerms, "the terms are of another rule's kind")
        layout = Layout.of_record(record)
        return self.terms_of(name or EVERYTHING, terms.errors, terms.n_samples, layout)

    def check(self, record: Record) -> None:
        errors = self.own_terms(record)[0].errors
        require(errors <= record.n_errors <= errors * record.n_rows + 0.5, "n_errors is wrong")
        for whole in self.partitions(record):
            agree("n_errors", record.n_errors, sum(terms.errors for terms in whole))

    def check_counts(self, record: Record, name: ScopeName, counts: Counts, terms: Any) -> None:
        """Check one bound's terms against what was observed on its rows."""
        spare = terms.empirical_risk * terms.n_samples - counts.total
        require(abs(spare) < 1e-6, "a bound's counts and terms differ")

    def describe_choice(self, record: Record) -> str:
        """A sentence for a paper, on how the threshold was set."""
        return ""

    def describe(self, record: Record) -> str:
        name = "Hoeffding-Bentkus" if record.averages_groups else "Clopper-Pearson"
        return (
            f"Hold-out ({name}) bound for {record.estimator}; {record.answers_name} "
            f"{errs_on(record, 'test')}."
        )
