"""The inner loop of the kernel solvers: greedy exact steps on two coefficients at a time.

It maximises the dual of `problem.py` over a block of n rows, with the (n, n) kernel matrix K.
Each step does this:

1. Take i, the row that breaks its optimality condition most for its curvature.
2. Take j, the row that would gain most once i has moved.
3. Move βᵢ and βⱼ to their joint optimum within their limits.
4. Subtract the change in the scores from every residual, which reads rows i and j of K.

The loops at the end do so for many pairs of classes in one call. They are in this file because
numba's cache does not notice a change in another.
"""

from typing import NamedTuple

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled
from pbsvm.runtime.threads import check_cancelled
from pbsvm.svm.solvers.pair_tables import ClassLayout, PairInputs, PairOutputs, PairRun
from pbsvm.svm.solvers.problem import Limits, Problem

# Ctrl-C cannot interrupt a compiled call, so one may visit only this many entries.
_CALL_ENTRIES = 2**24
# A larger pair of classes gathers a row of K only when a step needs it, which most never do.
_MOST_GATHERED = 128
#: A key has room for this many positions.
LARGEST_BLOCK = 8192
_POSITION_BITS = np.int32(LARGEST_BLOCK - 1)
_SCORE_BITS = np.int32(-LARGEST_BLOCK)
_compiled = compiled("contract", "nnan", "nsz")


class Block(NamedTuple):
    """Each array has an entry for each row. The first three are float64, and the next five as K."""

    coef: Array
    lower: Array
    upper: Array
    residual: Array
    #: Kᵢᵢ + offset, which is the curvature of the dual along βᵢ.
    diagonal: Array
    #: One over the root of `diagonal`, up to a common factor.
    inverse_root: Array
    #: 1 or 0, so that the search over the rows multiplies and does not branch.
    can_rise: Array
    can_fall: Array
    #: Whether this row of K has been written.
    is_known: Array
    #: Scratch space for `_key`.
    keys: Array


class _Row(NamedTuple):
    """One row's entries in a block, in float64."""

    coef: float
    lower: float
    upper: float
    residual: float
    diagonal: float


def descend_block(
    problem: Problem,
    rows: Array,
    K: Array,
    coef: Array,
    residual: Array,
    target: float,
    steps_per_row: int = 20,
) -> tuple[Array, int]:
    """The new coefficients of these rows, and the steps that they took. K is `Gram.block`."""
    coef = coef[rows]
    lower = problem.lower[rows]
    upper = problem.upper[rows]
    offset = problem.gram.kernel.offset
    # A row with φ(x) = 0 has no curvature; a tiny one sends it straight to its bound.
    diagonal = np.maximum(K.diagonal() + offset, np.finfo(K.dtype).tiny * 1e18)
    inverse_root = np.minimum(np.sqrt(diagonal.max()) / np.sqrt(diagonal), 1e15)
    as_K = np.array([residual[rows], diagonal, inverse_root, coef < upper, coef > lower], K.dtype)
    is_known = np.ones(len(rows), bool)
    block = Block._make([coef, lower, upper, *as_K, is_known, np.empty(len(rows), np.int32)])
    flattest = 1e-12 if K.dtype == np.float64 else 1e-6
    limits = Limits(*np.array([target, flattest, offset], K.dtype))
    per_call = _CALL_ENTRIES // max(len(rows), 256)
    steps = 0
    while steps < steps_per_row * len(rows):
        check_cancelled()
        taken, _ = _descend(K, block, limits, per_call)
        steps += taken
        if taken < per_call:
            break
    return coef, steps


@_compiled
def _descend(K: Array, block: Block, limits: Limits, max_steps: int) -> tuple[int, int]:
    """Improve the block in place. Return the steps taken, and the row of K that it waits for or -1.

    It is done if it took fewer than `max_steps`, and waits for none.
    """
    coef, lower, upper, residual, diagonal, inverse_root, can_rise, can_fall, is_known, keys = block
    for step in range(max_steps):
        i = _worst_violator(residual, can_rise, can_fall, inverse_root, limits.target)
        if i < 0 or not is_known[i]:
            return step, i
        row_i = _Row(coef[i], lower[i], upper[i], np.float64(residual[i]), np.float64(diagonal[i]))
        j = _best_partner(K, i, row_i, residual, can_rise, can_fall, diagonal, keys, limits)
        if not is_known[j]:
            return step, j

        move_i = _clip(row_i.residual / row_i.diagonal, lower[i] - coef[i], upper[i] - coef[i])
        move_j = 0.0
        if j != i:
            row_j = _Row(
                coef[j], lower[j], upper[j], np.float64(residual[j]), np.float64(diagonal[j])
            )
            k_ij = np.float64(K[i, j] + limits.offset)
            move_i, move_j = _joint_moves(row_i, row_j, k_ij, limits.flattest)
            coef[j] = _moved(coef[j], move_j, lower[j], upper[j])
        coef[i] = _moved(coef[i], move_i, lower[i], upper[i])
        for k in (i, j):
            can_rise[k] = coef[k] < upper[k]
            can_fall[k] = coef[k] > lower[k]

        first = K.dtype.type(move_i)
        second = K.dtype.type(move_j)
        shift = K.dtype.type((move_i + move_j) * limits.offset)
        for k in range(len(coef)):
            residual[k] -= first * K[i, k] + second * K[j, k] + shift
    return max_steps, -1


@_compiled
def _worst_violator(
    residual: Array, can_rise: Array, can_fall: Array, inverse_root: Array, target: float
) -> int:
    """Its position, or -1 if no violation is above the target."""
    zero = residual.dtype.type(0)
    best = np.int32(0)
    for k in range(len(residual)):
        violation = _violation(residual[k], can_rise[k], can_fall[k])
        key = _key(violation * inverse_root[k] if violation > target else zero, k)
        best = key if key > best else best
    return -1 if best & _SCORE_BITS <= 0 else int(best & _POSITION_BITS)


@_compiled
def _best_partner(
    K: Array,
    i: int,
    row: _Row,
    residual: Array,
    can_rise: Array,
    can_fall: Array,
    diagonal: Array,
    keys: Array,
    limits: Limits,
) -> int:
    """A row's gain is its violation squared once i has moved, over the curvature that i leaves."""
    _, flattest, offset = limits
    alone = _clip(row.residual / row.diagonal, row.lower - row.coef, row.upper - row.coef)
    move = K.dtype.type(alone)
    softness = K.dtype.type(1 / row.diagonal)
    for k in range(len(keys)):
        k_ik = K[i, k] + offset
        violation = _violation(residual[k] - move * k_ik, can_rise[k], can_fall[k])
        curvature = diagonal[k] - k_ik * softness * k_ik
        floor = flattest * diagonal[k]
        gain = violation * violation / (curvature if curvature > floor else floor)
        keys[k] = _key(gain * diagonal[i], k)
    keys[i] = 0
    best = np.int32(0)
    for k in range(len(keys)):
        best = keys[k] if keys[k] > best else best
    return int(best & _POSITION_BITS)


@_compiled
def _joint_moves(i: _Row, j: _Row, k_ij: float, flattest: float) -> tuple[float, float]:
    """For the optimum within both limits, clip j, solve for i, and if i is clipped redo j."""
    least_i = i.lower - i.coef
    most_i = i.upper - i.coef
    least_j = j.lower - j.coef
    most_j = j.upper - j.coef
    reduced = _clip(j.diagonal - k_ij / i.diagonal * k_ij, flattest * j.diagonal, np.inf)
    move_j = _clip((j.residual - k_ij / i.diagonal * i.residual) / reduced, least_j, most_j)
    move_i = (i.residual - k_ij * move_j) / i.diagonal
    if not least_i <= move_i <= most_i:
        move_i = least_i if move_i < least_i else most_i
        move_j = _clip((j.residual - k_ij * move_i) / j.diagonal, least_j, most_j)
    return move_i, move_j


@_compiled
def _key(score: float, position: int) -> np.int32:
    """An integer that sorts as the score does, and whose lowest bits are the position.

    LLVM vectorises an integer maximum but not an argmax. Non-negative floats sort like their bits.
    """
    return np.int32(np.float32(score).view(np.int32) & _SCORE_BITS | position)


@_compiled
def _violation(residual: float, can_rise: float, can_fall: float) -> float:
    """The dual's slope in a direction that the coefficient is free to take."""
    rise = residual * can_rise
    fall = -residual * can_fall
    return rise if rise > fall else fall


@_compiled
def _clip(value: float, low: float, high: float) -> float:
    if value < low:
        return low
    return high if value > high else value


@_compiled
def _moved(coef: float, move: float, lower: float, upper: float) -> float:
    """A move to a limit lands exactly on it."""
    if move == lower - coef:
        return lower
    return upper if move == upper - coef else coef + move


class _Pair(NamedTuple):
    """A pair's kernel matrix in its three blocks, whose rows may run on past the pair's columns."""

    #: Each class against itself, and the first against the second.
    first: Array
    second: Array
    between: Array
    #: The column of `between` at which the second class starts.
    start: int
    #: The pair's entries in a table, with those of the first class first.
    rows: Array
    columns: Array


@compiled()
def descend_pairs(
    strip: Array,
    layout: ClassLayout,
    run: PairRun,
    inputs: PairInputs,
    limits: Limits,
    steps_per_row: int,
    outputs: PairOutputs,
) -> None:
    """Solve each pair of the run at each C and eta, starting from the last solution."""
    for second in range(run.start, run.stop):
        pair = _pair_of(strip, layout, run, second)
        rows = pair.rows
        columns = pair.columns
        if not len(rows):
            continue
        number = inputs.numbers[rows[0], columns[0]]
        K, block, largest = _first_block(pair, outputs.coefs[0], limits.offset)
        direction, prior_scores = _prior_of(pair, inputs, limits.offset)
        targets = np.empty(len(rows))
        outputs.violations[number] = 0.0
        for point in range(len(inputs.C)):
            eta = inputs.eta[point]
            for i in range(len(rows)):
                sign = 1.0 if i < len(pair.first) else -1.0
                limit = sign * inputs.C[point] * inputs.weights[rows[i]]
                block.lower[i] = _clip(limit, -np.inf, 0.0)
                block.upper[i] = _clip(limit, 0.0, np.inf)
                block.coef[i] = _clip(block.coef[i], block.lower[i], block.upper[i])
                targets[i] = sign - eta * prior_scores[i]
            worst, gap = _solve_pair(pair, K, block, targets, limits, steps_per_row * len(rows))
            if not abs(gap) < np.inf:
                outputs.violations[number] = np.inf
                break
            for i in range(len(rows)):
                worst += 1e-16 * largest * (abs(eta * direction[i]) + abs(block.coef[i]))
                outputs.coefs[point, rows[i], columns[i]] = block.coef[i]
            outputs.violations[number] = _clip(worst, outputs.violations[number], np.inf)
            outputs.gaps[point, number] = gap


@compiled()
def _prior_of(pair: _Pair, inputs: PairInputs, offset: float) -> tuple[Array, Array]:
    """The coefficients of ŵ_p on the pair's rows, and the whole prior's scores there."""
    direction = np.empty(len(pair.rows))
    scores = np.empty(len(pair.rows))
    total = 0.0
    for i in range(len(scores)):
        direction[i] = inputs.direction[pair.rows[i], pair.columns[i]]
        scores[i] = inputs.own_scores[pair.rows[i], pair.columns[i]]
        total += direction[i]
    _add_between(pair, direction, scores)
    for i in range(len(scores)):
        scores[i] += offset * total
        scores[i] += inputs.prior_scores[pair.rows[i], pair.columns[i]]
    return direction, scores


@compiled()
def _solve_pair(
    pair: _Pair, K: Array, block: Block, targets: Array, limits: Limits, steps_left: int
) -> tuple[float, float]:
    """The worst violation and the duality gap, which is infinite if the steps ran out."""
    _measure(K, block, targets, limits.offset)
    while steps_left:
        taken, wanted = _descend(K, block, limits, steps_left)
        steps_left -= taken
        if wanted < 0:
            break
        _gather_rows(pair, wanted, wanted + 1, K, block.is_known)
    # The running residuals have gathered rounding, so the result is measured afresh.
    worst, gap = _measure(K, block, targets, limits.offset)
    return worst, gap if steps_left else np.inf


@compiled()
def multiply_pairs(
    strip: Array,
    layout: ClassLayout,
    run: PairRun,
    tables: Array,
    within_class: Array,
    products: Array,
) -> None:
    """Write each pair's K times its entries, of which the part `within_class` is known.

    The three stacks are (n_tables, n_rows, n_classes − 1).
    """
    for second in range(run.start, run.stop):
        pair = _pair_of(strip, layout, run, second)
        vector = np.empty(len(pair.rows))
        product = np.empty(len(pair.rows))
        for t in range(len(tables)):
            for i in range(len(vector)):
                vector[i] = tables[t, pair.rows[i], pair.columns[i]]
                product[i] = within_class[t, pair.rows[i], pair.columns[i]]
            _add_between(pair, vector, product)
            for i in range(len(vector)):
                products[t, pair.rows[i], pair.columns[i]] = product[i]


@compiled()
def _pair_of(strip: Array, layout: ClassLayout, run: PairRun, second: int) -> _Pair:
    """`strip` is the kernel between the rows of the run's first class and those of its others."""
    within_class, order, starts, classes = layout
    own_first = within_class[starts[run.first] : starts[run.first + 1]]
    own_second = within_class[starts[second] : starts[second + 1]]
    n_first = len(own_first)
    rows = np.empty(n_first + len(own_second), np.intp)
    columns = np.empty(len(rows), np.intp)
    for i in range(n_first):
        rows[i] = order[starts[run.first] + i]
        columns[i] = classes[second] - 1
    for i in range(len(own_second)):
        rows[n_first + i] = order[starts[second] + i]
        columns[n_first + i] = classes[run.first]
    return _Pair(own_first, own_second, strip, starts[second] - starts[run.start], rows, columns)


@compiled()
def _first_block(pair: _Pair, starts: Array, offset: float) -> tuple[Array, Block, float]:
    """K with the rows that the start needs, a block at that start, and its largest curvature."""
    size = len(pair.rows)
    n_first = len(pair.first)
    room = np.empty((8, size))
    block = Block(
        room[0],
        room[1],
        room[2],
        room[3],
        room[4],
        room[5],
        room[6],
        room[7],
        np.empty(size, np.bool_),
        np.empty(size, np.int32),
    )
    largest = 0.0
    for i in range(size):
        entry = pair.first[i, i] if i < n_first else pair.second[i - n_first, i - n_first]
        block.diagonal[i] = _clip(entry + offset, 1e-290, np.inf)
        block.is_known[i] = False
        largest = _clip(block.diagonal[i], largest, np.inf)
    for i in range(size):
        block.inverse_root[i] = _clip(np.sqrt(largest / block.diagonal[i]), 0.0, 1e15)
    K = np.empty((size, size))
    if size <= _MOST_GATHERED:
        _gather_rows(pair, np.intp(0), size, K, block.is_known)
    for i in range(size):
        block.coef[i] = starts[pair.rows[i], pair.columns[i]]
        if block.coef[i] != 0 and not block.is_known[i]:
            _gather_rows(pair, i, i + 1, K, block.is_known)
    return K, block, largest


@compiled()
def _gather_rows(pair: _Pair, start: int, stop: int, K: Array, is_known: Array) -> None:
    # Unsigned indices spare numba a test for negative ones.
    n_first = np.uintp(len(pair.first))
    n_second = np.uintp(len(pair.second))
    skipped = np.uintp(pair.start)
    for i in range(np.uintp(start), np.uintp(stop)):
        if i < n_first:
            for k in range(n_first):
                K[i, k] = pair.first[i, k]
            for k in range(n_second):
                K[i, n_first + k] = pair.between[i, skipped + k]
        else:
            for k in range(n_first):
                K[i, k] = pair.between[k, skipped + i - n_first]
            for k in range(n_second):
                K[i, n_first + k] = pair.second[i - n_first, k]
        is_known[i] = True


@compiled("contract")
def _measure(K: Array, block: Block, targets: Array, offset: float) -> tuple[float, float]:
    """Set the block's residuals from its β, and return the worst violation and the duality gap."""
    coef, lower, upper, residual, _, _, can_rise, can_fall, _, _ = block
    for k in range(len(K)):
        residual[k] = targets[k]
    for i in range(len(K)):
        entry = coef[i]
        if entry != 0:
            for k in range(len(K)):
                residual[k] -= (K[i, k] + offset) * entry
    worst = 0.0
    gap = 0.0
    for i in range(len(K)):
        can_rise[i] = coef[i] < upper[i]
        can_fall[i] = coef[i] > lower[i]
        worst = _clip(_violation(residual[i], can_rise[i], can_fall[i]), worst, np.inf)
        gap += ((upper[i] if residual[i] > 0 else lower[i]) - coef[i]) * residual[i]
    return worst, gap


@compiled("contract", "reassoc")
def _add_between(pair: _Pair, vector: Array, product: Array) -> None:
    """Add the terms of K @ vector that join the two classes, in one pass over their block."""
    n_first = np.uintp(len(pair.first))
    n_second = np.uintp(len(pair.second))
    skipped = np.uintp(pair.start)
    for i in range(n_first):
        entry = vector[i]
        total = 0.0
        for k in range(n_second):
            value = pair.between[i, skipped + k]
            total += value * vector[n_first + k]
            product[n_first + k] += value * entry
        product[i] += total
