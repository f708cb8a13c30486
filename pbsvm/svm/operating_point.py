"""The fit for class_weight="keep", which corrects a given prior and keeps its operating point.

An SVM seeks plain accuracy, and so gives up a rare class that the prior was made to catch. Here the
prior's answers on the training rows set the sensitivity to keep, and cross-validation decides
whether a correction is more specific at that sensitivity.

No bound rests on these choices. PAC-Bayes allows any posterior. The compression bound's reference
is the fit without class weights, and it measures the distance from that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.svm.kernels.predictor import largest
from pbsvm.svm.path import Point
from pbsvm.svm.training import Model, Trainer, row_weights

_FOLDS = 5
# Nearer to even shares, a prior that favours one class cannot be told from one that a shift of the
# population has biased, and the SVM gives up neither class.
_RARE_SHARE = 0.4
# A difference must be this many standard errors to count.
_CLEAR = 2.0
# The few rows of a rare class may support only a smaller correction than C allows.
_SHARES_OF_C = (0.1, 1.0)
# Fewer rows of a class than this can show no gain, and set no threshold.
_FEWEST_ROWS = 5


def fit_classifier(trainer: Trainer, points: Sequence[Point]) -> list[Model]:
    """A model for each point, which keeps the prior's operating point if that was asked for."""
    if not trainer.settings.keeps_operating_point:
        return trainer.fit(points)
    if len(trainer.sample.classes) > 2:
        return (_balanced(trainer) if _favours_rare_classes(trainer) else trainer).fit(points)
    if (positive := _class_to_catch(trainer)) is None:
        return trainer.fit(points)
    return [_screening_model(trainer, point, positive) for point in points]


def _favours_rare_classes(trainer: Trainer) -> bool:
    """Whether the prior's answers are clearly rarer classes than the rows' labels are."""
    sample = trainer.sample
    assert sample.prior_scores is not None
    weights = trainer.weights / trainer.weights.mean()
    rarity = -np.log1p(np.bincount(sample.labels, weights, len(sample.classes)))
    excess = rarity[largest(sample.prior_scores)] - rarity[sample.labels]
    return _is_clear_gain(_mean(excess, weights))


def _class_to_catch(trainer: Trainer) -> int | None:
    """That of the prior's threshold, or else one that is clearly rare, or else None."""
    if trainer.settings.threshold_class is not None:
        return trainer.settings.threshold_class
    for label in (0, 1):
        share = _mean(trainer.sample.labels == label, trainer.weights)
        if share.value + math.sqrt(share.variance) < _RARE_SHARE:
            return label
    return None


def _screening_model(trainer: Trainer, point: Point, positive: int) -> Model:
    """A correction that is clearly better at the prior's sensitivity, or else the prior itself."""
    C, eta = point
    if not eta:  # The prior has no part in this model.
        return trainer.fit([point])[0]
    sample = trainer.sample
    assert sample.prior_scores is not None
    sign = 1.0 if positive else -1.0
    is_positive = sample.labels == positive
    rows = _Rows(trainer.weights * is_positive, trainer.weights * ~is_positive)
    if min(map(np.count_nonzero, (rows.positives, rows.negatives))) < _FEWEST_ROWS:
        return _uncorrected(trainer, point)
    old_scores = sign * sample.prior_scores[:, 0]
    old_flags = largest(sample.prior_scores) == positive

    # 1. A prior that only sought accuracy gives way to a plain fit that catches as much.
    if trainer.settings.threshold_class is None:
        flags = sign * _out_of_fold(trainer, [point])[0] > 0
        gains = 1.0 * (flags == is_positive) - (old_flags == is_positive)
        is_as_sensitive = rows.sensitivity(flags) >= rows.sensitivity(old_flags)
        if is_as_sensitive and _is_clear_gain(_mean(gains, trainer.weights)):
            return trainer.fit([point])[0]

    # 2. Take the correction with balanced weights that ranks the rows best.
    balanced = _balanced(trainer)
    points = [(C * share, eta) for share in _SHARES_OF_C]
    candidates = sign * _out_of_fold(balanced, points)
    auc_gains = [rows.auc_gain(scores, old_scores) for scores in candidates]
    best = int(np.argmax([gain.value for gain in auc_gains]))
    if not _is_clear_gain(auc_gains[best]):
        return _uncorrected(trainer, point)

    # 3. Move its intercept to the prior's sensitivity, where it must be more specific.
    has_intercept = trainer.settings.fit_intercept
    threshold = rows.threshold(candidates[best], old_flags) if has_intercept else 0.0
    flags = candidates[best] > threshold
    is_as_sensitive = rows.sensitivity(flags) >= rows.sensitivity(old_flags)
    if not (is_as_sensitive and rows.negatives @ flags <= rows.negatives @ old_flags):
        return _uncorrected(trainer, point)
    (model,) = balanced.fit([points[best]])
    intercept = model.predictor.intercept - sign * threshold
    return replace(model, predictor=replace(model.predictor, intercept=intercept))


def _with_weights(trainer: Trainer, weights: Array) -> Trainer:
    return Trainer(trainer.sample, trainer.settings, weights, log=trainer.log)


def _balanced(trainer: Trainer) -> Trainer:
    settings = replace(trainer.settings, class_weight="balanced")
    return _with_weights(trainer, row_weights(trainer.sample, settings, trainer.weights))


def _uncorrected(trainer: Trainer, point: Point) -> Model:
    return _with_weights(trainer, np.zeros(len(trainer.sample))).fit([point])[0]


def _out_of_fold(trainer: Trainer, points: Sequence[Point]) -> Array:
    """For each point, every row's decision value under a fit that gave that row no weight."""
    sample = trainer.sample
    assert sample.prior_scores is not None
    scores = np.outer([eta for _, eta in points], sample.prior_scores[:, 0])
    for is_test in filter(np.any, sample.cv_folds(_FOLDS, seed=0)):
        X_test = sample.X[np.flatnonzero(is_test)]
        models = _with_weights(trainer, trainer.weights * ~is_test).fit(points)
        scores[:, is_test] += [model.predictor.scores(X_test)[:, 0] for model in models]
    return scores


@dataclass(frozen=True)
class _Estimate:
    value: float
    variance: float


def _mean(values: Array, weights: Array) -> _Estimate:
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return _Estimate(mean, float(shares**2 @ (values - mean) ** 2))


def _is_clear_gain(gain: _Estimate) -> bool:
    return gain.value > _CLEAR * math.sqrt(gain.variance)


@dataclass(frozen=True)
class _Rows:
    """Two classes of rows. Their scores are larger for the positive class."""

    #: Each row's weight if it is of that class, and otherwise 0.
    positives: Array
    negatives: Array

    def sensitivity(self, flags: Array) -> float:
        return float(self.positives @ flags / self.positives.sum())

    def auc_gain(self, scores: Array, old_scores: Array) -> _Estimate:
        """The gain in the area under the ROC curve, with DeLong's variance."""
        estimates = []
        for members, other in ((self.positives, self.negatives), (self.negatives, self.positives)):
            changes = _share_below(scores, other) - _share_below(old_scores, other)
            estimates.append(_mean(changes, members))
        return _Estimate(estimates[0].value, sum(each.variance for each in estimates))

    def threshold(self, scores: Array, old_flags: Array) -> float:
        """One above which new positives lie as often as the prior flags these."""
        rows = np.flatnonzero(self.positives)
        rows = rows[np.argsort(-scores[rows])]
        # The j-th highest of m scores is passed by j / (m + 1) of new ones, on average.
        shares = np.cumsum(self.positives[rows]) / self.positives.sum()
        shares *= len(rows) / (len(rows) + 1)
        # The rest lie below the lowest score, mostly within half a standard deviation of it.
        floor = scores[rows[-1]] - scores[rows].std() / 2
        # A correction tends to be chosen where the prior was unlucky, so aim half a row higher.
        sensitivity = self.sensitivity(old_flags) + 0.5 / len(rows)
        threshold = np.interp(sensitivity, [*shares, 1.0], [*scores[rows], floor])
        # Moving halfway to the next negative row catches more, at no cost on these rows.
        lower = scores[(self.negatives > 0) & (scores < threshold)]
        return float((threshold + lower.max()) / 2 if len(lower) else threshold)


def _share_below(scores: Array, weights: Array) -> Array:
    """For each row, the share of the weight that is on lower scores. A tie counts half."""
    _, ranks = np.unique(scores, return_inverse=True)
    totals = np.bincount(ranks, weights)
    return (np.cumsum(totals) - totals / 2)[ranks] / weights.sum()
