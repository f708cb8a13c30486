"""The plain SVM that the compression bound counts support vectors of, solved from a fit.

The bound trusts nothing here but that the duals are feasible. A loose solution costs tightness
only. Every table has a row for each training row, laid out as `svm/problems.py` describes.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.svm import solvers, training
from pbsvm.svm.fit import FitState
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.problems import Pairs, Problems
from pbsvm.svm.settings import Settings
from pbsvm.svm.solvers.problem import Options, Problem
from pbsvm.svm.solvers.small_pairs import SmallPairs

# Small pairs are solved closely at once, which costs less than looking at each of them again.
_SMALL_TOL = 1e-12
_TOLERANCES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-10)
# Inaccuracy may add at most this share of the support vectors to the count.
_DOUBTFUL_SHARE = 0.003


class PlainSvm(NamedTuple):
    #: Signed dual coefficients yα, with 0 ≤ α ≤ C × the class weight.
    coef: Array
    #: The kernel, without its constant feature, times `coef`; and the same for the fit's own dual.
    sums: Array
    fit_sums: Array


def class_weights(sample: Sample, settings: Settings) -> Array:
    """Balanced ones come from the data, so they are cut to two digits and can be accounted for."""
    if not settings.is_balanced:
        return training.class_weights(sample, settings, None)
    sizes = np.maximum(np.bincount(sample.labels, minlength=len(sample.classes)), 1)
    return np.array([float(f"{len(sample) / len(sizes) / size:.1e}") for size in sizes])


def solve_plain_svm(fit: FitState, problems: Problems, gram: Gram, weights: Array) -> PlainSvm:
    """Start from the fit's α. `weights` has the class weight of each row."""
    costs = fit.settings.C * weights
    # A fit with a learned prior says nothing of the plain SVM, so the solver starts cold.
    start = np.zeros(fit.model.dual.shape) if fit.learned else fit.alpha()
    start = _feasible(start, problems.signs, costs)
    if isinstance(problems, Pairs):
        return _solve_pairs(fit, problems, gram, weights, start)
    prior_scores = fit.settings.eta * problems.prior_scores
    return _solve_columns(gram, problems.signs, costs, prior_scores, start, fit.model.dual)


def _solve_pairs(fit: FitState, pairs: Pairs, gram: Gram, weights: Array, coef: Array) -> PlainSvm:
    """The small pairs of classes together, and then each of the others on its own rows."""
    C = fit.settings.C
    costs = C * weights
    dual = fit.model.dual
    small = SmallPairs(pairs, gram)
    # Only a row that is no support vector can be left in doubt by a loose solution.
    has_few_others = np.mean(coef.any(axis=1)) > 0.98
    tol = _TOLERANCES[0] / max(C, 1) if has_few_others else _SMALL_TOL
    point = np.array([[C, fit.settings.eta]])
    violations = small.descend(coef[None], point, weights, np.zeros(dual.shape), tol).violations
    coef = _feasible(coef, pairs.signs, costs)
    found = PlainSvm(coef, *small.dot([coef, dual]))

    prior_scores = fit.settings.eta * pairs.prior_scores
    for _, rows, entries in pairs.parts(~(violations < _TOLERANCES[0])):
        of_part = (prior_scores[entries], coef[entries], dual[entries])
        solved = _solve_columns(gram.only(rows), pairs.signs[entries], costs[rows], *of_part)
        for table, column in zip(found, solved, strict=True):
            table[entries] = column
    return found


def _solve_columns(
    gram: Gram, signs: Array, costs: Array, prior_scores: Array, start: Array, fit_dual: Array
) -> PlainSvm:
    """Problems that share their rows: a column for each class against the rest, or for one pair."""
    offset = gram.kernel.offset
    # One pass over the kernel scores both the start and the fit.
    scores, fit_scores = np.hsplit(gram.dot(np.hstack([start, fit_dual])), 2)
    columns = []
    for j, y in enumerate(signs.T):
        no_prior = np.zeros(len(y))
        problem = Problem(gram, y, costs, no_prior, start[:, j], scores[:, j], prior_scores[:, j])
        columns.append(_improved(problem))
    coef = _feasible(np.column_stack(columns), signs, costs)
    sums = gram.dot(coef) - offset * coef.sum(axis=0)
    return PlainSvm(coef, sums, fit_scores - offset * fit_dual.sum(axis=0))


def _improved(problem: Problem) -> Array:
    """Improve the problem's start until the count of support vectors is nearly certain."""
    reach = np.sqrt(problem.gram.diagonal)
    for tol in _TOLERANCES:
        coef = problem.start
        slack = math.sqrt(problem.duality_gap(coef, problem.start_scores)) * reach
        leads = problem.signs * (problem.start_scores - problem.targets)
        is_doubtful = (coef == 0) & (problem.costs > 0) & (leads <= slack)
        if slack.max() < 0.1 and is_doubtful.sum() <= _DOUBTFUL_SHARE * np.count_nonzero(coef):
            break
        (solution,) = solvers.solve_each("dual", [problem], Options(tol, -1, lambda *_: None))
        if not np.isfinite(solution.coef).all():
            break
        gram = problem.gram.exact()
        problem = replace(problem, gram=gram, start=solution.coef, start_scores=solution.scores)
        if not solution.converged:
            break
    return problem.start


def _feasible(coef: Array, signs: Array, costs: Array) -> Array:
    return signs * np.clip(signs * coef, 0, costs[:, None])
