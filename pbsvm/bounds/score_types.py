"""Thresholds that the scores' own float type can hold.

NumPy, pandas and polars round a Python float to a column's type before they compare the two, and
pyarrow widens the column instead. All of them agree on a threshold that needs no rounding.
"""

import numpy as np
from numpy.typing import ArrayLike

from pbsvm._typing import Array

#: A stored certificate holds no infinity, nor any number much larger than this.
LARGEST_SCORE = 1e299


def as_scores(values: ArrayLike) -> Array:
    """Floats keep their type, and other numbers become float64."""
    scores = np.asarray(values)
    return scores if scores.dtype.kind == "f" else scores.astype(float)


def lowest_threshold(scores: Array) -> float:
    """The threshold that accepts every score of this type."""
    return max(float(np.finfo(_threshold_type(scores)).min), -LARGEST_SCORE)


def nearest_threshold(value: float, scores: Array) -> float:
    """The value as NumPy rounds it. One beyond the type's range parts no scores, and is kept."""
    kind = _threshold_type(scores)
    if abs(value) > float(np.finfo(kind).max):
        return value
    return float(kind(value))


def threshold_at_most(value: float | np.floating, scores: Array) -> float:
    """The highest threshold that is not above the value."""
    kind = _threshold_type(scores)
    rounded = kind(max(float(value), lowest_threshold(scores)))
    if np.longdouble(rounded) > value and rounded > lowest_threshold(scores):
        rounded = np.nextafter(rounded, kind(-np.inf))
    return float(rounded)


def threshold_above(score: np.floating, scores: Array, may_saturate: bool) -> float:
    """A threshold that turns away this score, and any that differs from it by rounding.

    The allowance is a millionth of the score's size, and at most a millionth. It also shrinks near
    ±1 for scores that may saturate, as probabilities do, which must still be told apart there.
    """
    kind = _threshold_type(scores)
    size = abs(float(score))
    last_digits = (1e-12 if kind is np.float64 else 3e-7) * size or float(np.finfo(kind).tiny)
    room = min(size, abs(1 - size)) if may_saturate else size
    value = float(score) + max(1e-6 * min(room, 1.0), last_digits)
    threshold = nearest_threshold(value, scores)
    return threshold if threshold > float(score) else float(np.nextafter(score, kind(np.inf)))


def threshold_between(rejected: np.floating, accepted: np.floating, scores: Array) -> float:
    """Midway between two scores, or the accepted one if their type has no value between them."""
    middle = nearest_threshold(float(rejected) / 2 + float(accepted) / 2, scores)
    return middle if middle > rejected else float(accepted)


def _threshold_type(scores: Array) -> type[np.floating]:
    """A certificate stores a float64, which any wider type holds too."""
    return scores.dtype.type if scores.dtype.itemsize < 8 else np.float64
