"""The plain SVM that the compression bound is about, solved as finely as its count needs."""

import math
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.svm import solvers
from pbsvm.svm.settings import Settings
from pbsvm.svm.solvers.problem import Options, Problem

_TOLERANCES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-10)
# Inaccuracy may add at most this share of the support vectors to the count.
_DOUBTFUL_SHARE = 0.003


def class_weights(sample: Sample, settings: Settings) -> Array:
    """Balanced ones come from the data, so they are cut to two digits and can be paid for."""
    if not settings.is_balanced:
        return np.array(settings.class_weight or np.ones(len(sample.classes)))
    sizes = np.maximum(np.bincount(sample.labels, minlength=len(sample.classes)), 1)
    return np.array([float(f"{len(sample) / len(sizes) / size:.1e}") for size in sizes])


def solve_plain(problem: Problem) -> Array:
    """Improve the problem's start until the count of support vectors is nearly certain."""
    signs, costs, reach = problem.signs, problem.costs, np.sqrt(problem.gram.diagonal)
    coef, scores, gram = problem.start, problem.start_scores, problem.gram
    for tol in _TOLERANCES:
        problem = replace(problem, gram=gram, start=coef, start_scores=scores)
        slack = math.sqrt(problem.duality_gap(coef, scores)) * reach
        is_doubtful = (coef == 0) & (costs > 0) & (signs * (scores - problem.targets) <= slack)
        if slack.max() < 0.1 and is_doubtful.sum() <= _DOUBTFUL_SHARE * np.count_nonzero(coef):
            break
        (solution,) = solvers.solve_each("dual", [problem], Options(tol, -1, lambda *_: None))
        if not np.isfinite(solution.coef).all():
            break
        coef, scores, gram = solution.coef, solution.scores, gram.exact()
        if not solution.converged:
            break
    return coef
