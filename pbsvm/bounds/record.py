"""The contents of a certificate, with no behaviour. `Certificate` documents the fields."""

from dataclasses import dataclass, field
from typing import Any

from pbsvm._typing import Column, Label
from pbsvm._version import __version__
from pbsvm.bounds.scope import EVERYTHING, ScopeName
from pbsvm.bounds.terms import AnyTerms, Terms

#: What a certificate names in the place of an estimator, if it was given none.
BARE_PREDICTIONS = "a column of predictions"
#: Beside a comparison with a previous model, the model's own bounds have this share of δ.
OWN_SHARE = 0.1


@dataclass(frozen=True)
class Counts:
    """What was observed on one bound's rows."""

    n_rows: int
    n_errors: int
    #: The sum over the samples of each one's share of wrong rows.
    total: float


@dataclass(frozen=True)
class SubgroupTerms:
    column: Column
    value: Any
    #: The class, or None for the subgroup as a whole.
    label: Label
    terms: AnyTerms

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _as_tuples(self.value))


def _as_tuples(value: Any) -> Any:
    """JSON holds a crossing of columns as a list."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True)
class AcceptanceTerms:
    """The counts behind a precision or an accepted error, which has 0.8 δ."""

    #: The held-out rows that the threshold accepts, and the losses among them.
    n_accepted: int
    n_losses: int
    #: If all thresholds were tested: the most losses that pass, and the j for which the boundary is
    #: at the binomial tail 0.8 δ × 2^(−j/8).
    allowed_losses: int | None = None
    step: int | None = None
    #: No guarantee: how often a right answer has a higher confidence than a wrong one.
    confidence_auc: float | None = None


@dataclass(frozen=True)
class GainTerms:
    """The test rows on which two models differ in being right."""

    #: Those that the previous model alone gets wrong, and those that this one alone does.
    n_gained: int
    n_lost: int


@dataclass(frozen=True)
class EarlierGuarantee:
    """A bound of the certificate that the model had before it met these rows."""

    #: These are as in `Certificate.figures`.
    figure: str
    bound: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Record:
    error_bound: float
    gibbs_bound: float | None = None
    class_bounds: dict[Any, float] = field(default_factory=dict)
    delta: float
    n_samples: int
    prior: str | None = None
    form: str | None = None
    error_terms: AnyTerms
    gibbs_terms: AnyTerms | None = None
    class_terms: dict[Any, AnyTerms] = field(default_factory=dict)
    n_errors: int
    baseline_error: float
    n_classes: int
    assumptions: tuple[str, ...]
    assumption_keys: tuple[str, ...]
    notes: tuple[str, ...]
    estimator: str
    settings: dict[str, Any]
    fingerprint: str
    library_version: str = __version__
    methods: tuple[str, ...] = (Terms.method,)
    unit: str = "row"
    n_rows: int = 0
    pos_label: Label = None
    priors: tuple[str, ...] = ()
    subgroup_terms: tuple[SubgroupTerms, ...] = ()
    classes: tuple[Any, ...] = ()
    counts: tuple[Counts, ...] = ()
    confusion: tuple[tuple[int, ...], ...] = ()
    predictions_hash: str = ""
    rule: str | None = None
    requirement: str | None = None
    required_level: float | None = None
    threshold: float | None = None
    precision_bound: float | None = None
    accepted_error_bound: float | None = None
    accepted_share_bound: float | None = None
    acceptance_terms: AcceptanceTerms | None = None
    gain_bound: float | None = None
    gain_terms: GainTerms | None = None
    earlier_guarantees: tuple[EarlierGuarantee, ...] = ()
    threshold_label: Label = None
    threshold_probability: float | None = None
    n_train_rows: int | None = None
    n_train_groups: int | None = None
    n_features: int | None = None
    # A frame and an array of the same rows give equal certificates.
    feature_names: tuple[str, ...] = field(default=(), compare=False)
    auc: float | None = None
    auc_standard_error: float | None = None
    roc_counts: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_rows", self.n_rows or self.n_samples)

    @property
    def is_grouped(self) -> bool:
        """Whether `n_samples` counts groups, and the bounds are about a new group."""
        return self.unit == "group"

    @property
    def averages_groups(self) -> bool:
        """Whether all of a group's rows were observed, and not only one that was drawn."""
        return self.is_grouped and self.acceptance_terms is None and self.gain_terms is None

    @property
    def own_delta(self) -> float:
        """The part of `delta` that the bounds share, but for `gain_bound`."""
        return self.delta if self.gain_terms is None else OWN_SHARE * self.delta

    @property
    def abstains(self) -> bool:
        """Whether the threshold is on the confidence, and decides which rows are answered."""
        return self.accepted_share_bound is not None

    @property
    def found_no_threshold(self) -> bool:
        """Whether thresholds were tested for a requirement, and none passed."""
        return self.requirement is not None and self.threshold is None

    @property
    def answers_name(self) -> str:
        """What a sentence calls the classifier's answers."""
        return "the model" if self.estimator == BARE_PREDICTIONS else "predict()"

    def sides(self, pos_label: Label = None) -> list[Any]:
        """The positive class, and then the rest."""
        labels = list(self.class_bounds or self.classes)
        positive = self.pos_label if pos_label is None else pos_label
        if positive is not None and positive not in labels:
            raise ValueError(f"pos_label must be one of the classes {labels}; got {positive!r}.")
        first = -1 if positive is None else labels.index(positive)
        return [labels.pop(first), *labels]

    @property
    def method(self) -> str:
        """The method behind `error_bound`."""
        return self.error_terms.method

    @property
    def beats_baseline(self) -> bool:
        """Whether `error_bound` is below the error of always guessing the commonest class."""
        return self.error_bound < self.baseline_error

    @property
    def terms_by_scope(self) -> dict[ScopeName, AnyTerms]:
        """The terms of each bound on `predict`. These bounds share delta."""
        by_class = {ScopeName(label): terms for label, terms in self.class_terms.items()}
        cells = {ScopeName(s.label, (s.column, s.value)): s.terms for s in self.subgroup_terms}
        return {EVERYTHING: self.error_terms} | by_class | cells

    @property
    def subgroup_bounds(self) -> dict[tuple[Any, Any], float]:
        """The bound on the error within each subgroup, by its column and value."""
        return {(s.column, s.value): s.terms.bound for s in self.subgroup_terms if s.label is None}

    @property
    def n_figures(self) -> int:
        return 1 + len(self.class_terms) + len(self.subgroup_terms)

    @property
    def all_terms(self) -> list[AnyTerms]:
        """Those of each bound on `predict`, and then any of the Gibbs bound."""
        gibbs = [] if self.gibbs_terms is None else [self.gibbs_terms]
        return [*self.terms_by_scope.values(), *gibbs]
