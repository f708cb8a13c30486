"""The evidence for the compression bound: a plain SVM's margins, and a classifier's distance.

The exact optimum w* is never found. A feasible dual point with duality gap g is within √g of it,
and every quantity is moved to its safe side by that radius and by a bound on its rounding error.
"""

import math
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.compression import FAR, Reference
from pbsvm.certification.measurement import Space
from pbsvm.fitting.reference import class_weights, solve_plain
from pbsvm.fitting.state import Trained
from pbsvm.fitting.training import Contest, row_weights
from pbsvm.kernels.gram import Gram
from pbsvm.kernels.matrices import transposed_times


class Closeness:
    """For classifiers that share a sample and a feature map."""

    def __init__(self, space: Space, like: Trained) -> None:
        sample, settings = like.sample, like.settings
        self.sample, self.rounding = sample, space.rounding
        self.kernel = replace(space.kernel, offset=like.reference_offset)
        self.lengths = np.sqrt(space.gram.diagonal)
        self.longest = float(self.lengths[~sample.reserved].max()) * (1 + self.rounding)
        self.weights = class_weights(sample, settings)[sample.labels]
        self.cache_bytes = settings.cache_size * 2**20
        self._whole: Gram | None = None

    def measure(self, trained: Trained) -> Reference:
        margins, distance = np.full(len(self.sample), np.inf), 0.0
        has_every_class = len(np.unique(self.sample.labels)) == len(self.sample.classes)
        if not has_every_class or trained.is_hard_margin:
            return Reference(-margins, FAR)
        with np.errstate(over="ignore", invalid="ignore"):
            for contest in trained.pairs or [one_against_the_rest(trained)]:
                own, apart = self._measure(contest, trained.settings.C * self.weights[contest.rows])
                margins[contest.rows] = np.minimum(margins[contest.rows], own)
                distance = max(distance, apart if apart < FAR else FAR)
        return Reference(margins, distance, None if self.kernel.function == "rbf" else self.lengths)

    def _gram(self, rows: Array) -> Gram:
        if rows.all() and self._whole is not None:
            return self._whole
        X = self.sample.only(rows, self.kernel.is_precomputed).X
        gram = Gram(self.kernel, X, self.cache_bytes)
        self._whole = gram if rows.all() else None
        return gram

    def _measure(self, contest: Contest, costs: Array) -> tuple[Array, float]:
        """A lower bound on each row's least margin, and the largest D, over a contest's columns."""
        gram, signs, lengths = self._gram(contest.rows), contest.signs, self.lengths[contest.rows]
        offset, w, n_columns = self.kernel.offset, contest.vectors, signs.shape[1]

        def feasible(coef: Array) -> Array:
            return signs * np.clip(signs * coef, 0, costs[:, None])

        start = feasible(contest.dual)
        both = start if self.kernel.is_linear else np.hstack([start, w.coef])
        scores = gram.dot(both)
        own_sums = (scores - offset * both.sum(axis=0))[:, n_columns:]
        solved = [
            solve_plain(gram, signs[:, j], costs, start[:, j], scores[:, j])
            for j in range(n_columns)
        ]
        coef = feasible(np.column_stack(solved))
        sums = gram.dot(coef) - offset * coef.sum(axis=0)
        intercepts = offset * np.array([math.fsum(column) for column in coef.T])
        sizes = lengths @ np.abs(coef)
        margins = signs * (sums + intercepts)
        errors = self.rounding * np.outer(lengths, sizes) + 1e-15 * (np.abs(intercepts) + 1)
        # A row's part of the gap is convex in its margin, so it is largest at one of the ends.
        alpha = np.abs(coef)
        ends = [
            np.where(m < 1, (costs[:, None] - alpha) * (1 - m), alpha * (m - 1))
            for m in (margins - errors, margins + errors)
        ]
        radii = np.sqrt(np.maximum(*ends).sum(axis=0)) * (1 + 1e-9)
        lowest = margins - errors - np.outer(np.sqrt(lengths**2 + offset), radii)

        if self.kernel.is_linear:
            explicit = transposed_times(gram.X, coef)
            ours, theirs, unit = (w.coef, w.coef), (explicit, explicit), None
        else:
            ours, theirs, unit = (w.coef, own_sums), (coef, sums), lengths
        distances = [
            self._distance(
                (ours[0][:, j], ours[1][:, j], w.intercept[j]),
                (theirs[0][:, j], theirs[1][:, j], intercepts[j]),
                unit,
            )
            for j in range(n_columns)
        ]
        unsure = radii * math.sqrt(self.longest**2 + offset) + self.rounding * sizes * self.longest
        return lowest.min(axis=1), float(np.max(distances + unsure))

    def _distance(
        self, f: tuple[Array, Array, float], g: tuple[Array, Array, float], lengths: Array | None
    ) -> float:
        """A bound on |λf(x) − g(x)| for the best λ > 0.

        Each function is its coefficients, their products with the kernel, and its intercept.
        """
        (c, Kc, b), (a, Ka, b_g), R = f, g, self.longest

        def size(coef: Array) -> float:
            return float(np.linalg.norm(coef) if lengths is None else lengths @ np.abs(coef))

        def at(scale: float) -> float:
            apart, whole = scale * c - a, scale * size(c) + size(a)
            squared = abs(apart @ (scale * Kc - Ka)) + self.rounding * size(apart) * whole
            return (math.sqrt(squared) + self.rounding * whole) * R + abs(scale * b - b_g)

        # The bound is convex in λ, so its minimum is at the intercepts' kink or where it is level.
        scales, squared_norm = [1.0, b_g / b if b else 1.0], c @ Kc
        if squared_norm > 0:
            nearest = c @ Ka / squared_norm
            rest, room = max(a @ Ka - nearest * (c @ Ka), 0.0), R * R * squared_norm - b * b
            step = abs(b) * np.sqrt(rest / squared_norm / room) if room > 0 else 0.0
            scales += [nearest - step, nearest + step]
        return min((at(scale) for scale in scales if 0 < scale < math.inf), key=_nan_last)


def _nan_last(value: float) -> float:
    return value if value < math.inf else math.inf


def one_against_the_rest(trained: Trained) -> Contest:
    """The classifier's own problems. Its dual, less the prior's pull, is a warm start."""
    sample, settings, model = trained.sample, trained.settings, trained.model
    dual = model.dual
    if trained.learned is not None:
        dual = np.zeros(dual.shape)
    elif settings.eta:
        weights = row_weights(sample, settings, None)
        dual = dual - settings.eta * sample.signs * (weights / weights.sum())[:, None]
        dual[np.abs(dual) < 1e-12 * np.abs(model.dual)] = 0.0
    return Contest(np.ones(len(sample), bool), sample.signs, dual, model.vectors)
