"""A two-class classifier at a threshold of our choosing."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from pbsvm._typing import Array
from pbsvm.data.labels import class_index, to_jsonable
from pbsvm.data.validation import count_rows, select_rows

SKLEARN_THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def positive_scores(classifier: Any, X: Any, positive: int, is_probability: bool) -> Array:
    """Scores that are larger for rows more like the classifier's `classes_[positive]`, of two."""
    if is_probability:
        return np.asarray(classifier.predict_proba(X))[:, positive]
    scores = np.asarray(classifier.decision_function(X))
    if scores.ndim > 1:
        scores = scores[:, -1] - scores[:, :-1].sum(axis=1)
    return scores if positive else -scores


def fit_threshold(
    classifier: Any,
    classes: Array,
    pos_label: Any,
    X_positive: Any,
    allowed_misses: Callable[[Array], int],
) -> "ThresholdedClassifier":
    """Put the threshold just under the positive row's score that has the allowed misses below it.

    A new row that ties with that one may round otherwise, and must still be caught. A lower
    threshold is always valid, so the allowance is several times the rounding that can be seen.
    """
    if not any(hasattr(classifier, name) for name in ("decision_function", "predict_proba")):
        raise ValueError("min_recall needs an estimator with decision_function or predict_proba.")
    # Other libraries' classes need not be sorted, and their scores follow their own order.
    classes = np.asarray(getattr(classifier, "classes_", classes))
    positive = class_index(classes, pos_label)
    is_probability = not hasattr(classifier, "decision_function")

    def score(rows: Array) -> Array:
        return positive_scores(classifier, select_rows(X_positive, rows), positive, is_probability)

    scores = score(np.arange(count_rows(X_positive)))
    if not np.isfinite(scores).all():
        raise ValueError("min_recall needs finite scores, but the classifier gave NaN or infinity.")
    order = np.argsort(scores)
    misses = allowed_misses(order)
    chosen, near = float(scores[order[misses]]), order[max(misses - 3, 0) : misses + 4]
    again = np.array([[score(np.full(size, row))[0] for row in near] for size in (1, 2, 5)])
    drifts = np.abs(again.astype(float) - scores[near]).max(axis=0)
    # The medians keep one wild row from setting the allowance for the rest.
    drift = max(drifts[near == order[misses]][0], np.median(drifts))
    if hasattr(classifier, "decision_function"):
        size = max(abs(chosen), min(float(np.median(np.abs(scores))), 1.0))
    else:
        size = min(chosen, 1 - chosen)
    last_digits = (1e-5 if scores.dtype == np.float32 else 1e-12) * abs(chosen)
    allowance = float(max(4 * drift, 1e-5 * size, last_digits, 1e-300))
    return ThresholdedClassifier(classifier, chosen - allowance, positive, classes)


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
        estimator: Any,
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

    def around(self, estimator: Any) -> "ThresholdedClassifier":
        """The same threshold on another classifier, such as this one's last step."""
        moved = copy.copy(self)
        moved.estimator_ = estimator
        moved.n_features_in_ = getattr(estimator, "n_features_in_", None)
        return moved

    def excess(self, X: Any) -> Array:
        """How far the score is past the threshold, positive for `classes_[1]`."""
        scores = positive_scores(self.estimator_, X, self.positive, self.is_on_probability)
        excess = scores.astype(float) - self.threshold_
        return excess if self.positive else -excess

    def predict(self, X: Any) -> Array:
        """The positive class above the threshold, and the other below it."""
        return self.classes_[(self.excess(X) > 0).astype(np.intp)]

    @available_if(lambda self: not self.is_on_probability)
    def decision_function(self, X: Any) -> Array:
        """The estimator's scores, shifted so that the threshold is at 0."""
        return self.excess(X)

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The estimator's own probabilities."""
        return self.estimator_.predict_proba(X)

    def __repr__(self) -> str:
        return f"ThresholdedClassifier({self.estimator_!r}, threshold={self.threshold_:.6g})"

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator_)


def from_sklearn(model: Any) -> ThresholdedClassifier:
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


def _positive_class(model: Any, classes: Array) -> Any:
    if isinstance(model, FixedThresholdClassifier):
        return classes[1] if model.pos_label is None else model.pos_label
    # A tuned threshold keeps its class in a private scorer, but predicts it if every score passes.
    probe = copy.copy(model)
    probe.estimator_ = DummyClassifier().fit([[0], [0]], classes)
    probe.response_method = "predict_proba"
    probe.best_threshold_ = -np.inf
    return probe.predict([[0]])[0]
