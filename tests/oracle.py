"""A second derivation of the tight bounds, by brute force on explicit feature vectors.

It shares no code with the library: the SVMs are solved in the primal and the search is a scan.
"""

import cvxpy as cp
import numpy as np
from scipy.special import comb, rel_entr
from scipy.stats import norm

SHIFTS = {0: 0.5, 0.5: 0.1, 1: 0.1, 1.5: 0.1, 2: 0.1, 2.5: 0.1}
MU = np.geomspace(0.05, 400, 2500)


def signs(y, n_classes):
    table = 2.0 * np.eye(n_classes)[y] - 1
    return table[:, 1:] if n_classes == 2 else table


def primal(features, Y, C, centre, weights=1.0):
    W = cp.Variable(centre.shape)
    hinge = cp.sum(cp.pos(1 - cp.multiply(Y, features @ W)), axis=1)
    objective = cp.sum_squares(W - centre) / 2 + C * cp.sum(cp.multiply(weights, hinge))
    cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
    return W.value


def expectation_svm(features, Y, C, eta):
    return primal(features, Y, C, eta * features.T @ Y / len(Y))


def unit(W):
    return W / np.linalg.norm(W)


def xi(m):
    k = np.arange(m + 1)
    return np.sum(comb(m, k) * (k / m) ** k * (1 - k / m) ** (m - k))


def kl_inverse(q, budget):
    low, high = q.copy(), np.ones_like(q)
    for _ in range(45):
        p = (low + high) / 2
        is_inside = rel_entr(q, p) + rel_entr(1 - q, 1 - p) <= budget
        low, high = np.where(is_inside, p, low), np.where(is_inside, high, p)
    return high


def risk(psi, y, w, theta):
    scores = psi @ w
    if w.shape[1] == 1:
        return norm.cdf(theta - np.outer(MU, (2 * y - 1) * scores[:, 0])).mean(axis=1)
    leads = (scores[np.arange(len(y)), y][:, None] - scores) / np.sqrt(2)
    rivals = 1 - np.eye(w.shape[1])[y]
    losses = (norm.cdf(theta - MU[:, None, None] * leads) * rivals).sum(axis=2)
    return np.minimum(losses, 1).mean(axis=1)


def bounds(psi, y, w, parts, menu, delta, radius=0.0):
    """(error, Gibbs) for parts given as (number of rows, direction), and {scale: weight}."""
    fixed = 0
    for size, v in parts:
        costs = [
            (np.linalg.norm(MU[:, None] * w.ravel() - s * v.ravel(), axis=1) + s * radius) ** 2 / 2
            - np.log(weight)
            for s, weight in menu.items()
        ]
        fixed = fixed + np.min(costs, axis=0) + np.log(xi(size) / delta)
    by_shift = [
        kl_inverse(risk(psi, y, w, theta), (fixed - len(parts) * np.log(weight)) / len(y)).min()
        / norm.cdf(theta)
        for theta, weight in SHIFTS.items()
    ]
    return min(1, *by_shift), by_shift[0] / 2


def even(scales):
    return dict.fromkeys(scales, 1 / len(scales))
