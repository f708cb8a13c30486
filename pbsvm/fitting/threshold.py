"""A two-class classifier at a threshold of our choosing."""

from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from pbsvm._typing import Array
from pbsvm.data.labels import plain, positive_index


def positive_scores(classifier: Any, X: Any, positive: int) -> Array:
    """Larger for rows that are more like the class at this index, of two."""
    if hasattr(classifier, "decision_function"):
        scores = np.asarray(classifier.decision_function(X))
        scores = scores if scores.ndim == 1 else scores[:, -1] - scores[:, :-1].sum(axis=1)
        return scores if positive else -scores
    return np.asarray(classifier.predict_proba(X))[:, positive]


def threshold_below(scores: Array, misses: int) -> float:
    """Just under the score that has `misses` others below it.

    A row that ties with that one may round otherwise in another batch, and must still be caught.
    """
    if not np.isfinite(scores).all():
        raise ValueError("min_recall needs finite scores, but the classifier gave NaN or infinity.")
    chosen = float(np.sort(scores)[misses])
    digits = 1e-5 if scores.dtype == np.float32 else 1e-12
    size = abs(chosen) if scores.min() >= 0 and scores.max() <= 1 else float(np.abs(scores).max())
    return chosen - max(digits * size, 1e-300)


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

    def __init__(self, estimator: Any, threshold: float, positive: int) -> None:
        self.estimator_ = estimator
        self.threshold_, self.classes_ = threshold, np.asarray(estimator.classes_)
        self.n_features_in_ = getattr(estimator, "n_features_in_", None)
        self.pos_label_ = plain(self.classes_[positive])

    def _excess(self, X: Any) -> Array:
        """Positive for `classes_[1]`."""
        positive = positive_index(self.classes_, self.pos_label_)
        excess = positive_scores(self.estimator_, X, positive).astype(float) - self.threshold_
        return excess if positive else -excess

    def predict(self, X: Any) -> Array:
        """The positive class above the threshold, and the other below it."""
        return self.classes_[(self._excess(X) > 0).astype(np.intp)]

    @available_if(lambda self: hasattr(self.estimator_, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The estimator's scores, shifted so that the threshold is at 0."""
        return self._excess(X)

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The estimator's own probabilities."""
        return self.estimator_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator_)
