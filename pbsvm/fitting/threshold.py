"""The score that a threshold is set on, and a threshold that rounding cannot spoil."""

from typing import Any

import numpy as np

from pbsvm._typing import Array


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
