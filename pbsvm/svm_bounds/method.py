"""What a method that certifies an SVM from its training rows is asked, and must do."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pbsvm._typing import Label
from pbsvm.bounds.method import BoundResult, Method
from pbsvm.bounds.pac_bayes.priors import Prior
from pbsvm.bounds.pac_bayes.theorem import Form, PriorGrid
from pbsvm.bounds.terms import AnyTerms, Terms
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace

#: Fits that share one feature space, and differ in C and eta alone.
Fits = Sequence[FitState]


@dataclass(frozen=True)
class Request:
    """The checked options of `PriorSVC.bound`."""

    delta: float
    #: The methods that share δ.
    methods: tuple["SvmMethod", ...]
    #: The name that was asked for, and the priors that share PAC-Bayes's part of δ.
    prior: str
    priors: dict[Prior, PriorGrid]
    form: Form
    n_candidates: int | None
    per_class: bool
    pos_label: Label
    seed: int
    #: Whether to leave out the priors that do not suit a fit, as a default search may.
    skips_unsuited: bool = False
    notes: tuple[str, ...] = ()
    #: Whether a scaler saw the counted rows, and whether only the columns' values suggest so.
    pays_for_scaler: bool = False
    is_scaler_guessed: bool = False

    @property
    def used_priors(self) -> tuple[Prior, ...]:
        return tuple(self.priors) if any(m.is_randomised for m in self.methods) else ()


class SvmMethod(Method):
    """A method that certifies an SVM from its training rows, for `bound` and for the searches."""

    #: Whether it has a randomised classifier, and so a Gibbs bound and priors.
    is_randomised = False
    #: Whether `method="auto"` includes it.
    in_auto = False
    #: Whether it can be tight for a large C. This picks a search's default grid.
    suits_large_C = True

    def obstacle(self, fit: FitState) -> str | None:
        """Why the method does not apply to this fit, or None if it does."""
        return None

    @abstractmethod
    def compute(self, space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
        """Each fit's bounds."""

    def estimate(
        self, space: FeatureSpace, fits: Fits, request: Request, figure: str, growth: float
    ) -> list[float]:
        """Each fit's "error_bound" or "gibbs_bound", roughly, had it `growth` times the rows.

        This only steers a search.
        """
        results = self.compute(space, fits, request)
        is_gibbs = figure == "gibbs_bound"
        return [
            extrapolate(r.gibbs if is_gibbs and r.gibbs else r.overall.terms, growth)
            for r in results
        ]


def extrapolate(terms: AnyTerms, growth: float) -> float:
    """What a bound has above its empirical part shrinks as the root of the number of rows."""
    divisor = terms.divisor if isinstance(terms, Terms) else 1.0
    empirical = min(terms.empirical_risk / divisor, terms.bound)
    return 1.0 if terms.bound == 1 else empirical + (terms.bound - empirical) / growth**0.5
