"""How any fitted classifier is turned into a score for each class, on a margin's scale."""

import copy
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.labels import as_labels, label_indices
from pbsvm.data.matrices import batches
from pbsvm.data.missing import unmasked
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.reports.certificate import Certificate
from pbsvm.wrapping.checked_scores import check_agreement, check_columns, probabilities
from pbsvm.wrapping.parts import split_model, sub_estimators
from pbsvm.wrapping.steps import protected, transform
from pbsvm.wrapping.threshold import SKLEARN_THRESHOLDS, ThresholdedClassifier, from_sklearn

# Where a classifier's scores contradict its `predict`, the predicted class gets this score.
_OVERRULING_SCORE = 0.25
_BATCH_PAIRS = 2**24
#: Past this lead, probabilities are too near 1 for their digits to rank the rows.
SATURATED = 1 - 1e-6


class Source(Enum):
    """What the scores are made from."""

    #: Twice the amount by which a probability passes its threshold.
    PROBABILITY_THRESHOLD = auto()
    #: tanh of half the amount by which log-odds pass their threshold.
    LOG_ODDS_THRESHOLD = auto()
    #: The least of a class's pairwise decision values against its rivals.
    VOTES = auto()
    #: A class's probability, less the largest other one.
    PROBABILITIES = auto()
    #: `decision_function` as it is, which for a `ThresholdedClassifier` is 0 at the threshold.
    DECISION_VALUES = auto()
    #: 1 for the predicted class, and -1 for the others.
    LABELS = auto()


@dataclass(frozen=True)
class Scorer:
    """A model as the steps that it applies, its classifier, and the source of its scores."""

    steps: list[Estimator]
    classifier: Estimator
    source: Source
    #: Whether `predict` may follow a rule of its own, and so has the last word on each row.
    asks_predict: bool
    #: The classes of a classifier that has no `classes_`.
    assumed_classes: Array | None = None
    #: Whether `confidence` ranks the rows with `SATURATED` probabilities by their decision values.
    ranks_saturated: bool = False

    @classmethod
    def of(cls, model: Estimator) -> "Scorer":
        steps, classifier = split_model(model)
        if isinstance(classifier, SKLEARN_THRESHOLDS):
            inner_steps, classifier = split_model(from_sklearn(classifier))
            steps = steps + inner_steps
        source = source_of(classifier)
        asks_predict = source is not Source.LABELS and _may_overrule(classifier)
        scorer = cls(steps, classifier, source, asks_predict)
        return scorer.for_threshold(_abstention_threshold(model))

    @classmethod
    def of_prior(cls, prior: Estimator) -> "Scorer":
        """For a given prior, which may bring a scorer of its own."""
        if isinstance(brought := getattr(prior, "prior_scorer", None), Scorer):
            return brought
        scorer = cls.of(prior)
        # NearestCentroid predicts by plain distances, but scores by standardised ones.
        if isinstance(scorer.classifier, NearestCentroid):
            return replace(scorer, asks_predict=True)
        return scorer

    @property
    def can_rank_saturated(self) -> bool:
        has_decision_values = hasattr(self.classifier, "decision_function")
        return self.source is Source.PROBABILITIES and has_decision_values

    def for_threshold(self, threshold: float | None) -> "Scorer":
        """No probability leads by more than 1, so a higher threshold is among saturated rows."""
        is_above_one = threshold is not None and threshold > 1
        return replace(self, ranks_saturated=is_above_one and self.can_rank_saturated)

    def on_decision_values(self) -> "Scorer":
        """The same model, scored by `decision_function` if it has one."""
        if not hasattr(self.classifier, "decision_function"):
            return self
        return replace(self, source=Source.DECISION_VALUES)

    def scores(self, X: Table) -> Array:
        """A column for each class, in the order of the classifier's own `classes_`."""
        return self._scores(self._features(X))

    def confidence(self, X: Table) -> Array:
        """The score of the class that `predict` gives, or its lead if the scores are not leads."""
        features = self._features(X)
        scores = self._scores(features)
        if self.source is Source.DECISION_VALUES and scores.shape[1] > 2:
            scores = leads(scores)
        is_predicted = self._is_predicted(features)
        check_columns(self.classifier, self._method, scores, is_predicted)
        confidence = np.where(is_predicted, scores, scores.min(axis=1)[:, None]).max(axis=1)
        if not self.ranks_saturated:
            return confidence
        finer = replace(self.on_decision_values(), steps=[], ranks_saturated=False)
        decision_leads = np.clip(np.nan_to_num(finer.confidence(features)), 0, 1e99)
        # Adding 2 keeps these rows, and any threshold among them, above every other row.
        return np.where(confidence > SATURATED, 2 + decision_leads, confidence)

    def check(self, X: Table) -> None:
        """Refuse a classifier whose own scores contradict its `predict` on these rows."""
        features = self._features(X)
        own_leads = leads(replace(self, asks_predict=False)._scores(features))
        check_agreement(self.classifier, self._method, own_leads, self._is_predicted(features))

    @property
    def _method(self) -> str:
        is_probability = self.source in (Source.PROBABILITIES, Source.PROBABILITY_THRESHOLD)
        return "predict_proba" if is_probability else "decision_function"

    def _features(self, X: Table) -> Table:
        X = transform(self.steps, X)
        return X.toarray() if sparse.issparse(X) and _is_dense_svm(self.classifier) else X

    def _scores(self, X: Table) -> Array:
        scores = np.asarray(self._raw_scores(protected(self.classifier, X)), float)
        if scores.shape[1:] in ((), (1,)):
            scores = np.column_stack([-scores, scores])
        if self.asks_predict:
            return _overruled(scores, self._is_predicted(X))
        return scores

    def _raw_scores(self, X: Table) -> Array:
        classifier = self.classifier
        match self.source:
            case Source.PROBABILITY_THRESHOLD:
                return 2 * classifier.excess(X)
            case Source.LOG_ODDS_THRESHOLD:
                return np.tanh(classifier.excess(X) / 2)
            case Source.VOTES:
                return _least_of_pairs(classifier, X)
            case Source.PROBABILITIES:
                return leads(probabilities(classifier, X).astype(float))
            case Source.DECISION_VALUES:
                return unmasked(classifier.decision_function(X))
            case Source.LABELS:
                return np.where(self._is_predicted(X), 1.0, -1.0)

    def _is_predicted(self, X: Table) -> Array:
        classes = as_labels(getattr(self.classifier, "classes_", self.assumed_classes))
        answers = self.classifier.predict(protected(self.classifier, X))
        predicted = label_indices(as_labels(answers), classes)
        return predicted[:, None] == np.arange(len(classes))


def _abstention_threshold(model: Estimator) -> float | None:
    """That of a model, or of a pipeline's last step, that abstains."""
    if isinstance(model, Pipeline):
        return _abstention_threshold(model.steps[-1][1])
    certificate = getattr(model, "certificate_", None)
    if isinstance(certificate, Certificate) and certificate.abstains:
        return certificate.threshold
    return None


def source_of(classifier: Estimator) -> Source:
    if isinstance(classifier, ThresholdedClassifier):
        if classifier.is_on_probability:
            return Source.PROBABILITY_THRESHOLD
        if _uses_probabilities(classifier.estimator_):
            return Source.LOG_ODDS_THRESHOLD
        return Source.DECISION_VALUES
    if is_voting(classifier):
        return Source.VOTES
    if _uses_probabilities(classifier):
        return Source.PROBABILITIES
    if hasattr(classifier, "decision_function"):
        return Source.DECISION_VALUES
    return Source.LABELS


def is_voting(classifier: Estimator) -> bool:
    """Whether it is an SVM with a score for each pair of three or more classes."""
    if not hasattr(classifier, "decision_function_shape") or len(classifier.classes_) < 3:
        return False
    # A PriorSVC that fits each class against the rest has a row of coefficients for every class.
    return np.shape(getattr(classifier, "dual_coef_", ()))[:1] != (len(classifier.classes_),)


def _uses_probabilities(classifier: Estimator) -> bool:
    """An SVM's probabilities are an afterthought, which its `predict` ignores."""
    is_svm = hasattr(classifier, "decision_function_shape")
    return hasattr(classifier, "predict_proba") and not is_svm


def _may_overrule(classifier: Estimator) -> bool:
    """Whether the classifier is from another library, or holds one that may be."""
    library = type(classifier).__module__.split(".")[0]
    if library == "sklearn":
        return bool(sub_estimators(classifier))
    return library != "pbsvm" and hasattr(classifier, "predict")


def _overruled(scores: Array, is_predicted: Array) -> Array:
    """The scores, changed on the rows where the predicted class does not have the largest."""
    if scores.shape != is_predicted.shape:
        return scores
    is_behind = (is_predicted & (leads(scores) < 0)).any(axis=1, keepdims=True)
    agreeing = np.where(is_predicted, _OVERRULING_SCORE, np.minimum(scores, -_OVERRULING_SCORE))
    return np.where(is_behind, agreeing, scores)


def _is_dense_svm(classifier: Estimator) -> bool:
    """An SVC that was fitted on dense rows takes no sparse ones."""
    vectors = getattr(
        split_model(classifier, past_rescoring=True).classifier, "support_vectors_", None
    )
    return isinstance(vectors, np.ndarray) and vectors.size > 0


def leads(scores: Array) -> Array:
    """Each entry, less the largest other one in its row."""
    second, first = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == first, second, first)


def _least_of_pairs(classifier: Estimator, X: Table) -> Array:
    """Each class's least lead over a rival, in batches, as the pairs may be very many."""
    voter = copy.copy(classifier).set_params(decision_function_shape="ovo")
    n_classes = len(classifier.classes_)
    least = np.full((count_rows(X), n_classes), np.inf, order="F")
    parts = batches(len(least), _BATCH_PAIRS // n_classes**2 + 1)
    for part in parts or [slice(0, 0)]:
        rows = select_rows(X, np.arange(part.start, part.stop)) if len(parts) > 1 else X
        pairs = voter.decision_function(rows)
        for first in range(n_classes - 1):
            as_first, pairs = np.hsplit(pairs, [n_classes - 1 - first])
            least[part, first] = np.minimum(least[part, first], as_first.min(axis=1))
            least[part, first + 1 :] = np.minimum(least[part, first + 1 :], -as_first)
    return least


def for_every_class(columns: Array, model: Estimator, classes: Array, filler: float) -> Array:
    """A model's scores in the order of `classes`, which it may order otherwise, or lack some of."""
    known = np.asarray(getattr(model, "classes_", classes))
    positions = label_indices(known, classes)
    if np.array_equal(positions, np.arange(len(classes))):
        return columns
    if positions.min() < 0:
        raise ValueError(
            "The estimator has classes that y lacks. If priors in a grid brought them, give one "
            "of those priors to the searched estimator too, or call estimator_ itself."
        )
    if columns.ndim == 1:
        if len(classes) == 2:
            return -columns
        columns = np.column_stack([-columns, columns])
    if columns.shape[1] != len(known):
        raise ValueError(
            "The estimator's scores are for pairs of classes, but it lacks a class that was "
            "wholly held out, or orders the classes otherwise. Call estimator_ itself."
        )
    table = np.full((len(columns), len(classes)), filler)
    table[:, positions] = columns
    return table
