"""A fitted SVM, with all that its certificate depends on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.fitting.settings import Settings
from pbsvm.fitting.training import FittedPrior, Model, row_weights
from pbsvm.kernels.predictor import PairwisePredictor, Predictor


@dataclass(frozen=True)
class SearchRecord:
    """What a search leaves with its chosen classifier, so that no later bound forgets it."""

    prior: str
    method: str
    #: For the name of each `Pricing`, the number of distinct settings that were paid for.
    counts: dict[str, int]
    #: The hash of the rows as the search was given them, before any transformer.
    fingerprint: str
    notes: tuple[str, ...]
    #: What the certificate shows of the search, beside the classifier's own parameters.
    params: dict[str, Any]
    pos_label: Any = None
    #: Priors that the search did not have, and so its winner's default bound leaves out.
    lacked: tuple[str, ...] = ()

    @property
    def seed(self) -> int:
        return self.params["search_seed"]


@dataclass(frozen=True)
class BinaryProblems:
    """Two-class problems on the marked rows, a column to each, and a classifier's answers."""

    rows: Array
    signs: Array
    #: A guess at the plain SVM's dual coefficients.
    dual: Array
    predictor: Predictor
    offsets: Array | float = 0.0


@dataclass(frozen=True)
class FitState:
    sample: Sample
    settings: Settings
    model: Model
    learned: FittedPrior | None = None
    #: The cross-fitted priors that searches of earlier releases stored.
    folds: tuple[FittedPrior, ...] = ()
    search: SearchRecord | None = None
    #: Why no certificate may rest on these rows, if a given prior has shown a reason.
    refusal: str | None = None
    #: The class name and parameters to show in the certificate.
    name: str = ""
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def is_pairwise(self) -> bool:
        return isinstance(self.model.predictor, PairwisePredictor)

    @property
    def offsets(self) -> Array | float:
        """A given prior's part of the training rows' decision values."""
        given = self.sample.prior_scores
        return 0.0 if given is None else self.settings.eta * given

    def predicted(self, scores: Array | None = None) -> Array:
        """The class index that `predict` gives each training row. Known scores save work."""
        predictor = self.model.predictor
        scores = predictor.scores(self.sample.X) if scores is None else scores
        return predictor.decide(scores + self.offsets)

    def problems(self) -> Iterator[BinaryProblems]:
        """Each class against the rest, or else each pair of classes."""
        sample, dual, predictor = self.sample, self.model.dual, self.model.predictor
        if not isinstance(predictor, PairwisePredictor):
            rows = np.ones(len(sample), bool)
            yield BinaryProblems(rows, sample.signs, self.alpha(), predictor, self.offsets)
            return
        for index, (first, second) in enumerate(predictor.pairs()):
            rows = (sample.labels == first) | (sample.labels == second)
            is_first = sample.labels[rows, None] == first
            coef = np.where(is_first, dual[rows, second - 1, None], dual[rows, first, None])
            X = sample.only(rows, predictor.kernel.is_precomputed).X
            pair = Predictor.from_dual(predictor.kernel, X, coef)
            pair = replace(pair, intercept=predictor.intercept[[index]])
            yield BinaryProblems(rows, np.where(is_first, 1.0, -1.0), coef, pair)

    def alpha(self) -> Array:
        """The dual coefficients without the expectation prior's part."""
        dual, eta = self.model.dual, self.settings.eta
        if self.settings.prior != "expectation" or not eta:
            return dual
        weights = row_weights(self.sample, self.settings, None)
        alpha = dual - eta * self.sample.signs * (weights / weights.sum())[:, None]
        return np.where(np.abs(alpha) < 1e-12 * np.abs(dual), 0.0, alpha)
