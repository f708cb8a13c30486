"""The inner loop of the kernel solvers: greedy exact steps on pairs of variables."""

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled
from pbsvm.runtime.threads import check_cancelled
from pbsvm.solvers.problem import Problem

# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_CALL_ENTRIES = 2**24
# LLVM vectorises an integer maximum but not an argmax. Non-negative floats sort like their bits,
# so each score gives up its lowest bits to carry its own position.
LARGEST_BLOCK = 8192
_POSITION = np.int32(LARGEST_BLOCK - 1)
_SCORE = np.int32(-LARGEST_BLOCK)


@compiled("contract", "nnan", "nsz")
def descend(
    K: Array,
    coef: Array,
    lower: Array,
    upper: Array,
    work: Array,
    keys: Array,
    limits: Array,
    max_steps: int,
) -> int:
    """Improve `coef` in place, and return the steps taken: fewer than `max_steps` if it is done.

    `work` and `limits` have K's type. The rows of `work` are the residuals, the diagonal, its
    inverse root, and 1 or 0 for whether each variable can rise and can fall. `limits` holds the
    violation to stop at, the least curvature to trust as a share of the diagonal, zero, and the
    offset to add to K. Three more entries are scratch space that converts numbers to K's type.
    """
    residual = work[0]
    diagonal = work[1]
    inverse_root = work[2]
    can_rise = work[3]
    can_fall = work[4]
    target = limits[0]
    flattest = limits[1]
    zero = limits[2]
    offset = limits[3]
    size = len(coef)
    for step in range(max_steps):
        best = np.int32(0)
        for k in range(size):
            rise = residual[k] * can_rise[k]
            fall = -residual[k] * can_fall[k]
            violation = rise if rise > fall else fall
            score = violation * inverse_root[k] if violation > target else zero
            key = np.int32(np.float32(score).view(np.int32) & _SCORE | k)
            best = key if key > best else best
        if best & _SCORE <= 0:
            return step
        i = best & _POSITION

        # The second variable is the one that gains most once i has moved.
        row_i = K[i]
        k_ii = np.float64(diagonal[i])
        r_i = np.float64(residual[i])
        low_i = lower[i] - coef[i]
        high_i = upper[i] - coef[i]
        alone = r_i / k_ii
        alone = low_i if alone < low_i else high_i if alone > high_i else alone
        limits[4] = alone
        limits[5] = 1 / k_ii
        move = limits[4]
        softness = limits[5]
        for k in range(size):
            k_ik = row_i[k] + offset
            left = residual[k] - move * k_ik
            rise = left * can_rise[k]
            fall = -left * can_fall[k]
            violation = rise if rise > fall else fall
            curvature = diagonal[k] - k_ik * softness * k_ik
            least = flattest * diagonal[k]
            gain = violation * violation / (curvature if curvature > least else least)
            keys[k] = np.float32(gain * diagonal[i]).view(np.int32) & _SCORE | k
        keys[i] = 0
        best = np.int32(0)
        for k in range(size):
            best = keys[k] if keys[k] > best else best
        j = best & _POSITION

        # For the optimum in the pair's box, clip j, solve for i, and if i is clipped redo j.
        move_i = alone
        move_j = 0.0
        low_j = lower[j] - coef[j]
        high_j = upper[j] - coef[j]
        if j != i:
            k_ij = np.float64(row_i[j] + offset)
            k_jj = np.float64(diagonal[j])
            r_j = residual[j]
            reduced = k_jj - k_ij / k_ii * k_ij
            reduced = reduced if reduced > flattest * k_jj else flattest * k_jj
            move_j = (r_j - k_ij / k_ii * r_i) / reduced
            move_j = low_j if move_j < low_j else high_j if move_j > high_j else move_j
            move_i = (r_i - k_ij * move_j) / k_ii
            if not low_i <= move_i <= high_i:
                move_i = low_i if move_i < low_i else high_i
                move_j = (r_j - k_ij * move_i) / k_jj
                move_j = low_j if move_j < low_j else high_j if move_j > high_j else move_j
            coef[j] = (
                lower[j] if move_j == low_j else upper[j] if move_j == high_j else coef[j] + move_j
            )
            can_rise[j] = coef[j] < upper[j]
            can_fall[j] = coef[j] > lower[j]
        coef[i] = (
            lower[i] if move_i == low_i else upper[i] if move_i == high_i else coef[i] + move_i
        )
        can_rise[i] = coef[i] < upper[i]
        can_fall[i] = coef[i] > lower[i]

        limits[4] = move_i
        limits[5] = move_j
        limits[6] = (move_i + move_j) * offset
        first = limits[4]
        second = limits[5]
        shift = limits[6]
        row_j = K[j]
        for k in range(size):
            residual[k] -= first * row_i[k] + second * row_j[k] + shift
    return max_steps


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
    limits = np.array([target, flattest, 0, offset, 0, 0, 0], K.dtype)
    keys = np.empty(len(block), np.int32)
    per_call = _CALL_ENTRIES // max(len(block), 256)
    steps = 0
    while steps < steps_per_row * len(block):
        check_cancelled()
        taken = descend(K, coef, lower, upper, work, keys, limits, per_call)
        steps += taken
        if taken < per_call:
            break
    return coef, steps
