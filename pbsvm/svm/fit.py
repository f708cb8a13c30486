"""A fitted SVM, with all that its certificate depends on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pbsvm._typing import Array, Label
from pbsvm.data.sample import Sample
from pbsvm.svm.kernels.pairwise import PairwisePredictor
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.problems import Pairs, Problems
from pbsvm.svm.settings import Settings
from pbsvm.svm.training import FittedPrior, Model, expectation_prior, row_weights
from pbsvm.wrapping.searches import Tried


@dataclass(frozen=True)
class SearchRecord:
    """What a search leaves with its chosen classifier, so that no later bound forgets it."""

    #: The name that was asked for, and the priors that it stood for.
    prior: str
    priors: tuple[str, ...]
    method: str
    #: For the name of each `Pricing`, the number of distinct candidates that were accounted for.
    counts: dict[str, int]
    #: What the certificate shows of the search, beside the classifier's own parameters.
    params: dict[str, Any]
    pos_label: Label = None
    #: The hash of the rows as the search was given them, before any transformer, and their columns.
    fingerprint: str = ""
    n_features: int | None = None
    feature_names: tuple[str, ...] = ()
    #: That of its reserved rows, folds and anchors.
    split_seed: int = 0
    #: Every certificate of the winner has these.
    notes: tuple[str, ...] = ()
    #: The form and the weights that the search picked for its bound, if it picked any.
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class FitState:
    sample: Sample
    settings: Settings
    model: Model
    learned: FittedPrior | None = None
    search: SearchRecord | None = None
    #: Why no certificate may rest on these rows, if a given prior or a step has shown a reason.
    refusal: str | None = None
    #: The class name of a column scaler that a pipeline fitted on these rows.
    scaler: str | None = None
    #: What the searches that picked this fit have tried, if they are scikit-learn's.
    tried: Tried = field(default_factory=dict)
    #: Whether a bound's splits go by a hash of the data, and not by the user's seed alone.
    mixes_seed: bool = True
    #: Whether `sample` has all the training rows, and not only those that `predict` needs.
    has_rows: bool = True
    #: The user's own prior.
    given: Any = None
    #: If the prior and the kernel are both linear: eta times the prior's weights, with a column
    #: for each problem and the intercepts in the last row. `predict` then never calls the prior.
    linear_prior: Array | None = None
    #: What `frames.kept_of` leaves of the frame that `fit` was given. It is never stored.
    frame: Any = None
    feature_names: Array | None = None
    #: The class name and parameters to show in the certificate.
    name: str = ""
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def is_pairwise(self) -> bool:
        return isinstance(self.model.predictor, PairwisePredictor)

    @property
    def prior_scores(self) -> Array | None:
        """A given prior's part of the training rows' scores, with the columns of `signs`."""
        unscaled = self.sample.prior_scores
        return None if unscaled is None else self.settings.eta * unscaled

    @property
    def whole_predictor(self) -> Predictor:
        """The one that `predict` uses, in which a linear prior has joined the correction."""
        predictor = self.model.predictor
        if self.linear_prior is None:
            return predictor
        coef = np.asfortranarray(predictor.coef + self.linear_prior[:-1])
        return replace(predictor, coef=coef, intercept=predictor.intercept + self.linear_prior[-1])

    @property
    def called_prior(self) -> Any:
        """The given prior whose scores must be added to those of `whole_predictor`, or None."""
        return self.given if self.linear_prior is None else None

    def predicted(self, scores: Array | None = None) -> Array:
        """The class index that `predict` gives each training row. Known scores save work."""
        predictor = self.whole_predictor
        if self.linear_prior is not None:
            return predictor.classify(self.sample.X)
        if scores is None:
            return predictor.classify(self.sample.X, self.prior_scores)
        return predictor.decide(predictor.settled(scores, self.sample.X, self.prior_scores))

    def problems(self) -> Problems:
        """Each class against the rest, or else each pair of classes."""
        return Pairs(self.sample) if self.is_pairwise else Problems(self.sample)

    def alpha(self) -> Array:
        """The dual coefficients without the expectation prior's part."""
        settings = self.settings
        dual = self.model.dual
        if settings.prior != "expectation" or not settings.eta:
            return dual
        prior = expectation_prior(self.sample, settings, row_weights(self.sample, settings, None))
        alpha = dual - settings.eta * prior
        return np.where(np.abs(alpha) < 1e-12 * np.abs(dual), 0.0, alpha)
