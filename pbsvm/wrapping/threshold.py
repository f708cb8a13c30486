"""A two-class classifier at a threshold of our choosing."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from pbsvm._typing import Array, Estimator, Table
from pbsvm.bounds.holdout import Answers, HeldOutRows, Holdout
from pbsvm.bounds.score_types import as_scores, threshold_at_most
from pbsvm.data.labels import class_index, to_jsonable
from pbsvm.data.missing import unmasked
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.wrapping.checked_scores import probabilities

SKLEARN_THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


# No score is this far from 0, yet such a threshold leaves `decision_function` finite.
_OUT_OF_REACH = 1e99
# Scores that move between batches by more than this share of their size are not merely rounded.
_MOST_DRIFT = 1e-3
Score = Callable[[Table], Array]


def thresholded(
    classifier: Estimator,
    classes: Array,
    X_test: Table,
    rows: HeldOutRows,
    rule: Holdout,
    delta: float,
) -> tuple["ThresholdedClassifier", float | None]:
    """The classifier at the threshold that a recall or a precision needs, and that threshold."""
    # Other libraries' classes need not be sorted, and their scores follow their own order.
    classes = np.asarray(getattr(classifier, "classes_", classes))
    model = ThresholdedClassifier(classifier, 0.0, class_index(classes, rows.pos_label), classes)
    if rule.allows_lower_threshold:
        return model, _set_with_allowance(model, X_test, rows, rule, delta)
    scores, rounding = steady_scores(model.positive_scores, X_test)
    threshold = rule.choose_threshold(
        rows, Answers(scores=rows.spread(scores), rounding=rounding), delta
    )
    model.threshold_ = _OUT_OF_REACH if threshold is None else _just_below(threshold)
    return model, threshold


def _just_below(threshold: float) -> float:
    """The model wants a score above its threshold, and a rule one that is at least its own."""
    return max(math.nextafter(threshold, -math.inf), -_OUT_OF_REACH)


def _set_with_allowance(
    model: "ThresholdedClassifier",
    X_test: Table,
    rows: HeldOutRows,
    rule: Holdout,
    delta: float,
) -> float:
    """Set and return the rule's threshold, less several times the rounding that is seen near it.

    A new row that ties with the chosen one may round otherwise, and must still be caught.
    """
    positives = np.flatnonzero(rows.is_positive[rows.is_test])
    own_scores = as_scores(model.positive_scores(select_rows(X_test, positives)))
    scores = own_scores.astype(float)
    every_score = np.zeros(len(rows.labels))
    every_score[rows.is_test & rows.is_positive] = scores
    chosen = rule.choose_threshold(rows, Answers(scores=every_score), delta)
    assert chosen is not None
    order = np.argsort(scores)
    place = int(np.searchsorted(scores[order], chosen))
    near = order[max(place - 3, 0) : place + 4]
    drifts = _drifts(model.positive_scores, X_test, positives[near], scores[near])
    # The medians keep one wild row from setting the allowance for the rest.
    drift = max(drifts[near == order[place]][0], np.median(drifts))
    if model.is_on_probability:
        size = min(chosen, 1 - chosen)
    else:
        size = max(abs(chosen), min(float(np.median(np.abs(scores))), 1.0))
    last_digits = (1e-5 if own_scores.dtype == np.float32 else 1e-12) * abs(chosen)
    allowance = float(max(4 * drift, 1e-5 * size, last_digits, 1e-300))
    threshold = threshold_at_most(chosen - allowance, own_scores)
    # A coarse type has so few values that some scores equal the threshold.
    is_coarse = own_scores.dtype.itemsize < 8
    model.threshold_ = _just_below(threshold) if is_coarse else threshold
    return threshold


def steady_scores(score: Score, X: Table) -> tuple[Array, float]:
    """The rows' scores in their own type, and several times the rounding that is seen in them."""
    own_scores = as_scores(score(select_rows(X, np.arange(count_rows(X)))))
    scores = own_scores.astype(float)
    if not np.isfinite(scores).all():
        return own_scores, 0.0  # The rule refuses these.
    spaced = np.argsort(scores)[np.linspace(0, len(scores) - 1, 8).astype(np.intp)]
    drifts = _drifts(score, X, spaced, scores[spaced])
    relative = drifts / (np.abs(scores[spaced]) + np.median(np.abs(scores)) + 1e-300)
    if not np.median(relative) <= _MOST_DRIFT:
        raise ValueError(
            "This model cannot be given a threshold: its score for a row depends on the other "
            "rows in its batch, or on chance."
        )
    # The second largest keeps one wild row from setting the allowance for the rest.
    return own_scores, 4 * float(np.sort(drifts)[-2])


def _drifts(score: Score, X: Table, rows: Array, scores: Array) -> Array:
    """How far each of these rows' scores moves when it is asked for in small batches."""
    again = [[score(select_rows(X, np.full(size, row)))[0] for row in rows] for size in (1, 2, 5)]
    return np.abs(np.array(again, float) - scores).max(axis=0)


class ThresholdedClassifier:
    """A fitted two-class classifier that predicts one class wherever its score passes a threshold.

    Pickles name this class, and hold these attributes.

    Attributes
    ----------
    estimator_ : classifier
    threshold_ : float
        On that class's side of `decision_function`, or else on its `predict_proba`.
    pos_label_ : label
    classes_ : ndarray of shape (2,)
    """

    # Pickles of earlier releases lack this attribute.
    prefers_probability = False

    def __init__(
        self,
        estimator: Estimator,
        threshold: float,
        positive: int,
        classes: Array,
        prefers_probability: bool = False,
    ) -> None:
        self.estimator_ = estimator
        self.threshold_ = threshold
        self.classes_ = classes
        self.prefers_probability = prefers_probability
        self.n_features_in_ = getattr(estimator, "n_features_in_", None)
        self.pos_label_ = to_jsonable(self.classes_[positive])

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    @property
    def positive(self) -> int:
        """The position of `pos_label_` in `classes_`."""
        return class_index(self.classes_, self.pos_label_)

    @property
    def is_on_probability(self) -> bool:
        """Whether the threshold is on `predict_proba`, and not on `decision_function`."""
        return self.prefers_probability or not hasattr(self.estimator_, "decision_function")

    def around(self, estimator: Estimator) -> "ThresholdedClassifier":
        """The same threshold on another classifier, such as this one's last step."""
        moved = copy.copy(self)
        moved.estimator_ = estimator
        moved.n_features_in_ = getattr(estimator, "n_features_in_", None)
        return moved

    def positive_scores(self, X: Table) -> Array:
        """The scores that the threshold is on, which are larger for more positive rows."""
        if self.is_on_probability:
            return probabilities(self.estimator_, X)[:, self.positive]
        scores = np.asarray(unmasked(self.estimator_.decision_function(X)))
        if scores.ndim > 1:
            scores = scores[:, -1] - scores[:, :-1].sum(axis=1)
        return scores if self.positive else -scores

    def excess(self, X: Table) -> Array:
        """How far the score is past the threshold, positive for `classes_[1]`."""
        excess = self.positive_scores(X).astype(float) - self.threshold_
        return excess if self.positive else -excess

    def predict(self, X: Table) -> Array:
        """The positive class above the threshold, and the other below it."""
        return self.classes_[(self.excess(X) > 0).astype(np.intp)]

    @available_if(lambda self: not self.is_on_probability)
    def decision_function(self, X: Table) -> Array:
        """The estimator's scores, shifted so that the threshold is at 0."""
        return self.excess(X)

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    def predict_proba(self, X: Table) -> Array:
        """The estimator's own probabilities."""
        return self.estimator_.predict_proba(X)

    def __repr__(self) -> str:
        return f"ThresholdedClassifier({self.estimator_!r}, threshold={self.threshold_:.6g})"

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator_)


def from_sklearn(model: Estimator) -> ThresholdedClassifier:
    """One of `SKLEARN_THRESHOLDS`, fitted, as ours."""
    inner = getattr(model, "estimator_", model.estimator)
    classes = np.asarray(model.classes_)
    has_probability = hasattr(inner, "predict_proba")
    is_on_probability = has_probability and model.response_method != "decision_function"
    if isinstance(model, TunedThresholdClassifierCV):
        threshold = model.best_threshold_
    elif model.threshold == "auto":
        threshold = 0.5 if is_on_probability else 0.0
    else:
        threshold = model.threshold
    # scikit-learn calls a row that is at the threshold positive, and we do not.
    just_below = float(threshold) - max(1e-15 * abs(float(threshold)), 1e-300)
    positive = class_index(classes, _positive_class(model, classes))
    return ThresholdedClassifier(inner, just_below, positive, classes, is_on_probability)


def _positive_class(model: Estimator, classes: Array) -> Any:
    if isinstance(model, FixedThresholdClassifier):
        return classes[1] if model.pos_label is None else model.pos_label
    # A tuned threshold keeps its class in a private scorer, but predicts it if every score passes.
    probe = copy.copy(model)
    probe.estimator_ = DummyClassifier().fit([[0], [0]], classes)
    probe.response_method = "predict_proba"
    probe.best_threshold_ = -np.inf
    return probe.predict([[0]])[0]
