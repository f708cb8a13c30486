"""One against one: a two-class problem for each pair of classes, on those classes' rows.

Coefficients are laid out as in libsvm. A row has one for each of the other classes, in order, and
it is positive where the row's own class is the first of the pair.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.runtime.progress import SolverLog
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.path import Path, Point, Solved
from pbsvm.svm.settings import Settings


def pair_means(sample: Sample, weights: Array) -> Array:
    """For each pair, the coefficients of the weighted mean of yφ(x) over its rows."""
    labels, columns = sample.labels[:, None], np.arange(len(sample.classes) - 1)
    totals = np.bincount(sample.labels, weights, len(sample.classes))
    is_first = labels <= columns
    sums = totals[labels] + totals[columns + is_first]
    return np.where(is_first, 1.0, -1.0) * weights[:, None] / np.where(sums > 0, sums, 1.0)


def solve_pairs(
    gram: Gram,
    sample: Sample,
    weights: Array,
    direction: Array,
    points: Sequence[Point],
    settings: Settings,
    log: SolverLog,
) -> list[Solved]:
    """Each pair is solved at every point before the next one, so its kernel values serve all."""
    n_classes, scores = len(sample.classes), sample.prior_scores
    members = [np.flatnonzero(sample.labels == label) for label in range(n_classes)]
    pairs = list(itertools.combinations(range(n_classes), 2))
    duals = np.zeros((len(points), *direction.shape))
    linear = np.zeros((len(points), sample.X.shape[1] if gram.kernel.is_linear else 0, len(pairs)))
    intercepts, gaps = np.zeros((2, len(points), len(pairs)))
    n_iter, converged = np.zeros(gaps.shape, int), np.ones(gaps.shape, bool)
    for index, (first, second) in enumerate(pairs):
        if not len(rows := np.concatenate([members[first], members[second]])):
            continue
        is_first = sample.labels[rows] == first
        signs, columns = np.where(is_first, 1.0, -1.0), np.where(is_first, second - 1, first)
        given = (
            None if scores is None else (scores[rows, first] - scores[rows, second])[:, None] / 2
        )
        prior = direction[rows, columns, None]
        path = Path(gram.only(rows), signs[:, None], weights[rows], prior, given)
        for k, solved in enumerate(path.solve(points, settings, log)):
            duals[k, rows, columns], intercepts[k, index] = solved.dual[:, 0], solved.intercept[0]
            gaps[k, index], n_iter[k, index] = solved.duality_gap, solved.n_iter[0]
            converged[k, index] = solved.converged
            if gram.kernel.is_linear:
                linear[k, :, index] = solved.coef[:, 0]
    coefs = linear if gram.kernel.is_linear else duals
    return [
        Solved(
            duals[k], coefs[k], intercepts[k], n_iter[k], gaps[k].sum(), bool(converged[k].all())
        )
        for k in range(len(points))
    ]
