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


# The loops below serve `SmallPairs`. They are here as numba's cache watches one file only.
#: Each class's own kernel values, the rows in order of class, where each class starts, its label.
_Layout = tuple[Array, Array, Array, Array]


@compiled()
def _gather(
    strip: Array, layout: _Layout, task: tuple[int, int, int], second: int
) -> tuple[Array, Array, Array]:
    """The kernel matrix of the task's first class and this one, and their entries in a table."""
    own, order, starts, classes = layout
    first, start, _ = task
    n_first = len(strip)
    n_second = starts[second + 1] - starts[second]
    K = np.empty((n_first + n_second, n_first + n_second))
    rows = np.empty(len(K), np.intp)
    columns = np.empty(len(K), np.intp)
    for i in range(n_first):
        rows[i] = order[starts[first] + i]
        columns[i] = classes[second] - 1
        within = own[starts[first] + i]
        for j in range(n_first):
            K[i, j] = within[j]
        between = strip[i, starts[second] - starts[start] :]
        for j in range(n_second):
            K[i, n_first + j] = between[j]
            K[n_first + j, i] = between[j]
    for i in range(n_second):
        rows[n_first + i] = order[starts[second] + i]
        columns[n_first + i] = classes[first]
        within = own[starts[second] + i]
        for j in range(n_second):
            K[n_first + i, n_first + j] = within[j]
    return K, rows, columns


@compiled("contract")
def _times(K: Array, offset: float, vector: Array) -> Array:
    """(K + offset) @ vector, for a symmetric K."""
    product = np.zeros(len(K))
    for i in range(len(K)):
        entry = vector[i]
        if entry != 0:
            for k in range(len(K)):
                product[k] += (K[i, k] + offset) * entry
    return product


@compiled()
def multiply_pairs(
    strip: Array, layout: _Layout, task: tuple[int, int, int], tables: Array, products: Array
) -> None:
    for second in range(task[1], task[2]):
        K, rows, columns = _gather(strip, layout, task, second)
        vector = np.empty(len(K))
        for t in range(len(tables)):
            for i in range(len(K)):
                vector[i] = tables[t, rows[i], columns[i]]
            for i, value in enumerate(_times(K, 0.0, vector)):
                products[t, rows[i], columns[i]] = value


@compiled()
def descend_pairs(
    strip: Array,
    layout: _Layout,
    task: tuple[int, int, int],
    tables: tuple[Array, Array, Array],
    points: Array,
    limits: Array,
    steps_per_row: int,
    results: tuple[Array, Array, Array, Array],
) -> None:
    weights, direction, prior_scores = tables
    coefs, numbers, violations, gaps = results
    for second in range(task[1], task[2]):
        K, rows, columns = _gather(strip, layout, task, second)
        if not len(K):
            continue
        number = numbers[rows[0], columns[0]]
        coef = np.empty(len(K))
        box = np.empty((2, len(K)))
        prior = np.empty(len(K))
        targets = np.empty(len(K))
        violations[number] = 0.0
        for k in range(len(points)):
            for i in range(len(K)):
                entry = (rows[i], columns[i])
                sign = 1.0 if i < len(strip) else -1.0
                limit = sign * points[k, 0] * weights[rows[i]]
                box[0, i] = min(limit, 0.0)
                box[1, i] = max(limit, 0.0)
                coef[i] = _clip(coef[i] if k else coefs[0][entry], box[0, i], box[1, i])
                prior[i] = points[k, 1] * direction[entry]
                targets[i] = sign - points[k, 1] * prior_scores[entry]
            worst, gap = _solve_pair(K, coef, box, prior, targets, limits, steps_per_row)
            violations[number] = max(violations[number], worst)
            if worst == np.inf:
                break
            gaps[k, number] = gap
            for i in range(len(K)):
                coefs[k, rows[i], columns[i]] = coef[i]


@compiled()
def _solve_pair(
    K: Array,
    coef: Array,
    box: Array,
    prior: Array,
    targets: Array,
    limits: Array,
    steps_per_row: int,
) -> tuple[float, float]:
    """Improve `coef`, and return the worst violation that rounding allows, and the duality gap."""
    offset = limits[2]
    work = np.empty((5, len(K)))
    total = np.empty(len(K))
    largest = 0.0
    for i in range(len(K)):
        total[i] = prior[i] + coef[i]
        work[1, i] = max(K[i, i] + offset, 1e-290)
        largest = max(largest, work[1, i])
    for i, score in enumerate(_times(K, offset, total)):
        work[0, i] = targets[i] - score
        work[2, i] = min(np.sqrt(largest / work[1, i]), 1e15)
        work[3, i] = coef[i] < box[1, i]
        work[4, i] = coef[i] > box[0, i]
    max_steps = steps_per_row * len(K)
    if descend(K, coef, box, work, np.empty(len(K), np.int32), limits, max_steps) == max_steps:
        return np.inf, 0.0
    rounding = 0.0
    for i in range(len(K)):
        total[i] = prior[i] + coef[i]
        rounding += 1e-16 * largest * abs(total[i])
    worst = 0.0
    gap = 0.0
    for i, score in enumerate(_times(K, offset, total)):
        residual = targets[i] - score
        worst = max(worst, _violation(residual, work[3, i], work[4, i]))
        gap += (box[1 if residual > 0 else 0, i] - coef[i]) * residual
    return (worst + rounding if np.isfinite(gap + rounding) else np.inf), gap
