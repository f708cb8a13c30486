"""A class whose rows all have a weight of zero is never predicted.

The solvers see only its rivals' rows, so it would win wherever those are far away. Its coefficients
are replaced, and the rule that picks a class is not, so that the bounds stay about `predict`.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.svm.path import Solved
from pbsvm.svm.problems import Pairs
from pbsvm.svm.settings import Settings

# Added to an intercept, this breaks a tie at a score of 0 and moves no other score.
_TIE_BREAK = 1e-300


def weightless_classes(sample: Sample, weights: Array) -> Array:
    """The mask of classes that have rows but no weight. A given prior still predicts those."""
    n_classes = len(sample.classes)
    has_rows = np.bincount(sample.labels, minlength=n_classes) > 0
    has_weight = np.bincount(sample.labels, weights, n_classes) > 0
    return has_rows & ~has_weight & (sample.prior_scores is None)


def never_predicting(
    is_weightless: Array, solved: Solved, sample: Sample, settings: Settings
) -> Solved:
    if not is_weightless.any():
        return solved
    if settings.is_one_against_one:
        return _losing_every_pair(is_weightless, solved, sample, settings)
    return _below_the_mean(is_weightless, solved, settings.feature_map.offset > 0)


def _losing_every_pair(
    is_weightless: Array, solved: Solved, sample: Sample, settings: Settings
) -> Solved:
    """Each of its pairs favours the other class everywhere, if need be by a constant score of 1."""
    first, second = np.triu_indices(len(is_weightless), 1)
    is_kept = ~(is_weightless[first] | is_weightless[second])
    signs = np.where(is_weightless[first], -1.0, 1.0)
    if settings.feature_map.function == "rbf" and not settings.learns_prior:
        # The other class's rows alone give a sum of one sign. Keeping it keeps the bound tight.
        return replace(solved, intercept=solved.intercept + _TIE_BREAK * signs * ~is_kept)
    dual = solved.dual * is_kept[Pairs(sample).numbers]
    coef = dual
    if settings.feature_map.is_linear:
        coef = solved.coef @ sparse.diags_array(is_kept.astype(float))
    intercept = np.where(is_kept, solved.intercept, signs)
    return replace(solved, dual=dual, coef=coef, intercept=intercept)


def _below_the_mean(is_weightless: Array, solved: Solved, has_intercept: bool) -> Solved:
    """Its score is just below the mean of the others', and so below the largest of them."""
    is_kept = ~is_weightless
    shares = np.diag(is_kept) + np.outer(is_kept, is_weightless) / is_kept.sum()
    # With no constant feature, the bounds cannot account for a wider gap.
    gap = 1e-6 if has_intercept else _TIE_BREAK
    intercept = solved.intercept @ shares - gap * is_weightless
    return replace(
        solved, dual=solved.dual @ shares, coef=solved.coef @ shares, intercept=intercept
    )
