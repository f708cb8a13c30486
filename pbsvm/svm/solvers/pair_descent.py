"""The inner loop of the kernel solvers: greedy exact steps on pairs of variables."""

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled
from pbsvm.runtime.threads import check_cancelled
from pbsvm.svm.solvers.problem import Problem

# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_CALL_ENTRIES = 2**24
# LLVM vectorises an integer maximum but not an argmax. Non-negative floats sort like their bits,
# so each score gives up its lowest bits to carry its own position.
LARGEST_BLOCK = 8192
_POSITION = np.int32(LARGEST_BLOCK - 1)
_SCORE = np.int32(-LARGEST_BLOCK)
_compiled = compiled("contract", "nnan", "nsz")


@_compiled
def descend(
    K: Array, coef: Array, box: Array, work: Array, keys: Array, limits: Array, max_steps: int
) -> int:
    """Improve `coef` in place, and return the steps taken: fewer than `max_steps` if it is done.

    The rows of `box` are the lower and upper limits. Those of `work` are the residuals, the
    diagonal, its inverse root, and 1 or 0 for whether each variable can rise and can fall. `limits`
    holds the violation to stop at, the least curvature to trust as a share of the diagonal, and the
    offset to add to K. `work` and `limits` have K's type.
    """
    target, flattest, offset = limits
    residual = work[0]
    for step in range(max_steps):
        i = _worst_violator(work, target)
        if i < 0:
            return step
        row_i = K[i]
        k_ii = np.float64(work[1, i])
        r_i = np.float64(residual[i])
        low_i = box[0, i] - coef[i]
        high_i = box[1, i] - coef[i]
        move_i = _clip(r_i / k_ii, low_i, high_i)
        move_j = 0.0
        j = _best_partner(row_i, i, move_i, work, keys, flattest, offset)
        if j != i:
            # For the optimum in the pair's box, clip j, solve for i, and if i is clipped redo j.
            low_j = box[0, j] - coef[j]
            high_j = box[1, j] - coef[j]
            k_ij = np.float64(row_i[j] + offset)
            k_jj = np.float64(work[1, j])
            reduced = max(flattest * k_jj, k_jj - k_ij / k_ii * k_ij)
            move_j = _clip((residual[j] - k_ij / k_ii * r_i) / reduced, low_j, high_j)
            move_i = (r_i - k_ij * move_j) / k_ii
            if not low_i <= move_i <= high_i:
                move_i = low_i if move_i < low_i else high_i
                move_j = _clip((residual[j] - k_ij * move_i) / k_jj, low_j, high_j)
            _move(j, move_j, coef, box, work)
        _move(i, move_i, coef, box, work)
        first = K.dtype.type(move_i)
        second = K.dtype.type(move_j)
        shift = K.dtype.type((move_i + move_j) * offset)
        for k in range(len(coef)):
            residual[k] -= first * row_i[k] + second * K[j, k] + shift
    return max_steps


@_compiled
def _clip(value: float, low: float, high: float) -> float:
    if value < low:
        return low
    return high if value > high else value


@_compiled
def _violation(residual: float, can_rise: float, can_fall: float) -> float:
    rise = residual * can_rise
    fall = -residual * can_fall
    return rise if rise > fall else fall


@_compiled
def _worst_violator(work: Array, target: float) -> int:
    """The variable whose violation is largest for its curvature, or -1 if none is over target."""
    zero = work.dtype.type(0)
    best = np.int32(0)
    for k in range(work.shape[1]):
        violation = _violation(work[0, k], work[3, k], work[4, k])
        score = violation * work[2, k] if violation > target else zero
        key = np.int32(np.float32(score).view(np.int32) & _SCORE | k)
        best = key if key > best else best
    return int(best & _POSITION) if best & _SCORE > 0 else -1


@_compiled
def _best_partner(
    row_i: Array, i: int, move_i: float, work: Array, keys: Array, flattest: float, offset: float
) -> int:
    """The variable that gains most once i has moved."""
    diagonal = work[1]
    move = work.dtype.type(move_i)
    softness = work.dtype.type(1 / np.float64(diagonal[i]))
    for k in range(len(keys)):
        k_ik = row_i[k] + offset
        violation = _violation(work[0, k] - move * k_ik, work[3, k], work[4, k])
        curvature = diagonal[k] - k_ik * softness * k_ik
        least = flattest * diagonal[k]
        gain = violation * violation / (curvature if curvature > least else least)
        keys[k] = np.float32(gain * diagonal[i]).view(np.int32) & _SCORE | k
    keys[i] = 0
    best = np.int32(0)
    for k in range(len(keys)):
        best = keys[k] if keys[k] > best else best
    return int(best & _POSITION)


@_compiled
def _move(i: int, move: float, coef: Array, box: Array, work: Array) -> None:
    """A move to a limit lands exactly on it."""
    if move == box[0, i] - coef[i]:
        coef[i] = box[0, i]
    elif move == box[1, i] - coef[i]:
        coef[i] = box[1, i]
    else:
        coef[i] += move
    work[3, i] = coef[i] < box[1, i]
    work[4, i] = coef[i] > box[0, i]


def descend_block(
    problem: Problem,
    block: Array,
    K: Array,
    coef: Array,
    residual: Array,
    target: float,
    steps_per_row: int = 20,
) -> tuple[Array, int]:
    """The block's new coefficients, and the steps that they took. K is `Gram.block`."""
    coef = coef[block]
    lower = problem.lower[block]
    upper = problem.upper[block]
    offset = problem.gram.kernel.offset
    # A row with φ(x) = 0 has no curvature; a tiny one sends it straight to its bound.
    diagonal = np.maximum(K.diagonal() + offset, np.finfo(K.dtype).tiny * 1e18)
    inverse_root = np.minimum(np.sqrt(diagonal.max()) / np.sqrt(diagonal), 1e15)
    work = np.array([residual[block], diagonal, inverse_root, coef < upper, coef > lower], K.dtype)
    flattest = 1e-12 if K.dtype == np.float64 else 1e-6
    limits = np.array([target, flattest, offset], K.dtype)
    box = np.array([lower, upper])
    keys = np.empty(len(block), np.int32)
    per_call = _CALL_ENTRIES // max(len(block), 256)
    steps = 0
    while steps < steps_per_row * len(block):
        check_cancelled()
        taken = descend(K, coef, box, work, keys, limits, per_call)
        steps += taken
        if taken < per_call:
            break
    return coef, steps
